//! Numbers a tree so that each subtree is a range. Cost: linear.

/// A preorder of a tree whose root is node 0.
#[derive(Default)]
pub struct Preorder(Vec<Subtree>);

#[derive(Clone, Copy)]
struct Subtree {
    start: u32,
    size: u32,
}

impl Preorder {
    /// Numbers a tree among `count` nodes. `sequence` lists its nodes but the root, each after its parent, and gives
    /// the order of siblings.
    pub fn new(
        count: usize,
        sequence: impl DoubleEndedIterator<Item = usize> + Clone,
        parent: impl Fn(usize) -> usize,
    ) -> Self {
        let mut subtrees = vec![Subtree { start: 0, size: 1 }; count];
        // First each start is counted back from the end of the parent's range, past the later siblings.
        for node in sequence.clone().rev() {
            let (parent, size) = (parent(node), subtrees[node].size);
            subtrees[parent].size += size;
            subtrees[node].start = subtrees[parent].size - 1;
        }
        for node in sequence {
            let above = subtrees[parent(node)];
            subtrees[node].start = above.start + above.size - subtrees[node].start;
        }
        Self(subtrees)
    }

    /// The node's place in the order.
    #[inline]
    pub fn number(&self, node: usize) -> u32 {
        self.0[node].start
    }

    /// How many nodes its subtree has, itself included.
    #[inline]
    pub fn size(&self, node: usize) -> u32 {
        self.0[node].size
    }

    /// Whether `node` is `root` or below it.
    #[inline]
    pub fn contains(&self, root: usize, node: usize) -> bool {
        self.number(node).wrapping_sub(self.number(root)) < self.size(root)
    }
}
