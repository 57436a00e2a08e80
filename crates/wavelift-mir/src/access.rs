//! What passes may assume about a memory instruction.

/// An address space, as far as it affects instructions and aliasing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Space {
    /// Any of the others.
    #[default]
    Flat,
    /// Global and constant memory, buffers included.
    Global,
    /// LDS.
    Local,
    /// Scratch.
    Private,
}

bitflags::bitflags! {
    /// Properties of an access.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct AccessFlags: u8 {
        /// Volatile or atomic: never merged, removed or moved past another access.
        const ORDERED = 1;
        /// The memory does not change while the kernel runs.
        const INVARIANT = 2;
        /// A load of fewer than four bytes extends the sign, not zeros.
        const SIGNED = 4;
        /// A load cannot fault, wherever it is placed.
        const DEREFERENCEABLE = 8;
        /// A flat access is known not to reach scratch.
        const NOT_PRIVATE = 16;
    }
}

/// The memory that an instruction touches. The default assumes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// The address space.
    pub space: Space,
    /// Its properties.
    pub flags: AccessFlags,
    /// The variable, alloca or `noalias` argument that holds the address, or 0 if unknown. Different objects are
    /// disjoint.
    pub object: u16,
}

impl Access {
    /// Whether the two may touch the same byte.
    pub fn may_alias(self, other: Self) -> bool {
        (self.space == other.space || self.space == Space::Flat || other.space == Space::Flat)
            && (self.object == other.object || self.object == 0 || other.object == 0)
            && !(self.flags | other.flags).contains(AccessFlags::INVARIANT)
    }
}

bitflags::bitflags! {
    /// The kinds of earlier memory instructions whose completion the memory model needs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct WaitFor: u8 {
        /// Vector memory loads and atomics that return a value.
        const LOADS = 1;
        /// Vector memory stores, other atomics and cache write-backs.
        const STORES = 2;
        /// LDS accesses, flat ones included.
        const LDS = 4;
        /// Scalar memory loads.
        const SCALAR = 8;
        /// Those vector memory loads that write to LDS.
        const LDS_DMA = 16;
    }
}
