//! `v_perm_pk16`: sixteen indices of four bits choose from a table, whose high part is the first source.

use wavelift_isa::Inst;

use crate::action::{Action, on_wave};
use crate::machine::Machine;
use crate::operand::{LaneOperand, Type, register_count};
use crate::row::lanes_of;
use crate::trap::Result;

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    let (info, count) = (machine.info(inst), register_count(inst.dst[0]));
    let widths = [0, 1].map(|index| 32 * u32::from(info.src[index].dwords(machine.subtarget.wave)));
    let part = |index: usize| {
        LaneOperand::of(
            machine,
            inst,
            index,
            if index < 2 && widths[index] == 32 { Type::Bits32 } else { Type::Bits64 },
        )
    };
    let (sources, target, bits) = ([part(0)?, part(1)?, part(2)?], machine.row(inst.dst[0], count)?, 2 * count as u32);
    on_wave(move |wave| {
        for lane in lanes_of(wave.exec()) {
            let [high, low, indices] = sources.map(|source| source.read(wave, lane));
            let table = u128::from(high) << widths[1] | u128::from(low & u64::MAX >> (64 - widths[1]));
            for element in 0..16 {
                let index = (indices >> (4 * element) & 15) as u32;
                wave.set_bits(target, lane, element * bits, bits, (table >> (index * bits)) as u64);
            }
        }
    })
}
