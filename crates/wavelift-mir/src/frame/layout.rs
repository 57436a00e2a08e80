//! Gives each stack object its offset.
//!
//! A kernel's frame starts at address 0. A function's starts at the stack pointer that it is entered with, and holds
//! its stack arguments, then the registers that it saves, then its own objects. Spills come first among those and
//! large arrays last, so that most accesses have offsets that an instruction can hold.

use wavelift_isa::Reg;

use crate::context::{BASE_POINTER, Context, FRAME_POINTER, STACK_POINTER, Slot, SlotKind};
use crate::convention::{STACK_ALIGN, realigns_frame};
use crate::{Error, Origin};

/// What the prologue of a function that is called means for its frame.
#[derive(Clone, Copy)]
pub(super) struct Linkage {
    /// The stack object that holds the registers that it saves.
    pub(super) save_area: Option<Slot>,
    pub(super) moves_stack_pointer: bool,
    pub(super) has_frame_pointer: bool,
}

pub(super) struct Layout {
    /// The size of the frame, with the padding that realigning it may take.
    pub(super) bytes: u32,
    /// The distance by which the stack pointer moves past it.
    pub(super) stride: u32,
    /// If it is realigned: where its own objects may start at the earliest, and their alignment.
    pub(super) realigned: Option<(u32, u32)>,
    /// The register that its own objects are addressed from.
    base: Option<Reg>,
}

impl Layout {
    pub(super) fn new(context: &mut Context, linkage: Option<Linkage>, has_calls: bool) -> Result<Self, Error> {
        let realigns = realigns_frame(context);
        let frame = &mut context.frame;
        let save_area = linkage.and_then(|it| it.save_area);
        let arguments = frame.slots.values().filter(|slot| slot.kind == SlotKind::Argument);
        let mut end = arguments.map(|slot| u64::from(slot.offset) + u64::from(slot.size)).max().unwrap_or(0);
        let mut order: Vec<Slot> =
            frame.slots.keys().filter(|&slot| frame.slots[slot].kind != SlotKind::Argument).collect();
        order.sort_by_key(|&slot| {
            (Some(slot) != save_area, frame.slots[slot].kind != SlotKind::Spill, frame.slots[slot].size)
        });

        let most_aligned = order.iter().map(|&slot| frame.slots[slot].align).max().unwrap_or(1);
        let mut fixed_part = None;
        for slot in order {
            if realigns && Some(slot) != save_area {
                fixed_part.get_or_insert_with(|| std::mem::take(&mut end));
            }
            let slot = &mut frame.slots[slot];
            let offset = end.next_multiple_of(slot.align.max(4).into());
            slot.offset = offset as u32;
            end = offset + u64::from(slot.size);
        }
        let mut bytes =
            end.next_multiple_of(4) + fixed_part.map_or(0, |part| part.next_multiple_of(4) + u64::from(most_aligned));
        // The frames of callees and dynamic allocas start at an aligned address, and the padding counts as this one's.
        if has_calls || frame.has_dynamic_allocas || linkage.is_some_and(|it| it.moves_stack_pointer) {
            bytes = bytes.next_multiple_of(STACK_ALIGN.into());
        }
        let limit = context.subtarget.max_scratch_bytes();
        if bytes + u64::from(frame.outgoing_bytes) > limit.into() {
            let need = bytes + u64::from(frame.outgoing_bytes);
            let message =
                format!("its stack frame needs {need} bytes of scratch for each work-item, but the limit is {limit}");
            return Err(Error { origin: Origin::NONE, message });
        }
        Ok(Self {
            bytes: bytes as u32,
            stride: (bytes as u32).next_multiple_of(STACK_ALIGN),
            realigned: fixed_part.map(|part| (part as u32, most_aligned)),
            base: linkage.map(|it| if it.has_frame_pointer { FRAME_POINTER } else { STACK_POINTER }),
        })
    }

    /// The register that the function's body adds an object's offset to.
    pub(super) fn base(&self, context: &Context, slot: Slot) -> Option<Reg> {
        let is_argument = context.frame.slots[slot].kind == SlotKind::Argument;
        if is_argument && self.realigned.is_some() { Some(BASE_POINTER) } else { self.base }
    }
}
