//! The processor table. No other code names a GPU.

use crate::Generation::{Gfx6, Gfx7, Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::features::features;
use crate::{Features, Generation, Processor};

const COMMON: Features = features! {
    DOT7_INSTS | DOT10_INSTS | BACK_OFF_BARRIER | DPP | FMA_MIX_INSTS | UNALIGNED_ACCESS_MODE | TRAP_HANDLER
};
const CDNA: Features = features! {
    COMMON + GFX90A_INSTS | MAI_INSTS | PACKED_FP32_OPS | FMACF64_INST | FULL_RATE_64_OPS | DOT1_INSTS | DOT2_INSTS
    | DOT3_INSTS | DOT4_INSTS | DOT5_INSTS | DOT6_INSTS | S_MEMTIME_INST | S_MEMREALTIME | SDWA | DPP_64BIT
    | VGPR_INDEX_MODE | VGPR_ALIGN2 | VMEM_WRITE_VGPR_IN_ORDER | VMEM_TO_LDS_LOAD_INSTS | SCALAR_STORES
    | SCALAR_ATOMICS | GWS | ATOMIC_FADD_RTN_INSTS | FLAT_BUFFER_GLOBAL_FADD_F64_INST
    | ATOMIC_BUFFER_GLOBAL_PK_ADD_F16_INSTS | ATOMIC_FMIN_FMAX_GLOBAL_F64 | ATOMIC_FMIN_FMAX_FLAT_F64 | PACKED_TID
    | KERNARG_PRELOAD | XNACK_SUPPORT | SRAMECC_SUPPORT | NEGATIVE_SCRATCH_OFFSET_BUG
};
const GFX9_4: Features = features! {
    CDNA + GFX940_INSTS | LSHL_ADD_U64_INST | FLAT_ATOMIC_FADD_F32_INST | ATOMIC_GLOBAL_PK_ADD_BF16_INST
    | ATOMIC_FLAT_PK_ADD_16_INSTS | ATOMIC_DS_PK_ADD_16_INSTS | MEMORY_ATOMIC_FADD_F32_DENORMAL_SUPPORT
    | AGENT_SCOPE_FINE_GRAINED_REMOTE_MEMORY_ATOMICS | ARCHITECTED_FLAT_SCRATCH
};
const GFX950: Features = features! {
    GFX9_4 + GFX950_INSTS | FP8_INSTS | FP8_CONVERSION_INSTS | FP8_CVT_SCALE_INSTS | BF8_CVT_SCALE_INSTS
    | FP4_CVT_SCALE_INSTS | FP6BF6_CVT_SCALE_INSTS | BF16_CVT_INSTS | CVT_PK_F16_F32_INST | ASHR_PK_INSTS
    | BITOP3_INSTS | PRNG_INST | PERMLANE16_SWAP | PERMLANE32_SWAP | MINIMUM3_MAXIMUM3_F32 | MINIMUM3_MAXIMUM3_PKF16
    | DOT12_INSTS | DOT13_INSTS | ATOMIC_BUFFER_PK_ADD_BF16_INST | F16BF16_TO_FP6BF6_CVT_SCALE_INSTS
    | F32_TO_F16BF16_CVT_SR_INSTS | PACKED_OP_SEL_BUG | LATE_MFMA_RESULT_HAZARD
};
const GFX9_4_GENERIC: Features = features! {
    GFX9_4 + CVT_FP8_VOP1_BUG | PACKED_OP_SEL_BUG | LATE_MFMA_RESULT_HAZARD
};
const RDNA: Features = features! {
    COMMON + GFX10_3_INSTS | DPP8 | VOP3_LITERAL | NO_SDST_CMPX | MOVREL | VSCNT | ATOMIC_FMIN_FMAX_GLOBAL_F32
    | ATOMIC_FMIN_FMAX_FLAT_F32
};
const GFX10_3: Features = features! {
    RDNA + DOT1_INSTS | DOT2_INSTS | DOT5_INSTS | DOT6_INSTS | S_MEMTIME_INST | S_MEMREALTIME | SHADER_CYCLES_REGISTER
    | SDWA | VMEM_WRITE_VGPR_IN_ORDER | VMEM_TO_LDS_LOAD_INSTS | GDS | GWS | MAX_HARD_CLAUSE_LENGTH_63
    | ATOMIC_FMIN_FMAX_GLOBAL_F64 | ATOMIC_FMIN_FMAX_FLAT_F64
};
const RDNA3_UP: Features = features! {
    RDNA + GFX11_INSTS | DOT8_INSTS | DOT9_INSTS | DOT12_INSTS | VOPD | TRUE16 | MAX_HARD_CLAUSE_LENGTH_32
    | ATOMIC_FADD_RTN_INSTS | FLAT_ATOMIC_FADD_F32_INST
    | MEMORY_ATOMIC_FADD_F32_DENORMAL_SUPPORT | ARCHITECTED_FLAT_SCRATCH | PACKED_TID | VCMPX_PERMLANE_HAZARD
    | D16_WRITE_VGPR32
};
// LLVM has the interlock hazard on GFX11.0 alone. Mesa avoids it on GFX11.5 too, where gfx1150 has shown it.
const GFX11: Features = features! {
    RDNA3_UP + DOT5_INSTS | SHADER_CYCLES_REGISTER | VMEM_WRITE_VGPR_IN_ORDER | GDS | GWS | VOPD_INTERLOCK_HAZARD
};
const GFX11_0: Features = features! {
    GFX11 + MAD_INTRA_FWD_BUG | VALU_TRANS_USE_HAZARD | PRIV_ENABLED_TRAP2_NOP_BUG
};
const GFX11_5: Features = features! {
    GFX11 + SALU_FLOAT | DPP_SRC1_SGPR | REQUIRED_EXPORT_PRIORITY
};
const GFX12: Features = features! {
    RDNA3_UP + GFX12_INSTS | FP8_CONVERSION_INSTS | IEEE_MINIMUM_MAXIMUM_INSTS | MINIMUM3_MAXIMUM3_F16
    | MINIMUM3_MAXIMUM3_F32 | SALU_FLOAT | PSEUDO_SCALAR_TRANS | DOT11_INSTS | SHADER_CYCLES_HI_LO_REGISTERS
    | DPP_SRC1_SGPR | ALLOCATE1_5XVGPRS | SCALAR_DWORDX3_LOADS | RESTRICTED_SOFFSET | WAITS_BEFORE_SYSTEM_SCOPE_STORES
    | ATOMIC_BUFFER_GLOBAL_PK_ADD_F16_INSTS | ATOMIC_GLOBAL_PK_ADD_BF16_INST | ATOMIC_BUFFER_PK_ADD_BF16_INST
    | ATOMIC_FLAT_PK_ADD_16_INSTS | ATOMIC_DS_PK_ADD_16_INSTS | AGENT_SCOPE_FINE_GRAINED_REMOTE_MEMORY_ATOMICS
    | ARCHITECTED_SGPRS | VOPD_OVERWRITE_HAZARD
};
const GFX90A: Features = features! {
    CDNA + MAD_MAC_F32_INSTS | SHIFT64_HIGH_REG_BUG | FLUSHES_16_BIT_PRODUCTS
};
const GFX942: Features = features! {
    GFX9_4 + XF32_INSTS | FP8_INSTS | FP8_CONVERSION_INSTS | CVT_FP8_VOP1_BUG
};
const GFX1100: Features = features! {
    GFX11_0 + ALLOCATE1_5XVGPRS | USER_SGPR_INIT16_BUG
};
const GFX11_GENERIC: Features = features! {
    GFX11_0 + USER_SGPR_INIT16_BUG | REQUIRED_EXPORT_PRIORITY
};
const NONE: Features = Features::empty();
const XNACK: Features = Features::XNACK_SUPPORT;
const GFX12_5: Features = features! {
    XNACK + SRAMECC_SUPPORT | GFX10_3_INSTS | GFX11_INSTS | GFX12_INSTS | GFX1250_INSTS | ARCHITECTED_FLAT_SCRATCH
    | ARCHITECTED_SGPRS | PACKED_TID | KERNARG_PRELOAD
};

const KIB: u32 = 1024;

/// A processor that wavelift compiles for.
const fn compiled(name: &'static str, elf_mach: u8, generation: Generation, features: Features) -> Processor {
    Processor { is_supported: true, ..known(name, elf_mach, generation, features) }
}

/// A processor whose code objects wavelift only reads.
const fn known(name: &'static str, elf_mach: u8, generation: Generation, features: Features) -> Processor {
    let (lds_bytes, lds_granule) = if matches!(generation, Gfx6) { (32 * KIB, 256) } else { (64 * KIB, 512) };
    Processor {
        name,
        aliases: &[],
        elf_mach,
        generation,
        features,
        is_supported: false,
        family: None,
        generic_version: 0,
        lds_bytes,
        lds_granule,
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
    known("gfx600", 0x20, Gfx6, NONE).alias(&["tahiti"]),
    known("gfx601", 0x21, Gfx6, NONE).alias(&["pitcairn", "verde"]),
    known("gfx602", 0x3a, Gfx6, NONE).alias(&["hainan", "oland"]),
    known("gfx700", 0x22, Gfx7, NONE).alias(&["kaveri"]),
    known("gfx701", 0x23, Gfx7, NONE).alias(&["hawaii"]),
    known("gfx702", 0x24, Gfx7, NONE),
    known("gfx703", 0x25, Gfx7, NONE).alias(&["kabini", "mullins"]),
    known("gfx704", 0x26, Gfx7, NONE).alias(&["bonaire"]),
    known("gfx705", 0x3b, Gfx7, NONE),
    known("gfx801", 0x28, Gfx8, XNACK).alias(&["carrizo"]),
    known("gfx802", 0x29, Gfx8, NONE).alias(&["iceland", "tonga"]),
    known("gfx803", 0x2a, Gfx8, NONE).alias(&["fiji", "polaris10", "polaris11"]),
    known("gfx805", 0x3c, Gfx8, NONE).alias(&["tongapro"]),
    known("gfx810", 0x2b, Gfx8, XNACK).alias(&["stoney"]),
    known("gfx900", 0x2c, Gfx9, XNACK).family("gfx9-generic"),
    known("gfx902", 0x2d, Gfx9, XNACK).family("gfx9-generic"),
    known("gfx904", 0x2e, Gfx9, XNACK).family("gfx9-generic"),
    known("gfx906", 0x2f, Gfx9, features!(XNACK + SRAMECC_SUPPORT)).family("gfx9-generic"),
    known("gfx908", 0x30, Gfx9, features!(XNACK + MAI_INSTS | SRAMECC_SUPPORT)),
    known("gfx909", 0x31, Gfx9, XNACK).family("gfx9-generic"),
    compiled("gfx90a", 0x3f, Gfx9, GFX90A),
    known("gfx90c", 0x32, Gfx9, XNACK).family("gfx9-generic"),
    compiled("gfx942", 0x4c, Gfx9, GFX942).family("gfx9-4-generic"),
    compiled("gfx950", 0x4f, Gfx9, GFX950).family("gfx9-4-generic").lds(160 * KIB, 1280),
    compiled("gfx9-4-generic", 0x5f, Gfx9, GFX9_4_GENERIC).generic(),
    known("gfx9-generic", 0x51, Gfx9, XNACK).generic(),
    known("gfx1010", 0x33, Gfx10, XNACK).family("gfx10-1-generic"),
    known("gfx1011", 0x34, Gfx10, XNACK).family("gfx10-1-generic"),
    known("gfx1012", 0x35, Gfx10, XNACK).family("gfx10-1-generic"),
    known("gfx1013", 0x42, Gfx10, XNACK).family("gfx10-1-generic"),
    compiled("gfx1030", 0x36, Gfx10, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1031", 0x37, Gfx10, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1032", 0x38, Gfx10, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1033", 0x39, Gfx10, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1034", 0x3e, Gfx10, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1035", 0x3d, Gfx10, GFX10_3).family("gfx10-3-generic"),
    compiled("gfx1036", 0x45, Gfx10, GFX10_3).family("gfx10-3-generic"),
    known("gfx10-1-generic", 0x52, Gfx10, XNACK).generic(),
    compiled("gfx10-3-generic", 0x53, Gfx10, GFX10_3).generic(),
    compiled("gfx1100", 0x41, Gfx11, GFX1100).family("gfx11-generic"),
    compiled("gfx1101", 0x46, Gfx11, features!(GFX11_0 + ALLOCATE1_5XVGPRS)).family("gfx11-generic"),
    compiled("gfx1102", 0x47, Gfx11, features!(GFX11_0 + USER_SGPR_INIT16_BUG)).family("gfx11-generic"),
    compiled("gfx1103", 0x44, Gfx11, GFX11_0).family("gfx11-generic"),
    compiled("gfx1150", 0x43, Gfx11, GFX11_5).family("gfx11-generic"),
    compiled("gfx1151", 0x4a, Gfx11, features!(GFX11_5 + ALLOCATE1_5XVGPRS)).family("gfx11-generic"),
    compiled("gfx1152", 0x55, Gfx11, GFX11_5).family("gfx11-generic"),
    compiled("gfx1153", 0x58, Gfx11, GFX11_5).family("gfx11-generic"),
    compiled("gfx11-generic", 0x54, Gfx11, GFX11_GENERIC).generic(),
    compiled("gfx1200", 0x48, Gfx12, GFX12).family("gfx12-generic"),
    compiled("gfx1201", 0x4e, Gfx12, GFX12).family("gfx12-generic"),
    known("gfx1250", 0x49, Gfx12, GFX12_5).lds(320 * KIB, 2048),
    known("gfx1251", 0x5a, Gfx12, GFX12_5).lds(320 * KIB, 2048),
    compiled("gfx12-generic", 0x59, Gfx12, GFX12).generic(),
];
