//! An entry of `target-features` that asks for something is obeyed or refused.

use wavelift::Format;
use wavelift::emulator::{Argument, Device};

use crate::support::{compile, options, strict_launch};

/// A little of all that a function can turn off.
const MIXTURE: &str = r#"
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr [64 x i8], ptr addrspace(1) %p, i32 %id
  %odd = getelementptr i8, ptr addrspace(1) %at, i32 17
  %word = load i32, ptr addrspace(1) %odd, align 1
  %v = load <4 x float>, ptr addrspace(1) %at
  %w = call <4 x float> @llvm.fma.v4f32(<4 x float> %v, <4 x float> %v, <4 x float> splat (float 3.0))
  %x = fmul <4 x float> %w, %v
  %y = fadd <4 x float> %x, %w
  %a = extractelement <4 x float> %y, i32 0
  %b = extractelement <4 x float> %y, i32 1
  %most = call float @llvm.maximum.f32(float %a, float %b)
  %d = fpext float %most to double
  %e = call double @llvm.fma.f64(double %d, double %d, double %d)
  %f = fptrunc double %e to float
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %uniform = uitofp i32 %group to float
  %shifted = fadd float %uniform, 2.5
  %g = fmul float %f, %shifted
  %pair = shufflevector <4 x float> %y, <4 x float> poison, <2 x i32> <i32 2, i32 3>
  %brain = fptrunc <2 x float> %pair to <2 x bfloat>
  %bits = bitcast <2 x bfloat> %brain to i32
  %byte = lshr i32 %word, 24
  %sum = add i32 %byte, %bits
  %wide = zext i32 %id to i64
  %far = getelementptr [16 x i32], ptr addrspace(1) %p, i64 %wide, i64 8
  store <4 x float> %y, ptr addrspace(1) %at
  store i32 %sum, ptr addrspace(1) %odd, align 1
  %old = atomicrmw fadd ptr addrspace(1) %far, float %g syncscope("agent") monotonic, !amdgpu.no.fine.grained.memory !{}, !amdgpu.ignore.denormal.mode !{}
  %never = icmp eq i32 %id, 1000
  br i1 %never, label %trap, label %done
trap:
  call void @llvm.trap()
  br label %done
done:"#;

fn kernel(body: &str, features: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %p) \"target-features\"=\"{features}\" {{{body}\n  ret void\n}}"
    )
}

fn assembly(body: &str, target: &str, features: &str) -> Result<String, String> {
    let output = compile(&kernel(body, features), &options(target, Format::Assembly));
    output.map(|output| String::from_utf8(output.bytes).unwrap()).map_err(|error| error.to_string())
}

fn result(target: &str, features: &str) -> Vec<u8> {
    let mut device = Device::default();
    device.load(&compile(&kernel(MIXTURE, features), &options(target, Format::CodeObject)).unwrap().bytes).unwrap();
    let floats: Vec<u8> = (0..128_u8).flat_map(|index| (f32::from(index) / 7.0).to_le_bytes()).collect();
    let buffer = device.allocate("p", &floats, 0).unwrap();
    let mut launch = strict_launch("k", &[8], &[8]);
    launch.arguments = vec![Argument::Buffer(buffer)];
    device.run(&launch).unwrap_or_else(|error| panic!("{target} {features}: {error}"));
    device.read(buffer).unwrap()
}

#[test]
fn what_is_turned_off_is_not_used_and_the_result_is_the_same() {
    for (target, name, sign) in [
        ("gfx950", "packed-fp32-ops", "v_pk_fma_f32"),
        ("gfx950", "bf16-cvt-insts", "v_cvt_pk_bf16_f32"),
        ("gfx950", "minimum3-maximum3-f32", "v_maximum3_f32"),
        ("gfx942", "fmacf64-inst", "v_fmac_f64"),
        ("gfx942", "atomic-fadd-no-rtn-insts", "global_atomic_add_f32"),
        ("gfx942", "sdwa", "_sdwa"),
        ("gfx942", "trap-handler", "s_trap"),
        ("gfx1030", "unaligned-access-mode", "global_store_dword v"),
        ("gfx1100", "vopd", "v_dual_"),
        ("gfx1100", "max-hard-clause-length-32", "s_clause"),
        ("gfx1201", "salu-float", "s_add_f32"),
        ("gfx1201", "ieee-minimum-maximum-insts", "v_maximum_f32"),
    ] {
        let uses = |features: &str| assembly(MIXTURE, target, features).unwrap().contains(sign);
        let uses = [uses(""), uses(&format!("-{name}")), uses(&format!("-{name},+{name}"))];
        assert_eq!(uses[..2], [true, false], "{name}");
        assert!(uses[2] || name.contains("no-rtn"), "the last mention of {name} decides");
        assert!(result(target, "") == result(target, &format!("-{name}")), "{name}");
    }
}

#[test]
fn any_feature_can_be_named_without_a_wrong_result() {
    for target in ["gfx950", "gfx1201"] {
        let expected = result(target, "");
        for (name, _) in wavelift_target::Processor::named(target).unwrap().features.iter_names() {
            let entry = format!("-{}", name.to_lowercase().replace('_', "-"));
            match assembly(MIXTURE, target, &entry) {
                Ok(_) => assert!(result(target, &entry) == expected, "{target} {entry}"),
                Err(message) => assert!(message.contains(&entry), "{message}"),
            }
        }
    }
}

#[test]
fn precise_memory_waits_after_each_access() {
    let text = assembly(MIXTURE, "gfx942", "+precise-memory").unwrap();
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let accesses: Vec<_> = lines.windows(2).filter(|pair| pair[0].starts_with("global_")).collect();
    assert!(accesses.len() >= 5 && accesses.iter().all(|pair| pair[1] == "s_waitcnt vmcnt(0)"), "{text}");
}

#[test]
fn what_cannot_be_obeyed_is_refused_by_name() {
    let dot = "%x = load i32, ptr addrspace(1) %p
      %y = call i32 @llvm.amdgcn.udot4(i32 %x, i32 %x, i32 0, i1 false)
      store i32 %y, ptr addrspace(1) %p";
    let dpp = dot
        .replace("udot4(i32 %x, i32 %x,", "update.dpp.i32(i32 %x, i32 %x, i32 1, i32 15,")
        .replace("i32 0,", "i32 15,");
    for (body, target, entry) in [
        (dot, "gfx942", "-dot7-insts"),
        (&dpp, "gfx1100", "-dpp"),
        ("", "gfx942", "-16-bit-insts"),
        ("", "gfx1100", "-gfx11-insts"),
        ("", "gfx90a", "+enable-flat-scratch"),
        ("", "gfx1100", "+architected-sgprs"),
        ("", "gfx1030", "+sgpr-init-bug"),
        ("", "gfx942", "+valu-trans-use-hazard"),
    ] {
        assert!(assembly(body, target, "").is_ok());
        let message = assembly(body, target, entry).unwrap_err();
        assert!(message.contains(entry), "{message}");
    }
}

#[test]
fn a_relatives_workaround_can_be_asked_for_and_what_only_allows_changes_nothing() {
    let root = "%x = load float, ptr addrspace(1) %p
      %y = call float @llvm.amdgcn.rsq.f32(float %x)
      %z = fmul float %y, %y
      store float %z, ptr addrspace(1) %p";
    let plain = assembly(root, "gfx1150", "").unwrap();
    assert!(!plain.contains("s_waitcnt_depctr"));
    assert!(assembly(root, "gfx1150", "+valu-trans-use-hazard").unwrap().contains("s_waitcnt_depctr"));
    let allowances = "+gfx12-insts,+mai-insts,-sdwa-sdst,-vcmpx-permlane-hazard,-promote-alloca,+no-data-dep-hazard";
    assert_eq!(assembly(root, "gfx1150", allowances).unwrap(), plain);
}
