//! Lane masks that several blocks add to, each with the bits of its own lanes.
//!
//! They are variables of the wave graph. Each open edge carries their current values, so a phi is made just where edges
//! that disagree meet. In a loop that lanes leave for two different blocks, the mask of one of those grows like this:
//!
//! ```text
//! header:  %before = phi 0, %after
//! exit:    %after  = s_or %before, exec      in each round in which lanes leave this way
//! guard:   exec    = s_mov %after            once no lane is left in the loop
//! ```
//!
//! (A round may skip the exit, so `%after` passes through more phis than are shown.) A boolean parameter of a masked
//! block is an accumulator too. A plain phi of SGPRs would hold only what the last predecessor to run gave it.

use smallvec::SmallVec;
use wavelift_lir::{Block, Value};
use wavelift_mir::virt::Operand;

/// The value of an accumulator that nothing has added to.
pub(super) const NO_LANES: Operand = Operand::Literal(0);

/// A mask that is gathered for a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Accumulator {
    block: Block,
    /// [`Value::NONE`] for the lanes themselves.
    param: Value,
}

impl Accumulator {
    /// The lanes that wait at a block.
    pub fn lanes_of(block: Block) -> Self {
        Self { block, param: Value::NONE }
    }

    /// The lanes for which a block's parameter is true.
    pub fn param_of(block: Block, param: Value) -> Self {
        Self { block, param }
    }
}

/// The values of the accumulators that are not known to be zero, in ascending order.
#[derive(Clone, Default)]
pub(super) struct Accumulators(SmallVec<[(Accumulator, Operand); 2]>);

impl Accumulators {
    /// Each accumulator that any of `all` has, with its value in one of them.
    pub fn union<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        let mut union = Self(all.flat_map(|each| each.0.iter().copied()).collect());
        union.0.sort_unstable_by_key(|&(accumulator, _)| accumulator);
        union.0.dedup_by_key(|&mut (accumulator, _)| accumulator);
        union
    }

    pub fn get(&self, accumulator: Accumulator) -> Operand {
        self.find(accumulator).map_or(NO_LANES, |index| self.0[index].1)
    }

    pub fn set(&mut self, accumulator: Accumulator, value: Operand) {
        match self.find(accumulator) {
            Ok(index) => self.0[index].1 = value,
            Err(index) => self.0.insert(index, (accumulator, value)),
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Accumulator, &mut Operand)> {
        self.0.iter_mut().map(|(accumulator, value)| (*accumulator, value))
    }

    /// Takes out those of `block` and of earlier ones, whose lanes wait no longer.
    pub fn take_up_to(&mut self, block: Block) -> Self {
        let count = self.0.partition_point(|(accumulator, _)| accumulator.block <= block);
        Self(self.0.drain(..count).collect())
    }

    fn find(&self, accumulator: Accumulator) -> Result<usize, usize> {
        self.0.binary_search_by_key(&accumulator, |entry| entry.0)
    }
}
