//! Scalar ALU and program control.

mod arithmetic;
mod barriers;
mod control;
mod hardware_register;

use wavelift_isa::Inst;

use crate::action::{Action, unknown};
use crate::machine::Machine;
use crate::trap::Result;
use crate::vector;

pub fn prepare(machine: &Machine, inst: &Inst) -> Result<Action> {
    let info = machine.info(inst);
    if info.dst[0].ty.is_float() || info.src[0].ty.is_float() {
        return vector::prepare(machine, inst);
    }
    for prepare in [barriers::prepare, control::prepare, arithmetic::prepare, hardware_register::prepare] {
        if let Some(action) = prepare(machine, inst)? {
            return Ok(action);
        }
    }
    unknown(inst)
}
