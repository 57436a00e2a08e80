//! Replays traces on one compute unit, starting a workgroup whenever one ends.
//!
//! The first workgroups are cut short at different lengths, so that their successors are spread over the kernel, as on
//! a device that has been running for a while. From then on, each cycle of a SIMD is charged to one instruction: the one
//! that executes, or if none does, the one that held back the wave which ends the pause. That goes on until enough
//! whole workgroups have ended, with further ones keeping them company.

use wavelift_isa::Unit;
use wavelift_target::architecture::Timing;

use super::compute_unit::{ComputeUnit, Gate};
use super::record::{Event, HISTORY};
use super::site::{Role, Site};
use super::tally::Reason;
use crate::check::Queue;
use crate::row::lanes_of;

/// Later than anything, and still small enough to have a rank appended.
const NEVER: u64 = 1 << 47;
/// No counter goes higher, so a wave waits rather than have more in flight.
const IN_FLIGHT: usize = 64;
const QUEUE_REASONS: [Reason; Queue::COUNT] =
    [Reason::Memory, Reason::Memory, Reason::Lds, Reason::ScalarMemory, Reason::Memory, Reason::Memory];

/// The traces of a workgroup's waves.
pub type Traces = Vec<Vec<Event>>;

pub struct Setup<'a> {
    pub timing: &'static Timing,
    pub sites: &'a [Site],
    /// They start in this order, again and again.
    pub workgroups: &'a [Traces],
    pub simds: usize,
    /// How many workgroups fit, and the waves that each has room for.
    pub resident: usize,
    pub waves: usize,
    /// How many start before the charging does, and how many must then run whole.
    pub warm_ups: usize,
    pub measured: usize,
    /// Whether VGPRs are what a new workgroup waits for.
    pub is_short_of_vgprs: bool,
}

/// What the replay found for one site.
#[derive(Clone, Copy, Default)]
pub struct Charges {
    pub executions: u64,
    /// The cycles of all SIMDs, by [`Reason`].
    pub cycles: [u64; Reason::ALL.len()],
}

/// Something that held a wave back since its last instruction.
struct Hold {
    until: u64,
    site: u32,
    reason: Reason,
}

/// When the operations of one counter complete.
#[derive(Clone, Copy)]
struct InFlight {
    done: [u64; IN_FLIGHT],
    count: usize,
}

impl InFlight {
    /// When no more than `remaining` are left.
    fn drained_to(&self, remaining: u8) -> u64 {
        let back = usize::from(remaining) + 1;
        if back > self.count.min(IN_FLIGHT) { 0 } else { self.done[(self.count - back) % IN_FLIGHT] }
    }

    /// A wait can only tell that an operation is complete when all before it are.
    fn push(&mut self, done: u64) {
        self.done[self.count % IN_FLIGHT] = done.max(self.drained_to(0));
        self.count += 1;
    }
}

struct Wave<'a> {
    events: &'a [Event],
    position: usize,
    /// When it could start its next instruction.
    now: u64,
    results: [u64; HISTORY],
    queues: [InFlight; Queue::COUNT],
    holds: Vec<Hold>,
    priority: u8,
    /// The barrier that it has signalled and not yet passed.
    signalled: Option<u64>,
    is_at_barrier: bool,
    has_released_vgprs: bool,
}

impl Wave<'_> {
    #[inline]
    fn hold(&mut self, until: u64, site: u32, reason: Reason) {
        if until > self.now {
            self.now = until;
            self.holds.push(Hold { until, site, reason });
        }
    }

    #[inline]
    fn result(&self, back: u8) -> u64 {
        if back == 0 { 0 } else { self.results[self.position.wrapping_sub(back.into()) % HISTORY] }
    }

    fn wait(&mut self, counts: [u8; Queue::COUNT], site: u32) {
        for queue in [Queue::Lds, Queue::Scalar, Queue::Load, Queue::Store, Queue::Async, Queue::Tensor]
            .map(|queue| queue as usize)
        {
            // Scalar loads return in any order, so only a count of zero says anything of them.
            if queue != Queue::Scalar as usize || counts[queue] == 0 {
                self.hold(self.queues[queue].drained_to(counts[queue]), site, QUEUE_REASONS[queue]);
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Group {
    is_measured: bool,
    ended: u64,
    /// Its memory is this many 256ths slower than the table says.
    slowness: i64,
    members: u32,
    arrived: u32,
    last_arrival: u64,
    /// How many barriers all its waves have reached, and when they reached the last.
    barriers: u64,
    released: u64,
}

/// What arbitration needs of a wave.
#[derive(Clone, Copy)]
struct Bid {
    ready: u64,
    gate: Gate,
    /// Of waves that could start at the same time the least wins: by priority, then age. It ends in the wave's number.
    rank: u16,
}

const NO_BID: Bid = Bid { ready: NEVER, gate: Gate::Scalar, rank: 0 };

struct Replay<'a> {
    setup: &'a Setup<'a>,
    unit: ComputeUnit,
    groups: Vec<Group>,
    /// Wave `n` is of group `n / waves`, and on SIMD `n % simds`.
    waves: Vec<Wave<'a>>,
    bids: [Vec<Bid>; 4],
    /// The age of each group among those that are resident, 0 for the oldest.
    seniority: Vec<u16>,
    /// Waves that can go on to their next bid.
    woken: Vec<usize>,
    /// Up to when each SIMD's cycles have been charged.
    charged: [u64; 4],
    started: usize,
    unfinished: usize,
    charges: Vec<Charges>,
}

pub fn replay(setup: &Setup) -> Vec<Charges> {
    let idle_wave = |_| Wave {
        events: &[],
        position: 0,
        now: 0,
        results: [0; HISTORY],
        queues: [InFlight { done: [0; IN_FLIGHT], count: 0 }; Queue::COUNT],
        holds: Vec::new(),
        priority: 0,
        signalled: None,
        is_at_barrier: false,
        has_released_vgprs: false,
    };
    let count = setup.resident * setup.waves;
    let mut replay = Replay {
        setup,
        unit: ComputeUnit::new(setup.timing),
        groups: vec![Group::default(); setup.resident],
        waves: (0..count).map(idle_wave).collect(),
        bids: std::array::from_fn(|_| vec![NO_BID; count.div_ceil(setup.simds)]),
        seniority: (0..setup.resident as u16).collect(),
        woken: Vec::new(),
        charged: [0; 4],
        started: 0,
        unfinished: setup.measured,
        charges: vec![Charges::default(); setup.sites.len()],
    };
    (0..setup.resident).for_each(|group| replay.start_group(group, 0));
    replay.run();
    // No other workgroup hides the end of one that is alone.
    if setup.resident == 1 {
        (0..count).for_each(|wave| replay.charge_holds(wave));
    }
    replay.charges
}

impl Replay<'_> {
    fn run(&mut self) {
        let mut best = [NEVER << 16; 4];
        while self.unfinished != 0 {
            if let Some(wave) = self.woken.pop() {
                self.advance(wave);
                if self.woken.is_empty() {
                    best = std::array::from_fn(|simd| self.arbitrate(simd));
                }
                continue;
            }
            let winner = best.into_iter().min().unwrap_or_default();
            let (now, wave) = (winner >> 16, winner as usize & 127);
            let (simd, index) = self.seat(wave);
            // Another SIMD may have filled a shared queue since this one chose.
            if self.unit.gates(simd)[self.bids[simd][index].gate as usize] <= now {
                self.issue(wave, now);
                self.advance(wave);
            }
            best[simd] = self.arbitrate(simd);
        }
    }

    /// A wave's SIMD, and its place among the bids there. The number of SIMDs is a power of two.
    #[inline]
    fn seat(&self, wave: usize) -> (usize, usize) {
        (wave & (self.setup.simds - 1), wave >> self.setup.simds.trailing_zeros())
    }

    /// The time and the rank of a SIMD's next instruction.
    #[inline]
    fn arbitrate(&self, simd: usize) -> u64 {
        let gates = self.unit.gates(simd);
        let keys =
            self.bids[simd].iter().map(|bid| bid.ready.max(gates[bid.gate as usize]) << 16 | u64::from(bid.rank));
        keys.fold(NEVER << 16, u64::min)
    }

    fn rank(&self, wave: usize) -> u16 {
        u16::from(3 - self.waves[wave].priority) << 14 | self.seniority[wave / self.setup.waves] << 7 | wave as u16
    }

    fn rerank(&mut self, wave: usize) {
        let (simd, index) = self.seat(wave);
        self.bids[simd][index].rank = self.rank(wave);
    }

    fn start_group(&mut self, index: usize, now: u64) {
        let Setup { workgroups, resident, warm_ups, measured, waves, .. } = *self.setup;
        let serial = self.started;
        self.started += 1;
        if serial == warm_ups {
            self.charges.fill(Charges::default());
        }
        let traces = &workgroups[serial % workgroups.len()];
        let is_measured = (warm_ups..warm_ups + measured).contains(&serial);
        // Copies of a workgroup would fall into step if memory answered them all alike. Each two even out.
        let spread = if resident == 1 { 0 } else { (serial / 2 * 13 % 32) as i64 };
        let slowness = if serial.is_multiple_of(2) { spread } else { -spread };
        self.groups[index] = Group { is_measured, slowness, members: traces.len() as u32, ..Group::default() };
        if serial >= resident {
            let vacated = self.seniority[index];
            self.seniority.iter_mut().for_each(|age| *age -= u16::from(*age > vacated));
            self.seniority[index] = resident as u16 - 1;
        }
        for (number, events) in (index * waves..).zip(traces) {
            let wave = &mut self.waves[number];
            if let Some(last) = wave.events.last() {
                wave.hold(now, last.site, Reason::Barrier);
            }
            let length =
                if serial < resident { (events.len() * (serial + 1)).div_ceil(resident) } else { events.len() };
            (wave.events, wave.position, wave.now) = (&events[..length], 0, now);
            (wave.priority, wave.signalled, wave.has_released_vgprs) = (0, None, false);
            wave.queues.iter_mut().for_each(|queue| queue.count = 0);
            self.woken.push(number);
        }
        (0..self.waves.len()).for_each(|wave| self.rerank(wave));
    }

    /// Takes a wave through what needs no unit, until it bids for one, waits at a barrier or ends.
    #[inline]
    fn advance(&mut self, number: usize) {
        let (simd, index) = self.seat(number);
        loop {
            let wave = &mut self.waves[number];
            let Some(event) = wave.events.get(wave.position) else {
                self.bids[simd][index].ready = NEVER;
                return self.end_wave(number);
            };
            let site = &self.setup.sites[event.site as usize];
            wave.hold(wave.result(event.source), event.site, Reason::Dependency);
            if let Some(gate) = Gate::of(event.unit, &site.cost) {
                for queue in lanes_of(event.queues.into()) {
                    wave.hold(wave.queues[queue].drained_to(IN_FLIGHT as u8 - 1), event.site, QUEUE_REASONS[queue]);
                }
                (self.bids[simd][index].ready, self.bids[simd][index].gate) = (wave.now, gate);
                return;
            }
            if !self.control(number, site, event) {
                self.bids[simd][index].ready = NEVER;
                return;
            }
        }
    }

    /// Executes an instruction that needs no unit, unless it is a barrier that others have yet to reach.
    fn control(&mut self, number: usize, site: &Site, event: &Event) -> bool {
        if let Role::Barrier { signals, waits } = site.role
            && !self.pass_barrier(number, signals, waits, event.site)
        {
            return false;
        }
        self.charges[event.site as usize].executions += 1;
        let wave = &mut self.waves[number];
        let (begun, mut reason) = (wave.now, Reason::Executing);
        match site.role {
            Role::Nop => reason = Reason::Nop,
            Role::Wait(counts) => {
                // Its own time passes while it waits.
                wave.hold(begun + u64::from(site.cost.issue), event.site, reason);
                wave.wait(counts, event.site);
                wave.position += 1;
                return true;
            }
            Role::SetPriority(priority) => {
                wave.priority = priority;
                self.rerank(number);
            }
            Role::ReleaseVgprs => wave.has_released_vgprs = self.setup.is_short_of_vgprs,
            _ => {}
        }
        let wave = &mut self.waves[number];
        match event.has_jumped {
            true => wave.hold(wave.now + u64::from(self.setup.timing.taken_branch), event.site, Reason::Branch),
            false => wave.hold(wave.now + u64::from(site.cost.issue), event.site, reason),
        }
        wave.results[wave.position % HISTORY] = wave.now;
        wave.position += 1;
        true
    }

    fn pass_barrier(&mut self, number: usize, signals: bool, waits: bool, site: u32) -> bool {
        let index = number / self.setup.waves;
        let (wave, group) = (&mut self.waves[number], &mut self.groups[index]);
        // A trace that was thinned may have lost the signal of a wait.
        if wave.signalled.is_none() || signals && !waits && wave.signalled != Some(group.barriers) {
            wave.signalled = Some(group.barriers);
            group.arrived += 1;
            group.last_arrival = group.last_arrival.max(wave.now);
            self.release_if_full(index);
        }
        let (wave, group) = (&mut self.waves[number], &self.groups[index]);
        wave.is_at_barrier = waits && wave.signalled == Some(group.barriers);
        if waits && !wave.is_at_barrier {
            wave.signalled = None;
            wave.hold(group.released, site, Reason::Barrier);
        }
        !wave.is_at_barrier
    }

    fn release_if_full(&mut self, index: usize) {
        let group = &mut self.groups[index];
        if group.arrived == group.members {
            (group.arrived, group.barriers, group.released) = (0, group.barriers + 1, group.last_arrival);
            let members = index * self.setup.waves..(index + 1) * self.setup.waves;
            self.woken.extend(members.filter(|&number| std::mem::take(&mut self.waves[number].is_at_barrier)));
        }
    }

    /// A wave keeps its place until its stores are complete.
    fn end_wave(&mut self, number: usize) {
        let index = number / self.setup.waves;
        let (wave, group) = (&mut self.waves[number], &mut self.groups[index]);
        group.last_arrival = group.last_arrival.max(wave.now);
        if let Some(last) = wave.events.last().filter(|_| !wave.has_released_vgprs) {
            wave.wait([0; Queue::COUNT], last.site);
        }
        group.ended = group.ended.max(wave.now);
        group.members -= 1;
        group.arrived -= u32::from(wave.signalled == Some(group.barriers));
        if group.members != 0 {
            return self.release_if_full(index);
        }
        let Group { is_measured, ended, .. } = *group;
        self.unfinished -= usize::from(is_measured);
        self.start_group(index, ended);
    }

    #[inline]
    fn issue(&mut self, number: usize, mut now: u64) {
        let ((simd, index), timing) = (self.seat(number), self.setup.timing);
        let wave = &mut self.waves[number];
        let event = &wave.events[wave.position];
        let site = &self.setup.sites[event.site as usize];
        wave.hold(now, event.site, self.bids[simd][index].gate.reason());
        now = now.max(wave.result(event.late_source));
        wave.hold(now, event.site, Reason::Dependency);
        let mut done = self.unit.start(simd, now, site, event) + u64::from(event.latency);
        if event.unit == Unit::VectorMemory {
            let slowness = self.groups[number / self.setup.waves].slowness;
            done = done
                .wrapping_add_signed(i64::from(event.latency) * slowness / 256)
                .next_multiple_of(timing.slot.into());
        }
        lanes_of(event.queues.into()).for_each(|queue| wave.queues[queue].push(done));
        wave.results[wave.position % HISTORY] = done;
        wave.position += 1;
        self.charges[event.site as usize].executions += 1;
        let occupied = if event.unit == Unit::Matrix { event.busy } else { site.cost.issue };
        wave.holds.push(Hold { until: now + u64::from(occupied), site: event.site, reason: Reason::Executing });
        wave.now = now + u64::from(site.cost.issue);
        self.charge_holds(number);
        if event.has_jumped {
            self.waves[number].hold(now + u64::from(timing.taken_branch), event.site, Reason::Branch);
        }
    }

    /// Charges what held a wave back with the cycles of its SIMD that nothing else has been charged with.
    #[inline]
    fn charge_holds(&mut self, number: usize) {
        let charged = &mut self.charged[number & (self.setup.simds - 1)];
        for Hold { until, site, reason } in self.waves[number].holds.drain(..) {
            self.charges[site as usize].cycles[reason as usize] += until.saturating_sub(*charged);
            *charged = until.max(*charged);
        }
    }
}
