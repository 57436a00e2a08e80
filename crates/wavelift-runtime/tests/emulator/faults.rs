//! Faults, and what they say about where they happened.

use wavelift_runtime::Error;

use crate::kernel::Kernel;

#[test]
fn a_stray_access_names_the_first_workgroup_lane_and_instruction() {
    let body = "v_lshl_add_u32 v2, s15, 8, v31|global_load_dword v1, v2, s[20:21] offset:20";
    let mut kernel = Kernel::new("gfx942", body).grid(64 * 4000, 64);
    kernel.launch.threads = 4;
    let message = kernel.fault("offset 4096 of the buffer, which has 4096 bytes").to_string();
    assert!(message.starts_with("kernel k, workgroup (15, 0, 0), wave 0, lane 59: a 4-byte load"), "{message}");
    assert!(
        message.contains("\n  at k+0x1c (") && message.ends_with("global_load_dword v1, v2, s[20:21] offset:20"),
        "{message}"
    );
}

#[test]
fn each_kind_of_bad_access() {
    let cases = [
        ("v_mov_b64 v[2:3], 0|global_store_dword v[2:3], v0, off", "a null pointer"),
        ("global_load_dword v1, v31, s[20:21] offset:-4", "offset -4 of the buffer"),
        ("s_add_u32 s20, s20, 512|s_load_dword s4, s[20:21], 0", "out of bounds"),
        ("s_load_dwordx2 s[4:5], s[20:21], 4092", "scalar load"),
        ("v_mov_b32 v2, 0|global_store_dword v2, v0, s[0:1]", "read-only part of the kernel arguments"),
        ("global_atomic_add v31, v0, s[20:21] offset:2", "misaligned"),
        ("ds_read_b32 v1, v31 offset:4", "beyond the workgroup's 256 bytes of LDS"),
        ("scratch_load_dword v1, v31, off", "FLAT_SCRATCH does not hold"),
    ];
    for (body, cause) in cases {
        Kernel::new("gfx942", body).with("group_segment_fixed_size", 256).fault(cause);
    }
    let small = Kernel::new("gfx942", "scratch_load_dword v1, v31, off").with("enable_private_segment", 1);
    assert_eq!(
        small.with("private_segment_fixed_size", 16).fault("beyond the kernel's 16 bytes of scratch").lane,
        Some(4)
    );
}

#[test]
fn instructions_that_cannot_execute() {
    assert!(
        Kernel::new("gfx942", ".long 0xffffffff")
            .fault("illegal instruction")
            .place
            .to_string()
            .ends_with(".long 0xffffffff")
    );
    // v_lshlrev_b64 v[1:2], 0, v[2:3], whose result is not aligned.
    Kernel::new("gfx942", ".long 0xd28f0001, 0x00020480").fault("illegal instruction");
    Kernel::new("gfx942", "s_trap 2").fault("the kernel trapped");
    Kernel::new("gfx942", "s_setpc_b64 s[20:21]").fault("where there is no instruction");
    Kernel::new("gfx1100", "ds_add_u32 v0, v0 gds").fault("global data share");
}

#[test]
fn registers_beyond_the_allocation() {
    Kernel::new("gfx1100", "v_mov_b32 v64, 0").fault("v64 is beyond the 64 VGPRs");
    Kernel::new("gfx942", "v_mov_b32 v64, 0").fault("v64 is beyond the 64 VGPRs");
    Kernel::new("gfx942", "v_accvgpr_write_b32 a32, 0").fault("a32 is beyond the 32 AGPRs");
    Kernel::new("gfx942", "s_mov_b64 s[34:35], 0").fault("s35 is beyond the 34 SGPRs");
    Kernel::new("gfx1100", "s_mov_b32 m0, 63|v_movreld_b32 v1, v0").fault("v64 is beyond");
}

#[test]
fn a_barrier_that_can_never_complete() {
    let fault = Kernel::new("gfx1201", "s_barrier_wait -1").grid(64, 64).fault("a barrier can never complete");
    assert!(fault.place.to_string().contains("s_barrier_wait"));
}

#[test]
fn a_wave_that_has_ended_does_not_hold_up_a_barrier() {
    let body =
        "v_readfirstlane_b32 s4, v0|s_cmp_eq_u32 s4, 0|s_cbranch_scc1 stay|s_endpgm|stay:|s_barrier|v_mov_b32 v1, 3";
    assert_eq!(Kernel::new("gfx942", body).grid(128, 128).run()[63..65], [3, 0]);
}

#[test]
fn a_runaway_kernel_stops_at_the_limit() {
    let mut kernel = Kernel::new("gfx942", "again:|s_branch again");
    kernel.launch.instruction_limit = 10_000;
    assert!(kernel.fault("instruction limit of 10000").place.to_string().contains("s_branch"));
}

#[test]
fn a_dynamic_stack_gets_the_larger_size_and_overflows_with_its_call_chain() {
    let recursion = |fixed, limit| {
        let mut kernel = Kernel::new("gfx942", "s_mov_b32 s4, 0|s_call_b64 s[30:31], deeper");
        kernel.rest = ".type deeper,@function|deeper:|scratch_store_dword off, v0, s4|s_add_u32 s4, s4, 16|s_call_b64 s[30:31], deeper".to_owned();
        kernel.launch.stack_size = limit;
        kernel.with("enable_private_segment", 1).with("uses_dynamic_stack", 1).with("private_segment_fixed_size", fixed)
    };
    for (fixed, limit) in [(160, 32), (32, 160)] {
        let fault = recursion(fixed, limit)
            .fault("stack overflow: a 4-byte access at private address 0xa0 is beyond the 160 bytes");
        let chain: Vec<_> =
            fault.calls.iter().map(|call| (call.place.function.as_deref().unwrap(), call.count)).collect();
        assert_eq!(chain, [("deeper", 10), ("k", 1)]);
    }
}

#[test]
fn a_launch_that_does_not_suit_the_kernel_is_refused() {
    let refused = |change: &dyn Fn(&mut Kernel), reason: &str| {
        let mut kernel = Kernel::new("gfx1100", "");
        change(&mut kernel);
        assert!(matches!(kernel.try_run(), Err(Error::Launch(message)) if message.contains(reason)), "{reason}");
    };
    refused(&|kernel| kernel.launch.kernel = "j".to_owned(), "the kernels are k");
    refused(&|kernel| kernel.launch.workgroup = vec![2048], "the kernel allows 1024");
    refused(&|kernel| kernel.launch.grid = vec![1 << 16, 1 << 16], "the limit is 4294967295");
    refused(&|kernel| kernel.launch.dynamic_lds = 65537, "65537 bytes of LDS");
    refused(&|kernel| kernel.metadata = ".reqd_workgroup_size: [64, 1, 1]", "requires workgroups of [64, 1, 1]");
    refused(&|kernel| kernel.arguments = vec![(8, 4, "by_value")], "it takes 2 arguments");
    refused(
        &|kernel| {
            (kernel.arguments, kernel.launch.arguments) =
                (vec![(8, 4, "by_value")], vec![wavelift_runtime::Argument::Null])
        },
        "argument 1 is a value of 4 bytes, but was given a null pointer",
    );
}
