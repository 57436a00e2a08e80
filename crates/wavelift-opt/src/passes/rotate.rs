//! Moves the test at the top of a loop to its end, and puts a copy of it before the loop.
//!
//! The body then runs at least once, which `hoist` needs, and an iteration takes one branch. Only a short header
//! without convergent operations is copied, and the same blocks form the loop as before. Cost: linear.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Block, Inst, Op, Value};

use super::loop_form::{can_close, close, loops_with_preheaders};
use crate::analysis::effects::Effect;
use crate::analysis::loops::Loop;
use crate::function::{Function, Values};

/// The most instructions of a header, beside its phis.
const MAX_COPIED: usize = 24;

pub(crate) fn rotate(f: &mut Function<'_>) -> bool {
    let mut loops = loops_with_preheaders(f);
    loops.retain(|each| is_worth_rotating(f, each) && can_close(f, each));
    if loops.is_empty() {
        return false;
    }
    close(f, loops.iter_mut());
    let mut tables = Tables::default();
    loops.iter().for_each(|each| tables.rotate(f, each));
    f.update_cfg();
    true
}

fn is_worth_rotating(f: &Function<'_>, each: &Loop) -> bool {
    let header = each.header();
    let copied = &f.blocks[header][f.phis(header).len()..];
    let Op::CondBr { targets, .. } = f[f.terminator(header)].op else { return false };
    let has_one_way_in =
        |body: Block| each.contains(body) && f.cfg.only_predecessor(body).is_some() && !f.has_phis(body);
    each.exiting.first() == Some(&header)
        && matches!(f[f.terminator(each.latch)].op, Op::Br { .. })
        && targets.into_iter().any(has_one_way_in)
        && copied.len() <= MAX_COPIED
        && copied.iter().all(|&inst| !f.is_convergent(inst) && !matches!(f[inst].op, Op::Alloca { .. }))
}

/// Loops share no instruction, so these serve them all.
#[derive(Default)]
struct Tables {
    is_needed_by_test: SecondaryMap<Inst, bool>,
    /// What each value of the header is before the loop, and in its body.
    before: SecondaryMap<Inst, Option<Value>>,
    inside: SecondaryMap<Inst, Option<Value>>,
}

fn translate(table: &SecondaryMap<Inst, Option<Value>>, value: Value) -> Value {
    value.as_inst().and_then(|inst| table[inst]).unwrap_or(value)
}

impl Tables {
    fn rotate(&mut self, f: &mut Function<'_>, each: &Loop) {
        let (header, guard) = (each.header(), each.entering);
        let (Some(exit), Op::CondBr { targets, .. }) = (each.exit, f[f.terminator(header)].op) else { return };
        let body = targets[usize::from(targets[0] == exit)];
        let sunk = self.take_what_only_the_body_needs(f, header, exit);

        f.blocks[guard].pop();
        let mut phis = Vec::new();
        for inst in f.blocks[header].clone() {
            let first = if let Op::Phi { values, .. } = f[inst].op {
                f.code[values][0]
            } else {
                let copy = f.duplicate(inst);
                f.code.map_operands(copy, |operand| translate(&self.before, operand));
                f.blocks[guard].push(copy);
                copy.into()
            };
            self.before[inst] = Some(first);
            if f[inst].ty != wavelift_ir::Type::VOID {
                f.at(inst);
                phis.push(f.create_phi(f[inst].ty, &[first, inst.into()], &[guard, header]));
                self.inside[inst] = phis.last().map(|&phi| phi.into());
            }
        }

        f.blocks[body].splice(..0, sunk);
        let header_phis: Vec<Inst> = f.phis(header).into_iter().map(|(phi, ..)| phi).collect();
        for &user in each.blocks[1..].iter().flat_map(|&block| &f.blocks[block]).chain(&header_phis) {
            f.code.map_operands(user, |operand| translate(&self.inside, operand));
        }
        f.blocks[body].splice(..0, phis);

        for (phi, values, _) in f.phis(exit) {
            let (&from_header, others) = f.code[values].split_first().expect("the header is the first to exit");
            let others = others.iter().map(|&value| translate(&self.inside, value));
            let values: Values =
                [translate(&self.before, from_header), from_header].into_iter().chain(others).collect();
            let blocks = [&[guard], &each.exiting[..]].concat();
            f[phi].op = Op::Phi { values: f.code.add_values(&values), blocks: f.code.add_blocks(&blocks) };
        }
    }

    /// Some front ends advance the counter in the header. A copy of that would become a second counter.
    fn take_what_only_the_body_needs(&mut self, f: &mut Function<'_>, header: Block, exit: Block) -> Vec<Inst> {
        let is_needed = &mut self.is_needed_by_test;
        let results = f.phis(exit).into_iter().filter_map(|(_, values, _)| f.code[values][0].as_inst());
        results.for_each(|inst| is_needed[inst] = true);
        for &inst in f.blocks[header].iter().rev() {
            let is_phi = matches!(f[inst].op, Op::Phi { .. });
            is_needed[inst] |= is_phi || f.effect(inst) != Effect::Pure;
            if is_needed[inst] && !is_phi {
                f.code.for_each_operand(inst, |operand| {
                    operand.as_inst().into_iter().for_each(|it| is_needed[it] = true)
                });
            }
        }
        f.blocks[header].extract_if(.., |inst| !is_needed[*inst]).collect()
    }
}
