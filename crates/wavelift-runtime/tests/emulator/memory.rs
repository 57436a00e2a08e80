//! Address spaces, buffer resources and atomics.

use wavelift_runtime::Device;

use crate::kernel::{Kernel, PROCESSORS};

#[test]
fn a_d16_load_keeps_the_other_half_only_without_sramecc() {
    let body = "v_mov_b32 v1, 0xaaaabbbb|global_load_short_d16_hi v1, v31, s[20:21]";
    for (code, device, expected) in [
        ("sramecc+", "sramecc+", 0x5678_0000),
        ("sramecc-", "sramecc-", 0x5678_bbbb),
        ("xnack-", "sramecc+", 0x5678_0000),
        ("xnack-", "sramecc-", 0x5678_bbbb),
    ] {
        let device = Device::new(format!("gfx942:{device}").parse().unwrap()).unwrap();
        let kernel = Kernel::new(&format!("gfx942:{code}"), body).holding([0x1234_5678]);
        assert_eq!(kernel.try_on(device, None).unwrap().0[0], expected);
    }
}

#[test]
fn a_buffer_resource_checks_each_dword() {
    for processor in PROCESSORS {
        let body = "s_mov_b32 s22, 12|s_mov_b32 s23, 0x31027000|s_mov_b32 s4, 0|\
            buffer_load_dwordx2 v[2:3], v31, s[20:23], s4 offen|s_waitcnt 0|v_lshl_or_b32 v1, v3, 8, v2";
        assert_eq!(Kernel::new(processor, body).holding(1..9).run()[..5], [0x201, 0x302, 0x003, 0, 0], "{processor}");
    }
}

#[test]
fn no_dword_of_a_buffer_access_wraps_into_range() {
    for processor in PROCESSORS {
        for offset in [-1, -4] {
            let body = format!(
                "s_mov_b32 s22, 12|s_mov_b32 s23, 0x31027000|s_mov_b32 s4, 0|v_mov_b32 v4, {offset}|\
                buffer_load_dwordx2 v[2:3], v4, s[20:23], s4 offen|s_waitcnt 0|v_or_b32 v1, v2, v3"
            );
            assert_eq!(Kernel::new(processor, &body).holding(1..9).run()[0], 0, "{processor}, {offset}");
        }
    }
}

#[test]
fn the_scalar_offset_counts_towards_a_buffers_range() {
    for processor in PROCESSORS {
        for (offset, expected) in [(4, [2, 3, 0, 0]), (12, [0; 4]), (-4, [0; 4])] {
            let body = format!(
                "s_mov_b32 s22, 12|s_mov_b32 s23, 0x31027000|s_mov_b32 s4, {offset}|\
                buffer_load_dword v1, v31, s[20:23], s4 offen"
            );
            assert_eq!(Kernel::new(processor, &body).holding(1..9).run()[..4], expected, "{processor}, {offset}");
        }
    }
}

#[test]
fn flat_addresses_reach_lds_and_scratch() {
    let round_trip = |aperture: &str, address: &str, load: &str| {
        let body = format!(
            "s_mov_b64 s[4:5], src_{aperture}_base|v_mov_b32 v2, {address}|v_mov_b32 v3, s5|flat_store_dword v[2:3], v0|s_waitcnt 0|{load}"
        );
        let kernel = Kernel::new("gfx942", &body).with("group_segment_fixed_size", 256);
        kernel.with("enable_private_segment", 1).with("private_segment_fixed_size", 16).run()
    };
    let lanes: Vec<u32> = (0..64).collect();
    assert_eq!(round_trip("shared", "v31", "ds_read_b32 v1, v31")[..64], lanes);
    assert_eq!(round_trip("private", "8", "s_mov_b32 s4, 8|scratch_load_dword v1, off, s4")[..64], lanes);
}

#[test]
fn the_scratch_resource_needs_the_waves_offset() {
    let kernel = |add_offset: &str| {
        let mut kernel = Kernel::new(
            "gfx90a",
            &format!(
                "{add_offset}buffer_store_dword v0, off, s[8:11], 0 offset:4|s_movk_i32 s4, 256|buffer_load_dword v1, off, s[8:11], s4"
            ),
        );
        kernel.entry = "s_mov_b64 s[8:9], s[0:1]|s_mov_b64 s[10:11], s[2:3]|s_mov_b64 s[0:1], s[4:5]".to_owned();
        let kernel =
            kernel.with("user_sgpr_private_segment_buffer", 1).with("system_sgpr_private_segment_wavefront_offset", 1);
        kernel.with("private_segment_fixed_size", 8).grid(128, 128)
    };
    assert_eq!(kernel("s_add_u32 s8, s8, s16|s_addc_u32 s9, s9, 0|").run()[..128], (0..128).collect::<Vec<_>>());
    kernel("").fault("scratch of another lane or wave");
}

#[test]
fn atomics_of_many_threads_add_up() {
    let body = "v_mov_b32 v2, 1|v_mov_b32 v3, 0|s_movk_i32 s4, 50|again:|global_atomic_add v3, v2, s[20:21] offset:4000|\
        global_atomic_add_x2 v3, v[2:3], s[20:21] offset:4008|s_sub_u32 s4, s4, 1|s_cmp_lg_u32 s4, 0|s_cbranch_scc1 again";
    let mut kernel = Kernel::new("gfx942", body).grid(64 * 200, 64);
    kernel.launch.threads = 4;
    assert_eq!(kernel.run()[1000..1004], [64 * 200 * 50, 0, 64 * 200 * 50, 0]);
}

#[test]
fn lds_compare_and_swap_takes_its_operands_in_each_generations_order() {
    let body = |swap| format!("v_mov_b32 v2, 5|v_mov_b32 v3, 6|ds_write_b32 v31, v2|{swap}|ds_read_b32 v1, v31");
    let run = |target, swap| Kernel::new(target, &body(swap)).with("group_segment_fixed_size", 256).run()[0];
    assert_eq!(run("gfx942", "ds_cmpst_b32 v31, v2, v3"), 6);
    assert_eq!(run("gfx1100", "ds_cmpstore_b32 v31, v3, v2"), 6);
}

#[test]
fn a_load_to_lds_fills_consecutive_dwords_from_m0() {
    let kernel = |wait| {
        let body =
            format!("s_mov_b32 m0, 8|s_nop 0|global_load_lds_dword v31, s[20:21]|{wait}|ds_read_b32 v1, v31 offset:8");
        Kernel::new("gfx942", &body).with("group_segment_fixed_size", 264).holding(100..164)
    };
    assert_eq!(kernel("s_waitcnt vmcnt(0)").run()[..64], (100..164).collect::<Vec<_>>());
    kernel("").fault("while a load to it is pending");
}

#[test]
fn a_transposing_read_gives_each_lane_a_column() {
    // LDS holds the numbers from 0 as 16-bit elements, in rows of 16.
    let body = "v_mul_u32_u24 v2, 0x40004, v0|v_add_u32 v3, 0x30002, v2|v_add_u32 v2, 0x10000, v2|v_lshlrev_b32 v4, 3, v0|\
        ds_write_b64 v4, v[2:3]|ds_read_b64_tr_b16 v[2:3], v4|s_waitcnt 0|v_mov_b32 v1, v3";
    let column = |lane: u32| lane / 16 * 64 + lane % 16;
    let expected: Vec<_> = (0..64).map(|lane| (column(lane) + 48) << 16 | (column(lane) + 32)).collect();
    assert_eq!(Kernel::new("gfx950", body).with("group_segment_fixed_size", 512).run()[..64], expected);
}

#[test]
fn undefined_registers_lds_and_scratch_hold_garbage() {
    for body in [
        "v_mov_b32 v1, v40",
        "v_mov_b32 v1, s30",
        "ds_read_b32 v1, v31",
        "s_mov_b32 s4, 0|scratch_load_dword v1, off, s4",
    ] {
        let kernel = Kernel::new("gfx942", body).with("group_segment_fixed_size", 256);
        let kernel = kernel.with("enable_private_segment", 1).with("private_segment_fixed_size", 4);
        assert!(kernel.run()[..64].iter().all(|&dword| dword > 0xffff), "{body}");
    }
}

#[test]
fn a_wave_may_spin_on_another() {
    let body = "v_mov_b32 v2, 0|v_readfirstlane_b32 s4, v0|s_nop 4|s_cmp_eq_u32 s4, 0|s_cbranch_scc1 spin|\
        v_mov_b32 v1, 7|global_store_dword v2, v1, s[20:21] offset:4000|\
        spin:|global_load_dword v1, v2, s[20:21] offset:4000 sc1|s_waitcnt 0|v_cmp_eq_u32 vcc, 0, v1|s_cbranch_vccnz spin";
    assert_eq!(Kernel::new("gfx942", body).grid(128, 128).run()[..128], [7; 128]);
}
