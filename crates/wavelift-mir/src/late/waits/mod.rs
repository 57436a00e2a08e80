//! Inserts the waits for memory instructions, each with the greatest count that is safe.
//!
//! Afterwards no register is touched while a load to it may be outstanding, no [`Note::Wait`] is left, and waits in a
//! row are one. By the calling convention a function waits for all but stores when it starts and before it returns. A
//! kernel that ends with only stores outstanding gives up its VGPRs first. Linear, but for revisiting loops.

mod counts;
mod loops;
mod scoreboard;

use std::ops::Range;

use wavelift_isa::{Class, Flags, Isa, Op, OpInfo, Operand, Reg, Traits};
use wavelift_target::Features;

use self::counts::{Counter, Counts};
use self::loops::Loops;
use self::scoreboard::{Events, LDS_PLACES, Outstanding, PLACES, Place, Scoreboard};
use super::flow::{self, Edits};
use super::operands::{
    Span, control, indexes_registers, is_lds_dma, is_vector_memory, issued, reads_m0_unnamed, spans,
};
use crate::phys::{Function, Inst, Note};
use crate::{Access, AccessFlags, Block, Origin, Space, WaitFor};

/// The message that frees a wave's VGPRs.
const DEALLOC_VGPRS: u16 = 3;
const ACCESSES: Traits = Traits::LOAD.union(Traits::STORE).union(Traits::ATOMIC);
/// GFX12's scope field among the cache bits, and its value for the whole system.
const SCOPE_SYS: u8 = 3 << 3;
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
        releases_vgprs: subtarget.architecture().control.can_release_vgprs && limited_by_vgprs,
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
    /// Another wave could start sooner if this one gave up its VGPRs early.
    releases_vgprs: bool,
}

impl Inserter {
    fn visit(&mut self, function: &Function, block: Block, edits: &mut Edits) {
        let insts = &function.blocks[block].insts;
        // The waits that have been asked for since the last other instruction.
        let mut counts = Counts::NO_WAIT;
        if block.0 == 0 && !function.context.is_kernel {
            self.require_all_but_stores(&mut counts);
            self.board.wait(counts);
            self.leave_stores();
        }
        let mut entering = self.entered_loop(function, block);
        for (at, group) in issued(insts) {
            let first = &group[0];
            let info = self.isa.info(first.inst.op);
            if matches!(info.class, Class::Sopp | Class::Salu) && self.absorb(first, info, &mut counts) {
                edits.remove(at);
                continue;
            }
            if !self.board.events.is_empty() {
                for inst in group {
                    self.require_for(inst, self.isa.info(inst.inst.op), &mut counts);
                }
                if let (Note::Target(_), Some(header)) = (first.note, entering) {
                    self.require_for_loop(function, header, &mut counts);
                    entering = None;
                }
            }
            self.wait(&mut counts, at, first.origin, edits);
            if first.inst.op == Op::S_ENDPGM && insts[..at].last().is_none_or(|last| last.inst.op != Op::S_SENDMSG) {
                self.release_vgprs(at, first.origin, edits);
            }
            if info.class != Class::Valu {
                self.issue(first, info);
                if self.isa.subtarget().has(Features::PRECISE_MEMORY) && info.is(ACCESSES) {
                    self.drain_all(&mut counts);
                }
            }
        }
        if let Some(header) = entering.filter(|_| !self.board.events.is_empty()) {
            self.require_for_loop(function, header, &mut counts);
        }
        if self.board.events.contains(Events::GDS) {
            self.drain_all(&mut counts);
        }
        self.wait(&mut counts, insts.len(), insts.last().map_or(Origin::NONE, |last| last.origin), edits);
    }

    #[inline]
    fn wait(&mut self, counts: &mut Counts, at: usize, origin: Origin, edits: &mut Edits) {
        if *counts != Counts::NO_WAIT {
            counts.emit(self.isa, origin, |wait| edits.insert(at, wait));
            self.board.wait(std::mem::replace(counts, Counts::NO_WAIT));
        }
    }

    /// If `inst` is a wait, adds it to `counts` and returns true.
    fn absorb(&self, inst: &Inst, info: &OpInfo, counts: &mut Counts) -> bool {
        let board = &self.board;
        let Note::Wait(kinds) = inst.note else {
            return (info.class == Class::Sopp || inst.inst.op == Op::S_WAITCNT_VSCNT)
                && counts.absorb(self.isa, &inst.inst);
        };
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
            board.require(counts, Counter::Load, LDS_PLACES..PLACES);
        }
        true
    }

    fn require_all_but_stores(&self, counts: &mut Counts) {
        for counter in Counter::ALL.into_iter().filter(|&counter| counter != Counter::Store) {
            counts.require(counter, 0);
        }
    }

    /// Assumes the stores that another function may have left outstanding.
    fn leave_stores(&mut self) {
        if self.board.store_counter() == Counter::Store {
            self.board.events |= LEFT_BY_OTHERS;
        }
    }

    fn drain_all(&self, counts: &mut Counts) {
        Counter::ALL.into_iter().for_each(|counter| self.board.drain(counts, counter));
    }

    /// Adds what must have completed before `inst` issues.
    #[inline]
    fn require_for(&self, inst: &Inst, info: &OpInfo, counts: &mut Counts) {
        let board = &self.board;
        let is_pending = |&operand: &Operand| board.may_be_pending(Span::of(operand).indices());
        if inst.inst.src.iter().any(is_pending) || inst.inst.dst.iter().any(is_pending) {
            self.require_for_operands(inst, info, counts);
        }
        if board.events.intersects(Events::SCALAR | Events::MESSAGE) {
            let mut require = |span: Span| board.require(counts, board.scalar_counter(), span.indices());
            if info.is(Traits::READS_VCC) {
                require(Span::VCC);
            }
            let expands = matches!(inst.note, Note::SymbolAddress(_) | Note::GotAddress(_));
            if info.is(Traits::READS_SCC | Traits::WRITES_SCC) || expands {
                require(Span::new(Reg::SCC, 1));
            }
            if reads_m0_unnamed(&inst.inst, info) || info.is(Traits::WRITES_M0) {
                require(Span::M0);
            }
        }
        if board.events.contains(Events::GDS) || indexes_registers(info) {
            self.drain_all(counts);
        }
        if info.class != Class::Valu {
            self.require_for_memory(inst, info, counts);
        }
    }

    #[inline(never)]
    fn require_for_operands(&self, inst: &Inst, info: &OpInfo, counts: &mut Counts) {
        let (board, subtarget) = (&self.board, self.isa.subtarget());
        let scalar = board.scalar_counter();
        // Where vector memory writes registers in order, a load need not wait for an earlier one to its destination,
        // even if it keeps half of it.
        let follows_loads = matches!(info.class, Class::Global | Class::Scratch | Class::Buffer)
            && info.is(Traits::LOAD)
            && subtarget.has(Features::VMEM_WRITE_VGPR_IN_ORDER)
            && board.is_in_order(Counter::Load);
        let mut require = |span: Span, on_loads: bool| {
            if !span.is_vector() {
                return board.require(counts, scalar, span.indices());
            }
            if on_loads {
                board.require(counts, Counter::Load, span.indices());
            }
            board.require(counts, Counter::Lds, span.indices());
        };
        spans(&inst.inst.src[..if follows_loads { 4 } else { 5 }]).for_each(|span| require(span, true));
        spans(&inst.inst.dst).for_each(|span| require(span, !follows_loads));
    }

    /// Adds the waits that an instruction needs for other reasons than its registers.
    fn require_for_memory(&self, inst: &Inst, info: &OpInfo, counts: &mut Counts) {
        use Op::*;
        let board = &self.board;
        match inst.inst.op {
            // A load that is still in flight could fill the cache again with old data.
            BUFFER_WBINVL1 | BUFFER_WBINVL1_VOL | BUFFER_GL0_INV | BUFFER_GL1_INV => board.drain(counts, Counter::Load),
            // A memory fault cannot be handled while the wave waits at a barrier that it cannot back off from.
            S_BARRIER | S_BARRIER_SIGNAL | S_BARRIER_SIGNAL_ISFIRST
                if !self.isa.subtarget().has(Features::BACK_OFF_BARRIER) =>
            {
                self.drain_all(counts)
            }
            S_SETPC_B64 if !matches!(inst.note, Note::TailCall(_)) => {
                [Counter::Load, Counter::Lds, Counter::Scalar].into_iter().for_each(|each| board.drain(counts, each));
            }
            _ => {}
        }
        let writes_memory = info.is(Traits::STORE | Traits::ATOMIC);
        if matches!(info.class, Class::Ds | Class::Flat) && (writes_memory || info.is(Traits::LOAD)) {
            if inst.access.object == 0 {
                board.require(counts, Counter::Load, LDS_PLACES..PLACES);
            } else {
                board.require(counts, Counter::Load, lds_place(Access::default()));
                board.require(counts, Counter::Load, lds_place(inst.access));
            }
        }
        // Nothing orders the scalar and vector caches, so a store could overtake a scalar load of the same address.
        if board.events.contains(Events::MUTABLE_SCALAR) && may_lead_to_a_store(inst, info) {
            counts.require(board.scalar_counter(), 0);
        }
        // The uncached path to the host keeps no order of its own.
        if self.isa.subtarget().has(Features::WAITS_BEFORE_SYSTEM_SCOPE_STORES)
            && is_vector_memory(info)
            && info.is(Traits::STORE)
            && !info.is(Traits::ATOMIC)
            && inst.inst.mods.cache & SCOPE_SYS == SCOPE_SYS
        {
            [Counter::Load, Counter::Store, Counter::Scalar].into_iter().for_each(|each| board.drain(counts, each));
        }
    }

    /// Counts `inst`.
    fn issue(&mut self, inst: &Inst, info: &OpInfo) {
        use Op::*;
        let result = Span::of(inst.inst.dst[0]).indices();
        let scalar = self.board.scalar_counter();
        let board = &mut self.board;
        match (info.class, inst.inst.op) {
            (_, S_SWAPPC_B64) => {
                let mut counts = Counts::NO_WAIT;
                self.require_all_but_stores(&mut counts);
                self.board.wait(counts);
                self.leave_stores();
            }
            (_, S_SENDMSG | S_SENDMSGHALT | S_SENDMSG_RTN_B32 | S_SENDMSG_RTN_B64) => {
                board.issue(scalar, Events::MESSAGE, result);
            }
            // These are not known to complete in order with anything, like scalar loads.
            (_, S_BARRIER_SIGNAL_ISFIRST | S_BARRIER_LEAVE) => {
                board.issue(scalar, Events::SCALAR, Span::new(Reg::SCC, 1).indices());
            }
            (_, S_GET_BARRIER_STATE) => board.issue(scalar, Events::SCALAR, result),
            (Class::Smem, _) => {
                let mutable = info.is(Traits::LOAD) && !inst.access.flags.contains(AccessFlags::INVARIANT);
                board.events.set(Events::MUTABLE_SCALAR, mutable || board.events.contains(Events::MUTABLE_SCALAR));
                board.issue(scalar, Events::SCALAR, result);
            }
            (Class::Ds, DS_NOP) => {}
            (Class::Ds, _) if inst.inst.mods.flags.contains(Flags::GDS) => {
                board.issue(Counter::Lds, Events::LDS | Events::GDS, result);
            }
            (Class::Ds, _) => board.issue(Counter::Lds, Events::LDS, result),
            // Cache operations must be waited for, but are not known to keep their place among loads and stores.
            (_, BUFFER_WBL2 | GLOBAL_WB | GLOBAL_WBINV) => board.events |= Events::STORE,
            (_, GLOBAL_INV) => board.events |= Events::LOAD,
            _ if is_vector_memory(info) && info.is(ACCESSES) => {
                self.issue_vector_memory(inst, info, result);
            }
            _ => {}
        }
    }

    fn issue_vector_memory(&mut self, inst: &Inst, info: &OpInfo, result: Range<Place>) {
        let board = &mut self.board;
        if is_lds_dma(&inst.inst, info) {
            let into = if inst.access.space == Space::Local { inst.access } else { Access::default() };
            board.issue(Counter::Load, Events::LOAD, lds_place(into));
        } else if info.is(Traits::LOAD) || !result.is_empty() {
            board.issue(Counter::Load, Events::LOAD, result.clone());
        } else {
            let may_be_scratch = reaches_only_scratch(inst, info)
                || info.class == Class::Flat && !inst.access.flags.contains(AccessFlags::NOT_PRIVATE);
            let events = if may_be_scratch { Events::STORE | Events::SCRATCH_STORE } else { Events::STORE };
            board.issue(board.store_counter(), events, 0..0);
        }
        if info.class == Class::Flat {
            board.issue(Counter::Lds, Events::LDS | Events::FLAT_LDS, result);
            if board.is_busy(Counter::Load) {
                board.events |= Events::FLAT_LOAD;
            }
        }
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
                if entered.reads.contains(place)
                    && (counter == Counter::Lds || !entered.reads.intersects(&entered.loads))
                {
                    counts.require(counter, 0);
                }
            }
        }
    }

    /// Frees the VGPRs before the end of the program, which otherwise holds them until its stores complete. The
    /// message frees scratch too, so no store to that may be outstanding.
    fn release_vgprs(&self, at: usize, origin: Origin, edits: &mut Edits) {
        if self.releases_vgprs && self.board.events & LEFT_BY_OTHERS == Events::STORE {
            // The hardware needs a wait state before the message.
            edits.insert(at, control(Op::S_NOP, 0, origin));
            edits.insert(at, control(Op::S_SENDMSG, DEALLOC_VGPRS, origin));
        }
    }
}

/// Whether `inst` stores to global memory, or may tell another wave that it can.
fn may_lead_to_a_store(inst: &Inst, info: &OpInfo) -> bool {
    let writes_memory = info.is(Traits::STORE | Traits::ATOMIC);
    match info.class {
        Class::Ds => {
            let is_atomic = info.is(Traits::ATOMIC) || inst.access.flags.contains(AccessFlags::ORDERED);
            writes_memory && (is_atomic || inst.note == Note::Assembly)
        }
        _ if is_vector_memory(info) => writes_memory && !reaches_only_scratch(inst, info),
        _ => matches!(inst.inst.op, Op::S_BARRIER | Op::S_BARRIER_SIGNAL | Op::S_BARRIER_SIGNAL_ISFIRST),
    }
}

fn reaches_only_scratch(inst: &Inst, info: &OpInfo) -> bool {
    info.class == Class::Scratch || inst.access.space == Space::Private
}

/// The pseudo-register that stands for an LDS variable as the destination of a load. The first is for an unknown one.
fn lds_place(access: Access) -> Range<Place> {
    let place = match usize::from(access.object) {
        0 => LDS_PLACES,
        object => LDS_PLACES + 1 + object % (PLACES - LDS_PLACES - 1),
    };
    place..place + 1
}
