//! What a kernel's author asks of the scheduler.

bitflags::bitflags! {
    /// Kinds of instructions, as LLVM's scheduling intrinsics tell them apart.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Kinds: u8 {
        /// Vector arithmetic other than the next two.
        const VECTOR = 1;
        /// MFMA and WMMA.
        const MATRIX = 2;
        /// Transcendental functions.
        const TRANSCENDENTAL = 4;
        /// Scalar arithmetic.
        const SCALAR = 8;
        /// Vector memory loads.
        const MEMORY_READ = 16;
        /// Vector memory stores and atomics.
        const MEMORY_WRITE = 32;
        /// LDS loads and shuffles.
        const LDS_READ = 64;
        /// LDS stores and atomics.
        const LDS_WRITE = 128;
    }
}

impl Kinds {
    /// The number of each member.
    pub(crate) fn indices(self) -> impl Iterator<Item = usize> {
        crate::regset::bits(self.bits().into()).map(|index| index as usize)
    }

    /// The kinds in the mask of `llvm.amdgcn.sched.barrier` or `sched.group.barrier`.
    pub fn of_llvm_mask(mask: u64) -> Self {
        let by_bit = [
            Self::VECTOR | Self::MATRIX | Self::TRANSCENDENTAL | Self::SCALAR,
            Self::VECTOR,
            Self::SCALAR,
            Self::MATRIX,
            Self::MEMORY_READ | Self::MEMORY_WRITE,
            Self::MEMORY_READ,
            Self::MEMORY_WRITE,
            Self::LDS_READ | Self::LDS_WRITE,
            Self::LDS_READ,
            Self::LDS_WRITE,
            Self::TRANSCENDENTAL,
        ];
        by_bit.into_iter().zip(0..).filter(|(_, bit)| mask >> bit & 1 != 0).map(|(kinds, _)| kinds).collect()
    }
}

/// A request about the order of the instructions around it. It has no code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hint {
    /// Instructions of these kinds do not cross it.
    Barrier(Kinds),
    /// Of the instructions of these kinds that stand before it, so many come next after those of the previous group.
    Group(Kinds, u16),
    /// The matrix products around it take turns with other instructions, by this strategy of `llvm.amdgcn.iglp.opt`.
    Interleave(u8),
}
