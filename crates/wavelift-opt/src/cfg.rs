//! The order of blocks, their predecessors and their dominators.
//!
//! Blocks are numbered in a preorder of the dominator tree that visits children in reverse postorder. So a block
//! dominates a range that starts with itself, and only an edge that closes a cycle leads to a number no greater than
//! its own. Unreachable blocks are dropped. Cost: O(m log n) for m edges, plus the size of the phis.

use cranelift_entity::{EntityRef, PrimaryMap};
use wavelift_ir::{Block, Body, Dominators, Inst, Op};

type Blocks = PrimaryMap<Block, Vec<Inst>>;

const UNREACHED: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Cfg {
    edges: Edges,
    parents: Vec<Block>,
    /// How many blocks each dominates.
    sizes: Vec<u32>,
    dominators: Dominators,
}

/// The distinct predecessors of every block, end to end.
#[derive(Default)]
struct Edges {
    starts: Vec<u32>,
    ends: Vec<u32>,
    sources: Vec<Block>,
    counts: Vec<u32>,
}

fn successors<'a>(code: &'a Body, blocks: &Blocks, block: Block) -> &'a [Block] {
    blocks[block].last().map_or(&[], |&terminator| code.targets(terminator))
}

impl Edges {
    fn gather(&mut self, code: &Body, blocks: &Blocks, order: impl Iterator<Item = Block> + Clone) {
        self.starts.clear();
        self.starts.resize(blocks.len(), 0);
        order.clone().flat_map(|block| successors(code, blocks, block)).for_each(|to| self.starts[to.index()] += 1);
        let total = self.starts.iter_mut().fold(0, |start, room| start + std::mem::replace(room, start));
        self.ends.clone_from(&self.starts);
        self.sources.resize(total as usize, Block::ENTRY);
        self.counts.clear();
        self.counts.resize(total as usize, 0);
        for from in order {
            for to in successors(code, blocks, from) {
                let end = &mut self.ends[to.index()];
                if *end == self.starts[to.index()] || self.sources[*end as usize - 1] != from {
                    self.sources[*end as usize] = from;
                    *end += 1;
                }
                self.counts[*end as usize - 1] += 1;
            }
        }
    }

    fn range(&self, block: Block) -> std::ops::Range<usize> {
        self.starts[block.index()] as usize..self.ends[block.index()] as usize
    }
}

impl Cfg {
    /// Each predecessor once, in order.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.edges.sources[self.edges.range(block)]
    }

    /// How many edges come from each predecessor.
    pub fn edge_counts(&self, block: Block) -> &[u32] {
        &self.edges.counts[self.edges.range(block)]
    }

    /// Where the phis of `to` have their entry for its predecessor `from`.
    pub fn entry(&self, from: Block, to: Block) -> usize {
        self.predecessors(to).partition_point(|&each| each < from)
    }

    pub fn only_predecessor(&self, block: Block) -> Option<Block> {
        if let [only] = *self.predecessors(block) { Some(only) } else { None }
    }

    /// Whether an edge that closes a cycle leads here.
    pub fn starts_cycle(&self, block: Block) -> bool {
        self.predecessors(block).last().is_some_and(|&last| last >= block)
    }

    /// Whether a cycle that closes here can also be entered elsewhere.
    pub fn is_irreducible(&self, block: Block) -> bool {
        self.predecessors(block).last().is_some_and(|&last| last >= block && !self.dominates(block, last))
    }

    /// The immediate dominator.
    pub fn parent(&self, block: Block) -> Block {
        self.parents[block.index()]
    }

    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        block.as_u32().wrapping_sub(dominator.as_u32()) < self.sizes[dominator.index()]
    }

    pub fn update(&mut self, code: &mut Body, blocks: &mut Blocks) {
        let order = wavelift_ir::reverse_postorder(blocks.len(), |block| successors(code, blocks, block));
        self.edges.gather(code, blocks, order.iter().copied());
        let edges = &self.edges;
        self.dominators.compute(blocks.len(), |it| successors(code, blocks, it), |it| &edges.sources[edges.range(it)]);
        let numbers = self.number(&order, blocks.len());
        let mut moved = vec![Vec::new(); order.len()];
        for &block in &order {
            let insts = std::mem::take(&mut blocks[block]);
            code.map_blocks(insts[insts.len() - 1], |target| Block::from_u32(numbers[target.index()]));
            moved[numbers[block.index()] as usize] = insts;
        }
        *blocks = moved.into_iter().collect();
        self.edges.gather(code, blocks, (0..blocks.len()).map(Block::new));
        self.sort_phis(code, blocks, &numbers);
    }

    /// Each block's new number. Fills in the tree, in those numbers.
    fn number(&mut self, order: &[Block], count: usize) -> Vec<u32> {
        let (mut sizes, mut numbers) = (vec![1; count], vec![UNREACHED; count]);
        for &block in order[1..].iter().rev() {
            sizes[self.dominators.immediate(block).index()] += sizes[block.index()];
        }
        self.parents.resize(order.len(), Block::ENTRY);
        self.sizes.clear();
        self.sizes.resize(order.len(), 1);
        numbers[0] = 0;
        for &block in &order[1..] {
            let parent = numbers[self.dominators.immediate(block).index()];
            let number = parent + self.sizes[parent as usize];
            self.sizes[parent as usize] += sizes[block.index()];
            (numbers[block.index()], self.parents[number as usize]) = (number, Block::from_u32(parent));
        }
        numbers
    }

    fn sort_phis(&self, code: &mut Body, blocks: &Blocks, numbers: &[u32]) {
        let mut sorted = Vec::new();
        for (block, insts) in blocks {
            let predecessors = self.predecessors(block);
            for &phi in insts {
                let Op::Phi { values, blocks: sources } = code[phi].op else { break };
                sorted.clear();
                // A phi that lacked an entry would name itself there, which the verifier refuses on a forward edge.
                sorted.resize(predecessors.len(), phi.into());
                for (&value, source) in code[values].iter().zip(&code[sources]) {
                    if let Ok(entry) = predecessors.binary_search_by_key(&numbers[source.index()], |it| it.as_u32()) {
                        sorted[entry] = value;
                    }
                }
                if values.len() == sorted.len() {
                    code[values].copy_from_slice(&sorted);
                    code[sources].copy_from_slice(predecessors);
                } else {
                    code[phi].op = Op::Phi { values: code.add_values(&sorted), blocks: code.add_blocks(predecessors) };
                }
            }
        }
    }
}
