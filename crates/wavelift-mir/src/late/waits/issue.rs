//! What an instruction leaves outstanding: on which counter, and to which registers.

use std::ops::Range;

use wavelift_isa::{Class, Flags, Op, OpInfo, Reg, Traits};

use super::counts::Counter;
use super::scoreboard::{Events, IN_USE_PLACE, Place};
use super::{ACCESSES, Inserter, accesses_lds, reaches_only_scratch};
use crate::AccessFlags;
use crate::late::operands::{Span, is_lds_dma, is_vector_memory};
use crate::phys::Inst;

impl Inserter {
    /// Counts `inst`.
    pub(super) fn issue(&mut self, inst: &Inst, info: &OpInfo) {
        use Op::*;
        let result = Span::of(inst.inst.dst[0]).indices();
        let scalar = self.board.scalar_counter();
        let board = &mut self.board;
        match (info.class, inst.inst.op) {
            (_, S_SWAPPC_B64) => {
                self.assume_call_boundary();
            }
            _ if info.is(Traits::MESSAGE) => {
                board.issue(scalar, Events::MESSAGE, result);
            }
            // These are not known to complete in order with anything, like scalar loads.
            (_, S_BARRIER_SIGNAL_ISFIRST | S_BARRIER_LEAVE) => {
                board.issue(scalar, Events::SCALAR, Span::new(Reg::SCC, 1).indices());
            }
            (_, S_GET_BARRIER_STATE) => board.issue(scalar, Events::SCALAR, result),
            (Class::Smem, _) => {
                if info.is(Traits::LOAD) && !inst.access.flags.contains(AccessFlags::INVARIANT) {
                    board.events |= Events::MUTABLE_SCALAR;
                }
                board.issue(scalar, Events::SCALAR, result);
            }
            // These have counters of their own, which only the program waits for.
            _ if info.is(Traits::ASYNC) => {}
            (Class::Ds, DS_NOP) => {}
            (Class::Ds, _) if inst.inst.mods.flags.contains(Flags::GDS) => {
                board.issue(Counter::Lds, Events::LDS | Events::GDS, result);
            }
            (Class::Ds, _) => board.issue(Counter::Lds, Events::LDS, result),
            // Cache operations must be waited for, but are not known to keep their place among loads and stores.
            _ if info.is(Traits::WRITES_BACK) => board.events |= Events::STORE,
            (_, GLOBAL_INV) => board.events |= Events::LOAD,
            _ if is_vector_memory(info) && info.is(ACCESSES) => {
                self.issue_vector_memory(inst, info, result);
            }
            _ => {}
        }
        if self.transfers.may_overwrite(inst.access) && accesses_lds(info) {
            self.board.mark(Counter::Lds, IN_USE_PLACE);
        }
    }

    fn issue_vector_memory(&mut self, inst: &Inst, info: &OpInfo, result: Range<Place>) {
        let board = &mut self.board;
        if is_lds_dma(&inst.inst, info) {
            board.issue(Counter::Load, Events::LOAD, self.transfers.place_filled_by(inst.access));
            // LLVM 22 counts the global form on the counter of LDS too. It takes no number here, so no age relies on that.
            if info.class == Class::Global {
                board.events |= Events::LDS;
            }
        } else if info.is(Traits::LOAD) || !result.is_empty() {
            board.issue(Counter::Load, Events::LOAD, result.clone());
        } else {
            let may_be_scratch = reaches_only_scratch(inst, info)
                || info.class == Class::Flat && !inst.access.flags.contains(AccessFlags::NOT_PRIVATE);
            let events = if may_be_scratch { Events::STORE | Events::SCRATCH_STORE } else { Events::STORE };
            board.issue(board.store_counter(), events, 0..0);
        }
        // Only the address tells whether it goes to LDS, so it counts there too.
        if info.class == Class::Flat {
            board.issue(Counter::Lds, Events::LDS | Events::FLAT_LDS, result);
            if board.is_busy(Counter::Load) {
                board.events |= Events::FLAT_LOAD;
            }
        }
    }
}
