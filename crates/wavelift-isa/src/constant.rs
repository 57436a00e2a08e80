//! Inline constants and literals: which values they can have at each type.

use wavelift_target::Features;

use crate::{Format, Isa, Modifiers, Op, OpInfo, Operand, Slot, Traits, Type};

/// The source code of the first floating-point inline constant.
pub(crate) const FIRST_FLOAT: u8 = 240;

// 0.5, -0.5, 1, -1, 2, -2, 4, -4 and 1/(2 pi).
const F16: [u64; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
const BF16: [u64; 9] = [0x3f00, 0xbf00, 0x3f80, 0xbf80, 0x4000, 0xc000, 0x4080, 0xc080, 0x3e22];
const F32: [u64; 9] = [
    0x3f00_0000,
    0xbf00_0000,
    0x3f80_0000,
    0xbf80_0000,
    0x4000_0000,
    0xc000_0000,
    0x4080_0000,
    0xc080_0000,
    0x3e22_f983,
];
const F64: [u64; 9] = [
    0x3fe0 << 48,
    0xbfe0 << 48,
    0x3ff0 << 48,
    0xbff0 << 48,
    0x4000 << 48,
    0xc000 << 48,
    0x4010 << 48,
    0xc010 << 48,
    0x3fc4_5f30_6dc9_c882,
];

impl Type {
    /// The width of a constant. A lane mask counts as 64 bits; a packed 32-bit operand gets one element.
    pub(crate) const fn constant_bits(self) -> u32 {
        match self {
            Self::B16 | Self::F16 | Self::Bf16 => 16,
            Self::B64 | Self::I64 | Self::F64 | Self::Mask => 64,
            _ => 32,
        }
    }

    const fn truncate(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.constant_bits()))
    }

    /// The floating-point inline constants. 16-bit integer operations get those of f32.
    const fn floats(self) -> &'static [u64; 9] {
        match self {
            Self::F16 | Self::PackedF16 => &F16,
            Self::Bf16 | Self::PackedBf16 => &BF16,
            Self::B64 | Self::I64 | Self::F64 | Self::Mask => &F64,
            _ => &F32,
        }
    }
}

impl Operand {
    /// The inline constant for an integer from -16 to 64, which is the same at every type.
    #[inline]
    pub const fn int(value: i64) -> Option<Self> {
        match value {
            0..=64 => Some(Self::Inline(128 + value as u8)),
            -16..0 => Some(Self::Inline((192 - value) as u8)),
            _ => None,
        }
    }

    /// The inline constant that an operand of type `ty` reads as `bits`, of which those beyond the type are ignored.
    ///
    /// For packed 16-bit types `bits` is the whole register before `op_sel` applies, so 1.0 is `0x0000_3c00`. For
    /// packed 32-bit types it is the low element.
    #[inline]
    pub fn inline(bits: u64, ty: Type) -> Option<Self> {
        let unused = 64 - ty.constant_bits();
        Self::int((bits << unused) as i64 >> unused).or_else(|| {
            let index = ty.floats().iter().position(|&float| float == ty.truncate(bits))?;
            Some(Self::Inline(FIRST_FLOAT + index as u8))
        })
    }

    /// The [`Inst::literal`](crate::Inst::literal) that an operand of type `ty` reads as `bits`, if there is one.
    #[inline]
    pub fn literal(bits: u64, ty: Type) -> Option<u32> {
        match ty {
            Type::F64 => (bits as u32 == 0).then_some((bits >> 32) as u32),
            Type::B64 | Type::Mask => u32::try_from(bits).ok(),
            // The manuals have these sign-extended and LLVM zero-extended, so only values on which both agree are used.
            Type::I64 => (bits >> 31 == 0).then_some(bits as u32),
            _ => Some(ty.truncate(bits) as u32),
        }
    }

    /// The bits that an operand of type `ty` reads from this constant, zero-extended, given the instruction's literal.
    #[inline]
    pub fn value(self, literal: u32, ty: Type) -> Option<u64> {
        let bits = match (self, ty) {
            (Self::Inline(code @ 128..=192), _) => u64::from(code - 128),
            (Self::Inline(code @ 193..=208), _) => (192 - i64::from(code)) as u64,
            (Self::Inline(code @ 240..=248), _) => ty.floats()[usize::from(code - FIRST_FLOAT)],
            (Self::Literal, Type::F64) => u64::from(literal) << 32,
            (Self::Literal, Type::I64) => i64::from(literal as i32) as u64,
            (Self::Literal, _) => u64::from(literal),
            _ => return None,
        };
        Some(ty.truncate(bits))
    }
}

impl Isa {
    /// Whether `op` reads an inline constant in source `index` in both halves, and not only in the low one.
    ///
    /// The dot products are in 7.2.1 and 7.5.1 of the RDNA 3 manual. `v_pk_fmac_f16` was measured, and LLVM 24 agrees.
    pub fn repeats_inline(self, op: Op, index: usize) -> bool {
        use Op::*;
        let is_dot =
            matches!(op, V_DOT2_F16_F16 | V_DOT2_BF16_BF16 | V_DOT2_F32_BF16 | V_DOT2C_F32_F16 | V_DOT2C_F32_BF16);
        self.subtarget().has(Features::DOT_INLINE_CONSTANT_BUG) && index < 2 && (is_dot || op == V_PK_FMAC_F16)
    }
}

impl OpInfo {
    /// Whether LLVM makes an inline constant of `bits` in source `index`, where the manuals give that another value.
    ///
    /// Such a constant is safe only in a register: LLVM's assembler and MIR would turn a literal into an inline one.
    #[inline]
    pub fn is_disputed_constant(&self, index: usize, bits: u64, mods: &Modifiers) -> bool {
        let Some(&Slot { ty, .. }) = self.src.get(index) else { return false };
        let is_factor = self.is(Traits::DOT) && index < 2;
        let is_disputed = match ty {
            // Floats of eight bits take no inline constant at all.
            Type::B32 => is_factor && self.dst[0].ty == Type::F32,
            // The manuals put a bfloat in the high half, and LLVM in the low one.
            Type::Bf16 | Type::PackedBf16 => bits != 0,
            // Without a select, or in a dot product, the constant may be repeated or be an f32.
            Type::PackedF16 | Type::PackedB16 if is_factor || self.format != Format::Vop3p => bits != 0,
            // LLVM extends the sign of an integer into the high half, and the manuals do not.
            Type::PackedF16 | Type::PackedB16 => bits >> 16 != 0 && (mods.op_sel | mods.op_sel_hi) >> index & 1 == 1,
            _ => false,
        };
        is_disputed && Operand::inline(bits, ty).is_some()
    }

    /// The inline constant that the assembler makes of `bits` written as an integer.
    pub(crate) fn inline_for_integer(&self, bits: u64, ty: Type) -> Option<Operand> {
        let is_float = |operand: &Operand| matches!(operand, Operand::Inline(FIRST_FLOAT..));
        Operand::inline(bits, ty).filter(|operand| !(self.is(Traits::KEEPS_LITERAL) && is_float(operand)))
    }
}
