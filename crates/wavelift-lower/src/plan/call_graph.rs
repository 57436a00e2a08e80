//! Spreads what functions need to their callers.
//!
//! Each function is revisited only when it gains an input or a dynamic stack, so the cost is linear in the calls.

use super::scan::Facts;
use super::{FunctionPlan, ModulePlan};
use crate::plan::inputs::Inputs;

/// Gives each function the inputs of all that it may call, and the cause of any dynamic stack among them.
pub(super) fn propagate(plan: &mut ModulePlan, facts: &mut [Facts]) {
    let functions = &mut plan.functions;
    if !functions.iter().any(FunctionPlan::has_calls) {
        return;
    }
    let mut callers = vec![Vec::new(); functions.len()];
    for (index, function) in functions.iter().enumerate() {
        function.callees.iter().for_each(|&callee| callers[callee as usize].push(index));
    }
    // LLVM inlines these calls unless they recurse, so only then does it ask for a dynamic stack.
    let is_cyclic = reaches_cycle(functions, &callers);
    for facts in facts.iter_mut() {
        let recursive = facts.inlinable_calls.iter().find(|(_, callee)| is_cyclic[*callee]);
        facts.dynamic_stack = facts.dynamic_stack.or(recursive.map(|(call, _)| *call));
    }
    let mut pending: Vec<usize> = (0..functions.len()).rev().collect();
    while let Some(callee) = pending.pop() {
        // Only a kernel can read the kernel argument pointer.
        let inputs = functions[callee].inputs - Inputs::KERNARG_PTR;
        for &caller in &callers[callee] {
            let gains_stack = facts[caller].dynamic_stack.is_none() && facts[callee].dynamic_stack.is_some();
            if gains_stack {
                facts[caller].dynamic_stack = facts[callee].dynamic_stack;
            }
            if gains_stack || !functions[caller].inputs.contains(inputs) {
                functions[caller].inputs |= inputs;
                pending.push(caller);
            }
        }
        // Attributes cannot have foreseen these two, which depend on how this compiler lays out LDS and scratch.
        let unforeseen = inputs & (Inputs::LDS_KERNEL_ID | Inputs::FLAT_SCRATCH);
        if functions[callee].is_address_taken && !plan.indirect_inputs.contains(unforeseen) {
            plan.indirect_inputs |= unforeseen;
            for (index, caller) in functions.iter_mut().enumerate().filter(|(_, caller)| caller.calls_unknown) {
                caller.inputs |= unforeseen;
                pending.push(index);
            }
        }
    }
}

/// Whether each function's direct calls can go on forever: it is left over when leaves are removed again and again.
fn reaches_cycle(functions: &[FunctionPlan], callers: &[Vec<usize>]) -> Vec<bool> {
    let mut remaining: Vec<usize> = functions.iter().map(|function| function.callees.len()).collect();
    let mut leaves: Vec<usize> = (0..functions.len()).filter(|&index| remaining[index] == 0).collect();
    while let Some(leaf) = leaves.pop() {
        for &caller in &callers[leaf] {
            remaining[caller] -= 1;
            leaves.extend((remaining[caller] == 0).then_some(caller));
        }
    }
    remaining.into_iter().map(|count| count > 0).collect()
}
