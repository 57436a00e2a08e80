//! The addresses of flat, global and scratch instructions.

use wavelift_isa::{Class, Inst, Operand, Reg};

use super::transfer::Transfer;
use crate::action::{Action, action};
use crate::check::check_lds_alignment;
use crate::machine::Machine;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE, Space, Targets};
use crate::operand::{Type, Uniform};
use crate::row::lanes_of;
use crate::trap::{Result, Trap};
use crate::wave::Wave;

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    let transfer = Transfer::of(machine, inst)?;
    let (class, offset) = (machine.info(inst).class, i64::from(inst.mods.imm));
    let base = Uniform::of(inst, 2, Type::Bits64)?;
    let is_wide = class != Class::Scratch && inst.src[2] == Operand::None;
    let address = machine.optional_row(inst.src[0], if is_wide { 2 } else { 1 })?;
    let needs_alignment = transfer.bytes > 4 && machine.subtarget.needs_aligned_lds();
    match (class, address) {
        (Class::Flat, Some(row)) => action(move |wave, group| {
            let mut targets = Targets::none();
            for lane in lanes_of(wave.exec()) {
                // The aperture is chosen before the offset is added.
                let (space, address) = match wave.vector[row + 1][lane] {
                    SHARED_APERTURE => (Space::Lds, wave.vector[row][lane].into()),
                    PRIVATE_APERTURE => (Space::Private, wave.vector[row][lane].into()),
                    _ => (Space::Global, wave.lane_pair(row, lane)),
                };
                targets.add(lane, space, address.wrapping_add_signed(offset));
            }
            group.traffic.reached_lds = targets.reaches(Space::Lds);
            group.traffic.reached_memory = targets.reaches(Space::Global) || targets.reaches(Space::Private);
            check_scratch_base(wave, &targets)?;
            if needs_alignment {
                check_lds_alignment(&targets, transfer.bytes, &mut group.findings)?;
            }
            transfer.perform(wave, group, &targets)
        }),
        (Class::Scratch, _) => {
            let is_signed = machine.architecture().scratch.has_signed_parts;
            let widen = move |part: u32| if is_signed { i64::from(part as i32) } else { i64::from(part) };
            action(move |wave, group| {
                let start = widen(base.read(wave) as u32) + offset;
                if address.is_none() && has_scratch_base(wave) && transfer.try_spill(wave, group, start as u64) {
                    return Ok(());
                }
                let mut targets = Targets::none();
                match address.map(|row| &wave.vector[row]) {
                    Some(row) => {
                        targets.aim(Space::Private, wave.exec(), move |lane| (start + widen(row[lane])) as u64)
                    }
                    None => targets.aim(Space::Private, wave.exec(), move |_| start as u64),
                }
                check_scratch_base(wave, &targets)?;
                transfer.perform(wave, group, &targets)
            })
        }
        _ => action(move |wave, group| {
            let (start, exec) = (base.read(wave).wrapping_add_signed(offset), wave.exec());
            let mut targets = Targets::none();
            match address {
                Some(row) if is_wide => {
                    let (low, high) = (&wave.vector[row], &wave.vector[row + 1]);
                    targets.aim(Space::Global, exec, move |lane| {
                        start.wrapping_add(u64::from(high[lane]) << 32 | u64::from(low[lane]))
                    })
                }
                Some(row) => {
                    let offsets = &wave.vector[row];
                    targets.aim(Space::Global, exec, move |lane| start.wrapping_add(offsets[lane].into()))
                }
                None => targets.aim(Space::Global, exec, move |lane| start.wrapping_add(4 * lane as u64)),
            }
            transfer.perform(wave, group, &targets)
        }),
    }
}

pub fn check_scratch_base(wave: &Wave, targets: &Targets) -> Result {
    if targets.reaches(Space::Private) && !has_scratch_base(wave) {
        return Err(Trap::new(
            "an access to private memory, but FLAT_SCRATCH does not hold the wave's scratch base: \
             the descriptor does not enable scratch, or the prologue did not set it up",
        ));
    }
    Ok(())
}

#[inline(always)]
fn has_scratch_base(wave: &Wave) -> bool {
    wave.pair(Reg::FLAT_SCRATCH_LO) == wave.scratch.base
}
