//! What an instruction has to do with the order among waves, decided once when it is decoded.

use wavelift_isa::{Atomic, Class, Op, Operand, Traits};

use super::history::Manner;
use crate::check::counters::{Effect, Queue};
use crate::check::footprint::Footprint;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    None,
    Access {
        queue: Queue,
        manner: Manner,
        writes: bool,
        may_reach_lds: bool,
    },
    CacheControl,
    Branch,
    /// It arrives at a barrier.
    Signal,
    End,
}

impl Part {
    pub fn of(footprint: &Footprint, effect: Effect, is_coherent: bool) -> Self {
        use Op::*;
        let (inst, info) = (&footprint.inst, footprint.info);
        match (inst.op, effect) {
            (S_BARRIER_SIGNAL | S_BARRIER_SIGNAL_ISFIRST, _) if Some(inst.src[0]) != Operand::int(-1) => Self::None,
            (S_BARRIER | S_BARRIER_SIGNAL | S_BARRIER_SIGNAL_ISFIRST, _) => Self::Signal,
            (S_ENDPGM | S_ENDPGM_SAVED | S_ENDPGM_ORDERED_PS_DONE, _) => Self::End,
            (_, Effect::None) if info.is(Traits::BRANCH) => Self::Branch,
            (_, Effect::None | Effect::Wait(_)) => Self::None,
            _ if footprint.is_cache_control() => Self::CacheControl,
            _ if info.class == Class::Scratch => Self::None,
            (_, Effect::Issue(queue) | Effect::IssueFlat(queue)) => {
                let (atomic, fills_lds) = (inst.op.atomic(), footprint.is_load_to_lds());
                let compares = atomic.is_some_and(Atomic::is_compare_and_swap);
                let is_grid_barrier = inst.op == DS_GWS_BARRIER;
                let mut manner = Manner::empty();
                manner.set(Manner::COHERENT, is_coherent && !info.is(Traits::ATOMIC));
                manner.set(Manner::COMPARES, compares);
                manner.set(Manner::EXCHANGES, compares || atomic == Some(Atomic::Swap));
                manner.set(Manner::RETURNS, inst.dst[0] != Operand::None || is_grid_barrier);
                manner.set(Manner::WIDE, info.bytes > 8 || info.is(Traits::TWO_ADDRESS) || fills_lds);
                manner.set(Manner::FILLS_LDS, fills_lds);
                let writes = fills_lds || is_grid_barrier || info.is(Traits::STORE | Traits::ATOMIC);
                let may_reach_lds = matches!(info.class, Class::Ds | Class::Flat | Class::Buffer)
                    || fills_lds
                    || info.is(Traits::ASYNC);
                Self::Access { queue, manner, writes, may_reach_lds }
            }
        }
    }
}
