//! `hipMemset` and its kin.
//!
//! Values of 8 and 16 bits arrive in the low part of a register, so one function takes all three sizes.

use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Fill, Hip};

pub fn command(hip: &mut Hip, fill: Fill) -> Status<Command> {
    hip.ready()?;
    hip.check_fill(fill).map(|()| Command::Fill(fill))
}

/// In a stream, or else at once. The function's name gives the size of an element.
fn fill(hip: &mut Hip, target: hipPitchedPtr, value: u32, extent: hipExtent, stream: Option<Handle>) -> Status {
    let element_size =
        [("D32", 4), ("D16", 2)].into_iter().find(|(mark, _)| hip.name.contains(mark)).map_or(1, |(_, size)| size);
    let value = value & (u32::MAX >> (32 - 8 * element_size));
    let command = command(hip, Fill { target, extent, value, element_size })?;
    match stream {
        Some(stream) => hip.submit(stream, command),
        // As in HIP, the host waits only if it could see the bytes.
        None if hip.memory.at(target.ptr).is_ok_and(|found| found.kind.is_for_host()) => {
            hip.submit_and_wait(Handle::NULL, command)
        }
        None => hip
            .stream(Handle::NULL)
            .and_then(|null| hip.check_not_captured(null))
            .and_then(|()| hip.submit(Handle::NULL, command)),
    }
}

fn fill_rows(
    hip: &mut Hip,
    target: Address,
    pitch: u64,
    value: u32,
    width: u64,
    height: u64,
    stream: Option<Handle>,
) -> Status {
    fill(hip, hipPitchedPtr::of(target, pitch, height), value, hipExtent { width, height, depth: 1 }, stream)
}

api!(
    #[also(hipMemset_spt, hipMemsetD8, hipMemsetD16, hipMemsetD32)]
    fn hipMemset(hip: &mut Hip, target: Address, value: u32, count: u64) -> Status {
        fill_rows(hip, target, 0, value, count, 1, None)
    }

    #[also(hipMemsetAsync_spt, hipMemsetD8Async, hipMemsetD16Async, hipMemsetD32Async)]
    fn hipMemsetAsync(hip: &mut Hip, target: Address, value: u32, count: u64, stream: Handle) -> Status {
        fill_rows(hip, target, 0, value, count, 1, Some(stream))
    }

    #[also(hipMemset2D_spt, hipMemsetD2D8, hipMemsetD2D16, hipMemsetD2D32)]
    fn hipMemset2D(hip: &mut Hip, target: Address, pitch: u64, value: u32, width: u64, height: u64) -> Status {
        fill_rows(hip, target, pitch, value, width, height, None)
    }

    #[also(hipMemset2DAsync_spt, hipMemsetD2D8Async, hipMemsetD2D16Async, hipMemsetD2D32Async)]
    fn hipMemset2DAsync(
        hip: &mut Hip,
        target: Address,
        pitch: u64,
        value: u32,
        width: u64,
        height: u64,
        stream: Handle,
    ) -> Status {
        fill_rows(hip, target, pitch, value, width, height, Some(stream))
    }

    #[also(hipMemset3D_spt)]
    fn hipMemset3D(hip: &mut Hip, target: hipPitchedPtr, value: u32, extent: hipExtent) -> Status {
        fill(hip, target, value, extent, None)
    }

    #[also(hipMemset3DAsync_spt)]
    fn hipMemset3DAsync(hip: &mut Hip, target: hipPitchedPtr, value: u32, extent: hipExtent, stream: Handle) -> Status {
        fill(hip, target, value, extent, Some(stream))
    }
);
