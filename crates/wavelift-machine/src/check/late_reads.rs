//! The errata in which a unit reads its sources after a later instruction, of another unit, has changed them.

use wavelift_isa::{Class, Depctr, Op, Operand, Reg, Traits, Type};
use wavelift_target::Features;

use super::footprint::Footprint;
use crate::check_table::Check;
use crate::findings::Findings;
use crate::machine::Machine;
use crate::trap::{Result, Trap};

/// Scalar registers that instructions may yet read.
#[derive(Clone, Copy, Default)]
struct Unread {
    registers: u128,
    /// The address of the last of those instructions.
    last: u64,
    /// A call or a return has followed it.
    is_of_another_function: bool,
}

impl Unread {
    fn add(&mut self, reader: &Footprint, registers: u128) {
        *self = Self { registers: self.registers | registers, last: reader.address, is_of_another_function: false };
    }
}

/// The last LDS or vector memory instruction.
#[derive(Clone, Copy)]
struct Access {
    address: u64,
    is_lds: bool,
    is_before_branch: bool,
    is_of_another_function: bool,
}

/// What one wave has left to be read.
#[derive(Default)]
pub struct LateReads {
    vector_memory: Unread,
    scalar_memory: Unread,
    exec: Unread,
    access: Option<Access>,
}

const EXEC: u128 = 3 << Reg::EXEC_LO.0;

impl LateReads {
    pub fn concerns(machine: &Machine) -> bool {
        machine.subtarget.features.intersects(
            Features::VMEM_TO_SCALAR_WRITE_HAZARD
                | Features::SMEM_TO_VECTOR_WRITE_HAZARD
                | Features::VCMPX_EXEC_WAR_HAZARD
                | Features::LDS_BRANCH_VMEM_WAR_HAZARD,
        )
    }

    #[inline(never)]
    pub fn advance(&mut self, machine: &Machine, next: &Footprint, findings: &mut Findings) -> Result {
        let mut report = |erratum, check, (address, is_of_another_function), message: &str| {
            // LLVM counts on a jump to another function taking longer than any hazard lasts.
            let check = if is_of_another_function { Check::HazardAcrossCall } else { check };
            match machine.has(erratum) {
                true => findings.report(check, || Trap::new(format!("erratum: {message}")).against(address)),
                false => Ok(()),
            }
        };
        let mut overwrite = |unread: &mut Unread, written: u128, erratum, check, message| {
            if unread.registers & written == 0 {
                return Ok(());
            }
            let Unread { last, is_of_another_function, .. } = std::mem::take(unread);
            report(erratum, check, (last, is_of_another_function), message)
        };
        if next.is_valu() {
            let (written, message) =
                (next.writes.scalars(), "the VALU writes an SGPR that a scalar access may yet read");
            let erratum = Features::SMEM_TO_VECTOR_WRITE_HAZARD;
            overwrite(&mut self.scalar_memory, written, erratum, Check::VectorWriteAfterSmem, message)?;
            let message = "the VALU writes EXEC, which another unit may yet read";
            overwrite(&mut self.exec, written, Features::VCMPX_EXEC_WAR_HAZARD, Check::CmpxAfterExecRead, message)?;
        } else if let Operand::Reg(first @ Reg(..128), count) = next.inst.dst[0] {
            // Only what an instruction names counts: LLVM lets `s_and_saveexec` follow an access at once.
            let written = ((1 << count) - 1) << first.0;
            let (erratum, check) = (Features::VMEM_TO_SCALAR_WRITE_HAZARD, Check::ScalarWriteAfterVmem);
            let message = "a scalar register is written that a vector memory or LDS instruction may yet read";
            overwrite(&mut self.vector_memory, written, erratum, check, message)?;
        }
        // Older LLVMs do not take a flat instruction to be of either kind.
        if next.is_vector_memory_or_lds()
            && next.info.class != Class::Flat
            && let Some(last) =
                self.access.filter(|it| it.is_before_branch && it.is_lds != (next.info.class == Class::Ds))
        {
            let message = "LDS and vector memory instructions need s_waitcnt_vscnt null, 0 across a branch";
            let earlier = (last.address, last.is_of_another_function);
            report(Features::LDS_BRANCH_VMEM_WAR_HAZARD, Check::LdsBranchVmem, earlier, message)?;
        }
        self.settle(machine, next);
        self.record(next);
        Ok(())
    }

    /// Forgets the reads that are over once `next` has issued.
    fn settle(&mut self, machine: &Machine, next: &Footprint) {
        use Op::*;
        let (inst, imm) = (&next.inst, next.inst.mods.imm as u16);
        let waits_for_all = imm == 0 && inst.src[0] == Operand::Reg(Reg::NULL, 1);
        let drains = |counter: Depctr| inst.op == S_WAITCNT_DEPCTR && counter.get(imm) == 0;
        if next.is_valu() || inst.op == S_WAITCNT && imm == 0 || drains(Depctr::VmVsrc) {
            self.vector_memory.registers = 0;
        }
        let follows_scalar_memory = match inst.op {
            S_WAITCNT => machine.isa().unpack_waitcnt(imm).lgkm == 0,
            S_WAITCNT_LGKMCNT => waits_for_all,
            S_WAITCNT_VSCNT | S_WAITCNT_VMCNT | S_WAITCNT_EXPCNT | S_VERSION => false,
            _ => next.info.class == Class::Salu,
        };
        if follows_scalar_memory {
            self.scalar_memory.registers = 0;
        }
        if next.is_valu() && next.info.dst.iter().any(|slot| slot.ty == Type::Mask) || drains(Depctr::SaSdst) {
            self.exec.registers = 0;
        }
        if inst.op == S_WAITCNT_VSCNT && waits_for_all {
            self.access = None;
        }
    }

    fn record(&mut self, next: &Footprint) {
        let (reads, class) = (next.reads.scalars(), next.info.class);
        if !next.is_valu() && reads & EXEC != 0 {
            self.exec.add(next, EXEC);
        }
        if class == Class::Smem {
            self.scalar_memory.add(next, reads);
        } else if next.is_vector_memory_or_lds() {
            self.vector_memory.add(next, reads);
            let (address, is_lds) = (next.address, class == Class::Ds);
            let access = Access { address, is_lds, is_before_branch: false, is_of_another_function: false };
            self.access = (class != Class::Flat).then_some(access);
        } else if next.info.is(Traits::BRANCH) {
            let leaves = next.leaves_function();
            for unread in [&mut self.vector_memory, &mut self.exec] {
                unread.is_of_another_function |= leaves;
            }
            if let Some(access) = &mut self.access {
                access.is_before_branch = true;
                access.is_of_another_function |= leaves;
            }
        }
    }
}
