//! Spreads the workgroups of a dispatch over threads.
//!
//! Workgroups start in order, and a thread runs each to its end unless it waits. Then the thread keeps it and starts
//! others, as hardware has many resident at once, so a grid barrier passes at any number of threads. A fault stops only
//! the later workgroups, so the fault and the warnings that are reported do not depend on the threads' timing.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use wavelift_machine::{
    CodeCache, Failure, GlobalMemory, Interpreter, Pause, Program, Recording, Region, Resident, Stats, Stint, Warning,
    is_sampled,
};
use wavelift_target::with_ieee_arithmetic;

use crate::census::Census;
use crate::error::Error;
use crate::launch::Standstill;
use crate::plan::Plan;
use crate::services::Console;
use crate::watch::Watch;

/// The first thread does this many instructions alone, so that a small dispatch does not pay for starting others.
const SOLO_INSTRUCTIONS: u64 = 20_000;
/// The host's memory that waiting workgroups may take. The 304 compute units of an MI300X hold less than half of it.
const RESIDENT_BYTES: usize = 512 << 20;
/// How long a thread sleeps when all its workgroups wait.
const NAP: Duration = Duration::from_micros(200);

pub struct Dispatch<'a> {
    pub plan: &'a Plan<'a>,
    pub program: &'a Program<'a>,
    pub memory: &'a GlobalMemory,
    pub decoded: &'a CodeCache,
    pub watch: &'a Watch,
    /// It is there if the kernel may print through host calls.
    pub console: Option<&'a Console<'a>>,
}

/// How many workgroups may be resident at once.
pub fn capacity(plan: &Plan, program: &Program) -> u64 {
    (RESIDENT_BYTES / Resident::bytes(program, plan.waves_in(plan.geometry.workgroup) as usize)) as u64
}

struct Shared {
    census: Mutex<Census>,
    /// The first workgroup that has faulted.
    first_fault: AtomicU64,
}

/// What one thread did. Its faults and its warnings come with the index of their workgroup.
#[derive(Default)]
struct Share {
    stats: Stats,
    recording: Option<Recording>,
    warnings: Vec<(u64, Warning)>,
    faults: Vec<(u64, Failure)>,
}

struct Waiting<'a> {
    index: u64,
    resident: Box<Resident<'a>>,
    /// The epoch in which it would only go round in circles.
    stuck_in: Option<u64>,
}

struct Worker<'a, 'b> {
    dispatch: &'a Dispatch<'a>,
    shared: &'a Shared,
    interpreter: Interpreter<'a>,
    /// In order of index.
    waiting: Vec<Waiting<'a>>,
    share: Share,
    /// Is told, between turns, the instructions executed so far.
    on_progress: &'b mut dyn FnMut(u64),
}

impl<'a> Worker<'a, '_> {
    fn census(&self) -> MutexGuard<'a, Census> {
        self.shared.census.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs workgroups until none is left.
    fn drain(mut self) -> Share {
        let plan = self.dispatch.plan;
        while !self.dispatch.watch.is_interrupted() {
            let before = self.waiting.len();
            std::mem::take(&mut self.waiting).into_iter().for_each(|workgroup| self.resume(workgroup));
            if self.waiting.len() < before {
                continue;
            }
            // Doubling keeps the work of resuming those that wait in proportion to their number.
            let mut has_started = false;
            for _ in 0..before.max(1) {
                let Some(index) = self.census().admit() else { break };
                let id = plan.geometry.workgroup_id(index);
                let waves = plan.waves_in(plan.geometry.workgroup_size(id)) as usize;
                let mut resident = self.interpreter.start(id, waves, &|wave| plan.start_wave(wave, id));
                let (count, most_waves) = (plan.geometry.workgroup_count(), plan.waves_in(plan.geometry.workgroup));
                if self.dispatch.program.models_cycles && is_sampled(index, count, most_waves.into()) {
                    resident.sample();
                }
                self.resume(Waiting { index, resident, stuck_in: None });
                has_started = true;
            }
            if !has_started && !self.idle() {
                break;
            }
        }
        let (stats, recording) = self.interpreter.finish(self.dispatch.decoded);
        Share { stats, recording, ..self.share }
    }

    /// Gives a workgroup a stint, if that could get it anywhere, and keeps it if it still waits.
    fn resume(&mut self, mut workgroup: Waiting<'a>) {
        let (Dispatch { watch, memory, console, .. }, index) = (self.dispatch, workgroup.index);
        let epoch = self.census().epoch;
        if workgroup.stuck_in == Some(epoch) {
            return self.waiting.push(workgroup);
        }
        let outcome = self.interpreter.resume(&mut workgroup.resident, &mut |instructions| {
            (self.on_progress)(instructions);
            index < self.shared.first_fault.load(Ordering::Relaxed) && !watch.is_interrupted()
        });
        self.share.warnings.extend(self.interpreter.take_warnings().into_iter().map(|warning| (index, warning)));
        match (console, &outcome) {
            (Some(console), Ok(Stint { pause: Pause::Ended, .. })) => console.end_workgroup(index),
            (Some(console), Ok(Stint { pause: Pause::Polling | Pause::Stuck, .. })) => console.stop_ordering(),
            _ => {}
        }
        let mut census = self.census();
        match outcome {
            Err(failure) => {
                self.shared.first_fault.fetch_min(index, Ordering::Relaxed);
                self.share.faults.push((index, failure));
                census.has_faulted = true;
                census.note_end();
            }
            Ok(Stint { pause: Pause::Ended, .. }) => {
                self.interpreter.retire(workgroup.resident);
                watch.end_workgroup();
                census.note_end();
            }
            // After a fault, what a workgroup waits for may never come, and that is not its own fault.
            Ok(Stint { pause, .. }) if pause == Pause::Abandoned || census.has_faulted => census.note_end(),
            Ok(Stint { pause, has_changed_memory }) => {
                let polled = workgroup.resident.polled_address().and_then(|address| memory.region_at(address));
                let polls_host = polled.is_some_and(Region::is_host_memory);
                if polls_host {
                    watch.wait_for_host();
                }
                if has_changed_memory {
                    census.note_change();
                } else if pause == Pause::Stuck {
                    census.note_stuck(epoch, polls_host);
                    workgroup.stuck_in = Some(epoch);
                }
                self.waiting.push(workgroup);
            }
        }
    }

    /// There is nothing to start, and all of this thread's workgroups wait. Says whether to go on.
    fn idle(&mut self) -> bool {
        let mut census = self.census();
        let Some(first) = self.waiting.first() else {
            let is_done = census.all_have_started() || self.shared.first_fault.load(Ordering::Relaxed) != u64::MAX;
            drop(census);
            thread::sleep(if is_done { Duration::ZERO } else { NAP });
            return !is_done;
        };
        let Dispatch { plan, memory, watch, .. } = self.dispatch;
        let ask_host = |standstill| plan.launch.ask_host.is_some_and(|ask| ask(memory, standstill));
        let mut has_asked = false;
        let deadlock = census.deadlock(|standstill| {
            has_asked = true;
            ask_host(standstill)
        });
        let can_get_on =
            self.waiting.iter().any(|workgroup| workgroup.stuck_in.is_some_and(|epoch| epoch != census.epoch));
        drop(census);
        if let Some(cause) = deadlock {
            // The census stays as it is, so that every thread reports its first workgroup, and the first of all wins.
            self.share.faults.push((first.index, self.interpreter.blame(&first.resident, cause)));
            self.shared.first_fault.fetch_min(first.index, Ordering::Relaxed);
            return false;
        }
        if !has_asked && watch.is_waiting_for_host() {
            ask_host(Standstill { polls_host: true, stuck_for: None });
        }
        if !can_get_on || has_asked || watch.is_waiting_for_host() {
            thread::sleep(NAP);
        }
        true
    }
}

impl Dispatch<'_> {
    /// `warnings` gets those of the workgroups up to the first that faults, in order. Threads may repeat each other's.
    pub fn run(
        &self,
        trace: Option<&mut dyn Write>,
        warnings: &mut Vec<Warning>,
    ) -> Result<(Stats, Vec<Recording>), Error> {
        let Self { plan, program, .. } = self;
        let workgroups = plan.geometry.workgroup_count();
        self.watch.start_dispatch(workgroups);
        let capacity = capacity(plan, program);
        let shared =
            Shared { census: Mutex::new(Census::new(workgroups, capacity)), first_fault: AtomicU64::new(u64::MAX) };
        let (mut all, mut recordings) = (Share::default(), Vec::new());
        for Share { stats, recording, warnings, faults } in with_ieee_arithmetic(|| self.spread(&shared, trace)) {
            all.stats.waves += stats.waves;
            all.stats.instructions += stats.instructions;
            recordings.extend(recording);
            all.stats.duration = all.stats.duration.max(stats.duration);
            all.warnings.extend(warnings);
            all.faults.extend(faults);
        }
        let last = shared.first_fault.into_inner();
        all.warnings.sort_by_key(|&(index, _)| index);
        warnings.extend(all.warnings.into_iter().take_while(|&(index, _)| index <= last).map(|(_, warning)| warning));
        all.faults
            .into_iter()
            .min_by_key(|&(index, _)| index)
            .map_or(Ok((all.stats, recordings)), |(_, failure)| Err(failure.into()))
    }

    fn spread(&self, shared: &Shared, trace: Option<&mut dyn Write>) -> Vec<Share> {
        let (launch, workgroups) = (self.plan.launch, self.plan.geometry.workgroup_count());
        let mut may_spread = !self.program.finds_races && trace.is_none() && workgroups > 1;
        thread::scope(|scope| {
            let mut helpers = Vec::new();
            let first = self.work(shared, trace, &mut |instructions| {
                if may_spread && instructions >= SOLO_INSTRUCTIONS {
                    may_spread = false;
                    let cores = || thread::available_parallelism().map_or(1, usize::from);
                    let threads = if launch.threads == 0 { cores() } else { launch.threads };
                    let help = || self.work(shared, None, &mut |_| {});
                    // The threads that do start finish the work of any that the system refuses.
                    helpers.extend(
                        (1..workgroups.min(threads as u64))
                            .map_while(|_| thread::Builder::new().spawn_scoped(scope, help).ok()),
                    );
                }
            });
            let join = |helper: thread::ScopedJoinHandle<_>| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            helpers.into_iter().map(join).chain([first]).collect()
        })
    }

    fn work(&self, shared: &Shared, trace: Option<&mut dyn Write>, on_progress: &mut dyn FnMut(u64)) -> Share {
        let (mut looked_at, mut first_held) = (0, None);
        let on_progress = &mut |instructions| {
            on_progress(instructions);
            if let Some(console) = self.console.filter(|_| instructions >= looked_at + Console::PATIENCE_INSTRUCTIONS) {
                looked_at = instructions;
                console.release_stale(&mut first_held);
            }
        };
        let interpreter = Interpreter::new(self.program, self.memory, self.decoded, trace.map(|trace| trace as _));
        Worker { dispatch: self, shared, interpreter, waiting: Vec::new(), share: Share::default(), on_progress }
            .drain()
    }
}
