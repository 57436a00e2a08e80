//! Phis that have one value, and selects that repeat the choice of a phi.

use wavelift_ir::{Block, Constant, Inst, Op, Value, evaluate};

use super::Simplifier;
use crate::function::Function;

/// How many operations deep the next value of a phi is worked out.
const MAX_EVALUATED_DEPTH: u32 = 4;

impl Simplifier {
    /// The one value that reaches a phi over edges that may be taken.
    pub(super) fn only_input(&self, f: &mut Function<'_>, phi: Inst, block: Block) -> Option<Value> {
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

    /// The phi that does the work of a select, if one of its arms is a phi that joins the sides of a branch on the same
    /// condition, and the other is there before that branch. Triton guards the last steps of a pipelined loop so.
    pub(super) fn select_as_phi(&mut self, f: &mut Function<'_>, select: Inst) -> Option<Value> {
        let Op::Select { condition, if_true, if_false } = f[select].op else { return None };
        let home = |value: Value| self.homes[value.as_inst()?].expand();
        let (phi, join, holds) = [if_true, if_false].into_iter().find_map(|arm| {
            let Op::Phi { .. } = f.op(arm)? else { return None };
            Some((arm, home(arm)?, sides(f, home(arm)?, condition)?))
        })?;
        let on_edge = |value: Value, entry: usize| match f.op(value) {
            Some(Op::Phi { values, .. }) if home(value) == Some(join) => Some(f.code[values][entry]),
            Some(_) => f.cfg.dominates(home(value)?, f.cfg.parent(join)).then_some(value),
            None => Some(value),
        };
        let [first, second] = [0, 1].map(|entry| on_edge(if holds[entry] { if_true } else { if_false }, entry));
        if [first, second] == [0, 1].map(|entry| on_edge(phi, entry)) {
            return Some(phi);
        }
        let (inputs, sources) = ([first?, second?], f.cfg.predecessors(join).to_vec());
        f.at(select);
        let phi = f.create_phi(f[select].ty, &inputs, &sources);
        self.homes[phi] = join.into();
        self.new_phis[join].push(phi);
        Some(phi.into())
    }
}

/// What `condition` is on each of the two edges into `join`, if the branch that they come from tests it.
fn sides(f: &Function<'_>, join: Block, condition: Value) -> Option<[bool; 2]> {
    let &[first, second] = f.cfg.predecessors(join) else { return None };
    let head = f.cfg.parent(join);
    let Op::CondBr { condition: tested, targets } = f[f.terminator(head)].op else { return None };
    if tested != condition || targets[0] == targets[1] || f.cfg.starts_cycle(join) {
        return None;
    }
    let side = |source: Block| {
        let leads_there = |&target: &Block| match source == head {
            true => target == join,
            false => f.cfg.only_predecessor(target).is_some() && f.cfg.dominates(target, source),
        };
        targets.iter().position(leads_there).map(|side| side == 0)
    };
    Some([side(first)?, side(second)?])
}

/// The constant at which a phi of a loop starts, if each iteration that begins with it gives it again, as with the index
/// into a ring of one buffer.
pub(super) fn unchanging_value(f: &Function<'_>, phi: Inst, block: Block) -> Option<Value> {
    let Op::Phi { values, .. } = f[phi].op else { return None };
    let &[start, next] = &f.code[values] else { return None };
    let number = f.unsigned(start).filter(|_| f.cfg.starts_cycle(block) && !f.cfg.is_irreducible(block))?;
    (evaluated(f, next, (phi, number), MAX_EVALUATED_DEPTH)? == number).then_some(start)
}

/// What an integer is if the phi of `assumed` has that number.
fn evaluated(f: &Function<'_>, value: Value, assumed: (Inst, u64), depth: u32) -> Option<u64> {
    let Some(inst) = value.as_inst() else { return f.unsigned(value) };
    if inst == assumed.0 {
        return Some(assumed.1);
    }
    let of = |operand| evaluated(f, operand, assumed, depth.checked_sub(1)?);
    match f[inst].op {
        Op::Binary { op, lhs, rhs } => evaluate::binary(op, of(lhs)?, of(rhs)?, f.bits(f[inst].ty)),
        Op::ICmp { predicate, lhs, rhs } => {
            Some(evaluate::compare(predicate, of(lhs)?, of(rhs)?, f.bits(f.type_of(lhs))).into())
        }
        Op::Select { condition, if_true, if_false } => of(if of(condition)? == 1 { if_true } else { if_false }),
        _ => None,
    }
}
