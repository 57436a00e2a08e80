//! The search for races, the trace, and the counts of instructions and cycles.

use std::io::Write;
use std::process::{Command, Stdio};

use wavelift_runtime::{Device, Stats};

use crate::kernel::{Kernel, PROCESSORS};

fn racing(target: &str, body: &str) -> Kernel {
    let mut kernel = Kernel::new(target, body).grid(128, 128).with("group_segment_fixed_size", 512);
    kernel.launch.finds_races = true;
    kernel
}

#[test]
fn lds_needs_a_wait_and_a_barrier() {
    let exchange = |between| {
        racing("gfx942", &format!("ds_write_b32 v31, v0|{between}|v_xor_b32 v2, 256, v31|ds_read_b32 v1, v2"))
    };
    assert!(exchange("s_waitcnt 0").fault("is not ordered with it").conflict.is_some());
    assert!(
        exchange("s_barrier")
            .fault("was still pending at the barrier")
            .conflict
            .unwrap()
            .to_string()
            .contains("ds_write_b32")
    );
    assert_eq!(exchange("s_waitcnt 0|s_barrier").run()[0], 64);
}

#[test]
fn global_stores_need_a_wait_only_across_compute_units() {
    let body = |wait| {
        format!(
            "global_store_dword v31, v31, s[20:21] offset:1024|{wait}|s_barrier|v_xor_b32 v2, 256, v31|global_load_dword v1, v2, s[20:21] offset:1024"
        )
    };
    racing("gfx1100", &body("")).fault("still pending");
    racing("gfx1100", &body("s_waitcnt_vscnt null, 0")).run();
    racing("gfx1100", &body("")).with("workgroup_processor_mode", 0).run();
}

#[test]
fn workgroups_are_ordered_by_a_release_and_an_acquire() {
    // Each workgroup stores a value and counts itself. The second to arrive reads the first's value.
    let handover = |release: &str, acquire: &str| {
        let body = format!(
            "v_mov_b32 v2, 1|v_mov_b32 v3, 0|v_lshlrev_b32 v4, 2, s15|global_store_dword v4, v2, s[20:21] offset:2048|{release}|\
             global_atomic_add v5, v3, v2, s[20:21] offset:4000 sc0|s_waitcnt 0|{acquire}|\
             global_load_dword v6, v3, s[20:21] offset:2048|v_mov_b32 v1, 0"
        );
        racing("gfx942", &body.replace("v_lshlrev_b32 v4", "v_lshlrev_b32_e64 v4")).grid(2, 1)
    };
    handover("s_waitcnt 0", "buffer_inv sc1").run();
    handover("s_nop 0", "buffer_inv sc1").fault("still pending");
    handover("s_waitcnt 0", "").fault("store of another workgroup");
}

#[test]
fn waves_may_store_the_same_value() {
    let store = |value| {
        racing("gfx942", &format!("v_mov_b32 v2, 0|v_mov_b32 v3, {value}|ds_write_b32 v2, v3|ds_read_b32 v1, v2"))
    };
    assert_eq!(store("5").run()[127], 5);
    store("v0").fault("race");
}

#[test]
fn the_trace_shows_each_instruction_with_its_results() {
    let mut trace = Vec::new();
    Kernel::new("gfx942", "s_add_u32 s4, -1, 3|v_mov_b32 v1, s4")
        .grid(3, 3)
        .try_on(Device::default(), Some(&mut trace))
        .unwrap();
    let trace = String::from_utf8(trace).unwrap();
    for line in [
        "v_lshlrev_b32_e32 v31, 2, v0  ; v31=[0 4 8]\n",
        "s_add_u32 s4, -1, 3  ; s4=0x2 scc=0x1\n",
        "v1, s4  ; v1=0x2\n",
    ] {
        assert!(trace.contains(line), "{line} in {trace}");
    }
    assert!(trace.starts_with("(0,0,0) w0 k+0x0 (") && trace.ends_with("s_endpgm\n"), "{trace}");
}

/// What `body` adds to an empty kernel.
fn cost(target: &str, body: &str) -> (u64, u64) {
    let stats = |body| {
        let mut kernel = Kernel::new(target, body);
        kernel.launch.models_cycles = true;
        kernel.try_run().unwrap().1
    };
    let (Stats { instructions, cycles, .. }, empty) = (stats(body), stats(""));
    (instructions - empty.instructions, cycles - empty.cycles)
}

#[test]
fn waits_and_hints_are_not_instructions_but_take_time() {
    assert_eq!(cost("gfx942", "s_nop 2|s_waitcnt 0"), (0, 16));
    assert_eq!(cost("gfx1100", "s_delay_alu instid0(VALU_DEP_1)|s_waitcnt_depctr 0xfff"), (0, 1));
    assert_eq!(cost("gfx1100", "v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v31"), (1, 1));
}

#[test]
fn the_model_charges_latency_only_where_it_is_exposed() {
    let (load, wait) = ("global_load_dword v2, v31, s[20:21]", "s_waitcnt vmcnt(0)");
    assert_eq!(cost("gfx942", &format!("{load}|{wait}|{load}|{wait}")).1, 2 * 324);
    assert_eq!(cost("gfx942", &format!("{load}|{load}|{wait}")).1, 328);
    assert_eq!(cost("gfx1100", "v_mov_b32 v2, 0|v_mov_b32 v3, 0|v_mov_b32 v4, 0").1, 3);
    assert_eq!(cost("gfx1100", "v_mov_b32 v2, 0|v_mov_b32 v3, v2|v_mov_b32 v4, v3").1, 11);
    assert_eq!(cost("gfx1100", "s_branch next|s_nop 0|next:").1, 32);
}

#[test]
fn a_plain_load_may_race_only_with_a_compare_and_swap() {
    let update = |atomic| {
        let body = format!(
            "v_mov_b32 v4, 0|global_load_dword v3, v4, s[20:21] offset:4000|s_waitcnt 0|{atomic}, s[20:21] offset:4000"
        );
        racing("gfx942", &body)
    };
    update("global_atomic_cmpswap v4, v[2:3]").run();
    update("global_atomic_add v4, v3").fault("meets the atomic of wave 0");
}

#[test]
#[ignore = "needs LLVM 22"]
fn alu_latencies_are_llvms() {
    let lines = [
        "v_add_f32 v2, v2, v2",
        "v_cvt_f32_i32 v2, v2",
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
        let unit = if processor.starts_with("gfx9") { 4 } else { 1 };
        // The wait keeps gfx1100's transcendentals apart, and on RDNA it fits within every latency.
        let link =
            |line| if processor == "gfx1100" { format!("{line}|s_waitcnt_depctr 0xfff|") } else { format!("{line}|") };
        let modelled =
            lines.map(|line| cost(processor, &link(line).repeat(3)).1 - cost(processor, &link(line).repeat(2)).1);
        assert_eq!(modelled[..], latencies.iter().map(|latency| latency * unit).collect::<Vec<_>>(), "{processor}");
    }
}
