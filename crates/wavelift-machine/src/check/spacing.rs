//! CDNA 5's errata of rare instructions, which need something before or after them.

use wavelift_isa::{Class, Depctr, Op, Reg, Traits};
use wavelift_target::Features;
use wavelift_target::architecture::cache_bits::{SCOPE_DEV, SCOPE_SYS};

use super::counters::{Counters, Effect, Queue};
use super::footprint::Footprint;
use crate::check_table::Check;
use crate::findings::Findings;
use crate::machine::Machine;
use crate::trap::{Result, Trap};

// Hardware registers.
const MODE: i32 = 1;
const STATUS_AND_EXCEPTIONS: [i32; 4] = [2, 4, 17, 18];
const SCRATCH_BASE: [i32; 2] = [20, 21];

/// So many writes of SGPRs push an earlier one out of the forwarding path.
const FORWARDED_WRITES: u8 = 10;
const MOST_TENSOR_TRANSFERS: usize = 11;

#[derive(Default)]
pub struct Spacing {
    previous: Option<u32>,
    /// How many more `v_nop`s it takes until no other vector instruction is under way.
    busy_valu: u8,
    /// How many more writes of SGPRs it takes for s102 and for s103.
    forwarded: [u8; 2],
    has_accessed_memory: bool,
    is_invalidating: bool,
}

fn drains(footprint: &Footprint, counters: &[Depctr]) -> bool {
    footprint.inst.op == Op::S_WAIT_IDLE
        || footprint.inst.op == Op::S_WAITCNT_DEPCTR
            && counters.iter().all(|counter| counter.get(footprint.inst.mods.imm as u16) == 0)
}

fn sets_mode(footprint: &Footprint) -> bool {
    footprint.info.is(Traits::SETS_HWREG) && footprint.inst.mods.imm & 63 == MODE
}

fn controls_l2(footprint: &Footprint, traits: Traits) -> bool {
    footprint.info.is(traits) && footprint.inst.mods.cache & SCOPE_SYS >= SCOPE_DEV
}

/// The errata that depend on how much is outstanding.
pub fn check_outstanding(machine: &Machine, next: &Footprint, counters: &Counters, findings: &mut Findings) -> Result {
    let (erratum, check, message) =
        if next.info.class == Class::Tensor && counters.outstanding(Queue::Tensor) >= MOST_TENSOR_TRANSFERS {
            (Features::NEEDS_TDM_DRAIN, Check::TensorDepth, "a tensor transfer needs tensorcnt(10) before it")
        } else if controls_l2(next, Traits::WRITES_BACK)
            && counters.outstanding(Queue::Load) + counters.outstanding(Queue::Store) > 0
        {
            (Features::CACHE_CONTROL_ORDER_BUG, Check::CacheControlOrder, "a write-back needs a wait before it")
        } else {
            return Ok(());
        };
    if machine.has(erratum) { findings.report(check, || Trap::new(format!("erratum: {message}"))) } else { Ok(()) }
}

impl Spacing {
    pub fn advance(
        &mut self,
        machine: &Machine,
        steps: &[impl AsRef<Footprint>],
        (id, next): (u32, &Footprint),
        effect: Effect,
        findings: &mut Findings,
    ) -> Result {
        let previous = self.previous.replace(id).map(|id| steps[id as usize].as_ref());
        if let Some((erratum, check, message)) = self.broken_rule(previous, next)
            && machine.has(erratum)
        {
            findings.report(check, || Trap::new(format!("erratum: {message}")))?;
        }
        if next.is_valu() {
            self.busy_valu = if next.inst.op == Op::V_NOP { self.busy_valu.saturating_sub(1) } else { 2 };
        }
        let writes_sgpr = matches!(next.info.class, Class::Salu | Class::Valu) && next.writes.scalars() != 0;
        for (left, sgpr) in self.forwarded.iter_mut().zip([102, 103]) {
            *left = match writes_sgpr {
                true if next.writes.contains(Reg::sgpr(sgpr)) => FORWARDED_WRITES,
                false if drains(next, &[Depctr::SaSdst, Depctr::VaSdst]) => 0,
                _ => left.saturating_sub(writes_sgpr.into()),
            };
        }
        self.has_accessed_memory |= next.is_vector_memory();
        self.is_invalidating |= controls_l2(next, Traits::INVALIDATES) && !next.info.is(Traits::WRITES_BACK);
        self.is_invalidating &= !matches!(effect, Effect::Wait([0, ..]));
        Ok(())
    }

    fn broken_rule(&self, previous: Option<&Footprint>, next: &Footprint) -> Option<(Features, Check, &'static str)> {
        use Op::*;
        let (op, follows) = (next.inst.op, |test: &dyn Fn(&Footprint) -> bool| previous.is_some_and(test));
        let register = (op == S_GETREG_B32).then_some(next.inst.mods.imm & 63);
        let reads_base = |half: usize| {
            next.reads.contains(Reg::FLAT_SCRATCH_BASE_LO.plus(half as u16)) || register == Some(SCRATCH_BASE[half])
        };
        let is_arrival = |of: &Footprint| of.inst.op == DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64;
        let parts_accesses = |of: &Footprint| drains(of, &[Depctr::VmVsrc]);
        let is_lookup =
            |of: &Footprint| matches!(of.inst.op, V_PERM_PK16_B4_U4 | V_PERM_PK16_B6_U4 | V_PERM_PK16_B8_U4);

        Some(if op == S_SET_VGPR_MSB && follows(&sets_mode) {
            (
                Features::SETREG_VGPR_MSB_FIXUP,
                Check::MsbsAfterSetreg,
                "s_set_vgpr_msb may be lost directly after a write of MODE",
            )
        } else if sets_mode(next) && self.busy_valu > 0 {
            (
                Features::SETREG_MODE_HAZARD,
                Check::SetregAfterValu,
                "a write of MODE needs two v_nop after the last vector instruction",
            )
        } else if register.is_some_and(|id| STATUS_AND_EXCEPTIONS.contains(&id))
            && !follows(&|wait| drains(wait, &Depctr::ALL))
        {
            (Features::GETREG_IDLE_HAZARD, Check::GetregNotIdle, "a read of this register needs s_wait_alu 0 before it")
        } else if (0..2).any(|half| self.forwarded[half] > 0 && reads_base(half)) {
            (
                Features::SCRATCH_BASE_FORWARDING_HAZARD,
                Check::ScratchBase,
                "the scratch base may be read as what was just written to s102 or s103",
            )
        } else if next.is_vector_memory()
            && !self.has_accessed_memory
            && follows(&|previous| previous.inst.op == S_CLAUSE)
        {
            (
                Features::REQUIRES_INITIAL_UNCLAUSE_VMEM,
                Check::FirstAccessInClause,
                "the wave's first vector memory instruction is in a clause",
            )
        } else if is_arrival(next) && !follows(&parts_accesses) || follows(&is_arrival) && !parts_accesses(next) {
            (
                Features::ASYNC_BARRIER_ARRIVE_BUG,
                Check::AsyncBarrier,
                "an asynchronous arrival needs depctr_vm_vsrc(0) before and after it",
            )
        } else if follows(&is_lookup) && (!next.is_valu() || is_lookup(next)) {
            (Features::PERM_PK16_HAZARD, Check::PermPk16, "a short vector instruction must directly follow v_perm_pk16")
        } else if self.is_invalidating && next.is_vector_memory() {
            (
                Features::CACHE_CONTROL_ORDER_BUG,
                Check::CacheControlOrder,
                "an invalidate needs a wait before the next access",
            )
        } else {
            return None;
        })
    }
}
