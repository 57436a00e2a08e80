//! What must have completed before an instruction issues. `docs/hazards.md` has these rules as a table.

use wavelift_isa::{Class, Op, OpInfo, Reg, Traits};
use wavelift_target::Features;

use super::counts::{Counter, Counts};
use super::scoreboard::{Events, IN_USE_PLACE};
use super::{Inserter, accesses_lds, reaches_only_scratch};
use crate::AccessFlags;
use crate::late::operands::{Span, indexes_registers, is_lds_dma, is_vector_memory, reads_m0_unnamed, spans};
use crate::phys::{Inst, Note};

/// GFX12's scope field among the cache bits, and its value for the whole system.
const SCOPE_SYS: u8 = 3 << 3;

impl Inserter {
    /// Adds what must have completed before `inst` issues.
    #[inline]
    pub(super) fn require_for(&self, inst: &Inst, info: &OpInfo, counts: &mut Counts) {
        let board = &self.board;
        if board.may_be_pending(&inst.inst) {
            self.require_for_operands(inst, info, counts);
        }
        if board.events.intersects(Events::SCALAR | Events::MESSAGE) {
            self.require_for_unnamed_registers(inst, info, counts);
        }
        // Which registers these touch is not tracked.
        if board.events.contains(Events::GDS) || indexes_registers(info) {
            self.drain_all(counts);
        }
        if info.class != Class::Valu {
            self.require_for_memory(inst, info, counts);
        }
    }

    /// Scalar loads and messages may also write registers that an instruction uses without naming them.
    #[inline]
    fn require_for_unnamed_registers(&self, inst: &Inst, info: &OpInfo, counts: &mut Counts) {
        let board = &self.board;
        let mut require = |span: Span| board.require(counts, board.scalar_counter(), span.indices());
        if info.is(Traits::READS_VCC) {
            require(Span::VCC);
        }
        // These become additions, which write SCC.
        let expands = matches!(inst.note, Note::SymbolAddress(_) | Note::GotAddress(_));
        if info.is(Traits::READS_SCC | Traits::WRITES_SCC) || expands {
            require(Span::new(Reg::SCC, 1));
        }
        if reads_m0_unnamed(&inst.inst, info) || info.is(Traits::WRITES_M0) {
            require(Span::M0);
        }
    }

    /// Results count too: a load that completed later would overwrite them.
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
        // The last source is the old value of a D16 load, which keeps half of it.
        let sources = &inst.inst.src[..if follows_loads { 4 } else { 5 }];
        spans(sources).for_each(|span| require(span, true));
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
            _ if info.is(Traits::BARRIER) && !self.isa.subtarget().has(Features::BACK_OFF_BARRIER) => {
                self.drain_all(counts)
            }
            // It reads LDS by another path than that of the stores before it.
            _ if info.traits.contains(Traits::ASYNC | Traits::STORE) => board.drain(counts, Counter::Lds),
            // A return. After a tail call the callee waits.
            S_SETPC_B64 if !matches!(inst.note, Note::TailCall(_)) => {
                [Counter::Load, Counter::Lds, Counter::Scalar].into_iter().for_each(|each| board.drain(counts, each));
            }
            _ => {}
        }
        if accesses_lds(info) {
            self.transfers.places_before(inst.access).for_each(|place| board.require(counts, Counter::Load, place));
        } else if is_lds_dma(&inst.inst, info) {
            board.require(counts, Counter::Lds, IN_USE_PLACE);
        }
        // Nothing orders the scalar and vector caches, so a store could overtake a scalar load of the same address.
        if board.events.contains(Events::MUTABLE_SCALAR) && may_lead_to_a_store(inst, info) {
            counts.require(board.scalar_counter(), 0);
        }
        // The uncached path to the host keeps no order of its own.
        if self.isa.subtarget().has(Features::WAITS_BEFORE_SYSTEM_SCOPE_STORES) && is_system_scope_store(inst, info) {
            [Counter::Load, Counter::Store, Counter::Scalar].into_iter().for_each(|each| board.drain(counts, each));
        }
    }
}

fn is_system_scope_store(inst: &Inst, info: &OpInfo) -> bool {
    let is_plain_store = is_vector_memory(info) && info.is(Traits::STORE) && !info.is(Traits::ATOMIC);
    is_plain_store && inst.inst.mods.cache & SCOPE_SYS == SCOPE_SYS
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
        _ => info.is(Traits::BARRIER),
    }
}
