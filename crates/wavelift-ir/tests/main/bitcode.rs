use crate::{TOUR, TOUR_BITCODE, comparable, read, refusal};

#[test]
fn bitcode_of_each_release_reads_as_its_text() {
    for bitcode in TOUR_BITCODE {
        assert_eq!(comparable(read(bitcode)), comparable(read(TOUR)));
    }
}

#[test]
fn what_only_the_oldest_and_the_newest_release_have_reads_as_its_text() {
    let older = (include_str!("../data/llvm14.ll"), &include_bytes!("../data/llvm14.bc")[..]);
    let newer = (include_str!("../data/llvm24.ll"), &include_bytes!("../data/llvm24.bc")[..]);
    for (text, bitcode) in [older, newer] {
        assert_eq!(comparable(read(bitcode)), comparable(read(text)));
    }
}

/// The file defines `@plain`, and `@extended` with an `alloca { i8, x86_fp80 }`.
#[test]
fn a_type_that_amdgcn_lacks_is_refused_only_where_it_is_used() {
    let bitcode = include_bytes!("../data/extended-float.bc");
    assert!(refusal(bitcode).message().contains("@extended: amdgcn has no type x86_fp80"), "{}", refusal(bitcode));
    let user = read("declare void @plain() define void @f() { call void @plain() ret void }");
    let linked = wavelift_ir::link(vec![user], vec![wavelift_ir::Library::open(bitcode, "library").unwrap()]).unwrap();
    assert!(!linked[linked.find("plain").unwrap()].is_declaration());
}

#[test]
fn a_wrapper_is_looked_through() {
    let bitcode = TOUR_BITCODE[2];
    let header = [0x0b17_c0de, 0, 20, bitcode.len() as u32, 0].map(u32::to_le_bytes).concat();
    assert_eq!(read([&header, bitcode, &[0; 12]].concat()).to_string(), read(bitcode).to_string());
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let bitcode = TOUR_BITCODE[2];
    for len in (4..bitcode.len() - 4).step_by(7) {
        assert!(refusal(&bitcode[..len]).message().contains("bitcode"), "{len}");
    }
}

#[test]
fn symbols_that_text_could_not_describe_are_refused() {
    let alias = refusal(include_bytes!("../data/alias-in-another-space.bc"));
    assert!(alias.message().contains("the alias needs a pointer into address space 1"), "{alias}");
    let variable = refusal(include_bytes!("../data/defined-extern-weak.bc"));
    assert!(variable.message().contains("extern_weak linkage cannot have an initializer"), "{variable}");
    let declaration = refusal(include_bytes!("../data/declared-weak.bc"));
    assert!(declaration.message().contains("a declaration cannot have weak linkage"), "{declaration}");
}

#[test]
fn inline_assembly_is_only_a_callee() {
    let error = refusal(include_bytes!("../data/assembly-as-a-value.bc"));
    assert!(error.message().contains("inline assembly is used other than as a callee"), "{error}");
}

#[test]
fn two_symbols_of_one_name_are_refused() {
    // The names are in a table of their own, which the records only index.
    let mut bitcode = TOUR_BITCODE[2].to_vec();
    let module = read(&bitcode);
    let names: Vec<&str> = module.symbols.iter().map(|&global| &*module[global].name).collect();
    let as_long = |index: usize| names[..index].iter().find(|earlier| earlier.len() == names[index].len());
    let (kept, renamed) = (0..names.len()).find_map(|index| Some((*as_long(index)?, names[index]))).unwrap();
    let at = memchr::memmem::rfind(&bitcode, renamed.as_bytes()).unwrap();
    bitcode[at..][..kept.len()].copy_from_slice(kept.as_bytes());
    assert!(refusal(&bitcode).message().contains("another symbol has the same name"));

    let unnamed = refusal("@0 = addrspace(1) global i32 1\n@__unnamed_0 = addrspace(1) global i32 2");
    assert!(unnamed.message().contains("another symbol has the same name"), "{unnamed}");
}
