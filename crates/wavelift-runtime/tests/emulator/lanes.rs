//! Instructions that move values between lanes.

use crate::kernel::Kernel;

/// `body` finds each lane's ID in v0, and 99 in v1.
#[track_caller]
fn check(kernel: Kernel, expected: impl Fn(u32) -> u32) {
    let kernel = Kernel { body: format!("v_mov_b32 v1, 99|s_nop 4|{}", kernel.body), ..kernel };
    let lanes = kernel.launch.grid[0];
    assert_eq!(kernel.run()[..lanes as usize], (0..lanes).map(expected).collect::<Vec<_>>(), "{}", kernel.body);
}

#[test]
fn dpp_patterns_masks_and_bounds() {
    let mov = |target, control| Kernel::new(target, &format!("v_mov_b32_dpp v1, v0 {control}"));
    check(mov("gfx942", "quad_perm:[3,2,1,0] row_mask:0xf bank_mask:0xf"), |lane| lane ^ 3);
    check(mov("gfx942", "row_shr:2 row_mask:0xf bank_mask:0xf"), |lane| if lane % 16 < 2 { 99 } else { lane - 2 });
    check(mov("gfx942", "row_shl:1 row_mask:0xf bank_mask:0xf bound_ctrl:1"), |lane| {
        if lane % 16 == 15 { 0 } else { lane + 1 }
    });
    check(mov("gfx942", "row_bcast:15 row_mask:0xa bank_mask:0xf"), |lane| {
        if lane & 16 == 0 { 99 } else { lane / 16 * 16 - 1 }
    });
    check(
        mov("gfx942", "wave_ror:1 row_mask:0xf bank_mask:0x1"),
        |lane| if lane % 16 < 4 { (lane + 63) % 64 } else { 99 },
    );
    check(mov("gfx1100", "row_xmask:5 row_mask:0xf bank_mask:0xf"), |lane| lane ^ 5);
    check(mov("gfx1100", "dpp8:[7,6,5,4,3,2,1,0]"), |lane| lane ^ 7);
}

#[test]
fn an_inactive_lane_supplies_nothing_unless_it_is_fetched() {
    let swap = |modifier| {
        let body = format!(
            "s_mov_b32 exec_lo, 1|v_mov_b32_dpp v1, v0 row_xmask:1 row_mask:0xf bank_mask:0xf {modifier}|s_mov_b32 exec_lo, -1"
        );
        Kernel::new("gfx1100", &body)
    };
    check(swap(""), |_| 99);
    check(swap("bound_ctrl:1"), |lane| if lane == 0 { 0 } else { 99 });
    check(swap("fi:1"), |lane| if lane == 0 { 1 } else { 99 });
}

#[test]
fn permutes_and_swizzles() {
    let reverse = "v_xor_b32 v2, 0xfc, v31|ds_bpermute_b32 v1, v2, v0";
    check(Kernel::new("gfx942", reverse), |lane| lane ^ 63);
    check(Kernel::new("gfx1100", reverse).wave64(), |lane| lane ^ 31);
    check(Kernel::new("gfx1201", reverse).wave64(), |lane| lane ^ 63);
    check(Kernel::new("gfx942", "ds_permute_b32 v1, v31, v0 offset:4"), |lane| (lane + 63) % 64);
    check(Kernel::new("gfx942", "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,8)"), |lane| lane ^ 8);
    check(Kernel::new("gfx1100", "v_permlanex16_b32 v1, v0, 0, -1"), |lane| ((lane & 16) ^ 16) + lane / 8 % 2 * 15);
    check(Kernel::new("gfx1100", "v_permlane64_b32 v1, v0").wave64(), |lane| lane ^ 32);
    check(Kernel::new("gfx950", "v_permlane32_swap_b32 v1, v0"), |lane| if lane < 32 { 99 } else { lane - 32 });
    check(Kernel::new("gfx942", "v_mbcnt_lo_u32_b32 v1, -1, 0|v_mbcnt_hi_u32_b32 v1, 3, v1"), |lane| lane.min(34));
}

#[test]
fn a_compare_clears_the_bits_of_inactive_lanes() {
    let body = "s_mov_b32 exec_lo, 0xf0f|v_cmp_lt_u32 vcc_lo, 1, v0|s_mov_b32 exec_lo, -1|v_mov_b32 v1, vcc_lo";
    check(Kernel::new("gfx1030", body), |_| 0xf0c);
}
