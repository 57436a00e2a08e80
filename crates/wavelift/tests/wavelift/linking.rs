//! Several inputs, libraries and the device libraries' controls.

use crate::support::Folder;

const KERNEL: &str = "declare i32 @answer()
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %value = call i32 @answer()
  store i32 %value, ptr addrspace(1) %out
  ret void
}
";

const USES_CONTROLS: &str = "@__oclc_ISA_version = external addrspace(4) constant i32
@__oclc_wavefrontsize_log2 = external addrspace(4) constant i32
define i32 @answer() {
  %isa = load i32, ptr addrspace(4) @__oclc_ISA_version
  %log2 = load i32, ptr addrspace(4) @__oclc_wavefrontsize_log2
  %scaled = mul i32 %isa, 10
  %sum = add i32 %scaled, %log2
  ret i32 %sum
}
define void @unused() { ret void }
";

fn answer(folder: &Folder, arguments: &str) -> u32 {
    folder.run(&format!("wavelift compile k.ll {arguments} -o k.hsaco")).bytes();
    folder.run("wavelift run k.hsaco --kernel k --grid 1 --workgroup 1 out:out.bin:4").bytes();
    u32::from_le_bytes(folder.read("out.bin").try_into().unwrap())
}

#[test]
fn several_inputs_become_one_code_object() {
    let folder = Folder::new();
    folder.write("k.ll", KERNEL);
    folder.write("answer.ll", "define hidden i32 @answer() { ret i32 42 }");
    assert_eq!(answer(&folder, "answer.ll --target gfx942"), 42);
    folder.run("wavelift compile k.ll answer.ll answer.ll --target gfx942").assert_failed(1, "already defined");
}

#[test]
fn libraries_see_the_controls_of_the_target_whatever_a_library_defines() {
    let folder = Folder::new();
    folder.write("k.ll", KERNEL);
    folder.write("ocml.bc", USES_CONTROLS);
    folder.write("own.ll", "@__oclc_ISA_version = addrspace(4) constant i32 7");
    assert_eq!(answer(&folder, "--link ocml.bc --target gfx90a"), 90106);
    assert_eq!(answer(&folder, "--device-libs . --target gfx1100"), 110005);
    assert_eq!(answer(&folder, "--device-libs . --link own.ll --target gfx942"), 94026);
    assert_eq!(answer(&folder, "own.ll --device-libs . --target gfx942"), 94026);
    assert!(!folder.run("wavelift compile k.ll --link ocml.bc --target gfx942 --emit ir").text().contains("unused"));
    folder.run("wavelift compile k.ll --link ocml.bc --target gfx942 -o ocml.bc").assert_failed(2, "ocml.bc");
}

#[test]
fn a_library_makes_the_choices_among_the_controls() {
    let folder = Folder::new();
    folder.write("k.ll", KERNEL);
    folder.write(
        "ocml.bc",
        "@__oclc_finite_only_opt = external addrspace(4) constant i8
         define i32 @answer() {
           %on = load i8, ptr addrspace(4) @__oclc_finite_only_opt
           %wide = zext i8 %on to i32
           ret i32 %wide
         }",
    );
    folder.write("on.ll", "@__oclc_finite_only_opt = addrspace(4) constant i8 1");
    assert_eq!(answer(&folder, "--device-libs . --target gfx942"), 0);
    assert_eq!(answer(&folder, "--device-libs . --link on.ll --target gfx942"), 1);
}

#[test]
fn libraries_flush_denormals_where_single_precision_does() {
    let folder = Folder::new();
    folder.write(
        "ocml.bc",
        "@__oclc_daz_opt = external addrspace(4) constant i8
         define i32 @answer() { %on = load i8, ptr addrspace(4) @__oclc_daz_opt %r = zext i8 %on to i32 ret i32 %r }",
    );
    for (modes, flushes) in [("preservesign", 1), ("float: preservesign", 1), ("preservesign, float: ieee", 0)] {
        folder.write("k.ll", KERNEL.replace("%out) {", &format!("%out) denormal_fpenv({modes}) {{")));
        assert_eq!(answer(&folder, "--device-libs . --target gfx942"), flushes, "{modes}");
    }
}

#[test]
fn a_control_that_contradicts_the_output_is_corrected_while_code_still_reads_it() {
    let folder = Folder::new();
    folder.write("k.ll", KERNEL);
    for (name, wrong, right) in [("ABI_version", 400, 600), ("wavefrontsize64", 1, 0), ("wavefrontsize_log2", 6, 5)] {
        let control = format!("@__oclc_{name} = weak_odr hidden addrspace(4) constant i32 {wrong}\n");
        let reads = format!("define i32 @answer() {{ %v = load i32, ptr addrspace(4) @__oclc_{name} ret i32 %v }}");
        folder.write("reads.ll", control.clone() + &reads);
        assert_eq!(answer(&folder, "reads.ll --target gfx1100"), right);
        assert_eq!(answer(&folder, "--link reads.ll --target gfx1100"), right);
        folder.write("folded.ll", format!("{control} define i32 @answer() {{ ret i32 {wrong} }}"));
        folder.run("wavelift compile k.ll folded.ll --target gfx1100").assert_failed(1, &format!("__oclc_{name}"));
    }
}

#[test]
fn a_library_must_read_the_hidden_arguments_that_the_output_has() {
    let folder = Folder::new();
    folder.write("k.ll", KERNEL);
    let flag = "!llvm.module.flags = !{!0} !0 = !{i32 1, !\"amdgpu_code_object_version\", i32 400}";
    let reads = "%p = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr() %v = load i32, ptr addrspace(4) %p";
    folder.write("reads.ll", format!("define i32 @answer() {{ {reads} ret i32 %v }} {flag}"));
    folder.write("plain.ll", format!("define i32 @answer() {{ ret i32 3 }} {flag}"));
    folder.run("wavelift compile k.ll --link reads.ll --target gfx942").assert_failed(1, "code object version 4");
    assert_eq!(answer(&folder, "--link reads.ll --target gfx942 --code-object-version 4"), 0);
    assert_eq!(answer(&folder, "--link plain.ll --target gfx942"), 3);
}

#[test]
fn each_of_rocms_libraries_in_a_folder_is_linked() {
    for name in ["ockl.bc", "opencl.bc", "hip.bc"] {
        let folder = Folder::new();
        folder.write("k.ll", KERNEL);
        folder.write("ocml.bc", "");
        folder.write(name, "define i32 @answer() { ret i32 42 }");
        assert_eq!(answer(&folder, "--device-libs . --target gfx942"), 42);
    }
}

#[test]
fn what_is_missing_is_named() {
    let folder = Folder::new();
    folder.write("k.ll", KERNEL);
    folder.run("wavelift compile k.ll --target gfx942").assert_failed(1, "k.ll:3:3: in function @k: @answer is");
    folder.run("wavelift compile k.ll --target gfx942 --device-libs .").assert_failed(1, "ocml.bc");
}

#[test]
fn a_compiler_gives_what_a_compile_with_its_libraries_does() {
    use wavelift::{Compiler, Format, Input};

    let faulty = "define void @bad() { %x = add i32 %x, 1\n ret void }\n";
    let libraries = [USES_CONTROLS.to_owned(), USES_CONTROLS.to_owned() + faulty, "define oops".to_owned()];
    for (library, good_kernels) in libraries.iter().zip([1, 1, 0]) {
        let library = Input::library("library.ll", library);
        let compiler = Compiler::new(&[library]);
        for target in ["gfx942", "gfx1100"] {
            let options = crate::support::options(target, Format::CodeObject);
            let agree = |kernel: &str| {
                let input = Input::new("k.ll", kernel);
                let [kept, fresh] =
                    [compiler.compile(&[input], &options), wavelift::compile(&[input, library], &options)]
                        .map(|result| result.map(|output| output.bytes).map_err(|error| error.to_string()));
                assert_eq!(kept, fresh);
                u32::from(kept.is_ok())
            };
            assert_eq!(agree(&KERNEL.replace("@answer", "@bad")) + agree(KERNEL), good_kernels);
        }
    }
}
