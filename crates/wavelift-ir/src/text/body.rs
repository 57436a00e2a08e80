//! The blocks of a function and the names inside it.

use cranelift_entity::EntityRef;

use super::Parser;
use super::cursor::{Name, Result};
use super::globals::ParamNames;
use super::names::NameTable;
use crate::{Block, Body, Global, Inst, Op, Type, Value, ValueKind};

/// What is known while one body is parsed. The buffers are reused for the next.
#[derive(Default)]
pub(super) struct FunctionState<'a> {
    pub(super) body: Body,
    names: NameTable<'a, Slot>,
    next_number: u32,
    /// The values used before their definition. Until the end, operands name them as arguments past the real ones.
    forwards: Vec<Forward<Value>>,
    /// The instructions that have such an operand.
    pub(super) forward_users: Vec<Inst>,
    /// The labels, in order of first mention. Until the end, that order is what instructions number blocks by.
    labels: Vec<Forward<Block>>,
    /// Where the last search for the end of a body stopped.
    searched: usize,
    pub(super) values: Vec<Value>,
    pub(super) types: Vec<Type>,
    pub(super) blocks: Vec<Block>,
    pub(super) numbers: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
enum Slot {
    #[default]
    Unknown,
    Value(Value, Type),
    Forward(u32, Type),
    Label(u32),
}

struct Forward<T> {
    first_use: u32,
    definition: Option<T>,
}

impl<'a> Parser<'a> {
    /// Parses `{ ... }`.
    pub(super) fn body(&mut self, function: Global, params: &ParamNames<'a>) -> Result<Body> {
        self.cursor.expect(b'{')?;
        self.start_body(function);
        for (index, &(name, offset)) in params.iter().enumerate() {
            self.define_value(name, offset, Value::arg(index as u32), self.function.body.params()[index])?;
        }
        let mut is_in_block = false;
        loop {
            if is_in_block {
                self.printed_instructions(function)?;
            }
            let start = self.cursor.offset;
            let label = match self.cursor.peek() {
                b'%' => None,
                b'}' if !is_in_block && self.function.body.block_count() != 0 => break,
                b'}' => return Err(self.cursor.error("the last block needs a terminator, such as `ret` or `br`")),
                // A debug record.
                b'#' => {
                    self.cursor.name(1)?;
                    self.cursor.skip_brackets()?;
                    continue;
                }
                b'u' if self.cursor.eat_word("uselistorder") => {
                    self.skip_use_list_order()?;
                    continue;
                }
                first if first == b'"' || self.cursor.peek_at(self.cursor.peek_word().len()) == b':' => {
                    let name = self.cursor.name(0)?;
                    self.cursor.expect(b':')?;
                    Some(name)
                }
                _ => None,
            };
            if label.is_some() && is_in_block {
                return Err(self
                    .cursor
                    .error_at(start, "the block before this label needs a terminator, such as `br`"));
            }
            if !is_in_block {
                self.define_label(label, start)?;
            }
            is_in_block = label.is_some() || !self.instruction(function)?;
        }
        self.cursor.advance(1);
        self.finish_body()
    }

    fn start_body(&mut self, function: Global) {
        // Printers end a body with `}` at the start of a line. The distance to it only sizes the tables.
        let state = &mut self.function;
        let mut len = 0;
        if state.searched <= self.cursor.offset {
            let rest = self.cursor.rest();
            let mut braces = memchr::memchr_iter(b'}', rest);
            len = braces.find(|&brace| brace > 0 && rest[brace - 1] == b'\n').unwrap_or(rest.len());
            state.searched = self.cursor.offset + len;
        }
        state.body = Body::new(self.module.types.params(self.module[function].ty));
        state.body.reserve(len / 36);
        state.names.reset(len);
        state.next_number = 0;
    }

    fn finish_body(&mut self) -> Result<Body> {
        let state = &mut self.function;
        let values = state.forwards.iter().filter(|value| value.definition.is_none()).map(|value| value.first_use);
        let labels = state.labels.iter().filter(|label| label.definition.is_none()).map(|label| label.first_use);
        if let Some(offset) = values.chain(labels).min() {
            let name = self.cursor.at(offset as usize).name(1)?;
            return Err(self.cursor.error_at(offset as usize, format_args!("%{name} is not defined in this function")));
        }
        let mut body = std::mem::take(&mut state.body);
        let param_count = body.params().len();
        for user in state.forward_users.drain(..) {
            body.map_operands(user, |value| match value.kind() {
                ValueKind::Arg(index) if index as usize >= param_count => {
                    state.forwards[index as usize - param_count].definition.unwrap_or(value)
                }
                _ => value,
            });
        }
        let defined = |label: Block| state.labels[label.index()].definition.unwrap_or(label);
        for block in body.blocks() {
            body.map_blocks(body.terminator(block), defined);
            for inst in body.block_insts(block) {
                if !matches!(body[inst].op, Op::Phi { .. }) {
                    break;
                }
                body.map_blocks(inst, defined);
            }
        }
        state.forwards.clear();
        state.labels.clear();
        Ok(body)
    }

    /// The name that a definition takes: its own, or the next number.
    #[inline]
    fn defined_name(&mut self, name: Option<Name<'a>>, offset: usize) -> Result<Name<'a>> {
        let next = self.function.next_number;
        let name = name.unwrap_or(Name::Number(next));
        if let Name::Number(number) = name {
            if number < next {
                let message = format_args!("%{number} is out of order: the next free number is %{next}");
                return Err(self.cursor.error_at(offset, message));
            }
            self.function.next_number = number.saturating_add(1);
        }
        Ok(name)
    }

    #[inline(always)]
    pub(super) fn define_value(&mut self, name: Option<Name<'a>>, offset: usize, value: Value, ty: Type) -> Result<()> {
        let name = self.defined_name(name, offset)?;
        match std::mem::replace(self.function.names.entry(name), Slot::Value(value, ty)) {
            Slot::Unknown => Ok(()),
            Slot::Forward(index, used_as) => {
                let forward = &mut self.function.forwards[index as usize];
                forward.definition = Some(value);
                let first_use = forward.first_use as usize;
                if used_as == ty { Ok(()) } else { Err(self.value_mismatch(first_use, name, used_as, ty)) }
            }
            Slot::Value(..) => Err(self.cursor.error_at(offset, format_args!("%{name} is defined twice"))),
            Slot::Label(_) => Err(self.cursor.error_at(offset, format_args!("%{name} is already used as a label"))),
        }
    }

    fn define_label(&mut self, name: Option<Name<'a>>, offset: usize) -> Result<()> {
        let name = self.defined_name(name, offset)?;
        let label = self.label_named(name, offset)?;
        let block = self.function.body.start_block();
        match self.function.labels[label.index()].definition.replace(block) {
            None => Ok(()),
            Some(_) => Err(self.cursor.error_at(offset, format_args!("the label %{name} is defined twice"))),
        }
    }

    /// Parses `%name` as a label.
    pub(super) fn label(&mut self) -> Result<Block> {
        let offset = self.cursor.offset;
        if self.cursor.peek() != b'%' {
            return Err(self.cursor.expected("a label such as `%entry`"));
        }
        let name = self.cursor.name(1)?;
        self.label_named(name, offset)
    }

    pub(super) fn label_named(&mut self, name: Name<'a>, offset: usize) -> Result<Block> {
        let FunctionState { names, labels, .. } = &mut self.function;
        let slot = names.entry(name);
        match *slot {
            Slot::Label(index) => Ok(Block::from_u32(index)),
            Slot::Unknown => {
                *slot = Slot::Label(labels.len() as u32);
                labels.push(Forward { first_use: offset as u32, definition: None });
                Ok(Block::new(labels.len() - 1))
            }
            _ => Err(self.cursor.error_at(offset, format_args!("%{name} is a value, not a label"))),
        }
    }

    /// An operand of type `ty`.
    #[inline(never)]
    pub(super) fn value(&mut self, ty: Type) -> Result<Value> {
        if self.cursor.peek() != b'%' {
            return self.constant(ty).map(Value::from);
        }
        let offset = self.cursor.offset;
        let name = self.cursor.name(1)?;
        self.named_value(name, offset, ty)
    }

    /// The value of type `ty` that is called `name` at `offset`.
    #[inline(always)]
    pub(super) fn named_value(&mut self, name: Name<'a>, offset: usize, ty: Type) -> Result<Value> {
        match *self.function.names.entry(name) {
            Slot::Value(value, actual) if actual == ty => Ok(value),
            slot => self.forward_value(slot, name, offset, ty),
        }
    }

    #[inline(never)]
    fn forward_value(&mut self, slot: Slot, name: Name<'a>, offset: usize, ty: Type) -> Result<Value> {
        let state = &mut self.function;
        let index = match slot {
            Slot::Forward(index, used_as) if used_as == ty => index,
            Slot::Unknown => {
                let index = state.forwards.len() as u32;
                state.forwards.push(Forward { first_use: offset as u32, definition: None });
                *state.names.entry(name) = Slot::Forward(index, ty);
                index
            }
            Slot::Value(_, actual) | Slot::Forward(_, actual) => {
                return Err(self.value_mismatch(offset, name, ty, actual));
            }
            Slot::Label(_) => {
                return Err(self.cursor.error_at(offset, format_args!("%{name} is a label, not a value")));
            }
        };
        let user = Inst::new(state.body.inst_count());
        if state.forward_users.last() != Some(&user) {
            state.forward_users.push(user);
        }
        Ok(Value::arg(state.body.params().len() as u32 + index))
    }

    #[cold]
    fn value_mismatch(&self, offset: usize, name: Name<'_>, used_as: Type, actual: Type) -> crate::Error {
        self.cursor.error_at(offset, self.module.mismatch(&format!("%{name}"), used_as, actual))
    }
}
