//! The results of ALU instructions.

use crate::kernel::{Kernel, PROCESSORS};

/// Checks v1 after `body`, which finds `sources` in v2, v3 and v4, and 0xaaaabbbb in v1.
#[track_caller]
fn check(kernel: Kernel, sources: [u32; 3], expected: u32) {
    let [a, b, c] = sources;
    let body =
        format!("v_mov_b32 v1, 0xaaaabbbb|v_mov_b32 v2, {a}|v_mov_b32 v3, {b}|v_mov_b32 v4, {c}|{}", kernel.body);
    let result = Kernel { body, ..kernel.clone() }.run()[0];
    assert_eq!(
        result, expected,
        "{}: {} of {sources:x?} is {result:#x}, not {expected:#x}",
        kernel.subtarget.processor, kernel.body
    );
}

const ONE: u32 = 0x3f80_0000;
const INFINITY: u32 = 0x7f80_0000;
const NEGATIVE: u32 = 1 << 31;

#[test]
fn instructions_common_to_every_processor() {
    let cases = [
        ("v_bfe_i32 v1, v2, v3, v4", [0x0000_0b00, 8, 4], -5i32 as u32),
        ("v_bfe_i32 v1, v2, v3, v4", [u32::MAX, 3, 32], 0),
        ("v_perm_b32 v1, v2, v3, v4", [0x8033_2211, 0x4455_6677, 0x0b0c_0400], 0xff00_1177),
        ("v_alignbit_b32 v1, v2, v3, 8", [0x11, 0x2233_4455, 0], 0x1122_3344),
        ("v_mul_hi_i32_i24 v1, v2, v3", [0x80_0000, 0x40_0000, 0], 0xffff_e000),
        ("v_mad_u32_u24 v1, v2, v3, v4 clamp", [0xff_ffff, 0xff_ffff, 1], u32::MAX),
        ("v_med3_i32 v1, v2, v3, v4", [5, -7i32 as u32, 2], 2),
        ("v_pk_sub_i16 v1, v2, v3 op_sel:[1,0] op_sel_hi:[0,1] clamp", [0x8000_0005, 0x0001_0001, 0], 0x0004_8000),
        ("v_cvt_i32_f32 v1, v2", [INFINITY | NEGATIVE, 0, 0], NEGATIVE),
        ("v_cvt_u32_f32 v1, v2", [0x7fc0_0000, 0, 0], 0),
        ("v_add_f32 v1, v2, -v2", [INFINITY, 0, 0], 0xffc0_0000),
        ("v_fma_f32 v1, v2, v3, v4", [ONE, 0x7f80_0001, 0x7fc0_0002], 0x7fc0_0001),
        ("v_add_f32_e64 v1, v2, v2 clamp", [ONE, 0, 0], ONE),
        ("v_fract_f32 v1, v2", [0x8000_0001, 0, 0], ONE - 1),
        ("v_rcp_f32 v1, v2", [1, 0, 0], INFINITY),
        ("v_ldexp_f32 v1, v2, v3", [0x3fc0_0000, -149i32 as u32, 0], 2),
        ("v_cos_f32 v1, v2", [0x3e80_0000, 0, 0], 0),
        ("v_cvt_pkrtz_f16_f32 v1, v2, v3", [0x3f80_3fff, 0x7f00_0000, 0], 0x7bff_3c01),
        (
            "v_fma_mix_f32 v1, v2, v3, -v4 op_sel:[1,0,0] op_sel_hi:[1,0,1]",
            [0x4200_0000, 0x4000_0000, 0x3c00],
            0x40a0_0000,
        ),
        ("v_dot2_f32_f16 v1, v2, v3, v4 neg_hi:[1,0,0]", [0x4000_4200, 0x3c00_4000, ONE], 0x40a0_0000),
        ("v_dot4_u32_u8 v1, v2, v3, v4", [0x0102_03ff, 0x0101_0102, 4], 520),
        ("s_mov_b32 s4, 0x70008|s_bfe_i32 s4, 0x4000, s4|v_mov_b32 v1, s4", [0; 3], -64i32 as u32),
        ("s_add_u32 s4, -1, 1|s_addc_u32 s4, 5, 0|v_mov_b32 v1, s4", [0; 3], 6),
        ("s_mov_b64 s[4:5], 0x80000000|v_mov_b32 v1, s5", [0; 3], 0),
    ];
    for processor in PROCESSORS {
        cases.iter().for_each(|&(body, sources, expected)| check(Kernel::new(processor, body), sources, expected));
    }
}

#[test]
fn the_other_half_of_a_16_bit_result_depends_on_the_generation() {
    let halves = [0x4000_3c00, 0x4200_3c00, 0];
    check(Kernel::new("gfx942", "v_add_f16 v1, v2, v3"), halves, 0x0000_4000);
    check(Kernel::new("gfx942", "v_fma_f16 v1, v2, v3, v4"), halves, 0xaaaa_3c00);
    check(Kernel::new("gfx942", "v_fma_f16 v1, v2, v3, v4 op_sel:[1,1,0,1]"), halves, 0x4600_bbbb);
    check(Kernel::new("gfx1030", "v_add_f16 v1, v2, v3"), halves, 0xaaaa_4000);
    check(Kernel::new("gfx1100", "v_add_f16 v1.h, v2.l, v3.h"), halves, 0x4400_bbbb);
    check(Kernel::new("gfx1201", "v_add_f16_e64 v1.h, v2.l, v3.h op_sel:[0,1,1]"), halves, 0x4400_bbbb);
    check(Kernel::new("gfx1201", "v_mov_b16 v1.h, v2.l"), halves, 0x3c00_bbbb);
    check(Kernel::new("gfx1201", "v_swap_b16 v3.h, v1.l"), halves, 0xaaaa_4200);
}

#[test]
fn sdwa_selects_extends_and_places() {
    let body = |unused| {
        format!(
            "v_or_b32_sdwa v1, sext(v2), v3 dst_sel:BYTE_1 dst_unused:UNUSED_{unused} src0_sel:BYTE_2 src1_sel:WORD_1"
        )
    };
    for (unused, expected) in [("PAD", 0x0000_8100), ("SEXT", 0xffff_8100), ("PRESERVE", 0xaaaa_81bb)] {
        check(Kernel::new("gfx942", &body(unused)), [0x0080_0000, 0x0001_0000, 0], expected);
    }
}

#[test]
fn both_halves_of_a_dual_pair_read_before_either_writes() {
    check(Kernel::new("gfx1100", "v_dual_mov_b32 v2, v3 :: v_dual_mov_b32 v1, v2"), [7, 9, 0], 7);
}

#[test]
fn the_halves_of_a_dual_pair_may_share_a_source_on_gfx12() {
    let body = "v_dual_mul_f32 v4, v2, v3 :: v_dual_add_f32 v1, v2, v3|v_add_f32 v1, v1, v4";
    check(Kernel::new("gfx1201", body), [ONE, ONE, 0], 3f32.to_bits());
}

#[test]
fn the_mode_register_governs_denormals_rounding_and_nans() {
    let add = || Kernel::new("gfx942", "v_add_f32 v1, v2, v3");
    for (mode, of_denormal_inputs, to_denormal_result) in [(0, 0, 0), (1, 0x80_0000, 0), (2, 0, 1), (3, 0x80_0000, 1)] {
        check(add().with("float_denorm_mode_32", mode), [0x40_0000, 0x40_0000, 0], of_denormal_inputs);
        check(add().with("float_denorm_mode_32", mode), [0x80_0001, 0x8080_0000, 0], to_denormal_result);
    }
    for (mode, expected) in [(0, ONE), (1, ONE + 1), (2, ONE), (3, ONE)] {
        check(add().with("float_round_mode_32", mode), [ONE, 1, 0], expected);
    }
    check(Kernel::new("gfx1100", "s_round_mode 0x3|v_cvt_f32_u32 v1, v2"), [u32::MAX, 0, 0], 0x4f7f_ffff);
    let signalling = [0x7f80_0001, ONE, 0];
    check(Kernel::new("gfx942", "v_min_f32 v1, v2, v3"), signalling, 0x7fc0_0001);
    check(Kernel::new("gfx942", "v_min_f32 v1, v2, v3").with("ieee_mode", 0), signalling, ONE);
    check(Kernel::new("gfx1201", "v_min_num_f32 v1, v2, v3"), signalling, ONE);
    let doubled = Kernel::new("gfx942", "v_add_f32_e64 v1, v2, v3 mul:2").with("float_denorm_mode_32", 0);
    check(doubled.clone(), [ONE, 0, 0], ONE);
    check(doubled.with("ieee_mode", 0), [ONE, 0, 0], 0x4000_0000);
}

#[test]
fn fp8_has_another_bias_on_cdna3() {
    let body = "v_cvt_pk_fp8_f32 v1, v2, v3";
    check(Kernel::new("gfx942", body), [ONE, 0xc000_0000, 0], 0xaaaa_c840);
    check(Kernel::new("gfx950", body), [ONE, 0xc000_0000, 0], 0xaaaa_c038);
    check(
        Kernel::new("gfx950", "v_cvt_scalef32_f32_fp8 v1, v2, v3 op_sel:[1,0,0]"),
        [0x3800, 0x4080_0000, 0],
        0x4080_0000,
    );
    check(
        Kernel::new("gfx950", "v_cvt_scalef32_pk_fp4_f32 v1, v2, v3, v4 op_sel:[0,0,1,0]"),
        [ONE, 0xc140_0000, 0x4000_0000],
        0xaaaa_f1bb,
    );
}

#[test]
fn indexed_moves_follow_m0() {
    check(Kernel::new("gfx1100", "s_mov_b32 m0, 2|v_movrels_b32 v1, v2"), [5, 6, 7], 7);
    check(Kernel::new("gfx942", "s_set_gpr_idx_on 1, gpr_idx(SRC0)|v_mov_b32 v1, v2|s_set_gpr_idx_off"), [5, 6, 7], 6);
}

/// The sequence that compilers emit for `/`, over the whole range of exponents.
#[test]
fn the_division_helpers_round_correctly() {
    let body = "global_load_dword v2, v31, s[20:21]|global_load_dword v3, v31, s[20:21] offset:2048|s_waitcnt vmcnt(0)|\
        v_div_scale_f32 v4, s[4:5], v3, v3, v2|v_rcp_f32 v5, v4|v_div_scale_f32 v6, vcc, v2, v3, v2|\
        v_fma_f32 v7, -v4, v5, 1.0|v_fmac_f32 v5, v7, v5|v_mul_f32 v7, v6, v5|v_fma_f32 v8, -v4, v7, v6|\
        v_fmac_f32 v7, v8, v5|v_fma_f32 v4, -v4, v7, v6|v_div_fmas_f32 v4, v4, v5, v7|v_div_fixup_f32 v1, v4, v3, v2";
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..20 {
        let kernel = Kernel::new("gfx942", body).grid(512, 512).holding(std::iter::repeat_with(|| rng.u32(..)));
        for (index, quotient) in kernel.run()[..512].iter().enumerate() {
            let [a, b] = [index, index + 512].map(|index| f32::from_bits(kernel.buffer[index]));
            assert!(*quotient == (a / b).to_bits() || (a / b).is_nan(), "{a:e} / {b:e} gave {quotient:#x}");
        }
    }
}
