//! The contents of the allocas that are kept in registers, which `memory::promote` maintains.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavelift_lir::{Block, Edge, Value};

/// The promoted allocas of a function.
#[derive(Default)]
pub(crate) struct Variables {
    /// Where in `dwords` each promoted object is.
    pub ranges: FxHashMap<u16, Range<usize>>,
    /// Their contents at the instruction being lowered.
    pub dwords: Vec<Value>,
    pub arrivals: Vec<Arrivals>,
}

/// The edges into one block.
#[derive(Clone, Default)]
pub(crate) struct Arrivals {
    pub is_loop_header: bool,
    /// A block of its own for each edge so far, the edge that will end it, and the variables' contents.
    pub pending: Vec<(Block, Edge, Vec<Value>)>,
}
