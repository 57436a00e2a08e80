//! Streams, and the host's functions in them.

use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Hip, Stream};

/// A lower number is more urgent. Nothing here goes by it, as commands do not compete.
pub const PRIORITIES: std::ops::RangeInclusive<i32> = -1..=1;

/// A bit for each compute unit.
fn full_mask(hip: &Hip) -> Vec<u32> {
    let count = hip.compute_units();
    (0..count.div_ceil(32)).map(|word| u32::MAX >> (32 * (word + 1)).saturating_sub(count)).collect()
}

pub fn host_command(parameters: hipHostNodeParams) -> Status<Command> {
    valid(parameters.r#fn.0.is_some()).map(|()| Command::Host(parameters))
}

api!(
    fn hipStreamCreate(hip: &mut Hip, stream: Out<Handle>) -> Status {
        hipStreamCreateWithPriority(hip, stream, 0, 0)
    }

    fn hipStreamCreateWithFlags(hip: &mut Hip, stream: Out<Handle>, flags: u32) -> Status {
        hipStreamCreateWithPriority(hip, stream, flags, 0)
    }

    fn hipStreamCreateWithPriority(hip: &mut Hip, stream: Out<Handle>, flags: u32, priority: i32) -> Status {
        stream.check().and(valid(flags <= hipStreamNonBlocking)).and(hip.ready())?;
        let priority = priority.clamp(*PRIORITIES.start(), *PRIORITIES.end());
        stream.set(hip.streams.add(Stream { flags, priority, ..Stream::default() }))
    }

    fn hipExtStreamCreateWithCUMask(hip: &mut Hip, stream: Out<Handle>, words: u32, mask: Array<u32>) -> Status {
        valid(words != 0)?;
        let mask = mask.read(words)?.into_iter().chain(std::iter::repeat(0));
        let mask = full_mask(hip).into_iter().zip(mask).map(|(all, given)| all & given).collect();
        hipStreamCreate(hip, stream)?;
        hip.stream_mut(stream.get()?).map(|stream| stream.compute_unit_mask = mask)
    }

    fn hipExtStreamGetCUMask(hip: &mut Hip, stream: Handle, words: u32, mask: Out<u32>) -> Status {
        let all = full_mask(hip);
        valid(words as usize >= all.len())?;
        let own = &hip.stream_mut(stream)?.compute_unit_mask;
        mask.set_all(if own.iter().any(|&word| word != 0) { own } else { &all })
    }

    /// Its commands still run.
    fn hipStreamDestroy(hip: &mut Hip, stream: Handle) -> Status {
        require(stream > Handle::PER_THREAD_STREAM, Error::InvalidHandle)?;
        let capture = hip.stream_mut(stream)?.capture.as_ref().map(|frontier| frontier.capture);
        if let Some(capture) =
            capture.filter(|&capture| hip.captures.get(capture).is_ok_and(|found| found.origin == stream))
        {
            hip.captures.get_mut(capture)?.is_invalidated = true;
            let _ = hip.end_capture(capture);
        }
        hip.streams.remove(stream).map(drop)
    }

    fn hipDeviceGetStreamPriorityRange(_: &mut Hip, least: Out<i32>, greatest: Out<i32>) -> Status {
        least.offer(*PRIORITIES.end());
        greatest.offer(*PRIORITIES.start());
        Ok(())
    }

    #[also(hipStreamGetFlags_spt)]
    fn hipStreamGetFlags(hip: &mut Hip, stream: Handle, flags: Out<u32>) -> Status {
        flags.set(hip.stream_mut(stream)?.flags)
    }

    #[also(hipStreamGetPriority_spt)]
    fn hipStreamGetPriority(hip: &mut Hip, stream: Handle, priority: Out<i32>) -> Status {
        priority.set(hip.stream_mut(stream)?.priority)
    }

    fn hipStreamGetDevice(hip: &mut Hip, stream: Handle, device: Out<i32>) -> Status {
        hip.stream(stream).and_then(|_| device.set(0))
    }

    fn hipGetStreamDeviceId(hip: &mut Hip, stream: Handle) -> i32 {
        hip.stream(stream).map_or(-1, |_| 0)
    }

    fn hipStreamGetId(hip: &mut Hip, stream: Handle, id: Out<u64>) -> Status {
        id.set(hip.stream(stream)?.0)
    }

    #[also(hipStreamQuery_spt)]
    fn hipStreamQuery(hip: &mut Hip, stream: Handle) -> Status {
        let tails = hip.tails_of(stream)?;
        hip.check_health().and(require(tails.is_empty(), Error::NotReady))
    }

    #[also(hipStreamSynchronize_spt)]
    fn hipStreamSynchronize(hip: &mut Hip, stream: Handle) -> Status {
        let tails = hip.tails_of(stream)?;
        hip.wait_for(&tails)
    }

    #[also(hipStreamAddCallback_spt)]
    fn hipStreamAddCallback(
        hip: &mut Hip,
        stream: Handle,
        callback: StreamCallback,
        data: Address,
        flags: u32,
    ) -> Status {
        valid(callback.is_some() && flags == 0)?;
        hip.submit(stream, Command::Callback(callback, stream, data))
    }

    #[also(hipLaunchHostFunc_spt)]
    fn hipLaunchHostFunc(hip: &mut Hip, stream: Handle, function: HostFunction, data: Address) -> Status {
        hip.submit(stream, host_command(hipHostNodeParams { r#fn: function, userData: data })?)
    }
);
