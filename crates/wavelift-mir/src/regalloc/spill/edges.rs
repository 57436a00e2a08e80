//! Decides what is in registers where paths meet, and makes each predecessor agree.

use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};

use super::next_use::LOOP_EXIT;
use super::steps::{Cell, Recipe, Step};
use super::walk::{Presence, Walk};
use crate::Block;
use crate::regalloc::file::{Content, Dword};
use crate::regalloc::graph::{Graph, loop_end};
use crate::regalloc::live_set::Live;
use crate::regalloc::rules::width;
use crate::virt::Operand;

/// Something that may be in registers as a block starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Candidate {
    /// By its index in the block's snapshot.
    LiveIn(usize),
    /// By its index among the block's instructions. All of its result is in registers, or none.
    Phi(usize),
}

impl Walk<'_> {
    fn graph(&self) -> Graph {
        Graph::of(self.bank)
    }

    /// Gives each loop's header the greatest excess in the loop.
    pub(super) fn spread_excess(&mut self) {
        let mut open: Vec<(Block, Block)> = Vec::new();
        for block in self.function.blocks.keys() {
            open.extend(loop_end(self.function, block).map(|last| (block, last)));
            let mut excess = self.excess[block.index()];
            while let Some(&(header, last)) = open.last() {
                excess = excess.max(self.excess[header.index()]);
                self.excess[header.index()] = excess;
                if last > block {
                    break;
                }
                open.pop();
            }
        }
    }

    fn live_dwords(&self, set: &[Live]) -> Vec<Dword> {
        let of_bank = set.iter().filter(|live| self.function.vregs[live.reg].bank == self.bank);
        of_bank.flat_map(|live| Dword::all(live.reg, live.mask)).collect()
    }

    /// Sets the presence of the dwords of a snapshot, with no register taken yet.
    fn recall(&mut self, snapshot: Range<usize>) {
        self.residents.drain(..).for_each(|dword| self.states[dword].presence.in_register = false);
        self.snapshots[snapshot].iter().for_each(|&(dword, presence)| self.states[dword].presence = presence);
    }

    /// Makes `live` all that is live, each with the presence that it has.
    fn keep_only(&mut self, snapshot: Range<usize>, live: &[Dword]) {
        self.recall(snapshot.clone());
        let resident: Vec<Dword> = live.iter().copied().filter(|&it| self.states[it].presence.in_register).collect();
        self.forget(snapshot);
        resident.into_iter().for_each(|dword| self.admit(dword));
    }

    fn forget(&mut self, snapshot: Range<usize>) {
        self.snapshots[snapshot].iter().for_each(|&(dword, _)| self.states[dword].presence.in_register = false);
    }

    /// Whether the current block only passes on what its one predecessor has.
    fn passes_through(&self) -> Option<Block> {
        let (data, graph) = (&self.function.blocks[self.block], self.graph());
        let &[pred] = graph.preds(data) else { return None };
        let sets = [pred, self.block].map(|block| self.liveness.blocks[block.index()].live_out[graph as usize]);
        (data.insts.is_empty() && sets[0] == sets[1]).then_some(pred)
    }

    pub(super) fn leave(&mut self) {
        self.exits[self.block.index()] = if let Some(pred) = self.passes_through() {
            self.exits[pred.index()].clone()
        } else {
            let start = self.snapshots.len();
            let live = self.live_dwords(self.liveness.live_out(self.block, self.graph()));
            self.snapshots.extend(live.into_iter().map(|dword| (dword, self.states[dword].presence)));
            start..self.snapshots.len()
        };
    }

    pub(super) fn enter(&mut self) {
        if self.passes_through().is_some() {
            return;
        }
        let (function, block, graph) = (self.function, self.block, self.graph());
        let data = &function.blocks[block];
        let live = self.live_dwords(self.liveness.live_in(block, graph));
        let preds = graph.preds(data);
        if preds.len() < 2 {
            return self.keep_only(preds.first().map_or(0..0, |pred| self.exits[pred.index()].clone()), &live);
        }
        let phis: Vec<usize> = (0..data.insts.len())
            .take_while(|&index| data.insts[index].opcode == crate::virt::Opcode::Phi)
            .filter(|&index| self.dwords(function.defs(&data.insts[index])[0], u32::MAX).next().is_some())
            .collect();

        // For each live dword: whether it is in a register after any and all predecessors, and saved after all.
        let mut seen = vec![(false, true, true); live.len()];
        let mut fed_from_registers = vec![false; phis.len()];
        for (index, pred) in preds.iter().enumerate().filter(|&(_, &pred)| pred < block) {
            self.recall(self.exits[pred.index()].clone());
            for (&dword, (any, all, saved)) in live.iter().zip(&mut seen) {
                let presence = self.states[dword].presence;
                (*any, *all, *saved) =
                    (*any | presence.in_register, *all & presence.in_register, *saved & presence.saved);
            }
            for (&phi, fed) in phis.iter().zip(&mut fed_from_registers) {
                *fed |= self
                    .dwords(function.uses(&data.insts[phi])[index], u32::MAX)
                    .all(|dword| self.states[dword].presence.in_register || self.steps.recipes[dword].is_some());
            }
            self.forget(self.exits[pred.index()].clone());
        }

        let is_header = preds.last().is_some_and(|&latch| latch >= block);
        let mut candidates = Vec::new();
        let (mut total, mut unused_in_loop) = (live.len() as u32, 0);
        for (index, (&dword, &(any, all, _))) in live.iter().zip(&seen).enumerate() {
            let next_use = self.next_use.after(dword, self.point);
            let needed_soon = next_use < LOOP_EXIT && data.loop_depth > 0;
            unused_in_loop += u32::from(!needed_soon);
            if all || needed_soon && (any || is_header) {
                candidates.push((self.benefit(dword, true, next_use), Candidate::LiveIn(index)));
            }
        }
        for (&phi, fed) in phis.iter().zip(fed_from_registers) {
            let inst = &data.insts[phi];
            let result = function.defs(inst)[0];
            let live = self.dwords(result, !self.liveness.dead[inst.def_range().start]);
            let benefit = live.map(|dword| self.benefit(dword, false, self.next_use.after(dword, self.point))).min();
            candidates.extend(benefit.filter(|_| fed || is_header).map(|benefit| (benefit, Candidate::Phi(phi))));
            total += width(result);
            result.vreg().inspect(|reg| self.phis_in_memory[reg.index()] = true);
        }
        candidates.sort_unstable();

        // What a loop has no room for leaves before it. If that is more than it never reads, values come and go in
        // it, and those that it does not change are saved once, beforehand.
        let excess = if is_header { self.excess[block.index()] } else { 0 };
        let mut room = self.capacity.min(total.saturating_sub(excess));
        let start = self.snapshots.len();
        self.snapshots.extend(live.iter().map(|&dword| (dword, Presence { in_register: false, saved: true })));
        for (_, candidate) in candidates {
            match candidate {
                Candidate::LiveIn(index) if room > 0 => {
                    room -= 1;
                    self.snapshots[start + index].1 =
                        Presence { in_register: true, saved: seen[index].2 || excess > unused_in_loop };
                }
                Candidate::Phi(phi) => {
                    if let Operand::Virtual { reg, dwords, .. } = function.defs(&data.insts[phi])[0]
                        && let Some(left) = room.checked_sub(dwords.into())
                    {
                        (room, self.phis_in_memory[reg.index()]) = (left, false);
                    }
                }
                Candidate::LiveIn(_) => {}
            }
        }
        self.entries[block.index()] = start..self.snapshots.len();
        self.keep_only(start..self.snapshots.len(), &live);
        for inst in phis.into_iter().map(|phi| &data.insts[phi]) {
            for dword in self.dwords(function.defs(inst)[0], !self.liveness.dead[inst.def_range().start]) {
                let saved = self.phis_in_memory[dword.reg().index()];
                self.states[dword].presence = Presence { in_register: false, saved };
                if !saved {
                    self.admit(dword);
                }
            }
        }
    }

    pub(super) fn connect_blocks(&mut self) {
        for (succ, data) in self.function.blocks.iter() {
            let preds = self.graph().preds(data);
            for (index, &pred) in preds.iter().enumerate().filter(|_| preds.len() > 1) {
                (self.block, self.point) = (pred, self.block_starts[pred.index() + 1]);
                self.connect(succ, index);
            }
        }
    }

    /// Ends the current block with what its successor needs: all stores first, so that the loads find room.
    fn connect(&mut self, succ: Block, pred_index: usize) {
        let function = self.function;
        let exit = self.exits[self.block.index()].clone();
        self.recall(exit.clone());
        let mut wanted = Vec::new();
        for index in self.entries[succ.index()].clone() {
            let (dword, presence) = self.snapshots[index];
            if presence.saved {
                self.save(dword);
            }
            wanted.extend(presence.in_register.then_some(dword));
        }
        let mut stores: Vec<(Content, Cell)> = Vec::new();
        for (phi, result) in self.graph().phis(function, succ) {
            let source = function.uses(phi)[pred_index];
            if !result.vreg().is_some_and(|reg| self.phis_in_memory[reg.index()]) {
                wanted.extend(self.dwords(source, u32::MAX));
                continue;
            }
            for dword in self.dwords(result, !self.liveness.dead[phi.def_range().start]) {
                let (content, cell) = (Content::of(source, dword.index()), self.cell(dword));
                let is_there =
                    |it| self.cell(it) == cell && self.states[it].presence.saved && self.steps.recipes[it].is_none();
                if !matches!(content, Content::Virtual(source) if is_there(source)) {
                    stores.push((content, cell));
                }
            }
        }
        let elsewhere =
            if stores.is_empty() { FxHashMap::default() } else { self.store_phis(&stores, &wanted, exit.clone()) };
        for dword in wanted {
            if !std::mem::replace(&mut self.states[dword].presence.in_register, true) {
                self.restore(dword, elsewhere.get(&dword).copied().unwrap_or(self.cell(dword)));
            }
        }
        self.forget(exit);
    }

    /// Fills the cells of phis, all at once. Returns the dwords that it put in cells other than their own meanwhile.
    fn store_phis(
        &mut self,
        stores: &[(Content, Cell)],
        wanted: &[Dword],
        exit: Range<usize>,
    ) -> FxHashMap<Dword, Cell> {
        let mut elsewhere = FxHashMap::default();
        let temporary = |walk: &mut Self, elsewhere: &mut FxHashMap<Dword, Cell>, dword| {
            let cell = Cell { area: walk.steps.web_areas + elsewhere.len() as u32, offset: 0 };
            walk.steps.areas = walk.steps.areas.max(cell.area + 1);
            elsewhere.insert(dword, cell);
            cell
        };
        let stored =
            stores.iter().filter_map(|&(content, _)| if let Content::Virtual(it) = content { Some(it) } else { None });
        let read: Vec<Dword> = stored.chain(wanted.iter().copied()).collect();
        let overwritten: FxHashSet<Cell> = stores.iter().map(|&(_, cell)| cell).collect();
        let in_register = |walk: &Self, dword: Dword| walk.states[dword].presence.in_register;
        let is_endangered = |walk: &Self, dword: Dword| {
            !in_register(walk, dword) && walk.steps.recipes[dword].is_none() && overwritten.contains(&walk.cell(dword))
        };

        // Whatever does not come from a register needs one to pass through.
        let needs_register = read.iter().any(|&dword| is_endangered(self, dword))
            || stores.iter().any(|&(content, _)| !matches!(content, Content::Virtual(it) if in_register(self, it)));
        let resident = self.snapshots[exit].iter().filter(|(_, presence)| presence.in_register).count() as u32;
        if let Some(&dword) =
            read.iter().find(|&&it| needs_register && resident >= self.capacity && in_register(self, it))
        {
            if self.steps.recipes[dword].is_none() {
                let cell = temporary(self, &mut elsewhere, dword);
                self.push(Step::Save(dword, cell));
            }
            self.states[dword].presence.in_register = false;
        }
        for &dword in &read {
            if is_endangered(self, dword) && !elsewhere.contains_key(&dword) {
                let to = temporary(self, &mut elsewhere, dword);
                self.push(Step::Move { from: self.cell(dword), to });
            }
        }
        for &(content, to) in stores {
            self.push(match content {
                Content::Virtual(dword) if in_register(self, dword) => Step::Save(dword, to),
                Content::Virtual(dword) => match self.steps.recipes[dword] {
                    Some(recipe) => Step::Fill(recipe, to),
                    None => Step::Move { from: elsewhere.get(&dword).copied().unwrap_or(self.cell(dword)), to },
                },
                other => Step::Fill(Recipe::of(other).unwrap_or(Recipe::Undefined), to),
            });
        }
        elsewhere
    }
}
