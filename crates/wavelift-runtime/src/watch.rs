//! What other threads see of a device while it runs a kernel.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Follows and stops a device's dispatches. Every method is safe in a signal handler.
#[derive(Debug, Default)]
pub struct Watch {
    is_interrupted: AtomicBool,
    is_waiting_for_host: AtomicBool,
    ended: AtomicU64,
    workgroups: AtomicU64,
}

impl Watch {
    /// Ends the dispatch that is running, or else the next.
    pub fn interrupt(&self) {
        self.is_interrupted.store(true, Relaxed);
    }

    /// Takes back an interruption that no dispatch has seen.
    pub fn withdraw(&self) {
        self.is_interrupted.store(false, Relaxed);
    }

    /// How many workgroups of the running dispatch have ended, and how many it has. Between dispatches, both are 0.
    pub fn workgroups(&self) -> (u64, u64) {
        (self.ended.load(Relaxed), self.workgroups.load(Relaxed))
    }

    /// Whether the running dispatch has had to wait for a change to mapped host memory.
    pub fn is_waiting_for_host(&self) -> bool {
        self.is_waiting_for_host.load(Relaxed)
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Relaxed)
    }

    pub(crate) fn start_dispatch(&self, workgroups: u64) {
        self.workgroups.store(workgroups, Relaxed);
    }

    pub(crate) fn end_workgroup(&self) {
        self.ended.fetch_add(1, Relaxed);
    }

    pub(crate) fn wait_for_host(&self) {
        self.is_waiting_for_host.store(true, Relaxed);
    }

    /// Says whether the dispatch was interrupted.
    pub(crate) fn end_dispatch(&self) -> bool {
        self.ended.store(0, Relaxed);
        self.workgroups.store(0, Relaxed);
        self.is_waiting_for_host.store(false, Relaxed);
        self.is_interrupted.swap(false, Relaxed)
    }
}
