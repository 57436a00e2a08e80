//! The values of the outer levels of very deep control flow. Each level has some that live through all levels within
//! it, so live sets would grow with the square of the depth.

use cranelift_entity::EntityRef;

use super::lives::Life;
use crate::virt::Function;

/// So many of the innermost levels keep their values in registers. A loop is a level, and so is a saved EXEC.
const KEPT_LEVELS: u32 = 24;

/// Whether each register lives through more levels than are kept.
pub(super) fn outer_values(function: &Function, lives: &[Life]) -> Vec<bool> {
    let below = levels_below(function, lives);
    let is_outer = |life: &Life| {
        let is_long = life.is_read_in_inner_loop || life.last_read > life.defined.block + KEPT_LEVELS;
        is_long && below[life.defined.block as usize] > KEPT_LEVELS
    };
    lives.iter().map(is_outer).collect()
}

/// For each block, how many levels deeper the code goes before it leaves the block's own. Zero at the top level, whose
/// values are as many however deep the rest is.
fn levels_below(function: &Function, lives: &[Life]) -> Vec<u32> {
    let mut changes = vec![0_i32; function.blocks.len() + 1];
    for life in lives.iter().filter(|life| life.is_saved_exec && life.last_read > life.defined.block) {
        changes[life.defined.block as usize + 1] += 1;
        changes[life.last_read as usize + 1] -= 1;
    }
    let (mut masks, mut below) = (0, vec![0; function.blocks.len()]);
    // The levels that later blocks descend through, each with the deepest level before that one is left.
    let mut later: Vec<(u32, u32)> = Vec::new();
    for (block, data) in function.blocks.iter().rev() {
        masks -= changes[block.index() + 1];
        let level = u32::from(data.loop_depth) + masks as u32;
        let mut deepest = level;
        while let Some((_, within)) = later.pop_if(|(other, _)| *other >= level) {
            deepest = deepest.max(within);
        }
        later.push((level, deepest));
        below[block.index()] = if level == 0 { 0 } else { deepest - level };
    }
    below
}
