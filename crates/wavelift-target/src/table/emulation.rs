//! The emulator's own properties of each architecture.

use crate::architecture::*;

pub const CDNA2_WAIT_STATES: CheckedWaitStates = CheckedWaitStates {
    before_sgpr_source: false,
    before_lane_access: false,
    before_permlane: false,
    after_transcendental: false,
    after_partial_result: false,
    after_wide_store: 1,
    after_store_with_sgpr_offset: false,
    across_double_product: true,
    after_dot_product: true,
    has_matrix_file: false,
    core_write_back: 3,
    core_to_core_addend: 0,
    core_to_other_addend: 1,
    two_pass_chain: 0,
    holds_addend: true,
};

const CDNA3_WAIT_STATES: CheckedWaitStates = CheckedWaitStates {
    before_sgpr_source: true,
    before_lane_access: true,
    before_permlane: false,
    after_transcendental: true,
    after_partial_result: true,
    after_wide_store: 2,
    after_store_with_sgpr_offset: true,
    across_double_product: false,
    after_dot_product: true,
    has_matrix_file: false,
    core_write_back: 3,
    core_to_core_addend: 1,
    core_to_other_addend: 1,
    two_pass_chain: 2,
    holds_addend: false,
};

pub const CDNA2: Emulation = Emulation {
    arithmetic: Arithmetic {
        zeroes_high_half: true,
        min_max: MinMaxNans::CopiesSecond,
        median_orders_zeros: false,
        dot_sum: DotSum::Unknown,
        has_fnuz_formats: false,
    },
    matrix_layout: Some(MatrixLayout::Blocks),
    buffers: BufferResource { has_swizzle_size: false, selects_range_check: false },
    permutes_within_halves: false,
    has_index_and_skip_modes: true,
    half_loads: HalfLoads::Nobody,
    wait_states: Some(CDNA2_WAIT_STATES),
};

pub const CDNA3: Emulation = Emulation {
    arithmetic: Arithmetic { has_fnuz_formats: true, ..CDNA2.arithmetic },
    wait_states: Some(CDNA3_WAIT_STATES),
    ..CDNA2
};

pub const CDNA4: Emulation = Emulation {
    arithmetic: Arithmetic { has_fnuz_formats: false, ..CDNA3.arithmetic },
    wait_states: Some(CheckedWaitStates {
        before_permlane: true,
        core_write_back: 4,
        core_to_core_addend: 2,
        core_to_other_addend: 2,
        ..CDNA3_WAIT_STATES
    }),
    ..CDNA3
};

pub const RDNA2: Emulation = Emulation {
    arithmetic: Arithmetic {
        zeroes_high_half: false,
        min_max: MinMaxNans::CopiesSecond,
        median_orders_zeros: true,
        dot_sum: DotSum::Unknown,
        has_fnuz_formats: false,
    },
    matrix_layout: None,
    buffers: BufferResource { has_swizzle_size: false, selects_range_check: true },
    permutes_within_halves: true,
    has_index_and_skip_modes: false,
    half_loads: HalfLoads::Nobody,
    wait_states: None,
};

pub const RDNA3: Emulation = Emulation {
    arithmetic: Arithmetic { min_max: MinMaxNans::CopiesFirst, dot_sum: DotSum::OnesComplement, ..RDNA2.arithmetic },
    matrix_layout: Some(MatrixLayout::Replicated),
    buffers: BufferResource { has_swizzle_size: true, selects_range_check: true },
    half_loads: HalfLoads::MemoryInstructions,
    ..RDNA2
};

pub const RDNA4: Emulation = Emulation {
    arithmetic: Arithmetic { min_max: MinMaxNans::PrefersNumber, dot_sum: DotSum::TwosComplement, ..RDNA3.arithmetic },
    matrix_layout: Some(MatrixLayout::Distributed),
    permutes_within_halves: false,
    half_loads: HalfLoads::Anybody,
    ..RDNA3
};
