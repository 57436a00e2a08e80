//! The addresses of DS instructions.

use wavelift_isa::{Flags, Inst, Op, Reg, Traits};

use super::transfer::Transfer;
use super::{access, second_place, wave_sync};
use crate::action::{Action, action, nothing, unsupported};
use crate::check::check_lds_alignment;
use crate::machine::Machine;
use crate::memory::{Space, Targets};
use crate::trap::Result;
use crate::vector::prepare_cross_lane;
use crate::wave::Wave;

/// Without an address register, lanes take consecutive dwords from M0.
#[inline(always)]
fn aim<'a>(targets: &'a mut Targets, wave: &Wave, address: Option<usize>, offset: u32) -> &'a Targets {
    match address {
        Some(row) => {
            let addresses = &wave.vector[row];
            targets.aim(Space::Lds, wave.exec(), move |lane| addresses[lane].wrapping_add(offset).into());
        }
        None => {
            let start = (wave.get(Reg::M0) & 0xffff) + offset;
            targets.aim(Space::Lds, wave.exec(), move |lane| u64::from(start) + 4 * lane as u64);
        }
    }
    targets
}

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    let (info, offset) = (machine.info(inst), inst.mods.imm as u32);
    if matches!(inst.op, Op::DS_GWS_INIT | Op::DS_GWS_BARRIER) {
        return wave_sync::prepare(machine, inst);
    }
    if info.is(Traits::GDS) || inst.mods.flags.contains(Flags::GDS) {
        return unsupported("global data share, which HSA queues do not allocate");
    }
    if let Some(action) = prepare_cross_lane(machine, inst)? {
        return Ok(action);
    }
    match inst.op {
        Op::DS_NOP => return nothing(),
        Op::DS_APPEND | Op::DS_CONSUME => return count_lanes(machine, inst),
        _ if info.takes_data_from_lds() => return second_place::prepare(machine, inst),
        _ => {}
    }
    let (first, address) = (Transfer::of(machine, inst)?, machine.optional_row(inst.src[0], 1)?);
    let needs_alignment = first.bytes > 4 && machine.subtarget.needs_aligned_lds();
    if !info.is(Traits::TWO_ADDRESS) {
        if needs_alignment {
            return action(move |wave, group| {
                let mut targets = Targets::none();
                let targets = aim(&mut targets, wave, address, offset);
                check_lds_alignment(targets, first.bytes, &mut group.findings)?;
                first.perform(wave, group, targets)
            });
        }
        return action(move |wave, group| first.perform(wave, group, aim(&mut Targets::none(), wave, address, offset)));
    }
    let second = first.second(machine, inst)?;
    let unit = first.bytes * if info.is(Traits::STRIDE64) { 64 } else { 1 };
    let offsets = [offset & 255, offset >> 8].map(|count| count * unit);
    action(move |wave, group| {
        let (mut lower, mut upper) = (Targets::none(), Targets::none());
        let both = [aim(&mut lower, wave, address, offsets[0]), aim(&mut upper, wave, address, offsets[1])];
        if needs_alignment {
            check_lds_alignment(both[0], first.bytes, &mut group.findings)?;
        }
        first.perform(wave, group, both[0])?;
        second.perform(wave, group, both[1])
    })
}

/// One atomic for the wave, by its number of active lanes.
fn count_lanes(machine: &Machine, inst: &Inst) -> Result<Action> {
    let (target, offset) = (machine.row(inst.dst[0], 1)?, inst.mods.imm as u32);
    let sign = if inst.op == Op::DS_APPEND { 1 } else { -1 };
    action(move |wave, group| {
        let exec = wave.exec();
        let address = (wave.get(Reg::M0) & 0xffff) + offset;
        let counter = Targets::within(Space::Lds, u64::from(exec != 0), |_| address.into());
        let change = sign * i64::from(exec.count_ones());
        let found = access::update(group, &counter, 4, &|_, _, old| old.wrapping_add_signed(change))?;
        wave.write_active(target, |_| found[0] as u32);
        Ok(())
    })
}
