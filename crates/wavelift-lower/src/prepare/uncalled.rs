//! Empties the local functions that can never run. LLVM emits no code for them, so what they name need not exist.
//!
//! Needs a verified module. Guarantees that a function keeps its body if another object, a variable's initial value or
//! code that may run can refer to it. Costs one pass over the code, in a module that has local functions.

use wavelift_ir::{Body, Const, Global, GlobalData, Module, Op, Type};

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
    let reached = module.reached_from(roots, |data, constants| add_constants_that_can_run(module, data, constants));
    for global in locals.into_iter().filter(|&global| !reached.contains(global)) {
        // Code that cannot run may still name the function, so the symbol stays.
        if let Some(body) = module[global].function_mut().and_then(|function| function.body.as_mut()) {
            *body = Body::new(body.params());
            body.start_block();
            super::push(body, Op::Unreachable, Type::VOID);
        }
    }
}

fn add_constants_that_can_run(module: &Module, data: &GlobalData, constants: &mut Vec<Const>) {
    let Some(body) = data.body() else { return };
    let blocks = body.blocks().zip(reachable_blocks(module, body)).filter(|&(_, can_run)| can_run);
    for inst in blocks.flat_map(|(block, _)| body.block_insts(block)) {
        body.for_each_operand(inst, |operand| constants.extend(operand.as_const()));
    }
}
