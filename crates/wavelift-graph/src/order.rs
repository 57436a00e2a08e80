//! Depth-first orders. Cost: linear.

use crate::graph::{Graph, from_fn};

/// The nodes that `roots` reach, each after those of its successors that are not in a cycle with it.
pub fn postorder(graph: &(impl Graph + ?Sized), roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let (mut order, mut path) = (Vec::with_capacity(graph.node_count()), Vec::new());
    let mut is_seen = vec![false; graph.node_count()];
    let mut is_new = |&node: &usize| !std::mem::replace(&mut is_seen[node], true);
    for root in roots {
        if is_new(&root) {
            path.push((root, graph.successors(root)));
        }
        while let Some((node, rest)) = path.last_mut() {
            if let Some(next) = rest.find(&mut is_new) {
                path.push((next, graph.successors(next)));
            } else {
                order.push(*node);
                path.pop();
            }
        }
    }
    order
}

/// The nodes that the entry reaches, so that only an edge that closes a cycle leads backward. Where there is a choice,
/// a node's first successor comes first.
pub fn reverse_postorder(graph: &(impl Graph + ?Sized)) -> Vec<usize> {
    let last_first = from_fn(graph.node_count(), |node| graph.successors(node).rev());
    let mut order = postorder(&last_first, [0]);
    order.reverse();
    order
}
