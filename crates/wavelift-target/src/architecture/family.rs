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
}
