//! The instructions that reach memory.

mod access;
mod atomic;
mod atomic_marks;
mod buffer;
mod flat;
mod lds;
mod marks;
mod scalar;
mod scaled;
mod second_place;
mod tensor;
mod transfer;
mod transpose;
mod wave_sync;
mod whole_wave;

use std::sync::atomic::{Ordering, fence};

pub use access::count_in_memory;
pub use buffer::scratch_resource;
use wavelift_isa::{Class, Inst, Op, Traits};
use wavelift_target::Features;

use crate::action::{Action, nothing, on_wave, unsupported};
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
        Class::Tensor => tensor::prepare(inst),
        _ if matches!(inst.op, Op::TENSOR_SAVE | Op::TENSOR_STOP) => {
            unsupported("saving or stopping of tensor transfers")
        }
        // A prefetch never faults.
        _ if !machine.info(inst).is(Traits::LOAD | Traits::STORE | Traits::ATOMIC) => nothing(),
        _ if machine.has(Features::SCALE_OFFSET) => scaled::prepare(machine, inst),
        _ => flat::prepare(machine, inst),
    }
}
