//! Reads a few lines of assembly that need no object file around them, as inline assembly does.

use std::collections::HashMap;

use wavelift_target::Subtarget;

use super::{Comments, Cursor, Expr, Location, Pending, Scope, Term, Value};
use crate::{Decoded, Error, Inst, Isa};

/// The most bytes that the data directives of one snippet may make.
const MAX_DATA: usize = 1 << 24;

/// Gives a name of its own to each definition of a numbered label, such as `1:`.
#[derive(Default)]
pub struct LocalLabels {
    definitions: HashMap<String, usize>,
}

impl LocalLabels {
    /// The name that the label `name` defines.
    pub fn define(&mut self, name: &str) -> String {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_digit()) {
            return name.to_owned();
        }
        let count = self.definitions.entry(name.to_owned()).or_default();
        *count += 1;
        format!(".L{name} number {count}")
    }

    /// The number of the label that has `name`, if that is one of the names given here.
    pub fn number_in(name: &str) -> Option<&str> {
        Some(name.strip_prefix(".L")?.split_once(" number ")?.0)
    }

    /// The name that `reference` stands for, if it is of the kind `1b` or `1f`.
    pub fn resolve(&self, reference: &str) -> Option<String> {
        let number = reference.strip_suffix(['b', 'f'])?;
        let count = self.definitions.get(number).copied().unwrap_or(0) + usize::from(reference.ends_with('f'));
        (!number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()))
            .then(|| format!(".L{number} number {count}"))
    }
}

struct Snippet {
    isa: Isa,
    insts: Vec<Inst>,
    /// The size of `insts` in bytes.
    size: u64,
    /// The bytes of data directives since the last instruction or label, and where in the text they start.
    data: (Vec<u8>, usize),
    data_budget: usize,
    constants: HashMap<String, i64>,
    local_labels: LocalLabels,
    symbol_numbers: HashMap<String, usize>,
    /// The name of each symbol as written, and its offset once it is defined.
    symbols: Vec<(String, Option<u64>)>,
    /// What is to be filled in: in which instructions, which end at which offset, and where in the text.
    pending: Vec<(Pending, std::ops::Range<usize>, u64, usize)>,
}

impl Scope for Snippet {
    fn term(&mut self, name: &str) -> Result<Term, String> {
        if let Some(&value) = self.constants.get(name) {
            return Ok(Term::Constant(value));
        } else if name == "." {
            self.symbols.push((name.to_owned(), Some(self.size + self.data.0.len() as u64)));
            return Ok(Term::Symbol(self.symbols.len() - 1));
        }
        Ok(Term::Symbol(self.symbol(self.local_labels.resolve(name).unwrap_or_else(|| name.to_owned()), name)))
    }

    fn subtarget(&self) -> Subtarget {
        self.isa.subtarget()
    }
}

impl Isa {
    /// Reads and validates one instruction or dual pair that uses no symbols.
    pub fn parse(self, line: &str) -> Result<Decoded, Error> {
        let mut snippet = Snippet::new(self);
        let parsed = self.parse_in(&mut Cursor::new(&Comments::default().strip(line)), &mut snippet)?;
        match (parsed.pending, snippet.symbols.first()) {
            (Some(_), Some((name, _))) => Err(Error::at(0, format!("'{name}' is not defined"))),
            _ => Ok(parsed.decoded),
        }
    }

    /// Reads and validates lines of instructions, with comments, labels and constant expressions.
    ///
    /// The directives are `.set`, `.equ` and `=`, and `.byte`, `.short`, `.long`, `.quad` and `.fill` where their bytes
    /// are instructions. Branches get their distances as the lines stand, so nothing may be put between them and their
    /// labels. An error's position is an offset in `text`.
    pub fn parse_snippet(self, text: &str) -> Result<Vec<Inst>, Error> {
        let (mut snippet, mut comments, mut start) = (Snippet::new(self), Comments::default(), 0);
        for line in text.split_inclusive('\n') {
            let stripped = comments.strip(line);
            snippet.line(Cursor::new(stripped.trim_end()), start)?;
            start += line.len();
        }
        if comments.is_open() {
            return Err(Error::at(text.len(), "a comment does not end"));
        }
        snippet.decode_data()?;
        snippet.finish()
    }
}

impl Snippet {
    fn new(isa: Isa) -> Self {
        Self {
            isa,
            insts: Vec::new(),
            size: 0,
            data: (Vec::new(), 0),
            data_budget: MAX_DATA,
            constants: HashMap::new(),
            local_labels: LocalLabels::default(),
            symbol_numbers: HashMap::new(),
            symbols: Vec::new(),
            pending: Vec::new(),
        }
    }

    fn symbol(&mut self, key: String, written: &str) -> usize {
        *self.symbol_numbers.entry(key).or_insert_with(|| {
            self.symbols.push((written.to_owned(), None));
            self.symbols.len() - 1
        })
    }

    /// Reads the line that starts at `start` in the text.
    fn line(&mut self, mut cursor: Cursor, start: usize) -> Result<(), Error> {
        let in_text = |error: Error| Error { position: start + error.position, ..error };
        while let (at, Some(name)) = (cursor, cursor.label()) {
            self.decode_data()?;
            let key = self.local_labels.define(&name);
            let symbol = self.symbol(key, &name);
            if self.symbols[symbol].1.replace(self.size).is_some() {
                return Err(in_text(at.error(format!("'{name}' is already defined"))));
            }
        }
        if self.data.0.is_empty() {
            self.data.1 = start + cursor.position();
        }
        if cursor.is_at_end() || self.directive(&mut cursor).map_err(in_text)? {
            return cursor.expect_end().map_err(in_text);
        }
        self.decode_data()?;
        let (position, first) = (start + cursor.position(), self.insts.len());
        let parsed = self.isa.parse_in(&mut cursor, self).map_err(in_text)?;
        self.push(&parsed.decoded);
        self.pending.extend(parsed.pending.map(|pending| (pending, first..self.insts.len(), self.size, position)));
        Ok(())
    }

    fn push(&mut self, decoded: &Decoded) {
        self.insts.extend_from_slice(&decoded.insts());
        self.size += decoded.size as u64;
    }

    fn constant(&mut self, cursor: &mut Cursor) -> Result<i64, Error> {
        Expr::parse_within(cursor, self, i64::MIN, i64::MAX)
    }

    /// Reads a directive or an assignment, if that is what comes next.
    fn directive(&mut self, cursor: &mut Cursor) -> Result<bool, Error> {
        let start = *cursor;
        let word = cursor.word();
        let size = [".byte", ".short", ".long", ".quad"].iter().position(|&name| name == word).map(|log| 1 << log);
        match (word, size) {
            _ if !word.is_empty() && cursor.eat("=") => {
                let value = self.constant(cursor)?;
                self.constants.insert(word.to_owned(), value);
            }
            (".set" | ".equ", _) => {
                let name = cursor.name()?;
                cursor.expect(",")?;
                let value = self.constant(cursor)?;
                self.constants.insert(name.into_owned(), value);
            }
            (".fill", _) => {
                let count = Expr::parse_within(cursor, self, 0, MAX_DATA as i64)?;
                let size = if cursor.eat(",") { Expr::parse_within(cursor, self, 1, 4)? } else { 1 };
                let value = if cursor.eat(",") { self.constant(cursor)? } else { 0 };
                self.add_data(value, size as usize, count as usize).map_err(|message| start.error(message))?;
            }
            (_, Some(size)) => loop {
                let limit = 1_i128 << (8 * size);
                let value =
                    Expr::parse_within(cursor, self, (-limit / 2) as i64, (limit - 1).min(i64::MAX.into()) as i64)?;
                self.add_data(value, size, 1).map_err(|message| start.error(message))?;
                if !cursor.eat(",") {
                    break;
                }
            },
            _ if word.starts_with('.') => {
                return Err(start.error(format!("{word} is not supported in inline assembly")));
            }
            _ => {
                *cursor = start;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn add_data(&mut self, value: i64, size: usize, count: usize) -> Result<(), String> {
        let left = self.data_budget.checked_sub(size * count);
        self.data_budget = left.ok_or_else(|| format!("inline assembly may hold up to {MAX_DATA} bytes of data"))?;
        self.data.0.extend(value.to_le_bytes()[..size].repeat(count));
        Ok(())
    }

    /// Turns the bytes of data directives into the instructions that they are.
    fn decode_data(&mut self) -> Result<(), Error> {
        let (data, position) = (std::mem::take(&mut self.data.0), self.data.1);
        let (mut rest, mut again) = (&data[..], Vec::new());
        while !rest.is_empty() {
            let decoded = self.isa.decode(rest).map_err(|error| Error { position, ..error })?;
            again.clear();
            self.isa.encode(&decoded.insts(), &mut again).map_err(|error| Error { position, ..error })?;
            let changed = || Error::at(position, "the data has bits set that its instruction does not use");
            rest = rest.strip_prefix(&again[..]).ok_or_else(changed)?;
            self.push(&decoded);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<Inst>, Error> {
        for (pending, range, end, position) in &self.pending {
            let fail = |message: String| Error::at(*position, message);
            let (Pending::Literal(expr) | Pending::Branch(expr)) = pending;
            if let Some((name, _)) =
                expr.symbols().map(|symbol| &self.symbols[symbol]).find(|symbol| symbol.1.is_none())
            {
                return Err(fail(format!("'{name}' is not defined within the inline assembly")));
            }
            let value_of = |symbol: usize| {
                let location = self.symbols[symbol].1.map(|offset| Location { section: 0, offset });
                Value { symbol: Some(symbol), location, ..Value::default() }
            };
            let value = expr.evaluate(self.isa.subtarget(), &value_of).map_err(fail)?;
            for inst in &mut self.insts[range.clone()] {
                match pending {
                    Pending::Branch(_) => {
                        let distance = value.branch_distance(Location { section: 0, offset: *end });
                        inst.mods.imm = distance.map_err(fail)?.into();
                    }
                    Pending::Literal(_) => {
                        let literal = value.as_constant().filter(|value| (-(1 << 31)..1 << 32).contains(value));
                        inst.literal =
                            literal.ok_or_else(|| fail("the literal must be a 32-bit constant".into()))? as u32;
                    }
                }
            }
        }
        Ok(self.insts)
    }
}
