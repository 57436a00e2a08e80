//! The table of errata, from which `docs/hazards.md` is written. The rows of processors say which have each.

use crate::Features;

/// A fault of some processors, and what wavelift does about it.
#[derive(Debug)]
pub struct Erratum {
    /// The flag that passes and checks test, which also gives it its name.
    pub flag: Features,
    /// What goes wrong.
    pub rule: &'static str,
    /// What the compiler does.
    pub remedy: &'static str,
    /// Who says so.
    pub source: &'static str,
    /// The pass that obeys it.
    pub pass: &'static str,
    /// The emulator's check that enforces it, if there is one.
    pub check: Option<&'static str>,
}

impl Features {
    /// The flags that ask for a workaround. A generic target has those of all its members.
    pub const ERRATA: Self = {
        let (mut flags, mut index) = (Self::NONE, 0);
        while index < ERRATA.len() {
            flags = flags.union(ERRATA[index].flag);
            index += 1;
        }
        flags
    };
}

/// Every erratum, those of older processors first.
pub const ERRATA: &[Erratum] = &[
    Erratum {
        flag: Features::NEGATIVE_SCRATCH_OFFSET_BUG,
        rule: "A scratch instruction with an SGPR address and a negative offset faults.",
        remedy: "No scratch access has a negative offset.",
        source: "LLVM",
        pass: "select",
        check: Some("scratch-offset"),
    },
    Erratum {
        flag: Features::MFMA_INLINE_LITERAL_BUG,
        rule: "An MFMA misreads a constant as its addend.",
        remedy: "The constant goes in AGPRs.",
        source: "LLVM",
        pass: "select",
        check: Some("operands"),
    },
    Erratum {
        flag: Features::SHIFT64_HIGH_REG_BUG,
        rule: "A 64-bit shift misreads an amount in v7, v15 and so on, unless the next VGPR is allocated.",
        remedy: "The amount moves to another VGPR.",
        source: "LLVM",
        pass: "fix-shifts",
        check: Some("shift-amount"),
    },
    Erratum {
        flag: Features::CVT_FP8_VOP1_BUG,
        rule: "The VOP1 forms of `v_cvt_f32_fp8` and `v_cvt_f32_bf8` are unreliable.",
        remedy: "They keep their long form.",
        source: "LLVM",
        pass: "shrink",
        check: None,
    },
    Erratum {
        flag: Features::PACKED_OP_SEL_BUG,
        rule: "`v_pk_fma_f32` can get its low result wrong if that takes the high half of source 1 or 2, and \
               `v_pk_add_f32` and `v_pk_mul_f32` with `op_sel:[0,1]`.",
        remedy: "The first two sources change places, or else it becomes two `v_fma_f32`.",
        source: "ROCm/rocMLIR#2459, LLVM 24",
        pass: "fix-packed",
        check: Some("packed-op-sel"),
    },
    Erratum {
        flag: Features::LATE_MFMA_RESULT_HAZARD,
        rule: "Matrix results come later than on gfx942.",
        remedy: "More wait states.",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("wait-states"),
    },
    Erratum {
        flag: Features::VMEM_TO_SCALAR_WRITE_HAZARD,
        rule: "Until a VALU instruction follows it, a vector memory or LDS instruction can see a later scalar write \
               to an SGPR, M0 or EXEC.",
        remedy: "`s_waitcnt_depctr vm_vsrc(0)` before the write, and before a call or return.",
        source: "LLVM, Mesa",
        pass: "fix-hazards",
        check: Some("scalar-write-after-vmem"),
    },
    Erratum {
        flag: Features::SMEM_TO_VECTOR_WRITE_HAZARD,
        rule: "Until a SALU instruction follows it, a scalar memory instruction can see a later VALU write to its \
               address.",
        remedy: "`s_mov_b32 null, 0` before the write.",
        source: "LLVM, Mesa",
        pass: "fix-hazards",
        check: Some("vector-write-after-smem"),
    },
    Erratum {
        flag: Features::VCMPX_EXEC_WAR_HAZARD,
        rule: "Another unit than the VALU can see a later VALU write to EXEC.",
        remedy: "`s_waitcnt_depctr sa_sdst(0)` before the write.",
        source: "LLVM, Mesa",
        pass: "fix-hazards",
        check: Some("cmpx-after-exec-read"),
    },
    Erratum {
        flag: Features::LDS_BRANCH_VMEM_WAR_HAZARD,
        rule: "Across a branch, LDS and vector memory instructions do not wait for each other to read their \
               sources.",
        remedy: "`s_waitcnt_vscnt null, 0` between them, and before a call or return.",
        source: "LLVM, Mesa",
        pass: "fix-hazards",
        check: Some("lds-branch-vmem"),
    },
    Erratum {
        flag: Features::LDS_MISALIGNED_BUG,
        rule: "In WGP mode, an access to several dwords of LDS goes wrong unless it is aligned to its size.",
        remedy: "Such DS and flat accesses are split.",
        source: "LLVM, Mesa",
        pass: "lower",
        check: Some("misaligned-lds"),
    },
    Erratum {
        flag: Features::FLAT_SEGMENT_OFFSET_BUG,
        rule: "A flat instruction ignores its offset in global memory.",
        remedy: "The offset is added to the address.",
        source: "LLVM, Mesa",
        pass: "select",
        check: Some("flat-offset"),
    },
    Erratum {
        flag: Features::NEGATIVE_UNALIGNED_SCRATCH_OFFSET_BUG,
        rule: "A scratch instruction with a VGPR address misreads a negative offset that is no multiple of 4.",
        remedy: "No scratch access has a negative offset.",
        source: "LLVM",
        pass: "select",
        check: Some("scratch-offset"),
    },
    Erratum {
        flag: Features::OFFSET_3F_BUG,
        rule: "A branch over exactly 63 dwords goes wrong.",
        remedy: "An `s_nop` after it makes them 64.",
        source: "LLVM, Mesa",
        pass: "encode",
        check: Some("branch-offset"),
    },
    Erratum {
        flag: Features::INST_FWD_PREFETCH_BUG,
        rule: "`s_inst_prefetch` can hang the wave.",
        remedy: "It is never used.",
        source: "LLVM, Mesa",
        pass: "encode",
        check: Some("instruction-prefetch"),
    },
    Erratum {
        flag: Features::FP_ATOMIC_TO_DENORM_MODE_HAZARD,
        rule: "`s_denorm_mode` can affect a vector atomic before it.",
        remedy: "3 wait states.",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("mode-after-atomic"),
    },
    Erratum {
        flag: Features::USER_SGPR_INIT16_BUG,
        rule: "In wave32, a kernel needs at least 16 user and system SGPRs.",
        remedy: "The descriptor asks for unused ones.",
        source: "LLVM",
        pass: "lower",
        check: Some("unpadded-sgprs"),
    },
    Erratum {
        flag: Features::MAD_INTRA_FWD_BUG,
        rule: "The result of `v_mad_u64_u32` or `v_mad_i64_i32` must not overlap a factor.",
        remedy: "It overlaps no source, on RDNA 3.5 either.",
        source: "LLVM",
        pass: "allocate",
        check: Some("mad-overlap"),
    },
    Erratum {
        flag: Features::VALU_TRANS_USE_HAZARD,
        rule: "A VALU instruction can miss a transcendental result until 6 VALU or 2 transcendental instructions \
               have followed.",
        remedy: "`s_waitcnt_depctr va_vdst(0)`",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("transcendental-use"),
    },
    Erratum {
        flag: Features::PRIV_ENABLED_TRAP2_NOP_BUG,
        rule: "`s_trap 2` can do nothing.",
        remedy: "The wave tells the queue itself, and halts in a loop.",
        source: "LLVM",
        pass: "fix-traps",
        check: Some("trap-falls-through"),
    },
    Erratum {
        flag: Features::VOPD_INTERLOCK_HAZARD,
        rule: "A dual pair can read a stale operand if one port reads two even or two odd VGPRs.",
        remedy: "No such pair is formed.",
        source: "llvm-project#220348, Mesa",
        pass: "pair-vopd",
        check: Some("vopd-parity"),
    },
    Erratum {
        flag: Features::VALU_PARTIAL_FORWARDING_HAZARD,
        rule: "In wave64, a VALU instruction can miss one of two recent results, if SALU wrote EXEC between them.",
        remedy: "`s_waitcnt_depctr va_vdst(0)`",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("partial-forwarding"),
    },
    Erratum {
        flag: Features::VALU_MASK_WRITE_HAZARD,
        rule: "In wave64, a write to an SGPR that VALU last read as a lane mask can be missed.",
        remedy: "`s_waitcnt_depctr` after the write.",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("stale-sgpr"),
    },
    Erratum {
        flag: Features::DOT_INLINE_CONSTANT_BUG,
        rule: "A dot product repeats an inline constant in both halves.",
        remedy: "The constant goes in a register.",
        source: "The RDNA 3 manual, 7.2.1 and 7.5.1",
        pass: "select",
        check: None,
    },
    Erratum {
        flag: Features::VCMPX_PERMLANE_HAZARD,
        rule: "`v_permlane` directly after `v_cmpx` sees the old EXEC.",
        remedy: "A `v_mov_b32` between them.",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("permlane-after-cmpx"),
    },
    Erratum {
        flag: Features::WMMA_RESULT_HAZARD,
        rule: "WMMA directly after WMMA misses its result as a factor or index.",
        remedy: "A `v_nop` between them.",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("dependent-wmma"),
    },
    Erratum {
        flag: Features::VOPD_OVERWRITE_HAZARD,
        rule: "The X half of a dual pair must not overwrite a source of its Y half.",
        remedy: "No such pair is formed.",
        source: "llvm-project#178772",
        pass: "pair-vopd",
        check: Some("vopd-overwrite"),
    },
    Erratum {
        flag: Features::VALU_READ_SGPR_HAZARD,
        rule: "Once VALU has read one of a pair of SGPRs, a later write to the pair can be missed.",
        remedy: "`s_wait_alu` before the read, and before a call or return.",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("stale-sgpr"),
    },
    Erratum {
        flag: Features::WAITS_BEFORE_SYSTEM_SCOPE_STORES,
        rule: "A store at system scope can overtake earlier memory instructions.",
        remedy: "A wait for all of them but those of LDS.",
        source: "LLVM",
        pass: "insert-waits",
        check: Some("system-store"),
    },
    Erratum {
        flag: Features::TRANS_COEXECUTION_HAZARD,
        rule: "The VALU instruction after a transcendental one must not read its result or overwrite its source.",
        remedy: "A `v_nop` between them.",
        source: "The CDNA 5 manual, 5.7.2; LLVM",
        pass: "fix-hazards",
        check: Some("coexecution"),
    },
    Erratum {
        flag: Features::WMMA_COEXECUTION_HAZARDS,
        rule: "For up to 9 VALU instructions after a WMMA, its result is not there and its factors are still read.",
        remedy: "`v_nop`s, as many as the strictest source asks for.",
        source: "The CDNA 5 manual, 7.12.1; LLVM; llvm-project#183573",
        pass: "fix-hazards",
        check: Some("coexecution"),
    },
    Erratum {
        flag: Features::PERM_PK16_HAZARD,
        rule: "A VALU instruction of one cycle must follow `v_perm_pk16` at once.",
        remedy: "A `v_nop` after it.",
        source: "LLVM after 24",
        pass: "fix-hazards",
        check: Some("perm-pk16"),
    },
    Erratum {
        flag: Features::VOPD3_F64_OPY_SRC_HAZARD,
        rule: "Beside an f64 operation, the Y half of a dual pair misreads the wave's last VGPR.",
        remedy: "No f64 operation is paired.",
        source: "llvm-project#224741",
        pass: "pair-vopd",
        check: Some("vopd-last-vgpr"),
    },
    Erratum {
        flag: Features::SETREG_VGPR_MSB_FIXUP,
        rule: "`s_setreg` of any part of MODE overwrites the high bits of VGPR numbers, and hides an `s_set_vgpr_msb` \
               directly after it.",
        remedy: "The bits are zero before it, and are set anew after an `s_nop`.",
        source: "The CDNA 5 manual, 5.7.2; LLVM",
        pass: "set-vgpr-msbs",
        check: Some("msbs-after-setreg"),
    },
    Erratum {
        flag: Features::SETREG_MODE_HAZARD,
        rule: "`s_setreg` of MODE can affect the two VALU instructions before it.",
        remedy: "Two `v_nop`s.",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("setreg-after-valu"),
    },
    Erratum {
        flag: Features::GETREG_IDLE_HAZARD,
        rule: "`s_getreg` of the status and exception registers does not wait for earlier instructions.",
        remedy: "`s_wait_alu 0`",
        source: "The CDNA 5 manual, 5.7.2; LLVM",
        pass: "fix-hazards",
        check: Some("getreg-not-idle"),
    },
    Erratum {
        flag: Features::SCRATCH_BASE_FORWARDING_HAZARD,
        rule: "A read of the flat scratch base can get what was just written to s102 or s103.",
        remedy: "`s_wait_alu` before the read.",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("scratch-base"),
    },
    Erratum {
        flag: Features::REQUIRES_INITIAL_UNCLAUSE_VMEM,
        rule: "A kernel's first vector memory instruction must not be in a clause.",
        remedy: "Each kernel starts with a prefetch.",
        source: "LLVM 24",
        pass: "fix-hazards",
        check: Some("first-access-in-clause"),
    },
    Erratum {
        flag: Features::NEEDS_TDM_DRAIN,
        rule: "A wave must not have more than 11 tensor transfers outstanding.",
        remedy: "`s_wait_tensorcnt 10` before each that may follow another.",
        source: "LLVM 24",
        pass: "fix-hazards",
        check: Some("tensor-depth"),
    },
    Erratum {
        flag: Features::ASYNC_BARRIER_ARRIVE_BUG,
        rule: "`ds_atomic_async_barrier_arrive_b64` must issue apart from other memory instructions.",
        remedy: "`s_wait_alu` before and after it.",
        source: "LLVM",
        pass: "fix-hazards",
        check: Some("async-barrier"),
    },
    Erratum {
        flag: Features::CACHE_CONTROL_ORDER_BUG,
        rule: "`global_wb` can overtake earlier accesses, and later ones `global_inv`.",
        remedy: "A wait before the one and after the other.",
        source: "LLVM 24",
        pass: "insert-waits",
        check: Some("cache-control-order"),
    },
];
