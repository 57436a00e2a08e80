//! The processor table. No other code names a GPU.

mod architectures;
mod cdna5;
mod emulation;
mod feature_sets;
mod platforms;
mod rdna1;
mod timing;
mod vega;

use feature_sets::*;
use platforms::{GCN1, GCN3};

use crate::features::features;
use crate::{Architecture, Features, Platform, Processor};

const KIB: u32 = 1024;

/// What the rows of supported processors share.
type Design = (&'static Platform, &'static Architecture);

const GCN5: Design = (&platforms::GCN5, &vega::GCN5);
const GCN5_WITH_FMA_MIX: Design = (&platforms::GCN5, &vega::GCN5_WITH_FMA_MIX);
const GCN5_IN_7_NM: Design = (&platforms::GCN5, &vega::GCN5_IN_7_NM);
const CDNA1: Design = (&platforms::GCN5, &vega::CDNA1);
const CDNA2: Design = (&platforms::CDNA2, &architectures::CDNA2);
const CDNA3: Design = (&platforms::CDNA2, &architectures::CDNA3);
const CDNA4: Design = (&platforms::CDNA2, &architectures::CDNA4);
const RDNA1: Design = (&platforms::RDNA1, &rdna1::RDNA1);
const RDNA2: Design = (&platforms::RDNA2, &architectures::RDNA2);
const RDNA3: Design = (&platforms::RDNA3, &architectures::RDNA3);
const RDNA4: Design = (&platforms::RDNA4, &architectures::RDNA4);
const CDNA5: Design = (&platforms::CDNA5, &cdna5::ARCHITECTURE);

/// A processor that wavelift compiles for.
const fn compiled(name: &'static str, elf_mach: u8, design: Design, features: Features) -> Processor {
    let (platform, architecture) = design;
    Processor { architecture: Some(architecture), ..known(name, elf_mach, platform, features) }
}

/// A processor whose code objects wavelift only reads.
const fn known(name: &'static str, elf_mach: u8, platform: &'static Platform, features: Features) -> Processor {
    Processor {
        name,
        aliases: &[],
        elf_mach,
        features,
        platform,
        architecture: None,
        family: None,
        generic_version: 0,
        lds_bytes: 64 * KIB,
        lds_granule: 512,
    }
}

impl Processor {
    const fn alias(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn family(self, generic: &'static str) -> Self {
        Self { family: Some(generic), ..self }
    }

    const fn generic(self) -> Self {
        Self { generic_version: 1, features: self.features.union(Features::REQUIRES_COV6), ..self }
    }

    const fn lds(self, lds_bytes: u32, lds_granule: u32) -> Self {
        Self { lds_bytes, lds_granule, ..self }
    }
}

#[rustfmt::skip]
pub(crate) static PROCESSORS: &[Processor] = &[
    known("gfx600", 0x20, &GCN1, NONE).lds(32 * KIB, 256).alias(&["tahiti"]),
    known("gfx601", 0x21, &GCN1, NONE).lds(32 * KIB, 256).alias(&["pitcairn", "verde"]),
    known("gfx602", 0x3a, &GCN1, NONE).lds(32 * KIB, 256).alias(&["hainan", "oland"]),
    known("gfx700", 0x22, &GCN1, NONE).alias(&["kaveri"]),
    known("gfx701", 0x23, &GCN1, NONE).alias(&["hawaii"]),
    known("gfx702", 0x24, &GCN1, NONE),
    known("gfx703", 0x25, &GCN1, NONE).alias(&["kabini", "mullins"]),
    known("gfx704", 0x26, &GCN1, NONE).alias(&["bonaire"]),
    known("gfx705", 0x3b, &GCN1, NONE),
    known("gfx801", 0x28, &GCN3, XNACK).alias(&["carrizo"]),
    known("gfx802", 0x29, &GCN3, NONE).alias(&["iceland", "tonga"]),
    known("gfx803", 0x2a, &GCN3, NONE).alias(&["fiji", "polaris10", "polaris11"]),
    known("gfx805", 0x3c, &GCN3, NONE).alias(&["tongapro"]),
    known("gfx810", 0x2b, &GCN3, XNACK).alias(&["stoney"]),
    compiled("gfx900", 0x2c, GCN5, vega::GFX900).family("gfx9-generic"),
    compiled("gfx902", 0x2d, GCN5, vega::GFX900).family("gfx9-generic"),
    compiled("gfx904", 0x2e, GCN5_WITH_FMA_MIX, vega::GFX904).family("gfx9-generic"),
    compiled("gfx906", 0x2f, GCN5_IN_7_NM, vega::GFX906).family("gfx9-generic"),
    compiled("gfx908", 0x30, CDNA1, vega::GFX908),
    compiled("gfx909", 0x31, GCN5, vega::GFX900).family("gfx9-generic"),
    compiled("gfx90a", 0x3f, CDNA2, GFX90A),
    compiled("gfx90c", 0x32, GCN5, vega::GFX900).family("gfx9-generic"),
    compiled("gfx942", 0x4c, CDNA3, GFX942).family("gfx9-4-generic"),
    compiled("gfx950", 0x4f, CDNA4, GFX950).family("gfx9-4-generic").lds(160 * KIB, 1280),
    compiled("gfx9-4-generic", 0x5f, CDNA3, GFX9_4_GENERIC).generic(),
    compiled("gfx9-generic", 0x51, GCN5, vega::GFX9_GENERIC).generic(),
    compiled("gfx1010", 0x33, RDNA1, rdna1::GFX1010).family("gfx10-1-generic"),
    compiled("gfx1011", 0x34, RDNA1, rdna1::GFX1011).family("gfx10-1-generic"),
    compiled("gfx1012", 0x35, RDNA1, rdna1::GFX1011).family("gfx10-1-generic"),
    compiled("gfx1013", 0x42, RDNA1, rdna1::GFX1010).family("gfx10-1-generic"),
    compiled("gfx1030", 0x36, RDNA2, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1031", 0x37, RDNA2, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1032", 0x38, RDNA2, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1033", 0x39, RDNA2, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1034", 0x3e, RDNA2, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1035", 0x3d, RDNA2, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1036", 0x45, RDNA2, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx10-1-generic", 0x52, RDNA1, rdna1::GFX1010).generic(),
    compiled("gfx10-3-generic", 0x53, RDNA2, GFX10_3).generic(),
    compiled("gfx1100", 0x41, RDNA3, GFX1100).family("gfx11-generic"),
    compiled("gfx1101", 0x46, RDNA3, features!(GFX11_0 + ALLOCATE1_5XVGPRS)).family("gfx11-generic"),
    compiled("gfx1102", 0x47, RDNA3, features!(GFX11_0 + USER_SGPR_INIT16_BUG)).family("gfx11-generic"),
    compiled("gfx1103", 0x44, RDNA3, GFX11_0).family("gfx11-generic"),
    compiled("gfx1150", 0x43, RDNA3, GFX11_5).family("gfx11-generic"),
    compiled("gfx1151", 0x4a, RDNA3, features!(GFX11_5 + ALLOCATE1_5XVGPRS)).family("gfx11-generic"),
    compiled("gfx1152", 0x55, RDNA3, GFX11_5).family("gfx11-generic"),
    compiled("gfx1153", 0x58, RDNA3, GFX11_5).family("gfx11-generic"),
    compiled("gfx11-generic", 0x54, RDNA3, GFX11_GENERIC).generic(),
    compiled("gfx1200", 0x48, RDNA4, GFX12).family("gfx12-generic"),
    compiled("gfx1201", 0x4e, RDNA4, GFX12).family("gfx12-generic"),
    compiled("gfx1250", 0x49, CDNA5, cdna5::GFX1250).lds(320 * KIB, 2048),
    known("gfx1251", 0x5a, &platforms::CDNA5, GFX12_5).lds(320 * KIB, 2048),
    compiled("gfx12-generic", 0x59, RDNA4, GFX12).generic(),
];
