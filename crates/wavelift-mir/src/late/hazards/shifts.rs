//! Works around CDNA 2's 64-bit shifts, which misread an amount in the last VGPR of a block of eight unless the next
//! block is allocated too.
//!
//! Afterwards no such shift is left. It adds instructions that touch registers, so it comes before the waits. Linear.

use wavelift_isa::{Bank, Op, Operand, Reg, Traits};
use wavelift_target::Features;

use crate::late::flow::Edits;
use crate::late::operands::{Span, short};
use crate::phys::{Function, Inst};
use crate::regset::Regs;

pub(in crate::late) fn run(function: &mut Function) {
    let subtarget = function.context.subtarget;
    let insts = || function.blocks.values().flat_map(|block| &block.insts);
    if !subtarget.has(Features::SHIFT64_HIGH_REG_BUG) || !insts().any(|inst| last_of_block(inst).is_some()) {
        return;
    }
    let mut used = Regs::EMPTY;
    insts().flat_map(|inst| [&inst.inst.dst[..], &inst.inst.src]).for_each(|operands| used.insert_operands(operands));
    let is_safe = |amount: Reg| used.contains(amount.plus(1));
    let mut edits = Edits::default();
    for block in function.blocks.values_mut() {
        for (at, shift) in block.insts.iter_mut().enumerate() {
            if let Some(amount) = last_of_block(shift).filter(|&amount| !is_safe(amount)) {
                move_amount(shift, amount, at, &mut edits);
            }
        }
        edits.apply(&mut block.insts);
    }
}

/// The amount of a 64-bit shift, if that is the last VGPR of a block of eight.
fn last_of_block(inst: &Inst) -> Option<Reg> {
    match inst.inst.src[0] {
        Operand::Reg(amount, _) if inst.inst.op.info().is(Traits::SHIFT64) => {
            (amount.bank() == Bank::Vector && amount.index() % 8 == 7).then_some(amount)
        }
        _ => None,
    }
}

fn move_amount(shift: &mut Inst, amount: Reg, at: usize, edits: &mut Edits) {
    let (inst, origin) = (&mut shift.inst, shift.origin);
    let Operand::Reg(result, _) = inst.dst[0] else { return };
    let one = |reg| Operand::Reg(reg, 1);
    if inst.src[1] != inst.dst[0] {
        // Pairs are aligned, so the result's low half is no source.
        edits.insert(at, short(Op::V_MOV_B32, &[one(result)], &[one(amount)], origin));
        inst.src[0] = one(result);
        return;
    }
    // No register is free, so the amount changes places with one for the time of the shift.
    let swaps = if Span::of(inst.dst[0]).overlaps(Span::new(amount, 1)) {
        inst.dst[0] = Operand::Reg(Reg::vgpr(0), 2);
        (inst.src[0], inst.src[1]) = (one(Reg::vgpr(1)), inst.dst[0]);
        vec![(result, Reg::vgpr(0)), (amount, Reg::vgpr(1))]
    } else {
        let other = Reg::vgpr(if result == Reg::vgpr(0) { 2 } else { 0 });
        inst.src[0] = one(other);
        vec![(amount, other)]
    };
    for at in [at, at + 1] {
        for &(a, b) in &swaps {
            edits.insert(at, short(Op::V_SWAP_B32, &[one(a), one(b)], &[one(b), one(a)], origin));
        }
    }
}
