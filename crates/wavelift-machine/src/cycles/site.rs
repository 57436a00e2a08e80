//! What the model knows of an instruction before it executes.

use crate::check::Queue;
use smallvec::SmallVec;
use wavelift_isa::{Bank, Cost, DelayAlu, Depctr, Op, Reg, Traits, Type, Unit};

use crate::check::{Effect, Footprint, RegSet};
use crate::machine::Machine;

/// `s_sleep N` lasts this many times N.
const SLEEP_CYCLES: u16 = 64;
/// The message that gives a wave's VGPRs back before its stores are complete.
const DEALLOCATE_VGPRS: i32 = 3;

/// What an instruction does to its wave's progress, besides taking time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    Nop,
    /// How many operations each queue may still hold.
    Wait([u8; Queue::COUNT]),
    /// Waits for all results of the vector ALU, or only for those in SGPRs.
    AwaitVectorAlu {
        only_scalars: bool,
    },
    Delay(DelayAlu),
    Barrier {
        signals: bool,
        waits: bool,
    },
    SetPriority(u8),
    ReleaseVgprs,
}

#[derive(Clone)]
pub struct Site {
    pub address: u64,
    pub cost: Cost,
    pub role: Role,
    /// A DS instruction's time on the bus.
    pub bus: u16,
    pub is_product: bool,
    /// The registers whose ALU results it must wait for.
    pub reads: SmallVec<[Reg; 8]>,
    pub writes: SmallVec<[Reg; 8]>,
    pub writes_scalar: bool,
}

impl Site {
    pub fn of(machine: &Machine, footprint: &Footprint, effect: Effect) -> Self {
        let (isa, inst, info) = (machine.isa(), &footprint.inst, footprint.info);
        let (mut cost, imm) = (isa.cost(inst.op, inst.mods.control), inst.mods.imm as u16);
        let role = role(footprint, effect, machine);
        match inst.op {
            Op::S_NOP => cost.issue *= 1 + (imm & 15),
            Op::S_SLEEP => cost.issue += SLEEP_CYCLES * (imm & 127),
            // They are waits, although they are encoded as scalar operations.
            _ if matches!(role, Role::Wait(_) | Role::Barrier { .. }) => cost.unit = Unit::Control,
            _ => {}
        }
        // A product's addend and a lane mask are forwarded within the unit that made them.
        let is_product = info.is(Traits::MFMA | Traits::WMMA);
        let addend = is_product.then_some(if info.is(Traits::SPARSE) { 3 } else { 2 });
        let is_forwarded = |index| Some(index) == addend || footprint.is_valu() && info.src[index].ty == Type::Mask;
        let forwarded =
            RegSet::of((0..inst.src.len()).filter(|&index| is_forwarded(index)).map(|index| inst.src[index]));
        Self {
            address: footprint.address,
            cost,
            role,
            bus: if cost.unit == Unit::Lds { isa.lds_bus_cycles(inst.op) } else { 0 },
            is_product,
            reads: footprint.reads.iter().filter(|&reg| !forwarded.contains(reg)).collect(),
            writes: footprint.writes.iter().collect(),
            writes_scalar: footprint.writes.iter().any(|reg| reg.bank() == Bank::Scalar),
        }
    }
}

fn role(footprint: &Footprint, effect: Effect, machine: &Machine) -> Role {
    use Op::*;
    let imm = footprint.inst.mods.imm;
    let is_awaited = |field: Depctr| field.get(imm as u16) == 0;
    match (footprint.inst.op, effect) {
        (_, Effect::Wait(counts)) => Role::Wait(counts),
        (S_NOP | S_SLEEP, _) => Role::Nop,
        (S_WAITCNT_DEPCTR, _) if is_awaited(Depctr::VaVdst) => Role::AwaitVectorAlu { only_scalars: false },
        (S_WAITCNT_DEPCTR, _) if is_awaited(Depctr::VaSdst) || is_awaited(Depctr::VaVcc) => {
            Role::AwaitVectorAlu { only_scalars: true }
        }
        (S_DELAY_ALU, _) => Role::Delay(DelayAlu::unpack(imm as u16)),
        (S_BARRIER, _) => Role::Barrier { signals: true, waits: true },
        (S_BARRIER_SIGNAL | S_BARRIER_SIGNAL_ISFIRST, _) => Role::Barrier { signals: true, waits: false },
        (S_BARRIER_WAIT, _) => Role::Barrier { signals: false, waits: true },
        (S_SETPRIO, _) => Role::SetPriority(imm as u8 & 3),
        (S_SENDMSG, _) if imm == DEALLOCATE_VGPRS && machine.architecture().control.can_release_vgprs => {
            Role::ReleaseVgprs
        }
        _ => Role::Plain,
    }
}
