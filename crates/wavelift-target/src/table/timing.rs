//! The speed of each architecture. `docs/cycle-model.md` says which figures are measured and which assumed.

use crate::architecture::*;

const fn rate(interval: u16, latency: u16) -> Rate {
    Rate { interval, latency }
}

/// Lanes 0 to 3 go with 20 to 23, 4 to 7 with 16 to 19, and so on.
const CROSSED_QUADS: &[u32] = &[0x00f0_000f, 0x000f_00f0, 0xf000_0f00, 0x0f00_f000];

// A SIMD's turn comes every fourth cycle, which hides its pipeline.
pub const CDNA2: Timing = Timing {
    slot: 4,
    lanes: 64,
    taken_branch: 32,
    scalar: rate(4, 4),
    scalar_float: rate(4, 4),
    vector: rate(4, 4),
    wide: rate(4, 4),
    multiply: rate(4, 4),
    transcendental: rate(16, 16),
    double: rate(4, 4),
    double_transcendental: rate(16, 16),
    has_transcendental_unit: false,
    stalls_in_pipeline: false,
    matrix: MatrixIssue::BesideVectorAlu { dense_hold: 4, sparse_hold: 8, write_back: 3, excludes_packed: false },
    simds_per_cache: 4,
    lds: LdsTiming {
        latency: 48,
        read_banks: 32,
        write_banks: 32,
        wide_read_groups: CROSSED_QUADS,
        bus_bytes: 64,
        queue: 8,
    },
    memory: MemoryTiming {
        latency: 500,
        cached_latency: 120,
        scratch_latency: 240,
        scalar_latency: 200,
        cached_scalar_latency: 32,
        segment_bytes: 64,
        queue: 16,
    },
};

pub const CDNA3: Timing = Timing {
    matrix: MatrixIssue::BesideVectorAlu { dense_hold: 4, sparse_hold: 8, write_back: 3, excludes_packed: true },
    ..CDNA2
};

pub const CDNA4: Timing = Timing {
    transcendental: rate(8, 8),
    matrix: MatrixIssue::BesideVectorAlu { dense_hold: 8, sparse_hold: 8, write_back: 4, excludes_packed: true },
    lds: LdsTiming { read_banks: 64, wide_read_groups: &[0x0ff0_f00f, 0xf00f_0ff0], bus_bytes: 128, ..CDNA3.lds },
    ..CDNA3
};

// A SIMD issues in every cycle, into a pipeline of five.
pub const RDNA2: Timing = Timing {
    slot: 1,
    lanes: 32,
    taken_branch: 32,
    scalar: rate(1, 2),
    scalar_float: rate(1, 4),
    vector: rate(1, 5),
    wide: rate(2, 6),
    multiply: rate(4, 8),
    transcendental: rate(4, 10),
    double: rate(16, 22),
    double_transcendental: rate(16, 24),
    has_transcendental_unit: true,
    stalls_in_pipeline: false,
    matrix: MatrixIssue::None,
    simds_per_cache: 2,
    lds: LdsTiming { bus_bytes: 128, ..CDNA2.lds },
    memory: MemoryTiming { latency: 320, cached_latency: 80, scratch_latency: 160, ..CDNA2.memory },
};

pub const RDNA3: Timing = Timing {
    double: rate(32, 38),
    double_transcendental: rate(32, 40),
    stalls_in_pipeline: true,
    matrix: MatrixIssue::ByElement,
    ..RDNA2
};

pub const RDNA4: Timing = Timing {
    matrix: MatrixIssue::ByRow,
    lds: LdsTiming { wide_read_groups: &[0xff, 0xff00, 0xff_0000, 0xff00_0000], ..RDNA3.lds },
    ..RDNA3
};
