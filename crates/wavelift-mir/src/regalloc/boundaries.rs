//! Which register holds each live dword where blocks start and end.
//!
//! Neighbouring blocks mostly agree, so a snapshot is a plain copy of the file, and only [what differs](Boundaries::differences)
//! between two takes any work.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_isa::Reg;

use super::file::{Dword, File};
use super::graph::Graph;
use crate::Block;
use crate::regset::{RegSet, reg_in};
use crate::virt::Function;

/// A dword, and the register that it is expected in.
type Claim = (Dword, Reg);

/// For each of a graph's banks, the holders of its registers up to the last that is used, in [`Boundaries::holders`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Snapshot {
    start: u32,
    lengths: [u16; 2],
}

#[derive(Clone, Default)]
pub(super) struct Boundary {
    /// Only for a block with several predecessors.
    pub(super) live_in: Snapshot,
    /// The live dwords of its phis' results, in order, as a range of [`Boundaries::results`].
    pub(super) phis: Range<usize>,
    pub(super) live_out: Snapshot,
}

/// Where everything is at the start and end of each block, on each graph.
pub(super) struct Boundaries {
    holders: Vec<Dword>,
    pub(super) results: Vec<Claim>,
    pub(super) blocks: Vec<[Boundary; 2]>,
    /// The snapshot that the file is still equal to.
    pub(super) current: [Option<Snapshot>; 2],
}

impl Boundaries {
    pub(super) fn new(function: &Function) -> Self {
        let blocks = vec![Default::default(); function.blocks.len()];
        Self { holders: Vec::new(), results: Vec::new(), blocks, current: [Some(Snapshot::default()); 2] }
    }

    /// Where a block expects the values that are live into it, and the results of its phis unless it fills those itself.
    pub(super) fn claims(&self, function: &Function, block: Block, graph: Graph) -> (Vec<Claim>, &[Claim]) {
        let of = |block: Block| &self.blocks[block.index()][graph as usize];
        let (snapshot, phis) = match graph.preds(&function.blocks[block]) {
            &[pred] => (of(pred).live_out, 0..0),
            _ => (of(block).live_in, of(block).phis.clone()),
        };
        let mut through = Vec::new();
        self.differences(graph, Snapshot::default(), snapshot, |reg, holder| {
            through.extend(holder.map(|it| (it, reg)))
        });
        (through, &self.results[phis])
    }

    /// Records a graph's part of the file, without some of [`Self::results`].
    pub(super) fn take<const W: usize>(&mut self, file: &File<W>, graph: Graph, without: Range<usize>) -> Snapshot {
        let mut snapshot = Snapshot { start: self.holders.len() as u32, lengths: [0; 2] };
        for (&bank, length) in graph.banks().iter().zip(&mut snapshot.lengths) {
            let mut used = file.used[bank];
            let results = self.results[without.clone()].iter().filter(|(_, reg)| reg.bank() == bank);
            results.for_each(|(_, reg)| used.remove(reg.index().into()));
            if !used.is_empty() {
                let (start, end) = (self.holders.len(), used.end());
                self.holders.extend_from_slice(file.holders_below(bank, end));
                (RegSet::below(end) - used).iter().for_each(|free| self.holders[start + free as usize] = Dword::NONE);
                *length = end as u16;
            }
        }
        snapshot
    }

    /// Visits each register that holds something else in `new` than in `old`, with what it holds in `new`.
    #[inline(always)]
    pub(super) fn differences(
        &self,
        graph: Graph,
        old: Snapshot,
        new: Snapshot,
        mut visit: impl FnMut(Reg, Option<Dword>),
    ) {
        /// So many are compared at once.
        const RUN: usize = 8;
        for (index, &bank) in graph.banks().iter().enumerate() {
            let [old, new] = [old, new].map(|snapshot| {
                let start = snapshot.start as usize + index * usize::from(snapshot.lengths[0]);
                &self.holders[start..start + usize::from(snapshot.lengths[index])]
            });
            let mut compare = |positions: Range<usize>| {
                for position in positions {
                    let [old, new] = [old, new].map(|holders| holders.get(position).copied().unwrap_or(Dword::NONE));
                    if old != new {
                        visit(reg_in(bank, position as u32), Some(new).filter(|&it| it != Dword::NONE));
                    }
                }
            };
            let mut start = 0;
            for (olds, news) in old.as_chunks::<RUN>().0.iter().zip(new.as_chunks::<RUN>().0) {
                if olds.iter().zip(news).fold(false, |differ, (old, new)| differ | (old != new)) {
                    compare(start..start + RUN);
                }
                start += RUN;
            }
            compare(start..old.len().max(new.len()));
        }
    }
}
