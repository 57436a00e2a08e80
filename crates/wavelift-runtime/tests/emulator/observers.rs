//! The trace, and the counts of instructions and cycles.

use std::io::Write;
use std::process::{Command, Stdio};

use wavelift_runtime::{Device, Stats};

use crate::kernel::{Kernel, PROCESSORS};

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
    assert_eq!(cost("gfx942", &format!("{load}|{wait}|{load}|{wait}")).1, 2 * 504);
    assert_eq!(cost("gfx942", &format!("{load}|{load}|{wait}")).1, 508);
    assert_eq!(cost("gfx1100", "v_mov_b32 v2, 0|v_mov_b32 v3, 0|v_mov_b32 v4, 0").1, 3);
    assert_eq!(cost("gfx1100", "v_mov_b32 v2, 0|v_mov_b32 v3, v2|v_mov_b32 v4, v3").1, 11);
    assert_eq!(cost("gfx1100", "s_branch next|s_nop 0|next:").1, 32);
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
        let unit = if processor.starts_with("gfx9") { 4 } else { 1 };
        // The wait keeps gfx1100's transcendentals apart, and on RDNA it fits within every latency.
        let link =
            |line| if processor == "gfx1100" { format!("{line}|s_waitcnt_depctr 0xfff|") } else { format!("{line}|") };
        let modelled =
            lines.map(|line| cost(processor, &link(line).repeat(3)).1 - cost(processor, &link(line).repeat(2)).1);
        assert_eq!(modelled[..], latencies.iter().map(|latency| latency * unit).collect::<Vec<_>>(), "{processor}");
    }
}
