//! The arrays that `build.rs` makes of the instruction table, and look-ups in them.

use wavelift_target::Features;
pub(crate) use wavelift_target::architecture::EncodingFamily as Family;

use crate::info::{Format, Immediate, OpInfo, Slot, Traits, Type};
use crate::meaning::{
    Atomic, Comparison, Conversion, Element, MatrixPipeline, MatrixShape, MfmaTiming, Outcomes, Predicate,
};

/// What one family makes of one operation.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    info: u16,
    /// `u16::MAX` if the family lacks the operation.
    pub opcode: u16,
    name: u16,
}

impl Entry {
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &INFOS[usize::from(self.info)]
    }

    pub fn mnemonic(self) -> &'static str {
        name(self.name)
    }
}

include!(concat!(env!("OUT_DIR"), "/table.rs"));

fn name(number: u16) -> &'static str {
    let number = usize::from(number);
    &NAMES[usize::from(NAME_STARTS[number])..usize::from(NAME_STARTS[number + 1])]
}

/// The operations that any family spells `mnemonic`.
pub(crate) fn spelled(mnemonic: &str) -> impl Iterator<Item = Op> + Clone {
    let first = BY_NAME.partition_point(|&(number, _)| name(number) < mnemonic);
    BY_NAME[first..].iter().take_while(move |&&(number, _)| name(number) == mnemonic).map(|&(_, op)| op)
}

#[inline]
pub(crate) fn with_opcode(family: Family, format: Format, opcode: u32) -> Option<Op> {
    let (start, count) = opcode_spans(format)[family as usize];
    if opcode < u32::from(count) { BY_OPCODE[usize::from(start) + opcode as usize] } else { None }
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

    /// The operation as the oldest family that has it defines it.
    ///
    /// Its class, its value types and most traits hold everywhere. Use [`Isa::info`](crate::Isa::info) for what varies:
    /// the format, the modifiers, early clobbers, the mask that `v_cmpx` writes and the sizes of WMMA operands.
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &INFOS[usize::from(OLDEST_INFO[self as usize])]
    }
}
