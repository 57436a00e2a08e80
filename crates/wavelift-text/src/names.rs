//! The references that instructions make: to blocks, stack objects, symbols and constraints.

use std::fmt::{self, Display};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavelift_ir::Module;
use wavelift_lower::global_of;
use wavelift_mir::context::{Frame, Slot, SlotKind};
use wavelift_mir::{Block, Symbol};

use crate::cursor::{Cursor, Result, is_plain_name, quoted};

/// How one function's references are written.
pub(crate) struct Namer<'a> {
    module: &'a Module,
    /// Each object's number in its own list, and whether that is `fixedStack`.
    slots: SecondaryMap<Slot, (u32, bool)>,
}

impl<'a> Namer<'a> {
    /// Both lists are numbered from zero without gaps, so that LLVM's own numbering on reading them is the same.
    pub fn new(module: &'a Module, frame: &Frame) -> Self {
        let mut slots = SecondaryMap::new();
        let mut counts = [0; 2];
        for (slot, data) in &frame.slots {
            let is_fixed = data.kind == SlotKind::Argument;
            slots[slot] = (counts[usize::from(is_fixed)], is_fixed);
            counts[usize::from(is_fixed)] += 1;
        }
        Self { module, slots }
    }

    pub fn slot(&self, slot: Slot) -> impl Display {
        let (number, is_fixed) = self.slots[slot];
        fmt::from_fn(move |f| write!(f, "%{}stack.{number}", if is_fixed { "fixed-" } else { "" }))
    }

    pub fn symbol(&self, symbol: Symbol) -> impl Display {
        let name = &*self.module[global_of(symbol)].name;
        fmt::from_fn(move |f| if is_plain_name(name) { write!(f, "@{name}") } else { write!(f, "@{}", quoted(name)) })
    }
}

pub(crate) fn block_name(block: Block) -> impl Display {
    fmt::from_fn(move |f| write!(f, "%bb.{}", block.0))
}

/// What one function's references mean.
pub(crate) struct Scope<'a> {
    pub symbols: &'a FxHashMap<&'a str, Symbol>,
    pub blocks: FxHashMap<u32, Block>,
    /// By number, and whether in `fixedStack`.
    pub slots: FxHashMap<(u32, bool), Slot>,
    /// How many instructions the IR function has.
    pub origins: usize,
}

/// The number in `prefix.N` or `prefix.N.name`.
pub(crate) fn numbered(word: &str, prefix: &str) -> Option<u32> {
    word.strip_prefix(prefix)?.split('.').next()?.parse().ok()
}

/// Reads `@name` or `@"name"`.
pub(crate) fn symbol_name(cursor: &mut Cursor) -> Result<String> {
    cursor.expect("@")?;
    if cursor.sees("\"") { cursor.string() } else { Ok(cursor.word().to_owned()) }
}

impl Scope<'_> {
    pub fn block(&self, cursor: &mut Cursor) -> Result<Block> {
        let start = *cursor;
        match cursor.eat("%").then(|| numbered(cursor.word(), "bb.")).flatten() {
            Some(number) => match self.blocks.get(&number) {
                Some(&block) => Ok(block),
                None => start.fail(format_args!("use of undefined machine basic block #{number}")),
            },
            None => start.fail("expected a block, such as %bb.1"),
        }
    }

    pub fn slot(&self, cursor: &mut Cursor) -> Result<Slot> {
        let start = *cursor;
        let word = if cursor.eat("%") { cursor.word() } else { "" };
        let key = numbered(word, "stack.").map(|n| (n, false)).or(numbered(word, "fixed-stack.").map(|n| (n, true)));
        match key.map(|key| self.slots.get(&key)) {
            Some(Some(&slot)) => Ok(slot),
            Some(None) => start.fail(format_args!("use of undefined stack object '%{word}'")),
            None => start.fail("expected a stack object, such as %stack.0"),
        }
    }

    pub fn symbol(&self, cursor: &mut Cursor) -> Result<Symbol> {
        let start = *cursor;
        let name = symbol_name(cursor)?;
        match self.symbols.get(&*name) {
            Some(&symbol) => Ok(symbol),
            None => start.fail(format_args!("use of undefined global value '@{name}'")),
        }
    }
}
