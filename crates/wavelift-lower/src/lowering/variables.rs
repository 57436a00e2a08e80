//! The contents of the allocas that are kept in registers, which `memory::promote` maintains, and the slots that
//! others share.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavelift_lir::{Block, Edge, Value};
use wavelift_mir::context::Slot;

/// The allocas of a function.
#[derive(Default)]
pub(crate) struct Variables {
    /// Where in `dwords` each promoted object is.
    pub ranges: FxHashMap<u16, Range<usize>>,
    /// Their contents at the instruction being lowered.
    pub dwords: Vec<Value>,
    pub arrivals: Vec<Arrivals>,
    /// The slot of each object that stands for several allocas.
    pub shared_slots: FxHashMap<u16, SharedSlot>,
    /// The slots that every call uses for its unnamed arguments, and for a result that is too large for registers.
    pub call_areas: [Option<Slot>; 2],
}

/// Room for each of several allocas.
pub(crate) struct SharedSlot {
    pub size: u64,
    pub align: u64,
    /// Set when the first of them is lowered.
    pub slot: Option<Slot>,
}

/// The edges into one block.
#[derive(Clone, Default)]
pub(crate) struct Arrivals {
    pub is_loop_header: bool,
    /// A block of its own for each edge so far, the edge that will end it, and the variables' contents.
    pub pending: Vec<(Block, Edge, Vec<Value>)>,
}
