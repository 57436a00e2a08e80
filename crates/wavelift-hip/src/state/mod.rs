//! What a process has made, behind one lock.
//!
//! A function holds the lock except while it waits. Kernels and host functions run without it, on threads of their own.

mod advice;
mod allocations;
mod capture;
mod code;
mod command;
mod deadlock;
mod executor;
mod gpu;
mod graph;
mod queue;
mod report;
mod streams;
mod table;
pub mod thread;
mod transfer;
mod virtual_memory;

use std::ops::{Deref, DerefMut};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;
use wavelift_runtime::{Finding, Leak};

pub use advice::Hints;
pub use allocations::{Allocation, Kind, Pool, Usage};
pub use capture::{Capture, Frontier};
pub use code::{Kernel, Role};
pub use command::{Command, KernelCall, ValueOperation};
pub use gpu::MEMORY_BYTES;
pub use graph::{Executable, Graph, References, UserObject};
pub use streams::{Event, Stream};
pub use table::Table;
pub use transfer::Fill;
pub use virtual_memory::GRANULARITY;

use crate::Settings;
use crate::abi::{Error, Handle, Status};
use crate::boundary::loaded;

static STATE: OnceLock<Mutex<State>> = OnceLock::new();
/// Is notified whenever a command ends or a kernel starts to wait.
static PROGRESS: Condvar = Condvar::new();

#[derive(Default)]
pub struct State {
    pub settings: Settings,
    pub report: report::Report,
    /// What work on the device fails with until it is reset.
    pub fault: Option<Error>,
    pub gpu: gpu::Gpu,
    pub queue: queue::Queue,
    watchdog: deadlock::Watchdog,
    pub memory: allocations::Allocations,
    pub code: code::Code,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub captures: Table<Capture>,
    pub graphs: graph::Graphs,
    threads: FxHashMap<u64, thread::ThreadState>,
    release: Option<u8>,
}

impl State {
    fn new() -> Self {
        let mut state = Self::default();
        state.streams.put(Handle::LEGACY_STREAM, Stream::default());
        match Settings::from_environment() {
            Ok(settings) => {
                state.report.path = settings.report.clone();
                state.settings = settings;
            }
            Err(error) => state.gpu.refusal = Some(error.to_string()),
        }
        state
    }

    /// The major version of the HIP that the program was linked to. One that opens the library itself gets the newest.
    pub fn release(&mut self) -> u8 {
        let linked =
            || loaded::needed_libraries().iter().find_map(|name| name.strip_prefix("libamdhip64.so.")?.parse().ok());
        *self.release.get_or_insert_with(|| linked().unwrap_or(7))
    }

    pub fn thread(&mut self) -> &mut thread::ThreadState {
        self.threads.entry(thread::id()).or_default()
    }

    pub fn check_health(&self) -> Status {
        self.fault.map_or(Ok(()), Err)
    }

    /// Fails the device for a reason that is not a kernel's fault. Only the first failure is reported.
    pub fn fail(&mut self, error: Error, message: &str) {
        if self.fault.is_none() {
            self.fault = Some(error);
            self.report.failure(message);
        }
    }

    pub fn note_panic(&mut self, place: &str) {
        self.fail(Error::Unknown, &format!("wavelift failed in {place}; this is a bug in wavelift"));
    }
}

/// The locked state, during one call.
pub struct Hip {
    guard: Option<MutexGuard<'static, State>>,
    /// The function that was called.
    pub name: &'static str,
}

impl Hip {
    /// For a thread of the program.
    pub fn enter(name: &'static str) -> Self {
        thread::note_entry();
        Self::lock(name)
    }

    fn lock(name: &'static str) -> Self {
        let state = STATE.get_or_init(|| Mutex::new(State::new()));
        Self { guard: Some(state.lock().unwrap_or_else(PoisonError::into_inner)), name }
    }

    /// Whether the null stream means the thread's own.
    pub fn is_per_thread(&self) -> bool {
        self.name.ends_with("_spt")
    }

    /// Lets go of the lock until something happens, or for at most `timeout`.
    fn pause(&mut self, timeout: Duration) {
        let wait = |guard| PROGRESS.wait_timeout(guard, timeout).unwrap_or_else(PoisonError::into_inner).0;
        self.guard = self.guard.take().map(wait);
    }

    /// Fails the call. HIP's code seldom tells a user what was wrong, and programs often ignore it.
    pub fn refuse(&mut self, error: Error, reason: impl std::fmt::Display) -> Error {
        let name = self.name;
        self.report.refusal(name, error, &reason.to_string());
        error
    }

    /// Fails the call for something that HIP has and this library has not.
    pub fn lack(&mut self, what: &str) -> Error {
        self.refuse(Error::NotSupported, format_args!("wavelift does not support {what}"))
    }
}

impl Drop for Hip {
    fn drop(&mut self) {
        self.guard = None;
        graph::destroy_doomed_objects();
    }
}

impl Deref for Hip {
    type Target = State;

    fn deref(&self) -> &State {
        self.guard.as_ref().expect("only `pause` takes the guard")
    }
}

impl DerefMut for Hip {
    fn deref_mut(&mut self) -> &mut State {
        self.guard.as_mut().expect("only `pause` takes the guard")
    }
}

/// Lets the commands that are left finish, and reports leaks and profiles.
pub fn at_exit() {
    if STATE.get().is_none() {
        return;
    }
    let mut hip = Hip::lock("exit");
    if !hip.queue.is_this_process() {
        return;
    }
    // After a fault, a program seldom gets as far as freeing its memory.
    if hip.synchronize().is_ok() && hip.settings.leaks {
        let left = hip.memory.all().into_iter().filter(|allocation| allocation.kind.is_of_program());
        let leaks: Vec<_> =
            left.map(|allocation| Leak { name: allocation.name.clone(), size: allocation.size }).collect();
        leaks.iter().for_each(|leak| hip.report.finding(Finding::Leak(leak)));
    }
    for profile in hip.idle_device().map(|device| device.take_profiles()).unwrap_or_default() {
        report::profile(&profile, &hip.settings);
    }
}
