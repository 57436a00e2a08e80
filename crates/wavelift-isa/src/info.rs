//! What the table says about an operation: its operands and its traits.

use wavelift_target::WaveSize;

use crate::Op;

/// The unit that executes an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Scalar ALU: SOP1, SOP2, SOPK and SOPC.
    Salu,
    /// Program control: SOPP.
    Sopp,
    /// Scalar memory.
    Smem,
    /// Vector ALU, matrix operations included.
    Valu,
    /// LDS and GDS.
    Ds,
    /// Memory through a generic address.
    Flat,
    /// Global memory.
    Global,
    /// Private memory.
    Scratch,
    /// Memory through a buffer resource.
    Buffer,
    /// A tile between memory and LDS, as a descriptor in SGPRs says.
    Tensor,
}

/// An operation's shortest encoding. VOP1, VOP2 and VOPC also have a VOP3 form unless they are [`Traits::SHORT_ONLY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the ISA's")]
pub enum Format {
    Sop1,
    Sop2,
    Sopk,
    Sopc,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    /// Exists only as half of a dual pair.
    Vopd,
    /// `v_mfma_ld_scale_b32` and an MFMA, as one instruction.
    MfmaScale,
    /// A load of scales and a WMMA, as one instruction. Bit 8 of the opcode is set for blocks of 16.
    WmmaScale,
    Tensor,
    Ds,
    Flat,
    Global,
    Scratch,
    Buffer,
}

impl Format {
    pub(crate) const fn class(self) -> Class {
        match self {
            Self::Sop1 | Self::Sop2 | Self::Sopk | Self::Sopc => Class::Salu,
            Self::Sopp => Class::Sopp,
            Self::Smem => Class::Smem,
            Self::Vop1 | Self::Vop2 | Self::Vopc | Self::Vop3 | Self::Vop3p | Self::Vopd => Class::Valu,
            Self::MfmaScale | Self::WmmaScale => Class::Valu,
            Self::Tensor => Class::Tensor,
            Self::Ds => Class::Ds,
            Self::Flat => Class::Flat,
            Self::Global => Class::Global,
            Self::Scratch => Class::Scratch,
            Self::Buffer => Class::Buffer,
        }
    }
}

/// The type of an operand, or of each element of a wider one. It decides what a constant means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// There is no operand.
    None,
    /// A 16-bit integer.
    B16,
    /// A half.
    F16,
    /// A bfloat.
    Bf16,
    /// A 32-bit integer, or untyped data.
    B32,
    /// A float.
    F32,
    /// A 64-bit integer whose literal is zero-extended.
    B64,
    /// A 64-bit integer whose literal is sign-extended.
    I64,
    /// A double, whose literal is the high half.
    F64,
    /// Two 16-bit integers.
    PackedB16,
    /// Two halves.
    PackedF16,
    /// Two bfloats.
    PackedBf16,
    /// Two 32-bit integers.
    PackedB32,
    /// Two floats.
    PackedF32,
    /// A bit for each lane.
    Mask,
}

impl Type {
    /// Whether a value is half a register.
    pub const fn is_16_bit(self) -> bool {
        matches!(self, Self::B16 | Self::F16 | Self::Bf16)
    }

    /// Whether a value is a floating-point number, or two.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
            || matches!(self, Self::PackedF16 | Self::PackedBf16 | Self::PackedF32)
    }
}

bitflags::bitflags! {
    /// What an operand may be in the operation's most general form. The form and the processor narrow this.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Accepts: u8 {
        /// A scalar register.
        const SGPR = 1;
        /// A VGPR.
        const VGPR = 2;
        /// An AGPR, where the processor has them.
        const AGPR = 4;
        /// An inline constant.
        const INLINE = 8;
        /// A literal, where the encoding has room for one.
        const LITERAL = 16;
        /// The neg and abs modifiers of VOP3, DPP and SDWA. VOP3P has [`Traits::NEG`] instead.
        const NEG_ABS = 32;
    }
}

/// One operand position of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The type of the value.
    pub ty: Type,
    /// What may stand here.
    pub accepts: Accepts,
    dwords: u8,
    halved_in_wave64: bool,
}

impl Slot {
    pub(crate) const NONE: Self = Self::new(Type::None, 0, 0, false);

    pub(crate) const fn new(ty: Type, dwords: u8, accepts: u8, halved_in_wave64: bool) -> Self {
        Self { ty, accepts: Accepts::from_bits_retain(accepts), dwords, halved_in_wave64 }
    }

    /// Whether the operation has this operand.
    #[inline]
    pub const fn exists(self) -> bool {
        self.dwords != 0
    }

    /// The usual number of registers. [`Isa::src_dwords`](crate::Isa::src_dwords) knows the few that depend on the
    /// rest of the instruction.
    #[inline]
    pub const fn dwords(self, wave: WaveSize) -> u8 {
        match (self.ty, wave) {
            (Type::Mask, _) => wave.mask_dwords(),
            (_, WaveSize::Wave64) if self.halved_in_wave64 => self.dwords / 2,
            _ => self.dwords,
        }
    }
}

/// What [`Modifiers::imm`](crate::Modifiers::imm) means to an ALU or control operation, and so how it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    /// Nothing, or a memory offset.
    None,
    /// A number, written in decimal up to 64.
    Int,
    /// A number, written in hexadecimal.
    Hex,
    /// A number that the hardware sign-extends. The decoder does too.
    Signed,
    /// A number that is left out when it is zero.
    Optional,
    /// A signed distance in dwords from the end of the instruction.
    Branch,
    /// A field of a hardware register.
    Hwreg,
    /// A message.
    Sendmsg,
    /// The counters of `s_waitcnt`.
    Waitcnt,
    /// The counters of `s_waitcnt_depctr`.
    Depctr,
    /// The dependencies of `s_delay_alu`.
    Delay,
    /// The operands that VGPR indexing applies to.
    GprIdx,
    /// A microcode version.
    Version,
    /// A truth table.
    Bitop3,
    /// Which lanes and bytes of a source hold scales.
    ScaleSel,
}

bitflags::bitflags! {
    /// Facts about an operation.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Traits: u64 {
        /// Reads SCC.
        const READS_SCC = 1 << 0;
        /// Writes SCC.
        const WRITES_SCC = 1 << 1;
        /// Reads VCC without naming it as an operand.
        const READS_VCC = 1 << 2;
        /// Reads EXEC, as all vector operations but `v_readlane` and `v_writelane` do.
        const READS_EXEC = 1 << 3;
        /// Writes EXEC without naming it as an operand.
        const WRITES_EXEC = 1 << 4;
        /// Reads M0 without naming it as an operand, as [`Flags::LDS`](crate::Flags) and `GDS` also do.
        const READS_M0 = 1 << 5;
        /// Writes M0 without naming it as an operand.
        const WRITES_M0 = 1 << 6;
        /// Sources 0 and 1 may change places, along with their modifiers.
        const COMMUTATIVE = 1 << 7;
        /// The destination must not overlap a source, except that a matrix accumulator may be the same registers.
        const EARLY_CLOBBER = 1 << 8;
        /// Exchanges two registers: `src[0]` is `dst[1]` and `src[1]` is `dst[0]`.
        const SWAP = 1 << 9;
        /// Runs on the transcendental unit.
        const TRANSCENDENTAL = 1 << 10;
        /// A comparison. With `WRITES_EXEC`, a `v_cmpx`.
        const COMPARE = 1 << 11;
        /// A CDNA matrix operation.
        const MFMA = 1 << 12;
        /// An RDNA matrix operation.
        const WMMA = 1 << 13;
        /// A matrix operation on a sparse matrix, whose index is `src[2]`.
        const SPARSE = 1 << 14;
        /// A product whose controls choose the formats, and so the sizes, of its matrices.
        const ANY_FORMAT = 1 << 15;
        /// A dot product.
        const DOT = 1 << 16;
        /// `v_fma_mix`: `abs` is the absolute value, and a source is an f32 unless `op_sel_hi` makes it a half. Its
        /// slots have the type that assembly reads constants at, whatever `op_sel_hi` is.
        const MIX = 1 << 17;
        /// May change the program counter.
        const BRANCH = 1 << 18;
        /// Reads memory.
        const LOAD = 1 << 19;
        /// Writes memory.
        const STORE = 1 << 20;
        /// Reads and writes memory in one step.
        const ATOMIC = 1 << 21;
        /// A load to the low half of a register that keeps the other half.
        const D16 = 1 << 22;
        /// A load to, or store from, the high half of a register.
        const D16_HI = 1 << 23;
        /// A DS operation with two offsets.
        const TWO_ADDRESS = 1 << 24;
        /// Always moves data between memory and LDS.
        const LDS_DMA = 1 << 25;
        /// May have [`Flags::LDS`](crate::Flags), where the encoding has the bit.
        const LDS = 1 << 26;
        /// Must have [`Flags::GDS`](crate::Flags).
        const GDS = 1 << 27;
        /// Has no VOP3 form.
        const SHORT_ONLY = 1 << 28;
        /// Takes DPP, within the limits of [`Isa::has_dpp`](crate::Isa::has_dpp).
        const DPP = 1 << 29;
        /// Takes SDWA, where the processor has it.
        const SDWA = 1 << 30;
        /// Takes clamp.
        const CLAMP = 1 << 31;
        /// Takes an output modifier.
        const OMOD = 1 << 32;
        /// Takes `op_sel` even without true 16-bit registers.
        const OP_SEL = 1 << 33;
        /// A VOP3P operation that takes `neg_lo` and `neg_hi`.
        const NEG = 1 << 34;
        /// `op_sel` holds `byte_sel`: a source's in bits 1 and 0, reversed, a destination's in bits 2 and 3.
        const BYTE_SEL = 1 << 35;
        /// `op_sel` holds `index_key`.
        const INDEX_KEY = 1 << 36;
        /// An MFMA that takes `blgp`.
        const BLGP = 1 << 37;
        /// A floating-point constant that is written as its bits stays a literal, as in LLVM.
        const KEEPS_LITERAL = 1 << 38;
        /// SDWA cannot select a part of its destination.
        const WHOLE_DST = 1 << 39;
        /// Its result may depend on the floating-point fields of MODE.
        const READS_MODE = 1 << 40;
        /// May change MODE.
        const WRITES_MODE = 1 << 41;
        /// A lane's result depends on other lanes, or on which are active.
        const CROSSES_LANES = 1 << 42;
        /// A lane's result or address depends on the lane's own number.
        const LANE_INDEX = 1 << 43;
        /// A vector ALU operation that moves data between rows of 16 or 32 lanes.
        const PERMLANE = 1 << 44;
        /// `src[1]` is the number of a lane.
        const SELECTS_LANE = 1 << 45;
        /// Copies one lane to an SGPR.
        const READS_LANE = 1 << 46;
        /// A DS operation that only moves data between active lanes, and touches no memory.
        const SHUFFLE = 1 << 47;
        /// Arrives at a barrier.
        const BARRIER = 1 << 48;
        /// Writes a vector cache back, and is counted as a store.
        const WRITES_BACK = 1 << 49;
        /// Invalidates a vector cache.
        const INVALIDATES = 1 << 50;
        /// A load of less than a dword that extends the sign.
        const SIGN_EXTENDS = 1 << 51;
        /// The two offsets of a DS operation count 64 elements each.
        const STRIDE64 = 1 << 52;
        /// A scalar access to private memory.
        const SCALAR_SCRATCH = 1 << 53;
        /// Sends a message.
        const MESSAGE = 1 << 54;
        /// Writes the field of a hardware register that its immediate names.
        const SETS_HWREG = 1 << 55;
        /// Converts to 8-bit floats, without a scale, into part of its destination.
        const PACKS_FP8 = 1 << 56;
        /// Its result is shifted into a part of its destination, whatever `op_sel` is.
        const WRITES_PART = 1 << 57;
        /// An integer product or sum of differences that RDNA runs at a quarter of the rate.
        const SLOW_MULTIPLY = 1 << 58;
        /// A vector shift of 64 bits by `src[0]`.
        const SHIFT64 = 1 << 59;
        /// Moves data between memory and LDS, or follows such moves, on a counter that only the program waits for.
        /// The global ones have the address in LDS as `src[1]`.
        const ASYNC = 1 << 63;
    }
}

/// An operation's row of the table.
#[derive(Debug)]
pub struct OpInfo {
    /// The unit that executes it.
    pub class: Class,
    /// Its shortest encoding.
    pub format: Format,
    /// The slots of [`Inst::dst`](crate::Inst::dst).
    pub dst: [Slot; 2],
    /// The slots of [`Inst::src`](crate::Inst::src).
    pub src: [Slot; 5],
    /// Facts about it.
    pub traits: Traits,
    /// The source that must be the same registers as `dst[0]`, if there is a `dst[0]`.
    ///
    /// A D16 load has the register's old value as `src[4]`; a buffer or scalar atomic returns its value in its data.
    pub tied: Option<u8>,
    /// The operation that gives the same result with sources 0 and 1 exchanged.
    pub twin: Option<Op>,
    /// How many bytes a lane accesses at each address.
    pub bytes: u8,
    /// Its immediate operand.
    pub immediate: Immediate,
    /// How many entries a VOP3 `op_sel:[..]` has.
    pub(crate) op_sel_count: u8,
    /// Its VOPD opcode.
    pub(crate) dual: Option<u8>,
    /// The halves of a pair that it can be: X and Y of VOPD, then of VOPD3.
    pub(crate) dual_halves: u8,
    /// The number of a feature bit that only some processors of the family have.
    pub(crate) needs: Option<u8>,
    /// What the encoder takes in each slot.
    pub(crate) kinds: [u8; 7],
    /// The encoder's short cut may apply.
    pub(crate) is_regular: bool,
}

impl OpInfo {
    /// Whether it has any of `traits`.
    #[inline]
    pub const fn is(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// The number of source slots up to the last that exists.
    pub fn src_count(&self) -> usize {
        self.src.iter().rposition(|slot| slot.exists()).map_or(0, |last| last + 1)
    }

    /// Whether it is a DS atomic whose data comes from a second place in LDS.
    pub fn takes_data_from_lds(&self) -> bool {
        let has_no_data = !self.dst[0].exists() && !self.src[1].exists();
        self.class == Class::Ds && self.is(Traits::ATOMIC) && !self.is(Traits::ASYNC) && has_no_data
    }

    /// The `op_sel_hi` that gives each half of the result the same half of each source.
    pub(crate) fn default_op_sel_hi(&self) -> u8 {
        let plain = self.format == Format::Vop3p && !self.is(Traits::MIX.union(Traits::MFMA));
        if plain { 7 } else { 0 }
    }

    #[inline]
    pub(crate) fn is_tied(&self, index: usize) -> bool {
        self.tied == Some(index as u8)
    }

    /// Whether an ALU source has a field of its own, unlike one that repeats the destination or is always the literal.
    #[inline]
    pub(crate) fn has_source_field(&self, index: usize) -> bool {
        let implied = self.is_tied(index) || self.is(Traits::SWAP) && index == 1;
        self.src[index].exists() && !implied && self.src[index].accepts != Accepts::LITERAL
    }

    /// The source in the VGPR field of a short or dual form. `v_fmamk` has its constant before it.
    #[inline]
    pub(crate) fn second_short_source(&self) -> Option<usize> {
        let index = if self.src[1].accepts == Accepts::LITERAL { 2 } else { 1 };
        (self.format != Format::Vop1 && self.src[index].exists()).then_some(index)
    }

    /// Whether `src[2]` is the same half of a register as the destination.
    #[inline]
    pub(crate) fn has_tied_half(&self) -> bool {
        self.format == Format::Vop2 && self.is_tied(2) && self.dst[0].ty.is_16_bit()
    }

    /// Whether it loads to LDS, and so has the address there in the field of a destination.
    #[inline]
    pub(crate) fn has_lds_destination(&self) -> bool {
        self.class == Class::Global && self.traits.contains(Traits::ASYNC.union(Traits::LOAD))
    }

    /// Whether a source is always a literal of 64 bits.
    #[inline]
    pub fn implies_literal64(&self) -> bool {
        self.dst[0].ty == Type::F64 && self.is(Traits::SHORT_ONLY)
    }

    /// The bits of `op_sel` that hold `byte_sel`.
    pub(crate) fn byte_sel_bits(&self) -> u8 {
        if self.is(Traits::BYTE_SEL) { [3, 12][usize::from(self.tied.is_some())] } else { 0 }
    }

    #[inline]
    pub(crate) fn has_carry_out(&self) -> bool {
        self.dst[1].ty == Type::Mask
    }

    /// The sources that take neg and abs, as a mask.
    #[inline]
    pub(crate) fn negatable(&self) -> u8 {
        (0..3).map(|index| u8::from(self.src[index].accepts.contains(Accepts::NEG_ABS)) << index).sum()
    }

    /// The sources that VOP3P's modifiers apply to, as a mask.
    #[inline]
    pub(crate) fn packed_sources(&self) -> u8 {
        (0..3).map(|index| u8::from(self.src[index].exists()) << index).sum()
    }

    /// Whether the lowest cache bit decides if the operation returns a value. DS has separate opcodes instead.
    #[inline]
    pub(crate) fn returns_by_choice(&self) -> bool {
        self.is(Traits::ATOMIC) && self.class != Class::Ds
    }
}
