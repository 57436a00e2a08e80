//! Guesses from a kernel's addresses how much LDS it is launched with, and so how many waves can share a SIMD.
//!
//! Triton gives all LDS at launch. It often leaves room for only one or two waves, and a compiler that does not know it
//! saves registers for waves that never come. A wrong guess costs speed alone.

use wavelift_isa::{Class, Flags, Traits};
use wavelift_mir::Space;

use crate::effects::Effects;
use crate::{Function, Op, Value};

/// How deep a sum is followed.
const MOST_TERMS: u32 = 3;

/// The most waves that a SIMD is likely to hold. It takes one pass over the function.
pub fn likely_waves(function: &Function) -> u8 {
    let (context, subtarget) = (&function.context, function.context.subtarget);
    let insts = function.blocks.values().flat_map(|block| &block.insts).filter(|_| context.budget.has_dynamic_lds);
    let addresses = insts
        .filter(|&&value| function[value].effects != Effects::Pure)
        .filter_map(|&value| last_address(function, value));
    let extent = addresses.filter(|&address| address < subtarget.processor.lds_bytes.into()).max();
    extent.map_or(context.budget.max_waves, |extent| {
        let size = context.max_workgroup_size;
        let waves = subtarget.waves_with_lds(extent as u32, size).max(subtarget.min_waves_for_workgroup(size));
        context.budget.max_waves.min(waves as u8)
    })
}

/// The highest address that an access to LDS seems to reach.
fn last_address(function: &Function, value: Value) -> Option<u64> {
    let operands = function.operands(value);
    let address = match function[value].op {
        Op::Load(memory) | Op::LoadPair(memory, _) | Op::Store(memory) | Op::StorePair(memory, _) => {
            operands.first().filter(|_| memory.access.space == Space::Local)
        }
        Op::Addressed(op, _) if op.info().class == Class::Ds => operands.first(),
        Op::Addressed(op, _) if op.info().is(Traits::ASYNC) => operands.get(1),
        // A load to LDS has its destination in M0.
        Op::Addressed(op, _) => operands.last().filter(|_| op.info().is(Traits::LDS_DMA)),
        Op::Machine(op, mods) if op.info().class == Class::Buffer => {
            operands.last().filter(|_| function.modifiers(op, mods).flags.contains(Flags::LDS))
        }
        _ => None,
    };
    u64::try_from(reach(function, *address?, MOST_TERMS)).ok()
}

/// The greatest value of a sum, if the terms of which nothing is known are zero.
fn reach(function: &Function, value: Value, depth: u32) -> i64 {
    let of_operand = |index: usize| reach(function, function.operands(value)[index], depth - 1);
    match function[value].op {
        Op::Const([number, _]) => (number as i32).into(),
        Op::Add if depth > 0 => of_operand(0) + of_operand(1),
        Op::FirstLane if depth > 0 => of_operand(0),
        // Known bits allow for carries that may never come. Only a layout that is made of bit fields fills them.
        Op::Xor | Op::Or | Op::And | Op::Shl => {
            let possible = function.possible_bits(value);
            if possible < function.context.subtarget.processor.lds_bytes.into() { possible as i64 } else { 0 }
        }
        _ => 0,
    }
}
