//! The order of blocks, their predecessors and their dominators.
//!
//! Blocks are numbered in a preorder of the dominator tree that visits children in reverse postorder. So a block
//! dominates a range that starts with itself, and only an edge that closes a cycle leads to a number no greater than
//! its own. Unreachable blocks are dropped. Cost: O(m log n) for m edges, plus the size of the phis.

use cranelift_entity::{EntityRef, PrimaryMap};
use wavelift_graph::{Dominators, Graph, Predecessors, Preorder, from_fn, reverse_postorder};
use wavelift_ir::{Block, Body, Inst, Op};

type Blocks = PrimaryMap<Block, Vec<Inst>>;

const UNREACHED: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Cfg {
    edges: Edges,
    parents: Vec<Block>,
    /// How many blocks each dominates.
    sizes: Vec<u32>,
    /// Buffers, which are in the numbers from before an update.
    incoming: Predecessors,
    dominators: Dominators,
}

/// The distinct predecessors of every block, end to end.
#[derive(Default)]
struct Edges {
    starts: Vec<u32>,
    sources: Vec<Block>,
    counts: Vec<u32>,
}

impl Edges {
    /// Fills in the edges into the blocks of `order`, with the reachable sources under their new numbers.
    fn gather(&mut self, incoming: &Predecessors, order: &[usize], numbers: &[u32]) {
        self.starts.clear();
        self.sources.clear();
        self.counts.clear();
        let mut sources = Vec::new();
        for &block in order {
            self.starts.push(self.sources.len() as u32);
            sources.clear();
            sources.extend(incoming.successors(block).map(|source| numbers[source]).filter(|&it| it != UNREACHED));
            sources.sort_unstable();
            for edges in sources.chunk_by(u32::eq) {
                self.sources.push(Block::from_u32(edges[0]));
                self.counts.push(edges.len() as u32);
            }
        }
        self.starts.push(self.sources.len() as u32);
    }

    fn range(&self, block: Block) -> std::ops::Range<usize> {
        self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize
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

    /// The graph with its edges turned round.
    pub fn reversed(&self) -> impl Graph {
        from_fn(self.parents.len(), |node| self.predecessors(Block::new(node)).iter().map(|block| block.index()))
    }

    pub fn update(&mut self, code: &mut Body, blocks: &mut Blocks) {
        let (order, numbers) = self.number(code, blocks);
        let renumbered = order.iter().map(|&block| {
            let insts = std::mem::take(&mut blocks[Block::new(block)]);
            code.map_blocks(insts[insts.len() - 1], |target| Block::from_u32(numbers[target.index()]));
            insts
        });
        *blocks = renumbered.collect();
        self.edges.gather(&self.incoming, &order, &numbers);
        self.sort_phis(code, blocks, &numbers);
    }

    /// The blocks in their new order, and each one's new number. Fills in the tree, in those numbers.
    fn number(&mut self, code: &Body, blocks: &Blocks) -> (Vec<usize>, Vec<u32>) {
        let graph = from_fn(blocks.len(), |node| {
            let targets = blocks[Block::new(node)].last().map_or(&[][..], |&terminator| code.targets(terminator));
            targets.iter().map(|target| target.index())
        });
        self.incoming.compute(&graph);
        self.dominators.compute(&graph, &self.incoming);
        let reachable = reverse_postorder(&graph);
        let tree = Preorder::new(blocks.len(), reachable[1..].iter().copied(), |it| self.dominators.immediate(it));
        let (mut order, mut numbers) = (vec![0; reachable.len()], vec![UNREACHED; blocks.len()]);
        for block in reachable {
            numbers[block] = tree.number(block);
            order[tree.number(block) as usize] = block;
        }
        self.parents = order.iter().map(|&block| Block::from_u32(numbers[self.dominators.immediate(block)])).collect();
        self.sizes = order.iter().map(|&block| tree.size(block)).collect();
        (order, numbers)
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
