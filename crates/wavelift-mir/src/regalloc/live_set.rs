//! Sets of live dwords: the stored ones, which blocks share, and the one that a scan works on.
//!
//! A set is made from its neighbour, and a member that stays keeps its position. So those who go from one set to the
//! next need only look at [the few positions that differ](unshared), however much is live.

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

/// Visits, with its position, each member of `own` that `other` does not have at the same one, and a few that it has.
/// With the two exchanged, it visits the same positions.
#[inline(always)]
pub(crate) fn unshared(own: &[Live], other: &[Live], mut visit: impl FnMut(usize, Live)) {
    /// So many are compared at once.
    const RUN: usize = 4;
    let mut start = 0;
    for (run, others) in own.as_chunks::<RUN>().0.iter().zip(other.as_chunks::<RUN>().0) {
        if run.iter().zip(others).fold(0, |bits, (a, b)| bits | a.reg.0 ^ b.reg.0 | a.mask ^ b.mask) != 0 {
            run.iter().zip(start..).for_each(|(&live, position)| visit(position, live));
        }
        start += RUN;
    }
    own[start..].iter().zip(start..).for_each(|(&live, position)| visit(position, live));
}

#[derive(Clone, Copy)]
struct Entry {
    mask: u32,
    /// Where it is in [`WorkingSet::members`]. Anything, if it is not there.
    position: u32,
    bank: Bank,
    has_changed: bool,
}

/// A set for each graph that can be changed. It keeps its contents when stored, as the next block mostly starts there.
pub(super) struct WorkingSet {
    entries: Vec<Entry>,
    /// The stored set that each was last equal to, a copy of its members, and the registers that have changed since.
    stored: [Set; 2],
    members: [Vec<Live>; 2],
    changed: [Vec<VReg>; 2],
    pub(super) counts: Counts,
}

impl WorkingSet {
    pub(super) fn new(function: &Function) -> Self {
        let entries =
            function.vregs.values().map(|class| Entry { mask: 0, position: 0, bank: class.bank, has_changed: false });
        Self {
            entries: entries.collect(),
            stored: Default::default(),
            members: Default::default(),
            changed: [(); 2].map(|()| Vec::with_capacity(function.vregs.len().min(256))),
            counts: [0; 3],
        }
    }

    #[inline(always)]
    pub(super) fn mask(&self, reg: VReg) -> u32 {
        self.entries[reg.index()].mask
    }

    #[inline(always)]
    pub(super) fn add(&mut self, reg: VReg, mask: u32) {
        let entry = &mut self.entries[reg.index()];
        if mask & !entry.mask != 0 {
            self.counts[entry.bank as usize] += ones(mask & !entry.mask);
            entry.mask |= mask;
            if !std::mem::replace(&mut entry.has_changed, true) {
                self.changed[Graph::of(entry.bank) as usize].push(reg);
            }
        }
    }

    /// Returns the register's bank, and those of the dwords that were not in the set.
    #[inline(always)]
    pub(super) fn remove(&mut self, reg: VReg, mask: u32) -> (Bank, u32) {
        let entry = &mut self.entries[reg.index()];
        let removed = mask & entry.mask;
        self.counts[entry.bank as usize] -= ones(removed);
        entry.mask &= !mask;
        if !entry.has_changed && removed != 0 {
            entry.has_changed = true;
            self.changed[Graph::of(entry.bank) as usize].push(reg);
        }
        (entry.bank, mask & !removed)
    }

    /// Makes one graph's part equal to `set`. It must have been stored since it last changed.
    pub(super) fn load(&mut self, graph: Graph, set: Set, sets: &Sets) {
        debug_assert!(self.changed[graph as usize].is_empty());
        match graph {
            Graph::Wave => self.counts[0] = set.counts[0],
            Graph::Lane => [self.counts[1], self.counts[2]] = set.counts,
        }
        if std::mem::replace(&mut self.stored[graph as usize], set) != set {
            let (entries, old, new) = (&mut self.entries[..], &mut self.members[graph as usize], sets.members(set));
            unshared(old, new, |_, live| entries[live.reg.index()].mask = 0);
            unshared(new, old, |position, live| {
                let entry = &mut entries[live.reg.index()];
                (entry.mask, entry.position) = (live.mask, position as u32);
            });
            new.clone_into(old);
        }
    }

    /// One graph's part, as a stored set.
    pub(super) fn store(&mut self, graph: Graph, sets: &mut Sets) -> Set {
        let (entries, members) = (&mut self.entries[..], &mut self.members[graph as usize]);
        let mut is_new = false;
        for reg in self.changed[graph as usize].drain(..) {
            let entry = &mut entries[reg.index()];
            entry.has_changed = false;
            let Entry { mask, position, .. } = *entry;
            match members.get_mut(position as usize).filter(|member| member.reg == reg) {
                None if mask == 0 => continue,
                None => {
                    entry.position = members.len() as u32;
                    members.push(Live { reg, mask });
                }
                Some(member) if member.mask == mask => continue,
                Some(member) if mask != 0 => member.mask = mask,
                Some(_) => {
                    members.swap_remove(position as usize);
                    members.get(position as usize).inspect(|moved| entries[moved.reg.index()].position = position);
                }
            }
            is_new = true;
        }
        if is_new {
            let start = sets.0.len() as u32;
            sets.0.extend_from_slice(members);
            let counts = if graph == Graph::Wave { [self.counts[0], 0] } else { [self.counts[1], self.counts[2]] };
            self.stored[graph as usize] = Set { start, end: sets.0.len() as u32, counts };
        }
        self.stored[graph as usize]
    }
}

/// Most masks are of one or two dwords, and the baseline of x86-64 cannot count bits in one instruction.
#[inline(always)]
fn ones(mask: u32) -> u32 {
    if mask <= 3 { mask - (mask >> 1) } else { mask.count_ones() }
}
