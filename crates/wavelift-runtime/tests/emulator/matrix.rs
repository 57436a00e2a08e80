//! Matrix instructions against a plain product, with the register layouts of AMD's matrix instruction calculator.

use crate::kernel::Kernel;

fn a(row: usize, k: usize) -> i32 {
    ((3 * row + 5 * k) % 7) as i32 - 3
}

fn b(k: usize, column: usize) -> i32 {
    ((2 * k + column * column) % 5) as i32 - 2
}

fn half(value: i32) -> u32 {
    [0, 0x3c00, 0x4000, 0x4200][value.unsigned_abs() as usize] | u32::from(value < 0) << 15
}

struct Case {
    kernel: Kernel,
    size: usize,
    depth: usize,
    /// The registers of each factor, and whether their elements are f16 and not i8.
    registers: usize,
    is_float: bool,
    /// The first index along the shared dimension that a lane holds.
    first_k: fn(usize) -> usize,
    /// The row of a lane's result in a register.
    row: fn(usize, usize) -> usize,
}

/// The factors are at v8 and v16, and the result at v32. The addend is the constant 1.
fn check(case: Case) {
    let Case { kernel, size, depth, registers, is_float, first_k, row } = case;
    let (lanes, per_dword) = (kernel.launch.grid[0] as usize, if is_float { 2 } else { 4 });
    let dword = |lane: usize, register: usize, element: &dyn Fn(usize, usize) -> i32| {
        let values = (0..per_dword).map(|index| element(lane % size, first_k(lane) + register * per_dword + index));
        values.rfold(0, |word, value| if is_float { word << 16 | half(value) } else { word << 8 | value as u32 & 255 })
    };
    let mut prepared = kernel.clone();
    let mut loads = String::new();
    for register in 0..registers {
        for (first, slot, element) in [(8, 0, &a as &dyn Fn(_, _) -> _), (16, 8, &|column, k| b(k, column))] {
            let at = 64 * (slot + register);
            (0..lanes).for_each(|lane| prepared.buffer[at + lane] = dword(lane, register, element));
            loads += &format!("global_load_dword v{}, v31, s[20:21] offset:{}|", first + register, 4 * at);
        }
    }
    for register in 0..size * size / lanes {
        prepared.body = format!("{loads}s_waitcnt 0|{}|s_nop 15|s_nop 3|v_mov_b32 v1, v{}", kernel.body, 32 + register);
        for (lane, &result) in prepared.run()[..lanes].iter().enumerate() {
            let sum = 1 + (0..depth).map(|k| a(row(lane, register), k) * b(k, lane % size)).sum::<i32>();
            assert_eq!(result, if is_float { (sum as f32).to_bits() } else { sum as u32 }, "{}", kernel.body);
        }
    }
}

#[test]
fn mfma() {
    check(Case {
        kernel: Kernel::new("gfx942", "v_mfma_f32_32x32x8_f16 v[32:47], v[8:9], v[16:17], 1.0"),
        size: 32,
        depth: 8,
        registers: 2,
        is_float: true,
        first_k: |lane| lane / 32 * 4,
        row: |lane, register| register / 4 * 8 + lane / 32 * 4 + register % 4,
    });
    check(Case {
        kernel: Kernel::new("gfx950", "v_mfma_i32_16x16x64_i8 v[32:35], v[8:11], v[16:19], 1"),
        size: 16,
        depth: 64,
        registers: 4,
        is_float: false,
        first_k: |lane| lane / 16 * 16,
        row: |lane, register| lane / 16 * 4 + register,
    });
}

#[test]
fn wmma() {
    let rdna3 = |kernel, row| Case { kernel, size: 16, depth: 16, registers: 8, is_float: true, first_k: |_| 0, row };
    let product = |result| format!("v_wmma_f32_16x16x16_f16 {result}, v[8:15], v[16:23], 1.0");
    check(rdna3(Kernel::new("gfx1100", &product("v[32:39]")), |lane, register| 2 * register + lane / 16));
    check(rdna3(Kernel::new("gfx1100", &product("v[32:35]")).wave64(), |lane, register| 4 * register + lane / 16));
    check(Case {
        kernel: Kernel::new("gfx1201", "v_wmma_i32_16x16x16_iu8 v[32:39], v[8:9], v[16:17], 1 neg_lo:[1,1,0]"),
        size: 16,
        depth: 16,
        registers: 2,
        is_float: false,
        first_k: |lane| lane / 16 * 8,
        row: |lane, register| lane / 16 * 8 + register,
    });
}

#[test]
fn a_sparse_factor_meets_the_elements_that_its_index_names() {
    // Each four elements of the dense factor are 1, 2, 4 and 8. The index picks the second and the fourth.
    let body = "v_mov_b32 v8, 0x01010101|v_mov_b32 v9, v8|.irp n,16,17,18,19|v_mov_b32 v\\n, 0x08040201|.endr|\
        .irp n,32,33,34,35|v_mov_b32 v\\n, 0|.endr|v_mov_b32 v2, 0xdddd|s_nop 1|\
        v_smfmac_i32_16x16x64_i8 v[32:35], v[8:9], v[16:19], v2|s_nop 7|v_mov_b32 v1, v33";
    assert_eq!(Kernel::new("gfx942", body).run()[..64], [16 * (2 + 8); 64]);
}

#[test]
fn cbsz_and_abid_broadcast_among_neighbouring_blocks() {
    // Each lane of the first factor holds its block's number, and the second is all ones.
    for (size, registers, cbsz, abid) in [(4, 4, 1, 1), (4, 4, 2, 3), (4, 4, 3, 2), (4, 4, 4, 9), (16, 16, 1, 0)] {
        for register in (0..registers).step_by(4) {
            let body = format!(
                "v_lshrrev_b32 v8, {}, v0|v_cvt_f32_u32 v8, v8|v_mov_b32 v9, 1.0|s_nop 3|\
                 v_mfma_f32_{size}x{size}x1f32 v[32:{}], v8, v9, 0 cbsz:{cbsz} abid:{abid}|s_nop 15|\
                 v_cvt_u32_f32 v1, v{}",
                u32::ilog2(size),
                31 + registers,
                32 + register,
            );
            let block = |lane: u32| if size == 4 { lane / 4 } else { register / 4 };
            let expected: Vec<u32> = (0..64).map(|lane| (block(lane) >> cbsz << cbsz) + abid).collect();
            assert_eq!(Kernel::new("gfx942", &body).run()[..64], expected, "{body}");
        }
    }
}

#[test]
fn in_wave64_half_the_lanes_hold_a_sparse_factor_of_nibbles() {
    // The sparse factor is 1 for k below 16, and 0 above. The dense one's four groups of lanes hold 1, 2, 3 and 4,
    // for k from 0, 16, 8 and 24.
    let body = "v_cmp_gt_u32 vcc, 16, v0|v_mov_b32 v8, 0x11111111|v_cndmask_b32 v8, 0, v8, vcc|\
        v_lshrrev_b32 v9, 4, v0|v_add_nc_u32 v9, 1, v9|v_mul_lo_u32 v9, v9, 0x11111111|v_mov_b32 v2, 0x4444|\
        .irp n,32,33,34,35|v_mov_b32 v\\n, 0|.endr|v_swmmac_i32_16x16x32_iu4 v[32:35], v8, v9, v2|v_mov_b32 v1, v32";
    assert_eq!(Kernel::new("gfx1201", body).wave64().run()[..64], [4 * (1 + 3); 64]);
}
