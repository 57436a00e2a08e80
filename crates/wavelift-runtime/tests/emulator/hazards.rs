//! Each check fires without the wait that hardware needs, names the other instruction, and passes with the wait.

use wavelift_runtime::{Check, Checks, Device, Level};

use crate::kernel::Kernel;

/// `too_little` and `enough` each stand between `first` and `second`.
#[track_caller]
fn check(kernel: Kernel, [first, too_little, enough, second]: [&str; 4], cause: &str) {
    let with = |between| {
        Kernel { body: format!("{}|{first}|{between}|{second}", kernel.body), ..kernel.clone() }
            .with("group_segment_fixed_size", 1024)
    };
    let fault = with(too_little).fault(cause);
    // Later generations spell the size differently.
    let mnemonic = |line: &str| line.split(' ').next().unwrap().split("dword").next().unwrap().to_owned();
    assert!(fault.conflict.as_ref().unwrap().to_string().contains(&mnemonic(first)), "{fault}");
    assert!(fault.place.to_string().contains(&mnemonic(second.rsplit('|').next().unwrap())), "{fault}");
    // The cases compute on whatever their registers hold.
    let mut correct = with(enough);
    correct.launch.checks.set(Check::UnwrittenResult, Level::Allow);
    correct.run();
}

fn on(target: &str) -> Kernel {
    Kernel::new(target, "")
}

const LOAD: &str = "global_load_dword v2, v31, s[20:21]";
const TWO_LOADS: &str = "global_load_dword v2, v31, s[20:21]|global_load_dword v3, v31, s[20:21]";

#[test]
fn pending_loads() {
    let use_it = "v_mov_b32 v1, v2";
    check(
        on("gfx942"),
        [TWO_LOADS, "s_waitcnt vmcnt(2)", "s_waitcnt vmcnt(1)", use_it],
        "v2 is read while its load is pending; it needs vmcnt(1)",
    );
    check(on("gfx1201"), [TWO_LOADS, "s_wait_dscnt 0", "s_wait_loadcnt 1", use_it], "loadcnt(1)");
    check(on("gfx1100"), [LOAD, "", "s_waitcnt vmcnt(0)", "v_mov_b32 v2, 0"], "v2 is overwritten");
    check(on("gfx1100"), ["ds_load_b32 v2, v31", "s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)", LOAD], "lgkmcnt(0)");
    // Scalar loads return in any order.
    let scalar_loads = "s_load_dword s4, s[20:21], 0|s_load_dword s5, s[20:21], 0";
    check(
        on("gfx942"),
        [scalar_loads, "s_waitcnt lgkmcnt(1)", "s_waitcnt lgkmcnt(0)", "s_mov_b32 s6, s4"],
        "s4 is read",
    );
    // A store counts with the loads only on GFX9.
    let load_and_store = &format!("{LOAD}|s_nop 0|global_store_dword v31, v0, s[20:21]");
    check(on("gfx942"), [load_and_store, "", "s_waitcnt vmcnt(1)", use_it], "vmcnt(1)");
    check(on("gfx1030"), [load_and_store, "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)", use_it], "vmcnt(0)");
    // Loads write their registers in order until GFX12.
    Kernel::new("gfx1100", &format!("{LOAD}|{LOAD}")).run();
    check(
        on("gfx1201"),
        [LOAD.replace("dword", "b32").as_str(), "", "s_wait_loadcnt 0", "global_load_b32 v2, v31, s[20:21]"],
        "overwritten",
    );
}

#[test]
fn cdna_wait_states() {
    let product = "v_mfma_f32_16x16x16f16 a[0:3], v[4:5], v[6:7], a[4:7]";
    let cases = [
        ("gfx90a", "v_readfirstlane_b32 s20, v2", "global_load_dword v1, v31, s[20:21]", 5),
        ("gfx90a", "v_readfirstlane_b32 s4, v0", "v_readlane_b32 s5, v0, s4", 4),
        ("gfx90a", "v_cmp_eq_u32_e32 vcc, 0, v0", "v_div_fmas_f32 v1, v0, v0, v0", 4),
        ("gfx90a", "v_mov_b32_e32 v3, 0", "v_mov_b32_dpp v1, v3 row_shr:1", 2),
        ("gfx90a", "v_cmpx_eq_u32_e32 vcc, v0, v0", "v_mov_b32_dpp v1, v0 row_shr:1", 5),
        ("gfx90a", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0", "s_getreg_b32 s4, hwreg(HW_REG_MODE)", 2),
        ("gfx90a", "s_mov_b32 m0, 0", "s_movrels_b32 s4, s5", 1),
        ("gfx90a", "global_store_dwordx4 v31, v[4:7], s[20:21]", "v_mov_b32_e32 v5, 0", 1),
        ("gfx900", "v_readfirstlane_b32 s20, v2", "global_load_dword v1, v31, s[20:21]", 5),
        ("gfx908", "v_mov_b32_e32 v4, 0", product, 2),
        ("gfx908", "v_accvgpr_read_b32 v4, a9", "v_accvgpr_write_b32 a0, v4", 2),
        ("gfx908", "v_cmpx_eq_u32_e32 vcc, v0, v0", "v_accvgpr_write_b32 a0, 0", 4),
        ("gfx908", "v_accvgpr_write_b32 a4, 0", product, 1),
        ("gfx908", "v_accvgpr_write_b32 a4, 0", "v_mfma_f32_4x4x1f32 a[0:3], a4, v5, a[0:3]", 3),
        ("gfx908", "v_accvgpr_write_b32 a4, 0", "v_accvgpr_read_b32 v3, a4", 3),
        ("gfx908", product, "v_mfma_f32_4x4x1f32 a[8:11], v4, a1, a[8:11]", 4),
        ("gfx908", product, "v_mfma_f32_4x4x1f32 a[8:11], v4, v5, a[1:4]", 2),
        ("gfx908", product, "v_accvgpr_read_b32 v3, a0", 10),
        ("gfx908", product, "v_accvgpr_write_b32 a0, 0", 7),
        ("gfx908", product, "v_accvgpr_write_b32 a4, 0", 5),
        ("gfx908", "v_accvgpr_read_b32 v3, a0", "global_store_dword v31, v3, s[20:21]", 2),
        ("gfx942", "global_store_dwordx4 v31, v[4:7], s[20:21]", "v_mov_b32_e32 v5, 0", 2),
        ("gfx942", "v_cmp_eq_u32_e32 vcc, 0, v0", "v_cndmask_b32_e32 v1, v0, v0, vcc", 2),
        ("gfx942", "v_cmpx_eq_u32_e32 vcc, v0, v0", "v_readfirstlane_b32 s4, v0", 4),
        ("gfx942", "v_mov_b32_e32 v3, 0", "v_readfirstlane_b32 s4, v3", 1),
        ("gfx942", "v_exp_f32_e32 v3, v0", "v_mov_b32_e32 v1, v3", 1),
        ("gfx942", "v_fma_f16 v3, v0, v0, v0 op_sel:[0,0,0,1]", "v_mov_b32_e32 v1, v3", 1),
        ("gfx950", "v_cvt_scalef32_pk_fp4_f32 v3, v0, v0, v0", "v_mov_b32_e32 v1, v3", 1),
        ("gfx942", "v_dot4_u32_u8 v3, v0, v0, v0", "v_mov_b32_e32 v1, v3", 3),
        ("gfx950", "v_mov_b32_e32 v3, 0", "v_permlane32_swap_b32_e32 v3, v4", 2),
        ("gfx950", "v_cmpx_eq_u32_e32 vcc, v0, v0", "v_permlane32_swap_b32_e32 v3, v4", 4),
        ("gfx942", "v_mov_b32_e32 v4, 0", "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], 0", 2),
        ("gfx942", "v_cmpx_eq_u32_e32 vcc, v0, v0", "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], 0", 4),
        ("gfx90a", "v_mfma_f32_16x16x16f16 a[0:3], v[4:5], v[6:7], 0", "v_accvgpr_read_b32 v1, a0", 11),
        ("gfx942", "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], 0", "v_accvgpr_read_b32 v1, a0", 7),
        ("gfx950", "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], 0", "v_accvgpr_read_b32 v1, a0", 8),
        ("gfx942", "v_mfma_f32_32x32x2_f32 a[0:15], v4, v5, 0", "global_store_dword v31, a3, s[20:21]", 18),
        (
            "gfx942",
            "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], 0",
            "v_mfma_f32_16x16x16_f16 a[8:11], a[0:1], v[6:7], 0",
            7,
        ),
        (
            "gfx942",
            "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], 0",
            "v_mfma_f32_16x16x16_f16 a[8:11], v[4:5], v[6:7], a[2:5]",
            5,
        ),
        ("gfx942", "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[4:7]", "v_accvgpr_write_b32 a5, 0", 3),
        ("gfx942", "v_mfma_f64_4x4x4_4b_f64 a[0:1], v[4:5], v[6:7], 0", "v_fma_f64 v[8:9], v[4:5], v[4:5], v[4:5]", 2),
    ];
    for (target, first, second, states) in cases {
        let nops = |count: usize| "s_nop 0|".repeat(count);
        let kernel = Kernel::new(target, "v_mov_b32 v2, s20|s_nop 7");
        check(
            kernel,
            [first, &nops(states - 1), &nops(states), second],
            &format!("needs {states} and has {}", states - 1),
        );
    }
    let chain = "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]";
    Kernel::new("gfx942", &format!("{chain}|{chain}")).run();
}

#[test]
fn rdna_dependencies() {
    let (drain, five) = ("s_waitcnt_depctr 0x0fff", &"v_mov_b32 v9, 0|".repeat(5));
    let transcendental = |too_little, enough| ["v_exp_f32_e32 v2, v0", too_little, enough, "v_add_f32_e32 v1, v2, v2"];
    check(on("gfx1100"), transcendental("s_nop 15", drain), "transcendental result");
    check(on("gfx1100"), transcendental(five, &format!("{five}v_nop")), "transcendental result");
    Kernel::new("gfx1100", "v_exp_f16 v2.l, v2.l|v_exp_f16 v2.h, v2.h").run();
    Kernel::new("gfx1150", "v_exp_f32 v2, v0|v_add_f32 v1, v2, v2").run();
    check(
        on("gfx1100"),
        ["v_cmpx_eq_u32_e32 v0, v0", "v_nop", "v_mov_b32 v9, v9", "v_permlane16_b32 v1, v0, 0, 0"],
        "v_permlane follows v_cmpx",
    );
    let wmma = |result: &str, factor: &str| format!("v_wmma_f32_16x16x16_f16 {result}, {factor}, v[16:23], 0");
    check(
        on("gfx1100"),
        [&wmma("v[32:39]", "v[8:15]"), "s_nop 7", "v_nop", &wmma("v[40:47]", "v[32:39]")],
        "a WMMA multiplies v32",
    );
    let around_exec = "v_mov_b32_e32 v2, 0|s_mov_b64 exec, -1|v_mov_b32 v3, 0";
    check(
        on("gfx1100").wave64(),
        [around_exec, "", drain, "v_add_f32_e32 v1, v2, v3"],
        "either side of a change of EXEC",
    );

    let (salu_done, use_it) = ("s_waitcnt_depctr 0xfffe", "v_mov_b32_e32 v1, s4");
    let reads_mask = Kernel::new("gfx1100", "v_cndmask_b32 v2, 0, 1, s[4:5]").wave64();
    check(
        reads_mask,
        ["s_mov_b64 s[4:5], 0", "", salu_done, use_it],
        "s4 was rewritten after the VALU read it; it needs sa_sdst(0)",
    );
    let reads_sgpr = || Kernel::new("gfx1201", "v_mov_b32 v2, s4");
    check(reads_sgpr(), ["s_mov_b32 s4, 0", "s_wait_alu 0xf1ff", "s_wait_alu 0xfffe", use_it], "sa_sdst(0)");
    check(reads_sgpr(), ["v_readfirstlane_b32 s4, v0", "s_wait_alu 0xfffe", "s_wait_alu 0xf1ff", use_it], "va_sdst(0)");
}

#[test]
fn a_clause_may_overwrite_its_inputs_only_without_xnack() {
    let vector = ["global_load_dword v2, v31, s[20:21]", "", "s_nop 0", "global_load_dword v3, v3, s[20:21]"];
    let scalar = ["s_load_dword s4, s[0:1], 0", "", "s_nop 0", "s_load_dword s0, s[20:21], 0"];
    for lines in [vector, scalar] {
        for target in ["gfx942", "gfx942:xnack+", "gfx90a:xnack+"] {
            check(Kernel::new(target, "v_mov_b32 v3, 0"), lines, "xnack replay");
        }
        let body = format!("v_mov_b32 v3, 0|{}|{}", lines[0], lines[3]);
        Kernel::new("gfx942:xnack-", &body).run();
        Kernel::new("gfx942", &body).try_on(Device::new("gfx942:xnack-".parse().unwrap()).unwrap(), None).unwrap();
    }
}

#[test]
fn errata_fault_only_on_the_processors_that_have_them() {
    let multiply_add = "v_mad_u64_u32 v[2:3], null, v2, v4, 0";
    Kernel::new("gfx1100", multiply_add).fault("erratum");
    Kernel::new("gfx1030", multiply_add).run();
    let shift = |target, vgprs| Kernel::new(target, "v_lshlrev_b64 v[2:3], v63, v[4:5]").with("next_free_vgpr", vgprs);
    shift("gfx90a", 64).fault("erratum");
    shift("gfx90a", 72).run();
    shift("gfx942", 64).run();
}

/// The checks that warn of `kernel`. A fault counts as its check, and one without a check as none.
pub fn findings(kernel: &Kernel) -> Vec<Check> {
    let (outcome, warnings) = kernel.under(&Checks::default());
    let denied = if let Err(wavelift_runtime::Error::Fault(fault)) = outcome { fault.check } else { None };
    warnings.iter().map(|warning| warning.check).chain(denied).collect()
}

#[test]
fn wait_states_that_llvm_22_lacks_are_warnings() {
    use Check::*;
    let resource = "s_mov_b64 s[8:9], s[20:21]|s_mov_b32 s10, 4096|s_mov_b32 s11, 0x27000|s_mov_b32 s4, 0|s_nop 7";
    let store = "buffer_store_dwordx4 v[4:7], off, s[8:11], s4";
    let [wide, narrow] =
        ["v_mfma_f32_16x16x32_f16 a[0:3], v[4:7], v[4:7], 0", "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]"];
    let cases = [
        (StoreWithSgprOffset, "gfx942", store, "v_mov_b32 v5, 0", 1),
        (MixedAccumulator, "gfx950", wide, narrow, 6),
        (MixedAccumulator, "gfx942", "v_mfma_f32_16x16x16_bf16 a[0:3], v[4:5], v[6:7], 0", narrow, 5),
        (DocumentedWaitStates, "gfx942", "global_store_dwordx4 v31, v[4:7], s[20:21]", "ds_read_b32 v5, v31", 1),
        (DocumentedWaitStates, "gfx942", "v_dot4_u32_u8 v4, v0, v0, v0", narrow, 3),
        (
            DocumentedWaitStates,
            "gfx942",
            "v_cvt_pk_fp8_f32 v4, v0, v0",
            "v_cvt_pk_fp8_f32 v4, v0, v0 op_sel:[0,0,1]",
            1,
        ),
        (DocumentedWaitStates, "gfx90a", "v_cmp_eq_u32 vcc, 0, v0", "v_mov_b32 v4, src_vccz", 5),
        (DocumentedWaitStates, "gfx90a", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 28, 1), 0", "v_mov_b32 v4, 0", 2),
        (DocumentedWaitStates, "gfx942", "v_mfma_f32_16x16x4_f32 a[2:5], v4, v5, 0", narrow, 8),
        (DocumentedWaitStates, "gfx950", "v_mfma_f64_16x16x4_f64 v[8:15], v[4:5], v[6:7], 0", "v_mov_b32 v8, 0", 19),
        (
            DocumentedWaitStates,
            "gfx90a",
            "v_mfma_f32_16x16x16f16 a[0:3], v[4:5], v[6:7], a[4:7]",
            "v_accvgpr_write_b32 a4, 0",
            11,
        ),
    ];
    for (check, target, first, second, states) in cases {
        let apart = |count: usize| {
            let body = format!("{resource}|{first}|{}{second}", "s_nop 0|".repeat(count));
            findings(&Kernel::new(target, &body).with("group_segment_fixed_size", 256))
        };
        assert_eq!((apart(states - 1), apart(states)), (vec![check], vec![]), "{first}");
    }
    assert_eq!(findings(&Kernel::new("gfx90a", &format!("{resource}|{store}|v_mov_b32 v5, 0"))), []);
}

#[test]
fn each_erratum_is_found_where_it_applies_and_its_remedy_is_accepted() {
    use Check::*;
    let halt = "s_trap 2|halt:|s_sethalt 5";
    let atomic = "global_atomic_fmin v31, v0, s[20:21]";
    let system = "global_store_b32 v31, v0, s[20:21] scope:SCOPE_SYS";
    let double = "v_mov_b32 v2, 0|v_mfma_f64_4x4x4f64 a[0:1], v[4:5], v[6:7], 0";
    let store = "global_store_dword v31, v2, s[20:21]";
    let cases = [
        (
            VopdParity,
            ["gfx1151", "gfx1201"],
            "v_dual_mul_f32 v2, v4, v8 :: v_dual_mul_f32 v3, v6, v9",
            "v_dual_mul_f32 v2, v4, v8 :: v_dual_mul_f32 v3, v5, v9",
        ),
        (
            VopdOverwrite,
            ["gfx1201", "gfx1100"],
            "v_dual_mul_f32 v2, v5, v8 :: v_dual_mul_f32 v3, v2, v9",
            "v_dual_mul_f32 v3, v2, v9 :: v_dual_mul_f32 v2, v5, v8",
        ),
        (
            PackedOpSel,
            ["gfx950", "gfx942"],
            "v_pk_fma_f32 v[2:3], v[4:5], v[6:7], v[2:3] op_sel:[0,1,0]",
            "v_pk_fma_f32 v[2:3], v[4:5], v[6:7], v[2:3] op_sel_hi:[1,0,1]",
        ),
        (
            PackedOpSel,
            ["gfx950", "gfx942"],
            "v_pk_add_f32 v[2:3], v[4:5], v[6:7] op_sel:[0,1]",
            "v_pk_add_f32 v[2:3], v[4:5], v[6:7] op_sel:[1,1]",
        ),
        (TrapFallsThrough, ["gfx1100", "gfx1150"], halt, &format!("{halt}|s_branch halt")),
        (
            ModeAfterAtomic,
            ["gfx1030", "gfx1100"],
            &format!("{atomic}|s_nop 1|s_denorm_mode 15"),
            &format!("{atomic}|s_nop 2|s_denorm_mode 15"),
        ),
        (SystemStore, ["gfx1201", ""], &format!("{system}|{system}"), &format!("{system}|s_wait_storecnt 0|{system}")),
        (WaitStates, ["gfx90a", "gfx942"], &format!("{double}|{store}"), &format!("{double}|s_nop 0|{store}")),
        (
            ReleaseWithoutNop,
            ["gfx1100", ""],
            "s_mov_b32 s4, 0|s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)|s_endpgm",
            "s_nop 0|s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)|s_endpgm",
        ),
    ];
    for (check, [affected, immune], broken, mended) in cases {
        assert_eq!(findings(&Kernel::new(affected, broken)), [check], "{broken}");
        assert_eq!(findings(&Kernel::new(affected, mended)), [], "{mended}");
        assert!(immune.is_empty() || findings(&Kernel::new(immune, broken)).is_empty(), "{immune}: {broken}");
    }
}

#[test]
fn a_store_must_not_overtake_a_scalar_load() {
    let with = |wait: &str, barrier: &str| {
        let body = format!(
            "s_load_dword s4, s[20:21], 0x800|{wait}|{barrier}|v_mov_b32 v2, 0x800|v_mov_b32 v3, 1|\
                            global_store_dword v2, v3, s[20:21]"
        );
        let kernel = Kernel::new("gfx942", &body).grid(if barrier.is_empty() { 64 } else { 128 }, 128);
        let (outcome, warnings) = kernel.under(Checks::default().set(Check::Race, wavelift_runtime::Level::Deny));
        outcome.unwrap();
        warnings.iter().map(|warning| warning.check).collect::<Vec<_>>()
    };
    for barrier in ["", "s_barrier"] {
        assert_eq!(with("", barrier), [Check::ScalarLoadRace]);
        assert_eq!(with("s_waitcnt lgkmcnt(0)", barrier), []);
    }
}

#[test]
fn an_instruction_that_was_safe_on_one_path_is_checked_on_another() {
    let body = "s_mov_b32 s4, 0|v_mov_b32 v2, 0|s_nop 15|s_nop 15|v_mov_b32 v3, 0|s_nop 1|\
                again:|v_mov_b32_dpp v1, v2 quad_perm:[0,1,2,3] row_mask:0xf bank_mask:0xf|\
                s_add_u32 s4, s4, 1|s_cmp_lt_u32 s4, ROUNDS|v_mov_b32 v2, 1|s_cbranch_scc1 again";
    Kernel::new("gfx942", &body.replace("ROUNDS", "1")).run();
    Kernel::new("gfx942", &body.replace("ROUNDS", "2")).fault("DPP reads a VGPR that the VALU wrote");
}
