//! What a processor can do, and its errata.

bitflags::bitflags! {
    /// A set of capabilities and errata, each named after LLVM's subtarget feature if that has one.
    ///
    /// The set is complete for the processors that wavelift compiles for, and leaves out what all of those have. The
    /// rows of other processors hold only what is needed to describe their code objects.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u128 {
        // Instruction sets

        /// The instructions that CDNA 2 added; VGPRs and AGPRs share one file.
        const GFX90A_INSTS = 1 << 0;
        /// The instructions and cache bits that CDNA 3 added.
        const GFX940_INSTS = 1 << 1;
        /// The instructions that CDNA 4 added.
        const GFX950_INSTS = 1 << 2;
        /// The instructions that RDNA 2 added.
        const GFX10_3_INSTS = 1 << 3;
        /// The instructions that RDNA 3 added.
        const GFX11_INSTS = 1 << 4;
        /// The instructions that RDNA 4 added, with split counters and barriers.
        const GFX12_INSTS = 1 << 5;
        /// The instructions that GFX12.5 added.
        const GFX1250_INSTS = 1 << 6;

        // Vector and scalar ALU

        /// MFMA instructions and AGPRs.
        const MAI_INSTS = 1 << 7;
        /// MFMA on xf32.
        const XF32_INSTS = 1 << 8;
        /// MFMA on fp8 and bf8.
        const FP8_INSTS = 1 << 9;
        /// Conversions between f32 and fp8 or bf8.
        const FP8_CONVERSION_INSTS = 1 << 10;
        /// Scaled fp8 conversions.
        const FP8_CVT_SCALE_INSTS = 1 << 11;
        /// Scaled bf8 conversions.
        const BF8_CVT_SCALE_INSTS = 1 << 12;
        /// Scaled fp4 conversions.
        const FP4_CVT_SCALE_INSTS = 1 << 13;
        /// Scaled fp6 and bf6 conversions.
        const FP6BF6_CVT_SCALE_INSTS = 1 << 14;
        /// `v_cvt_pk_bf16_f32` and `v_cvt_f32_bf16`.
        const BF16_CVT_INSTS = 1 << 15;
        /// `v_cvt_pk_f16_f32`.
        const CVT_PK_F16_F32_INST = 1 << 16;
        /// `v_ashr_pk_i8_i32` and `v_ashr_pk_u8_i32`.
        const ASHR_PK_INSTS = 1 << 17;
        /// `v_bitop3`.
        const BITOP3_INSTS = 1 << 18;
        /// `v_prng_b32`.
        const PRNG_INST = 1 << 19;
        /// `v_permlane16_swap_b32`.
        const PERMLANE16_SWAP = 1 << 20;
        /// `v_permlane32_swap_b32`.
        const PERMLANE32_SWAP = 1 << 21;
        /// `v_minimum` and `v_maximum`, which propagate NaN.
        const IEEE_MINIMUM_MAXIMUM_INSTS = 1 << 22;
        /// `v_minimum3_f16` and `v_maximum3_f16`.
        const MINIMUM3_MAXIMUM3_F16 = 1 << 23;
        /// `v_minimum3_f32` and `v_maximum3_f32`.
        const MINIMUM3_MAXIMUM3_F32 = 1 << 24;
        /// `v_pk_minimum3_f16` and `v_pk_maximum3_f16`.
        const MINIMUM3_MAXIMUM3_PKF16 = 1 << 25;
        /// `v_pk_add_f32`, `v_pk_mul_f32` and `v_pk_fma_f32`.
        const PACKED_FP32_OPS = 1 << 26;
        /// `v_fmac_f64`.
        const FMACF64_INST = 1 << 27;
        /// Most f64 instructions run as fast as f32 ones.
        const FULL_RATE_64_OPS = 1 << 28;
        /// `v_mad_f32` and `v_mac_f32`.
        const MAD_MAC_F32_INSTS = 1 << 29;
        /// `v_lshl_add_u64`.
        const LSHL_ADD_U64_INST = 1 << 30;
        /// Floating point on the scalar unit.
        const SALU_FLOAT = 1 << 31;
        /// Transcendental instructions that write an SGPR.
        const PSEUDO_SCALAR_TRANS = 1 << 32;
        /// `v_dot4_i32_i8` and `v_dot8_i32_i4`.
        const DOT1_INSTS = 1 << 33;
        /// `v_dot2_i32_i16` and `v_dot2_u32_u16`.
        const DOT2_INSTS = 1 << 34;
        /// `v_dot8c_i32_i4`.
        const DOT3_INSTS = 1 << 35;
        /// `v_dot2c_i32_i16`.
        const DOT4_INSTS = 1 << 36;
        /// `v_dot2c_f32_f16`.
        const DOT5_INSTS = 1 << 37;
        /// `v_dot4c_i32_i8`.
        const DOT6_INSTS = 1 << 38;
        /// `v_dot4_u32_u8` and `v_dot8_u32_u4`.
        const DOT7_INSTS = 1 << 39;
        /// `v_dot4_i32_iu8` and `v_dot8_i32_iu4`.
        const DOT8_INSTS = 1 << 40;
        /// `v_dot2_f16_f16` and `v_dot2_bf16_bf16`.
        const DOT9_INSTS = 1 << 41;
        /// `v_dot2_f32_f16`.
        const DOT10_INSTS = 1 << 42;
        /// `v_dot4_f32` on fp8 and bf8.
        const DOT11_INSTS = 1 << 43;
        /// `v_dot2_f32_bf16`.
        const DOT12_INSTS = 1 << 44;
        /// `v_dot2c_f32_bf16`.
        const DOT13_INSTS = 1 << 45;
        /// `s_memtime`.
        const S_MEMTIME_INST = 1 << 46;
        /// `s_memrealtime`.
        const S_MEMREALTIME = 1 << 47;
        /// A 20-bit cycle counter among the hardware registers.
        const SHADER_CYCLES_REGISTER = 1 << 48;
        /// A 64-bit cycle counter among the hardware registers.
        const SHADER_CYCLES_HI_LO_REGISTERS = 1 << 49;

        // Encodings and operands

        /// Sub-dword operand selection.
        const SDWA = 1 << 50;
        /// Arbitrary permutations within eight lanes.
        const DPP8 = 1 << 51;
        /// DPP on 64-bit operands.
        const DPP_64BIT = 1 << 52;
        /// A DPP instruction's second source may be an SGPR.
        const DPP_SRC1_SGPR = 1 << 53;
        /// VOP3 instructions take a literal.
        const VOP3_LITERAL = 1 << 54;
        /// Dual issue.
        const VOPD = 1 << 55;
        /// Instructions address the halves of a VGPR.
        const TRUE16 = 1 << 56;
        /// `v_cmpx` writes EXEC alone.
        const NO_SDST_CMPX = 1 << 57;
        /// VGPRs are indexed through M0 with `v_movrel`.
        const MOVREL = 1 << 58;
        /// VGPRs are indexed with `s_set_gpr_idx_on`.
        const VGPR_INDEX_MODE = 1 << 59;
        /// VGPR tuples start at an even register.
        const VGPR_ALIGN2 = 1 << 60;
        /// The VGPR file and its granule are half as large again.
        const ALLOCATE1_5XVGPRS = 1 << 61;

        // Memory

        /// Stores have their own counter.
        const VSCNT = 1 << 62;
        /// Vector memory instructions write their VGPRs in issue order.
        const VMEM_WRITE_VGPR_IN_ORDER = 1 << 63;
        /// Loads straight to LDS.
        const VMEM_TO_LDS_LOAD_INSTS = 1 << 64;
        /// Scalar loads of three dwords.
        const SCALAR_DWORDX3_LOADS = 1 << 65;
        /// Scalar stores.
        const SCALAR_STORES = 1 << 66;
        /// Scalar atomics.
        const SCALAR_ATOMICS = 1 << 67;
        /// A buffer's `soffset` cannot be a constant.
        const RESTRICTED_SOFFSET = 1 << 68;
        /// The global data share.
        const GDS = 1 << 69;
        /// Global wave sync.
        const GWS = 1 << 70;
        /// `s_clause` covers up to 32 instructions.
        const MAX_HARD_CLAUSE_LENGTH_32 = 1 << 71;
        /// `s_clause` covers up to 63 instructions.
        const MAX_HARD_CLAUSE_LENGTH_63 = 1 << 72;
        /// A barrier needs no wait for memory in order to survive an exception.
        const BACK_OFF_BARRIER = 1 << 73;
        /// A store at system scope must wait for earlier memory operations.
        const WAITS_BEFORE_SYSTEM_SCOPE_STORES = 1 << 74;
        /// Global and buffer f32 add, with a result or without.
        const ATOMIC_FADD_RTN_INSTS = 1 << 75;
        /// Flat f32 add.
        const FLAT_ATOMIC_FADD_F32_INST = 1 << 77;
        /// Flat, global and buffer f64 add.
        const FLAT_BUFFER_GLOBAL_FADD_F64_INST = 1 << 78;
        /// Global and buffer packed f16 add.
        const ATOMIC_BUFFER_GLOBAL_PK_ADD_F16_INSTS = 1 << 79;
        /// Global packed bf16 add.
        const ATOMIC_GLOBAL_PK_ADD_BF16_INST = 1 << 80;
        /// Buffer packed bf16 add.
        const ATOMIC_BUFFER_PK_ADD_BF16_INST = 1 << 81;
        /// Flat packed f16 and bf16 add.
        const ATOMIC_FLAT_PK_ADD_16_INSTS = 1 << 82;
        /// LDS packed f16 and bf16 add.
        const ATOMIC_DS_PK_ADD_16_INSTS = 1 << 83;
        /// Global and buffer f32 minimum and maximum.
        const ATOMIC_FMIN_FMAX_GLOBAL_F32 = 1 << 84;
        /// Global and buffer f64 minimum and maximum.
        const ATOMIC_FMIN_FMAX_GLOBAL_F64 = 1 << 85;
        /// Flat f32 minimum and maximum.
        const ATOMIC_FMIN_FMAX_FLAT_F32 = 1 << 86;
        /// Flat f64 minimum and maximum.
        const ATOMIC_FMIN_FMAX_FLAT_F64 = 1 << 87;
        /// An f32 add in memory keeps denormals.
        const MEMORY_ATOMIC_FADD_F32_DENORMAL_SUPPORT = 1 << 88;
        /// Atomics at agent scope work on fine-grained and remote memory.
        const AGENT_SCOPE_FINE_GRAINED_REMOTE_MEMORY_ATOMICS = 1 << 89;

        // The state that a wave starts in

        /// Hardware sets the scratch base.
        const ARCHITECTED_FLAT_SCRATCH = 1 << 90;
        /// Workgroup IDs arrive in TTMP registers.
        const ARCHITECTED_SGPRS = 1 << 91;
        /// The three work-item IDs arrive in v0, ten bits each.
        const PACKED_TID = 1 << 92;
        /// Firmware can load kernel arguments into user SGPRs.
        const KERNARG_PRELOAD = 1 << 93;
        /// Memory instructions can be replayed after a page fault.
        const XNACK_SUPPORT = 1 << 94;
        /// The register files can have error correction.
        const SRAMECC_SUPPORT = 1 << 95;
        /// A generic target, which code object versions before 6 cannot name.
        const REQUIRES_COV6 = 1 << 96;

        // Errata

        /// In wave32, user and system SGPRs must number at least 16.
        const USER_SGPR_INIT16_BUG = 1 << 97;
        /// A scratch instruction with an SGPR address faults on a negative offset.
        const NEGATIVE_SCRATCH_OFFSET_BUG = 1 << 98;
        /// The VOP1 forms of `v_cvt_f32_fp8` and `v_cvt_f32_bf8` are unreliable.
        const CVT_FP8_VOP1_BUG = 1 << 99;
        /// The destination of `v_mad_u64_u32` and `v_mad_i64_i32` must not overlap a source.
        const MAD_INTRA_FWD_BUG = 1 << 100;
        /// A VALU instruction must wait for a recent transcendental result.
        const VALU_TRANS_USE_HAZARD = 1 << 101;
        /// `v_permlane` must not directly follow `v_cmpx`.
        const VCMPX_PERMLANE_HAZARD = 1 << 102;
        /// `s_trap 2` does nothing in privileged mode.
        const PRIV_ENABLED_TRAP2_NOP_BUG = 1 << 103;
        /// A D16 load may disturb the other half of its VGPR while it is pending.
        const D16_WRITE_VGPR32 = 1 << 104;
        /// Exports need a raised wave priority.
        const REQUIRED_EXPORT_PRIORITY = 1 << 105;
        /// A 64-bit shift may misread an amount that is in the last of a group of eight VGPRs.
        const SHIFT64_HIGH_REG_BUG = 1 << 106;
        /// A dual pair can read a stale operand if one port reads two even or two odd VGPRs.
        const VOPD_INTERLOCK_HAZARD = 1 << 107;
        /// The X half of a dual pair must not overwrite a source of the Y half.
        const VOPD_OVERWRITE_HAZARD = 1 << 108;
        /// Packed f32 arithmetic can get its low result wrong if that reads the high half of source 1 or 2.
        const PACKED_OP_SEL_BUG = 1 << 109;
        /// Matrix results take as long as on CDNA 4, which is longer than on CDNA 3.
        const LATE_MFMA_RESULT_HAZARD = 1 << 110;
        /// `s_denorm_mode` can affect a vector atomic before it.
        const FP_ATOMIC_TO_DENORM_MODE_HAZARD = 1 << 119;
        /// In wave64, a VALU instruction can miss one of two recent results if SALU wrote EXEC between them.
        const VALU_PARTIAL_FORWARDING_HAZARD = 1 << 120;
        /// In wave64, a write to an SGPR that VALU last read as a lane mask can be missed.
        const VALU_MASK_WRITE_HAZARD = 1 << 121;
        /// Once VALU has read one of a pair of SGPRs, a later write to the pair can be missed.
        const VALU_READ_SGPR_HAZARD = 1 << 122;
        /// WMMA directly after WMMA misses its result as a factor or index.
        const WMMA_RESULT_HAZARD = 1 << 123;
        /// A dot product repeats an inline constant in both halves.
        const DOT_INLINE_CONSTANT_BUG = 1 << 124;

        // What a function's `target-features` can choose

        /// Vector memory and LDS take misaligned addresses, as they do under HSA.
        const UNALIGNED_ACCESS_MODE = 1 << 111;
        /// `s_trap` reaches a handler, as it does under HSA.
        const TRAP_HANDLER = 1 << 112;
        /// Each memory instruction is waited for at once, so that a fault stops the wave right after it.
        const PRECISE_MEMORY = 1 << 113;
        /// Data-parallel primitives: a source from another lane.
        const DPP = 1 << 114;
        /// `v_fma_mix`.
        const FMA_MIX_INSTS = 1 << 115;
        /// Scaled conversions from f16 and bf16 to fp6 and bf6.
        const F16BF16_TO_FP6BF6_CVT_SCALE_INSTS = 1 << 116;
        /// `v_cvt_sr_f16_f32` and `v_cvt_sr_bf16_f32`.
        const F32_TO_F16BF16_CVT_SR_INSTS = 1 << 117;
        /// Dot products and MFMA of 16-bit floats flush denormal factors, addends and results in every mode, as
        /// PyTorch's notes on numerical accuracy say of CDNA 2.
        const FLUSHES_16_BIT_PRODUCTS = 1 << 118;
    }
}

/// The union of the named features, and of the set before the `+` if there is one.
macro_rules! features {
    ($base:ident + $($name:ident)|+) => { $base.union(features!($($name)|+)) };
    ($($name:ident)|+) => { Features::empty()$(.union(Features::$name))+ };
}
pub(crate) use features;

impl Features {
    /// The flags that ask for a workaround. A generic target has those of all its members.
    pub const ERRATA: Self = features! {
        USER_SGPR_INIT16_BUG | NEGATIVE_SCRATCH_OFFSET_BUG | CVT_FP8_VOP1_BUG | MAD_INTRA_FWD_BUG
        | VALU_TRANS_USE_HAZARD | VCMPX_PERMLANE_HAZARD | PRIV_ENABLED_TRAP2_NOP_BUG | D16_WRITE_VGPR32
        | REQUIRED_EXPORT_PRIORITY | SHIFT64_HIGH_REG_BUG | VOPD_INTERLOCK_HAZARD | VOPD_OVERWRITE_HAZARD
        | PACKED_OP_SEL_BUG | LATE_MFMA_RESULT_HAZARD | WAITS_BEFORE_SYSTEM_SCOPE_STORES
        | FP_ATOMIC_TO_DENORM_MODE_HAZARD | VALU_PARTIAL_FORWARDING_HAZARD | VALU_MASK_WRITE_HAZARD
        | VALU_READ_SGPR_HAZARD | WMMA_RESULT_HAZARD | DOT_INLINE_CONSTANT_BUG
    };
}
