//! What may change memory between two points of a function.
//!
//! Blocks are in topological order and loops are contiguous, so whatever can run between two points stands between them
//! in one list of all writes, or in a loop around the second. A stretch of that list also has the writes of the other
//! side of a branch, which a wave may run for other lanes. [`Access::may_alias`] says which accesses are apart.
//! Cost: linear to build, and bounded for each question.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_isa::{Class, Traits};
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
    /// The greatest number stands for all bytes.
    pub bytes: u32,
}

impl Location {
    #[inline]
    pub fn new(function: &Function, memory: Memory, address: Value) -> Self {
        let (base, offset) = function.base_and_offset(address);
        Self { access: memory.access, base, offset, bytes: memory.bytes.into() }
    }

    /// That of an instruction whose address is not understood. As its own base, it is apart from no other address.
    pub fn somewhere(access: Access, inst: Value) -> Self {
        Self { access, base: inst, offset: 0, bytes: u32::MAX }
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

    /// One that covers both, which have the same base.
    pub fn hull(self, other: Self) -> Self {
        let end = |it: Self| i128::from(it.offset) + i128::from(it.bytes);
        let offset = self.offset.min(other.offset);
        let bytes = u32::try_from(end(self).max(end(other)) - i128::from(offset)).unwrap_or(u32::MAX);
        Self { access: self.access.union(other.access), offset, bytes, ..self }
    }

    #[inline]
    pub fn has_base_of(self, other: Self) -> bool {
        self.base == other.base && self.access.space == other.access.space
    }

    #[inline]
    pub fn may_overlap(self, other: Self) -> bool {
        if !self.has_base_of(other) {
            return self.access.may_alias(other.access);
        }
        !self.is_apart_from(other) && self.access.without_aliases().may_alias(other.access.without_aliases())
    }

    /// Whether the offsets alone keep it from another with the same base.
    #[inline]
    pub fn is_apart_from(self, other: Self) -> bool {
        // Addresses wrap, some of them at 32 bits.
        let distance = other.offset.wrapping_sub(self.offset) as u32;
        distance >= self.bytes && distance.wrapping_neg() >= other.bytes && self.bytes.max(other.bytes) != u32::MAX
    }
}

/// What an instruction with effects does to memory.
#[derive(Clone, Copy)]
pub(super) enum Touch {
    /// A load that is neither volatile nor atomic.
    Reads(Location),
    /// Such a store.
    Writes(Location),
    /// Any other effect. It may write anything, show the writes of others, or end the program.
    Unknown,
}

impl Touch {
    #[inline]
    pub fn of(function: &Function, value: Value) -> Self {
        let somewhere = |access| Location::somewhere(access, value);
        let (location, traits) = match function[value].op {
            Op::Load(memory) => (Location::new(function, memory, function.operands(value)[0]), Traits::LOAD),
            Op::Store(memory) => (Location::new(function, memory, function.operands(value)[0]), Traits::STORE),
            Op::StorePair(memory, _) => (somewhere(memory.access), Traits::STORE),
            Op::Addressed(op, memory) => (somewhere(memory.access), op.info().traits),
            Op::Machine(op, id) if op.info().class == Class::Buffer && !function.loads_to_lds(op, id) => {
                (somewhere(function.access_of_machine(value)), op.info().traits)
            }
            _ => return Self::Unknown,
        };
        match traits & (Traits::LOAD | Traits::STORE | Traits::ATOMIC | Traits::LDS_DMA) {
            _ if location.access.flags.contains(AccessFlags::ORDERED) => Self::Unknown,
            Traits::LOAD => Self::Reads(location),
            Traits::STORE => Self::Writes(location),
            _ => Self::Unknown,
        }
    }
}

/// The instructions that are [`Effects::Ordered`], in the order of the blocks. A *time* is how many have gone by.
pub(super) struct Writes {
    writes: Vec<Touch>,
    /// The time at which each block starts, and then the last one ends.
    starts: Vec<usize>,
}

impl Writes {
    pub fn of(function: &Function) -> Self {
        let (mut writes, mut starts) = (Vec::new(), Vec::with_capacity(function.blocks.len() + 1));
        for block in function.blocks.values() {
            starts.push(writes.len());
            let ordered = block.insts.iter().filter(|&&value| function.effects(value) == Effects::Ordered);
            writes.extend(ordered.map(|&value| Touch::of(function, value)));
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
        let is_in_the_way = |write: &Touch| match *write {
            Touch::Reads(_) => false,
            Touch::Writes(store) => store.may_overlap(load),
            Touch::Unknown => true,
        };
        times.len() > MAX_EXAMINED || self.writes[times].iter().any(is_in_the_way)
    }
}
