//! The addresses of flat, global and scratch instructions, on processors that can scale an offset.
//!
//! There the offset in a VGPR has a sign, a flat address can have a base in SGPRs, and one in scratch names its lane.

use wavelift_isa::{Class, Flags, Inst, Operand, Reg};

use super::flat::check_scratch_base;
use super::transfer::Transfer;
use crate::action::{Action, action};
use crate::machine::Machine;
use crate::memory::{GLOBAL_SCRATCH_APERTURE, SHARED_APERTURE, Space, Targets};
use crate::operand::{Type, Uniform};
use crate::row::lanes_of;
use crate::trap::{Result, Trap};
use crate::wave::Wave;

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    let transfer = Transfer::of(machine, inst)?;
    let (class, offset) = (machine.info(inst).class, i64::from(inst.mods.imm));
    let base = Uniform::of(inst, 2, Type::Bits64)?;
    let is_wide = class != Class::Scratch && inst.src[2] == Operand::None;
    let row = machine.optional_row(inst.src[0], if is_wide { 2 } else { 1 })?;
    let scale = if inst.mods.flags.contains(Flags::SCALE_OFFSET) { i64::from(transfer.bytes) } else { 1 };
    action(move |wave, group| {
        let start = if class == Class::Scratch { i64::from(base.read(wave) as i32) as u64 } else { base.read(wave) };
        let address = |lane: usize| {
            start.wrapping_add_signed(offset).wrapping_add_signed(match row {
                Some(row) if is_wide => wave.lane_pair(row, lane) as i64,
                Some(row) => i64::from(wave.vector[row][lane] as i32) * scale,
                None if class == Class::Global => 4 * lane as i64,
                None => 0,
            })
        };
        let targets = match class {
            Class::Global => Targets::within(Space::Global, wave.exec(), address),
            Class::Scratch => Targets::within(Space::Private, wave.exec(), address),
            _ => {
                let targets = flat_targets(wave, address)?;
                group.traffic.reached_lds = targets.reaches(Space::Lds);
                group.traffic.reached_memory = targets.reaches(Space::Global) || targets.reaches(Space::Private);
                targets
            }
        };
        check_scratch_base(wave, &targets)?;
        transfer.perform(wave, group, &targets)
    })
}

/// The whole address chooses the aperture, with its offset.
fn flat_targets(wave: &Wave, address: impl Fn(usize) -> u64) -> Result<Targets> {
    let mut targets = Targets::none();
    for lane in lanes_of(wave.exec()) {
        let address = address(lane);
        if address >> 32 == u64::from(SHARED_APERTURE) {
            targets.add(lane, Space::Lds, address & u64::from(u32::MAX));
        } else if address >> 58 != GLOBAL_SCRATCH_APERTURE {
            targets.add(lane, Space::Global, address);
        } else if address >> 52 & 63 == lane as u64 {
            targets.add(
                lane,
                Space::Private,
                address.wrapping_sub(wave.pair(Reg::FLAT_SCRATCH_BASE_LO) + ((lane as u64) << 52)),
            );
        } else {
            return Err(Trap::new("unsupported access: the emulator cannot reach another lane's scratch").in_lane(lane));
        }
    }
    Ok(targets)
}
