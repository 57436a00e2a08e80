//! Moves loads out of innermost loops that do not write what they read, together with their addresses.
//!
//! A load moves only if the first iteration is sure to reach it, so no new fault is possible. Other invariant
//! arithmetic is left to LIR, which knows what it costs in registers. Needs: `rotate`. Cost: linear.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Block, Inst, Op};

use super::loop_form::loops_with_preheaders;
use crate::analysis::effects::Effect;
use crate::analysis::loops::Loop;
use crate::analysis::regions::Regions;
use crate::function::Function;

/// The most registers that hoisted loads may hold throughout one loop.
const MAX_DWORDS: u32 = 32;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Outside,
    Varying,
    Invariant,
    Hoisted,
}

pub(crate) fn hoist(f: &mut Function<'_>) -> bool {
    let loops = loops_with_preheaders(f);
    if loops.is_empty() {
        return false;
    }
    let (regions, mut states, mut has_changed) = (Regions::of(f), f.table(State::Outside), false);
    for each in &loops {
        let insts: Vec<Inst> = each.blocks.iter().flat_map(|&block| &f.blocks[block]).copied().collect();
        insts.iter().for_each(|&inst| states[inst] = State::Varying);
        choose_loads(f, each, &regions, &mut states);
        for &inst in insts.iter().rev() {
            if states[inst] == State::Hoisted {
                f.code.for_each_operand(inst, |operand| {
                    let invariant = operand.as_inst().filter(|&it| states[it] == State::Invariant);
                    invariant.into_iter().for_each(|it| states[it] = State::Hoisted);
                });
            }
        }
        each.blocks.iter().for_each(|&block| f.blocks[block].retain(|&inst| states[inst] != State::Hoisted));
        let end = f.blocks[each.entering].len() - 1;
        f.blocks[each.entering].splice(end..end, insts.iter().copied().filter(|&inst| states[inst] == State::Hoisted));
        has_changed |= f.blocks[each.entering].len() > end + 1;
        insts.iter().for_each(|&inst| states[inst] = State::Outside);
    }
    has_changed
}

fn choose_loads(f: &Function<'_>, each: &Loop, regions: &Regions, states: &mut SecondaryMap<Inst, State>) {
    let effects = each.blocks.iter().flat_map(|&block| &f.blocks[block]).map(|&inst| f.effect(inst));
    if effects.clone().any(|effect| effect == Effect::Anything) {
        return;
    }
    let (written, mut room) = (effects.fold(0, |all, effect| all | regions.changed(f, effect)), MAX_DWORDS);
    // A block dominates a range of blocks, so it is enough to look at the first and the last way on.
    let ways_on = [each.exiting.first().copied(), each.exiting.last().copied(), Some(each.latch)];
    let always_runs = |block: Block| ways_on.iter().flatten().all(|&way| f.cfg.dominates(block, way));
    for &block in each.blocks.iter().filter(|&&block| always_runs(block)) {
        for &inst in &f.blocks[block] {
            let mut is_invariant = !matches!(f[inst].op, Op::Phi { .. });
            f.code.for_each_operand(inst, |it| {
                is_invariant &= it.as_inst().is_none_or(|it| states[it] != State::Varying)
            });
            match f.effect(inst) {
                Effect::Pure if is_invariant => states[inst] = State::Invariant,
                Effect::Load(pointer) if is_invariant && regions.read(f, pointer) & written == 0 => {
                    let Some(rest) = room.checked_sub(f.dwords(f[inst].ty)) else { continue };
                    (room, states[inst]) = (rest, State::Hoisted);
                }
                _ => {}
            }
        }
    }
}
