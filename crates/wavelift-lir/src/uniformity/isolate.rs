//! Passes each value that is used after a divergent loop through an [`Op::PerLane`] inside it.
//!
//! An SGPR would hold what the last lane to leave saw. A copy to a VGPR writes only the lanes that are still in the loop,
//! so each keeps the value of its own last round. A lane mask is overwritten for all lanes, so booleans travel as
//! integers:
//!
//! ```text
//! loop:   %b = ...            loop:   %b = ...
//!                      ->             %kept = per_lane (select %b, 1, 0)
//! after:  use %b              after:  use (%kept != 0)
//! ```

use rustc_hash::FxHashMap;

use super::Uniformity;
use crate::cfg::Cfg;
use crate::{Block, Function, Op, Predicate, Type, Value};

/// Rewrites all such uses, and gives the new values their levels.
pub(crate) fn isolate_loop_results(function: &mut Function, cfg: &Cfg, uniformity: &mut Uniformity) {
    let divergent_loops = cfg.loops.iter().filter(|&(each, _)| uniformity.flow.is_divergent(each));
    let Some(first_latch) = divergent_loops.map(|(_, shape)| shape.latch).min() else { return };
    let mut isolation = Isolation { cfg, uniformity, kept: FxHashMap::default(), tests: Vec::new() };
    for block in (first_latch.0 + 1..function.blocks.len() as u32).map(Block) {
        isolation.rewrite_uses(function, block);
    }
}

struct Isolation<'a> {
    cfg: &'a Cfg,
    uniformity: &'a mut Uniformity,
    /// The [`Op::PerLane`] of each value that has one.
    kept: FxHashMap<Value, Value>,
    /// The comparisons that turn integers back into booleans, for the start of the current block.
    tests: Vec<Value>,
}

impl Isolation<'_> {
    fn rewrite_uses(&mut self, function: &mut Function, block: Block) {
        for index in 0..function.blocks[block].insts.len() {
            for place in function[function.blocks[block].insts[index]].operand_range() {
                function.operands[place] = self.seen_from(function, block, function.operands[place]);
            }
        }
        let mut exit = std::mem::take(&mut function.blocks[block].exit);
        exit.map_values(|value| self.seen_from(function, block, value));
        function.blocks[block].exit = exit;
        function.blocks[block].insts.splice(0..0, self.tests.drain(..));
    }

    /// What `block` reads in place of `value`.
    #[inline(always)]
    fn seen_from(&mut self, function: &mut Function, block: Block, value: Value) -> Value {
        if self.uniformity.escapes(function, self.cfg, block, value) {
            self.kept_for(function, block, value)
        } else {
            value
        }
    }

    fn kept_for(&mut self, function: &mut Function, block: Block, value: Value) -> Value {
        let kept = self.kept.get(&value).copied().unwrap_or_else(|| self.keep_per_lane(function, value));
        if function[value].ty != Type::BOOL {
            return kept;
        }
        let zero = function.create_b32(0);
        let test = self.create(function, Op::Compare(Predicate::Ne), Type::BOOL, &[kept, zero], block);
        self.tests.push(test);
        test
    }

    /// Ends the block that defines `value` with a copy for each lane.
    fn keep_per_lane(&mut self, function: &mut Function, value: Value) -> Value {
        let home = function[value].block;
        let mut source = value;
        if function[value].ty == Type::BOOL {
            let operands = [value, function.create_b32(1), function.create_b32(0)];
            source = self.create(function, Op::Select, Type::B32, &operands, home);
            function.blocks[home].insts.push(source);
        }
        let kept = self.create(function, Op::PerLane, function[source].ty, &[source], home);
        function.blocks[home].insts.push(kept);
        self.kept.insert(value, kept);
        kept
    }

    fn create(&mut self, function: &mut Function, op: Op, ty: Type, operands: &[Value], block: Block) -> Value {
        let value = function.create(op, ty, operands, block);
        self.uniformity.add(function, self.cfg, value);
        value
    }
}
