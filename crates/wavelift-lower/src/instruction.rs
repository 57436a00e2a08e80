//! One instruction that is not a branch.

use wavelift_ir::{self as ir, BinaryOp, CastOp, Op, Ordering};
use wavelift_lir::{Exit, Value};

use crate::error::Result;
use crate::float::FloatOp;
use crate::int::predicate_of;
use crate::lowering::{Lowering, Parts, one_part};

impl Lowering<'_> {
    #[inline(always)]
    pub fn lower_instruction(&mut self, inst: ir::Inst) -> Result {
        match self.lower_to_one_part(&self.body[inst]) {
            Some(part) => self.define_scalar(inst, part),
            None => self.lower_to_parts(inst)?,
        }
        Ok(())
    }

    /// The commonest instructions on scalars, which need no lists of parts. It emits nothing for any other.
    #[inline(always)]
    fn lower_to_one_part(&mut self, instruction: &ir::Instruction) -> Option<Value> {
        let shape = self.shape(instruction.ty);
        if !shape.is_plain_scalar() || self.tables.shapes.has_quads {
            return None;
        }
        match instruction.op {
            Op::Binary { op, lhs, rhs } if !op.is_float() => {
                let (left, right) = (self.scalar(lhs), self.scalar(rhs));
                Some(self.narrow_binary(op, shape.bits, left, right, instruction.flags))
            }
            Op::ExtractElement { vector, index } if self.shape_of(vector).has_part_for_each_lane() => {
                let last = u64::from(self.shape_of(vector).lanes) - 1;
                Some(self.part(vector, self.module.int_value(index)?.min(last) as usize))
            }
            Op::Cast { op: op @ (CastOp::ZExt | CastOp::SExt), value }
                if (self.type_of(value), instruction.ty) == (ir::Type::I32, ir::Type::I64) =>
            {
                let low = self.scalar(value);
                Some(self.b.widen(low, op == CastOp::SExt))
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn lower_to_parts(&mut self, inst: ir::Inst) -> Result {
        let (body, types) = (self.body, &self.module.types);
        let instruction = &body[inst];
        let parts = match instruction.op {
            _ if self.tables.shapes.has_quads
                && let Some(parts) = self.lower_quad(inst)? =>
            {
                parts
            }
            Op::Binary { op, lhs, rhs } if op.is_float() => {
                use FloatOp::*;
                let op = [Add, Sub, Mul, Div, Rem][op as usize - BinaryOp::FAdd as usize];
                return self.lower_float(inst, op, &[lhs, rhs]);
            }
            Op::Binary { op, lhs, rhs } => self.integer_binary(op, [lhs, rhs], instruction.flags)?,
            Op::FNeg { value } => return self.lower_float(inst, FloatOp::Neg, &[value]),
            Op::Freeze { value } => self.parts(value).into_iter().map(|part| self.b.freeze(part)).collect(),
            Op::Cast { op, value } => self.cast(op, value, instruction.ty)?,
            Op::ICmp { predicate, lhs, rhs } => self.integer_compare(predicate_of(predicate), lhs, rhs),
            Op::FCmp { predicate, lhs, rhs } => self.float_compare(predicate as u8, lhs, rhs),
            Op::Select { condition, if_true, if_false } => match self.extreme_of_select(instruction) {
                Some(op) => return self.lower_float(inst, op, &[if_true, if_false]),
                None => self.lower_select(condition, if_true, if_false),
            },
            Op::ExtractElement { vector, index } => self.extract_element(vector, index),
            Op::InsertElement { vector, element, index } => {
                self.insert_element(inst, vector, element, index);
                return Ok(());
            }
            Op::ShuffleVector { lhs, rhs, mask } => self.shuffle([lhs, rhs], &body[mask]),
            Op::ExtractValue { aggregate, indices } => {
                let start = self.tables.shapes.member_start(types, self.type_of(aggregate), &body[indices]);
                self.some_parts(aggregate, start, self.shape(instruction.ty).parts as usize)
            }
            Op::InsertValue { aggregate, element, indices } => {
                let start = self.tables.shapes.member_start(types, instruction.ty, &body[indices]);
                let member = self.parts(element);
                self.define_changed(inst, aggregate, start, &member);
                return Ok(());
            }
            Op::Gep { source, base, indices } => {
                self.element_pointer(instruction.ty, source, base, &body[indices], instruction.flags)?
            }
            Op::Alloca { count, align, .. } => return self.lower_alloca(inst, count, align),
            Op::Load { pointer, access } if access.ordering == Ordering::NotAtomic => {
                return self.lower_load(inst, pointer, access.align);
            }
            Op::Store { pointer, value, access } if access.ordering == Ordering::NotAtomic => {
                return self.lower_store(inst, pointer, value, access.align);
            }
            Op::Load { .. } | Op::Store { .. } | Op::AtomicRmw { .. } | Op::CmpXchg { .. } | Op::Fence { .. } => {
                return self.lower_atomic(inst);
            }
            Op::Call { callee, args, .. } => {
                return match self.intrinsic_of(callee) {
                    Some(intrinsic) if self.varying_fields.is_empty() => {
                        self.lower_intrinsic(inst, intrinsic, &body[args])
                    }
                    Some(intrinsic) => self.lower_strict_intrinsic(inst, intrinsic, &body[args]),
                    None => self.lower_call(inst),
                };
            }
            Op::VaArg { .. } => return self.lower_va_arg(inst),
            Op::Ret { value } => return self.lower_return(value),
            Op::Unreachable => {
                self.b.exit(Exit::Unreachable);
                return Ok(());
            }
            Op::Phi { .. } | Op::Br { .. } | Op::CondBr { .. } | Op::Switch { .. } => return Ok(()),
        };
        self.define(inst, &parts);
        Ok(())
    }

    fn lower_select(&mut self, condition: ir::Value, if_true: ir::Value, if_false: ir::Value) -> Parts {
        let (conditions, shape) = (self.parts(condition), self.shape_of(if_true));
        if shape.is_plain_scalar() {
            let (if_true, if_false) = (self.scalar(if_true), self.scalar(if_false));
            return one_part(self.b.select(conditions[0], if_true, if_false));
        }
        if conditions.iter().all(|&condition| condition == conditions[0]) {
            let (if_true, if_false) = (self.parts(if_true), self.parts(if_false));
            return if_true.into_iter().zip(if_false).map(|(a, b)| self.b.select(conditions[0], a, b)).collect();
        }
        let (if_true, if_false, stride) = (self.lanes(if_true), self.lanes(if_false), shape.element().parts as usize);
        let lanes = (0..if_true.len()).map(|at| self.b.select(conditions[at / stride], if_true[at], if_false[at]));
        let lanes = lanes.collect();
        self.pack(shape, lanes)
    }
}
