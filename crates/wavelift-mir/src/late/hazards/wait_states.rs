//! Inserts `s_nop` where one instruction must come a number of wait states after another. Every
//! instruction is one wait state, and `s_nop n` is `n + 1`.

use std::mem::discriminant;

use wavelift_isa::{Class, Control, Format, Inst, Isa, Op, OpInfo, Operand, Reg, SDWA_DWORD, Traits};
use wavelift_target::architecture::{MatrixHazards, WaitStates};

use super::matrix::Mfma;
use super::recent::{Entry, Recent};
use crate::late::flow::{self, Edits, State};
use crate::late::operands::{
    Span, control, is_dpp, is_lds_dma, is_vector_memory, leaves_function, reads, reads_m0_unnamed, spans,
};
use crate::phys::Function;
use crate::{Block, Origin};

/// The most wait states that one `s_nop` gives on every processor.
const LONGEST_NOP: u8 = 8;
/// The number of the MODE register.
const MODE: u8 = 1;
/// VCCZ and EXECZ.
const ZERO_TESTS: Span = Span::new(Reg::VCCZ, 2);

/// What a recent instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    /// The vector ALU wrote scalar registers.
    ScalarResult,
    /// The vector ALU wrote vector registers.
    VectorResult,
    /// A load will write vector registers.
    LoadedResult,
    /// A callee may have written any vector register just before it returned.
    CalleeResult,
    /// A transcendental operation wrote vector registers.
    TranscendentalResult,
    /// An operation wrote part of a vector register.
    PartialResult,
    /// A conversion wrote some 8-bit floats into a vector register, and kept the rest of it.
    NarrowFloatResult,
    DotResult(Op),
    MatrixResult(Mfma),
    /// A matrix operation reads its addend.
    MatrixAddend(Mfma),
    /// Two paths met, each with a recent matrix operation.
    MatrixJoin,
    /// A store reads more than 64 bits of data, which the vector ALU may overwrite after so many wait states.
    WideStoreData(u8),
    /// The scalar ALU wrote M0.
    M0Result,
    /// `s_setreg` wrote this hardware register.
    Setreg(u8),
    /// `s_setreg` wrote the bit of MODE that skips vector instructions.
    SkipMode,
}

impl Cause {
    /// The most wait states that anything needs after it.
    fn reach(self) -> u8 {
        match self {
            Self::TranscendentalResult | Self::PartialResult | Self::NarrowFloatResult | Self::M0Result => 1,
            Self::VectorResult | Self::LoadedResult | Self::CalleeResult | Self::Setreg(_) | Self::SkipMode => 2,
            Self::WideStoreData(wait_states) => wait_states,
            Self::DotResult(_) => 3,
            Self::ScalarResult => 5,
            Self::MatrixResult(_) | Self::MatrixAddend(_) | Self::MatrixJoin => Mfma::MOST_WAIT_STATES,
        }
    }

    /// The most wait states that the code of another function could need after it.
    fn before_unknown_code(self) -> u8 {
        match self {
            Self::MatrixResult(mfma) => mfma.before_memory_read(),
            Self::MatrixAddend(mfma) => mfma.before_addend_overwrite(),
            Self::MatrixJoin | Self::CalleeResult => 0,
            _ => self.reach(),
        }
    }
}

#[derive(Clone, Default)]
struct History {
    recent: Recent<Cause>,
    /// The block just before, if a matrix operation is recent on the path through it.
    matrix_path: Option<Block>,
}

impl State for History {
    fn merge(&mut self, other: &Self) -> bool {
        let mut changed = self.recent.merge(&other.recent);
        if other.matrix_path.is_some_and(|path| *self.matrix_path.get_or_insert(path) != path) {
            let mut join = Recent::default();
            join.add(Cause::MatrixJoin, Span::default(), Cause::MatrixJoin.reach());
            changed |= self.recent.merge(&join);
        }
        changed
    }
}

pub(super) fn run(function: &mut Function, rules: &WaitStates) {
    let isa = Isa::new(function.context.subtarget);
    flow::rewrite(function, History::default(), |function, block, History { recent, matrix_path }, edits| {
        for (at, inst) in function.blocks[block].insts.iter().enumerate() {
            let next = Next::new(isa, rules, &inst.inst);
            let mut missing = 0;
            for entry in recent.0.iter().filter(|entry| next.may_depend_on(entry)) {
                let passed = entry.kind.reach() - entry.left;
                missing = missing.max(next.wait_states_after(entry, recent).saturating_sub(passed));
            }
            recent.advance(missing + wait_states_of(&inst.inst));
            pad(edits, at, missing, inst.origin);
            next.record(recent);
        }
        *matrix_path = recent.0.iter().any(|entry| matches!(entry.kind, Cause::MatrixResult(_))).then_some(block);
    });
}

/// Inserts so many wait states before the instruction at `at`.
#[inline]
pub(super) fn pad(edits: &mut Edits, at: usize, mut missing: u8, origin: Origin) {
    while missing > 0 {
        let count = missing.min(LONGEST_NOP);
        edits.insert(at, control(Op::S_NOP, u16::from(count - 1), origin));
        missing -= count;
    }
}

/// How many wait states `inst` is counted as.
#[inline]
pub(super) fn wait_states_of(inst: &Inst) -> u8 {
    match (inst.op, inst.mods.control) {
        (Op::S_NOP, _) => (inst.mods.imm & 15) as u8 + 1,
        // LLVM has SDWA with a constant only as inline assembly, which it does not count when it checks this code.
        (_, Control::Sdwa { .. }) if inst.src.iter().any(|operand| matches!(operand, Operand::Inline(_))) => 0,
        _ => 1,
    }
}

/// The instruction that is about to issue.
struct Next<'a> {
    inst: &'a Inst,
    info: &'static OpInfo,
    /// It issues through the vector ALU, as loads to LDS do too.
    is_valu: bool,
    rules: &'a WaitStates,
    /// It need not keep its distance from a plain vector result or a load.
    is_interlocked: bool,
    mfma: Option<Mfma>,
}

impl<'a> Next<'a> {
    #[inline]
    fn new(isa: Isa, rules: &'a WaitStates, inst: &'a Inst) -> Self {
        let info = isa.info(inst.op);
        let is_valu = info.class == Class::Valu || is_lds_dma(inst, info);
        let mfma = match &rules.matrix {
            MatrixHazards::SharedFile(timing) if info.is(Traits::MFMA) => Mfma::new(isa, timing, inst),
            _ => None,
        };
        let moves_lanes = info.is(Traits::READS_LANE) || swaps_rows(info);
        let is_alu = matches!(info.class, Class::Valu | Class::Salu | Class::Sopp);
        let is_interlocked = (is_alu || !rules.across_double_product)
            && !(moves_lanes || mfma.is_some() || is_dpp(inst) || leaves_function(inst));
        Self { inst, info, is_valu, mfma, rules, is_interlocked }
    }

    /// A quick test. Most recent instructions are of no concern to most others.
    #[inline(always)]
    fn may_depend_on(&self, entry: &Entry<Cause>) -> bool {
        let (inst, regs) = (self.inst, entry.regs);
        let names_them = || regs.is_in(&inst.dst) || regs.is_in(&inst.src);
        match entry.kind {
            Cause::VectorResult | Cause::LoadedResult if self.is_interlocked => false,
            _ if leaves_function(inst) || inst.op == Op::S_SET_GPR_IDX_ON => true,
            Cause::VectorResult | Cause::LoadedResult => names_them(),
            Cause::MatrixAddend(_) => self.mfma.is_none() && regs.is_in(&inst.dst),
            Cause::MatrixResult(mfma) => mfma.is_double() || names_them(),
            _ => true,
        }
    }

    fn is_memory(&self) -> bool {
        self.info.class == Class::Ds || is_vector_memory(self.info)
    }

    /// The source that a matrix operation adds to. A sparse one has its index before that.
    fn addend_slot(&self) -> usize {
        if self.info.is(Traits::SPARSE) { 3 } else { 2 }
    }

    /// Adds what later instructions must keep their distance from.
    #[inline]
    fn record(&self, recent: &mut Recent<Cause>) {
        let (inst, info) = (self.inst, self.info);
        let mut add = |cause: Cause, regs| recent.add(cause, regs, cause.reach());
        let result = Span::of(inst.dst[0]);
        match info.class {
            Class::Valu => {
                if let Some(mfma) = self.mfma {
                    add(Cause::MatrixResult(mfma), result);
                    return add(Cause::MatrixAddend(mfma), Span::of(inst.src[self.addend_slot()]));
                }
                for span in spans(&inst.dst) {
                    add(if span.is_vector() { Cause::VectorResult } else { Cause::ScalarResult }, span);
                }
                if info.is(Traits::WRITES_EXEC) {
                    add(Cause::ScalarResult, Span::EXEC);
                }
                if info.is(Traits::DOT) && self.rules.after_dot_product {
                    add(Cause::DotResult(inst.op), result);
                }
                if self.rules.after_transcendental && info.is(Traits::TRANSCENDENTAL) {
                    add(Cause::TranscendentalResult, result);
                }
                if self.rules.after_partial_write && self.writes_part() {
                    add(Cause::PartialResult, result);
                }
                if info.is(Traits::PACKS_FP8) {
                    add(Cause::NarrowFloatResult, result);
                }
            }
            Class::Salu | Class::Sopp => {
                if info.is(Traits::WRITES_M0) || result.overlaps(Span::M0) {
                    add(Cause::M0Result, Span::M0);
                }
                if inst.op == Op::S_SWAPPC_B64 {
                    add(Cause::CalleeResult, Span::default());
                }
                if info.is(Traits::SETS_HWREG) {
                    add(Cause::Setreg(hardware_register(inst)), Span::default());
                    if sets_skip_mode(inst) {
                        add(Cause::SkipMode, Span::default());
                    }
                }
                // Any VGPR may have been written just before, which was one wait state ago.
                if inst.op == Op::S_SET_GPR_IDX_OFF {
                    add(Cause::VectorResult, Span::VGPRS);
                }
                if inst.op == Op::S_SETVSKIP {
                    add(Cause::Setreg(MODE), Span::default());
                }
            }
            Class::Smem => {}
            _ => {
                if !result.is_empty() {
                    add(Cause::LoadedResult, result);
                }
                // Fetching an offset from an SGPR hides one wait state. The manuals say that it hides all, but gfx950
                // has been seen to store the new value.
                let has_sgpr_offset = info.class == Class::Buffer && matches!(inst.src[3], Operand::Reg(..));
                let wait_states = self.rules.wide_store_to_overwrite - u8::from(has_sgpr_offset);
                if info.class != Class::Ds && wait_states > 0 && matches!(inst.src[1], Operand::Reg(_, 3..)) {
                    add(Cause::WideStoreData(wait_states), Span::of(inst.src[1]));
                }
            }
        }
    }

    /// Whether the result passes through the logic that moves it to another part of its register.
    #[inline]
    fn writes_part(&self) -> bool {
        use Op::*;
        let mods = &self.inst.mods;
        match (self.inst.op, mods.control) {
            (_, Control::Sdwa { dst_sel, .. }) => dst_sel != SDWA_DWORD && !self.info.is(Traits::COMPARE),
            (V_ACCVGPR_READ_B32 | V_ACCVGPR_WRITE_B32, _) => false,
            _ if self.info.is(Traits::WRITES_PART) => true,
            // LLVM keeps this bit where other formats have the destination's `op_sel`, and pads for either.
            _ if self.info.format == Format::Vop3p => mods.op_sel_hi & 1 != 0,
            _ => mods.op_sel & 8 != 0 || mods.op_sel & 4 != 0 && self.info.tied.is_some(),
        }
    }

    /// How many wait states must lie between the instruction of `entry` and this one.
    #[inline(never)]
    fn wait_states_after(&self, entry: &Entry<Cause>, recent: &Recent<Cause>) -> u8 {
        use Op::*;
        let (inst, regs) = (self.inst, entry.regs);
        if leaves_function(inst) {
            // The jump is one wait state.
            return entry.kind.before_unknown_code().saturating_sub(1);
        }
        // The moves that follow may read or write any VGPR, and this is one wait state before them.
        if let (S_SET_GPR_IDX_ON, true) = (inst.op, regs.is_vector()) {
            return entry.kind.before_unknown_code().saturating_sub(1);
        }
        let is_mfma = self.info.is(Traits::MFMA);
        let when = |applies: bool, wait_states: u8| if applies { wait_states } else { 0 };
        match entry.kind {
            Cause::VectorResult if self.info.is(Traits::READS_LANE) => {
                when(reads(inst, regs), self.rules.vgpr_to_lane_read)
            }
            Cause::VectorResult if swaps_rows(self.info) => when(reads(inst, regs), 2),
            Cause::VectorResult if is_mfma || is_dpp(inst) => when(reads(inst, regs), 2),
            Cause::VectorResult if self.rules.across_double_product && self.is_memory() && reads(inst, regs) => {
                when(recent.0.iter().any(is_latest_double_product), 2)
            }
            Cause::VectorResult => 0,
            Cause::LoadedResult => when(is_dpp(inst) && reads(inst, regs), 2),
            Cause::CalleeResult => when(is_dpp(inst) || is_mfma, 2),
            Cause::ScalarResult => self.after_scalar_result(regs),
            Cause::TranscendentalResult => {
                when(self.is_valu && !self.info.is(Traits::TRANSCENDENTAL) && reads(inst, regs), 1)
            }
            Cause::PartialResult => when(self.is_valu && (regs.is_in(&inst.src) || regs.is_in(&inst.dst)), 1),
            // These do not forward their result to each other (CDNA 3 ISA, 7.2).
            Cause::NarrowFloatResult => when(self.info.is(Traits::PACKS_FP8) && regs.is_in(&inst.dst), 1),
            // A chain of one dot product forwards its accumulator.
            Cause::DotResult(op) if op == inst.op => when(regs.is_in(&inst.src[..2]), 3),
            Cause::DotResult(_) => when(regs.is_in(&inst.src) || regs.is_in(&inst.dst), 3),
            Cause::MatrixResult(_) | Cause::MatrixAddend(_) => {
                rivals(entry, recent).map(|rival| self.after_matrix(regs, rival)).max().unwrap_or(0)
            }
            Cause::MatrixJoin => 0,
            Cause::WideStoreData(before_alu) => when(regs.is_in(&inst.dst), if self.is_valu { before_alu } else { 1 }),
            Cause::M0Result => when(reads_m0_unnamed(inst, self.info) || inst.op == S_TTRACEDATA, 1),
            Cause::Setreg(register) => match inst.op {
                S_GETREG_B32 | S_SETREG_B32 | S_SETREG_IMM32_B32 => when(hardware_register(inst) == register, 2),
                S_RFE_B64 => 1,
                _ => 0,
            },
            Cause::SkipMode => when(self.is_valu || self.is_memory(), 2),
        }
    }

    fn after_scalar_result(&self, regs: Span) -> u8 {
        use Op::*;
        let inst = self.inst;
        let is_exec = regs.overlaps(Span::EXEC);
        let is_read = regs.is_in(&inst.src)
            || self.info.is(Traits::READS_VCC) && regs.overlaps(Span::VCC)
            || reads_m0_unnamed(inst, self.info) && regs.overlaps(Span::M0);
        match inst.op {
            _ if is_vector_memory(self.info) && (is_read || is_exec) => 5,
            _ if is_dpp(inst) && is_exec => 5,
            _ if self.is_valu && (is_exec || regs.overlaps(Span::VCC)) && ZERO_TESTS.is_in(&inst.src) => 5,
            V_DIV_FMAS_F32 | V_DIV_FMAS_F64 if regs.overlaps(Span::VCC) => 4,
            _ if self.info.is(Traits::SELECTS_LANE) && regs.is_in(&inst.src[1..2]) => 4,
            _ if self.info.is(Traits::READS_LANE | Traits::SELECTS_LANE) && is_exec => self.rules.exec_to_lane_access,
            _ if (swaps_rows(self.info) || self.info.is(Traits::MFMA)) && is_exec => 4,
            _ if self.info.is(Traits::MFMA) && is_read => 2,
            _ if self.is_valu && is_read => self.rules.sgpr_to_vector_alu,
            _ => 0,
        }
    }

    /// The wait states after a matrix operation that touched `regs`, with the timing of the one in `timed`.
    fn after_matrix(&self, regs: Span, timed: &Entry<Cause>) -> u8 {
        let inst = self.inst;
        match (timed.kind, self.mfma) {
            (Cause::MatrixResult(mfma), Some(next)) => {
                let at = self.addend_slot();
                let addend = Span::of(inst.src[at]);
                let is_factor = regs.is_in(&inst.src[..at]) || regs.is_in(&inst.src[at + 1..]);
                let as_addend = u8::from(addend.overlaps(regs)) * mfma.before_addend(next, addend == timed.regs);
                as_addend.max(u8::from(is_factor) * mfma.before_read())
            }
            (Cause::MatrixResult(mfma), None) => {
                self.after_matrix_result(mfma, regs).min(self.after_matrix_result(mfma, timed.regs))
            }
            (Cause::MatrixAddend(mfma), None) if regs.is_in(&inst.dst) && timed.regs.is_in(&inst.dst) => {
                mfma.before_addend_overwrite()
            }
            _ => 0,
        }
    }

    fn after_matrix_result(&self, mfma: Mfma, regs: Span) -> u8 {
        let inst = self.inst;
        if reads(inst, regs) && self.is_memory() {
            mfma.before_memory_read()
        } else if reads(inst, regs) || regs.is_in(&inst.dst) {
            mfma.before_read()
        } else {
            2 * u8::from(mfma.is_double() && matches!(inst.op, Op::V_FMA_F64 | Op::V_FMAC_F64))
        }
    }
}

/// The matrix operations whose timing counts at the distance of `entry`. Beyond a join, LLVM pairs the distance on one
/// path with the timing on another. Doing the same costs a few wait states in rare places, and lets LLVM check the rest.
fn rivals<'a>(entry: &'a Entry<Cause>, recent: &'a Recent<Cause>) -> impl Iterator<Item = &'a Entry<Cause>> {
    let joins = recent.0.iter().filter(|join| join.kind == Cause::MatrixJoin).map(|join| join.left);
    let join = joins.max().filter(|&join| join >= entry.left);
    let others = join.map_or(&[][..], |_| &recent.0[..]).iter();
    let is_rival =
        move |other: &&Entry<Cause>| Some(other.left) <= join && discriminant(&other.kind) == discriminant(&entry.kind);
    others.filter(is_rival).chain([entry])
}

/// Whether `entry` is an f64 matrix product, and the instruction that issued last.
fn is_latest_double_product(entry: &Entry<Cause>) -> bool {
    matches!(entry.kind, Cause::MatrixResult(mfma) if mfma.is_double()) && entry.left == entry.kind.reach()
}

fn hardware_register(inst: &Inst) -> u8 {
    (inst.mods.imm & 63) as u8
}

fn sets_skip_mode(setreg: &Inst) -> bool {
    const VSKIP: i32 = 28;
    let (first, count) = (setreg.mods.imm >> 6 & 31, (setreg.mods.imm >> 11 & 31) + 1);
    hardware_register(setreg) == MODE && (first..first + count).contains(&VSKIP)
}

/// `v_permlane16_swap` or `v_permlane32_swap`.
fn swaps_rows(info: &OpInfo) -> bool {
    info.traits.contains(Traits::PERMLANE | Traits::SWAP)
}
