//! What may be done with an operation besides running it where it stands.

use wavelift_isa::{Class, Control, Op as Isa, Traits};
use wavelift_mir::{Access, AccessFlags, Space};

use crate::{Flags, Function, ModsId, Op, Value};

/// How far an operation depends on, or changes, anything but its operands. Each kind allows less than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effects {
    /// It may be computed anywhere.
    Pure,
    /// It reads memory that never changes, but might fault where it was not meant to run.
    InvariantRead,
    /// It depends on which lanes are active, so it stays in its block.
    Convergent,
    /// It depends on a floating-point mode that may change, so it stays in its block and between the same changes.
    ReadsMode,
    /// It reads something that may change, and is needed only for its result.
    Read,
    /// It must run, in order.
    Ordered,
}

impl Effects {
    /// Whether a second one with the same operands, in the same block and mode, gives the same result.
    pub(crate) fn is_repeatable_in_block(self) -> bool {
        self <= Self::ReadsMode
    }
}

impl Function {
    /// What the instruction depends on or changes, besides its operands.
    pub fn effects(&self, value: Value) -> Effects {
        if self[value].flags.contains(Flags::NO_EFFECTS) { Effects::Read } else { self[value].effects }
    }

    #[inline(always)]
    pub(crate) fn effects_of(&self, op: Op) -> Effects {
        match op {
            Op::Load(memory) | Op::LoadPair(memory, _) => read_effects(memory.access),
            Op::Machine(op, mods) => self.effects_of_machine(op, mods),
            Op::Ballot | Op::InverseBallot | Op::FirstLane => Effects::Convergent,
            Op::Param | Op::PerLane | Op::ReadStackPointer => Effects::Read,
            Op::Store(_) | Op::StorePair(..) | Op::Addressed(..) | Op::Wait(_) | Op::Fence => Effects::Ordered,
            Op::WriteStackPointer | Op::Call(_) | Op::Assembly(_) | Op::Keep => Effects::Ordered,
            Op::AsyncMark | Op::AsyncWait(_) | Op::Hint(_) => Effects::Ordered,
            _ => Effects::Pure,
        }
    }

    fn effects_of_machine(&self, op: Isa, mods: ModsId) -> Effects {
        match op.info().class {
            Class::Valu if self.mode_changes.is_some() && op.info().is(Traits::READS_MODE) => Effects::ReadsMode,
            Class::Valu if op.info().is(Traits::CROSSES_LANES) => Effects::Convergent,
            Class::Valu if mods != ModsId::default() && is_dpp(self.modifiers(op, mods).control) => Effects::Convergent,
            Class::Valu => Effects::Pure,
            Class::Ds if op.info().is(Traits::SHUFFLE) => Effects::Convergent,
            _ => Effects::Ordered,
        }
    }

    /// Notes an instruction that has just been built, and whose operation is [`Effects::Ordered`].
    pub(crate) fn note_ordered(&mut self, value: Value) {
        let op = self.insts[value].op;
        self.may_have.barriers |= op.is_barrier();
        self.may_have.addressed |= matches!(op, Op::Addressed(..));
        self.may_have.scalar_slots |= matches!(op, Op::Call(_) | Op::Machine(..));
        let Some(changes) = &mut self.mode_changes else { return };
        let may_change = match op {
            Op::Machine(op, _) => op.info().is(Traits::WRITES_MODE),
            op => matches!(op, Op::Call(_) | Op::Assembly(_)),
        };
        changes.extend(may_change.then_some(value));
    }

    /// Whether `value` would be the same if it were computed in `block`, where `later` is.
    pub fn is_in_mode_of(&self, value: Value, block: crate::Block, later: Value) -> bool {
        let Some(changes) = self.mode_changes.as_ref().filter(|_| self[value].effects == Effects::ReadsMode) else {
            return true;
        };
        // Within a block, these instructions and the changes stand in the order in which they were built.
        let next_change = changes.get(changes.partition_point(|&change| change < value));
        self[value].block == block && next_change.is_none_or(|&change| change > later)
    }

    /// Whether a value may stand for an equal one in any block that is filled later.
    pub(crate) fn is_usable_everywhere(&self, value: Value) -> bool {
        self[value].block == crate::Block::ENTRY && self.effects(value) <= Effects::InvariantRead
    }

    /// The memory that an [`Op::Machine`] may touch.
    pub fn access_of_machine(&self, value: Value) -> Access {
        let Op::Machine(op, id) = self[value].op else { return Access::default() };
        let mut access = self.stated_access(id);
        access.space = match op.info().class {
            _ if self.loads_to_lds(op, id) => Space::Local,
            Class::Ds => Space::Local,
            Class::Buffer | Class::Smem => Space::Global,
            _ => Space::Flat,
        };
        // Cache bits on a buffer access are how a producer asks for a coherent or volatile one.
        let is_coherent = self.modifiers(op, id).cache != 0 && !access.flags.contains(AccessFlags::ASYNC);
        if is_coherent || op.info().is(Traits::ATOMIC) {
            access.flags = (access.flags - AccessFlags::INVARIANT) | AccessFlags::ORDERED;
        }
        access
    }

    pub(crate) fn loads_to_lds(&self, op: Isa, id: ModsId) -> bool {
        op.info().is(Traits::LDS_DMA) || self.modifiers(op, id).flags.contains(wavelift_isa::Flags::LDS)
    }

    /// Whether an instruction orders memory accesses, or has another effect, without making an access itself.
    pub(crate) fn only_synchronizes(&self, value: Value) -> bool {
        match self[value].op {
            Op::Machine(op, _) => self.effects(value) == Effects::Ordered && !op.info().is(WRITES | Traits::LOAD),
            op => matches!(op, Op::Wait(_) | Op::Fence),
        }
    }

    /// The memory that an instruction may write, or whose writes by other waves it may make visible.
    pub(crate) fn clobbers(&self, value: Value) -> Option<Access> {
        match self[value].op {
            Op::Store(memory) | Op::StorePair(memory, _) => Some(memory.access),
            Op::Load(memory) => memory.access.flags.contains(AccessFlags::ORDERED).then_some(memory.access),
            Op::Addressed(op, memory) => op.info().is(WRITES).then_some(memory.access),
            Op::Machine(op, id) => match op.info().class {
                Class::Valu => None,
                _ if self.loads_to_lds(op, id) => Some(self.access_of_machine(value)),
                Class::Ds | Class::Buffer if op.info().is(WRITES) => Some(self.access_of_machine(value)),
                Class::Ds => None,
                Class::Buffer if op.info().is(Traits::LOAD) => None,
                _ => Some(Access::default()),
            },
            Op::Wait(_) | Op::Fence | Op::Call(_) | Op::WriteStackPointer => Some(Access::default()),
            Op::Assembly(_) => (!self[value].flags.contains(Flags::NO_EFFECTS)).then(Access::default),
            _ => None,
        }
    }
}

const WRITES: Traits = Traits::STORE.union(Traits::ATOMIC).union(Traits::LDS_DMA).union(Traits::ASYNC);

/// Whether an operand comes from another lane.
pub fn is_dpp(control: Control) -> bool {
    matches!(control, Control::Dpp16 { .. } | Control::Dpp8 { .. })
}

fn read_effects(access: Access) -> Effects {
    if access.flags.contains(AccessFlags::ORDERED) {
        Effects::Ordered
    } else if access.flags.contains(AccessFlags::INVARIANT) {
        Effects::InvariantRead
    } else {
        Effects::Read
    }
}
