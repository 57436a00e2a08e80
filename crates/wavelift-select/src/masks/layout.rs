//! Decides where each masked block gets its lanes from: the cheapest [`Entry`] that is right for it. Linear.

use cranelift_entity::EntityRef;
use wavelift_lir::cfg::Cfg;
use wavelift_lir::flow::Flow;
use wavelift_lir::{Block, Function};

/// If lanes may gather for more blocks than this at once, only the last few of those have an accumulator in registers.
const MOST_IN_REGISTERS: usize = 64;
const FEW_IN_REGISTERS: usize = 8;

/// How a block gets its lanes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Entry {
    /// They are the active ones.
    #[default]
    Direct,
    /// They are those that took one side of this block's divergent branch.
    Side(Block),
    /// They are all that ran this block, since every path from there leads here: an `if`'s join, a loop's only exit.
    Rejoin(Block),
    /// Each predecessor adds its own to an accumulator. This is always right, but costs code on every edge.
    Gathered,
}

#[derive(Clone, Copy, Default)]
struct Plan {
    entry: Entry,
    /// A later block needs the mask of this one's lanes.
    saves_lanes: bool,
    /// How many blocks from this one on may have lanes in an accumulator at one time.
    gathering: usize,
}

/// How each block gets its lanes.
pub(crate) struct Layout {
    plans: Vec<Plan>,
}

impl Layout {
    pub fn of(lir: &Function, cfg: &Cfg, flow: &Flow) -> Self {
        let mut layout = Self { plans: vec![Plan::default(); lir.blocks.len()] };
        layout.choose_entries(lir, cfg, flow);
        layout.count_gathering(flow);
        layout
    }

    /// The most blocks that may have lanes in an accumulator at one time.
    pub fn most_gathering(&self) -> usize {
        self.plans.iter().map(|plan| plan.gathering).max().unwrap_or(0)
    }

    pub(super) fn entry(&self, block: Block) -> Entry {
        self.plans[block.index()].entry
    }

    pub(super) fn is_masked(&self, block: Block) -> bool {
        self.entry(block) != Entry::Direct
    }

    pub(super) fn saves_lanes(&self, block: Block) -> bool {
        self.plans[block.index()].saves_lanes
    }

    pub(super) fn masked_count(&self) -> usize {
        self.plans.iter().filter(|plan| plan.entry != Entry::Direct).count()
    }

    /// The blocks whose lanes gather in memory.
    pub(super) fn stored_blocks(&self) -> Vec<Block> {
        if self.most_gathering() <= MOST_IN_REGISTERS {
            return Vec::new();
        }
        let is_stored = |plan: &Plan| plan.entry == Entry::Gathered && plan.gathering > FEW_IN_REGISTERS;
        (0..self.plans.len()).filter(|&index| is_stored(&self.plans[index])).map(Block::new).collect()
    }

    /// Regions are contiguous and edges go forward. So all lanes of a region's head come to a block in it exactly if no
    /// edge from the part before that block jumps past it, and no post-dominator tree is needed.
    fn choose_entries(&mut self, lir: &Function, cfg: &Cfg, flow: &Flow) {
        // For each region's head, the furthest target of an edge from the part of the region that has been seen.
        let mut reach_so_far: Vec<Block> = lir.blocks.keys().map(|block| furthest_successor(lir, block)).collect();
        let whole_reach = reach_of_regions(cfg, reach_so_far.clone());
        for (block, shape) in cfg.blocks.iter().skip(1) {
            let reach = &mut reach_so_far[shape.parent.index()];
            if flow.blocks[block].masked {
                self.set_entry(block, masked_entry(cfg, block, *reach > block));
            }
            *reach = whole_reach[block.index()].max(*reach);
        }
    }

    fn set_entry(&mut self, block: Block, entry: Entry) {
        self.plans[block.index()].entry = entry;
        match entry {
            // Straight after the branch, EXEC still holds the lanes that came to it.
            Entry::Side(source) if source.0 + 1 == block.0 => {}
            Entry::Side(source) | Entry::Rejoin(source) => self.plans[source.index()].saves_lanes = true,
            Entry::Direct | Entry::Gathered => {}
        }
    }

    fn count_gathering(&mut self, flow: &Flow) {
        for index in (0..self.plans.len()).rev() {
            let waiting = flow.blocks[Block::new(index)].waiting;
            let behind = waiting.map_or(0, |waiting| self.plans[waiting.index()].gathering);
            let plan = &mut self.plans[index];
            plan.gathering = behind + usize::from(plan.entry == Entry::Gathered);
        }
    }
}

/// The entry of a masked block. It `is_bypassed` if some lanes of its parent in the tree of regions may never come to it.
fn masked_entry(cfg: &Cfg, block: Block, is_bypassed: bool) -> Entry {
    let shape = &cfg.blocks[block];
    let parents_loop = cfg.loop_headed_by(shape.parent).map(|each| &cfg.loops[each]);
    // Lanes come out of a loop in different rounds, so no mask from inside it holds them all.
    let left_loop = parents_loop.filter(|each| !each.contains(block));
    match (&*shape.preds, left_loop) {
        (&[pred], None) => Entry::Side(pred),
        _ if is_bypassed => Entry::Gathered,
        (_, Some(left)) => Entry::Rejoin(left.preheader()),
        (_, None) => Entry::Rejoin(shape.parent),
    }
}

fn furthest_successor(lir: &Function, block: Block) -> Block {
    lir.blocks[block].exit.edges().iter().map(|edge| edge.target).max().unwrap_or(block)
}

/// Turns the furthest target of each block's own edges into that of its whole region's.
fn reach_of_regions(cfg: &Cfg, mut reach: Vec<Block>) -> Vec<Block> {
    for (block, shape) in cfg.blocks.iter().skip(1).rev() {
        reach[shape.parent.index()] = reach[shape.parent.index()].max(reach[block.index()]);
    }
    reach
}
