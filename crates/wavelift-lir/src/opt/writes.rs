//! What may change memory between two points of a function.
//!
//! Blocks are in topological order and loops are contiguous, so whatever can run between two points stands between them
//! in one list of all writes, or in a loop around the second. A stretch of that list also has the writes of the other
//! side of a branch, which a wave may run for other lanes. [`Access::may_alias`] says which accesses are apart.
//! Cost: linear to build, and bounded for each question.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_mir::{Access, AccessFlags};

use crate::cfg::LoopShape;
use crate::effects::Effects;
use crate::{Block, Function, Memory, Op, Value};

/// A longer stretch of writes is taken to change everything.
const MAX_EXAMINED: usize = 64;

/// The bytes that a load or store touches.
#[derive(Clone, Copy)]
pub(super) struct Location {
    pub access: Access,
    pub base: Value,
    pub offset: i64,
    pub bytes: u8,
}

impl Location {
    #[inline]
    pub fn new(function: &Function, memory: Memory, address: Value) -> Self {
        let (base, offset) = function.base_and_offset(address);
        Self { access: memory.access, base, offset, bytes: memory.bytes }
    }

    /// That of a load which is neither volatile nor atomic.
    pub fn of_plain_load(function: &Function, value: Value) -> Option<Self> {
        match function[value].op {
            Op::Load(memory) if function.effects(value) != Effects::Ordered => {
                Some(Self::new(function, memory, function.operands(value)[0]))
            }
            _ => None,
        }
    }

    fn may_overlap(self, other: Self) -> bool {
        // Addresses wrap, some of them at 32 bits.
        let distance = other.offset.wrapping_sub(self.offset) as i32;
        let is_apart = distance >= self.bytes.into() || distance <= -i32::from(other.bytes);
        let has_same_base = self.base == other.base && self.access.space == other.access.space;
        self.access.may_alias(other.access) && !(has_same_base && is_apart)
    }
}

enum Write {
    /// A store that is neither volatile nor atomic.
    Plain(Location),
    /// Any other effect. It may write anything, show the writes of others, or end the program.
    Unknown,
}

/// The instructions that are [`Effects::Ordered`], in the order of the blocks. A *time* is how many have gone by.
pub(super) struct Writes {
    writes: Vec<Write>,
    /// The time at which each block starts, and then the last one ends.
    starts: Vec<usize>,
}

impl Writes {
    pub fn of(function: &Function) -> Self {
        let (mut writes, mut starts) = (Vec::new(), Vec::with_capacity(function.blocks.len() + 1));
        for block in function.blocks.values() {
            starts.push(writes.len());
            let ordered = block.insts.iter().filter(|&&value| function.effects(value) == Effects::Ordered);
            writes.extend(ordered.map(|&value| match function[value].op {
                Op::Store(memory) if !memory.access.flags.contains(AccessFlags::ORDERED) => {
                    Write::Plain(Location::new(function, memory, function.operands(value)[0]))
                }
                _ => Write::Unknown,
            }));
        }
        starts.push(writes.len());
        Self { writes, starts }
    }

    /// The times from the start of a block to its end.
    pub fn in_block(&self, block: Block) -> Range<usize> {
        self.starts[block.index()]..self.starts[block.index() + 1]
    }

    pub fn in_loop(&self, shape: &LoopShape) -> Range<usize> {
        self.in_block(shape.header).start..self.in_block(shape.latch).end
    }

    /// Whether a load may give another result at the end of `times` than at their start.
    pub fn may_change(&self, load: Location, times: Range<usize>) -> bool {
        !load.access.flags.contains(AccessFlags::INVARIANT) && self.may_change_or_guard(load, times)
    }

    /// Likewise, or whether something in between may keep the program from getting to the load.
    pub fn may_change_or_guard(&self, load: Location, times: Range<usize>) -> bool {
        let is_in_the_way = |write: &Write| match *write {
            Write::Plain(store) => store.may_overlap(load),
            Write::Unknown => true,
        };
        times.len() > MAX_EXAMINED || self.writes[times].iter().any(is_in_the_way)
    }
}
