//! Decides what is in registers at each instruction. When they run out, what is read furthest off leaves.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Isa};

use super::next_use::NextUse;
use super::steps::{Cell, Recipe, Step, Steps};
use crate::regalloc::file::{Content, Dword, DwordMap};
use crate::regalloc::graph::Graph;
use crate::regalloc::limits::Limits;
use crate::regalloc::liveness::Liveness;
use crate::regalloc::rules::{Rules, part, width};
use crate::regalloc::webs::Webs;
use crate::regset::RegSet;
use crate::virt::{Function, Inst, Opcode, Operand};
use crate::{Block, Error};

/// The dwords of a tuple leave together up to this many, which one instruction can store.
const GROUP: u32 = 4;
/// Reloads for up to so many instructions are made at once, into at most this fraction of the registers.
const LOOKAHEAD: usize = 96;
const BATCH_SHARE: usize = 12;

/// Where a live dword is. It is in one place at least.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Presence {
    pub(super) in_register: bool,
    /// Its cell holds it, or it has a recipe.
    pub(super) saved: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct State {
    pub(super) presence: Presence,
    /// Its index in [`Walk::residents`].
    resident: u32,
    /// The last point at which it was a source, plus one.
    read: u32,
    /// Its next use, as it was found in the block before `next_use_block`.
    next_use: u64,
    next_use_block: u32,
}

pub(super) struct Walk<'a> {
    pub(super) function: &'a Function,
    pub(super) liveness: &'a Liveness,
    isa: Isa,
    limits: &'a Limits,
    webs: &'a Webs,
    pub(super) block_starts: &'a [u32],
    pub(super) bank: Bank,
    pub(super) capacity: u32,
    pub(super) next_use: NextUse,
    pub(super) states: DwordMap<State>,
    /// The dwords that are in registers.
    pub(super) residents: Vec<Dword>,
    /// [`Liveness::dead`], with the sources that leave right after their instruction.
    dead: Vec<u32>,
    pub(super) steps: Steps,
    pub(super) block: Block,
    pub(super) point: u32,
    /// The presence of what is live at each block's start and end, as ranges of `snapshots`.
    pub(super) entries: Vec<Range<usize>>,
    pub(super) exits: Vec<Range<usize>>,
    pub(super) snapshots: Vec<(Dword, Presence)>,
    /// For each block, by how many registers it would overflow at most if nothing were spilled.
    pub(super) excess: Vec<u32>,
    /// The registers that phis define in their cells instead.
    pub(super) phis_in_memory: Vec<bool>,
}

pub(super) fn decide(
    function: &Function,
    liveness: &Liveness,
    limits: &Limits,
    webs: &Webs,
    block_starts: &[u32],
    bank: Bank,
) -> Result<Steps, Error> {
    let capacity = limits.usable(bank, limits.end[bank as usize]).len();
    let (blocks, areas) = (function.blocks.len(), function.vregs.len() as u32);
    let mut walk = Walk {
        function,
        liveness,
        isa: Isa::new(function.context.subtarget),
        limits,
        webs,
        block_starts,
        bank,
        capacity,
        next_use: NextUse::new(function, liveness, block_starts, bank),
        states: DwordMap::new(function, State::default()),
        residents: Vec::new(),
        dead: liveness.dead.clone(),
        steps: Steps { blocks: vec![Vec::new(); blocks], recipes: recipes(function), web_areas: areas, areas },
        block: Block(0),
        point: 0,
        entries: vec![0..0; blocks],
        exits: vec![0..0; blocks],
        snapshots: Vec::new(),
        excess: liveness.blocks.iter().map(|block| block.demand[bank as usize].saturating_sub(capacity)).collect(),
        phis_in_memory: vec![false; function.vregs.len()],
    };
    for site in &liveness.sites {
        let room = walk.capacity_at(&function.blocks[site.block].insts[site.index]);
        let excess = &mut walk.excess[site.block.index()];
        *excess = site.demand[bank as usize].saturating_sub(room).max(*excess);
    }
    walk.spread_excess();
    for (block, data) in function.blocks.iter() {
        (walk.block, walk.point) = (block, block_starts[block.index()]);
        walk.next_use.enter(function, block_starts, block);
        let on_graph = Graph::of(bank).has(data);
        if on_graph {
            walk.enter();
        }
        for (inst, index) in data.insts.iter().zip(0..) {
            match function.defs(inst).first().and_then(|def| def.vreg()) {
                Some(reg) if inst.opcode == Opcode::Phi && walk.phis_in_memory[reg.index()] => {}
                _ if inst.opcode == Opcode::Phi || !on_graph => walk.push(Step::Keep(index)),
                _ => walk.instruction(inst, index)?,
            }
            walk.point += 2;
        }
        if on_graph {
            walk.leave();
        }
    }
    walk.connect_blocks();
    Ok(walk.steps)
}

fn recipes(function: &Function) -> DwordMap<Option<Recipe>> {
    let mut recipes = DwordMap::new(function, None);
    for inst in function.blocks.values().flat_map(|block| &block.insts) {
        match (inst.opcode, function.defs(inst), function.uses(inst)) {
            (Opcode::Collect, &[Operand::Virtual { reg, first, .. }], sources) => {
                for (content, index) in Content::joined(sources).zip(u32::from(first)..) {
                    recipes[Dword::new(reg, index)] = match content {
                        Content::Virtual(source) => recipes[source].filter(|it| !matches!(it, Recipe::SlotAddress(..))),
                        _ => Recipe::of(content),
                    };
                }
            }
            (Opcode::SlotAddress, &[Operand::Virtual { reg, .. }], &[Operand::Slot(slot)]) => {
                recipes[Dword::new(reg, 0)] = Some(Recipe::SlotAddress(slot, inst.mods.imm));
            }
            _ => {}
        }
    }
    recipes
}

impl Walk<'_> {
    pub(super) fn push(&mut self, step: Step) {
        self.steps.blocks[self.block.index()].push((step, self.point));
    }

    pub(super) fn cell(&self, dword: Dword) -> Cell {
        let (root, offset) = self.webs.find(dword.reg());
        Cell { area: root.0, offset: offset + dword.index() }
    }

    /// The dwords of an operand that `mask` selects, if it is of the bank.
    pub(super) fn dwords(&self, operand: Operand, mask: u32) -> impl Iterator<Item = Dword> + use<> {
        let part = part(operand).filter(|&(reg, _)| self.function.vregs[reg].bank == self.bank);
        part.into_iter().flat_map(move |(reg, all)| Dword::all(reg, all & mask))
    }

    /// The registers that are left at an instruction besides those that its constraints name.
    fn capacity_at(&self, inst: &Inst) -> u32 {
        let taken = self.limits.taken_at(self.function, self.liveness, inst);
        (RegSet::below(self.limits.end[self.bank as usize]) - taken[self.bank]).len()
    }

    pub(super) fn admit(&mut self, dword: Dword) {
        let state = &mut self.states[dword];
        (state.presence.in_register, state.resident) = (true, self.residents.len() as u32);
        self.residents.push(dword);
    }

    pub(super) fn dismiss(&mut self, dword: Dword) {
        let state = &mut self.states[dword];
        if std::mem::take(&mut state.presence.in_register) {
            let index = state.resident;
            self.residents.swap_remove(index as usize);
            self.residents.get(index as usize).inspect(|&&moved| self.states[moved].resident = index);
        }
    }

    pub(super) fn save(&mut self, dword: Dword) {
        if !std::mem::replace(&mut self.states[dword].presence.saved, true) {
            self.push(Step::Save(dword, self.cell(dword)));
        }
    }

    pub(super) fn restore(&mut self, dword: Dword, cell: Cell) {
        self.push(if self.steps.recipes[dword].is_some() { Step::Remake(dword) } else { Step::Load(dword, cell) });
    }

    fn instruction(&mut self, inst: &Inst, index: u32) -> Result<(), Error> {
        let (function, bank) = (self.function, self.bank);
        let mut missing = Vec::new();
        for dword in function
            .uses(inst)
            .iter()
            .flat_map(|&source| self.dwords(source, u32::MAX))
            .collect::<smallvec::SmallVec<[_; 16]>>()
        {
            let state = &mut self.states[dword];
            if std::mem::replace(&mut state.read, self.point + 1) != self.point + 1 && !state.presence.in_register {
                missing.push(dword);
            }
        }
        if bank == Bank::Vector && !missing.is_empty() {
            self.add_upcoming(index, &mut missing);
        }
        while let Some(excess @ 1..) = ((self.residents.len() + missing.len()) as u32).checked_sub(self.capacity) {
            if !self.evict(inst, false) {
                return Err(self.limits.exceeded(inst.origin, bank, excess));
            }
        }
        for dword in missing {
            self.restore(dword, self.cell(dword));
            self.admit(dword);
        }
        for position in inst.use_range() {
            self.dwords(function.operands[position], self.dead[position]).for_each(|dword| self.dismiss(dword));
        }

        let written = function.defs(inst).iter().map(|&def| self.dwords(def, u32::MAX).count() as u32).sum::<u32>();
        loop {
            let rules = Rules::new(function, self.isa, inst, &self.dead);
            let room = if rules.constraints.is_some() { self.capacity_at(inst) } else { self.capacity };
            let surviving = self.residents.len() as u32;
            let needed = surviving + rules.demand(function, inst, &self.dead)[bank as usize];
            let excess = needed.saturating_sub(room).max((surviving + written).saturating_sub(self.capacity));
            if excess == 0 {
                break;
            }
            // That a source leaves afterwards seldom helps, unless it is passed to a call.
            if !(self.evict(inst, rules.constraints.is_some()) || self.evict(inst, true)) {
                return Err(self.limits.exceeded(inst.origin, bank, excess));
            }
        }
        self.push(Step::Keep(index));
        for position in inst.def_range() {
            for dword in self.dwords(function.operands[position], !self.dead[position]) {
                self.states[dword].presence.saved = self.steps.recipes[dword].is_some();
                self.admit(dword);
            }
        }
        Ok(())
    }

    /// Adds the dwords that the next few instructions will miss, so that one wait serves all their reloads.
    fn add_upcoming(&mut self, index: u32, missing: &mut Vec<Dword>) {
        let function = self.function;
        let insts = &function.blocks[self.block].insts[index as usize..];
        let most = self.capacity as usize / BATCH_SHARE;
        if function.uses(&insts[0]).iter().map(|&source| width(source)).sum::<u32>() > self.capacity / 2 {
            return;
        }
        let upcoming =
            insts.iter().take(LOOKAHEAD).take_while(|inst| matches!(inst.opcode, Opcode::Machine(_) | Opcode::Collect));
        for &source in upcoming.skip(1).flat_map(|inst| function.uses(inst)) {
            for dword in self.dwords(source, u32::MAX) {
                let state = &mut self.states[dword];
                let is_in_memory =
                    state.presence.saved && !state.presence.in_register && self.steps.recipes[dword].is_none();
                if missing.len() >= most {
                    return;
                } else if is_in_memory && std::mem::replace(&mut state.read, self.point + 1) != self.point + 1 {
                    missing.push(dword);
                }
            }
        }
    }

    fn cached_next_use(&mut self, dword: Dword) -> u64 {
        let state = &mut self.states[dword];
        if state.next_use_block != self.block.0 + 1 || state.next_use <= self.point.into() {
            (state.next_use, state.next_use_block) = (self.next_use.after(dword, self.point + 1), self.block.0 + 1);
        }
        state.next_use
    }

    /// How good it is to have a dword out of the registers until `next_use`: the cheaper that is, the better.
    pub(super) fn benefit(&self, dword: Dword, saved: bool, next_use: u64) -> u64 {
        let factor = if self.steps.recipes[dword].is_some() { 8 } else { 1 + u64::from(saved) };
        next_use.saturating_sub(self.point.into()) * factor
    }

    /// Takes some dwords out of the registers, perhaps `sources` of the instruction. Returns whether there were any.
    fn evict(&mut self, inst: &Inst, sources: bool) -> bool {
        let mut best = None;
        for index in 0..self.residents.len() {
            let dword = self.residents[index];
            if sources || self.states[dword].read != self.point + 1 {
                let next_use = self.cached_next_use(dword);
                best = best.max(Some((self.benefit(dword, self.states[dword].presence.saved, next_use), dword)));
            }
        }
        let Some((_, chosen)) = best else { return false };
        let (reg, next_use) = (chosen.reg(), self.states[chosen].next_use);
        let first = chosen.index() / GROUP * GROUP;
        for index in first..(first + GROUP).min(self.function.vregs[reg].dwords.into()) {
            let dword = Dword::new(reg, index);
            let is_source = self.states[dword].read == self.point + 1;
            if self.states[dword].presence.in_register
                && (sources || !is_source)
                && self.cached_next_use(dword) == next_use
            {
                self.save(dword);
                self.dismiss(dword);
                for position in inst.use_range().filter(|_| is_source) {
                    let read = part(self.function.operands[position]).filter(|&(source, _)| source == reg);
                    self.dead[position] |= read.map_or(0, |(_, mask)| mask & 1 << index);
                }
            }
        }
        true
    }
}
