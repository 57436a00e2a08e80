//! Instructions and descriptors that encode, but that some processors get wrong.

use wavelift_isa::{Bank, Class, Immediate, Inst, Op, Operand, Traits};
use wavelift_target::Features;

use super::footprint::RegSet;
use crate::check_table::Check;
use crate::findings::Findings;
use crate::machine::Machine;
use crate::memory::{Space, Targets};
use crate::trap::{Result, Trap};

pub fn check_errata(machine: &Machine, inst: &Inst, findings: &mut Findings) -> Result {
    use Op::*;
    let (info, imm) = (machine.info(inst), inst.mods.imm);
    let (check, erratum) = match (inst.op, inst.src[0]) {
        (V_MAD_U64_U32 | V_MAD_I64_I32, _)
            if machine.has(Features::MAD_INTRA_FWD_BUG)
                && RegSet::of([inst.src[0], inst.src[1]]).meets_operand(inst.dst[0]) =>
        {
            (Check::MadOverlap, "a 64-bit multiply-add whose result overlaps a factor")
        }
        (_, Operand::Reg(amount, _))
            if machine.has(Features::SHIFT64_HIGH_REG_BUG)
                && machine.info(inst).is(Traits::SHIFT64)
                && amount.bank() == Bank::Vector
                && amount.index() + 1 == machine.vgprs + machine.agprs =>
        {
            (Check::ShiftAmount, "a 64-bit shift whose amount is in the last allocated VGPR")
        }
        (V_PK_FMA_F32 | V_PK_ADD_F32 | V_PK_MUL_F32, _)
            if machine.has(Features::PACKED_OP_SEL_BUG)
                && matches!((inst.op, inst.mods.op_sel), (V_PK_FMA_F32, 2..) | (_, 2)) =>
        {
            (Check::PackedOpSel, "packed f32 arithmetic with this op_sel")
        }
        _ if info.class == Class::Flat && imm != 0 && machine.has(Features::FLAT_SEGMENT_OFFSET_BUG) => {
            (Check::FlatOffset, "a flat instruction with an offset")
        }
        _ if info.class == Class::Scratch && imm < 0 && misreads_negative_offset(machine, inst) => {
            (Check::ScratchOffset, "a scratch instruction with this negative offset")
        }
        _ if info.immediate == Immediate::Branch && imm == 63 && machine.has(Features::OFFSET_3F_BUG) => {
            (Check::BranchOffset, "a branch over exactly 63 dwords")
        }
        (S_INST_PREFETCH, _) if machine.has(Features::INST_FWD_PREFETCH_BUG) => {
            (Check::InstructionPrefetch, "s_inst_prefetch, which can hang it")
        }
        _ => return Ok(()),
    };
    report(machine, check, erratum, findings)
}

fn misreads_negative_offset(machine: &Machine, inst: &Inst) -> bool {
    let [has_vgpr, has_sgpr] = [inst.src[0], inst.src[2]].map(|address| address != Operand::None);
    has_sgpr && machine.has(Features::NEGATIVE_SCRATCH_OFFSET_BUG)
        || has_vgpr && inst.mods.imm % 4 != 0 && machine.has(Features::NEGATIVE_UNALIGNED_SCRATCH_OFFSET_BUG)
}

/// Checks an access to several dwords, on a processor that needs those in LDS aligned.
#[inline(never)]
pub fn check_lds_alignment(targets: &Targets, bytes: u32, findings: &mut Findings) -> Result {
    let align = u64::from(bytes.next_power_of_two());
    let Some((lane, address)) = targets.each(Space::Lds).find(|(_, address)| address % align != 0) else {
        return Ok(());
    };
    findings.report(Check::MisalignedLds, || {
        let message =
            format!("erratum: in WGP mode a {bytes}-byte LDS access at {address:#x} must be aligned to {align}");
        Trap::new(message).in_lane(lane)
    })
}

pub fn check_pair(machine: &Machine, x: &Inst, y: &Inst, findings: &mut Findings) -> Result {
    let vgpr = |operand| match operand {
        Operand::Reg(reg, _) if reg.bank() == Bank::Vector => Some(reg.index()),
        _ => None,
    };
    let shares_parity =
        |port: usize| vgpr(x.src[port]).zip(vgpr(y.src[port])).is_some_and(|(a, b)| a != b && a % 2 == b % 2);
    if machine.has(Features::VOPD_INTERLOCK_HAZARD) && (0..2).any(shares_parity) {
        report(machine, Check::VopdParity, "a dual pair that reads VGPRs of one parity through one port", findings)?;
    }
    if machine.has(Features::VOPD_OVERWRITE_HAZARD) && RegSet::of(y.src).meets_operand(x.dst[0]) {
        report(machine, Check::VopdOverwrite, "a dual pair whose X half overwrites a source of its Y half", findings)?;
    }
    let reads_last = y.src.into_iter().any(|source| vgpr(source).is_some_and(|index| index + 1 == machine.vgprs));
    if machine.has(Features::VOPD3_F64_OPY_SRC_HAZARD) && matches!(x.dst[0], Operand::Reg(_, 2)) && reads_last {
        report(machine, Check::VopdLastVgpr, "a dual pair that reads the last VGPR beside an f64 operation", findings)?;
    }
    Ok(())
}

fn report(machine: &Machine, check: Check, erratum: &str, findings: &mut Findings) -> Result {
    let processor = machine.subtarget.processor;
    findings.report(check, || Trap::new(format!("erratum: {processor} gets the wrong result from {erratum}")))
}

pub fn check_initial_sgprs(machine: &Machine, initialized: u32, findings: &mut Findings) -> Result {
    let processor = machine.subtarget.processor;
    if !machine.subtarget.needs_16_initial_sgprs() || initialized >= 16 {
        return Ok(());
    }
    findings.report(Check::UnpaddedSgprs, || {
        Trap::new(format!("{processor} in wave32 needs 16 user and system SGPRs, and the descriptor has {initialized}"))
    })
}
