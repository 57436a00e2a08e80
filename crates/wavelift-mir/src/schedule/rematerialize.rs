//! Makes values where they are read, rather than keeping them through blocks that are short of registers.
//!
//! An optimizer hoists every invariant out of a loop, whatever that costs in registers. Triton's loops get a hundred
//! addresses that are each one instruction away from the same base:
//!
//! ```text
//! entry:  %a = xor %base, 16              entry:
//!         %b = xor %base, 32       ->
//! loop:   ds_read %a                      loop:   ds_read (xor %base, 16)
//!         ds_read %b                              ds_read (xor %base, 32)
//! ```
//!
//! A value is *remade* in each other block that reads it if its sources are live there anyway, serve many such values, or
//! can be remade too. A read of LDS only ever moves, and not past a write. The cheapest go first, until there is room.
//! Live ranges are taken to be ranges of the layout. That only guides the choice, so it need not be exact.
//!
//! Needs and guarantees: the invariants of [`crate::virt`], in SSA form. Cost: the values times the crowded blocks.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_isa::{Bank, Class, Isa, Traits};

use super::ordering::{Role, role};
use crate::Block;
use crate::regalloc::{frequency, loop_end};
use crate::virt::{Function, Inst, Opcode, Operand, VReg};

/// Functions beyond these are left to the spiller.
const MOST_CROWDED: usize = 512;
const DEEPEST_LOOP: u16 = 8;
/// The most instructions that one value takes to remake, and the most blocks in which that is done.
const LARGEST_TREE: usize = 6;
const MOST_SITES: usize = 8;
/// A source is worth keeping if so many values are made from it.
const WIDELY_SHARED: u32 = 3;

/// The first place in a block that reads a value.
#[derive(Clone, Copy)]
struct Site {
    block: Block,
    /// How many instructions that may change memory stand before it in the layout.
    writes: u32,
}

#[derive(Clone)]
struct Value {
    /// Its definition, if that can be repeated.
    recipe: Option<Inst>,
    home: Site,
    /// Outside its home.
    sites: SmallVec<[Site; 2]>,
    reads_at_home: u32,
    /// How many recipes read it.
    dependents: u32,
    /// The last block in which it is live.
    reach: Block,
    is_remade: bool,
}

/// A choice of values to remake.
pub(super) struct Plan {
    values: Vec<Value>,
    /// For each block, the header and the last block of each loop around it, outermost first.
    loops: Vec<SmallVec<[(Block, Block); 2]>>,
    /// In layout order, the blocks that have too many vector registers, and by how many.
    excess: Vec<(Block, i32)>,
    /// The instructions that it adds, each as often as it is likely to run.
    pub cost: i64,
}

/// What remaking one value involves.
#[derive(Default)]
struct Tree {
    remade: SmallVec<[VReg; LARGEST_TREE]>,
    kept: SmallVec<[VReg; 4]>,
}

impl Plan {
    /// Chooses what frees the `excess` registers of some blocks, or as many as can be.
    pub fn new(function: &Function, excess: Vec<(Block, i32)>) -> Option<Self> {
        let is_of_use = function.blocks.len() > 1 && (1..=MOST_CROWDED).contains(&excess.len());
        if !is_of_use || function.blocks.values().any(|data| data.loop_depth > DEEPEST_LOOP) {
            return None;
        }
        let mut plan = Self { values: Vec::new(), loops: loops_around(function), excess, cost: 0 };
        plan.survey(function)?;
        let is_candidate = |value: &Value| value.recipe.is_some() && !value.sites.is_empty();
        let mut candidates: Vec<VReg> =
            function.vregs.keys().filter(|reg| is_candidate(&plan.values[reg.index()])).collect();
        candidates.sort_by_cached_key(|reg| {
            let value = &plan.values[reg.index()];
            (added_runs(function, value, &value.sites), std::cmp::Reverse(value.reach.0 - value.home.block.0))
        });
        candidates.into_iter().for_each(|reg| plan.consider(function, reg));
        plan.values.iter().any(|value| value.is_remade).then_some(plan)
    }

    pub fn makes_room(&self) -> bool {
        self.excess.iter().all(|&(_, excess)| excess <= 0)
    }

    /// Fills [`Plan::values`]. Fails if the function is not in SSA form.
    fn survey(&mut self, function: &Function) -> Option<()> {
        let isa = Isa::new(function.context.subtarget);
        let unseen = Site { block: Block(u32::MAX), writes: 0 };
        let (sites, reach) = (SmallVec::new(), Block(0));
        let blank =
            Value { recipe: None, home: unseen, sites, reads_at_home: 0, dependents: 0, reach, is_remade: false };
        self.values = vec![blank; function.vregs.len()];
        let all_insts = || function.blocks.values().flat_map(|data| &data.insts);
        let mode_may_change = all_insts().any(|inst| match inst.opcode {
            Opcode::Machine(op) => isa.info(op).is(Traits::WRITES_MODE),
            opcode => matches!(opcode, Opcode::Call(_) | Opcode::Assembly(_)),
        });
        let mut writes = 0;
        for (block, data) in function.blocks.iter() {
            for inst in &data.insts {
                let site = Site { block, writes };
                let recipe = is_repeatable(isa, function, inst, mode_may_change).then_some(*inst);
                for reg in function.uses(inst).iter().filter_map(|source| source.vreg()) {
                    if inst.opcode != Opcode::Phi {
                        self.add_read(reg, site);
                        let value = &mut self.values[reg.index()];
                        value.dependents += u32::from(recipe.is_some());
                        // It may be read in lanes that do not come here.
                        value.recipe.take_if(|_| reads_other_lanes(isa, inst));
                    }
                }
                for reg in function.defs(inst).iter().filter_map(|def| def.vreg()) {
                    let value = &mut self.values[reg.index()];
                    if std::mem::replace(&mut value.home, site).block != unseen.block {
                        return None;
                    }
                    (value.recipe, value.reach) = (recipe, block);
                }
                writes += u32::from(may_change_memory(isa, function, inst));
            }
        }
        for data in function.blocks.values() {
            for phi in data.insts.iter().take_while(|inst| inst.opcode == Opcode::Phi) {
                for (source, &block) in function.uses(phi).iter().zip(&data.lane_preds) {
                    if let Some(reg) = source.vreg() {
                        self.add_read(reg, Site { block, writes });
                        self.values[reg.index()].recipe = None;
                    }
                }
            }
        }
        Some(())
    }

    fn add_read(&mut self, reg: VReg, site: Site) {
        let reach = self.reach_for(reg, site.block);
        let value = &mut self.values[reg.index()];
        value.reach = value.reach.max(reach);
        if site.block == value.home.block {
            value.reads_at_home += 1;
        } else if let Some(known) = value.sites.iter_mut().find(|known| known.block == site.block) {
            known.writes = known.writes.min(site.writes);
        } else if value.sites.len() < MOST_SITES {
            value.sites.push(site);
        } else {
            value.recipe = None;
        }
    }

    /// How far a value has to live to be read in `block`: through any loop that it enters.
    fn reach_for(&self, reg: VReg, block: Block) -> Block {
        let home = self.values[reg.index()].home.block;
        self.loops[block.index()].iter().find(|&&(header, _)| header > home).map_or(block, |&(_, last)| last)
    }

    fn crowded(&mut self, first: Block, last: Block) -> impl Iterator<Item = &mut (Block, i32)> {
        let start = self.excess.partition_point(|&(block, _)| block < first);
        self.excess[start..].iter_mut().take_while(move |(block, _)| *block <= last)
    }

    /// Remakes a value if that helps.
    fn consider(&mut self, function: &Function, reg: VReg) {
        let Value { home, reach, is_remade, .. } = self.values[reg.index()];
        let sites = self.values[reg.index()].sites.clone();
        let depth = |block: Block| function.blocks[block].loop_depth;
        // Spilling around a crowded block is better than work in a loop that is hotter than that.
        let hottest = sites.iter().map(|site| depth(site.block)).max().unwrap_or(0);
        let helps = |&mut (block, excess): &mut (Block, i32)| excess > 0 && depth(block) >= hottest;
        let mut tree = Tree::default();
        if is_remade
            || !self.crowded(Block(home.block.0 + 1), reach).any(helps)
            || !self.grow(function, reg, &sites, &mut tree)
        {
            return;
        }
        for &reg in &tree.remade {
            let dwords = i32::from(function.vregs[reg].dwords);
            let value = &mut self.values[reg.index()];
            self.cost += added_runs(function, value, &sites);
            let (home, reach) = (value.home.block, value.reach);
            if !std::mem::replace(&mut value.is_remade, true) && (reach > home || tree.remade[0] == reg) {
                self.crowded(home, reach).for_each(|(_, excess)| *excess -= dwords);
            }
            sites.iter().for_each(|&site| self.add_site(reg, site));
        }
        for &reg in &tree.kept {
            let before = self.values[reg.index()].reach;
            sites.iter().for_each(|&site| self.add_site(reg, site));
            let dwords = i32::from(function.vregs[reg].dwords);
            self.crowded(Block(before.0 + 1), self.values[reg.index()].reach).for_each(|(_, excess)| *excess += dwords);
        }
    }

    fn add_site(&mut self, reg: VReg, site: Site) {
        let Value { recipe, is_remade, .. } = self.values[reg.index()];
        self.add_read(reg, site);
        if is_remade {
            self.values[reg.index()].recipe = recipe;
        }
    }

    /// Adds to `tree` what it takes to remake a value at `sites`, and returns whether that can be done.
    fn grow(&self, function: &Function, reg: VReg, sites: &[Site], tree: &mut Tree) -> bool {
        let value = &self.values[reg.index()];
        if tree.remade.contains(&reg) {
            return true;
        }
        // Its own readers come too, and its sources have to last for all.
        let mut all: SmallVec<[Site; MOST_SITES]> = sites.into();
        if !tree.remade.is_empty() && !value.is_remade {
            if value.sites.iter().any(|own| sites.iter().all(|site| site.block != own.block)) {
                return false;
            }
            all.extend_from_slice(&value.sites);
        }
        let Some(recipe) = value.recipe.filter(|_| tree.remade.len() < LARGEST_TREE) else { return false };
        // After its loop, a scalar source no longer has what each lane saw last.
        let home_loop = self.loops[value.home.block.index()].last();
        let stays_in_loop = |site: &Site| home_loop.is_none_or(|&(_, last)| site.block <= last);
        let only_moves = |site: &Site| {
            site.writes == value.home.writes
                && self.loops[site.block.index()].last() == home_loop
                && value.sites.iter().chain(sites).all(|other| other.block == site.block)
                && value.reads_at_home <= u32::from(!tree.remade.is_empty())
        };
        if !all.iter().all(stays_in_loop) || is_load(&recipe) && !all.iter().all(only_moves) {
            return false;
        }
        tree.remade.push(reg);
        let sources = function.uses(&recipe).iter().filter_map(|source| source.vreg());
        sources.filter(|&source| function.vregs[source].bank != Bank::Scalar).all(|source| {
            let from = &self.values[source.index()];
            let lasts = all.iter().all(|site| self.reach_for(source, site.block) <= from.reach);
            let is_kept = !from.is_remade
                && (lasts || from.dependents >= WIDELY_SHARED * u32::from(function.vregs[source].dwords));
            if is_kept {
                tree.kept.push(source);
            }
            is_kept || self.grow(function, source, &all, tree)
        })
    }

    /// Puts the copies of the definitions in, and removes the originals that nothing reads any more.
    pub fn apply(self, function: &mut Function) {
        let copies = vec![(Block(u32::MAX), VReg(0)); self.values.len()];
        let mut rewriter = Rewriter { values: &self.values, copies, insts: Vec::new() };
        // From the end, so that recipes still name their own sources when they are copied.
        for block in function.blocks.keys().rev() {
            for inst in std::mem::take(&mut function.blocks[block].insts) {
                rewriter.push(function, block, inst);
            }
            function.blocks[block].insts = std::mem::take(&mut rewriter.insts);
        }
        let mut is_read = vec![false; function.vregs.len()];
        let is_remade = |reg: VReg| self.values.get(reg.index()).is_none_or(|value| value.is_remade);
        for data in function.blocks.values_mut().rev() {
            data.insts.reverse();
            data.insts.retain(|inst| {
                let result = function.operands[inst.def_range()].first().and_then(|def| def.vreg());
                let stays = result.is_none_or(|reg| is_read[reg.index()] || !is_remade(reg));
                let sources = function.operands[inst.use_range()].iter().filter_map(|source| source.vreg());
                sources.for_each(|reg| is_read[reg.index()] |= stays);
                stays
            });
            data.insts.reverse();
        }
    }
}

struct Rewriter<'a> {
    values: &'a [Value],
    /// The latest copy of each value, with its block.
    copies: Vec<(Block, VReg)>,
    insts: Vec<Inst>,
}

impl Rewriter<'_> {
    /// Adds an instruction to the block, after copies of those of its sources that are remade.
    fn push(&mut self, function: &mut Function, block: Block, inst: Inst) {
        for position in inst.use_range() {
            let Operand::Virtual { reg, first, dwords } = function.operands[position] else { continue };
            let Value { recipe: Some(recipe), is_remade: true, home, .. } = self.values[reg.index()] else { continue };
            if home.block == block {
                continue;
            }
            if self.copies[reg.index()].0 != block {
                let sources: SmallVec<[Operand; 8]> = function.uses(&recipe).into();
                let result = function.new_vreg(Bank::Vector, function.vregs[reg].dwords);
                let operands = function.new_inst(recipe.opcode, &[result], &sources).operands;
                self.push(function, block, Inst { operands, ..recipe });
                self.copies[reg.index()] = (block, result.vreg().expect("it is new"));
            }
            function.operands[position] = Operand::Virtual { reg: self.copies[reg.index()].1, first, dwords };
        }
        self.insts.push(inst);
    }
}

fn loops_around(function: &Function) -> Vec<SmallVec<[(Block, Block); 2]>> {
    let mut open = SmallVec::<[(Block, Block); 2]>::new();
    let around = |block: Block| {
        open.retain(|&mut (_, last)| last >= block);
        open.extend(loop_end(function, block).map(|last| (block, last)));
        open.clone()
    };
    function.blocks.keys().map(around).collect()
}

/// How much more often a value is computed if it is remade at `sites`.
fn added_runs(function: &Function, value: &Value, sites: &[Site]) -> i64 {
    let runs = |site: &Site| frequency(function.blocks[site.block].loop_depth) as i64;
    sites.iter().map(runs).sum::<i64>() - if value.reads_at_home == 0 { runs(&value.home) } else { 0 }
}

fn is_load(inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Machine(op) if op.info().class == Class::Ds)
}

/// Whether an instruction has one result in VGPRs, which only its operands decide, or they and LDS.
fn is_repeatable(isa: Isa, function: &Function, inst: &Inst, mode_may_change: bool) -> bool {
    let &[Operand::Virtual { reg, .. }] = function.defs(inst) else { return false };
    // Keeping a lane mask would take as many registers as it saves.
    let is_plain = |source: &Operand| match *source {
        Operand::Virtual { reg, dwords, .. } => dwords == 1 || function.vregs[reg].bank != Bank::Scalar,
        Operand::Physical(..) | Operand::Slot(_) => false,
        _ => true,
    };
    let is_simple = match inst.opcode {
        Opcode::Machine(op) if isa.info(op).class == Class::Ds => role(isa, function, inst) == Role::Reads,
        Opcode::Machine(op) => {
            let is_slow = Traits::TRANSCENDENTAL | Traits::MFMA | Traits::WMMA;
            isa.info(op).class == Class::Valu && role(isa, function, inst) == Role::Free && !isa.info(op).is(is_slow)
        }
        opcode => opcode == Opcode::Collect,
    };
    let hidden =
        Traits::READS_M0 | Traits::READS_VCC | if mode_may_change { Traits::READS_MODE } else { Traits::empty() };
    is_simple
        && function.vregs[reg].bank == Bank::Vector
        && !matches!(inst.opcode, Opcode::Machine(op) if isa.info(op).is(hidden))
        && !reads_other_lanes(isa, inst)
        && function.uses(inst).iter().all(is_plain)
}

/// Matrix products do not count, as they are only defined for a whole wave.
fn reads_other_lanes(isa: Isa, inst: &Inst) -> bool {
    use wavelift_isa::Control::{Dpp8, Dpp16};
    match inst.opcode {
        Opcode::Machine(op) if isa.info(op).is(Traits::MFMA | Traits::WMMA) => false,
        Opcode::Machine(op) => {
            isa.info(op).is(Traits::CROSSES_LANES | Traits::SHUFFLE)
                || matches!(inst.mods.control, Dpp16 { .. } | Dpp8 { .. })
        }
        opcode => matches!(opcode, Opcode::Assembly(_)),
    }
}

fn may_change_memory(isa: Isa, function: &Function, inst: &Inst) -> bool {
    match (inst.opcode, role(isa, function, inst)) {
        (Opcode::Phi, _) | (_, Role::Free | Role::Reads) => false,
        (Opcode::Machine(op), _) => isa.info(op).class != Class::Salu || isa.info(op).is(Traits::BARRIER),
        _ => true,
    }
}
