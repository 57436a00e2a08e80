//! The instructions that reach memory.

mod access;
mod atomic;
mod buffer;
mod flat;
mod lds;
mod scalar;
mod transfer;
mod transpose;

use std::sync::atomic::{Ordering, fence};

pub use buffer::scratch_resource;
use wavelift_isa::{Class, Inst, Op};

use crate::action::{Action, on_wave};
use crate::machine::Machine;
use crate::trap::Result;

/// Whether an operation writes back or invalidates a cache.
pub fn is_cache_control(op: Op) -> bool {
    use Op::*;
    matches!(op, BUFFER_WBL2 | BUFFER_INVL2 | BUFFER_WBINVL1 | BUFFER_WBINVL1_VOL | BUFFER_INV)
        || matches!(op, BUFFER_GL0_INV | BUFFER_GL1_INV | GLOBAL_INV | GLOBAL_WB | GLOBAL_WBINV)
}

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    // Memory here is coherent, so all that is left of cache control is its ordering of the host's accesses.
    if is_cache_control(inst.op) {
        return on_wave(|_| fence(Ordering::SeqCst));
    }
    match machine.info(inst).class {
        Class::Smem => scalar::prepare(machine, inst),
        Class::Ds => lds::prepare(machine, inst),
        Class::Buffer => buffer::prepare(machine, inst),
        _ => flat::prepare(machine, inst),
    }
}
