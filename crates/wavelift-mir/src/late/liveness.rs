//! Which scalar registers hold a value that something needs. A read by an instruction that is itself unneeded does
//! not count.

use std::ops::Range;

use wavelift_graph::liveness::{self, LiveSets};
use wavelift_isa::{Class, Isa, Op, OpInfo, Operand, Reg, Traits};

use super::operands::{SCC, Scalars, indexes_registers, leaves_function, scalar_reads, scalar_writes};
use crate::Block;
use crate::phys::{BlockData, Function, Inst, Note};

/// The registers that are live into each block.
pub(super) struct Liveness(Vec<Scalars>);

impl Liveness {
    /// Lets each block of `function` be scanned backward by `scan`, which turns the registers that are live after it
    /// into those live before, until none changes. A block outside loops is scanned once.
    pub fn solve(function: &Function, scan: impl FnMut(Block, &BlockData, Scalars) -> Scalars) -> Self {
        let count = function.blocks.len();
        let mut last_pred = vec![None; count];
        for (block, data) in &function.blocks {
            data.succs.iter().for_each(|succ| last_pred[succ.0 as usize] = Some(block.0 as usize));
        }
        let mut solver = Solver { function, scan, sets: Self(vec![0; count]), scanned_with: vec![None; count] };
        liveness::solve(count, |block| last_pred[block], &mut solver);
        solver.sets
    }

    pub fn before(&self, block: Block) -> Scalars {
        self.0[block.0 as usize]
    }

    pub fn after(&self, block: &BlockData) -> Scalars {
        block.succs.iter().fold(0, |live, &succ| live | self.before(succ))
    }
}

struct Solver<'a, F> {
    function: &'a Function,
    scan: F,
    sets: Liveness,
    /// What was live after each block when it was last scanned.
    scanned_with: Vec<Option<Scalars>>,
}

impl<F: FnMut(Block, &BlockData, Scalars) -> Scalars> LiveSets for Solver<'_, F> {
    fn scan(&mut self, blocks: Range<usize>) {
        for index in blocks.rev() {
            let block = Block(index as u32);
            let after = self.sets.after(&self.function.blocks[block]);
            if self.scanned_with[index].replace(after) != Some(after) {
                self.sets.0[index] = (self.scan)(block, &self.function.blocks[block], after);
            }
        }
    }

    fn size(&self, block: usize) -> u64 {
        self.sets.0[block].count_ones().into()
    }
}

/// Moves `live` from after `inst` to before it. Returns whether the instruction is needed.
#[inline]
pub(super) fn step_back(isa: Isa, live: &mut Scalars, inst: &Inst) -> bool {
    let (info, wave) = (isa.info(inst.inst.op), isa.subtarget().wave);
    let written = scalar_writes(&inst.inst, info, wave);
    if info.class == Class::Salu && written & *live == 0 && only_computes(inst, info) {
        return false;
    }
    *live = *live & !written | scalar_reads(&inst.inst, info, wave);
    if matches!(info.class, Class::Salu | Class::Sopp) {
        if leaves_function(&inst.inst) || inst.inst.op == Op::S_TRAP || indexes_registers(info) {
            *live |= !SCC;
        } else if matches!(inst.note, Note::SymbolAddress(_) | Note::GotAddress(_)) {
            *live &= !SCC;
        }
    }
    true
}

/// Whether it is a scalar instruction of the compiler's with no effect but on the registers that [`Scalars`] holds.
#[inline]
pub(super) fn only_computes(inst: &Inst, info: &OpInfo) -> bool {
    use Op::*;
    let has_result = match inst.inst.dst[0] {
        Operand::Reg(reg, _) => reg <= Reg::EXEC_HI,
        _ => info.is(Traits::COMPARE),
    };
    let has_effect = info.is(Traits::BRANCH | Traits::READS_M0)
        || matches!(inst.inst.op, S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64 | S_GET_BARRIER_STATE | S_GETREG_B32);
    info.class == Class::Salu && inst.note == Note::None && has_result && !has_effect
}
