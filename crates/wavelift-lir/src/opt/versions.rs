//! Gives a row of loads whose index might wrap a second version in which it does not, so that they can be merged.
//!
//! `a[i]` and `a[i + 1]` are neighbours unless the 32-bit sum wraps before it is extended. Unsigned indices never promise
//! that it does not, and an optimizer that regroups a sum has to drop the promise of a signed one. So the wave tests it:
//!
//! ```text
//! x = load a[ext(i)]                if no lane has i within 1 of the greatest dword
//! y = load a[ext(i + 1)]     ->         x, y = load a[ext(i)], load a[ext(i) + 1]
//!                                   else
//!                                       x, y = load a[ext(i)], load a[ext(i + 1)]
//! ```
//!
//! That takes code, so it is done only in loops and for long rows. Needs: uniformity. Guarantees: the function must be
//! normalized again if it changed. Cost: linear.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavelift_mir::Space;

use super::Editor;
use crate::effects::Effects;
use crate::{Block, Function, Op, Predicate, Type, Value};

/// A row has to join at least so many loads to a neighbour.
const LEAST_JOINS: usize = 6;
/// All of a row's results are in registers at once.
const MOST_DWORDS: u32 = 64;
const MOST_TERMS: usize = 4;
/// The greatest distance from a row's first index.
const MOST_STEP: u32 = 1 << 12;

/// What the loads of a row have in common. Their addresses are `base + (ext(terms + step) << shift) + offset`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Form {
    base: Value,
    terms: SmallVec<[Value; MOST_TERMS]>,
    is_signed: bool,
    shift: u64,
    /// How many instructions with effects precede them in the block.
    effects: u32,
}

#[derive(Clone, Copy)]
struct Member {
    load: Value,
    index: Value,
    step: i32,
    offset: i64,
}

/// Returns whether it changed any.
pub(crate) fn version_loads(editor: &mut Editor<'_>) -> bool {
    let block_count = editor.builder.blocks.len();
    for block in (0..block_count as u32).map(Block).filter(|&block| editor.cfg.blocks[block].in_loop.is_some()) {
        let rows = rows_of(&editor.builder, block);
        if rows.is_empty() {
            continue;
        }
        let exit = std::mem::take(&mut editor.builder.function.blocks[block].exit);
        for value in editor.reopen(block) {
            if let Some((form, members)) = rows.get(&value) {
                load_either_way(editor, form, members);
            }
            // The old loads are now dead.
            editor.keep(value);
        }
        editor.builder.exit(exit);
    }
    editor.builder.blocks.len() > block_count
}

/// The rows that are worth it, by their first loads.
fn rows_of(function: &Function, block: Block) -> FxHashMap<Value, (Form, Vec<Member>)> {
    let (mut rows, mut effects) = (FxHashMap::<Form, Vec<Member>>::default(), 0);
    for &value in &function.blocks[block].insts {
        if function.effects(value) == Effects::Ordered {
            effects += 1;
        } else if matches!(function[value].op, Op::Load(memory) if memory.access.space == Space::Global)
            && let Some((form, member)) = parse(function, value, effects)
        {
            let row = rows.entry(form).or_default();
            let is_near = row.first().is_none_or(|first| member.step.abs_diff(first.step) <= MOST_STEP);
            row.extend(is_near.then_some(member));
        }
    }
    rows.into_iter()
        .filter(|(form, members)| is_worth_it(function, form, members))
        .map(|row| (row.1[0].load, row))
        .collect()
}

fn parse(function: &Function, load: Value, effects: u32) -> Option<(Form, Member)> {
    let (address, offset) = function.base_and_offset(function.operands(load)[0]);
    let (Op::Add, &[left, right]) = (function[address].op, function.operands(address)) else { return None };
    let (base, shift, (index, is_signed)) = [(left, right), (right, left)].into_iter().find_map(|(base, scaled)| {
        let shifted = function.with_constant(scaled).filter(|_| function[scaled].is(Op::Shl));
        let (extended, shift) = shifted.unwrap_or((scaled, 0));
        Some((base, shift, function.extension_of(extended).filter(|_| shift < 8)?))
    })?;
    let (mut terms, mut step) = (SmallVec::new(), 0_i32);
    let mut pending = SmallVec::<[Value; 8]>::from_slice(&[index]);
    for _ in 0..4 * MOST_TERMS {
        let Some(term) = pending.pop() else { break };
        match function.constant(term) {
            Some(constant) => step = step.wrapping_add(constant as i32),
            None if function[term].is(Op::Add) && terms.len() + pending.len() < MOST_TERMS => {
                pending.extend_from_slice(function.operands(term));
            }
            None => terms.push(term),
        }
    }
    terms.extend(pending);
    terms.sort_unstable();
    Some((Form { base, terms, is_signed, shift, effects }, Member { load, index, step, offset }))
}

fn is_worth_it(function: &Function, form: &Form, members: &[Member]) -> bool {
    let dwords = members.iter().map(|member| u32::from(function[member.load].ty.dwords()));
    if members.len() <= LEAST_JOINS || dwords.sum::<u32>() > MOST_DWORDS {
        return false;
    }
    let start = |member: &Member| (i64::from(member.step) << form.shift).wrapping_add(member.offset);
    let mut sorted = members.to_vec();
    sorted.sort_by_key(start);
    let joins = |[first, second]: &&[Member; 2]| {
        let Op::Load(memory) = function[first.load].op else { return false };
        memory.bytes < 16
            && first.step != second.step
            && start(first).wrapping_add(memory.bytes.into()) == start(second)
    };
    sorted.array_windows().filter(joins).count() >= LEAST_JOINS
}

fn load_either_way(editor: &mut Editor<'_>, form: &Form, members: &[Member]) {
    let builder = &mut editor.builder;
    builder.set_origin(builder[members[0].load].origin);
    let steps = members.iter().map(|member| member.step);
    let (least, most) = (steps.clone().fold(i32::MAX, i32::min), steps.fold(i32::MIN, i32::max));
    let plus =
        |builder: &mut crate::Builder, value, step: i32| builder.binary_imm(Op::Add, value, u64::from(step as u32));
    let lowest = plus(builder, members[0].index, least - members[0].step);
    let (above, greatest) = if form.is_signed { (Predicate::Sgt, i32::MAX as u32) } else { (Predicate::Ugt, u32::MAX) };
    let wraps = builder.compare_imm(above, lowest, (greatest - most.abs_diff(least)).into());
    let lanes = builder.emit(Op::Ballot, Type::of_dwords(builder.context.subtarget.wave.mask_dwords()), &[wraps]);
    let none_wraps = builder.compare_imm(Predicate::Eq, lanes, 0);

    let [plain, careful, join] = [(); 3].map(|()| builder.new_block());
    builder.branch(none_wraps, plain, careful);
    for version in [plain, careful] {
        builder.switch_to(version);
        let load = |&Member { load, step, offset, .. }: &Member| {
            let (inside, outside) = if version == plain { (0, step - least) } else { (step - least, 0) };
            let index = plus(builder, lowest, inside);
            let extended = builder.widen(index, form.is_signed);
            let scaled = builder.binary_imm(Op::Shl, extended, form.shift);
            let element = builder.add(form.base, scaled);
            let address =
                builder.binary_imm(Op::Add, element, offset.wrapping_add(i64::from(outside) << form.shift) as u64);
            let inst = builder[load];
            builder.set_origin(inst.origin);
            builder.emit_with(inst.op, inst.ty, &[address], inst.flags)
        };
        let results: Vec<Value> = members.iter().map(load).collect();
        builder.jump(join, &results);
    }
    builder.switch_to(join);
    for member in members {
        let result = editor.builder.add_param(join, editor.builder[member.load].ty);
        editor.replace(member.load, result);
    }
}
