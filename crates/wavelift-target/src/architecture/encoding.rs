//! What instructions can say, and how assembly writes it.

use super::EncodingFamily;

/// The rules of operands and syntax. The positions of fields are in the ISA's tables, under the family.
#[derive(Debug)]
pub struct Encoding {
    /// Its column in those tables. Nothing else may depend on it.
    pub family: EncodingFamily,
    /// How many scalar registers and literals one vector instruction may read.
    pub constant_bus_limit: u8,
    /// Whether `null` is an operand.
    pub has_null: bool,
    /// The widths of memory offsets.
    pub offset_bits: OffsetBits,
    /// How a scalar access takes its offsets.
    pub scalar_offset: ScalarOffset,
    /// The registers that a scratch address can have.
    pub scratch_address: ScratchAddress,
    /// How cache bits are written.
    pub cache_syntax: CacheSyntax,
    /// The DPP controls beyond those within a row that all have.
    pub dpp_controls: DppControls,
    /// Whether VOP3, VOP3P and comparisons take DPP too.
    pub has_dpp_in_all_formats: bool,
    /// Whether a packed dot product can choose the halves of its factors.
    pub dot_takes_op_sel: bool,
    /// Whether the halves of a dual pair can share a read, and the second of two moves uses the port of source 2.
    pub dual_shares_ports: bool,
    /// Whether every supported LLVM names the halves of a VGPR, as in `v1.h`.
    pub names_halves: bool,
    /// Whether `s_waitcnt_vscnt` and its like can add an SGPR to their count.
    pub waits_take_sgpr: bool,
    /// Whether a message has fields for an operation and a stream. Otherwise its number takes their bits.
    pub messages_have_operations: bool,
}

/// The widths of the offset fields of memory instructions.
#[derive(Debug)]
pub struct OffsetBits {
    /// Of a scalar access, with its sign.
    pub scalar: u32,
    /// Of a global or scratch access, with its sign.
    pub global: u32,
    /// Whether a flat access may use that sign too.
    pub flat_is_signed: bool,
    /// Of a buffer access, which has no sign.
    pub buffer: u32,
}

/// How a scalar access takes a constant offset and one in an SGPR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarOffset {
    /// A bit says of each whether it is there.
    Flagged,
    /// Both are always there, with `null` for no SGPR. Assembly leaves out a constant of zero.
    ZeroOmitted,
    /// The same, but assembly always has the constant.
    ZeroWritten,
}

/// The registers that a scratch instruction can add to its offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScratchAddress {
    /// A VGPR or an SGPR.
    ExactlyOne,
    /// A VGPR, an SGPR or neither.
    AtMostOne,
    /// Either, both or neither.
    Any,
}

/// The names of the cache bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheSyntax {
    /// `glc`, `slc` and `scc`.
    GlcSlcScc,
    /// `sc0`, `nt` and `sc1`, but for scalar accesses, which keep the names above.
    Sc0NtSc1,
    /// `glc`, `slc` and `dlc`.
    GlcSlcDlc,
    /// `th:` and `scope:`.
    HintAndScope,
}

/// The DPP controls that vary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DppControls {
    /// Shifts of the whole wave, and `row_bcast`.
    WaveShifts,
    /// Those and `row_newbcast`.
    AcrossRows,
    /// `row_share` and `row_xmask`.
    WithinRows,
}
