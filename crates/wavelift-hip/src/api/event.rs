//! Events. Their times are the host's, so they measure the emulator.

use std::time::Instant;

use crate::abi::*;
use crate::entry::api;
use crate::state::{Command, Event, Hip};

fn time_of(hip: &mut Hip, event: Handle) -> Status<Option<Instant>> {
    hip.check_event_not_captured(event)?;
    let event = hip.events.get(event)?;
    let (_, time) =
        event.record.as_ref().filter(|_| event.flags & hipEventDisableTiming == 0).ok_or(Error::InvalidHandle)?;
    Ok(time.get().copied())
}

api!(
    fn hipEventCreate(hip: &mut Hip, event: Out<Handle>) -> Status {
        hipEventCreateWithFlags(hip, event, 0)
    }

    fn hipEventCreateWithFlags(hip: &mut Hip, event: Out<Handle>, flags: u32) -> Status {
        const FENCES: u32 = hipEventDisableSystemFence | hipEventReleaseToDevice | hipEventReleaseToSystem;
        valid(flags & !(FENCES | hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess) == 0)?;
        valid(
            (flags & FENCES).count_ones() <= 1
                && (flags & hipEventInterprocess == 0 || flags & hipEventDisableTiming != 0),
        )?;
        event.check().and(hip.ready())?;
        event.set(hip.events.add(Event { flags, ..Event::default() }))
    }

    fn hipEventDestroy(hip: &mut Hip, event: Handle) -> Status {
        hip.events.remove(event).map(drop)
    }

    #[also(hipEventRecord_spt)]
    pub fn hipEventRecord(hip: &mut Hip, event: Handle, stream: Handle) -> Status {
        hipEventRecordWithFlags(hip, event, stream, 0)
    }

    /// In a capture, an event only marks a place, unless the flag asks for a node.
    fn hipEventRecordWithFlags(hip: &mut Hip, event: Handle, stream: Handle, flags: u32) -> Status {
        hip.events.get(event).and(valid(flags <= hipEventRecordExternal))?;
        match hip.stream_mut(stream)?.capture.clone() {
            Some(place) if flags == 0 => hip.events.get_mut(event).map(|event| event.capture = Some(place)),
            _ => hip.submit(stream, Command::Record(event)),
        }
    }

    #[also(hipStreamWaitEvent_spt)]
    fn hipStreamWaitEvent(hip: &mut Hip, stream: Handle, event: Handle, flags: u32) -> Status {
        let (stream, place) = (hip.stream(stream)?, hip.captured_place(event)?);
        let is_capturing = hip.streams.get(stream)?.capture.is_some();
        valid(flags == 0 || (flags == hipEventWaitExternal && is_capturing))?;
        match place {
            Some(place) if flags == 0 => hip.wait_in_capture(stream, place),
            // A graph cannot depend on work outside it, but it need not wait for what is over.
            None if flags == 0 && is_capturing => {
                let is_over = hip.events.get(event)?.record.as_ref().is_none_or(|&(mark, _)| hip.queue.is_done(mark));
                require(is_over, Error::StreamCaptureIsolation)
            }
            _ => hip.submit(stream, Command::Wait(event)),
        }
    }

    fn hipEventQuery(hip: &mut Hip, event: Handle) -> Status {
        hip.check_event_not_captured(event).and(hip.check_health())?;
        require(
            hip.events.get(event)?.record.as_ref().is_none_or(|&(mark, _)| hip.queue.is_done(mark)),
            Error::NotReady,
        )
    }

    fn hipEventSynchronize(hip: &mut Hip, event: Handle) -> Status {
        hip.check_event_not_captured(event)?;
        let mark = hip.events.get(event)?.record.as_ref().map(|&(mark, _)| mark);
        hip.wait_for(mark.as_slice())
    }

    fn hipEventElapsedTime(hip: &mut Hip, milliseconds: Out<f32>, start: Handle, stop: Handle) -> Status {
        milliseconds.check().and(hip.check_health())?;
        let (start, stop) = time_of(hip, start)?.zip(time_of(hip, stop)?).ok_or(Error::NotReady)?;
        let seconds =
            stop.saturating_duration_since(start).as_secs_f32() - start.saturating_duration_since(stop).as_secs_f32();
        milliseconds.set(seconds * 1000.0)
    }
);
