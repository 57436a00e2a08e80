//! Shows on a terminal how far a long launch has got.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use wavelift::emulator::Progress;

/// A launch that ends sooner shows nothing.
const DELAY: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_millis(200);
/// The time keeps moving while a single workgroup runs.
const TEMPLATE: &str = "{wide_bar} {human_pos} of {human_len} workgroups, {elapsed}";

/// Does `work`, and then takes the bar away.
pub fn showing<T>(bar: &ProgressBar, progress: Progress, work: impl FnOnce() -> T) -> T {
    if bar.is_hidden() {
        return work();
    }
    bar.set_style(ProgressStyle::with_template(TEMPLATE).expect("the template is valid"));
    let (running, ended) = mpsc::channel::<()>();
    let draw = move || {
        let mut pause = DELAY;
        while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            let (done, workgroups) = progress.workgroups();
            bar.set_length(workgroups);
            bar.set_position(done);
            pause = INTERVAL;
        }
        bar.finish_and_clear();
    };
    thread::scope(|scope| {
        // Without a thread there is only no bar.
        let _ = thread::Builder::new().spawn_scoped(scope, draw);
        let _running = running;
        work()
    })
}
