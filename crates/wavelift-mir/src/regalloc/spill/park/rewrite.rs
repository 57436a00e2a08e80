//! Writes the spills and reloads of parked registers.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_isa::Bank;

use crate::Block;
use crate::regalloc::graph::{Graph, phi_sources, pred_indices};
use crate::regalloc::spill::{analyze, storage::Storage};
use crate::virt::{Function, Inst, Opcode, Operand, VReg};

/// Keeps each register that has a first cell there. `counts` are the cells of each graph.
pub(super) fn apply(function: &mut Function, cells: Vec<Option<u32>>, counts: [u32; 2]) {
    let mut parking = Parking { function, cells, insts: Vec::new(), transfers: Vec::new() };
    parking.rewrite();
    let transfers = parking.transfers;
    place(function, &transfers, counts);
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
    let (liveness, limits) = analyze(function);
    let storage = [Bank::Scalar, Bank::Vector]
        .map(|bank| Storage::new(function, &liveness, &limits, bank, counts[bank as usize]));
    for &(block, index, bank) in transfers {
        let inst = &mut function.blocks[block].insts[index];
        let place = storage[Graph::of(bank) as usize].at(inst.mods.imm as u32);
        (function.operands[inst.use_range().end - 1], inst.mods.imm) = place.operand(bank);
    }
}
