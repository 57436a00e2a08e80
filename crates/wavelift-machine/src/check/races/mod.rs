//! Finds conflicting accesses of different waves that nothing orders: always in LDS, and on request in global memory.
//!
//! Needs: notice of each instruction that has a [`Part`], its lanes' addresses, and each barrier's completion.
//!
//! Guarantees: what is reported had no order in this execution, by the [`rules`]. Two loads and two atomics are kept for
//! a byte, which is enough wherever barriers alone give the order.
//!
//! Cost: nothing for LDS in a workgroup of one wave, little for most [loads](backlog), and otherwise constant for each
//! range of bytes. An atomic takes time logarithmic in the number of workgroups.

mod backlog;
mod clock;
mod history;
mod lookahead;
mod part;
mod report;
mod rules;
mod shadow;

use self::backlog::Backlog;
use self::clock::{Clock, Joins, Progress};
use self::history::{Event, History, Manner};
use self::lookahead::{Code, Lookahead};
pub use self::part::Part;
use self::rules::{Conflict, Knowledge, Visit};
use self::shadow::{Lanes, Shadow};
use super::counters::{Counters, Queue};
use super::divergence::Divergence;
use crate::check_table::{Check, Level};
use crate::findings::Findings;
use crate::host::{HEAP, MAILBOX};
use crate::machine::Machine;
use crate::memory::{AccessKind, GlobalMemory, MAX_REGION_BYTES, Space, Targets};
use crate::program::Program;
use crate::trap::Result;
use crate::wave::Wave;

/// What the search in global memory keeps from one workgroup to the next.
pub struct GlobalRaces {
    history: History,
    /// The ID of each workgroup that has started.
    groups: Vec<[u32; 3]>,
    joins: Joins,
}

impl GlobalRaces {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            history: History::new(Shadow::of_global_memory()),
            groups: Vec::new(),
            joins: Joins::default(),
        })
    }

    /// The number of a workgroup that starts.
    pub fn admit(&mut self, id: [u32; 3]) -> u64 {
        self.groups.push(id);
        self.groups.len() as u64 - 1
    }
}

#[derive(Clone, Default)]
struct Member {
    knowledge: Knowledge,
    /// For each queue, the serial number of its last store to LDS.
    stored: [u32; Queue::COUNT],
    /// The address of its last barrier, and how many memory instructions it had issued at its last branch.
    last_barrier: u64,
    issued_at_branch: u32,
    /// Whether it has signalled a barrier and not passed it.
    has_arrived: bool,
}

/// The barrier that waves are arriving at.
#[derive(Default)]
struct Meeting {
    knowledge: Knowledge,
    progress: Vec<Progress>,
    /// Whether a store to LDS was pending at an arrival, and whether a wave has used LDS since its own.
    leaves_stores: bool,
    is_overlapped: bool,
}

/// What is followed of one workgroup.
pub struct Races<'a> {
    /// Whether it wants [notice](Self::notice) of instructions.
    pub is_on: bool,
    /// The size of LDS, or 0 if that is not searched.
    lds_bytes: u32,
    /// It is lent to the workgroup that is executing.
    pub global: Option<Box<GlobalRaces>>,
    /// Whether the workgroup's waves share one first-level cache.
    is_one_compute_unit: bool,
    /// The instruction that is executing.
    current: Event,
    members: Vec<Member>,
    meeting: Meeting,
    /// How many barriers have completed, and what the last gives those who pass it.
    pub completions: u64,
    passed: Knowledge,
    /// One missing barrier makes many races, so a warning of one is enough until the next.
    has_warned: bool,
    /// Whether loads give marks, and whether the instruction that is executing is to get them for a race.
    follows_values: bool,
    pub has_raced_load: bool,
    lds: History,
    backlog: Backlog,
    lookahead: Lookahead<'a>,
    joins: Joins,
    conflicts: Vec<Conflict>,
    divergence: Divergence,
}

impl Default for Races<'_> {
    fn default() -> Self {
        let (is_on, lds_bytes, global, is_one_compute_unit, members, meeting, completions) = Default::default();
        let (passed, has_warned, backlog, lookahead, joins, conflicts, divergence) = Default::default();
        let (current, lds) = (Event::NONE, History::new(Shadow::default()));
        Self {
            is_on,
            lds_bytes,
            global,
            is_one_compute_unit,
            current,
            members,
            meeting,
            completions,
            passed,
            has_warned,
            lds,
            backlog,
            lookahead,
            follows_values: false,
            has_raced_load: false,
            joins,
            conflicts,
            divergence,
        }
    }
}

impl<'a> Races<'a> {
    /// Starts on a workgroup, which has a `number` if global memory is searched.
    pub fn reset(&mut self, program: &Program<'a>, machine: &Machine, number: Option<u64>, waves: usize) {
        let is_wanted = |check| program.checks.level(check) != Level::Allow;
        let searches_lds = waves > 1 && (number.is_some() || is_wanted(Check::LdsRace));
        self.is_on = number.is_some() || searches_lds || (waves > 1 && is_wanted(Check::DivergentBarrier));
        self.lds_bytes = if searches_lds { program.lds_bytes } else { 0 };
        self.has_raced_load = false;
        if !self.is_on {
            return;
        }
        self.is_one_compute_unit = !machine.subtarget.tgsplit && !machine.subtarget.is_wgp_mode();
        self.lookahead.code = Some(Code { machine: *machine, loaded: program.code });
        self.follows_values = program.checks.follow_values();
        self.current.group = number.unwrap_or(0);
        self.members.clear();
        self.members.resize(waves, Member::default());
        self.meeting = Meeting { progress: vec![Progress::default(); waves], ..Meeting::default() };
        (self.completions, self.passed, self.has_warned) = Default::default();
        self.lds.clear();
        self.lds.shadow.cover(self.lds_bytes);
        self.backlog.reset(self.lds_bytes);
        self.divergence.reset(waves);
    }

    /// The instruction at `findings.instruction` is about to execute.
    #[inline]
    pub fn notice(&mut self, part: Part, wave: &Wave, counters: &Counters, findings: &mut Findings) -> Result {
        let member = &mut self.members[wave.index as usize];
        match part {
            Part::None => {}
            Part::Branch => member.issued_at_branch = counters.issued,
            Part::CacheControl => member.knowledge.fenced = member.knowledge.seen.clone(),
            Part::Access { queue, manner, writes, may_reach_lds } => {
                self.has_raced_load = false;
                if (may_reach_lds && self.lds_bytes != 0) || self.global.is_some() {
                    let event = &mut self.current;
                    (event.wave, event.queue, event.manner) = (wave.index as u8, queue, manner);
                    (event.serial, event.instruction) = (counters.issued.wrapping_add(1), findings.instruction);
                    if writes {
                        event.completed = counters.completed();
                    }
                }
                if writes {
                    self.divergence.store(wave, findings)?;
                }
            }
            Part::Signal => {
                let is_in_loop =
                    std::mem::replace(&mut member.last_barrier, findings.instruction) == findings.instruction;
                let looped = if is_in_loop { member.issued_at_branch } else { 0 };
                self.arrive(wave, Progress { issued: counters.issued, completed: counters.completed(), looped });
                self.divergence.signal(wave, findings.instruction);
            }
            // The ISA manuals have `s_endpgm` wait for all counters first.
            Part::End => {
                self.arrive(
                    wave,
                    Progress { issued: counters.issued, completed: [counters.issued; Queue::COUNT], looped: 0 },
                );
                self.divergence.end(wave);
            }
        }
        Ok(())
    }

    fn arrive(&mut self, wave: &Wave, progress: Progress) {
        let member = &mut self.members[wave.index as usize];
        member.has_arrived = true;
        self.meeting.progress[wave.index as usize] = progress;
        self.meeting.leaves_stores |= member.stored.iter().zip(progress.completed).any(|(&last, done)| last > done);
        let joins = self.global.as_mut().map_or(&mut self.joins, |global| &mut global.joins);
        self.meeting.knowledge.join(&member.knowledge, joins);
    }

    /// A barrier has completed. With a split one, not `all_wait` for it yet.
    pub fn complete_barrier(&mut self, completions: u64, all_wait: bool) {
        (self.completions, self.has_warned) = (completions, false);
        self.divergence.complete();
        let Meeting { knowledge, progress, leaves_stores, is_overlapped } = &mut self.meeting;
        let orders_loads = !std::mem::take(is_overlapped) && all_wait;
        let orders_all = !std::mem::take(leaves_stores) && orders_loads;
        if orders_loads {
            self.backlog.discard();
        }
        if orders_all {
            self.lds.clear();
            self.backlog.stored = 0;
        }
        if !orders_all || self.global.is_some() {
            let joins = self.global.as_mut().map_or(&mut self.joins, |global| &mut global.joins);
            knowledge.seen.join(&Clock::of_group(self.current.group, progress.clone()), joins);
            self.passed = knowledge.clone();
        }
    }

    pub fn pass_barrier(&mut self, wave: &Wave, findings: &mut Findings) -> Result {
        let member = &mut self.members[wave.index as usize];
        member.has_arrived = false;
        member.knowledge.join(&self.passed, self.global.as_mut().map_or(&mut self.joins, |global| &mut global.joins));
        self.divergence.pass(wave, findings)
    }

    /// The lanes of an access that [`Self::access`] would look at.
    #[inline(always)]
    pub fn watched(&self, targets: &Targets) -> u64 {
        let lanes = |space, is_watched| if is_watched { targets.lanes_to(space) } else { 0 };
        lanes(Space::Lds, self.lds_bytes != 0) | lanes(Space::Global, self.global.is_some())
    }

    /// These of the instruction's lanes have each reached `bytes` bytes.
    #[inline(never)]
    pub fn access(
        &mut self,
        kind: AccessKind,
        (targets, mask, bytes): (&Targets, u64, u32),
        memory: &GlobalMemory,
        findings: &mut Findings,
    ) -> Result {
        for space in [Space::Lds, Space::Global] {
            let lanes = Lanes { mask: mask & targets.lanes_to(space), addresses: &targets.addresses, bytes };
            if lanes.each().next().is_none_or(|(_, address)| self.is_left_out(kind, address)) {
                continue;
            }
            let event = Event { kind, ..self.current.clone() };
            if space == Space::Lds {
                self.access_lds(event, lanes)
            } else {
                self.visit(space, event, lanes)
            }
            if !self.conflicts.is_empty() {
                self.report(kind, space, lanes, memory, findings)?;
            }
        }
        Ok(())
    }

    /// The host answers calls unseen, and the atomics of its mailbox would order all waves that print. ockl hands a freed
    /// block of the heap to another wave with relaxed atomics, so only what synchronizes counts there.
    fn is_left_out(&self, kind: AccessKind, address: u64) -> bool {
        let is_in = |base| address.wrapping_sub(base) < MAX_REGION_BYTES;
        is_in(MAILBOX) || (is_in(HEAP) && kind != AccessKind::Atomic && !self.current.manner.contains(Manner::COHERENT))
    }

    #[inline(always)]
    fn access_lds(&mut self, mut event: Event, lanes: Lanes) {
        if !event.manner.contains(Manner::FILLS_LDS) {
            event.queue = Queue::Lds;
        } else {
            event.manner -= Manner::COHERENT;
        }
        let member = &mut self.members[usize::from(event.wave)];
        self.meeting.is_overlapped |= member.has_arrived;
        let blocks = self.backlog.blocks(lanes);
        if event.kind != AccessKind::Load {
            member.stored[event.queue as usize] = event.serial;
            self.backlog.stored |= blocks;
        } else if blocks & self.backlog.stored == 0 {
            if self.backlog.is_full() {
                self.catch_up();
                self.backlog.blocks(lanes);
            }
            self.backlog.loaded |= blocks;
            return self.backlog.loads.push(backlog::Load { event, mask: lanes.mask, bytes: lanes.bytes });
        }
        if blocks & self.backlog.loaded != 0 {
            self.catch_up();
        }
        self.visit(Space::Lds, event, lanes);
    }

    /// Enters the loads that were set aside. No store has been near them, so they conflict with nothing.
    #[inline(never)]
    fn catch_up(&mut self) {
        let (mut loads, mut wide) = (std::mem::take(&mut self.backlog.loads), [0; 64]);
        for (index, backlog::Load { event, mask, bytes }) in loads.drain(..).enumerate() {
            wide.iter_mut().zip(&self.backlog.addresses[index]).for_each(|(wide, &address)| *wide = address.into());
            self.visit(Space::Lds, event, Lanes { mask, addresses: &wide, bytes });
        }
        (self.backlog.loads, self.backlog.loaded) = (loads, 0);
    }

    fn visit(&mut self, space: Space, event: Event, lanes: Lanes) {
        let (visit, history) = self.visitor(space, event);
        visit.run(history, lanes);
    }

    fn visitor(&mut self, space: Space, event: Event) -> (Visit<'_, 'a>, &mut History) {
        let (history, joins) = match self.global.as_deref_mut() {
            Some(GlobalRaces { history, joins, .. }) => {
                (if space == Space::Lds { &mut self.lds } else { history }, joins)
            }
            None => (&mut self.lds, &mut self.joins),
        };
        let knowledge = &mut self.members[usize::from(event.wave)].knowledge;
        let shares_cache = self.is_one_compute_unit && space == Space::Global;
        let (lookahead, conflicts) = (&mut self.lookahead, &mut self.conflicts);
        (Visit { event, knowledge, shares_cache, lookahead, joins, conflicts, meets_writer: false }, history)
    }
}
