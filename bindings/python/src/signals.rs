//! Lets Python's signal handlers run, and so Ctrl-C raise, during long work.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::{PyResult, Python};

/// Too short for a person to notice, and too long for taking the GIL to cost anything.
const INTERVAL: Duration = Duration::from_millis(20);
/// What a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

fn worker() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

/// Gives `work` a way to say that it has ended, which a panic does too.
fn announcing<T>(work: impl FnOnce() -> T + Send) -> (impl FnOnce() -> T + Send, Receiver<()>) {
    let (running, ended) = mpsc::channel();
    let work = move || {
        let _running = running;
        work()
    };
    (work, ended)
}

fn wait(py: Python<'_>, ended: &mut Receiver<()>) -> PyResult<()> {
    loop {
        let ended = &mut *ended;
        if py.detach(move || ended.recv_timeout(INTERVAL)) != Err(RecvTimeoutError::Timeout) {
            return Ok(());
        }
        py.check_signals()?;
    }
}

/// Does `work` on another thread, with the GIL released. If a handler raises meanwhile, this returns at once, and
/// leaves the thread to end by itself.
pub(crate) fn while_handling<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let (work, mut ended) = announcing(work);
    let worker = worker().spawn(work)?;
    wait(py, &mut ended)?;
    Ok(worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
}

/// The same for work that uses Python's memory. If a handler raises, this calls `stop` and waits for the work to end.
pub(crate) fn until_stopped<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send,
    stop: impl FnOnce(),
) -> PyResult<T> {
    let (work, mut ended) = announcing(work);
    thread::scope(|scope| {
        let worker = worker().spawn_scoped(scope, work)?;
        let waited = wait(py, &mut ended).inspect_err(|_| stop());
        let outcome = py.detach(|| worker.join()).unwrap_or_else(|panic| resume_unwind(panic));
        waited.map(|()| outcome)
    })
}
