//! Runs one workgroup at a time on one thread, giving its waves turns.

use std::io::Write;

use wavelift_isa::{Atomic, Class, Traits};
use wavelift_target::architecture::{Coherence, cache_bits};

use crate::check::{Effect, Issuer, Monitor, Queue, Races, check_initial_sgprs};
use crate::check_table::{Check, Level};
use crate::cycles::Clock;
use crate::fault::{Failure, Warning};
use crate::findings::Findings;
use crate::machine::Machine;
use crate::memory::GlobalMemory;
use crate::program::Program;
use crate::report::Reporter;
use crate::row::Row;
use crate::start::FreshWave;
use crate::step::{Code, Step};
use crate::trap::{Result, Trap};
use crate::wave::{Status, Wave};
use crate::workgroup::{Barrier, Workgroup};

/// A wave that reaches no barrier gives way after this many instructions, in case it is waiting for another.
const TURN: u64 = 4096;

/// A wave and what is observed of it.
struct Slot {
    wave: Wave,
    monitor: Monitor,
    clock: Option<Box<Clock>>,
    /// The last instruction that it executed.
    last_address: u64,
}

/// Totals over waves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// How many waves ran.
    pub waves: u64,
    /// Their instructions, without `s_nop`, waits, `s_delay_alu` and `s_clause`. A dual pair is one.
    pub instructions: u64,
    /// Their modelled cycles, or 0 if the model did not run.
    pub cycles: u64,
}

/// Executes workgroups of a [`Program`], one at a time. Several may share a program and a memory, each on its thread.
pub struct Interpreter<'a> {
    program: &'a Program<'a>,
    /// Its registers are the program's, or all that can be named if the kernel may go beyond those.
    machine: Machine,
    reporter: Reporter<'a>,
    code: Code<'a>,
    group: Workgroup<'a>,
    races: Option<Races>,
    trace: Option<&'a mut dyn Write>,
    slots: Vec<Slot>,
    /// When the last wave arrived at the even and at the odd barriers, in modelled cycles.
    arrivals: [u64; 2],
    stats: Stats,
    warnings: Vec<Warning>,
}

impl<'a> Interpreter<'a> {
    /// The most waves that one search for races takes: a vector clock has an entry for each.
    pub const MAX_RACING_WAVES: u64 = 1 << 14;

    /// A `trace` gets a line for each instruction.
    pub fn new(program: &'a Program, memory: &'a GlobalMemory, trace: Option<&'a mut dyn Write>) -> Self {
        let (allocated, subtarget) = (program.machine, program.machine.subtarget);
        let machine = match program.checks.level(Check::RegisterBounds) {
            Level::Deny => allocated,
            Level::Warn | Level::Allow => allocated.with_all_registers(),
        };
        Self {
            program,
            machine,
            reporter: Reporter::new(program, machine),
            code: Code::new(machine, allocated, program.texts.iter().copied()),
            group: Workgroup { findings: Findings::new(program.checks), ..Workgroup::new(memory) },
            races: program.finds_races.then(|| Races::new(!subtarget.tgsplit && !subtarget.is_wgp_mode())),
            trace,
            slots: Vec::new(),
            arrivals: [0; 2],
            stats: Stats::default(),
            warnings: Vec::new(),
        }
    }

    /// The totals of the workgroups so far.
    pub fn stats(&self) -> Stats {
        self.stats
    }

    /// Takes the warnings since the last call. An interpreter gives one for each check and instruction.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings)
    }

    /// Runs a workgroup of `count` waves, at least one, whose registers `initialize` sets.
    ///
    /// Between turns, `goes_on` is told the instructions executed so far, and may abandon the workgroup.
    pub fn run_workgroup(
        &mut self,
        id: [u32; 3],
        count: usize,
        initialize: &dyn Fn(&mut FreshWave),
        goes_on: &mut dyn FnMut(u64) -> bool,
    ) -> std::result::Result<(), Failure> {
        let mut slots = std::mem::take(&mut self.slots);
        self.start(id, count, initialize, &mut slots);
        if let ([0, 0, 0], Some(first)) = (id, slots.first_mut()) {
            self.group.findings.instruction = first.wave.pc;
            let outcome = check_initial_sgprs(&self.machine, self.program.initial_sgprs, &mut self.group.findings);
            self.conclude(first, outcome)?;
        }
        'rounds: while self.group.barrier.members != 0 {
            let (executed, members) = (self.group.executed, self.group.barrier.members);
            for slot in &mut slots[..count] {
                if !goes_on(self.stats.instructions) {
                    break 'rounds;
                }
                self.group.findings.instruction = slot.last_address;
                let outcome = self.take_turn(slot);
                self.conclude(slot, outcome)?;
            }
            if let Some(stuck) = slots[..count].iter().find(|slot| slot.wave.status == Status::AtBarrier)
                && self.group.executed == executed
            {
                let arrived = self.group.barrier.arrived;
                let message = format!(
                    "a barrier can never complete: {arrived} of {members} waves have signalled it, and all are waiting"
                );
                return Err(self.reporter.failure(&stuck.wave, stuck.last_address, Trap::new(message)));
            }
        }
        self.stats.waves += count as u64;
        self.stats.cycles += slots[..count].iter().flat_map(|slot| &slot.clock).map(|clock| clock.now).sum::<u64>();
        self.slots = slots;
        Ok(())
    }

    /// Puts into words what a wave's turn has found.
    fn conclude(&mut self, slot: &mut Slot, outcome: Result) -> std::result::Result<(), Failure> {
        slot.last_address = self.group.findings.instruction;
        collect_warnings(&self.reporter, &slot.wave, &mut self.group.findings, &mut self.warnings);
        outcome.map_err(|trap| self.reporter.failure(&slot.wave, slot.last_address, trap))
    }

    fn start(&mut self, id: [u32; 3], count: usize, initialize: &dyn Fn(&mut FreshWave), slots: &mut Vec<Slot>) {
        let program = self.program;
        for index in slots.len()..count {
            let wave = Wave::new(index as u32, self.machine.lanes());
            slots.push(Slot { wave, monitor: Monitor::default(), clock: None, last_address: 0 });
        }
        for slot in &mut slots[..count] {
            initialize(&mut FreshWave::reusing(&mut slot.wave, &self.machine));
            slot.monitor.reset(&self.machine);
            slot.clock = program.models_cycles.then(Box::default);
        }
        self.group.lds.clear();
        for block in 0..program.lds_bytes.div_ceil(size_of::<Row>() as u32) {
            self.group.lds.extend_from_slice(Row::garbage(1 << 20 | block).map(u32::to_le_bytes).as_flattened());
        }
        self.group.lds.truncate(program.lds_bytes as usize);
        (self.group.barrier, self.group.executed) = (Barrier { members: count as u32, ..Barrier::default() }, 0);
        (self.reporter.workgroup, self.arrivals) = (id, [0; 2]);
        self.races.iter_mut().for_each(|races| races.start_workgroup(count));
    }

    fn take_turn(&mut self, slot: &mut Slot) -> Result {
        match slot.wave.status {
            Status::Ended => return Ok(()),
            Status::AtBarrier if !self.group.barrier.lets_through(&slot.wave) => return Ok(()),
            Status::AtBarrier => {
                let number = slot.wave.barriers_awaited;
                slot.clock.iter_mut().for_each(|clock| clock.wait_until(self.arrivals[number as usize % 2]));
                self.races.iter_mut().for_each(|races| races.pass_barrier(slot.wave.index, number));
            }
            Status::Running | Status::Sleeping => {}
        }
        slot.wave.status = Status::Running;
        let limit = self.program.instruction_limit;
        if self.group.executed >= limit {
            self.group.findings.instruction = slot.wave.pc;
            let waiting = match self.group.barrier.arrived {
                0 => String::new(),
                arrived => format!(", while {arrived} of its waves wait for this one at a barrier"),
            };
            return Err(Trap::new(format!("the workgroup reached the instruction limit of {limit}{waiting}")));
        }
        let end = limit.min(self.group.executed + TURN);
        if slot.clock.is_some() || self.races.is_some() || self.trace.is_some() {
            self.execute::<true>(slot, end)
        } else {
            self.execute::<false>(slot, end)
        }
    }

    /// Executes instructions until the wave stops or the workgroup has executed `end` of them.
    #[inline(never)]
    fn execute<const IS_OBSERVED: bool>(&mut self, slot: &mut Slot, end: u64) -> Result {
        let (machine, mut previous) = (self.machine, None);
        self.group.traffic.is_logging = self.races.is_some() || slot.monitor.counters.is_filling_lds();
        let goes_on = |wave: &Wave, group: &Workgroup| wave.status == Status::Running && group.executed < end;
        while goes_on(&slot.wave, &self.group) {
            let Slot { wave, monitor, .. } = slot;
            self.group.findings.instruction = wave.pc;
            let mut id = self.code.fetch(wave, previous, &mut self.group.findings)?;
            let (signalled, exec) = (wave.barriers_signalled, wave.exec());
            let (steps, group) = (&self.code.steps[..], &mut self.group);
            let (mut step, mut counted) = (&steps[id as usize], 0);
            // Steps are numbered as they are first reached, so straight code is mostly a run of them.
            let mut following = steps[id as usize + 1..].iter();
            loop {
                monitor.admit(&machine, steps, id, step, &mut group.findings)?;
                wave.pc += u64::from(step.size);
                if step.needs_notice {
                    group.traffic.is_logging |= step.fills_lds;
                    // A warning shows the calls that led to it, and those may be about to change.
                    collect_warnings(&self.reporter, wave, &mut group.findings, &mut self.warnings);
                }
                (step.action)(wave, group)?;
                group.executed += 1;
                counted += u64::from(step.is_counted);
                if IS_OBSERVED {
                    break;
                }
                if step.effect != Effect::None {
                    account(group, monitor, step, 0)?;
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
                self.observe(slot, id, signalled, exec)?;
            }
        }
        Ok(())
    }

    /// Shows an instruction that has executed to the cycle model, the search for races and the trace.
    fn observe(&mut self, slot: &mut Slot, id: u32, signalled_before: u64, exec: u64) -> Result {
        let Slot { wave, monitor, clock, .. } = slot;
        let step = &self.code.steps[id as usize];
        let (footprint, effect) = (&step.footprint, step.effect);
        let has_jumped = wave.pc != footprint.address + u64::from(step.size);
        let done_at = clock.as_mut().map_or(0, |clock| clock.advance(footprint, &step.cost, effect, has_jumped));
        if let Some(trace) = &mut self.trace {
            self.reporter.trace(trace, wave, footprint, exec)?;
        }
        if let (Some(races), Effect::Issue(queue) | Effect::IssueFlat(queue)) = (&mut self.races, effect) {
            if footprint.is_cache_control() {
                races.invalidate_caches(wave.index);
            }
            let is_coherent = is_coherent_load(&self.machine, step);
            let queue = if footprint.info.class == Class::Flat && !self.group.traffic.reached_memory {
                Queue::Lds
            } else {
                queue
            };
            let issuer = Issuer {
                wave: wave.index,
                instruction: footprint.address,
                queue,
                is_coherent,
                is_load_to_lds: step.fills_lds,
                is_compare_and_swap: footprint.inst.op.atomic().is_some_and(Atomic::is_compare_and_swap),
                counters: &monitor.counters,
            };
            races.check(&issuer, &self.group.traffic.accesses, &mut self.group.findings)?;
        }
        if let Some(races) = self.races.as_mut().filter(|_| footprint.info.is(Traits::BRANCH)) {
            races.branch(wave.index, &monitor.counters);
        }
        let resumes_at = account(&mut self.group, monitor, step, done_at)?;
        self.group.traffic.is_logging = self.races.is_some() || monitor.counters.is_filling_lds();
        clock.iter_mut().for_each(|clock| clock.wait_until(resumes_at));
        if wave.barriers_signalled != signalled_before || wave.status == Status::Ended {
            let number = signalled_before + 1;
            let arrival = &mut self.arrivals[number as usize % 2];
            *arrival = clock.as_ref().map_or(0, |clock| clock.now.max(*arrival));
            self.races
                .iter_mut()
                .for_each(|races| races.arrive(wave.index, number, footprint.address, &monitor.counters));
        }
        Ok(())
    }
}

#[inline(never)]
fn collect_warnings(reporter: &Reporter, wave: &Wave, findings: &mut Findings, warnings: &mut Vec<Warning>) {
    for (address, trap) in findings.fresh.drain(..) {
        warnings.extend(reporter.warning(wave, address, trap));
    }
}

/// Updates the wave's counters, and returns the modelled cycle at which a wait ends.
fn account(group: &mut Workgroup, monitor: &mut Monitor, step: &Step, done_at: u64) -> Result<u64> {
    let (counters, traffic) = (&mut monitor.counters, &mut group.traffic);
    match step.effect {
        Effect::None => {}
        Effect::Wait(counts) => return Ok(counters.wait(counts)),
        effect => {
            if counters.is_filling_lds() && !step.fills_lds {
                counters.check_lds(&traffic.accesses, &mut group.findings)?;
            }
            counters.issue(&step.footprint, effect, traffic, done_at);
            traffic.accesses.clear();
        }
    }
    Ok(0)
}

/// Whether a load has the cache bits of an atomic one: glc, sc0 or sc1, or a scope beyond the compute unit.
fn is_coherent_load(machine: &Machine, step: &Step) -> bool {
    let bits = match machine.architecture().caches.coherence {
        Coherence::BypassL1 | Coherence::BypassL0AndL1 { .. } => cache_bits::GLC,
        Coherence::ScopeBits => cache_bits::SC0 | cache_bits::SC1,
        Coherence::ScopeField => cache_bits::SCOPE_SYS,
    };
    step.footprint.info.is(Traits::LOAD) && step.footprint.inst.mods.cache & bits != 0
}
