use wavelift_ir::{Inst, MdKind, Op};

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
fn removed_target_intrinsics_become_their_successors() {
    let module = read(
        "define void @f(<4 x i32> %r, i32 %n, <2 x i16> %p, ptr addrspace(1) %g) {
           %a = call float @llvm.amdgcn.buffer.load.f32(<4 x i32> %r, i32 0, i32 %n, i1 true, i1 false)
           call void @llvm.amdgcn.buffer.store.f32(float %a, <4 x i32> %r, i32 %n, i32 8, i1 false, i1 true)
           %c = call i32 @llvm.amdgcn.buffer.atomic.cmpswap(i32 1, i32 2, <4 x i32> %r, i32 0, i32 %n, i1 true)
           %d = call i16 @llvm.amdgcn.fdot2.bf16.bf16(<2 x i16> %p, <2 x i16> %p, i16 0)
           %t = call <8 x half> @llvm.amdgcn.global.load.tr.v8f16(ptr addrspace(1) %g)
           %s = call <4 x i32> @llvm.experimental.vector.splice.v4i32(<4 x i32> %r, <4 x i32> %r, i32 -1)
           %v = call <4 x i32> @llvm.amdgcn.av.load.b128.p1(ptr addrspace(1) %g, metadata !{!\"agent\"})
           ret void
         }",
    );
    let body = module[module.find("f").unwrap()].body().unwrap();
    let call = |inst: Inst| {
        let Op::Call { callee, .. } = body[inst].op else { return None };
        let line = module.display_inst(body, inst).to_string();
        Some(format!("{}({}", module.intrinsic(callee)?.name(), line.split_once('(')?.1))
    };
    let expected = [
        "amdgcn.raw.buffer.load(<4 x i32> %0, i32 %1, i32 0, i32 1)",
        "amdgcn.struct.buffer.store(float %5, <4 x i32> %0, i32 %1, i32 8, i32 0, i32 2)",
        "amdgcn.raw.buffer.atomic.cmpswap(i32 1, i32 2, <4 x i32> %0, i32 %1, i32 0, i32 2)",
        "amdgcn.fdot2.bf16.bf16(<2 x bfloat> %8, <2 x bfloat> %9, bfloat %10)",
        "amdgcn.global.load.tr.b128(ptr addrspace(1) %3)",
        "vector.splice.right(<4 x i32> %0, <4 x i32> %0, i32 1)",
    ];
    assert_eq!(body.insts().filter_map(call).collect::<Vec<_>>(), expected);
    assert!(instructions(&module).contains(&"%15 = load volatile <4 x i32>, ptr addrspace(1) %3, align 4".into()));
}

#[test]
fn the_attribute_for_unsafe_atomics_becomes_metadata() {
    let module = read(
        "define void @f(ptr %p) \"amdgpu-unsafe-fp-atomics\"=\"true\" {
           %a = atomicrmw fadd ptr %p, float 1.0 monotonic
           %b = atomicrmw add ptr %p, i32 1 monotonic
           ret void
         }",
    );
    let body = module[module.find("f").unwrap()].body().unwrap();
    let kinds = |inst: Inst| module.metadata[body[inst].attachments].iter().map(|entry| entry.0).collect::<Vec<_>>();
    let all = vec![MdKind::NoFineGrainedMemory, MdKind::NoRemoteMemory, MdKind::IgnoreDenormalMode];
    assert_eq!(body.insts().map(kinds).collect::<Vec<_>>(), [all, vec![], vec![]]);
}

#[test]
fn the_code_object_version_is_found_however_a_release_states_it() {
    let flag = |name, value| format!("!llvm.module.flags = !{{!0}} !0 = !{{i32 1, !\"{name}\", i32 {value}}}\n");
    let clang = |release| format!("!llvm.ident = !{{!1}} !1 = !{{!\"Debian clang version {release}.0.6\"}}\n");
    let hidden = "declare ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()\n";
    for (text, expected) in [
        (flag("amdhsa_code_object_version", 600), Some(6)),
        (flag("amdgpu_code_object_version", 400), Some(4)),
        (flag("amdgpu_code_object_version", 300), Some(4)),
        (flag("amdgpu_code_object_version", 500) + &clang(15), Some(5)),
        (flag("wchar_size", 4) + &clang(14) + hidden, Some(4)),
        (clang(15) + hidden, Some(4)),
        (clang(15), None),
        (clang(15) + hidden + "@__oclc_ABI_version = external addrspace(4) constant i32", None),
        (clang(16) + hidden, None),
        (String::new(), None),
    ] {
        assert_eq!(read(&text).code_object_version(), expected, "{text}");
    }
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
