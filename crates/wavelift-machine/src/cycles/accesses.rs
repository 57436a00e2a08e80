//! What the addresses of an instruction cost: conflicts in the banks of LDS, and the segments of memory that they touch.

use rustc_hash::FxHashSet;
use wavelift_target::architecture::LdsTiming;

use crate::memory::{AccessKind, Space, Sweep};
use crate::row::lanes_of;

/// The cycles that a sweep spends in the banks of LDS, and those that it would without conflicts.
pub fn bank_cycles(timing: &LdsTiming, sweep: &Sweep) -> (u32, u32) {
    let is_load = sweep.kind == AccessKind::Load;
    let banks = u32::from(if is_load { timing.read_banks } else { timing.write_banks });
    let active = sweep.targets.lanes_to(Space::Lds);
    let (mut cycles, mut least) = (0, 0);
    let mut serve = |lanes: u64| {
        if lanes & active != 0 {
            cycles += busiest_bank(sweep, lanes & active, banks);
            least += 1;
        }
    };
    if is_load && sweep.bytes > 8 {
        for half in [0, 32] {
            timing.wide_read_groups.iter().for_each(|&group| serve(u64::from(group) << half));
        }
    } else {
        let width = banks / sweep.bytes.div_ceil(4).next_power_of_two();
        (0..64).step_by(width as usize).for_each(|first| serve(u64::MAX >> (64 - width) << first));
    }
    (cycles, least)
}

/// The most dwords that `lanes` want of one bank. Lanes share a dword, unless they update it.
fn busiest_bank(sweep: &Sweep, lanes: u64, banks: u32) -> u32 {
    let dwords = || {
        let firsts = lanes_of(lanes).map(|lane| sweep.targets.addresses[lane] as u32 / 4);
        firsts.flat_map(|first| first..first + sweep.bytes.div_ceil(4))
    };
    let (mut wanted, mut counts, mut has_conflict) = ([0; 64], [0; 64], false);
    let is_shared = sweep.kind != AccessKind::Atomic;
    for dword in dwords() {
        let bank = (dword & (banks - 1)) as usize % 64;
        has_conflict |= counts[bank] != 0 && !(is_shared && wanted[bank] == dword);
        (wanted[bank], counts[bank]) = (dword, 1);
    }
    if !has_conflict {
        return 1;
    }
    let mut all: smallvec::SmallVec<[u32; 64]> = dwords().collect();
    if is_shared {
        all.sort_unstable();
        all.dedup();
    }
    counts = [0; 64];
    all.iter().for_each(|dword| counts[(dword & (banks - 1)) as usize % 64] += 1);
    counts.into_iter().max().unwrap_or(1)
}

/// The numbers of the segments that some sweeps touch, each once. A segment has `1 << shift` bytes.
pub fn find_segments(sweeps: &[Sweep], lanes: u64, shift: u32, segments: &mut Vec<u64>) {
    segments.clear();
    let mut touch = |address: u64| {
        if segments.last() != Some(&(address >> shift)) {
            segments.push(address >> shift);
        }
    };
    for Sweep { targets, bytes, .. } in sweeps {
        for (_, address) in targets.each(Space::Global) {
            touch(address);
            touch(address.wrapping_add(u64::from(*bytes) - 1));
        }
        // Scratch interleaves the dwords of a wave's lanes.
        for dword in 0..u64::from(bytes.div_ceil(4)) {
            for (lane, offset) in targets.each(Space::Private) {
                touch(((offset / 4 + dword).wrapping_mul(lanes).wrapping_add(lane as u64)).wrapping_mul(4));
            }
        }
    }
    segments.sort_unstable();
    segments.dedup();
}

/// The segments that a wave has loaded lately, which stand for its share of a first-level cache.
#[derive(Default)]
pub struct Recent {
    newer: FxHashSet<u64>,
    older: FxHashSet<u64>,
}

impl Recent {
    /// It remembers between this many and twice as many.
    const GENERATION: usize = 128;

    /// Remembers `segments`, and says whether it knew them all.
    pub fn load(&mut self, segments: &[u64]) -> bool {
        let mut knew_all = true;
        for &segment in segments {
            knew_all &= !self.newer.insert(segment) || self.older.contains(&segment);
            if self.newer.len() == Self::GENERATION {
                std::mem::swap(&mut self.newer, &mut self.older);
                self.newer.clear();
            }
        }
        knew_all
    }

    pub fn forget(&mut self) {
        self.newer.clear();
        self.older.clear();
    }
}
