//! One subtarget's view of the table: which operations and forms it has.

use std::ops::RangeInclusive;

use wavelift_target::architecture::Encoding;
use wavelift_target::{Features, Subtarget};

use crate::table::{ENTRIES, Entry, Family};
use crate::{Accepts, Class, Control, Flags, Form, Format, Inst, MfmaTiming, Op, OpInfo, Operand, Traits, Type};

/// The instruction set of one subtarget.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    subtarget: Subtarget,
    encoding: &'static Encoding,
    /// The encoding's family, at hand for every look-up in the tables.
    pub(crate) family: Family,
}

impl Isa {
    /// The instruction set of `subtarget`, whose processor must be supported.
    #[inline]
    pub fn new(subtarget: Subtarget) -> Self {
        let encoding = &subtarget.architecture().encoding;
        Self { subtarget, encoding, family: encoding.family }
    }

    /// Its rules of operands and syntax.
    #[inline]
    pub fn encoding(self) -> &'static Encoding {
        self.encoding
    }

    /// The subtarget that this describes.
    #[inline]
    pub fn subtarget(self) -> Subtarget {
        self.subtarget
    }

    #[inline]
    pub(crate) fn entry(self, op: Op) -> Entry {
        ENTRIES[self.family as usize][op as usize]
    }

    /// Whether a 16-bit operand can be either half of a VGPR.
    #[inline]
    pub(crate) fn addresses_halves(self) -> bool {
        self.subtarget.has(Features::TRUE16)
    }

    /// `op` as this processor defines it.
    #[inline]
    pub fn info(self, op: Op) -> &'static OpInfo {
        self.entry(op).info()
    }

    /// This processor's spelling of `op`, without an encoding suffix.
    pub fn mnemonic(self, op: Op) -> &'static str {
        self.entry(op).mnemonic()
    }

    /// Whether the processor has `op` in any form.
    #[inline]
    pub fn has(self, op: Op) -> bool {
        let entry = self.entry(op);
        let has_feature = |bit: u8| self.subtarget.features.has_number(bit);
        entry.opcode != u16::MAX && entry.info().needs.is_none_or(has_feature)
    }

    /// Whether the processor has `op` in `form`. A few VALU operations, such as `v_readfirstlane_b32`, `v_fmaak_f32`
    /// and `v_swap_b32`, are only [`Form::Short`].
    #[inline]
    pub fn has_form(self, op: Op, form: Form) -> bool {
        let info = self.info(op);
        let dual = |halves: u8| {
            info.dual_halves & halves != 0 && self.subtarget.has(Features::VOPD) && self.subtarget.wave.lanes() == 32
        };
        self.has(op)
            && match form {
                Form::Full => !info.is(Traits::SHORT_ONLY) && info.format != Format::Vopd,
                Form::Short => matches!(info.format, Format::Vop1 | Format::Vop2 | Format::Vopc),
                Form::DualX => dual(0b0101),
                Form::DualY => dual(0b1010),
            }
    }

    /// Whether `op` can be the half `form` of a dual pair in VOPD3, or else in VOPD.
    pub fn has_dual_half(self, op: Op, form: Form, is_vopd3: bool) -> bool {
        let bit = 2 * u8::from(is_vopd3) + u8::from(form == Form::DualY);
        self.has_form(op, form) && self.info(op).dual_halves >> bit & 1 != 0
    }

    /// Whether `op` takes a literal of 64 bits in `form`.
    pub fn has_literal64(self, op: Op, form: Form) -> bool {
        let is_scalar = matches!(self.info(op).format, Format::Sop1 | Format::Sop2 | Format::Sopc);
        self.subtarget.has(Features::LITERAL64) && (form == Form::Short || is_scalar)
    }

    /// Whether `op` takes DPP in `form`. With a 64-bit operand the only control is `row_newbcast`.
    pub fn has_dpp(self, op: Op, form: Form) -> bool {
        let info = self.info(op);
        let wide = [info.dst[0], info.src[0]].iter().any(|slot| slot.ty != Type::Mask && slot.ty.constant_bits() == 64);
        let any_format = self.encoding.has_dpp_in_all_formats;
        self.has_form(op, form)
            && info.is(Traits::DPP)
            && self.subtarget.has(Features::DPP)
            && (!wide || self.subtarget.has(Features::DPP_64BIT))
            && match form {
                Form::Short => any_format || info.format != Format::Vopc,
                Form::Full => any_format,
                Form::DualX | Form::DualY => false,
            }
    }

    /// Whether `op` takes SDWA, which goes with [`Form::Short`].
    pub fn has_sdwa(self, op: Op) -> bool {
        self.has(op) && self.info(op).is(Traits::SDWA) && self.subtarget.has(Features::SDWA)
    }

    /// Whether every supported LLVM's syntax for this processor names the halves of a VGPR, as in `v1.h`.
    pub fn names_halves(self) -> bool {
        self.encoding.names_halves
    }

    /// Whether `op` has no spelling but with the halves of VGPRs named.
    pub fn always_names_halves(self, op: Op) -> bool {
        self.names_halves() || matches!(op, Op::V_MOV_B16 | Op::V_SWAP_B16)
    }

    /// The bits of `op_sel` that `op` takes in [`Form::Full`].
    pub fn op_sel_bits(self, op: Op) -> u8 {
        let info = self.info(op);
        let halves = (0..3).map(|index| u8::from(info.src[index].ty.is_16_bit()) << index).sum::<u8>()
            | u8::from(info.dst[0].ty.is_16_bit()) << 3;
        match info.format {
            Format::Vop3p if info.is(Traits::OP_SEL) => info.packed_sources(),
            Format::Vop3p if info.is(Traits::INDEX_KEY) => 3,
            Format::WmmaScale => 0,
            Format::Vop3p => 0,
            _ if info.is(Traits::SWAP) || info.format == Format::MfmaScale => 3,
            // LLVM takes a bit for the seed of a stochastic conversion too.
            _ if info.traits.contains(Traits::BYTE_SEL | Traits::OP_SEL) => info.byte_sel_bits() | self.op_sel_list(op),
            _ if info.is(Traits::BYTE_SEL) => info.byte_sel_bits() | halves,
            _ if info.is(Traits::OP_SEL) => self.op_sel_list(op),
            _ if self.addresses_halves() && info.src[0].accepts.contains(Accepts::VGPR) => halves,
            _ => 0,
        }
    }

    /// The bits of `op_sel` that a VOP3 instruction lists in `op_sel:[..]`: its sources, then its destination.
    pub(crate) fn op_sel_list(self, op: Op) -> u8 {
        let info = self.info(op);
        match info.op_sel_count {
            4 => 0b1111,
            3 => 0b1011,
            // The lane permutations have two controls there.
            2 if info.src[1].exists() => 0b0011,
            2 => 0b1001,
            _ if !self.addresses_halves() || info.src[2].ty == Type::Mask => 0,
            _ => info.packed_sources() | u8::from(info.dst[0].exists()) << 3,
        }
    }

    /// How many scalar registers and literals one VALU instruction of `op` may read.
    #[inline]
    pub fn constant_bus_limit(self, op: Op) -> u8 {
        if self.info(op).is(Traits::SHIFT64) { 1 } else { self.encoding.constant_bus_limit }
    }

    /// Where `inst` runs and for how long, if it is an MFMA of this processor.
    pub fn mfma_timing(self, inst: &Inst) -> Option<MfmaTiming> {
        self.mfma_timing_of(inst.op, inst.mods.control)
    }

    /// The same for an instruction that has no registers yet.
    pub fn mfma_timing_of(self, op: Op, control: Control) -> Option<MfmaTiming> {
        let timing = (*op.mfma_timings()?.get(self.family.column() as usize)?)?;
        // Formats 0 and 1 have 8 bits, and take twice as long as the narrower ones.
        let are_narrow = matches!(control, Control::Matrix { cbsz: 2.., blgp: 2.., .. });
        let is_slow = self.info(op).is(Traits::ANY_FORMAT) && !are_narrow;
        Some(MfmaTiming { passes: timing.passes << u8::from(is_slow), ..timing })
    }

    /// The byte offsets that the memory operation `op` can encode; for a two-address DS operation, both fields at once.
    pub fn offset_range(self, op: Op) -> RangeInclusive<i32> {
        let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let unsigned = |bits: u32| 0..=(1 << bits) - 1;
        let (info, bits) = (self.info(op), &self.encoding.offset_bits);
        match info.class {
            // An offset into a buffer is never negative.
            Class::Smem if info.src[0].dwords(self.subtarget.wave) == 4 => unsigned(bits.scalar - 1),
            Class::Smem => signed(bits.scalar),
            Class::Ds => unsigned(16),
            Class::Flat if !bits.flat_is_signed => unsigned(bits.global - 1),
            Class::Flat | Class::Global | Class::Scratch => signed(bits.global),
            Class::Buffer => unsigned(bits.buffer),
            Class::Salu | Class::Sopp | Class::Valu | Class::Tensor => 0..=0,
        }
    }

    /// Whether `inst` has an offset in a register that [`Flags::SCALE_OFFSET`] can apply to.
    pub fn can_scale_offset(self, inst: &Inst) -> bool {
        let (info, has) = (self.info(inst.op), |index: usize| inst.src[index] != Operand::None);
        self.subtarget.has(Features::SCALE_OFFSET)
            && match info.class {
                Class::Smem => info.is(Traits::LOAD) && info.src[0].dwords(self.subtarget.wave) == 2,
                Class::Flat | Class::Global => has(0) && has(2),
                Class::Scratch => has(0),
                _ => false,
            }
    }

    /// The number of registers in `inst.src[index]`, allowing for the addressing mode and the matrix format.
    #[inline]
    pub fn src_dwords(self, inst: &Inst, index: usize) -> u8 {
        let info = self.info(inst.op);
        let usual = info.src[index].dwords(self.subtarget.wave);
        match (info.class, index, inst.mods.control) {
            (Class::Global | Class::Flat, 0, _) if usual != 0 && inst.src[2] != Operand::None => 1,
            (Class::Buffer, 0, _) => (inst.mods.flags & (Flags::OFFEN | Flags::IDXEN)).bits().count_ones() as u8,
            (Class::Valu, 0 | 1, Control::Matrix { cbsz, blgp, .. }) if info.is(Traits::ANY_FORMAT) => {
                match [cbsz, blgp][index] {
                    2 | 3 => 6,
                    4 => 4,
                    _ => 8,
                }
            }
            (Class::Valu, 0 | 1, Control::Wmma(control)) if info.is(Traits::ANY_FORMAT) => match control.formats[index]
            {
                2 | 3 => 12,
                4 => 8,
                _ => 16,
            },
            _ => usual,
        }
    }

    /// The number of registers in `inst.dst[index]`.
    #[inline]
    pub fn dst_dwords(self, inst: &Inst, index: usize) -> u8 {
        self.info(inst.op).dst[index].dwords(self.subtarget.wave) + u8::from(inst.mods.flags.contains(Flags::TFE))
    }
}
