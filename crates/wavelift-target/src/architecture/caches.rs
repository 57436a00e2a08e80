//! The caches between a wave and memory, as the memory model in LLVM's AMDGPUUsage controls them.

/// The cache policy of an instruction, as in `wavelift_isa::Modifiers::cache`.
#[allow(missing_docs, reason = "the names are the ISA's")]
pub mod cache_bits {
    pub const GLC: u8 = 1;
    pub const SLC: u8 = 2;
    pub const DLC: u8 = 4;
    pub const SCC: u8 = 16;
    pub const SC0: u8 = 1;
    pub const NT: u8 = 2;
    pub const SC1: u8 = 16;
    pub const TH: u8 = 7;
    pub const TH_NON_TEMPORAL: u8 = 1;
    pub const TH_LAST_USE: u8 = 3;
    pub const SCOPE_SE: u8 = 1 << 3;
    pub const SCOPE_DEV: u8 = 2 << 3;
    pub const SCOPE_SYS: u8 = 3 << 3;
    pub const NV: u8 = 32;
}

/// The cache policy.
#[derive(Debug)]
pub struct Caches {
    /// How waves come to see each other's writes.
    pub coherence: Coherence,
    /// Whether the vector loads and stores of one compute unit take effect in the order that they issue.
    pub keeps_vector_order: bool,
    /// Every bit that an instruction can have.
    pub valid_bits: u8,
    /// The bits that bypass every cache.
    pub volatile: ByAccess,
    /// The hint for data that is not used again soon.
    pub nontemporal: ByAccess,
    /// The hint for a load of data that is never used again.
    pub last_use: Option<u8>,
    /// Whether hints have bits of their own, so that a volatile access can have one too.
    pub has_hint_field: bool,
}

/// Cache bits for each direction.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names say all")]
pub struct ByAccess {
    pub load: u8,
    pub store: u8,
}

/// How an access reaches the first cache that its whole scope shares, and how nearer ones are emptied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coherence {
    /// `glc` bypasses L1. L2 is coherent with the system.
    BypassL1ToCoherentL2,
    /// `glc` bypasses L1. For the system, L2 is written back and invalidated too.
    BypassL1,
    /// `sc0` and `sc1` name the scope of an access, a write-back or an invalidate.
    ScopeBits,
    /// `glc` bypasses L0, and L0 and L1 are invalidated apart. L2 is coherent with the system.
    BypassL0AndL1 {
        /// The bits of a load that bypasses both.
        past_l1: u8,
    },
    /// A field names the scope of an access, a write-back or an invalidate.
    ScopeField,
    /// The same, where a device has several L2 caches, and a compute unit keeps no order among its accesses.
    ScopeFieldAndSplitL2,
}
