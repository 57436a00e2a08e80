//! Sets of live dwords: the stored ones, which blocks share, and the one that a scan works on.

use cranelift_entity::EntityRef;
use wavelift_isa::Bank;

use super::graph::Graph;
use super::rules::Counts;
use crate::virt::{Function, VReg};

/// The live dwords of one virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Live {
    /// The register.
    pub reg: VReg,
    /// Bit `n` is set if its dword `n` is live.
    pub mask: u32,
}

/// One of [`Sets`]. Blocks that change nothing share their neighbour's.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Set {
    start: u32,
    end: u32,
    /// The dwords in each of its graph's banks.
    pub(super) counts: [u32; 2],
}

/// The members of all stored sets, end to end.
#[derive(Default)]
pub(super) struct Sets(Vec<Live>);

impl Sets {
    #[inline]
    pub(super) fn members(&self, set: Set) -> &[Live] {
        &self.0[set.start as usize..set.end as usize]
    }
}

#[derive(Clone, Copy)]
struct Entry {
    mask: u32,
    bank: Bank,
    is_listed: bool,
}

/// A set for each graph that can be changed. It keeps its contents when stored, as the next block mostly starts there.
pub(super) struct WorkingSet {
    entries: Vec<Entry>,
    /// The registers that may have live dwords, in the order in which they came.
    listed: [Vec<VReg>; 2],
    /// The stored set that each was last equal to, and whether it has changed since.
    stored: [Set; 2],
    has_changed: [bool; 2],
    pub(super) counts: Counts,
}

impl WorkingSet {
    pub(super) fn new(function: &Function) -> Self {
        let entries = function.vregs.values().map(|class| Entry { mask: 0, bank: class.bank, is_listed: false });
        let listed = [(); 2].map(|()| Vec::with_capacity(function.vregs.len().min(256)));
        Self { entries: entries.collect(), listed, stored: Default::default(), has_changed: [false; 2], counts: [0; 3] }
    }

    #[inline(always)]
    pub(super) fn mask(&self, reg: VReg) -> u32 {
        self.entries[reg.index()].mask
    }

    #[inline(always)]
    pub(super) fn add(&mut self, reg: VReg, mask: u32) {
        let entry = &mut self.entries[reg.index()];
        if mask & !entry.mask != 0 {
            let graph = Graph::of(entry.bank) as usize;
            self.counts[entry.bank as usize] += ones(mask & !entry.mask);
            self.has_changed[graph] = true;
            entry.mask |= mask;
            if !std::mem::replace(&mut entry.is_listed, true) {
                self.listed[graph].push(reg);
            }
        }
    }

    /// Returns the register's bank, and those of the dwords that were not in the set.
    #[inline(always)]
    pub(super) fn remove(&mut self, reg: VReg, mask: u32) -> (Bank, u32) {
        let entry = &mut self.entries[reg.index()];
        let removed = mask & entry.mask;
        self.counts[entry.bank as usize] -= ones(removed);
        self.has_changed[Graph::of(entry.bank) as usize] |= removed != 0;
        entry.mask &= !mask;
        (entry.bank, mask & !removed)
    }

    /// Makes one graph's part equal to `set`.
    pub(super) fn load(&mut self, graph: Graph, set: Set, sets: &Sets) {
        match graph {
            Graph::Wave => self.counts[0] = set.counts[0],
            Graph::Lane => [self.counts[1], self.counts[2]] = set.counts,
        }
        if std::mem::replace(&mut self.has_changed[graph as usize], false) || self.stored[graph as usize] != set {
            self.stored[graph as usize] = set;
            let (entries, listed) = (&mut self.entries[..], &mut self.listed[graph as usize]);
            let mut update = |reg: VReg, mask| {
                let entry = &mut entries[reg.index()];
                (entry.mask, entry.is_listed) = (mask, mask != 0);
                reg
            };
            listed.iter().for_each(|&reg| _ = update(reg, 0));
            listed.clear();
            listed.extend(sets.members(set).iter().map(|live| update(live.reg, live.mask)));
        }
    }

    /// One graph's part, as a stored set.
    pub(super) fn store(&mut self, graph: Graph, sets: &mut Sets) -> Set {
        if std::mem::replace(&mut self.has_changed[graph as usize], false) {
            let (start, entries, listed) = (sets.0.len(), &mut self.entries[..], &mut self.listed[graph as usize]);
            let mut kept = 0;
            for index in 0..listed.len() {
                let reg = listed[index];
                let entry = &mut entries[reg.index()];
                entry.is_listed = entry.mask != 0;
                listed[kept] = reg;
                kept += usize::from(entry.is_listed);
            }
            listed.truncate(kept);
            sets.0.extend(listed.iter().map(|&reg| Live { reg, mask: entries[reg.index()].mask }));
            let counts = if graph == Graph::Wave { [self.counts[0], 0] } else { [self.counts[1], self.counts[2]] };
            self.stored[graph as usize] = Set { start: start as u32, end: sets.0.len() as u32, counts };
        }
        self.stored[graph as usize]
    }
}

/// Most masks are of one or two dwords, and the baseline of x86-64 cannot count bits in one instruction.
#[inline(always)]
fn ones(mask: u32) -> u32 {
    if mask <= 3 { mask - (mask >> 1) } else { mask.count_ones() }
}
