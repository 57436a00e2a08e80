//! Guesses from a kernel's addresses how much LDS it is launched with, and so how many waves can share a SIMD.
//!
//! Triton gives all LDS at launch. It often leaves room for only one or two waves, and a compiler that does not know it
//! saves registers for waves that never come. A wrong guess costs speed alone.

use wavelift_mir::Space;

use crate::{Function, Op, Value};

/// The most waves that a SIMD is likely to hold. It takes one pass over the function.
pub fn likely_waves(function: &Function) -> u8 {
    let (context, subtarget) = (&function.context, function.context.subtarget);
    let insts = function.blocks.values().flat_map(|block| &block.insts).filter(|_| context.is_kernel);
    let addresses = insts.filter_map(|&value| last_address(function, value));
    let extent = addresses.filter(|&address| address < subtarget.processor.lds_bytes.into()).max();
    extent.map_or(context.budget.max_waves, |extent| {
        let size = context.max_workgroup_size;
        let waves = subtarget.waves_with_lds(extent as u32, size).max(subtarget.min_waves_for_workgroup(size));
        context.budget.max_waves.min(waves as u8)
    })
}

/// The highest address that an access to LDS seems to reach.
fn last_address(function: &Function, value: Value) -> Option<u64> {
    let (Op::Load(memory)
    | Op::Store(memory)
    | Op::LoadPair(memory, _)
    | Op::StorePair(memory, _)
    | Op::Addressed(_, memory)) = function[value].op
    else {
        return None;
    };
    if memory.access.space != Space::Local {
        return None;
    }
    let (base, offset) = function.base_and_offset(function.operands(value)[0]);
    let possible = if base == Value::NONE { 0 } else { function.possible_bits(base) };
    // A sum's known bits allow for carries that may never come. Only a layout that is made of bit fields fills them.
    let reach = match base != Value::NONE && matches!(function[base].op, Op::Xor | Op::Or | Op::And | Op::Shl) {
        true if possible < function.context.subtarget.processor.lds_bytes.into() => possible,
        _ => 0,
    };
    u64::try_from(offset).ok().map(|offset| offset + reach)
}
