//! Turns into instructions the constant expressions that LLVM has been removing since release 15.
//!
//! They are computed once, at the start of the function. None can trap on a GPU.

use cranelift_entity::EntityRef;

use super::rewriter::Rewriter;
use crate::{
    BinaryOp, Body, CastOp, Const, Constant, Instruction, Module, Op, Operator, Type, TypeKind, Value, limits,
};

/// Which of a module's constants must become instructions.
#[derive(Default)]
pub(super) struct Expressions {
    /// For each constant that has been looked at, whether it or a part of it does.
    is_outdated: Vec<bool>,
    has_any: bool,
    /// How many operands have been visited to expand them, in all functions.
    work: usize,
}

impl Expressions {
    pub(super) fn occur_in(&mut self, module: &Module, body: &Body) -> bool {
        self.classify_new_constants(module);
        let mut found = false;
        for inst in body.insts().take_while(|_| self.has_any) {
            body.for_each_operand(inst, |value| found |= self.outdated(value).is_some());
        }
        found
    }

    /// A constant's operands come before it.
    fn classify_new_constants(&mut self, module: &Module) {
        use {BinaryOp::*, CastOp::*};
        for index in self.is_outdated.len()..module.constants.count() {
            let any = |parts: &[Const]| self.has_any && parts.iter().any(|part| self.is_outdated[part.index()]);
            let is_outdated = match module.constants[Const::new(index)] {
                Constant::Aggregate(ref parts) | Constant::Gep { operands: ref parts, .. } => any(parts),
                Constant::Cast { op: Trunc | PtrToInt | IntToPtr | Bitcast | AddrSpaceCast, value } => any(&[value]),
                Constant::Binary { op: Add | Sub | Xor, lhs, rhs } => any(&[lhs, rhs]),
                Constant::Cast { .. } | Constant::Binary { .. } | Constant::Operation { .. } => true,
                _ => false,
            };
            self.is_outdated.push(is_outdated);
            self.has_any |= is_outdated;
        }
    }

    fn outdated(&self, value: Value) -> Option<Const> {
        value.as_const().filter(|constant| self.is_outdated.get(constant.index()) == Some(&true))
    }
}

impl Rewriter<'_> {
    pub(super) fn expand_expressions(&mut self) {
        let old = self.old;
        for inst in old.insts() {
            self.origin = inst;
            old.for_each_operand(inst, |value| self.expand(value));
        }
    }

    /// Emits an expression after its operands. Those are left as constants, which the rewriter replaces at its end.
    fn expand(&mut self, value: Value) {
        let expressions = &mut self.upgrader.expressions;
        let Some(constant) = expressions.outdated(value).filter(|it| !self.expanded.contains_key(it)) else { return };
        // Bitcode can share a large expression among many functions. What is left here, lowering refuses.
        if expressions.work > limits::EXPANDED_OPERANDS {
            return;
        }
        let (ty, contents) = (self.module.constants.ty(constant), self.module.constants[constant].clone());
        let parts: Vec<Value> = contents.operands().map(Value::from).collect();
        expressions.work += parts.len();
        parts.iter().for_each(|&part| self.expand(part));
        let result = match contents {
            Constant::Cast { op, .. } => self.cast(op, parts[0], ty),
            Constant::Binary { op, .. } => {
                self.emit(Instruction::new(Op::Binary { op, lhs: parts[0], rhs: parts[1] }, ty))
            }
            Constant::Gep { source, flags, .. } => {
                let op = Op::Gep { source, base: parts[0], indices: self.new.add_values(&parts[1..]) };
                self.emit(Instruction { flags, ..Instruction::new(op, ty) })
            }
            Constant::Operation { operator, .. } => {
                let Some(op) = self.operation(operator, &parts) else { return };
                self.emit(Instruction::new(op, ty))
            }
            _ => self.aggregate(ty, &parts),
        };
        self.expanded.insert(constant, result);
    }

    /// The verifier checks the types. `None` if the operands do not even make an instruction.
    fn operation(&mut self, operator: Operator, operands: &[Value]) -> Option<Op> {
        let indices = |module: &Module, indices: &[Value]| -> Option<Vec<u32>> {
            indices.iter().map(|&index| module.int_value(index)?.try_into().ok()).collect()
        };
        Some(match (operator, operands) {
            (Operator::ICmp(predicate), &[lhs, rhs]) => Op::ICmp { predicate, lhs, rhs },
            (Operator::FCmp(predicate), &[lhs, rhs]) => Op::FCmp { predicate, lhs, rhs },
            (Operator::FNeg, &[value]) => Op::FNeg { value },
            (Operator::Select, &[condition, if_true, if_false]) => Op::Select { condition, if_true, if_false },
            (Operator::ExtractElement, &[vector, index]) => Op::ExtractElement { vector, index },
            (Operator::InsertElement, &[vector, element, index]) => Op::InsertElement { vector, element, index },
            (Operator::ShuffleVector, &[lhs, rhs, mask]) => {
                let mut lanes = Vec::new();
                self.module.shuffle_mask(mask, &mut lanes).ok()?;
                self.upgrader.expressions.work += lanes.len();
                Op::ShuffleVector { lhs, rhs, mask: self.new.add_numbers(&lanes) }
            }
            (Operator::ExtractValue, &[aggregate, ref path @ ..]) => {
                Op::ExtractValue { aggregate, indices: self.new.add_numbers(&indices(self.module, path)?) }
            }
            (Operator::InsertValue, &[aggregate, element, ref path @ ..]) => {
                Op::InsertValue { aggregate, element, indices: self.new.add_numbers(&indices(self.module, path)?) }
            }
            _ => return None,
        })
    }

    fn aggregate(&mut self, ty: Type, members: &[Value]) -> Value {
        let is_vector = matches!(self.module.types[ty], TypeKind::Vector { .. });
        let mut whole = self.module.constants.intern(ty, Constant::Poison).into();
        for (index, &element) in (0_u32..).zip(members) {
            let op = if is_vector {
                let index = self.module.constants.intern(Type::I32, Constant::Int(index.into())).into();
                Op::InsertElement { vector: whole, element, index }
            } else {
                Op::InsertValue { aggregate: whole, element, indices: self.new.add_numbers(&[index]) }
            };
            whole = self.emit(Instruction::new(op, ty));
        }
        whole
    }
}
