//! One order of all LDS variables, and the addresses that any set of them gets when it is laid out in that order.
//!
//! What is worked out for a part of one kernel's set is kept for all kernels that have that part.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_ir::{Global, MdKind, Module};

use super::sets::{Node, Set, Sets};

/// The widest LDS access.
const WIDEST_ACCESS: u64 = 16;

#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub global: Global,
    /// Every variable without a size is a name for the dynamic LDS.
    size: u64,
    align: u64,
    /// The address that `!absolute_symbol` gives it.
    pinned: Option<u64>,
}

impl Variable {
    pub fn new(module: &Module, global: Global) -> Self {
        let data = &module[global];
        let range = module.metadata.attachment(data.attachments, MdKind::AbsoluteSymbol);
        let pinned = range.and_then(|range| module.metadata_int(*module.metadata.operands(range).first()?));
        let align = data.align.unwrap_or(module.types.align(data.ty)).bytes();
        Self { global, size: module.types.size(data.ty), align, pinned }
    }

    fn is_movable(&self) -> bool {
        self.size > 0 && self.pinned.is_none()
    }

    /// Its address if the variables before it end at `end`, which it then moves on. Sizes saturate.
    fn place(&self, end: &mut u64, dynamic_start: u64) -> u64 {
        if !self.is_movable() {
            return self.pinned.unwrap_or(dynamic_start);
        }
        let address = aligned(*end, self.align);
        *end = address.saturating_add(self.size);
        address
    }
}

fn aligned(address: u64, align: u64) -> u64 {
    address.checked_next_multiple_of(align.max(1)).unwrap_or(u64::MAX)
}

/// What a set of variables needs wherever it starts. An alignment is zero if there is no such variable.
#[derive(Clone, Copy, Default)]
struct Needs {
    pinned_end: u64,
    movable_align: u64,
    dynamic_align: u64,
}

impl Needs {
    fn of(variable: &Variable) -> Self {
        Self {
            pinned_end: variable.pinned.map_or(0, |address| address.saturating_add(variable.size)),
            movable_align: if variable.is_movable() { variable.align } else { 0 },
            dynamic_align: if variable.size == 0 { variable.align } else { 0 },
        }
    }

    fn join(self, other: Self) -> Self {
        Self {
            pinned_end: self.pinned_end.max(other.pinned_end),
            movable_align: self.movable_align.max(other.movable_align),
            dynamic_align: self.dynamic_align.max(other.dynamic_align),
        }
    }
}

/// A kernel's variables, or some neighbours among them, in their place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Placement {
    variables: Set,
    /// Where the first movable one may be.
    start: u64,
    /// Where the dynamic LDS begins.
    pub end: u64,
}

/// The parts of placements, each with the variables that were sought in it, whose addresses have been reported.
pub(super) type Reported = FxHashSet<(Placement, Set)>;

/// Members of its sets are ranks in the order.
pub(super) struct Order {
    variables: Vec<Variable>,
    /// Each variable's rank where only the kernel names it, and where a function does.
    ranks: FxHashMap<Global, [u32; 2]>,
    pub sets: Sets,
    needs: FxHashMap<Set, Needs>,
    /// By the set and by how far past its alignment it starts.
    lengths: FxHashMap<(Set, u64), u64>,
}

impl Order {
    /// The order that needs least padding.
    pub fn for_size(mut variables: Vec<Variable>) -> Self {
        variables.sort_unstable_by_key(|it| (Reverse(it.align), it.size % it.align != 0, it.global));
        let ranks = variables.iter().zip(0..).map(|(variable, rank)| (variable.global, [rank; 2])).collect();
        Self::new(variables, ranks)
    }

    /// The same variables, aligned for the widest accesses that fit them. Those that the most kernels reach through a
    /// function come first. `sharers` counts these kernels, by rank.
    pub fn for_speed(&self, sharers: &[u32]) -> Self {
        let mut entries = Vec::new();
        for (variable, &sharers) in self.variables.iter().zip(sharers) {
            let align = variable.align.max(variable.size.min(WIDEST_ACCESS).next_power_of_two());
            entries.push((0, Variable { align, ..*variable }));
            entries.extend((sharers > 0).then_some((sharers, Variable { align, ..*variable })));
        }
        entries.sort_unstable_by_key(|&(sharers, it)| (Reverse(sharers), Reverse(it.align), it.global));
        let mut ranks = FxHashMap::default();
        for ((_, variable), rank) in entries.iter().zip(0..) {
            ranks.entry(variable.global).or_insert([rank; 2])[0] = rank;
        }
        Self::new(entries.into_iter().map(|(_, variable)| variable).collect(), ranks)
    }

    fn new(variables: Vec<Variable>, ranks: FxHashMap<Global, [u32; 2]>) -> Self {
        let sets = Sets::new(variables.len());
        Self { variables, ranks, sets, needs: FxHashMap::default(), lengths: FxHashMap::default() }
    }

    /// The set of the variables that a function names.
    pub fn shared(&mut self, named: &[Global]) -> Set {
        self.sets.of(named.iter().map(|global| self.ranks[global][1]))
    }

    /// The set of the variables that a kernel names, given those that its functions do.
    pub fn own(&mut self, named: &[Global], shared: Set) -> Set {
        let rank =
            |[own, in_function]: [u32; 2]| if self.sets.contains(shared, in_function) { in_function } else { own };
        let ranks: Vec<u32> = named.iter().map(|global| rank(self.ranks[global])).collect();
        self.sets.of(ranks.into_iter())
    }

    /// The set that has these variables whoever names them.
    pub fn either(&mut self, named: &[Global]) -> Set {
        self.sets.of(named.iter().flat_map(|global| self.ranks[global]))
    }

    /// Lays out a kernel's variables after `reserved` bytes and all that are pinned.
    pub fn place(&mut self, variables: Set, reserved: u64) -> Placement {
        let needs = self.needs(variables);
        let start = reserved.max(needs.pinned_end);
        Placement { variables, start, end: aligned(self.end(variables, start), needs.dynamic_align) }
    }

    pub fn has_dynamic(&mut self, placement: Placement) -> bool {
        self.needs(placement.variables).dynamic_align != 0
    }

    fn needs(&mut self, set: Set) -> Needs {
        if let Some(&needs) = self.needs.get(&set) {
            return needs;
        }
        let needs = match self.sets.node(set) {
            Node::Leaf(leaf) => {
                leaf.members().map(|rank| Needs::of(&self.variables[rank])).fold(Needs::default(), Needs::join)
            }
            Node::Pair([lower, upper]) => self.needs(lower).join(self.needs(upper)),
        };
        self.needs.insert(set, needs);
        needs
    }

    /// Where the movable variables of a set end if they begin at `start`.
    fn end(&mut self, set: Set, start: u64) -> u64 {
        let Some(phase) = start.checked_rem(self.needs(set).movable_align) else { return start };
        if let Some(&length) = self.lengths.get(&(set, phase)) {
            return start.saturating_add(length);
        }
        let mut end = phase;
        match self.sets.node(set) {
            Node::Leaf(leaf) => leaf.members().for_each(|rank| _ = self.variables[rank].place(&mut end, 0)),
            Node::Pair(halves) => halves.into_iter().for_each(|half| end = self.end(half, end)),
        }
        self.lengths.insert((set, phase), end - phase);
        start.saturating_add(end - phase)
    }

    /// Reports, in order, the address of each variable that is `sought`, but for the parts that are `reported` already.
    pub fn addresses(
        &mut self,
        placement: Placement,
        sought: Set,
        mut reported: Option<&mut Reported>,
        report: &mut dyn FnMut(Global, u32),
    ) {
        let Placement { variables, mut start, end } = placement;
        if variables == Set::EMPTY || sought == Set::EMPTY {
            return;
        }
        if let Some(reported) = &mut reported {
            let needs = self.needs(variables);
            let [start, end] = [(start, needs.movable_align), (end, needs.dynamic_align)]
                .map(|(address, align)| if align == 0 { 0 } else { address });
            if !reported.insert((Placement { variables, start, end }, sought)) {
                return;
            }
        }
        match (self.sets.node(variables), self.sets.node(sought)) {
            (Node::Leaf(leaf), Node::Leaf(sought)) => {
                for rank in leaf.members() {
                    let address = self.variables[rank].place(&mut start, end);
                    if sought.contains(rank) {
                        report(self.variables[rank].global, address as u32);
                    }
                }
            }
            (Node::Pair([lower, upper]), Node::Pair(sought)) => {
                self.addresses(Placement { variables: lower, start, end }, sought[0], reported.as_deref_mut(), report);
                let start = self.end(lower, start);
                self.addresses(Placement { variables: upper, start, end }, sought[1], reported, report);
            }
            _ => unreachable!("all leaves are at one depth"),
        }
    }
}
