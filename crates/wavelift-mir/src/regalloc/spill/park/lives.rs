//! The stretch of the layout outside which a register is dead. In SSA form that takes one pass and no live set.

use cranelift_entity::EntityRef;
use wavelift_isa::{Op, Reg};

use crate::Block;
use crate::regalloc::assign::frequency;
use crate::regalloc::graph::{loop_end, phi_sources, pred_indices};
use crate::virt::{Function, Opcode, Operand};

/// A place in the layout. Each instruction reads at one point and writes at the next, and each block's end is a point.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment {
    pub(super) block: u32,
    pub(super) point: u32,
}

/// Where a register is defined and read.
#[derive(Clone, Copy, Default)]
pub(super) struct Life {
    pub(super) defined: Moment,
    /// Its last read, or the end of a loop that reads it and does not define it.
    pub(super) end: Moment,
    /// The block of its last read.
    pub(super) last_read: u32,
    /// About how often it is read.
    pub(super) reads: u32,
    pub(super) is_read_in_inner_loop: bool,
    pub(super) is_saved_exec: bool,
}

impl Life {
    /// How many ends of blocks it may live across.
    pub(super) fn span(&self) -> u32 {
        self.end.block - self.defined.block
    }
}

/// The life of each register, or `None` if spilling has ended the SSA form.
pub(super) fn of(function: &Function) -> Option<Vec<Life>> {
    let mut lives = vec![Life::default(); function.vregs.len()];
    let (pred_indices, ends) = (pred_indices(function), block_ends(function));
    // The header and the end of each loop around the block, outermost first.
    let mut loops: Vec<(u32, Moment)> = Vec::new();
    let mut point = 0;
    for (block, data) in function.blocks.iter() {
        while loops.pop_if(|(_, end)| end.block < block.0).is_some() {}
        loops.extend(loop_end(function, block).map(|last| (block.0, ends[last.index()])));
        let weight = frequency(data.loop_depth) as u32;
        let read = |lives: &mut [Life], source: Operand, point: u32| {
            let Some(life) = source.vreg().map(|reg| &mut lives[reg.index()]) else { return };
            let mut needed_until = Moment { block: block.0, point };
            if life.defined.block != block.0 {
                let entered = loops.get(loops.partition_point(|&(header, _)| header <= life.defined.block));
                needed_until = entered.map_or(needed_until, |&(_, end)| end);
                life.is_read_in_inner_loop |= data.loop_depth > function.blocks[Block(life.defined.block)].loop_depth;
            }
            (life.end, life.last_read, life.reads) =
                (life.end.max(needed_until), block.0, life.reads.saturating_add(weight));
        };
        for inst in &data.insts {
            let sources = if inst.opcode == Opcode::Phi { &[] } else { function.uses(inst) };
            sources.iter().for_each(|&source| read(&mut lives, source, point));
            let is_saved_exec = matches!(
                (inst.opcode, sources),
                (Opcode::Machine(Op::S_MOV_B32 | Op::S_MOV_B64), [Operand::Physical(Reg::EXEC_LO, _)])
            );
            let defined = Moment { block: block.0, point: point + 1 };
            for &result in function.defs(inst) {
                let Operand::Virtual { reg, dwords, .. } = result else { continue };
                let life = Life { defined, end: defined, last_read: block.0, is_saved_exec, ..Life::default() };
                let is_redefined = std::mem::replace(&mut lives[reg.index()], life).defined.point != 0;
                if is_redefined || dwords != function.vregs[reg].dwords {
                    return None;
                }
            }
            point += 2;
        }
        for position in phi_sources(function, block, &pred_indices) {
            read(&mut lives, function.operands[position], point);
        }
        point += 1;
    }
    Some(lives)
}

fn block_ends(function: &Function) -> Vec<Moment> {
    let mut points = 0;
    let ends = function.blocks.iter().map(|(block, data)| {
        points += 2 * data.insts.len() as u32 + 1;
        Moment { block: block.0, point: points - 1 }
    });
    ends.collect()
}
