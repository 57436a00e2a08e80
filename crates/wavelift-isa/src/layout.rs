//! Where each encoding keeps its fields. The encoder and the decoder both read this.

use crate::table::Family::{self, Cdna1, Cdna2, Cdna3, Cdna4, Cdna5, Gcn5, Rdna1, Rdna2, Rdna3, Rdna4};
use crate::{Format, Reg};

/// A run of bits within one dword of an instruction, by its position in the whole instruction and its width.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Field(pub u8, pub u8);

/// A field that an encoding lacks. It reads as zero and can only be set to zero.
pub(crate) const ABSENT: Field = Field(0, 0);

impl Field {
    #[inline]
    pub const fn word(self) -> usize {
        (self.0 as usize / 32) % 4
    }

    #[inline]
    pub const fn shift(self) -> u32 {
        self.0 as u32 % 32
    }

    #[inline]
    pub const fn mask(self) -> u32 {
        ((1_u64 << self.1) - 1) as u32
    }
}

const fn bit(position: u8) -> Field {
    Field(position, 1)
}

/// The source codes that announce another dword.
pub(crate) mod code {
    pub const DPP8: u32 = 233;
    pub const DPP8_FETCH_INACTIVE: u32 = 234;
    pub const SDWA: u32 = 249;
    pub const DPP16: u32 = 250;
    pub const LITERAL64: u32 = 254;
    pub const LITERAL: u32 = 255;
    /// The SGPR address field of a flat instruction when there is none, before GFX10 brought `null`.
    pub const NO_ADDRESS: u32 = 127;
}

/// The families with the layout of GFX9, as a pattern.
macro_rules! gfx9 {
    () => {
        Gcn5 | Cdna1 | Cdna2 | Cdna3 | Cdna4
    };
}

/// The fixed bits of a format's first dword, and its opcode field.
#[inline]
pub(crate) const fn prefix_and_opcode(format: Format, family: Family) -> (u32, Field) {
    match (format, family) {
        (Format::Sop2, _) => (0x8000_0000, Field(23, 7)),
        (Format::Sopk, _) => (0xb000_0000, Field(23, 5)),
        (Format::Sop1, _) => (0xbe80_0000, Field(8, 8)),
        (Format::Sopc, _) => (0xbf00_0000, Field(16, 7)),
        (Format::Sopp, _) => (0xbf80_0000, Field(16, 7)),
        (Format::Smem, gfx9!()) => (0xc000_0000, Field(18, 8)),
        (Format::Smem, Rdna1 | Rdna2 | Rdna3) => (0xf400_0000, Field(18, 8)),
        (Format::Smem, Rdna4 | Cdna5) => (0xf400_0000, Field(13, 6)),
        (Format::Vop2, _) => (0, Field(25, 6)),
        (Format::Vopc, _) => (0x7c00_0000, Field(17, 8)),
        (Format::Vop1, _) => (0x7e00_0000, Field(9, 8)),
        (Format::Vop3, gfx9!()) => (0xd000_0000, Field(16, 10)),
        (Format::Vop3, Rdna1 | Rdna2 | Rdna3 | Rdna4 | Cdna5) => (0xd400_0000, Field(16, 10)),
        (Format::Vop3p | Format::MfmaScale, gfx9!()) => (0xd380_0000, Field(16, 7)),
        (Format::Vop3p | Format::MfmaScale, Rdna1 | Rdna2 | Rdna3 | Rdna4 | Cdna5) => (0xcc00_0000, Field(16, 8)),
        (Format::Vopd, _) => (0xc800_0000, ABSENT),
        (Format::Ds, gfx9!()) => (0xd800_0000, Field(17, 8)),
        (Format::Ds, Rdna1 | Rdna2 | Rdna3 | Rdna4 | Cdna5) => (0xd800_0000, Field(18, 8)),
        (Format::Flat, Rdna4 | Cdna5) => (0xec00_0000, Field(14, 8)),
        (Format::Scratch, Rdna4 | Cdna5) => (0xed00_0000, Field(14, 8)),
        (Format::Global, Rdna4 | Cdna5) => (0xee00_0000, Field(14, 8)),
        (Format::Flat, gfx9!() | Rdna1 | Rdna2 | Rdna3) => (0xdc00_0000, Field(18, 7)),
        (Format::Scratch, Rdna3) => (0xdc01_0000, Field(18, 7)),
        (Format::Global, Rdna3) => (0xdc02_0000, Field(18, 7)),
        (Format::Scratch, gfx9!() | Rdna1 | Rdna2) => (0xdc00_4000, Field(18, 7)),
        (Format::Global, gfx9!() | Rdna1 | Rdna2) => (0xdc00_8000, Field(18, 7)),
        (Format::Buffer, Rdna4 | Cdna5) => (0xc400_0000, Field(14, 8)),
        (Format::Buffer, gfx9!() | Rdna1 | Rdna2 | Rdna3) => (0xe000_0000, Field(18, 8)),
        (Format::WmmaScale, _) => (0xcc00_0000, Field(16, 8)),
        (Format::Tensor, _) => (0xd040_0001, Field(14, 8)),
    }
}

/// What is added to the opcode of a short format to give its VOP3 opcode.
#[inline]
pub(crate) fn vop3_base(format: Format, family: Family) -> u32 {
    match (format, family) {
        (Format::Vop2, _) => 0x100,
        (Format::Vop1, gfx9!()) => 0x140,
        (Format::Vop1, Rdna1 | Rdna2 | Rdna3 | Rdna4 | Cdna5) => 0x180,
        _ => 0,
    }
}

/// The source code of a scalar register.
#[inline]
pub(crate) fn scalar_code(reg: Reg, family: Family) -> Option<u32> {
    let code = match (reg.0, family) {
        (0..=101 | 106..=123 | 126 | 127 | 235..=238 | 253, _) => reg.0,
        (124 | 239 | 251 | 252, gfx9!() | Rdna1 | Rdna2) | (125, Rdna1 | Rdna2) => reg.0,
        (254, Gcn5 | Cdna1 | Rdna1) => reg.0,
        // GFX11 exchanged M0 and null.
        (124 | 125, Rdna3 | Rdna4 | Cdna5) => reg.0 ^ 1,
        (102..=105, Rdna1 | Rdna2 | Rdna3 | Rdna4 | Cdna5) => reg.0,
        (128..=131, gfx9!()) => reg.0 - 26,
        (230 | 231, Cdna5) => reg.0,
        _ => return None,
    };
    Some(code.into())
}

/// The scalar register that a source code names.
#[inline]
pub(crate) fn scalar_reg(code: u32, family: Family) -> Option<Reg> {
    let reg = Reg(match (code as u16, family) {
        (code @ 102..=105, gfx9!()) => code + 26,
        (code @ (124 | 125), Rdna3 | Rdna4 | Cdna5) => code ^ 1,
        (code, _) => code,
    });
    (scalar_code(reg, family) == Some(code)).then_some(reg)
}

/// The details of a family's layout that are no field of one format.
pub(crate) struct Details {
    /// The width of VOP3P's prefix.
    pub packed_prefix_bits: u32,
    /// A buffer instruction counts its resource in so many SGPRs.
    pub resource_unit: u32,
    /// Whether a scalar access has only five bits for an immediate in place of its data.
    pub has_narrow_probe: bool,
    /// Whether LLVM 24 has the constant 0 in an unused source field, where LLVM 22 has the code of `s0`.
    pub may_zero_unused_sources: bool,
    /// The greatest `lgkmcnt`.
    pub lgkm_limit: u8,
    /// Whether `s_waitcnt` has the two high bits of `vmcnt` apart from the others.
    pub splits_vmcnt: bool,
    /// Whether a bit says that an MFMA's result is in AGPRs. Otherwise it always is.
    pub marks_agpr_results: bool,
    /// Whether `s_waitcnt_depctr` has the field `hold_cnt`.
    pub has_hold_count: bool,
}

#[inline]
pub(crate) const fn details(family: Family) -> Details {
    const CDNA: Details = Details {
        packed_prefix_bits: 9,
        resource_unit: 4,
        has_narrow_probe: false,
        may_zero_unused_sources: false,
        lgkm_limit: 15,
        splits_vmcnt: true,
        marks_agpr_results: true,
        has_hold_count: true,
    };
    const RDNA: Details = Details { packed_prefix_bits: 8, may_zero_unused_sources: true, lgkm_limit: 63, ..CDNA };
    match family {
        Gcn5 | Cdna1 => Details { marks_agpr_results: false, ..CDNA },
        Cdna2 | Cdna3 | Cdna4 => CDNA,
        Rdna1 => Details { has_hold_count: false, ..RDNA },
        Rdna2 => RDNA,
        Rdna3 => Details { splits_vmcnt: false, ..RDNA },
        Rdna4 | Cdna5 => Details { splits_vmcnt: false, resource_unit: 1, has_narrow_probe: true, ..RDNA },
    }
}

pub(crate) mod sop {
    use super::Field;
    pub const SRC: [Field; 2] = [Field(0, 8), Field(8, 8)];
    pub const DST: Field = Field(16, 7);
    pub const IMM: Field = Field(0, 16);
}

/// VOP1, VOP2 and VOPC, and each dword of VOPD.
pub(crate) mod vop {
    use super::Field;
    pub const SRC0: Field = Field(0, 9);
    pub const SRC1: Field = Field(9, 8);
    pub const DST: Field = Field(17, 8);
}

/// The X and Y halves of VOPD.
pub(crate) mod vopd {
    use super::Field;
    pub const OPCODE: [Field; 2] = [Field(22, 4), Field(17, 5)];
    pub const SRC0: [Field; 2] = [Field(0, 9), Field(32, 9)];
    pub const SRC1: [Field; 2] = [Field(9, 8), Field(41, 8)];
    pub const DST_X: Field = Field(56, 8);
    /// Without its lowest bit, which is the opposite of X's.
    pub const DST_Y: Field = Field(49, 7);
}

/// The X and Y halves of VOPD3.
pub(crate) mod vopd3 {
    use super::Field;

    /// The top byte of the first dword.
    pub const PREFIX: u32 = 0xcf;
    pub const OPCODE: [Field; 2] = [Field(18, 6), Field(12, 6)];
    pub const SRC: [[Field; 3]; 2] =
        [[Field(0, 9), Field(48, 8), Field(56, 8)], [Field(32, 9), Field(72, 8), Field(80, 8)]];
    pub const NEG: [Field; 2] = [Field(41, 3), Field(44, 3)];
    pub const DST: [Field; 2] = [Field(64, 8), Field(88, 8)];
}

/// What CDNA 5's matrix products keep in the modifiers of VOP3P, for each factor.
pub(crate) mod wmma {
    use super::{Field, bit};

    pub const REUSE: [Field; 2] = [bit(13), bit(14)];
    /// The opcodes that load scales for blocks of 32 and of 16. The fields below are theirs.
    pub const LOAD_SCALE: [u32; 2] = [0x35, 0x3a];
    pub const UPPER_SCALES: [Field; 2] = [bit(11), bit(59)];
    pub const SCALE_FORMAT: [Field; 2] = [Field(61, 2), Field(8, 2)];
}

/// VOP3, and VOP3P and MFMA, which give some of its bits other meanings.
pub(crate) mod vop3 {
    use super::{Field, bit};
    pub const DST: Field = Field(0, 8);
    pub const ABS: Field = Field(8, 3);
    pub const CARRY: Field = Field(8, 7);
    pub const OP_SEL: Field = Field(11, 4);
    pub const CLAMP: Field = bit(15);
    pub const SRC: [Field; 3] = [Field(32, 9), Field(41, 9), Field(50, 9)];
    pub const OMOD: Field = Field(59, 2);
    pub const NEG: Field = Field(61, 3);

    pub const PACKED_OP_SEL: Field = Field(11, 3);
    pub const OP_SEL_HI_2: Field = bit(14);
    pub const OP_SEL_HI: Field = Field(59, 2);

    pub const CBSZ: Field = Field(8, 3);
    pub const ABID: Field = Field(11, 4);
    pub const DST_IS_AGPR: Field = bit(15);
    pub const SRC_IS_AGPR: [Field; 2] = [bit(59), bit(60)];
    pub const BLGP: Field = Field(61, 3);
}

/// The control dword of DPP.
pub(crate) mod dpp {
    use super::{Field, bit};
    pub const SRC0: Field = Field(0, 8);
    pub const SELECTS: Field = Field(8, 24);
    pub const CTRL: Field = Field(8, 9);
    pub const FETCH_INACTIVE: Field = bit(18);
    pub const BOUND_CTRL: Field = bit(19);
    pub const NEG: [Field; 2] = [bit(20), bit(22)];
    pub const ABS: [Field; 2] = [bit(21), bit(23)];
    pub const BANK_MASK: Field = Field(24, 4);
    pub const ROW_MASK: Field = Field(28, 4);
}

/// SDWA, whose control dword follows a short instruction.
pub(crate) mod sdwa {
    use super::{Field, bit};
    pub const SRC: [Field; 2] = [Field(32, 8), super::vop::SRC1];
    pub const DST_SEL: Field = Field(40, 3);
    pub const DST_UNUSED: Field = Field(43, 2);
    pub const CLAMP: Field = bit(45);
    pub const OMOD: Field = Field(46, 2);
    pub const MASK: Field = Field(40, 7);
    pub const HAS_MASK: Field = bit(47);
    pub const SRC_SEL: [Field; 2] = [Field(48, 3), Field(56, 3)];
    pub const SEXT: [Field; 2] = [bit(51), bit(59)];
    pub const NEG: [Field; 2] = [bit(52), bit(60)];
    pub const ABS: [Field; 2] = [bit(53), bit(61)];
    pub const IS_SCALAR: [Field; 2] = [bit(55), bit(63)];
    /// SDWA's selector for the low word. The bytes come before it, and the high word after.
    pub const WORD_0: u8 = 4;
    /// SDWA's selector for a whole register.
    pub const DWORD: u8 = 6;
    /// What assembly means when it gives no selectors: whole registers, and `UNUSED_PRESERVE`.
    pub const WHOLE: crate::Control =
        crate::Control::Sdwa { dst_sel: DWORD, dst_unused: 2, src_sel: [DWORD; 2], sext: [false; 2] };
}

/// The fields of a memory encoding.
pub(crate) struct Memory {
    pub dwords: usize,
    /// Bits of the second dword that are always set.
    pub fixed: u32,
    pub dst: Field,
    /// In the order of `Inst::src`.
    pub src: [Field; 4],
    pub offset: Field,
    /// The bits of `Modifiers::cache`, lowest first.
    pub cache: [Field; 5],
    /// The bits of `Flags`, from `OFFEN` to `TFE`.
    pub flags: [Field; 5],
    /// Set if the data is in AGPRs.
    pub agpr: Field,
    /// Set if a scratch access has a VGPR address.
    pub has_vgpr_address: Field,
    pub non_volatile: Field,
    pub scale_offset: Field,
}

/// On GFX9, whether the offset field of SMEM holds a constant rather than an SGPR.
pub(crate) const SMEM_HAS_CONSTANT: Field = bit(17);
/// On GFX9, whether the SGPR offset field of SMEM counts.
pub(crate) const SMEM_HAS_SGPR: Field = bit(14);

const NO: Field = ABSENT;
const PLAIN: Memory = Memory {
    dwords: 2,
    fixed: 0,
    dst: NO,
    src: [NO; 4],
    offset: NO,
    cache: [NO; 5],
    flags: [NO; 5],
    agpr: NO,
    has_vgpr_address: NO,
    non_volatile: NO,
    scale_offset: NO,
};

const SMEM_CDNA: Memory = Memory {
    dst: Field(6, 7),
    src: [Field(0, 6), Field(57, 7), Field(6, 7), NO],
    offset: Field(32, 21),
    cache: [bit(16), NO, NO, NO, NO],
    ..PLAIN
};
const SMEM_RDNA2: Memory = Memory { cache: [bit(16), NO, bit(14), NO, NO], ..SMEM_CDNA };
const SMEM_RDNA3: Memory = Memory { cache: [bit(14), NO, bit(13), NO, NO], ..SMEM_CDNA };
const SMEM_RDNA4: Memory =
    Memory { offset: Field(32, 24), cache: [bit(23), bit(24), NO, bit(21), bit(22)], ..SMEM_CDNA };

const DS: Memory =
    Memory { dst: Field(56, 8), src: [Field(32, 8), Field(40, 8), Field(48, 8), NO], offset: Field(0, 16), ..PLAIN };
const DS_CDNA: Memory = Memory { flags: [NO, NO, NO, bit(16), NO], agpr: bit(25), ..DS };
const DS_GCN: Memory = Memory { agpr: NO, ..DS_CDNA };
const DS_RDNA2: Memory = Memory { flags: [NO, NO, NO, bit(17), NO], ..DS };

const FLAT: Memory =
    Memory { dst: Field(56, 8), src: [Field(32, 8), Field(40, 8), Field(48, 7), NO], offset: Field(0, 13), ..PLAIN };
const FLAT_CDNA2: Memory =
    Memory { cache: [bit(16), bit(17), NO, NO, bit(25)], flags: [NO, NO, bit(13), NO, NO], agpr: bit(55), ..FLAT };
const FLAT_GCN: Memory = Memory { cache: [bit(16), bit(17), NO, NO, NO], agpr: NO, ..FLAT_CDNA2 };
const FLAT_CDNA3: Memory = Memory { flags: [NO; 5], has_vgpr_address: bit(13), ..FLAT_CDNA2 };
const FLAT_RDNA2: Memory =
    Memory { offset: Field(0, 12), cache: [bit(16), bit(17), bit(12), NO, NO], flags: FLAT_CDNA2.flags, ..FLAT };
const FLAT_RDNA3: Memory = Memory { cache: [bit(14), bit(15), bit(13), NO, NO], has_vgpr_address: bit(55), ..FLAT };
const FLAT_RDNA4: Memory = Memory {
    dwords: 3,
    dst: Field(32, 8),
    src: [Field(64, 8), Field(55, 8), Field(0, 7), NO],
    offset: Field(72, 24),
    cache: [bit(52), bit(53), bit(54), bit(50), bit(51)],
    has_vgpr_address: bit(49),
    ..PLAIN
};

const BUFFER: Memory = Memory {
    dst: Field(40, 8),
    src: [Field(32, 8), Field(40, 8), Field(48, 5), Field(56, 8)],
    offset: Field(0, 12),
    ..PLAIN
};
const BUFFER_CDNA: Memory = Memory {
    cache: [bit(14), bit(17), NO, NO, bit(15)],
    flags: [bit(12), bit(13), bit(16), NO, NO],
    agpr: bit(55),
    ..BUFFER
};
const BUFFER_GCN: Memory = Memory { cache: [bit(14), bit(17), NO, NO, NO], flags: BUFFER_RDNA2.flags, ..BUFFER };
const BUFFER_RDNA2: Memory =
    Memory { cache: [bit(14), bit(54), bit(15), NO, NO], flags: [bit(12), bit(13), bit(16), NO, bit(55)], ..BUFFER };
const BUFFER_RDNA3: Memory =
    Memory { cache: [bit(14), bit(12), bit(13), NO, NO], flags: [bit(54), bit(55), NO, NO, bit(53)], ..BUFFER };
const BUFFER_RDNA4: Memory = Memory {
    // The format field, which only typed accesses use, is 1.
    fixed: 1 << 23,
    src: [Field(64, 8), Field(32, 8), Field(41, 9), Field(0, 7)],
    flags: [bit(62), bit(63), NO, NO, bit(22)],
    has_vgpr_address: NO,
    ..FLAT_RDNA4
};

const SMEM_CDNA5: Memory = Memory { non_volatile: bit(20), scale_offset: bit(56), ..SMEM_RDNA4 };
const FLAT_CDNA5: Memory = Memory { non_volatile: bit(7), scale_offset: bit(48), ..FLAT_RDNA4 };
const BUFFER_CDNA5: Memory = Memory { non_volatile: bit(7), ..BUFFER_RDNA4 };
const TENSOR: Memory = Memory {
    dwords: 3,
    // A fifth group is `null`.
    fixed: 124 << 24,
    src: [Field(64, 8), Field(72, 8), Field(80, 8), Field(88, 8)],
    cache: FLAT_RDNA4.cache,
    non_volatile: bit(7),
    ..PLAIN
};

#[inline]
pub(crate) fn memory(format: Format, family: Family) -> &'static Memory {
    if format == Format::Tensor {
        return &TENSOR;
    }
    let [scalar, ds, buffer, flat] = match family {
        Gcn5 | Cdna1 => &[&SMEM_CDNA, &DS_GCN, &BUFFER_GCN, &FLAT_GCN],
        Cdna2 => &[&SMEM_CDNA, &DS_CDNA, &BUFFER_CDNA, &FLAT_CDNA2],
        Cdna3 | Cdna4 => &[&SMEM_CDNA, &DS_CDNA, &BUFFER_CDNA, &FLAT_CDNA3],
        Rdna1 | Rdna2 => &[&SMEM_RDNA2, &DS_RDNA2, &BUFFER_RDNA2, &FLAT_RDNA2],
        Rdna3 => &[&SMEM_RDNA3, &DS_RDNA2, &BUFFER_RDNA3, &FLAT_RDNA3],
        Rdna4 => &[&SMEM_RDNA4, &DS, &BUFFER_RDNA4, &FLAT_RDNA4],
        Cdna5 => &[&SMEM_CDNA5, &DS, &BUFFER_CDNA5, &FLAT_CDNA5],
    };
    match format {
        Format::Smem => scalar,
        Format::Ds => ds,
        Format::Buffer => buffer,
        _ => flat,
    }
}
