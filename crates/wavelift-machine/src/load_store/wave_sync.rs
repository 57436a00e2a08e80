//! The barrier of global wave sync (GWS), which `grid.sync()` uses on gfx90a and gfx10.
//!
//! Its state is kept in global memory, and a wave that waits executes the instruction again. To the scheduler and the
//! checks it is therefore a barrier made of atomics, like that of the processors without GWS.

use wavelift_isa::{Inst, Op, Reg};

use super::access;
use crate::action::{Action, action};
use crate::host::{WAVE_SYNC, WAVE_SYNC_BYTES};
use crate::machine::Machine;
use crate::memory::{Space, Targets};
use crate::row::lanes_of;
use crate::trap::{Result, Trap};
use crate::wave::Status;

const INSTRUCTION_BYTES: u64 = 8;

/// `ds_gws_init` or `ds_gws_barrier`. The operand of both is the number of waves, less one.
pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    let (row, offset, is_init) = (machine.row(inst.src[1], 1)?, inst.mods.imm as u32, inst.op == Op::DS_GWS_INIT);
    action(move |wave, group| {
        let address = WAVE_SYNC + u64::from((wave.get(Reg::M0) >> 16) + offset) * 8 % WAVE_SYNC_BYTES;
        if group.memory.find(address, 8).is_none() {
            return Err(Trap::new("a grid sync needs a cooperative launch: no other has global wave sync"));
        }
        // The instruction executes even if no lane is active.
        let lane = lanes_of(wave.exec()).next().unwrap_or(0);
        let (others, awaited) = (u64::from(wave.vector[row][lane]), wave.grid_barrier);
        let is_last = |state: u64| state as i32 <= 0;
        let change = |_, _, state: u64| match awaited {
            _ if is_init => state >> 32 << 32 | others,
            Some(_) => state,
            None if is_last(state) => ((state >> 32) + 1) << 32 | others,
            None => state - 1,
        };
        let found = access::update(group, &Targets::within(Space::Global, 1 << lane, |_| address), 8, &change)?[lane];
        let completed = (found >> 32) as u32;
        let waits = !is_init && awaited.map_or(!is_last(found), |awaited| awaited == completed);
        wave.grid_barrier = waits.then_some(completed);
        if waits {
            group.activity.poll();
            (wave.pc, wave.status) = (wave.pc - INSTRUCTION_BYTES, Status::Sleeping);
        }
        Ok(())
    })
}
