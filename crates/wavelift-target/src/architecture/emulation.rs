//! What only the emulator reads: the fine points of results, and its checks' distances.

/// How the emulator's processors differ, beyond what the compiler knows too.
#[derive(Debug)]
pub struct Emulation {
    /// The results of the ALU.
    pub arithmetic: Arithmetic,
    /// Where matrices lie in registers, if it multiplies them.
    pub matrix_layout: Option<MatrixLayout>,
    /// How a buffer resource is read.
    pub buffers: BufferResource,
    /// Whether `ds_permute` and `ds_bpermute` stay within each half of a wave of 64.
    pub permutes_within_halves: bool,
    /// Whether MODE has the bits that index VGPRs and skip vector instructions.
    pub has_index_and_skip_modes: bool,
    /// What a wait for a load into half of a VGPR protects.
    pub half_loads: HalfLoads,
    /// The wait states that code must keep, or `None` if hardware interlocks.
    pub wait_states: Option<CheckedWaitStates>,
}

/// Results that differ between processors.
#[derive(Debug)]
pub struct Arithmetic {
    /// Whether the 16-bit operations inherited from GFX8 zero the high half of their destination.
    pub zeroes_high_half: bool,
    /// What minimum, maximum and median make of NaNs.
    pub min_max: MinMaxNans,
    /// Whether a median takes negative zero to be less than zero.
    pub median_orders_zeros: bool,
    /// How a dot product of 16-bit floats is summed.
    pub dot_sum: DotSum,
    /// Whether `fp8` and `bf8` are AMD's formats with one NaN and no negative zero, and not the OCP ones.
    pub has_fnuz_formats: bool,
}

/// What a minimum or maximum gives for NaN operands. A quiet NaN always yields to a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MinMaxNans {
    /// In IEEE mode a signalling NaN wins. Otherwise, of two NaNs, the second is copied.
    CopiesSecond,
    /// The same, but the first is copied.
    CopiesFirst,
    /// A signalling NaN yields to a number too, in every mode.
    PrefersNumber,
}

/// How the products of a dot product are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DotSum {
    /// It is not published.
    Unknown,
    /// Aligned and cut, with negative terms in ones' complement.
    OnesComplement,
    /// Aligned and cut, in two's complement.
    TwosComplement,
}

/// How the elements of matrices are spread over lanes and registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixLayout {
    /// The registers may hold several independent products, and a lane has its results in runs of four rows.
    Blocks,
    /// Each 16 lanes hold all of both factors.
    Replicated,
    /// The lanes hold one product, and each element once.
    Distributed,
    /// Likewise, but the factors are deeper: the two halves of the wave take turns along a row.
    Deep,
}

/// The fields of a buffer resource that vary.
#[derive(Clone, Copy, Debug)]
pub struct BufferResource {
    /// Whether two bits give the size of swizzled elements. Otherwise one bit turns on the swizzling of dwords.
    pub has_swizzle_size: bool,
    /// Whether `OOB_SELECT` chooses the range check. Otherwise the way of addressing does.
    pub selects_range_check: bool,
}

/// Who LLVM lets use one half of a VGPR while a load to the other is pending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HalfLoads {
    /// Nobody: it waits for the whole register.
    Nobody,
    /// Memory instructions. The load can undo a write by the VALU, which LLVM 21 does not know.
    MemoryInstructions,
    /// Any instruction.
    Anybody,
}

/// The wait states that vary between processors, as the emulator's checks know them.
///
/// They are stated apart from the compiler's [`WaitStates`](super::WaitStates), so that a mistake in either shows.
#[derive(Debug)]
pub struct CheckedWaitStates {
    /// Whether the VALU needs any to read an SGPR that it wrote.
    pub before_sgpr_source: bool,
    /// Whether an access to one lane needs any after the VALU wrote its VGPR, or EXEC.
    pub before_lane_access: bool,
    /// Whether `v_permlane` does.
    pub before_permlane: bool,
    /// Whether a transcendental result needs one.
    pub after_transcendental: bool,
    /// Whether a result in a part of a VGPR needs one.
    pub after_partial_result: bool,
    /// How many the data of a store of more than 8 bytes needs before the VALU overwrites it.
    pub after_wide_store: u8,
    /// Whether that needs one even if an SGPR offset delays the store.
    pub after_store_with_sgpr_offset: bool,
    /// Whether a memory instruction needs one for a VALU result if only an f64 MFMA lies between.
    pub across_double_product: bool,
    /// Whether a dot product's result needs any.
    pub after_dot_product: bool,
    /// Whether matrix results are in a file of their own. That has other rules, which need none of the figures below.
    pub has_matrix_file: bool,
    /// Beyond its four or more passes, until the matrix core's result is in the registers.
    pub core_write_back: u8,
    /// Beyond its passes, from the core's result to the core's next product, if its addend overlaps that.
    pub core_to_core_addend: u8,
    /// The same, from four or more passes to a product on another pipeline.
    pub core_to_other_addend: u8,
    /// Between products of two passes that add to the same registers.
    pub two_pass_chain: u8,
    /// Whether AMD documents that the core may read its addend until its result is written.
    pub holds_addend: bool,
}
