//! What each level does, and the rules that are warnings by default.

use wavelift_runtime::{Check, Checks, Error, Level};

use crate::kernel::Kernel;

/// The checks that warn at the default levels. The first must be a fault under strict ones.
#[track_caller]
fn warned(kernel: &Kernel) -> Vec<Check> {
    let (outcome, warnings) = kernel.under(&Checks::default());
    outcome.unwrap();
    let fault = kernel.under(&Checks::strict()).0.err().map(|error| error.to_string());
    assert_eq!(fault, warnings.first().map(|warning| warning.details.to_string()));
    warnings.iter().map(|warning| warning.check).collect()
}

/// The check that faults at the default levels.
#[track_caller]
fn denied(kernel: &Kernel) -> Check {
    let Err(Error::Fault(fault)) = kernel.under(&Checks::default()).0 else { panic!("{}: no fault", kernel.body) };
    fault.check.unwrap()
}

fn with_level(check: Check, level: Level) -> Checks {
    Checks::default().set(check, level).clone()
}

#[test]
fn a_kernel_goes_on_from_a_rule_that_is_not_denied() {
    let on = |target, body| Kernel::new(target, body).with("group_segment_fixed_size", 256).holding([9; 64]);
    let scratch = |body| on("gfx942", body).with("enable_private_segment", 1).with("private_segment_fixed_size", 16);
    let cases = [
        (Check::GlobalBounds, on("gfx942", "global_load_dword v1, v31, s[20:21] offset:-4"), [0, 9]),
        (Check::GlobalBounds, on("gfx942", "v_mov_b32 v1, 5|global_store_dword v31, v0, s[0:1]"), [5, 5]),
        (Check::GlobalBounds, on("gfx942", "global_atomic_add v1, v31, v0, s[20:21] offset:-4 sc0"), [0, 9]),
        (Check::GlobalBounds, on("gfx942", "s_load_dword s4, s[20:21], 4096|s_waitcnt 0|v_mov_b32 v1, s4"), [0, 0]),
        (Check::LdsBounds, on("gfx942", "ds_read_b32 v1, v31 offset:256"), [0, 0]),
        (Check::LdsBounds, on("gfx942", "ds_write_b32 v31, v31 offset:4|ds_read_b32 v1, v31"), [0, 0]),
        (Check::ScratchBounds, scratch("scratch_load_dword v1, v31, off offset:16"), [0, 0]),
        (Check::RegisterBounds, on("gfx1100", "v_swap_b32 v200, v0|v_mov_b32 v1, 2"), [2, 2]),
        // v_lshlrev_b64 v[1:2], 0, v[2:3], whose result is not aligned.
        (Check::Operands, on("gfx942", "v_mov_b32 v2, 6|.long 0xd28f0001, 0x00020480"), [6, 6]),
        (Check::MadOverlap, on("gfx1100", "v_mov_b32 v1, 3|v_mad_u64_u32 v[1:2], null, v1, v0, 0"), [0, 3]),
        (Check::PendingLoad, on("gfx942", "global_load_dword v2, v31, s[20:21]|v_mov_b32 v1, v2"), [9, 9]),
        (Check::WaitStates, on("gfx942", "v_mov_b32 v1, 4|v_readfirstlane_b32 s4, v1"), [4, 4]),
    ];
    for (check, kernel, expected) in cases {
        assert_eq!(denied(&kernel), check);
        for (level, count) in [(Level::Warn, 1), (Level::Allow, 0)] {
            let (outcome, warnings) = kernel.under(&with_level(check, level));
            // The first dword of LDS is never written.
            let first = usize::from(kernel.body.starts_with("ds_write"));
            assert_eq!(outcome.unwrap()[first..2], expected[first..], "{}", kernel.body);
            assert_eq!(warnings.iter().map(|warning| warning.check).collect::<Vec<_>>(), vec![check; count]);
        }
    }
}

#[test]
fn warnings_are_the_same_on_any_number_of_threads_and_end_at_the_fault() {
    // Workgroups from 700, 300 and 950 on each break a rule, and 900 traps.
    let from = |first: u32| {
        format!("s_cmp_lt_u32 s15, {first}|s_cbranch_scc1 skip{first}|ds_read_b32 v1, v31|s_waitcnt 0|skip{first}:")
    };
    let trap = "s_cmp_eq_u32 s15, 900|s_cbranch_scc0 alive|s_trap 2|alive:";
    let delay = "s_mov_b32 s4, 50|again:|s_sub_u32 s4, s4, 1|s_cbranch_scc0 again";
    let body = format!("{delay}|{}|{}|{}|{trap}", from(700), from(300), from(950));
    let mut kernel = Kernel::new("gfx942", &body).grid(1000, 1);
    for threads in [1, 4] {
        kernel.launch.threads = threads;
        let (outcome, warnings) = kernel.under(&with_level(Check::LdsBounds, Level::Warn));
        assert!(outcome.unwrap_err().to_string().contains("workgroup (900, 0, 0)"));
        assert_eq!(warnings.iter().map(|warning| warning.details.workgroup[0]).collect::<Vec<_>>(), [300, 700]);
    }
}

#[test]
fn a_warning_does_not_hide_a_fault_of_the_same_instruction() {
    let body = "v_mov_b32 v2, s4|v_mov_b32 v2, s6|s_mov_b32 s5, 0|s_mov_b32 s6, 0|v_add_f32 v1, s5, s6";
    let kernel = Kernel::new("gfx1201", body);
    assert_eq!(denied(&kernel), Check::StaleSgpr);
    assert_eq!(kernel.under(&Checks::default()).1[0].check, Check::StaleSgprPair);
}

#[test]
fn a_load_from_a_round_address_far_beyond_lds_gives_zeros() {
    let at = |address: u32, access: &str| {
        let body = format!("v_mov_b32 v1, 7|v_mov_b32 v2, {address:#x}|{access}");
        Kernel::new("gfx90a", &body).with("group_segment_fixed_size", 256)
    };
    let (load, store) = ("ds_read_b32 v1, v2", "ds_write_b32 v2, v1");
    assert_eq!(warned(&at(0xf0_0000, load)), [Check::LdsZeroLoad]);
    assert_eq!(at(0xf0_0000, load).under(&Checks::default()).0.unwrap()[..2], [0, 0]);
    for kernel in [at(0xf0_0000, store), at(0xf0_0004, load), at(0x1_0000, load), at(0xfe00_0000, load)] {
        assert_eq!(denied(&kernel), Check::LdsBounds, "{}", kernel.body);
    }
}

#[test]
fn an_mfma_delays_the_next_by_more_than_one_wait_state() {
    let with = |between: &str| {
        let body = format!("v_mov_b32 v2, 0|{between}|v_mfma_f32_4x4x1f32 v[8:11], v2, v0, 0|s_nop 7|v_mov_b32 v1, 0");
        Kernel::new("gfx90a", &body)
    };
    assert_eq!(warned(&with("v_mfma_f32_4x4x1f32 v[4:7], v0, v0, 0")), [Check::HazardAcrossMfma]);
    assert_eq!(denied(&with("v_mov_b32 v3, 0")), Check::WaitStates);
}

#[test]
fn halves_of_a_register() {
    let low = "global_load_d16_b16 v1, v31, s[20:21]";
    let then = |target, next: &str| Kernel::new(target, &format!("{low}|{next}"));
    let high = "global_load_d16_hi_b16 v1, v31, s[20:21]";
    for target in ["gfx1100", "gfx1201"] {
        assert_eq!(warned(&then(target, high)), [Check::D16Halves]);
        assert_eq!(warned(&then(target, "global_store_d16_hi_b16 v31, v1, s[20:21]")), [Check::D16Halves]);
        assert_eq!(denied(&then(target, "global_store_b16 v31, v1, s[20:21]")), Check::PendingLoad);
        assert_eq!(denied(&then(target, "v_add_f16 v2.h, v1.l, v1.h")), Check::PendingLoad);
        assert_eq!(denied(&then(target, "v_mov_b32 v2, v1")), Check::PendingLoad);
    }
    assert_eq!(then("gfx1201", high).holding([5]).under(&Checks::default()).0.unwrap()[0], 0x5_0005);
    assert_eq!(denied(&then("gfx1201", low)), Check::PendingLoad);
    let add = "v_add_f16 v1.h, v0.h, v0.l";
    assert_eq!(warned(&then("gfx1201", add)), [Check::D16Halves]);
    for next in [add, "v_cvt_f32_f16 v2, v1.h"] {
        assert_eq!(warned(&then("gfx1100", next)), [Check::D16Valu]);
    }
    assert_eq!(denied(&then("gfx1100", "v_cvt_f32_f16 v2, v1.l")), Check::PendingLoad);
}

#[test]
fn unpadded_sgprs() {
    let unpadded = |target| Kernel::new(target, "").with("user_sgpr_count", 2).grid(256, 32);
    assert_eq!(warned(&unpadded("gfx1100")), [Check::UnpaddedSgprs]);
    assert_eq!(warned(&unpadded("gfx1201")), []);
}

#[test]
fn stale_sgprs_that_llvm_leaves_unguarded() {
    let cases = [
        ("s_mov_b32 s4, 0", "s_mov_b32 s6, s4", Check::StaleSgprInSalu),
        ("s_mov_b32 s5, 0", "v_mov_b32 v1, s5", Check::StaleSgprPair),
        ("s_mov_b32 s4, 0|global_load_b32 v3, v31, s[20:21]", "v_mov_b32 v1, s4", Check::StaleSgprAfterFlat),
        ("s_call_b64 s[4:5], callee|s_branch done|callee:", "s_setpc_b64 s[4:5]|done:", Check::HazardAcrossCall),
    ];
    for (write, read, check) in cases {
        let kernel = |before: &str, between| {
            Kernel::new("gfx1201", &format!("v_mov_b32 v2, s4|{before}|{write}|{between}|{read}"))
        };
        assert_eq!(warned(&kernel("", "")), [check]);
        assert_eq!(warned(&kernel("", "s_wait_alu 0xfffe")), []);
        assert_eq!(warned(&kernel("", "s_load_b32 s8, s[20:21], 0")), []);
        assert_eq!(warned(&kernel(&"ds_nop|".repeat(3), "")), [check]);
        assert_eq!(warned(&kernel(&"ds_nop|".repeat(4), "")), []);
    }
}

#[test]
fn hazards_across_a_call() {
    let call = |kernel: Kernel, first: &str, second: &str| Kernel {
        body: format!("{first}|s_call_b64 s[30:31], callee"),
        rest: format!("callee:|{second}|s_setpc_b64 s[30:31]"),
        ..kernel
    };
    let on = |target| Kernel::new(target, "");
    for kernel in [
        call(on("gfx942"), "v_mov_b32 v3, 0", "v_mov_b32_dpp v1, v3 row_shr:1"),
        call(on("gfx1100"), "v_exp_f32 v2, v0", "v_add_f32 v1, v2, v2"),
        call(on("gfx1100").wave64(), "v_cndmask_b32 v2, 0, 1, s[4:5]", "s_mov_b64 s[4:5], 0|v_mov_b32 v1, s4"),
    ] {
        assert_eq!(warned(&kernel), [Check::HazardAcrossCall]);
    }
}

#[test]
fn a_long_clause() {
    let clause = |between: u32| {
        let loads: String = (0..between).map(|at| format!("global_load_dword v{}, v31, s[20:21]|", 10 + at)).collect();
        let (first, last) = ("global_load_dword v2, v3, s[20:21]", "global_load_dword v3, v31, s[20:21]");
        Kernel::new("gfx942", &format!("v_mov_b32 v3, 0|{first}|{loads}{last}|global_load_dword v4, v31, s[20:21]"))
    };
    assert_eq!(denied(&clause(4)), Check::XnackClause);
    assert_eq!(warned(&clause(5)), [Check::LongXnackClause]);
}

#[test]
fn races_have_levels() {
    let in_loop = |wait| {
        let body = format!(
            "s_mov_b32 s4, 1|v_xor_b32 v2, 256, v31|again:|s_barrier|ds_read_b32 v1, v2|s_waitcnt 0|s_barrier|\
             ds_write_b32 v31, v0|{wait}|s_sub_u32 s4, s4, 1|s_cbranch_scc0 again"
        );
        Kernel::new("gfx942", &body).grid(128, 128).with("group_segment_fixed_size", 512)
    };
    let racing = in_loop("");
    assert_eq!(warned(&racing), [Check::LdsRace]);
    let (outcome, warnings) = racing.under(&with_level(Check::Race, Level::Warn));
    assert_eq!((outcome.unwrap()[0], warnings.len(), warnings[0].check), (64, 1, Check::Race));
    assert_eq!(in_loop("s_waitcnt 0").under(&with_level(Check::Race, Level::Warn)).1, []);

    // Each iteration reads what the last one wrote, and writes the other half of LDS.
    let body = "s_mov_b32 s4, 1|v_xor_b32 v2, 768, v31|v_mov_b32 v3, v31|again:|s_barrier|ds_read_b32 v1, v2|s_waitcnt 0|\
                ds_write_b32 v3, v0|v_xor_b32 v2, 512, v2|v_xor_b32 v3, 512, v3|s_sub_u32 s4, s4, 1|s_cbranch_scc0 again";
    let mut one_barrier = Kernel::new("gfx942", body).grid(128, 128).with("group_segment_fixed_size", 1024);
    one_barrier.launch.finds_races = true;
    assert_eq!(warned(&one_barrier), [Check::LoopBarrierRace]);
}

#[test]
fn the_manual_lists_every_check_with_its_level() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/emulator-checks.md")).unwrap();
    for &check in Check::ALL {
        let row = format!("| `{check}` | {:?} |", check.default_level()).to_lowercase();
        assert!(manual.contains(&row), "{row}");
        assert_eq!(check.name().parse(), Ok(check));
    }
}
