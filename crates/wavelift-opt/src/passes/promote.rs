//! Turns allocas that are only loaded and stored whole into SSA values, after Cytron and others.
//!
//! Phis go on the iterated dominance frontier of a variable's stores, unless every block writes it before reading it.
//! Those that turn out unused are left to `dead-code`. The frontiers and the phis can both be quadratic, so they draw on
//! the function's budget, and the variables that it does not reach stay in memory.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_graph::dominance_frontiers;
use wavelift_ir::{Block, Constant, Inst, Op, Type, Value};

use crate::analysis::effects::Effect;
use crate::function::Function;

struct Variable {
    ty: Type,
    is_promoted: bool,
    /// The blocks that store to it.
    writers: Vec<Block>,
    /// Whether some block reads what another has stored.
    crosses_blocks: bool,
    /// Its value where the renaming has got to.
    value: Value,
}

struct Promoter {
    variables: Vec<Variable>,
    numbers: SecondaryMap<Inst, Option<u32>>,
    /// The new phis of each block, with their variables.
    phis: SecondaryMap<Block, Vec<(u32, Inst)>>,
}

pub(crate) fn promote(f: &mut Function<'_>) -> bool {
    let mut pass = Promoter { variables: Vec::new(), numbers: SecondaryMap::new(), phis: SecondaryMap::new() };
    for at in 0..f.blocks[Block::ENTRY].len() {
        let inst = f.blocks[Block::ENTRY][at];
        if let Op::Alloca { allocated: ty, count, .. } = f[inst].op
            && f.unsigned(count) == Some(1)
            && !f.module.types.is_aggregate(ty)
        {
            pass.numbers[inst] = Some(pass.variables.len() as u32);
            let value = f.intern(ty, Constant::Undef);
            pass.variables.push(Variable { ty, is_promoted: true, writers: Vec::new(), crosses_blocks: false, value });
        }
    }
    if pass.variables.is_empty() {
        return false;
    }
    pass.survey(f);
    pass.place_phis(f);
    let has_changed = pass.variables.iter().any(|variable| variable.is_promoted);
    if has_changed {
        pass.rename(f);
    }
    has_changed
}

impl Promoter {
    fn number(&self, pointer: Value) -> Option<usize> {
        self.numbers[pointer.as_inst()?].map(|number| number as usize).filter(|&it| self.variables[it].is_promoted)
    }

    fn survey(&mut self, f: &Function<'_>) {
        for (block, insts) in &f.blocks {
            for &inst in insts {
                f.code.for_each_operand(inst, |operand| {
                    let Some(number) = self.number(operand) else { return };
                    let variable = &mut self.variables[number];
                    let is_written = variable.writers.last() == Some(&block);
                    match (f[inst].op, f.effect(inst)) {
                        (_, Effect::Load(_)) if f[inst].ty == variable.ty => variable.crosses_blocks |= !is_written,
                        (Op::Store { value, .. }, Effect::Store(_))
                            if value != operand && f.type_of(value) == variable.ty =>
                        {
                            variable.writers.extend((!is_written).then_some(block));
                        }
                        _ => variable.is_promoted = false,
                    }
                });
            }
        }
    }

    fn place_phis(&mut self, f: &mut Function<'_>) {
        let mut budget = f.budget.phis;
        let frontiers = dominance_frontiers(&f.cfg.reversed(), |it| f.cfg.parent(Block::new(it)).index(), budget);
        let (mut last_placed, mut joins) = (SecondaryMap::<Block, Option<u32>>::new(), Vec::new());
        for (number, variable) in (0..).zip(&mut self.variables).filter(|(_, it)| it.is_promoted && it.crosses_blocks) {
            let mut pending = std::mem::take(&mut variable.writers);
            // What is written only in the entry block needs no phi.
            pending.retain(|&block| block != Block::ENTRY);
            joins.clear();
            while let Some(block) = pending.pop() {
                let Some(frontier) = frontiers.as_ref().map(|all| &all[block.index()]).filter(|it| it.len() < budget)
                else {
                    variable.is_promoted = false;
                    break;
                };
                budget -= frontier.len();
                let members = frontier.iter().map(|&join| Block::new(join));
                for join in members.filter(|&join| last_placed[join].replace(number) != Some(number)) {
                    budget = budget.saturating_sub(f.cfg.predecessors(join).len());
                    joins.push(join);
                    pending.push(join);
                }
            }
            for &join in joins.iter().filter(|_| variable.is_promoted) {
                let predecessors = f.cfg.predecessors(join).to_vec();
                f.at(f.blocks[join][0]);
                let phi = f.create_phi(variable.ty, &vec![variable.value; predecessors.len()], &predecessors);
                self.phis[join].push((number, phi));
            }
        }
        f.budget.phis = budget;
    }

    fn rename(&mut self, f: &mut Function<'_>) {
        // What each assignment has overwritten, with its block, for all blocks that dominate the current one.
        let mut undo: Vec<(Block, usize, Value)> = Vec::new();
        let mut last_filled_by = SecondaryMap::<Block, Option<Block>>::new();
        for block in f.blocks.keys() {
            while let Some((_, number, value)) = undo.pop_if(|entry| !f.cfg.dominates(entry.0, block)) {
                self.variables[number].value = value;
            }
            let insts = f.reopen(block);
            for &(number, phi) in &self.phis[block] {
                let number = number as usize;
                undo.push((block, number, std::mem::replace(&mut self.variables[number].value, phi.into())));
                f.keep(phi);
            }
            for inst in insts {
                match f[inst].op {
                    Op::Alloca { .. } if self.number(inst.into()).is_some() => {}
                    Op::Load { pointer, .. } if let Some(number) = self.number(pointer) => {
                        f.replace(inst, self.variables[number].value);
                    }
                    Op::Store { pointer, value, .. } if let Some(number) = self.number(pointer) => {
                        undo.push((block, number, std::mem::replace(&mut self.variables[number].value, value)));
                    }
                    _ => f.keep(inst),
                }
            }
            for at in 0..f.successors(block).len() {
                let successor = f.successors(block)[at];
                if self.phis[successor].is_empty() || last_filled_by[successor].replace(block) == Some(block) {
                    continue;
                }
                let entry = f.cfg.entry(block, successor);
                for &(number, phi) in &self.phis[successor] {
                    if let Op::Phi { values, .. } = f[phi].op {
                        f.code[values][entry] = self.variables[number as usize].value;
                    }
                }
            }
        }
        f.apply_replacements();
    }
}
