//! Rewrites two kinds of instruction as collects, before spilling.
//!
//! - A move of a constant. As a collect it gives each dword a recipe, and costs nothing once it is dead.
//! - The phi of a block with one predecessor. That may have two successors, and so no place for an edge's code.

use wavelift_isa::{Op, Type};

use crate::regalloc::file::Content;
use crate::virt::{Function, Inst, Opcode, Operand};

/// Returns whether there were any.
pub(super) fn turn_into_collects(function: &mut Function) -> bool {
    let mut changed = false;
    for block in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let mut had_phi = false;
        for inst in &mut insts {
            let (&[result @ Operand::Virtual { dwords, .. }, ..], &[source]) =
                (function.defs(inst), function.uses(inst))
            else {
                continue;
            };
            let Some(sources) = sources_as_collect(inst, source, dwords) else { continue };
            had_phi |= inst.opcode == Opcode::Phi;
            changed = true;
            *inst = Inst { origin: inst.origin, ..function.new_inst(Opcode::Collect, &[result], &sources) };
        }
        if had_phi {
            // The block may have phis of the other graph too, and those must stay first.
            insts.sort_by_key(|inst| inst.opcode != Opcode::Phi);
        }
        function.blocks[block].insts = insts;
    }
    changed
}

/// The sources of a collect that does the same as `inst`, which has one source and a result of so many dwords.
fn sources_as_collect(inst: &Inst, source: Operand, dwords: u8) -> Option<Vec<Operand>> {
    let is_constant = matches!(source, Operand::Literal(_) | Operand::Inline(_));
    let is_plain = inst.mods.are_default();
    match (inst.opcode, source) {
        // A phi extends a constant to its result's size, while in a collect each is one dword.
        (Opcode::Phi, _) if is_constant => Some((0..dwords.into()).map(|index| dword_of(source, index)).collect()),
        (Opcode::Phi, _) => Some(vec![source]),
        (Opcode::Machine(Op::S_MOV_B32 | Op::V_MOV_B32), _) if is_constant && is_plain => Some(vec![source]),
        (Opcode::Machine(Op::S_MOV_B64 | Op::V_MOV_B64), Operand::Inline(code)) if is_plain => {
            let bits = wavelift_isa::Operand::Inline(code).value(0, Type::B64)?;
            Some(vec![Operand::Literal(bits as u32), Operand::Literal((bits >> 32) as u32)])
        }
        _ => None,
    }
}

fn dword_of(constant: Operand, index: u32) -> Operand {
    match Content::of(constant, index) {
        Content::Constant(value) => Operand::Literal(value),
        _ => Operand::Undef(1),
    }
}
