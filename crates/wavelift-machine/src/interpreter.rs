//! Runs workgroups on one thread, giving their waves turns.

use std::io::Write;

use crate::check::{Effect, GlobalRaces, Monitor, Paths, check_initial_sgprs};
use crate::check_table::{Check, Level};
use crate::code_cache::CodeCache;
use crate::cycles::{Executed, Recording};
use crate::fault::{Failure, Warning};
use crate::findings::Findings;
use crate::machine::Machine;
use crate::memory::GlobalMemory;
use crate::program::Program;
use crate::report::Reporter;
use crate::resident::{Resident, Slot};
use crate::simd::prefetch;
use crate::stall::{Stall, Watchdog};
use crate::start::FreshWave;
use crate::step::{Code, Step};
use crate::trap::{Result, Trap};
use crate::unwritten::{self, Trials};
use crate::wave::{Status, Wave};
use crate::workgroup::Workgroup;

/// A wave that reaches no barrier gives way after this many instructions, in case it is waiting for another.
const TURN: u64 = 4096;

/// A long kernel's actions do not fit the host's caches, so each is fetched this many steps before it executes.
const PREFETCH_DISTANCE: usize = 4;

/// Why a workgroup has stopped executing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// All its waves have ended.
    Ended,
    /// The caller told it to.
    Abandoned,
    /// It keeps reading the same memory, probably to wait for a change.
    Polling,
    /// It is certain to go round and round until global memory changes.
    Stuck,
}

/// What a workgroup did from the time that it was resumed.
#[derive(Clone, Copy, Debug)]
pub struct Stint {
    /// Why it stopped.
    pub pause: Pause,
    /// Whether it changed global memory.
    pub has_changed_memory: bool,
}

/// Totals over waves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// How many waves ran.
    pub waves: u64,
    /// Their instructions, without `s_nop`, waits, `s_delay_alu` and `s_clause`. A dual pair is one.
    pub instructions: u64,
    /// The cycles of one full compute unit that they take, once the runtime has had the model estimate those.
    pub cycles: u64,
    /// The furthest that a workgroup's clock went on.
    pub duration: u64,
}

/// Executes workgroups of a [`Program`]. Several may share a program and a memory, each on its thread.
pub struct Interpreter<'a> {
    program: &'a Program<'a>,
    memory: &'a GlobalMemory,
    /// Its registers are the program's, or all that can be named if the kernel may go beyond those.
    machine: Machine,
    reporter: Reporter<'a>,
    code: Code,
    paths: Paths,
    /// They are lent to the workgroup that is executing.
    findings: Findings,
    races: Option<Box<GlobalRaces>>,
    trials: Trials,
    trace: Option<&'a mut dyn Write>,
    recording: Option<Box<Recording>>,
    /// A workgroup that has ended, whose memory the next one takes.
    spare: Option<Box<Resident<'a>>>,
    stats: Stats,
    warnings: Vec<Warning>,
}

impl<'a> Interpreter<'a> {
    /// A `trace` gets a line for each instruction.
    pub fn new(
        program: &'a Program,
        memory: &'a GlobalMemory,
        cache: &CodeCache,
        trace: Option<&'a mut dyn Write>,
    ) -> Self {
        let allocated = program.machine;
        let machine = match program.checks.level(Check::RegisterBounds) {
            Level::Deny => allocated,
            Level::Warn | Level::Allow => allocated.with_all_registers(),
        };
        Self {
            program,
            memory,
            machine,
            reporter: Reporter::new(program, machine),
            code: cache.take(program).unwrap_or_else(|| Code::new(machine, allocated)),
            paths: Paths::default(),
            findings: Findings::new(program.checks),
            races: program.finds_races.then(GlobalRaces::new),
            trials: Trials::default(),
            trace,
            recording: program.models_cycles.then(|| Box::new(Recording::new(machine, program.launch_data.clone()))),
            spare: None,
            stats: Stats::default(),
            warnings: Vec::new(),
        }
    }

    /// Leaves what it has decoded for later dispatches, and gives its workgroups' totals and recording.
    pub fn finish(self, cache: &CodeCache) -> (Stats, Option<Recording>) {
        if !self.code.has_warned {
            cache.keep(self.program, self.code);
        }
        (self.stats, self.recording.map(|recording| *recording))
    }

    /// Takes the warnings since the last call. An interpreter gives one for each check and instruction.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings)
    }

    /// Makes a workgroup of `count` waves, at least one, whose registers `initialize` sets.
    pub fn start(&mut self, id: [u32; 3], count: usize, initialize: &dyn Fn(&mut FreshWave)) -> Box<Resident<'a>> {
        let mut resident = self.spare.take().unwrap_or_else(|| Box::new(Resident::new(self.memory)));
        resident.start(self.program, &self.machine, id, count, initialize);
        let number = self.races.as_mut().map(|races| races.admit(id));
        resident.group.races.reset(self.program, &self.machine, number, count);
        resident
    }

    /// Takes back a workgroup that has ended.
    pub fn retire(&mut self, mut resident: Box<Resident<'a>>) {
        self.stats.waves += resident.slots.len() as u64;
        if let Some(recording) = &mut self.recording {
            recording.add_workgroup(resident.id, resident.slots.iter_mut().filter_map(|slot| slot.recorder.take()));
        }
        self.stats.duration = self.stats.duration.max(resident.group.executed);
        self.spare = Some(resident);
    }

    /// Executes a workgroup until it ends or waits.
    ///
    /// Between turns, `goes_on` is told the instructions executed so far, and may abandon the workgroup.
    pub fn resume(
        &mut self,
        resident: &mut Resident,
        goes_on: &mut dyn FnMut(u64) -> bool,
    ) -> std::result::Result<Stint, Failure> {
        let changes = resident.group.activity.changes;
        self.reporter.workgroup = resident.id;
        std::mem::swap(&mut self.findings, &mut resident.group.findings);
        resident.group.races.global = self.races.take();
        let pause = self.take_rounds(resident, goes_on);
        self.races = resident.group.races.global.take();
        std::mem::swap(&mut self.findings, &mut resident.group.findings);
        Ok(Stint { pause: pause?, has_changed_memory: resident.group.activity.changes != changes })
    }

    /// A fault of a workgroup that has not ended, at a wave that holds it up.
    pub fn blame(&mut self, resident: &Resident, cause: String) -> Failure {
        let with_status = |wanted: &[Status]| resident.slots.iter().find(|slot| wanted.contains(&slot.wave.status));
        let slot = with_status(&[Status::Running, Status::Sleeping]).or_else(|| with_status(&[Status::AtBarrier]));
        let Slot { wave, last_address, .. } = slot.unwrap_or(&resident.slots[0]);
        self.reporter.workgroup = resident.id;
        self.reporter.failure(wave, *last_address, Trap::new(cause))
    }

    fn take_rounds(
        &mut self,
        resident: &mut Resident,
        goes_on: &mut dyn FnMut(u64) -> bool,
    ) -> std::result::Result<Pause, Failure> {
        let Resident { id, slots, group } = resident;
        if (*id, group.executed) == ([0, 0, 0], 0) {
            group.findings.instruction = slots[0].wave.pc;
            let outcome = check_initial_sgprs(&self.machine, self.program.initial_sgprs, &mut group.findings);
            self.conclude(group, &mut slots[0], outcome)?;
        }
        let mut watchdog = Watchdog::new(group);
        let cause = loop {
            let executed = group.executed;
            for index in 0..slots.len() {
                if !goes_on(self.stats.instructions) {
                    return Ok(Pause::Abandoned);
                }
                let slot = &mut slots[index];
                group.findings.instruction = slot.last_address;
                let outcome = self.take_turn(group, slot);
                self.conclude(group, slot, outcome)?;
                if group.races.is_on && group.races.completions != group.barrier.completions {
                    let waits = |slot: &Slot| matches!(slot.wave.status, Status::AtBarrier | Status::Ended);
                    group.races.complete_barrier(group.barrier.completions, slots.iter().all(waits));
                }
            }
            let (arrived, members) = (group.barrier.arrived, group.barrier.members);
            if members == 0 {
                return Ok(Pause::Ended);
            }
            if group.executed == executed {
                break format!(
                    "a barrier can never complete: {arrived} of {members} waves have signalled it, and all are waiting"
                );
            }
            match watchdog.after_round(group, slots.iter().map(|slot| &slot.wave)) {
                Some(Stall::Polling) => return Ok(Pause::Polling),
                Some(Stall::Stuck) => return Ok(Pause::Stuck),
                Some(Stall::Endless) => {
                    break format!(
                        "deadlock: the workgroup repeats itself and reads no global memory, so it would not end at any instruction limit{}",
                        held_at_barrier(group)
                    );
                }
                None => {}
            }
        };
        Err(self.blame(resident, cause))
    }

    /// Puts into words what a wave's turn has found.
    fn conclude(
        &mut self,
        group: &mut Workgroup,
        slot: &mut Slot,
        outcome: Result,
    ) -> std::result::Result<(), Failure> {
        slot.last_address = group.findings.instruction;
        collect_warnings(&self.reporter, &slot.wave, &mut group.findings, &mut self.warnings);
        outcome.map_err(|trap| self.reporter.failure(&slot.wave, slot.last_address, trap))
    }

    fn take_turn(&mut self, group: &mut Workgroup, slot: &mut Slot) -> Result {
        match slot.wave.status {
            Status::Ended => return Ok(()),
            Status::AtBarrier if !group.barrier.lets_through(&slot.wave) => return Ok(()),
            Status::AtBarrier => {
                if group.races.is_on {
                    group.races.pass_barrier(&slot.wave, &mut group.findings)?;
                }
            }
            Status::Running | Status::Sleeping => {}
        }
        slot.wave.status = Status::Running;
        let limit = self.program.instruction_limit;
        if group.executed >= limit {
            group.findings.instruction = slot.wave.pc;
            let waiting = held_at_barrier(group);
            return Err(Trap::new(format!("the workgroup reached the instruction limit of {limit}{waiting}")));
        }
        let end = limit.min(group.executed + TURN);
        if self.recording.is_some() || self.trace.is_some() {
            self.execute::<true>(group, slot, end)
        } else {
            self.execute::<false>(group, slot, end)
        }
    }

    /// Executes instructions until the wave stops or the workgroup has executed `end` of them.
    #[inline(never)]
    fn execute<const IS_OBSERVED: bool>(&mut self, group: &mut Workgroup, slot: &mut Slot, end: u64) -> Result {
        let (machine, mut previous) = (self.machine, None);
        group.traffic.is_logging = slot.monitor.counters.is_filling_lds();
        let goes_on = |wave: &Wave, group: &Workgroup| wave.status == Status::Running && group.executed < end;
        while goes_on(&slot.wave, group) {
            let Slot { wave, monitor, .. } = slot;
            group.findings.instruction = wave.pc;
            let mut id = self.code.fetch(self.program.code, wave, previous, &mut group.findings)?;
            let exec = wave.exec();
            let steps = &self.code.steps[..];
            let (mut step, mut counted) = (&steps[id as usize], 0);
            // Steps are numbered as they are first reached, so straight code is mostly a run of them.
            let mut following = steps[id as usize + 1..].iter();
            loop {
                if let Some(later) = following.as_slice().get(PREFETCH_DISTANCE - 1) {
                    prefetch(&*later.action);
                }
                monitor.admit(&machine, steps, id, &mut self.paths, &mut group.findings)?;
                wave.pc += u64::from(step.size);
                if step.needs_notice {
                    group.traffic.is_logging |= step.fills_lds;
                    if group.races.is_on {
                        group.races.notice(step.part, wave, &monitor.counters, &mut group.findings)?;
                    }
                    // A warning shows the calls that led to it, and those may be about to change.
                    if !group.findings.fresh.is_empty() {
                        collect_warnings(&self.reporter, wave, &mut group.findings, &mut self.warnings);
                    }
                }
                if step.flow.passes_clean(wave) {
                    (step.action)(wave, group)?;
                } else {
                    let Step { footprint, flow, action, .. } = step;
                    unwritten::execute(&machine, footprint, flow, action, wave, group, &mut self.trials)?;
                }
                group.executed += 1;
                counted += u64::from(step.is_counted);
                if IS_OBSERVED {
                    break;
                }
                if step.effect != Effect::None {
                    account(&machine, group, wave, monitor, (steps, id), &mut self.paths)?;
                    group.traffic.is_logging = monitor.counters.is_filling_lds();
                }
                let Some(next) = following.next().filter(|next| next.is_next_for(wave) && goes_on(wave, group)) else {
                    break;
                };
                (id, step, group.findings.instruction) = (id + 1, next, wave.pc);
            }
            self.stats.instructions += counted;
            previous = Some(id);
            if IS_OBSERVED {
                self.observe(group, slot, id, exec)?;
            }
        }
        Ok(())
    }

    /// Shows an instruction that has executed to the cycle model and the trace.
    fn observe(&mut self, group: &mut Workgroup, slot: &mut Slot, id: u32, exec: u64) -> Result {
        let Slot { wave, monitor, recorder, .. } = slot;
        let step = &self.code.steps[id as usize];
        let (footprint, effect) = (&*step.footprint, step.effect);
        if let Some(recording) = &mut self.recording {
            let unknown = &self.code.steps[recording.known()..];
            unknown.iter().for_each(|step| recording.add_instruction(&step.footprint, step.effect));
            let (has_jumped, sweeps) = (wave.pc != footprint.address + u64::from(step.size), &group.traffic.sweeps);
            let executed = Executed { number: id, footprint, effect, is_coherent: step.may_poll, has_jumped, sweeps };
            recording.note(recorder.as_deref_mut(), &executed);
            group.traffic.sweeps.clear();
        }
        if let Some(trace) = &mut self.trace {
            self.reporter.trace(trace, wave, footprint, exec)?;
        }
        account(&self.machine, group, wave, monitor, (&self.code.steps, id), &mut self.paths)?;
        group.traffic.is_logging = monitor.counters.is_filling_lds();
        Ok(())
    }
}

#[inline(never)]
fn collect_warnings(reporter: &Reporter, wave: &Wave, findings: &mut Findings, warnings: &mut Vec<Warning>) {
    for (address, trap) in findings.fresh.drain(..) {
        warnings.extend(reporter.warning(wave, address, trap));
    }
}

/// Updates the wave's counters.
#[inline(never)]
fn account(
    machine: &Machine,
    group: &mut Workgroup,
    wave: &mut Wave,
    monitor: &mut Monitor,
    (steps, id): (&[Step], u32),
    paths: &mut Paths,
) -> Result {
    let (counters, traffic, step) = (&mut monitor.counters, &mut group.traffic, &steps[id as usize]);
    match step.effect {
        Effect::None => {}
        Effect::Wait(counts) => counters.wait(counts),
        effect => {
            if counters.is_filling_lds() && !step.fills_lds {
                counters.check_lds(steps, &traffic.accesses, &mut group.findings)?;
            }
            monitor.issue(machine, steps, (id, effect), traffic, paths, &mut group.findings)?;
            traffic.accesses.clear();
            if step.may_poll {
                group.poll(wave)?;
            }
        }
    }
    Ok(())
}

/// The end of a sentence about a wave that does not get on.
fn held_at_barrier(group: &Workgroup) -> String {
    match group.barrier.arrived {
        0 => String::new(),
        arrived => format!(", while {arrived} of its waves wait for this one at a barrier"),
    }
}
