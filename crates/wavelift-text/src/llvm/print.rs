//! Writes an instruction with LLVM's opcode and operands.

use std::fmt::Write;

use wavelift_isa::{Control, Form, Inst, Isa, Op, Operand, Reg, Traits};
use wavelift_mir::context::{ConstraintsId, STACK_POINTER};
use wavelift_mir::phys::{self, Note};

use super::fields::{self, Value};
use super::opcodes::{Opcode, dual_suffix};
use super::{ADDRESS_FLAGS, DUAL_JOINT, VOPD3};
use crate::cursor::{commas, quoted};
use crate::names::{Namer, block_name};
use crate::registers::Register;

/// SDWA's `dst_unused` that keeps the rest of the register.
const PRESERVE: u8 = 2;

/// An instruction or dual pair without its annotations, or `None` if it is not final.
pub(crate) fn print(isa: Isa, function: &phys::Function, namer: &Namer, group: &[phys::Inst]) -> Option<String> {
    let inst = &group[0].inst;
    let register = |operand| match operand {
        Operand::Reg(first, dwords) => Some(Register::new(first, dwords)),
        _ => None,
    };
    match (group[0].note, inst.op) {
        (Note::Slot(_), _) => None,
        (Note::SymbolAddress(symbol) | Note::GotAddress(symbol), _) => {
            let offset = match inst.mods.imm {
                0 => String::new(),
                imm => format!(" {} {}", if imm < 0 { '-' } else { '+' }, imm.unsigned_abs()),
            };
            let flags = ADDRESS_FLAGS[usize::from(group[0].note == Note::GotAddress(symbol))];
            let halves = flags.map(|flag| format!("target-flags({flag}) {}{offset}", namer.symbol(symbol)));
            Some(format!("{} = SI_PC_ADD_REL_OFFSET {}, implicit-def $scc", register(inst.dst[0])?, commas(&halves)))
        }
        (Note::Call(id), Op::S_SWAPPC_B64) => {
            let preserved = call_mask(isa, function, id);
            Some(format!("{} = SI_CALL {}, 0, {preserved}", register(inst.dst[0])?, register(inst.src[0])?))
        }
        (Note::TailCall(_), Op::S_SETPC_B64) => Some(format!("SI_TCRETURN {}, 0, 0", register(inst.src[0])?)),
        (Note::Return(_), Op::S_SETPC_B64) => Some(format!("S_SETPC_B64_return {}", register(inst.src[0])?)),
        (Note::Target(target), _) => {
            let opcode = Opcode::all_of(isa, inst.op).next().filter(|opcode| opcode.shape().fields.len() == 1)?;
            Some(line(&opcode.name, &[], &[block_name(target).to_string()], opcode.shape().implicit))
        }
        _ => {
            let insts: Vec<_> = group.iter().map(|inst| inst.inst).collect();
            let bytes = encoding(isa, &insts)?;
            let spelled = match &insts[..] {
                [x, y] => dual(isa, x, y),
                _ => single(isa, inst, &bytes),
            };
            spelled.or_else(|| {
                let text = isa.display(&insts).to_string();
                let same = isa.parse(&text).is_ok_and(|parsed| encoding(isa, &parsed.insts()) == Some(bytes));
                same.then(|| format!("INLINEASM &{}, 1", quoted(&text)))
            })
        }
    }
}

/// What a call preserves. Where that is more than the convention says, it lists those registers that the caller uses.
fn call_mask(isa: Isa, function: &phys::Function, id: ConstraintsId) -> String {
    match function.context.constraints.get(id).filter(|it| it.footprint.is_some() || it.never_returns) {
        None => isa.subtarget().architecture().llvm.call_mask.to_owned(),
        Some(constraints) => {
            let mut used = function.usage.footprint();
            // LLVM does not read an empty list, and the stack pointer is always kept.
            used.0[0] = used.0[0].max(STACK_POINTER.0 + 1);
            let kept: Vec<_> =
                constraints.kept_by_call(&isa.subtarget(), used).map(|reg| Register::new(reg, 1).to_string()).collect();
            format!("CustomRegMask({})", kept.join(","))
        }
    }
}

fn encoding(isa: Isa, insts: &[Inst]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    if !isa.has_vgpr_msbs() {
        return (isa.encode(insts, &mut bytes).ok()? == insts.len()).then_some(bytes);
    }
    // The high bits of VGPR numbers count as one more byte.
    bytes.push(isa.vgpr_msbs(insts)?.bits);
    let low: Vec<_> = insts.iter().map(|inst| isa.with_vgpr_msbs(inst, 0)).collect();
    (isa.encode(&low, &mut bytes).ok()? == insts.len()).then_some(bytes)
}

fn text(value: &Value) -> String {
    match value {
        Value::Register(register) => register.to_string(),
        Value::Integer(number) => number.to_string(),
    }
}

/// The first opcode that reads back as `bytes`, and its operands.
fn spelling(isa: Isa, inst: &Inst, bytes: &[u8]) -> Option<(&'static Opcode, Vec<String>)> {
    Opcode::all_of(isa, inst.op).filter(|opcode| opcode.shape().form == inst.form).find_map(|opcode| {
        let values = fields::values(isa, opcode, inst)?;
        let read = fields::inst(isa, opcode, &values).ok()?;
        (encoding(isa, &[read])? == bytes).then(|| (opcode, values.iter().map(text).collect()))
    })
}

/// Whether it has an operand that the hardware takes and LLVM's machine verifier does not.
fn is_beyond_llvm(isa: Isa, inst: &Inst) -> bool {
    let info = isa.info(inst.op);
    let literal_types =
        || inst.src.iter().zip(info.src).filter(|pair| *pair.0 == Operand::Literal).map(|pair| pair.1.ty);
    let is_beyond = |operand: &Operand| match *operand {
        Operand::Reg(Reg::VCCZ | Reg::EXECZ | Reg::SCC, dwords) => dwords > 1,
        Operand::Reg(Reg::LDS_DIRECT, _) => true,
        Operand::Reg(..) | Operand::None => false,
        _ if matches!(inst.mods.control, Control::Sdwa { .. }) => true,
        Operand::Inline(code) => {
            code >= 240 && info.is(Traits::WMMA) && !isa.subtarget().architecture().llvm.wmma_takes_float_constants
        }
        Operand::Literal => inst.op == Op::V_WRITELANE_B32,
    };
    inst.src.iter().any(is_beyond)
        || matches!(inst.dst[0], Operand::Reg(Reg::NULL, 3..))
        || literal_types().zip(literal_types().skip(1)).any(|(a, b)| a != b)
        || inst.op == Op::DS_READ_B96_TR_B6 && matches!(inst.dst[0], Operand::Reg(first, _) if first.0 % 2 == 1)
}

fn single(isa: Isa, inst: &Inst, bytes: &[u8]) -> Option<String> {
    let (opcode, operands) = spelling(isa, inst, bytes).filter(|_| !is_beyond_llvm(isa, inst))?;
    let (defs, uses) = operands.split_at(opcode.shape().defs);
    let mut text = line(&opcode.name, defs, uses, opcode.shape().implicit);
    if let (Control::Sdwa { dst_unused: PRESERVE, .. }, [dst]) = (inst.mods.control, defs)
        && !isa.info(inst.op).is(Traits::COMPARE)
    {
        write!(text, ", implicit {dst}(tied-def 0)").ok()?;
    }
    Some(text)
}

fn dual(isa: Isa, x: &Inst, y: &Inst) -> Option<String> {
    let [(x, x_operands), (y, y_operands)] = [x, y]
        .map(|half| {
            if half.mods.control == Control::Vopd3 {
                let opcode = Opcode::all_of(isa, half.op).find(|opcode| opcode.shape().form == Form::DualY)?;
                return Some((opcode, fields::values(isa, opcode, half)?.iter().map(text).collect()));
            }
            let short = Inst { form: Form::Short, ..*half };
            spelling(isa, &short, &encoding(isa, &[short])?)
        })
        .into_iter()
        .collect::<Option<Vec<_>>>()?
        .try_into()
        .ok()?;
    let name =
        format!("V_DUAL_{}{DUAL_JOINT}{}{}", x.name[2..].trim_end_matches(VOPD3), &y.name[2..], dual_suffix(isa));
    let mut implicit: Vec<_> = x.shape().implicit.split_whitespace().collect();
    implicit.extend(y.shape().implicit.split_whitespace().filter(|name| !x.shape().implicit.contains(name)));
    let defs = [x_operands[0].clone(), y_operands[0].clone()];
    Some(line(&name, &defs, &[&x_operands[1..], &y_operands[1..]].concat(), &implicit.join(" ")))
}

/// In wave32 too the implicit operands are `$vcc` and `$exec`, since LLVM reads no other.
fn line(name: &str, defs: &[String], uses: &[String], implicit: &str) -> String {
    let implicit = implicit.split_whitespace().map(|register| match register.strip_prefix('+') {
        Some(written) => format!("implicit-def ${written}"),
        None => format!("implicit ${register}"),
    });
    let equals = if defs.is_empty() { "" } else { " = " };
    format!("{}{equals}{name} {}", commas(defs), commas(uses.iter().cloned().chain(implicit))).trim_end().to_owned()
}
