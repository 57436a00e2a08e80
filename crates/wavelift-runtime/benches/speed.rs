//! Wave-instructions a second on one thread, with the default checks on: `cargo bench -p wavelift-runtime`.

#[allow(dead_code, reason = "the benchmark needs only part of the tests' harness")]
#[path = "../tests/emulator/kernel.rs"]
mod kernel;

use std::time::{Duration, Instant};

use wavelift_runtime::{Argument, Device};

use crate::kernel::{Kernel, PROCESSORS};

/// Float and integer arithmetic with register, scalar and constant operands, and a compare that feeds a select.
const ARITHMETIC: &str = "v_fma_f32 v2, v2, v3, v4|v_mul_f32 v5, 0.5, v2|v_cmp_lt_f32 VCC, v5, v4|v_xor_b32 v6, v6, v0|\
    v_add_f32 v7, v7, v5|v_cndmask_b32 v8, v2, v7, VCC|v_lshl_add_u32 v6, v6, 3, v0|v_mad_u32_u24 v9, v6, v0, s4|\
    v_sub_f32 v7, v7, v8|v_and_b32 v9, v9, v6|v_max_i32 v10, v9, v0|v_fmac_f32 v5, v3, v4";
const MEMORY: &str = "global_load_dword v2, v31, s[20:21]|ds_read_b32 v3, v31|s_waitcnt 0|v_add_f32 v2, v2, v3|\
    ds_write_b32 v31, v2|global_store_dword v31, v2, s[20:21]";

/// The best of many short runs, which other work on the machine disturbs least.
fn rate(processor: &str, loop_body: &str) -> f64 {
    let setup = "v_mov_b32 v1, 0|v_mov_b32 v2, 1.0|v_mov_b32 v3, 0.5|v_mov_b32 v4, 2.0|v_mov_b32 v6, 0|v_mov_b32 v7, 0|\
        ds_write_b32 v31, v7|s_movk_i32 s4, 2000";
    let mut kernel = Kernel::new(processor, "").with("group_segment_fixed_size", 256);
    let loop_body = loop_body.replace("VCC", if kernel.subtarget.is_wave32() { "vcc_lo" } else { "vcc" });
    let settle = if processor == "gfx1201" { "s_wait_alu 0|" } else { "" };
    let loop_body = loop_body.replace("v_cndmask", &format!("{settle}v_cndmask"));
    kernel.body =
        format!("{setup}|again:|{loop_body}|s_sub_u32 s4, s4, 1|{settle}s_cmp_lg_u32 s4, 0|s_cbranch_scc1 again");
    let mut device = Device::default();
    device.load(&kernel.code_object()).unwrap();
    kernel.launch.arguments = vec![Argument::Buffer(device.allocate("buffer", &[], 256).unwrap())];
    let (mut best, mut instructions) = (Duration::MAX, 0);
    for _ in 0..100 {
        let start = Instant::now();
        instructions = device.run(&kernel.launch, None).unwrap().instructions;
        best = best.min(start.elapsed());
    }
    instructions as f64 / best.as_secs_f64() / 1e6
}

fn main() {
    println!("million wave-instructions a second\n{:<10}{:>12}{:>10}", "processor", "arithmetic", "memory");
    for processor in PROCESSORS {
        println!("{processor:<10}{:>12.1}{:>10.1}", rate(processor, ARITHMETIC), rate(processor, MEMORY));
    }
}
