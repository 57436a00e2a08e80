//! The names that assembly gives to numbers: registers, constants, messages and controls.

use wavelift_target::architecture::{CacheSyntax, DppControls};

use crate::table::Family::{self, Cdna1, Cdna2, Cdna3, Cdna4, Cdna5, Gcn5, Rdna1, Rdna2, Rdna3, Rdna4};
use crate::{Depctr, OpInfo, Reg, Traits};

/// Special registers: the name, the first register and the number of dwords, or 0 for any.
pub const SPECIAL_REGISTERS: [(&str, Reg, u8); 25] = [
    ("vcc", Reg::VCC_LO, 2),
    ("vcc_lo", Reg::VCC_LO, 1),
    ("vcc_hi", Reg::VCC_HI, 1),
    ("exec", Reg::EXEC_LO, 2),
    ("exec_lo", Reg::EXEC_LO, 1),
    ("exec_hi", Reg::EXEC_HI, 1),
    ("m0", Reg::M0, 1),
    ("null", Reg::NULL, 0),
    ("flat_scratch", Reg::FLAT_SCRATCH_LO, 2),
    ("flat_scratch_lo", Reg::FLAT_SCRATCH_LO, 1),
    ("flat_scratch_hi", Reg::FLAT_SCRATCH_HI, 1),
    ("xnack_mask", Reg::XNACK_MASK_LO, 2),
    ("xnack_mask_lo", Reg::XNACK_MASK_LO, 1),
    ("xnack_mask_hi", Reg::XNACK_MASK_HI, 1),
    ("src_flat_scratch_base_lo", Reg::FLAT_SCRATCH_BASE_LO, 0),
    ("src_flat_scratch_base_hi", Reg::FLAT_SCRATCH_BASE_HI, 0),
    ("src_shared_base", Reg::SHARED_BASE, 0),
    ("src_shared_limit", Reg::SHARED_LIMIT, 0),
    ("src_private_base", Reg::PRIVATE_BASE, 0),
    ("src_private_limit", Reg::PRIVATE_LIMIT, 0),
    ("src_pops_exiting_wave_id", Reg::POPS_EXITING_WAVE_ID, 0),
    ("src_vccz", Reg::VCCZ, 0),
    ("src_execz", Reg::EXECZ, 0),
    ("src_scc", Reg::SCC, 0),
    ("src_lds_direct", Reg::LDS_DIRECT, 0),
];

pub(super) const FLOATS: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
pub(super) const INVERSE_TWO_PI_F64: &str = "0.15915494309189532";

pub(super) const SDWA_SELECTS: [&str; 7] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
pub(super) const SDWA_UNUSED: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];
pub(super) const GPR_INDEX_MODES: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];
pub(super) const OUTPUT_MODIFIERS: [&str; 4] = ["", "mul:2", "mul:4", "div:2"];
pub(super) const MATRIX_FORMATS: [&str; 5] =
    ["MATRIX_FMT_FP8", "MATRIX_FMT_BF8", "MATRIX_FMT_FP6", "MATRIX_FMT_BF6", "MATRIX_FMT_FP4"];
pub(super) const SCALE_ROWS: [&str; 2] = ["MATRIX_SCALE_ROW0", "MATRIX_SCALE_ROW1"];
pub(super) const SCALE_FORMATS: [&str; 3] = ["MATRIX_SCALE_FMT_E8", "MATRIX_SCALE_FMT_E5M3", "MATRIX_SCALE_FMT_E4M3"];
pub(super) const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];

/// The prefix of an operation's temporal hints, and their names by number. At system scope, `LU` and `WB` are `BYPASS`.
pub(super) fn hints(info: &OpInfo) -> (&'static str, [&'static str; 8]) {
    if info.is(Traits::ATOMIC) {
        ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""])
    } else if info.is(Traits::STORE) {
        ("TH_STORE_", ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"])
    } else {
        ("TH_LOAD_", ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""])
    }
}

/// The names of the bits of `Modifiers::cache`, in the order that they are written.
pub(super) fn cache_bits(syntax: CacheSyntax, scalar: bool) -> &'static [(&'static str, u8)] {
    match syntax {
        CacheSyntax::Sc0NtSc1 if !scalar => &[("sc0", 1), ("nt", 2), ("sc1", 16)],
        CacheSyntax::Sc0NtSc1 | CacheSyntax::GlcSlcScc => &[("glc", 1), ("slc", 2), ("scc", 16)],
        CacheSyntax::GlcSlcDlc => &[("glc", 1), ("slc", 2), ("dlc", 4)],
        CacheSyntax::HintAndScope => &[],
    }
}

/// The least and the greatest argument of a DPP control that takes one.
type Arguments = Option<(u16, u16)>;

/// DPP controls but `quad_perm`: the name, the control for an argument of zero, and the arguments, if it has any.
pub(super) const DPP_CONTROLS: [(&str, u16, Arguments); 14] = [
    ("row_shl", 0x100, Some((1, 15))),
    ("row_shr", 0x110, Some((1, 15))),
    ("row_ror", 0x120, Some((1, 15))),
    ("wave_shl", 0x130 - 1, Some((1, 1))),
    ("wave_rol", 0x134 - 1, Some((1, 1))),
    ("wave_shr", 0x138 - 1, Some((1, 1))),
    ("wave_ror", 0x13c - 1, Some((1, 1))),
    ("row_mirror", 0x140, None),
    ("row_half_mirror", 0x141, None),
    ("row_bcast", 0x142 - 15, Some((15, 15))),
    ("row_bcast", 0x143 - 31, Some((31, 31))),
    ("row_share", 0x150, Some((0, 15))),
    ("row_newbcast", 0x150, Some((0, 15))),
    ("row_xmask", 0x160, Some((0, 15))),
];

/// Whether a processor spells a DPP control this way: CDNA's `row_newbcast` is RDNA's `row_share`.
pub(super) fn spells_dpp(controls: DppControls, name: &str) -> bool {
    match controls {
        DppControls::WaveShifts | DppControls::AcrossRows => name != "row_share",
        DppControls::WithinRows => name != "row_newbcast",
    }
}

/// The name and the position of the one bit of `s_wait_event`, which RDNA 3 brought.
pub(super) fn event(family: Family) -> (&'static str, u16) {
    match family {
        Gcn5 | Cdna1 | Cdna2 | Cdna3 | Cdna4 | Rdna1 | Rdna2 | Rdna3 => ("dont_wait_export_ready", 0),
        Rdna4 | Cdna5 => ("export_ready", 1),
    }
}

pub(super) const DELAY_DEPENDENCIES: [&str; 12] = [
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
pub(super) const DELAY_SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

pub(super) const fn depctr(field: Depctr) -> &'static str {
    match field {
        Depctr::HoldCnt => "depctr_hold_cnt",
        Depctr::SaSdst => "depctr_sa_sdst",
        Depctr::VaVdst => "depctr_va_vdst",
        Depctr::VaSdst => "depctr_va_sdst",
        Depctr::VaSsrc => "depctr_va_ssrc",
        Depctr::VaVcc => "depctr_va_vcc",
        Depctr::VmVsrc => "depctr_vm_vsrc",
    }
}

/// The operand of `s_version`, without the prefix `UC_VERSION_`: four versions, then three bits.
pub(super) const VERSIONS: [(&str, u16); 7] = [
    ("GFX7", 0),
    ("GFX10", 4),
    ("GFX11", 6),
    ("GFX12", 9),
    ("W64_BIT", 0x2000),
    ("W32_BIT", 0x4000),
    ("MDP_BIT", 0x8000),
];

/// Names for numbers, each with the first and last family that has it. The first name for a number is the one printed.
pub(super) struct Names(&'static [(&'static str, u16, Family, Family)]);

impl Names {
    fn of(&self, family: Family) -> impl Iterator<Item = (&'static str, u16)> {
        let is_inherited = move |name| (family, name) != (Rdna1, "SHADER_CYCLES");
        let rows = self.0.iter().filter(move |&&(name, _, first, last)| {
            first == family || (first..=last).contains(&family.column()) && is_inherited(name)
        });
        rows.map(|row| (row.0, row.1))
    }

    pub fn name(&self, family: Family, number: u16) -> Option<&'static str> {
        self.of(family).find(|row| row.1 == number).map(|row| row.0)
    }

    pub fn number(&self, family: Family, name: &str) -> Option<u16> {
        self.of(family).find(|row| row.0 == name).map(|row| row.1)
    }
}

/// Hardware registers, without the prefix `HW_REG_`.
pub(super) const HARDWARE_REGISTERS: Names = Names(&[
    ("WAVE_MODE", 1, Rdna4, Cdna5),
    ("WAVE_STATUS", 2, Rdna4, Cdna5),
    ("WAVE_STATE_PRIV", 4, Rdna4, Cdna5),
    ("WAVE_GPR_ALLOC", 5, Rdna4, Cdna5),
    ("WAVE_LDS_ALLOC", 6, Rdna4, Cdna5),
    ("WAVE_EXCP_FLAG_PRIV", 17, Rdna4, Cdna5),
    ("WAVE_EXCP_FLAG_USER", 18, Rdna4, Cdna5),
    ("WAVE_TRAP_CTRL", 19, Rdna4, Cdna5),
    ("WAVE_SCRATCH_BASE_LO", 20, Rdna4, Cdna5),
    ("WAVE_SCRATCH_BASE_HI", 21, Rdna4, Cdna5),
    ("WAVE_HW_ID1", 23, Rdna4, Cdna5),
    ("WAVE_HW_ID2", 24, Rdna4, Cdna5),
    ("WAVE_SCHED_MODE", 26, Rdna4, Cdna5),
    ("WAVE_DVGPR_ALLOC_LO", 31, Rdna4, Cdna5),
    ("WAVE_DVGPR_ALLOC_HI", 32, Rdna4, Cdna5),
    ("IB_STS2", 28, Cdna5, Cdna5),
    ("XNACK_STATE_PRIV", 33, Cdna5, Cdna5),
    ("XNACK_MASK", 34, Cdna5, Cdna5),
    ("MODE", 1, Cdna2, Cdna5),
    ("STATUS", 2, Cdna2, Cdna5),
    ("TRAPSTS", 3, Cdna2, Rdna3),
    ("HW_ID", 4, Cdna2, Cdna4),
    ("STATE_PRIV", 4, Rdna4, Cdna5),
    ("GPR_ALLOC", 5, Cdna2, Cdna5),
    ("LDS_ALLOC", 6, Cdna2, Cdna5),
    ("IB_STS", 7, Cdna2, Cdna5),
    ("PERF_SNAPSHOT_DATA", 10, Rdna4, Cdna5),
    ("PERF_SNAPSHOT_PC_LO", 11, Rdna4, Cdna5),
    ("PERF_SNAPSHOT_PC_HI", 12, Rdna4, Cdna5),
    ("SH_MEM_BASES", 15, Cdna2, Rdna3),
    ("PERF_SNAPSHOT_DATA1", 15, Rdna4, Cdna5),
    ("PERF_SNAPSHOT_DATA2", 16, Rdna4, Cdna5),
    ("TBA_LO", 16, Cdna2, Rdna2),
    ("TBA_HI", 17, Cdna2, Rdna2),
    ("TMA_LO", 18, Cdna2, Rdna2),
    ("TMA_HI", 19, Cdna2, Rdna2),
    ("EXCP_FLAG_PRIV", 17, Rdna4, Cdna5),
    ("EXCP_FLAG_USER", 18, Rdna4, Cdna5),
    ("TRAP_CTRL", 19, Rdna4, Cdna5),
    ("PERF_SNAPSHOT_PC_LO", 18, Rdna3, Rdna3),
    ("PERF_SNAPSHOT_PC_HI", 19, Rdna3, Rdna3),
    ("XCC_ID", 20, Cdna3, Cdna4),
    ("SQ_PERF_SNAPSHOT_DATA", 21, Cdna3, Cdna4),
    ("SQ_PERF_SNAPSHOT_DATA1", 22, Cdna3, Cdna4),
    ("SQ_PERF_SNAPSHOT_PC_LO", 23, Cdna3, Cdna4),
    ("SQ_PERF_SNAPSHOT_PC_HI", 24, Cdna3, Cdna4),
    ("FLAT_SCR_LO", 20, Rdna2, Rdna3),
    ("FLAT_SCR_HI", 21, Rdna2, Rdna3),
    ("SCRATCH_BASE_LO", 20, Rdna4, Cdna5),
    ("SCRATCH_BASE_HI", 21, Rdna4, Cdna5),
    ("XNACK_MASK", 22, Rdna1, Rdna1),
    ("HW_ID1", 23, Rdna2, Cdna5),
    ("HW_ID2", 24, Rdna2, Cdna5),
    ("HW_ID", 23, Rdna2, Rdna2),
    ("POPS_PACKER", 25, Rdna2, Rdna2),
    ("PERF_SNAPSHOT_DATA", 27, Rdna3, Rdna3),
    ("SHADER_CYCLES", 29, Rdna2, Rdna3),
    ("SHADER_CYCLES_LO", 29, Rdna4, Cdna5),
    ("SHADER_CYCLES_HI", 30, Rdna4, Cdna5),
    ("DVGPR_ALLOC_LO", 31, Rdna4, Cdna5),
    ("DVGPR_ALLOC_HI", 32, Rdna4, Cdna5),
]);

/// The messages that have no operation, without the prefix `MSG_`.
pub(super) const MESSAGES: Names = Names(&[
    ("INTERRUPT", 1, Cdna2, Cdna5),
    ("HS_TESSFACTOR", 2, Rdna3, Cdna5),
    ("DEALLOC_VGPRS", 3, Rdna3, Cdna5),
    ("SAVEWAVE", 4, Cdna2, Rdna2),
    ("STALL_WAVE_GEN", 5, Cdna2, Rdna3),
    ("HALT_WAVES", 6, Cdna2, Rdna3),
    ("ORDERED_PS_DONE", 7, Cdna2, Rdna2),
    ("EARLY_PRIM_DEALLOC", 8, Cdna2, Rdna2),
    ("GS_ALLOC_REQ", 9, Cdna2, Cdna5),
    ("GET_DOORBELL", 10, Cdna2, Rdna2),
    ("GET_DDID", 11, Rdna2, Rdna2),
    ("RTN_GET_DOORBELL", 128, Rdna3, Cdna5),
    ("RTN_GET_DDID", 129, Rdna3, Cdna5),
    ("RTN_GET_TMA", 130, Rdna3, Cdna5),
    ("RTN_GET_REALTIME", 131, Rdna3, Cdna5),
    ("RTN_SAVE_WAVE", 132, Rdna3, Cdna5),
    ("RTN_GET_TBA", 133, Rdna3, Cdna5),
    ("RTN_GET_TBA_TO_PC", 134, Rdna3, Cdna5),
    ("RTN_GET_SE_AID_ID", 135, Rdna4, Cdna5),
    ("RTN_GET_CLUSTER_BARRIER_STATE", 136, Cdna5, Cdna5),
]);

/// The messages that have an operation, which RDNA 3 dropped.
pub(super) const MESSAGES_WITH_OPERATION: Names =
    Names(&[("GS", 2, Cdna2, Rdna2), ("GS_DONE", 3, Cdna2, Rdna2), ("SYSMSG", 15, Cdna2, Rdna2)]);
pub(super) const MESSAGE_OPERATIONS: Names = Names(&[
    ("GS_OP_NOP", 0, Cdna2, Rdna2),
    ("GS_OP_CUT", 1, Cdna2, Rdna2),
    ("GS_OP_EMIT", 2, Cdna2, Rdna2),
    ("GS_OP_EMIT_CUT", 3, Cdna2, Rdna2),
    ("SYSMSG_OP_ECC_ERR_INTERRUPT", 1, Cdna2, Rdna2),
    ("SYSMSG_OP_REG_RD", 2, Cdna2, Rdna2),
    ("SYSMSG_OP_TTRACE_PC", 4, Cdna2, Rdna2),
]);
