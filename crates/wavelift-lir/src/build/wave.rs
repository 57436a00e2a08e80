//! One lane making an atomic addition or subtraction for the whole wave, whose lanes the hardware would serialize.

use wavelift_isa::{Bank, Op as IsaOp};

use super::Builder;
use crate::effects::Effects;
use crate::{Block, Edge, Op, Predicate, Type, Value};

/// How many operations deep [`Builder::is_evidently_uniform`] looks.
const SEARCH_DEPTH: u32 = 5;

/// Code that only the first active lane runs, from [`Builder::elect`] to [`Builder::rejoin`].
pub struct Election {
    /// The sum of the amounts of all active lanes.
    pub total: Value,
    before: Value,
    join: Block,
    result: Option<Value>,
}

impl Builder {
    /// Whether a value is the same in all lanes for a reason that needs no analysis of control flow.
    pub fn is_evidently_uniform(&self, value: Value) -> bool {
        self.is_uniform_within(value, SEARCH_DEPTH)
    }

    fn is_uniform_within(&self, value: Value, depth: u32) -> bool {
        match self[value].op {
            Op::Input(reg) => reg.bank() == Bank::Scalar && self[value].ty != Type::BOOL,
            Op::Machine(..) | Op::Result(_) | Op::Undef => false,
            Op::Load(memory) if memory.access.space != wavelift_mir::Space::Global => false,
            _ => {
                self.effects(value) <= Effects::InvariantRead
                    && self.operands(value).iter().all(|&each| depth > 0 && self.is_uniform_within(each, depth - 1))
            }
        }
    }

    /// Goes on in a block for the first active lane. `amount` must be uniform; `ty` is that of the atomic's result.
    pub fn elect(&mut self, amount: Value, ty: Type) -> Election {
        let (all, dwords) = (self.bool(true), self.context.subtarget.wave.mask_dwords());
        let active = self.emit(Op::Ballot, Type::of_dwords(dwords), &[all]);
        let (mut count, mut rank) = (self.b32(0), self.b32(0));
        for (index, count_below) in (0..dwords).zip([IsaOp::V_MBCNT_LO_U32_B32, IsaOp::V_MBCNT_HI_U32_B32]) {
            let half = self.extract(active, index, Type::B32);
            count = self.machine(IsaOp::V_BCNT_U32_B32, Type::B32, &[half, count]);
            rank = self.machine(count_below, Type::B32, &[half, rank]);
        }
        let [total, before] = [count, rank].map(|lanes| {
            let lanes = if self[amount].ty == Type::B64 { self.widen(lanes, false) } else { lanes };
            self.mul(amount, lanes)
        });
        let (is_first, first, join) = (self.compare_imm(Predicate::Eq, rank, 0), self.new_block(), self.new_block());
        let result = (ty != Type::VOID).then(|| self.add_param(join, ty));
        let skip = Edge { target: join, args: result.map(|_| self.undef(ty)).into_iter().collect() };
        self.branch(is_first, first, skip);
        self.switch_to(first);
        Election { total, before, join, result }
    }

    /// Goes on with all lanes, after the first has found `old` and combined the total with it by `op`. Gives each lane
    /// what it would have found had they gone in order, unless the result is void.
    pub fn rejoin(&mut self, election: Election, op: Op, old: Value) -> Option<Value> {
        self.jump(election.join, election.result.map(|_| old).as_slice());
        self.switch_to(election.join);
        let (result, ty) = (election.result?, self[old].ty);
        let first = self.emit(Op::FirstLane, ty, &[result]);
        Some(self.emit(op, ty, &[first, election.before]))
    }
}
