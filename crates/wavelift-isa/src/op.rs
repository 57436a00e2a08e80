//! The operations, with their names and the columns that hold on every processor. `build.rs` makes them of the table.

use crate::meaning::{
    Atomic, Comparison, Conversion, Element, MatrixPipeline, MatrixShape, MfmaTiming, Outcomes, Predicate,
};

include!(concat!(env!("OUT_DIR"), "/op.rs"));

pub(crate) fn name(number: u16) -> &'static str {
    let number = usize::from(number);
    &NAMES[NAME_STARTS[number] as usize..NAME_STARTS[number + 1] as usize]
}

/// The operations that any family spells `mnemonic`.
pub(crate) fn spelled(mnemonic: &str) -> impl Iterator<Item = Op> + Clone {
    let first = BY_NAME.partition_point(|&(number, _)| name(number) < mnemonic);
    BY_NAME[first..].iter().take_while(move |&&(number, _)| name(number) == mnemonic).map(|&(_, op)| op)
}

impl Op {
    /// The number of operations; `op as usize` is less.
    pub const COUNT: usize = OP_COUNT;

    /// Every operation, in the order of `op as usize`.
    pub fn all() -> &'static [Self] {
        &OPS
    }

    /// The variant's name in lower case. [`Isa::mnemonic`](crate::Isa::mnemonic) has a processor's own spelling.
    pub fn name(self) -> &'static str {
        name(self as u16)
    }

    /// The operation whose [`name`](Self::name) this is.
    pub fn named(name: &str) -> Option<Self> {
        spelled(name).find(|op| op.name() == name)
    }
}
