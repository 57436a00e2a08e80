//! The platform of each generation, as what changed since the one before.

use crate::platform::WaveSize::{Wave32, Wave64};
use crate::platform::{CodeFetch, DescriptorLayout, Platform, ScratchLimit, SgprFile, SgprPool, VgprFile, Waves};

const S_NOP: u32 = 0xbf80_0000;
const S_CODE_END: u32 = 0xbf9f_0000;

/// GFX6 and GFX7.
pub const GCN1: Platform = Platform {
    waves: Waves { sizes: &[Wave64], per_simd: 10, has_workgroup_processors: false },
    sgprs: SgprFile { addressable: 104, max_user: 16, pool: SgprPool::Of512 },
    vgprs: VgprFile { total: 256, allocation_granule: 4, encoding_granule: 4, addressable: 256, holds_agprs: false },
    scratch: ScratchLimit { unit: 1024, bits: 13 },
    fetch: CodeFetch { line: 64, lines_ahead: 0, padding: S_NOP },
    descriptor: DescriptorLayout {
        has_fp16_overflow: false,
        has_nan_modes: true,
        has_tg_split: false,
        has_wave_modes: false,
        has_shared_vgprs: false,
        has_round_robin: false,
        prefetch_bits: 0,
    },
};

/// GFX8.
pub const GCN3: Platform =
    Platform { sgprs: SgprFile { addressable: 102, max_user: 16, pool: SgprPool::Of800 }, ..GCN1 };

/// Vega and CDNA 1.
pub const GCN5: Platform =
    Platform { descriptor: DescriptorLayout { has_fp16_overflow: true, ..GCN3.descriptor }, ..GCN3 };

/// CDNA 2 to 4.
pub const CDNA2: Platform = Platform {
    waves: Waves { per_simd: 8, ..GCN5.waves },
    vgprs: VgprFile { total: 512, allocation_granule: 8, encoding_granule: 8, addressable: 256, holds_agprs: true },
    fetch: CodeFetch { lines_ahead: 16, ..GCN5.fetch },
    descriptor: DescriptorLayout { has_tg_split: true, ..GCN5.descriptor },
    ..GCN5
};

pub const RDNA1: Platform = Platform {
    waves: Waves { sizes: &[Wave32, Wave64], per_simd: 20, has_workgroup_processors: true },
    sgprs: SgprFile { addressable: 106, max_user: 16, pool: SgprPool::PerWave },
    vgprs: VgprFile { total: 512, ..GCN5.vgprs },
    scratch: GCN5.scratch,
    fetch: CodeFetch { line: 64, lines_ahead: 3, padding: S_CODE_END },
    descriptor: DescriptorLayout { has_wave_modes: true, has_shared_vgprs: true, ..GCN5.descriptor },
};

pub const RDNA2: Platform = Platform {
    waves: Waves { per_simd: 16, ..RDNA1.waves },
    vgprs: VgprFile { allocation_granule: 8, ..RDNA1.vgprs },
    ..RDNA1
};

pub const RDNA3: Platform = Platform {
    scratch: ScratchLimit { unit: 256, bits: 15 },
    fetch: CodeFetch { line: 128, ..RDNA2.fetch },
    descriptor: DescriptorLayout { prefetch_bits: 6, ..RDNA2.descriptor },
    ..RDNA2
};

pub const RDNA4: Platform = Platform {
    scratch: ScratchLimit { unit: 256, bits: 18 },
    descriptor: DescriptorLayout {
        has_nan_modes: false,
        has_shared_vgprs: false,
        has_round_robin: true,
        prefetch_bits: 8,
        ..RDNA3.descriptor
    },
    ..RDNA3
};

/// GFX12.5.
pub const CDNA5: Platform = Platform {
    waves: Waves { sizes: &[Wave32], per_simd: 16, has_workgroup_processors: false },
    sgprs: SgprFile { max_user: 32, ..RDNA4.sgprs },
    vgprs: VgprFile { encoding_granule: 8, addressable: 1024, ..RDNA4.vgprs },
    ..RDNA4
};
