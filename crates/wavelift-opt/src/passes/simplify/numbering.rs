//! Finds an earlier operation that gives the same value.

use std::hash::{Hash, Hasher};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rustc_hash::FxHasher;
use wavelift_ir::{Block, Inst, Op, Type, Value};

use crate::analysis::effects::Effect;
use crate::fold::is_commutative;
use crate::function::Function;
use crate::intrinsics::Known;

/// The latest of each distinct operation, with its hash and its block.
pub(super) struct Numbering(HashTable<(u32, Inst, Block)>);

impl Numbering {
    pub fn with_capacity(size: usize) -> Self {
        Self(HashTable::with_capacity(size))
    }

    /// An operation that gives the same as `inst`, if one dominates it. Otherwise `inst` is remembered. Blocks must come
    /// in order.
    pub fn earlier(&mut self, f: &mut Function<'_>, inst: Inst, block: Block) -> Option<Value> {
        let is_bound_to_block = match f[inst].op {
            // The links of a chain are many, seldom equal, and no code.
            Op::InsertElement { .. } | Op::InsertValue { .. } => return None,
            Op::Phi { .. } => true,
            _ if f.effect(inst) == Effect::Pure && f[inst].ty != Type::VOID => false,
            // The same lanes run all of a block.
            _ if f.intrinsic(inst) == Some(Known::FirstLane) => true,
            _ => return None,
        };
        let hash = hash(f, inst, is_bound_to_block.then_some(block));
        let is_same = |&(other_hash, other, home): &(u32, Inst, Block)| {
            other_hash == hash && (home == block || !is_bound_to_block) && are_equal(f, inst, other)
        };
        match self.0.entry(widened(hash), is_same, |entry| widened(entry.0)) {
            Entry::Occupied(entry) if f.cfg.dominates(entry.get().2, block) => {
                let (earlier, flags) = (entry.get().1, f[inst].flags);
                f[earlier].flags &= flags;
                return Some(earlier.into());
            }
            // Blocks are in a preorder of the dominator tree, so no later block can use the earlier one either.
            entry => drop(entry.insert((hash, inst, block))),
        }
        None
    }
}

/// The table reads both ends of a hash.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn hash(f: &Function<'_>, inst: Inst, block: Option<Block>) -> u32 {
    let (op, mut hasher) = (&f[inst].op, FxHasher::default());
    (std::mem::discriminant(op), f[inst].ty, block).hash(&mut hasher);
    match *op {
        Op::Binary { op, lhs, rhs } => (op as u8, lhs.min(rhs), lhs.max(rhs)).hash(&mut hasher),
        Op::ShuffleVector { lhs, rhs, mask } => (lhs, rhs, &f.code[mask]).hash(&mut hasher),
        Op::ExtractValue { aggregate, indices } => (aggregate, &f.code[indices]).hash(&mut hasher),
        Op::Gep { source, base, indices } => (source, base, &f.code[indices]).hash(&mut hasher),
        _ => f.code.for_each_operand(inst, |operand| operand.hash(&mut hasher)),
    }
    hasher.finish() as u32
}

/// Whether all that decides two results is the same, but for their flags.
fn are_equal(f: &Function<'_>, first: Inst, second: Inst) -> bool {
    let (first, second, code) = (&f[first], &f[second], &f.code);
    let is_same_operation = match (first.op, second.op) {
        (Op::Binary { op, lhs, rhs }, other) => {
            other == first.op || is_commutative(op) && other == Op::Binary { op, lhs: rhs, rhs: lhs }
        }
        (Op::Phi { values, .. }, Op::Phi { values: others, .. }) => code[values] == code[others],
        (Op::Gep { source, base, indices }, Op::Gep { source: s, base: b, indices: i }) => {
            (source, base, &code[indices]) == (s, b, &code[i])
        }
        (Op::Call { callee, args, attributes, .. }, Op::Call { callee: c, args: a, attributes: t, .. }) => {
            (callee, attributes, &code[args]) == (c, t, &code[a])
        }
        (Op::ShuffleVector { lhs, rhs, mask }, Op::ShuffleVector { lhs: l, rhs: r, mask: m }) => {
            (lhs, rhs, &code[mask]) == (l, r, &code[m])
        }
        (Op::ExtractValue { aggregate, indices }, Op::ExtractValue { aggregate: a, indices: i }) => {
            (aggregate, &code[indices]) == (a, &code[i])
        }
        (one, other) => one == other,
    };
    is_same_operation && (first.ty, first.attachments) == (second.ty, second.attachments)
}
