//! The instructions that reach memory.

mod access;
mod atomic;
mod atomic_marks;
mod buffer;
mod flat;
mod lds;
mod marks;
mod scalar;
mod second_place;
mod transfer;
mod transpose;
mod wave_sync;
mod whole_wave;

use std::sync::atomic::{Ordering, fence};

pub use buffer::scratch_resource;
use wavelift_isa::{Class, Inst, Traits};

use crate::action::{Action, on_wave};
use crate::machine::Machine;
use crate::trap::Result;

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    // Memory here is coherent, so all that is left of cache control is its ordering of the host's accesses.
    if machine.info(inst).is(Traits::WRITES_BACK | Traits::INVALIDATES) {
        return on_wave(|_| fence(Ordering::SeqCst));
    }
    match machine.info(inst).class {
        Class::Smem => scalar::prepare(machine, inst),
        Class::Ds => lds::prepare(machine, inst),
        Class::Buffer => buffer::prepare(machine, inst),
        _ => flat::prepare(machine, inst),
    }
}
