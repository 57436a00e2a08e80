//! What a processor can do, and its errata.

#![allow(missing_docs, reason = "the table of errata describes their flags")]

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

/// A set of capabilities and [errata](crate::ERRATA), each named after LLVM's subtarget feature if that has one.
///
/// The set is complete for the processors that wavelift compiles for, and leaves out what all of those have. The rows
/// of other processors hold only what is needed to describe their code objects.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Features([u64; WORDS]);

/// The set grows with the list, which is why it is no `bitflags`: that ends at 128.
const WORDS: usize = NAMES.len().div_ceil(64);

/// Numbers the flags in their order.
macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "the names are the constants'")]
        #[repr(u8)]
        enum Number { $($name),* }

        pub(crate) const NAMES: &[&str] = &[$(stringify!($name)),*];

        impl Features {
            $($(#[$doc])* pub const $name: Self = Self::numbered(Number::$name as u8);)*
        }
    };
}

flags! {
    // Vector and scalar ALU

    /// MFMA instructions and AGPRs.
    MAI_INSTS,
    /// MFMA on xf32.
    XF32_INSTS,
    /// MFMA on fp8 and bf8.
    FP8_INSTS,
    /// Conversions between f32 and fp8 or bf8.
    FP8_CONVERSION_INSTS,
    /// Scaled fp8 conversions.
    FP8_CVT_SCALE_INSTS,
    /// Scaled bf8 conversions.
    BF8_CVT_SCALE_INSTS,
    /// Scaled fp4 conversions.
    FP4_CVT_SCALE_INSTS,
    /// Scaled fp6 and bf6 conversions.
    FP6BF6_CVT_SCALE_INSTS,
    /// `v_cvt_pk_bf16_f32` and `v_cvt_f32_bf16`.
    BF16_CVT_INSTS,
    /// `v_cvt_pk_f16_f32`.
    CVT_PK_F16_F32_INST,
    /// `v_ashr_pk_i8_i32` and `v_ashr_pk_u8_i32`.
    ASHR_PK_INSTS,
    /// `v_bitop3`.
    BITOP3_INSTS,
    /// `v_prng_b32`.
    PRNG_INST,
    /// `v_permlane16_swap_b32`.
    PERMLANE16_SWAP,
    /// `v_permlane32_swap_b32`.
    PERMLANE32_SWAP,
    /// `v_minimum` and `v_maximum`, which propagate NaN.
    IEEE_MINIMUM_MAXIMUM_INSTS,
    /// `v_minimum3_f16` and `v_maximum3_f16`.
    MINIMUM3_MAXIMUM3_F16,
    /// `v_minimum3_f32` and `v_maximum3_f32`.
    MINIMUM3_MAXIMUM3_F32,
    /// `v_pk_minimum3_f16` and `v_pk_maximum3_f16`.
    MINIMUM3_MAXIMUM3_PKF16,
    /// `v_pk_add_f32`, `v_pk_mul_f32` and `v_pk_fma_f32`.
    PACKED_FP32_OPS,
    /// `v_fmac_f64`.
    FMACF64_INST,
    /// Most f64 instructions run as fast as f32 ones.
    FULL_RATE_64_OPS,
    /// `v_mad_f32` and `v_mac_f32`.
    MAD_MAC_F32_INSTS,
    /// `v_mad_mix`.
    MAD_MIX_INSTS,
    /// `v_fmac_f32` and `v_xnor_b32`.
    DL_INSTS,
    /// `v_pk_fmac_f16`.
    PK_FMAC_F16_INST,
    /// `v_lshl_add_u64`.
    LSHL_ADD_U64_INST,
    /// Floating point on the scalar unit.
    SALU_FLOAT,
    /// Transcendental instructions that write an SGPR.
    PSEUDO_SCALAR_TRANS,
    /// `v_dot4_i32_i8` and `v_dot8_i32_i4`.
    DOT1_INSTS,
    /// `v_dot2_i32_i16` and `v_dot2_u32_u16`.
    DOT2_INSTS,
    /// `v_dot8c_i32_i4`.
    DOT3_INSTS,
    /// `v_dot2c_i32_i16`.
    DOT4_INSTS,
    /// `v_dot2c_f32_f16`.
    DOT5_INSTS,
    /// `v_dot4c_i32_i8`.
    DOT6_INSTS,
    /// `v_dot4_u32_u8` and `v_dot8_u32_u4`.
    DOT7_INSTS,
    /// `v_dot4_i32_iu8` and `v_dot8_i32_iu4`.
    DOT8_INSTS,
    /// `v_dot2_f16_f16` and `v_dot2_bf16_bf16`.
    DOT9_INSTS,
    /// `v_dot2_f32_f16`.
    DOT10_INSTS,
    /// `v_dot4_f32` on fp8 and bf8.
    DOT11_INSTS,
    /// `v_dot2_f32_bf16`.
    DOT12_INSTS,
    /// `v_dot2c_f32_bf16`.
    DOT13_INSTS,
    /// `s_memtime`.
    S_MEMTIME_INST,
    /// `s_memrealtime`.
    S_MEMREALTIME,
    /// A 20-bit cycle counter among the hardware registers.
    SHADER_CYCLES_REGISTER,
    /// A 64-bit cycle counter among the hardware registers.
    SHADER_CYCLES_HI_LO_REGISTERS,

    // Encodings and operands

    /// Sub-dword operand selection.
    SDWA,
    /// Arbitrary permutations within eight lanes.
    DPP8,
    /// DPP on 64-bit operands.
    DPP_64BIT,
    /// A DPP instruction's second source may be an SGPR.
    DPP_SRC1_SGPR,
    /// VOP3 instructions take a literal.
    VOP3_LITERAL,
    /// Dual issue.
    VOPD,
    /// Instructions address the halves of a VGPR.
    TRUE16,
    /// `v_cmpx` writes EXEC alone.
    NO_SDST_CMPX,
    /// VGPRs are indexed through M0 with `v_movrel`.
    MOVREL,
    /// VGPRs are indexed with `s_set_gpr_idx_on`.
    VGPR_INDEX_MODE,
    /// VGPR tuples start at an even register.
    VGPR_ALIGN2,
    /// The VGPR file and its granule are half as large again.
    ALLOCATE1_5XVGPRS,

    /// A source of a short form can be a literal of 64 bits.
    LITERAL64,
    /// Packed arithmetic on f32 reads one SGPR of a pair, for both halves.
    PACKED_FP32_READS_ONE_SGPR,
    /// An inline constant of type bfloat is the high half of the f32.
    BF16_INLINE_CONST_FROM_UPPER_FP32,

    // Memory
    /// Memory instructions take `nv` and `scale_offset`, and flat ones an SGPR address.
    SCALE_OFFSET,
    /// The VGPR that is added to an SGPR address has a sign.
    SIGNED_GVS_OFFSET,
    /// A buffer resource has 57 bits of base and 45 of size.
    WIDE_BUFFER_RESOURCE,
    /// A memory instruction may be replayed until `xcnt` says that its address is translated.
    WAIT_XCNT,

    /// Stores have their own counter.
    VSCNT,
    /// Vector memory instructions write their VGPRs in issue order.
    VMEM_WRITE_VGPR_IN_ORDER,
    /// Loads straight to LDS.
    VMEM_TO_LDS_LOAD_INSTS,
    /// Scalar loads of three dwords.
    SCALAR_DWORDX3_LOADS,
    /// Scalar stores.
    SCALAR_STORES,
    /// Scalar atomics.
    SCALAR_ATOMICS,
    /// A buffer's `soffset` cannot be a constant.
    RESTRICTED_SOFFSET,
    /// The global data share.
    GDS,
    /// Global wave sync.
    GWS,
    /// `s_clause` covers up to 32 instructions.
    MAX_HARD_CLAUSE_LENGTH_32,
    /// `s_clause` covers up to 63 instructions.
    MAX_HARD_CLAUSE_LENGTH_63,
    /// A barrier needs no wait for memory in order to survive an exception.
    BACK_OFF_BARRIER,
    /// Global and buffer f32 add, with a result or without.
    ATOMIC_FADD_RTN_INSTS,
    /// The same, but only without a result.
    ATOMIC_FADD_NO_RTN_INSTS,
    /// Flat f32 add.
    FLAT_ATOMIC_FADD_F32_INST,
    /// Flat, global and buffer f64 add.
    FLAT_BUFFER_GLOBAL_FADD_F64_INST,
    /// Global and buffer packed f16 add.
    ATOMIC_BUFFER_GLOBAL_PK_ADD_F16_INSTS,
    /// The same, but only without a result.
    ATOMIC_BUFFER_GLOBAL_PK_ADD_F16_NO_RTN_INSTS,
    /// Global packed bf16 add.
    ATOMIC_GLOBAL_PK_ADD_BF16_INST,
    /// Buffer packed bf16 add.
    ATOMIC_BUFFER_PK_ADD_BF16_INST,
    /// Flat packed f16 and bf16 add.
    ATOMIC_FLAT_PK_ADD_16_INSTS,
    /// LDS packed f16 and bf16 add.
    ATOMIC_DS_PK_ADD_16_INSTS,
    /// Global and buffer f32 minimum and maximum.
    ATOMIC_FMIN_FMAX_GLOBAL_F32,
    /// Global and buffer f64 minimum and maximum.
    ATOMIC_FMIN_FMAX_GLOBAL_F64,
    /// Flat f32 minimum and maximum.
    ATOMIC_FMIN_FMAX_FLAT_F32,
    /// Flat f64 minimum and maximum.
    ATOMIC_FMIN_FMAX_FLAT_F64,
    /// An f32 add in memory keeps denormals.
    MEMORY_ATOMIC_FADD_F32_DENORMAL_SUPPORT,
    /// Atomics at agent scope work on fine-grained and remote memory.
    AGENT_SCOPE_FINE_GRAINED_REMOTE_MEMORY_ATOMICS,
    /// The hardware itself loops on compare-and-swap for an atomic that a bus does not carry.
    EMULATED_SYSTEM_SCOPE_ATOMICS,

    // The state that a wave starts in
    /// Workgroups can be launched in clusters. The architected IDs are then those of the cluster.
    CLUSTERS,
    /// A flat address names the wave and the lane whose scratch it means, so any lane can use it.
    GLOBALLY_ADDRESSABLE_SCRATCH,
    /// All firmware preloads kernel arguments, so no code loads them in its stead.
    ALWAYS_PRELOADS_KERNARGS,

    /// Hardware sets the scratch base.
    ARCHITECTED_FLAT_SCRATCH,
    /// Workgroup IDs arrive in TTMP registers.
    ARCHITECTED_SGPRS,
    /// The three work-item IDs arrive in v0, ten bits each.
    PACKED_TID,
    /// Firmware can load kernel arguments into user SGPRs.
    KERNARG_PRELOAD,
    /// Memory instructions can be replayed after a page fault.
    XNACK_SUPPORT,
    /// The register files can have error correction.
    SRAMECC_SUPPORT,
    /// A generic target, which code object versions before 6 cannot name.
    REQUIRES_COV6,

    // Errata, which `errata.rs` describes

    NEGATIVE_SCRATCH_OFFSET_BUG,
    MFMA_INLINE_LITERAL_BUG,
    SHIFT64_HIGH_REG_BUG,
    CVT_FP8_VOP1_BUG,
    PACKED_OP_SEL_BUG,
    LATE_MFMA_RESULT_HAZARD,
    VMEM_TO_SCALAR_WRITE_HAZARD,
    SMEM_TO_VECTOR_WRITE_HAZARD,
    VCMPX_EXEC_WAR_HAZARD,
    LDS_BRANCH_VMEM_WAR_HAZARD,
    LDS_MISALIGNED_BUG,
    FLAT_SEGMENT_OFFSET_BUG,
    NEGATIVE_UNALIGNED_SCRATCH_OFFSET_BUG,
    OFFSET_3F_BUG,
    INST_FWD_PREFETCH_BUG,
    FP_ATOMIC_TO_DENORM_MODE_HAZARD,
    USER_SGPR_INIT16_BUG,
    MAD_INTRA_FWD_BUG,
    VALU_TRANS_USE_HAZARD,
    PRIV_ENABLED_TRAP2_NOP_BUG,
    VOPD_INTERLOCK_HAZARD,
    VALU_PARTIAL_FORWARDING_HAZARD,
    VALU_MASK_WRITE_HAZARD,
    DOT_INLINE_CONSTANT_BUG,
    VCMPX_PERMLANE_HAZARD,
    WMMA_RESULT_HAZARD,
    VOPD_OVERWRITE_HAZARD,
    VALU_READ_SGPR_HAZARD,
    WAITS_BEFORE_SYSTEM_SCOPE_STORES,
    TRANS_COEXECUTION_HAZARD,
    WMMA_COEXECUTION_HAZARDS,
    PERM_PK16_HAZARD,
    VOPD3_F64_OPY_SRC_HAZARD,
    SETREG_VGPR_MSB_FIXUP,
    SETREG_MODE_HAZARD,
    GETREG_IDLE_HAZARD,
    SCRATCH_BASE_FORWARDING_HAZARD,
    REQUIRES_INITIAL_UNCLAUSE_VMEM,
    NEEDS_TDM_DRAIN,
    ASYNC_BARRIER_ARRIVE_BUG,
    CACHE_CONTROL_ORDER_BUG,

    // What a function's `target-features` can choose

    /// Vector memory and LDS take misaligned addresses, as they do under HSA.
    UNALIGNED_ACCESS_MODE,
    /// `s_trap` reaches a handler, as it does under HSA.
    TRAP_HANDLER,
    /// Each memory instruction is waited for at once, so that a fault stops the wave right after it.
    PRECISE_MEMORY,
    /// Data-parallel primitives: a source from another lane.
    DPP,
    /// `v_fma_mix`.
    FMA_MIX_INSTS,
    /// Scaled conversions from f16 and bf16 to fp6 and bf6.
    F16BF16_TO_FP6BF6_CVT_SCALE_INSTS,
    /// `v_cvt_sr_f16_f32` and `v_cvt_sr_bf16_f32`.
    F32_TO_F16BF16_CVT_SR_INSTS,
    /// Dot products and MFMA of 16-bit floats flush denormal factors, addends and results in every mode, as
    /// PyTorch's notes on numerical accuracy say of CDNA 2.
    FLUSHES_16_BIT_PRODUCTS,
}

/// The set whose word at each `$index` is `$word`. A constant function can call no closure.
macro_rules! words {
    ($index:ident => $word:expr) => {{
        let (mut words, mut $index) = ([0; WORDS], 0);
        while $index < WORDS {
            words[$index] = $word;
            $index += 1;
        }
        Self(words)
    }};
}

impl Features {
    pub const NONE: Self = Self([0; WORDS]);
    pub const ALL: Self = words!(index => u64::MAX >> (64 * (index + 1)).saturating_sub(NAMES.len()));

    pub(crate) const fn numbered(number: u8) -> Self {
        words!(index => if index == number as usize / 64 { 1 << (number % 64) } else { 0 })
    }

    /// The number of its first flag, for tables that have only a byte to spare.
    #[inline]
    pub const fn first_number(self) -> Option<u8> {
        let mut index = 0;
        while index < WORDS && self.0[index] == 0 {
            index += 1;
        }
        if index < WORDS { Some(64 * index as u8 + self.0[index].trailing_zeros() as u8) } else { None }
    }

    #[inline]
    pub const fn has_number(&self, number: u8) -> bool {
        self.0[number as usize / 64] >> (number % 64) & 1 != 0
    }

    #[inline(always)]
    pub const fn union(self, other: Self) -> Self {
        words!(index => self.0[index] | other.0[index])
    }

    #[inline(always)]
    pub const fn contains(self, other: Self) -> bool {
        words!(index => other.0[index] & !self.0[index]).first_number().is_none()
    }

    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    /// Each of its flags, with the name of its constant.
    pub fn iter_names(mut self) -> impl Iterator<Item = (&'static str, Self)> {
        std::iter::from_fn(move || {
            let number = self.first_number()?;
            self = self - Self::numbered(number);
            Some((NAMES[usize::from(number)], Self::numbered(number)))
        })
    }
}

impl BitOr for Features {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.union(other)
    }
}

impl BitAnd for Features {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        words!(index => self.0[index] & other.0[index])
    }
}

impl Sub for Features {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        words!(index => self.0[index] & !other.0[index])
    }
}

impl fmt::Debug for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter_names().map(|(name, _)| name)).finish()
    }
}

/// The union of the named features, and of the set before the `+` if there is one.
macro_rules! features {
    ($base:ident + $($name:ident)|+) => { $base.union(features!($($name)|+)) };
    ($($name:ident)|+) => { Features::NONE$(.union(Features::$name))+ };
}
pub(crate) use features;
