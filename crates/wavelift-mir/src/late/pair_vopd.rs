//! Joins independent vector instructions into VOPD pairs, which issue as one.
//!
//! Needs the short forms that `shrink` chooses. The second of a pair moves up over a few ALU instructions at most, so
//! the schedule of memory instructions stands. Linear.

use wavelift_isa::{Class, Control, Form, Isa, Modifiers, Op, Operand, Reg, Traits};
use wavelift_target::Features;

use super::operands::{Span, indexes_registers, spans, writes_exec};
use crate::phys::{Function, Inst, Note};

/// How far after an instruction its partner is looked for.
const WINDOW: usize = 8;

pub(super) fn run(function: &mut Function) {
    let subtarget = function.context.subtarget;
    if !subtarget.has(Features::VOPD) || !subtarget.is_wave32() {
        return;
    }
    let isa = Isa::new(subtarget);
    for block in function.blocks.values_mut() {
        join(isa, &mut block.insts, false);
        // VOPD3 is longer, so it gets what is left.
        if isa.has_dual_half(Op::V_MOV_B32, Form::DualX, true) {
            join(isa, &mut block.insts, true);
        }
    }
}

#[inline(always)]
fn join(isa: Isa, insts: &mut [Inst], is_vopd3: bool) {
    let can_pair = |inst: &Inst| if is_vopd3 { can_pair_in_vopd3(isa, inst) } else { can_pair(isa, inst) };
    for first in 0..insts.len() {
        if !can_pair(&insts[first]) {
            continue;
        }
        for second in first + 1..insts.len().min(first + 1 + WINDOW) {
            if can_pair(&insts[second])
                && (is_vopd3 || parity(&insts[first]) != parity(&insts[second]))
                && can_move_up(&insts[first..second], &insts[second])
                && let Some(pair) = pair(isa, [insts[first], insts[second]], is_vopd3)
            {
                insts.copy_within(first + 1..second, first + 2);
                insts[first..first + 2].copy_from_slice(&pair);
                break;
            } else if !can_be_passed(isa, &insts[second]) {
                break;
            }
        }
    }
}

/// The f64 operations, which have an erratum, can only be the X half.
fn can_pair_in_vopd3(isa: Isa, Inst { inst, note, .. }: &Inst) -> bool {
    matches!(inst.form, Form::Short | Form::Full)
        && isa.has_dual_half(inst.op, Form::DualY, true)
        && *note == Note::None
        && Modifiers { neg: 0, ..inst.mods }.are_default()
}

fn can_pair(isa: Isa, inst: &Inst) -> bool {
    inst.inst.form == Form::Short
        && isa.has_form(inst.inst.op, Form::DualY)
        && inst.note == Note::None
        && inst.inst.mods.are_default()
}

/// The results of a pair must be an even and an odd VGPR.
fn parity(inst: &Inst) -> usize {
    Span::of(inst.inst.dst[0]).indices().start % 2
}

/// Whether a vector instruction may move over `inst`, if they share no register.
fn can_be_passed(isa: Isa, inst: &Inst) -> bool {
    let info = isa.info(inst.inst.op);
    matches!(info.class, Class::Valu | Class::Salu)
        && inst.note == Note::None
        && !writes_exec(&inst.inst, info)
        && !indexes_registers(info)
        && !info.is(Traits::BRANCH | Traits::WRITES_MODE)
        && inst.inst.op != Op::S_GETREG_B32
}

/// Whether `second` can issue with the first of `before`, ahead of the rest.
fn can_move_up(before: &[Inst], second: &Inst) -> bool {
    let result = Span::of(second.inst.dst[0]);
    before.iter().enumerate().all(|(index, Inst { inst, .. })| {
        // Both halves of a pair read before either writes.
        (index == 0 || !result.is_in(&inst.src))
            && !spans(&inst.dst).any(|written| written.overlaps(result) || written.is_in(&second.inst.src))
    })
}

/// The two as a pair, in whichever order of halves and of sources the hardware allows.
fn pair(isa: Isa, [first, second]: [Inst; 2], is_vopd3: bool) -> Option<[Inst; 2]> {
    let both_orders = |mut half: Inst, form| {
        half.inst.form = form;
        if is_vopd3 {
            half.inst.mods.control = Control::Vopd3;
        }
        let mut exchanged = half;
        let can_exchange = matches!(half.inst.src[0], Operand::Reg(Reg(256..), _)) && exchanged.inst.commute();
        [half, exchanged].into_iter().take(1 + usize::from(can_exchange))
    };
    let [x, y] =
        if isa.has_dual_half(first.inst.op, Form::DualX, is_vopd3) { [first, second] } else { [second, first] };
    both_orders(x, Form::DualX)
        .flat_map(|x| both_orders(y, Form::DualY).map(move |y| [x, y]))
        .find(|[x, y]| is_reliable(isa, &x.inst, &y.inst) && isa.is_valid_dual(&x.inst, &y.inst))
}

/// Whether a pair keeps clear of the errata, and of all that some assembler in use refuses.
pub(super) fn is_reliable(isa: Isa, x: &wavelift_isa::Inst, y: &wavelift_isa::Inst) -> bool {
    let subtarget = isa.subtarget();
    let banks = if subtarget.has(Features::VOPD_INTERLOCK_HAZARD) { 2 } else { 4 };

    let has_own_port = isa.encoding().dual_shares_ports && x.op == Op::V_MOV_B32 && y.op == Op::V_MOV_B32;
    let collides = |port: usize| match (x.src[port], y.src[port]) {
        (Operand::Reg(Reg(a @ 256..), _), Operand::Reg(Reg(b @ 256..), _)) => a % banks == b % banks,
        _ => false,
    };
    let overwrites = (subtarget.has(Features::VOPD_OVERWRITE_HAZARD) || x.mods.control == Control::Vopd3)
        && Span::of(x.dst[0]).is_in(&y.src);
    // As half of a pair, a dot product takes another high half of an inline constant than it does alone (Mesa).
    let changes_constant =
        |half: &wavelift_isa::Inst| isa.info(half.op).is(Traits::DOT) && matches!(half.src[0], Operand::Inline(_));
    (has_own_port || !collides(0) && !collides(1)) && !overwrites && !changes_constant(x) && !changes_constant(y)
}
