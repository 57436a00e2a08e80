//! Decides when a kernel or a stream that waits for a change to memory will wait for ever.
//!
//! That is certain once every thread of the program waits in HIP. Otherwise only time can tell.

use std::time::{Duration, Instant};

use crate::boundary::process;

const CENSUS_INTERVAL: Duration = Duration::from_millis(20);
/// A signal handler or another process can still change the host's memory.
const PATIENCE_WHEN_ALL_WAIT: Duration = Duration::from_secs(2);
/// Only a further command can change the device's.
const PATIENCE_WITH_DEVICE_MEMORY: Duration = Duration::from_secs(10);
/// This counts only while some thread waits in HIP, since a kernel that serves the host may be idle for any time.
const PATIENCE_WITH_HOST_MEMORY: Duration = Duration::from_secs(60);

pub struct Watchdog {
    /// How many commands have finished.
    epoch: u64,
    /// The threads that have found, in this epoch, that they must go on waiting.
    waiters: usize,
    last_progress: Instant,
    first_waiter_since: Instant,
    last_census: Instant,
    all_wait_since: Option<Instant>,
}

impl Default for Watchdog {
    fn default() -> Self {
        let now = Instant::now();
        Self {
            epoch: 0,
            waiters: 0,
            last_progress: now,
            first_waiter_since: now,
            last_census: now,
            all_wait_since: None,
        }
    }
}

impl Watchdog {
    pub fn note_progress(&mut self) {
        *self = Self { epoch: self.epoch + 1, ..Self::default() };
    }

    pub fn note_waiter(&mut self, counted_in: &mut Option<u64>) {
        if counted_in.replace(self.epoch) != Some(self.epoch) {
            if self.waiters == 0 {
                self.first_waiter_since = Instant::now();
            }
            self.waiters += 1;
        }
    }

    pub fn forget_waiter(&mut self, counted_in: Option<u64>) {
        if counted_in == Some(self.epoch) {
            self.waiters -= 1;
            self.all_wait_since = None;
        }
    }

    /// For a command that has just looked at memory once more, and has been stuck for `stuck_for`.
    pub fn has_given_up(&mut self, polls_host: bool, stuck_for: Duration) -> bool {
        if let Some(since) = self.all_wait_since {
            return !polls_host || since.elapsed().min(stuck_for) >= PATIENCE_WHEN_ALL_WAIT;
        }
        if self.waiters > 0 && self.last_census.elapsed() >= CENSUS_INTERVAL {
            self.last_census = Instant::now();
            // A thread may have written the memory and ended since that look, so the verdict waits for the next.
            self.all_wait_since = (process::program_threads() == Some(self.waiters)).then(Instant::now);
        }
        if polls_host {
            self.waiters > 0 && stuck_for.min(self.first_waiter_since.elapsed()) >= PATIENCE_WITH_HOST_MEMORY
        } else {
            stuck_for.min(self.last_progress.elapsed()) >= PATIENCE_WITH_DEVICE_MEMORY
        }
    }
}
