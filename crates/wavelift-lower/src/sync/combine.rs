//! One atomic for a whole wave whose lanes all name the same address.
//!
//! A loop around compare-and-swap lets one lane through in each round, and so would take a trip to memory for each. A
//! scalar loop over the lanes combines their operands instead, and the first lane applies the total. Each lane then gets
//! what it would have found had they gone in order.

use wavelift_ir::{self as ir, AtomicOp};
use wavelift_isa::Op as Isa;
use wavelift_lir::{Edge, Op, Predicate, Type, Value};

use crate::int::Int;
use crate::lowering::{Lowering, Parts};

/// The operand that changes nothing, for the operations whose operands can be combined.
pub(super) fn identity(op: AtomicOp, bits: u32) -> Option<u64> {
    let sign = 1 << (bits - 1);
    Some(match op {
        AtomicOp::Add | AtomicOp::Sub | AtomicOp::Or | AtomicOp::Xor | AtomicOp::UMax => 0,
        AtomicOp::And | AtomicOp::UMin => u64::MAX,
        AtomicOp::Max => sign,
        AtomicOp::Min => sign - 1,
        _ => return None,
    })
}

impl Lowering<'_> {
    /// Has the first active lane run `atomic` on the operands of all, which have 32 or 64 bits. Gives each lane's old
    /// value.
    pub(super) fn once_for_the_wave(
        &mut self,
        (op, ty): (AtomicOp, ir::Type),
        [identity, operand]: [Value; 2],
        atomic: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let (always, part) = (self.b.bool(true), self.b[operand].ty);
        let active = self.b.emit(Op::Ballot, self.mask_type(), &[always]);
        let (first_lane, _) = self.split_off_first(active);
        let is_first = self.b.emit(Op::InverseBallot, Type::BOOL, &[first_lane]);
        let is_idempotent = !matches!(op, AtomicOp::Add | AtomicOp::Sub | AtomicOp::Xor);
        let [total, before] = match is_idempotent && self.b.is_evidently_uniform(operand) {
            true => [operand, self.b.select(is_first, identity, operand)],
            false => self.scan((if op == AtomicOp::Sub { AtomicOp::Add } else { op }, ty), [identity, operand], active),
        };
        let [first, join] = [(); 2].map(|()| self.b.new_block());
        let skip = Edge { target: join, args: [self.b.undef(part)][..].into() };
        self.b.branch(is_first, first, skip);
        self.b.switch_to(first);
        let old = atomic(self, total);
        self.b.jump(join, &[old]);
        self.b.switch_to(join);
        let old = self.b.add_param(join, part);
        let old = self.b.emit(Op::FirstLane, part, &[old]);
        self.updated_value(op, ty, old, before)
    }

    /// The lowest bit that is set in `lanes`, and the others.
    fn split_off_first(&mut self, lanes: Value) -> (Value, Value) {
        let lower = self.sub(lanes, 1);
        let others = self.and(lanes, lower);
        (self.xor(lanes, others), others)
    }

    /// The combined operands of all `active` lanes, and of those before this one. Each dword of the mask has a loop of its
    /// own, since the scalar unit has no 64-bit subtraction.
    fn scan(&mut self, (op, ty): (AtomicOp, ir::Type), [identity, operand]: [Value; 2], active: Value) -> [Value; 2] {
        let (part, dwords, halves) = (self.b[operand].ty, self.split(operand), self.split(active));
        let mut so_far = [identity; 2];
        for (index, &half) in halves.iter().enumerate() {
            let [visit, done] = [(); 2].map(|()| self.b.new_block());
            // With `pending` lanes left, into the loop, or else past it.
            let go_on = |this: &mut Self, [total, before]: [Value; 2], pending| {
                let has_more = this.compare(Predicate::Ne, pending, 0);
                let onward = Edge { target: visit, args: [total, before, pending][..].into() };
                this.b.branch(has_more, onward, Edge { target: done, args: [total, before][..].into() });
            };
            go_on(self, so_far, half);
            self.b.switch_to(visit);
            let [total, before, pending] = [part, part, Type::B32].map(|ty| self.b.add_param(visit, ty));
            let (first, others) = self.split_off_first(pending);
            let mut mask = Parts::from_elem(self.b.b32(0), halves.len());
            mask[index] = first;
            let mask = self.join(&mask);
            let is_own = self.b.emit(Op::InverseBallot, Type::BOOL, &[mask]);
            let before = self.b.select(is_own, total, before);
            let within = self.trailing_zeros(&Int::new(32, pending), false);
            let lane = self.or(within, 32 * index as u32);
            let term: Parts = dwords.iter().map(|&dword| self.machine(Isa::V_READLANE_B32, &[dword, lane])).collect();
            let term = self.join(&term);
            let total = self.updated_value(op, ty, total, term);
            go_on(self, [total, before], others);
            self.b.switch_to(done);
            so_far = [part; 2].map(|ty| self.b.add_param(done, ty));
        }
        so_far
    }
}
