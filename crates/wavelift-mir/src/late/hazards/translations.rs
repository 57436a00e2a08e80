//! Keeps what a memory instruction reads until its address is translated, since a page fault replays it. `xcnt` counts
//! the instructions that are not yet translated.
//!
//! Vector addresses are translated in order, and scalar ones in any. The hardware finishes one kind before it starts on
//! the other. LLVM 24 counts on branches waiting too, and LLVM 22 does not, so neither does this.

use wavelift_isa::{Class, Isa, Op, OpInfo, Reg, Traits};

use super::recent::Recent;
use crate::AccessFlags;
use crate::late::flow::{self, State};
use crate::late::operands::{Span, control, is_vector_memory, issued, spans, writes_exec};
use crate::phys::{Function, Inst, Note};

/// The greatest count that waits.
const OLDEST: u8 = 62;

/// What the instructions that may not be translated yet read.
#[derive(Clone, Default)]
struct Pending {
    /// Each entry has [`OLDEST`] plus one left when it is the latest, and never less than one.
    vector: Recent<()>,
    scalar: Recent<()>,
    /// Whether a vector instruction may be outstanding that `loadcnt` does not count.
    has_stores: bool,
    has_prefetches: bool,
}

impl State for Pending {
    fn merge(&mut self, other: &Self) -> bool {
        let has_new_stores = other.has_stores && !std::mem::replace(&mut self.has_stores, true);
        let has_new_prefetches = other.has_prefetches && !std::mem::replace(&mut self.has_prefetches, true);
        self.vector.merge(&other.vector) | self.scalar.merge(&other.scalar) | has_new_stores | has_new_prefetches
    }
}

impl Pending {
    /// Records a wait for `xcnt`.
    fn wait(&mut self, count: u8) {
        if count == 0 || self.scalar.0.is_empty() {
            self.vector.0.retain(|entry| OLDEST + 1 - entry.left < count);
            self.scalar.0.clear();
        }
    }

    /// Records a wait for `loadcnt`. A load that has completed was translated.
    fn wait_for_loads(&mut self, count: u8) {
        if !self.has_stores && !self.has_prefetches && self.scalar.0.is_empty() {
            self.wait(count);
        }
    }

    /// The count that `group` must wait for.
    fn needed_by(&self, group: &[Inst], info: &OpInfo) -> Option<u8> {
        let first = &group[0];
        if is_vector_memory(info) {
            // Its result comes after earlier translations. But a replay would repeat it with them.
            let happens_once = info.is(Traits::ATOMIC) || first.access.flags.contains(AccessFlags::ORDERED);
            return (happens_once && !info.is(Traits::ASYNC) && !self.vector.0.is_empty()).then_some(0);
        }
        let is_written = |span: Span| {
            group.iter().any(|inst| span.is_in(&inst.inst.dst))
                || span == Span::EXEC && writes_exec(&first.inst, info)
                || matches!(first.note, Note::Indexed(tuple, count) if span.overlaps(Span::new(tuple, count)))
        };
        let entries = self.vector.0.iter().chain(&self.scalar.0);
        let age = entries.filter(|entry| is_written(entry.regs)).map(|entry| OLDEST + 1 - entry.left).min()?;
        Some(if self.scalar.0.is_empty() { age } else { 0 })
    }

    fn issue(&mut self, inst: &wavelift_isa::Inst, info: &OpInfo) {
        let is_scalar = info.class == Class::Smem;
        // `loadcnt` does not count a prefetch either.
        self.has_prefetches =
            !is_scalar && (self.has_prefetches || !info.is(Traits::LOAD | Traits::STORE | Traits::ATOMIC));
        let (own, other) =
            if is_scalar { (&mut self.scalar, &mut self.vector) } else { (&mut self.vector, &mut self.scalar) };
        other.0.clear();
        own.0.iter_mut().for_each(|entry| entry.left = (entry.left - 1).max(1));
        let unnamed = [(!is_scalar).then_some(Span::EXEC), info.is(Traits::READS_M0).then_some(Span::new(Reg::M0, 1))];
        for span in spans(&inst.src).chain(unnamed.into_iter().flatten()) {
            own.0.retain(|entry| entry.regs != span);
            own.add((), span, OLDEST + 1);
        }
        self.has_stores |=
            !is_scalar && info.is(Traits::LOAD | Traits::STORE | Traits::ATOMIC) && Span::of(inst.dst[0]).is_empty();
    }
}

pub(super) fn run(function: &mut Function) {
    use Op::*;
    let isa = Isa::new(function.context.subtarget);
    let entry = Pending { has_stores: !function.context.is_kernel, ..Pending::default() };
    flow::rewrite(function, entry, |function, block, pending, edits| {
        for (at, group) in issued(&function.blocks[block].insts) {
            let (first, info) = (&group[0], isa.info(group[0].inst.op));
            if let Some(count) = pending.needed_by(group, info) {
                edits.insert(at, control(S_WAIT_XCNT, count.into(), first.origin));
                pending.wait(count);
            }
            let [low, high] = (first.inst.mods.imm as u16).to_le_bytes().map(|count| count & 63);
            match first.inst.op {
                S_WAIT_XCNT => pending.wait(low),
                S_WAIT_KMCNT if low == 0 && pending.vector.0.is_empty() => pending.wait(0),
                S_WAIT_LOADCNT => pending.wait_for_loads(low),
                S_WAIT_LOADCNT_DSCNT => pending.wait_for_loads(high),
                // Other things than stores complete only with a wait for `xcnt`.
                S_WAIT_STORECNT if low == 0 && pending.vector.0.is_empty() => pending.has_stores = false,
                S_SWAPPC_B64 | GLOBAL_WB | GLOBAL_WBINV => pending.has_stores = true,
                GLOBAL_INV => {}
                _ if info.class == Class::Smem && info.src[0].exists() || is_vector_memory(info) => {
                    pending.issue(&first.inst, info)
                }
                _ => {}
            }
        }
    });
}
