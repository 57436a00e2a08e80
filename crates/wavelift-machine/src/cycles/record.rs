//! Turns the instructions that a wave executes into a trace, with all that does not depend on other waves worked out.

use std::ops::Range;

use wavelift_isa::{Bank, Reg, Traits, Unit};
use wavelift_target::architecture::Timing;

use super::accesses::{Recent, bank_cycles, find_segments};
use super::site::{Role, Site};
use super::tally::AccessCounts;
use crate::check::{Effect, Footprint, Queue};
use crate::machine::Machine;
use crate::memory::{Space, Sweep};

/// About this many waves of a dispatch are traced.
const SAMPLED_WAVES: u64 = 128;
/// Beyond this many events, a trace takes only instructions that it has seldom seen, so that later loops are in it too.
const FULL_TRACE: usize = 1 << 16;
const SELDOM: u8 = 32;
const LONGEST_TRACE: usize = 2 * FULL_TRACE;
/// No ALU result takes as long as this many instructions.
pub const HISTORY: usize = 128;

/// Whether workgroup `index` of `count`, which have `waves` waves each, is traced. One is, in each equal stretch of the
/// grid, at a place that varies so as not to follow its rows.
pub fn is_sampled(index: u64, count: u64, waves: u64) -> bool {
    let samples = (SAMPLED_WAVES / waves).clamp(1, count);
    let stretch = index * samples / count;
    let [start, end] = [stretch, stretch + 1].map(|stretch| (stretch * count).div_ceil(samples));
    index == start + (stretch.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % (end - start)
}

/// One execution of an instruction.
#[derive(Clone, Copy)]
pub struct Event {
    pub site: u32,
    pub busy: u16,
    pub latency: u16,
    /// It differs from the site's for a flat access to LDS.
    pub unit: Unit,
    /// How many events back is the ALU result that its wave waits for, or 0.
    pub source: u8,
    /// The same for the result that it waits for inside the vector ALU.
    pub late_source: u8,
    /// A bit for each [`Queue`] that counts it.
    pub queues: u8,
    pub has_jumped: bool,
}

/// An ALU result.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Produced {
    /// When it would be there if the wave never had to wait.
    ready: u32,
    event: u32,
}

/// How often an instruction ran, in all and in the traces.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub executions: u64,
    pub traced: u64,
    pub accesses: AccessCounts,
}

/// The trace of a wave that is running.
pub struct Recorder {
    events: Vec<Event>,
    /// How often each site is among them, up to 255.
    seen: Vec<u8>,
    /// The sum of their issue times. A result that is ready by that is ready in any replay.
    now: u32,
    results: [Produced; Reg::COUNT],
    /// The last results of the vector ALU and of the transcendental unit, the latest first, for `s_delay_alu`.
    latest: [[Produced; 4]; 2],
    last_vector_result: Produced,
    last_result_in_sgpr: Produced,
    /// The dependencies that `s_delay_alu` has given the next instructions, four bits each.
    delays: [u32; 2],
    vector_cache: Recent,
    scalar_cache: Recent,
}

impl Default for Recorder {
    fn default() -> Self {
        let (events, seen, now, latest, last_vector_result, last_result_in_sgpr, delays) = Default::default();
        let (results, vector_cache, scalar_cache) =
            ([Produced::default(); Reg::COUNT], Recent::default(), Recent::default());
        Self {
            events,
            seen,
            now,
            results,
            latest,
            last_vector_result,
            last_result_in_sgpr,
            delays,
            vector_cache,
            scalar_cache,
        }
    }
}

impl Recorder {
    fn takes(&mut self, site: usize) -> bool {
        if self.seen.len() <= site {
            self.seen.resize(site + 1, 0);
        }
        self.seen[site] = self.seen[site].saturating_add(1);
        self.events.len() < if self.seen[site] <= SELDOM { LONGEST_TRACE } else { FULL_TRACE }
    }

    /// Fills in what an instruction waits for, and adds it.
    fn push(&mut self, timing: &Timing, site: &Site, mut event: Event) {
        let is_vector = site.cost.vector_hold != 0;
        let (mut source, mut late_source) = (Produced::default(), Produced::default());
        for &reg in &site.reads {
            let is_late = timing.stalls_in_pipeline && is_vector && reg.bank() != Bank::Scalar;
            let latest = if is_late { &mut late_source } else { &mut source };
            *latest = self.results[usize::from(reg.0)].max(*latest);
        }
        for delays in &mut self.delays {
            source = source.max(match *delays as usize & 15 {
                back @ 1..=4 => self.latest[0][back - 1],
                back @ 5..=7 => self.latest[1][back - 5],
                _ => Produced::default(),
            });
            *delays >>= 4;
        }
        if let Role::AwaitVectorAlu { only_scalars } = site.role {
            source = source.max(if only_scalars { self.last_result_in_sgpr } else { self.last_vector_result });
        }
        let position = self.events.len() as u32;
        let distance = |result: Produced| match position - result.event {
            back if result.ready > self.now && back < HISTORY as u32 => back as u8,
            _ => 0,
        };
        (event.source, event.late_source) = (distance(source), distance(late_source));
        // Waits cover what comes from memory.
        let ready = if event.queues == 0 { self.now + u32::from(event.latency) } else { 0 };
        let result = Produced { ready, event: position };
        site.writes.iter().for_each(|reg| self.results[usize::from(reg.0)] = result);
        if is_vector {
            let latest = &mut self.latest[usize::from(event.unit == Unit::Transcendental)];
            *latest = [result, latest[0], latest[1], latest[2]];
            self.last_vector_result = self.last_vector_result.max(result);
            if site.writes_scalar {
                self.last_result_in_sgpr = result;
            }
        }
        self.now += u32::from(site.cost.issue);
        self.events.push(event);
    }
}

/// An instruction that has just executed.
pub struct Executed<'a> {
    pub number: u32,
    pub footprint: &'a Footprint,
    pub effect: Effect,
    /// Whether it goes past the first cache.
    pub is_coherent: bool,
    pub has_jumped: bool,
    pub sweeps: &'a [Sweep],
}

/// What one interpreter has seen of a dispatch.
pub struct Recording {
    machine: Machine,
    /// Memory that every wave of the dispatch reads, and so finds in the scalar cache.
    launch_data: Range<u64>,
    pub(super) sites: Vec<Site>,
    pub(super) counts: Vec<Counts>,
    /// The ID of each workgroup that was traced, and the events of its waves.
    pub(super) workgroups: Vec<([u32; 3], Vec<Vec<Event>>)>,
    segments: Vec<u64>,
}

impl Recording {
    pub(crate) fn new(machine: Machine, launch_data: Range<u64>) -> Self {
        let (sites, counts, workgroups, segments) = Default::default();
        Self { machine, launch_data, sites, counts, workgroups, segments }
    }

    /// How many instructions it knows. They must be added in the order of their numbers.
    pub(crate) fn known(&self) -> usize {
        self.sites.len()
    }

    pub(crate) fn add_instruction(&mut self, footprint: &Footprint, effect: Effect) {
        self.sites.push(Site::of(&self.machine, footprint, effect));
        self.counts.push(Counts::default());
    }

    pub(crate) fn add_workgroup(&mut self, id: [u32; 3], waves: impl Iterator<Item = Box<Recorder>>) {
        let waves: Vec<_> = waves.map(|wave| wave.events).collect();
        if !waves.is_empty() {
            self.workgroups.push((id, waves));
        }
    }

    /// Counts an instruction, and adds it to its wave's trace if that has one.
    #[inline]
    pub(crate) fn note(&mut self, wave: Option<&mut Recorder>, executed: &Executed) {
        let number = executed.number as usize;
        self.counts[number].executions += 1;
        let Some(wave) = wave else { return };
        if !wave.takes(number) {
            return;
        }
        self.counts[number].traced += 1;
        let Site { cost, role, .. } = self.sites[number];
        if let Role::Delay(delay) = role {
            wave.delays = [delay.first.into(), u32::from(delay.second) << (4 * delay.skip)];
            return;
        }
        let mut event = Event {
            site: executed.number,
            busy: cost.busy,
            latency: cost.latency,
            unit: cost.unit,
            source: 0,
            late_source: 0,
            queues: 0,
            has_jumped: executed.has_jumped,
        };
        match executed.effect {
            Effect::Issue(queue) | Effect::IssueFlat(queue) if cost.busy != 0 => {
                event.queues = 1 << queue as u8;
                let accesses = self.time_access(wave, executed, &mut event);
                self.counts[number].accesses += accesses;
            }
            _ => {}
        }
        wave.push(self.machine.isa().timing(), &self.sites[number], event);
    }

    /// Sets the times of a memory instruction from where its lanes went.
    fn time_access(&mut self, wave: &mut Recorder, executed: &Executed, event: &mut Event) -> AccessCounts {
        let (timing, info, sweeps) = (self.machine.isa().timing(), executed.footprint.info, executed.sweeps);
        let (memory, lanes) = (&timing.memory, self.machine.lanes() as u64);
        let segment_bytes = u64::from(memory.segment_bytes);
        let reaches = |space| sweeps.iter().any(|sweep| sweep.targets.reaches(space));
        let is_flat_to_lds = matches!(executed.effect, Effect::IssueFlat(_)) && reaches(Space::Lds);
        if is_flat_to_lds {
            event.queues |= 1 << Queue::Lds as u8;
            if !reaches(Space::Global) && !reaches(Space::Private) {
                (event.unit, event.queues) = (Unit::Lds, 1 << Queue::Lds as u8);
            }
        }
        let mut counts = AccessCounts::default();
        if event.unit == Unit::Lds {
            for (cycles, least) in sweeps.iter().map(|sweep| bank_cycles(&timing.lds, sweep)) {
                counts.lds_cycles += u64::from(cycles);
                counts.least_lds_cycles += u64::from(least);
            }
            event.busy = if sweeps.is_empty() { event.busy } else { counts.lds_cycles as u16 };
            event.latency = timing.lds.latency;
            return counts;
        }
        find_segments(sweeps, lanes, segment_bytes.ilog2(), &mut self.segments);
        let is_plain_load = info.is(Traits::LOAD) && !executed.is_coherent;
        if event.unit != Unit::VectorMemory {
            let is_launch_data = sweeps.iter().all(|sweep| self.launch_data.contains(&sweep.targets.addresses[0]));
            let is_cached = is_launch_data || is_plain_load && wave.scalar_cache.load(&self.segments);
            event.latency = if is_cached { memory.cached_scalar_latency } else { memory.scalar_latency };
            return counts;
        }
        let lanes_of = |sweep: &Sweep| sweep.targets.lanes_to(Space::Global) | sweep.targets.lanes_to(Space::Private);
        let segments_for = |least_bytes: u32| {
            let bytes = sweeps.iter().map(|sweep| lanes_of(sweep).count_ones() * sweep.bytes.max(least_bytes));
            u64::from(bytes.sum::<u32>()).div_ceil(segment_bytes)
        };
        counts.segments = self.segments.len() as u64;
        counts.least_segments = segments_for(1).min(counts.segments);
        counts.scratch = reaches(Space::Private).into();
        // The addresses of all lanes pass, and each active one gets or gives whole dwords.
        event.busy = counts.segments.max(segments_for(4)).max(4 * lanes / segment_bytes) as u16;
        event.latency = if info.is(Traits::INVALIDATES) {
            wave.vector_cache.forget();
            memory.cached_latency
        } else if reaches(Space::Private) {
            memory.scratch_latency
        } else if is_plain_load && wave.vector_cache.load(&self.segments) {
            memory.cached_latency
        } else {
            memory.latency
        };
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::is_sampled;

    #[test]
    fn small_dispatches_are_traced_whole_and_large_ones_in_part() {
        for (count, waves, expected) in [(1, 1, 1), (32, 4, 32), (33, 4, 32), (1000, 1, 128), (4096, 32, 4)] {
            assert_eq!((0..count).filter(|&index| is_sampled(index, count, waves)).count(), expected);
        }
    }
}
