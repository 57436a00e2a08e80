//! How waves reach the host while they run.

use crate::memory::fixed_address;

/// Where a runtime may put memory that it shares with the waves, and that its [`Host`] watches.
pub const MAILBOX: u64 = fixed_address(10, 4096);
/// Where a runtime puts the memory behind `malloc`, at the start of one of ockl's slabs.
pub const HEAP: u64 = fixed_address(5, 2 << 20);
/// Where a runtime puts the [`WAVE_SYNC_BYTES`] of a queue that has global wave sync. Each of its 64 resources is a
/// dword that counts down the waves still to come, and one that counts the barriers that have completed.
pub const WAVE_SYNC: u64 = fixed_address(11, 4096);
/// See [`WAVE_SYNC`].
pub const WAVE_SYNC_BYTES: u64 = 64 * 8;

/// Which wave calls.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    /// Its workgroup's ID.
    pub workgroup: [u32; 3],
    /// Its position in the workgroup.
    pub wave: u32,
    /// How many of the workgroup's barriers it has passed.
    pub barriers: u64,
}

/// What answers the waves. It does so at once and on their thread, so none has to wait for it.
pub trait Host: Sync {
    /// A wave has read `address` in the [`MAILBOX`] with a coherent load. Says whether the host has changed memory in
    /// answer. An error is the wave's fault.
    fn notice_poll(&self, address: u64, caller: Caller) -> Result<bool, String>;
}
