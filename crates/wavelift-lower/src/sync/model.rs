//! The memory model of AMDGPUUsage: the cache bits, waits, write-backs and invalidates of each kind of access.
//!
//! The caches of different compute units are not coherent. A release makes earlier writes reach the first cache that
//! the whole scope shares, an atomic access works on that cache, and an acquire discards what nearer caches hold.

use wavelift_ir::{self as ir, MdKind, Ordering, Scope, SyncScope};
use wavelift_isa::Op::{
    BUFFER_GL0_INV, BUFFER_GL1_INV, BUFFER_INV, BUFFER_INVL2, BUFFER_WBINVL1_VOL, BUFFER_WBL2, GLOBAL_INV, GLOBAL_WB,
};
use wavelift_lir::{Op, Type};
use wavelift_mir::{Space, WaitFor};
use wavelift_target::architecture::cache_bits::{GLC, SC0, SC1, SCOPE_DEV, SCOPE_SE, SCOPE_SYS};
use wavelift_target::architecture::{ByAccess, Caches, Coherence};
use wavelift_target::{Features, Subtarget};

use crate::lowering::Lowering;

const VECTOR_MEMORY: WaitFor = WaitFor::LOADS.union(WaitFor::STORES);

/// What an atomic instruction does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Load,
    Store,
    /// A read-modify-write that returns the old value.
    Exchange,
    /// One that returns nothing, and so counts as a store.
    Update,
}

/// The kinds of memory that are shared between work-items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Memories {
    global: bool,
    lds: bool,
}

impl Memories {
    const BOTH: Self = Self { global: true, lds: true };

    fn reached_through(space: Space) -> Self {
        Self { global: matches!(space, Space::Flat | Space::Global), lds: matches!(space, Space::Flat | Space::Local) }
    }
}

/// What one atomic access or fence must guarantee.
#[derive(Clone, Copy, Debug)]
pub(super) struct Synchronization {
    subtarget: Subtarget,
    caches: &'static Caches,
    ordering: Ordering,
    scope: Scope,
    accessed: Memories,
    ordered: Memories,
    /// LDS executes the accesses of all waves in one order, so it needs a wait only to be ordered with global memory.
    joins_memories: bool,
}

impl Synchronization {
    fn new(subtarget: Subtarget, space: Space, ordering: Ordering, scope: SyncScope) -> Self {
        let accessed = Memories::reached_through(space);
        Self {
            subtarget,
            caches: &subtarget.architecture().caches,
            ordering,
            scope: match (space, scope.scope) {
                (Space::Private, _) => Scope::SingleThread,
                (Space::Local, scope) => scope.min(Scope::Workgroup),
                (_, Scope::Cluster) if !subtarget.has(Features::CLUSTERS) => Scope::Agent,
                (_, scope) => scope,
            },
            accessed,
            ordered: if scope.one_address_space { accessed } else { Memories::BOTH },
            joins_memories: !scope.one_address_space,
        }
    }

    fn acquires(&self) -> bool {
        matches!(self.ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
    }

    fn releases(&self) -> bool {
        self.ordering >= Ordering::Release
    }

    /// Whether the waves of the scope may be behind different first-level caches.
    fn spans_compute_units(&self) -> bool {
        self.scope > Scope::Workgroup
            || self.scope == Scope::Workgroup && (self.subtarget.tgsplit || self.subtarget.is_wgp_mode())
    }

    /// These name the scope in every case, and the hardware works out what that means.
    fn scope_bits(&self) -> u8 {
        match self.scope {
            Scope::System => SC0 | SC1,
            Scope::Agent => SC1,
            Scope::Workgroup => SC0,
            _ => 0,
        }
    }

    fn scope_field(&self) -> u8 {
        match self.scope {
            Scope::System => SCOPE_SYS,
            Scope::Agent => SCOPE_DEV,
            _ if self.spans_compute_units() => SCOPE_SE,
            _ => 0,
        }
    }

    /// The cache bits of the access itself.
    pub fn cache_bits(&self, kind: Kind) -> u8 {
        if !self.accessed.global || self.ordering < Ordering::Monotonic {
            return 0;
        }
        match (self.caches.coherence, kind) {
            (Coherence::ScopeField | Coherence::ScopeFieldAndSplitL2, _) => self.scope_field(),
            (Coherence::ScopeBits, Kind::Load | Kind::Store) => self.scope_bits(),
            (Coherence::ScopeBits, _) if self.scope == Scope::System => SC1,
            (Coherence::BypassL0AndL1 { past_l1 }, Kind::Load) if self.scope >= Scope::Agent => past_l1,
            (Coherence::BypassL1ToCoherentL2 | Coherence::BypassL1 | Coherence::BypassL0AndL1 { .. }, Kind::Load)
                if self.spans_compute_units() =>
            {
                GLC
            }
            // Stores and atomics always go through to L2.
            (
                Coherence::BypassL1ToCoherentL2
                | Coherence::BypassL1
                | Coherence::BypassL0AndL1 { .. }
                | Coherence::ScopeBits,
                _,
            ) => 0,
        }
    }

    /// Which of the earlier accesses to `memories` must complete, given the vector ones that are of interest.
    fn wait_for(&self, memories: Memories, vector: WaitFor) -> WaitFor {
        let mut wait = WaitFor::empty();
        if self.scope < Scope::Workgroup {
            return wait;
        }
        let may_be_overtaken = self.releases() || self.caches.coherence == Coherence::ScopeFieldAndSplitL2;
        if memories.global && (self.spans_compute_units() || !self.caches.keeps_vector_order && may_be_overtaken) {
            wait |= vector;
        }
        if memories.lds && self.joins_memories {
            wait |= WaitFor::LDS;
        }
        if memories.lds && self.releases() && self.subtarget.has(Features::VMEM_TO_LDS_LOAD_INSTS) {
            wait |= WaitFor::LDS_DMA;
        }
        wait
    }

    fn write_back(&self) -> Option<(wavelift_isa::Op, u8)> {
        match (self.caches.coherence, self.scope) {
            _ if !self.ordered.global => None,
            (Coherence::BypassL1, Scope::System) => Some((BUFFER_WBL2, 0)),
            (Coherence::ScopeBits, Scope::Agent | Scope::System) => Some((BUFFER_WBL2, self.scope_bits())),
            (Coherence::ScopeField, Scope::System) => Some((GLOBAL_WB, SCOPE_SYS)),
            (Coherence::ScopeFieldAndSplitL2, Scope::Agent | Scope::System) => Some((GLOBAL_WB, self.scope_field())),
            (
                Coherence::BypassL1 | Coherence::ScopeBits | Coherence::ScopeField | Coherence::ScopeFieldAndSplitL2,
                _,
            ) => None,
            (Coherence::BypassL1ToCoherentL2 | Coherence::BypassL0AndL1 { .. }, _) => None,
        }
    }

    /// Outer caches come first, or an inner one could fill again from stale lines.
    fn invalidates(&self) -> (&'static [wavelift_isa::Op], u8) {
        match (self.caches.coherence, self.scope) {
            _ if !self.ordered.global || !self.spans_compute_units() => (&[], 0),
            (Coherence::BypassL1, Scope::System) => (&[BUFFER_INVL2, BUFFER_WBINVL1_VOL], 0),
            (Coherence::BypassL1ToCoherentL2 | Coherence::BypassL1, _) => (&[BUFFER_WBINVL1_VOL], 0),
            (Coherence::ScopeBits, _) => (&[BUFFER_INV], self.scope_bits()),
            (Coherence::BypassL0AndL1 { .. }, Scope::Workgroup) => (&[BUFFER_GL0_INV], 0),
            (Coherence::BypassL0AndL1 { .. }, _) => (&[BUFFER_GL1_INV, BUFFER_GL0_INV], 0),
            (Coherence::ScopeField | Coherence::ScopeFieldAndSplitL2, _) => (&[GLOBAL_INV], self.scope_field()),
        }
    }
}

impl Lowering<'_> {
    /// A workgroup of one wave is that wave, whose accesses keep their order. Loads to LDS are the exception.
    pub(super) fn synchronization(&self, space: Space, ordering: Ordering, scope: SyncScope) -> Synchronization {
        let context = &self.b.context;
        let mut sync = Synchronization::new(context.subtarget, space, ordering, scope);
        let is_one_wave = context.max_workgroup_size <= context.subtarget.wave.lanes();
        if sync.scope == Scope::Workgroup && is_one_wave && !self.analysis.may_load_to_lds {
            sync.scope = Scope::Wavefront;
        }
        sync
    }

    /// Waits, or with nothing to wait for only keeps the compiler from moving accesses.
    fn order(&mut self, wait: WaitFor) {
        self.b.emit(if wait.is_empty() { Op::Fence } else { Op::Wait(wait) }, Type::VOID, &[]);
    }

    fn release(&mut self, sync: &Synchronization) {
        if let Some((op, cache)) = sync.write_back() {
            self.machine_with(op, &[], |mods| mods.cache = cache);
        }
        self.order(sync.wait_for(sync.ordered, VECTOR_MEMORY));
    }

    fn invalidate(&mut self, sync: &Synchronization) {
        let (ops, cache) = sync.invalidates();
        for &op in ops {
            self.machine_with(op, &[], |mods| mods.cache = cache);
        }
    }

    /// What comes before an atomic access.
    pub(super) fn before_atomic(&mut self, sync: &Synchronization, kind: Kind) {
        match kind {
            Kind::Load if sync.ordering == Ordering::SeqCst => self.order(sync.wait_for(sync.ordered, VECTOR_MEMORY)),
            Kind::Store | Kind::Exchange | Kind::Update if sync.releases() => self.release(sync),
            _ => {}
        }
    }

    /// What follows an atomic access.
    pub(super) fn after_atomic(&mut self, sync: &Synchronization, kind: Kind) {
        if kind != Kind::Store && sync.acquires() {
            self.order(
                sync.wait_for(sync.accessed, if kind == Kind::Update { WaitFor::STORES } else { WaitFor::LOADS }),
            );
            self.invalidate(sync);
        }
    }

    pub(super) fn lower_fence(&mut self, inst: ir::Inst, ordering: Ordering, scope: SyncScope) {
        let mut sync = self.synchronization(Space::Flat, ordering, scope);
        sync.ordered = self.fenced_memories(inst);
        if sync.releases() {
            self.release(&sync);
        } else {
            // The atomic that the fence pairs with may be of any kind.
            self.order(sync.wait_for(sync.ordered, VECTOR_MEMORY));
        }
        if sync.acquires() {
            self.invalidate(&sync);
        }
    }

    /// The memories that a fence's `amdgpu-synchronize-as` tags name, or both if they name none.
    fn fenced_memories(&self, inst: ir::Inst) -> Memories {
        let table = &self.module.metadata;
        let Some(node) = table.attachment(self.body[inst].attachments, MdKind::Mmra) else { return Memories::BOTH };
        // The attachment is one tag or a list of them.
        let has_tag = |memory| {
            std::iter::once(&node).chain(table.operands(node)).any(|&tag| match *table.operands(tag) {
                [key, value] => {
                    // LLVM 19 and 20 have the shorter name.
                    matches!(table.string(key), Some("amdgpu-synchronize-as" | "amdgpu-as"))
                        && table.string(value) == Some(memory)
                }
                _ => false,
            })
        };
        let named = Memories { global: has_tag("global"), lds: has_tag("local") };
        if named.global || named.lds { named } else { Memories::BOTH }
    }

    /// The cache bits of a load or store that is not atomic, and what to wait for after it.
    pub fn plain_policy(&self, inst: ir::Inst, space: Space, is_store: bool) -> (u8, WaitFor) {
        self.policy(inst, space, is_store, self.body[inst].flags.contains(ir::Flags::VOLATILE))
    }

    /// [`Lowering::plain_policy`], for an intrinsic that says in an operand whether it is volatile.
    pub fn policy(&self, inst: ir::Inst, space: Space, is_store: bool, is_volatile: bool) -> (u8, WaitFor) {
        let attachments = self.body[inst].attachments;
        if space == Space::Local || !is_volatile && attachments == ir::Attachments::NONE {
            return (0, WaitFor::empty());
        }
        let has = |kind| self.module.metadata.attachment(attachments, kind).is_some();
        let caches = &self.b.context.subtarget.architecture().caches;
        let pick = |bits: ByAccess| if is_store { bits.store } else { bits.load };
        let hint = match caches.last_use {
            _ if is_volatile && !caches.has_hint_field => 0,
            Some(bits) if !is_store && has(MdKind::LastUse) => bits,
            _ if has(MdKind::Nontemporal) => pick(caches.nontemporal),
            _ => 0,
        };
        if !is_volatile {
            return (hint, WaitFor::empty());
        }
        // A volatile access bypasses the caches, and completes before the next one starts.
        (hint | pick(caches.volatile), if is_store { WaitFor::STORES } else { WaitFor::LOADS })
    }
}
