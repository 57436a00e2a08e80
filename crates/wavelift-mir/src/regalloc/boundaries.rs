//! Which register holds each live dword where blocks start and end.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_isa::Reg;

use super::file::Dword;
use super::graph::Graph;
use crate::Block;
use crate::virt::Function;

/// The places of some dwords, as a range of [`Boundaries::places`].
pub(super) type Snapshot = Range<u32>;

#[derive(Clone, Default)]
pub(super) struct Boundary {
    /// Only for a block with several predecessors.
    pub(super) live_in: Snapshot,
    /// The live dwords of its phis' results, in order.
    pub(super) phis: Snapshot,
    pub(super) live_out: Snapshot,
}

/// Where everything is at the start and end of each block, on each graph.
pub(super) struct Boundaries {
    pub(super) places: Vec<(Dword, Reg)>,
    pub(super) blocks: Vec<[Boundary; 2]>,
    /// The snapshot that the file is still equal to.
    pub(super) current: [Option<Snapshot>; 2],
}

impl Boundaries {
    pub(super) fn new(function: &Function) -> Self {
        Self { places: Vec::new(), blocks: vec![Default::default(); function.blocks.len()], current: [None, None] }
    }

    /// Where a block expects the values that are live into it, and the results of its phis unless it fills those itself.
    pub(super) fn claims(&self, function: &Function, block: Block, graph: Graph) -> [&[(Dword, Reg)]; 2] {
        let of = |block: Block| &self.blocks[block.index()][graph as usize];
        match graph.preds(&function.blocks[block]) {
            &[pred] => [self.get(&of(pred).live_out), &[]],
            _ => [self.get(&of(block).live_in), self.get(&of(block).phis)],
        }
    }

    pub(super) fn get(&self, snapshot: &Snapshot) -> &[(Dword, Reg)] {
        &self.places[snapshot.start as usize..snapshot.end as usize]
    }

    pub(super) fn add(&mut self, places: impl Iterator<Item = (Dword, Reg)>) -> Snapshot {
        let start = self.places.len() as u32;
        places.for_each(|place| self.places.push(place));
        start..self.places.len() as u32
    }
}
