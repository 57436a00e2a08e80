//! Registers and stack, summed over the call graph.
//!
//! Calls through pointers all lead to one extra node, which calls every function whose address is taken. The cost is
//! linear in the size of the graph.

use rustc_hash::FxHashMap;
use wavelift_ir::{Error, Module};
use wavelift_lower::{ModulePlan, global_of};
use wavelift_mir::phys::Usage;
use wavelift_target::{Features, Subtarget};

use super::CompiledFunction;

/// The registers that a function and all that it may call use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    pub uses_flat_scratch: bool,
    /// A function of another module may be called, which the counts above leave out.
    pub calls_outside: bool,
}

/// What a function and all that it may call use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub registers: Registers,
    /// The frames of the deepest chain of calls that enters no function twice, in bytes for each lane. If calls form a
    /// cycle, it is an upper bound for a kernel with a fixed stack, and else that of one way into the cycle.
    pub stack_bytes: u64,
}

impl Registers {
    fn of(usage: &Usage) -> Self {
        Self {
            sgprs: usage.sgprs.into(),
            vgprs: usage.vgprs.into(),
            agprs: usage.agprs.into(),
            uses_vcc: usage.uses_vcc,
            uses_flat_scratch: usage.uses_flat_scratch,
            calls_outside: false,
        }
    }

    fn join(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
            uses_vcc: self.uses_vcc || other.uses_vcc,
            uses_flat_scratch: self.uses_flat_scratch || other.uses_flat_scratch,
            calls_outside: self.calls_outside || other.calls_outside,
        }
    }

    /// With room for a function of another module, which may use all that the largest workgroup leaves it, and may
    /// divide that between VGPRs and AGPRs in any way.
    pub fn with_outside_callee(self, subtarget: &Subtarget, may_use_agprs: bool) -> Self {
        let budget = subtarget.vgpr_budget(subtarget.min_waves_for_workgroup(Subtarget::MAX_WORKGROUP_SIZE));
        self.join(Self {
            sgprs: subtarget.addressable_sgprs(),
            vgprs: budget,
            agprs: if may_use_agprs && subtarget.has(Features::MAI_INSTS) { budget } else { 0 },
            uses_vcc: true,
            uses_flat_scratch: !subtarget.has(Features::ARCHITECTED_FLAT_SCRATCH),
            calls_outside: true,
        })
    }
}

/// The resources of each function of `plan`. `names_outside_function` says whether any code or data refers to a
/// function that the module only declares.
pub fn sum(plan: &ModulePlan, functions: &[CompiledFunction], names_outside_function: bool) -> Vec<Resources> {
    let unknown = functions.len();
    let mut callees: Vec<Vec<usize>> = (plan.functions.iter())
        .map(|function| {
            let direct = function.callees.iter().map(|&callee| callee as usize);
            direct.chain(function.calls_unknown.then_some(unknown)).collect()
        })
        .collect();
    let is_pointer_target =
        |&index: &usize| plan.functions[index].is_address_taken && plan.functions[index].kernel.is_none();
    callees.push((0..unknown).filter(is_pointer_target).collect());

    let own = |function: &CompiledFunction| Resources {
        registers: Registers::of(&function.usage),
        stack_bytes: function.usage.frame_bytes.into(),
    };
    let outside = Registers { calls_outside: names_outside_function, ..Registers::default() };
    let mut totals: Vec<_> =
        functions.iter().map(own).chain([Resources { registers: outside, stack_bytes: 0 }]).collect();
    let is_fixed = |node: usize| {
        plan.functions.get(node).and_then(|it| it.kernel.as_ref()).is_some_and(|it| it.dynamic_stack.is_none())
    };
    propagate(&callees, &mut totals, is_fixed);
    totals.truncate(unknown);
    totals
}

/// Refuses a call whose callee uses more registers than the caller took it to. Stored MIR may have been edited.
pub fn check_footprints(module: &Module, plan: &ModulePlan, functions: &[CompiledFunction]) -> Result<(), Error> {
    if functions.iter().all(|function| function.assumed.is_empty()) {
        return Ok(());
    }
    let totals = plan.functions.iter().zip(sum(plan, functions, true));
    let totals: FxHashMap<_, _> = totals.map(|(function, total)| (function.symbol, total.registers)).collect();
    for (caller, function) in plan.functions.iter().zip(functions) {
        for &(callee, footprint) in &function.assumed {
            let name = &module[global_of(callee)].name;
            let fault = match totals.get(&callee).filter(|used| !used.calls_outside) {
                None => format!("the registers of @{name} to be known, but it may run other code"),
                Some(used) => {
                    let banks = [("SGPRs", used.sgprs), ("VGPRs", used.vgprs), ("AGPRs", used.agprs)];
                    let excess = banks.into_iter().zip(footprint.0).find(|&((_, used), most)| used > most.into());
                    let Some(((bank, used), most)) = excess else { continue };
                    format!("@{name} to use at most {most} {bank}, but it uses {used}")
                }
            };
            let message = format!("a call takes {fault}; go on from MIR that is from before learn-callees");
            return Err(Error::at_global(module, global_of(caller.symbol), message));
        }
    }
    Ok(())
}

/// Adds to each node what its callees use. A node whose stack `is_fixed` has no dynamic stack to fall back on.
fn propagate(callees: &[Vec<usize>], totals: &mut [Resources], is_fixed: impl Fn(usize) -> bool) {
    let order = post_order(callees);
    let mut callers = vec![Vec::new(); callees.len()];
    order.iter().for_each(|&node| callees[node].iter().for_each(|&callee| callers[callee].push(node)));
    let bounds = stack_bounds(callees, totals);
    let mut is_summed = vec![false; callees.len()];
    for &node in &order {
        // A callee that is not summed yet is also a caller. Recursion is left to the dynamic stack.
        let summed = callees[node].iter().filter(|&&callee| is_summed[callee]);
        totals[node].stack_bytes += summed.map(|&callee| totals[callee].stack_bytes).max().unwrap_or(0);
        is_summed[node] = true;
    }
    (0..callees.len()).filter(|&node| is_fixed(node)).for_each(|node| totals[node].stack_bytes = bounds[node]);
    // Registers must go all the way round a cycle. Counts only grow and are small, so a node returns few times.
    let mut pending: std::collections::VecDeque<_> = order.into();
    let mut is_pending = is_summed;
    while let Some(node) = pending.pop_front() {
        is_pending[node] = false;
        for &caller in &callers[node] {
            let joined = totals[caller].registers.join(totals[node].registers);
            let has_grown = std::mem::replace(&mut totals[caller].registers, joined) != joined;
            if has_grown && !std::mem::replace(&mut is_pending[caller], true) {
                pending.push_back(caller);
            }
        }
    }
}

/// For each node, a stack that is enough for any chain of calls that enters no function twice. Functions that promise
/// `norecurse` may still call each other, in an order that depends on the caller, so all frames of a cycle count.
fn stack_bounds(callees: &[Vec<usize>], own: &[Resources]) -> Vec<u64> {
    let mut bounds = vec![0; callees.len()];
    for group in wavelift_graph::Components::new(callees, 0..callees.len()).iter() {
        let below = group.iter().flat_map(|&node| &callees[node]).map(|&callee| bounds[callee]).max().unwrap_or(0);
        let bound = below + group.iter().map(|&node| own[node].stack_bytes).sum::<u64>();
        group.iter().for_each(|&node| bounds[node] = bound);
    }
    bounds
}

/// All nodes, each after those of its callees that are not in a cycle with it.
fn post_order(callees: &[Vec<usize>]) -> Vec<usize> {
    let mut is_called = vec![false; callees.len()];
    callees.iter().flatten().for_each(|&callee| is_called[callee] = true);
    // Starting from the kernels enters each cycle where a real chain of calls does.
    let roots = (0..callees.len()).filter(|&node| !is_called[node]).chain(0..callees.len());
    wavelift_graph::postorder(callees, roots)
}

#[cfg(test)]
mod tests {
    use super::{Registers, Resources, propagate};

    /// The summed VGPRs and stack of each node, given its own and its callees. The last has a fixed stack.
    fn summed(nodes: &[(u32, u64, &[usize])]) -> Vec<(u32, u64)> {
        let callees: Vec<_> = nodes.iter().map(|node| node.2.to_vec()).collect();
        let own = |&(vgprs, stack_bytes, _): &_| Resources {
            registers: Registers { vgprs, ..Registers::default() },
            stack_bytes,
        };
        let mut totals: Vec<_> = nodes.iter().map(own).collect();
        propagate(&callees, &mut totals, |node| node == nodes.len() - 1);
        totals.iter().map(|total| (total.registers.vgprs, total.stack_bytes)).collect()
    }

    #[test]
    fn the_deepest_chain_and_the_widest_callee_count() {
        let diamond = summed(&[(4, 16, &[1, 2]), (40, 8, &[3]), (10, 100, &[3]), (20, 4, &[])]);
        assert_eq!(diamond, [(40, 120), (40, 12), (20, 104), (20, 4)]);
    }

    #[test]
    fn registers_go_round_a_cycle_and_frames_count_once() {
        let cycle = summed(&[(90, 8, &[1]), (5, 16, &[2]), (5, 32, &[0]), (1, 0, &[0]), (1, 0, &[2])]);
        assert_eq!(cycle.iter().map(|total| total.0).collect::<Vec<_>>(), [90; 5]);
        assert_eq!((cycle[3].1, cycle[4].1), (56, 56));
    }

    #[test]
    fn a_long_chain_needs_no_host_stack() {
        let next: Vec<_> = (1..=100_000).map(|callee| [callee]).collect();
        let mut chain: Vec<(u32, u64, &[usize])> = next.iter().map(|callee| (1, 4, &callee[..])).collect();
        chain.push((7, 4, &[]));
        assert_eq!(summed(&chain)[0], (7, 400_004));
    }
}
