//! From instructions to bytes.
//!
//! The encoder refuses whatever its bits cannot express. Each step takes the modifiers that it has encoded out of a
//! copy, so any left at the end have no place in that form.

mod ignored;
mod memory;
mod usual;
mod vector;
mod vopd3;
mod wmma;

use std::mem::take;

use crate::encodable::NOTHING;
use crate::error::{Fault, require};
use crate::layout::{self, Field, code, sop, vopd};
use crate::{
    Accepts, Bank, Class, Control, Error, Flags, Form, Format, Immediate, Inst, Isa, Modifiers, Op, OpInfo, Operand,
    Reg, Traits,
};

/// The dwords of one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Words {
    words: [u32; 4],
    count: usize,
    /// The bits of every value that was too wide for its field.
    overflow: u32,
}

impl Words {
    #[inline]
    fn put(&mut self, field: Field, value: impl Into<u32>) {
        let value = value.into();
        self.overflow |= value & !field.mask();
        self.words[field.word()] |= value << field.shift();
    }

    #[inline]
    fn push(&mut self, word: u32) {
        self.words[self.count % 4] = word;
        self.count += 1;
    }
}

impl Isa {
    /// Appends the bytes of `insts[0]`, or of the dual pair that it starts, and returns how many instructions that was.
    ///
    /// This fails only if the bits cannot express the instruction; [`validate`](Self::validate) checks the other rules.
    pub fn encode(self, insts: &[Inst], out: &mut Vec<u8>) -> Result<usize, Error> {
        let (words, used) = match insts {
            [] => return Ok(0),
            [x, y, ..] if x.form == Form::DualX => (self.dual_words(x, y), 2),
            [inst, ..] => (self.words(inst), 1),
        };
        let words = words.map_err(|fault| self.error(insts[0].op, fault))?;
        if self.has_vgpr_msbs() && self.vgpr_msbs(&insts[..used]).is_none_or(|msbs| msbs.bits != 0) {
            return Err(self.error(insts[0].op, "an instruction names v0 to v255, and s_set_vgpr_msb adds to those"));
        }
        // Copying a fixed size and cutting it back is quicker than copying a variable one.
        let end = out.len() + 4 * words.count;
        out.extend_from_slice(words.words.map(u32::to_le_bytes).as_flattened());
        out.truncate(end);
        Ok(used)
    }

    /// The size of `inst` in bytes. Each half of a dual pair counts 4, and 4 more if it reads the pair's literal.
    #[inline]
    pub fn size(self, inst: &Inst) -> u32 {
        let format = self.info(inst.op).format;
        let extra = match inst.mods.control {
            Control::None | Control::Matrix { .. } | Control::Wmma(_) => u32::from(has_literal(inst)),
            Control::Dpp16 { .. } | Control::Dpp8 { .. } | Control::Sdwa { .. } => 1,
            Control::Literal64 { .. } => 2,
            Control::Vopd3 => u32::from(inst.form == Form::DualX),
        };
        match format.class() {
            Class::Salu | Class::Sopp => 4 + 4 * extra,
            Class::Valu if matches!(format, Format::MfmaScale | Format::WmmaScale) => 16,
            Class::Valu => 4 + 4 * u32::from(inst.form == Form::Full) + 4 * extra,
            _ => 4 * layout::memory(format, self.family).dwords as u32,
        }
    }

    /// The size of `insts` in bytes, with a literal that both halves of a dual pair read counted once.
    pub fn size_of(self, insts: &[Inst]) -> u32 {
        let shares = |pair: &&[Inst]| pair[0].form == Form::DualX && pair.iter().all(has_literal);
        insts.iter().map(|inst| self.size(inst)).sum::<u32>() - 4 * insts.windows(2).filter(shares).count() as u32
    }

    #[cold]
    pub(crate) fn error(self, op: Op, fault: Fault) -> Error {
        let name = self.subtarget().processor.name;
        Error::at(
            0,
            if self.has(op) {
                format!("{}: {fault}", self.mnemonic(op))
            } else {
                format!("{name} has no {}", op.name())
            },
        )
    }

    pub(crate) fn words(self, inst: &Inst) -> Result<Words, Fault> {
        let Some(words) = self.usual_words(inst) else { return self.any_words(inst) };
        debug_assert_eq!(Ok(words), self.any_words(inst), "{inst:?}");
        Ok(words)
    }

    #[inline(never)]
    fn any_words(self, inst: &Inst) -> Result<Words, Fault> {
        let mut encoder = Encoder::new(self, inst)?;
        match (encoder.info.format, inst.form) {
            (_, Form::DualX | Form::DualY) => return Err("the other half of the dual pair is missing"),
            (_, Form::Short) => encoder.short()?,
            (Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc | Format::Sopp, _) => encoder.scalar()?,
            (Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3, _) => encoder.vop3()?,
            (Format::MfmaScale, _) => encoder.scaled_mfma()?,
            (Format::Vop3p, _) if encoder.info.is(Traits::MFMA) => encoder.mfma()?,
            (Format::WmmaScale, _) => encoder.scaled_wmma()?,
            (Format::Vop3p, _) if inst.op.wmma_cycles().is_some() => encoder.wmma()?,
            (Format::Vop3p, _) => encoder.packed()?,
            _ => encoder.memory()?,
        }
        encoder.finish()
    }

    pub(crate) fn dual_words(self, x: &Inst, y: &Inst) -> Result<Words, Fault> {
        require(x.form == Form::DualX && y.form == Form::DualY, "the other half of the dual pair is missing")?;
        require(
            !self.has_vgpr_msbs() || self.vgpr_msbs(&[*x, *y]).is_some(),
            "the halves of a dual pair need different high bits of VGPR numbers",
        )?;
        if x.mods.control == Control::Vopd3 {
            return self.vopd3_words(x, y);
        }
        let mut out = Words::default();
        out.push(layout::prefix_and_opcode(Format::Vopd, self.family).0);
        out.push(0);
        let mut dst = [0; 2];
        for (half, inst) in [x, y].into_iter().enumerate() {
            let encoder = Encoder::new(self, inst)?;
            require(self.has_dual_half(inst.op, inst.form, false), "the operation has no such encoding")?;
            out.put(vopd::OPCODE[half], encoder.info.dual.unwrap_or_default());
            out.put(vopd::SRC0[half], encoder.source(inst.src[0])?);
            if let Some(index) = encoder.info.second_short_source() {
                out.put(vopd::SRC1[half], encoder.vgpr(inst.src[index])?);
            }
            dst[half] = encoder.vgpr(inst.dst[0])?;
            encoder.implied_vcc()?;
            encoder.finish()?;
        }
        require((dst[0] ^ dst[1]) & 1 == 1, "one destination of a dual pair must be even and the other odd")?;
        out.put(vopd::DST_X, dst[0]);
        out.put(vopd::DST_Y, dst[1] >> 1);
        match (has_literal(x), has_literal(y)) {
            (true, true) if x.literal != y.literal => return Err("a dual pair has only one literal"),
            (true, _) => out.push(x.literal),
            (_, true) => out.push(y.literal),
            _ => {}
        }
        Ok(out)
    }
}

#[inline]
pub(crate) fn has_literal(inst: &Inst) -> bool {
    inst.src[..3].iter().fold(false, |any, operand| any | matches!(operand, Operand::Literal))
}

#[inline]
fn bank(operand: Operand) -> Option<Bank> {
    if let Operand::Reg(reg, _) = operand { Some(reg.bank()) } else { None }
}

/// The bit of [`Accepts`] that an operand needs.
#[inline]
fn kind(operand: Operand) -> u8 {
    match operand {
        Operand::None => NOTHING,
        Operand::Reg(reg, _) => 1 << reg.bank() as u8,
        Operand::Inline(_) => Accepts::INLINE.bits(),
        Operand::Literal => Accepts::LITERAL.bits(),
    }
}

/// Whether `src_lds_direct` stands for the VGPR that a lane is read from, and the other operands fit.
#[cold]
fn reads_lane_of_lds(inst: &Inst, info: &OpInfo) -> bool {
    let mut operands = inst.dst.into_iter().chain(inst.src).zip(info.kinds).enumerate();
    info.is(Traits::READS_LANE)
        && inst.reads_lds_directly()
        && operands.all(|(index, (operand, kinds))| index == inst.dst.len() || kind(operand) & !kinds == 0)
}

#[cold]
fn wrong_kind(inst: &Inst, info: &OpInfo) -> Fault {
    let mut operands = inst.dst.into_iter().chain(inst.src).zip(info.kinds);
    let (operand, kinds) = operands.find(|&(operand, kinds)| kind(operand) & kinds == 0).unwrap_or_default();
    let accepts = Accepts::from_bits_truncate(kinds);
    match (operand, bank(operand)) {
        _ if accepts.is_empty() => "there are too many operands",
        (Operand::None, _) => "an operand is missing",
        (Operand::Literal, _) if accepts.contains(Accepts::INLINE) => "an operand cannot be a literal",
        (_, None) => "an operand cannot be a constant",
        (_, Some(Bank::Scalar)) => "an operand cannot be a scalar register",
        (_, Some(Bank::Vector)) => "an operand cannot be a VGPR",
        (_, Some(Bank::Accumulator)) => "an operand cannot be an AGPR",
    }
}

struct Encoder<'a> {
    isa: Isa,
    inst: &'a Inst,
    info: &'static OpInfo,
    opcode: u32,
    /// The modifiers that are not encoded yet.
    mods: Modifiers,
    out: Words,
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    fn new(isa: Isa, inst: &'a Inst) -> Result<Self, Fault> {
        require(isa.has_form(inst.op, inst.form), "the operation has no such encoding")?;
        let entry = isa.entry(inst.op);
        let info = entry.info();
        let ([a, b], [c, d, e, f, g]) = (inst.dst, inst.src);
        let kinds = [kind(a), kind(b), kind(c), kind(d), kind(e), kind(f), kind(g)];
        if kinds.iter().zip(&info.kinds).any(|(kind, accepted)| kind & !accepted != 0) && !reads_lane_of_lds(inst, info)
        {
            return Err(wrong_kind(inst, info));
        }
        if let Some(tied) = info.tied {
            let (dst, src) = (inst.dst[0], inst.src[usize::from(tied)]);
            let same = dst == src || dst == Operand::None || src == Operand::None;
            require(same, "the destination must be the same registers as the source that it is tied to")?;
        }
        Ok(Self { isa, inst, info, opcode: entry.opcode.into(), mods: inst.mods, out: Words::default() })
    }

    #[inline(always)]
    fn finish(self) -> Result<Words, Fault> {
        let mods = self.mods;
        require(mods.neg | mods.abs == 0, "neg or abs is not allowed here")?;
        require(mods.op_sel == 0, "op_sel or a high half is not allowed here")?;
        require(mods.imm == 0, "an offset or immediate is not allowed here")?;
        let unused = mods.omod | mods.cache | mods.flags.bits() != 0 || !matches!(mods.control, Control::None);
        require(!unused, "a modifier is not allowed here")?;
        require(self.out.overflow == 0, "an operand or modifier is out of range")?;
        Ok(self.out)
    }

    #[inline(always)]
    fn start(&mut self, format: Format, opcode: u32, dwords: usize) {
        let (prefix, field) = layout::prefix_and_opcode(format, self.isa.family);
        self.out.words[0] = prefix;
        self.out.count = dwords;
        self.out.put(field, opcode);
    }

    #[inline]
    fn take_flag(&mut self, flag: Flags, allowed: bool) -> bool {
        let taken = allowed && self.mods.flags.contains(flag);
        self.mods.flags.set(flag, self.mods.flags.contains(flag) && !taken);
        taken
    }

    #[inline]
    fn take_bits(mask: &mut u8, allowed: u8) -> u8 {
        let taken = *mask & allowed;
        *mask &= !allowed;
        taken
    }

    /// The nine-bit source code of an operand; for a destination, the low eight bits count.
    #[inline(always)]
    fn source(&self, operand: Operand) -> Result<u32, Fault> {
        match operand {
            Operand::None => Ok(0),
            Operand::Reg(reg, _) if reg.bank() == Bank::Scalar => {
                layout::scalar_code(reg, self.isa.family).ok_or("the processor has no such register")
            }
            Operand::Reg(reg, _) => Ok(256 + self.index_field(reg)?),
            Operand::Inline(code @ (128..=208 | 240..=248)) => Ok(code.into()),
            Operand::Inline(_) => Err("there is no such inline constant"),
            Operand::Literal if self.inst.literal64().is_some() => Ok(code::LITERAL64),
            Operand::Literal => Ok(code::LITERAL),
        }
    }

    #[inline]
    fn destination(&self, operand: Operand) -> Result<u32, Fault> {
        let code = self.source(operand)?;
        require(code & 0x180 != 128, "the register cannot be written")?;
        Ok(code & 255)
    }

    #[inline]
    fn vgpr(&self, operand: Operand) -> Result<u32, Fault> {
        match operand {
            Operand::Reg(reg, _) if reg.bank() == Bank::Vector => self.index_field(reg),
            _ => Err("this form needs a VGPR where there is none"),
        }
    }

    /// The eight bits of a vector register's number that an instruction holds.
    #[inline(always)]
    fn index_field(&self, reg: Reg) -> Result<u32, Fault> {
        require(reg.index() < 256 || self.isa.has_vgpr_msbs(), "the register's number does not fit in an instruction")?;
        Ok(u32::from(reg.index() & 255))
    }

    fn immediate(&mut self) -> Result<u32, Fault> {
        let imm = if self.info.immediate == Immediate::None { 0 } else { take(&mut self.mods.imm) };
        let greatest = if self.info.immediate == Immediate::Branch { 0x7fff } else { 0xffff };
        require((-0x8000..=greatest).contains(&imm), "the immediate or branch distance does not fit in 16 bits")?;
        Ok(imm as u32 & 0xffff)
    }

    fn scalar(&mut self) -> Result<(), Fault> {
        let (inst, info) = (self.inst, self.info);
        self.start(info.format, self.opcode, 1);
        let imm = self.immediate()?;
        let mut register = inst.dst[0];
        if matches!(info.format, Format::Sopk | Format::Sopp) {
            self.out.put(sop::IMM, imm);
            if !info.dst[0].exists() && inst.src[0] != Operand::Literal {
                register = inst.src[0];
            }
        } else {
            let mut next = 0;
            for index in (0..3).filter(|&index| info.has_source_field(index)) {
                self.out.put(sop::SRC[next % 2], self.source(inst.src[index])?);
                next += 1;
            }
            // A message or an indexing mode takes the place of the next source.
            self.out.put(sop::SRC[next % 2], imm);
        }
        self.out.put(sop::DST, self.destination(register)?);
        if has_literal(inst) { self.literal() } else { Ok(()) }
    }

    #[inline]
    fn literal(&mut self) -> Result<(), Fault> {
        self.out.push(self.inst.literal);
        let Control::Literal64 { high } = self.mods.control else {
            return require(!self.info.implies_literal64(), "the constant must have 64 bits");
        };
        self.mods.control = Control::None;
        self.out.push(high);
        require(self.isa.has_literal64(self.inst.op, self.inst.form), "this form cannot have a literal of 64 bits")
    }
}
