//! Alignments.

/// A power-of-two alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    /// Alignment to one byte.
    pub const ONE: Self = Self(0);

    /// The alignment of `bytes`, if that is a power of two no greater than LLVM's limit of 2^32.
    #[inline]
    pub fn from_bytes(bytes: u64) -> Option<Self> {
        (bytes.is_power_of_two() && bytes <= 1 << 32).then_some(Self(bytes.trailing_zeros() as u8))
    }

    /// The alignment in bytes.
    #[inline]
    pub fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The base-2 logarithm of [`bytes`](Self::bytes).
    #[inline]
    pub fn log2(self) -> u8 {
        self.0
    }
}
