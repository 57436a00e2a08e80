//! Checks the rules of LIR: the types of operations and edges, that definitions dominate uses, and the normalized shape.
//!
//! It checks form, and trusts promises such as flags and known bits. Cost: near-linear.

mod types;

use std::fmt;

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_graph::{Dominators, Predecessors};
use wavelift_mir::{Error, Origin};

pub(crate) use self::types::check_operation;
use crate::cfg::{Cfg, Misplaced};
use crate::uniformity::{Level, Uniformity};
use crate::{Block, Edge, Exit, Function, Op, Type, Value};

/// A broken rule.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    /// Where.
    pub place: Place,
    /// What is wrong there.
    pub message: &'static str,
}

/// A part of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// A block as a whole.
    Block(Block),
    /// An instruction or parameter.
    Value(Value),
    /// The end of a block.
    Exit(Block),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Block(block) => block.fmt(f),
            Self::Value(value) => write!(f, "%{}", value.0),
            Self::Exit(block) => write!(f, "the end of {block}"),
        }
    }
}

impl Fault {
    /// As an error of compiling `function`.
    pub fn into_error(self, function: &Function) -> Error {
        let (origin, what) = match self.place {
            Place::Value(value) => {
                let types: Vec<Type> = function.operands(value).iter().map(|&each| function[each].ty).collect();
                (function[value].origin, format!(", {:?} of {types:?} to {:?}", function[value].op, function[value].ty))
            }
            Place::Block(_) | Place::Exit(_) => (Origin::NONE, String::new()),
        };
        Error { origin, message: format!("invalid LIR at {}{what}: {}", self.place, self.message) }
    }
}

type Check = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> Check {
    if holds { Ok(()) } else { Err(rule) }
}

fn at(place: Place) -> impl Fn(&'static str) -> Fault {
    move |message| Fault { place, message }
}

/// Checks all that needs no uniformity. Returns the function's shape, if it is to be normalized.
pub(crate) fn structure(function: &Function, is_normalized: bool) -> Result<Option<Cfg>, Fault> {
    check_returns(function)?;
    let dominators = Dominators::new(function, &Predecessors::new(function));
    let reachable = || function.blocks.keys().filter(|block| dominators.is_reachable(block.index()));
    let mut checker = Checker { function, dominators: &dominators, definitions: SecondaryMap::new() };
    reachable().try_for_each(|block| checker.note_definitions(block))?;
    reachable().try_for_each(|block| checker.check_block(block))?;
    let cfg = is_normalized.then(|| Cfg::of_arranged(function, &dominators)).transpose();
    cfg.map_err(|misplaced| match misplaced {
        Misplaced::Block(block, message) => Fault { place: Place::Block(block), message },
        Misplaced::Exit(block, message) => Fault { place: Place::Exit(block), message },
    })
}

/// Checks that the shape that passes have `kept` is the one that was `found` in the blocks.
pub(crate) fn same_shape(found: &Cfg, kept: &Cfg) -> Result<(), Fault> {
    let summary = |cfg: &Cfg, block| {
        let shape = cfg.blocks.get(block)?;
        let in_loop = shape.in_loop.map(|each| &cfg.loops[each]).map(|it| (it.header, it.latch, it.depth));
        Some((shape.preds.clone(), shape.parent, shape.region_end, in_loop))
    };
    found.blocks.keys().try_for_each(|block| {
        require(summary(found, block) == summary(kept, block), "its loop or region is out of date")
            .map_err(at(Place::Block(block)))
    })
}

/// Checks what only the scalar unit can do.
pub(crate) fn levels(function: &Function, uniformity: Option<&Uniformity>) -> Result<(), Fault> {
    function.blocks.values().flat_map(|block| &block.insts).try_for_each(|&value| {
        let is_wide_load = matches!(function[value].op, Op::Load(memory) if memory.bytes > 16);
        let fits = !is_wide_load || uniformity.is_some_and(|levels| levels[value] == Level::Scalar);
        require(fits, "a load of over 16 bytes must be known to be scalar").map_err(at(Place::Value(value)))
    })
}

fn check_returns(function: &Function) -> Result<(), Fault> {
    let places = function.context.constraints[function.results].uses.len();
    let mut first: Option<&[Value]> = None;
    for (block, data) in &function.blocks {
        let Exit::Return(results) = &data.exit else { continue };
        let agrees = have_same_types(function, results, first.get_or_insert(results));
        require(results.len() == places, "it does not return one value for each use of constraints(0)")
            .and(types::check_constrained(function, function.results, results))
            .and(require(agrees, "it returns other types than an earlier block does"))
            .map_err(at(Place::Exit(block)))?;
    }
    Ok(())
}

fn have_same_types(function: &Function, left: &[Value], right: &[Value]) -> bool {
    let ty = |&value: &Value| function[value].ty;
    left.iter().map(ty).eq(right.iter().map(ty))
}

struct Checker<'a> {
    function: &'a Function,
    dominators: &'a Dominators,
    /// The block that lists each value, and its place among the parameters and instructions there.
    definitions: SecondaryMap<Value, Option<(Block, usize)>>,
}

impl Checker<'_> {
    fn note_definitions(&mut self, block: Block) -> Result<(), Fault> {
        let data = &self.function.blocks[block];
        require(block != Block::ENTRY || data.params.is_empty(), "the entry block has no parameters")
            .map_err(at(Place::Block(block)))?;
        for (position, &value) in data.params.iter().chain(&data.insts).enumerate() {
            let inst = &self.function[value];
            require(self.definitions[value].replace((block, position)).is_none(), "it is defined twice")
                .and(require(inst.block == block, "it names another block than the one that it is in"))
                .and(require(inst.is(Op::Param) == (position < data.params.len()), "parameters come first"))
                .map_err(at(Place::Value(value)))?;
        }
        Ok(())
    }

    fn check_block(&self, block: Block) -> Result<(), Fault> {
        let (function, data) = (self.function, &self.function.blocks[block]);
        for (position, &value) in data.params.iter().chain(&data.insts).enumerate() {
            let operands = function.operands(value);
            self.check_available(operands, block, position)
                .and_then(|()| check_operation(function, function[value].op, function[value].ty, operands))
                .map_err(at(Place::Value(value)))?;
        }
        self.check_exit(block, &data.exit).map_err(at(Place::Exit(block)))
    }

    fn check_exit(&self, block: Block, exit: &Exit) -> Check {
        self.check_available(exit.operands(), block, usize::MAX)?;
        if let Exit::Branch(condition, _) = *exit {
            require(self.function[condition].ty == Type::BOOL, "a branch needs a boolean")?;
        }
        exit.edges().iter().try_for_each(|Edge { target, args }| {
            require(*target != Block::ENTRY, "no edge leads to the entry block")?;
            let fits = have_same_types(self.function, args, &self.function.blocks[*target].params);
            require(fits, "what it passes does not suit the parameters of its target")?;
            self.check_available(args, block, usize::MAX)
        })
    }

    /// Checks that every path to this `position` of `block` defines `values`.
    fn check_available(&self, values: &[Value], block: Block, position: usize) -> Check {
        let is_available = |&value: &Value| match self.definitions[value] {
            Some((home, earlier)) if home == block => earlier < position,
            Some((home, _)) => self.dominators.dominates(home.index(), block.index()),
            None => matches!(self.function[value].op, Op::Const(_) | Op::Undef),
        };
        require(values.iter().all(is_available), "it uses a value that some path to it does not define")
    }
}
