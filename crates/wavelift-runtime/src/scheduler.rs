//! Spreads the workgroups of a dispatch over threads.
//!
//! Workgroups start in order and run to their end, so one may wait for an earlier one, as on hardware. A fault stops
//! only the later ones, so the fault and the warnings that are reported do not depend on the threads' timing.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;

use wavelift_machine::{GlobalMemory, Interpreter, Stats, Warning};

use crate::error::Error;
use crate::loader::{Module, Modules};
use crate::plan::Plan;

/// The first thread does this many instructions alone, so that a small dispatch does not pay for starting others.
const SOLO_INSTRUCTIONS: u64 = 20_000;

struct Queue<'a> {
    plan: &'a Plan<'a>,
    next: AtomicU64,
    /// The first workgroup that has faulted, or the number of workgroups.
    end: AtomicU64,
    interrupt: &'a AtomicBool,
}

/// What one thread did. Its fault and its warnings come with the index of their workgroup.
struct Share {
    stats: Stats,
    warnings: Vec<(u64, Warning)>,
    fault: Option<(u64, Error)>,
}

impl Queue<'_> {
    /// Runs workgroups until none is left. `on_progress` is called between turns with the instructions executed so far.
    fn drain(&self, mut interpreter: Interpreter, on_progress: &mut dyn FnMut(u64)) -> Share {
        let (plan, mut warnings) = (self.plan, Vec::new());
        let fault = loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            let mut goes_on = |instructions| {
                on_progress(instructions);
                index < self.end.load(Ordering::Relaxed) && !self.interrupt.load(Ordering::Relaxed)
            };
            if !goes_on(0) {
                break None;
            }
            let id = plan.geometry.workgroup_id(index);
            let waves = plan.waves_in(plan.geometry.workgroup_size(id)) as usize;
            let outcome = interpreter.run_workgroup(id, waves, &|wave| plan.start_wave(wave, id), &mut goes_on);
            warnings.extend(interpreter.take_warnings().into_iter().map(|warning| (index, warning)));
            if let Err(failure) = outcome {
                self.end.fetch_min(index, Ordering::Relaxed);
                break Some((index, failure.into()));
            }
        };
        Share { stats: interpreter.stats(), warnings, fault }
    }
}

/// `warnings` gets those of the workgroups up to the first that faults, in order. Threads may repeat each other's.
pub fn run(
    plan: &Plan,
    modules: &[Module],
    memory: &GlobalMemory,
    trace: Option<&mut dyn Write>,
    interrupt: &AtomicBool,
    warnings: &mut Vec<Warning>,
) -> Result<Stats, Error> {
    let modules = Modules(modules);
    let program = plan.program(&modules);
    let (launch, workgroups) = (plan.launch, plan.geometry.workgroup_count());
    let waves = workgroups * u64::from(plan.waves_in(plan.geometry.workgroup));
    if program.finds_races && waves > Interpreter::MAX_RACING_WAVES {
        return Err(Error::Launch(format!(
            "the search for races takes at most {} waves, not {waves}",
            Interpreter::MAX_RACING_WAVES
        )));
    }
    let queue = Queue { plan, next: AtomicU64::new(0), end: AtomicU64::new(workgroups), interrupt };
    let mut may_spread = !program.finds_races && trace.is_none() && workgroups > 1;
    let shares = thread::scope(|scope| {
        let mut helpers = Vec::new();
        let first =
            queue.drain(Interpreter::new(&program, memory, trace.map(|trace| trace as _)), &mut |instructions| {
                if may_spread && instructions >= SOLO_INSTRUCTIONS {
                    may_spread = false;
                    let cores = || thread::available_parallelism().map_or(1, usize::from);
                    let threads = if launch.threads == 0 { cores() } else { launch.threads };
                    let help = || queue.drain(Interpreter::new(&program, memory, None), &mut |_| {});
                    // The threads that do start finish the work of any that the system refuses.
                    helpers.extend(
                        (1..workgroups.min(threads as u64))
                            .map_while(|_| thread::Builder::new().spawn_scoped(scope, help).ok()),
                    );
                }
            });
        let rest =
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        rest.chain([first]).collect::<Vec<_>>()
    });
    let (mut total, mut found, mut faults) = (Stats::default(), Vec::new(), Vec::new());
    for Share { stats, warnings, fault } in shares {
        total.waves += stats.waves;
        total.instructions += stats.instructions;
        total.cycles += stats.cycles;
        found.extend(warnings);
        faults.extend(fault);
    }
    let last = queue.end.into_inner();
    found.sort_by_key(|&(index, _)| index);
    warnings.extend(found.into_iter().take_while(|&(index, _)| index <= last).map(|(_, warning)| warning));
    faults.into_iter().min_by_key(|&(index, _)| index).map_or(Ok(total), |(_, error)| Err(error))
}
