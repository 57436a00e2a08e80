//! Empties the local functions that can never run. LLVM emits no code for them, so what they name need not exist.
//!
//! Needs a verified module. Guarantees that a function keeps its body if another object, a variable's initial value or
//! code that may run can refer to it. Costs one pass over the code, in a module that has local functions.

use cranelift_entity::EntitySet;
use wavelift_ir::{Body, Const, Constant, Global, GlobalData, GlobalKind, Module, Op, Type};

use crate::plan::reachable_blocks;

fn is_local_function(data: &GlobalData) -> bool {
    data.linkage.is_local() && data.function().is_some_and(|function| function.body.is_some() && !function.is_kernel())
}

pub(super) fn empty_functions(module: &mut Module) {
    let (locals, roots): (Vec<Global>, Vec<Global>) =
        module.symbols.iter().partition(|&&global| is_local_function(&module[global]));
    if locals.is_empty() {
        return;
    }
    let reached = reached_from(module, roots);
    for global in locals.into_iter().filter(|&global| !reached.contains(global)) {
        // Code that cannot run may still name the function, so the symbol stays.
        if let Some(body) = module[global].function_mut().and_then(|function| function.body.as_mut()) {
            *body = Body::new(body.params());
            body.start_block();
            super::push(body, Op::Unreachable, Type::VOID);
        }
    }
}

fn reached_from(module: &Module, mut globals: Vec<Global>) -> EntitySet<Global> {
    let (mut reached, mut seen, mut constants) = (EntitySet::new(), EntitySet::new(), Vec::new());
    while let Some(global) = globals.pop() {
        if reached.insert(global) {
            add_constants_of(module, &module[global], &mut constants);
        }
        while let Some(constant) = constants.pop() {
            match &module.constants[constant] {
                _ if !seen.insert(constant) => {}
                &Constant::Global(global) => globals.push(global),
                Constant::Aggregate(operands)
                | Constant::Gep { operands, .. }
                | Constant::Operation { operands, .. } => constants.extend(operands),
                &Constant::Cast { value, .. } => constants.push(value),
                &Constant::Binary { lhs, rhs, .. } => constants.extend([lhs, rhs]),
                _ => {}
            }
        }
    }
    reached
}

fn add_constants_of(module: &Module, data: &GlobalData, constants: &mut Vec<Const>) {
    match &data.kind {
        GlobalKind::Variable(variable) => constants.extend(variable.initializer),
        &GlobalKind::Alias(target) => constants.push(target),
        GlobalKind::Function(function) => {
            let Some(body) = &function.body else { return };
            let blocks = body.blocks().zip(reachable_blocks(module, body)).filter(|&(_, can_run)| can_run);
            for inst in blocks.flat_map(|(block, _)| body.block_insts(block)) {
                body.for_each_operand(inst, |operand| constants.extend(operand.as_const()));
            }
        }
    }
}
