//! `switch`, as a search tree over ranges of cases.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavelift_ir as ir;
use wavelift_lir::{Edge, Exit, Predicate, Value};

use crate::body::Flow;
use crate::lowering::Lowering;

/// The most ranges that are tested one after another.
const CHAIN_LENGTH: usize = 3;

/// Consecutive values that lead to one block.
#[derive(Clone, Copy)]
struct Range {
    first: u64,
    last: u64,
    target: ir::Block,
}

struct Switch {
    value: Value,
    default: ir::Block,
    /// Whether the default is `unreachable`, so that some case always matches.
    is_exhaustive: bool,
    edges: FxHashMap<ir::Block, Edge>,
}

impl Lowering<'_> {
    /// `targets` has the default first.
    pub fn lower_switch(
        &mut self,
        flow: &Flow,
        block: ir::Block,
        value: ir::Value,
        cases: &[ir::Value],
        targets: &[ir::Block],
    ) {
        let mut edges = FxHashMap::default();
        for &target in targets {
            edges.entry(target).or_insert_with(|| self.edge(flow, block, target));
        }
        let (value, keys) = self.switch_keys(value, cases);
        let mut ranges: Vec<Range> = (keys.into_iter().zip(&targets[1..]))
            .filter(|&(_, &target)| target != targets[0])
            .map(|(key, &target)| Range { first: key, last: key, target })
            .collect();
        ranges.sort_unstable_by_key(|range| range.first);
        ranges.dedup_by(|next, range| {
            let continues = range.target == next.target && range.last + 1 == next.first;
            if continues {
                range.last = next.last;
            }
            continues
        });
        let is_exhaustive = self.body.block_insts(targets[0]).all(|inst| self.body[inst].op == ir::Op::Unreachable);
        let switch = Switch { value, default: targets[0], is_exhaustive, edges };
        let limit = flow.switch_limits.get(&block).copied().unwrap_or(u64::MAX);
        self.search(&switch, &ranges, [0, self.upper_bound(value).min(limit)]);
    }

    /// For each `switch` that is reached only through a comparison of its value with a constant, the most that passes.
    /// LLVM too drops a default that this rules out, and with it the need for any symbol that only the default names.
    pub fn switch_limits(&self, order: &[ir::Block]) -> FxHashMap<ir::Block, u64> {
        let mut limits: FxHashMap<_, _> = order.iter().filter_map(|&block| self.checked_switch(block)).collect();
        if !limits.is_empty() {
            let mut entries = SecondaryMap::<ir::Block, u32>::new();
            order.iter().flat_map(|&block| self.body.successors(block)).for_each(|&target| entries[target] += 1);
            limits.retain(|&block, _| entries[block] == 1);
        }
        limits
    }

    /// The block with a `switch` that `block` goes on to only if the value is at most some limit, and that limit.
    fn checked_switch(&self, block: ir::Block) -> Option<(ir::Block, u64)> {
        let last = |block| self.body[self.body.terminator(block)].op;
        let ir::Op::CondBr { condition, targets } = last(block) else { return None };
        let ir::Op::ICmp { predicate, lhs, rhs } = self.definition(condition)?.op else { return None };
        let bound = self.module.int_value(rhs).filter(|_| self.shape_of(rhs).bits <= 64)?;
        let (target, limit) = match predicate {
            ir::IntPredicate::Ult => (targets[0], bound.checked_sub(1)?),
            ir::IntPredicate::Ule => (targets[0], bound),
            ir::IntPredicate::Ugt => (targets[1], bound),
            ir::IntPredicate::Uge => (targets[1], bound.checked_sub(1)?),
            _ => return None,
        };
        matches!(last(target), ir::Op::Switch { value, .. } if value == lhs).then_some((target, limit))
    }

    /// An unsigned value to search, and the key of each case. A wide integer is replaced by the number of its case.
    fn switch_keys(&mut self, value: ir::Value, cases: &[ir::Value]) -> (Value, Vec<u64>) {
        let int = self.int(value);
        if !int.is_wide() {
            return (self.filled(&int, false).value(), cases.iter().map(|&case| self.immediate(case)).collect());
        }
        let mut number = self.b.b32(0);
        for (key, &case) in (1_u32..).zip(cases) {
            let case = self.int(case);
            let matches = self.int_compare(Predicate::Eq, &int, &case);
            number = self.select(matches, key, number);
        }
        (number, (1..=cases.len() as u64).collect())
    }

    /// Ends the current block, in which the value is known to be within `bounds`.
    fn search(&mut self, switch: &Switch, mut ranges: &[Range], bounds: [u64; 2]) {
        let is_one_test =
            ranges.len() <= 2 * CHAIN_LENGTH && ranges.iter().all(|range| range.target == ranges[0].target);
        if ranges.len() > CHAIN_LENGTH && !is_one_test {
            let (below, above) = ranges.split_at(ranges.len() / 2);
            let pivot = above[0].first;
            let blocks = [(); 2].map(|()| self.b.new_block());
            let is_below = self.compare(Predicate::Ult, switch.value, pivot);
            self.b.branch(is_below, blocks[0], blocks[1]);
            self.b.switch_to(blocks[0]);
            self.search(switch, below, [bounds[0], pivot - 1]);
            self.b.switch_to(blocks[1]);
            return self.search(switch, above, [pivot, bounds[1]]);
        }
        let covered: u128 = ranges.iter().map(|range| u128::from(range.last - range.first) + 1).sum();
        let is_inside = ranges.last().is_some_and(|range| range.last <= bounds[1]);
        let is_covered = switch.is_exhaustive || is_inside && covered > u128::from(bounds[1] - bounds[0]);
        while let Some(&Range { target, .. }) = ranges.first() {
            let (group, rest) = ranges.split_at(ranges.iter().take_while(|range| range.target == target).count());
            let edge = switch.edges[&target].clone();
            if rest.is_empty() && is_covered {
                return self.b.exit(Exit::Jump(edge));
            }
            let mut matches = self.b.bool(false);
            for range in group {
                let is_in_range = self.is_in_range(switch.value, range, bounds);
                matches = self.or(matches, is_in_range);
            }
            if rest.is_empty() {
                return self.b.branch(matches, edge, switch.edges[&switch.default].clone());
            }
            let next = self.b.new_block();
            self.b.branch(matches, edge, next);
            self.b.switch_to(next);
            ranges = rest;
        }
        self.b.exit(Exit::Jump(switch.edges[&switch.default].clone()));
    }

    fn is_in_range(&mut self, value: Value, range: &Range, bounds: [u64; 2]) -> Value {
        if range.first == range.last {
            self.compare(Predicate::Eq, value, range.first)
        } else if range.first == bounds[0] {
            self.compare(Predicate::Ule, value, range.last)
        } else {
            let distance = self.sub(value, range.first);
            self.compare(Predicate::Ule, distance, range.last - range.first)
        }
    }
}
