//! Puts the value of a constant integer variable in place of each load of it, and decides the branches on such values.
//!
//! Libraries branch on these switches, as ROCm's do on `__oclc_ISA_version` and OpenMP's runtime on
//! `__omp_rtl_debug_kind`, and count on the other side being dropped: it may name symbols that nothing defines.
//!
//! Needs a verified module. Costs one pass over the code, in a module that has such a variable.

use rustc_hash::FxHashMap;
use wavelift_ir::{
    Attachments, BinaryOp, Body, CastOp, Const, Constant, Flags, Global, GlobalData, Inst, Instruction, Module, Op,
    Ordering, Type, TypeKind, Value, address_space, evaluate,
};

/// The integer that a variable holds for good.
fn fixed_value(module: &Module, data: &GlobalData) -> Option<Const> {
    let variable = data.variable().filter(|it| it.is_constant && !it.is_externally_initialized)?;
    let is_final = !data.linkage.is_replaceable() && data.address_space != address_space::LOCAL;
    variable.initializer.filter(|&value| is_final && matches!(module.constants[value], Constant::Int(_)))
}

pub(super) fn fold(module: &mut Module) {
    let switch = |&global: &Global| Some((global, fixed_value(module, &module[global])?));
    let switches: FxHashMap<_, _> = module.symbols.iter().filter_map(switch).collect();
    if switches.is_empty() {
        return;
    }
    for global in module.globals.keys() {
        let Some(mut body) = module[global].function_mut().and_then(|function| function.body.take()) else { continue };
        Folder { module, switches: &switches, known: FxHashMap::default() }.fold(&mut body);
        if let Some(function) = module[global].function_mut() {
            function.body = Some(body);
        }
    }
}

struct Folder<'a> {
    module: &'a mut Module,
    switches: &'a FxHashMap<Global, Const>,
    /// The results that follow from the switches.
    known: FxHashMap<Inst, Const>,
}

impl Folder<'_> {
    /// Producers put nearly every definition before its uses. Any other use stays as it is.
    fn fold(&mut self, body: &mut Body) {
        for inst in body.insts() {
            if let Some(value) = self.loaded_switch(&body[inst]) {
                body[inst].op = Op::Cast { op: CastOp::Bitcast, value: value.into() };
                body[inst].attachments = Attachments::NONE;
                self.known.insert(inst, value);
            } else if self.known.is_empty() {
                continue;
            } else if let Op::CondBr { condition, .. } = &mut body[inst].op {
                *condition = self.constant(*condition).map_or(*condition, Value::from);
            } else if matches!(self.module.types[body[inst].ty], TypeKind::Int(..=64))
                && let Some(result) = self.result(&body[inst])
            {
                let result = self.module.constants.int(&self.module.types, body[inst].ty, result as i64);
                self.known.insert(inst, result);
            }
        }
    }

    fn loaded_switch(&self, load: &Instruction) -> Option<Const> {
        let Op::Load { pointer, access } = load.op else { return None };
        let (constants, mut address) = (&self.module.constants, pointer.as_const()?);
        while let Constant::Cast { op: CastOp::AddrSpaceCast, value } = constants[address] {
            address = value;
        }
        let Constant::Global(global) = &constants[address] else { return None };
        let is_plain = access.ordering == Ordering::NotAtomic && !load.flags.contains(Flags::VOLATILE);
        self.switches.get(global).copied().filter(|&value| is_plain && constants.ty(value) == load.ty)
    }

    fn constant(&self, value: Value) -> Option<Const> {
        let constant = value.as_const().or_else(|| self.known.get(&value.as_inst()?).copied())?;
        matches!(self.module.constants[constant], Constant::Int(_)).then_some(constant)
    }

    fn unsigned(&self, value: Value) -> Option<u64> {
        self.module.constants.as_u64(self.constant(value)?)
    }

    /// The value of an instruction of the kinds that conditions are made of.
    fn result(&self, instruction: &Instruction) -> Option<u64> {
        match instruction.op {
            Op::Cast { op: CastOp::ZExt | CastOp::Trunc, value } | Op::Freeze { value } => self.unsigned(value),
            Op::Binary { op, lhs, rhs } => match (op, self.unsigned(lhs), self.unsigned(rhs)) {
                (BinaryOp::And, Some(0), _) | (BinaryOp::And, _, Some(0)) => Some(0),
                (BinaryOp::Or, Some(1), _) | (BinaryOp::Or, _, Some(1)) if instruction.ty == Type::I1 => Some(1),
                (_, lhs, rhs) => evaluate::binary(op, lhs?, rhs?, self.module.types.bits(instruction.ty)),
            },
            Op::Select { condition, if_true, if_false } => match self.unsigned(condition) {
                Some(bit) => self.unsigned(if bit == 1 { if_true } else { if_false }),
                None => self.unsigned(if_true).filter(|&both| self.unsigned(if_false) == Some(both)),
            },
            Op::ICmp { predicate, lhs, rhs } => {
                let bits = self.module.types.bits(self.module.constants.ty(self.constant(lhs)?));
                Some(evaluate::compare(predicate, self.unsigned(lhs)?, self.unsigned(rhs)?, bits).into())
            }
            _ => None,
        }
    }
}
