//! Works around the errata in which a unit reads its sources after a later instruction, of another unit, has changed them.
//!
//! None has a distance: each lasts until an instruction of a certain kind issues. Nothing is left to another function
//! but what concerns `v_cmpx`, before which this one assumes the worst.

use wavelift_isa::{Class, Depctr, Inst, Isa, Op, OpInfo, Operand, Reg, Traits, Type};
use wavelift_target::Features;

use super::drains;
use crate::Origin;
use crate::late::flow::{self, State};
use crate::late::operands::{
    EXEC, SCC, Scalars, added, control, is_lds_dma, is_vector_memory, leaves_function, scalar_reads, scalar_writes,
};
use crate::phys::{self, Function};

/// The errata that this pass works around.
pub(super) const ERRATA: Features = Features::VMEM_TO_SCALAR_WRITE_HAZARD
    .union(Features::SMEM_TO_VECTOR_WRITE_HAZARD)
    .union(Features::VCMPX_EXEC_WAR_HAZARD)
    .union(Features::LDS_BRANCH_VMEM_WAR_HAZARD);

/// The two paths to memory, as bits.
const LDS: u8 = 1;
const VECTOR_MEMORY: u8 = 2;

/// The reads that may be still to come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Unread {
    /// By vector memory and LDS instructions.
    by_vector_memory: Scalars,
    by_scalar_memory: Scalars,
    /// Of EXEC, by any unit but the vector ALU.
    exec: bool,
    /// The paths that the last access may have taken, and those of them that a branch has followed.
    paths: u8,
    paths_before_branch: u8,
}

impl State for Unread {
    fn merge(&mut self, other: &Self) -> bool {
        let before = *self;
        self.by_vector_memory |= other.by_vector_memory;
        self.by_scalar_memory |= other.by_scalar_memory;
        self.exec |= other.exec;
        self.paths |= other.paths;
        self.paths_before_branch |= other.paths_before_branch;
        *self != before
    }
}

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    let entry = Unread { exec: !function.context.is_kernel, ..Unread::default() };
    flow::rewrite(function, entry, |function, block, unread, edits| {
        for (at, inst) in function.blocks[block].insts.iter().enumerate() {
            while let Some(remedy) = unread.remedy(isa, &inst.inst, inst.origin) {
                edits.insert(at, remedy);
                unread.pass(isa, &remedy);
            }
            unread.pass(isa, inst);
        }
    });
}

/// The instruction that keeps LDS and vector memory instructions apart across a branch.
pub(in crate::late) fn wait_for_sources(origin: Origin) -> phys::Inst {
    added(Op::S_WAITCNT_VSCNT, &[], &[Operand::Reg(Reg::NULL, 1)], origin)
}

/// A wait for one counter. The bits of no field are set, as in the code that has run on these processors.
fn drain(counter: Depctr, origin: Origin) -> phys::Inst {
    control(Op::S_WAITCNT_DEPCTR, counter.set(u16::MAX, 0), origin)
}

fn path_of(inst: &Inst, info: &OpInfo) -> u8 {
    match info.class {
        Class::Ds => LDS,
        // LLVM's versions disagree on which of the two this takes.
        _ if is_lds_dma(inst, info) => LDS | VECTOR_MEMORY,
        _ if is_vector_memory(info) => VECTOR_MEMORY,
        _ => 0,
    }
}

impl Unread {
    /// An instruction that must come before `inst`.
    fn remedy(&self, isa: Isa, inst: &Inst, origin: Origin) -> Option<phys::Inst> {
        let (info, subtarget) = (isa.info(inst.op), isa.subtarget());
        let (writes, is_valu) = (scalar_writes(inst, info, subtarget.wave) & !SCC, info.class == Class::Valu);
        let (leaves, path) = (leaves_function(inst), path_of(inst, info));
        let follows_branch = path != 0 && self.paths_before_branch != 0;
        let switches_path =
            follows_branch && self.paths_before_branch | path == LDS | VECTOR_MEMORY || leaves && self.paths != 0;
        let overwrites = !is_valu && self.by_vector_memory & if leaves { Scalars::MAX } else { writes } != 0;
        if switches_path && subtarget.has(Features::LDS_BRANCH_VMEM_WAR_HAZARD) {
            Some(wait_for_sources(origin))
        } else if overwrites && subtarget.has(Features::VMEM_TO_SCALAR_WRITE_HAZARD) {
            Some(drain(Depctr::VmVsrc, origin))
        } else if is_valu && self.by_scalar_memory & writes != 0 && subtarget.has(Features::SMEM_TO_VECTOR_WRITE_HAZARD)
        {
            Some(added(Op::S_MOV_B32, &[Operand::Reg(Reg::NULL, 1)], &[Operand::Inline(128)], origin))
        } else if is_valu && self.exec && writes & EXEC != 0 && subtarget.has(Features::VCMPX_EXEC_WAR_HAZARD) {
            Some(drain(Depctr::SaSdst, origin))
        } else {
            None
        }
    }

    /// Steps over an instruction.
    fn pass(&mut self, isa: Isa, issued: &phys::Inst) {
        use Op::*;
        let (inst, info) = (&issued.inst, isa.info(issued.inst.op));
        if info.class == Class::Valu {
            self.by_vector_memory = 0;
            self.exec &= !info.is(Traits::WRITES_EXEC) && info.dst.iter().all(|slot| slot.ty != Type::Mask);
            return;
        }
        let is_zero = inst.mods.imm == 0 && inst.src[0] == Operand::Reg(Reg::NULL, 1);
        match inst.op {
            S_WAITCNT if inst.mods.imm == 0 => (self.by_vector_memory, self.by_scalar_memory) = (0, 0),
            S_WAITCNT if isa.unpack_waitcnt(inst.mods.imm as u16).lgkm == 0 => self.by_scalar_memory = 0,
            S_WAITCNT_VSCNT if is_zero => (self.paths, self.paths_before_branch) = (0, 0),
            S_WAITCNT_VSCNT | S_WAITCNT_VMCNT | S_WAITCNT_EXPCNT | S_WAITCNT_LGKMCNT | S_VERSION => {}
            _ if info.class == Class::Salu => self.by_scalar_memory = 0,
            _ => {}
        }
        if drains(issued, Depctr::VmVsrc) {
            self.by_vector_memory = 0;
        }
        let (reads, path) = (scalar_reads(inst, info, isa.subtarget().wave) & !SCC, path_of(inst, info));
        self.exec = self.exec && !drains(issued, Depctr::SaSdst) || reads & EXEC != 0 || leaves_function(inst);
        if info.class == Class::Smem {
            self.by_scalar_memory |= reads;
        } else if path != 0 {
            self.by_vector_memory |= reads;
            (self.paths, self.paths_before_branch) = (path, 0);
        } else if info.is(Traits::BRANCH) {
            self.paths_before_branch = self.paths;
        }
    }
}
