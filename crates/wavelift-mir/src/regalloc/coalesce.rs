//! Lets the sources of a collect end there, by reading them from its result from then on.
//!
//! A source that outlives a collect has to be copied into it. Typically the halves of an address are read both as a
//! pair and, for the next address, one by one. Needs SSA form, and does nothing without it. Takes two passes.

use cranelift_entity::EntityRef;
use wavelift_isa::{Isa, Traits};

use super::file::{Content, Dword, DwordMap};
use super::rules::alignment;
use crate::virt::{Function, Opcode, Operand};

/// Rewrites sources so that fewer copies are needed.
pub fn coalesce(function: &mut Function) {
    if function.vregs.len() > Dword::MOST_VREGS {
        return;
    }
    let Some(facts) = survey(function) else { return };
    let subtarget = function.context.subtarget;
    let mut successors: DwordMap<Option<Dword>> = DwordMap::new(function, None);
    let mut has_successor = vec![false; function.vregs.len()];
    let forward = |operand: &mut Operand, successors: &DwordMap<Option<Dword>>| {
        if let Operand::Virtual { reg, first, dwords } = *operand
            && let Some(to) = successors[Dword::new(reg, first.into())]
            && to.index() % alignment(subtarget, function.vregs[reg].bank, dwords.into()) == 0
            && (1..u32::from(dwords)).all(|index| {
                successors[Dword::new(reg, u32::from(first) + index)]
                    .is_some_and(|it| (it.reg(), it.index()) == (to.reg(), to.index() + index))
            })
        {
            *operand = Operand::Virtual { reg: to.reg(), first: to.index() as u8, dwords };
        }
    };
    let forward_all = |sources: &mut [Operand], successors: &DwordMap<Option<Dword>>, has_successor: &[bool]| {
        for source in sources {
            if source.vreg().is_some_and(|reg| has_successor[reg.index()]) {
                forward(source, successors);
            }
        }
    };
    let mut operands = std::mem::take(&mut function.operands);
    for (block, data) in function.blocks.iter() {
        for inst in data.insts.iter().filter(|inst| inst.opcode != Opcode::Phi) {
            forward_all(&mut operands[inst.use_range()], &successors, &has_successor);
            let (Opcode::Collect, &[Operand::Virtual { reg, .. }]) = (inst.opcode, &operands[inst.def_range()]) else {
                continue;
            };
            let contents = Content::joined(&operands[inst.use_range()]).zip(0..);
            for (content, index) in contents.filter(|_| !facts[reg.index()].is_consumed) {
                // Being in the block of its source's definition, the collect dominates all later uses of that.
                if let Content::Virtual(source) = content
                    && facts[source.reg().index()].block == block.0
                    && function.vregs[source.reg()].bank == function.vregs[reg].bank
                    && successors[source].is_none()
                {
                    successors[source] = Some(Dword::new(reg, index));
                    has_successor[source.reg().index()] = true;
                }
            }
        }
    }
    for phi in function.blocks.values().flat_map(|data| data.insts.iter().take_while(|inst| inst.opcode == Opcode::Phi))
    {
        forward_all(&mut operands[phi.use_range()], &successors, &has_successor);
    }
    function.operands = operands;
}

#[derive(Clone, Copy)]
struct Facts {
    /// The block that defines it.
    block: u32,
    /// Something wants to take over its registers, which would need a copy of all of it if a part lived on.
    is_consumed: bool,
}

/// The facts of each register, or `None` if one is defined twice.
fn survey(function: &Function) -> Option<Vec<Facts>> {
    let isa = Isa::new(function.context.subtarget);
    let mut facts = vec![Facts { block: u32::MAX, is_consumed: false }; function.vregs.len()];
    for (block, data) in function.blocks.iter() {
        for inst in &data.insts {
            for reg in function.defs(inst).iter().filter_map(|def| def.vreg()) {
                if std::mem::replace(&mut facts[reg.index()].block, block.0) != u32::MAX {
                    return None;
                }
            }
            let uses = function.uses(inst);
            let consumed = match inst.opcode {
                Opcode::Machine(op) => {
                    let info = isa.info(op);
                    let taken = info.tied.or(info.is(Traits::MFMA | Traits::WMMA).then_some(2)).map(usize::from);
                    taken.and_then(|index| uses.get(index..=index)).unwrap_or_default()
                }
                Opcode::Collect => &[],
                _ => uses,
            };
            consumed.iter().filter_map(|source| source.vreg()).for_each(|reg| facts[reg.index()].is_consumed = true);
        }
    }
    Some(facts)
}
