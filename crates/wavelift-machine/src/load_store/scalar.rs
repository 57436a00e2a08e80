//! Scalar memory instructions.

use wavelift_isa::{Flags, Inst, Op, Operand, Reg, Traits};
use wavelift_target::architecture::BufferResource;

use super::access::{look_for_races, stray, writable};
use super::atomic::{self, Operands};
use super::buffer::{Resource, narrow_layout};
use super::marks;
use crate::action::{Action, action, nothing, unsupported};
use crate::machine::Machine;
use crate::memory::{AccessKind, Space, Sweep, Targets};
use crate::operand::{ScalarTarget, Type, Uniform, register_count, scalar_registers};
use crate::trap::{Result, Trap};
use crate::wave::Wave;
use crate::workgroup::Workgroup;

/// What a widened load finds past the end of a buffer.
const PADDING: u32 = 0xdead_beef;

#[derive(Clone, Copy)]
struct Addressing {
    base: Reg,
    is_buffer: bool,
    layout: Option<BufferResource>,
    offset: Uniform,
    /// What that counts.
    unit: u64,
    immediate: i64,
    bytes: u32,
}

impl Addressing {
    /// The address, without the low bits that hardware ignores, and how many bytes from there are within range.
    #[inline(always)]
    fn resolve(&self, wave: &Wave, group: &mut Workgroup, kind: AccessKind) -> Result<(u64, u32)> {
        let offset = (u64::from(self.offset.read(wave) as u32) * self.unit).wrapping_add_signed(self.immediate);
        let (base, room) = if self.is_buffer {
            let Resource { base, stride, records, .. } = Resource::read(wave, self.base, self.layout, false);
            (base, (records * u64::from(stride.max(1))).saturating_sub(offset))
        } else {
            (wave.pair(self.base), u64::MAX)
        };
        let unit = self.bytes.min(4);
        let address = base.wrapping_add(offset) & !u64::from(unit - 1);
        let bytes = room.min(self.bytes.into()) as u32 & !(unit - 1);
        match kind {
            AccessKind::Load => group.activity.read(address),
            _ => group.activity.change(),
        }
        if group.traffic.is_timed && bytes != 0 {
            group.traffic.sweeps.push(Sweep { kind, targets: Targets::within(Space::Global, 1, |_| address), bytes });
        }
        if group.races.global.is_some() && bytes != 0 {
            look_for_races(group, kind, &Targets::within(Space::Global, 1, |_| address), 1, bytes)?;
        }
        Ok((address, bytes))
    }
}

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    let info = machine.info(inst);
    if matches!(inst.op, Op::S_MEMTIME | Op::S_MEMREALTIME) {
        let target = ScalarTarget::of(inst.dst[0])?;
        return action(move |wave, group| {
            target.write(wave, group.read_clock());
            Ok(())
        });
    }
    if inst.op == Op::S_GET_WAVEID_IN_WORKGROUP {
        let target = ScalarTarget::of(inst.dst[0])?;
        return action(move |wave, _| {
            target.write(wave, wave.index.into());
            Ok(())
        });
    }
    // The rest of those that move no data are cache control, probes and prefetches.
    if !info.is(Traits::LOAD | Traits::STORE | Traits::ATOMIC) {
        return nothing();
    }
    if info.is(Traits::SCALAR_SCRATCH) {
        return unsupported("scalar access to scratch, whose layout HSA leaves undefined");
    }
    let addressing = Addressing {
        base: scalar_registers(inst.src[0])?.0,
        is_buffer: register_count(inst.src[0]) == 4,
        layout: narrow_layout(machine),
        unit: if inst.mods.flags.contains(Flags::SCALE_OFFSET) { info.bytes.into() } else { 1 },
        offset: Uniform::of(inst, 1, Type::Bits32)?,
        immediate: inst.mods.imm.into(),
        bytes: info.bytes.into(),
    };
    if info.is(Traits::LOAD) {
        return load(inst, addressing, info.is(Traits::SIGN_EXTENDS));
    }
    let (data, bytes) = (scalar_registers(inst.src[2])?.0, addressing.bytes);
    if info.is(Traits::STORE) {
        return action(move |wave, group| {
            let (address, in_range) = addressing.resolve(wave, group, AccessKind::Store)?;
            for index in 0..in_range as u16 / 4 {
                let address = address.wrapping_add(4 * u64::from(index));
                match writable(&mut group.memory, address, 4, AccessKind::Store) {
                    Some((region, offset)) => region.write(offset, 4, wave.get(data.plus(index)).into()),
                    None => stray(group, "store", None, address, 4)?,
                }
                marks::after_scalar_store(wave, group, data.plus(index), address)?;
            }
            Ok(())
        });
    }
    let function = atomic::function(inst)?;
    let target = match inst.dst[0] {
        Operand::Reg(first, _) => ScalarTarget::of(Operand::Reg(first, bytes as u8 / 4))?,
        _ => ScalarTarget::Discard,
    };
    action(move |wave, group| {
        let (address, in_range) = addressing.resolve(wave, group, AccessKind::Atomic)?;
        if !address.is_multiple_of(bytes.into()) {
            return Err(Trap::new(format!("a {bytes}-byte atomic at {address:#x} is misaligned")));
        }
        let mut found = 0;
        if in_range == bytes {
            let bits = 8 * bytes;
            let [data, extra] = [data, data.plus(bytes as u16 / 4)].map(|reg| wave.pair(reg) & u64::MAX >> (64 - bits));
            let change = |old| function(Operands { old, data, extra, bits, flushes: false });
            match writable(&mut group.memory, address, bytes, AccessKind::Atomic) {
                Some((region, offset)) => {
                    region.set_marks(offset, bytes, 0);
                    found = region.update(offset, bytes, change);
                }
                None => stray(group, "atomic", None, address, bytes)?,
            }
        }
        target.write(wave, found);
        Ok(())
    })
}

fn load(inst: &Inst, addressing: Addressing, is_signed: bool) -> Result<Action> {
    let (first, count) = scalar_registers(inst.dst[0])?;
    let unit = addressing.bytes.min(4);
    let unused = if is_signed { 32 - 8 * unit } else { 0 };
    action(move |wave, group| {
        let (address, in_range) = addressing.resolve(wave, group, AccessKind::Load)?;
        // Compilers widen a load whose alignment keeps it on the page, so an aligned one need only start in bounds.
        let is_aligned = address.is_multiple_of(in_range.next_power_of_two().into());
        let found = group.memory.find(address, if is_aligned { 1 } else { in_range });
        if in_range != 0 && found.is_none() {
            stray(group, "scalar load", None, address, in_range)?;
        }
        for index in 0..if first == Reg::NULL { 0 } else { count } {
            let skip = 4 * u64::from(index);
            let word = match found {
                Some((region, offset)) if skip < in_range.into() && offset + skip < region.size() => {
                    region.read(offset + skip, unit) as u32
                }
                Some(_) if skip < in_range.into() => PADDING,
                _ => 0,
            };
            wave.set(first.plus(index), ((word << unused) as i32 >> unused) as u32);
        }
        if let Some((region, offset)) = found
            && (offset + u64::from(in_range) > region.size() || region.may_have_marks())
            && wave.marks.is_on
        {
            let extend = |bits: u32| ((bits << unused) as i32 >> unused) as u32;
            marks::after_scalar_load(wave, group, (region, offset), in_range, first, extend);
        }
        Ok(())
    })
}
