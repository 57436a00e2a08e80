//! Regroups sums so that the scalar unit does what it can of them, and so that offsets fit their instructions.
//!
//! `(v + s) + t` becomes `v + (s + t)`; for a global address that also leaves the scalar base and 32-bit offset that
//! the instruction adds for free. A constant offset that is too large is cut in two, and neighbouring accesses share
//! the sum with the high part. A row of `(v + c) + i` in a loop becomes `(v + i) + c`. Needs: uniformity. Cost: linear.

use rustc_hash::FxHashMap;
use wavelift_isa::{Isa, Op as IsaOp};
use wavelift_mir::Space;
use wavelift_target::Features;

use super::Editor;
use crate::dead_code::Uses;
use crate::op::pair_stride;
use crate::uniformity::Level;
use crate::{Block, Flags, Op, Type, Value};

pub(crate) fn regroup(editor: &mut Editor<'_>, uses: &Uses) {
    for block in editor.builder.blocks.keys() {
        if editor.builder.blocks[block].insts.is_empty() {
            continue;
        }
        let rows = rows_of_invariants(editor, block);
        let mut splits = affordable_splits(editor, block);
        for value in editor.reopen(block) {
            if matches!(editor.builder[value].op, Op::Machine(..) | Op::Extract(_) | Op::Collect | Op::Compare(_)) {
                editor.keep(value);
                continue;
            }
            let inst = editor.builder[value];
            editor.builder.set_origin(inst.origin);
            if let Some(simpler) = fold_again(editor, value) {
                editor.replace(value, simpler);
                continue;
            }
            match inst.op {
                Op::Add | Op::Or | Op::Xor | Op::And if inst.ty != Type::BOOL => {
                    let regrouped = add_constant_last(editor, &rows, value)
                        .or_else(|| gather_scalars(editor, uses, value))
                        .or_else(|| split_index(editor, &mut splits, value));
                    if let Some(regrouped) = regrouped {
                        editor.replace(value, regrouped);
                        continue;
                    }
                }
                Op::Select if let Some(masked) = mask_scalar(editor, uses, value) => {
                    editor.replace(value, masked);
                    continue;
                }
                Op::Load(_) | Op::Store(_) | Op::Addressed(..) | Op::LoadPair(..) | Op::StorePair(..) => {
                    let place = inst.operand_range().start;
                    let address = editor.replacements.resolve(editor.builder.operands[place]);
                    editor.builder.function.operands[place] = fit_offset(editor, value, address).unwrap_or(address);
                }
                _ => {}
            }
            editor.keep(value);
        }
    }
}

/// Builds `value` again if it works on a field that it has been given since it was built, as when narrow loads have
/// been merged. Fields that are only put together again then vanish.
fn fold_again(editor: &mut Editor<'_>, value: Value) -> Option<Value> {
    let inst = editor.builder[value];
    let (Op::And | Op::Or | Op::Shl | Op::LShr | Op::Pack16, &[left, right]) =
        (inst.op, editor.builder.operands(value))
    else {
        return None;
    };
    let operands = [left, right].map(|operand| editor.replacements.resolve(operand));
    let is_new_field = |&operand: &Value| {
        operand > value
            && matches!(editor.builder[operand].op, Op::And | Op::LShr)
            && editor.builder.with_constant(operand).is_some()
    };
    (inst.ty == Type::B32 && operands.iter().any(is_new_field))
        .then(|| editor.builder.emit_with(inst.op, inst.ty, &operands, inst.flags))
}

/// `value` as `(invariant + constant) + other`, where the bracket is in VGPRs from before the loop.
#[inline(always)]
fn sum_with_invariant(editor: &Editor<'_>, value: Value) -> Option<([Value; 2], i64)> {
    let function = &editor.builder.function;
    let (Op::Add, Type::B32, &[left, right]) = (function[value].op, function[value].ty, function.operands(value))
    else {
        return None;
    };
    let header = editor.cfg.loops[editor.cfg.blocks[function[value].block].in_loop?].header;
    [(left, right), (right, left)].into_iter().find_map(|(inner, other)| {
        let (invariant, constant) = function.base_and_offset(inner);
        let is_held = function[inner].block < header && editor.uniformity[inner] != Level::Scalar;
        (is_held && constant != 0 && function[other].block >= header).then_some(([invariant, other], constant))
    })
}

/// How many sums of `block` have each pair of variables in [`sum_with_invariant`].
fn rows_of_invariants(editor: &Editor<'_>, block: Block) -> FxHashMap<[Value; 2], u32> {
    let mut rows = FxHashMap::default();
    if editor.cfg.blocks[block].in_loop.is_some() {
        for (terms, _) in editor.builder.blocks[block].insts.iter().filter_map(|&it| sum_with_invariant(editor, it)) {
            *rows.entry(terms).or_default() += 1;
        }
    }
    rows
}

/// For one more addition, a row of sums needs one register throughout its loop, and not one for each.
fn add_constant_last(editor: &mut Editor<'_>, rows: &FxHashMap<[Value; 2], u32>, value: Value) -> Option<Value> {
    const SHORTEST_ROW: u32 = 4;
    if rows.is_empty() {
        return None;
    }
    let (terms, constant) =
        sum_with_invariant(editor, value).filter(|(terms, _)| rows.get(terms) >= Some(&SHORTEST_ROW))?;
    let [invariant, other] = terms.map(|term| editor.replacements.resolve(term));
    let sum = editor.builder.add(invariant, other);
    Some(editor.builder.binary_imm(Op::Add, sum, constant as u64))
}

/// The operands of `value`, if it is an `op` of which just one is scalar: that one, then the other.
#[inline(always)]
fn mixed_operands(editor: &mut Editor<'_>, value: Value, op: Op) -> Option<(Value, Value)> {
    if std::mem::discriminant(&editor.builder[value].op) != std::mem::discriminant(&op) {
        return None;
    }
    let &[left, right] = editor.builder.operands(value) else { return None };
    let (left, right) = (editor.replacements.resolve(left), editor.replacements.resolve(right));
    match (editor.is_scalar(left), editor.is_scalar(right)) {
        (true, false) => Some((left, right)),
        (false, true) => Some((right, left)),
        _ => None,
    }
}

fn fits_dword(editor: &Editor<'_>, value: Value) -> bool {
    editor.builder.possible_bits(value) >> 32 == 0
}

fn gather_scalars(editor: &mut Editor<'_>, uses: &Uses, value: Value) -> Option<Value> {
    let (op, ty) = (editor.builder[value].op, editor.builder[value].ty);
    let Some((outer, inner)) = mixed_operands(editor, value, op) else {
        return if ty == Type::B64 { gather_offsets(editor, value) } else { None };
    };
    let (scalar, vector) = mixed_operands(editor, inner, op)?;
    let in_loop = |value: Value| editor.cfg.blocks[editor.builder[value].block].in_loop;
    let is_gain =
        uses.is_single(inner) && in_loop(inner) == in_loop(value) || ty == Type::B64 && fits_dword(editor, vector);
    // A constant stays outermost, where it may become an instruction's offset.
    if !is_gain || [outer, scalar].iter().any(|&term| editor.builder.constant(term).is_some()) {
        return None;
    }
    let scalars = editor.builder.binary(op, scalar, outer, Flags::empty());
    Some(editor.builder.binary(op, vector, scalars, Flags::empty()))
}

/// How often [`split_index`] may be done in a block. It takes more scalar instructions than it saves vector ones, so it
/// pays only where those are slow, and only until the scalar unit is the busier.
fn affordable_splits(editor: &Editor<'_>, block: Block) -> u32 {
    /// What one split takes from the vector unit and gives to the scalar one, together.
    const SHIFTED_WORK: u32 = 8;
    let timing = Isa::new(editor.builder.context.subtarget).timing();
    // An instruction that scales and extends its index leaves nothing to save.
    if timing.multiply == timing.vector || editor.builder.context.subtarget.has(Features::SCALE_OFFSET) {
        return 0;
    }
    let insts = &editor.builder.blocks[block].insts;
    let scalar = insts.iter().filter(|&&value| editor.uniformity[value] == Level::Scalar).count() as u32;
    (insts.len() as u32 + SHIFTED_WORK).saturating_sub(2 * scalar).div_ceil(SHIFTED_WORK)
}

/// `s + (ext(t + v) << k)` as `(s + (ext(t) << k)) + (v << k)`, if the index cannot wrap and the last bracket fits a
/// dword.
fn split_index(editor: &mut Editor<'_>, splits: &mut u32, value: Value) -> Option<Value> {
    if *splits == 0 || editor.builder[value].ty != Type::B64 {
        return None;
    }
    let (base, scaled) = mixed_operands(editor, value, Op::Add)?;
    let (extended, shift) = editor.builder.with_constant(scaled).filter(|_| editor.builder[scaled].is(Op::Shl))?;
    let (index, is_signed) = editor.builder.extension_of(extended)?;
    let (scalar, vector) = mixed_operands(editor, index, Op::Add)?;
    let is_exact = editor.builder[index].flags.contains(if is_signed { Flags::NSW } else { Flags::NUW });
    let fits = shift < 31 && editor.builder.possible_bits(vector) >> (31 - shift) == 0;
    if !is_exact || !fits || [base, scalar].iter().any(|&term| editor.builder.constant(term).is_some()) {
        return None;
    }
    *splits -= 1;
    let first_new = editor.builder.next_value();
    let offset = editor.builder.binary_imm(Op::Shl, vector, shift);
    if offset >= first_new {
        hoist_latest(editor, offset);
    }
    let builder = &mut editor.builder;
    let wide = builder.widen(scalar, is_signed);
    let (wide, offset) = (builder.binary_imm(Op::Shl, wide, shift), builder.widen(offset, false));
    let base = builder.add(base, wide);
    Some(builder.add(base, offset))
}

/// Moves `value` before its loop, if it is the latest instruction and does not change there.
fn hoist_latest(editor: &mut Editor<'_>, value: Value) {
    let (function, cfg) = (&mut editor.builder.function, editor.cfg);
    let block = function[value].block;
    let Some(shape) = cfg.blocks[block].in_loop.map(|each| &cfg.loops[each]) else { return };
    if function.operands(value).iter().all(|&operand| function[operand].block < shape.header)
        && function.blocks[block].insts.pop_if(|latest| *latest == value).is_some()
    {
        function.insts[value].block = shape.preheader();
        function.blocks[shape.preheader()].insts.push(value);
    }
}

/// A choice between a scalar and zero as an `and`, where the constant bus has no room for the scalar beside the
/// condition. The mask serves all choices on that condition.
fn mask_scalar(editor: &mut Editor<'_>, uses: &Uses, value: Value) -> Option<Value> {
    const FEWEST_CHOICES: u32 = 3;
    let &[condition, if_true, if_false] = editor.builder.operands(value) else { return None };
    let isa = Isa::new(editor.builder.context.subtarget);
    if editor.builder[value].ty != Type::B32
        || uses.count(condition) < FEWEST_CHOICES
        || isa.constant_bus_limit(IsaOp::V_CNDMASK_B32) > 1
    {
        return None;
    }
    let (scalar, arms) = match [if_true, if_false].map(|arm| editor.builder.constant(arm)) {
        [None, Some(0)] => (if_true, [u32::MAX, 0]),
        [Some(0), None] => (if_false, [0, u32::MAX]),
        _ => return None,
    };
    let [condition, scalar] = [condition, scalar].map(|operand| editor.replacements.resolve(operand));
    (editor.is_scalar(scalar) && !editor.is_scalar(condition)).then(|| {
        let [if_true, if_false] = arms.map(|arm| editor.builder.b32(arm));
        let mask = editor.builder.select(condition, if_true, if_false);
        editor.builder.binary(Op::And, mask, scalar, Flags::empty())
    })
}

/// `(s + v) + w` as `s + (v + w)`, if the bracket then fits a dword.
fn gather_offsets(editor: &mut Editor<'_>, value: Value) -> Option<Value> {
    let operands: [Value; 2] = editor.builder.operands(value).try_into().ok()?;
    let [left, right] = operands.map(|operand| editor.replacements.resolve(operand));
    [(left, right), (right, left)].into_iter().find_map(|(inner, second)| {
        let (base, first) = mixed_operands(editor, inner, Op::Add)?;
        let most = editor.builder.possible_bits(first).checked_add(editor.builder.possible_bits(second))?;
        (most >> 32 == 0 && editor.builder.constant(base).is_none()).then(|| {
            let offset = editor.builder.add(first, second);
            editor.builder.add(base, offset)
        })
    })
}

/// An address for the access `value` whose outermost constant its instruction can hold, if it has not one already.
fn fit_offset(editor: &mut Editor<'_>, value: Value, address: Value) -> Option<Value> {
    let (base, offset) = editor.builder.base_and_offset(address);
    if offset == 0 {
        return None;
    }
    let low = match editor.builder[value].op {
        Op::LoadPair(memory, distance) | Op::StorePair(memory, distance) => {
            let (size, distance) = (i64::from(memory.bytes), i64::from(distance));
            if pair_stride(size, offset, distance).is_some() {
                return None;
            }
            let stride = if distance < 256 { 1 } else { 64 };
            let low = offset.rem_euclid(256 * size * stride) / (size * stride) * (size * stride);
            if pair_stride(size, low, distance).is_some() { low } else { 0 }
        }
        Op::Load(memory) | Op::Store(memory) | Op::Addressed(_, memory) if memory.access.space == Space::Global => {
            let range = Isa::new(editor.builder.context.subtarget).offset_range(IsaOp::GLOBAL_LOAD_DWORD);
            let is_scalar_load = editor.builder[value].ty != Type::VOID && editor.is_scalar(value);
            if is_scalar_load || i32::try_from(offset).is_ok_and(|offset| range.contains(&offset)) {
                return None;
            }
            let (least, count) = (i64::from(*range.start()), 2 * (i64::from(*range.end()) + 1));
            offset.wrapping_sub(least).rem_euclid(count) + least
        }
        _ => return None,
    };
    let high = offset.wrapping_sub(low);
    let base = match base {
        Value::NONE => editor.builder.b32(high as u32),
        _ => match mixed_operands(editor, editor.replacements.resolve(base), Op::Add) {
            Some((scalar, vector)) if editor.builder[base].ty == Type::B64 && fits_dword(editor, vector) => {
                let scalar = editor.builder.binary_imm(Op::Add, scalar, high as u64);
                editor.builder.add(scalar, vector)
            }
            _ => editor.builder.add_unfolded(base, high, Flags::empty()),
        },
    };
    Some(editor.builder.add_unfolded(base, low, Flags::empty()))
}
