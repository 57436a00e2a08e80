//! Fills the kernel argument segment from the metadata.

use wavelift_machine::{PRIVATE_APERTURE, SHARED_APERTURE};
use wavelift_object::Field;
use wavelift_object::metadata::{self, AddressSpace, ValueKind};

use crate::geometry::Geometry;
use crate::launch::{Argument, Launch};
use crate::loader::Kernel;

const MAX_SEGMENT_BYTES: u32 = 1 << 24;
/// What padding holds, and any hidden argument that the metadata does not list.
const UNFILLED: u8 = 0xa5;

/// What the runtime has allocated for a dispatch; 0 for what it has not.
#[derive(Default)]
pub struct Addresses {
    pub kernarg: u64,
    pub packet: u64,
    pub queue: u64,
    pub printf: u64,
    pub hostcall: u64,
    pub heap: u64,
    pub grid_sync: u64,
    pub wave_sync: u64,
}

fn slot<'a>(segment: &'a mut [u8], argument: &metadata::Argument) -> &'a mut [u8] {
    &mut segment[argument.offset as usize..][..argument.size as usize]
}

fn put(slot: &mut [u8], value: u64) {
    slot.iter_mut()
        .zip(value.to_le_bytes().into_iter().chain(std::iter::repeat(0)))
        .for_each(|(byte, new)| *byte = new);
}

/// The segment with its explicit arguments, and the bytes of LDS that the kernel and they take.
pub fn explicit(kernel: &Kernel, launch: &Launch) -> Result<(Vec<u8>, u64), String> {
    let (metadata, size) = (&kernel.metadata, kernel.metadata.kernarg_segment_size);
    if size > MAX_SEGMENT_BYTES {
        return Err(format!("its arguments take {size} bytes, and the limit is {MAX_SEGMENT_BYTES}"));
    }
    if let Some(stray) = metadata.args.iter().find(|argument| argument.offset.saturating_add(argument.size) > size) {
        return Err(format!(
            "its metadata has an argument at offset {}, which ends past the segment's {size} bytes",
            stray.offset
        ));
    }
    let mut segment = vec![UNFILLED; size.next_multiple_of(16) as usize];
    let mut lds = u64::from(kernel.descriptor.get(Field::GroupSegmentFixedSize));
    if let Some(packed) = &launch.packed_arguments {
        // The size that callers give often counts padding after the last argument.
        segment.iter_mut().zip(packed).for_each(|(byte, given)| *byte = *given);
        return Ok((segment, lds));
    }
    let arguments = &launch.arguments;
    if metadata.explicit_args().count() != arguments.len() {
        let expected: Vec<_> = metadata.explicit_args().map(describe).collect();
        return Err(format!(
            "it takes {} arguments ({}), not {}",
            expected.len(),
            expected.join("; "),
            arguments.len()
        ));
    }
    for (index, (expected, given)) in metadata.explicit_args().zip(arguments).enumerate() {
        let (slot, kind) = (slot(&mut segment, expected), expected.value_kind);
        let is_local = kind == ValueKind::DynamicSharedPointer;
        let is_address = slot.len() == 8 && !is_local && kind != ValueKind::ByValue;
        match given {
            Argument::Value(bytes) if bytes.len() == slot.len() && !is_local && kind != ValueKind::GlobalBuffer => {
                slot.copy_from_slice(bytes);
            }
            Argument::Buffer(buffer) if is_address => put(slot, buffer.address),
            Argument::Local(bytes) if is_local => {
                lds = lds.next_multiple_of(expected.pointee_align.unwrap_or(1).max(1).into());
                put(slot, lds);
                lds += u64::from(*bytes);
            }
            // Address 0 is valid in LDS and scratch, so their null is all ones.
            Argument::Null if kind != ValueKind::ByValue => {
                let is_all_ones =
                    is_local || matches!(expected.address_space, Some(AddressSpace::Private | AddressSpace::Region));
                slot.fill(if is_all_ones { 0xff } else { 0 });
            }
            _ => {
                let given = match given {
                    Argument::Value(bytes) => format!("a value of {} bytes", bytes.len()),
                    Argument::Buffer(_) => "a buffer".to_owned(),
                    Argument::Local(_) => "a local pointer".to_owned(),
                    Argument::Null => "a null pointer".to_owned(),
                };
                return Err(format!("argument {index} is {}, but was given {given}", describe(expected)));
            }
        }
    }
    Ok((segment, lds))
}

fn describe(argument: &metadata::Argument) -> String {
    let kind = match argument.value_kind {
        ValueKind::GlobalBuffer => "a buffer".to_owned(),
        ValueKind::DynamicSharedPointer => "a local pointer".to_owned(),
        ValueKind::ByValue => format!("a value of {} bytes", argument.size),
        other => format!("an OpenCL {} of {} bytes", other.name(), argument.size),
    };
    argument.name.as_ref().map_or(kind.clone(), |name| format!("{name}, {kind}"))
}

pub fn fill_hidden(segment: &mut [u8], kernel: &Kernel, launch: &Launch, geometry: &Geometry, addresses: &Addresses) {
    use ValueKind::*;
    let Geometry { grid, workgroup, .. } = geometry;
    for argument in kernel.metadata.args.iter().filter(|argument| argument.value_kind.is_hidden()) {
        let axis = match argument.value_kind {
            HiddenBlockCountY | HiddenGroupSizeY | HiddenRemainderY => 1,
            HiddenBlockCountZ | HiddenGroupSizeZ | HiddenRemainderZ => 2,
            _ => 0,
        };
        let value = match argument.value_kind {
            // The count is of whole workgroups; the remainder is the size of the partial one.
            HiddenBlockCountX | HiddenBlockCountY | HiddenBlockCountZ => (grid[axis] / workgroup[axis]).into(),
            HiddenRemainderX | HiddenRemainderY | HiddenRemainderZ => (grid[axis] % workgroup[axis]).into(),
            HiddenGroupSizeX | HiddenGroupSizeY | HiddenGroupSizeZ => workgroup[axis].into(),
            HiddenGridDims => launch.grid.len() as u64,
            HiddenDynamicLdsSize => launch.dynamic_lds.into(),
            HiddenPrivateBase => PRIVATE_APERTURE.into(),
            HiddenSharedBase => SHARED_APERTURE.into(),
            HiddenQueuePtr => addresses.queue,
            HiddenPrintfBuffer => addresses.printf,
            HiddenHostcallBuffer => addresses.hostcall,
            HiddenHeapV1 => addresses.heap,
            HiddenMultigridSyncArg => addresses.grid_sync,
            HiddenNone => continue,
            // There is no global offset, and no device queue.
            _ => 0,
        };
        put(slot(segment, argument), value);
    }
}
