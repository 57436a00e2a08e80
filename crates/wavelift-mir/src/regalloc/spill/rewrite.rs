//! Writes the steps of spilling as instructions, joining those of neighbouring dwords.

use wavelift_isa::Bank;

use super::places::Places;
use super::steps::{Recipe, Step, Steps};
use super::storage::{Place, SGPRS_PER_STACK_DWORD};
use crate::code::Transfer;
use crate::regalloc::file::Dword;
use crate::virt::{Function, Inst, Opcode, Operand};

pub(super) fn apply(function: &mut Function, steps: &Steps, places: &Places, bank: Bank) {
    for (block, steps_of_block) in function.blocks.keys().zip(&steps.blocks) {
        let old = std::mem::take(&mut function.blocks[block].insts);
        let mut writer = Writer { function, bank, insts: Vec::with_capacity(steps_of_block.len()), run: None };
        for &(step, _) in steps_of_block {
            match step {
                Step::Keep(index) => writer.push(old[index as usize]),
                Step::Save(dword, cell) => writer.transfer(Transfer::Save, dword, places.of(cell)),
                Step::Load(dword, cell) => writer.transfer(Transfer::Restore, dword, places.of(cell)),
                Step::Remake(dword) => writer.make(dword, steps.recipes[dword].unwrap_or(Recipe::Undefined)),
                // Nothing loads the cell.
                Step::Move { to, .. } | Step::Fill(_, to) if places.of(to).is_none() => {}
                // Memory may stay as it is, but a virtual AGPR needs a definition on every path.
                Step::Fill(Recipe::Undefined, to) if !matches!(places.of(to), Some(Place::Register(_))) => {}
                Step::Move { from, to } => {
                    let passing = writer.new_dword();
                    writer.transfer(Transfer::Restore, passing, places.of(from));
                    writer.transfer(Transfer::Save, passing, places.of(to));
                }
                Step::Fill(recipe, to) => {
                    let passing = writer.new_dword();
                    writer.make(passing, recipe);
                    writer.transfer(Transfer::Save, passing, places.of(to));
                }
            }
        }
        writer.flush();
        function.blocks[block].insts = writer.insts;
    }
}

/// Neighbouring dwords on their way to or from neighbouring places.
struct Run {
    transfer: Transfer,
    first: Dword,
    place: Place,
    dwords: u32,
}

impl Run {
    /// Whether one instruction can do both the run and this.
    fn continues_with(&self, transfer: Transfer, dword: Dword, place: Place, bank: Bank) -> bool {
        let is_next_dword = dword.reg() == self.first.reg() && dword.index() == self.first.index() + self.dwords;
        transfer == self.transfer && is_next_dword && self.next_place(bank) == Some(place)
    }

    fn next_place(&self, bank: Bank) -> Option<Place> {
        match self.place {
            Place::Lane(vgpr, lane) => Some(Place::Lane(vgpr, lane + self.dwords)),
            Place::Stack(slot, index) => {
                let next = index + self.dwords;
                let starts_another_dword = bank == Bank::Scalar && next.is_multiple_of(SGPRS_PER_STACK_DWORD);
                (!starts_another_dword).then_some(Place::Stack(slot, next))
            }
            Place::Register(_) => None,
        }
    }
}

struct Writer<'a> {
    function: &'a mut Function,
    bank: Bank,
    insts: Vec<Inst>,
    /// The transfers that are not written yet, as the next may join them.
    run: Option<Run>,
}

fn operand(first: Dword, dwords: u32) -> Operand {
    Operand::Virtual { reg: first.reg(), first: first.index() as u8, dwords: dwords as u8 }
}

impl Writer<'_> {
    fn push(&mut self, inst: Inst) {
        self.flush();
        self.insts.push(inst);
    }

    fn new_dword(&mut self) -> Dword {
        Dword::new(self.function.vregs.push(crate::virt::Class { bank: self.bank, dwords: 1 }), 0)
    }

    fn make(&mut self, dword: Dword, recipe: Recipe) {
        let (opcode, source, imm) = match recipe {
            Recipe::Constant(value) => (Opcode::Collect, Operand::Literal(value), 0),
            Recipe::Undefined => (Opcode::Collect, Operand::Undef(1), 0),
            Recipe::SlotAddress(slot, offset) => (Opcode::SlotAddress, Operand::Slot(slot), offset),
        };
        let mut inst = self.function.new_inst(opcode, &[operand(dword, 1)], &[source]);
        inst.mods.imm = imm;
        self.push(inst);
    }

    fn transfer(&mut self, transfer: Transfer, dword: Dword, place: Option<Place>) {
        let Some(place) = place else { return };
        if transfer == Transfer::Save {
            let frame = &mut self.function.context.frame;
            *(if self.bank == Bank::Scalar { &mut frame.sgpr_spills } else { &mut frame.vgpr_spills }) += 1;
        }
        if let Some(run) = &mut self.run
            && run.continues_with(transfer, dword, place, self.bank)
        {
            run.dwords += 1;
            return;
        }
        self.flush();
        self.run = Some(Run { transfer, first: dword, place, dwords: 1 });
    }

    fn flush(&mut self) {
        let Some(Run { transfer, first, place, dwords }) = self.run.take() else { return };
        let value = operand(first, dwords);
        if let Place::Register(agpr) = place {
            let (to, from) = if transfer == Transfer::Save { (agpr, value) } else { (value, agpr) };
            return self.insts.push(self.function.new_inst(Opcode::Collect, &[to], &[from]));
        }
        let (place, imm) = place.operand(self.bank);
        let mut inst = match transfer {
            Transfer::Save => self.function.new_inst(Opcode::Spill, &[], &[value, place]),
            Transfer::Restore => self.function.new_inst(Opcode::Reload, &[value], &[place]),
        };
        inst.mods.imm = imm;
        self.insts.push(inst);
    }
}
