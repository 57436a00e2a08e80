//! A tree that grows at its leaves and finds ancestors in logarithmic time, with Myers's skew-binary jumps.

#[derive(Clone, Copy, Default)]
struct Node {
    parent: u32,
    /// An ancestor that may be much further up.
    jump: u32,
    depth: u32,
}

/// A tree whose nodes are numbered from the root, 0, and each after its parent. It serves as a dominator tree.
pub struct Ancestors(Vec<Node>);

impl Ancestors {
    /// Just the root, with room for `count` nodes.
    pub fn with_capacity(count: usize) -> Self {
        let mut nodes = Vec::with_capacity(count);
        nodes.push(Node::default());
        Self(nodes)
    }

    /// Adds the next node, below the nearest common ancestor of `preds`, or below the root if there are none.
    #[inline]
    pub fn push_below(&mut self, preds: impl Iterator<Item = u32>) {
        let parent = preds.reduce(|left, right| self.common(left, right)).unwrap_or(0);
        let above = self.0[parent as usize];
        let once = self.0[above.jump as usize];
        let is_even = above.depth - once.depth == once.depth - self.0[once.jump as usize].depth;
        self.0.push(Node { parent, jump: if is_even { once.jump } else { parent }, depth: above.depth + 1 });
    }

    /// The parent of each node. The root is its own.
    pub fn parents(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|node| node.parent)
    }

    /// Whether `ancestor` is `node` or above it.
    pub fn is_above(&self, ancestor: u32, node: u32) -> bool {
        self.climb(node, ancestor) == ancestor
    }

    fn common(&self, mut left: u32, mut right: u32) -> u32 {
        while left != right {
            left = self.climb(left, right);
            right = self.climb(right, left);
        }
        left
    }

    /// The first of `node` and its ancestors whose number is at most `bound`.
    fn climb(&self, mut node: u32, bound: u32) -> u32 {
        while node > bound {
            let Node { parent, jump, .. } = self.0[node as usize];
            node = if jump >= bound { jump } else { parent };
        }
        node
    }
}

#[cfg(test)]
mod tests {
    use super::Ancestors;

    #[test]
    fn jumps_find_what_a_walk_from_parent_to_parent_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut tree = Ancestors::with_capacity(300);
        (1..300).for_each(|node: u32| tree.push_below([random.u32(node.saturating_sub(4)..node)].into_iter()));
        let parents: Vec<u32> = tree.parents().collect();
        let path = |node| std::iter::successors(Some(node), |&node| (node > 0).then(|| parents[node as usize]));
        for _ in 0..500 {
            let (left, right) = (random.u32(..300), random.u32(..300));
            assert_eq!(tree.is_above(left, right), path(right).any(|node| node == left));
            assert_eq!(Some(tree.common(left, right)), path(left).find(|&node| path(right).any(|it| it == node)));
        }
    }
}
