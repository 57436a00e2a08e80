//! The DS atomics whose data comes from a second place in LDS, such as `ds_add_src2_u32`.

use wavelift_isa::Inst;

use super::access;
use super::atomic::{self, Operands};
use crate::action::{Action, action};
use crate::float::{Format, Mode};
use crate::machine::Machine;
use crate::memory::{Space, Targets};
use crate::row::Row;
use crate::trap::Result;

/// The bits of the VGPR that are the address, where the others are the distance.
const ADDRESS_BITS: u32 = 17;

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    let (function, bytes) = (atomic::function(inst)?, u32::from(machine.info(inst).bytes));
    let (row, offset) = (machine.row(inst.src[0], 1)?, inst.mods.imm);
    // The first place, and the dwords to the second. The offset's top bit says that the VGPR has both.
    let split = move |vgpr: u32| match offset >> 15 {
        0 => (vgpr, offset << ADDRESS_BITS >> ADDRESS_BITS),
        _ => (vgpr & ((1 << ADDRESS_BITS) - 1), vgpr as i32 >> ADDRESS_BITS),
    };
    action(move |wave, group| {
        let [first, second] = [0, 4].map(|unit| {
            Targets::within(Space::Lds, wave.exec(), |lane| {
                let (address, dwords) = split(wave.vector[row][lane]);
                address.wrapping_add_signed(unit * dwords).into()
            })
        });
        let mut rows = [Row::default(); 2];
        access::load(group, &mut wave.scratch, &second, bytes, &mut rows)?;
        let flushes = !wave.mode.has(Mode::denormal_output_bit(Format::F32));
        let change = |_, lane: usize, old| {
            let data = u64::from(rows[1][lane]) << 32 | u64::from(rows[0][lane]);
            function(Operands { old, data, extra: 0, bits: 8 * bytes, flushes })
        };
        access::update(group, &first, bytes, &change).map(drop)
    })
}
