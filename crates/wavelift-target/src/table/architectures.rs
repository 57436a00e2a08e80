//! The architecture of each group of supported processors.
//!
//! Each names every field of [`Architecture`], so that a new group of properties must be decided for all of them.

use super::{emulation, timing};
use crate::architecture::cache_bits::*;
use crate::architecture::*;

const CDNA_FEATURES: &[&str] =
    &["agpr-alloc", "dpp-row-bcast", "dpp-wavefront-shifts", "gcn3-encoding", "gfx90a-insts", "lds-atomic-add-f64"];
const CDNA3_FEATURES: &[&str] = &["buffer-inv-inst", "gfx940-insts", "v-mov-b64-inst"];
const RDNA_FEATURES: &[&str] = &["gfx10-3-insts", "gfx10-insts", "no-data-dep-hazard", "permlane16-insts"];
const RDNA4_FEATURES: &[&str] = &["flat-offset-bits-24", "flat-signed-offset", "gfx11-insts", "gfx12-insts"];

// Hardware registers.
const TRAPSTS: u8 = 3;
const EXCP_FLAG_USER: u8 = 18;
const FLAT_SCR: [u8; 2] = [20, 21];

pub const CDNA2: Architecture = Architecture {
    emulation: emulation::CDNA2,
    timing: timing::CDNA2,
    encoding: Encoding {
        family: EncodingFamily::Cdna2,
        constant_bus_limit: 1,
        has_null: false,
        offset_bits: OffsetBits { scalar: 21, global: 13, flat_is_signed: false, buffer: 12 },
        scalar_offset: ScalarOffset::Flagged,
        scratch_address: ScratchAddress::ExactlyOne,
        cache_syntax: CacheSyntax::GlcSlcScc,
        dpp_controls: DppControls::AcrossRows,
        has_dpp_in_all_formats: false,
        dot_takes_op_sel: true,
        dual_shares_ports: false,
        names_halves: false,
        waits_take_sgpr: false,
        messages_have_operations: true,
    },
    counters: WaitCounters::Combined,
    hazards: HazardModel::WaitStates(WaitStates {
        sgpr_to_vector_alu: 0,
        exec_to_lane_access: 0,
        vgpr_to_lane_read: 0,
        wide_store_to_overwrite: 1,
        after_transcendental: false,
        after_partial_write: false,
        across_double_product: true,
        after_dot_product: true,
        matrix: MatrixHazards::SharedFile(MatrixTiming {
            reads_addend_late: true,
            two_pass_chain: 0,
            overlapping_addend: 0,
        }),
    }),
    caches: Caches {
        coherence: Coherence::BypassL1,
        keeps_vector_order: true,
        valid_bits: GLC | SLC | SCC,
        volatile: ByAccess { load: GLC, store: 0 },
        nontemporal: ByAccess { load: GLC | SLC, store: GLC | SLC },
        last_use: None,
        has_hint_field: false,
    },
    scratch: Scratch { base: ScratchBase::SgprPair, has_signed_parts: false },
    control: WaveControl {
        exception_register: TRAPSTS,
        zero_extends_pc: false,
        can_release_vgprs: false,
        release_needs_nop: false,
        clauses_hold_stores: false,
    },
    // It issues every fourth cycle, and so hides its own pipeline.
    llvm: LlvmNames {
        opcode_suffix: 9,
        call_mask: "csr_amdgpu_gfx90ainsts",
        wmma_takes_float_constants: true,
        essential_features: &[CDNA_FEATURES],
    },
};

pub const CDNA3: Architecture = Architecture {
    emulation: emulation::CDNA3,
    timing: timing::CDNA3,
    encoding: Encoding {
        family: EncodingFamily::Cdna3,
        scratch_address: ScratchAddress::Any,
        cache_syntax: CacheSyntax::Sc0NtSc1,
        dot_takes_op_sel: false,
        ..CDNA2.encoding
    },
    counters: WaitCounters::Combined,
    hazards: HazardModel::WaitStates(WaitStates {
        sgpr_to_vector_alu: 2,
        exec_to_lane_access: 4,
        vgpr_to_lane_read: 1,
        wide_store_to_overwrite: 2,
        after_transcendental: true,
        after_partial_write: true,
        across_double_product: false,
        after_dot_product: true,
        matrix: MatrixHazards::SharedFile(MatrixTiming {
            reads_addend_late: false,
            two_pass_chain: 2,
            overlapping_addend: 1,
        }),
    }),
    caches: Caches {
        coherence: Coherence::ScopeBits,
        valid_bits: SC0 | NT | SC1,
        volatile: ByAccess { load: SC0 | SC1, store: SC0 | SC1 },
        nontemporal: ByAccess { load: NT, store: NT },
        ..CDNA2.caches
    },
    scratch: CDNA2.scratch,
    control: CDNA2.control,
    llvm: LlvmNames { essential_features: &[CDNA_FEATURES, CDNA3_FEATURES], ..CDNA2.llvm },
};

pub const CDNA4: Architecture = Architecture {
    emulation: emulation::CDNA4,
    timing: timing::CDNA4,
    encoding: Encoding { family: EncodingFamily::Cdna4, ..CDNA3.encoding },
    counters: WaitCounters::Combined,
    hazards: CDNA3.hazards,
    caches: CDNA3.caches,
    scratch: CDNA3.scratch,
    control: CDNA3.control,
    llvm: LlvmNames { essential_features: &[CDNA_FEATURES, CDNA3_FEATURES, &["gfx950-insts"]], ..CDNA3.llvm },
};

pub const RDNA2: Architecture = Architecture {
    emulation: emulation::RDNA2,
    timing: timing::RDNA2,
    encoding: Encoding {
        family: EncodingFamily::Rdna2,
        constant_bus_limit: 2,
        has_null: true,
        offset_bits: OffsetBits { scalar: 21, global: 12, flat_is_signed: false, buffer: 12 },
        scalar_offset: ScalarOffset::ZeroOmitted,
        scratch_address: ScratchAddress::AtMostOne,
        cache_syntax: CacheSyntax::GlcSlcDlc,
        dpp_controls: DppControls::WithinRows,
        has_dpp_in_all_formats: false,
        dot_takes_op_sel: true,
        dual_shares_ports: false,
        names_halves: false,
        waits_take_sgpr: true,
        messages_have_operations: true,
    },
    counters: WaitCounters::Combined,
    hazards: HazardModel::Interlocked,
    caches: Caches {
        coherence: Coherence::BypassL0AndL1 { past_l1: GLC | DLC },
        keeps_vector_order: false,
        valid_bits: GLC | SLC | DLC,
        volatile: ByAccess { load: GLC | DLC, store: 0 },
        nontemporal: ByAccess { load: SLC, store: GLC | SLC },
        last_use: None,
        has_hint_field: false,
    },
    scratch: Scratch { base: ScratchBase::HardwareRegisters(FLAT_SCR), has_signed_parts: false },
    control: CDNA2.control,
    // It issues every cycle into a pipeline of five.
    llvm: LlvmNames {
        opcode_suffix: 10,
        call_mask: "csr_amdgpu",
        wmma_takes_float_constants: true,
        essential_features: &[RDNA_FEATURES],
    },
};

pub const RDNA3: Architecture = Architecture {
    emulation: emulation::RDNA3,
    timing: timing::RDNA3,
    encoding: Encoding {
        family: EncodingFamily::Rdna3,
        offset_bits: OffsetBits { global: 13, ..RDNA2.encoding.offset_bits },
        scratch_address: ScratchAddress::Any,
        has_dpp_in_all_formats: true,
        names_halves: true,
        waits_take_sgpr: false,
        messages_have_operations: false,
        ..RDNA2.encoding
    },
    counters: WaitCounters::Combined,
    hazards: HazardModel::Interlocked,
    caches: Caches {
        coherence: Coherence::BypassL0AndL1 { past_l1: GLC },
        volatile: ByAccess { load: GLC | DLC, store: DLC },
        nontemporal: ByAccess { load: SLC | DLC, store: GLC | SLC | DLC },
        ..RDNA2.caches
    },
    scratch: RDNA2.scratch,
    control: WaveControl {
        can_release_vgprs: true,
        release_needs_nop: true,
        clauses_hold_stores: true,
        ..RDNA2.control
    },
    llvm: LlvmNames {
        opcode_suffix: 11,
        wmma_takes_float_constants: false,
        essential_features: &[RDNA_FEATURES, &["gfx11-insts"]],
        ..RDNA2.llvm
    },
};

pub const RDNA4: Architecture = Architecture {
    emulation: emulation::RDNA4,
    timing: timing::RDNA4,
    encoding: Encoding {
        family: EncodingFamily::Rdna4,
        offset_bits: OffsetBits { scalar: 24, global: 24, flat_is_signed: true, buffer: 23 },
        scalar_offset: ScalarOffset::ZeroWritten,
        cache_syntax: CacheSyntax::HintAndScope,
        dual_shares_ports: true,
        // LLVM 24 has the syntax, but LLVM 22 reads only whole registers by default.
        names_halves: false,
        ..RDNA3.encoding
    },
    counters: WaitCounters::Split,
    hazards: HazardModel::Interlocked,
    caches: Caches {
        coherence: Coherence::ScopeField,
        keeps_vector_order: false,
        valid_bits: TH | SCOPE_SYS,
        volatile: ByAccess { load: SCOPE_SYS, store: SCOPE_SYS },
        nontemporal: ByAccess { load: TH_NON_TEMPORAL, store: TH_NON_TEMPORAL },
        last_use: Some(TH_LAST_USE),
        has_hint_field: true,
    },
    scratch: Scratch { has_signed_parts: true, ..RDNA3.scratch },
    control: WaveControl { exception_register: EXCP_FLAG_USER, zero_extends_pc: true, ..RDNA3.control },
    llvm: LlvmNames { opcode_suffix: 12, essential_features: &[RDNA_FEATURES, RDNA4_FEATURES], ..RDNA2.llvm },
};
