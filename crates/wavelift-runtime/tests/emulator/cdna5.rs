//! What gfx1250 adds: its checks, each without and with what the hardware needs, and its ways to name operands.

use wavelift_runtime::{Check, Error, Level};

use crate::kernel::Kernel;

fn kernel(body: &str) -> Kernel {
    let mut kernel = Kernel::new("gfx1250", body).with("group_segment_fixed_size", 1024);
    // The cases compute on whatever their registers hold.
    kernel.launch.checks.set(Check::UnwrittenResult, Level::Allow);
    kernel.launch.checks.set(Check::UnwrittenAddress, Level::Allow);
    kernel
}

#[test]
fn each_check_fires_until_the_remedy_is_there() {
    let load = "global_load_b32 v2, v31, s[20:21]";
    let stores =
        "v_mov_b32 v2, 0|v_mov_b32 v3, 0|global_store_b32 v31, v2, s[20:21]|global_store_b32 v31, v3, s[20:21]";
    let product = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[16:23], 0";
    let transfer = "global_load_async_to_lds_b32 v31, v31, s[20:21]";
    let nothing = "s_mov_b32 s4, 0|tensor_load_to_lds s[4:7], s[8:15]|".repeat(11);
    let set_mode = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 0";
    let (nops, arrive) = (|count| "v_nop|".repeat(count), "s_wait_alu depctr_vm_vsrc(0)");
    for (check, [first, too_little, enough, second]) in [
        (Check::ReplayedSource, [stores, "s_wait_xcnt 2", "s_wait_xcnt 1", "v_mov_b32 v2, 1"]),
        (Check::ReplayedSource, [stores, "s_wait_xcnt 1", "s_branch 0", "s_mov_b32 exec_lo, -1"]),
        (Check::ReplayedSource, ["s_load_b32 s4, s[0:1], 0", "s_wait_xcnt 1", "s_wait_kmcnt 0", "s_mov_b32 s0, 0"]),
        (Check::Coexecution, [product, &nops(3), &nops(4), "v_mov_b32 v1, v8"]),
        (Check::Coexecution, [product, &nops(3), &nops(4), "v_mov_b32 v16, 0"]),
        (Check::Coexecution, [product, &nops(4), &nops(5), "v_wmma_f32_16x16x32_f16 v[32:39], v[8:15], v[16:23], 0"]),
        (Check::Coexecution, ["v_exp_f32 v2, v0", "s_nop 7", "v_nop", "v_mov_b32 v1, v2"]),
        (Check::Coexecution, ["v_exp_f32 v2, v0", "", "v_nop", "v_dual_mov_b32 v4, v2 :: v_dual_mov_b32 v1, 0"]),
        (Check::DualCoexecution, ["v_exp_f32 v2, v0", "", "v_nop", "v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 0"]),
        (Check::PendingLoad, [transfer, "s_wait_loadcnt 0", "s_wait_asynccnt 0", "ds_load_b32 v1, v31"]),
        (
            Check::TensorDepth,
            [&nothing, "s_wait_tensorcnt 11", "s_wait_tensorcnt 10", "tensor_load_to_lds s[4:7], s[8:15]"],
        ),
        (Check::PermPk16, ["v_perm_pk16_b4_u4 v[2:3], v0, v0, v[4:5]", "", "v_nop", "s_nop 0"]),
        (Check::SetregAfterValu, ["", &nops(1), &nops(2), set_mode]),
        (Check::MsbsAfterSetreg, [&(nops(2) + set_mode), "", "s_nop 0", "s_set_vgpr_msb 0"]),
        (Check::GetregNotIdle, ["", "", "s_wait_alu 0", "s_getreg_b32 s4, hwreg(HW_REG_WAVE_STATUS)"]),
        (Check::ScratchBase, ["s_mov_b32 s102, 0", "", "s_wait_alu 0", "s_mov_b32 s4, src_flat_scratch_base_lo"]),
        (
            Check::FirstAccessInClause,
            [
                "",
                "",
                "global_prefetch_b8 v31, s[20:21]",
                &format!("s_clause 1|{load}|global_load_b32 v3, v31, s[20:21]"),
            ],
        ),
        (
            Check::AsyncBarrier,
            ["v_mov_b32 v2, 0", "", arrive, &format!("ds_atomic_async_barrier_arrive_b64 v2|{arrive}")],
        ),
        (Check::CacheControlOrder, [load, "", "s_wait_loadcnt 0", "global_wb scope:SCOPE_DEV"]),
        (Check::CacheControlOrder, ["global_inv scope:SCOPE_DEV", "", "s_wait_loadcnt 0", load]),
        (Check::VopdLastVgpr, ["v_dual_add_f64 v[2:3], v[4:5], v[8:9] :: v_dual_mov_b32 v1,", " v63", " v62", ""]),
    ] {
        let with = |between: &str| {
            let joint = if between.starts_with(' ') { "" } else { "|" };
            kernel(&format!("{first}{joint}{between}|{second}"))
        };
        match with(too_little).try_run() {
            Err(Error::Fault(fault)) => assert_eq!(fault.check, Some(check), "{fault}"),
            other => panic!("{first}, {second}: {:?}", other.err()),
        }
        with(enough).run();
    }
}

#[test]
fn high_bits_choose_among_1024_vgprs() {
    // v773 and v261 are written, and then read as sources 0 and 1.
    let body = "v_mov_b32 v5, 1|s_set_vgpr_msb 0xc0|v_mov_b32 v5, 30|s_set_vgpr_msb 0x40|v_mov_b32 v5, 20|\
                s_set_vgpr_msb 7|v_sub_nc_u32 v1, v5, v5|s_set_vgpr_msb 0|v_add_nc_u32 v1, v1, v5";
    assert_eq!(kernel(body).with("next_free_vgpr", 1024).run()[0], 11);
    kernel(body).with("next_free_vgpr", 512).fault("v773");
}

#[test]
fn literals_have_64_bits_and_offsets_a_sign_and_a_scale() {
    let sum = "v_mov_b64 v[2:3], 0x1fffffffe|v_add_nc_u64 v[2:3], 0x500000003, v[2:3]|v_mov_b32 v1, v3";
    assert_eq!(kernel(sum).run()[0], 7);
    let load = "v_mov_b32 v2, -2|global_load_b32 v1, v2, s[20:21] offset:20 scale_offset";
    assert_eq!(kernel(load).holding(100..).run()[0], 103);
}
