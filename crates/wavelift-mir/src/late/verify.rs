//! Checks a function over physical registers: all that the passes and the encoder take for granted. Linear.

use smallvec::SmallVec;
use wavelift_isa::{Bank, Form, Format, Immediate, Isa, Op, Operand, Reg};

use super::operands::issued;
use crate::phys::{Function, Inst, Note};
use crate::{Block, Error, Origin};

/// Checks a function. Until its frame is `laid_out`, an instruction may still address a stack object, and its
/// registers have not been counted.
pub fn verify(function: &Function, laid_out: bool) -> Result<(), Error> {
    let isa = Isa::new(function.context.subtarget);
    function.context.check_registers().map_err(|cause| Error { origin: Origin::NONE, message: cause.into() })?;
    if function.blocks.is_empty() {
        return Err(Error { origin: Origin::NONE, message: "the function has no blocks".into() });
    }
    for (block, data) in &function.blocks {
        for (at, group) in issued(&data.insts) {
            let fail = |cause| Error {
                origin: group[0].origin,
                message: format!("{block}, instruction {} ({}): {cause}", at + 1, group[0].inst.op.name()),
            };
            let exists = |operand: &Operand| match *operand {
                Operand::Reg(first, count) if first.bank() == Bank::Vector => {
                    function.context.has_registers(first, count.into())
                }
                _ => true,
            };
            if !group.iter().flat_map(|inst| inst.inst.dst.iter().chain(&inst.inst.src)).all(exists) {
                return Err(fail("a VGPR does not exist".into()));
            }
            match group[0].note {
                Note::Slot(_) if laid_out => return Err(fail("a stack object is left after prologepilog".into())),
                Note::Slot(_) => {}
                _ => check_encoding(isa, group).map_err(fail)?,
            }
            for inst in group {
                check_note(function, inst).map_err(fail)?;
                if laid_out {
                    check_usage(function, inst).map_err(fail)?;
                }
            }
        }
        check_exit(function, block)
            .map_err(|cause| Error { origin: Origin::NONE, message: format!("{block} {cause}") })?;
    }
    Ok(())
}

fn check_encoding(isa: Isa, group: &[Inst]) -> Result<(), String> {
    let result = match group {
        [x, y] => isa.validate_dual(&x.inst, &y.inst),
        _ if matches!(group[0].inst.form, Form::DualX | Form::DualY) => return Err("half of a dual pair".into()),
        // The immediate is the symbol's offset.
        [Inst { inst, note: Note::SymbolAddress(_) | Note::GotAddress(_), .. }] => {
            isa.validate(&wavelift_isa::Inst { mods: Default::default(), ..*inst })
        }
        // The assembler has checked the user's instructions. What `.fill` or `.long` gave may be any bits.
        [Inst { inst, note: Note::Assembly, .. }] => {
            let encoded = if isa.has_vgpr_msbs() { isa.with_vgpr_msbs(inst, 0) } else { *inst };
            isa.encode(&[encoded], &mut Vec::new()).map(drop)
        }
        _ => {
            // Some operands are legal only in the short form, which `shrink` has yet to choose.
            let mut shrunk = group[0].inst;
            isa.shrink(&mut shrunk);
            if isa.is_valid(&shrunk) { Ok(()) } else { isa.validate(&group[0].inst) }
        }
    };
    result.map_err(|error| error.to_string())
}

fn check_note(function: &Function, inst: &Inst) -> Result<(), String> {
    let (op, info) = (inst.inst.op, inst.inst.op.info());
    let is_branch = info.immediate == Immediate::Branch;
    let has = |id| function.context.constraints.is_valid(id);
    let (holds, cause) = match inst.note {
        Note::None => (!is_branch, "a branch needs a target"),
        Note::Target(target) if !function.blocks.is_valid(target) => (false, "its target does not exist"),
        Note::Target(_) => (is_branch && info.format == Format::Sopp, "only a branch has a target"),
        Note::Slot(slot) => (function.context.frame.slots.is_valid(slot), "its stack object does not exist"),
        Note::SymbolAddress(_) | Note::GotAddress(_) => (op == Op::S_GETPC_B64, "an address must be an s_getpc_b64"),
        Note::Call(id) => (op == Op::S_SWAPPC_B64 && has(id), "a call must be an s_swappc_b64 with constraints"),
        Note::TailCall(id) => (op == Op::S_SETPC_B64 && has(id), "a tail call must be an s_setpc_b64 with constraints"),
        Note::Return(id) => (
            matches!(op, Op::S_SETPC_B64 | Op::S_ENDPGM) && has(id),
            "a return must be an s_setpc_b64 or s_endpgm with constraints",
        ),
        Note::Wait(_) | Note::AsyncMark | Note::AsyncWait(_) => (op == Op::S_NOP, "a wait must be an s_nop"),
        Note::Indexed(first, count) => (
            first.bank() == Bank::Vector && function.context.has_registers(first, count.into()),
            "the registers that it indexes are not VGPRs that exist",
        ),
        Note::Assembly => (true, ""),
    };
    if holds { Ok(()) } else { Err(cause.into()) }
}

/// The descriptor allocates registers by [`Function::usage`], so no instruction may name one beyond that.
fn check_usage(function: &Function, inst: &Inst) -> Result<(), String> {
    let usage = &function.usage;
    for &operand in inst.inst.dst.iter().chain(&inst.inst.src) {
        let Operand::Reg(first, count) = operand else { continue };
        let (kind, allocated) = match first.bank() {
            Bank::Scalar if first < Reg::VCC_LO => ("SGPRs", usage.sgprs),
            Bank::Scalar if first <= Reg::VCC_HI && !usage.uses_vcc => return Err("VCC is not allocated".into()),
            Bank::Scalar => continue,
            Bank::Vector => ("VGPRs", usage.vgprs),
            Bank::Accumulator => ("AGPRs", usage.agprs),
        };
        let needed = first.index() + u16::from(count);
        if needed > allocated {
            return Err(format!("it needs {needed} {kind}, and the function has {allocated}"));
        }
    }
    Ok(())
}

/// A block ends in at most a conditional and then an unconditional branch, which lead to just its successors.
fn check_exit(function: &Function, block: Block) -> Result<(), String> {
    let data = &function.blocks[block];
    let mut body = &data.insts[..];
    let mut reached = SmallVec::<[Block; 2]>::new();
    let mut falls_through = !data.succs.is_empty();
    for conditional in [false, true] {
        if let [rest @ .., Inst { inst, note: Note::Target(target), .. }] = body
            && conditional == (inst.op != Op::S_BRANCH)
        {
            falls_through = conditional && reached.is_empty();
            reached.push(*target);
            body = rest;
        }
    }
    if body.iter().any(|inst| matches!(inst.note, Note::Target(_))) {
        return Err("has a branch before its end".into());
    }
    if falls_through {
        reached.push(Block(block.0 + 1));
    }
    if let Some(missing) = reached.iter().find(|&&next| !function.blocks.is_valid(next) || !data.succs.contains(&next))
    {
        return Err(format!("goes on to {missing}, which is not among its successors"));
    }
    match data.succs.iter().find(|succ| !reached.contains(succ)) {
        Some(extra) => Err(format!("never goes on to its successor {extra}")),
        None => Ok(()),
    }
}
