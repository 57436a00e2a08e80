//! Constants and packed immediates.

use wavelift_isa::{DelayAlu, Depctr, Modifiers, Op, Operand, Type, Waitcnt};

use crate::isa;

#[test]
fn an_inline_constant_depends_on_the_type() {
    for (bits, ty, code) in [
        (64, Type::B32, Some(192)),
        (65, Type::B32, None),
        (0xffff_fff0, Type::B32, Some(208)),
        (0xffff_fff0, Type::B64, None),
        (0xffff, Type::B16, Some(193)),
        (0xffff, Type::PackedB16, None),
        (0x3f80_0000, Type::B32, Some(242)),
        (0x3f80_0000, Type::F64, None),
        (0x3ff0 << 48, Type::B64, Some(242)),
        (0x3c00, Type::F16, Some(242)),
        (0x3c00, Type::B16, None),
        (0x3c00_3c00, Type::PackedF16, None),
        (0x3f80, Type::Bf16, Some(242)),
        (0x8000_0000, Type::F32, None),
    ] {
        assert_eq!(Operand::inline(bits, ty), code.map(Operand::Inline), "{bits:#x} {ty:?}");
        assert!(code.is_none_or(|code| Operand::Inline(code).value(0, ty) == Some(bits)));
    }
}

#[test]
fn a_64_bit_literal_is_half_of_its_value() {
    for (bits, ty, literal) in [
        (0x4008 << 48, Type::F64, Some(0x4008_0000)),
        (0x4008 << 48 | 1, Type::F64, None),
        (0x8000_0000, Type::B64, Some(0x8000_0000)),
        (0x8000_0000, Type::I64, None),
        (-100_i64 as u64, Type::B64, None),
    ] {
        assert_eq!(Operand::literal(bits, ty), literal);
        assert!(literal.is_none_or(|literal| Operand::Literal.value(literal, ty) == Some(bits)));
    }
}

#[test]
fn counters_pack_as_each_generation_has_them() {
    let counts = Waitcnt { vm: 33, exp: 7, lgkm: 2 };
    for (processor, imm) in [("gfx942", 0x8271), ("gfx1030", 0x8271), ("gfx1100", 0x8427)] {
        assert_eq!((isa(processor).pack_waitcnt(counts), isa(processor).unpack_waitcnt(imm)), (imm, counts));
    }
    assert_eq!(isa("gfx942").pack_waitcnt(Waitcnt { vm: 200, exp: 200, lgkm: 200 }), 0xcf7f);
    assert_eq!(Depctr::VaVdst.set(Depctr::NO_WAIT, 0), 0x0f9f);
    assert_eq!(DelayAlu { first: 1, skip: 1, second: 9 }.pack(), 0x491);
}

#[test]
fn constants_that_the_manuals_and_llvm_read_differently_are_disputed() {
    let isa = crate::isa("gfx1201");
    for (op, index, bits, op_sel_hi, is_disputed) in [
        (Op::V_DOT2_F16_F16, 1, 0x3c00, 0, true),
        (Op::V_DOT2_F16_F16, 1, 0, 0, false),
        (Op::V_DOT2_F16_F16, 1, 0x3c00_3c00, 0, false),
        (Op::V_DOT2_F16_F16, 2, 0x3c00, 0, false),
        (Op::V_DOT2_BF16_BF16, 2, 0x3f80, 0, true),
        (Op::V_DOT2_F32_F16, 0, 5, 7, true),
        (Op::V_DOT4_F32_FP8_FP8, 0, 0, 7, true),
        (Op::V_DOT4_U32_U8, 0, 5, 7, false),
        (Op::V_PK_ADD_F16, 1, 0x3c00, 7, false),
        (Op::V_PK_ADD_U16, 1, 0xffff_fffe, 7, true),
        (Op::V_PK_ADD_U16, 1, 0xffff_fffe, 5, false),
    ] {
        let mods = Modifiers { op_sel_hi, ..Modifiers::default() };
        assert_eq!(isa.info(op).is_disputed_constant(index, bits, &mods), is_disputed, "{op:?} {index} {bits:#x}");
    }
}
