//! Keeps `s_denorm_mode` from affecting a vector atomic before it, by padding with `s_nop`.

use wavelift_isa::{Isa, Op, Traits};

use super::wait_states::wait_states_of;
use crate::late::flow::{self, State};
use crate::late::operands::{control, is_vector_memory, leaves_function};
use crate::phys::Function;

const WAIT_STATES: u8 = 3;

/// The wait states that must still pass.
#[derive(Clone, Copy, Default)]
struct Left(u8);

impl State for Left {
    fn merge(&mut self, other: &Self) -> bool {
        let is_news = other.0 > self.0;
        self.0 = self.0.max(other.0);
        is_news
    }
}

pub(super) fn run(function: &mut Function) {
    let isa = Isa::new(function.context.subtarget);
    if !function.blocks.values().flat_map(|block| &block.insts).any(|inst| inst.inst.op == Op::S_DENORM_MODE) {
        return;
    }
    flow::rewrite(function, Left(0), |function, block, Left(left), edits| {
        for (at, inst) in function.blocks[block].insts.iter().enumerate() {
            let missing = match inst.inst.op {
                Op::S_DENORM_MODE => *left,
                // The jump is one wait state.
                _ if leaves_function(&inst.inst) => left.saturating_sub(1),
                _ => 0,
            };
            if missing > 0 {
                edits.insert(at, control(Op::S_NOP, u16::from(missing - 1), inst.origin));
            }
            let info = isa.info(inst.inst.op);
            let is_atomic = is_vector_memory(info) && info.is(Traits::ATOMIC);
            *left = if is_atomic { WAIT_STATES } else { left.saturating_sub(missing + wait_states_of(&inst.inst)) };
        }
    });
}
