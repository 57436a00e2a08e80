//! Reads IR text, in one pass over its bytes.
//!
//! It accepts the syntax of LLVM 14 to 24, with typed pointers. Every operand is checked against the type written
//! beside it; the remaining rules are the verifier's. Metadata definitions are only located at first, and those that
//! something kept refers to are parsed at the end.

mod attributes;
mod body;
mod constants;
mod cursor;
mod floats;
mod globals;
mod instructions;
mod metadata;
mod names;
mod printed;
mod quad;
mod stretches;
mod symbols;
mod types;

use std::sync::Arc;

use self::cursor::{Cursor, Result};
use crate::error::without_byte_order_mark;
use crate::{Const, Error, Module, Sharing, Type, limits};

struct Parser<'a> {
    cursor: Cursor<'a>,
    file: Arc<str>,
    module: Module,
    nesting: u16,
    named_types: types::NamedTypes<'a>,
    /// The vector constants seen so far, by their text.
    vectors: rustc_hash::FxHashMap<(Type, &'a [u8]), Const>,
    /// The same for struct types. Triton spells out one of hundreds of fields for each field that it reads or writes.
    structs: rustc_hash::FxHashMap<&'a [u8], Type>,
    spellings: printed::Spellings<'a>,
    symbols: symbols::Symbols<'a>,
    groups: attributes::Groups,
    nodes: metadata::Nodes<'a>,
    function: body::FunctionState<'a>,
}

/// Parses a module, which still needs upgrading and verifying.
pub(crate) fn parse(text: &[u8], file: &str, sharing: Sharing) -> Result<Module> {
    if matches!(text, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(Error::in_file(file, "the file is encoded in UTF-16; save it as UTF-8"));
    }
    if text.starts_with(b"\x7fELF") {
        return Err(Error::in_file(file, "this is an ELF file, not LLVM IR"));
    }
    let text = without_byte_order_mark(text);
    let new_parser = || Parser::new(Cursor::new(text, file), file.into());
    let mut parser = new_parser();
    if stretches::starts(text, sharing).is_some_and(|starts| parser.stretches(&starts, sharing.threads).is_none()) {
        // Only a parser that has seen all the text before a fault can describe it.
        parser = new_parser();
    }
    parser.entities_before(text.len())?;
    parser.parse_used_nodes()?;
    parser.apply_attribute_groups();
    parser.resolve_undeclared_symbols()?;
    Ok(parser.module)
}

impl<'a> Parser<'a> {
    fn new(cursor: Cursor<'a>, file: Arc<str>) -> Self {
        Self {
            cursor,
            file,
            module: Module::default(),
            nesting: 0,
            named_types: Default::default(),
            vectors: Default::default(),
            structs: Default::default(),
            spellings: Default::default(),
            symbols: Default::default(),
            groups: Default::default(),
            nodes: metadata::Nodes::new(cursor.text.len()),
            function: Default::default(),
        }
    }

    /// Parses each definition that starts before `end`.
    fn entities_before(&mut self, end: usize) -> Result<()> {
        while self.cursor.offset < end {
            self.top_level_entity()?;
        }
        Ok(())
    }

    fn top_level_entity(&mut self) -> Result<()> {
        match self.cursor.peek() {
            b'!' => return self.metadata_definition(),
            b'@' => return self.variable_or_alias(),
            b'%' => return self.type_definition(),
            // A comdat only matters among several objects, and linkage alone decides there.
            b'$' => {
                self.cursor.name(1)?;
                self.cursor.expect(b'=')?;
                self.cursor.expect_word("comdat")?;
                self.cursor.word();
                return Ok(());
            }
            // An entry of a link-time summary.
            b'^' => {
                self.cursor.name(1)?;
                self.cursor.expect(b'=')?;
                self.cursor.word();
                self.cursor.expect(b':')?;
                self.cursor.word();
                return if self.cursor.peek() == b'(' { self.cursor.skip_brackets() } else { Ok(()) };
            }
            _ => {}
        }
        let start = self.cursor;
        match self.cursor.word() {
            b"define" => self.function(start, true),
            b"declare" => self.function(start, false),
            b"attributes" => self.attribute_group(),
            b"source_filename" => self.cursor.expect(b'=').and_then(|()| self.cursor.raw_string().map(drop)),
            b"target" => self.target(),
            b"module" => {
                self.cursor.expect_word("asm")?;
                // Releases after LLVM 22 write one `module asm`, the processor and features that it was written for,
                // and then a string for each line.
                if self.cursor.peek() == b'(' {
                    self.cursor.skip_brackets()?;
                }
                loop {
                    let line = self.cursor.utf8_string()?;
                    self.module.assembly.extend([&line, "\n"]);
                    if self.cursor.peek() != b'"' {
                        return Ok(());
                    }
                }
            }
            b"uselistorder" | b"uselistorder_bb" => self.skip_use_list_order(),
            _ => Err(start.expected("a definition or a declaration")),
        }
    }

    fn target(&mut self) -> Result<()> {
        let is_triple = self.cursor.eat_word("triple");
        if !is_triple && !self.cursor.eat_word("datalayout") {
            return Err(self.cursor.expected("`triple` or `datalayout`"));
        }
        self.cursor.expect(b'=')?;
        let start = self.cursor.offset;
        let value = self.cursor.utf8_string()?;
        if !is_triple {
            return self.check(start, crate::upgrade::check_data_layout(&value));
        }
        self.check(start, crate::upgrade::check_triple(&value))?;
        self.module.triple = value.into_owned();
        Ok(())
    }

    /// Skips the rest of a `uselistorder` directive, which ends in `, { indices }`.
    fn skip_use_list_order(&mut self) -> Result<()> {
        while !self.cursor.at_end() {
            match self.cursor.peek() {
                b'"' => drop(self.cursor.raw_string()?),
                b'(' | b'[' | b'{' => self.cursor.skip_brackets()?,
                b',' => {
                    self.cursor.advance(1);
                    if self.cursor.peek() == b'{' {
                        return self.cursor.skip_brackets();
                    }
                }
                _ => self.cursor.advance(1),
            }
        }
        Err(self.cursor.expected("a list of indices"))
    }

    /// Parses something that may contain itself, within the nesting limit.
    #[inline]
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting >= limits::NESTING {
            return Err(self.cursor.error(format_args!("this is nested more than {} deep", limits::NESTING)));
        }
        self.nesting += 1;
        let result = parse(self);
        self.nesting -= 1;
        result
    }

    /// Parses comma-separated items up to and including `close`.
    #[inline]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.cursor.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if self.cursor.eat(close) {
                return Ok(());
            }
            if !self.cursor.eat(b',') {
                return Err(self.cursor.expected(&format!("`,` or `{}`", close as char)));
            }
        }
    }

    /// Gives a failed typing rule its position.
    #[inline]
    fn check<T>(&self, offset: usize, checked: crate::typing::Checked<T>) -> Result<T> {
        checked.map_err(|cause| self.cursor.error_at(offset, cause))
    }
}
