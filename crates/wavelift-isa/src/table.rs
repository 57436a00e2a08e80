//! The arrays that `build.rs` makes of the instruction table, and look-ups in them.

use wavelift_target::Features;
pub(crate) use wavelift_target::architecture::EncodingFamily as Family;

use crate::info::{Format, Immediate, OpInfo, Slot, Traits, Type};
use crate::op::{self, Op};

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
        op::name(self.name)
    }
}

include!(concat!(env!("OUT_DIR"), "/table.rs"));

#[inline]
pub(crate) fn with_opcode(family: Family, format: Format, opcode: u32) -> Option<Op> {
    let (start, count) = opcode_spans(format)[family as usize];
    if opcode < u32::from(count) { BY_OPCODE[usize::from(start) + opcode as usize] } else { None }
}

impl Op {
    /// The operation as the oldest family that has it defines it.
    ///
    /// Its class, its value types and most traits hold everywhere. Use [`Isa::info`](crate::Isa::info) for what varies:
    /// the format, the modifiers, early clobbers, the mask that `v_cmpx` writes and the sizes of WMMA operands.
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &INFOS[usize::from(OLDEST_INFO[self as usize])]
    }
}
