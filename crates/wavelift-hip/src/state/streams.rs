//! Streams and events, and the submission of commands.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::capture::Frontier;
use super::queue::Mark;
use super::{Command, Hip};
use crate::abi::*;

#[derive(Default)]
pub struct Stream {
    pub flags: u32,
    pub priority: i32,
    /// Empty for all compute units.
    pub compute_unit_mask: Vec<u32>,
    /// Hints that change nothing here, by `hipLaunchAttributeID`.
    pub attributes: BTreeMap<u32, [u64; 8]>,
    pub capture: Option<Frontier>,
}

impl Stream {
    pub fn is_blocking(&self) -> bool {
        self.flags & hipStreamNonBlocking == 0
    }
}

#[derive(Default)]
pub struct Event {
    pub flags: u32,
    /// The command that last recorded it, and the time at which that ran.
    pub record: Option<(Mark, Arc<OnceLock<Instant>>)>,
    /// Instead, where a capture was when it was last recorded.
    pub capture: Option<Frontier>,
}

impl Hip {
    /// The stream that a program means by `handle`.
    pub fn stream(&mut self, handle: Handle) -> Status<Handle> {
        self.target()?;
        if handle == Handle::PER_THREAD_STREAM || (handle == Handle::NULL && self.is_per_thread()) {
            let own = self.thread().stream;
            if !self.streams.has(own) {
                self.thread().stream = self.streams.add(Stream::default());
            }
            return Ok(self.thread().stream);
        }
        let handle = if handle == Handle::NULL { Handle::LEGACY_STREAM } else { handle };
        require(self.streams.has(handle), Error::ContextIsDestroyed).map(|()| handle)
    }

    pub fn stream_mut(&mut self, handle: Handle) -> Status<&mut Stream> {
        let stream = self.stream(handle)?;
        self.streams.get_mut(stream)
    }

    /// The commands that must finish for a stream to be idle.
    pub fn tails_of(&mut self, handle: Handle) -> Status<Vec<Mark>> {
        let stream = self.stream(handle)?;
        self.check_not_captured(stream)?;
        Ok(self.queue.tails(Some(stream), false))
    }

    /// Adds commands to a stream, or to the graph that it is capturing. Gives the last.
    pub fn submit_all(&mut self, handle: Handle, commands: impl IntoIterator<Item = Command>) -> Status<Mark> {
        let stream = self.stream(handle)?;
        self.check_health()?;
        if self.streams.get(stream)?.capture.is_some() {
            return commands
                .into_iter()
                .try_for_each(|command| self.capture(stream, command))
                .map(|()| Mark::default());
        }
        self.check_not_captured(stream)?;
        let last = commands.into_iter().try_fold(Mark::default(), |_, command| self.enqueue(stream, command));
        self.settle(last.unwrap_or_default());
        last
    }

    pub fn submit(&mut self, handle: Handle, command: Command) -> Status {
        self.submit_all(handle, [command]).map(drop)
    }

    pub fn submit_and_wait(&mut self, handle: Handle, command: Command) -> Status {
        let stream = self.stream(handle)?;
        self.check_not_captured(stream)?;
        let mark = self.submit_all(stream, [command])?;
        self.wait_for(&[mark])
    }

    fn enqueue(&mut self, stream: Handle, command: Command) -> Status<Mark> {
        let is_blocking = self.streams.get(stream)?.is_blocking();
        match command {
            Command::Record(event) => {
                self.events.get(event)?;
                let time = Arc::default();
                let mark = self.queue.push(stream, is_blocking, Command::Stamp(Arc::clone(&time)), None);
                let event = self.events.get_mut(event)?;
                (event.record, event.capture) = (Some((mark, time)), None);
                Ok(mark)
            }
            Command::Wait(event) => {
                let record = self.events.get(event)?.record.as_ref().map(|&(mark, _)| mark);
                Ok(self.queue.push(stream, is_blocking, Command::Empty, record))
            }
            Command::Batch(operations, _) => {
                let push = |operation| self.queue.push(stream, is_blocking, Command::Value(operation), None);
                Ok(operations.into_iter().map(push).fold(Mark::default(), Mark::max))
            }
            command => Ok(self.queue.push(stream, is_blocking, command, None)),
        }
    }
}
