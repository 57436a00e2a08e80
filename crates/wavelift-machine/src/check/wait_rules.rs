//! GFX9's hazards: pairs of instructions that hardware does not interlock, and that need others between them.
//!
//! Each instruction is one wait state, and `s_nop N` is N + 1.

use wavelift_isa::MatrixPipeline::{Dgemm, Sgemm, Xdl};
use wavelift_isa::{Class, Control, Format, Op, Operand, Reg, SDWA_DWORD, Traits};
use wavelift_target::architecture::CheckedWaitStates;

use super::footprint::{Footprint, Mfma, RegSet};
use crate::check_table::Check;
use crate::operand::register_count;

pub struct Rule {
    pub check: Check,
    pub what: &'static str,
    /// Whether a processor has the hazard.
    pub on: fn(&CheckedWaitStates) -> bool,
    pub first: fn(&Footprint) -> bool,
    pub second: fn(&Footprint) -> bool,
    /// The most that `needed` gives.
    pub reach: u8,
    pub needed: fn(&CheckedWaitStates, &Footprint, &Footprint) -> u8,
}

const ALL: fn(&CheckedWaitStates) -> bool = |_| true;
const OWN_FILE: fn(&CheckedWaitStates) -> bool = |on| on.has_matrix_file;
const SHARED_FILE: fn(&CheckedWaitStates) -> bool = |on| !on.has_matrix_file;
/// The number of that hardware register.
const MODE: i32 = 1;

/// A rule whose pairs, if `$conflict` holds for them, need a fixed number of wait states.
macro_rules! rule {
    ($what:literal, $on:expr, $first:expr, $second:expr, $states:literal if $conflict:expr) => {
        rule!(WaitStates: $what, $on, $first, $second, $states if $conflict)
    };
    ($check:ident: $what:literal, $on:expr, $first:expr, $second:expr, $states:literal if $conflict:expr) => {
        Rule {
            check: Check::$check,
            what: $what,
            on: $on,
            first: $first,
            second: $second,
            reach: $states,
            needed: |_, first, second| {
                let conflict: fn(&Footprint, &Footprint) -> bool = $conflict;
                if conflict(first, second) { $states } else { 0 }
            },
        }
    };
}

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule!("a vector memory instruction reads an SGPR that the VALU wrote", ALL,
        valu_writes_scalar, Footprint::is_vector_memory, 5 if |a, b| a.writes.scalars() & b.reads.scalars() != 0),
    rule!("a lane select reads an SGPR that the VALU wrote", ALL,
        valu_writes_scalar, selects_lane, 4 if |a, b| a.writes.meets_operand(b.inst.src[1])),
    rule!("v_div_fmas reads VCC, which the VALU wrote", ALL,
        valu_writes_scalar, |b| b.is_valu() && b.info.is(Traits::READS_VCC), 4 if |a, _| a.writes.contains(Reg::VCC_LO)),
    rule!("the VALU reads an SGPR that it wrote", |on| on.before_sgpr_source,
        valu_writes_scalar, |b| b.is_valu() && b.sources.scalars() != 0, 2 if |a, b| a.writes.scalars() & b.sources.scalars() != 0),
    rule!("DPP reads a VGPR that the VALU wrote", ALL,
        Footprint::is_valu, has_dpp, 2 if feeds_vector),
    rule!("DPP follows a VALU write of EXEC", ALL,
        valu_writes_exec, has_dpp, 5 if |_, _| true),
    rule!("a lane access follows a VALU write of EXEC", |on| on.before_lane_access,
        valu_writes_exec, |b| selects_lane(b) || reads_lane(b), 4 if |_, _| true),
    rule!("a lane is read from a VGPR that the VALU wrote", |on| on.before_lane_access,
        Footprint::is_valu, reads_lane, 1 if feeds_vector),
    rule!("v_permlane reads a VGPR that the VALU wrote", |on| on.before_permlane,
        Footprint::is_valu, Footprint::is_permlane, 2 if feeds_vector),
    rule!("v_permlane follows v_cmpx", |on| on.before_permlane,
        valu_writes_exec, Footprint::is_permlane, 4 if |_, _| true),
    rule!("the VALU reads a transcendental result", |on| on.after_transcendental,
        |a| a.info.is(Traits::TRANSCENDENTAL), |b| b.is_valu() && !b.info.is(Traits::TRANSCENDENTAL), 1 if feeds_vector),
    rule!("the VALU uses a VGPR of which a part was written", |on| on.after_partial_result,
        writes_upper_part, Footprint::is_valu, 1 if |a, b| a.writes.vectors().meets(&b.touches)),
    rule!("a hardware register is accessed after s_setreg", ALL,
        sets_register, |b| sets_register(b) || b.inst.op == Op::S_GETREG_B32, 2 if |a, b| (a.inst.mods.imm ^ b.inst.mods.imm) & 63 == 0),
    rule!("M0 is used as an address or index after the SALU wrote it", ALL,
        |a| a.info.class == Class::Salu && a.writes.contains(Reg::M0), reads_m0_early, 1 if |_, _| true),
    Rule {
        check: Check::WaitStates, what: "the VALU overwrites the data of a store of more than 8 bytes", on: ALL,
        first: stores_wide_data, second: Footprint::is_valu, reach: 2,
        needed: |distances, a, b| if b.writes.meets_operand(a.inst.src[1]) { distances.after_wide_store } else { 0 },
    },
    rule!("a dot product's result is used by something other than the next sum of its chain", |on| on.after_dot_product,
        |a| a.info.is(Traits::DOT), uses_vectors_outside_mfma, 3 if |a, b| match a.inst.op == b.inst.op {
            true => a.writes.meets(&RegSet::of([b.inst.src[0], b.inst.src[1]])),
            false => a.writes.meets(&b.touches),
        }),
    rule!("an MFMA reads a register that the VALU wrote", SHARED_FILE,
        |a| a.is_valu() && a.mfma.is_none() && !a.info.is(Traits::DOT), is_mfma, 2 if |a, b| a.writes.meets(&b.sources)),
    rule!("an MFMA follows a VALU write of EXEC", ALL,
        valu_writes_exec, is_mfma, 4 if |_, _| true),
    rule!("an f64 FMA follows an f64 MFMA", ALL,
        |a| a.mfma.is_some_and(|mfma| mfma.pipeline == Dgemm),
        |b| matches!(b.inst.op, Op::V_FMA_F64 | Op::V_FMAC_F64), 2 if |_, _| true),
    Rule {
        check: Check::WaitStates, what: "an MFMA reads the result of another", on: SHARED_FILE,
        first: is_mfma, second: is_mfma, reach: 20, needed: between_mfmas,
    },
    Rule {
        check: Check::WaitStates, what: "an MFMA's result is read or overwritten", on: SHARED_FILE,
        first: is_mfma, second: uses_vectors_outside_mfma, reach: 20, needed: after_mfma,
    },
    Rule {
        check: Check::WaitStates, what: "the addend of an MFMA is overwritten while that still reads it", on: SHARED_FILE,
        first: |a| a.mfma.is_some_and(|mfma| mfma.pipeline == Xdl), second: uses_vectors_outside_mfma, reach: 15,
        needed: |_, a, b| a.mfma.filter(|mfma| b.writes.meets_operand(mfma.addend)).map_or(0, |mfma| mfma.passes - 1),
    },

    // Seen on hardware since LLVM 22.
    rule!(StoreWithSgprOffset: "the VALU overwrites the data of a wide buffer store with an SGPR offset", |on| on.after_store_with_sgpr_offset,
        |a| has_wide_data(a) && has_sgpr_offset(a), Footprint::is_valu, 1 if |a, b| b.writes.meets_operand(a.inst.src[1])),
    Rule {
        check: Check::MixedAccumulator, what: "an MFMA adds to the result of a different one", on: SHARED_FILE,
        first: is_mfma, second: is_mfma, reach: 18, needed: in_mixed_chain,
    },

    // In AMD's manuals, and not in LLVM.
    rule!(DocumentedWaitStates: "a load overwrites the data of a store of more than 8 bytes", ALL,
        stores_wide_data, Footprint::is_vector_memory_or_lds, 1 if |a, b| b.writes.meets_operand(a.inst.src[1])),
    rule!(DocumentedWaitStates: "an MFMA uses the result of a dot product", |on| on.after_dot_product,
        |a| a.info.is(Traits::DOT), is_mfma, 3 if |a, b| a.writes.meets(&b.touches)),
    rule!(DocumentedWaitStates: "two conversions to 8-bit floats write parts of one VGPR", |on| on.after_partial_result,
        packs_8_bit_floats, packs_8_bit_floats, 1 if |a, b| a.writes.meets(&b.writes)),
    rule!(DocumentedWaitStates: "the VALU reads VCCZ or EXECZ after it wrote VCC or EXEC", ALL,
        |a| a.is_valu() && (a.writes_exec() || a.writes.contains(Reg::VCC_LO)),
        |b| b.is_valu() && (b.sources.contains(Reg::VCCZ) || b.sources.contains(Reg::EXECZ)), 5 if |_, _| true),
    rule!(DocumentedWaitStates: "an instruction depends on MODE.vskip, which has just been set", ALL,
        |a| a.inst.op == Op::S_SETVSKIP || sets_vskip(a),
        |b| b.is_valu() || b.is_vector_memory_or_lds() || b.inst.op == Op::S_GETREG_B32 && b.inst.mods.imm & 63 == MODE,
        2 if |a, b| (a.inst.op == Op::S_SETVSKIP) == (b.inst.op == Op::S_GETREG_B32)),
    Rule {
        check: Check::DocumentedWaitStates, what: "the matrix core adds to the result of an f32 MFMA", on: ALL,
        first: |a| a.mfma.is_some_and(|mfma| mfma.pipeline == Sgemm),
        second: |b| b.mfma.is_some_and(|mfma| mfma.pipeline == Xdl), reach: 16,
        needed: |_, a, b| a.mfma.zip(b.mfma).filter(|(_, b)| a.writes.meets_operand(b.addend)).map_or(0, |(a, _)| a.passes),
    },
    Rule {
        check: Check::DocumentedWaitStates, what: "a register of an MFMA that is still running is used", on: SHARED_FILE,
        first: is_mfma, second: uses_vectors_outside_mfma, reach: 19, needed: documented_after_mfma,
    },

    // Where matrix results are in a file of their own.
    rule!("an MFMA or v_accvgpr_write reads a VGPR that the VALU wrote", OWN_FILE,
        |a| a.is_valu() && !writes_matrix_file(a), writes_matrix_file, 2 if feeds_vector),
    rule!("v_accvgpr_write follows a VALU write of EXEC", OWN_FILE,
        valu_writes_exec, moves_to_agpr, 4 if |_, _| true),
    Rule {
        check: Check::WaitStates, what: "an AGPR is read after v_accvgpr_write", on: OWN_FILE,
        first: moves_to_agpr, second: |b| is_mfma(b) || moves_from_agpr(b), reach: 3,
        needed: |_, a, b| if is_first_or_second_source(a, b) { 3 } else { a.writes.meets(&b.sources).into() },
    },
    Rule {
        check: Check::WaitStates, what: "the AGPRs of an MFMA are used", on: OWN_FILE,
        first: is_mfma, second: |b| writes_matrix_file(b) || moves_from_agpr(b), reach: 18, needed: after_mfma_in_own_file,
    },
    // The move to an AGPR is for the rule of three instructions in `wait_states.rs`.
    rule!("a memory instruction reads the result of v_accvgpr_read", OWN_FILE,
        moves_agpr, Footprint::is_vector_memory_or_lds, 2 if feeds_vector),
];

fn valu_writes_scalar(a: &Footprint) -> bool {
    a.is_valu() && a.writes.scalars() != 0
}

fn valu_writes_exec(a: &Footprint) -> bool {
    a.is_valu() && a.writes_exec()
}

fn feeds_vector(a: &Footprint, b: &Footprint) -> bool {
    a.writes.vectors().meets(&b.sources)
}

fn has_dpp(b: &Footprint) -> bool {
    matches!(b.inst.mods.control, Control::Dpp16 { .. })
}

fn selects_lane(b: &Footprint) -> bool {
    b.info.is(Traits::SELECTS_LANE)
}

fn reads_lane(b: &Footprint) -> bool {
    b.info.is(Traits::READS_LANE)
}

fn sets_register(a: &Footprint) -> bool {
    a.info.is(Traits::SETS_HWREG)
}

fn reads_m0_early(b: &Footprint) -> bool {
    use Op::*;
    b.is_load_to_lds()
        || b.info.is(Traits::GDS)
        || matches!(b.inst.op, S_MOVRELS_B32 | S_MOVRELS_B64 | S_MOVRELD_B32 | S_MOVRELD_B64)
        || matches!(b.inst.op, DS_READ_ADDTID_B32 | DS_WRITE_ADDTID_B32 | S_SENDMSG | S_SENDMSGHALT | S_TTRACEDATA)
}

/// Whether the result is shifted into place, which the forwarding path does not do.
fn writes_upper_part(a: &Footprint) -> bool {
    match a.inst.mods.control {
        Control::Sdwa { dst_sel, .. } => dst_sel != SDWA_DWORD && !a.info.is(Traits::COMPARE),
        _ => a.info.format == Format::Vop3 && a.inst.mods.op_sel & 8 != 0 || a.info.is(Traits::WRITES_PART),
    }
}

fn has_wide_data(a: &Footprint) -> bool {
    a.is_vector_memory() && register_count(a.inst.src[1]) > 2
}

fn has_sgpr_offset(a: &Footprint) -> bool {
    register_count(a.inst.src[3]) != 0
}

/// An SGPR offset makes a buffer store take longer by itself.
fn stores_wide_data(a: &Footprint) -> bool {
    has_wide_data(a) && !has_sgpr_offset(a)
}

fn packs_8_bit_floats(a: &Footprint) -> bool {
    a.info.is(Traits::PACKS_FP8)
}

fn sets_vskip(a: &Footprint) -> bool {
    let imm = a.inst.mods.imm;
    let field = ((2_u64 << (imm >> 11 & 31)) - 1) << (imm >> 6 & 31);
    sets_register(a) && imm & 63 == MODE && field & 1 << 28 != 0
}

fn is_mfma(a: &Footprint) -> bool {
    a.mfma.is_some()
}

fn uses_vectors_outside_mfma(b: &Footprint) -> bool {
    b.is_valu() && b.mfma.is_none() || b.is_vector_memory_or_lds()
}

/// Until an MFMA's result is in the register file.
fn write_back(distances: &CheckedWaitStates, mfma: Mfma) -> u8 {
    match (mfma.pipeline, mfma.passes) {
        (Dgemm, 4) | (Sgemm, _) => mfma.passes + 2,
        (Xdl, 4..) => mfma.passes + distances.core_write_back,
        _ => mfma.passes + 3,
    }
}

fn after_mfma(distances: &CheckedWaitStates, a: &Footprint, b: &Footprint) -> u8 {
    let Some(mfma) = a.mfma.filter(|_| a.writes.meets(&b.touches)) else { return 0 };
    match (mfma.pipeline, a.writes.meets(&b.sources), b.is_valu()) {
        (Dgemm, true, false) => {
            if mfma.passes == 4 {
                9
            } else {
                18
            }
        }
        (Dgemm, false, _) => write_back(distances, mfma).min(11),
        _ => write_back(distances, mfma),
    }
}

/// Where AMD asks for more than LLVM inserts.
fn documented_after_mfma(distances: &CheckedWaitStates, a: &Footprint, b: &Footprint) -> u8 {
    match a.mfma {
        Some(mfma @ Mfma { pipeline: Dgemm, passes: 16, .. }) if a.writes.meets(&b.writes) => mfma.passes + 3,
        Some(Mfma { pipeline: Xdl, passes: passes @ 8.., addend })
            if distances.holds_addend && b.writes.meets_operand(addend) =>
        {
            passes + 3
        }
        _ => 0,
    }
}

/// Only a chain of one operation is forwarded. Another has to wait as if the registers merely overlapped.
fn in_mixed_chain(distances: &CheckedWaitStates, a: &Footprint, b: &Footprint) -> u8 {
    let (Some(first), Some(second)) = (a.mfma, b.mfma) else { return 0 };
    let is_mixed = a.inst.op != b.inst.op || first.passes != second.passes;
    if is_mixed && a.inst.dst[0] == second.addend { before_overlapping_addend(distances, first, second) } else { 0 }
}

fn between_mfmas(distances: &CheckedWaitStates, a: &Footprint, b: &Footprint) -> u8 {
    let (Some(first), Some(second)) = (a.mfma, b.mfma) else { return 0 };
    if a.writes.meets(&RegSet::of(b.inst.src.into_iter().filter(|&source| source != second.addend)))
        || [b.inst.src[0], b.inst.src[1]].contains(&second.addend) && a.writes.meets_operand(second.addend)
    {
        return write_back(distances, first);
    }
    if second.addend == Operand::None || !a.writes.meets_operand(second.addend) {
        return 0;
    }
    // An addend that is exactly the previous result is forwarded.
    let is_chain = a.inst.dst[0] == second.addend;
    match (first.pipeline, second.pipeline, first.passes) {
        (Dgemm, Dgemm, 4) => 4,
        (_, _, 2) if is_chain => distances.two_pass_chain,
        _ if is_chain => 0,
        _ => before_overlapping_addend(distances, first, second),
    }
}

fn before_overlapping_addend(distances: &CheckedWaitStates, first: Mfma, second: Mfma) -> u8 {
    match (first.pipeline, second.pipeline, first.passes) {
        (Dgemm | Sgemm, Xdl, _) => 0,
        (Dgemm, _, 4) | (Sgemm, ..) => first.passes,
        (Xdl, Xdl, passes) => passes + distances.core_to_core_addend,
        (Xdl, _, passes @ 4..) => passes + distances.core_to_other_addend,
        (_, _, passes) => passes + 1,
    }
}

fn moves_to_agpr(a: &Footprint) -> bool {
    a.inst.op == Op::V_ACCVGPR_WRITE_B32
}

fn moves_from_agpr(a: &Footprint) -> bool {
    a.inst.op == Op::V_ACCVGPR_READ_B32
}

pub fn moves_agpr(a: &Footprint) -> bool {
    moves_to_agpr(a) || moves_from_agpr(a)
}

fn writes_matrix_file(a: &Footprint) -> bool {
    is_mfma(a) || moves_to_agpr(a)
}

fn is_first_or_second_source(a: &Footprint, b: &Footprint) -> bool {
    b.inst.src[..2].iter().any(|&source| a.writes.meets_operand(source))
}

fn after_mfma_in_own_file(_: &CheckedWaitStates, a: &Footprint, b: &Footprint) -> u8 {
    let Some(Mfma { passes, addend, .. }) = a.mfma else { return 0 };
    match b.mfma {
        Some(_) if is_first_or_second_source(a, b) => 4,
        Some(next) if a.writes.meets_operand(next.addend) && a.inst.dst[0] != next.addend => 2,
        Some(_) => 0,
        None if a.writes.meets(&b.sources) => passes + 2,
        None if a.writes.meets(&b.writes) => passes - 1,
        None if b.writes.meets_operand(addend) => passes.saturating_sub(3),
        None => 0,
    }
}
