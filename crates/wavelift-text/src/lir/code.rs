//! Reads the blocks of one function, in one pass: a value is defined on an earlier line than any that uses it.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use wavelift_isa::Modifiers;
use wavelift_lir::uniformity::Level;
use wavelift_lir::{Block, Edge, Exit, Facts, Flags, Memory, ModsId, Op, Place, Stage, Transcriber, Type, Unit, Value};
use wavelift_mir::context::{ConstraintsId, Slot};
use wavelift_mir::{Access, Origin};

use super::words::{FLOATS, LEVELS, Names, PLAIN_OPS, PREDICATES, meaning_of, parse_choice, parse_type};
use crate::cursor::{Cursor, Result};
use crate::generic::{self, flag_named};
use crate::names::Scope;
use crate::registers::Register;

/// How far a function says that it has come.
#[derive(Clone, Copy)]
pub(super) enum Reached {
    Lowered,
    Normalized,
    Analysed,
}

/// Whether a line is `name:` or `name(parameters):`.
pub(super) fn is_label(mut line: Cursor) -> bool {
    !line.word().is_empty() && (line.sees(":") || line.eat("(") && line.sees("%"))
}

/// Reads `(n)`, for a power of two of at most `2^most`.
pub(super) fn alignment_log2(cursor: &mut Cursor, most: u32) -> Result<u8> {
    let start = *cursor;
    match cursor.argument::<u64>()? {
        bytes if bytes.is_power_of_two() && bytes.ilog2() <= most => Ok(bytes.ilog2() as u8),
        _ => start.fail(format_args!("an alignment is a power of two, up to {}", 1_u64 << most)),
    }
}

/// Reads `lines`, of which the first is a label, and verifies the function.
pub(super) fn read(function: Transcriber, scope: &Scope, lines: &[Cursor], reached: Reached) -> Result<(Unit, Names)> {
    let mut reader = Reader {
        function,
        scope,
        blocks: FxHashMap::default(),
        values: FxHashMap::default(),
        names: Names::default(),
        levels: Vec::new(),
        places: FxHashMap::default(),
    };
    let blocks: Vec<&[Cursor]> = lines.chunk_by(|_, &next| !is_label(next)).collect();
    for (index, text) in (0..).zip(&blocks) {
        if reader.blocks.insert(text[0].peek_word(), Block(index)).is_some() {
            return text[0].fail("this block is defined twice");
        }
    }
    (0..).zip(blocks).try_for_each(|(index, text)| reader.block(Block(index), text))?;
    let stage = match reached {
        Reached::Lowered => Stage::Lowered,
        Reached::Normalized => Stage::Normalized,
        Reached::Analysed => Stage::Analysed(reader.levels),
    };
    match Unit::checked(reader.function.finish(), stage) {
        Ok(unit) => Ok((unit, reader.names)),
        Err(fault) => reader.places.get(&fault.place).unwrap_or(&lines[0]).fail(fault.message),
    }
}

struct Reader<'a> {
    function: Transcriber,
    scope: &'a Scope<'a>,
    blocks: FxHashMap<&'a str, Block>,
    values: FxHashMap<&'a str, Value>,
    names: Names,
    levels: Vec<(Value, Level)>,
    /// Where in the text each part is, for the verifier's messages.
    places: FxHashMap<Place, Cursor<'a>>,
}

/// An instruction or parameter that is being read.
struct Draft<'a> {
    start: Cursor<'a>,
    name: Option<&'a str>,
    op: Op,
    ty: Type,
    operands: Vec<Value>,
    mods: Modifiers,
    access: Access,
    flags: Flags,
    facts: Facts,
    level: Option<Level>,
    origin: Origin,
}

impl<'a> Draft<'a> {
    /// Reads `%name` and `: type`, as far as they are there.
    fn start(cursor: &mut Cursor<'a>) -> Result<Self> {
        let start = *cursor;
        let name = cursor.eat("%").then(|| cursor.word());
        if name == Some("") {
            return cursor.fail("expected the name of a value");
        }
        let ty = if name.is_some() && cursor.eat(":") { parse_type(cursor)? } else { Type::VOID };
        let (mods, access, flags, facts) = Default::default();
        Ok(Self {
            start,
            name,
            op: Op::Param,
            ty,
            operands: Vec::new(),
            mods,
            access,
            flags,
            facts,
            level: None,
            origin: Origin::NONE,
        })
    }
}

impl<'a> Reader<'a> {
    fn block(&mut self, block: Block, text: &[Cursor<'a>]) -> Result<()> {
        let mut label = text[0];
        self.places.insert(Place::Block(block), label);
        label.word();
        if label.sees("(") {
            label.list(|cursor| self.param(block, cursor))?;
        }
        label.expect(":")?;
        label.expect_end()?;
        for (index, mut cursor) in text.iter().copied().enumerate().skip(1) {
            let start = cursor;
            let Some(exit) = self.exit(&mut cursor)? else {
                self.inst(block, cursor)?;
                continue;
            };
            cursor.expect_end()?;
            self.places.insert(Place::Exit(block), start);
            self.function.exit(block, exit);
            return text.get(index + 1).map_or(Ok(()), |next| next.fail("this follows the end of its block"));
        }
        text[0].fail("this block does not end in jump, branch, return or unreachable")
    }

    fn param(&mut self, block: Block, cursor: &mut Cursor<'a>) -> Result<()> {
        let mut draft = Draft::start(cursor)?;
        if draft.ty == Type::VOID {
            return draft.start.fail("expected a parameter, such as '%x: b32'");
        }
        while !cursor.sees(",") && !cursor.sees(")") {
            let start = *cursor;
            if !fact(cursor.word(), cursor, &mut draft)? {
                return start.fail("expected ',' or ')'");
            }
        }
        self.define(block, draft)
    }

    fn inst(&mut self, block: Block, mut cursor: Cursor<'a>) -> Result<()> {
        let mut draft = Draft::start(&mut cursor)?;
        if draft.name.is_some() {
            cursor.expect("=")?;
        }
        draft.op = self.operation(&mut cursor)?;
        if let Op::Machine(op, _) = draft.op {
            draft.mods = wavelift_isa::Inst::new(op).mods;
        }
        draft.operands = self.operands(&mut cursor)?;
        cursor.attributes(|name, cursor| self.attribute(name, cursor, &mut draft))?;
        if let Op::Machine(op, id) = &mut draft.op {
            *id = self.function.modifiers_id(*op, draft.mods, draft.access);
        }
        self.define(block, draft)
    }

    fn define(&mut self, block: Block, draft: Draft<'a>) -> Result<()> {
        let value =
            self.function.append(block, draft.op, draft.ty, &draft.operands).or_else(|it| draft.start.fail(it))?;
        self.function.annotate(value, draft.flags, draft.facts, draft.origin);
        self.levels.extend(draft.level.map(|level| (value, level)));
        self.places.insert(Place::Value(value), draft.start);
        let Some(name) = draft.name else { return Ok(()) };
        let Entry::Vacant(vacant) = self.values.entry(name) else {
            return draft.start.fail(format_args!("%{name} is defined twice"));
        };
        self.names.insert(*vacant.insert(value), name);
        Ok(())
    }

    fn operation(&self, cursor: &mut Cursor) -> Result<Op> {
        let start = *cursor;
        let register = |cursor: &mut Cursor| cursor.parenthesized(|cursor| Ok(Register::parse_whole(cursor)?.first));
        let symbol = |cursor: &mut Cursor| cursor.parenthesized(|cursor| self.scope.symbol(cursor));
        Ok(match cursor.word() {
            "input" => Op::Input(register(cursor)?),
            "special" => Op::Special(register(cursor)?),
            "extract" => Op::Extract(cursor.argument()?),
            "result" => Op::Result(cursor.argument()?),
            "sign-extend" => Op::SignExtend(cursor.argument()?),
            "compare" => Op::Compare(parse_choice(cursor, PREDICATES)?),
            "fneg" => Op::FNeg(parse_choice(cursor, FLOATS)?),
            "fabs" => Op::FAbs(parse_choice(cursor, FLOATS)?),
            "load" => Op::Load(memory_of(cursor.argument()?)),
            "store" => Op::Store(memory_of(cursor.argument()?)),
            "load-pair" => two(cursor, Cursor::number).map(|(bytes, far)| Op::LoadPair(memory_of(bytes), far))?,
            "store-pair" => two(cursor, Cursor::number).map(|(bytes, far)| Op::StorePair(memory_of(bytes), far))?,
            "addressed" => two(cursor, generic::parse_op).map(|(op, bytes)| Op::Addressed(op, memory_of(bytes)))?,
            "wait" => Op::Wait(generic::parse_flags(cursor)?),
            "async-wait" => Op::AsyncWait(cursor.argument()?),
            "hint" => Op::Hint(generic::parse_hint(cursor)?),
            "slot-address" => Op::SlotAddress(Slot(cursor.argument()?)),
            "symbol-address" => Op::SymbolAddress(symbol(cursor)?),
            "got-address" => Op::GotAddress(symbol(cursor)?),
            "call" => Op::Call(ConstraintsId(cursor.argument()?)),
            "assembly" => Op::Assembly(ConstraintsId(cursor.argument()?)),
            name => {
                let machine = || wavelift_isa::Op::named(name).map(|op| Op::Machine(op, ModsId::default()));
                let Some(op) = meaning_of(PLAIN_OPS, name).or_else(machine) else {
                    return start.fail(format_args!("unknown operation '{name}'"));
                };
                op
            }
        })
    }

    /// Reads the rest of the attribute `name`, or returns false if the instruction can have none of that name.
    fn attribute(&self, name: &str, cursor: &mut Cursor, draft: &mut Draft) -> Result<bool> {
        if let Some(flag) = flag_named::<Flags>(name) {
            draft.flags |= flag;
            return Ok(true);
        } else if fact(name, cursor, draft)? {
            return Ok(true);
        }
        let memory = match &mut draft.op {
            Op::Load(memory) | Op::Store(memory) | Op::Addressed(_, memory) => memory,
            Op::LoadPair(memory, _) | Op::StorePair(memory, _) => memory,
            _ if name == "origin" => &mut memory_of(0),
            Op::Machine(..) => {
                return Ok(generic::parse_modifier(name, cursor, &mut draft.mods)?
                    || generic::parse_provenance(name, cursor, self.scope, (&mut draft.access, &mut draft.origin))?);
            }
            _ => return Ok(false),
        };
        match name {
            "align" => memory.align_log2 = alignment_log2(cursor, 63)?,
            "cache" => memory.cache = cursor.argument()?,
            _ => return generic::parse_provenance(name, cursor, self.scope, (&mut memory.access, &mut draft.origin)),
        }
        Ok(true)
    }

    fn exit(&mut self, cursor: &mut Cursor) -> Result<Option<Exit>> {
        Ok(Some(if cursor.eat_word("jump") {
            Exit::Jump(self.edge(cursor)?)
        } else if cursor.eat_word("branch") {
            let condition = self.operand(cursor)?;
            let mut side = || cursor.expect(",").and_then(|()| self.edge(cursor));
            Exit::Branch(condition, [side()?, side()?])
        } else if cursor.eat_word("return") {
            Exit::Return(self.operands(cursor)?)
        } else if cursor.eat_word("unreachable") {
            Exit::Unreachable
        } else {
            return Ok(None);
        }))
    }

    fn edge(&mut self, cursor: &mut Cursor) -> Result<Edge> {
        let start = *cursor;
        let Some(&target) = self.blocks.get(cursor.word()) else { return start.fail("there is no such block") };
        let args = if cursor.sees("(") { cursor.list(|cursor| self.operand(cursor))? } else { Vec::new() };
        Ok(Edge { target, args: args.into() })
    }

    /// Reads operands with commas between them, if there are any.
    fn operands(&mut self, cursor: &mut Cursor) -> Result<Vec<Value>> {
        let mut operands = Vec::new();
        let mut has_more = cursor.sees("%")
            || cursor.sees_number()
            || matches!(cursor.peek_word(), "none" | "undef" | "true" | "false");
        while has_more {
            operands.push(self.operand(cursor)?);
            has_more = cursor.eat(",");
        }
        Ok(operands)
    }

    fn operand(&mut self, cursor: &mut Cursor) -> Result<Value> {
        let start = *cursor;
        let suffix = |cursor: &mut Cursor| if cursor.eat(":") { parse_type(cursor) } else { Ok(Type::B32) };
        let (op, ty) = if cursor.sees_number() {
            let (number, ty) = (cursor.number::<i128>()?, suffix(cursor)?);
            let is_integer = ty == Type::B32 || ty == Type::B64;
            if !is_integer || !(-(1 << (ty.bits() - 1))..1 << ty.bits()).contains(&number) {
                return start.fail("a number must fit its type, which is b32 or b64");
            }
            let bits = number as u64 & ty.mask();
            (Op::Const([bits as u32, (bits >> 32) as u32]), ty)
        } else if cursor.eat("%") {
            let name = cursor.word();
            let value = self.values.get(name).copied();
            return value.map_or_else(|| start.fail(format_args!("no earlier line defines %{name}")), Ok);
        } else {
            match cursor.word() {
                "none" => return Ok(Value::NONE),
                "undef" => (Op::Undef, suffix(cursor)?),
                "true" => (Op::Const([1, 0]), Type::BOOL),
                "false" => (Op::Const([0, 0]), Type::BOOL),
                _ => return start.fail("expected a value"),
            }
        };
        Ok(self.function.constant(op, ty))
    }
}

/// Reads the rest of an attribute that any value can have, or returns false if `name` is none.
fn fact(name: &str, cursor: &mut Cursor, draft: &mut Draft) -> Result<bool> {
    match name {
        "bits" => draft.facts.possible = Some(cursor.argument()?),
        "sign-bits" => draft.facts.sign_bits = Some(cursor.argument()?),
        "level" => draft.level = Some(parse_choice(cursor, LEVELS)?),
        _ => return Ok(false),
    }
    Ok(true)
}

/// A flat access of this size, about which nothing else is known.
fn memory_of(bytes: u8) -> Memory {
    Memory { access: Access::default(), bytes, align_log2: 0, cache: 0 }
}

/// Reads `(first, number)`.
fn two<'a, A, B: TryFrom<i128>>(cursor: &mut Cursor<'a>, first: fn(&mut Cursor<'a>) -> Result<A>) -> Result<(A, B)> {
    cursor.parenthesized(|cursor| {
        let first = first(cursor)?;
        cursor.expect(",")?;
        Ok((first, cursor.number()?))
    })
}
