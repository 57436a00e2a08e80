//! Makes room for one instruction after another. When registers run out, what is read furthest off leaves.
//!
//! With three registers, of which an addition needs one for each operand:
//!
//! ```text
//! code         steps before it    in registers after it
//! a = ...                         a
//! b = ...                         a b
//! c = ...                         a b c
//! d = b + c    Save(a)            d
//! e = a + d    Load(a)            e
//! ```
//!
//! A store stands where its dword leaves, not at the definition, so a path that has room does not pay for it.

use wavelift_isa::Bank;

use super::Walk;
use crate::Error;
use crate::regalloc::file::Dword;
use crate::regalloc::rules::{Rules, part, width};
use crate::regalloc::spill::steps::Step;
use crate::virt::{Inst, Opcode};

/// The dwords of a tuple leave together up to this many, which one instruction can store.
const GROUP: u32 = 4;
/// Reloads for up to so many instructions are made at once, into at most this fraction of the registers.
const LOOKAHEAD: usize = 96;
const BATCH_SHARE: usize = 12;

/// Which dwords may be evicted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Victims {
    /// Those that the current instruction does not need.
    Bystanders,
    /// Its sources too, which are then saved before it and give up their registers as it reads them.
    Any,
}

impl Walk<'_> {
    /// Adds the block's instruction with this index to the steps, after the saves and loads that it needs.
    pub(super) fn fit_instruction(&mut self, inst: &Inst, index: u32) -> Result<(), Error> {
        let mut missing = self.missing_sources(inst);
        if self.bank == Bank::Vector && !missing.is_empty() {
            self.add_upcoming(index, &mut missing);
        }
        self.load_all(inst, missing)?;
        self.release_dying_sources(inst);
        self.make_room_for_results(inst)?;
        self.push(Step::Keep(index));
        self.admit_results(inst);
        Ok(())
    }

    /// Marks a dword as needed by the current instruction. Returns whether it was not yet.
    fn mark_needed(&mut self, dword: Dword) -> bool {
        let stamp = self.point + 1;
        std::mem::replace(&mut self.states[dword].needed_stamp, stamp) != stamp
    }

    fn is_needed(&self, dword: Dword) -> bool {
        self.states[dword].needed_stamp == self.point + 1
    }

    /// Marks all sources as needed, and lists once each that is in no register.
    fn missing_sources(&mut self, inst: &Inst) -> Vec<Dword> {
        let mut missing = Vec::new();
        for &source in self.function.uses(inst) {
            for dword in self.dwords(source) {
                if self.mark_needed(dword) && !self.in_register(dword) {
                    missing.push(dword);
                }
            }
        }
        missing
    }

    /// Adds the dwords that the next few instructions will miss, so that one wait serves all their reloads.
    fn add_upcoming(&mut self, index: u32, missing: &mut Vec<Dword>) {
        let function = self.function;
        let insts = &function.blocks[self.block].insts[index as usize..];
        // A batch must not take registers that the instruction itself needs.
        let own_dwords: u32 = function.uses(&insts[0]).iter().map(|&source| width(source)).sum();
        if own_dwords > self.capacity / 2 {
            return;
        }
        let batch_size = self.capacity as usize / BATCH_SHARE;
        // Anything else, such as a call, might evict the batch again.
        let is_plain = |inst: &&Inst| matches!(inst.opcode, Opcode::Machine(_) | Opcode::Collect);
        let upcoming = insts.iter().take(LOOKAHEAD).take_while(is_plain).skip(1);
        for &source in upcoming.flat_map(|inst| function.uses(inst)) {
            for dword in self.dwords(source) {
                if missing.len() >= batch_size {
                    return;
                }
                let is_in_memory = self.is_saved(dword) && !self.in_register(dword) && !self.has_recipe(dword);
                if is_in_memory && self.mark_needed(dword) {
                    missing.push(dword);
                }
            }
        }
    }

    /// Brings dwords into registers, after evicting as many others as that takes.
    fn load_all(&mut self, inst: &Inst, missing: Vec<Dword>) -> Result<(), Error> {
        while let Some(excess @ 1..) = ((self.residents.len() + missing.len()) as u32).checked_sub(self.capacity) {
            if !self.evict_best(inst, Victims::Bystanders) {
                return Err(self.limits.exceeded(inst.origin, self.bank, excess));
            }
        }
        for dword in missing {
            self.restore(dword, self.cell(dword));
            self.admit(dword);
        }
        Ok(())
    }

    fn release_dying_sources(&mut self, inst: &Inst) {
        for position in inst.use_range() {
            for dword in self.dwords_among(self.function.operands[position], self.dead[position]) {
                self.dismiss(dword);
            }
        }
    }

    /// Evicts until what outlives the instruction fits beside its demand while it runs, and beside its results after.
    fn make_room_for_results(&mut self, inst: &Inst) -> Result<(), Error> {
        let function = self.function;
        // No demand is above the size of all operands.
        let operands = &function.operands[inst.def_range().start..inst.use_range().end];
        let most: u32 = operands.iter().map(|&operand| width(operand)).sum();
        if self.residents.len() as u32 + most <= self.capacity && inst.opcode.constraints().is_none() {
            return Ok(());
        }
        let written: u32 = function.defs(inst).iter().map(|&def| self.dwords(def).count() as u32).sum();
        loop {
            // Evicting a source changes what dies here, and with that the demand.
            let rules = Rules::new(function, self.isa, inst, &self.dead);
            let demand = rules.demand(function, inst, &self.dead)[self.bank as usize];
            let has_constraints = rules.constraints.is_some();
            let room = if has_constraints { self.capacity_at(inst) } else { self.capacity };
            let surviving = self.residents.len() as u32;
            let excess_during = (surviving + demand).saturating_sub(room);
            let excess_after = (surviving + written).saturating_sub(self.capacity);
            let excess = excess_during.max(excess_after);
            if excess == 0 {
                return Ok(());
            }
            // That a source leaves afterwards seldom helps, unless it is passed to a call.
            let first_choice = if has_constraints { Victims::Any } else { Victims::Bystanders };
            if !(self.evict_best(inst, first_choice) || self.evict_best(inst, Victims::Any)) {
                return Err(self.limits.exceeded(inst.origin, self.bank, excess));
            }
        }
    }

    fn admit_results(&mut self, inst: &Inst) {
        for position in inst.def_range() {
            for dword in self.dwords_among(self.function.operands[position], !self.dead[position]) {
                self.states[dword].presence.saved = self.has_recipe(dword);
                self.admit(dword);
            }
        }
    }

    /// The next use after the current instruction. It holds until it is reached or the block ends.
    fn cached_next_use(&mut self, dword: Dword) -> u64 {
        let (state, stamp) = (&mut self.states[dword], self.block.0 + 1);
        if state.next_use_stamp != stamp || state.next_use <= self.point.into() {
            state.next_use = self.next_use.after(dword, self.point + 1);
            state.next_use_stamp = stamp;
        }
        state.next_use
    }

    fn may_evict(&self, dword: Dword, victims: Victims) -> bool {
        victims == Victims::Any || !self.is_needed(dword)
    }

    /// Evicts the best victim, with those of its group that are next read together with it. Returns whether it found one.
    fn evict_best(&mut self, inst: &Inst, victims: Victims) -> bool {
        let Some(chosen) = self.best_victim(victims) else { return false };
        let (reg, next_use) = (chosen.reg(), self.states[chosen].next_use);
        let group_start = chosen.index() / GROUP * GROUP;
        let group_end = (group_start + GROUP).min(self.function.vregs[reg].dwords.into());
        for dword in (group_start..group_end).map(|index| Dword::new(reg, index)) {
            if self.in_register(dword) && self.may_evict(dword, victims) && self.cached_next_use(dword) == next_use {
                self.evict(inst, dword);
            }
        }
        true
    }

    fn best_victim(&mut self, victims: Victims) -> Option<Dword> {
        let mut best = None;
        for index in 0..self.residents.len() {
            let dword = self.residents[index];
            if self.may_evict(dword, victims) {
                let next_use = self.cached_next_use(dword);
                best = best.max(Some((self.eviction_gain(dword, self.is_saved(dword), next_use), dword)));
            }
        }
        best.map(|(_, dword)| dword)
    }

    fn evict(&mut self, inst: &Inst, dword: Dword) {
        self.save(dword);
        self.dismiss(dword);
        if !self.is_needed(dword) {
            return;
        }
        // As far as registers go, a source that is evicted dies here.
        for position in inst.use_range() {
            if let Some((reg, mask)) = part(self.function.operands[position])
                && reg == dword.reg()
            {
                self.dead[position] |= mask & 1 << dword.index();
            }
        }
    }
}
