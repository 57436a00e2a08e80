//! The types of each instruction's operands and result.

use crate::typing::Checked;
use crate::{
    Access, AtomicOp, Attachments, Body, Constant, Instruction, List, MdKind, Module, Op, Ordering, Type, TypeKind,
    Value, limits,
};

pub(super) struct Checker<'a> {
    pub(super) module: &'a Module,
    pub(super) body: &'a Body,
    /// What the function returns.
    pub(super) result: Type,
}

/// Checks that values of `ty` can be held in registers.
#[inline]
pub(super) fn check_value_type(module: &Module, ty: Type) -> Checked<()> {
    if !module.types.is_sized(ty) {
        return Err(module.needs("a value", "a type with a size", ty));
    }
    if module.types.parts(ty) > limits::VALUE_PARTS {
        return Err(format!("a value of more than {} elements is not supported", limits::VALUE_PARTS));
    }
    Ok(())
}

impl Checker<'_> {
    #[inline(always)]
    pub(super) fn type_of(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    #[inline(always)]
    pub(super) fn expect(&self, what: &str, value: Value, ty: Type) -> Checked<()> {
        self.module.check_same(what, ty, self.type_of(value))
    }

    #[inline(always)]
    fn require(&self, holds: bool, who: &str, what: &str, found: Type) -> Checked<()> {
        if holds { Ok(()) } else { Err(self.module.needs(who, what, found)) }
    }

    /// Whether it is arithmetic on predefined scalars that [`Checker::check`] would pass.
    #[inline(always)]
    pub(super) fn is_plainly_right(&self, instruction: &Instruction) -> bool {
        let (Op::Binary { op, lhs, rhs }, ty) = (instruction.op, instruction.ty) else { return false };
        let scalars = if op.is_float() { Type::HALF..=Type::DOUBLE } else { Type::I1..=Type::I64 };
        scalars.contains(&ty) && self.type_of(lhs) == ty && self.type_of(rhs) == ty
    }

    #[inline(always)]
    pub(super) fn check(&self, instruction: &Instruction) -> Checked<()> {
        let (module, types, ty) = (self.module, &self.module.types, instruction.ty);
        let result = match instruction.op {
            Op::Binary { op, lhs, rhs } => {
                module.check_binary(op, ty)?;
                self.expect("the first operand", lhs, ty)?;
                return self.expect("the second operand", rhs, ty);
            }
            Op::FNeg { value } => {
                self.require(types.is_float(ty), "fneg", "a floating-point operand", ty)?;
                self.type_of(value)
            }
            Op::Freeze { value } => self.type_of(value),
            Op::Cast { op, value } => return module.check_cast(op, self.type_of(value), ty),
            Op::ICmp { lhs, rhs, .. } => {
                let operands = self.type_of(lhs);
                let is_comparable = types.is_int(operands) || types.address_space(operands).is_some();
                self.require(is_comparable, "icmp", "integers or pointers", operands)?;
                return self.check_comparison(operands, rhs, ty);
            }
            Op::FCmp { lhs, rhs, .. } => {
                let operands = self.type_of(lhs);
                self.require(types.is_float(operands), "fcmp", "floating-point operands", operands)?;
                return self.check_comparison(operands, rhs, ty);
            }
            Op::Select { condition, if_true, if_false } => {
                let mask = self.type_of(condition);
                self.require(
                    mask == Type::I1 || self.is_mask_for(mask, ty),
                    "select",
                    "an i1 for all lanes or each",
                    mask,
                )?;
                self.expect("the last operand", if_false, ty)?;
                self.type_of(if_true)
            }
            Op::Phi { values, .. } => {
                self.body[values].iter().try_for_each(|&value| self.expect("an entry", value, ty))?;
                ty
            }
            Op::ExtractElement { vector, index } => self.element_type(vector, index)?,
            Op::InsertElement { vector, element, index } => {
                self.expect("the element", element, self.element_type(vector, index)?)?;
                self.type_of(vector)
            }
            Op::ShuffleVector { lhs, rhs, mask } => return self.check_shuffle(lhs, rhs, &self.body[mask], ty),
            Op::ExtractValue { aggregate, indices } => {
                check_value_type(module, self.type_of(aggregate))?;
                module.indexed_type(self.type_of(aggregate), &self.body[indices])?
            }
            Op::InsertValue { aggregate, element, indices } => {
                self.expect("the inserted value", element, module.indexed_type(ty, &self.body[indices])?)?;
                self.type_of(aggregate)
            }
            Op::Alloca { allocated, count, .. } => {
                self.require(types.is_sized(allocated), "alloca", "a type with a size", allocated)?;
                self.expect_scalar_int("alloca", count)?;
                return self.require(ty == Type::PTR_PRIVATE, "alloca", "to give a ptr addrspace(5)", ty);
            }
            Op::Load { pointer, access } => {
                self.check_access("load", pointer, ty, access, [Ordering::Release, Ordering::AcqRel])?;
                self.check_range(instruction.attachments, ty)?;
                ty
            }
            Op::Store { pointer, value, access } => {
                check_value_type(module, self.type_of(value))?;
                self.check_access(
                    "store",
                    pointer,
                    self.type_of(value),
                    access,
                    [Ordering::Acquire, Ordering::AcqRel],
                )?;
                return self.expect_void(ty);
            }
            Op::Gep { source, base, indices } => {
                let indices = self.body[indices].iter().map(|&index| (index, self.type_of(index)));
                let lanes = module.gep_lanes(source, self.type_of(base), indices)?;
                let fits = types.scalar(ty) == types.scalar(self.type_of(base)) && types.vector_len(ty) == lanes;
                return self.require(fits, "getelementptr", "a result like its base", ty);
            }
            Op::AtomicRmw { op, pointer, value, access } => {
                self.check_access("atomicrmw", pointer, ty, access, [Ordering::NotAtomic, Ordering::Unordered])?;
                match op {
                    AtomicOp::Xchg => {}
                    _ if op.is_float() => {
                        self.require(types.is_float(ty), op.name(), "a floating-point operand", ty)?
                    }
                    _ => self.expect_scalar_int(op.name(), value)?,
                }
                self.type_of(value)
            }
            Op::CmpXchg { pointer, expected, new, access, failure } => {
                return self.check_cmpxchg(pointer, [expected, new], access, failure, ty);
            }
            Op::Fence { ordering, .. } if ordering < Ordering::Acquire => {
                return Err(format!("a fence cannot be {}", ordering.name()));
            }
            Op::Call { callee, args, signature, attributes, convention } => {
                self.check_range(instruction.attachments, ty)?;
                return self.check_call(callee, &self.body[args], signature, attributes, convention, ty);
            }
            Op::VaArg { list } => self.expect_pointer("va_arg", list).map(|()| ty)?,
            Op::Ret { value } => {
                module.check_same(
                    "the returned value",
                    self.result,
                    value.map_or(Type::VOID, |value| self.type_of(value)),
                )?;
                value.map_or(Ok(()), |_| check_value_type(module, self.result))?;
                return self.expect_void(ty);
            }
            Op::CondBr { condition, .. } => {
                return self.expect("the condition", condition, Type::I1).and(self.expect_void(ty));
            }
            Op::Switch { value, cases, targets } => {
                return self.check_switch(value, cases, targets.len()).and(self.expect_void(ty));
            }
            Op::Fence { .. } | Op::Br { .. } | Op::Unreachable => return self.expect_void(ty),
        };
        module.check_same("the result", result, ty)?;
        check_value_type(module, ty)
    }

    fn expect_void(&self, ty: Type) -> Checked<()> {
        self.module.check_same("the result", Type::VOID, ty)
    }

    fn expect_scalar_int(&self, who: &str, value: Value) -> Checked<()> {
        let ty = self.type_of(value);
        self.require(matches!(self.module.types[ty], TypeKind::Int(_)), who, "an integer", ty)
    }

    pub(super) fn expect_pointer(&self, who: &str, value: Value) -> Checked<()> {
        let ty = self.type_of(value);
        self.require(matches!(self.module.types[ty], TypeKind::Pointer(_)), who, "a pointer", ty)
    }

    fn is_mask_for(&self, mask: Type, shape: Type) -> bool {
        let types = &self.module.types;
        types.scalar(mask) == Type::I1 && types.vector_len(mask) == types.vector_len(shape)
    }

    fn check_comparison(&self, operands: Type, rhs: Value, ty: Type) -> Checked<()> {
        self.expect("the second operand", rhs, operands)?;
        self.require(self.is_mask_for(ty, operands), "a comparison", "an i1 result for each lane", ty)
    }

    fn element_type(&self, vector: Value, index: Value) -> Checked<Type> {
        self.expect_scalar_int("the index of an element", index)?;
        match self.module.types[self.type_of(vector)] {
            TypeKind::Vector { element, .. } => Ok(element),
            _ => Err(self.module.needs("an access to an element", "a vector", self.type_of(vector))),
        }
    }

    fn check_shuffle(&self, lhs: Value, rhs: Value, mask: &[u32], ty: Type) -> Checked<()> {
        let operands = self.type_of(lhs);
        let TypeKind::Vector { element, len } = self.module.types[operands] else {
            return Err(self.module.needs("shufflevector", "vectors", operands));
        };
        self.expect("the second operand", rhs, operands)?;
        if let Some(lane) = mask.iter().find(|&&lane| lane >= 2 * len && lane != Op::POISON_LANE) {
            return Err(format!("the mask selects lane {lane}, but the operands have only {} lanes", 2 * len));
        }
        let fits = self.module.types[ty] == TypeKind::Vector { element, len: mask.len() as u32 };
        self.require(fits, "shufflevector", "a result as long as its mask", ty)
    }

    #[inline]
    fn check_access(&self, who: &str, pointer: Value, ty: Type, access: Access, invalid: [Ordering; 2]) -> Checked<()> {
        self.expect_pointer(who, pointer)?;
        if invalid.contains(&access.ordering) {
            return Err(format!("{who} cannot be {}", access.ordering.name()));
        }
        let bits = self.module.types.bits(ty);
        let fits = access.ordering == Ordering::NotAtomic || (bits >= 8 && bits.is_power_of_two());
        self.require(fits, "an atomic access", "a scalar or vector of a power of two bytes", ty)
    }

    fn check_cmpxchg(
        &self,
        pointer: Value,
        values: [Value; 2],
        access: Access,
        failure: Ordering,
        ty: Type,
    ) -> Checked<()> {
        let (types, operands) = (&self.module.types, self.type_of(values[0]));
        self.check_access("cmpxchg", pointer, operands, access, [Ordering::NotAtomic, Ordering::Unordered])?;
        let is_comparable = matches!(types[operands], TypeKind::Int(_) | TypeKind::Pointer(_));
        self.require(is_comparable, "cmpxchg", "an integer or a pointer", operands)?;
        self.expect("the new value", values[1], operands)?;
        if !matches!(failure, Ordering::Monotonic | Ordering::Acquire | Ordering::SeqCst) {
            return Err(format!("cmpxchg cannot be {} on failure", failure.name()));
        }
        let fits = matches!(&types[ty], TypeKind::Struct { fields, .. } if **fields == [operands, Type::I1]);
        self.require(fits, "cmpxchg", "a result of its operand and an i1", ty)
    }

    fn check_switch(&self, value: Value, cases: List<Value>, target_count: usize) -> Checked<()> {
        self.expect_scalar_int("switch", value)?;
        if target_count != cases.len() + 1 {
            return Err("a switch needs a default target and one for each case".into());
        }
        let mut constants = Vec::with_capacity(cases.len());
        for &case in &self.body[cases] {
            self.expect("a case", case, self.type_of(value))?;
            let is_number = |&case: &_| matches!(self.module.constants[case], Constant::Int(_) | Constant::WideInt(_));
            constants.push(case.as_const().filter(is_number).ok_or("each case must be a number")?);
        }
        constants.sort_unstable();
        match constants.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => Err(format!("the case {} appears twice", self.module.display_const(pair[0]))),
            None => Ok(()),
        }
    }

    #[inline]
    fn check_range(&self, attachments: Attachments, ty: Type) -> Checked<()> {
        let (module, metadata) = (self.module, &self.module.metadata);
        let Some(range) = metadata.attachment(attachments, MdKind::Range) else { return Ok(()) };
        let is_bound =
            |&node: &_| metadata.value(node).is_some_and(|bound| super::calls::is_range_bound(module, bound, ty));
        let bounds = metadata.operands(range);
        if bounds.is_empty() || bounds.len() % 2 == 1 || !bounds.iter().all(is_bound) {
            return Err(format!("!range must hold pairs of integers that fit {}", module.display_type(ty)));
        }
        Ok(())
    }
}
