//! What keeps instructions in order besides their operands: memory, SCC and M0, and the author's barriers.

use std::ops::Range;

use wavelift_isa::{Class, Flags, Immediate, Isa, Op, Reg, Traits};

use crate::hint::{Hint, Kinds};
use crate::virt::{Function, Inst, Opcode, Operand};
use crate::{Access, AccessFlags};

/// Past this many writes or reads that later accesses are checked against, the next write orders them all.
const MAX_WRITES: usize = 48;
const MAX_READS: usize = 256;

/// What restricts an instruction besides its operands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Free,
    Reads,
    Writes,
    /// No access to memory that may change crosses it.
    Orders,
    /// Nothing crosses it.
    Fixed,
}

/// The hardware register `IB_STS2`, of which compiled code reads only what never changes.
const CLUSTER_STATE: i32 = 28;

#[inline(always)]
pub(super) fn role(isa: Isa, function: &Function, inst: &Inst) -> Role {
    match inst.opcode {
        Opcode::Machine(op) if isa.info(op).class == Class::Valu && !isa.info(op).is(Traits::WRITES_EXEC) => Role::Free,
        _ => other_role(isa, function, inst),
    }
}

fn other_role(isa: Isa, function: &Function, inst: &Inst) -> Role {
    let op = match inst.opcode {
        Opcode::Machine(op) => op,
        Opcode::Collect | Opcode::SlotAddress | Opcode::SymbolAddress(_) | Opcode::GotAddress(_) => return Role::Free,
        Opcode::Hint(_) => return Role::Free,
        Opcode::Wait(_) | Opcode::AsyncWait(_) => return Role::Orders,
        Opcode::AsyncMark => return Role::Writes,
        Opcode::ReadIndexed | Opcode::WriteIndexed => return Role::Free,
        _ => return Role::Fixed,
    };
    let info = isa.info(op);
    match info.class {
        _ if info.is(Traits::WRITES_MODE) => Role::Fixed,
        _ if op == Op::S_BARRIER_WAIT => Role::Orders,
        _ if matches!(op, Op::S_WAIT_ASYNCCNT | Op::S_WAIT_TENSORCNT) => Role::Orders,
        _ if op == Op::S_GETREG_B32
            && inst.mods.imm & 63 == CLUSTER_STATE
            && isa.subtarget().has(wavelift_target::Features::CLUSTERS) =>
        {
            Role::Free
        }
        _ if info.is(Traits::BARRIER) && inst.defs == 0 && !info.is(Traits::WRITES_SCC) => Role::Orders,
        Class::Salu if !info.is(Traits::WRITES_EXEC | Traits::BRANCH) && info.immediate == Immediate::None => {
            let is_special = |def: &Operand| matches!(*def, Operand::Physical(reg, _) if reg != Reg::M0);
            let is_plain = inst.uses > 0 && !function.defs(inst).iter().any(is_special);
            if is_plain && (inst.defs > 0 || info.is(Traits::COMPARE | Traits::WRITES_SCC)) {
                Role::Free
            } else {
                Role::Fixed
            }
        }
        Class::Valu | Class::Salu | Class::Sopp => Role::Fixed,
        _ if info.is(Traits::SHUFFLE) => Role::Free,
        Class::Smem if !info.is(Traits::LOAD) => Role::Fixed,
        _ if inst.access.flags.contains(AccessFlags::ORDERED) => Role::Orders,
        _ if info.is(Traits::STORE | Traits::ATOMIC) || loads_to_lds(isa, inst) => Role::Writes,
        _ if !info.is(Traits::LOAD) => Role::Orders,
        _ if inst.access.flags.contains(AccessFlags::INVARIANT) => Role::Free,
        _ => Role::Reads,
    }
}

pub(super) fn loads_to_lds(isa: Isa, inst: &Inst) -> bool {
    matches!(inst.opcode, Opcode::Machine(op) if isa.info(op).is(Traits::LDS_DMA) || inst.mods.flags.contains(Flags::LDS))
}

/// Which of SCC and M0 are live before an instruction, given those after it. Each is the trait for writing it.
pub(super) fn needed_before(isa: Isa, function: &Function, inst: &Inst, after: Traits) -> Traits {
    let Opcode::Machine(op) = inst.opcode else { return after };
    let info = isa.info(op);
    if info.class == Class::Valu && op != Op::V_WRITELANE_B32 {
        return after;
    }
    let names_m0 = |operands: &[Operand]| operands.contains(&Operand::Physical(Reg::M0, 1));
    let (mut reads, mut writes) = (Traits::empty(), info.traits & Traits::WRITES_SCC);
    reads.set(Traits::WRITES_SCC, info.is(Traits::READS_SCC));
    let reads_m0 = info.is(Traits::READS_M0) || inst.mods.flags.contains(Flags::LDS) || names_m0(function.uses(inst));
    reads.set(Traits::WRITES_M0, reads_m0);
    writes.set(Traits::WRITES_M0, names_m0(function.defs(inst)));
    (after - writes) | reads
}

/// The accesses of a region so far, as far as later ones may have to follow them.
#[derive(Default)]
pub(super) struct Accesses {
    /// Those since `last_order`.
    reads: Vec<Footprint>,
    writes: Vec<Footprint>,
    last_order: Option<u32>,
}

impl Accesses {
    pub fn clear(&mut self) {
        self.reads.clear();
        self.writes.clear();
        self.last_order = None;
    }

    /// Adds an instruction of `node`, and calls `follow` with each node that has to come before it.
    #[inline(never)]
    pub fn add(&mut self, isa: Isa, function: &Function, inst: &Inst, node: u32, mut follow: impl FnMut(u32)) {
        let role = match role(isa, function, inst) {
            Role::Free => return,
            Role::Writes if self.writes.len() >= MAX_WRITES || self.reads.len() >= MAX_READS => Role::Orders,
            role => role,
        };
        let reads = if role == Role::Reads { &[] } else { self.reads.as_slice() };
        let own = Footprint::new(isa, function, inst, node, role != Role::Reads);
        for earlier in [&self.writes, reads] {
            earlier
                .iter()
                .filter(|other| role == Role::Orders || own.may_overlap(other))
                .for_each(|other| follow(other.node));
        }
        self.last_order.into_iter().for_each(follow);
        match role {
            Role::Reads => self.reads.push(own),
            Role::Writes => self.writes.push(own),
            _ => {
                self.clear();
                self.last_order = Some(node);
            }
        }
    }
}

/// The kind of an instruction, if it has one.
pub(super) fn kind(isa: Isa, inst: &Inst) -> Kinds {
    let Opcode::Machine(op) = inst.opcode else { return Kinds::empty() };
    let info = isa.info(op);
    let writes = info.is(Traits::STORE | Traits::ATOMIC);
    match info.class {
        Class::Valu if info.is(Traits::MFMA | Traits::WMMA) => Kinds::MATRIX,
        Class::Valu if info.is(Traits::TRANSCENDENTAL) => Kinds::TRANSCENDENTAL,
        Class::Valu => Kinds::VECTOR,
        Class::Salu => Kinds::SCALAR,
        Class::Sopp | Class::Smem => Kinds::empty(),
        Class::Ds if writes => Kinds::LDS_WRITE,
        Class::Ds => Kinds::LDS_READ,
        _ if writes => Kinds::MEMORY_WRITE,
        _ => Kinds::MEMORY_READ,
    }
}

/// The [barriers](Hint::Barrier) of a region so far, and what later ones have to follow.
#[derive(Default)]
pub(super) struct Barriers {
    /// For each kind, the last barrier that holds it, and the nodes since.
    by_kind: [(Option<u32>, Vec<u32>); Kinds::all().bits().count_ones() as usize],
    last: Option<u32>,
}

impl Barriers {
    /// Adds an instruction of `node`, and calls `follow` with each node that has to come before it.
    pub fn add(&mut self, isa: Isa, inst: &Inst, node: u32, mut follow: impl FnMut(u32)) {
        if let Opcode::Hint(Hint::Barrier(held)) = inst.opcode {
            self.last.replace(node).into_iter().for_each(&mut follow);
            for index in held.indices() {
                self.by_kind[index].0 = Some(node);
                self.by_kind[index].1.drain(..).for_each(&mut follow);
            }
        }
        for index in kind(isa, inst).indices() {
            self.by_kind[index].0.into_iter().for_each(&mut follow);
            self.by_kind[index].1.push(node);
        }
    }
}

/// What an instruction touches in memory.
struct Footprint {
    node: u32,
    access: Access,
    /// The registers of its address, and the bytes from there on. Unknown bytes are all of them.
    address: (Class, [Operand; 3]),
    bytes: Range<i32>,
    /// It is a load to LDS, or the mark of such loads. Those keep their order, and also read global memory.
    is_transfer: bool,
    writes: bool,
}

impl Footprint {
    fn new(isa: Isa, function: &Function, inst: &Inst, node: u32, writes: bool) -> Self {
        let (address, bytes) = ((Class::Smem, [Operand::None; 3]), i32::MIN..i32::MAX);
        let is_transfer = inst.opcode == Opcode::AsyncMark || loads_to_lds(isa, inst);
        let mut footprint = Self { node, access: inst.access, address, bytes, is_transfer, writes };
        if inst.opcode == Opcode::AsyncMark {
            footprint.access.flags = AccessFlags::INVARIANT;
        } else if let Opcode::Machine(op) = inst.opcode
            && let info = isa.info(op)
            && info.class != Class::Smem
            && info.bytes > 0
            && !is_transfer
            && !info.is(Traits::TWO_ADDRESS)
        {
            let slots = if matches!(info.class, Class::Ds | Class::Flat) { [0; 3] } else { [0, 2, 3] };
            let registers = slots.map(|slot| function.uses(inst).get(slot).copied().unwrap_or(Operand::None));
            footprint.address = (info.class, registers);
            footprint.bytes = inst.mods.imm..inst.mods.imm.saturating_add(info.bytes.into());
        }
        footprint
    }

    /// Whether the two may touch the same byte in one lane.
    #[inline]
    fn may_overlap(&self, other: &Self) -> bool {
        if self.is_transfer || other.is_transfer {
            let writes_source = |it: &Self| it.is_transfer || it.writes && it.access.may_alias(Access::GLOBAL);
            return writes_source(self) && writes_source(other) || self.access.may_alias(other.access);
        }
        if self.address != other.address || self.address.0 == Class::Smem {
            return self.access.may_alias(other.access);
        }
        self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
            && self.access.without_aliases().may_alias(other.access.without_aliases())
    }
}
