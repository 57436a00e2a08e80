//! Microbenchmarks on the cycle model, against the measurements and rules that `docs/cycle-model.md` cites.

use std::io::Write;
use std::process::{Command, Stdio};

use wavelift_runtime::Checks;

use crate::kernel::{Kernel, PROCESSORS};

/// `body` after `setup`, in one workgroup of `waves` waves that takes `lds` bytes.
fn kernel(target: &str, (waves, lds): (u32, u32), setup: &str, body: &str) -> Kernel {
    let kernel = Kernel::new(target, &format!("{setup}|{body}"));
    let size = waves * kernel.subtarget.wave.lanes();
    let mut kernel = kernel.grid(size, size);
    kernel.buffer.resize(1 << 16, 0);
    // Benchmarks compute on whatever the registers hold, and take no care of hazards.
    kernel.launch.checks = Checks::default();
    for &check in wavelift_runtime::Check::ALL {
        kernel.launch.checks.set(check, wavelift_runtime::Level::Allow);
    }
    (kernel.launch.dynamic_lds, kernel.launch.models_cycles) = (lds, true);
    kernel
}

fn cycles(kernel: &Kernel) -> f64 {
    kernel.try_run().unwrap().1.cycles as f64
}

/// The cycles that one more `body` takes, in a workgroup that has a compute unit to itself.
fn pace(target: &str, waves: u32, setup: &str, body: &str) -> f64 {
    let subtarget = Kernel::new(target, "").subtarget;
    let shape = (waves, subtarget.processor.lds_bytes);
    let total = |count| {
        let kernel = kernel(target, shape, setup, &format!("{body}|").repeat(count));
        // In CU mode it has half of a workgroup processor.
        if subtarget.is_wgp_mode() {
            2.0 * cycles(&kernel.with("workgroup_processor_mode", 0))
        } else {
            cycles(&kernel)
        }
    };
    (total(96) - total(32)) / 64.0
}

fn alone(target: &str, setup: &str, body: &str) -> f64 {
    pace(target, 1, setup, body)
}

#[track_caller]
fn assert_near(modelled: f64, expected: f64, tolerance: f64) {
    assert!((modelled - expected).abs() <= tolerance * expected, "{modelled} is not within {tolerance} of {expected}");
}

/// Gives each lane of a wave an address in v2, `bytes` after the last lane's.
fn stride(bytes: u32) -> String {
    format!("v_and_b32 v2, 63, v0|v_mul_u32_u24 v2, {bytes}, v2")
}

const READ_B32: &str = "ds_read_b32 v4, v2";
const READ_B128: &str = "ds_read_b128 v[4:7], v2";

/// pyhip's figures for one wave on an MI308X.
#[test]
fn lds_has_the_measured_latency_and_throughput() {
    let latency = |bytes, read| alone("gfx942", &stride(bytes), &format!("{read}|s_waitcnt lgkmcnt(0)"));
    assert_near(latency(4, READ_B32), 52.0, 0.06);
    assert_near(latency(16, READ_B128), 64.0, 0.06);
    assert_near(latency(128, READ_B32), 119.0, 0.06);
    for (bytes, read, measured) in
        [(4, READ_B32, 4.0), (16, READ_B128, 16.0), (32, READ_B32, 16.0), (128, READ_B32, 64.0)]
    {
        assert_near(alone("gfx942", &stride(bytes), read), measured, 0.0);
    }
}

/// AMD's Gluon tutorials, with all four SIMDs reading.
#[test]
fn gfx950_reads_256_bytes_of_lds_in_a_cycle() {
    assert_near(pace("gfx950", 4, &stride(16), READ_B128), 16.0, 0.0);
    assert_near(pace("gfx950", 4, &stride(8), "ds_read_b64 v[4:5], v2"), 8.0, 0.0);
    assert_near(pace("gfx950", 4, &stride(32), READ_B128), 32.0, 0.0);
}

#[test]
fn wide_reads_conflict_within_the_measured_groups_of_lanes() {
    // Lanes 0 and `other` want different dwords of the same banks. The rest share some of other banks.
    let conflicts = |target: &str, other: u32| {
        let mask = if target.starts_with("gfx9") { "vcc" } else { "vcc_lo" };
        let setup = |other| {
            let pick = |lane, address| {
                format!("v_cmp_eq_u32 {mask}, {lane}, v8|v_mov_b32 v3, {address}|v_cndmask_b32 v2, v2, v3, {mask}")
            };
            format!("v_mbcnt_lo_u32_b32 v8, -1, 0|v_mov_b32 v2, 64|{}|{}", pick(0, 0), pick(other, 1024))
        };
        pace(target, 4, &setup(other), READ_B128) > pace(target, 4, &setup(63), READ_B128)
    };
    for (target, expected) in [
        ("gfx942", [true, false, false, true]),
        ("gfx950", [true, false, true, true]),
        ("gfx1100", [true, false, false, true]),
        ("gfx1201", [true, true, false, false]),
    ] {
        assert_eq!([3, 4, 12, 20].map(|other| conflicts(target, other)), expected, "{target}");
    }
}

#[test]
fn lanes_share_a_dword_of_lds_unless_they_update_it() {
    assert_near(alone("gfx942", &stride(0), READ_B32), 4.0, 0.0);
    assert_near(alone("gfx942", &stride(0), "ds_add_u32 v2, v0"), 64.0, 0.0);
}

#[test]
fn memory_takes_a_cycle_for_each_segment_and_answers_late() {
    let load = "global_load_dwordx4 v[4:7], v2, s[20:21]";
    assert_near(alone("gfx942", &stride(16), load), 16.0, 0.0);
    assert_near(alone("gfx942", &stride(256), load), 64.0, 0.0);
    // pyhip measured 500 to 800.
    let missing = alone("gfx942", &stride(16), &format!("{load}|v_add_u32 v2, 1024, v2|s_waitcnt vmcnt(0)"));
    assert!((500.0..800.0).contains(&missing), "{missing}");
    assert!(alone("gfx942", &stride(16), &format!("{load}|s_waitcnt vmcnt(0)")) < missing / 3.0);
}

/// The windows of AMD's matrix instruction calculator and Gluon tutorials.
#[test]
fn only_some_instructions_hide_behind_a_matrix_product() {
    let with = |target, product: &str, other: &str, count| {
        alone(target, "", &format!("{product}{}", format!("|{other}").repeat(count)))
    };
    let (add, exp, packed) = ("v_add_f32 v2, v3, v3", "v_exp_f32 v2, v3", "v_pk_mul_f32 v[2:3], v[4:5], v[4:5]");
    let product = "v_mfma_f32_32x32x16_f16 v[32:47], v[8:11], v[12:15], v[32:47]";
    assert_eq!([0, 6, 7].map(|count| with("gfx950", product, add, count)), [32.0, 32.0, 36.0]);
    assert_eq!([3, 4].map(|count| with("gfx950", product, exp, count)), [32.0, 40.0]);
    assert_eq!(with("gfx950", product, packed, 1), 36.0);
    let product = "v_mfma_f32_16x16x16_f16 v[32:35], v[8:9], v[12:13], v[32:35]";
    assert_eq!([3, 4].map(|count| with("gfx942", product, add, count)), [16.0, 20.0]);
    assert_eq!(with("gfx942", "v_mfma_f32_16x16x4_f32 v[32:35], v8, v12, v[32:35]", add, 1), 36.0);
    assert_near(with("gfx1100", "v_wmma_f32_16x16x16_f16 v[32:39], v[8:15], v[16:23], v[32:39]", add, 2), 34.0, 0.01);
}

#[test]
fn waves_of_a_simd_share_each_unit_but_use_different_ones_at_once() {
    let (vector, scalar) = ("v_add_f32 v2, v3, v3", "s_mov_b32 s4, s5");
    assert_eq!([4, 8, 16].map(|waves| pace("gfx942", waves, "", vector)), [4.0, 8.0, 16.0]);
    assert_eq!([4, 8].map(|waves| pace("gfx942", waves, "", &format!("{vector}|{scalar}"))), [8.0, 8.0]);
    assert_eq!([4, 8].map(|waves| pace("gfx942", waves, "", "s_nop 2")), [12.0, 12.0]);
    assert_eq!(alone("gfx942", "", "s_branch 1|s_nop 0"), 32.0);
}

#[test]
fn a_dependent_instruction_stalls_other_waves_unless_it_is_delayed() {
    let (add, delay) = ("v_add_f32 v2, v2, v2", "s_delay_alu instid0(VALU_DEP_1)");
    assert_near(alone("gfx1100", "", add), 5.0, 0.01);
    assert_near(pace("gfx1100", 10, "", &format!("{delay}|{add}")), 5.0, 0.05);
    assert!(pace("gfx1100", 10, "", add) > 10.0);
    assert_near(pace("gfx1030", 10, "", add), 5.0, 0.05);
    assert_near(alone("gfx1100", "", &format!("{delay}|v_add_f32 v2, v3, v3")), 5.0, 0.01);
}

#[test]
fn a_barrier_holds_waves_for_the_slowest() {
    // Each of two waves is slow in every other phase.
    let phases = |barrier| {
        let phase = |skip| format!("{skip} 2|s_nop 15|s_nop 15|{barrier}");
        let setup = "v_readfirstlane_b32 s4, v0|s_cmp_eq_u32 s4, 0";
        pace("gfx942", 2, setup, &format!("{}|{}", phase("s_cbranch_scc0"), phase("s_cbranch_scc1")))
    };
    assert_eq!((phases(""), phases("s_barrier")), (164.0, 272.0));
}

/// Loads that miss, each followed by `work` vector instructions.
fn chase(lds: u32, work: usize) -> Kernel {
    let step = format!(
        "global_load_dword v4, v2, s[20:21]|s_waitcnt vmcnt(0)|{}v_add_u32 v2, 1024, v2|",
        "v_add_f32 v5, v4, v4|".repeat(work)
    );
    kernel("gfx942", (4, lds), "v_mov_b32 v2, v31", &step.repeat(16))
}

#[test]
fn occupancy_hides_latency_until_a_unit_is_full() {
    let [one, two, four] = [65536, 32768, 16384].map(|lds| cycles(&chase(lds, 0)));
    assert_near(one / two, 2.0, 0.03);
    assert_near(one / four, 4.0, 0.03);
    assert_near(cycles(&chase(16384, 99)), 16.0 * 400.0, 0.03);
}

#[test]
fn one_more_instruction_changes_little() {
    let totals = Vec::from_iter((0..6).map(|count| {
        let mut kernel = chase(16384, 36);
        kernel.body.insert_str(0, &"s_nop 0|".repeat(count));
        cycles(&kernel)
    }));
    totals.iter().for_each(|&total| assert_near(total, totals[0], 0.015));
}

#[test]
fn large_and_long_launches_are_scaled_up_from_samples_on_any_threads() {
    let counted = |count: u32, line| format!("s_mov_b32 s4, {count}|{line}|s_sub_u32 s4, s4, 1|s_cbranch_scc0 -3|");
    // The trace is full before the second loop starts.
    let body = counted(29_999, "s_nop 0") + &counted(9_999, "s_nop 15");
    assert_near(cycles(&kernel("gfx942", (1, 65536), "", &body)), 30_000.0 * 40.0 + 10_000.0 * 100.0, 0.01);

    let large = |threads| {
        let mut kernel = chase(16384, 8).grid(256 * 100, 256);
        kernel.launch.threads = threads;
        cycles(&kernel)
    };
    assert_eq!(large(1), large(3));
    assert_near(large(1), 100.0 * cycles(&chase(16384, 8)), 0.02);
}

#[test]
#[ignore = "needs LLVM 22"]
fn alu_latencies_are_llvms() {
    let lines = [
        "v_add_f32 v2, v2, v2",
        "v_cvt_f32_ubyte0 v2, v2",
        "v_exp_f32 v2, v2",
        "v_mul_lo_u32 v2, v2, v2",
        "v_lshlrev_b64 v[2:3], 1, v[2:3]",
        "v_add_f64 v[2:3], v[2:3], v[2:3]",
        "v_cvt_f32_f64 v2, v[2:3]",
        "v_rcp_f64 v[2:3], v[2:3]",
        "s_lshl_b32 s4, s4, 1",
    ];
    for processor in PROCESSORS {
        let mut mca = Command::new("llvm-mca-22")
            .args([
                "-mtriple=amdgcn-amd-amdhsa",
                &format!("-mcpu={processor}"),
                "-all-views=false",
                "-instruction-info",
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        mca.stdin.take().unwrap().write_all(lines.join("\n").as_bytes()).unwrap();
        let table = String::from_utf8(mca.wait_with_output().unwrap().stdout).unwrap();
        let latencies: Vec<u64> = table.lines().filter_map(|row| row.split_whitespace().nth(1)?.parse().ok()).collect();
        assert_eq!(latencies.len(), lines.len(), "{table}");
        let unit = if processor.starts_with("gfx9") { 4 } else { 1 };
        for (line, latency) in lines.iter().zip(latencies) {
            // AMD gives gfx950 twice the rate of transcendentals that LLVM's model has kept from gfx942.
            let speedup = if processor == "gfx950" && line.starts_with("v_exp") { 2 } else { 1 };
            assert_near(alone(processor, "", line), (latency * unit / speedup) as f64, 0.02);
        }
    }
}
