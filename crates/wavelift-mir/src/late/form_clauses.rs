//! Puts `s_clause` before runs of memory instructions of one kind, so that they issue without another wave's between
//! them and their cache lines are shared.
//!
//! Needs the waits and hazards resolved, since nothing else may stand in a clause. Linear.

use wavelift_isa::{Class, Isa, Op, Traits};
use wavelift_target::Features;

use super::flow::Edits;
use super::operands::{control, is_lds_dma};
use crate::phys::{Function, Inst, Note};

/// The instructions that may share a clause.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Scalar,
    Flat { stores: bool },
    Vector { stores: bool },
}

pub(super) fn run(function: &mut Function) {
    let subtarget = function.context.subtarget;
    let lengths = [(Features::MAX_HARD_CLAUSE_LENGTH_32, 32), (Features::MAX_HARD_CLAUSE_LENGTH_63, 63)];
    let Some((_, longest)) = lengths.into_iter().find(|length| subtarget.has(length.0)) else { return };
    let isa = Isa::new(subtarget);
    let mut edits = Edits::default();
    for block in function.blocks.values_mut() {
        let mut at = 0;
        while let Some(first) = block.insts.get(at) {
            let Some(kind) = kind_of(isa, first) else {
                // A clause that is already there stays as it is.
                at += if first.inst.op == Op::S_CLAUSE { 2 + (first.inst.mods.imm & 63) as usize } else { 1 };
                continue;
            };
            let length =
                block.insts[at..].iter().take(longest).take_while(|inst| kind_of(isa, inst) == Some(kind)).count();
            if length > 1 {
                edits.insert(at, control(Op::S_CLAUSE, length as u16 - 1, first.origin));
            }
            at += length;
        }
        edits.apply(&mut block.insts);
    }
}

#[inline]
fn kind_of(isa: Isa, inst: &Inst) -> Option<Kind> {
    let info = isa.info(inst.inst.op);
    let stores = info.is(Traits::STORE);
    if !info.is(Traits::LOAD | Traits::STORE)
        || info.is(Traits::ATOMIC | Traits::ASYNC)
        || inst.note != Note::None
        || is_lds_dma(&inst.inst, info)
        || stores && !isa.subtarget().architecture().control.clauses_hold_stores
    {
        return None;
    }
    match info.class {
        Class::Smem => Some(Kind::Scalar),
        Class::Flat => Some(Kind::Flat { stores }),
        Class::Global | Class::Scratch | Class::Buffer => Some(Kind::Vector { stores }),
        _ => None,
    }
}
