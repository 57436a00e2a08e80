//! RDNA 1, as it differs from RDNA 2.

use super::architectures::RDNA2;
use super::feature_sets::COMMON;
use crate::Features;
use crate::architecture::*;
use crate::features::features;

pub const GFX1010: Features = features! {
    COMMON + DL_INSTS | PK_FMAC_F16_INST | FMA_MIX_INSTS | MAD_MAC_F32_INSTS | S_MEMTIME_INST | S_MEMREALTIME | SDWA
    | DPP8 | VOP3_LITERAL | NO_SDST_CMPX | MOVREL | VSCNT | VMEM_WRITE_VGPR_IN_ORDER | VMEM_TO_LDS_LOAD_INSTS
    | SCALAR_STORES | SCALAR_ATOMICS | GDS | GWS | MAX_HARD_CLAUSE_LENGTH_63 | BACK_OFF_BARRIER
    | ATOMIC_FMIN_FMAX_GLOBAL_F32 | ATOMIC_FMIN_FMAX_FLAT_F32 | ATOMIC_FMIN_FMAX_GLOBAL_F64 | ATOMIC_FMIN_FMAX_FLAT_F64
    | XNACK_SUPPORT | FP_ATOMIC_TO_DENORM_MODE_HAZARD | VCMPX_PERMLANE_HAZARD | VMEM_TO_SCALAR_WRITE_HAZARD
    | SMEM_TO_VECTOR_WRITE_HAZARD | VCMPX_EXEC_WAR_HAZARD | LDS_BRANCH_VMEM_WAR_HAZARD | LDS_MISALIGNED_BUG
    | FLAT_SEGMENT_OFFSET_BUG | NEGATIVE_UNALIGNED_SCRATCH_OFFSET_BUG | OFFSET_3F_BUG | INST_FWD_PREFETCH_BUG
};
pub const GFX1011: Features = features! {
    GFX1010 + DOT1_INSTS | DOT2_INSTS | DOT5_INSTS | DOT6_INSTS | DOT7_INSTS | DOT10_INSTS
};

pub const RDNA1: Architecture = Architecture {
    encoding: Encoding { family: EncodingFamily::Rdna1, scratch_address: ScratchAddress::ExactlyOne, ..RDNA2.encoding },
    llvm: LlvmNames { essential_features: &[&["gfx10-insts", "no-data-dep-hazard", "permlane16-insts"]], ..RDNA2.llvm },
    ..RDNA2
};
