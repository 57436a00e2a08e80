//! Attributes and attribute groups. Unknown attributes are skipped with their arguments.

use rustc_hash::FxHashMap;

use super::Parser;
use super::constants::is_value_word;
use super::cursor::Result;
use super::instructions::is_opcode;
use super::stretches::Indices;
use super::types::is_type_word;
use crate::renumber::Renumber;
use crate::{Align, AttrList, AttrSet, Attributes, Global, Inst, MemoryEffects, Op, Type};

/// Where attributes stand, which decides the words that end them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Before a type.
    Result,
    /// Before a value, a name, a comma or a parenthesis.
    Param,
    /// After the parameters of a function, or the arguments of the call that will be this instruction.
    Function(Global, Option<Inst>),
    /// In `attributes #N = { ... }`.
    Group,
}

#[derive(Default)]
pub(super) struct Groups {
    definitions: FxHashMap<u32, AttrSet>,
    /// Each `#N` on a function or on a call in it. Groups are usually defined after their uses.
    uses: Vec<(Global, Option<Inst>, u32)>,
}

impl Groups {
    /// Adds the uses in a stretch of functions.
    pub(super) fn adopt(&mut self, stretch: &Self, indices: &mut Indices) {
        self.uses.extend(stretch.uses.iter().map(|&(function, call, number)| (indices.global(function), call, number)));
    }
}

impl Place {
    fn is_ended_by(self, word: &[u8]) -> bool {
        match self {
            Place::Result => is_type_word(word) || word == b"addrspace",
            Place::Param => is_value_word(word),
            Place::Function(_, Some(_)) => word == b"to" || is_opcode(word),
            Place::Function(_, None) => matches!(
                word,
                b"section"
                    | b"partition"
                    | b"comdat"
                    | b"gc"
                    | b"prefix"
                    | b"prologue"
                    | b"personality"
                    | b"define"
                    | b"declare"
                    | b"attributes"
                    | b"target"
                    | b"source_filename"
                    | b"module"
            ),
            Place::Group => false,
        }
    }
}

impl Parser<'_> {
    #[inline]
    pub(super) fn attribute_set(&mut self, place: Place) -> Result<AttrSet> {
        let first = self.cursor.peek();
        if !matches!(first, b'a'..=b'z' | b'"' | b'#') || place.is_ended_by(self.cursor.peek_word()) {
            return Ok(AttrSet::EMPTY);
        }
        self.nonempty_attribute_set(place)
    }

    fn nonempty_attribute_set(&mut self, place: Place) -> Result<AttrSet> {
        let (mut attributes, mut is_empty) = (Attributes::default(), true);
        loop {
            match (self.cursor.peek(), place) {
                (b'#', Place::Function(function, call)) if self.cursor.peek_at(1).is_ascii_digit() => {
                    self.cursor.offset += 1;
                    self.groups.uses.push((function, call, self.cursor.number()?));
                    continue;
                }
                (b'"', _) if self.string_attribute(&mut attributes)? => {}
                (b'a'..=b'z', _) if self.word_attribute(place, &mut attributes)? => {}
                _ if is_empty => return Ok(AttrSet::EMPTY),
                _ => return Ok(self.module.attributes.intern_set(attributes)),
            }
            is_empty = false;
        }
    }

    /// Notes a `#N` on the call that will be the next instruction.
    pub(super) fn use_group_at_next_call(&mut self, function: Global, number: u32) {
        self.groups.uses.push((function, Some(Inst::from_u32(self.function.body.inst_count() as u32)), number));
    }

    /// Returns false, having consumed nothing, if the string is a label.
    fn string_attribute(&mut self, attributes: &mut Attributes) -> Result<bool> {
        let start = self.cursor;
        let key = self.cursor.utf8_string()?;
        if self.cursor.peek() == b':' {
            self.cursor = start;
            return Ok(false);
        }
        let value = if self.cursor.eat(b'=') { self.cursor.utf8_string()? } else { "".into() };
        attributes.add_input_string(&key, &value);
        Ok(true)
    }

    /// Returns false, having consumed nothing, if the word is not an attribute.
    fn word_attribute(&mut self, place: Place, attributes: &mut Attributes) -> Result<bool> {
        let start = self.cursor;
        let word = start.peek_word();
        if start.peek_at(word.len()) == b':' {
            return Ok(false);
        }
        self.cursor.advance(word.len());
        if attributes.add_word(word, matches!(place, Place::Function(..) | Place::Group)) {
            return Ok(true);
        }
        match word {
            b"align" => attributes.align = Some(self.attribute_align()?),
            b"alignstack" => attributes.stack_align = Some(self.attribute_align()?),
            b"dereferenceable" => attributes.dereferenceable = self.cursor.number_in_parentheses()?,
            b"byval" => attributes.byval = Some(self.type_in_parentheses()?),
            b"byref" => attributes.byref = Some(self.type_in_parentheses()?),
            b"sret" => attributes.sret = Some(self.type_in_parentheses()?),
            b"elementtype" => attributes.element_type = Some(self.type_in_parentheses()?),
            b"range" => self.range(attributes)?,
            b"nofpclass" => attributes.nofpclass = self.float_classes()?,
            b"memory" => attributes.memory &= self.memory_effects()?,
            b"denormal_fpenv" => self.denormal_modes(attributes)?,
            // After a call, an unknown word that starts a line is more likely a misspelled instruction. Before a
            // result type, a word that no type follows is more likely a misspelled type.
            _ if place.is_ended_by(word)
                || (matches!(place, Place::Function(_, Some(_))) && start.starts_line())
                || (place == Place::Result && self.cursor.peek() == b'@') =>
            {
                self.cursor = start;
                return Ok(false);
            }
            _ if self.cursor.peek() == b'(' => self.cursor.skip_brackets()?,
            _ if place == Place::Group && self.cursor.eat(b'=') => drop(self.cursor.word()),
            _ => {}
        }
        Ok(true)
    }

    /// `N`, `=N` or `(N)`.
    fn attribute_align(&mut self) -> Result<Align> {
        let has_parentheses = !self.cursor.eat(b'=') && self.cursor.eat(b'(');
        let align = self.align()?;
        if has_parentheses {
            self.cursor.expect(b')')?;
        }
        Ok(align)
    }

    #[inline]
    pub(super) fn align(&mut self) -> Result<Align> {
        let start = self.cursor.offset;
        let align = Align::from_bytes(self.cursor.number()?);
        align.ok_or_else(|| self.cursor.error_at(start, "an alignment must be a power of two, at most 2^32"))
    }

    fn type_in_parentheses(&mut self) -> Result<Type> {
        self.cursor.expect(b'(')?;
        let ty = self.ty()?;
        self.cursor.expect(b')')?;
        Ok(ty)
    }

    fn range(&mut self, attributes: &mut Attributes) -> Result<()> {
        self.cursor.expect(b'(')?;
        let ty = self.ty()?;
        let low = self.constant(ty)?;
        self.cursor.expect(b',')?;
        attributes.range = Some((low, self.constant(ty)?));
        self.cursor.expect(b')')
    }

    fn float_classes(&mut self) -> Result<u16> {
        self.cursor.expect(b'(')?;
        let mut mask = 0;
        while !self.cursor.eat(b')') {
            let class = self.cursor.keyword(|word| {
                const SINGLE: [&str; 10] =
                    ["snan", "qnan", "ninf", "nnorm", "nsub", "nzero", "pzero", "psub", "pnorm", "pinf"];
                match word {
                    b"all" => Some(0x3ff),
                    b"nan" => Some(0x003),
                    b"inf" => Some(0x204),
                    b"norm" => Some(0x108),
                    b"sub" => Some(0x090),
                    b"zero" => Some(0x060),
                    _ => SINGLE.iter().position(|name| name.as_bytes() == word).map(|bit| 1 << bit),
                }
            });
            mask |= class.map_or_else(|| self.cursor.number::<u16>(), Ok)?;
        }
        Ok(mask & 0x3ff)
    }

    fn memory_effects(&mut self) -> Result<MemoryEffects> {
        // Two bits for each of argument, inaccessible and other memory, as in `MemoryEffects`.
        let (mut arguments, mut inaccessible, mut other) = (0, 0, 0);
        self.cursor.expect(b'(')?;
        self.list(b')', |parser| {
            let cursor = &mut parser.cursor;
            let word = cursor.peek_word();
            let location = (cursor.peek_at(word.len()) == b':').then(|| {
                cursor.advance(word.len() + 1);
                word
            });
            let kinds = [&b"none"[..], b"read", b"write", b"readwrite"];
            let access = cursor.keyword(|word| kinds.iter().position(|&kind| kind == word));
            let access = access.ok_or_else(|| cursor.expected("`none`, `read`, `write` or `readwrite`"))? as u8;
            match location {
                None => (arguments, inaccessible, other) = (access, access, access),
                Some(b"argmem") => arguments = access,
                Some(b"inaccessiblemem") => inaccessible = access,
                Some([b't', b'a', b'r', b'g', b'e', b't', ..]) => {}
                Some(_) => other |= access,
            }
            Ok(())
        })?;
        Ok(MemoryEffects::from_bits_truncate(arguments | inaccessible << 2 | other << 4))
    }

    /// `denormal_fpenv(output|input, float: output|input)`, which replaces two string attributes after LLVM 22.
    fn denormal_modes(&mut self, attributes: &mut Attributes) -> Result<()> {
        self.cursor.expect(b'(')?;
        self.list(b')', |parser| {
            let cursor = &mut parser.cursor;
            let key =
                if cursor.eat_word("float") && cursor.eat(b':') { "denormal-fp-math-f32" } else { "denormal-fp-math" };
            let mode = |cursor: &mut super::Cursor<'_>| {
                let mode = cursor.keyword(|word| match word {
                    b"ieee" => Some("ieee"),
                    b"preservesign" => Some("preserve-sign"),
                    b"positivezero" => Some("positive-zero"),
                    b"dynamic" => Some("dynamic"),
                    _ => None,
                });
                mode.ok_or_else(|| cursor.expected("a denormal mode"))
            };
            let output = mode(cursor)?;
            let input = if cursor.eat(b'|') { mode(cursor)? } else { output };
            attributes.add_string(key, &format!("{output},{input}"));
            Ok(())
        })
    }

    /// What follows `attributes`.
    pub(super) fn attribute_group(&mut self) -> Result<()> {
        self.cursor.expect(b'#')?;
        let number = self.cursor.number()?;
        self.cursor.expect(b'=')?;
        self.cursor.expect(b'{')?;
        let set = self.attribute_set(Place::Group)?;
        let earlier = self.groups.definitions.get(&number).copied().unwrap_or_default();
        let merged = self.merged(earlier, set);
        self.groups.definitions.insert(number, merged);
        self.cursor.expect(b'}')
    }

    fn merged(&mut self, first: AttrSet, second: AttrSet) -> AttrSet {
        if first == AttrSet::EMPTY {
            return second;
        }
        let table = &mut self.module.attributes;
        let mut attributes = table[first].clone();
        attributes.merge(&table[second]);
        table.intern_set(attributes)
    }

    /// Adds each group's attributes where it was named. As in LLVM, a group that is never defined is empty.
    pub(super) fn apply_attribute_groups(&mut self) {
        let mut done: FxHashMap<(AttrList, u32), AttrList> = FxHashMap::default();
        for (function, call, number) in std::mem::take(&mut self.groups.uses) {
            let Some(&group) = self.groups.definitions.get(&number) else { continue };
            let Some(&mut old) = self.attribute_list(function, call) else { continue };
            let new = *done.entry((old, number)).or_insert_with(|| {
                let mut list = self.module.attributes[old].clone();
                list.function = self.merged(list.function, group);
                self.module.attributes.intern_list(list)
            });
            if let Some(list) = self.attribute_list(function, call) {
                *list = new;
            }
        }
    }

    fn attribute_list(&mut self, function: Global, call: Option<Inst>) -> Option<&mut AttrList> {
        let function = self.module[function].function_mut()?;
        let Some(call) = call else { return Some(&mut function.attributes) };
        if let Op::Call { attributes, .. } = &mut function.body.as_mut()?[call].op { Some(attributes) } else { None }
    }
}
