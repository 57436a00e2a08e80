//! RDNA's hazards: dependencies that hardware misses unless `s_waitcnt_depctr` or another instruction intervenes.

use wavelift_isa::{Depctr, Op, Traits};
use wavelift_target::Features;

use super::footprint::{Footprint, RegSet};
use crate::check_table::Check;
use crate::findings::Findings;
use crate::machine::Machine;
use crate::operand::is_vector;
use crate::trap::{Result, Trap};

const WINDOW: usize = 8;

pub fn missing_wait(what: &str, first: u64) -> Trap {
    Trap::new(format!("missing dependency wait: {what}")).against(first)
}

pub fn waits_for(footprint: &Footprint, counter: Depctr) -> bool {
    footprint.inst.op == Op::S_WAITCNT_DEPCTR && counter.get(footprint.inst.mods.imm as u16) == 0
}

fn forwards_partially(machine: &Machine) -> bool {
    machine.has(Features::VALU_PARTIAL_FORWARDING_HAZARD) && !machine.subtarget.is_wave32()
}

/// The last few VALU instructions, which may still be in the pipeline.
#[derive(Default)]
pub struct VectorPipeline {
    /// Steps, by their position among the wave's VALU instructions.
    recent: [u32; WINDOW],
    count: usize,
    /// The VALU instructions before this position have written their results.
    drained: usize,
    /// How many VALU instructions there had been at the last call or return.
    at_call: usize,
    /// How many VALU instructions there had been just after the last transcendental, and at the last SALU write of EXEC.
    after_transcendental: Option<usize>,
    at_exec_write: Option<usize>,
    /// A `v_cmpx` that no other VALU instruction has followed.
    last_cmpx: Option<u64>,
    last_wmma: Option<u32>,
}

impl VectorPipeline {
    /// Whether the machine has any of the hazards that this follows.
    pub fn concerns(machine: &Machine) -> bool {
        let hazards = [Features::VALU_TRANS_USE_HAZARD, Features::VCMPX_PERMLANE_HAZARD, Features::WMMA_RESULT_HAZARD];
        hazards.into_iter().any(|hazard| machine.has(hazard)) || forwards_partially(machine)
    }

    /// Whether an instruction can begin a hazard, or change which check one falls under.
    pub fn minds(next: &Footprint) -> bool {
        next.info.is(Traits::TRANSCENDENTAL | Traits::WMMA) || next.writes_exec() || next.leaves_function()
    }

    /// Whether an instruction waits for the VALU, as memory instructions do by themselves. It needs only [`Self::drain`].
    pub fn is_drained_by(next: &Footprint) -> bool {
        next.is_vector_memory_or_lds() || waits_for(next, Depctr::VaVdst)
    }

    #[inline(always)]
    pub fn drain(&mut self) {
        (self.drained, self.after_transcendental, self.at_exec_write) = (self.count, None, None);
    }

    /// Whether no hazard has begun.
    #[inline(always)]
    pub fn is_calm(&self) -> bool {
        self.after_transcendental.is_none()
            && self.at_exec_write.is_none()
            && self.last_wmma.is_none()
            && self.last_cmpx.is_none()
    }

    /// All that [`Self::advance`] does, while it is calm, for a VALU instruction that it does not mind.
    #[inline(always)]
    pub fn count_valu(&mut self, id: u32) {
        self.recent[self.count % WINDOW] = id;
        self.count += 1;
    }

    pub fn advance(
        &mut self,
        machine: &Machine,
        steps: &[impl AsRef<Footprint>],
        id: u32,
        next: &Footprint,
        findings: &mut Findings,
    ) -> Result {
        if !next.is_valu() {
            if next.leaves_function() {
                self.at_call = self.count;
            } else if next.writes_exec() && forwards_partially(machine) {
                self.at_exec_write = Some(self.count);
            }
            return Ok(());
        }
        if !self.is_calm() {
            self.check(steps, next, findings)?;
        }
        self.count_valu(id);
        if next.info.is(Traits::TRANSCENDENTAL | Traits::WMMA) || next.writes_exec() {
            if next.info.is(Traits::TRANSCENDENTAL) && machine.has(Features::VALU_TRANS_USE_HAZARD) {
                self.after_transcendental = Some(self.count);
            }
            self.last_wmma = (next.info.is(Traits::WMMA) && machine.has(Features::WMMA_RESULT_HAZARD)).then_some(id);
            self.last_cmpx =
                (next.writes_exec() && machine.has(Features::VCMPX_PERMLANE_HAZARD)).then_some(next.address);
        }
        Ok(())
    }

    /// The instructions still in the pipeline, the latest first.
    fn in_flight<'a>(&self, steps: &'a [impl AsRef<Footprint>]) -> impl Iterator<Item = &'a Footprint> {
        (self.drained..self.count)
            .rev()
            .take(WINDOW)
            .map(|position| steps[self.recent[position % WINDOW] as usize].as_ref())
    }

    /// The check for a hazard that began `age` VALU instructions before the last. LLVM counts on calls taking long enough.
    fn unless_across_call(&self, check: Check, age: usize) -> Check {
        if self.count - age <= self.at_call { Check::HazardAcrossCall } else { check }
    }

    fn check(&mut self, steps: &[impl AsRef<Footprint>], next: &Footprint, findings: &mut Findings) -> Result {
        if let Some(first) = self.last_wmma.take().map(|id| steps[id as usize].as_ref())
            && next.info.is(Traits::WMMA)
        {
            let operands = if next.info.is(Traits::SPARSE) { 3 } else { 2 };
            let shared = first.writes & RegSet::of(next.inst.src.into_iter().take(operands));
            if !shared.is_empty() {
                findings.report(Check::DependentWmma, || {
                    let what =
                        format!("a WMMA multiplies {}, the result of the one before; it needs a v_nop", shared.name());
                    missing_wait(&what, first.address)
                })?;
            }
        }
        // The sequencer drops `v_nop`, so that does not separate these two.
        if let Some(first) = self.last_cmpx.take_if(|_| next.inst.op != Op::V_NOP)
            && next.is_permlane()
        {
            let what = "v_permlane follows v_cmpx; it needs another VALU instruction between";
            findings.report(Check::PermlaneAfterCmpx, || missing_wait(what, first))?;
        }
        self.after_transcendental.take_if(|position| self.count - *position > 5);
        if self.after_transcendental.is_some() {
            let recent = self.in_flight(steps).take(6).enumerate();
            let transcendentals = recent.filter(|(_, first)| first.info.is(Traits::TRANSCENDENTAL));
            for (age, first) in transcendentals.take(2).filter(|(_, first)| next.consumes(first)) {
                findings.report(self.unless_across_call(Check::TranscendentalUse, age), || {
                    let name = (first.writes & next.sources).name();
                    missing_wait(&format!("{name} is a transcendental result; it needs va_vdst(0)"), first.address)
                })?;
            }
        }
        self.at_exec_write.take_if(|position| self.count - *position >= WINDOW);
        self.at_exec_write
            .map_or(Ok(()), |position| self.check_partial_forwarding(steps, next, self.count - position, findings))
    }

    /// In wave64, two sources that were written just before and just after a change of EXEC are not both forwarded.
    fn check_partial_forwarding(
        &self,
        steps: &[impl AsRef<Footprint>],
        next: &Footprint,
        since_exec_write: usize,
        findings: &mut Findings,
    ) -> Result {
        let sources = (0..next.inst.src.len()).filter(|&source| is_vector(next.inst.src[source]));
        let writers = sources
            .filter_map(|source| self.in_flight(steps).enumerate().find(|(_, first)| next.consumes_as(source, first)));
        let (after, before): (Vec<_>, Vec<_>) = writers.partition(|&(age, _)| age < since_exec_write);
        match (after.iter().map(|&(age, _)| age).min(), before.iter().min_by_key(|&&(age, _)| age)) {
            (Some(later), Some(&(earlier, first))) if later <= 4 && earlier - later <= 3 => {
                let what = "two sources were written on either side of a change of EXEC; it needs va_vdst(0)";
                findings.report(self.unless_across_call(Check::PartialForwarding, earlier), || {
                    missing_wait(what, first.address)
                })
            }
            _ => Ok(()),
        }
    }
}
