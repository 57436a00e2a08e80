//! Prints one function.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use wavelift_ir::Module;
use wavelift_lir::uniformity::{Level, Uniformity};
use wavelift_lir::{Block, Edge, Exit, Function, Memory, Op, Type, Unit, Value};
use wavelift_mir::context::{Frame, SlotKind};
use wavelift_mir::{Access, Origin};

use super::words::{FLOATS, LEVELS, Names, PLAIN_OPS, PREDICATES, type_name, word_for};
use crate::body;
use crate::cursor::commas;
use crate::generic::{self, flag_names};
use crate::names::Namer;
use crate::registers::Register;

pub(super) fn function(f: &mut Formatter<'_>, module: &Module, unit: &Unit, names: &Names) -> fmt::Result {
    let (function, context) = (unit.function(), &unit.function().context);
    let printer = Printer::new(unit, names, Namer::new(module, &context.frame));
    let kind = if context.is_kernel { "kernel" } else { "function" };
    write!(f, "\n{kind} {}", printer.namer.symbol(context.symbol))?;
    match (unit.cfg(), unit.uniformity()) {
        (_, Some(_)) => f.write_str(" analysed")?,
        (Some(_), None) => f.write_str(" normalized")?,
        (None, None) => {}
    }
    writeln!(f, "{} {{", if function.may_change_mode() { " mode-may-change" } else { "" })?;
    frame(f, &context.frame)?;
    // Every function has constraints for its results, but most of those say nothing.
    if context.constraints.len() > 1 || context.constraints[function.results] != Default::default() {
        body::print_constraints(f, "  ", context, &printer.namer)?;
    }
    printer.order.iter().try_for_each(|&block| printer.block(f, block))?;
    writeln!(f, "}}")
}

fn frame(f: &mut Formatter<'_>, frame: &Frame) -> fmt::Result {
    if frame.outgoing_bytes != 0 {
        writeln!(f, "  outgoing-bytes({})", frame.outgoing_bytes)?;
    }
    if frame.has_dynamic_allocas {
        writeln!(f, "  dynamic-allocas")?;
    }
    if !frame.lane_vgprs.is_empty() {
        writeln!(f, "  lane-vgprs({})", commas(frame.lane_vgprs.iter().map(|&reg| Register::new(reg, 1))))?;
    }
    for (slot, data) in &frame.slots {
        write!(f, "  stack({}) size({}) align({})", slot.0, data.size, data.align)?;
        if data.kind == SlotKind::Argument {
            write!(f, " argument({})", data.offset)?;
        }
        writeln!(f)?;
    }
    Ok(())
}

struct Printer<'a> {
    unit: &'a Unit,
    function: &'a Function,
    names: &'a Names,
    namer: Namer<'a>,
    /// The blocks, with definitions before uses, and the place of each in that order.
    order: Vec<Block>,
    positions: SecondaryMap<Block, usize>,
    /// The levels that a reader will find by itself.
    implied: Option<Uniformity>,
    /// The results of each instruction that are in no block. They are still written, so their types matter.
    unused_results: FxHashMap<Value, Vec<Value>>,
}

impl<'a> Printer<'a> {
    fn new(unit: &'a Unit, names: &'a Names, namer: Namer<'a>) -> Self {
        let function = unit.function();
        let order: Vec<Block> = match unit.cfg() {
            Some(_) => function.blocks.keys().collect(),
            None => wavelift_graph::reverse_postorder(function).into_iter().map(Block::new).collect(),
        };
        let mut positions = SecondaryMap::new();
        order.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
        let implied = unit.uniformity().and(unit.cfg()).map(|cfg| Uniformity::of(function, cfg));
        Self { unit, function, names, namer, order, positions, implied, unused_results: unused_results(function) }
    }

    fn block(&self, f: &mut Formatter<'_>, block: Block) -> fmt::Result {
        let data = &self.function.blocks[block];
        write!(f, "b{}", self.positions[block])?;
        if !data.params.is_empty() {
            let param = |&param: &Value| {
                let (name, ty) = (self.names.of(param), type_name(self.function[param].ty));
                format!("{name}: {ty}{}", self.facts(param))
            };
            write!(f, "({})", commas(data.params.iter().map(param)))?;
        }
        let is_header = self.unit.cfg().is_some_and(|cfg| cfg.loop_headed_by(block).is_some());
        let is_masked = self.unit.uniformity().is_some_and(|it| it.flow.blocks[block].masked);
        let notes = [is_header.then_some("loop"), is_masked.then_some("masked")].into_iter().flatten();
        writeln!(f, ":{}{}", if is_header || is_masked { " ; " } else { "" }, commas(notes))?;
        for &value in &data.insts {
            self.inst(f, value, true)?;
            self.unused_results.get(&value).into_iter().flatten().try_for_each(|&it| self.inst(f, it, false))?;
        }
        match &data.exit {
            Exit::Unreachable => writeln!(f, "  unreachable"),
            Exit::Jump(edge) => writeln!(f, "  jump {}", self.edge(edge)),
            Exit::Branch(condition, [taken, other]) => {
                writeln!(f, "  branch {}, {}, {}", self.operand(*condition), self.edge(taken), self.edge(other))
            }
            Exit::Return(results) => writeln!(f, "  return{}", self.operands(results)),
        }
    }

    fn edge(&self, edge: &Edge) -> impl Display {
        fmt::from_fn(move |f| {
            write!(f, "b{}", self.positions[edge.target])?;
            if edge.args.is_empty() {
                Ok(())
            } else {
                write!(f, "({})", commas(edge.args.iter().map(|&it| self.operand(it))))
            }
        })
    }

    fn inst(&self, f: &mut Formatter<'_>, value: Value, is_placed: bool) -> fmt::Result {
        let inst = &self.function[value];
        match (inst.ty, inst.op) {
            (Type::VOID, Op::Call(_) | Op::Assembly(_)) => write!(f, "  {} = ", self.names.of(value))?,
            (Type::VOID, _) => f.write_str("  ")?,
            (ty, _) => write!(f, "  {}: {} = ", self.names.of(value), type_name(ty))?,
        }
        write!(f, "{}{}", self.operation(inst.op), self.operands(self.function.operands(value)))?;
        match inst.op {
            Op::Machine(op, id) => {
                generic::modifiers(self.function.modifiers(op, id), wavelift_isa::Inst::new(op).mods).fmt(f)?;
                generic::provenance(self.function.stated_access(id), Origin::NONE).fmt(f)?;
            }
            Op::Load(memory) | Op::Store(memory) | Op::Addressed(_, memory) => access(f, memory)?,
            Op::LoadPair(memory, _) | Op::StorePair(memory, _) => access(f, memory)?,
            _ => {}
        }
        flag_names(inst.flags).try_for_each(|name| write!(f, " {name}"))?;
        if is_placed {
            self.facts(value).fmt(f)?;
        }
        generic::provenance(Access::default(), inst.origin).fmt(f)?;
        // A result's level says nothing until it has a use, so none shows its own.
        let shows_level = inst.ty != Type::VOID && !matches!(inst.op, Op::Result(_));
        match self.unit.uniformity().filter(|_| shows_level).map(|levels| levels[value]) {
            None | Some(Level::Scalar) => writeln!(f),
            Some(level) => writeln!(f, " ; {}", word_for(LEVELS, level)),
        }
    }

    /// What earlier passes knew of a value, and its operands no longer show.
    fn facts(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| {
            let facts = self.function.facts(value);
            facts.possible.iter().try_for_each(|bits| write!(f, " bits({bits:#x})"))?;
            facts.sign_bits.iter().try_for_each(|count| write!(f, " sign-bits({count})"))?;
            match (self.unit.uniformity(), &self.implied) {
                (Some(kept), Some(implied)) if kept[value] > implied[value] => {
                    write!(f, " level({})", word_for(LEVELS, kept[value]))
                }
                _ => Ok(()),
            }
        })
    }

    fn operation(&self, op: Op) -> impl Display {
        fmt::from_fn(move |f| match op {
            Op::Input(reg) => write!(f, "input({})", Register::new(reg, 1)),
            Op::Special(reg) => write!(f, "special({})", Register::new(reg, 1)),
            Op::Extract(first) => write!(f, "extract({first})"),
            Op::Result(index) => write!(f, "result({index})"),
            Op::SignExtend(bits) => write!(f, "sign-extend({bits})"),
            Op::Compare(predicate) => write!(f, "compare({})", word_for(PREDICATES, predicate)),
            Op::FNeg(float) => write!(f, "fneg({})", word_for(FLOATS, float)),
            Op::FAbs(float) => write!(f, "fabs({})", word_for(FLOATS, float)),
            Op::Machine(op, _) => f.write_str(op.name()),
            Op::Load(memory) => write!(f, "load({})", memory.bytes),
            Op::Store(memory) => write!(f, "store({})", memory.bytes),
            Op::LoadPair(memory, distance) => write!(f, "load-pair({}, {distance})", memory.bytes),
            Op::StorePair(memory, distance) => write!(f, "store-pair({}, {distance})", memory.bytes),
            Op::Addressed(op, memory) => write!(f, "addressed({}, {})", op.name(), memory.bytes),
            Op::Hint(hint) => write!(f, "hint{}", crate::generic::hint(hint)),
            Op::Wait(kinds) => write!(f, "wait({})", commas(flag_names(kinds))),
            Op::AsyncWait(left) => write!(f, "async-wait({left})"),
            Op::SlotAddress(slot) => write!(f, "slot-address({})", slot.0),
            Op::SymbolAddress(symbol) => write!(f, "symbol-address({})", self.namer.symbol(symbol)),
            Op::GotAddress(symbol) => write!(f, "got-address({})", self.namer.symbol(symbol)),
            Op::Call(id) => write!(f, "call({})", id.0),
            Op::Assembly(id) => write!(f, "assembly({})", id.0),
            plain => f.write_str(word_for(PLAIN_OPS, plain)),
        })
    }

    /// After a space, if there are any.
    fn operands(&self, values: &[Value]) -> impl Display {
        let space = if values.is_empty() { "" } else { " " };
        fmt::from_fn(move |f| write!(f, "{space}{}", commas(values.iter().map(|&value| self.operand(value)))))
    }

    fn operand(&self, value: Value) -> impl Display {
        /// Numbers further from zero than this are more likely to be bits.
        const MOST_DECIMAL: u64 = 9999;
        let inst = &self.function[value];
        fmt::from_fn(move |f| {
            match (self.function.constant(value), inst.ty) {
                (None, Type::VOID) if inst.is(Op::Undef) => return f.write_str("none"),
                (None, _) if inst.is(Op::Undef) => f.write_str("undef")?,
                (None, _) => return self.names.of(value).fmt(f),
                (Some(bit), Type::BOOL) => return write!(f, "{}", bit != 0),
                (Some(bits), ty) => {
                    let signed = if ty == Type::B32 { i64::from(bits as i32) } else { bits as i64 };
                    if signed.unsigned_abs() <= MOST_DECIMAL { write!(f, "{signed}")? } else { write!(f, "{bits:#x}")? }
                }
            }
            if inst.ty == Type::B32 { Ok(()) } else { write!(f, ":{}", type_name(inst.ty)) }
        })
    }
}

fn access(f: &mut Formatter<'_>, memory: Memory) -> fmt::Result {
    write!(f, "{} align({})", generic::provenance(memory.access, Origin::NONE), 1_u64 << memory.align_log2.min(63))?;
    if memory.cache == 0 { Ok(()) } else { write!(f, " cache({})", memory.cache) }
}

fn unused_results(function: &Function) -> FxHashMap<Value, Vec<Value>> {
    let result = |value: Value| match function[value].op {
        Op::Result(index) => Some((function.operands(value)[0], index)),
        _ => None,
    };
    let mut shown: FxHashSet<_> =
        function.blocks.values().flat_map(|it| &it.insts).filter_map(|&it| result(it)).collect();
    let mut unused = FxHashMap::<Value, Vec<Value>>::default();
    for value in function.insts.keys() {
        if let Some((producer, _)) = result(value).filter(|&key| shown.insert(key)) {
            unused.entry(producer).or_default().push(value);
        }
    }
    unused
}
