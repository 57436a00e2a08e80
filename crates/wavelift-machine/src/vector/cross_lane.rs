//! Instructions that move values between lanes, the DS ones that touch no memory included.

use wavelift_isa::{Inst, Op};

use crate::action::{Action, nothing, on_wave};
use crate::machine::Machine;
use crate::operand::{LaneOperand, ScalarTarget, Type, Uniform};
use crate::row::{Row, lanes_of};
use crate::trap::Result;
use crate::wave::Wave;

/// What a lane gets when its supplier is inactive.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inactive {
    Fetch,
    Zero,
    KeepOld,
}

/// Each active lane reads source `data` from the lane that `supplier` names.
fn gather(
    machine: &Machine,
    inst: &Inst,
    data: usize,
    inactive: Inactive,
    supplier: impl Fn(&Wave, usize) -> usize + Send + 'static,
) -> Result<Action> {
    let (source, target) = (machine.row(inst.src[data], 1)?, machine.row(inst.dst[0], 1)?);
    on_wave(move |wave| {
        let (exec, mut result) = (wave.exec(), wave.vector[target]);
        for lane in lanes_of(exec) {
            let supplier = supplier(wave, lane);
            if inactive == Inactive::Fetch || exec >> supplier & 1 == 1 {
                result[lane] = wave.vector[source][supplier];
            } else if inactive == Inactive::Zero {
                result[lane] = 0;
            }
        }
        wave.vector[target] = result;
    })
}

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Option<Action>> {
    use Op::*;
    let uniform = |index| Uniform::of(inst, index, Type::Bits32);
    let offset = inst.mods.imm as u32;
    let span = if machine.emulation().permutes_within_halves { 32 } else { machine.lanes() };
    let addressed =
        move |address: u32, lane: usize| lane / span * span + address.wrapping_add(offset) as usize / 4 % span;
    let action = match inst.op {
        V_READFIRSTLANE_B32 => {
            let (source, target) = (machine.row(inst.src[0], 1)?, ScalarTarget::of(inst.dst[0])?);
            on_wave(move |wave| {
                let lane = lanes_of(wave.exec()).next().unwrap_or(0);
                target.write(wave, wave.vector[source][lane].into());
            })
        }
        V_READLANE_B32 => {
            let (source, lane, target) = (machine.row(inst.src[0], 1)?, uniform(1)?, ScalarTarget::of(inst.dst[0])?);
            on_wave(move |wave| target.write(wave, wave.vector[source][lane.read(wave) as usize % wave.lanes].into()))
        }
        V_WRITELANE_B32 => {
            let (value, lane, target) = (uniform(0)?, uniform(1)?, machine.row(inst.dst[0], 1)?);
            on_wave(move |wave| {
                let lane = lane.read(wave) as usize % wave.lanes;
                wave.vector[target][lane] = value.read(wave) as u32;
            })
        }
        V_PERMLANE16_B32 | V_PERMLANEX16_B32 | V_PERMLANE16_VAR_B32 | V_PERMLANEX16_VAR_B32 => {
            // `op_sel` holds fetch-inactive and bound control.
            let inactive = [Inactive::KeepOld, Inactive::Fetch, Inactive::Zero, Inactive::Fetch];
            let other_row = if matches!(inst.op, V_PERMLANEX16_B32 | V_PERMLANEX16_VAR_B32) { 16 } else { 0 };
            let is_variable = matches!(inst.op, V_PERMLANE16_VAR_B32 | V_PERMLANEX16_VAR_B32);
            let first = LaneOperand::of(machine, inst, 1, Type::Bits32)?;
            let selects = [first, if is_variable { first } else { LaneOperand::Uniform(uniform(2)?) }];
            gather(machine, inst, 0, inactive[usize::from(inst.mods.op_sel & 3)], move |wave, lane| {
                let column = selects[lane / 8 % 2].read(wave, lane) >> if is_variable { 0 } else { lane % 8 * 4 };
                (lane & !15 ^ other_row) | column as usize & 15
            })
        }
        V_PERMLANE_BCAST_B32 | V_PERMLANE_UP_B32 | V_PERMLANE_DOWN_B32 | V_PERMLANE_XOR_B32 => {
            let (op, choice, width) = (inst.op, uniform(1)?, uniform(2)?);
            gather(machine, inst, 0, Inactive::Fetch, move |wave, lane| {
                let (choice, width) =
                    (choice.read(wave) as u32 as usize, (width.read(wave) as u32 as usize).clamp(1, wave.lanes));
                let (first, place) = (lane / width * width, lane % width);
                let chosen = match op {
                    V_PERMLANE_BCAST_B32 => Some(first + (choice & (width - 1))),
                    V_PERMLANE_UP_B32 => place.checked_sub(choice).map(|place| first + place),
                    V_PERMLANE_DOWN_B32 => Some(lane + choice),
                    _ => Some(lane ^ choice),
                };
                chosen.filter(|&chosen| chosen < (first + width).min(wave.lanes)).unwrap_or(lane)
            })
        }
        V_PERMLANE_IDX_GEN_B32 => {
            let (source, width, target) = (machine.row(inst.src[0], 1)?, uniform(1)?, machine.row(inst.dst[0], 1)?);
            on_wave(move |wave| {
                let (places, within) = (wave.vector[source], (width.read(wave) as u32).wrapping_sub(1));
                wave.write_active(target, |lane| ((places[lane] & 63 & within) + (lane as u32 & !within)) << 2);
            })
        }
        V_PERMLANE64_B32 if machine.subtarget.is_wave32() => nothing(),
        V_PERMLANE64_B32 => gather(machine, inst, 0, Inactive::Fetch, |_, lane| lane ^ 32),
        V_PERMLANE16_SWAP_B32 | V_PERMLANE32_SWAP_B32 => {
            let distance = if inst.op == V_PERMLANE16_SWAP_B32 { 16 } else { 32 };
            let (upper, lower) = (machine.row(inst.dst[0], 1)?, machine.row(inst.dst[1], 1)?);
            on_wave(move |wave| {
                let (old_upper, old_lower) = (wave.vector[upper], wave.vector[lower]);
                for lane in lanes_of(wave.exec()) {
                    let (row, from) = if lane & distance == 0 { (lower, &old_upper) } else { (upper, &old_lower) };
                    wave.vector[row][lane] = from[lane ^ distance];
                }
            })
        }
        DS_SWIZZLE_B32 => gather(machine, inst, 0, Inactive::Zero, move |_, lane| swizzle(offset as usize, lane)),
        DS_BPERMUTE_B32 | DS_BPERMUTE_FI_B32 => {
            let addresses = machine.row(inst.src[0], 1)?;
            let inactive = if inst.op == DS_BPERMUTE_B32 { Inactive::Zero } else { Inactive::Fetch };
            gather(machine, inst, 1, inactive, move |wave, lane| addressed(wave.vector[addresses][lane], lane))
        }
        DS_PERMUTE_B32 => {
            let (addresses, source) = (machine.row(inst.src[0], 1)?, machine.row(inst.src[1], 1)?);
            let target = machine.row(inst.dst[0], 1)?;
            on_wave(move |wave| {
                let mut received = Row::default();
                for lane in lanes_of(wave.exec()) {
                    received[addressed(wave.vector[addresses][lane], lane)] = wave.vector[source][lane];
                }
                wave.write_active(target, |lane| received[lane]);
            })
        }
        _ => return Ok(None),
    };
    action.map(Some)
}

/// The lane that `ds_swizzle_b32` reads. Every pattern repeats after 32 lanes.
fn swizzle(pattern: usize, lane: usize) -> usize {
    let [mask, second, third] = [0, 5, 10].map(|shift| pattern >> shift & 31);
    let supplier = match pattern {
        0xe000.. => (lane as u8).reverse_bits() as usize >> (3 + mask.count_ones()) | lane & mask,
        0xc000.. => (if third & 1 == 0 { lane + second } else { lane + 32 - second }) & !mask | lane & mask,
        0x8000.. => lane & !3 | pattern >> (lane % 4 * 2) & 3,
        _ => (lane & mask | second) ^ third,
    };
    lane & 32 | supplier & 31
}
