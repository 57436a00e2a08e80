//! What only the Vega processors, CDNA 1 and RDNA 1 have.

use wavelift_runtime::Check;

use crate::hazards::findings;
use crate::kernel::Kernel;

/// What `body` leaves in v1 of lane 1.
fn result(target: &str, body: &str) -> u32 {
    Kernel::new(target, body).with("group_segment_fixed_size", 4096).run()[1]
}

#[test]
fn mad_mix_rounds_its_product_and_fma_mix_does_not() {
    // (1 + 2^-23) * (1 + 2^-10) - (1 + 2^-10 + 2^-23) is 2^-33, which the rounded product has lost.
    let sources = "v_mov_b32 v2, 0x3f800001|v_mov_b32 v3, 0x3c010000|v_mov_b32 v4, 0xbf802001";
    let mix = |name| format!("{sources}|v_{name}_mix_f32 v1, v2, v3, v4 op_sel:[0,1,0] op_sel_hi:[0,1,0]");
    assert_eq!((result("gfx900", &mix("mad")), result("gfx906", &mix("fma"))), (0, 0x2f00_0000));
    // 2 * 3 + 2, into each half.
    let half = |name| {
        format!("v_mov_b32 v1, -1|v_mov_b32 v2, 2.0|v_mov_b32 v3, 0x4200|{name} v1, v2, v3, v2 op_sel_hi:[0,1,0]")
    };
    assert_eq!(
        ["v_mad_mixlo_f16", "v_mad_mixhi_f16"].map(|name| result("gfx900", &half(name))),
        [0xffff_4800, 0x4800_ffff]
    );
}

#[test]
fn an_lds_atomic_takes_its_data_from_a_second_place() {
    let filled = "v_add_u32 v2, 0x400, v31|v_mov_b32 v3, 7|ds_write_b32 v2, v3|v_mov_b32 v3, 30|\
                  ds_write_b32 v31, v3|ds_write_b32 v31, v3 offset:2048";
    for (atomic, expected) in [
        ("ds_add_src2_u32 v2 offset:256", 37),
        ("ds_rsub_src2_u32 v2 offset:0x7f00", 23),
        ("v_or_b32 v4, 0x2000000, v2|ds_write_src2_b32 v4 offset:0x8000", 30),
    ] {
        assert_eq!(result("gfx900", &format!("{filled}|{atomic}|ds_read_b32 v1, v2")), expected, "{atomic}");
    }
}

#[test]
fn a_wave_learns_its_place_in_the_workgroup() {
    let body = "s_get_waveid_in_workgroup s4|s_waitcnt lgkmcnt(0)|v_mov_b32 v1, s4";
    let words = Kernel::new("gfx1010", body).grid(96, 96).run();
    assert_eq!([words[0], words[32], words[95]], [0, 1, 2]);
}

#[test]
fn a_wave_has_as_many_separate_agprs_as_vgprs() {
    assert_eq!(result("gfx908", "v_accvgpr_write_b32 a63, 9|v_mov_b32 v63, 1|s_nop 2|v_accvgpr_read_b32 v1, a63"), 9);
    Kernel::new("gfx908", "v_accvgpr_write_b32 a64, 9").fault("beyond the 64 AGPRs");
}

#[test]
fn a_move_of_an_agpr_hides_a_result_from_memory() {
    let with = |wait| format!("v_mov_b32 v2, 0|v_accvgpr_write_b32 a0, 0|{wait}|global_store_dword v31, v2, s[20:21]");
    assert_eq!(findings(&Kernel::new("gfx908", &with(""))), [Check::WaitStates]);
    assert_eq!(findings(&Kernel::new("gfx908", &with("s_nop 0"))), []);
    assert_eq!(findings(&Kernel::new("gfx90a", &with(""))), []);
}

#[test]
fn a_constant_addend_is_refused() {
    // v_mfma_f32_4x4x1f32 a[0:3], v0, v0, 0
    assert_eq!(findings(&Kernel::new("gfx908", ".long 0xd3c20000, 0x02020100")), [Check::Operands]);
}

#[test]
fn a_source_in_lds_is_refused_by_name() {
    Kernel::new("gfx900", "v_mov_b32 v1, src_lds_direct").fault("src_lds_direct");
}
