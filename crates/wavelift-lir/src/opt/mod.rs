//! Optimizations of a normalized function.

mod atomics;
mod clobbers;
mod delay;
mod forward;
mod freeze;
mod hoist;
mod indexing;
mod merge;
mod pair;
mod regroup;
mod scalarize;
mod sink;
mod strides;
mod versions;
mod writes;

pub(crate) use atomics::reduce_atomics;
pub(crate) use clobbers::mark_unclobbered_loads;
pub(crate) use forward::forward_loads;
pub(crate) use freeze::resolve_freezes;
pub(crate) use hoist::hoist;
pub(crate) use indexing::expand_indexing;
pub(crate) use merge::merge_accesses;
pub(crate) use pair::{may_pair_floats, pair_floats};
pub(crate) use regroup::regroup;
pub(crate) use scalarize::scalarize;
pub(crate) use sink::sink;
pub(crate) use strides::reduce_strength;
pub(crate) use versions::version_loads;

use cranelift_entity::EntityRef;

use crate::cfg::Cfg;
use crate::rewrite::Replacements;
use crate::uniformity::Uniformity;
use crate::{Block, Builder, Function, Value};

/// Builds new instructions into a function whose uniformity is known, and keeps it known.
pub(crate) struct Editor<'a> {
    builder: Builder,
    cfg: &'a Cfg,
    uniformity: &'a mut Uniformity,
    replacements: Replacements,
    /// How many values have a level.
    analysed: usize,
}

impl<'a> Editor<'a> {
    pub fn new(function: Function, cfg: &'a Cfg, uniformity: &'a mut Uniformity) -> Self {
        let (replacements, analysed) = (Replacements::new(&function), function.insts.len());
        Self { builder: Builder::resume(function), cfg, uniformity, replacements, analysed }
    }

    /// The function, whose uniformity is then out of date if it has new blocks.
    pub fn finish(mut self) -> Function {
        if self.builder.blocks.len() == self.cfg.blocks.len() {
            self.analyse_new_values();
        }
        let mut function = self.builder.finish();
        self.replacements.apply(&mut function);
        function
    }

    /// Empties `block`, so that its instructions can be kept one by one with new ones between them.
    fn reopen(&mut self, block: Block) -> Vec<Value> {
        self.builder.reopen(block)
    }

    #[inline]
    fn keep(&mut self, value: Value) {
        let block = self.builder.current_block();
        self.builder.function.blocks[block].insts.push(value);
    }

    fn replace(&mut self, old: Value, new: Value) {
        let zeros = self.builder.known_zeros(old);
        self.builder.assume_zeros(new, zeros);
        self.replacements.replace(old, new);
    }

    #[inline(never)]
    fn analyse_new_values(&mut self) {
        for index in self.analysed..self.builder.insts.len() {
            self.uniformity.add(&self.builder, self.cfg, Value::new(index));
        }
        self.analysed = self.builder.insts.len();
    }

    #[inline]
    fn is_scalar(&mut self, value: Value) -> bool {
        if value.index() >= self.analysed {
            self.analyse_new_values();
        }
        self.uniformity[value] == crate::uniformity::Level::Scalar
    }
}
