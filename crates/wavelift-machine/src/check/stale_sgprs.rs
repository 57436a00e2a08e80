//! SGPRs that the VALU has read may keep their old value for a while after they are written.
//!
//! One kind of VALU (GFX12's) caches the aligned pair around any SGPR source, as LLVM's `AMDGPUWaitSGPRHazards`
//! describes. The other (GFX11's) caches only the lane masks of wave64, until it reads another scalar.

use wavelift_isa::{Class, Depctr, Op, Operand, Reg, Traits, Type};
use wavelift_target::Features;

use super::dependencies::{missing_wait, waits_for};
use super::footprint::{Footprint, RegSet, register_name};
use crate::check_table::Check;
use crate::findings::Findings;
use crate::machine::Machine;
use crate::trap::Result;

/// The SGPRs, VCC and the TTMPs, as bits of [`RegSet::scalars`].
const SGPRS: u128 = (1 << Reg::M0.0) - 1;
const VCC: u128 = 3 << Reg::VCC_LO.0;

/// One unit's writes to cached registers since the last wait.
struct Writes {
    stale: u128,
    /// Those that are cached only as the other half of a pair.
    of_pair: u128,
    /// Those that a global, flat or scratch instruction has followed.
    before_flat: u128,
    /// Those that a call wrote, or that another function cached.
    across_call: u128,
    writers: [u64; 128],
}

impl Default for Writes {
    fn default() -> Self {
        Self { stale: 0, of_pair: 0, before_flat: 0, across_call: 0, writers: [0; 128] }
    }
}

#[derive(Default)]
pub struct StaleSgprs {
    /// The registers that the VALU has read.
    cached: u128,
    /// Of lane masks, those that it read before the last call or return.
    cached_elsewhere: u128,
    by_salu: Writes,
    by_valu: Writes,
    /// How many `ds_nop`s in a row there have been, and the address just after them.
    ds_nops: (usize, u64),
}

impl StaleSgprs {
    /// Whether the machine has either kind of cache.
    pub fn concerns(machine: &Machine) -> bool {
        machine.has(Features::VALU_READ_SGPR_HAZARD)
            || machine.has(Features::VALU_MASK_WRITE_HAZARD) && !machine.subtarget.is_wave32()
    }

    /// Whether an instruction needs [`Self::advance`].
    pub fn minds(machine: &Machine, next: &Footprint) -> bool {
        let touches_sgprs = next.touches.scalars() & SGPRS != 0;
        match next.info.class {
            Class::Valu => touches_sgprs || !machine.has(Features::VALU_READ_SGPR_HAZARD),
            Class::Sopp => touches_sgprs || next.inst.op == Op::S_WAITCNT_DEPCTR,
            Class::Ds => next.inst.op == Op::DS_NOP,
            _ => true,
        }
    }

    pub fn advance(&mut self, machine: &Machine, next: &Footprint, findings: &mut Findings) -> Result {
        let caches_pairs = machine.has(Features::VALU_READ_SGPR_HAZARD);
        match next.info.class {
            Class::Sopp if next.inst.op == Op::S_WAITCNT_DEPCTR => {
                self.by_salu.stale &= if waits_for(next, Depctr::SaSdst) { 0 } else { SGPRS };
                self.by_valu.stale &= if waits_for(next, Depctr::VaSdst) { VCC } else { SGPRS };
                self.by_valu.stale &= if waits_for(next, Depctr::VaVcc) { !VCC } else { SGPRS };
            }
            Class::Salu | Class::Sopp | Class::Valu => {
                let reads = next.reads.scalars() & SGPRS;
                if next.is_valu() {
                    self.note_reads(next, reads, caches_pairs);
                } else {
                    // The SALU waits for the VALU's scalar results by itself.
                    self.by_valu.stale &= if reads & VCC == 0 { SGPRS } else { !VCC };
                    self.by_valu.stale &= if reads & !VCC == 0 { SGPRS } else { VCC };
                }
                if reads & (self.by_salu.stale | self.by_valu.stale) != 0 {
                    self.report(next, reads, caches_pairs, findings)?;
                }
                if !caches_pairs && next.leaves_function() {
                    self.cached_elsewhere = self.cached;
                }
                self.note_writes(next, caches_pairs);
            }
            Class::Ds if caches_pairs && next.inst.op == Op::DS_NOP => self.count_ds_nop(machine, next),
            Class::Ds => {}
            // These wait for every scalar result.
            Class::Smem | Class::Buffer | Class::Tensor => (self.by_salu.stale, self.by_valu.stale) = (0, 0),
            // LLVM does not count on these to do so.
            Class::Flat | Class::Global | Class::Scratch => {
                (self.by_salu.before_flat, self.by_valu.before_flat) = (SGPRS, SGPRS);
            }
        }
        Ok(())
    }

    #[cold]
    fn report(&self, next: &Footprint, reads: u128, caches_pairs: bool, findings: &mut Findings) -> Result {
        let counted =
            [(&self.by_salu, SGPRS, "sa_sdst"), (&self.by_valu, VCC, "va_vcc"), (&self.by_valu, !VCC, "va_sdst")];
        let every_if = |holds: bool| if holds { SGPRS } else { 0 };
        for (writes, registers, counter) in counted {
            // A register falls under the first of these that applies.
            let cases = [
                (Check::HazardAcrossCall, writes.across_call | every_if(next.leaves_function())),
                (Check::StaleSgprInSalu, every_if(caches_pairs && !next.is_valu())),
                (Check::StaleSgprPair, writes.of_pair),
                (Check::StaleSgprAfterFlat, writes.before_flat),
                (Check::StaleSgpr, SGPRS),
            ];
            let mut stale = writes.stale & registers & reads;
            for (check, case) in cases {
                if stale & case != 0 {
                    let reg = Reg((stale & case).trailing_zeros() as u16);
                    findings.report(check, || {
                        let (name, is_of_pair) = (register_name(reg), writes.of_pair >> reg.0 & 1 == 1);
                        let read = if is_of_pair { register_name(Reg(reg.0 ^ 1)) } else { "it".to_owned() };
                        let what = format!("{name} was rewritten after the VALU read {read}; it needs {counter}(0)");
                        missing_wait(&what, writes.writers[usize::from(reg.0)])
                    })?;
                }
                stale &= !case;
            }
        }
        Ok(())
    }

    fn note_writes(&mut self, next: &Footprint, caches_pairs: bool) {
        let written = next.writes.scalars() & if caches_pairs { whole_pairs(self.cached) } else { self.cached };
        if written == 0 {
            return;
        }
        // With pairs, each unit's write needs its own wait, except that the last write of VCC is all that counts.
        let replaced = if caches_pairs { written & VCC } else { written };
        self.by_salu.stale &= !replaced;
        self.by_valu.stale &= !replaced;
        if caches_pairs || !next.is_valu() {
            let writes = if next.is_valu() { &mut self.by_valu } else { &mut self.by_salu };
            let across_call = if next.leaves_function() { written } else { written & self.cached_elsewhere };
            writes.stale |= written;
            writes.of_pair = writes.of_pair & !written | written & !self.cached;
            writes.before_flat &= !written;
            writes.across_call = writes.across_call & !written | across_call;
            writes.writers[written.trailing_zeros() as usize..=written.ilog2() as usize].fill(next.address);
        }
        if !caches_pairs {
            self.cached &= !written;
        }
    }

    fn note_reads(&mut self, next: &Footprint, reads: u128, caches_pairs: bool) {
        let fresh = if caches_pairs {
            reads
        } else if next.info.is(Traits::READS_VCC) {
            VCC
        } else if next.info.src[2].ty == Type::Mask {
            RegSet::of([next.inst.src[2]]).scalars() & SGPRS
        } else {
            0
        };
        let evicts = !caches_pairs && (reads != 0 || next.inst.src.contains(&Operand::Literal));
        self.cached = fresh | if evicts { 0 } else { self.cached };
        self.cached_elsewhere &= !fresh;
    }

    /// A `ds_nop` for every eight lanes empties the cache.
    fn count_ds_nop(&mut self, machine: &Machine, next: &Footprint) {
        const DS_BYTES: u64 = 8;
        let (count, end) = self.ds_nops;
        self.ds_nops = (if end == next.address { count + 1 } else { 1 }, next.address + DS_BYTES);
        if self.ds_nops.0 >= machine.lanes() / 8 {
            (self.cached, self.by_salu.stale, self.by_valu.stale) = (0, 0, 0);
        }
    }
}

/// The registers, with the other of each aligned pair.
fn whole_pairs(registers: u128) -> u128 {
    const LOW_HALVES: u128 = 0x5555_5555_5555_5555_5555_5555_5555_5555;
    registers | (registers & LOW_HALVES) << 1 | registers >> 1 & LOW_HALVES
}
