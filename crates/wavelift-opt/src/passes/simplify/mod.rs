//! Folds instructions and branches, and gives equal pure operations one number.
//!
//! Blocks are visited with definitions before uses, and only along edges that can be taken, so one sweep folds any
//! chain that does not go round a cycle. Where one does, the function is left [unsettled](Function::is_unsettled).
//! Cost: linear.

mod numbering;
mod phis;

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use wavelift_ir::{Block, Inst, Op, Value};

use self::numbering::Numbering;
use crate::function::Function;
use crate::intrinsics::Known;

struct Simplifier {
    numbering: Numbering,
    /// The block of each instruction that has been visited and kept.
    homes: SecondaryMap<Inst, PackedOption<Block>>,
    /// For a branch condition, the latest block that only one of its values leads to, and that value.
    decided: rustc_hash::FxHashMap<Inst, (Block, bool)>,
    is_live: SecondaryMap<Block, bool>,
    /// The one successor of each block whose branch has been folded.
    jumps: SecondaryMap<Block, Option<Block>>,
    /// Those that have taken the place of selects, and are in no block yet.
    new_phis: SecondaryMap<Block, Vec<Inst>>,
    has_changed: bool,
}

pub(crate) fn simplify(f: &mut Function<'_>) -> bool {
    let mut pass = Simplifier {
        numbering: Numbering::with_capacity(f.size()),
        homes: f.table(None.into()),
        decided: Default::default(),
        is_live: SecondaryMap::new(),
        jumps: SecondaryMap::new(),
        new_phis: SecondaryMap::new(),
        has_changed: false,
    };
    f.is_unsettled = false;
    pass.is_live[Block::ENTRY] = true;
    for block in f.blocks.keys() {
        if pass.is_live[block] || f.cfg.is_irreducible(block) {
            pass.visit(f, block);
        }
    }
    for (block, phis) in pass.new_phis.iter_mut() {
        f.blocks[block].splice(..0, phis.drain(..));
    }
    // Only a phi can name what comes after it.
    for block in f.blocks.keys().filter(|_| pass.has_changed) {
        for (phi, ..) in f.phis(block) {
            f.resolve_operands(phi);
            f.is_unsettled |= f.cfg.starts_cycle(block) && pass.only_input(f, phi, block).is_some();
        }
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
            self.decided.insert(condition, (block, targets[0] == block));
        }
        for inst in f.reopen(block) {
            f.resolve_operands(inst);
            if self.simplify(f, inst, block) {
                self.homes[inst] = block.into();
                f.keep(inst);
            } else {
                self.has_changed = true;
            }
        }
        f.successors(block).iter().for_each(|&successor| self.is_live[successor] = true);
    }

    /// Whether the instruction stays.
    fn simplify(&mut self, f: &mut Function<'_>, inst: Inst, block: Block) -> bool {
        let equal = match f[inst].op {
            before @ (Op::CondBr { .. } | Op::Switch { .. }) => {
                self.simplify_branch(f, inst, block);
                self.has_changed |= f[inst].op != before;
                return true;
            }
            Op::Store { value, access, .. } => return !(f.is_undefined(value) && f.is_plain(inst, access)),
            Op::Call { .. } if f.intrinsic(inst) == Some(Known::Hint) => return false,
            Op::Phi { .. } => self.only_input(f, inst, block).or_else(|| phis::unchanging_value(f, inst, block)),
            Op::Select { condition, if_true, if_false } => match self.decision(f, condition, block) {
                Some(holds) => Some(if holds { if_true } else { if_false }),
                None => f.fold(inst, &mut self.has_changed).or_else(|| self.select_as_phi(f, inst)),
            },
            _ => f.fold(inst, &mut self.has_changed),
        };
        let equal = equal.or_else(|| self.numbering.earlier(f, inst, block));
        equal.map(|value| f.replace(inst, value)).is_none()
    }

    fn decision(&self, f: &Function<'_>, condition: Value, block: Block) -> Option<bool> {
        let Some(condition) = condition.as_inst() else { return f.unsigned(condition).map(|bit| bit == 1) };
        self.decided.get(&condition).filter(|&&(from, _)| f.cfg.dominates(from, block)).map(|&(_, holds)| holds)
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
}
