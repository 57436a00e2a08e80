//! What a processor can do, and its errata.

#![allow(missing_docs, reason = "the table of errata describes their flags")]

bitflags::bitflags! {
    /// A set of capabilities and [errata](crate::ERRATA), each named after LLVM's subtarget feature if that has one.
    ///
    /// The set is complete for the processors that wavelift compiles for, and leaves out what all of those have. The
    /// rows of other processors hold only what is needed to describe their code objects.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u128 {
        // Vector and scalar ALU

        /// MFMA instructions and AGPRs.
        const MAI_INSTS = 1 << 0;
        /// MFMA on xf32.
        const XF32_INSTS = 1 << 1;
        /// MFMA on fp8 and bf8.
        const FP8_INSTS = 1 << 2;
        /// Conversions between f32 and fp8 or bf8.
        const FP8_CONVERSION_INSTS = 1 << 3;
        /// Scaled fp8 conversions.
        const FP8_CVT_SCALE_INSTS = 1 << 4;
        /// Scaled bf8 conversions.
        const BF8_CVT_SCALE_INSTS = 1 << 5;
        /// Scaled fp4 conversions.
        const FP4_CVT_SCALE_INSTS = 1 << 6;
        /// Scaled fp6 and bf6 conversions.
        const FP6BF6_CVT_SCALE_INSTS = 1 << 7;
        /// `v_cvt_pk_bf16_f32` and `v_cvt_f32_bf16`.
        const BF16_CVT_INSTS = 1 << 8;
        /// `v_cvt_pk_f16_f32`.
        const CVT_PK_F16_F32_INST = 1 << 9;
        /// `v_ashr_pk_i8_i32` and `v_ashr_pk_u8_i32`.
        const ASHR_PK_INSTS = 1 << 10;
        /// `v_bitop3`.
        const BITOP3_INSTS = 1 << 11;
        /// `v_prng_b32`.
        const PRNG_INST = 1 << 12;
        /// `v_permlane16_swap_b32`.
        const PERMLANE16_SWAP = 1 << 13;
        /// `v_permlane32_swap_b32`.
        const PERMLANE32_SWAP = 1 << 14;
        /// `v_minimum` and `v_maximum`, which propagate NaN.
        const IEEE_MINIMUM_MAXIMUM_INSTS = 1 << 15;
        /// `v_minimum3_f16` and `v_maximum3_f16`.
        const MINIMUM3_MAXIMUM3_F16 = 1 << 16;
        /// `v_minimum3_f32` and `v_maximum3_f32`.
        const MINIMUM3_MAXIMUM3_F32 = 1 << 17;
        /// `v_pk_minimum3_f16` and `v_pk_maximum3_f16`.
        const MINIMUM3_MAXIMUM3_PKF16 = 1 << 18;
        /// `v_pk_add_f32`, `v_pk_mul_f32` and `v_pk_fma_f32`.
        const PACKED_FP32_OPS = 1 << 19;
        /// `v_fmac_f64`.
        const FMACF64_INST = 1 << 20;
        /// Most f64 instructions run as fast as f32 ones.
        const FULL_RATE_64_OPS = 1 << 21;
        /// `v_mad_f32` and `v_mac_f32`.
        const MAD_MAC_F32_INSTS = 1 << 22;
        /// `v_lshl_add_u64`.
        const LSHL_ADD_U64_INST = 1 << 23;
        /// Floating point on the scalar unit.
        const SALU_FLOAT = 1 << 24;
        /// Transcendental instructions that write an SGPR.
        const PSEUDO_SCALAR_TRANS = 1 << 25;
        /// `v_dot4_i32_i8` and `v_dot8_i32_i4`.
        const DOT1_INSTS = 1 << 26;
        /// `v_dot2_i32_i16` and `v_dot2_u32_u16`.
        const DOT2_INSTS = 1 << 27;
        /// `v_dot8c_i32_i4`.
        const DOT3_INSTS = 1 << 28;
        /// `v_dot2c_i32_i16`.
        const DOT4_INSTS = 1 << 29;
        /// `v_dot2c_f32_f16`.
        const DOT5_INSTS = 1 << 30;
        /// `v_dot4c_i32_i8`.
        const DOT6_INSTS = 1 << 31;
        /// `v_dot4_u32_u8` and `v_dot8_u32_u4`.
        const DOT7_INSTS = 1 << 32;
        /// `v_dot4_i32_iu8` and `v_dot8_i32_iu4`.
        const DOT8_INSTS = 1 << 33;
        /// `v_dot2_f16_f16` and `v_dot2_bf16_bf16`.
        const DOT9_INSTS = 1 << 34;
        /// `v_dot2_f32_f16`.
        const DOT10_INSTS = 1 << 35;
        /// `v_dot4_f32` on fp8 and bf8.
        const DOT11_INSTS = 1 << 36;
        /// `v_dot2_f32_bf16`.
        const DOT12_INSTS = 1 << 37;
        /// `v_dot2c_f32_bf16`.
        const DOT13_INSTS = 1 << 38;
        /// `s_memtime`.
        const S_MEMTIME_INST = 1 << 39;
        /// `s_memrealtime`.
        const S_MEMREALTIME = 1 << 40;
        /// A 20-bit cycle counter among the hardware registers.
        const SHADER_CYCLES_REGISTER = 1 << 41;
        /// A 64-bit cycle counter among the hardware registers.
        const SHADER_CYCLES_HI_LO_REGISTERS = 1 << 42;

        // Encodings and operands

        /// Sub-dword operand selection.
        const SDWA = 1 << 43;
        /// Arbitrary permutations within eight lanes.
        const DPP8 = 1 << 44;
        /// DPP on 64-bit operands.
        const DPP_64BIT = 1 << 45;
        /// A DPP instruction's second source may be an SGPR.
        const DPP_SRC1_SGPR = 1 << 46;
        /// VOP3 instructions take a literal.
        const VOP3_LITERAL = 1 << 47;
        /// Dual issue.
        const VOPD = 1 << 48;
        /// Instructions address the halves of a VGPR.
        const TRUE16 = 1 << 49;
        /// `v_cmpx` writes EXEC alone.
        const NO_SDST_CMPX = 1 << 50;
        /// VGPRs are indexed through M0 with `v_movrel`.
        const MOVREL = 1 << 51;
        /// VGPRs are indexed with `s_set_gpr_idx_on`.
        const VGPR_INDEX_MODE = 1 << 52;
        /// VGPR tuples start at an even register.
        const VGPR_ALIGN2 = 1 << 53;
        /// The VGPR file and its granule are half as large again.
        const ALLOCATE1_5XVGPRS = 1 << 54;

        // Memory

        /// Stores have their own counter.
        const VSCNT = 1 << 55;
        /// Vector memory instructions write their VGPRs in issue order.
        const VMEM_WRITE_VGPR_IN_ORDER = 1 << 56;
        /// Loads straight to LDS.
        const VMEM_TO_LDS_LOAD_INSTS = 1 << 57;
        /// Scalar loads of three dwords.
        const SCALAR_DWORDX3_LOADS = 1 << 58;
        /// Scalar stores.
        const SCALAR_STORES = 1 << 59;
        /// Scalar atomics.
        const SCALAR_ATOMICS = 1 << 60;
        /// A buffer's `soffset` cannot be a constant.
        const RESTRICTED_SOFFSET = 1 << 61;
        /// The global data share.
        const GDS = 1 << 62;
        /// Global wave sync.
        const GWS = 1 << 63;
        /// `s_clause` covers up to 32 instructions.
        const MAX_HARD_CLAUSE_LENGTH_32 = 1 << 64;
        /// `s_clause` covers up to 63 instructions.
        const MAX_HARD_CLAUSE_LENGTH_63 = 1 << 65;
        /// A barrier needs no wait for memory in order to survive an exception.
        const BACK_OFF_BARRIER = 1 << 66;
        /// Global and buffer f32 add, with a result or without.
        const ATOMIC_FADD_RTN_INSTS = 1 << 67;
        /// Flat f32 add.
        const FLAT_ATOMIC_FADD_F32_INST = 1 << 68;
        /// Flat, global and buffer f64 add.
        const FLAT_BUFFER_GLOBAL_FADD_F64_INST = 1 << 69;
        /// Global and buffer packed f16 add.
        const ATOMIC_BUFFER_GLOBAL_PK_ADD_F16_INSTS = 1 << 70;
        /// Global packed bf16 add.
        const ATOMIC_GLOBAL_PK_ADD_BF16_INST = 1 << 71;
        /// Buffer packed bf16 add.
        const ATOMIC_BUFFER_PK_ADD_BF16_INST = 1 << 72;
        /// Flat packed f16 and bf16 add.
        const ATOMIC_FLAT_PK_ADD_16_INSTS = 1 << 73;
        /// LDS packed f16 and bf16 add.
        const ATOMIC_DS_PK_ADD_16_INSTS = 1 << 74;
        /// Global and buffer f32 minimum and maximum.
        const ATOMIC_FMIN_FMAX_GLOBAL_F32 = 1 << 75;
        /// Global and buffer f64 minimum and maximum.
        const ATOMIC_FMIN_FMAX_GLOBAL_F64 = 1 << 76;
        /// Flat f32 minimum and maximum.
        const ATOMIC_FMIN_FMAX_FLAT_F32 = 1 << 77;
        /// Flat f64 minimum and maximum.
        const ATOMIC_FMIN_FMAX_FLAT_F64 = 1 << 78;
        /// An f32 add in memory keeps denormals.
        const MEMORY_ATOMIC_FADD_F32_DENORMAL_SUPPORT = 1 << 79;
        /// Atomics at agent scope work on fine-grained and remote memory.
        const AGENT_SCOPE_FINE_GRAINED_REMOTE_MEMORY_ATOMICS = 1 << 80;

        // The state that a wave starts in

        /// Hardware sets the scratch base.
        const ARCHITECTED_FLAT_SCRATCH = 1 << 81;
        /// Workgroup IDs arrive in TTMP registers.
        const ARCHITECTED_SGPRS = 1 << 82;
        /// The three work-item IDs arrive in v0, ten bits each.
        const PACKED_TID = 1 << 83;
        /// Firmware can load kernel arguments into user SGPRs.
        const KERNARG_PRELOAD = 1 << 84;
        /// Memory instructions can be replayed after a page fault.
        const XNACK_SUPPORT = 1 << 85;
        /// The register files can have error correction.
        const SRAMECC_SUPPORT = 1 << 86;
        /// A generic target, which code object versions before 6 cannot name.
        const REQUIRES_COV6 = 1 << 87;

        // Errata, which `errata.rs` describes

        const SHIFT64_HIGH_REG_BUG = 1 << 88;
        const CVT_FP8_VOP1_BUG = 1 << 89;
        const PACKED_OP_SEL_BUG = 1 << 90;
        const LATE_MFMA_RESULT_HAZARD = 1 << 91;
        const FP_ATOMIC_TO_DENORM_MODE_HAZARD = 1 << 92;
        const USER_SGPR_INIT16_BUG = 1 << 93;
        const MAD_INTRA_FWD_BUG = 1 << 94;
        const VALU_TRANS_USE_HAZARD = 1 << 95;
        const PRIV_ENABLED_TRAP2_NOP_BUG = 1 << 96;
        const VOPD_INTERLOCK_HAZARD = 1 << 97;
        const VALU_PARTIAL_FORWARDING_HAZARD = 1 << 98;
        const VALU_MASK_WRITE_HAZARD = 1 << 99;
        const DOT_INLINE_CONSTANT_BUG = 1 << 100;
        const VCMPX_PERMLANE_HAZARD = 1 << 101;
        const WMMA_RESULT_HAZARD = 1 << 102;
        const VOPD_OVERWRITE_HAZARD = 1 << 103;
        const VALU_READ_SGPR_HAZARD = 1 << 104;
        const WAITS_BEFORE_SYSTEM_SCOPE_STORES = 1 << 105;

        // What a function's `target-features` can choose

        /// Vector memory and LDS take misaligned addresses, as they do under HSA.
        const UNALIGNED_ACCESS_MODE = 1 << 106;
        /// `s_trap` reaches a handler, as it does under HSA.
        const TRAP_HANDLER = 1 << 107;
        /// Each memory instruction is waited for at once, so that a fault stops the wave right after it.
        const PRECISE_MEMORY = 1 << 108;
        /// Data-parallel primitives: a source from another lane.
        const DPP = 1 << 109;
        /// `v_fma_mix`.
        const FMA_MIX_INSTS = 1 << 110;
        /// Scaled conversions from f16 and bf16 to fp6 and bf6.
        const F16BF16_TO_FP6BF6_CVT_SCALE_INSTS = 1 << 111;
        /// `v_cvt_sr_f16_f32` and `v_cvt_sr_bf16_f32`.
        const F32_TO_F16BF16_CVT_SR_INSTS = 1 << 112;
        /// Dot products and MFMA of 16-bit floats flush denormal factors, addends and results in every mode, as
        /// PyTorch's notes on numerical accuracy say of CDNA 2.
        const FLUSHES_16_BIT_PRODUCTS = 1 << 113;
    }
}

/// The union of the named features, and of the set before the `+` if there is one.
macro_rules! features {
    ($base:ident + $($name:ident)|+) => { $base.union(features!($($name)|+)) };
    ($($name:ident)|+) => { Features::empty()$(.union(Features::$name))+ };
}
pub(crate) use features;
