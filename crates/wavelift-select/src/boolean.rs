//! Selects comparisons, operations on lane masks, and choices.

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Modifiers, Op as IsaOp, Traits};
use wavelift_lir::{Float, Op, Predicate, Type, Value};
use wavelift_mir::virt::Opcode;

use super::Selector;
use super::operand::Source;

/// By [`Predicate`]: the scalar comparison, and the vector ones of 32 and 64 bits.
const COMPARISONS: [[IsaOp; 3]; 10] = {
    use IsaOp::*;
    [
        [S_CMP_EQ_U32, V_CMP_EQ_U32, V_CMP_EQ_U64],
        [S_CMP_LG_U32, V_CMP_NE_U32, V_CMP_NE_U64],
        [S_CMP_LT_U32, V_CMP_LT_U32, V_CMP_LT_U64],
        [S_CMP_LE_U32, V_CMP_LE_U32, V_CMP_LE_U64],
        [S_CMP_GT_U32, V_CMP_GT_U32, V_CMP_GT_U64],
        [S_CMP_GE_U32, V_CMP_GE_U32, V_CMP_GE_U64],
        [S_CMP_LT_I32, V_CMP_LT_I32, V_CMP_LT_I64],
        [S_CMP_LE_I32, V_CMP_LE_I32, V_CMP_LE_I64],
        [S_CMP_GT_I32, V_CMP_GT_I32, V_CMP_GT_I64],
        [S_CMP_GE_I32, V_CMP_GE_I32, V_CMP_GE_I64],
    ]
};

impl Selector<'_> {
    pub(super) fn without_negation(&self, value: Value) -> (Value, bool) {
        self.lir.negation_of(value).map_or((value, false), |plain| (plain, true))
    }

    /// Computes a boolean as a lane mask. The bits of inactive lanes may be anything.
    pub(super) fn boolean(&mut self, value: Value) {
        use IsaOp::*;
        let def = self.def(value);
        match (self.lir[value].op, self.lir.operands(value)) {
            (Op::Compare(_), _) if self.is_scalar(value) => {
                let (all, none) = (Source::Const(u64::MAX), Source::Const(0));
                let arms = if self.set_scc(value) { [none, all] } else { [all, none] };
                self.alu(self.for_mask(S_CSELECT_B32, S_CSELECT_B64), def, &arms);
            }
            (Op::Compare(predicate), &[left, right]) if self.leave_to_carry(value, predicate, left, right) => {}
            (Op::Compare(predicate), &[left, right]) => {
                let op = COMPARISONS[predicate as usize][usize::from(self.dwords(left))];
                let sources = [self.source(left), self.source(right)];
                self.alu(op, def, &sources);
            }
            (Op::InverseBallot, &[mask]) => {
                let mask = self.value_in(mask, Bank::Scalar);
                self.push(Opcode::Collect, &[def], &[mask]);
            }
            (op, &[mut left, mut right]) => {
                if self.lir.negation_of(left).is_some() {
                    std::mem::swap(&mut left, &mut right);
                }
                let (right, negated) = self.without_negation(right);
                let op = match (op, negated) {
                    (Op::And, false) => self.for_mask(S_AND_B32, S_AND_B64),
                    (Op::And, true) => self.for_mask(S_ANDN2_B32, S_ANDN2_B64),
                    (Op::Or, false) => self.for_mask(S_OR_B32, S_OR_B64),
                    (Op::Or, true) => self.for_mask(S_ORN2_B32, S_ORN2_B64),
                    (_, false) => self.for_mask(S_XOR_B32, S_XOR_B64),
                    (_, true) => self.for_mask(S_XNOR_B32, S_XNOR_B64),
                };
                let sources = [self.source(left), self.source(right)];
                self.alu(op, def, &sources);
            }
            (op, _) => unreachable!("{op:?} makes no boolean"),
        }
    }

    /// Sets SCC to a boolean that is not divergent. Returns whether SCC is its opposite.
    pub(super) fn set_scc(&mut self, condition: Value) -> bool {
        use IsaOp::*;
        let (condition, negated) = self.without_negation(condition);
        match (self.lir[condition].op, self.lir.operands(condition)) {
            (Op::Compare(predicate), &[left, right]) if self.is_scalar(condition) => {
                return negated != self.scalar_compare(predicate, left, right);
            }
            _ if self.is_scalar(condition) => {
                let mask = self.source(condition);
                self.emit(
                    self.for_mask(S_CMP_LG_U32, S_CMP_LG_U64),
                    &[],
                    &[mask, Source::Const(0)],
                    Modifiers::default(),
                );
            }
            _ => {
                let (unused, sources) = (self.new_mask(), [self.source(condition), self.exec().into()]);
                self.alu(self.for_mask(S_AND_B32, S_AND_B64), unused, &sources);
            }
        }
        negated
    }

    fn scalar_compare(&mut self, predicate: Predicate, left: Value, right: Value) -> bool {
        use Predicate::*;
        let op = match predicate {
            _ if self.lir[left].ty == Type::B32 => COMPARISONS[predicate as usize][0],
            Eq => IsaOp::S_CMP_EQ_U64,
            Ne => IsaOp::S_CMP_LG_U64,
            _ => {
                // The scalar unit cannot order 64-bit values, but the borrow of their difference does.
                let mut pair = if matches!(predicate, Ult | Uge | Slt | Sge) { [left, right] } else { [right, left] }
                    .map(|value| [0, 1].map(|index| self.dword(value, index)));
                if matches!(predicate, Slt | Sle | Sgt | Sge) {
                    for [_, high] in &mut pair {
                        *high = match *high {
                            Source::Const(bits) => Source::Const(bits ^ 1 << 31),
                            high => self.temporary(IsaOp::S_XOR_B32, &[high, Source::Const(1 << 31)]),
                        };
                    }
                }
                self.temporary(IsaOp::S_SUB_U32, &[pair[0][0], pair[1][0]]);
                self.temporary(IsaOp::S_SUBB_U32, &[pair[0][1], pair[1][1]]);
                return matches!(predicate, Ule | Uge | Sle | Sge);
            }
        };
        let sources = [self.source(left), self.source(right)];
        self.emit(op, &[], &sources, Modifiers::default());
        false
    }

    pub(super) fn ballot(&mut self, value: Value) {
        let (def, condition) = (self.def(value), self.lir.operands(value)[0]);
        let inst = &self.lir[condition];
        // A vector comparison writes zero for each lane that is inactive where it runs.
        let is_masked = inst.block == self.block
            && !self.is_scalar(condition)
            && match inst.op {
                Op::Machine(op, _) => op.info().is(Traits::COMPARE),
                op => matches!(op, Op::Compare(_)),
            };
        let mask = self.source(condition);
        if is_masked {
            self.push(Opcode::Collect, &[def], &mask.pieces(self.mask_dwords));
        } else {
            self.alu(self.for_mask(IsaOp::S_AND_B32, IsaOp::S_AND_B64), def, &[mask, self.exec().into()]);
        }
    }

    /// [`Op::Select`] of a dword.
    pub(super) fn choose(&mut self, value: Value) {
        let &[condition, if_true, if_false] = self.lir.operands(value) else {
            unreachable!("a select has three operands")
        };
        let def = self.def(value);
        if self.is_scalar(value) {
            let mut arms = [self.source(if_true), self.source(if_false)];
            if self.set_scc(condition) {
                arms.reverse();
            }
            return self.alu(IsaOp::S_CSELECT_B32, def, &arms);
        }
        let (condition, negated) = self.without_negation(condition);
        let mut mods = Modifiers::default();
        let mut sources = [self.source(condition); 3];
        let is_read_whole = self.demands[value.index()].is_read_whole;
        for (index, mut arm) in if negated { [if_true, if_false] } else { [if_false, if_true] }.into_iter().enumerate()
        {
            for (op, bits) in [(Op::FNeg(Float::F32), &mut mods.neg), (Op::FAbs(Float::F32), &mut mods.abs)] {
                if self.lir[arm].is(op) {
                    *bits |= 1 << index;
                    arm = self.lir.operands(arm)[0];
                }
            }
            sources[index] = if is_read_whole { self.source(arm) } else { self.low_half(arm) };
        }
        self.emit(IsaOp::V_CNDMASK_B32, &[def], &sources, mods);
    }
}
