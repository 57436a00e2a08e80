//! Reads one instruction.
//!
//! The text does not always say which form is meant, so each is tried in turn, shortest first, as LLVM does.

use super::operand::{self, Written};
use super::order::{Place, places};
use super::{Cursor, Expr, Scope, immediate, modifiers};
use crate::layout::sdwa;
use crate::{Bank, Class, Control, Decoded, Error, Form, Immediate, Inst, Isa, Op, Operand, Reg, Traits, Type, op};

/// A part of an instruction that depends on a symbol, and is zero until that is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pending {
    /// The literal, which is the last dword.
    Literal(Expr),
    /// The target of a branch, whose distance is the low half of the only dword.
    Branch(Expr),
}

/// One line's instruction or dual pair.
#[derive(Clone, Debug)]
pub struct Parsed {
    /// The instruction.
    pub decoded: Decoded,
    /// What is still to be filled in.
    pub pending: Option<Pending>,
}

/// One way to read the operands.
#[derive(Clone, Copy)]
struct Reading {
    form: Form,
    has_dst: bool,
    /// Whether a lane mask that the form implies is written out.
    names_vcc: bool,
}

const SUFFIXES: [&str; 6] = ["", "_e32", "_e64", "_e64_dpp", "_dpp", "_sdwa"];

impl Isa {
    /// Reads the instruction or dual pair that makes up the rest of a line, and validates it.
    pub fn parse_in(self, cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<Parsed, Error> {
        let start = cursor.position();
        let place = |error: Error| Error { position: start, ..error };
        let is_dual = cursor.rest().get(..7).is_some_and(|prefix| prefix.eq_ignore_ascii_case("v_dual_"));
        let (mut first, mut pending) = self.parse_one(cursor, scope, is_dual.then_some(Form::DualX))?;
        let mut decoded = Decoded { first, second: None, size: 0 };
        if is_dual {
            cursor.expect("::")?;
            let (mut second, second_pending) = self.parse_one(cursor, scope, Some(Form::DualY))?;
            // LLVM gives this one operation to VOPD3 whenever it can.
            let in_vopd3 =
                |half: Inst| Inst { mods: crate::Modifiers { control: Control::Vopd3, ..half.mods }, ..half };
            if first.op == Op::V_DOT2C_F32_BF16 && self.is_valid_dual(&in_vopd3(first), &in_vopd3(second)) {
                (first, second) = (in_vopd3(first), in_vopd3(second));
            }
            // VOPD3 is for the pairs that VOPD cannot express.
            if let Err(error) = self.validate_dual(&first, &second) {
                if ![first, second].iter().all(|half| self.has_dual_half(half.op, half.form, true)) {
                    return Err(place(error));
                }
                (first.mods.control, second.mods.control) = (Control::Vopd3, Control::Vopd3);
                self.validate_dual(&first, &second).map_err(place)?;
            }
            decoded.first = first;
            let both = [first, second].iter().all(crate::encode::has_literal);
            if both && pending != second_pending {
                return Err(Error::at(start, "a dual pair has only one literal"));
            }
            (decoded.second, pending) = (Some(second), pending.or(second_pending));
        }
        cursor.expect_end()?;
        decoded.size = self.size_of(&decoded.insts()) as usize;
        Ok(Parsed { decoded, pending })
    }

    /// The operation that a mnemonic names, and its suffix. Every generation's spelling is accepted.
    fn operation(self, mnemonic: &str) -> Result<(Op, &'static str), String> {
        let mut known = false;
        for suffix in SUFFIXES {
            let Some(name) = mnemonic.strip_suffix(suffix) else { continue };
            let name = match name {
                "v_accvgpr_read" => Op::V_ACCVGPR_READ_B32.name(),
                "v_accvgpr_write" => Op::V_ACCVGPR_WRITE_B32.name(),
                _ => name,
            };
            let mut ops = op::spelled(name).inspect(|_| known = true).filter(|&op| self.has(op)).collect::<Vec<_>>();
            ops.sort_by_key(|&op| self.mnemonic(op) != name);
            if let Some(&op) = ops.first() {
                return Ok((op, suffix));
            }
        }
        let processor = self.subtarget().processor.name;
        let graphics = ["image_", "tbuffer_", "_format", "v_interp", "lds_", "_bvh_", "_param_", "_direct_", "_gs_reg"];
        if known {
            return Err(format!("{processor} has no instruction {mnemonic}"));
        } else if matches!(mnemonic, "exp" | "export") || graphics.iter().any(|part| mnemonic.contains(part)) {
            return Err(format!("{mnemonic}: image, format, interpolation and export instructions are not supported"));
        }
        let mnemonic = mnemonic.get(..64).unwrap_or(mnemonic);
        let stem = SUFFIXES.iter().filter_map(|suffix| mnemonic.strip_suffix(suffix)).min_by_key(|stem| stem.len());
        let names = Op::all().iter().filter(|&&op| self.has(op)).map(|&op| self.mnemonic(op));
        let nearest = names.map(|name| (strsim::osa_distance(name, stem.unwrap_or(mnemonic)), name)).min();
        Err(match nearest {
            Some((..=3, name)) => format!("unknown instruction {mnemonic}; did you mean {name}?"),
            _ => format!("unknown instruction {mnemonic}"),
        })
    }

    fn parse_one(
        self,
        cursor: &mut Cursor,
        scope: &mut dyn Scope,
        dual: Option<Form>,
    ) -> Result<(Inst, Option<Pending>), Error> {
        let start = *cursor;
        let mut mnemonic = cursor.word().to_ascii_lowercase();
        if mnemonic.is_empty() || dual.is_some() && !mnemonic.starts_with("v_dual_") {
            return Err(start.expected(if dual.is_some() { "a v_dual_ instruction" } else { "an instruction" }));
        } else if dual.is_some() {
            mnemonic.replace_range(..7, "v_");
        }
        let (op, suffix) = self.operation(&mnemonic).map_err(|message| start.error(message))?;
        let info = self.info(op);
        let forms = match suffix {
            _ if dual.is_some() => dual.as_slice(),
            "_e32" if info.class != Class::Valu => &[Form::Full],
            "_e32" | "_sdwa" => &[Form::Short],
            "_e64" | "_e64_dpp" => &[Form::Full],
            _ => &[Form::Short, Form::Full],
        };
        let usual = forms.iter().map(|&form| Reading { form, has_dst: true, names_vcc: true });
        let may_lack_dst = info.is(Traits::LDS) || info.returns_by_choice() && info.tied.is_none();
        let without_dst = usual.clone().filter(|_| may_lack_dst).map(|usual| Reading { has_dst: false, ..usual });
        let without_vcc =
            usual.clone().filter(|usual| usual.form != Form::Full).map(|usual| Reading { names_vcc: false, ..usual });

        // The fault to report is that of the reading that got furthest.
        let mut worst =
            (0, start.error(format!("{} has no such form of {}", self.subtarget().processor.name, self.mnemonic(op))));
        for reading in usual.chain(without_dst).chain(without_vcc).filter(|reading| self.has_form(op, reading.form)) {
            let mut after = *cursor;
            let (progress, error) = match self.read(&mut after, scope, op, reading, suffix) {
                Err(error) => (error.position, error),
                Ok((mut inst, pending)) => {
                    match self.validate_half(&mut inst, reading).and_then(|()| check_suffix(&inst, suffix)) {
                        Err(error) => (usize::MAX, start.error(error.message)),
                        Ok(()) => {
                            *cursor = after;
                            return Ok((inst, pending));
                        }
                    }
                }
            };
            if progress > worst.0 || progress == worst.0 && reading.has_dst && reading.names_vcc {
                worst = (progress, error);
            }
        }
        Err(worst.1)
    }

    /// Validates `inst`. Half a dual pair goes to VOPD3 if only that has its operation, its modifiers or a named mask.
    fn validate_half(self, inst: &mut Inst, reading: Reading) -> Result<(), Error> {
        let names_mask = reading.names_vcc && self.info(inst.op).src[2].ty == Type::Mask;
        if matches!(inst.form, Form::DualX | Form::DualY) && inst.mods.control.is_none() {
            let is_vopd = self.has_dual_half(inst.op, inst.form, false) && inst.mods.neg == 0 && !names_mask;
            if !is_vopd && self.has_dual_half(inst.op, inst.form, true) {
                inst.mods.control = Control::Vopd3;
            }
        }
        self.validate(inst)
    }

    fn read(
        self,
        cursor: &mut Cursor,
        scope: &mut dyn Scope,
        op: Op,
        reading: Reading,
        suffix: &str,
    ) -> Result<(Inst, Option<Pending>), Error> {
        let info = self.info(op);
        let mut line = Line { inst: Inst { form: reading.form, ..Inst::new(op) }, pending: None, has_literal: false };
        let vcc = Operand::Reg(Reg::VCC_LO, self.subtarget().wave.mask_dwords());
        let slots = info.dst.iter().chain(&info.src);
        for (operand, _) in
            line.inst.dst.iter_mut().chain(&mut line.inst.src).zip(slots).filter(|pair| pair.1.ty == Type::Mask)
        {
            *operand = vcc;
        }
        if suffix == "_sdwa" {
            line.inst.mods.control = sdwa::WHOLE;
        } else if info.is(Traits::MFMA) {
            line.inst.mods.control = Control::Matrix { cbsz: 0, abid: 0, blgp: 0 };
        }

        let mut is_first = true;
        for place in places(self, op, reading.has_dst) {
            let slot = match place {
                Place::Dst(index) => info.dst[index],
                Place::Src(index) => info.src[index],
                _ => info.src[1],
            };
            let optional = place == Place::ScalarOffset || info.immediate == Immediate::Optional;
            if slot.ty == Type::Mask && !reading.names_vcc || optional && cursor.is_at_end() {
                continue;
            }
            if place.is_optional(info.class) && !{ *cursor }.eat(",") {
                continue;
            }
            if !std::mem::take(&mut is_first) {
                cursor.eat(",");
            }
            let start = *cursor;
            match place {
                Place::Immediate if info.immediate == Immediate::Branch => line.branch(cursor, scope)?,
                Place::Immediate if op == Op::S_WAIT_EVENT && cursor.eat("{") => {
                    line.inst.mods.imm = immediate::parse_event(cursor, scope, self.family)?.into();
                }
                Place::Immediate => line.inst.mods.imm = immediate::parse(cursor, scope, self, info.immediate)?,
                Place::Offset | Place::ScalarOffset if place == Place::Offset || !operand::starts_register(start) => {
                    line.inst.mods.imm = modifiers::offset(cursor, scope, self, op)?;
                }
                _ if cursor.is_at_end() => return Err(cursor.expected("another operand")),
                _ => {
                    let written = operand::read(cursor, scope, info, slot, self.has_literal64(op, reading.form))?;
                    let is_vgpr = matches!(written.operand, Operand::Reg(reg, 1) if reg.bank() == Bank::Vector);
                    if written.high.is_some() && !(is_vgpr && slot.ty.is_16_bit()) {
                        return Err(start.error("only a 16-bit VGPR operand can be half a register"));
                    } else if written.operand == Operand::None && (slot.ty == Type::Mask || info.class == Class::Smem) {
                        return Err(start.expected("a register"));
                    }
                    line.store(place, written).map_err(|message| start.error(message))?;
                }
            }
        }
        let inst = &mut line.inst;
        if info.class == Class::Smem && matches!(inst.src[1], Operand::Reg(Reg::NULL, _)) && self.encoding().has_null {
            inst.src[1] = Operand::None;
        }
        modifiers::read(cursor, scope, self, inst)?;
        if info.returns_by_choice() {
            let returns = inst.mods.cache & 1 != 0;
            match info.tied {
                Some(data) if returns => inst.dst[0] = inst.src[usize::from(data)],
                None if reading.has_dst && !returns => {
                    return Err(cursor.error("an atomic with a destination needs glc, sc0 or th:TH_ATOMIC_RETURN"));
                }
                _ => {}
            }
        }
        self.repeat_operands(inst);
        Ok((line.inst, line.pending))
    }
}

fn check_suffix(inst: &Inst, suffix: &str) -> Result<(), Error> {
    let has_dpp = matches!(inst.mods.control, Control::Dpp16 { .. } | Control::Dpp8 { .. });
    if suffix.ends_with("_dpp") && !has_dpp { Err(Error::at(0, "a DPP control is missing")) } else { Ok(()) }
}

/// An instruction whose operands are being read.
struct Line {
    inst: Inst,
    pending: Option<Pending>,
    has_literal: bool,
}

impl Line {
    fn branch(&mut self, cursor: &mut Cursor, scope: &mut dyn Scope) -> Result<(), Error> {
        let start = *cursor;
        let target = Expr::parse(cursor, scope)?;
        match target.as_constant() {
            Some(distance @ -0x8000..=0xffff) => self.inst.mods.imm = (distance as i16).into(),
            Some(_) => return Err(start.error("the branch distance does not fit in 16 bits")),
            None => self.pending = Some(Pending::Branch(target)),
        }
        Ok(())
    }

    fn store(&mut self, place: Place, written: Written) -> Result<(), &'static str> {
        let inst = &mut self.inst;
        let (operand, bit) = match place {
            Place::Dst(_) if written.neg || written.abs || written.sext => {
                return Err("a destination takes no modifier");
            }
            Place::Dst(index) => (&mut inst.dst[index], 3),
            Place::Src(index) => (&mut inst.src[index], index),
            _ => (&mut inst.src[1], 1),
        };
        *operand = written.operand;
        let info = inst.op.info();
        if (written.neg || written.abs) && info.is(Traits::NEG) && !info.is(Traits::MIX) {
            return Err("a packed or matrix operand is negated with a modifier after the operands, such as neg_lo");
        }
        inst.mods.neg |= u8::from(written.neg) << bit;
        inst.mods.abs |= u8::from(written.abs) << bit;
        inst.mods.op_sel |= u8::from(written.high == Some(true)) << bit;
        if written.sext {
            if inst.mods.control == Control::None {
                inst.mods.control = sdwa::WHOLE;
            }
            match &mut inst.mods.control {
                Control::Sdwa { sext, .. }
                    if bit < 2 && !info.src[bit].ty.is_float() || inst.op == Op::V_LDEXP_F16 && bit == 1 =>
                {
                    sext[bit] = true
                }
                _ => return Err("only an integer source of SDWA can be sign-extended"),
            }
        }
        if written.operand == Operand::Literal {
            let pending = written.expr.map(Pending::Literal);
            let high = inst.literal64().map(|value| (value >> 32) as u32);
            if self.has_literal
                && ((inst.literal, high) != (written.literal, written.literal_high) || self.pending != pending)
            {
                return Err("an instruction has only one literal");
            }
            (inst.literal, self.pending, self.has_literal) = (written.literal, pending, true);
            if let Some(high) = written.literal_high {
                inst.mods.control = Control::Literal64 { high };
            }
        }
        Ok(())
    }
}
