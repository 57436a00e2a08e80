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
fn libraries_see_the_controls_of_the_target_unless_one_overrides_them() {
    let folder = Folder::new();
    folder.write("k.ll", KERNEL);
    folder.write("ocml.bc", USES_CONTROLS);
    folder.write("own.ll", "@__oclc_ISA_version = addrspace(4) constant i32 7");
    assert_eq!(answer(&folder, "--link ocml.bc --target gfx90a"), 90106);
    assert_eq!(answer(&folder, "--device-libs . --target gfx1100"), 110005);
    assert_eq!(answer(&folder, "--device-libs . --link own.ll --target gfx942"), 76);
    assert!(!folder.run("wavelift compile k.ll --link ocml.bc --target gfx942 --emit ir").text().contains("unused"));
    folder.run("wavelift compile k.ll --link ocml.bc --target gfx942 -o ocml.bc").assert_failed(2, "ocml.bc");
}

#[test]
fn what_is_missing_is_named() {
    let folder = Folder::new();
    folder.write("k.ll", KERNEL);
    folder.run("wavelift compile k.ll --target gfx942").assert_failed(1, "k.ll:3:3: in function @k: @answer is");
    folder.run("wavelift compile k.ll --target gfx942 --device-libs .").assert_failed(1, "ocml.bc");
}
