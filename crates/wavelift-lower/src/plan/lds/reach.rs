//! What each kernel may call.
//!
//! The cost is linear in the calls, however many kernels there are.

use wavelift_graph::Components;

use crate::plan::FunctionPlan;

/// The functions that some roots may call, in groups that call each other. Calls through pointers all lead to one extra
/// node, which calls every function whose address is taken.
pub(super) struct Reach {
    callees: Vec<Vec<usize>>,
    groups: Components,
}

impl Reach {
    pub fn of(functions: &[FunctionPlan], roots: &[usize]) -> Self {
        let unknown = functions.len();
        let callees = functions.iter().map(|function| {
            let direct = function.callees.iter().map(|&callee| callee as usize);
            direct.chain(function.calls_unknown.then_some(unknown)).collect()
        });
        let address_taken = (0..unknown).filter(|&index| functions[index].is_address_taken).collect();
        let callees: Vec<Vec<usize>> = callees.chain([address_taken]).collect();
        Self { groups: Components::new(&callees[..], roots.iter().copied()), callees }
    }

    pub fn has(&self, function: usize) -> bool {
        self.groups.has(function)
    }

    pub fn functions(&self) -> impl Iterator<Item = usize> {
        (0..self.callees.len() - 1).filter(|&function| self.has(function))
    }

    /// For each root, the join of what it and all that it may call have of their `own`.
    pub fn gather<T: Copy>(&self, roots: &[usize], own: &[T], nothing: T, mut join: impl FnMut(T, T) -> T) -> Vec<T> {
        let mut totals = vec![nothing; self.callees.len()];
        for group in self.groups.iter() {
            let mut total = nothing;
            for &node in group {
                let called = self.callees[node].iter().map(|&callee| totals[callee]);
                total = called.chain(own.get(node).copied()).fold(total, &mut join);
            }
            group.iter().for_each(|&node| totals[node] = total);
        }
        roots.iter().map(|&root| totals[root]).collect()
    }
}
