//! Reads the code after a load that seems to race, to see whether it is meant to.
//!
//! An atomic load of LDS, or within a compute unit, looks like any other. But a load *spins* if the code can come back to
//! it with the same address, and without a store or a barrier: a compiler would have taken a plain one out of that loop.
//! It may have peeled the first try off, so a like load *polls* too if it leads to one that spins.
//!
//! A compiler may also widen a load over a neighbour, into registers that nothing reads.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_isa::{Class, Control, Op, Operand, Reg, Traits};

use super::history::{Event, Manner};
use crate::check::footprint::{Footprint, Part, RegSet};
use crate::machine::Machine;
use crate::memory::AccessKind;
use crate::program::LoadedCode;

/// The most instructions that a search follows.
const SPIN_REACH: usize = 96;
const USE_REACH: usize = 4096;

#[derive(Default)]
pub struct Lookahead<'a> {
    pub code: Option<Code<'a>>,
    polls: FxHashMap<u64, bool>,
    /// For each dword of a load.
    unused: FxHashMap<u64, Vec<bool>>,
}

impl Lookahead<'_> {
    pub fn is_poll(&mut self, event: &Event) -> bool {
        let Some(code) = self.code.filter(|_| event.kind == AccessKind::Load) else { return false };
        !event.manner.contains(Manner::WIDE)
            && *self.polls.entry(event.instruction).or_insert_with(|| code.polls(event.instruction).is_some())
    }

    /// Whether a load drops these bytes. Only an aligned load is widened, so their address tells their register.
    pub fn is_unused(&mut self, event: &Event, bytes: Range<u64>) -> bool {
        let Some(code) = self.code.filter(|_| event.kind == AccessKind::Load) else { return false };
        let unused = self.unused.entry(event.instruction).or_insert_with(|| code.unused_dwords(event.instruction));
        unused.contains(&true)
            && (bytes.start / 4..bytes.end.div_ceil(4)).all(|dword| unused[dword as usize % unused.len()])
    }
}

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub machine: Machine,
    pub loaded: &'a dyn LoadedCode,
}

/// What a search makes of an instruction.
enum Verdict<Path> {
    Found,
    DeadEnd,
    GoOn(Path),
}

impl Code<'_> {
    /// An instruction, and those that can follow it.
    fn decode(&self, address: u64) -> Option<(Footprint, impl Iterator<Item = u64> + use<>)> {
        let decoded = self.machine.isa().decode(self.loaded.text_at(address)?.code_at(address)?).ok()?;
        let footprint = Footprint::new(&self.machine, address, &decoded.first, decoded.second.as_ref());
        let (after, inst, info) = (address + decoded.size as u64, &footprint.inst, footprint.info);
        let is_branch = info.class == Class::Sopp && info.is(Traits::BRANCH);
        let target = is_branch.then(|| after.wrapping_add_signed(4 * i64::from(inst.mods.imm as i16)));
        let next = (!matches!(inst.op, Op::S_BRANCH | Op::S_ENDPGM)).then_some(after);
        Some((footprint, target.into_iter().chain(next)))
    }

    /// Whether a path that starts after `start` finds anything, unless that takes more than `reach` instructions to tell.
    /// `key` tells apart the paths that are each followed through the same instruction.
    fn search<Path: Copy>(
        &self,
        (start, path, reach): (u64, Path, usize),
        key: impl Fn(&Path) -> bool,
        judge: impl Fn(&Footprint, Path) -> Verdict<Path>,
    ) -> Option<bool> {
        let mut open: VecDeque<_> = self.decode(start)?.1.map(|address| (address, path)).collect();
        let mut visited = FxHashSet::default();
        while let Some((address, path)) = open.pop_front() {
            if visited.insert((address, key(&path))) {
                let (footprint, successors) = self.decode(address).filter(|_| visited.len() <= reach)?;
                match judge(&footprint, path) {
                    Verdict::Found => return Some(true),
                    Verdict::DeadEnd => {}
                    Verdict::GoOn(path) => open.extend(successors.map(|address| (address, path))),
                }
            }
        }
        Some(false)
    }

    fn polls(&self, address: u64) -> Option<()> {
        let (load, _) = self.decode(address)?;
        let judge =
            |next: &Footprint, ()| match (next.inst.op, next.inst.mods.imm) == (load.inst.op, load.inst.mods.imm) {
                true if self.spins(next) => Verdict::Found,
                _ if ends_a_wait(next) => Verdict::DeadEnd,
                _ => Verdict::GoOn(()),
            };
        self.search((address, (), SPIN_REACH), |()| false, judge)?.then_some(())
    }

    fn spins(&self, load: &Footprint) -> bool {
        let address = RegSet::of(load.inst.src);
        // A path has the registers that were written on it, and those from which the address was made.
        let follow = |next: &Footprint, (written, feeds): (RegSet, RegSet)| {
            let sources = RegSet::of(next.inst.src) | next.reads.vectors();
            (written | next.writes, if next.writes.meets(&address) { sources } else { feeds })
        };
        let judge = |next: &Footprint, (written, feeds): (RegSet, RegSet)| match next.address == load.address {
            true if !feeds.meets(&written) => Verdict::Found,
            false if !ends_a_wait(next) => Verdict::GoOn(follow(next, (written, feeds))),
            _ => Verdict::DeadEnd,
        };
        self.search((load.address, follow(load, Default::default()), SPIN_REACH), |_| false, judge) == Some(true)
    }

    fn unused_dwords(&self, address: u64) -> Vec<bool> {
        let Some((load, _)) = self.decode(address) else { return Vec::new() };
        let (Operand::Reg(first, count @ (2 | 4)), false) = (load.inst.dst[0], load.info.is(Traits::TWO_ADDRESS))
        else {
            return Vec::new();
        };
        let is_unused = |register| {
            // Once EXEC has changed, a write may leave some of the loaded lanes as they are.
            let judge = |next: &Footprint, has_exec_changed: bool| {
                let is_indexed =
                    next.info.is(Traits::READS_M0) && next.is_valu() || next.inst.op == Op::S_SET_GPR_IDX_ON;
                if next.reads.contains(register) || next.leaves_function() || is_indexed {
                    Verdict::Found
                } else if !has_exec_changed && overwrites(next, register) {
                    Verdict::DeadEnd
                } else {
                    Verdict::GoOn(has_exec_changed || next.writes_exec())
                }
            };
            self.search((address, false, USE_REACH), |&has_exec_changed| has_exec_changed, judge) == Some(false)
        };
        (0..count.into()).map(|index| is_unused(first.plus(index))).collect()
    }
}

fn ends_a_wait(next: &Footprint) -> bool {
    next.info.is(Traits::STORE | Traits::ATOMIC)
        || next.leaves_function()
        || matches!(next.inst.op, Op::S_BARRIER | Op::S_BARRIER_WAIT)
}

/// DPP can leave lanes as they are, and SDWA and 16-bit operations bits.
fn overwrites(next: &Footprint, register: Reg) -> bool {
    next.writes.contains(register)
        && !matches!(next.inst.mods.control, Control::Dpp16 { .. } | Control::Dpp8 { .. } | Control::Sdwa { .. })
        && ![Part::Low, Part::High].into_iter().any(|half| next.uses_only(half, Operand::Reg(register, 1)))
}
