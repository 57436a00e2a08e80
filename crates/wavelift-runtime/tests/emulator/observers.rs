//! The trace, and the count of instructions.

use wavelift_runtime::Device;

use crate::kernel::Kernel;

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

#[test]
fn waits_and_hints_are_not_instructions() {
    let count = |target, body| Kernel::new(target, body).try_run().unwrap().1.instructions;
    let added = |target, body| count(target, body) - count(target, "");
    assert_eq!(added("gfx942", "s_nop 2|s_waitcnt 0"), 0);
    assert_eq!(added("gfx1100", "s_delay_alu instid0(VALU_DEP_1)|s_waitcnt_depctr 0xfff"), 0);
    assert_eq!(added("gfx1100", "v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v31"), 1);
}
