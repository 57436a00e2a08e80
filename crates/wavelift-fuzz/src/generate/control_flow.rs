//! Branches, loops and jumps.
//!
//! Nested regions are generated in layout order. Their edges go forward, apart from those of loops. Jumps then break
//! the nesting: to the exit or next round of any enclosing loop, to the end of any enclosing region, and to arbitrary
//! blocks. A backward jump has its own counter that is never reset, so it is taken a bounded number of times.

use super::{Features, Generator, Role};
use crate::program::{Block, DeadEnd, Label, Operand, Operation, Terminator, Ty};

const MAX_DEPTH: u32 = 6;
const MAX_LOOP_DEPTH: usize = 3;

#[derive(Default)]
pub(super) struct State {
    /// The blocks in the order in which they were started.
    layout: Vec<Label>,
    /// Where `continue` and `break` go, for each enclosing loop.
    loops: Vec<[Label; 2]>,
    /// The counter of each enclosing loop.
    counters: Vec<usize>,
    /// The block that ends each enclosing branch.
    joins: Vec<Label>,
    /// The targets of forward jumps that will start at some later point.
    pending: Vec<Label>,
    /// How many enclosing conditions are meant to differ between lanes.
    divergent_depth: u32,
    depth: u32,
    /// How many more regions and jumps may be made.
    budget: u32,
}

impl State {
    pub(super) fn is_divergent(&self) -> bool {
        self.divergent_depth > 0
    }

    pub(super) fn loop_depth(&self) -> usize {
        self.loops.len()
    }
}

impl Generator<'_> {
    /// Generates about `size` regions and jumps, and leaves the last block open.
    pub(super) fn body(&mut self, size: u32) {
        self.flow.budget = size;
        self.statements();
        while self.flow.budget > 0 {
            self.construct();
            self.statements();
        }
        while let Some(label) = self.flow.pending.pop() {
            self.fall_into(label);
            self.statements();
        }
    }

    fn label(&mut self) -> Label {
        self.function.blocks.push(Block { statements: Vec::new(), terminator: Terminator::Return });
        self.function.blocks.len() - 1
    }

    /// Ends the current block and starts `next`.
    fn end_block(&mut self, terminator: Terminator, next: Label) {
        self.function.blocks[self.current].terminator = terminator;
        self.flow.layout.push(next);
        self.current = next;
    }

    fn fall_into(&mut self, next: Label) {
        self.end_block(Terminator::Jump(next), next);
    }

    fn region(&mut self, is_uniform: bool) {
        self.flow.depth += 1;
        self.flow.divergent_depth += u32::from(!is_uniform);
        self.statements();
        for _ in 0..self.pick(&[0, 1, 1, 1, 2, 2, 3]) {
            if self.flow.budget > 0 {
                self.construct();
                self.statements();
            }
        }
        if self.chance(30)
            && let Some(label) = self.flow.pending.pop()
        {
            self.fall_into(label);
            self.statements();
        }
        self.flow.divergent_depth -= u32::from(!is_uniform);
        self.flow.depth -= 1;
    }

    /// A region that only some paths run through.
    fn arm(&mut self, is_uniform: bool) {
        let first = self.roles.len();
        self.region(is_uniform);
        self.stale.push(first..self.roles.len());
    }

    fn construct(&mut self) {
        self.flow.budget -= 1;
        let is_uniform = self.chance(self.style.uniform_branches);
        let max_loops = if self.first_callee == 1 { MAX_LOOP_DEPTH } else { 1 };
        match self.rng.u32(..20) {
            _ if self.flow.depth >= MAX_DEPTH => self.leave(is_uniform),
            0..=4 if self.flow.loops.len() < max_loops => self.counted_loop(is_uniform),
            5 | 6 if self.has(Features::SWITCHES) => self.switch(is_uniform),
            7 | 8 if self.has(Features::IRREDUCIBLE) => self.jump_anywhere(is_uniform),
            9 if self.has(Features::IRREDUCIBLE) => self.tangle(),
            10 if self.has(Features::DEAD_ENDS) => {
                let dead_end = self.pick(
                    &[DeadEnd::Unreachable, DeadEnd::Trap, DeadEnd::EndlessLoop, DeadEnd::Abort]
                        [..3 + usize::from(self.has(Features::CALLS))],
                );
                let (value, next) = (self.varying_operand(Ty::I32, is_uniform), self.label());
                self.end_block(Terminator::Guard { value, dead_end, next }, next);
            }
            11..=13 => self.leave(is_uniform),
            14 | 15 if !self.flow.loops.is_empty() => self.leave(is_uniform),
            17 if self.has(Features::DEPTH) && self.flow.depth < 2 => self.deep_nest(),
            18 if self.has(Features::TILES) => self.guarded_step(is_uniform),
            16 if self.chance(40) => self.guarded_loads(is_uniform),
            _ => self.branch(is_uniform),
        }
    }

    fn condition(&mut self, is_uniform: bool) -> Operand {
        match self.rng.u32(..20) {
            0..=3 => self.varying_operand(Ty::BOOL, is_uniform),
            4 | 5 => {
                let (operation, operands) = self.comparison(Ty::BOOL, is_uniform);
                self.compute(Ty::BOOL, is_uniform, operation, operands)
            }
            // These leave whole waves, half waves and single lanes on one side.
            6..=8 if !is_uniform => {
                let bound = Operand::number(Ty::I32, self.pick(&[0, 1, 5, 31, 32, 33, 63, 64, 200]));
                let predicate = self.pick(&["ult", "ult", "uge", "eq", "ne"]);
                self.compute(
                    Ty::BOOL,
                    false,
                    Operation::Compare(predicate),
                    vec![Operand::Variable(self.work_item), bound],
                )
            }
            9 | 10 => {
                let is_other_uniform = is_uniform || self.rng.bool();
                let operands = vec![self.condition(is_uniform), self.condition(is_other_uniform)];
                let name = self.pick(&["and", "or", "xor"]);
                self.compute(Ty::BOOL, is_uniform, Operation::Binary(name), operands)
            }
            11 if self.chance(20) => self.constant(Ty::BOOL),
            _ => {
                let value = self.selector(is_uniform);
                self.test_bits(value, is_uniform)
            }
        }
    }

    /// An `i32` to decide on. A uniform one is built from what divergent control flow cannot have touched, more often
    /// than not, so that it is uniform in fact.
    fn selector(&mut self, is_uniform: bool) -> Operand {
        if self.chance(40) {
            return self.varying_operand(Ty::I32, is_uniform);
        }
        let seed = self.seed_value(is_uniform);
        match self.flow.counters.last().copied().filter(|_| self.chance(70)) {
            Some(counter) => {
                self.compute(Ty::I32, is_uniform, Operation::Binary("add"), vec![seed, Operand::Variable(counter)])
            }
            None => seed,
        }
    }

    /// Branches to `target` or to `next`, which it then starts.
    fn branch_or_continue(&mut self, is_uniform: bool, target: Label, next: Label) {
        let condition = self.condition(is_uniform);
        let targets = if self.rng.bool() { [target, next] } else { [next, target] };
        self.end_block(Terminator::Branch { condition, targets }, next);
    }

    fn branch(&mut self, is_uniform: bool) {
        let (then, join) = (self.label(), self.label());
        let otherwise = if self.rng.bool() { self.label() } else { join };
        self.flow.joins.push(join);
        // Short-circuit conditions give each side several ways in.
        while self.chance(20) {
            let (target, next, is_uniform) =
                (self.pick(&[then, otherwise]), self.label(), self.chance(self.style.uniform_branches));
            self.branch_or_continue(is_uniform, target, next);
            self.statements();
        }
        self.branch_or_continue(is_uniform, otherwise, then);
        self.arm(is_uniform);
        if otherwise != join {
            let after = if self.chance(12) { self.way_out() } else { Terminator::Jump(join) };
            self.end_block(after, otherwise);
            self.arm(is_uniform);
        }
        self.flow.joins.pop();
        self.fall_into(join);
    }

    /// So many `if`s inside one another that the values of the outer ones are kept out of registers.
    fn deep_nest(&mut self) {
        let first_inside = self.roles.len();
        let levels = self.rng.u128(26..32);
        self.flow.divergent_depth += 1;
        for level in 0..levels {
            let (then, join) = (self.label(), self.label());
            let operands = vec![Operand::Variable(self.work_item), Operand::number(Ty::I32, 1 + 2 * level)];
            let condition = self.compute(Ty::BOOL, false, Operation::Compare("ne"), operands);
            self.end_block(Terminator::Branch { condition, targets: [then, join] }, then);
            self.flow.joins.push(join);
            if level < 3 {
                self.statements();
            }
        }
        self.flow.depth += 2;
        self.region(false);
        self.flow.depth -= 2;
        for level in (0..levels).rev() {
            self.record_path();
            if level < 3 {
                self.statements();
            }
            let join = self.flow.joins.pop().expect("each level has a join");
            self.fall_into(join);
        }
        self.flow.divergent_depth -= 1;
        self.stale.push(first_inside..self.roles.len());
    }

    /// An `if`, and after it a select on the same condition, as in the last steps of a pipelined loop.
    fn guarded_step(&mut self, is_uniform: bool) {
        let (ty, then, join, condition) = (self.any_type(), self.label(), self.label(), self.condition(is_uniform));
        let old = self.operand(ty, false);
        let stepped = self.temporary(ty, false, Operation::Copy, vec![old.clone()]);
        let targets = if self.chance(70) { [then, join] } else { [join, then] };
        self.end_block(Terminator::Branch { condition: condition.clone(), targets }, then);
        self.arm(is_uniform);
        self.assign(stepped, false);
        self.fall_into(join);
        let mut arms = [Operand::Variable(stepped), if self.rng.bool() { old } else { self.operand(ty, false) }];
        self.rng.shuffle(&mut arms);
        let chosen = self.temporary(ty, false, Operation::Select, [condition].into_iter().chain(arms).collect());
        self.observe(chosen);
    }

    /// A row of loads that each have a condition of their own, and a constant in its place where that fails.
    fn guarded_loads(&mut self, is_uniform: bool) {
        let ty = self.storable_type();
        for _ in 0..self.rng.u32(2..6) {
            let (then, join, otherwise) = (self.label(), self.label(), self.constant(ty));
            let loaded = self.temporary(ty, is_uniform, Operation::Copy, vec![otherwise]);
            self.branch_or_continue(is_uniform, join, then);
            let (operation, operands) = self.load(ty, is_uniform);
            self.push(Some(loaded), operation, operands);
            self.fall_into(join);
            self.observe(loaded);
            if self.chance(30) {
                self.statements();
            }
        }
    }

    fn switch(&mut self, is_uniform: bool) {
        let arms: Vec<Label> = (0..self.rng.usize(1..=4)).map(|_| self.label()).collect();
        let join = self.label();
        let mut targets = [&arms[..], &arms[..], &[join]].concat();
        targets.extend(self.flow.loops.last().into_iter().flatten());
        let (selector, span) = (self.selector(is_uniform), self.pick(&[2u128, 4, 8, 8, 16]));
        let mut value = self.compute(
            Ty::I32,
            is_uniform,
            Operation::Binary("and"),
            vec![selector, Operand::number(Ty::I32, span - 1)],
        );
        let default = (span > 8 || !self.has(Features::DEAD_ENDS) || self.chance(70)).then(|| self.pick(&targets));
        let mut keys: Vec<u128> = (0..span).filter(|_| default.is_none() || self.chance(55)).collect();
        if default.is_some() && self.chance(30) {
            let (factor, ty) = (
                self.pick(&[3, 1001, u128::MAX]),
                if self.has(Features::INTEGERS) { Ty::int(self.pick(&[8, 16, 64])) } else { Ty::I32 },
            );
            value = self.compute(ty, is_uniform, Operation::Convert { is_signed: false }, vec![value]);
            value = self.compute(ty, is_uniform, Operation::Binary("mul"), vec![value, Operand::number(ty, factor)]);
            keys.iter_mut().for_each(|key| *key = key.wrapping_mul(factor));
        }
        self.rng.shuffle(&mut keys);
        let cases = keys
            .into_iter()
            .enumerate()
            .map(|(index, key)| (key, arms.get(index).copied().unwrap_or_else(|| self.pick(&targets))));
        let mut terminator = Terminator::Switch { value, cases: cases.collect(), default };
        self.flow.joins.push(join);
        for (index, &arm) in arms.iter().enumerate() {
            self.end_block(terminator, arm);
            self.arm(is_uniform);
            terminator = Terminator::Jump(arms.get(index + 1).copied().filter(|_| self.chance(25)).unwrap_or(join));
        }
        self.flow.joins.pop();
        self.end_block(terminator, join);
    }

    fn counter(&mut self) -> usize {
        self.variable(Ty::I32, Role { is_uniform: true, is_assignable: false })
    }

    fn counted(&mut self, counter: usize, is_uniform: bool, again: Label, exit: Label) -> Terminator {
        let has_condition = self.chance(30);
        let has_uniform_limit = is_uniform || (has_condition && self.rng.bool());
        let limit = match has_uniform_limit && self.rng.bool() {
            true => Operand::number(Ty::I32, self.rng.u128(1..4)),
            false if self.chance(60) => self.seed_value(has_uniform_limit),
            false => self.varying_operand(Ty::I32, has_uniform_limit),
        };
        let condition = if has_condition { self.condition(is_uniform) } else { Operand::number(Ty::BOOL, 1) };
        Terminator::Counted { counter, limit, condition, again, exit, is_inverted: self.rng.bool() }
    }

    /// A loop with its test at the top, where `continue` adds back edges, or at the bottom.
    fn counted_loop(&mut self, is_uniform: bool) {
        let (counter, header, exit) = (self.counter(), self.label(), self.label());
        self.push(Some(counter), Operation::Copy, vec![Operand::number(Ty::I32, 0)]);
        let ring = self.has(Features::TILES).then(|| self.start_ring());
        self.fall_into(header);
        ring.into_iter().for_each(|index| self.advance_ring(index));
        self.flow.counters.push(counter);
        let first_inside = self.roles.len();
        if self.chance(40) {
            self.statements();
            let body = self.label();
            let test = self.counted(counter, is_uniform, body, exit);
            self.end_block(test, body);
            self.flow.loops.push([header, exit]);
            self.region(true);
            self.end_block(Terminator::Jump(header), exit);
        } else {
            let latch = self.label();
            self.flow.loops.push([latch, exit]);
            self.region(true);
            if self.function.blocks.iter().any(|block| block.terminator.targets().contains(&latch)) {
                self.fall_into(latch);
                self.statements();
            }
            let test = self.counted(counter, is_uniform, header, exit);
            self.end_block(test, exit);
        }
        self.flow.loops.pop();
        self.flow.counters.pop();
        // Lanes leave a loop in different rounds, so what was uniform inside it is not uniform here.
        let inside: Vec<_> = (first_inside..self.roles.len())
            .chain([counter])
            .filter(|&variable| self.roles[variable].is_uniform)
            .collect();
        for _ in 0..self.rng.u32(..3) {
            let (escaping, target) = (self.pick(&inside), self.pick(&self.function.results.clone()));
            self.fold_into(target, escaping);
        }
    }

    /// A return, or a jump out of some enclosing loop or branch.
    fn way_out(&mut self) -> Terminator {
        let flow = &self.flow;
        let loops = flow.loops.iter().chain(flow.loops.last()).chain(flow.loops.last());
        let targets: Vec<Label> =
            loops.flat_map(|&[next, exit]| [next, exit, exit]).chain(flow.joins.iter().copied()).collect();
        self.rng.choice(targets).filter(|_| self.chance(85)).map_or(Terminator::Return, Terminator::Jump)
    }

    /// Takes some way out if a condition holds, either straight or through a block of its own.
    fn leave(&mut self, is_uniform: bool) {
        let next = self.label();
        match self.way_out() {
            Terminator::Jump(target) if self.chance(60) => self.branch_or_continue(is_uniform, target, next),
            // Early returns at the top level would leave few lanes for the rest.
            Terminator::Return if self.flow.depth == 0 && self.chance(60) => self.branch(is_uniform),
            way_out => {
                let side = self.label();
                self.branch_or_continue(is_uniform, next, side);
                self.statements();
                self.end_block(way_out, next);
            }
        }
    }

    fn jump_anywhere(&mut self, is_uniform: bool) {
        let next = self.label();
        let recent = self.flow.layout.len().saturating_sub(self.pick(&[3, 6, 100]));
        match self.rng.choice(&self.flow.layout[recent..]).copied().filter(|_| self.rng.bool()) {
            Some(earlier) => {
                let counter = self.counter();
                let test = self.counted(counter, is_uniform, earlier, next);
                self.end_block(test, next);
            }
            None => {
                let later = self.label();
                self.flow.pending.push(later);
                self.branch_or_continue(is_uniform, later, next);
            }
        }
    }

    /// A few blocks with arbitrary edges among them.
    fn tangle(&mut self) {
        let blocks: Vec<Label> = (0..self.rng.usize(3..=7)).map(|_| self.label()).collect();
        // One counter for all back edges makes fewer rounds and more phis.
        let shared_counter = self.rng.bool().then(|| self.counter());
        for index in 0..blocks.len() {
            let (is_uniform, later) = (self.chance(self.style.uniform_branches), self.pick(&blocks[index..]));
            if index > 0 && self.chance(55) {
                let (counter, earlier) =
                    (shared_counter.unwrap_or_else(|| self.counter()), self.pick(&blocks[..index]));
                let exit = if self.chance(75) { blocks[index] } else { later };
                let test = self.counted(counter, is_uniform, earlier, exit);
                self.end_block(test, blocks[index]);
            } else {
                self.branch_or_continue(is_uniform, later, blocks[index]);
            }
            self.statements();
        }
    }
}
