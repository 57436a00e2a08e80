//! What a workgroup has had to do with the world outside it, which tells work from waiting.

use std::ops::Range;

use rustc_hash::FxHashSet;

/// A kernel that streams through memory with coherent loads must not fill the host's memory with their addresses.
const POLLED_KEPT: usize = 4096;

#[derive(Default)]
pub struct Activity {
    /// Stores to global memory, atomics that changed it, and whatever else may end another workgroup's wait.
    pub changes: u64,
    /// Loads from global memory, and atomics that left it as it was.
    pub reads: u64,
    /// How often it has read the clock, which never gives the same twice.
    pub clock_reads: u64,
    /// How many polls were of an address that had been polled before, and the last such address.
    pub repeats: u64,
    pub repeated_address: Option<u64>,
    /// The first address of the current instruction, if it only read.
    just_read: Option<u64>,
    polled: FxHashSet<u64>,
}

impl Activity {
    #[inline(always)]
    pub fn read(&mut self, address: u64) {
        self.reads += 1;
        self.just_read = Some(address);
    }

    #[inline(always)]
    pub fn change(&mut self) {
        self.changes += 1;
        self.just_read = None;
    }

    /// The address that the current instruction has read, if it is in `range`. It then does not count as a poll.
    pub fn take_read_within(&mut self, range: Range<u64>) -> Option<u64> {
        self.just_read.take_if(|address| range.contains(address))
    }

    /// The instruction that has just executed sees other workgroups' stores. Says whether it has looked there before.
    pub fn poll(&mut self) -> bool {
        if self.polled.len() == POLLED_KEPT {
            self.polled.clear();
        }
        let Some(address) = self.just_read.take().filter(|&address| !self.polled.insert(address)) else { return false };
        self.repeats += 1;
        self.repeated_address = Some(address);
        true
    }
}
