//! Keeps the values of the outer levels of very deep control flow out of registers.
//!
//! Each level of nesting has values that live through all levels within it, so live sets would grow with the square of
//! the depth, and they would not fit anyway. Needs and keeps SSA form: such a value is spilled once, and each instruction
//! that reads it gets a reload of its own. Cost: linear.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_isa::{Bank, Op, Reg};

use super::places::Cells;
use crate::Block;
use crate::regalloc::graph::{Graph, pred_indices};
use crate::virt::{Function, Inst, Opcode, Operand, VReg};

/// So many of the innermost levels keep their values in registers. A loop is a level, and so is a saved EXEC.
const KEPT_LEVELS: u32 = 24;

/// Where a register is defined and read.
#[derive(Clone, Copy, Default)]
struct Life {
    defined: u32,
    last_read: u32,
    is_read_in_inner_loop: bool,
    is_saved_exec: bool,
}

/// Spills the values that live through more than a few dozen levels of nesting.
pub fn park(function: &mut Function) {
    if function.blocks.len() <= 2 * KEPT_LEVELS as usize {
        return;
    }
    let Some(lives) = lives(function) else { return };
    let below = levels_below(function, &lives);
    // The first cell of each parked register. A run of SGPRs must not straddle two VGPRs or two dwords of scratch.
    let mut counts = [0_u32; 2];
    let cells = lives.iter().zip(function.vregs.values()).map(|(life, class)| {
        let is_long = life.is_read_in_inner_loop || life.last_read > life.defined + KEPT_LEVELS;
        let is_parked = is_long && below[life.defined as usize] > KEPT_LEVELS;
        counts.get_mut(class.bank as usize).filter(|_| is_parked).map(|count| {
            let first = count.next_multiple_of(u32::from(class.dwords).next_power_of_two());
            *count = first + u32::from(class.dwords);
            first
        })
    });
    let cells: Vec<Option<u32>> = cells.collect();
    if counts != [0; 2] {
        let mut parking = Parking { function, cells, insts: Vec::new(), transfers: Vec::new() };
        parking.rewrite();
        let transfers = parking.transfers;
        place(function, &transfers, counts);
    }
}

/// The life of each register, or `None` if something has been spilled already.
fn lives(function: &Function) -> Option<Vec<Life>> {
    let mut lives = vec![Life::default(); function.vregs.len()];
    let pred_indices = pred_indices(function);
    for (block, data) in function.blocks.iter() {
        let read = |lives: &mut [Life], source: Operand| {
            if let Some(life) = source.vreg().map(|reg| &mut lives[reg.index()]) {
                life.last_read = block.0;
                life.is_read_in_inner_loop |= data.loop_depth > function.blocks[Block(life.defined)].loop_depth;
            }
        };
        for inst in &data.insts {
            let sources = if inst.opcode == Opcode::Phi { &[] } else { function.uses(inst) };
            sources.iter().for_each(|&source| read(&mut lives, source));
            let is_saved_exec = match (inst.opcode, sources) {
                (Opcode::Spill | Opcode::Reload, _) => return None,
                (Opcode::Machine(Op::S_MOV_B32 | Op::S_MOV_B64), &[Operand::Physical(Reg::EXEC_LO, _)]) => true,
                _ => false,
            };
            for reg in function.defs(inst).iter().filter_map(|def| def.vreg()) {
                lives[reg.index()] = Life { defined: block.0, last_read: block.0, is_saved_exec, ..Life::default() };
            }
        }
        phi_sources(function, block, &pred_indices).for_each(|position| read(&mut lives, function.operands[position]));
    }
    Some(lives)
}

/// The positions of the operands that the phis of a block's successors read at its end.
fn phi_sources(function: &Function, block: Block, pred_indices: &[[u32; 2]]) -> impl Iterator<Item = usize> {
    Graph::BOTH.into_iter().flat_map(move |graph| {
        let index = pred_indices[block.index()][graph as usize] as usize;
        let phis = graph.succs(&function.blocks[block]).into_iter().flat_map(move |succ| graph.phis(function, succ));
        phis.map(move |(phi, _)| phi.use_range().start + index)
    })
}

/// For each block, how many levels deeper the code goes before it leaves the block's own. Zero at the top level, whose
/// values are as many however deep the rest is.
fn levels_below(function: &Function, lives: &[Life]) -> Vec<u32> {
    let mut changes = vec![0_i32; function.blocks.len() + 1];
    for life in lives.iter().filter(|life| life.is_saved_exec && life.last_read > life.defined) {
        changes[life.defined as usize + 1] += 1;
        changes[life.last_read as usize + 1] -= 1;
    }
    let (mut masks, mut below) = (0, vec![0; function.blocks.len()]);
    // The levels that later blocks descend through, each with the deepest level before that one is left.
    let mut later: Vec<(u32, u32)> = Vec::new();
    for (block, data) in function.blocks.iter().rev() {
        masks -= changes[block.index() + 1];
        let level = u32::from(data.loop_depth) + masks as u32;
        let mut deepest = level;
        while let Some((_, within)) = later.pop_if(|(other, _)| *other >= level) {
            deepest = deepest.max(within);
        }
        later.push((level, deepest));
        below[block.index()] = if level == 0 { 0 } else { deepest - level };
    }
    below
}

struct Parking<'a> {
    function: &'a mut Function,
    cells: Vec<Option<u32>>,
    insts: Vec<Inst>,
    /// Each spill and reload, by its block and its index there. Until it has a place, `mods.imm` is its cell.
    transfers: Vec<(Block, usize, Bank)>,
}

impl Parking<'_> {
    fn rewrite(&mut self) {
        let pred_indices = pred_indices(self.function);
        for block in self.function.blocks.keys() {
            let at_end: Vec<usize> = phi_sources(self.function, block, &pred_indices).collect();
            let old = std::mem::take(&mut self.function.blocks[block].insts);
            let (phis, rest) = old.split_at(old.iter().take_while(|inst| inst.opcode == Opcode::Phi).count());
            self.insts.extend(phis);
            phis.iter().for_each(|phi| self.spill_results(block, phi));
            for inst in rest {
                self.reload_sources(block, inst);
                self.insts.push(*inst);
                self.spill_results(block, inst);
            }
            at_end.into_iter().for_each(|position| self.reload(block, position));
            self.function.blocks[block].insts = std::mem::take(&mut self.insts);
        }
    }

    fn parked(&self, position: usize) -> Option<(VReg, u32)> {
        let reg = self.function.operands[position].vreg()?;
        Some((reg, self.cells.get(reg.index()).copied()??))
    }

    fn spill_results(&mut self, block: Block, inst: &Inst) {
        for position in inst.def_range() {
            let Some((reg, cell)) = self.parked(position) else { continue };
            let (class, frame) = (self.function.vregs[reg], &mut self.function.context.frame);
            let count = if class.bank == Bank::Scalar { &mut frame.sgpr_spills } else { &mut frame.vgpr_spills };
            *count += u32::from(class.dwords);
            let spill = self.function.new_inst(Opcode::Spill, &[], &[self.function.operands[position], Operand::None]);
            self.transfer(block, spill, class.bank, cell);
        }
    }

    fn reload_sources(&mut self, block: Block, inst: &Inst) {
        // Equal sources stay equal: they count once on the constant bus, and `v_div_scale` needs one repeated.
        let is_alu = matches!(inst.opcode, Opcode::Machine(_));
        let mut reloaded = SmallVec::<[(Operand, Operand); 4]>::new();
        for position in inst.use_range() {
            let source = self.function.operands[position];
            match reloaded.iter().find(|&&(earlier, _)| earlier == source) {
                Some(&(_, copy)) => self.function.operands[position] = copy,
                None => {
                    self.reload(block, position);
                    reloaded.extend(is_alu.then_some((source, self.function.operands[position])));
                }
            }
        }
    }

    fn reload(&mut self, block: Block, position: usize) {
        if let (Some((reg, cell)), Operand::Virtual { first, dwords, .. }) =
            (self.parked(position), self.function.operands[position])
        {
            let bank = self.function.vregs[reg].bank;
            let copy = self.function.new_vreg(bank, dwords);
            self.function.operands[position] = copy;
            let reload = self.function.new_inst(Opcode::Reload, &[copy], &[Operand::None]);
            self.transfer(block, reload, bank, cell + u32::from(first));
        }
    }

    fn transfer(&mut self, block: Block, mut inst: Inst, bank: Bank, cell: u32) {
        inst.mods.imm = cell as i32;
        self.transfers.push((block, self.insts.len(), bank));
        self.insts.push(inst);
    }
}

/// Finds room for so many scalar and vector cells, and names it in each transfer.
fn place(function: &mut Function, transfers: &[(Block, usize, Bank)], counts: [u32; 2]) {
    let (liveness, limits) = super::analyze(function);
    let cells =
        [Bank::Scalar, Bank::Vector].map(|bank| Cells::new(function, &liveness, &limits, bank, counts[bank as usize]));
    for &(block, index, bank) in transfers {
        let inst = &mut function.blocks[block].insts[index];
        let place = cells[bank as usize].at(inst.mods.imm as u32);
        (function.operands[inst.use_range().end - 1], inst.mods.imm) = place.operand(bank);
    }
}
