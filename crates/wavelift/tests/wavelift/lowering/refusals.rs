//! Valid IR that cannot be compiled is refused by name.

use super::harness::compile;

#[test]
fn the_message_names_the_function_and_what_is_missing() {
    let cases = [
        ("%r = call double @llvm.sin(double 1.0)", "math library"),
        ("%r = call i1 @llvm.amdgcn.init.whole.wave()", "graphics"),
        ("%r = call i32 @llvm.amdgcn.wqm(i32 1)", "graphics"),
        ("%r = call float @llvm.tan(float 1.0)", "llvm.tan is not supported"),
        ("%r = call float @llvm.amdgcn.cvt.f32.fp8(i32 1, i32 0)", "gfx1100 has no instruction v_cvt_f32_fp8"),
        ("%r = call i32 @llvm.amdgcn.mov.dpp(i32 1, i32 304, i32 15, i32 15, i1 0)", "DPP control"),
        (
            "%r = call <4 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<16 x half> poison, <16 x half> poison, <4 x float> poison)",
            "wave32",
        ),
        (r#"call void asm "", "{v0.l}"(i32 1)"#, "half a register"),
        (r#"call void asm "", "*m"(ptr elementtype(i32) null)"#, "in memory"),
        ("%r = load i32, ptr addrspace(2) null", "global data share"),
        ("%r = load [20000 x i32], ptr null", "more than 16384"),
        ("%r = call i24 @llvm.bswap(i24 1)", "even number of bytes"),
        ("%r = mul i8192 poison, poison", "more than 4096 bits"),
        ("%r = alloca [1000000000 x i32], addrspace(5)", "bytes of scratch"),
    ];
    for (instruction, cause) in cases {
        let ir = format!("define amdgpu_kernel void @culprit() {{\n{instruction}\nret void\n}}");
        let message = compile(&ir, "gfx1100").expect_err(instruction).to_string();
        assert!(message.contains("culprit") && message.contains(cause), "{message}");
    }
}
