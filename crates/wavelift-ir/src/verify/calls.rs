//! Calls, and the attributes of parameters and results.

use super::instructions::{Checker, check_value_type};
use crate::typing::Checked;
use crate::{AttrList, Attributes, CallingConv, Const, Constant, InlineAsm, Intrinsic, Module, Type, TypeKind, Value};

impl Checker<'_> {
    pub(super) fn check_call(
        &self,
        callee: Value,
        args: &[Value],
        signature: Type,
        attributes: AttrList,
        convention: CallingConv,
        ty: Type,
    ) -> Checked<()> {
        let module = self.module;
        self.expect_pointer("a call", callee)?;
        let TypeKind::Function { result, params, variadic } = &module.types[signature] else {
            return Err(module.needs("a call", "a function type", signature));
        };
        if args.len() < params.len() || (args.len() > params.len() && !variadic) {
            return Err(format!("the call has {} arguments, but its signature takes {}", args.len(), params.len()));
        }
        args.iter().zip(params).try_for_each(|(&arg, &param)| self.expect("an argument", arg, param))?;
        module.check_same("the result", *result, ty)?;
        if convention == CallingConv::Kernel {
            return Err("a kernel cannot be called".into());
        }
        if attributes != AttrList::EMPTY {
            check_attributes(module, attributes, ty, args.iter().map(|&arg| self.type_of(arg)))?;
        }
        let mut is_intrinsic = false;
        if let Some((global, function)) = module.callee(callee) {
            let data = &module[global];
            match function.intrinsic {
                Some(intrinsic) if data.ty == signature => self.check_immediates(intrinsic, args)?,
                Some(_) => return Err(module.mismatch(&format!("@{}", data.name), signature, data.ty)),
                None if data.name.starts_with("llvm.") => return Err(explain_intrinsic(module, &data.name, data.ty)),
                None => {}
            }
            is_intrinsic = function.intrinsic.is_some();
        } else if let Some(asm) = module.inline_asm(callee) {
            check_constraints(module, asm, args.len(), ty)?;
        }
        let check = |ty| match ty {
            Type::METADATA | Type::TOKEN if is_intrinsic => Ok(()),
            _ => check_value_type(module, ty),
        };
        params.iter().try_for_each(|&param| check(param))?;
        args[params.len()..].iter().try_for_each(|&arg| check(self.type_of(arg)))?;
        if ty == Type::VOID { Ok(()) } else { check(ty) }
    }

    fn check_immediates(&self, intrinsic: Intrinsic, args: &[Value]) -> Checked<()> {
        let mut immediates = intrinsic.immediates();
        while immediates != 0 {
            let index = immediates.trailing_zeros() as usize;
            let constant = args[index].as_const().map(|constant| &self.module.constants[constant]);
            if !matches!(constant, Some(Constant::Int(_) | Constant::WideInt(_) | Constant::Float(_))) {
                return Err(format!("argument {} of llvm.{} must be a number", index + 1, intrinsic.name()));
            }
            immediates &= immediates - 1;
        }
        Ok(())
    }
}

#[cold]
fn explain_intrinsic(module: &Module, name: &str, signature: Type) -> String {
    match Intrinsic::from_symbol(name) {
        Some(known) => {
            let (base, found) = (known.name(), module.display_type(signature));
            format!("@{name} has type {found}, but the intrinsic llvm.{base} is {}", known.describe())
        }
        None => format!("the intrinsic @{name} is unknown or not supported"),
    }
}

/// Checks that there is one direct output for each result, and one input or indirect output for each argument.
fn check_constraints(module: &Module, asm: &InlineAsm, arg_count: usize, result: Type) -> Checked<()> {
    let operands =
        asm.constraints.split(',').filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'));
    let is_output = |constraint: &&str| constraint.starts_with('=') && !constraint.starts_with("=*");
    let outputs = operands.clone().filter(is_output).count();
    let inputs = operands.count() - outputs;
    let results = match &module.types[result] {
        TypeKind::Void => 0,
        TypeKind::Struct { fields, .. } => fields.len(),
        _ => 1,
    };
    if (outputs, inputs) != (results, arg_count) {
        return Err(format!(
            "the constraints name {outputs} outputs and {inputs} inputs, but the call has {results} and {arg_count}"
        ));
    }
    Ok(())
}

pub(super) fn check_attributes(
    module: &Module,
    list: AttrList,
    result: Type,
    params: impl Iterator<Item = Type>,
) -> Checked<()> {
    let table = &module.attributes;
    check_set(module, table.result(list), result)?;
    table[list].params.iter().zip(params).try_for_each(|(&set, ty)| check_set(module, &table[set], ty))
}

fn check_set(module: &Module, attributes: &Attributes, ty: Type) -> Checked<()> {
    if attributes.byval.or(attributes.byref).or(attributes.sret).is_none() && attributes.range.is_none() {
        return Ok(());
    }
    for (name, pointee) in [("byval", attributes.byval), ("byref", attributes.byref), ("sret", attributes.sret)] {
        match pointee {
            Some(_) if !matches!(module.types[ty], TypeKind::Pointer(_)) => {
                return Err(module.needs(name, "a pointer", ty));
            }
            Some(pointee) if !module.types.is_sized(pointee) => {
                return Err(module.needs(name, "a type with a size", pointee));
            }
            _ => {}
        }
    }
    match attributes.range {
        Some((low, high)) if !is_range_bound(module, low, ty) || !is_range_bound(module, high, ty) => {
            Err(format!("the bounds of `range` must be integers that fit {}", module.display_type(ty)))
        }
        _ => Ok(()),
    }
}

pub(super) fn is_range_bound(module: &Module, bound: Const, ty: Type) -> bool {
    matches!(module.constants[bound], Constant::Int(_) | Constant::WideInt(_))
        && module.constants.ty(bound) == module.types.scalar(ty)
}
