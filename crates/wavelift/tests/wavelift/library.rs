use std::num::NonZeroUsize;

use wavelift::{DynamicStackCause, ErrorKind, Format, Target};

use crate::support::{FILL, compile, options};

#[test]
fn errors_have_a_kind_and_a_place() {
    let options = options("gfx942", Format::CodeObject);
    let malformed = compile("\n  define void @f( {", &options).unwrap_err();
    assert_eq!((malformed.kind(), malformed.input(), malformed.line()), (ErrorKind::Input, Some("test.ll"), Some(2)));
    let undefined =
        compile("\n\ndeclare void @g()\ndefine void @f() { call void @g()\nret void }", &options).unwrap_err();
    assert_eq!((undefined.kind(), undefined.line(), undefined.column()), (ErrorKind::Compilation, Some(4), Some(1)));
    assert!(undefined.message().contains("in function @f: @g is an undefined symbol"), "{undefined}");
    assert_eq!("gfx803".parse::<Target>().unwrap_err().kind(), ErrorKind::Options);
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let module: String = (0..20).map(|index| FILL.replace("@fill", &format!("@fill{index}"))).collect();
    let mut options = options("gfx1100", Format::CodeObject);
    let alone = compile(&module, &options).unwrap();
    options.threads = NonZeroUsize::new(4).unwrap();
    let together = compile(&module, &options).unwrap();
    assert_eq!((alone.bytes, &alone.kernels), (together.bytes, &together.kernels));
    assert_eq!(alone.kernels[19].name, "fill19");
}

#[test]
fn one_compile_gives_what_separate_ones_do() {
    let caller = "define amdgpu_kernel void @k() { call void @f()\nret void }";
    let constructor =
        "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @f, ptr null }]";
    let modules = [
        FILL.to_owned(),
        format!("{FILL}@shared = common addrspace(1) global i32 0"),
        format!("{caller}\ndefine weak void @f() {{ ret void }}"),
        format!("{caller}\ndefine internal void @f() {{ ret void }}"),
        format!("{caller}\ndefine weak hidden void @f() {{ call void @f()\nret void }}"),
        format!("{caller}\n@f = weak alias void (), ptr @g\ndefine internal void @g() {{ ret void }}"),
        format!("{FILL}define available_externally void @f() alwaysinline {{ ret void }}"),
        format!("{constructor}\ndefine void @f() {{ ret void }}"),
    ];
    let mir = String::from_utf8(compile(&modules[2], &options("gfx942", Format::Mir)).unwrap().bytes).unwrap();
    for module in modules.iter().chain([&mir]) {
        let assembly = compile(module, &options("gfx942", Format::Assembly)).unwrap().bytes;
        for format in [Format::CodeObject, Format::Relocatable, Format::Assembly] {
            let mut options = options("gfx942", format);
            let alone = compile(module, &options).unwrap();
            options.with_assembly = true;
            let both = compile(module, &options).unwrap();
            assert_eq!((&both.bytes, both.report(), None), (&alone.bytes, alone.report(), alone.assembly), "{module}");
            assert_eq!(both.assembly.unwrap().as_bytes(), assembly, "{module}");
        }
    }
}

#[test]
fn preloaded_arguments_are_reported_where_they_arrive() {
    let module = "define amdgpu_kernel void @k(i8 inreg %a, i16 inreg %b, i64 inreg %c, i32 %d) { ret void }";
    let preloaded = |target| compile(module, &options(target, Format::CodeObject)).unwrap().kernels.remove(0).preloaded;
    let found = preloaded("gfx942");
    let first = found[0].sgprs.start;
    let places: Vec<_> =
        found.iter().map(|argument| (argument.name.as_deref().unwrap(), argument.sgprs.clone())).collect();
    assert_eq!(places, [("a", first..first + 1), ("b", first..first + 1), ("c", first + 2..first + 4)]);
    assert_eq!(preloaded("gfx1100"), []);
}

#[test]
fn a_dynamic_stack_is_reported_with_its_cause() {
    let cases = [
        ("call void @bounded()", None),
        ("call void @unmarked()", Some(DynamicStackCause::PossibleRecursion)),
        ("call void %f()", Some(DynamicStackCause::IndirectCall)),
        ("call void @outside()", Some(DynamicStackCause::ExternalCall)),
        (
            "%p = alloca i32, i32 %n, addrspace(5)\nstore volatile i32 0, ptr addrspace(5) %p",
            Some(DynamicStackCause::Alloca),
        ),
    ];
    for (body, cause) in cases {
        let module = format!(
            "declare void @outside()
             define void @bounded() norecurse {{ ret void }}
             define void @unmarked() {{ ret void }}
             define amdgpu_kernel void @k(ptr %f, i32 %n) {{\n{body}\nret void }}"
        );
        let stack = compile(&module, &options("gfx942", Format::Relocatable)).unwrap().kernels.remove(0).dynamic_stack;
        assert_eq!(stack.as_ref().map(|stack| stack.cause), cause, "{body}");
        assert!(stack.is_none_or(|stack| stack.function == "k"
            && (stack.instruction.contains("call") || stack.instruction.contains("alloca"))));
    }
}

#[test]
fn timing_names_each_step_once_and_changes_no_code() {
    let module = format!("{FILL}{}", FILL.replace("@fill", "@again"));
    let mut options = options("gfx942", Format::CodeObject);
    let untimed = compile(&module, &options).unwrap();
    options.time_passes = true;
    let timed = compile(&module, &options).unwrap();
    assert_eq!((timed.bytes, untimed.times), (untimed.bytes, Vec::new()));
    for step in ["read", "lower", "select", "allocate", "output"] {
        assert_eq!(timed.times.iter().filter(|time| time.0 == step).count(), 1, "{step}");
    }
}

#[test]
fn results_that_nothing_uses_stay_in_their_own_bank() {
    let module = r#"define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x) {
  %tied = call i32 asm sideeffect "v_not_b32 $0, $0", "=v,0"(i32 %x)
  %pair = call { i32, i32 } @llvm.amdgcn.permlane32.swap(i32 %x, i32 7, i1 false, i1 false)
  %first = extractvalue { i32, i32 } %pair, 0
  store i32 %first, ptr addrspace(1) %out
  ret void
}"#;
    let assembly = String::from_utf8(compile(module, &options("gfx950", Format::Assembly)).unwrap().bytes).unwrap();
    for mnemonic in ["v_not_b32", "v_permlane32_swap_b32"] {
        let line = assembly.lines().find(|line| line.contains(mnemonic)).unwrap();
        assert_eq!(line.matches(" v").count(), 2, "{line}");
    }
}
