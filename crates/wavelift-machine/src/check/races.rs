//! Finds conflicting accesses of different waves that nothing orders, with vector clocks.
//!
//! Barriers order waves, and so does reading, with an atomic or a coherent load, what another wave wrote. Either way a
//! wave passes on only the stores that it has waited for, except that vector memory is in order within a compute unit.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::counters::{Counters, Queue};
use crate::check_table::Check;
use crate::findings::Findings;
use crate::memory::{Access, AccessKind, Space};
use crate::trap::{Result, Trap};

/// How far one wave is known to have got, in serial numbers of its memory instructions.
#[derive(Clone, Copy)]
struct Progress {
    wave: u32,
    issued: u32,
    completed: [u32; 4],
    /// How far it had got before it looped back to a barrier. LLVM 22 drops the wait for those LDS stores.
    looped: u32,
}

/// Sorted by wave.
#[derive(Clone, Default)]
struct Clock(Vec<Progress>);

impl Clock {
    fn of(&self, wave: u32) -> Option<&Progress> {
        self.0.binary_search_by_key(&wave, |progress| progress.wave).ok().map(|index| &self.0[index])
    }

    fn join(&mut self, others: &[Progress]) {
        let mut start = 0;
        for other in others {
            if self.0.get(start).is_some_and(|next| next.wave < other.wave) {
                start += self.0[start..].partition_point(|progress| progress.wave < other.wave);
            }
            match self.0.get_mut(start).filter(|progress| progress.wave == other.wave) {
                Some(progress) => {
                    progress.issued = progress.issued.max(other.issued);
                    progress.looped = progress.looped.max(other.looped);
                    progress.completed =
                        std::array::from_fn(|queue| progress.completed[queue].max(other.completed[queue]));
                }
                None => self.0.insert(start, *other),
            }
            start += 1;
        }
    }
}

#[derive(Clone, Copy)]
struct Record {
    wave: u32,
    serial: u32,
    queue: Queue,
    kind: AccessKind,
    is_compare_and_swap: bool,
    /// Which bytes of the dword.
    bytes: u8,
    instruction: u64,
}

#[derive(Default)]
struct Dword {
    /// The stores of its current value, the atomics since, and a few of the loads since.
    records: SmallVec<[Record; 2]>,
    /// What its writers knew.
    released: Option<Rc<Clock>>,
}

/// With more records than this for a dword, loads and atomics replace one of their kind.
const RECORDS_KEPT: usize = 4;

#[derive(Default)]
struct Knowledge {
    clock: Clock,
    /// Global dwords that it has read coherently. What their writers in other workgroups knew arrives with the next
    /// cache invalidation.
    observed: Vec<u64>,
    /// The address of its last barrier, and how many memory instructions it had issued at its last branch.
    last_barrier: u64,
    issued_at_branch: u32,
}

pub struct Races {
    /// Whether a workgroup's waves share one first-level cache.
    is_one_compute_unit: bool,
    /// The number of the current workgroup's first wave.
    first_wave: u32,
    waves: Vec<Knowledge>,
    /// What the waves knew on arriving at the even and at the odd barriers.
    barriers: [Clock; 2],
    global: FxHashMap<u64, Dword>,
    lds: FxHashMap<u64, Dword>,
}

/// The instruction whose accesses are being checked.
pub struct Issuer<'a> {
    pub wave: u32,
    pub instruction: u64,
    pub queue: Queue,
    /// Whether its loads bypass the caches that could hide another wave's store.
    pub is_coherent: bool,
    pub is_load_to_lds: bool,
    pub is_compare_and_swap: bool,
    /// They do not count the instruction yet.
    pub counters: &'a Counters,
}

impl Races {
    pub fn new(is_one_compute_unit: bool) -> Self {
        let (waves, barriers, global, lds) = Default::default();
        Self { is_one_compute_unit, first_wave: 0, waves, barriers, global, lds }
    }

    pub fn start_workgroup(&mut self, waves: usize) {
        self.first_wave += self.waves.len() as u32;
        self.waves = (0..waves).map(|_| Knowledge::default()).collect();
        self.barriers = Default::default();
        self.lds.clear();
    }

    fn snapshot(&self, wave: u32, counters: &Counters) -> Clock {
        let mut clock = self.waves[wave as usize].clock.clone();
        clock.join(&[Progress {
            wave: self.first_wave + wave,
            issued: counters.issued,
            completed: counters.completed(),
            looped: 0,
        }]);
        clock
    }

    pub fn branch(&mut self, wave: u32, counters: &Counters) {
        self.waves[wave as usize].issued_at_branch = counters.issued;
    }

    /// A wave signals its `number`th barrier with the instruction at `address`, or ends before it.
    pub fn arrive(&mut self, wave: u32, number: u64, address: u64, counters: &Counters) {
        let mut snapshot = self.snapshot(wave, counters);
        let knowledge = &mut self.waves[wave as usize];
        if std::mem::replace(&mut knowledge.last_barrier, address) == address {
            let looped = knowledge.issued_at_branch;
            snapshot.join(&[Progress { wave: self.first_wave + wave, issued: 0, completed: [0; 4], looped }]);
        }
        self.barriers[number as usize % 2].join(&snapshot.0);
    }

    pub fn pass_barrier(&mut self, wave: u32, number: u64) {
        self.waves[wave as usize].clock.join(&self.barriers[number as usize % 2].0);
    }

    pub fn invalidate_caches(&mut self, wave: u32) {
        let Knowledge { clock, observed, .. } = &mut self.waves[wave as usize];
        observed.sort_unstable();
        observed.dedup();
        for released in observed.drain(..).filter_map(|dword| self.global.get(&dword)?.released.as_ref()) {
            clock.join(&released.0);
        }
    }

    pub fn check(&mut self, issuer: &Issuer, accesses: &[Access], findings: &mut Findings) -> Result {
        let mut snapshot = None;
        for access in accesses {
            let end = access.address.saturating_add(access.bytes.into());
            for dword in access.address / 4..end.div_ceil(4) {
                let bytes = (0..4)
                    .filter(|byte| (access.address..end).contains(&(4 * dword + byte)))
                    .map(|byte| 1 << byte)
                    .sum();
                self.visit(issuer, access, dword, bytes, &mut snapshot, findings)?;
            }
        }
        Ok(())
    }

    fn visit(
        &mut self,
        issuer: &Issuer,
        access: &Access,
        dword: u64,
        bytes: u8,
        snapshot: &mut Option<Rc<Clock>>,
        findings: &mut Findings,
    ) -> Result {
        use AccessKind::*;
        let (wave, kind, is_lds) = (self.first_wave + issuer.wave, access.kind, access.space == Space::Lds);
        if kind != Load && snapshot.is_none() {
            let mut clock = self.snapshot(issuer.wave, issuer.counters);
            // LDS executes a wave's instructions in order.
            if let Some(own) = clock.0.iter_mut().find(|progress| progress.wave == wave && issuer.queue == Queue::Lds) {
                own.completed[Queue::Lds as usize] = own.issued;
            }
            *snapshot = Some(Rc::new(clock));
        }
        let knowledge = &mut self.waves[issuer.wave as usize];
        let cell = if is_lds { &mut self.lds } else { &mut self.global }.entry(dword).or_default();
        if kind == Atomic || (kind == Load && issuer.is_coherent) {
            if let Some(released) = &cell.released {
                let local =
                    if is_lds { 0 } else { released.0.partition_point(|progress| progress.wave < self.first_wave) };
                knowledge.clock.join(&released.0[local..]);
                if !is_lds && knowledge.observed.last() != Some(&dword) {
                    knowledge.observed.push(dword);
                }
            }
            if kind == Load {
                return Ok(());
            }
        }
        let is_ordered = |record: &Record| {
            let shares_cache =
                self.is_one_compute_unit && !is_lds && record.wave >= self.first_wave && issuer.queue != Queue::Scalar;
            record.wave == wave
                || knowledge.clock.of(record.wave).is_some_and(|progress| {
                    record.serial
                        <= if record.kind == Load || shares_cache {
                            progress.issued
                        } else {
                            progress.completed[record.queue as usize]
                        }
                })
        };
        if let Some(record) = cell.conflict(issuer, kind, bytes, is_ordered) {
            let progress_of = |record: &Record| knowledge.clock.of(record.wave);
            let is_of_last_iteration = |record: &Record| {
                record.queue == Queue::Lds
                    && progress_of(record).is_some_and(|progress| record.serial <= progress.looped)
            };
            let (check, record) = cell
                .conflict(issuer, kind, bytes, |record| is_ordered(record) || is_of_last_iteration(record))
                .map_or((Check::LoopBarrierRace, record), |other| (Check::Race, other));
            let was_issued = progress_of(record).is_some_and(|progress| record.serial <= progress.issued);
            findings
                .report(check, || describe(access, record, was_issued, record.wave.checked_sub(self.first_wave)))?;
        }
        if matches!(kind, Store | Atomic) {
            // The scalar cache keeps no order with the vector caches, even within a wave.
            let completed = |record: &Record| match record.wave == wave {
                true => Some(issuer.counters.completed()),
                false => knowledge.clock.of(record.wave).map(|progress| progress.completed),
            };
            let is_pending = |record: &&Record| {
                (record.kind, record.queue) == (Load, Queue::Scalar)
                    && record.bytes & bytes != 0
                    && completed(record).is_some_and(|completed| record.serial > completed[Queue::Scalar as usize])
            };
            if let Some(record) = cell.records.iter().find(is_pending).filter(|_| issuer.queue != Queue::Scalar) {
                let other_wave = record.wave.checked_sub(self.first_wave);
                findings.report(Check::ScalarLoadRace, || describe(access, record, true, other_wave))?;
            }
        }
        let queue = if is_lds && !issuer.is_load_to_lds { Queue::Lds } else { issuer.queue };
        let record = Record {
            wave,
            serial: issuer.counters.issued + 1,
            queue,
            kind,
            is_compare_and_swap: issuer.is_compare_and_swap,
            bytes,
            instruction: issuer.instruction,
        };
        cell.remember(record);
        match (kind, &mut cell.released, snapshot) {
            (Atomic, Some(released), Some(snapshot)) => Rc::make_mut(released).join(&snapshot.0),
            (Store | Atomic, released, snapshot) => released.clone_from(snapshot),
            _ => {}
        }
        Ok(())
    }
}

impl Dword {
    /// An earlier access that races with this one to `bytes`.
    fn conflict(
        &self,
        issuer: &Issuer,
        kind: AccessKind,
        bytes: u8,
        is_ordered: impl Fn(&Record) -> bool,
    ) -> Option<&Record> {
        use AccessKind::*;
        // Several stores of one value are as good as any of them.
        let stores = self.records.iter().filter(|record| matches!(record.kind, Store | SilentStore));
        let settled = stores.filter(|record| is_ordered(record)).fold(0, |bytes, record| bytes | record.bytes);
        self.records.iter().filter(|record| !is_ordered(record)).find(|record| match (kind, record.kind) {
            (SilentStore, _) | (Load, Load) | (Atomic, Atomic) => false,
            // A compare-and-swap loop starts with a plain load, whose value is only a guess.
            (Load, Atomic) if record.is_compare_and_swap => false,
            (Atomic, Load) if issuer.is_compare_and_swap => false,
            (Load | Atomic, Store | SilentStore) => record.bytes & bytes & !settled != 0,
            _ => record.bytes & bytes != 0,
        })
    }

    fn remember(&mut self, mut new: Record) {
        match new.kind {
            AccessKind::Store => self.records.retain(|record| {
                record.bytes &= !new.bytes;
                record.bytes != 0
            }),
            // Storing what has been there since before the dispatch changes nothing for anyone.
            AccessKind::SilentStore => {
                let written = self.records.iter().filter(|record| record.kind != AccessKind::Load);
                new.bytes &= written.fold(0, |bytes, record| bytes | record.bytes);
            }
            AccessKind::Load | AccessKind::Atomic => {}
        }
        let is_full = self.records.len() >= if new.kind == AccessKind::SilentStore { 64 } else { RECORDS_KEPT };
        let replaceable = |record: &&mut Record| {
            record.kind == new.kind && record.bytes == new.bytes && (record.wave == new.wave || is_full)
        };
        match self.records.iter_mut().rfind(replaceable) {
            Some(record) if new.kind != AccessKind::SilentStore || record.wave != new.wave => *record = new,
            None if new.bytes != 0 => self.records.push(new),
            _ => {}
        }
    }
}

#[cold]
fn describe(access: &Access, other: &Record, was_issued: bool, other_wave: Option<u32>) -> Trap {
    let space = if access.space == Space::Lds { "LDS" } else { "global" };
    let who = other_wave.map_or("another workgroup".to_owned(), |wave| format!("wave {wave}"));
    let why =
        if was_issued { "was still pending at the barrier or release between them" } else { "is not ordered with it" };
    let message = format!(
        "race: this {} of {space} address {:#x} meets the {} of {who}, which {why}",
        access.kind.noun(),
        access.address,
        other.kind.noun()
    );
    Trap::new(message).in_lane(access.lane).against(other.instruction)
}
