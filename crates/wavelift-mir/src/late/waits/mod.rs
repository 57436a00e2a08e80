//! Inserts the waits for memory instructions, each with the greatest count that is safe.
//!
//! Afterwards no register is touched while a load to it may be outstanding, no note for waits is left, and waits in a
//! row are one. By the calling convention a function waits for all but stores when it starts and before it returns. A
//! kernel that ends with only stores outstanding gives up its VGPRs first. Linear, but for revisiting loops.
//!
//! The hardware does not stall an instruction whose operand is still being loaded. It only counts the instructions that
//! are outstanding, and a wait holds the wave until a counter is down to a given number. Where they complete in order,
//! the number to wait for is the *age* of the load: how many were counted after it.
//!
//! ```text
//! global_load_dword v0, ...
//! global_load_dword v1, ...
//! global_load_dword v2, ...
//! s_waitcnt vmcnt(2)             two came after the load of v0, so with two left it is done
//! v_add_f32 v3, v0, v0
//! s_waitcnt vmcnt(0)             this covers v1 too, which needs no wait of its own
//! v_add_f32 v3, v2, v3
//! ```
//!
//! The [`scoreboard`] follows the ages through each block, and where paths meet the lesser age holds. At each
//! instruction, [`needs`] asks it for the counts, the wait is written, and [`issue`] tells it what is now outstanding.

mod counts;
mod issue;
mod loops;
mod needs;
mod scoreboard;
mod transfers;

use wavelift_isa::{Class, Isa, Op, OpInfo, Reg, Traits};
use wavelift_target::Features;

use self::counts::{Counter, Counts};
use self::loops::Loops;
use self::scoreboard::{Events, LDS_PLACES, Outstanding, Scoreboard};
use self::transfers::Transfers;
use super::flow::{self, Edits};
use super::operands::{control, issued};
use crate::phys::{Function, Inst, Note};
use crate::{Block, Origin, Space, WaitFor};

/// The message that frees a wave's VGPRs.
const DEALLOC_VGPRS: u16 = 3;
const ACCESSES: Traits = Traits::LOAD.union(Traits::STORE).union(Traits::ATOMIC);
/// What a caller or callee may leave outstanding.
const LEFT_BY_OTHERS: Events = Events::STORE.union(Events::SCRATCH_STORE);

pub(super) fn run(function: &mut Function) {
    let subtarget = function.context.subtarget;
    let isa = Isa::new(subtarget);
    let mut is_header = vec![false; function.blocks.len()];
    for (block, data) in &function.blocks {
        data.succs.iter().filter(|&&succ| succ <= block).for_each(|succ| is_header[succ.0 as usize] = true);
    }
    let limited_by_vgprs = subtarget.waves_with_vgprs(function.usage.vgprs.into()) < subtarget.max_waves_per_eu();
    let mut inserter = Inserter {
        isa,
        board: Scoreboard::new(isa),
        is_header,
        loops: None,
        transfers: Transfers::of(isa, function),
        releases_vgprs: subtarget.architecture().control.can_release_vgprs
            && limited_by_vgprs
            && !has_async(isa, function),
    };
    flow::rewrite(function, Outstanding::default(), |function, block, outstanding, edits| {
        inserter.board.load(outstanding);
        inserter.visit(function, block, edits);
        inserter.board.store(outstanding);
    });
}

struct Inserter {
    isa: Isa,
    board: Scoreboard,
    is_header: Vec<bool>,
    /// Found when first needed.
    loops: Option<Loops>,
    transfers: Transfers,
    /// Another wave could start sooner if this one gave up its VGPRs early.
    releases_vgprs: bool,
}

impl Inserter {
    fn visit(&mut self, function: &Function, block: Block, edits: &mut Edits) {
        let insts = &function.blocks[block].insts;
        // The waits that have been asked for since the last other instruction.
        let mut counts = Counts::NO_WAIT;
        if block.0 == 0 && !function.context.is_kernel {
            // The caller may have left anything outstanding.
            counts = Counts::all_but_stores();
            self.assume_call_boundary();
        }
        let mut loop_ahead = self.entered_loop(function, block);
        let orders_cache_controls = self.isa.subtarget().has(Features::CACHE_CONTROL_ORDER_BUG);
        for (at, group) in issued(insts) {
            let first = &group[0];
            let info = self.isa.info(first.inst.op);
            // Waits that are there already are taken out, and come back joined with what the next instruction needs.
            if matches!(info.class, Class::Sopp | Class::Salu) && self.absorb(first, info, &mut counts) {
                edits.remove(at);
                continue;
            }
            if !self.board.events.is_empty() {
                group.iter().for_each(|inst| self.require_for(inst, self.isa.info(inst.inst.op), &mut counts));
                // One wait serves a row of loads that each complete a register which another has begun.
                if is_half_load(first) && counts != Counts::NO_WAIT {
                    let row = insts[at + 1..].iter().take(LONGEST_ROW).take_while(|inst| is_half_load(inst));
                    row.for_each(|inst| self.require_for(inst, self.isa.info(inst.inst.op), &mut counts));
                }
                // If the block jumps to the loop, the wait has to stand before the jump.
                if matches!(first.note, Note::Target(_))
                    && let Some(header) = loop_ahead.take()
                {
                    self.require_for_loop(function, header, &mut counts);
                }
            }
            if orders_cache_controls && matches!(first.inst.op, Op::GLOBAL_WB | Op::GLOBAL_WBINV) {
                [Counter::Load, Counter::Store].into_iter().for_each(|counter| counts.require(counter, 0));
            }
            self.wait(&mut counts, at, first.origin, edits);
            if orders_cache_controls && matches!(first.inst.op, Op::GLOBAL_INV | Op::GLOBAL_WBINV) {
                counts.require(Counter::Load, 0);
            }
            if first.inst.op == Op::S_ENDPGM {
                self.release_vgprs(insts, at, edits);
            }
            if info.class != Class::Valu {
                self.issue(first, info);
                // So that a fault stops the wave at the access that caused it.
                if self.isa.subtarget().has(Features::PRECISE_MEMORY) && info.is(ACCESSES) {
                    self.drain_all(&mut counts);
                }
            }
        }
        if let Some(header) = loop_ahead.filter(|_| !self.board.events.is_empty()) {
            self.require_for_loop(function, header, &mut counts);
        }
        if self.board.events.contains(Events::GDS) {
            self.drain_all(&mut counts);
        }
        self.wait(&mut counts, insts.len(), insts.last().map_or(Origin::NONE, |last| last.origin), edits);
    }

    /// Writes the waits for `counts`, if there are any, and starts anew.
    #[inline]
    fn wait(&mut self, counts: &mut Counts, at: usize, origin: Origin, edits: &mut Edits) {
        if *counts != Counts::NO_WAIT {
            counts.emit(self.isa, origin, |wait| edits.insert(at, wait));
            self.board.wait(std::mem::replace(counts, Counts::NO_WAIT));
        }
    }

    /// If `inst` is a wait, adds it to `counts`, and if it is a mark, records it. Returns whether it was either.
    fn absorb(&mut self, inst: &Inst, info: &OpInfo, counts: &mut Counts) -> bool {
        match inst.note {
            Note::Wait(kinds) => self.require_for_memory_model(kinds, counts),
            Note::AsyncMark => self.board.add_async_mark(),
            Note::AsyncWait(left) => self.board.require_async_marks(counts, left),
            _ => {
                return (info.class == Class::Sopp || inst.inst.op == Op::S_WAITCNT_VSCNT)
                    && counts.absorb(self.isa, &inst.inst);
            }
        }
        true
    }

    fn require_for_memory_model(&self, kinds: WaitFor, counts: &mut Counts) {
        let board = &self.board;
        for (kind, events, counter) in [
            (WaitFor::LOADS, Events::LOAD, Counter::Load),
            (WaitFor::STORES, Events::STORE, board.store_counter()),
            (WaitFor::LDS, Events::LDS, Counter::Lds),
            (WaitFor::SCALAR, Events::SCALAR | Events::MESSAGE, board.scalar_counter()),
        ] {
            if kinds.contains(kind) && board.events.intersects(events) {
                counts.require(counter, 0);
            }
        }
        if kinds.contains(WaitFor::LDS_DMA) {
            board.require(counts, Counter::Load, LDS_PLACES);
        }
    }

    /// Takes the state that the calling convention gives at a function's start and after a call: all has completed
    /// but the other function's stores, where those have a counter of their own.
    fn assume_call_boundary(&mut self) {
        self.board.wait(Counts::all_but_stores());
        if self.board.store_counter() == Counter::Store {
            self.board.events |= LEFT_BY_OTHERS;
        }
    }

    fn drain_all(&self, counts: &mut Counts) {
        Counter::ALL.into_iter().for_each(|counter| self.board.drain(counts, counter));
    }

    /// The header of the loop that `block` leads straight into.
    fn entered_loop(&self, function: &Function, block: Block) -> Option<Block> {
        match function.blocks[block].succs[..] {
            [header] if header > block && self.is_header[header.0 as usize] => Some(header),
            _ => None,
        }
    }

    /// Waits before a loop for loads whose results it reads. Inside, the same wait would hold up every iteration for
    /// the loop's own memory instructions. That gains nothing if the loop waits for its own loads anyway.
    fn require_for_loop(&mut self, function: &Function, header: Block, counts: &mut Counts) {
        let split_counters = self.board.scalar_counter() == Counter::Scalar;
        for (place, counter, _) in self.board.pending() {
            if counter == Counter::Load || counter == Counter::Lds && split_counters {
                let loops = self.loops.get_or_insert_with(|| Loops::new(self.isa, function));
                let Some(entered) = loops.at(header) else { return };
                let waits_anyway = || counter == Counter::Load && entered.reads.intersects(&entered.loads);
                if entered.reads.contains(Reg(place as u16)) && !waits_anyway() {
                    counts.require(counter, 0);
                }
            }
        }
    }

    /// Frees the VGPRs before the end of the program, which otherwise holds them until its stores complete. The
    /// message frees scratch too, so no store to that may be outstanding.
    fn release_vgprs(&self, insts: &[Inst], at: usize, edits: &mut Edits) {
        let has_stores_but_no_scratch = self.board.events & LEFT_BY_OTHERS == Events::STORE;
        // Stored code that goes through this pass again has the message already.
        let follows_message = insts[..at].last().is_some_and(|last| last.inst.op == Op::S_SENDMSG);
        if self.releases_vgprs && has_stores_but_no_scratch && !follows_message {
            let origin = insts[at].origin;
            if self.isa.subtarget().architecture().control.release_needs_nop {
                edits.insert(at, control(Op::S_NOP, 0, origin));
            }
            edits.insert(at, control(Op::S_SENDMSG, DEALLOC_VGPRS, origin));
        }
    }
}

/// Whether it starts transfers that this pass does not follow.
fn has_async(isa: Isa, function: &Function) -> bool {
    isa.has(Op::S_WAIT_ASYNCCNT)
        && function.blocks.values().flat_map(|block| &block.insts).any(|inst| isa.info(inst.inst.op).is(Traits::ASYNC))
}

fn accesses_lds(info: &OpInfo) -> bool {
    matches!(info.class, Class::Ds | Class::Flat) && info.is(ACCESSES)
}

fn reaches_only_scratch(inst: &Inst, info: &OpInfo) -> bool {
    info.class == Class::Scratch || inst.access.space == Space::Private
}

/// How many more loads of halves share a wait with the first.
const LONGEST_ROW: usize = 7;

fn is_half_load(inst: &Inst) -> bool {
    matches!(inst.inst.op, Op::DS_READ_U16_D16 | Op::DS_READ_U16_D16_HI)
}
