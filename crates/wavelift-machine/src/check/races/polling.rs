//! Tells which loads wait for a flag, since an atomic load of LDS, or within a compute unit, looks like any other.
//!
//! A load *spins* if the code can come back to it with the same address, and without a store or a barrier. A compiler
//! would have taken a plain load out of such a loop. It may have peeled the first try off, so a like load counts too if
//! it leads to one that spins. Only loads that seem to race are asked about.

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_isa::{Class, Op, Traits};

use super::history::{Event, Manner};
use crate::check::footprint::{Footprint, RegSet};
use crate::machine::Machine;
use crate::memory::AccessKind;
use crate::program::LoadedCode;

/// The most instructions that one search follows.
const REACH: usize = 96;

#[derive(Default)]
pub struct Polls<'a> {
    pub code: Option<(Machine, &'a dyn LoadedCode)>,
    verdicts: FxHashMap<u64, bool>,
}

/// The state of one path from a load.
#[derive(Clone, Copy, Default)]
struct Path {
    written: RegSet,
    /// The registers that the load's address has been made from on the way.
    feeds: RegSet,
}

impl Polls<'_> {
    pub fn is_poll(&mut self, event: &Event) -> bool {
        let Some((machine, code)) = self.code else { return false };
        event.kind == AccessKind::Load
            && !event.manner.contains(Manner::WIDE)
            && *self.verdicts.entry(event.instruction).or_insert_with(|| {
                let walker = Walker { machine, code };
                walker.leads_to(event.instruction, &|load, next, _| {
                    (next.inst.op, next.inst.mods.imm) == (load.inst.op, load.inst.mods.imm)
                        && walker.spins(next.address)
                })
            })
    }
}

struct Walker<'a> {
    machine: Machine,
    code: &'a dyn LoadedCode,
}

impl Walker<'_> {
    fn spins(&self, address: u64) -> bool {
        self.leads_to(address, &|_, next, path| next.address == address && !path.feeds.meets(&path.written))
    }

    /// An instruction, and the address after it.
    fn decode(&self, address: u64) -> Option<(Footprint, u64)> {
        let decoded = self.machine.isa().decode(self.code.text_at(address)?.code_at(address)?).ok()?;
        let footprint = Footprint::new(&self.machine, address, &decoded.first, decoded.second.as_ref());
        Some((footprint, address + decoded.size as u64))
    }

    /// Whether a path from the load at `start` reaches an instruction that `is_goal`, which is shown the load too.
    fn leads_to(&self, start: u64, is_goal: &dyn Fn(&Footprint, &Footprint, &Path) -> bool) -> bool {
        let Some((load, _)) = self.decode(start) else { return false };
        let address_registers = RegSet::of(load.inst.src);
        let (mut open, mut visited) = (std::collections::VecDeque::from([(start, None)]), FxHashSet::default());
        while let Some((address, path)) = open.pop_front().filter(|_| visited.len() < REACH) {
            let Some((next, after)) = self.decode(address) else { continue };
            if path.is_some_and(|path| is_goal(&load, &next, &path)) {
                return true;
            }
            let (op, mut path) = (next.inst.op, path.unwrap_or_default());
            let is_end = next.info.is(Traits::STORE | Traits::ATOMIC)
                || next.leaves_function()
                || matches!(op, Op::S_BARRIER | Op::S_BARRIER_WAIT | Op::S_ENDPGM);
            if is_end || !visited.insert(address) {
                continue;
            }
            path.written = path.written | next.writes;
            if next.writes.meets(&address_registers) {
                // The second half of a dual pair has sources too.
                path.feeds = RegSet::of(next.inst.src) | next.reads.vectors();
            }
            if next.info.class == Class::Sopp && next.info.is(Traits::BRANCH) {
                open.push_back((after.wrapping_add_signed(4 * i64::from(next.inst.mods.imm as i16)), Some(path)));
            }
            if op != Op::S_BRANCH {
                open.push_back((after, Some(path)));
            }
        }
        false
    }
}
