//! The layout of the kernel argument segment: the explicit arguments, then a block of hidden ones.

use crate::CodeObjectVersion;
use crate::metadata::{Argument, ValueKind};

/// The alignment of the block of hidden arguments.
pub const HIDDEN_ALIGN: u32 = 8;

/// A hidden argument's place within the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HiddenSlot {
    /// What it holds.
    pub kind: ValueKind,
    /// Its offset from the implicit argument pointer.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// Whether metadata lists it even for a kernel that is known not to read it.
    pub is_always_listed: bool,
}

const fn always(kind: ValueKind, offset: u32, size: u32) -> HiddenSlot {
    HiddenSlot { kind, offset, size, is_always_listed: true }
}

const fn on_demand(kind: ValueKind, offset: u32, size: u32) -> HiddenSlot {
    HiddenSlot { kind, offset, size, is_always_listed: false }
}

const SLOTS_BEFORE_V5: &[HiddenSlot] = &[
    always(ValueKind::HiddenGlobalOffsetX, 0, 8),
    always(ValueKind::HiddenGlobalOffsetY, 8, 8),
    always(ValueKind::HiddenGlobalOffsetZ, 16, 8),
    // These two share a slot, and printf wins.
    on_demand(ValueKind::HiddenPrintfBuffer, 24, 8),
    on_demand(ValueKind::HiddenHostcallBuffer, 24, 8),
    on_demand(ValueKind::HiddenDefaultQueue, 32, 8),
    on_demand(ValueKind::HiddenCompletionAction, 40, 8),
    on_demand(ValueKind::HiddenMultigridSyncArg, 48, 8),
];

const SLOTS_FROM_V5: &[HiddenSlot] = &[
    always(ValueKind::HiddenBlockCountX, 0, 4),
    always(ValueKind::HiddenBlockCountY, 4, 4),
    always(ValueKind::HiddenBlockCountZ, 8, 4),
    always(ValueKind::HiddenGroupSizeX, 12, 2),
    always(ValueKind::HiddenGroupSizeY, 14, 2),
    always(ValueKind::HiddenGroupSizeZ, 16, 2),
    always(ValueKind::HiddenRemainderX, 18, 2),
    always(ValueKind::HiddenRemainderY, 20, 2),
    always(ValueKind::HiddenRemainderZ, 22, 2),
    always(ValueKind::HiddenGlobalOffsetX, 40, 8),
    always(ValueKind::HiddenGlobalOffsetY, 48, 8),
    always(ValueKind::HiddenGlobalOffsetZ, 56, 8),
    always(ValueKind::HiddenGridDims, 64, 2),
    on_demand(ValueKind::HiddenPrintfBuffer, 72, 8),
    on_demand(ValueKind::HiddenHostcallBuffer, 80, 8),
    on_demand(ValueKind::HiddenMultigridSyncArg, 88, 8),
    on_demand(ValueKind::HiddenHeapV1, 96, 8),
    on_demand(ValueKind::HiddenDefaultQueue, 104, 8),
    on_demand(ValueKind::HiddenCompletionAction, 112, 8),
    on_demand(ValueKind::HiddenDynamicLdsSize, 120, 4),
    on_demand(ValueKind::HiddenPrivateBase, 192, 4),
    on_demand(ValueKind::HiddenSharedBase, 196, 4),
    on_demand(ValueKind::HiddenQueuePtr, 200, 8),
];

/// Every hidden argument of a code object version, by ascending offset.
pub fn hidden_slots(version: CodeObjectVersion) -> &'static [HiddenSlot] {
    if version >= CodeObjectVersion::V5 { SLOTS_FROM_V5 } else { SLOTS_BEFORE_V5 }
}

/// The size of the block of hidden arguments, unless `amdgpu-implicitarg-num-bytes` gives another.
pub fn default_hidden_size(version: CodeObjectVersion) -> u32 {
    if version >= CodeObjectVersion::V5 { 256 } else { 56 }
}

/// The metadata for a block of `size` bytes at `base`, which leaves room for it below 4 GiB. `is_needed` is asked
/// about the arguments that are not always listed.
pub fn hidden_arguments(
    version: CodeObjectVersion,
    base: u32,
    size: u32,
    is_needed: impl Fn(ValueKind) -> bool,
) -> Vec<Argument> {
    if size == 0 {
        return Vec::new();
    }
    let slots = hidden_slots(version);
    let is_listed = |slot: &&HiddenSlot| slot.is_always_listed || is_needed(slot.kind);
    let argument =
        |value_kind, offset, size| Argument { value_kind, offset: base + offset, size, ..Argument::default() };
    if version >= CodeObjectVersion::V5 {
        return slots.iter().filter(is_listed).map(|slot| argument(slot.kind, slot.offset, slot.size)).collect();
    }
    // Before v5 the list has no gaps, and ends with the block.
    let kind_at = |offset| slots.iter().filter(|slot| slot.offset == offset).find(is_listed).map(|slot| slot.kind);
    let offsets = (0..size.min(default_hidden_size(version)) / 8).map(|index| 8 * index);
    offsets.map(|offset| argument(kind_at(offset).unwrap_or(ValueKind::HiddenNone), offset, 8)).collect()
}

/// A kernel argument segment as its arguments are added. Methods give `None` once it would pass 4 GiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    end: u32,
    align: u32,
}

impl Default for Layout {
    fn default() -> Self {
        Self { end: 0, align: 4 }
    }
}

impl Layout {
    /// Adds an argument, or the hidden block with [`HIDDEN_ALIGN`], and gives its offset.
    pub fn push(&mut self, size: u32, align: u32) -> Option<u32> {
        let offset = self.end.checked_next_multiple_of(align)?;
        self.end = offset.checked_add(size).filter(|&end| end <= u32::MAX - 3)?;
        self.align = self.align.max(align);
        Some(offset)
    }

    /// Where the last argument ends.
    pub fn end(&self) -> u32 {
        self.end
    }

    /// The segment's size: whole dwords, so that a scalar load can fetch the last argument.
    pub fn size(&self) -> u32 {
        self.end.next_multiple_of(4)
    }

    /// The segment's alignment.
    pub fn align(&self) -> u32 {
        self.align
    }
}
