//! Holds the recent instructions of a wave on GFX9 against [`RULES`].

use std::cell::Cell;

use wavelift_isa::{MatrixPipeline, Op};
use wavelift_target::architecture::CheckedWaitStates;

use super::footprint::Footprint;
use super::wait_rules::{RULES, moves_agpr};
use crate::check_table::Check;
use crate::findings::Findings;
use crate::machine::Machine;
use crate::row::lanes_of;
use crate::trap::{Result, Trap};

/// Further than any rule reaches.
const HORIZON: u32 = 32;
/// As far as any rule reaches.
const REACH: u32 = {
    let (mut reach, mut index) = (0, 0);
    while index < RULES.len() {
        reach = if RULES[index].reach > reach { RULES[index].reach } else { reach };
        index += 1;
    }
    reach as u32
};
const _: () = assert!(RULES.len() <= u64::BITS as usize);

/// The rules that an instruction can begin and end, a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Roles {
    first: u64,
    second: u64,
    states: u32,
}

impl Roles {
    pub fn of(machine: &Machine, footprint: &Footprint) -> Self {
        let states = match footprint.inst.op {
            Op::S_NOP => 1 + (footprint.inst.mods.imm as u32 & 15),
            _ => 1,
        };
        let mut roles = Self { first: 0, second: 0, states };
        let Some(distances) = &machine.emulation().wait_states else { return roles };
        for (index, rule) in RULES.iter().enumerate().filter(|(_, rule)| (rule.on)(distances)) {
            roles.first |= u64::from((rule.first)(footprint)) << index;
            roles.second |= u64::from((rule.second)(footprint)) << index;
        }
        roles
    }
}

/// The recent instructions of a wave.
#[derive(Default)]
pub struct History {
    /// A step, the rules that it begins, and the time just after it.
    ring: [(u32, u64, u64); HORIZON as usize],
    count: usize,
    now: u64,
    /// The rules that instructions began in this span of [`HORIZON`] wait states, and in the one before.
    begun: [u64; 2],
    /// The wait states since the last step that did not follow the one before it in number.
    straight: u32,
}

impl History {
    /// A step that is reached straight from beyond every rule always has the same history. `is_cleared` remembers that it
    /// broke no rule with that.
    #[inline(always)]
    pub fn advance(
        &mut self,
        distances: &CheckedWaitStates,
        steps: &[impl AsRef<Footprint>],
        (id, next): (u32, &Footprint),
        roles: Roles,
        is_cleared: &Cell<bool>,
        findings: &mut Findings,
    ) -> Result {
        let candidates = (self.begun[0] | self.begun[1]) & roles.second;
        let follows = self.ring[self.count % self.ring.len()].0.wrapping_add(1) == id;
        let straight = if follows { self.straight } else { 0 };
        if candidates != 0 && !(straight >= REACH && is_cleared.get()) {
            let is_clear = self.look_back(distances, steps, next, candidates, findings)?;
            is_cleared.set(is_cleared.get() || is_clear && straight >= REACH);
        }
        self.straight = REACH.min(straight + roles.states);
        let after = self.now + u64::from(roles.states);
        if after / u64::from(HORIZON) != self.now / u64::from(HORIZON) {
            self.begun = [0, self.begun[0]];
        }
        self.now = after;
        self.begun[0] |= roles.first;
        self.count += 1;
        self.ring[self.count % self.ring.len()] = (id, roles.first, after);
        Ok(())
    }

    /// Says whether `second` breaks no rule.
    #[inline(never)]
    fn look_back(
        &self,
        distances: &CheckedWaitStates,
        steps: &[impl AsRef<Footprint>],
        second: &Footprint,
        candidates: u64,
        findings: &mut Findings,
    ) -> Result<bool> {
        /// For each distance, the rules that reach further.
        const LIVE: [u64; HORIZON as usize] = {
            let (mut live, mut index) = ([0; HORIZON as usize], 0);
            while index < RULES.len() * HORIZON as usize {
                let (rule, distance) = (index / HORIZON as usize, index % HORIZON as usize);
                live[distance] |= ((distance < RULES[rule].reach as usize) as u64) << rule;
                index += 1;
            }
            live
        };
        let mut is_clear = true;
        for back in 0..self.count.min(self.ring.len()) {
            let (id, begun, time) = self.ring[(self.count - back) % self.ring.len()];
            let distance = self.now - time;
            let live = LIVE.get(distance as usize).map_or(0, |live| live & candidates);
            if live == 0 {
                break;
            }
            for rule in lanes_of(live & begun).map(|index| &RULES[index]) {
                let first = steps[id as usize].as_ref();
                let needed = (rule.needed)(distances, first, second);
                if u64::from(needed) > distance {
                    is_clear = false;
                    // LLVM counts on a jump to another function taking longer than any hazard lasts.
                    let check = if self.has_call(steps, back) {
                        Check::HazardAcrossCall
                    } else if rule.check == Check::WaitStates
                        && first.mfma.is_none()
                        && needed == 2
                        && self.queues_behind_mfma(steps, back, second)
                    {
                        Check::HazardAcrossMfma
                    } else {
                        rule.check
                    };
                    findings.report(check, || {
                        let message =
                            format!("missing wait states: {}, which needs {needed} and has {distance}", rule.what);
                        Trap::new(message).against(first.address)
                    })?;
                }
            }
        }
        Ok(is_clear & self.look_past_matrix_unit(distances, steps, second, findings)?)
    }

    /// A VALU result has no interlock with a memory instruction if all that stands between them is an f64 MFMA on CDNA 2,
    /// or a move of an AGPR on CDNA 1.
    fn look_past_matrix_unit(
        &self,
        distances: &CheckedWaitStates,
        steps: &[impl AsRef<Footprint>],
        memory: &Footprint,
        findings: &mut Findings,
    ) -> Result<bool> {
        let recent = |back: usize| steps[self.ring[(self.count - back) % self.ring.len()].0 as usize].as_ref();
        if self.count < 2 || !memory.is_vector_memory_or_lds() {
            return Ok(true);
        }
        let between = match recent(0).mfma {
            Some(mfma) if distances.across_double_product && mfma.pipeline == MatrixPipeline::Dgemm => "an f64 MFMA",
            None if distances.has_matrix_file && moves_agpr(recent(0)) => "a move of an AGPR",
            _ => return Ok(true),
        };
        if !(recent(1).is_valu() && recent(1).writes.vectors().meets(&memory.sources)) {
            return Ok(true);
        }
        let message =
            format!("missing wait states: memory reads a VALU result across {between}, which needs 2 and has 1");
        findings.report(Check::WaitStates, || Trap::new(message).against(recent(1).address)).map(|()| false)
    }

    /// Whether `second` is an MFMA that must wait for one among the last `count` instructions. That keeps their pipeline for
    /// two passes or more, though the manuals count it as one wait state. rocBLAS relies on this.
    fn queues_behind_mfma(&self, steps: &[impl AsRef<Footprint>], count: usize, second: &Footprint) -> bool {
        let ids = (0..count).map(|back| self.ring[(self.count - back) % self.ring.len()].0);
        let mut between = ids.filter_map(|id| steps[id as usize].as_ref().mfma);
        second.mfma.is_some_and(|second| between.any(|mfma| mfma.pipeline == second.pipeline))
    }

    /// Whether one of the last `count` instructions is a call or a return.
    fn has_call(&self, steps: &[impl AsRef<Footprint>], count: usize) -> bool {
        let mut ids = (0..count).map(|back| self.ring[(self.count - back) % self.ring.len()].0);
        ids.any(|id| steps[id as usize].as_ref().leaves_function())
    }
}
