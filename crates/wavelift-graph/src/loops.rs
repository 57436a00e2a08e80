//! The natural loops of a graph, and how they nest.
//!
//! Needs: nodes numbered so that a header comes before the rest of its loop, as in a reverse postorder. Inner loops are
//! found first and then stand for all their nodes, so each edge is followed at most twice. Cost: near-linear.

use crate::graph::Graph;

/// One loop, with all that share its header.
#[derive(Clone, Copy)]
pub struct Loop {
    /// Its first node.
    pub header: usize,
    /// The number of the loop around it.
    pub parent: Option<usize>,
    /// 1 for an outermost loop.
    pub depth: usize,
}

/// The loops of a graph.
pub struct Loops {
    loops: Vec<Loop>,
    innermost: Vec<Option<u32>>,
}

impl Loops {
    /// Finds the loops, given each node's predecessors. An edge from a node back to `header` makes one if
    /// `closes_loop(header, node)`, which need only refuse those of irreducible cycles.
    pub fn new(predecessors: &(impl Graph + ?Sized), closes_loop: impl Fn(usize, usize) -> bool) -> Self {
        let (mut loops, mut innermost) = (Vec::<Loop>::new(), vec![None; predecessors.node_count()]);
        // Leads from each loop toward the outermost one found around it so far.
        let (mut shortcuts, mut pending) = (Vec::new(), Vec::new());
        for header in (0..innermost.len()).rev() {
            pending.extend(predecessors.successors(header).filter(|&it| it >= header && closes_loop(header, it)));
            if pending.is_empty() {
                continue;
            }
            let this = loops.len();
            loops.push(Loop { header, parent: None, depth: 1 });
            shortcuts.push(this);
            innermost[header] = Some(this as u32);
            while let Some(node) = pending.pop() {
                let joined = match innermost[node] {
                    None => {
                        innermost[node] = Some(this as u32);
                        node
                    }
                    Some(inner) => {
                        let inner = redirect(&mut shortcuts, inner as usize, this);
                        if inner == this {
                            continue;
                        }
                        loops[inner].parent = Some(this);
                        loops[inner].header
                    }
                };
                pending.extend(predecessors.successors(joined).filter(|&source| source > header));
            }
        }
        for each in (0..loops.len()).rev() {
            loops[each].depth = loops[each].parent.map_or(1, |parent| loops[parent].depth + 1);
        }
        Self { loops, innermost }
    }

    /// The loops by number. Their headers descend, so inner loops come before those around them.
    pub fn all(&self) -> &[Loop] {
        &self.loops
    }

    /// The number of the innermost loop that holds `node`.
    #[inline]
    pub fn innermost(&self, node: usize) -> Option<usize> {
        self.innermost[node].map(|number| number as usize)
    }

    /// The number of the loop whose header `node` is.
    pub fn headed_by(&self, node: usize) -> Option<usize> {
        self.innermost(node).filter(|&number| self.loops[number].header == node)
    }
}

/// Follows the shortcuts from `start` to their end, which it returns, and makes all on the way lead to `target`.
fn redirect(shortcuts: &mut [usize], start: usize, target: usize) -> usize {
    let mut current = start;
    loop {
        let next = std::mem::replace(&mut shortcuts[current], target);
        if next == current {
            return current;
        }
        current = next;
    }
}
