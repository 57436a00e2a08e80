//! Moves what only one side of a branch uses to that side, so that waves which do not go there skip it.
//!
//! Pure operations move, and loads that nothing later in their block may change. Nothing moves into or out of a loop,
//! and nothing moves twice. Cost: linear.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Block, Inst, Op};

use crate::analysis::effects::Effect;
use crate::analysis::loops::Nest;
use crate::analysis::regions::Regions;
use crate::function::Function;

/// The first and the last block that use each value. A block dominates a range, so these two stand for all.
struct Uses(SecondaryMap<Inst, Option<[Block; 2]>>);

impl Uses {
    fn note(&mut self, inst: Option<Inst>, block: Block) {
        if let Some(ends) = inst.map(|inst| self.0[inst].get_or_insert([block; 2])) {
            *ends = [ends[0].min(block), ends[1].max(block)];
        }
    }
}

pub(crate) fn sink(f: &mut Function<'_>) -> bool {
    if f.blocks.len() == 1 {
        return false;
    }
    let (nest, regions, mut uses, mut has_changed) = (Nest::of(f), Regions::of(f), Uses(f.table(None)), false);
    for (_, values, blocks) in f.blocks.keys().flat_map(|block| f.phis(block)) {
        f.code[values].iter().zip(&f.code[blocks]).for_each(|(value, &from)| uses.note(value.as_inst(), from));
    }
    for block in f.blocks.keys().rev() {
        let is_side =
            |&side: &Block| f.cfg.only_predecessor(side).is_some() && nest.innermost(side) == nest.innermost(block);
        let sides = match f[f.terminator(block)].op {
            Op::CondBr { targets, .. } => targets.map(|side| Some(side).filter(is_side)),
            _ => [None; 2],
        };
        let (mut written, mut places) = (0, [Vec::new(), Vec::new(), Vec::new()]);
        for &inst in f.blocks[block].iter().rev() {
            let (effect, is_phi) = (f.effect(inst), matches!(f[inst].op, Op::Phi { .. }));
            written |= regions.changed(f, effect);
            let can_move = match effect {
                Effect::Load(pointer) => regions.read(f, pointer) & written == 0,
                _ => effect == Effect::Pure && !is_phi,
            };
            let has_all_uses =
                |side| uses.0[inst].is_some_and(|ends| ends.iter().all(|&end| f.cfg.dominates(side, end)));
            let place = sides.iter().position(|side| can_move && side.is_some_and(has_all_uses));
            places[place.unwrap_or(2)].push(inst);
            let home = place.and_then(|place| sides[place]).unwrap_or(block);
            f.code.for_each_operand(inst, |operand| uses.note(operand.as_inst().filter(|_| !is_phi), home));
        }
        for (side, moved) in sides.into_iter().zip(&places).filter_map(|(side, moved)| Some((side?, moved))) {
            let start = f.phis(side).len();
            f.blocks[side].splice(start..start, moved.iter().rev().copied());
            has_changed |= !moved.is_empty();
        }
        f.blocks[block] = places[2].iter().rev().copied().collect();
    }
    has_changed
}
