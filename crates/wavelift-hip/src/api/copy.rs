//! Copies in the style of the runtime API.

use wavelift_runtime::Variable;

use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Hip};

pub fn command(hip: &mut Hip, copy: hipMemcpy3DParms) -> Status<Command> {
    hip.check_copy(&copy).map(|_| Command::Copy(Box::new(copy)))
}

pub fn copy_and_wait(hip: &mut Hip, copy: hipMemcpy3DParms, stream: Handle) -> Status {
    hip.ready()?;
    let command = command(hip, copy)?;
    hip.submit_and_wait(stream, command)
}

/// When it returns, HIP has finished with any memory that is not pinned, and programs rely on that.
pub fn copy_in_stream(hip: &mut Hip, copy: hipMemcpy3DParms, stream: Handle) -> Status {
    hip.ready()?;
    let [knows_target, knows_source] = hip.check_copy(&copy)?;
    if (knows_target && knows_source) || hip.stream_mut(stream)?.capture.is_some() {
        return hip.submit(stream, Command::Copy(Box::new(copy)));
    }
    match (knows_target && !hip.queue.is_empty()).then(|| copy.staged()).flatten() {
        Some(staged) => hip.submit(stream, staged),
        None => hip.submit_and_wait(stream, Command::Copy(Box::new(copy))),
    }
}

fn rectangle(
    target: Address,
    target_pitch: u64,
    source: Address,
    source_pitch: u64,
    width: u64,
    height: u64,
    kind: u32,
) -> Status<hipMemcpy3DParms> {
    require(width <= target_pitch.min(source_pitch), Error::InvalidPitchValue)?;
    let (target, source) =
        (hipPitchedPtr::of(target, target_pitch, height), hipPitchedPtr::of(source, source_pitch, height));
    Ok(hipMemcpy3DParms::between(target, source, hipExtent { width, height, depth: 1 }, kind))
}

pub fn cuboid(copy: In<hipMemcpy3DParms>) -> Status<hipMemcpy3DParms> {
    let copy = copy.get()?;
    for (pointer, position) in [(copy.dstPtr, copy.dstPos), (copy.srcPtr, copy.srcPos)] {
        valid(pointer.ptr != 0)?;
        require(pointer.xsize <= pointer.pitch, Error::InvalidPitchValue)?;
        valid(position.x.saturating_add(copy.extent.width) <= pointer.pitch)?;
    }
    Ok(copy)
}

/// Where a copy of `size` bytes starts in a variable. It must not go in the direction `wrong`.
fn part_of_symbol(hip: &mut Hip, symbol: Address, size: u64, offset: u64, kind: u32, wrong: u32) -> Status<Address> {
    require(kind != wrong && kind != hipMemcpyHostToHost, Error::InvalidMemcpyDirection)?;
    let Variable { address, size: room } = hip.symbol(symbol)?;
    if offset.saturating_add(size) > room {
        let name = hip.memory.at(address).map_or("the variable".to_owned(), |found| found.name.clone());
        let reason = format!("a {size}-byte copy is out of bounds: offset {offset} of {name}, which has {room} bytes");
        return Err(hip.refuse(Error::InvalidValue, reason));
    }
    Ok(address + offset)
}

pub fn to_symbol(
    hip: &mut Hip,
    symbol: Address,
    source: Address,
    size: u64,
    offset: u64,
    kind: u32,
) -> Status<hipMemcpy3DParms> {
    let target = part_of_symbol(hip, symbol, size, offset, kind, hipMemcpyDeviceToHost)?;
    Ok(hipMemcpy3DParms::linear(target, source, size, kind))
}

pub fn from_symbol(
    hip: &mut Hip,
    target: Address,
    symbol: Address,
    size: u64,
    offset: u64,
    kind: u32,
) -> Status<hipMemcpy3DParms> {
    let source = part_of_symbol(hip, symbol, size, offset, kind, hipMemcpyHostToDevice)?;
    Ok(hipMemcpy3DParms::linear(target, source, size, kind))
}

fn between_peers(hip: &mut Hip, copy: In<hipMemcpy3DPeerParms>) -> Status<hipMemcpy3DParms> {
    let hipMemcpy3DPeerParms { srcArray, srcPos, srcPtr, srcDevice, dstArray, dstPos, dstPtr, dstDevice, extent } =
        copy.get()?;
    hip.ordinal(srcDevice).and(hip.ordinal(dstDevice))?;
    Ok(hipMemcpy3DParms { srcArray, srcPos, srcPtr, dstArray, dstPos, dstPtr, extent, kind: hipMemcpyDeviceToDevice })
}

/// Checks every copy of a batch before it submits any.
fn batch(
    hip: &mut Hip,
    count: u64,
    failed: Out<u64>,
    stream: Handle,
    copy: impl Fn(u64) -> Status<hipMemcpy3DParms>,
) -> Status {
    failed.offer(u64::MAX);
    valid(count != 0).and(hip.ready())?;
    let check =
        |index| copy(index).and_then(|copy| hip.check_copy(&copy).map(|_| copy)).inspect_err(|_| failed.offer(index));
    let copies = (0..count).map(check).collect::<Status<Vec<_>>>()?;
    copies.into_iter().try_for_each(|copy| copy_in_stream(hip, copy, stream))
}

api!(
    #[also(hipMemcpy_spt)]
    fn hipMemcpy(hip: &mut Hip, target: Address, source: Address, size: u64, kind: u32) -> Status {
        hipMemcpyWithStream(hip, target, source, size, kind, Handle::NULL)
    }

    fn hipMemcpyWithStream(
        hip: &mut Hip,
        target: Address,
        source: Address,
        size: u64,
        kind: u32,
        stream: Handle,
    ) -> Status {
        let copy = hipMemcpy3DParms::linear(target, source, size, kind);
        if hip.stream_mut(stream)?.capture.is_some() {
            copy_in_stream(hip, copy, stream)
        } else {
            copy_and_wait(hip, copy, stream)
        }
    }

    #[also(hipMemcpyAsync_spt)]
    fn hipMemcpyAsync(hip: &mut Hip, target: Address, source: Address, size: u64, kind: u32, stream: Handle) -> Status {
        copy_in_stream(hip, hipMemcpy3DParms::linear(target, source, size, kind), stream)
    }

    #[also(hipMemcpyHtoD, hipMemcpyDtoH)]
    fn hipMemcpyDtoD(hip: &mut Hip, target: Address, source: Address, size: u64) -> Status {
        hipMemcpy(hip, target, source, size, hipMemcpyDeviceToDevice)
    }

    #[also(hipMemcpyHtoDAsync, hipMemcpyDtoHAsync)]
    fn hipMemcpyDtoDAsync(hip: &mut Hip, target: Address, source: Address, size: u64, stream: Handle) -> Status {
        hipMemcpyAsync(hip, target, source, size, hipMemcpyDeviceToDevice, stream)
    }

    fn hipMemcpyPeer(
        hip: &mut Hip,
        target: Address,
        target_device: i32,
        source: Address,
        source_device: i32,
        size: u64,
    ) -> Status {
        hip.ordinal(target_device).and(hip.ordinal(source_device))?;
        hipMemcpyDtoD(hip, target, source, size)
    }

    fn hipMemcpyPeerAsync(
        hip: &mut Hip,
        target: Address,
        target_device: i32,
        source: Address,
        source_device: i32,
        size: u64,
        stream: Handle,
    ) -> Status {
        hip.ordinal(target_device).and(hip.ordinal(source_device))?;
        hipMemcpyDtoDAsync(hip, target, source, size, stream)
    }

    #[also(hipMemcpy2D_spt)]
    fn hipMemcpy2D(
        hip: &mut Hip,
        target: Address,
        target_pitch: u64,
        source: Address,
        source_pitch: u64,
        width: u64,
        height: u64,
        kind: u32,
    ) -> Status {
        copy_and_wait(hip, rectangle(target, target_pitch, source, source_pitch, width, height, kind)?, Handle::NULL)
    }

    #[also(hipMemcpy2DAsync_spt)]
    fn hipMemcpy2DAsync(
        hip: &mut Hip,
        target: Address,
        target_pitch: u64,
        source: Address,
        source_pitch: u64,
        width: u64,
        height: u64,
        kind: u32,
        stream: Handle,
    ) -> Status {
        copy_in_stream(hip, rectangle(target, target_pitch, source, source_pitch, width, height, kind)?, stream)
    }

    #[also(hipMemcpy3D_spt)]
    fn hipMemcpy3D(hip: &mut Hip, copy: In<hipMemcpy3DParms>) -> Status {
        copy_and_wait(hip, cuboid(copy)?, Handle::NULL)
    }

    #[also(hipMemcpy3DAsync_spt)]
    fn hipMemcpy3DAsync(hip: &mut Hip, copy: In<hipMemcpy3DParms>, stream: Handle) -> Status {
        copy_in_stream(hip, cuboid(copy)?, stream)
    }

    fn hipMemcpy3DPeer(hip: &mut Hip, copy: In<hipMemcpy3DPeerParms>) -> Status {
        between_peers(hip, copy).and_then(|copy| copy_and_wait(hip, copy, Handle::NULL))
    }

    fn hipMemcpy3DPeerAsync(hip: &mut Hip, copy: In<hipMemcpy3DPeerParms>, stream: Handle) -> Status {
        between_peers(hip, copy).and_then(|copy| copy_in_stream(hip, copy, stream))
    }

    #[also(hipMemcpyToSymbol_spt)]
    fn hipMemcpyToSymbol(hip: &mut Hip, symbol: Address, source: Address, size: u64, offset: u64, kind: u32) -> Status {
        to_symbol(hip, symbol, source, size, offset, kind).and_then(|copy| copy_and_wait(hip, copy, Handle::NULL))
    }

    #[also(hipMemcpyToSymbolAsync_spt)]
    fn hipMemcpyToSymbolAsync(
        hip: &mut Hip,
        symbol: Address,
        source: Address,
        size: u64,
        offset: u64,
        kind: u32,
        stream: Handle,
    ) -> Status {
        to_symbol(hip, symbol, source, size, offset, kind).and_then(|copy| copy_in_stream(hip, copy, stream))
    }

    #[also(hipMemcpyFromSymbol_spt)]
    fn hipMemcpyFromSymbol(
        hip: &mut Hip,
        target: Address,
        symbol: Address,
        size: u64,
        offset: u64,
        kind: u32,
    ) -> Status {
        from_symbol(hip, target, symbol, size, offset, kind).and_then(|copy| copy_and_wait(hip, copy, Handle::NULL))
    }

    #[also(hipMemcpyFromSymbolAsync_spt)]
    fn hipMemcpyFromSymbolAsync(
        hip: &mut Hip,
        target: Address,
        symbol: Address,
        size: u64,
        offset: u64,
        kind: u32,
        stream: Handle,
    ) -> Status {
        from_symbol(hip, target, symbol, size, offset, kind).and_then(|copy| copy_in_stream(hip, copy, stream))
    }

    /// The attributes are hints, except for flags that make a copy something else.
    fn hipMemcpyBatchAsync(
        hip: &mut Hip,
        targets: Array<Address>,
        sources: Array<Address>,
        sizes: Array<u64>,
        count: u64,
        attributes: Array<hipMemcpyAttributes>,
        _first_copies: Array<u64>,
        attribute_count: u64,
        failed: Out<u64>,
        stream: Handle,
    ) -> Status {
        if attributes
            .read(attribute_count)?
            .iter()
            .any(|attributes| attributes.flags > hipMemcpyFlagPreferOverlapWithCompute)
        {
            return Err(hip.lack("AMD's own flags for a batch of copies"));
        }
        batch(hip, count, failed, stream, |index| {
            Ok(hipMemcpy3DParms::linear(targets.at(index)?, sources.at(index)?, sizes.at(index)?, hipMemcpyDefault))
        })
    }

    fn hipMemcpy3DBatchAsync(
        hip: &mut Hip,
        count: u64,
        copies: Array<hipMemcpy3DBatchOp>,
        failed: Out<u64>,
        flags: u64,
        stream: Handle,
    ) -> Status {
        valid(flags == 0)?;
        batch(hip, count, failed, stream, |index| {
            let hipMemcpy3DBatchOp { src, dst, extent, .. } = copies.at(index)?;
            // A length of 0 means that rows or layers are packed.
            let rows = |side: hipMemcpy3DOperand| {
                let or = |given, packed| if given == 0 { packed } else { given };
                valid(side.r#type == hipMemcpyOperandTypePointer)?;
                Ok(hipPitchedPtr::of(
                    side._pointer,
                    or(side._row_length, extent.width),
                    or(side._layer_height, extent.height),
                ))
            };
            Ok(hipMemcpy3DParms::between(rows(dst)?, rows(src)?, extent, hipMemcpyDefault))
        })
    }
);
