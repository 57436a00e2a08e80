//! Where compile time goes.

use std::time::{Duration, Instant};

/// Adds up the time of each step by name. The default one is off, and never reads the clock.
#[derive(Debug, Default)]
pub struct Stopwatch {
    step_start: Option<Instant>,
    /// The steps, in the order in which they first ended.
    pub totals: Vec<(&'static str, Duration)>,
}

impl Stopwatch {
    /// One whose first step starts now, if it is on.
    pub fn new(is_on: bool) -> Self {
        Self { step_start: is_on.then(Instant::now), totals: Vec::new() }
    }

    /// Ends the step `name` and starts the next.
    pub fn lap(&mut self, name: &'static str) {
        if let Some(start) = &mut self.step_start {
            let now = Instant::now();
            let time = now - std::mem::replace(start, now);
            self.add(name, time);
        }
    }

    /// A stopwatch for a part of the work that may run on another thread.
    pub(crate) fn fork(&self) -> Self {
        Self::new(self.step_start.is_some())
    }

    /// Counts the steps of a fork in place of the time that has passed here.
    pub(crate) fn join(&mut self, fork: Self) {
        fork.totals.into_iter().for_each(|(name, time)| self.add(name, time));
        self.step_start = self.step_start.map(|_| Instant::now());
    }

    fn add(&mut self, name: &'static str, time: Duration) {
        match self.totals.iter_mut().find(|total| total.0 == name) {
            Some(total) => total.1 += time,
            None => self.totals.push((name, time)),
        }
    }
}
