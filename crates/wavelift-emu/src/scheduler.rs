//! Spreads the workgroups of a dispatch over threads.
//!
//! Workgroups start in order and run to their end, so one may wait for an earlier one, as on hardware. A fault stops
//! only the later ones, so the fault that is reported does not depend on the threads' timing.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use crate::Error;
use crate::check::Races;
use crate::interpreter::Interpreter;
use crate::memory::GlobalMemory;
use crate::runtime::{Module, Plan, Stats};

/// The first thread does this many instructions alone, so that a small dispatch does not pay for starting others.
const SOLO_INSTRUCTIONS: u64 = 20_000;

struct Queue {
    next: AtomicU64,
    /// The first workgroup that has faulted, or the number of workgroups.
    end: AtomicU64,
}

impl Queue {
    /// Runs workgroups until none is left. `on_progress` is called between turns with the instructions executed so far.
    fn drain(&self, mut interpreter: Interpreter, on_progress: &mut dyn FnMut(u64)) -> Result<Stats, (u64, Error)> {
        loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            let mut goes_on = |instructions| {
                on_progress(instructions);
                index < self.end.load(Ordering::Relaxed)
            };
            if !goes_on(0) {
                return Ok(interpreter.stats);
            }
            if let Err(error) = interpreter.run_workgroup(index, &mut goes_on) {
                self.end.fetch_min(index, Ordering::Relaxed);
                return Err((index, error));
            }
        }
    }
}

pub fn run(
    plan: &Plan,
    modules: &[Module],
    memory: &GlobalMemory,
    trace: Option<&mut dyn Write>,
) -> Result<Stats, Error> {
    let (launch, workgroups) = (plan.launch, plan.workgroup_count());
    let waves = workgroups * u64::from(plan.waves_in(plan.workgroup));
    if launch.finds_races && waves > Races::MAX_WAVES {
        return Err(Error::Launch(format!(
            "the search for races takes at most {} waves, not {waves}",
            Races::MAX_WAVES
        )));
    }
    let queue = Queue { next: AtomicU64::new(0), end: AtomicU64::new(workgroups) };
    let mut may_spread = !launch.finds_races && trace.is_none() && workgroups > 1;
    let outcomes = thread::scope(|scope| {
        let mut helpers = Vec::new();
        let first =
            queue.drain(Interpreter::new(plan, modules, memory, trace.map(|trace| trace as _)), &mut |instructions| {
                if may_spread && instructions >= SOLO_INSTRUCTIONS {
                    may_spread = false;
                    let cores = || thread::available_parallelism().map_or(1, usize::from);
                    let threads = if launch.threads == 0 { cores() } else { launch.threads };
                    let help = || queue.drain(Interpreter::new(plan, modules, memory, None), &mut |_| {});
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
    let (mut total, mut faults) = (Stats::default(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Ok(Stats { waves, instructions, cycles }) => {
                total = Stats {
                    waves: total.waves + waves,
                    instructions: total.instructions + instructions,
                    cycles: total.cycles + cycles,
                };
            }
            Err(fault) => faults.push(fault),
        }
    }
    faults.into_iter().min_by_key(|&(index, _)| index).map_or(Ok(total), |(_, error)| Err(error))
}
