//! What each kernel may call.
//!
//! The cost is linear in the calls, however many kernels there are.

use crate::abi::plan::FunctionPlan;

/// The functions that some roots may call, in groups that call each other. Calls through pointers all lead to one extra
/// node, which calls every function whose address is taken.
pub(super) struct Reach {
    callees: Vec<Vec<usize>>,
    /// The nodes that are reached, group by group, each group after those that it calls.
    order: Vec<usize>,
    /// The group of each node that is reached, named by one of its members.
    groups: Vec<Option<usize>>,
}

impl Reach {
    pub fn of(functions: &[FunctionPlan], roots: &[usize]) -> Self {
        let unknown = functions.len();
        let callees = functions.iter().map(|function| {
            let direct = function.callees.iter().map(|&callee| callee as usize);
            direct.chain(function.calls_unknown.then_some(unknown)).collect()
        });
        let address_taken = (0..unknown).filter(|&index| functions[index].is_address_taken).collect();
        let mut reach = Self {
            callees: callees.chain([address_taken]).collect(),
            order: Vec::new(),
            groups: vec![None; unknown + 1],
        };
        reach.find_groups(roots);
        reach
    }

    /// Gabow's search for strongly connected components.
    fn find_groups(&mut self, roots: &[usize]) {
        // The nodes that have been entered and have no group yet, where each is among them, and where groups may start.
        let (mut open, mut positions, mut starts) = (Vec::new(), vec![None; self.callees.len()], Vec::new());
        let mut path = vec![(None, roots.iter())];
        while let Some((caller, rest)) = path.last_mut() {
            match rest.next().map(|&node| (node, positions[node])) {
                Some((node, None)) => {
                    positions[node] = Some(open.len());
                    starts.push(open.len());
                    open.push(node);
                    path.push((Some(node), self.callees[node].iter()));
                }
                Some((node, Some(position))) if self.groups[node].is_none() => {
                    starts.truncate(starts.partition_point(|&start| start <= position));
                }
                Some(_) => {}
                None => {
                    if let Some(start) = starts.pop_if(|&mut start| Some(open[start]) == *caller) {
                        open[start..].iter().for_each(|&member| self.groups[member] = *caller);
                        self.order.extend(open.drain(start..));
                    }
                    path.pop();
                }
            }
        }
    }

    pub fn has(&self, function: usize) -> bool {
        self.groups[function].is_some()
    }

    pub fn functions(&self) -> impl Iterator<Item = usize> {
        (0..self.groups.len() - 1).filter(|&function| self.has(function))
    }

    /// For each root, the join of what it and all that it may call have of their `own`.
    pub fn gather<T: Copy>(&self, roots: &[usize], own: &[T], nothing: T, mut join: impl FnMut(T, T) -> T) -> Vec<T> {
        let group = |node: usize| self.groups[node].unwrap_or(node);
        let mut totals = vec![nothing; self.groups.len()];
        for &node in &self.order {
            let called = self.callees[node].iter().map(|&callee| totals[group(callee)]);
            totals[group(node)] = called.chain(own.get(node).copied()).fold(totals[group(node)], &mut join);
        }
        roots.iter().map(|&root| totals[group(root)]).collect()
    }
}
