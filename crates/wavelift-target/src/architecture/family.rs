//! The columns of the ISA's tables.

/// Processors that give the same opcodes and fields to the same operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names are AMD's")]
pub enum EncodingFamily {
    Cdna2,
    Cdna3,
    Cdna4,
    Rdna2,
    Rdna3,
    Rdna4,
    Cdna5,
    Cdna1,
    Gcn5,
    Rdna1,
}

impl EncodingFamily {
    /// The family whose column it has, or states its differences from.
    pub const fn column(self) -> Self {
        match self {
            Self::Cdna1 | Self::Gcn5 => Self::Cdna2,
            Self::Rdna1 => Self::Rdna2,
            Self::Cdna2 | Self::Cdna3 | Self::Cdna4 | Self::Rdna2 | Self::Rdna3 | Self::Rdna4 | Self::Cdna5 => self,
        }
    }
}
