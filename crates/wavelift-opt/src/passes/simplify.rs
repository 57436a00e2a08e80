//! Folds instructions and branches, and gives equal pure operations one number.
//!
//! Blocks are visited with definitions before uses, and only along edges that can be taken, so one sweep folds any
//! chain that does not go round a cycle. An operation that reads other lanes is never shared. Cost: linear.

use std::hash::{Hash, Hasher};

use cranelift_entity::SecondaryMap;
use hashbrown::HashTable;
use rustc_hash::FxHasher;
use smallvec::SmallVec;
use wavelift_ir::{Block, Constant, Inst, Op, Type, Value};

use crate::analysis::effects::Effect;
use crate::fold::is_commutative;
use crate::function::Function;
use crate::intrinsics::Known;

/// All that decides an operation's result, but for its flags.
type Key = SmallVec<[u32; 12]>;

struct Simplifier {
    /// The latest operation with each key: its hash, itself and its block.
    numbered: HashTable<(u64, Inst, Block)>,
    /// For a branch condition, the latest block that only one of its values leads to, and that value.
    decided: SecondaryMap<Inst, Option<(Block, bool)>>,
    is_live: SecondaryMap<Block, bool>,
    /// The one successor of each block whose branch has been folded.
    jumps: SecondaryMap<Block, Option<Block>>,
    has_changed: bool,
}

pub(crate) fn simplify(f: &mut Function<'_>) -> bool {
    let mut pass = Simplifier {
        numbered: HashTable::with_capacity(f.size()),
        decided: SecondaryMap::new(),
        is_live: SecondaryMap::new(),
        jumps: SecondaryMap::new(),
        has_changed: false,
    };
    pass.is_live[Block::ENTRY] = true;
    for block in f.blocks.keys() {
        if pass.is_live[block] || f.cfg.is_irreducible(block) {
            pass.visit(f, block);
        }
    }
    // Only a phi can name what comes after it.
    for block in f.blocks.keys().filter(|_| pass.has_changed) {
        f.phis(block).into_iter().for_each(|(phi, ..)| f.resolve_operands(phi));
    }
    if pass.jumps.values().any(Option::is_some) {
        f.update_cfg();
    }
    pass.has_changed
}

impl Simplifier {
    fn visit(&mut self, f: &mut Function<'_>, block: Block) {
        self.is_live[block] = true;
        if let Some(before) = f.cfg.only_predecessor(block)
            && let Op::CondBr { condition, targets } = f[f.terminator(before)].op
            && let Some(condition) = condition.as_inst()
            && self.decision(f, condition.into(), block).is_none()
        {
            self.decided[condition] = Some((block, targets[0] == block));
        }
        let mut insts = std::mem::take(&mut f.blocks[block]);
        insts.retain(|&inst| {
            f.resolve_operands(inst);
            let is_kept = self.simplify(f, inst, block);
            self.has_changed |= !is_kept;
            is_kept
        });
        f.blocks[block] = insts;
        f.successors(block).iter().for_each(|&successor| self.is_live[successor] = true);
    }

    /// Whether the instruction stays.
    fn simplify(&mut self, f: &mut Function<'_>, inst: Inst, block: Block) -> bool {
        let before = f[inst].op;
        let equal = match before {
            Op::CondBr { .. } | Op::Switch { .. } => {
                self.simplify_branch(f, inst, block);
                None
            }
            Op::Store { value, access, .. } => return !(f.is_undefined(value) && f.is_plain(inst, access)),
            Op::Call { .. } if f.intrinsic(inst) == Some(Known::Hint) => return false,
            Op::Phi { .. } => self.only_input(f, inst, block),
            Op::Select { condition, if_true, if_false } if let Some(holds) = self.decision(f, condition, block) => {
                Some(if holds { if_true } else { if_false })
            }
            _ => f.fold(inst),
        };
        self.has_changed |= f[inst].op != before;
        let equal = equal.or_else(|| self.number(f, inst, block));
        equal.map(|value| f.replace(inst, value)).is_none()
    }

    fn decision(&self, f: &Function<'_>, condition: Value, block: Block) -> Option<bool> {
        let Some(condition) = condition.as_inst() else { return f.unsigned(condition).map(|bit| bit == 1) };
        self.decided[condition].filter(|&(from, _)| f.cfg.dominates(from, block)).map(|(_, holds)| holds)
    }

    fn simplify_branch(&mut self, f: &mut Function<'_>, inst: Inst, block: Block) {
        let target = match f[inst].op {
            Op::CondBr { condition, targets: [yes, no] } => {
                let (condition, targets) = f.negated(condition).map_or((condition, [yes, no]), |it| (it, [no, yes]));
                f[inst].op = Op::CondBr { condition, targets };
                let holds = self.decision(f, condition, block).or((yes == no).then_some(true));
                holds.map(|holds| targets[usize::from(!holds)])
            }
            Op::Switch { value, cases, targets } => {
                let targets = &f.code[targets];
                let case = || f.code[cases].iter().position(|&case| case == value).map_or(0, |case| case + 1);
                let is_one_way = targets.iter().all(|&target| target == targets[0]);
                (is_one_way || f.unsigned(value).is_some()).then(|| targets[case()])
            }
            _ => None,
        };
        if let Some(target) = target {
            (f[inst].op, self.jumps[block]) = (Op::Br { target }, Some(target));
        }
    }

    /// The one value that reaches a phi over edges that may be taken.
    fn only_input(&self, f: &mut Function<'_>, phi: Inst, block: Block) -> Option<Value> {
        let Op::Phi { values, blocks } = f[phi].op else { return None };
        let may_be_taken =
            |from: Block| from >= block || self.is_live[from] && self.jumps[from].is_none_or(|to| to == block);
        // An irreducible cycle may now be entered only from later blocks, whose values are not settled yet.
        f.code[blocks].iter().find(|&&from| from < block && may_be_taken(from))?;
        let entries = f.code[values].iter().zip(&f.code[blocks]);
        let inputs = entries.filter(|&(&value, &from)| value != phi.into() && may_be_taken(from)).map(|entry| *entry.0);
        let Some(first) = inputs.clone().find(|&value| !f.is_undefined(value)) else {
            return Some(f.intern(f[phi].ty, Constant::Undef));
        };
        // A constant is there on every path, so it can stand for `undef` too.
        let agrees = |value: Value| value == first || first.as_const().is_some() && f.is_undefined(value);
        inputs.clone().all(agrees).then_some(first)
    }

    /// An earlier operation that gives the same, if one dominates. Otherwise `inst` is remembered.
    fn number(&mut self, f: &mut Function<'_>, inst: Inst, block: Block) -> Option<Value> {
        if f.effect(inst) != Effect::Pure || f[inst].ty == Type::VOID {
            return None;
        }
        let (own, mut hasher) = (key(f, inst, block), FxHasher::default());
        own.hash(&mut hasher);
        let hash = hasher.finish();
        match self.numbered.find_mut(hash, |&(same, other, home)| same == hash && key(f, other, home) == own) {
            Some(&mut (_, earlier, home)) if f.cfg.dominates(home, block) => {
                let flags = f[inst].flags;
                f[earlier].flags &= flags;
                return Some(earlier.into());
            }
            // Blocks come in a preorder of the dominator tree, so no later block can use the earlier one either.
            Some(entry) => *entry = (hash, inst, block),
            None => drop(self.numbered.insert_unique(hash, (hash, inst, block), |entry| entry.0)),
        }
        None
    }
}

fn key(f: &Function<'_>, inst: Inst, block: Block) -> Key {
    let (op, mut key) = (f[inst].op, Key::new());
    let (kind, detail) = match op {
        Op::Binary { op, .. } => (0, op as u32),
        Op::Cast { op, .. } => (1, op as u32),
        Op::ICmp { predicate, .. } => (2, predicate as u32),
        Op::FCmp { predicate, .. } => (3, predicate as u32),
        Op::Gep { source, .. } => (4, source.as_u32()),
        Op::Call { attributes, .. } => (5, attributes.as_u32()),
        Op::Phi { .. } => (6, block.as_u32()),
        Op::FNeg { .. } => (7, 0),
        Op::Freeze { .. } => (8, 0),
        Op::Select { .. } => (9, 0),
        Op::ExtractElement { .. } => (10, 0),
        Op::InsertElement { .. } => (11, 0),
        Op::ShuffleVector { .. } => (12, 0),
        Op::ExtractValue { .. } => (13, 0),
        Op::InsertValue { .. } => (14, 0),
        _ => (15, inst.as_u32()),
    };
    key.extend_from_slice(&[kind, detail, f[inst].ty.as_u32(), f[inst].attachments.as_u32()]);
    f.code.for_each_operand(inst, |operand| key.push(operand.as_u32()));
    match op {
        Op::Binary { op, .. } if is_commutative(op) && key[4] > key[5] => key.swap(4, 5),
        Op::ShuffleVector { mask: list, .. }
        | Op::ExtractValue { indices: list, .. }
        | Op::InsertValue { indices: list, .. } => {
            key.extend_from_slice(&f.code[list]);
        }
        _ => {}
    }
    key
}
