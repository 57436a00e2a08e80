//! One machine instruction, in a form that is the same for every generation and encoding.

use std::ops::Deref;

use crate::{Op, Traits};

/// One 32-bit register. The numbering is the same on every processor; the encoder translates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bank {
    /// One value for the wave: SGPRs and the special registers.
    Scalar,
    /// One value for each lane: VGPRs.
    Vector,
    /// One value for each lane, beside the matrix cores: AGPRs.
    Accumulator,
}

#[allow(missing_docs, reason = "the names are the ISA's")]
impl Reg {
    pub const VCC_LO: Self = Self(106);
    pub const VCC_HI: Self = Self(107);
    pub const TTMP0: Self = Self(108);
    pub const M0: Self = Self(124);
    pub const NULL: Self = Self(125);
    pub const EXEC_LO: Self = Self(126);
    pub const EXEC_HI: Self = Self(127);
    pub const FLAT_SCRATCH_LO: Self = Self(128);
    pub const FLAT_SCRATCH_HI: Self = Self(129);
    pub const XNACK_MASK_LO: Self = Self(130);
    pub const XNACK_MASK_HI: Self = Self(131);
    pub const FLAT_SCRATCH_BASE_LO: Self = Self(230);
    pub const FLAT_SCRATCH_BASE_HI: Self = Self(231);
    pub const SHARED_BASE: Self = Self(235);
    pub const SHARED_LIMIT: Self = Self(236);
    pub const PRIVATE_BASE: Self = Self(237);
    pub const PRIVATE_LIMIT: Self = Self(238);
    pub const POPS_EXITING_WAVE_ID: Self = Self(239);
    pub const VCCZ: Self = Self(251);
    pub const EXECZ: Self = Self(252);
    pub const SCC: Self = Self(253);
    /// The dword of LDS that M0 points to.
    pub const LDS_DIRECT: Self = Self(254);
}

impl Reg {
    /// One more than the greatest register number.
    pub const COUNT: usize = 1536;

    /// The first register of each bank: 256 scalar numbers, 1,024 VGPRs, then 256 AGPRs.
    const FIRSTS: [u16; 3] = [0, 256, 1280];

    /// Register `index` of `bank`.
    #[inline]
    pub const fn in_bank(bank: Bank, index: u16) -> Self {
        Self(Self::FIRSTS[bank as usize] + index)
    }

    /// `s<index>`.
    pub const fn sgpr(index: u16) -> Self {
        Self(index)
    }

    /// `v<index>`.
    pub const fn vgpr(index: u16) -> Self {
        Self::in_bank(Bank::Vector, index)
    }

    /// `a<index>`.
    pub const fn agpr(index: u16) -> Self {
        Self::in_bank(Bank::Accumulator, index)
    }

    /// The register file that holds this register.
    #[inline]
    pub const fn bank(self) -> Bank {
        match (self.0 >= Self::FIRSTS[1]) as u8 + (self.0 >= Self::FIRSTS[2]) as u8 {
            0 => Bank::Scalar,
            1 => Bank::Vector,
            _ => Bank::Accumulator,
        }
    }

    /// The position within the register file.
    #[inline]
    pub const fn index(self) -> u16 {
        self.0 - Self::FIRSTS[self.bank() as usize]
    }

    /// The register `count` places further on.
    pub const fn plus(self, count: u16) -> Self {
        Self(self.0 + count)
    }
}

/// A source or destination.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The slot is unused, or `off`.
    #[default]
    None,
    /// This many consecutive registers.
    Reg(Reg, u8),
    /// An inline constant, by its hardware source code (128 to 208, 240 to 248).
    Inline(u8),
    /// [`Inst::literal`].
    Literal,
}

/// Which of an operation's encodings an instruction uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Form {
    /// The only encoding of a scalar or memory operation, or VOP3 or VOP3P for a vector one.
    #[default]
    Full,
    /// VOP1, VOP2 or VOPC.
    Short,
    /// The first half of a VOPD pair. The next instruction is the second, and both read before either writes.
    DualX,
    /// The second half of a VOPD pair.
    DualY,
}

/// A control word that only some instructions carry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the ISA's, with its values")]
pub enum Control {
    #[default]
    None,
    Dpp16 {
        ctrl: u16,
        row_mask: u8,
        bank_mask: u8,
        bound_ctrl: bool,
        fetch_inactive: bool,
    },
    Dpp8 {
        selects: u32,
        fetch_inactive: bool,
    },
    Sdwa {
        dst_sel: u8,
        dst_unused: u8,
        src_sel: [u8; 2],
        sext: [bool; 2],
    },
    Matrix {
        cbsz: u8,
        abid: u8,
        blgp: u8,
    },
    /// Those of a WMMA, unless they are all zero.
    Wmma(WmmaControl),
    /// The literal has 64 bits, of which [`Inst::literal`] is the low half.
    Literal64 {
        high: u32,
    },
    /// Both halves of a dual pair have this if it is in the encoding with three sources.
    Vopd3,
}

/// The controls of CDNA 5's matrix products, for the first factor and for the second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct WmmaControl {
    /// Fp8, bf8, fp6, bf6 or fp4, from 0.
    pub formats: [u8; 2],
    /// E8M0, E5M3 or E4M3, from 0.
    pub scale_formats: [u8; 2],
    /// A bit for each whose scales are in the upper 16 lanes.
    pub upper_scales: u8,
    /// A bit for each that the next product uses again.
    pub reuse: u8,
}

impl From<WmmaControl> for Control {
    fn from(control: WmmaControl) -> Self {
        if control == WmmaControl::default() { Self::None } else { Self::Wmma(control) }
    }
}

impl Control {
    /// Whether there is no control word.
    #[inline]
    pub const fn is_none(self) -> bool {
        matches!(self, Self::None)
    }

    /// The controls of a WMMA that has this.
    pub fn of_wmma(self) -> WmmaControl {
        if let Self::Wmma(control) = self { control } else { WmmaControl::default() }
    }
}

bitflags::bitflags! {
    /// One-bit modifiers.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// Saturate the result.
        const CLAMP = 1;
        /// A buffer address has an offset in a VGPR.
        const OFFEN = 2;
        /// A buffer address has an index in a VGPR.
        const IDXEN = 4;
        /// A buffer load writes to LDS.
        const LDS = 8;
        /// A DS instruction works on GDS.
        const GDS = 16;
        /// Texture fail enable.
        const TFE = 32;
        /// A GFX9 scalar access with an SGPR offset encodes its constant offset even though that is zero.
        const ZERO_OFFSET = 64;
        /// The register that is added to a base counts elements of the size of the access.
        const SCALE_OFFSET = 128;
    }
}

/// Everything about an instruction but its operation and operands. In the masks, bit `n` is for source `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Modifiers {
    /// A memory offset in bytes (`offset0 | offset1 << 8` for two-address DS instructions), or a 16-bit immediate.
    pub imm: i32,
    /// DPP, SDWA or matrix controls.
    pub control: Control,
    /// Negated sources; `neg_lo` in VOP3P.
    pub neg: u8,
    /// Sources whose absolute value is taken; `neg_hi` in VOP3P.
    pub abs: u8,
    /// Sources read from their high half, in any form; bit 3 is the destination.
    pub op_sel: u8,
    /// VOP3P's `op_sel_hi`.
    pub op_sel_hi: u8,
    /// The output modifier.
    pub omod: u8,
    /// LLVM's `cpol`: glc or sc0 is 1, slc or nt 2, dlc 4, scc or sc1 16; from GFX12, `th | scope << 3 | nv << 5`.
    pub cache: u8,
    /// One-bit modifiers.
    pub flags: Flags,
}

impl Modifiers {
    /// Whether they equal the default, which is quicker to ask this way.
    #[inline]
    pub const fn are_default(&self) -> bool {
        let Self { imm, control, neg, abs, op_sel, op_sel_hi, omod, cache, flags } = *self;
        imm == 0 && control.is_none() && neg | abs | op_sel | op_sel_hi | omod | cache | flags.bits() == 0
    }
}

/// A machine instruction.
///
/// Operands have the same slots in every form, and those that an encoding implies are filled in: a short `v_cmp` has
/// VCC as `dst[0]`, a short `v_cndmask` has it as `src[2]`, `v_fmac` has its destination again as `src[2]`. Only SCC,
/// EXEC, M0 and the VCC of `v_div_fmas` and `s_cbranch_vcc*` stay implicit.
///
/// | kind | `dst` | `src` |
/// | --- | --- | --- |
/// | ALU | result, carry mask | in assembly order |
/// | scalar memory | data | base, SGPR offset, stored data |
/// | DS | data | address, data 0, data 1 |
/// | flat, global, scratch | data | VGPR address, stored data, SGPR address |
/// | buffer | data | VGPR address, stored data, resource, SGPR offset |
/// | tensor | | the groups of the descriptor, two or four |
///
/// An atomic returns a value exactly if it has a destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    /// The operation.
    pub op: Op,
    /// Its encoding.
    pub form: Form,
    /// What it writes.
    pub dst: [Operand; 2],
    /// What it reads.
    pub src: [Operand; 5],
    /// The value of every [`Operand::Literal`].
    pub literal: u32,
    /// The modifiers.
    pub mods: Modifiers,
}

impl Inst {
    /// `op` in [`Form::Full`], with no operands and with the modifiers that change nothing.
    #[inline]
    pub fn new(op: Op) -> Self {
        let mods = Modifiers { op_sel_hi: op.info().default_op_sel_hi(), ..Modifiers::default() };
        Self { op, form: Form::Full, dst: [Operand::None; 2], src: [Operand::None; 5], literal: 0, mods }
    }

    /// Whether its first source, the only one that can be, is `src_lds_direct`.
    #[inline]
    pub fn reads_lds_directly(&self) -> bool {
        matches!(self.src[0], Operand::Reg(Reg::LDS_DIRECT, _))
    }

    /// The value of its literal, if that has 64 bits.
    #[inline]
    pub fn literal64(&self) -> Option<u64> {
        let Control::Literal64 { high } = self.mods.control else { return None };
        Some(u64::from(high) << 32 | u64::from(self.literal))
    }

    /// Gives it a literal of 64 bits.
    pub fn set_literal64(&mut self, value: u64) {
        (self.literal, self.mods.control) = (value as u32, Control::Literal64 { high: (value >> 32) as u32 });
    }

    /// Exchanges sources 0 and 1 and their modifiers, changing to the twin operation if need be. Returns whether the
    /// operation allows it; the new order may still break a rule of the form.
    pub fn commute(&mut self) -> bool {
        let info = self.op.info();
        let op = if info.is(Traits::COMMUTATIVE) { Some(self.op) } else { info.twin };
        let (Some(op), Control::None) = (op, self.mods.control) else { return false };
        self.op = op;
        self.src.swap(0, 1);
        let mods = &mut self.mods;
        for mask in [&mut mods.neg, &mut mods.abs, &mut mods.op_sel, &mut mods.op_sel_hi] {
            *mask = *mask & !3 | (*mask & 1) << 1 | *mask >> 1 & 1;
        }
        true
    }
}

/// One instruction, or a dual pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    /// The instruction, or the X half.
    pub first: Inst,
    /// The Y half.
    pub second: Option<Inst>,
    /// The number of bytes.
    pub size: usize,
}

impl Decoded {
    /// The one or two instructions, as a slice.
    pub fn insts(&self) -> impl Deref<Target = [Inst]> + use<> {
        struct Pair([Inst; 2], usize);
        impl Deref for Pair {
            type Target = [Inst];
            fn deref(&self) -> &[Inst] {
                &self.0[..self.1]
            }
        }
        Pair([self.first, self.second.unwrap_or(self.first)], 1 + usize::from(self.second.is_some()))
    }
}
