//! Where printed text goes, and in which order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::lock;

/// Where a kernel prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output, for `printf`.
    Output,
    /// Standard error, for the message of a failed assertion.
    Error,
}

type Sink = Box<dyn FnMut(Stream, &[u8]) + Send>;

/// Collects text, unless it has somewhere to send it.
#[derive(Default)]
pub struct Printer {
    pub sink: Option<Sink>,
    collected: [Vec<u8>; 2],
}

impl Printer {
    pub fn print(&mut self, stream: Stream, text: &[u8]) {
        match &mut self.sink {
            Some(sink) => sink(stream, text),
            None => self.collected[stream as usize].extend(text),
        }
    }

    pub fn take(&mut self, stream: Stream) -> Vec<u8> {
        std::mem::take(&mut self.collected[stream as usize])
    }
}

/// Text is printed in the order of these, which the timing of threads does not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    /// The index in the dispatch.
    pub workgroup: u64,
    pub barriers: u64,
    pub wave: u32,
}

/// Holds back a dispatch's text until all earlier workgroups have ended, as long as that is cheap and harmless.
pub struct Console<'a> {
    printer: &'a Mutex<Printer>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_ordering: bool,
    held: BTreeMap<Origin, Vec<(Stream, Vec<u8>)>>,
    held_bytes: usize,
    /// The first workgroup that has not ended, and the later ones that have.
    first_running: u64,
    ended: BTreeSet<u64>,
    /// By workgroup and wave, the last text for standard error. It may explain a trap.
    complaints: BTreeMap<(u64, u32), Vec<u8>>,
}

impl<'a> Console<'a> {
    const MAX_HELD_BYTES: usize = 16 << 20;
    /// How often a thread should call [`Self::release_stale`]: a few times a second.
    pub const PATIENCE_INSTRUCTIONS: u64 = 8_000_000;

    pub fn new(printer: &'a Mutex<Printer>, is_ordering: bool) -> Self {
        Self { printer, state: Mutex::new(State { is_ordering, ..State::default() }) }
    }

    /// Prints what is held of the workgroups up to `last`.
    fn release(&self, state: &mut State, last: u64) {
        while let Some(entry) = state.held.first_entry().filter(|entry| entry.key().workgroup <= last) {
            for (stream, text) in entry.remove() {
                state.held_bytes -= text.len();
                lock(self.printer).print(stream, &text);
            }
        }
    }

    /// Takes what the lanes of one call have printed.
    pub fn write(&self, origin: Origin, texts: Vec<(Stream, Vec<u8>)>) {
        let mut state = lock(&self.state);
        if let Some((_, text)) = texts.iter().find(|(stream, _)| *stream == Stream::Error) {
            state.complaints.insert((origin.workgroup, origin.wave), text.clone());
        }
        for (stream, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            state.held_bytes += text.len();
            let runs = state.held.entry(origin).or_default();
            match runs.last_mut().filter(|(last, _)| *last == stream) {
                Some((_, run)) => run.extend(text),
                None => runs.push((stream, text)),
            }
        }
        if !state.is_ordering || state.held_bytes > Self::MAX_HELD_BYTES {
            self.release(&mut state, u64::MAX);
        }
    }

    pub fn end_workgroup(&self, index: u64) {
        let state = &mut *lock(&self.state);
        state.complaints.extract_if((index, 0)..=(index, u32::MAX), |_, _| true).for_each(drop);
        state.ended.insert(index);
        while state.ended.remove(&state.first_running) {
            self.release(state, state.first_running);
            state.first_running += 1;
        }
    }

    /// From now on text is printed as it comes. Once workgroups wait for each other, their order could put an effect
    /// before its cause.
    pub fn stop_ordering(&self) {
        let mut state = lock(&self.state);
        state.is_ordering = false;
        self.release(&mut state, u64::MAX);
    }

    /// Prints all that is held if the first of it was there at the last call, which left `first` for this one.
    pub fn release_stale(&self, first: &mut Option<Origin>) {
        let mut state = lock(&self.state);
        if first.is_some_and(|origin| state.held.contains_key(&origin)) {
            self.release(&mut state, u64::MAX);
        }
        *first = state.held.keys().next().copied();
    }

    /// Prints the rest, up to the workgroup `last`. Whether later ones ran at all depends on the threads.
    pub fn finish(&self, last: u64) {
        self.release(&mut lock(&self.state), last);
    }

    /// What a wave last wrote to standard error, or else another wave of its workgroup did.
    pub fn complaint(&self, workgroup: u64, wave: u32) -> Option<Vec<u8>> {
        let complaints = &lock(&self.state).complaints;
        let any = || complaints.range((workgroup, 0)..=(workgroup, u32::MAX)).map(|(_, text)| text).next();
        complaints.get(&(workgroup, wave)).or_else(any).cloned()
    }
}
