//! The floating-point rules that AMD measured on gfx1100 and gfx1201, on more operations than were measured.

use crate::kernel::Kernel;

const FLUSH: u32 = 0;
const KEEP: u32 = 0xf0;
const IEEE: u32 = 1 << 9;
const SATURATE: u32 = 1 << 23;
const UP: u32 = 5;
const DOWN: u32 = 10;
const TO_ZERO: u32 = 15;

const ONE: u32 = 0x3f80_0000;
const INFINITY: u32 = 0x7f80_0000;
const NEGATIVE: u32 = 1 << 31;
const LEAST_NORMAL: u32 = 0x0080_0000;
const SIGNALLING: u32 = 0x7f80_6000;
const QUIET: u32 = 0x7fc0_6000;
const DEFAULT_NAN: u32 = 0xffc0_0000;

/// The MODE register, an instruction, what it finds in v2, v3 and v4, and what it leaves in v1, which was zero.
type Case = (u32, &'static str, [u32; 3], u32);

#[track_caller]
fn check(processors: &[&str], cases: &[Case]) {
    for (processor, &(mode, instruction, [a, b, c], expected)) in
        processors.iter().flat_map(|processor| cases.iter().map(move |case| (processor, case)))
    {
        let body = format!(
            "v_mov_b32 v1, 0|v_mov_b32 v2, {a}|v_mov_b32 v3, {b}|v_mov_b32 v4, {c}|\
             s_setreg_imm32_b32 hwreg(HW_REG_MODE), {mode}|s_nop 7|{instruction}"
        );
        let result = Kernel::new(processor, &body).run()[0];
        assert!(result == expected, "{processor}, mode {mode:#x}: {instruction} of {:x?} is {result:#x}", [a, b, c]);
    }
}

const BOTH: [&str; 2] = ["gfx1100", "gfx1201"];

#[test]
fn only_ieee_mode_and_gfx12_quiet_a_signalling_nan() {
    for (instruction, source, signalling, quiet) in [
        ("v_mul_f32 v1, 1.0, v2", SIGNALLING, SIGNALLING, QUIET),
        ("v_sqrt_f32 v1, v2", SIGNALLING, SIGNALLING, QUIET),
        ("v_sub_f32 v1, 1.0, v2", SIGNALLING, SIGNALLING | NEGATIVE, QUIET | NEGATIVE),
        ("v_subrev_f16 v1, v2, v3", 0x7c03, 0xfc03, 0xfe03),
        ("v_cvt_f32_f16 v1, v2", 0x7c03, SIGNALLING, QUIET),
        ("v_pack_b32_f16 v1, v2, v3", 0x7c03, 0x7c03, 0x7e03),
        ("v_cubema_f32 v1, v2, v3, v4", SIGNALLING, SIGNALLING, QUIET),
        ("v_cvt_f16_f32 v1, v2", SIGNALLING, 0x7e03, 0x7e03),
        ("v_frexp_mant_f32 v1, v2", SIGNALLING, QUIET, QUIET),
    ] {
        let sources = [source, 0, 0];
        check(&["gfx1100"], &[(KEEP, instruction, sources, signalling), (KEEP | IEEE, instruction, sources, quiet)]);
        check(&["gfx1201"], &[(KEEP, instruction, sources, quiet)]);
    }
}

#[test]
fn an_invalid_product_comes_before_a_nan_addend() {
    let cases = [
        (KEEP, "v_fma_f32 v1, v2, v3, v4", [INFINITY, 0, QUIET], DEFAULT_NAN),
        (KEEP, "v_fma_f32 v1, v2, v3, v4", [INFINITY, 7, QUIET], QUIET),
        (FLUSH, "v_fma_f32 v1, v2, v3, v4", [INFINITY, 7, QUIET], DEFAULT_NAN),
        (KEEP, "v_pk_fma_f16 v1, v2, v3, v4", [0x7c00_7c00, 0x3c00_0000, 0x7e05_7e05], 0x7e05_fe00),
    ];
    check(&["gfx942", "gfx1100", "gfx1201"], &cases);
}

#[test]
fn a_dx9_fma_adds_a_positive_zero_and_has_no_denormals() {
    let fma = "v_fma_dx9_zero_f32 v1, v2, v3, v4";
    let cases = [
        (KEEP, fma, [NEGATIVE, INFINITY, NEGATIVE], 0),
        (KEEP | DOWN, fma, [NEGATIVE, INFINITY, NEGATIVE], NEGATIVE),
        (KEEP, fma, [DEFAULT_NAN, 0, QUIET], QUIET),
        (KEEP, fma, [ONE, 9, 9], 0),
    ];
    check(&BOTH, &cases);
}

#[test]
fn flushing_looks_at_the_result_rounded_to_full_precision() {
    let cases = [
        (KEEP, "v_mul_f32 v1, v2, v3", [ONE - 1, LEAST_NORMAL, 0], LEAST_NORMAL),
        (FLUSH, "v_mul_f32 v1, v2, v3", [ONE - 1, LEAST_NORMAL, 0], 0),
        (FLUSH, "v_mul_f32 v1, v2, v3", [ONE - 2, LEAST_NORMAL + 1, 0], LEAST_NORMAL),
        (FLUSH, "v_ldexp_f32 v1, v2, v3", [ONE - 1, -126i32 as u32, 0], 0),
        (FLUSH, "v_cvt_f16_f32 v1, -v2", [0x387f_e000, 0, 0], 0x8000),
        (FLUSH, "v_pk_mul_f16 v1, v2, v3", [0x3bff_3bfe, 0x8400_0401, 0], 0x8000_0400),
        // Sources are kept and results flushed, but these only choose a source.
        (0x50, "v_max_f32 v1, v2, v3", [5, 0, 0], 5),
        (0x50, "v_med3_f32 v1, v2, v3, v4", [5, 6, 7], 6),
        (FLUSH, "v_div_fixup_f32 v1, v2, v3, v4", [5, ONE, ONE], 5),
        (FLUSH, "v_cubesc_f32 v1, v2, v3, v4", [5, 0, ONE], 5),
    ];
    check(&BOTH, &cases);
}

#[test]
fn the_output_modifier_scales_the_rounded_result() {
    let cases = [
        (FLUSH, "v_add_f32 v1, -v2, v3 div:2", [2 * LEAST_NORMAL - 1, 0, 0], NEGATIVE),
        (FLUSH, "v_mul_f32 v1, -v2, v3 mul:4", [LEAST_NORMAL, ONE - 1, 0], 0),
        (TO_ZERO, "v_floor_f32 v1, v2 mul:2", [0x7f00_0000, 0, 0], INFINITY - 1),
        (TO_ZERO, "v_rcp_f32 v1, v2 mul:4", [LEAST_NORMAL, 0, 0], INFINITY),
        (KEEP, "v_sin_f32 v1, v2 div:2", [0x3e80_0000, 0, 0], 0x3f00_0000),
        (FLUSH, "v_cvt_pk_rtz_f16_f32 v1, v2, v3 clamp div:2", [ONE, 0x4100_0000, 0], 0x3c00_3800),
    ];
    check(&BOTH, &cases);
    check(&["gfx1100"], &[(KEEP, "v_sqrt_f16 v1, v2 mul:2", [0x3c00, 0, 0], 0x3c00)]);
}

#[test]
fn saturation_leaves_only_the_infinities_that_are_exact() {
    let mode = KEEP | SATURATE;
    let cases = [
        (mode, "v_rcp_f16 v1, v2", [0x8000, 0, 0], 0xfbff),
        (mode, "v_sqrt_f16 v1, v2", [0x7c00, 0, 0], 0x7c00),
        (mode, "v_ldexp_f16 v1, v2, v3", [0x3c00, 20, 0], 0x7bff),
        (mode, "v_div_fixup_f16 v1, v2, v3, v4", [0x7c00, 0x1000, 0x7000], 0x7bff),
        (mode, "v_div_fixup_f16 v1, v2, v3, v4", [0x7c00, 0, 0x7000], 0x7c00),
    ];
    check(&BOTH, &cases);
}

#[test]
fn where_hardware_departs_from_the_pseudocode() {
    let cases = [
        (KEEP, "v_med3_f32 v1, v2, v3, v4", [NEGATIVE, NEGATIVE, 0], NEGATIVE),
        (KEEP, "v_cvt_floor_i32_f32 v1, v2", [DEFAULT_NAN, 0, 0], NEGATIVE),
        (KEEP, "v_cvt_nearest_i32_f32 v1, v2", [0x3eff_ffff, 0, 0], 0),
        (KEEP | UP, "v_cvt_pk_u8_f32 v1, v2, 1, v4", [ONE + 1, 0, 0], 0x200),
        (KEEP | DOWN, "v_fract_f32 v1, v2", [ONE, 0, 0], 0),
        (KEEP | DOWN, "v_fract_f16 v1, v2", [0x9100, 0, 0], 0x3bfe),
        // Just above a tie between two halves, by less than an f64 holds.
        (KEEP, "v_fma_mixlo_f16 v1, v2, v3, v4", [0x3f80_1000, ONE, LEAST_NORMAL], 0x3c01),
        (KEEP, "v_fma_mixlo_f16 v1, v2, v3, -v4", [0x3f80_3000, ONE, LEAST_NORMAL], 0x3c01),
    ];
    check(&BOTH, &cases);
}

#[test]
fn dot_products_round_as_each_generation_does() {
    let dot = "v_dot2_f32_f16 v1, v2, v3, v4";
    // 1 * 1 - 1 * 1, and 1024 + 1.5 less the least denormal.
    let cancelling = [0xbc00_3c00, 0x3c00_3c00, 0];
    let near_a_tie = [0x3e00_6400, 0x3c00_3c00, 0x8001];
    let narrow = "v_dot2_f16_f16 v1, v2, v3, v4";
    check(&["gfx1100"], &[(KEEP, dot, cancelling, 0xb380_0000), (KEEP, narrow, near_a_tie, 0x6402)]);
    check(&["gfx1201"], &[(KEEP, dot, cancelling, 0), (KEEP, narrow, near_a_tie, 0x6401)]);
    check(&BOTH, &[(KEEP, dot, [0x7e00, 0, QUIET], 0xffc0_0a3d), (KEEP, dot, [0x7c00, 0, QUIET], DEFAULT_NAN)]);

    let (denormal_factor, denormal_addend) = ([1, 0x3c00, 0], [0, 0, 3]);
    check(&["gfx90a"], &[(KEEP, dot, denormal_factor, 0), (KEEP, dot, denormal_addend, 0)]);
    check(&["gfx950", "gfx1201"], &[(KEEP, dot, denormal_factor, 0x3380_0000), (KEEP, dot, denormal_addend, 3)]);
    check(&["gfx1100"], &[(KEEP, dot, denormal_factor, 0x3380_0000), (KEEP, dot, denormal_addend, 0)]);
}

#[test]
fn mfma_of_halves_has_no_denormals_on_gfx90a() {
    let mfma = "v_mov_b32 v6, v3|v_mov_b32 v7, 0|v_mov_b32 v3, 0|.irp n,8,9,10,11|v_mov_b32 v\\n, v4|.endr|\
        s_nop 3|v_mfma_f32_4x4x4f16 v[8:11], v[2:3], v[6:7], v[8:11]|s_nop 7|v_mov_b32 v1, v8";
    check(&["gfx90a"], &[(KEEP, mfma, [1, 0x3c00, 0], 0), (KEEP, mfma, [0, 0, 3], 0)]);
    check(&["gfx942"], &[(KEEP, mfma, [1, 0x3c00, 0], 0x3380_0000), (KEEP, mfma, [0, 0, 3], 3)]);
}

#[test]
fn some_operations_repeat_an_inline_constant_in_the_high_half() {
    // The pair is 1 and 2.
    let (halves, bfloats) = ([0x4000_3c00, 0, 0], [0x4000_3f80, 0, 0]);
    let cases = [
        (KEEP, "v_dot2_f16_f16 v1, v2, 2.0, v4", halves, 0x4600),
        (KEEP, "v_dot2_f16_f16 v1, v2, lit(0x4000), v4", halves, 0x4000),
        (KEEP, "v_dot2_bf16_bf16 v1, 2.0, v2, v4", bfloats, 0x40c0),
        (KEEP, "v_dot2_f32_bf16 v1, 2.0, v2, v4", bfloats, 0x40c0_0000),
        (KEEP, "v_dual_dot2acc_f32_f16 v1, 2.0, v2 :: v_dual_mov_b32 v4, 0", halves, 0x40c0_0000),
        (KEEP, "v_pk_fmac_f16 v1, 2.0, v2", halves, 0x4400_4000),
        (KEEP, "v_pk_mul_f16 v1, 2.0, v2", halves, 0x4000),
    ];
    check(&BOTH, &cases);
}
