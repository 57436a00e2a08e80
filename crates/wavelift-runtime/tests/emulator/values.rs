//! Values that nothing wrote, or that came from past a buffer's end: each source, each use, and what is no use.

use wavelift_runtime::{Argument, Check, Checks, Device, Error, Fault, Level};

use crate::kernel::Kernel;

const WAIT: &str = "s_waitcnt 0|s_nop 15|s_nop 15";
const CHECKS: [Check; 7] = [
    Check::PastEnd,
    Check::PossiblePastEnd,
    Check::UnwrittenAddress,
    Check::UnwrittenIndex,
    Check::UnwrittenBranch,
    Check::UnwrittenResult,
    Check::UnwrittenCopy,
];

/// The body finds a second buffer in s[22:23], and zero in v1 and v30. Nothing has written v2 to v29, or s4 to s11.
fn kernel(target: &str, body: &str) -> Kernel {
    let spaced = body.replace('|', &format!("|{WAIT}|"));
    let start = format!("s_load_dwordx2 s[22:23], s[0:1], 8|v_mov_b32 v1, 0|v_mov_b32 v30, 0|{WAIT}");
    let mut kernel = Kernel::new(target, &format!("{start}|{spaced}")).with("group_segment_fixed_size", 1024);
    kernel.arguments = vec![(8, 8, "global_buffer")];
    kernel.with("enable_private_segment", 1).with("private_segment_fixed_size", 32)
}

/// The first finding, where `second` makes the second buffer.
fn finding_with(kernel: &Kernel, second: impl FnOnce(&mut Device) -> wavelift_runtime::Buffer) -> Option<Fault> {
    let (mut device, mut kernel) = (Device::default(), kernel.clone());
    kernel.launch.arguments = vec![Argument::Buffer(second(&mut device))];
    match kernel.try_on(device, None) {
        Ok(_) => None,
        Err(Error::Fault(fault)) => Some(*fault),
        Err(error) => panic!("{}: {error}", kernel.body),
    }
}

fn finding(kernel: &Kernel) -> Option<Fault> {
    finding_with(kernel, |device| device.allocate_unwritten("fresh", 1024).unwrap())
}

#[track_caller]
fn expect(target: &str, wanted: Option<Check>, bodies: &[&str]) {
    for body in bodies {
        let found = finding(&kernel(target, body));
        assert_eq!(found.as_ref().map(|fault| fault.check), wanted.map(Some), "{body}: {found:?}");
    }
}

#[test]
fn each_source_is_named_with_its_load() {
    let sources = [
        ("ds_read_b32 v2, v31 offset:8", "offset 8 of LDS, which has 1024 bytes"),
        ("ds_read_i8 v2, v31 offset:3", "offset 3 of LDS"),
        ("ds_add_rtn_u32 v2, v31, v0", "offset 0 of LDS"),
        ("scratch_load_dword v2, off, off offset:12", "offset 12 of scratch, which has 32 bytes"),
        ("global_load_dwordx2 v[2:3], v31, s[22:23] offset:16", "offset 16 of fresh, which has 1024 bytes"),
        ("global_atomic_swap v2, v31, v0, s[22:23] sc0", "offset 0 of fresh"),
        ("s_load_dword s4, s[22:23], 0x14|v_mov_b32 v2, s4", "offset 20 of fresh"),
        ("global_load_dword v3, v31, s[22:23]|ds_write_b32 v31, v3|ds_read_b32 v2, v31", "offset 0 of fresh"),
        ("ds_read_b32 v3, v31|scratch_store_dword off, v3, off|scratch_load_dword v2, off, off", "offset 0 of LDS"),
        ("global_load_lds_dword v31, s[22:23]|ds_read_b32 v2, v31", "offset 0 of fresh"),
    ];
    for (load, place) in sources {
        let fault = finding(&kernel("gfx942", &format!("s_mov_b32 m0, 0|{load}|v_add_u32 v1, 1, v2"))).unwrap();
        assert_eq!((fault.check, fault.lane), (Some(Check::UnwrittenResult), Some(0)), "{fault}");
        assert!(fault.cause.contains(place) && fault.allocation.is_some(), "{fault}");
        let mnemonic = load.split(' ').next().unwrap();
        assert!(fault.conflict.as_ref().unwrap().to_string().contains(mnemonic), "{fault}");
    }
    for (body, name) in [
        ("v_add_u32 v1, 1, v9", "v9"),
        ("v_add_u32 v1, s5, v0", "s5"),
        ("v_accvgpr_read_b32 v2, a3|v_add_u32 v1, 1, v2", "a3"),
        ("s_cselect_b32 s4, 1, 2|v_mov_b32 v1, s4", "scc"),
        ("v_writelane_b32 v2, s7, 9|v_readlane_b32 s4, v2, 9|v_add_u32 v1, s4, v0", "s7"),
    ] {
        let fault = finding(&kernel("gfx942", body)).unwrap();
        assert!(fault.cause.contains(&format!("which {name} held when the wave started")), "{fault}");
    }
}

#[test]
fn only_the_lanes_that_were_written_are_clean() {
    let body =
        "s_mov_b64 exec, 0xffff|ds_write_b32 v31, v0|s_mov_b64 exec, -1|ds_read_b32 v2, v31|v_add_f32 v1, 1.0, v2";
    let fault = finding(&kernel("gfx942", body)).unwrap();
    assert_eq!((fault.lane, fault.allocation.unwrap().offset), (Some(16), 64));
}

#[test]
fn a_shuffled_value_keeps_the_origin_of_its_supplier() {
    for shuffle in ["v_mov_b32_dpp v3, v2 quad_perm:[3,2,1,0]", "v_xor_b32 v4, 12, v31|ds_bpermute_b32 v3, v4, v2"] {
        let then = |rest: &str| finding(&kernel("gfx942", &format!("ds_read_b32 v2, v31|{shuffle}|{rest}"))).unwrap();
        let fault = then("v_add_u32 v1, 1, v3");
        assert_eq!((fault.lane, fault.allocation.unwrap().offset), (Some(0), 12));
        // The values of two lanes do not cancel.
        assert_eq!(then("v_xor_b32 v3, v2, v3|v_add_u32 v1, 1, v3").check, Some(Check::UnwrittenResult));
    }
}

#[test]
fn addresses() {
    let faults = [
        "ds_read_b32 v2, v31|global_load_dword v1, v2, s[20:21]",
        "v_and_b32 v2, 60, v2|ds_write_b32 v2, v0",
        "v_and_b32 v2, 15, v2|v_lshl_add_u32 v2, v2, 2, v31|global_atomic_add v2, v0, s[20:21]",
        "s_load_dword s4, s[6:7], 0",
        "s_setpc_b64 s[6:7]",
    ];
    expect("gfx942", Some(Check::UnwrittenAddress), &faults);
    let doubtful = [
        "v_and_b32 v2, 60, v2|global_load_dword v1, v2, s[20:21]",
        "v_cmp_lt_u32 vcc, 9, v2|v_cndmask_b32_e64 v2, 0, 4, vcc|ds_write_b32 v2, v0",
    ];
    expect("gfx942", Some(Check::UnwrittenIndex), &doubtful);
}

#[test]
fn branches() {
    let bodies = [
        "s_cmp_eq_u32 s4, 0x12345|s_cbranch_scc1 0",
        "v_cmp_eq_u32 vcc, 77, v2|s_cbranch_vccz 0",
        "v_cmp_gt_f32 vcc, 1.0, v2|s_and_saveexec_b64 s[4:5], vcc",
        "v_cmpx_lt_i32 vcc, v0, v2",
        "s_and_b32 s4, s4, 0xff00|s_cbranch_scc0 0",
        "global_load_dword v2, v31, s[22:23]|global_load_dword v3, v31, s[22:23] offset:4|v_cmpx_lt_u32 vcc, v2, v3",
    ];
    expect("gfx942", Some(Check::UnwrittenBranch), &bodies);
    expect("gfx1100", Some(Check::UnwrittenBranch), &["v_cmpx_eq_u16 7, v2"]);
}

#[test]
fn results() {
    let bodies = [
        "v_cmp_eq_u32 vcc, 5, v2|v_cndmask_b32_e64 v1, 1, 2, vcc",
        "v_cmp_gt_u32 vcc, 5, v2|v_cndmask_b32 v1, v3, v4, vcc",
        "v_cvt_f16_f32 v2, v3|v_perm_b32 v1, v2, v4, v0",
        "v_add_f64 v[2:3], v[4:5], 1.0|v_mov_b32 v1, v3",
        "global_atomic_add v31, v0, s[22:23]",
        "global_atomic_smax v31, v2, s[20:21]",
        "ds_add_u32 v30, v0|ds_read_b32 v1, v30",
        "v_mov_b32 v2, 1|s_mov_b64 exec, 1|v_mul_f32 v2, v3, v3|s_mov_b64 exec, -1|v_add_u32_dpp v1, v2, v0 row_shr:1",
        "global_load_dword v2, v31, s[22:23]|global_load_dword v3, v31, s[22:23] offset:4|v_sub_f32 v1, v2, v3",
        "global_load_dword v2, v31, s[22:23]|global_load_dword v3, v31, s[22:23] offset:4|v_mul_lo_u32 v1, v2, v3",
    ];
    expect("gfx942", Some(Check::UnwrittenResult), &bodies);
    expect("gfx1100", Some(Check::UnwrittenResult), &["v_dual_add_f32 v1, v2, v3 :: v_dual_mov_b32 v4, v31"]);
}

#[test]
fn garbage_that_decides_nothing_raises_no_alarm() {
    let used = |body: &str| format!("{body}|v_add_u32 v1, 1, v2");
    let bodies = [
        "v_mul_f32 v3, v4, v4|v_cmp_eq_u32 vcc, 99, v0|v_cndmask_b32 v2, v0, v3, vcc",
        "v_cndmask_b32 v2, v0, v0, vcc",
        "v_and_b32 v2, 0, v3",
        "v_or_b32 v2, -1, v3",
        "v_xor_b32 v2, v3, v3",
        "v_mov_b32 v4, v3|v_sub_u32 v2, v3, v4",
        "v_mul_lo_u32 v2, v3, v30",
        "v_fma_f32 v2, v3, v30, 1.0",
        "v_mul_f32 v2, 0, v3",
        "v_lshl_or_b32 v3, v3, 16, v0|v_lshlrev_b32 v2, 16, v3",
        "v_lshl_or_b32 v3, v3, 24, v0|v_mul_u32_u24 v2, v3, v3",
        "v_lshl_or_b32 v3, v3, 8, v0|v_add_u32_sdwa v2, v3, v0 src0_sel:BYTE_0",
        "v_lshl_or_b32 v3, v3, 16, v0|v_pk_add_f16 v2, v3, v3 op_sel_hi:[0,0]",
        "v_lshl_or_b32 v3, v3, 16, v0|v_pk_mul_f16 v3, v3, v3|v_and_b32 v2, 0xffff, v3",
        "v_mov_b32 v4, v0|v_pk_add_f32 v[2:3], v[4:5], v[4:5]",
        "s_mov_b32 s4, 0x0c0c0100|v_perm_b32 v2, v3, v0, s4",
        "v_mov_b32 v4, 1|v_mad_u64_u32 v[2:3], s[4:5], v0, v0, v[4:5]",
        "v_xor_b32 v4, v3, v0|v_and_b32 v4, 255, v4|v_xor_b32 v4, v4, v3|v_and_b32 v2, 255, v4",
        "v_writelane_b32 v3, s20, 5|v_readlane_b32 s4, v3, 5|v_mov_b32 v2, s4",
        "v_mov_b32 v2, 0|s_mov_b64 exec, 0xff|v_mov_b32 v3, 1|v_add_u32_dpp v2, v3, v3 row_shl:1 bound_ctrl:1|s_mov_b64 exec, -1",
        "s_mov_b64 exec, 1|v_mov_b32 v3, 1|s_mov_b64 exec, -1|ds_bpermute_b32 v2, v30, v3",
        "v_lshl_or_b32 v3, v3, 16, v0|ds_write_b32 v31, v3|ds_read_u16 v2, v31",
        "ds_write_b8 v31, v0|ds_read_b32 v3, v31|v_bfe_u32 v2, v3, 0, 8",
        "v_mov_b32 v3, 1|s_mov_b64 exec, 1|v_mov_b32 v3, v4|s_mov_b64 exec, -1|ds_write_b32 v30, v3|ds_read_b32 v2, v30",
        "ds_and_b32 v31, v30|ds_read_b32 v2, v31",
        "global_atomic_swap v31, v0, s[22:23]|global_load_dword v2, v31, s[22:23]",
    ];
    bodies.iter().for_each(|body| expect("gfx942", None, &[&used(body)]));
    let masks = [
        "s_mov_b64 exec, 15|v_cmp_gt_u32 vcc, 2, v0|s_andn2_b64 s[4:5], s[4:5], exec|s_or_b64 s[4:5], s[4:5], vcc|\
         v_cndmask_b32_e64 v1, 1, 2, s[4:5]|s_and_saveexec_b64 s[6:7], s[4:5]|s_cbranch_execz 0",
        "v_cmp_lt_u32 vcc, 5, v2|s_or_b32 vcc_lo, vcc_lo, 1|s_cbranch_vccz 0",
        "v_or_b32 v2, 1, v2|v_cmpx_ne_u32 vcc, 0, v2",
        "v_and_b32 v2, 15, v2|v_cmpx_gt_u32 vcc, 16, v2",
    ];
    expect("gfx942", None, &masks);
    let halves = [
        "v_cvt_f16_u16 v2, v0|v_add_f16 v2, v2, v2|v_cvt_f32_f16 v1, v2",
        "v_cvt_f16_u16 v1, v0|v_mov_b32 v1, v2|v_add_f16 v1, v0, v0",
        "ds_store_b16 v31, v0|ds_load_u16_d16_hi v2, v31|v_lshrrev_b32 v2, 16, v2|v_add_nc_u32 v1, 1, v2",
    ];
    expect("gfx1100", None, &halves);
}

#[test]
fn padding_is_copied_in_silence_and_keeps_its_marks() {
    let copy = "v_mov_b32 v2, v0|v_lshlrev_b32 v8, 3, v0|global_store_dwordx2 v8, v[2:3], s[20:21]";
    let reload = |offset| format!("{copy}|global_load_dword v4, v8, s[20:21] offset:{offset}|v_add_u32 v1, 1, v4");
    expect("gfx942", None, &[copy, &reload(0), "ds_read_b32 v1, v31"]);
    expect("gfx942", Some(Check::UnwrittenResult), &[&reload(4)]);
    // A result that is packed beside padding does not make the padding one.
    expect("gfx942", None, &["v_mul_f16 v3, v4, v4|v_cmp_eq_u32 vcc, 99, v0|v_cndmask_b32 v1, v2, v3, vcc"]);

    let with_copies = |body| {
        let mut kernel = kernel("gfx942", body);
        kernel.launch.checks.set(Check::UnwrittenCopy, Level::Deny);
        finding(&kernel).and_then(|fault| fault.check)
    };
    assert_eq!([copy, "ds_read_b32 v1, v31"].map(with_copies), [None, Some(Check::UnwrittenCopy)]);
}

#[test]
fn a_compare_and_swap_loop_may_carry_unwritten_neighbours() {
    // Two of every eight bytes have an owner, which sets its own and then flips a bit of it. They contend, so some retry.
    let looping = |set: &str, load: &str, swap: &str, reload: &str| {
        format!(
            "v_lshrrev_b32 v8, 1, v0|v_lshlrev_b32 v8, 3, v8|v_and_b32 v9, 1, v0|v_add_u32 v10, v8, v9|v_lshlrev_b32 v9, 3, v9|\
             {load}|{set}|v_lshlrev_b32_e64 v11, v9, 1|again:|v_mov_b32 v3, v5|v_xor_b32 v2, v5, v11|{swap}|\
             v_cmp_ne_u32 vcc, v4, v5|v_mov_b32 v5, v4|s_and_b64 exec, exec, vcc|s_cbranch_execnz again|\
             s_mov_b64 exec, -1|{reload}|v_add_u32 v1, 1, v2"
        )
    };
    let in_lds = |offset| {
        let reload = format!("ds_read_u8 v2, v10 offset:{offset}");
        looping("ds_write_b8 v10, v0", "ds_read_b32 v5, v8", "ds_cmpst_rtn_b32 v4, v8, v3, v2", &reload)
    };
    let global = looping(
        "global_store_byte v10, v0, s[22:23]",
        "global_load_dword v5, v8, s[22:23]",
        "global_atomic_cmpswap v4, v8, v[2:3], s[22:23] sc0",
        "global_load_ubyte v2, v10, s[22:23]",
    );
    expect("gfx942", None, &[&in_lds(0), &global]);
    expect("gfx942", Some(Check::UnwrittenResult), &[&in_lds(4)]);
    let lock = "v_mov_b32 v2, 1|ds_cmpst_rtn_b32 v4, v30, v30, v2|v_cmpx_eq_u32 vcc, 0, v4";
    expect("gfx942", Some(Check::UnwrittenBranch), &[lock]);
    let sum = "global_load_dword v3, v31, s[22:23]|v_add_f32 v2, 1.0, v3|global_atomic_cmpswap v31, v[2:3], s[22:23]";
    expect("gfx942", Some(Check::UnwrittenResult), &[sum]);
}

#[test]
fn a_matrix_product_marks_rows_and_columns() {
    let product = |garbage: &str, kept_lanes: &str| {
        let body = format!(
            "v_mov_b32 v2, 1.0|v_mov_b32 v3, 1.0|s_mov_b64 exec, 32|v_mov_b32 {garbage}, v9|s_mov_b64 exec, -1|\
             v_mfma_f32_16x16x4_f32 v[4:7], v2, v3, 0|{kept_lanes}|v_mov_b32 v1, v5"
        );
        finding(&kernel("gfx942", &body)).map(|fault| fault.lane)
    };
    // Lane 5 has row 5 of the first factor, whose results are in v5 of lanes 16 to 31, and column 5 of the second.
    assert_eq!(product("v2", "s_nop 0"), Some(Some(16)));
    assert_eq!(product("v2", "s_mov_b32 exec_lo, 0xffff"), None);
    assert_eq!(product("v3", "s_nop 0"), Some(Some(5)));
    assert_eq!(product("v3", "s_mov_b64 exec, 31"), None);
}

#[test]
fn values_from_past_the_end() {
    let check = |size: usize, body: &str| {
        let fault = finding_with(&kernel("gfx942", body), |device| device.allocate("w", &vec![0; size], 0).unwrap())?;
        assert!(fault.cause.contains(&format!("past the end: offset {size} of w, which has {size} bytes")), "{fault}");
        fault.check
    };
    let wide = |rest: &str| check(12, &format!("s_load_dwordx4 s[4:7], s[22:23], 0|{rest}"));
    assert_eq!(wide("v_mov_b32 v1, s6"), None);
    assert_eq!(wide("v_mov_b32 v1, s7"), Some(Check::PastEnd));
    assert_eq!(wide("v_max_f32 v1, s7, v30"), Some(Check::PastEnd));
    assert_eq!(wide("s_load_dword s4, s[20:21], s7"), Some(Check::PastEnd));
    assert_eq!(wide("s_cmp_eq_u32 s7, 0|s_cbranch_scc1 0"), Some(Check::PossiblePastEnd));
    assert_eq!(
        wide("v_mov_b64 v[2:3], s[6:7]|global_store_dwordx2 v30, v[2:3], s[20:21]"),
        Some(Check::PossiblePastEnd)
    );

    let covering = |rest: &str| check(2, &format!("global_load_dword v2, v30, s[22:23]|{rest}"));
    assert_eq!(covering("v_and_b32 v1, 0xffff, v2"), None);
    assert_eq!(covering("v_cvt_f32_ubyte2 v1, v2"), Some(Check::PastEnd));
    // How compilers make an atomic of two bytes.
    let exchange = "s_mov_b64 exec, 1|v_mov_b32 v3, v2|v_or_b32 v2, 5, v2|\
                    global_atomic_cmpswap v4, v30, v[2:3], s[22:23] sc0|v_cmpx_eq_u32 vcc, v4, v3";
    assert_eq!(covering(exchange), None);
}

#[test]
fn the_host_keeps_the_marks_right() {
    // Lane n adds one to byte n.
    let kernel = kernel("gfx942", "global_load_ubyte v2, v0, s[22:23]|v_add_u32 v1, 1, v2");
    let first_unwritten = |change: &dyn Fn(&mut Device, u64)| {
        let prepare = |device: &mut Device| {
            let buffer = device.allocate_unwritten("fresh", 64).unwrap();
            change(device, buffer.address);
            buffer
        };
        finding_with(&kernel, prepare).and_then(|fault| fault.lane)
    };
    assert_eq!(first_unwritten(&|device, at| device.memory().write(at, &[1; 37]).unwrap()), Some(37));
    assert_eq!(first_unwritten(&|device, at| device.memory().write(at + 1, &[1; 63]).unwrap()), Some(0));
    assert_eq!(first_unwritten(&|device, at| device.memory().fill(at, &[1; 3], 7).unwrap()), Some(21));
    assert_eq!(first_unwritten(&|device, at| device.memory().fill(at, &[0; 2], 32).unwrap()), None);
    let copy_of_written = |device: &mut Device, at| {
        let zeros = device.allocate("zeros", &[], 64).unwrap();
        device.memory().copy(at, zeros.address + 3, 50).unwrap();
    };
    assert_eq!(first_unwritten(&copy_of_written), Some(50));
    let there_and_back = |device: &mut Device, at| {
        let zeros = device.allocate("zeros", &[], 80).unwrap().address;
        device.memory().write(at, &[1; 9]).unwrap();
        device.memory().copy(zeros + 5, at, 64).unwrap();
        device.memory().copy(at, zeros, 64).unwrap();
    };
    assert_eq!(first_unwritten(&there_and_back), Some(14));
    let overlapping = |device: &mut Device, at| {
        device.memory().write(at, &[1; 20]).unwrap();
        device.memory().copy(at + 17, at, 47).unwrap();
    };
    assert_eq!(first_unwritten(&overlapping), Some(37));
}

#[test]
fn each_workgroup_starts_unwritten_and_threads_share_the_shadow() {
    let late =
        "s_cmp_eq_u32 s15, 1|s_cbranch_scc1 skip|ds_write_b32 v31, v0|skip:|ds_read_b32 v2, v31|v_add_u32 v1, 1, v2";
    let mut second = kernel("gfx942", late).grid(128, 64);
    second.launch.threads = 1;
    assert_eq!(finding(&second).unwrap().workgroup, [1, 0, 0]);

    // The four bytes of each dword are written by different workgroups.
    let own_bytes = "s_and_b32 s4, s15, 3|s_lshr_b32 s5, s15, 2|s_lshl_b32 s5, s5, 8|v_or_b32 v2, s4, v31|v_or_b32 v2, s5, v2|\
                     global_store_byte v2, v0, s[22:23]|global_load_ubyte v2, v2, s[22:23]|v_add_u32 v1, 1, v2";
    let mut many = kernel("gfx942", own_bytes).grid(64 * 256, 64);
    many.launch.threads = 4;
    assert_eq!(finding_with(&many, |device| device.allocate_unwritten("fresh", 64 * 256).unwrap()), None);
}

#[test]
fn a_finding_is_reported_once_and_can_be_allowed() {
    let body =
        "v_cmp_gt_u32 vcc, 9, v2|s_and_saveexec_b64 s[4:5], vcc|s_xor_b64 exec, exec, s[4:5]|s_mov_b64 exec, s[4:5]";
    let kernel = Kernel::new("gfx942", &body.replace('|', "|s_nop 7|"));
    let (outcome, warnings) = kernel.under(&Checks::default());
    assert!(outcome.is_ok());
    assert_eq!(Vec::from_iter(warnings.iter().map(|warning| warning.check)), [Check::UnwrittenBranch]);
    let mut allowing = Checks::strict();
    CHECKS.iter().for_each(|&check| _ = allowing.set(check, Level::Allow));
    assert!(kernel.under(&allowing).0.is_ok());
}
