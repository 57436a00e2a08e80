//! Ends each predecessor of a join with the saves and loads that give the join the start that it chose.
//!
//! No edge is critical, so that code runs only on the way to the join. All stores come first, so that the loads find
//! room.
//!
//! The phis that live in memory make a parallel copy between cells. Most need nothing, because a phi shares its cells
//! with the sources in its web. But a store may overwrite a cell that is still to be read. Here both are in memory, `x`
//! in cell X and `y` in cell Y, and the latch exchanges them:
//!
//! ```text
//! header:  x = phi(.., y)        latch:  Move Y -> T0     what would be overwritten is set aside,
//!          y = phi(.., x)                Move X -> T1
//!                                        Move T0 -> X     and then the order of the stores is free
//!                                        Move T1 -> Y
//! ```

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Snapshot, Walk};
use crate::Block;
use crate::regalloc::file::{Content, Dword};
use crate::regalloc::spill::steps::{Cell, Recipe, Step};

/// What a join asks of one predecessor, besides that certain dwords be saved.
#[derive(Default)]
struct Requests {
    /// The dwords that it expects in registers.
    in_registers: Vec<Dword>,
    /// What to put in the cells of its phis in memory.
    stores: Vec<(Content, Cell)>,
}

/// The dwords that lie in a temporary cell for the length of an edge.
type SetAside = FxHashMap<Dword, Cell>;

impl Walk<'_> {
    pub(super) fn connect_blocks(&mut self) {
        for (join, data) in self.function.blocks.iter() {
            let preds = self.graph().preds(data);
            if preds.len() < 2 {
                continue;
            }
            for (pred_index, &pred) in preds.iter().enumerate() {
                (self.block, self.point) = (pred, self.block_starts[pred.index() + 1]);
                self.connect(join, pred_index);
            }
        }
    }

    /// Ends the current block, which is the join's predecessor with this index.
    fn connect(&mut self, join: Block, pred_index: usize) {
        let exit = self.exits[self.block.index()].clone();
        self.open_snapshot(exit.clone());
        let mut requests = Requests::default();
        self.save_live_dwords(join, &mut requests);
        self.request_phi_sources(join, pred_index, &mut requests);
        let mut set_aside = SetAside::default();
        if !requests.stores.is_empty() {
            self.store_phis(&requests, exit.clone(), &mut set_aside);
        }
        for dword in requests.in_registers {
            if !std::mem::replace(&mut self.states[dword].presence.in_register, true) {
                self.restore(dword, self.current_cell(dword, &set_aside));
            }
        }
        self.close_snapshot(exit);
    }

    /// Saves what the join takes to be saved, and notes what it takes to be in registers.
    fn save_live_dwords(&mut self, join: Block, requests: &mut Requests) {
        for index in self.entries[join.index()].clone() {
            let (dword, expected) = self.snapshots[index];
            if expected.saved {
                self.save(dword);
            }
            if expected.in_register {
                requests.in_registers.push(dword);
            }
        }
    }

    fn request_phi_sources(&self, join: Block, pred_index: usize, requests: &mut Requests) {
        for (phi, result) in self.graph().phis(self.function, join) {
            let source = self.function.uses(phi)[pred_index];
            if !self.is_phi_in_memory(result) {
                requests.in_registers.extend(self.dwords(source));
                continue;
            }
            for dword in self.live_results(phi) {
                let (content, cell) = (Content::of(source, dword.index()), self.cell(dword));
                if !self.lies_in(content, cell) {
                    requests.stores.push((content, cell));
                }
            }
        }
    }

    /// Whether a cell holds this already. A dword with a recipe counts as saved, but was never stored.
    fn lies_in(&self, content: Content, cell: Cell) -> bool {
        let Content::Virtual(dword) = content else { return false };
        self.cell(dword) == cell && self.is_saved(dword) && !self.has_recipe(dword)
    }

    /// Fills the cells of phis as if all at once.
    fn store_phis(&mut self, requests: &Requests, exit: Snapshot, set_aside: &mut SetAside) {
        let stored = requests.stores.iter().filter_map(|&(content, _)| virtual_dword(content));
        let still_read: Vec<Dword> = stored.chain(requests.in_registers.iter().copied()).collect();
        let overwritten: FxHashSet<Cell> = requests.stores.iter().map(|&(_, cell)| cell).collect();

        // Whatever does not come from a register needs one to pass through.
        let is_from_register = |content| virtual_dword(content).is_some_and(|dword| self.in_register(dword));
        let needs_register = still_read.iter().any(|&dword| self.would_be_lost(dword, &overwritten))
            || !requests.stores.iter().all(|&(content, _)| is_from_register(content));
        if needs_register && self.is_full(exit) {
            self.free_a_register(&still_read, set_aside);
        }
        for &dword in &still_read {
            if self.would_be_lost(dword, &overwritten) && !set_aside.contains_key(&dword) {
                let to = self.temporary_cell(dword, set_aside);
                self.push(Step::Move { from: self.cell(dword), to });
            }
        }
        for &(content, to) in &requests.stores {
            self.push(self.store_step(content, to, set_aside));
        }
    }

    /// Whether all that is left of a dword is in one of these cells.
    fn would_be_lost(&self, dword: Dword, overwritten: &FxHashSet<Cell>) -> bool {
        !self.in_register(dword) && !self.has_recipe(dword) && overwritten.contains(&self.cell(dword))
    }

    fn is_full(&self, snapshot: Snapshot) -> bool {
        let residents = self.snapshots[snapshot].iter().filter(|(_, presence)| presence.in_register);
        residents.count() as u32 >= self.capacity
    }

    /// Takes one of the dwords that are still read out of its register. If none is in one, all registers are free.
    fn free_a_register(&mut self, still_read: &[Dword], set_aside: &mut SetAside) {
        let Some(&dword) = still_read.iter().find(|&&dword| self.in_register(dword)) else { return };
        if !self.has_recipe(dword) {
            // Its own cell may be one that a phi is about to take over.
            let cell = self.temporary_cell(dword, set_aside);
            self.push(Step::Save(dword, cell));
        }
        self.states[dword].presence.in_register = false;
    }

    /// Sets a cell aside for a dword. All edges use the same ones.
    fn temporary_cell(&mut self, dword: Dword, set_aside: &mut SetAside) -> Cell {
        let cell = Cell { area: self.steps.web_areas + set_aside.len() as u32, offset: 0 };
        self.steps.areas = self.steps.areas.max(cell.area + 1);
        set_aside.insert(dword, cell);
        cell
    }

    fn current_cell(&self, dword: Dword, set_aside: &SetAside) -> Cell {
        set_aside.get(&dword).copied().unwrap_or(self.cell(dword))
    }

    /// The cheapest way to get something into a cell.
    fn store_step(&self, content: Content, to: Cell, set_aside: &SetAside) -> Step {
        let Content::Virtual(dword) = content else {
            return Step::Fill(Recipe::of(content).unwrap_or(Recipe::Undefined), to);
        };
        if self.in_register(dword) {
            Step::Save(dword, to)
        } else if let Some(recipe) = self.steps.recipes[dword] {
            Step::Fill(recipe, to)
        } else {
            Step::Move { from: self.current_cell(dword, set_aside), to }
        }
    }
}

fn virtual_dword(content: Content) -> Option<Dword> {
    if let Content::Virtual(dword) = content { Some(dword) } else { None }
}
