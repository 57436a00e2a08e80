//! What each thread has to itself. The thread-locals have no destructors, so they outlast those of the program.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Hip;
use crate::abi::{Error, Handle, Status, dim3};

/// What stands between `<<<` and `>>>`, and the arguments that `hipSetupArgument` has added.
pub struct Configuration {
    pub grid: dim3,
    pub block: dim3,
    pub lds: u64,
    pub stream: Handle,
    pub arguments: Vec<u8>,
}

#[derive(Default)]
pub struct ThreadState {
    /// A stack, since evaluating a kernel's arguments may launch another.
    pub configurations: Vec<Configuration>,
    pub contexts: Vec<Handle>,
    pub stream: Handle,
    pub capture_mode: u32,
}

/// Removes its thread's state when the thread ends.
struct Janitor;

impl Drop for Janitor {
    fn drop(&mut self) {
        let mut hip = Hip::lock("the end of a thread");
        if let Some(state) = hip.threads.remove(&id()) {
            let _ = hip.streams.remove(state.stream);
        }
    }
}

thread_local! {
    static ID: Cell<u64> = const { Cell::new(0) };
    static LAST_RESULT: Cell<Option<Error>> = const { Cell::new(None) };
    static LAST_FAILURE: Cell<Option<Error>> = const { Cell::new(None) };
    pub static RUNS_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
    static JANITOR: Janitor = const { Janitor };
}

pub fn id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    if ID.get() == 0 {
        ID.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }
    ID.get()
}

/// Makes sure that the thread has a janitor.
pub(super) fn note_entry() {
    let _ = JANITOR.try_with(|_| {});
}

pub fn note_result(result: Status) {
    if result != Err(Error::NotReady) {
        LAST_RESULT.set(result.err());
        LAST_FAILURE.set(result.err().or(LAST_FAILURE.get()));
    }
}

/// The error of the last call, if it failed.
pub fn last_result() -> Option<Error> {
    LAST_RESULT.get()
}

/// The last error since `forget_errors`, whatever has succeeded after it.
pub fn last_failure() -> Option<Error> {
    LAST_FAILURE.get()
}

pub fn forget_errors() {
    LAST_RESULT.set(None);
    LAST_FAILURE.set(None);
}
