//! CDNA 5, which descends from RDNA 4. The facts are from AMD's manual for it, and from LLVM 22 and 24.

use super::architectures::RDNA4;
use super::feature_sets::GFX12_5;
use crate::Features;
use crate::architecture::*;
use crate::features::features;

pub const GFX1250: Features = features! {
    GFX12_5 + UNALIGNED_ACCESS_MODE | TRAP_HANDLER | BACK_OFF_BARRIER | DPP | DPP8 | DPP_SRC1_SGPR | FMA_MIX_INSTS
        | VOP3_LITERAL | LITERAL64 | NO_SDST_CMPX | MOVREL | VSCNT | VOPD | TRUE16 | VGPR_ALIGN2 | DOT7_INSTS | DOT8_INSTS
        | FP8_CONVERSION_INSTS | BF16_CVT_INSTS | CVT_PK_F16_F32_INST | ASHR_PK_INSTS | BITOP3_INSTS | PRNG_INST
        | PERMLANE16_SWAP | IEEE_MINIMUM_MAXIMUM_INSTS | MINIMUM3_MAXIMUM3_F16 | MINIMUM3_MAXIMUM3_F32
        | MINIMUM3_MAXIMUM3_PKF16 | PACKED_FP32_OPS | PACKED_FP32_READS_ONE_SGPR | BF16_INLINE_CONST_FROM_UPPER_FP32
        | FMACF64_INST | LSHL_ADD_U64_INST | SALU_FLOAT | PSEUDO_SCALAR_TRANS | SHADER_CYCLES_HI_LO_REGISTERS
        | SCALAR_DWORDX3_LOADS | RESTRICTED_SOFFSET | MAX_HARD_CLAUSE_LENGTH_63 | SCALE_OFFSET | SIGNED_GVS_OFFSET
        | WIDE_BUFFER_RESOURCE | WAIT_XCNT | GLOBALLY_ADDRESSABLE_SCRATCH | ATOMIC_FADD_RTN_INSTS
        | FLAT_ATOMIC_FADD_F32_INST | FLAT_BUFFER_GLOBAL_FADD_F64_INST | ATOMIC_BUFFER_GLOBAL_PK_ADD_F16_INSTS
        | ATOMIC_GLOBAL_PK_ADD_BF16_INST | ATOMIC_BUFFER_PK_ADD_BF16_INST | ATOMIC_FLAT_PK_ADD_16_INSTS
        | ATOMIC_DS_PK_ADD_16_INSTS | ATOMIC_FMIN_FMAX_GLOBAL_F32 | ATOMIC_FMIN_FMAX_GLOBAL_F64 | ATOMIC_FMIN_FMAX_FLAT_F32
        | ATOMIC_FMIN_FMAX_FLAT_F64 | MEMORY_ATOMIC_FADD_F32_DENORMAL_SUPPORT
        | AGENT_SCOPE_FINE_GRAINED_REMOTE_MEMORY_ATOMICS | DOT_INLINE_CONSTANT_BUG | VCMPX_PERMLANE_HAZARD
        | WMMA_RESULT_HAZARD | TRANS_COEXECUTION_HAZARD | WMMA_COEXECUTION_HAZARDS | PERM_PK16_HAZARD
        | VOPD3_F64_OPY_SRC_HAZARD | SETREG_VGPR_MSB_FIXUP | SETREG_MODE_HAZARD | GETREG_IDLE_HAZARD
        | SCRATCH_BASE_FORWARDING_HAZARD | REQUIRES_INITIAL_UNCLAUSE_VMEM | NEEDS_TDM_DRAIN | ASYNC_BARRIER_ARRIVE_BUG
        | CACHE_CONTROL_ORDER_BUG | EMULATED_SYSTEM_SCOPE_ATOMICS | DL_INSTS
};

const ESSENTIAL_FEATURES: &[&str] = &[
    "1024-addressable-vgprs",
    "45-bit-num-records-buffer-resource",
    "64-bit-literals",
    "flat-gvs-mode",
    "gfx1250-insts",
    "vmem-pref-insts",
];

pub const ARCHITECTURE: Architecture = Architecture {
    encoding: Encoding { family: EncodingFamily::Cdna5, ..RDNA4.encoding },
    counters: WaitCounters::Split,
    hazards: HazardModel::Interlocked,
    caches: Caches {
        coherence: Coherence::ScopeFieldAndSplitL2,
        valid_bits: RDNA4.caches.valid_bits | cache_bits::NV,
        ..RDNA4.caches
    },
    scratch: RDNA4.scratch,
    control: WaveControl { zero_extends_pc: false, release_needs_nop: false, ..RDNA4.control },
    llvm: LlvmNames {
        opcode_suffix: 125,
        essential_features: &[RDNA4.llvm.essential_features[0], RDNA4.llvm.essential_features[1], ESSENTIAL_FEATURES],
        ..RDNA4.llvm
    },
    // The ALU's figures are those of LLVM's scheduling model. Nothing is published of memory.
    timing: Timing {
        transcendental: Rate { interval: 2, latency: 8 },
        double: Rate { interval: 32, latency: 37 },
        double_transcendental: Rate { interval: 32, latency: 38 },
        matrix: MatrixIssue::CoExecuting,
        lds: LdsTiming {
            read_banks: 64,
            write_banks: 64,
            wide_read_groups: &[0xffff, 0xffff_0000],
            bus_bytes: 256,
            ..RDNA4.timing.lds
        },
        ..RDNA4.timing
    },
    emulation: Emulation { matrix_layout: Some(MatrixLayout::Deep), ..RDNA4.emulation },
};
