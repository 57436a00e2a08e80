//! The sizes past which input is refused, so that no stage exhausts its stack, its memory or its 32-bit indices.

/// Bytes in one input.
pub(crate) const INPUT_BYTES: usize = 1 << 29;
/// Levels of types, constants or metadata written inside each other.
pub(crate) const NESTING: u16 = 256;
/// Bits in an integer type.
pub(crate) const INT_BITS: u64 = 1 << 14;
/// Elements in a vector type.
pub(crate) const VECTOR_LEN: u64 = 1 << 14;
/// Bytes in a type: all that a GPU's 48-bit addresses reach.
pub(crate) const TYPE_BYTES: u64 = 1 << 48;
/// Elements and fields, at every level, in a value that an instruction takes or gives.
pub(crate) const VALUE_PARTS: u32 = 1 << 18;
/// Elements in the vector of an `elementwise` atomic access.
pub(crate) const ELEMENTWISE_LEN: u32 = 64;
/// Operands of the constant expressions that become instructions in one module.
pub(crate) const EXPANDED_OPERANDS: usize = 1 << 22;
