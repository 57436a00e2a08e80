//! The distances that the compiler keeps between instructions. `docs/hazards.md` has the tables.
//!
//! The emulator's checks do not read these: they have figures of their own, so that a mistake here shows.

/// Who keeps dependent instructions apart.
#[derive(Debug)]
pub enum HazardModel {
    /// The code, with wait states.
    WaitStates(WaitStates),
    /// The hardware, but for its errata.
    Interlocked,
}

/// The wait states that vary between processors.
#[derive(Debug)]
pub struct WaitStates {
    /// From a vector instruction that writes an SGPR to one that reads it.
    pub sgpr_to_vector_alu: u8,
    /// From a vector instruction that writes EXEC to `v_readlane`, `v_readfirstlane` or `v_writelane`.
    pub exec_to_lane_access: u8,
    /// From a vector instruction that writes a VGPR to `v_readlane` or `v_readfirstlane` of it.
    pub vgpr_to_lane_read: u8,
    /// From a store of more than 64 bits to a vector instruction that overwrites its data.
    pub wide_store_to_overwrite: u8,
    /// Whether a transcendental result needs one before another kind of instruction reads it.
    pub after_transcendental: bool,
    /// Whether a result in part of a VGPR needs one.
    pub after_partial_write: bool,
    /// Whether the hardware forgets its own two before a memory instruction if an f64 product lies between.
    pub across_double_product: bool,
    /// Whether a dot product's result needs three before another kind of instruction touches it.
    pub after_dot_product: bool,
    /// Those around matrix instructions.
    pub matrix: MatrixHazards,
}

/// Which rules keep other instructions apart from matrix products.
#[derive(Debug)]
pub enum MatrixHazards {
    /// It has none of those.
    None,
    /// Their results are in a file of their own, which only they and the moves of AGPRs reach.
    OwnFile,
    /// Their results are in the file that all instructions use.
    SharedFile(MatrixTiming),
}

/// What the passes of a matrix instruction, which the instruction table has, do not say of its timing.
#[derive(Debug)]
pub struct MatrixTiming {
    /// Whether the core may read its addend until its result is ready. AMD's rocRoller says so, where LLVM does not.
    pub reads_addend_late: bool,
    /// Between products of two passes that add to the same registers.
    pub two_pass_chain: u8,
    /// Beyond its passes, from the core's result to a product other than f64 whose addend overlaps it.
    pub overlapping_addend: u8,
}
