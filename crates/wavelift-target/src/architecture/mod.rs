//! What the compiler, the assembler and the emulator need to know, which only supported rows say.
//!
//! A property is named for a behaviour, never for the generation that has it, and no type here has a `Default`: an
//! architecture that leaves one out does not compile. A new group of properties is a file in this directory, a field of
//! [`Architecture`], and its values in `table/architectures.rs`.

mod caches;
mod emulation;
mod encoding;
mod family;
mod hazards;
mod timing;

pub use caches::{ByAccess, Caches, Coherence, cache_bits};
pub use emulation::{
    Arithmetic, BufferResource, CheckedWaitStates, DotSum, Emulation, HalfLoads, MatrixLayout, MinMaxNans,
};
pub use encoding::{CacheSyntax, DppControls, Encoding, OffsetBits, ScalarOffset, ScratchAddress};
pub use family::EncodingFamily;
pub use hazards::{HazardModel, MatrixHazards, MatrixTiming, WaitStates};
pub use timing::{LdsTiming, MatrixIssue, MemoryTiming, Rate, Timing};

/// How a group of processors executes code. What a function can turn on or off is in [`Features`](crate::Features).
#[derive(Debug)]
#[allow(missing_docs, reason = "the types explain the fields")]
pub struct Architecture {
    pub encoding: Encoding,
    pub counters: WaitCounters,
    pub hazards: HazardModel,
    pub caches: Caches,
    pub scratch: Scratch,
    pub control: WaveControl,
    pub timing: Timing,
    pub llvm: LlvmNames,
    pub emulation: Emulation,
}

/// How a wave counts its outstanding memory instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitCounters {
    /// `s_waitcnt` has a field for each counter, and LDS and scalar loads share `lgkmcnt`.
    Combined,
    /// Each counter has an instruction of its own, and scalar loads have `kmcnt`.
    Split,
}

/// How scratch is addressed, whether or not [hardware sets it up](crate::Features::ARCHITECTED_FLAT_SCRATCH).
#[derive(Debug)]
pub struct Scratch {
    /// Where the flat scratch base is.
    pub base: ScratchBase,
    /// Whether a negative part of an address can be made up for by another. Otherwise each is unsigned.
    pub has_signed_parts: bool,
}

/// Where the flat scratch base is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScratchBase {
    /// In the operand `flat_scratch`.
    SgprPair,
    /// In two hardware registers, with these numbers.
    HardwareRegisters([u8; 2]),
}

/// The state of a wave, and the instructions that steer it.
#[derive(Debug)]
pub struct WaveControl {
    /// The number of the hardware register that gathers floating-point exceptions.
    pub exception_register: u8,
    /// Whether `s_getpc_b64` extends the 48-bit counter with zeros, where an address extends its sign.
    pub zero_extends_pc: bool,
    /// Whether a message frees a wave's VGPRs before its stores complete.
    pub can_release_vgprs: bool,
    /// Whether that message needs a wait state before it.
    pub release_needs_nop: bool,
    /// Whether `s_clause` gains anything for stores.
    pub clauses_hold_stores: bool,
}

/// How LLVM's text formats speak of the architecture.
#[derive(Debug)]
pub struct LlvmNames {
    /// The number in the names of its machine instructions, as in `_gfx11`.
    pub opcode_suffix: u8,
    /// The register mask of a call.
    pub call_mask: &'static str,
    /// Whether its machine IR can give a WMMA a floating-point inline constant.
    pub wmma_takes_float_constants: bool,
    /// Subtarget features that the compiler takes for granted here, and so has no flag for.
    pub essential_features: &'static [&'static [&'static str]],
}
