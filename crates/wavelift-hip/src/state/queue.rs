//! The commands that have not finished, and their order.
//!
//! A call that submits a command stays until it has run, so a program's commands run in the order of submission. Only
//! when a command has to wait for the host does the call return early. Later ones may then overtake it, as far as
//! streams and events allow.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::code::Code;
use super::{Command, Hip, PROGRESS, State, thread};
use crate::abi::{Error, Handle, Status};

/// A host function that takes longer than this may be waiting for the thread that submitted it.
const HOST_FUNCTION_GRACE: Duration = Duration::from_millis(20);
const LONG_PAUSE: Duration = Duration::from_secs(1);

/// Names a command. The default one has always finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    serial: u64,
    stream: Handle,
}

struct Entry {
    serial: u64,
    /// Commands of other streams that come first.
    after: Vec<Mark>,
    command: Command,
    is_running: bool,
}

/// A stream that has commands. It outlasts the stream's handle.
struct Lane {
    /// Whether it takes turns with the null stream.
    is_blocking: bool,
    entries: VecDeque<Entry>,
}

#[derive(Default)]
pub struct Queue {
    lanes: BTreeMap<Handle, Lane>,
    submitted: u64,
    /// The process whose threads run the commands. A child of `fork` has none of them.
    process: Option<u32>,
    /// The kernel that has the device.
    pub(super) kernel: Option<Mark>,
    /// Whether it has found itself waiting since the last submission.
    pub(super) is_kernel_waiting: bool,
    /// Those that are running, and since when.
    pub(super) host_functions: Vec<(Mark, Instant)>,
    pub(super) has_poller: bool,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    pub(super) fn is_this_process(&self) -> bool {
        self.process.is_none_or(|process| process == std::process::id())
    }

    pub fn is_done(&self, mark: Mark) -> bool {
        self.lanes
            .get(&mark.stream)
            .and_then(|lane| lane.entries.front())
            .is_none_or(|first| first.serial > mark.serial)
    }

    /// The last command of each stream that a new one in `stream` would follow.
    pub fn tails(&self, stream: Option<Handle>, is_blocking: bool) -> Vec<Mark> {
        let comes_first = |other: Handle, lane: &Lane| match stream {
            None => true,
            Some(Handle::LEGACY_STREAM) => lane.is_blocking,
            Some(stream) => other == stream || (is_blocking && other == Handle::LEGACY_STREAM),
        };
        let lanes = self.lanes.iter().filter(|&(&other, lane)| comes_first(other, lane));
        lanes.filter_map(|(&stream, lane)| Some(Mark { serial: lane.entries.back()?.serial, stream })).collect()
    }

    pub(super) fn push(&mut self, stream: Handle, is_blocking: bool, command: Command, event: Option<Mark>) -> Mark {
        if self.is_empty() {
            self.process = Some(std::process::id());
        }
        let mut after = self.tails(Some(stream), is_blocking);
        after.extend(event);
        self.submitted += 1;
        self.is_kernel_waiting = false;
        let lane = self.lanes.entry(stream).or_insert_with(|| Lane { is_blocking, entries: VecDeque::new() });
        lane.entries.push_back(Entry { serial: self.submitted, after, command, is_running: false });
        Mark { serial: self.submitted, stream }
    }

    /// The commands whose turn it is, in the order of submission.
    pub(super) fn ready(&self) -> Vec<Mark> {
        let is_ready = |entry: &&Entry| !entry.is_running && entry.after.iter().all(|&mark| self.is_done(mark));
        let heads = self.lanes.iter().filter_map(|(&stream, lane)| {
            lane.entries.front().filter(is_ready).map(|entry| Mark { serial: entry.serial, stream })
        });
        let mut heads: Vec<_> = heads.collect();
        heads.sort_unstable();
        heads
    }

    fn head(&mut self, mark: Mark) -> &mut Entry {
        let lane = self.lanes.get_mut(&mark.stream);
        lane.and_then(|lane| lane.entries.front_mut()).expect("only the first command of a stream runs")
    }

    pub(super) fn take(&mut self, mark: Mark) -> Command {
        self.head(mark).is_running = true;
        std::mem::replace(&mut self.head(mark).command, Command::Empty)
    }

    pub(super) fn put_back(&mut self, mark: Mark, command: Command) {
        let entry = self.head(mark);
        (entry.command, entry.is_running) = (command, false);
    }

    fn pop(&mut self, mark: Mark) {
        if self
            .lanes
            .get_mut(&mark.stream)
            .is_some_and(|lane| lane.entries.pop_front().is_some() && lane.entries.is_empty())
        {
            self.lanes.remove(&mark.stream);
        }
    }

    pub(super) fn has_kernel_of(&self, module: Handle, code: &Code) -> bool {
        let id = code.modules.get(module).ok().map(|module| module.id);
        let mut commands = self.lanes.values().flat_map(|lane| &lane.entries).map(|entry| &entry.command);
        commands.any(|command| matches!(command, Command::Kernel(call) if Some(call.kernel.module) == id))
    }

    fn is_kernel_running(&self) -> bool {
        self.kernel.is_some() && !self.is_kernel_waiting
    }
}

impl State {
    pub(super) fn finish(&mut self, mark: Mark) {
        self.queue.pop(mark);
        self.watchdog.note_progress();
        PROGRESS.notify_all();
    }
}

impl Hip {
    /// Runs what can run, and stays until `mark` is done or all that is left waits for the host.
    pub(super) fn settle(&mut self, mark: Mark) {
        self.advance(None);
        while !self.queue.is_done(mark) {
            let graces = self
                .queue
                .host_functions
                .iter()
                .filter_map(|(_, since)| HOST_FUNCTION_GRACE.checked_sub(since.elapsed()));
            match graces.max() {
                Some(grace) => self.pause(grace),
                None if self.queue.is_kernel_running() => self.pause(LONG_PAUSE),
                None => return,
            }
        }
    }

    /// Stays while another thread's kernel has the device, unless that waits for the host.
    pub(super) fn wait_while_kernel_runs(&mut self) {
        while self.queue.is_kernel_running() {
            self.pause(LONG_PAUSE);
        }
    }

    pub fn wait_until(&mut self, condition: impl Fn(&State) -> bool) -> Status {
        let mut counted_in = None;
        while !condition(self) {
            if thread::RUNS_HOST_FUNCTION.get() {
                return Err(self.refuse(Error::IllegalState, "a stream's host function must not wait for the device"));
            }
            self.watchdog.note_waiter(&mut counted_in);
            self.pause(LONG_PAUSE);
        }
        self.watchdog.forget_waiter(counted_in);
        Ok(())
    }

    /// Waits for commands, and fails if the device has faulted.
    pub fn wait_for(&mut self, marks: &[Mark]) -> Status {
        self.wait_until(|state| marks.iter().all(|&mark| state.queue.is_done(mark)))?;
        self.check_health()
    }

    /// Waits for all that has been submitted so far.
    pub fn synchronize(&mut self) -> Status {
        let tails = self.queue.tails(None, true);
        self.wait_for(&tails)
    }
}
