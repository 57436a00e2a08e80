//! Decides which dwords of one bank are in registers at each point, in one walk over the blocks in layout order.
//!
//! | where | module | what it decides |
//! | --- | --- | --- |
//! | a block's start | [`entries`] | What is in registers there, from the predecessors that have been walked. |
//! | an instruction | [`instructions`] | What to load for it, and what leaves to make room. |
//! | edges, after the walk | [`edges`] | The code that takes each predecessor's end to its successor's start. |
//!
//! Throughout, a live dword is in a register, or saved, or both, and at most `capacity` are in registers. A dword never
//! changes in SSA form, so once it is saved it can leave its register again without another store.

mod edges;
mod entries;
mod instructions;
mod next_use;

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Isa};

use self::next_use::NextUse;
use super::steps::{Cell, Step, Steps};
use crate::regalloc::file::{Dword, DwordMap};
use crate::regalloc::graph::{Graph, loop_end};
use crate::regalloc::limits::Limits;
use crate::regalloc::liveness::Liveness;
use crate::regalloc::rules::part;
use crate::regalloc::webs::Webs;
use crate::virt::{Function, Inst, Opcode, Operand, VReg};
use crate::{Block, Error};

/// Where a live dword is. It is in one place at least.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Presence {
    in_register: bool,
    /// Its cell holds it, or it has a recipe.
    saved: bool,
}

/// The presence of all that is live at a block's start or end, as a range of [`Walk::snapshots`].
type Snapshot = Range<usize>;

/// What the walk knows of a dword. A stamp is one more than the point or block that it names, so zero means none.
#[derive(Clone, Copy, Default)]
struct State {
    presence: Presence,
    /// Its index in [`Walk::residents`].
    resident_index: u32,
    /// The last instruction that needed it in a register.
    needed_stamp: u32,
    /// Its next use, and the block in which that was looked up.
    next_use: u64,
    next_use_stamp: u32,
}

struct Walk<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    isa: Isa,
    limits: &'a Limits,
    webs: &'a Webs,
    block_starts: &'a [u32],
    bank: Bank,
    /// How many registers of the bank may hold values.
    capacity: u32,
    /// For each block, by how many registers it would overflow at most if nothing were spilled. For a header, its loop.
    excess: Vec<u32>,
    next_use: NextUse,

    block: Block,
    point: u32,
    states: DwordMap<State>,
    /// The dwords that are in registers.
    residents: Vec<Dword>,
    /// [`Liveness::dead`], with the sources that leave right after their instruction.
    dead: Vec<u32>,

    /// For each block, what is where at its start if paths meet there, and at its end.
    entries: Vec<Snapshot>,
    exits: Vec<Snapshot>,
    snapshots: Vec<(Dword, Presence)>,
    /// The snapshot that the registers are still as in, between blocks.
    current: Snapshot,
    /// The registers whose phis are dropped: each predecessor fills their cells instead.
    phis_in_memory: Vec<bool>,
    steps: Steps,
}

/// The function's code with the saves and loads that make `bank` fit. Fails if one instruction alone does not.
pub(super) fn decide(
    function: &Function,
    liveness: &Liveness,
    limits: &Limits,
    webs: &Webs,
    block_starts: &[u32],
    bank: Bank,
) -> Result<Steps, Error> {
    let capacity = limits.end[bank as usize] - limits.reserved.count_below(bank, limits.end[bank as usize]);
    let mut walk = Walk {
        function,
        liveness,
        isa: Isa::new(function.context.subtarget),
        limits,
        webs,
        block_starts,
        bank,
        capacity,
        excess: liveness.blocks.iter().map(|block| block.demand[bank as usize].saturating_sub(capacity)).collect(),
        next_use: NextUse::new(function, liveness, block_starts, bank),
        block: Block(0),
        point: 0,
        states: DwordMap::new(function, State::default()),
        residents: Vec::new(),
        dead: liveness.dead.clone(),
        entries: vec![0..0; function.blocks.len()],
        exits: vec![0..0; function.blocks.len()],
        snapshots: Vec::new(),
        current: 0..0,
        phis_in_memory: vec![false; function.vregs.len()],
        steps: Steps::new(function),
    };
    walk.add_excess_of_constraints();
    walk.spread_excess_to_headers();
    for block in function.blocks.keys() {
        walk.walk_block(block)?;
    }
    walk.connect_blocks();
    Ok(walk.steps)
}

/// The walk as a whole.
impl Walk<'_> {
    /// A call or the like leaves fewer registers than the capacity, so a block may overflow by more there.
    fn add_excess_of_constraints(&mut self) {
        for site in &self.liveness.sites {
            let room = self.capacity_at(&self.function.blocks[site.block].insts[site.index]);
            let excess = &mut self.excess[site.block.index()];
            *excess = site.demand[self.bank as usize].saturating_sub(room).max(*excess);
        }
    }

    /// Gives each loop's header the greatest excess in the loop.
    fn spread_excess_to_headers(&mut self) {
        // The header and last block of each loop around the block, outermost first.
        let mut open_loops: Vec<(Block, Block)> = Vec::new();
        for block in self.function.blocks.keys() {
            open_loops.extend(loop_end(self.function, block).map(|last| (block, last)));
            let mut excess = self.excess[block.index()];
            // Only the innermost loop hears of it now. That tells the next one out when it ends.
            while let Some(&(header, last)) = open_loops.last() {
                excess = excess.max(self.excess[header.index()]);
                self.excess[header.index()] = excess;
                if last > block {
                    break;
                }
                open_loops.pop();
            }
        }
    }

    fn walk_block(&mut self, block: Block) -> Result<(), Error> {
        let function = self.function;
        let data = &function.blocks[block];
        (self.block, self.point) = (block, self.block_starts[block.index()]);
        self.next_use.enter(function, self.block_starts, block);
        // A block that is not on the bank's graph names none of its registers.
        let on_graph = self.graph().has(data);
        if on_graph {
            self.enter_block();
        }
        for (inst, index) in data.insts.iter().zip(0..) {
            match inst.opcode {
                Opcode::Phi if self.is_phi_in_memory(function.defs(inst)[0]) => {}
                Opcode::Phi => self.push(Step::Keep(index)),
                _ if on_graph => self.fit_instruction(inst, index)?,
                _ => self.push(Step::Keep(index)),
            }
            self.point += 2;
        }
        if on_graph {
            self.leave_block();
        }
        Ok(())
    }
}

/// Questions about operands and dwords.
impl Walk<'_> {
    fn graph(&self) -> Graph {
        Graph::of(self.bank)
    }

    /// The dwords of an operand that `mask` selects, if it is of the bank.
    fn dwords_among(&self, operand: Operand, mask: u32) -> impl Iterator<Item = Dword> + use<> {
        let (reg, all) =
            part(operand).filter(|&(reg, _)| self.function.vregs[reg].bank == self.bank).unwrap_or((VReg(0), 0));
        Dword::all(reg, all & mask)
    }

    /// The dwords of an operand, if it is of the bank.
    fn dwords(&self, operand: Operand) -> impl Iterator<Item = Dword> + use<> {
        self.dwords_among(operand, u32::MAX)
    }

    /// The dwords of a phi's result that something reads, if it is of the bank.
    fn live_results(&self, phi: &Inst) -> impl Iterator<Item = Dword> + use<> {
        let position = phi.def_range().start;
        self.dwords_among(self.function.operands[position], !self.liveness.dead[position])
    }

    fn is_phi_in_memory(&self, result: Operand) -> bool {
        result.vreg().is_some_and(|reg| self.phis_in_memory[reg.index()])
    }

    fn in_register(&self, dword: Dword) -> bool {
        self.states[dword].presence.in_register
    }

    fn is_saved(&self, dword: Dword) -> bool {
        self.states[dword].presence.saved
    }

    fn has_recipe(&self, dword: Dword) -> bool {
        self.steps.recipes[dword].is_some()
    }

    /// Where a dword is saved: at its offset in the area of its web.
    fn cell(&self, dword: Dword) -> Cell {
        let (root, offset) = self.webs.find(dword.reg());
        Cell { area: root.0, offset: offset + dword.index() }
    }

    /// The registers that are left at an instruction besides those that its constraints name.
    fn capacity_at(&self, inst: &Inst) -> u32 {
        let taken = self.limits.taken_at(self.function, self.liveness, inst);
        let end = self.limits.end[self.bank as usize];
        end - taken.count_below(self.bank, end)
    }

    /// How good it is to have a dword out of the registers until `next_use`. The paper goes by distance alone. Here it
    /// counts for more the less code it takes: a saved dword needs no store, and one with a recipe no load either.
    fn eviction_gain(&self, dword: Dword, saved: bool, next_use: u64) -> u64 {
        let cheapness = match (self.has_recipe(dword), saved) {
            (true, _) => 8,
            (false, true) => 2,
            (false, false) => 1,
        };
        next_use.saturating_sub(self.point.into()) * cheapness
    }
}

/// Changes to where dwords are.
impl Walk<'_> {
    fn push(&mut self, step: Step) {
        self.steps.blocks[self.block.index()].push((step, self.point));
    }

    /// Counts a dword as in a register. It writes no code.
    fn admit(&mut self, dword: Dword) {
        let state = &mut self.states[dword];
        state.presence.in_register = true;
        state.resident_index = self.residents.len() as u32;
        self.residents.push(dword);
    }

    /// Frees a dword's register, if it has one. It writes no code.
    fn dismiss(&mut self, dword: Dword) {
        let state = &mut self.states[dword];
        if std::mem::take(&mut state.presence.in_register) {
            let index = state.resident_index;
            self.residents.swap_remove(index as usize);
            if let Some(&moved) = self.residents.get(index as usize) {
                self.states[moved].resident_index = index;
            }
        }
    }

    /// Stores a dword unless it is saved already.
    fn save(&mut self, dword: Dword) {
        if !std::mem::replace(&mut self.states[dword].presence.saved, true) {
            self.push(Step::Save(dword, self.cell(dword)));
        }
    }

    /// Makes a dword again if it has a recipe, and else loads it from `cell`.
    fn restore(&mut self, dword: Dword, cell: Cell) {
        self.push(if self.has_recipe(dword) { Step::Remake(dword) } else { Step::Load(dword, cell) });
    }

    /// Empties the registers, and gives the dwords of a snapshot the presence that they had, for looking at. They do
    /// not become residents, so [`Self::close_snapshot`] has to follow.
    fn open_snapshot(&mut self, snapshot: Snapshot) {
        for dword in self.residents.drain(..) {
            self.states[dword].presence.in_register = false;
        }
        for &(dword, presence) in &self.snapshots[snapshot] {
            self.states[dword].presence = presence;
        }
    }

    fn close_snapshot(&mut self, snapshot: Snapshot) {
        for &(dword, _) in &self.snapshots[snapshot] {
            self.states[dword].presence.in_register = false;
        }
    }
}
