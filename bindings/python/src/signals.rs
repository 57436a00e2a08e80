//! Lets Python's signal handlers run, and so Ctrl-C raise, during long work.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::{PyResult, Python};

/// Too short for a person to notice, and too long for taking the GIL to cost anything.
const INTERVAL: Duration = Duration::from_millis(20);
/// What a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

/// Does `work` on another thread, with the GIL released. If a handler raises meanwhile, this returns at once, and
/// leaves the thread to end by itself.
pub(crate) fn while_handling<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let (running, mut ended) = mpsc::channel::<()>();
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        // Dropping this, as a panic does too, wakes the caller.
        let _running = running;
        work()
    })?;
    loop {
        let ended = &mut ended;
        if py.detach(move || ended.recv_timeout(INTERVAL)) != Err(RecvTimeoutError::Timeout) {
            return Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        py.check_signals()?;
    }
}
