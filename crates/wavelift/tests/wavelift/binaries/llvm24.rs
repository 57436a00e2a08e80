//! LLVM 24's assembly and code objects in each of the tools. `WAVELIFT_LLD_24` names an lld that has its back end.

use crate::support::Folder;

/// Arithmetic on 16 bits, which names the halves of registers from gfx11 on, and pairs of f32 operations that share a
/// source. Lane `n` stores `-(n + 2) * 3` as a half, `n ^ 0x8000` above it, and `(n + 5) * (n * 7)` as a float.
const KERNEL: &str = r#"
@factors = internal addrspace(4) constant [2 x half] [half 3.0, half 3.0]
@llvm.used = appending addrspace(1) global [1 x ptr] [ptr @scale], section "llvm.metadata"
define internal half @scale(half %x, i32 %which) noinline {
  %from = getelementptr half, ptr addrspace(4) @factors, i32 %which
  %factor = load half, ptr addrspace(4) %from
  %product = fmul half %x, %factor
  ret half %product
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %short = trunc i32 %lane to i16
  %half = uitofp i16 %short to half
  %raised = fadd half %half, 2.0
  %odd = and i32 %lane, 1
  %scaled = call half @scale(half %raised, i32 %odd)
  %negated = fneg half %scaled
  %low = bitcast half %negated to i16
  %high = xor i16 %short, 32768
  %one = insertelement <2 x i16> poison, i16 %low, i32 0
  %both = insertelement <2 x i16> %one, i16 %high, i32 1
  %float = uitofp i32 %lane to float
  %sum = fadd float %float, 5.0
  %multiple = fmul float %float, 7.0
  %product = fmul float %sum, %multiple
  %first = getelementptr [2 x i32], ptr addrspace(1) %out, i32 %lane
  %second = getelementptr i32, ptr addrspace(1) %first, i32 1
  store <2 x i16> %both, ptr addrspace(1) %first
  store float %product, ptr addrspace(1) %second
  ret void
}
"#;

/// Leaves the code object in `theirs` and the assembly in `theirs.lto.s`.
fn compile(folder: &Folder, version: &str, processor: &str) {
    let linker = std::env::var("WAVELIFT_LLD_24").expect("WAVELIFT_LLD_24 names LLVM 24's lld");
    // LLVM 22 fills in the data layout, which it can only for a triple that it knows.
    let with_layout = folder.pipe(KERNEL.as_bytes(), "opt-22 -S -mtriple=amdgcn-amd-amdhsa").text();
    let module = with_layout.replace("amdgcn-amd-amdhsa", &format!("amdgpu{version}-amd-amdhsa"));
    folder.pipe(module.as_bytes(), "llvm-as-22 -o k.bc").bytes();
    for emit in ["--lto-emit-asm", "--no-undefined"] {
        let flags = format!("-flavor gnu -shared k.bc -plugin-opt=mcpu={processor} --lto-O0 --lto-CGO3 {emit}");
        folder.run(&format!("{linker} {flags} -o theirs")).bytes();
    }
}

fn vector_instructions(folder: &Folder, file: &str) -> Vec<String> {
    let listing = folder.run(&format!("wavelift disasm {file}")).text();
    // Zeros pad the functions, and look like an instruction.
    let as_data = listing.lines().find(|line| line.contains(" ; v_") && !line.contains(".long 0x00000000 ;"));
    assert_eq!(as_data, None);
    let is_code = |line: &&str| line.starts_with("\tv_") && !line.starts_with("\tv_cndmask_b32_e32 v0, s0, v0");
    listing.lines().filter(is_code).map(str::to_owned).collect()
}

#[test]
#[ignore = "needs LLVM 24"]
fn llvm24_code_goes_through_every_tool() {
    let halves = [0xc600, 0xc880, 0xca00, 0xcb80];
    let lane = |n: u32| [halves[n as usize] | (n ^ 0x8000) << 16, (((n + 5) * n * 7) as f32).to_bits()];
    let expected: Vec<u8> = (0..4).flat_map(lane).flat_map(u32::to_le_bytes).collect();
    for (version, processor) in [
        ("9.0a", "gfx90a"),
        ("9.42", "gfx942"),
        ("9.50", "gfx950"),
        ("10.3", "gfx10-3-generic"),
        ("11.00", "gfx1100"),
        ("12.01", "gfx1201"),
    ] {
        let folder = Folder::new();
        compile(&folder, version, processor);
        folder.run("wavelift asm theirs.lto.s -o ours").bytes();
        let instructions = vector_instructions(&folder, "theirs");
        assert!(instructions.len() > 10 && instructions == vector_instructions(&folder, "ours"), "{processor}");
        for file in ["theirs", "ours"] {
            assert!(folder.run(&format!("wavelift inspect {file}")).text().contains(processor));
            let findings = folder.run(&format!("wavelift check {file} --json"));
            assert_eq!(findings.status, Some(0));
            assert!(!String::from_utf8(findings.stdout).unwrap().contains("metadata-"), "{processor}");
            let ran = folder.run(&format!("wavelift run {file} --kernel k --grid 4 --workgroup 4 out:result:32"));
            assert_eq!(ran.status, Some(0), "{processor}: {}", ran.stderr);
            assert_eq!(folder.read("result"), expected, "{processor}");
        }
    }
}
