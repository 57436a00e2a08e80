//! Sets of small numbers that share their structure: binary tries in which equal parts are stored once.
//!
//! A set that differs from another in a few members takes a few nodes, and what is known of a node holds wherever it
//! recurs. So the sets along a chain of calls cost its length, and not the square of that.

use rustc_hash::FxHashMap;

/// One of [`Sets`], or a part of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Set(u32);

impl Set {
    pub const EMPTY: Self = Self(0);
}

/// What a set consists of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Leaf(Leaf),
    /// The lower and the upper half of its range.
    Pair([Set; 2]),
}

/// The members among the 64 numbers from `first` on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Leaf {
    first: u32,
    mask: u64,
}

impl Leaf {
    /// In ascending order.
    pub fn members(self) -> impl Iterator<Item = usize> {
        let masks = std::iter::successors(Some(self.mask), |&mask| Some(mask & mask.wrapping_sub(1)));
        masks.take_while(|&mask| mask != 0).map(move |mask| (self.first + mask.trailing_zeros()) as usize)
    }

    pub fn contains(self, member: usize) -> bool {
        self.mask >> (member % 64) & 1 != 0
    }
}

pub(super) struct Sets {
    /// All members are below this power of two.
    range: u32,
    /// Each comes after its halves.
    nodes: Vec<Node>,
    known: FxHashMap<Node, Set>,
    unions: FxHashMap<[Set; 2], Set>,
}

impl Sets {
    /// For members below `count`.
    pub fn new(count: usize) -> Self {
        let (range, empty) = ((count as u32).next_power_of_two().max(64), Node::Leaf(Leaf { first: 0, mask: 0 }));
        Self { range, nodes: vec![empty], known: FxHashMap::default(), unions: FxHashMap::default() }
    }

    pub fn node(&self, set: Set) -> Node {
        self.nodes[set.0 as usize]
    }

    fn intern(&mut self, node: Node) -> Set {
        *self.known.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Set(self.nodes.len() as u32 - 1)
        })
    }

    pub fn of(&mut self, members: impl Iterator<Item = u32>) -> Set {
        let mut members: Vec<u32> = members.collect();
        members.sort_unstable();
        self.of_sorted(&members, 0, self.range)
    }

    fn of_sorted(&mut self, members: &[u32], first: u32, range: u32) -> Set {
        if members.is_empty() {
            return Set::EMPTY;
        }
        if range == 64 {
            let mask = members.iter().fold(0, |mask, member| mask | 1 << (member - first));
            return self.intern(Node::Leaf(Leaf { first, mask }));
        }
        let half = range / 2;
        let (lower, upper) = members.split_at(members.partition_point(|&member| member < first + half));
        let halves = [self.of_sorted(lower, first, half), self.of_sorted(upper, first + half, half)];
        self.intern(Node::Pair(halves))
    }

    pub fn union(&mut self, a: Set, b: Set) -> Set {
        let pair @ [a, b] = [a.min(b), a.max(b)];
        if a == Set::EMPTY || a == b {
            return b;
        }
        if let Some(&union) = self.unions.get(&pair) {
            return union;
        }
        let node = match (self.node(a), self.node(b)) {
            (Node::Leaf(a), Node::Leaf(b)) => Node::Leaf(Leaf { mask: a.mask | b.mask, ..a }),
            (Node::Pair(a), Node::Pair(b)) => Node::Pair([0, 1].map(|half| self.union(a[half], b[half]))),
            _ => unreachable!("all leaves are at one depth"),
        };
        let union = self.intern(node);
        self.unions.insert(pair, union);
        union
    }

    pub fn contains(&self, mut set: Set, member: u32) -> bool {
        let mut range = self.range;
        loop {
            range /= 2;
            match self.node(set) {
                Node::Leaf(leaf) => return leaf.contains(member as usize),
                Node::Pair(halves) => set = halves[usize::from(member & range != 0)],
            }
        }
    }

    /// For each number, how many of `sets` have it.
    pub fn count_members(&self, sets: &[Set]) -> Vec<u32> {
        let mut uses = vec![0; self.nodes.len()];
        sets.iter().for_each(|set| uses[set.0 as usize] += 1);
        let mut counts = vec![0; self.range as usize];
        for (index, node) in self.nodes.iter().enumerate().skip(1).rev() {
            match (*node, uses[index]) {
                (_, 0) => {}
                (Node::Leaf(leaf), count) => leaf.members().for_each(|member| counts[member] += count),
                (Node::Pair(halves), count) => {
                    halves.iter().filter(|&&half| half != Set::EMPTY).for_each(|half| uses[half.0 as usize] += count);
                }
            }
        }
        counts
    }
}
