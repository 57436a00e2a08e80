//! Reading and writing MODE and the other hardware registers.

use wavelift_isa::{Inst, Op, Reg};
use wavelift_target::Features;
use wavelift_target::architecture::ScratchBase;

use crate::action::{Action, action, on_wave};
use crate::float::Mode;
use crate::machine::Machine;
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::operand::{ScalarTarget, Type, Uniform};
use crate::trap::Result;

/// The registers that have a meaning here. The rest, such as the wave's place on the chip, read as zero.
#[derive(Clone, Copy)]
enum HardwareRegister {
    Mode,
    /// Half of the flat scratch base.
    Scalar(Reg),
    /// The clock, shifted right by this much.
    Clock(u32),
    /// `IB_STS2`.
    PlaceInCluster,
    Fixed(u32),
}

impl HardwareRegister {
    fn numbered(machine: &Machine, id: i32) -> Self {
        let scratch_half = match machine.architecture().scratch.base {
            ScratchBase::HardwareRegisters(numbers) => numbers.iter().position(|&number| i32::from(number) == id),
            ScratchBase::SgprPair => None,
        };
        if let Some(half) = scratch_half {
            return Self::Scalar(Reg::FLAT_SCRATCH_LO.plus(half as u16));
        }
        let has_wide_clock = machine.has(Features::SHADER_CYCLES_HI_LO_REGISTERS);
        match id {
            1 => Self::Mode,
            28 if machine.has(Features::CLUSTERS) => Self::PlaceInCluster,
            15 => Self::Fixed(SHARED_APERTURE & 0xffff_0000 | PRIVATE_APERTURE >> 16),
            29 if has_wide_clock || machine.has(Features::SHADER_CYCLES_REGISTER) => Self::Clock(0),
            30 if has_wide_clock => Self::Clock(32),
            _ => Self::Fixed(0),
        }
    }
}

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Option<Action>> {
    use Op::*;
    let imm = inst.mods.imm;
    let register = HardwareRegister::numbered(machine, imm & 63);
    let (offset, mask) = (imm >> 6 & 31, u32::MAX >> (31 - (imm >> 11 & 31)));
    let source = Uniform::of(inst, 0, Type::Bits32)?;
    let merge = |old: u32, mask: u32, new: u32| old & !mask | new & mask;
    let action = match inst.op {
        S_GETREG_B32 => {
            let target = ScalarTarget::of(inst.dst[0])?;
            let hidden = if machine.isa().has_vgpr_msbs() { Mode::VGPR_INDEXING } else { 0 };
            action(move |wave, group| {
                let value = match register {
                    HardwareRegister::Mode => wave.mode.0 & !hidden,
                    HardwareRegister::PlaceInCluster => wave.cluster.map_or(0, |cluster| cluster.rank << 21 | 1 << 6),
                    HardwareRegister::Scalar(reg) => wave.get(reg),
                    HardwareRegister::Clock(shift) => (group.read_clock() >> shift) as u32,
                    HardwareRegister::Fixed(value) => value,
                };
                target.write(wave, (value >> offset & mask).into());
                Ok(())
            })
        }
        S_SETREG_B32 | S_SETREG_IMM32_B32 => {
            let absent =
                if machine.emulation().has_index_and_skip_modes { 0 } else { Mode::VGPR_INDEXING | Mode::VSKIP };
            let has_msbs = machine.isa().has_vgpr_msbs();
            let clobbers_msbs = inst.op == S_SETREG_IMM32_B32 && machine.has(Features::SETREG_VGPR_MSB_FIXUP);
            on_wave(move |wave| {
                let written = Mode(source.read(wave) as u32);
                let (mask, value) = (mask << offset, written.0 << offset);
                match register {
                    HardwareRegister::Mode => {
                        wave.mode.0 = merge(wave.mode.0, mask & !absent, value);
                        if has_msbs {
                            wave.mode.set_vgpr_msbs(if clobbers_msbs { written } else { wave.mode }.vgpr_msbs());
                        }
                    }
                    HardwareRegister::Scalar(reg) => wave.set(reg, merge(wave.get(reg), mask, value)),
                    HardwareRegister::Clock(_) | HardwareRegister::PlaceInCluster | HardwareRegister::Fixed(_) => {}
                }
            })
        }
        S_SET_VGPR_MSB => on_wave(move |wave| wave.mode.set_vgpr_msbs(imm as u8)),
        S_GET_SHADER_CYCLES_U64 => {
            let target = ScalarTarget::of(inst.dst[0])?;
            action(move |wave, group| {
                target.write(wave, group.read_clock());
                Ok(())
            })
        }
        S_ROUND_MODE => on_wave(move |wave| wave.mode.0 = merge(wave.mode.0, 0x0f, imm as u32)),
        S_DENORM_MODE => on_wave(move |wave| wave.mode.0 = merge(wave.mode.0, 0xf0, (imm as u32) << 4)),
        S_SETVSKIP => {
            let bit = Uniform::of(inst, 1, Type::Bits32)?;
            on_wave(move |wave| {
                let skips = source.read(wave) >> (bit.read(wave) & 31) & 1 == 1;
                wave.mode.set(Mode::VSKIP, skips);
            })
        }
        S_SET_GPR_IDX_OFF => on_wave(|wave| wave.mode.set(Mode::VGPR_INDEXING, false)),
        S_SET_GPR_IDX_ON | S_SET_GPR_IDX_IDX | S_SET_GPR_IDX_MODE => {
            // M0 holds the index in its low byte, and the operands that it applies to in bits 12 to 15.
            let (mask, turns_on) = match inst.op {
                S_SET_GPR_IDX_ON => (0xf0ff, Mode::VGPR_INDEXING),
                S_SET_GPR_IDX_IDX => (0x00ff, 0),
                _ => (0xf000, 0),
            };
            on_wave(move |wave| {
                let fields = source.read(wave) as u32 & 0xff | (imm as u32) << 12;
                wave.set(Reg::M0, merge(wave.get(Reg::M0), mask, fields));
                wave.mode.0 |= turns_on;
            })
        }
        _ => return Ok(None),
    };
    action.map(Some)
}
