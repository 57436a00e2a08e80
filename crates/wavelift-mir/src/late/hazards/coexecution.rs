//! Pads with `v_nop` where a vector instruction would run beside a WMMA or a transcendental one that shares registers
//! with it. Distances count vector ALU instructions only, and a dual pair as one.

use wavelift_isa::{Class, Element, Isa, Op, Traits};

use super::recent::{Entry, Recent};
use crate::late::flow;
use crate::late::operands::{Span, issued, leaves_function, reads, short, spans};
use crate::phys::{Function, Inst, Note};

/// How an instruction under way uses registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Use {
    TranscendentalResult,
    TranscendentalSource,
    /// It stays one step longer than the product's sources, for another product that takes it as a factor.
    Product,
    ProductSource,
}

/// How many vector instructions can start while a product is under way. These are LLVM's figures, which are nowhere
/// less than the manual's.
fn shadow(inst: &wavelift_isa::Inst, is_sparse: bool) -> u8 {
    let has_bytes = inst.mods.control.of_wmma().formats.iter().any(|&format| format < 2);
    let dense = match inst.op.matrix().map(|shape| shape.factors[0]) {
        Some(Element::F32) => 0,
        Some(Element::Iu8 | Element::Fp4) => 8,
        Some(Element::F8f6f4) if has_bytes => 8,
        _ => 4,
    };
    dense >> u8::from(is_sparse)
}

/// How many `v_nop`s must come before `group` because of `entry`.
fn padding(isa: Isa, group: &[Inst], entry: &Entry<Use>) -> u8 {
    let (first, info) = (&group[0], isa.info(group[0].inst.op));
    let is_unknown = matches!(first.note, Note::Indexed(..));
    let is_read = is_unknown || group.iter().any(|inst| reads(&inst.inst, entry.regs));
    let is_written = is_unknown || group.iter().any(|inst| entry.regs.is_in(&inst.inst.dst));
    let (minds, steps) = match entry.kind {
        Use::TranscendentalResult => (is_read && !info.is(Traits::TRANSCENDENTAL), entry.left),
        Use::TranscendentalSource => (is_written && !info.is(Traits::TRANSCENDENTAL), entry.left),
        // Products run in order, and the addend is interlocked.
        Use::Product if info.is(Traits::WMMA) => {
            let addend = if info.is(Traits::SPARSE) { 3 } else { 2 };
            let (before, after) = (&first.inst.src[..addend], &first.inst.src[addend + 1..]);
            (entry.regs.is_in(before) || entry.regs.is_in(after), entry.left)
        }
        Use::Product => (is_read || is_written, entry.left - 1),
        Use::ProductSource => (is_written && !info.is(Traits::WMMA), entry.left),
    };
    if minds { steps } else { 0 }
}

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    flow::rewrite(function, Recent::default(), |function, block, recent, edits| {
        for (at, group) in issued(&function.blocks[block].insts) {
            let (first, info) = (&group[0].inst, isa.info(group[0].inst.op));
            let is_vector = info.class == Class::Valu;
            // Another function does not know what is under way.
            if !is_vector && !leaves_function(first) {
                continue;
            }
            let needed = |entry: &Entry<Use>| if is_vector { padding(isa, group, entry) } else { entry.left };
            let nops = recent.0.iter().map(needed).max().unwrap_or(0);
            (0..nops).for_each(|_| edits.insert(at, short(Op::V_NOP, &[], &[], group[0].origin)));
            recent.advance(nops + 1);
            if info.is(Traits::TRANSCENDENTAL) {
                recent.add(Use::TranscendentalResult, Span::of(first.dst[0]), 1);
                spans(&first.src).for_each(|source| recent.add(Use::TranscendentalSource, source, 1));
            } else if info.is(Traits::WMMA)
                && let steps @ 1.. = shadow(first, info.is(Traits::SPARSE))
            {
                recent.add(Use::Product, Span::of(first.dst[0]), steps + 1);
                spans(&first.src).for_each(|source| recent.add(Use::ProductSource, source, steps));
            }
        }
    });
}
