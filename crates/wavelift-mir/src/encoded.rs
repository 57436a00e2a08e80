//! A function as bytes, with what the linker and the assembly printer still need.

use crate::{Origin, Symbol};

/// The machine code of one function. Offsets count bytes from its first instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Encoded {
    /// The instructions. Branches are resolved; the literals that [`Self::fixups`] name are zero.
    pub code: Vec<u8>,
    /// The literals that depend on where a symbol lies, in order of offset.
    pub fixups: Vec<Fixup>,
    /// Where each block starts, in layout order. Every branch leads to one of these.
    pub block_offsets: Vec<u32>,
    /// Each offset at which the origin of the code changes, with the origin from there on.
    pub origins: Vec<(u32, Origin)>,
}

/// A 32-bit literal that the linker fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    /// Where the literal lies.
    pub offset: u32,
    /// What it holds.
    pub kind: FixupKind,
    /// The symbol that it refers to.
    pub symbol: Symbol,
    /// The ELF addend, which includes the distance from the program counter that the code read to the literal.
    pub addend: i64,
}

/// Half of `target + addend - address of the literal`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixupKind {
    /// `R_AMDGPU_REL32_LO`: the target is the symbol.
    Rel32Lo,
    /// `R_AMDGPU_REL32_HI`.
    Rel32Hi,
    /// `R_AMDGPU_GOTPCREL32_LO`: the target is the symbol's GOT entry.
    GotPcRel32Lo,
    /// `R_AMDGPU_GOTPCREL32_HI`.
    GotPcRel32Hi,
}
