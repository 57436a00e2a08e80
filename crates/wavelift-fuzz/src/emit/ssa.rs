//! Decides where variables need phis: at every block where one is live, less those whose operands are all the same.

use crate::program::{Function, Label, Operand, Terminator, Variable};

/// Where the value of a variable comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// Its last assignment in this block, or for the entry block possibly its initial value.
    End(Label),
    Phi(Label),
}

pub(super) struct Ssa {
    pub(super) order: Vec<Label>,
    /// Once for each edge.
    pub(super) predecessors: Vec<Vec<Label>>,
    /// For each block, the source of each variable that is live into it.
    at_start: Vec<Vec<Option<Source>>>,
    is_assigned: Vec<Vec<bool>>,
}

impl Ssa {
    /// `redundant_phis` seeds the choice of needless phis to keep.
    pub(super) fn new(function: &Function, redundant_phis: Option<u64>) -> Self {
        let (order, block_count) = (function.reachable_blocks(), function.blocks.len());
        let mut ssa = Self {
            order,
            predecessors: vec![Vec::new(); block_count],
            at_start: vec![vec![None; function.variables.len()]; block_count],
            is_assigned: vec![vec![false; function.variables.len()]; block_count],
        };
        ssa.is_assigned[0].fill(true);
        let mut live_in = Vec::new();
        for &label in &ssa.order {
            let (block, is_assigned) = (&function.blocks[label], &mut ssa.is_assigned[label]);
            block.terminator.targets().into_iter().for_each(|target| ssa.predecessors[target].push(label));
            for statement in &block.statements {
                live_in.extend(
                    variables(&statement.operands).filter(|&used| !is_assigned[used]).map(|used| (label, used)),
                );
                statement.result.iter().for_each(|&result| is_assigned[result] = true);
            }
            let used = terminator_uses(function, &block.terminator);
            live_in.extend(used.into_iter().filter(|&used| !is_assigned[used]).map(|used| (label, used)));
            if let Terminator::Counted { counter, .. } = block.terminator {
                is_assigned[counter] = true;
            }
        }
        while let Some((label, variable)) = live_in.pop() {
            if ssa.at_start[label][variable].replace(Source::Phi(label)).is_none() {
                let through = ssa.predecessors[label].iter().filter(|&&before| !ssa.is_assigned[before][variable]);
                live_in.extend(through.map(|&before| (before, variable)));
            }
        }
        (0..function.variables.len()).for_each(|variable| ssa.remove_trivial_phis(variable, redundant_phis));
        ssa
    }

    fn remove_trivial_phis(&mut self, variable: Variable, redundant_phis: Option<u64>) {
        let is_kept = |label: Label| {
            redundant_phis
                .is_some_and(|seed| fastrand::Rng::with_seed(seed ^ (label << 20 | variable) as u64).u32(..12) == 0)
        };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &label in &self.order {
                if self.at_start[label][variable] != Some(Source::Phi(label)) || is_kept(label) {
                    continue;
                }
                let sources = self.predecessors[label].iter().map(|&before| self.at_end(before, variable));
                let mut others = sources.filter(|&source| source != Source::Phi(label));
                if let Some(first) = others.next()
                    && others.all(|source| source == first)
                {
                    self.at_start[label][variable] = Some(first);
                    has_changed = true;
                }
            }
        }
    }

    /// The source of `variable`, if it is live into `label`.
    pub(super) fn at_start(&self, mut label: Label, variable: Variable) -> Option<Source> {
        loop {
            match self.at_start[label][variable]? {
                Source::Phi(other) if other != label => label = other,
                source => return Some(source),
            }
        }
    }

    /// The source of `variable`, which must be live out of `label`.
    pub(super) fn at_end(&self, label: Label, variable: Variable) -> Source {
        self.at_start(label, variable).filter(|_| !self.is_assigned[label][variable]).unwrap_or(Source::End(label))
    }
}

fn variables<'a>(operands: impl IntoIterator<Item = &'a Operand>) -> impl Iterator<Item = Variable> {
    operands
        .into_iter()
        .filter_map(|operand| if let Operand::Variable(variable) = operand { Some(*variable) } else { None })
}

fn terminator_uses(function: &Function, terminator: &Terminator) -> Vec<Variable> {
    match terminator {
        Terminator::Return => function.results.clone(),
        Terminator::Jump(_) => Vec::new(),
        Terminator::Branch { condition: value, .. }
        | Terminator::Switch { value, .. }
        | Terminator::Guard { value, .. } => variables([value]).collect(),
        Terminator::Counted { counter, limit, condition, .. } => {
            variables([limit, condition]).chain([*counter]).collect()
        }
    }
}
