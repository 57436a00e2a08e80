//! Keeps values out of registers where so many live through so many blocks that live sets would grow with the product.
//!
//! That happens in very deep [`nests`] and in [`crowds`], and such values would not fit anyway. Needs and keeps SSA form:
//! a parked value is spilled once, and each instruction that reads it gets a reload of its own. Values whose lives do
//! not meet share a place. Cost: O(n log n), as no live set is built before the values are gone.

mod crowds;
mod lives;
mod nests;
mod rewrite;

use wavelift_isa::Bank;

use self::lives::Life;
use super::storage::Row;
use crate::regalloc::graph::Graph;
use crate::virt::Function;

/// A function with no more blocks than this is left alone.
const FEW_BLOCKS: usize = 48;

/// Spills the values that live through dozens of levels of nesting, or through many blocks beside hundreds of others.
pub fn park(function: &mut Function) {
    if function.blocks.len() <= FEW_BLOCKS {
        return;
    }
    let Some(lives) = lives::of(function) else { return };
    let mut is_parked = nests::outer_values(function, &lives);
    for graph in Graph::BOTH {
        crowds::thin_out(function, &lives, graph, &mut is_parked);
    }
    if is_parked.contains(&true) {
        let (cells, counts) = number_cells(function, &lives, &is_parked);
        rewrite::apply(function, cells, counts);
    }
}

/// The first cell of each parked register, and the number of cells for each graph.
fn number_cells(function: &Function, lives: &[Life], is_parked: &[bool]) -> (Vec<Option<u32>>, [u32; 2]) {
    let classes = function.vregs.values().as_slice();
    let mut order: Vec<usize> = (0..lives.len()).filter(|&reg| is_parked[reg]).collect();
    order.sort_unstable_by_key(|&reg| (lives[reg].defined.point, reg));
    let mut rows = [Row::new(), Row::new()];
    let mut cells = vec![None; lives.len()];
    for reg in order {
        let (bank, dwords) = (classes[reg].bank, u32::from(classes[reg].dwords));
        // A run of SGPRs must not straddle two VGPRs or two dwords of scratch.
        let align = if bank == Bank::Scalar { dwords.next_power_of_two() } else { 1 };
        cells[reg] =
            Some(rows[Graph::of(bank) as usize].take(lives[reg].defined.point, lives[reg].end.point, dwords, align));
    }
    (cells, rows.map(|row| row.len))
}
