//! The arithmetic of each `atomicrmw` operation, for where no instruction does it in memory.

use wavelift_ir::{self as ir, AtomicOp};
use wavelift_lir::{Predicate, Value};

use crate::float::FloatOp;
use crate::lowering::Lowering;

impl Lowering<'_> {
    /// The value that `op` leaves in memory. All three values hold a `ty` in their low bits, and anything above.
    pub(super) fn updated_value(&mut self, op: AtomicOp, ty: ir::Type, old: Value, operand: Value) -> Value {
        let float_op = match op {
            AtomicOp::FAdd => FloatOp::Add,
            AtomicOp::FSub => FloatOp::Sub,
            AtomicOp::FMax => FloatOp::MaxNum,
            AtomicOp::FMin => FloatOp::MinNum,
            AtomicOp::FMaximum => FloatOp::Maximum,
            AtomicOp::FMinimum => FloatOp::Minimum,
            AtomicOp::FMaximumNum => FloatOp::MaximumNum,
            AtomicOp::FMinimumNum => FloatOp::MinimumNum,
            _ => return self.updated_integer(op, self.module.types.bits(ty), old, operand),
        };
        let shape = self.shape(ty);
        let [old, operand] = [old, operand].map(|whole| self.parts_from_whole(shape, whole));
        let parts = self.float_binary(float_op, ty, &old, &operand);
        let dwords = self.dwords_from_parts(shape, &parts);
        self.join(&dwords)
    }

    fn updated_integer(&mut self, op: AtomicOp, bits: u32, old: Value, operand: Value) -> Value {
        match op {
            AtomicOp::Xchg => return operand,
            AtomicOp::Add => return self.add(old, operand),
            AtomicOp::Sub => return self.sub(old, operand),
            AtomicOp::And => return self.and(old, operand),
            AtomicOp::Or => return self.or(old, operand),
            AtomicOp::Xor => return self.xor(old, operand),
            AtomicOp::Nand => {
                let both = self.and(old, operand);
                return self.b.not(both);
            }
            _ => {}
        }
        let is_signed = matches!(op, AtomicOp::Max | AtomicOp::Min);
        let [old, operand] = [old, operand].map(|value| self.extend(value, bits, is_signed));
        match op {
            AtomicOp::Max => self.smax(old, operand),
            AtomicOp::Min => self.smin(old, operand),
            AtomicOp::UMax => self.umax(old, operand),
            AtomicOp::UMin => self.umin(old, operand),
            AtomicOp::UIncWrap => {
                let (wraps, next) = (self.compare(Predicate::Uge, old, operand), self.add(old, 1));
                self.select(wraps, 0, next)
            }
            AtomicOp::UDecWrap => {
                // Zero wraps to the greatest number, and so to the operand, as anything above the operand does.
                let previous = self.sub(old, 1);
                self.umin(previous, operand)
            }
            _ => {
                let (is_short, rest) = (self.compare(Predicate::Ult, old, operand), self.sub(old, operand));
                if op == AtomicOp::USubCond { self.select(is_short, old, rest) } else { self.select(is_short, 0, rest) }
            }
        }
    }
}
