//! The Vega processors and CDNA 1, as they differ from CDNA 2.

use super::feature_sets::COMMON;
use super::{architectures, emulation, timing};
use crate::Features;
use crate::architecture::cache_bits::{GLC, SLC};
use crate::architecture::*;
use crate::features::features;

pub const GFX9_GENERIC: Features = features! {
    COMMON + MAD_MAC_F32_INSTS | S_MEMTIME_INST | S_MEMREALTIME | SDWA | VGPR_INDEX_MODE | VMEM_WRITE_VGPR_IN_ORDER
    | VMEM_TO_LDS_LOAD_INSTS | SCALAR_STORES | SCALAR_ATOMICS | GDS | GWS | XNACK_SUPPORT | NEGATIVE_SCRATCH_OFFSET_BUG
};
pub const GFX900: Features = features!(GFX9_GENERIC + MAD_MIX_INSTS);
pub const GFX904: Features = features!(GFX9_GENERIC + FMA_MIX_INSTS);
pub const GFX906: Features = features! {
    GFX904 + DL_INSTS | DOT1_INSTS | DOT2_INSTS | DOT7_INSTS | DOT10_INSTS | SRAMECC_SUPPORT
};
pub const GFX908: Features = features! {
    GFX906 + MAI_INSTS | DOT3_INSTS | DOT4_INSTS | DOT5_INSTS | DOT6_INSTS | PK_FMAC_F16_INST | ATOMIC_FADD_NO_RTN_INSTS
    | ATOMIC_BUFFER_GLOBAL_PK_ADD_F16_NO_RTN_INSTS | MFMA_INLINE_LITERAL_BUG
};

const WAIT_STATES: WaitStates = WaitStates {
    sgpr_to_vector_alu: 0,
    exec_to_lane_access: 0,
    vgpr_to_lane_read: 0,
    wide_store_to_overwrite: 1,
    after_transcendental: false,
    after_partial_write: false,
    across_double_product: false,
    after_dot_product: false,
    matrix: MatrixHazards::None,
};

const CHECKED_WAIT_STATES: CheckedWaitStates = CheckedWaitStates {
    across_double_product: false,
    after_dot_product: false,
    has_matrix_file: true,
    ..emulation::CDNA2_WAIT_STATES
};

/// An instruction that goes through the ALU at this fraction of the full rate.
const fn one_in(parts: u16) -> Rate {
    Rate { interval: 4 * parts, latency: 4 * parts }
}

const TIMING: Timing = Timing {
    wide: one_in(2),
    multiply: one_in(4),
    double: one_in(16),
    double_transcendental: one_in(16),
    matrix: MatrixIssue::None,
    ..timing::CDNA2
};

const TIMING_IN_7_NM: Timing = Timing { double: one_in(2), double_transcendental: one_in(8), ..TIMING };

pub const GCN5: Architecture = Architecture {
    emulation: Emulation { matrix_layout: None, wait_states: Some(CHECKED_WAIT_STATES), ..emulation::CDNA2 },
    timing: TIMING,
    encoding: Encoding {
        family: EncodingFamily::Gcn5,
        dpp_controls: DppControls::WaveShifts,
        ..architectures::CDNA2.encoding
    },
    counters: WaitCounters::Combined,
    hazards: HazardModel::WaitStates(WAIT_STATES),
    caches: Caches { coherence: Coherence::BypassL1ToCoherentL2, valid_bits: GLC | SLC, ..architectures::CDNA2.caches },
    scratch: architectures::CDNA2.scratch,
    control: architectures::CDNA2.control,
    llvm: LlvmNames {
        call_mask: "csr_amdgpu",
        essential_features: &[&["dpp-row-bcast", "dpp-wavefront-shifts", "gcn3-encoding"]],
        ..architectures::CDNA2.llvm
    },
};

/// The opcodes of `v_mad_mix` are those of `v_fma_mix` from here on.
pub const GCN5_WITH_FMA_MIX: Architecture =
    Architecture { encoding: Encoding { family: EncodingFamily::Cdna1, ..GCN5.encoding }, ..GCN5 };

pub const GCN5_IN_7_NM: Architecture = Architecture { timing: TIMING_IN_7_NM, ..GCN5_WITH_FMA_MIX };

pub const CDNA1: Architecture = Architecture {
    emulation: Emulation { matrix_layout: Some(MatrixLayout::Blocks), ..GCN5.emulation },
    timing: Timing { matrix: timing::CDNA2.matrix, ..TIMING_IN_7_NM },
    hazards: HazardModel::WaitStates(WaitStates { matrix: MatrixHazards::OwnFile, ..WAIT_STATES }),
    ..GCN5_WITH_FMA_MIX
};
