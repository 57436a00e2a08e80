//! RDNA's hazards: dependencies that hardware misses unless `s_waitcnt_depctr` or another instruction intervenes.

use wavelift_isa::{Class, Depctr, Op, Operand, Reg, Traits, Type};
use wavelift_target::{Features, Generation};

use super::footprint::{Footprint, RegSet, register_name};
use crate::operand::{Machine, is_vector};
use crate::step::Step;
use crate::trap::{Result, Trap};

/// The SGPRs, VCC and the TTMPs, as bits of [`RegSet::scalars`].
const SGPRS: u128 = (1 << Reg::M0.0) - 1;
const VCC: u128 = 3 << Reg::VCC_LO.0;
const WINDOW: usize = 8;

fn missing(what: String, first: u64) -> Result {
    Err(Trap::new(format!("missing dependency wait: {what}")).against(first))
}

fn waits_for(footprint: &Footprint, counter: Depctr) -> bool {
    footprint.inst.op == Op::S_WAITCNT_DEPCTR && counter.get(footprint.inst.mods.imm as u16) == 0
}

/// The last few VALU instructions, which may still be in the pipeline.
#[derive(Default)]
pub struct VectorPipeline {
    /// Steps, by their position among the wave's VALU instructions.
    recent: [u32; WINDOW],
    count: usize,
    /// The VALU instructions before this position have written their results.
    drained: usize,
    /// How many VALU instructions there had been just after the last transcendental, and at the last SALU write of EXEC.
    after_transcendental: Option<usize>,
    at_exec_write: Option<usize>,
    /// A `v_cmpx` that no other VALU instruction has followed.
    last_cmpx: Option<u64>,
    last_wmma: Option<u32>,
}

impl VectorPipeline {
    #[inline(always)]
    pub fn advance(&mut self, machine: &Machine, steps: &[Step], id: u32, next: &Footprint) -> Result {
        if !next.is_valu() {
            // Memory instructions wait for the VALU by themselves. LLVM counts on calls and returns taking long enough.
            if next.is_vector_memory_or_lds() || waits_for(next, Depctr::VaVdst) || next.leaves_function() {
                (self.drained, self.after_transcendental, self.at_exec_write) = (self.count, None, None);
            } else if next.writes_exec() && !machine.subtarget.is_wave32() && machine.generation() == Generation::Gfx11
            {
                self.at_exec_write = Some(self.count);
            }
            return Ok(());
        }
        if self.after_transcendental.is_some()
            || self.at_exec_write.is_some()
            || self.last_wmma.is_some()
            || self.last_cmpx.is_some()
        {
            self.check(steps, next)?;
        }
        self.recent[self.count % WINDOW] = id;
        self.count += 1;
        if next.info.is(Traits::TRANSCENDENTAL | Traits::WMMA) || next.writes_exec() {
            if next.info.is(Traits::TRANSCENDENTAL) && machine.has(Features::VALU_TRANS_USE_HAZARD) {
                self.after_transcendental = Some(self.count);
            }
            self.last_wmma = next.info.is(Traits::WMMA).then_some(id);
            self.last_cmpx =
                (next.writes_exec() && machine.has(Features::VCMPX_PERMLANE_HAZARD)).then_some(next.address);
        }
        Ok(())
    }

    /// The instructions still in the pipeline, the latest first.
    fn in_flight<'a>(&self, steps: &'a [Step]) -> impl Iterator<Item = &'a Footprint> {
        (self.drained..self.count)
            .rev()
            .take(WINDOW)
            .map(|position| &steps[self.recent[position % WINDOW] as usize].footprint)
    }

    fn check(&mut self, steps: &[Step], next: &Footprint) -> Result {
        if let Some(first) = self.last_wmma.take().map(|id| &steps[id as usize].footprint)
            && next.info.is(Traits::WMMA)
        {
            let operands = if next.info.is(Traits::SPARSE) { 3 } else { 2 };
            let shared = first.writes & RegSet::of(next.inst.src.into_iter().take(operands));
            if !shared.is_empty() {
                let what =
                    format!("a WMMA multiplies {}, the result of the one before; it needs a v_nop", shared.name());
                return missing(what, first.address);
            }
        }
        // The sequencer drops `v_nop`, so that does not separate these two.
        if let Some(first) = self.last_cmpx.take_if(|_| next.inst.op != Op::V_NOP)
            && next.is_permlane()
        {
            return missing("v_permlane follows v_cmpx; it needs another VALU instruction between".to_owned(), first);
        }
        self.after_transcendental.take_if(|position| self.count - *position > 5);
        if self.after_transcendental.is_some() {
            let transcendentals = self.in_flight(steps).take(6).filter(|first| first.info.is(Traits::TRANSCENDENTAL));
            if let Some(first) = transcendentals.take(2).find(|first| next.consumes(first)) {
                let name = (first.writes & next.sources).name();
                return missing(format!("{name} is a transcendental result; it needs va_vdst(0)"), first.address);
            }
        }
        self.at_exec_write.take_if(|position| self.count - *position >= WINDOW);
        self.at_exec_write.map_or(Ok(()), |position| self.check_partial_forwarding(steps, next, self.count - position))
    }

    /// In wave64, two sources that were written just before and just after a change of EXEC are not both forwarded.
    fn check_partial_forwarding(&self, steps: &[Step], next: &Footprint, since_exec_write: usize) -> Result {
        let sources = (0..next.inst.src.len()).filter(|&source| is_vector(next.inst.src[source]));
        let writers = sources
            .filter_map(|source| self.in_flight(steps).enumerate().find(|(_, first)| next.consumes_as(source, first)));
        let (after, before): (Vec<_>, Vec<_>) = writers.partition(|&(age, _)| age < since_exec_write);
        match (after.iter().map(|&(age, _)| age).min(), before.iter().min_by_key(|&&(age, _)| age)) {
            (Some(later), Some(&(earlier, first))) if later <= 4 && earlier - later <= 3 => missing(
                "two sources were written on either side of a change of EXEC; it needs va_vdst(0)".to_owned(),
                first.address,
            ),
            _ => Ok(()),
        }
    }
}

/// SGPRs that the VALU has read may keep their old value there for a while after they are written.
///
/// On GFX12 that goes for any SGPR source. On GFX11 it goes for the lane masks of wave64, until the VALU reads
/// another scalar.
pub struct ScalarForwarding {
    cached: u128,
    /// Cached registers that the SALU, and that the VALU, has written since the last wait.
    stale: [u128; 2],
    writers: [u64; 128],
}

impl Default for ScalarForwarding {
    fn default() -> Self {
        Self { cached: 0, stale: [0; 2], writers: [0; 128] }
    }
}

impl ScalarForwarding {
    #[inline(always)]
    pub fn advance(&mut self, machine: &Machine, next: &Footprint) -> Result {
        let is_unconcerned =
            next.is_valu() && next.touches.scalars() & SGPRS == 0 && machine.generation() == Generation::Gfx12;
        if is_unconcerned { Ok(()) } else { self.track(machine, next) }
    }

    fn track(&mut self, machine: &Machine, next: &Footprint) -> Result {
        let is_gfx12 = machine.generation() == Generation::Gfx12;
        match next.info.class {
            // LLVM guards neither a return address, nor GFX11's hazard from one function into another.
            _ if next.leaves_function() => self.cached &= if is_gfx12 { SGPRS } else { 0 },
            Class::Sopp if next.inst.op == Op::S_WAITCNT_DEPCTR => {
                let [by_salu, by_valu] = &mut self.stale;
                *by_salu &= if waits_for(next, Depctr::SaSdst) { 0 } else { SGPRS };
                *by_valu &= if waits_for(next, Depctr::VaSdst) { VCC } else { SGPRS };
                *by_valu &= if waits_for(next, Depctr::VaVcc) { !VCC } else { SGPRS };
            }
            Class::Salu | Class::Sopp | Class::Valu => {
                let reads = next.reads.scalars() & SGPRS;
                self.check_reads(next, reads, is_gfx12)?;
                if next.is_valu() {
                    self.note_reads(next, reads, is_gfx12);
                }
                self.note_writes(next, is_gfx12);
            }
            Class::Ds => {}
            // These wait for every scalar result.
            Class::Smem | Class::Flat | Class::Global | Class::Scratch | Class::Buffer => self.stale = [0; 2],
        }
        Ok(())
    }

    fn check_reads(&mut self, next: &Footprint, reads: u128, is_gfx12: bool) -> Result {
        let [by_salu, by_valu] = &mut self.stale;
        if !next.is_valu() {
            // The SALU waits for the VALU's scalar results by itself.
            *by_valu &= if reads & VCC == 0 { SGPRS } else { !VCC } & if reads & !VCC == 0 { SGPRS } else { VCC };
            // Exempt: on GFX12, LLVM leaves SALU reads unguarded in and after inline assembly, and of VCC where paths join.
            if is_gfx12 {
                return Ok(());
            }
        }
        let exposed = [(*by_salu, "sa_sdst"), (*by_valu & VCC, "va_vcc"), (*by_valu, "va_sdst")];
        let Some((stale, counter)) = exposed.into_iter().find(|(stale, _)| stale & reads != 0) else { return Ok(()) };
        let reg = Reg((stale & reads).trailing_zeros() as u16);
        let what = format!("{} was rewritten after the VALU read it; it needs {counter}(0)", register_name(reg));
        missing(what, self.writers[usize::from(reg.0)])
    }

    fn note_writes(&mut self, next: &Footprint, is_gfx12: bool) {
        let writes = next.writes.scalars() & self.cached;
        if writes == 0 {
            return;
        }
        self.stale = self.stale.map(|stale| stale & !writes);
        if is_gfx12 || !next.is_valu() {
            self.stale[usize::from(next.is_valu())] |= writes;
            self.writers[writes.trailing_zeros() as usize..=writes.ilog2() as usize].fill(next.address);
        }
        if !is_gfx12 {
            self.cached &= !writes;
        }
    }

    fn note_reads(&mut self, next: &Footprint, reads: u128, is_gfx12: bool) {
        let fresh = if is_gfx12 {
            // Exempt: the other register of the pair, which LLVM leaves unguarded when inline assembly writes it.
            reads
        } else if next.info.is(Traits::READS_VCC) {
            VCC
        } else if next.info.src[2].ty == Type::Mask {
            RegSet::of([next.inst.src[2]]).scalars() & SGPRS
        } else {
            0
        };
        let evicts = !is_gfx12 && (reads != 0 || next.inst.src.contains(&Operand::Literal));
        self.cached = fresh | if evicts { 0 } else { self.cached };
    }
}
