//! The dependences among the instructions of a region. A node is one instruction, or the few from a writer of SCC or
//! M0 to its last reader, which stay together.

use std::ops::Range;

use cranelift_entity::EntityRef;
use wavelift_isa::{Bank, Class, Flags, Immediate, Isa, Op, Reg, Traits};

use super::timing::Timing;
use crate::virt::{Function, Inst, Opcode, Operand, VReg};
use crate::{Access, AccessFlags};

/// Past this many writes or reads that later accesses are checked against, the next write orders them all.
const MAX_WRITES: usize = 24;
const MAX_READS: usize = 256;

pub(super) const NONE: u32 = u32::MAX;

/// Numbers of SGPRs and of VGPRs.
#[derive(Clone, Copy, Default)]
pub(super) struct Pressure {
    pub scalar: i32,
    pub vector: i32,
}

impl std::ops::AddAssign for Pressure {
    fn add_assign(&mut self, other: Self) {
        *self = Self { scalar: self.scalar + other.scalar, vector: self.vector + other.vector };
    }
}

impl std::ops::SubAssign for Pressure {
    fn sub_assign(&mut self, other: Self) {
        *self = Self { scalar: self.scalar - other.scalar, vector: self.vector - other.vector };
    }
}

pub(super) fn weight(function: &Function, reg: VReg) -> Pressure {
    let class = function.vregs[reg];
    let of = |bank| if class.bank == bank { class.dwords.into() } else { 0 };
    Pressure { scalar: of(Bank::Scalar), vector: of(Bank::Vector) }
}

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
        Opcode::Wait(_) | Opcode::AsyncWait(_) => return Role::Orders,
        Opcode::AsyncMark => return Role::Writes,
        _ => return Role::Fixed,
    };
    let info = isa.info(op);
    match info.class {
        _ if info.is(Traits::WRITES_MODE) => Role::Fixed,
        Class::Salu if !info.is(Traits::WRITES_EXEC | Traits::BRANCH) && info.immediate == Immediate::None => {
            let is_special = |def: &Operand| matches!(*def, Operand::Physical(reg, _) if reg != Reg::M0);
            let is_plain = inst.uses > 0 && !function.defs(inst).iter().any(is_special);
            if is_plain && (inst.defs > 0 || info.is(Traits::COMPARE | Traits::WRITES_SCC)) {
                Role::Free
            } else {
                Role::Fixed
            }
        }
        Class::Sopp if op == Op::S_BARRIER => Role::Orders,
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

fn loads_to_lds(isa: Isa, inst: &Inst) -> bool {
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

pub(super) struct Node {
    first_inst: u32,
    pub timing: Timing,
    /// Its entries in [`Graph::links`]: the registers that it reads from outside itself, then the nodes that must
    /// come before it for the sake of memory.
    reads: Range<u32>,
    after_end: u32,
    /// How many dependences there are on it.
    pub dependents: u32,
    /// The registers that it defines and something needs.
    pub defined: Pressure,
}

/// A register that the region touches.
pub(super) struct Local {
    reg: VReg,
    pub weight: Pressure,
    pub is_live_at_end: bool,
    is_read: bool,
    /// The node that defines it, or [`NONE`].
    pub def: u32,
    /// The last link that reads it, or [`NONE`].
    last_read: u32,
}

#[derive(Clone, Copy)]
struct Link {
    /// A register or a node.
    target: u32,
    /// The node that it belongs to.
    node: u32,
    /// The previous link that reads the same register.
    previous: u32,
}

pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub locals: Vec<Local>,
    links: Vec<Link>,
    inst_count: u32,
    /// The place of each register in `locals`, where that entry names it back.
    local_of: Vec<u32>,
    starts: Vec<u32>,
    /// Since `last_order`, the accesses.
    reads: Vec<Footprint>,
    writes: Vec<Footprint>,
    last_order: u32,
}

impl Graph {
    pub fn new(function: &Function) -> Self {
        Self {
            nodes: Vec::new(),
            locals: Vec::new(),
            links: Vec::new(),
            inst_count: 0,
            local_of: vec![0; function.vregs.len()],
            starts: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
            last_order: NONE,
        }
    }

    pub fn insts_of(&self, node: u32) -> Range<usize> {
        let end = self.nodes.get(node as usize + 1).map_or(self.inst_count, |next| next.first_inst);
        self.nodes[node as usize].first_inst as usize..end as usize
    }

    pub fn reads_of(&self, node: &Node) -> impl Iterator<Item = usize> {
        self.links[node.reads.start as usize..node.reads.end as usize].iter().map(|link| link.target as usize)
    }

    pub fn memory_predecessors(&self, node: &Node) -> impl Iterator<Item = u32> {
        self.links[node.reads.end as usize..node.after_end as usize].iter().map(|link| link.target)
    }

    pub fn readers(&self, local: &Local) -> impl Iterator<Item = u32> {
        let link = |index: u32| self.links.get(index as usize);
        std::iter::successors(link(local.last_read), move |read| link(read.previous)).map(|read| read.node)
    }

    pub fn build(&mut self, isa: Isa, function: &Function, insts: &[Inst], live: &[bool]) {
        self.nodes.clear();
        self.locals.clear();
        self.links.clear();
        self.reads.clear();
        self.writes.clear();
        (self.inst_count, self.last_order) = (insts.len() as u32, NONE);

        self.nodes.reserve(insts.len());
        self.starts.reserve(insts.len());
        self.locals.reserve(insts.len() + insts.len() / 2 + 8);
        self.links.reserve(3 * insts.len());

        let mut needed = Traits::empty();
        for (index, inst) in insts.iter().enumerate().rev() {
            needed = needed_before(isa, function, inst, needed);
            if needed.is_empty() || index == 0 {
                self.starts.push(index as u32);
            }
        }
        while let Some(start) = self.starts.pop() {
            let end = self.starts.last().copied().unwrap_or(self.inst_count);
            self.add_node(isa, function, insts, start as usize..end as usize, live);
        }
    }

    #[inline(always)]
    fn local(&mut self, function: &Function, reg: VReg, live: &[bool]) -> usize {
        let index = self.local_of[reg.index()] as usize;
        if self.locals.get(index).is_some_and(|local| local.reg == reg) {
            return index;
        }
        self.local_of[reg.index()] = self.locals.len() as u32;
        let (weight, is_live_at_end) = (weight(function, reg), live[reg.index()]);
        self.locals.push(Local { reg, weight, is_live_at_end, is_read: false, def: NONE, last_read: NONE });
        self.locals.len() - 1
    }

    fn add_node(&mut self, isa: Isa, function: &Function, insts: &[Inst], range: Range<usize>, live: &[bool]) {
        let (node, first_link) = (self.nodes.len() as u32, self.links.len() as u32);
        let (mut defined, mut timing) = (Pressure::default(), Timing::default());
        let mut is_free = true;
        for inst in &insts[range.clone()] {
            is_free &= role(isa, function, inst) == Role::Free;
            for reg in function.uses(inst).iter().filter_map(|source| source.vreg()) {
                let index = self.local(function, reg, live);
                let local = &mut self.locals[index];
                if local.def == node || local.last_read != NONE && local.last_read >= first_link {
                    continue;
                }
                if let Some(def) = self.nodes.get_mut(local.def as usize) {
                    def.dependents += 1;
                    if !local.is_read && !local.is_live_at_end {
                        def.defined += local.weight;
                    }
                }
                local.is_read = true;
                let previous = std::mem::replace(&mut local.last_read, self.links.len() as u32);
                self.links.push(Link { target: index as u32, node, previous });
            }
            for reg in function.defs(inst).iter().filter_map(|def| def.vreg()) {
                let index = self.local(function, reg, live);
                self.locals[index].def = node;
                if self.locals[index].is_live_at_end {
                    defined += self.locals[index].weight;
                }
            }
            timing = timing.then(Timing::of(isa, function, inst));
        }
        let reads = first_link..self.links.len() as u32;
        if !is_free {
            insts[range.clone()].iter().for_each(|inst| self.order_access(isa, function, inst, node));
        }
        let after_end = self.links.len() as u32;
        self.nodes.push(Node { first_inst: range.start as u32, timing, reads, after_end, dependents: 0, defined });
    }

    #[inline(never)]
    fn order_access(&mut self, isa: Isa, function: &Function, inst: &Inst, node: u32) {
        let role = match role(isa, function, inst) {
            Role::Free => return,
            Role::Writes if self.writes.len() >= MAX_WRITES || self.reads.len() >= MAX_READS => Role::Orders,
            role => role,
        };
        let reads = if role == Role::Reads { &[] } else { self.reads.as_slice() };
        let own = Footprint::new(isa, function, inst, node, role != Role::Reads);
        let mut follow = |target: u32| {
            if let Some(earlier) = self.nodes.get_mut(target as usize) {
                earlier.dependents += 1;
                self.links.push(Link { target, node, previous: NONE });
            }
        };
        for earlier in [&self.writes, reads] {
            earlier
                .iter()
                .filter(|other| role == Role::Orders || own.may_overlap(other))
                .for_each(|other| follow(other.node));
        }
        follow(self.last_order);
        match role {
            Role::Reads => self.reads.push(own),
            Role::Writes => self.writes.push(own),
            _ => {
                self.reads.clear();
                self.writes.clear();
                self.last_order = node;
            }
        }
    }

    /// Turns the registers that are live after the region into those live before it.
    pub fn step_over(&self, live: &mut [bool], pressure: &mut Pressure) {
        for local in &self.locals {
            live[local.reg.index()] = local.def == NONE;
            match (local.def == NONE, local.is_live_at_end) {
                (true, false) => *pressure += local.weight,
                (false, true) => *pressure -= local.weight,
                _ => {}
            }
        }
    }

    pub fn peak_in_given_order(&self, at_end: Pressure) -> i32 {
        let mut live: Vec<bool> = self.locals.iter().map(|local| local.is_live_at_end).collect();
        let (mut pressure, mut peak) = (at_end, at_end.vector);
        for node in self.nodes.iter().rev() {
            pressure -= node.defined;
            for local in self.reads_of(node) {
                if !std::mem::replace(&mut live[local], true) {
                    pressure += self.locals[local].weight;
                }
            }
            peak = peak.max(pressure.vector);
        }
        peak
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
