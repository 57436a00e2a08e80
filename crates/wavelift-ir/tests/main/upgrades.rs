use crate::{instructions, read};

#[test]
fn typed_pointers_flat_allocas_and_undeclared_intrinsics_are_read() {
    let module = read(
        "%list = type { %list*, i32 }
         define void @f(%list addrspace(1)* %p, void (i32)* %g) {
           %a = alloca [4 x float]
           %x = load float, float* %a
           %r = call float @llvm.sqrt.float(float %x)
           %h = call half @llvm.sqrt.float(half 1.0)
           ret void
         }",
    );
    let lines = instructions(&module);
    assert_eq!(lines[0], "%3 = alloca [4 x float], align 4, addrspace(5)");
    assert_eq!(lines[1..3], ["%4 = addrspacecast ptr addrspace(5) %3 to ptr", "%5 = load float, ptr %4, align 4"]);
    let intrinsics: Vec<_> = module.functions().filter_map(|(_, function)| Some(function.intrinsic?.name())).collect();
    assert_eq!(intrinsics, ["sqrt", "sqrt"]);
}

#[test]
fn outdated_intrinsics_become_what_llvm_22_makes_of_them() {
    let module = read(
        "define <2 x i16> @f(ptr addrspace(3) %l, i32 %n) {
           %i = call i32 @llvm.amdgcn.atomic.inc.i32.p3(ptr addrspace(3) %l, i32 %n, i32 2, i32 0, i1 true)
           call void @llvm.dbg.value(metadata i32 %i, metadata !{}, metadata !DIExpression())
           call void @llvm.lifetime.start.p3(i64 4, ptr addrspace(3) %l)
           %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p1(ptr addrspace(1) null, i16 0, i32 %i, i32 0)
           %m = call <2 x i16> @llvm.masked.load.v2i16.p3(ptr addrspace(3) %l, i32 4, <2 x i1> poison, <2 x i16> poison)
           %b = call <2 x i16> @llvm.amdgcn.ds.fadd.v2bf16(ptr addrspace(3) %l, <2 x i16> %m)
           %e = call float @llvm.amdgcn.ldexp.f32(float 1.0, i32 %n)
           ret <2 x i16> %b
         }",
    );
    let expected = [
        "%3 = atomicrmw volatile uinc_wrap ptr addrspace(3) %0, i32 %1 syncscope(\"agent\") monotonic, align 4",
        "call void @llvm.lifetime.start.p3(ptr addrspace(3) %0)",
        "%5 = zext i32 %3 to i64",
        "%6 = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p1(ptr addrspace(1) null, i16 0, i64 %5, i32 0)",
        "%7 = call <2 x i16> @llvm.masked.load.v2i16.p3(ptr addrspace(3) align 4 %0, <2 x i1> poison, <2 x i16> poison)",
        "%8 = bitcast <2 x i16> %7 to <2 x bfloat>",
        "%9 = atomicrmw fadd ptr addrspace(3) %0, <2 x bfloat> %8 syncscope(\"agent\") seq_cst, align 4",
        "%10 = bitcast <2 x bfloat> %9 to <2 x i16>",
        "%11 = call float @llvm.ldexp.amdgcn.ldexp.f32(float 1.0, i32 %1)",
        "ret <2 x i16> %10",
    ];
    assert_eq!(instructions(&module), expected);
}

#[test]
fn async_marks_without_stages_are_for_every_stage() {
    let marks = |mark, wait| {
        instructions(&read(format!(
            "define void @f() {{
               call void @llvm.amdgcn.asyncmark({mark})
               call void @llvm.amdgcn.wait.asyncmark({wait})
               ret void
             }}"
        )))
    };
    assert_eq!(marks("", "i16 2"), marks("i32 0", "i16 2, i32 0"));
    assert_eq!(marks("i32 32", "i16 2, i32 32")[1], "call void @llvm.amdgcn.wait.asyncmark(i16 2, i32 32)");
}

#[test]
fn a_triple_that_names_a_processor_becomes_target_cpu() {
    let cases = [
        ("9.42", "gfx942"),
        ("9.0a", "gfx90a"),
        ("11.00", "gfx1100"),
        ("10.3", "gfx10-3-generic"),
        ("12", "gfx12-generic"),
    ];
    for (version, processor) in cases {
        let module = read(format!("target triple = \"amdgpu{version}-amd-amdhsa\" define void @f() {{ ret void }}"));
        let attributes = module.attributes.function(module.functions().next().unwrap().1.attributes);
        assert_eq!((&*module.triple, attributes.string("target-cpu")), ("amdgcn-amd-amdhsa", Some(processor)));
    }
}

#[test]
fn an_invoke_is_a_call_that_never_unwinds() {
    let module = read(
        "declare i32 @g()
         define i32 @f() personality ptr @g {
           %r = invoke i32 @g() to label %ok unwind label %bad
         ok:
           ret i32 %r
         bad:
           %e = landingpad { ptr, i32 } cleanup
           resume { ptr, i32 } %e
         }",
    );
    assert_eq!(instructions(&module)[..3], ["%1 = call i32 @g()", "br i1 true, label %3, label %5", "ret i32 %1"]);
}
