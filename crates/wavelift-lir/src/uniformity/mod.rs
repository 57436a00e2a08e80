//! Finds which values are the same in all active lanes, and which of those the scalar unit computes.
//!
//! Needs: a normalized function. Guarantees: a parameter of a masked block is divergent, and so is any use of a value
//! after a loop that lanes leave at different times; [`isolate_loop_results`] makes the latter explicit. Cost: one
//! sweep, and a bounded number more of each outermost loop.
//!
//! Every value starts as scalar, and only ever rises. Lanes come to differ in three ways:
//!
//! ```text
//! %x = add %lane_id, 1            by data: an operand differs
//!
//! branch %x == 0, b1, b2          by path: 1 and 2 are uniform, but lanes that meet in b3 bring different ones
//! b1: jump b3(1)
//! b2: jump b3(2)
//! b3(%y):
//!
//! loop(%i): ... until %i == %x    by time: all lanes in the loop agree on %i, but each leaves with its own
//! use %i
//! ```
//!
//! The last two need to know where lanes wait, which in turn depends on which branches diverge. So the [`Flow`] is
//! worked out in the same sweep.

mod isolate;

use cranelift_entity::EntityRef;
use wavelift_isa::{Accepts, Bank, Class, Isa, Modifiers, Op as IsaOp, Traits};
use wavelift_mir::context::Constraint;
use wavelift_mir::{AccessFlags, Space};

pub(crate) use self::isolate::isolate_loop_results;
use crate::cfg::Cfg;
use crate::effects::is_dpp;
use crate::flow::Flow;
use crate::{Block, Exit, Flags, Function, Memory, Op, Type, Value};

/// After this many sweeps of a loop nest, all that it carries counts as divergent. Real kernels settle in three.
const MAX_SWEEPS: u32 = 12;

/// How much a value varies, and so where it lives. A boolean is always a lane mask in SGPRs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// In SGPRs. As a boolean, all zeros or all ones.
    Scalar,
    /// The same in all active lanes, but computed by the vector unit.
    Uniform,
    /// Each lane has its own.
    Divergent,
}

/// The [`Level`] of each value of a function.
#[derive(Clone)]
pub struct Uniformity {
    isa: Isa,
    levels: Vec<Level>,
    /// What its divergent branches imply.
    pub flow: Flow,
}

impl std::ops::Index<Value> for Uniformity {
    type Output = Level;

    fn index(&self, value: Value) -> &Level {
        &self.levels[value.index()]
    }
}

impl Uniformity {
    /// Analyses a normalized function.
    pub fn of(function: &Function, cfg: &Cfg) -> Self {
        Self::at_least(function, cfg, vec![Level::Scalar; function.insts.len()])
    }

    /// The same, as if each value had one more operand, of the level given for it.
    pub(crate) fn at_least(function: &Function, cfg: &Cfg, levels: Vec<Level>) -> Self {
        let isa = Isa::new(function.context.subtarget);
        let mut this = Self { isa, levels, flow: Flow::new(cfg) };
        let mut first = Block::ENTRY;
        while first.index() < function.blocks.len() {
            // A loop that is met here is an outermost one, since each is stepped over as a whole.
            let last = cfg.blocks[first].in_loop.map_or(first, |nest| cfg.loops[nest].latch);
            this.settle(function, cfg, first, last);
            first = Block(last.0 + 1);
        }
        this
    }

    /// Whether any value has this level.
    pub(crate) fn has(&self, level: Level) -> bool {
        self.levels.contains(&level)
    }

    /// Sweeps over some blocks until nothing changes for an earlier one.
    fn settle(&mut self, function: &Function, cfg: &Cfg, first: Block, last: Block) {
        let blocks = || (first.0..=last.0).map(Block);
        for sweep in 1.. {
            if sweep == MAX_SWEEPS {
                blocks().for_each(|block| self.make_params_divergent(function, block));
            }
            let mut changed = false;
            for block in blocks() {
                changed |= self.visit(function, cfg, block, sweep > 1);
            }
            if !changed {
                return;
            }
        }
    }

    fn make_params_divergent(&mut self, function: &Function, block: Block) {
        function.blocks[block].params.iter().for_each(|param| self.levels[param.index()] = Level::Divergent);
    }

    /// Gives a level to a value that was made after the analysis, from those of its operands.
    pub(crate) fn add(&mut self, function: &Function, cfg: &Cfg, value: Value) {
        self.levels.resize(function.insts.len(), Level::Scalar);
        self.levels[value.index()] = self.evaluate(function, cfg, value);
    }

    /// Returns whether an earlier block must be visited again.
    fn visit(&mut self, function: &Function, cfg: &Cfg, block: Block, is_again: bool) -> bool {
        let data = &function.blocks[block];
        if self.flow.blocks[block].masked {
            self.make_params_divergent(function, block);
        }
        for &value in &data.insts {
            if !(is_again && self[value] == Level::Divergent) {
                self.levels[value.index()] = self.evaluate(function, cfg, value);
            }
        }
        if let Exit::Branch(condition, _) = data.exit {
            self.flow.blocks[block].diverges = self.seen_from(function, cfg, block, condition) == Level::Divergent;
        }
        let mut changed = false;
        for edge in data.exit.edges() {
            for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                let level = self.seen_from(function, cfg, block, arg);
                if level > self[param] {
                    self.levels[param.index()] = level;
                    changed |= edge.target <= block;
                }
            }
            changed |= edge.target > block && self.flow.add_edge(cfg, block, edge.target);
        }
        changed
    }

    /// The level of a value for a user in `block`.
    #[inline]
    fn seen_from(&self, function: &Function, cfg: &Cfg, block: Block, value: Value) -> Level {
        if self.escapes(function, cfg, block, value) { Level::Divergent } else { self[value] }
    }

    /// Whether `block` is after a divergent loop that defines `value`, and does not keep it for each lane yet.
    #[inline]
    fn escapes(&self, function: &Function, cfg: &Cfg, block: Block, value: Value) -> bool {
        self.flow.has_divergent_loop
            && function[value].block != block
            && !function[value].is(Op::PerLane)
            && self.flow.leaves_divergent_loop(cfg, function[value].block, block)
    }

    /// The highest level among the operands of an instruction, and the one that it has so far.
    #[inline(always)]
    fn inherited(&self, function: &Function, cfg: &Cfg, value: Value) -> Level {
        let (block, operands) = (function[value].block, function.operands(value));
        let highest = match *operands {
            [left, right] => self[value].max(self[left]).max(self[right]),
            _ => operands.iter().fold(self[value], |level, &operand| level.max(self[operand])),
        };
        let may_rise = highest != Level::Divergent && self.flow.has_divergent_loop;
        let escapes = |&operand: &Value| self.escapes(function, cfg, block, operand);
        if may_rise && operands.iter().any(escapes) { Level::Divergent } else { highest }
    }

    /// The level of an instruction's result.
    #[inline(always)]
    fn evaluate(&self, function: &Function, cfg: &Cfg, value: Value) -> Level {
        let inherited = self.inherited(function, cfg, value);
        match function[value].op {
            Op::Collect | Op::Extract(_) | Op::Compare(_) | Op::Select => inherited,
            op if op.is_arithmetic() => inherited,
            _ => self.by_operation(function, value, inherited),
        }
    }

    #[inline(never)]
    fn by_operation(&self, function: &Function, value: Value, inherited: Level) -> Level {
        let (inst, operands) = (&function[value], function.operands(value));
        // A boolean that arrives in SGPRs is a lane mask.
        let of_bank =
            |bank| if bank == Bank::Scalar && inst.ty != Type::BOOL { Level::Scalar } else { Level::Divergent };
        match inst.op {
            Op::Input(reg) => of_bank(reg.bank()),
            Op::Ballot | Op::FirstLane => Level::Scalar,
            Op::PerLane | Op::InverseBallot | Op::Addressed(..) | Op::Call(_) | Op::Assembly(_) => Level::Divergent,
            Op::Pick | Op::Put => inherited.max(Level::Uniform),
            Op::Result(index) => match function[operands[0]].op {
                Op::Call(id) | Op::Assembly(id) => {
                    of_bank(bank_of(function.context.constraints[id].defs[usize::from(index)]))
                }
                _ => inherited,
            },
            Op::Load(memory) if inherited == Level::Scalar && is_scalar_load(function, memory, inst.flags) => inherited,
            Op::Load(memory) | Op::LoadPair(memory, _) => match memory.access.space {
                Space::Global | Space::Local => inherited.max(Level::Uniform),
                // One private address names different memory in each lane, and a flat one may be private.
                Space::Flat | Space::Private => Level::Divergent,
            },
            Op::Machine(op, mods) => {
                let (isa, info) = (self.isa, self.isa.info(op));
                let mods = || function.modifiers(op, mods);
                match info.class {
                    Class::Salu | Class::Sopp | Class::Smem => Level::Scalar,
                    Class::Valu if inst.ty != Type::BOOL && info.dst[0].accepts == Accepts::SGPR => Level::Scalar,
                    Class::Valu if inherited == Level::Divergent => inherited,
                    Class::Valu
                        if op.info().is(Traits::CROSSES_LANES | Traits::LANE_INDEX) || is_dpp(mods().control) =>
                    {
                        Level::Divergent
                    }
                    Class::Valu if inherited == Level::Scalar && scalar_twin(isa, op, mods()).is_some() => inherited,
                    Class::Valu if inherited == Level::Scalar && is_funnel_shift(op, mods()) => inherited,
                    // What follows is integer work, which is cheaper on the scalar unit than the move is.
                    Class::Valu if inherited <= Level::Uniform && ends_float_work(op) => Level::Scalar,
                    Class::Valu => inherited.max(Level::Uniform),
                    _ => Level::Divergent,
                }
            }
            _ => inherited,
        }
    }
}

/// The bank that a constraint on a result asks for.
pub fn bank_of(constraint: Constraint) -> Bank {
    match constraint {
        Constraint::Bank(bank) | Constraint::EarlyClobber(bank) => bank,
        Constraint::Fixed(reg) => reg.bank(),
        Constraint::Tied(_) | Constraint::Immediate(_) => Bank::Scalar,
    }
}

/// The scalar operation that gives the same result from the same operands.
pub fn scalar_twin(isa: Isa, op: IsaOp, mods: Modifiers) -> Option<IsaOp> {
    op.scalar_twin().filter(|&twin| isa.has(twin) && mods.are_default())
}

/// Whether it shifts two dwords as one, which the scalar unit does with a shift of 64 bits.
pub fn is_funnel_shift(op: IsaOp, mods: Modifiers) -> bool {
    op == IsaOp::V_ALIGNBIT_B32 && mods.are_default()
}

fn ends_float_work(op: IsaOp) -> bool {
    matches!(op, IsaOp::V_CVT_U32_F32 | IsaOp::V_CVT_I32_F32)
}

/// Whether a load from a scalar address may go through the scalar cache, which vector stores do not update.
pub fn is_scalar_load(function: &Function, memory: Memory, flags: Flags) -> bool {
    let has_size = memory.align_log2 >= 2
        || 1 << memory.align_log2 >= memory.bytes
            && Isa::new(function.context.subtarget).has(wavelift_isa::Op::S_LOAD_U8);
    memory.access.space == Space::Global
        && has_size
        && memory.cache == 0
        && !memory.access.flags.contains(AccessFlags::ORDERED)
        && (memory.access.flags.contains(AccessFlags::INVARIANT) || flags.contains(Flags::UNCLOBBERED))
}
