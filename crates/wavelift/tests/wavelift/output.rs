//! The code object: its symbols, its resources, and its other forms.

use wavelift::{CodeObjectVersion, Format, Target};
use wavelift_inspect::check::check_entry;
use wavelift_object::read::CodeObject;
use wavelift_object::{Binding, Field};

use crate::support::{FILL, Folder, compile, options};

/// One of each kind of symbol and reference, with names that assembly must quote.
const LINKAGE: &str = r#"
@"a b;c" = protected addrspace(1) global [3 x i32] zeroinitializer, align 64
@preemptible = addrspace(1) global ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @"a b;c", i64 4)
@outside = external addrspace(1) global i32
@optional = extern_weak addrspace(1) global i32
@table = private addrspace(4) constant [5 x i8] c"\01\00\02\00\00"
@v0 = internal addrspace(4) constant { i8, ptr } { i8 7, ptr @helper }
@placed = weak addrspace(1) global i16 3, section "my-section"
@second = protected alias i32, getelementptr (i8, ptr addrspace(1) @"a b;c", i64 4)

define hidden void @helper(i32 %n) noinline norecurse {
  store volatile i32 %n, ptr addrspace(1) @outside
  store volatile ptr addrspace(4) @v0, ptr addrspace(1) @preemptible
  ret void
}

define amdgpu_kernel void @"1 k: é"(i32 inreg %true) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile ptr addrspace(4) @table, ptr addrspace(1) @second
  call void @helper(i32 %i)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %true
  br i1 %more, label %loop, label %done
done:
  ret void
}

define weak_odr protected amdgpu_kernel void @n() { ret void }
"#;

/// A function with a frame of `bytes`, which then runs `rest`.
fn with_frame(header: &str, bytes: u32, rest: &str) -> String {
    format!(
        "define {header} {{
           %frame = alloca [{bytes} x i8], addrspace(5)
           store volatile ptr addrspace(5) %frame, ptr addrspace(5) %frame
           {rest}
           ret void
         }}\n"
    )
}

#[test]
fn every_processor_gets_a_sound_code_object() {
    for target in Target::all() {
        let bytes = compile(LINKAGE, &options(&target.to_string(), Format::CodeObject)).unwrap().bytes;
        let group = wavelift_inspect::scan(&bytes).unwrap().next().unwrap().unwrap();
        let findings: Vec<_> =
            check_entry(&group, &group.entries[0]).into_iter().map(|finding| finding.message).collect();
        assert_eq!(findings, ["outside is not defined here"], "{target}");
    }
}

#[test]
fn descriptors_come_before_constants_in_every_form() {
    let ir = format!(
        "@a = addrspace(4) constant i32 1, section \".rodata.first\"\n@b = addrspace(4) constant i32 2, align 4096\n{FILL}"
    );
    let folder = Folder::new();
    let [linked, relocatable, assembly] = [Format::CodeObject, Format::Relocatable, Format::Assembly]
        .map(|format| compile(&ir, &options("gfx1100", format)).unwrap().bytes);
    for bytes in [linked, relocatable, folder.pipe(&assembly, "wavelift asm - -o -").bytes()] {
        let object = CodeObject::parse(&bytes).unwrap();
        let first = object.sections.iter().find(|section| section.name.starts_with(".rodata")).unwrap();
        let kernarg_bytes = u32::from_le_bytes(first.data[8..12].try_into().unwrap());
        assert_eq!(first.name, ".rodata");
        assert_eq!(kernarg_bytes, object.metadata().unwrap().unwrap().kernels[0].kernarg_segment_size);
    }
}

#[test]
fn linkage_and_visibility_decide_what_is_exported() {
    let bytes = compile(LINKAGE, &options("gfx942", Format::CodeObject)).unwrap().bytes;
    let object = CodeObject::parse(&bytes).unwrap();
    let names = |binding| {
        let mut names: Vec<_> =
            object.symbols.iter().filter(|symbol| symbol.binding == binding).map(|symbol| &*symbol.name).collect();
        names.sort_unstable();
        names
    };
    assert_eq!(names(Binding::Global), ["1 k: é", "1 k: é.kd", "a b;c", "outside", "preemptible", "second"]);
    assert_eq!(names(Binding::Weak), ["n", "n.kd", "optional", "placed"]);
    assert_eq!(names(Binding::Local), ["helper", "v0"]);
}

#[test]
fn a_module_with_no_functions_is_valid() {
    let bytes = compile("", &options("gfx1100", Format::CodeObject)).unwrap().bytes;
    assert_eq!(CodeObject::parse(&bytes).unwrap().metadata().unwrap().unwrap().kernels, []);
}

#[test]
fn scratch_is_the_deepest_chain_of_frames_and_v4_adds_a_guess() {
    let functions = with_frame("void @leaf() norecurse", 1000, "")
        + &with_frame("void @middle() norecurse", 2000, "call void @leaf()")
        + &with_frame("amdgpu_kernel void @bounded()", 4000, "call void @leaf()\ncall void @middle()")
        + &with_frame("void @again()", 100, "call void @again()")
        + &with_frame("amdgpu_kernel void @recursive()", 100, "call void @again()");
    let mut options = options("gfx942", Format::CodeObject);
    let current = compile(&functions, &options).unwrap().kernels;
    assert!(
        (7000..7200).contains(&current[0].scratch_bytes) && (200..400).contains(&current[1].scratch_bytes),
        "{current:?}"
    );
    options.code_object_version = Some(CodeObjectVersion::V4);
    let old = compile(&functions, &options).unwrap().kernels;
    assert_eq!(
        [old[0].scratch_bytes, old[1].scratch_bytes],
        [current[0].scratch_bytes, current[1].scratch_bytes + 16 * 1024]
    );
}

#[test]
fn too_much_scratch_gives_the_need_and_the_limit() {
    let module = with_frame("void @f() norecurse", 100_000, "")
        + &with_frame("amdgpu_kernel void @k()", 100_000, "call void @f()");
    let error = compile(&module, &options("gfx942", Format::CodeObject)).unwrap_err().to_string();
    assert!(
        error.contains("@k: it needs 200")
            && error.contains("bytes of scratch")
            && error.contains("the limit is 131056"),
        "{error}"
    );
}

#[test]
fn a_callee_in_another_object_gets_all_the_registers_that_it_may_use() {
    let module = "declare void @f()\ndefine amdgpu_kernel void @k() { call void @f()\nret void }";
    let kernel = compile(module, &options("gfx942", Format::Relocatable)).unwrap().kernels.remove(0);
    assert_eq!((kernel.vgprs, kernel.agprs, kernel.sgprs), (256, 128, 108));
}

#[test]
fn what_cannot_be_written_is_named() {
    let refusal = |module: &str, format| compile(module, &options("gfx942", format)).unwrap_err().to_string();
    assert!(
        refusal(&FILL.replace("@fill", r#"@"a\0A.text""#), Format::Assembly).contains("cannot be written in assembly")
    );
    assert!(
        refusal(&format!("@fill.kd = addrspace(1) global i8 0\n{FILL}"), Format::CodeObject).contains("defined twice")
    );
    assert!(
        refusal("@big = addrspace(4) constant [3000000000 x i8] zeroinitializer", Format::CodeObject).contains("limit")
    );
    assert!(refusal("module asm \"s_nop 0\"", Format::CodeObject).contains("module asm"));
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_assembles_the_assembly_to_the_same_code() {
    let folder = Folder::new();
    for target in Target::all().map(|target| target.to_string()) {
        folder.write("ours.o", compile(LINKAGE, &options(&target, Format::Relocatable)).unwrap().bytes);
        folder.write("ours.s", compile(LINKAGE, &options(&target, Format::Assembly)).unwrap().bytes);
        folder
            .run(&format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={target} -filetype=obj ours.s -o theirs.o"))
            .bytes();
        let linked =
            ["ours.o", "theirs.o"].map(|object| folder.run(&format!("ld.lld-22 -shared {object} -o -")).bytes());
        let [ours, theirs] = linked.each_ref().map(|bytes| CodeObject::parse(bytes).unwrap());
        assert_eq!((ours.e_flags, ours.metadata()), (theirs.e_flags, theirs.metadata()));
        for name in [".text", ".rodata", ".data", ".data.rel.ro", ".bss", "my-section"] {
            let [ours, theirs] =
                [&ours, &theirs].map(|object| object.sections.iter().find(|section| section.name == name).unwrap());
            assert_eq!(
                (ours.address, ours.size, ours.data),
                (theirs.address, theirs.size, theirs.data),
                "{target} {name}"
            );
        }
        // Our relocations name a private symbol, where LLVM's name its section.
        let named = ours.symbols.iter().filter(|symbol| !symbol.name.starts_with(".L"));
        assert_eq!(named.clone().count(), theirs.symbols.len());
        assert_eq!(named.clone().find(|symbol| !theirs.symbols.contains(symbol)), None);
        let relocations = |object: &CodeObject<'_>| {
            let mut all: Vec<_> = object.relocations.iter().map(|relocation| format!("{relocation:?}")).collect();
            all.sort_unstable();
            all
        };
        assert_eq!(relocations(&ours), relocations(&theirs));
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn header_and_descriptor_are_llvms_on_every_processor() {
    let folder = Folder::new();
    // These depend on the code: LLVM asks for every input unless an attribute rules it out.
    let mut free =
        vec![Field::VgprBlocks, Field::SgprBlocks, Field::AccumOffset, Field::InstPrefSize, Field::UserSgprCount];
    free.extend([Field::WorkgroupIdX, Field::WorkgroupIdY, Field::WorkgroupIdZ, Field::WorkitemId]);
    free.extend(Field::USER_SGPRS.map(|(field, _)| field));
    for target in Target::all().map(|target| target.to_string()) {
        let other_mode = match target.as_str() {
            "gfx1250" => "+xnack",
            _ if target.starts_with("gfx9") => "+tgsplit",
            _ => "+wavefrontsize64,+cumode",
        };
        for features in ["", other_mode] {
            let module = FILL.replace(" {", &format!(" \"target-features\"=\"{features}\" {{"));
            let llc = format!("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu={target} -filetype=obj");
            let files = [
                compile(&module, &options(&target, Format::Relocatable)).unwrap().bytes,
                folder.pipe(module.as_bytes(), &llc).bytes(),
            ];
            assert_eq!(files[0][..24], files[1][..24]);
            let [ours, theirs] = files.each_ref().map(|bytes| {
                let object = CodeObject::parse(bytes).unwrap();
                let descriptor = object.kernels().unwrap()[0].descriptor;
                let fields =
                    Field::ALL.iter().filter(|field| !free.contains(field) && field.exists_on(object.target.processor));
                (object.e_flags, fields.map(|&field| (field, descriptor.get(field))).collect::<Vec<_>>())
            });
            assert_eq!(ours.0, theirs.0, "{target}");
            assert_eq!(ours.1.iter().zip(&theirs.1).find(|(ours, theirs)| ours != theirs), None, "{target} {features}");
        }
    }
}
