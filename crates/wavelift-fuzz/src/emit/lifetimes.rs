//! Private arrays that come and go.
//!
//! An array that some statement ends starts anew, as zeros, before each access that a path may reach with it ended. So
//! every access is within a lifetime, whichever statements are deleted.

use super::{Writer, line};
use crate::program::{Function, Operation, REGION_BYTES, Region, Statement};

/// The arrays of `function` that have lifetimes, a bit for each.
pub(super) fn scoped_arrays(function: &Function) -> u32 {
    let ended = |statement: &Statement| if let Operation::EndArrays(arrays) = statement.operation { arrays } else { 0 };
    let used = (0..function.arrays.len()).filter(|&array| function.uses(Region::Private(array)));
    function.statements().map(ended).fold(0, |all, arrays| all | arrays) & used.map(|array| 1 << array).sum::<u32>()
}

/// The arrays that are sure to be alive at the start of each block.
pub(super) fn alive_at_starts(function: &Function) -> Vec<u32> {
    let mut alive = vec![u32::MAX; function.blocks.len()];
    alive[0] = 0;
    let (order, mut has_changed) = (function.reachable_blocks(), true);
    while std::mem::take(&mut has_changed) {
        for &label in &order {
            let at_end = function.blocks[label].statements.iter().fold(alive[label], alive_after);
            for next in function.blocks[label].terminator.targets() {
                has_changed |= alive[next] & !at_end != 0;
                alive[next] &= at_end;
            }
        }
    }
    alive
}

fn alive_after(alive: u32, statement: &Statement) -> u32 {
    match statement.operation {
        Operation::EndArrays(arrays) => alive & !arrays,
        _ => (0..8).filter(|&array| statement.uses(Region::Private(array))).fold(alive, |all, array| all | 1 << array),
    }
}

impl Writer<'_> {
    /// The size of an array. One with a lifetime is too large for registers, since it is there to share a slot.
    pub(super) fn array_bytes(&self, array: usize) -> u32 {
        if self.scoped_arrays >> array & 1 == 0 { REGION_BYTES } else { 544 + 32 * (array as u32 % 3) }
    }

    /// Starts the arrays that `statement` needs, or ends those that it ends.
    pub(super) fn mark_lifetimes(&mut self, alive: &mut u32, statement: &Statement) {
        let before = std::mem::replace(alive, alive_after(*alive, statement));
        let ended = if let Operation::EndArrays(arrays) = statement.operation { arrays } else { 0 };
        let scoped = self.scoped_arrays;
        for array in (0..8).filter(|array| scoped >> array & 1 != 0) {
            if (*alive & !before) >> array & 1 != 0 {
                self.marker("start", array);
                self.clear(&self.pointer(5), &format!("%array{array}"));
            } else if ended >> array & 1 != 0 {
                self.marker("end", array);
            }
        }
    }

    /// The fourth array has none, so only its accesses say when it is in use.
    fn marker(&mut self, name: &str, array: usize) {
        if !self.is_host() && array != 3 {
            self.declarations.insert(format!("declare void @llvm.lifetime.{name}.p5(ptr addrspace(5))\n"));
            line!(self, "call void @llvm.lifetime.{name}.p5(ptr addrspace(5) %array{array})");
        }
    }
}
