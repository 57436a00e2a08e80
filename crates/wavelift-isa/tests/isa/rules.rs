//! What is refused, and what is shortened.

use wavelift_isa::{Bank, Form, Inst, Op, Operand, Reg};

use crate::isa;

#[test]
fn a_broken_rule_is_named() {
    for (processor, line, expected) in [
        ("gfx942", "v_add_f32 v0, s0, s1", "constant bus"),
        ("gfx942", "v_cndmask_b32 v0, s0, v1, vcc", "constant bus"),
        ("gfx942", "v_div_fmas_f32 v0, s0, v1, v2", "constant bus"),
        ("gfx1100", "v_fma_f32 v0, s0, s1, 0x1234", "constant bus"),
        ("gfx1100", "v_lshlrev_b64 v[0:1], s0, s[2:3]", "constant bus"),
        ("gfx942", "v_fma_f32 v0, 0x1234, v1, v2", "cannot have a literal"),
        ("gfx1100", "s_add_u32 s0, 100, 200", "only one literal"),
        ("gfx942", "v_add_f64 v[1:2], v[2:3], v[4:5]", "misaligned"),
        ("gfx1100", "s_load_b128 s[2:5], s[0:1], 0", "misaligned"),
        ("gfx1100", "v_cmp_eq_u32 s[0:1], v0, v1", "wrong number of registers"),
        ("gfx942", "s_mov_b32 s102, 0", "no such register"),
        ("gfx942", "s_mov_b32 src_scc, 0", "cannot be written"),
        ("gfx1100", "ds_load_b32 a0, v1", "cannot load or store AGPRs"),
        ("gfx908", "ds_read_b32 a0, v1", "cannot load or store AGPRs"),
        ("gfx942", "global_load_dword v0, v[0:1], off offset:4096", "from -4096 to 4095"),
        ("gfx1030", "flat_load_dword v0, v[0:1] offset:-1", "from 0 to 2047"),
        ("gfx942", "global_load_dword v0, v[0:1], exec", "wrong number of registers"),
        ("gfx942", "global_load_dword v0, v0, exec", "cannot be in EXEC"),
        ("gfx942", "global_load_dword v0, v[0:1], off glc", "found 'glc'"),
        ("gfx942", "global_atomic_add v0, v[0:1], v2, off", "needs glc, sc0"),
        ("gfx90a", "scratch_load_dword v0, v1, s2", "either a VGPR or an SGPR"),
        ("gfx942", "buffer_load_dword v0, v1, s[0:3], 0", "addressing mode"),
        ("gfx942", "v_and_b32 v0, -v1, v2", "neg or abs"),
        ("gfx942", "v_add_f16 v0, v1.h, v2", "high half"),
        ("gfx1100", "v_add_f16_e32 v128.l, v1.l, v2.l", "below v128"),
        ("gfx1100", "v_mov_b32 v0, v1 wave_shl:1", "no such DPP control"),
        ("gfx1100", "v_add_f32_e64_dpp v0, v1, s2 row_shl:1", "VGPR as its second source"),
        ("gfx942", "v_dot2_f32_f16 v0, v1, v2, v3 op_sel:[1,0,0]", "cannot choose the halves"),
        ("gfx942", "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[2:17]", "partly overlap"),
        ("gfx942", "v_mfma_f32_4x4x4_16b_f16 a[0:3], v[0:1], v[2:3], v[4:7]", "both be VGPRs or both AGPRs"),
        ("gfx1100", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v2, v2", "even and the other odd"),
        ("gfx1100", "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, v5", "same bank"),
        ("gfx1100", "v_dual_add_f32 v0, v1, v2 :: v_dual_mul_f32 v3, v4, v2", "same bank"),
        ("gfx1201", "v_dual_add_f32 v0, v1, v2 :: v_dual_mul_f32 v3, v4, v6", "same bank"),
        ("gfx1100", "v_dual_cndmask_b32 v0, vcc_lo, v2 :: v_dual_and_b32 v3, s4, v5", "constant bus"),
        ("gfx1100", "s_waitcnt_vscnt s0, 0", "must be null"),
        ("gfx1201", "s_barrier_signal s0", "constant or M0"),
        ("gfx942", "v_add_f16 v0, 0x10000, v1", "does not fit"),
        ("gfx942", "v_add_f16 v0, 1e9, v1", "out of range"),
        ("gfx942", "v_add_f32 v0, v1", "expected another operand"),
        ("gfx942", "v_xor3_b32 v0, v1, v2, v3", "gfx942 has no instruction v_xor3_b32"),
        ("gfx942", "v_ad_f32 v0, v1, v2", "did you mean v_add_f32?"),
        ("gfx1100", "image_load v0, v1, s[0:7]", "image, format, interpolation and export"),
    ] {
        let message = isa(processor).parse(line).expect_err(line).message;
        assert!(message.contains(expected), "{line} gave {message}");
    }
}

#[test]
fn the_encoder_drops_nothing() {
    let isa = isa("gfx1100");
    let changes: [fn(&mut Inst); 6] = [
        |inst| inst.mods.neg = 1,
        |inst| inst.mods.omod = 1,
        |inst| inst.mods.imm = 4,
        |inst| inst.src[1] = Operand::Reg(Reg::sgpr(0), 1),
        |inst| inst.src[2] = Operand::Reg(Reg::vgpr(9), 1),
        |inst| inst.form = Form::DualX,
    ];
    for change in changes {
        let (mut inst, mut bytes) = (isa.parse("v_fmac_f32 v0, v1, v2").unwrap().first, Vec::new());
        change(&mut inst);
        assert!(isa.encode(&[inst], &mut bytes).is_err() && bytes.is_empty(), "{inst:?}");
    }
    assert_eq!(isa.validate(&Inst::new(Op::V_MOV_B64)).unwrap_err().message, "gfx1100 has no v_mov_b64");
}

#[test]
fn shrinking_keeps_the_meaning() {
    for (processor, long, short) in [
        ("gfx942", "v_add_f32_e64 v0, v1, s2", Some("v_add_f32_e32 v0, s2, v1")),
        ("gfx942", "v_sub_u32_e64 v0, v1, 5", Some("v_subrev_u32_e32 v0, 5, v1")),
        ("gfx942", "v_cmp_nlt_f32_e64 vcc, v1, 1.0", Some("v_cmp_ngt_f32_e32 vcc, 1.0, v1")),
        ("gfx1100", "v_mul_f16_e64 v0.h, v1.h, s2", Some("v_mul_f16_e32 v0.h, s2, v1.h")),
        ("gfx1100", "v_fmac_f16_e64 v0.h, v1.l, v2.l", Some("v_fmac_f16_e32 v0.h, v1.l, v2.l")),
        ("gfx942", "v_cmp_lt_f32_e64 s[0:1], v1, v2", None),
        ("gfx942", "v_addc_co_u32_e64 v0, vcc, v1, v2, s[0:1]", None),
        ("gfx942", "v_lshlrev_b32_e64 v0, v1, s2", None),
        ("gfx942", "v_mul_f32_e64 v0, -v1, v2", None),
        ("gfx942", "v_cvt_f32_fp8_e64 v0, v1", None),
        ("gfx1100", "v_cndmask_b32_e64 v0, v1, 0, vcc_lo", None),
        ("gfx1100", "v_mul_f16_e64 v0.l, v128.l, v2.l", None),
        ("gfx1100", "v_add_co_u32 v0, vcc_lo, v1, v2", None),
    ] {
        let isa = isa(processor);
        let mut inst = isa.parse(long).unwrap().first;
        assert_eq!(isa.shrink(&mut inst), short.is_some(), "{long}");
        assert_eq!(isa.display(&[inst]).to_string(), short.unwrap_or(long));
    }
}

#[test]
fn a_shared_literal_counts_once() {
    let isa = isa("gfx1100");
    let pair = isa.parse("v_dual_mov_b32 v0, 100 :: v_dual_add_f32 v1, 100, v2").unwrap();
    assert_eq!((pair.size, isa.size_of(&pair.insts()), isa.size(&pair.first)), (12, 12, 8));
}

#[test]
fn register_numbers_reach_1024_vgprs() {
    for (bank, count) in [(Bank::Scalar, 256), (Bank::Vector, 1024), (Bank::Accumulator, 256)] {
        for index in 0..count {
            let reg = Reg::in_bank(bank, index);
            assert!((reg.bank(), reg.index()) == (bank, index) && usize::from(reg.0) < Reg::COUNT, "{reg:?}");
        }
    }
    assert_eq!(Reg::vgpr(1020).display(4).to_string(), "v[1020:1023]");
}

#[test]
fn a_vgpr_that_no_field_holds_is_refused() {
    for form in [Form::Short, Form::Full] {
        let add = |[dst, left, right]: [u16; 3]| {
            let mut inst = Inst { form, ..Inst::new(Op::V_ADD_F32) };
            [inst.dst[0], inst.src[0], inst.src[1]] = [dst, left, right].map(|index| Operand::Reg(Reg::vgpr(index), 1));
            isa("gfx1201").encode(&[inst], &mut Vec::new())
        };
        assert!(add([255; 3]).is_ok());
        assert!([[256, 0, 0], [0, 256, 0], [0, 0, 1023]].map(add).iter().all(Result::is_err));
    }
}
