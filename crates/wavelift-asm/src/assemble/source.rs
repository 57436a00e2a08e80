//! The stream of statements: the file's lines, and those that macros, repetition and conditionals make of them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use wavelift_isa::Error;
use wavelift_isa::syntax::{Comments, Cursor};

use super::Assembler;
use super::error::{Fault, Origin};
use super::macros::{self, Line, Macro};

/// The most that macros and repetitions nest.
const MAX_DEPTH: usize = 100;
/// The most text that they may make in all, with each line and each expansion counted as at least `LINE_COST` bytes.
const MAX_EXPANSION: usize = 1 << 27;
const LINE_COST: usize = 32;

/// A body that is being read.
struct Frame {
    lines: Vec<Line>,
    next: usize,
    /// How many more times it is to be read after this one.
    repeats: usize,
    is_macro: bool,
    /// How many conditionals were open when it began.
    conditionals: usize,
}

struct Conditional {
    origin: Origin,
    is_active: bool,
    /// Whether no later branch may be taken.
    is_decided: bool,
    has_else: bool,
}

pub(super) struct Source<'a> {
    lines: &'a [&'a str],
    /// How many of `lines` have been read.
    read: usize,
    comments: Comments,
    frames: Vec<Frame>,
    conditionals: Vec<Conditional>,
    macros: HashMap<String, Rc<Macro>>,
    /// How many macros have been expanded, for `\@`.
    expansions: usize,
    budget: usize,
}

/// Refuses a file that is not text, at the first byte that shows it.
pub(super) fn check_text(source: &[u8]) -> Result<(), Fault> {
    let invalid = str::from_utf8(source).err().map(|error| error.valid_up_to());
    let Some(at) = source.iter().position(|&byte| byte == 0).into_iter().chain(invalid).min() else { return Ok(()) };
    let mut lines_before = source[..at].split(|&byte| byte == b'\n');
    let origin = Origin::of_line(lines_before.clone().count()).at(lines_before.next_back().map_or(0, <[u8]>::len));
    Err(origin.fault("assembly must be UTF-8 text"))
}

impl<'a> Source<'a> {
    pub fn new(lines: &'a [&'a str]) -> Self {
        Self {
            lines,
            read: 0,
            comments: Comments::default(),
            frames: Vec::new(),
            conditionals: Vec::new(),
            macros: HashMap::new(),
            expansions: 0,
            budget: MAX_EXPANSION,
        }
    }

    /// The next line of the innermost body, or of the file, as it is written.
    pub fn next_line(&mut self) -> Option<(Cow<'a, str>, Origin)> {
        let Some(frame) = self.frames.last_mut() else {
            let line = self.lines.get(self.read)?;
            self.read += 1;
            return Some((Cow::Borrowed(line), Origin::of_line(self.read)));
        };
        let line = frame.lines.get(frame.next)?;
        frame.next += 1;
        Some((Cow::Owned(line.text.clone()), line.origin))
    }

    /// The next line, without its comments.
    pub fn next_statement(&mut self) -> Result<Option<(Cow<'a, str>, Origin)>, Fault> {
        loop {
            match self.next_line() {
                Some((Cow::Borrowed(text), origin)) => return Ok(Some((self.comments.strip(text), origin))),
                Some((text, origin)) => return Ok(Some((self.comments.strip(&text).into_owned().into(), origin))),
                None => {}
            }
            let open_before = self.frames.last().map_or(0, |frame| frame.conditionals);
            if let Some(open) = self.conditionals.get(open_before) {
                return Err(open.origin.fault("the conditional has no .endif"));
            }
            match self.frames.last_mut() {
                None if self.comments.is_open() => {
                    return Err(Origin::of_line(self.read).fault("a comment does not end"));
                }
                None => return Ok(None),
                Some(frame) if frame.repeats > 0 => (frame.next, frame.repeats) = (0, frame.repeats - 1),
                Some(_) => drop(self.frames.pop()),
            }
        }
    }

    /// Reads a conditional directive, or passes over a statement that one has turned off. Returns whether it did.
    pub fn conditional(&mut self, cursor: &mut Cursor, assembler: &mut Assembler) -> Result<bool, Error> {
        let is_active = self.conditionals.last().is_none_or(|conditional| conditional.is_active);
        let (start, mut after) = (*cursor, *cursor);
        let word = after.word();
        if let Some(test) = word.strip_prefix(".if").filter(|test| TESTS.contains(test)) {
            let holds = is_active && holds(test, &mut after, assembler)?;
            let origin = assembler.origin;
            self.conditionals.push(Conditional {
                origin,
                is_active: holds,
                is_decided: holds || !is_active,
                has_else: false,
            });
        } else if matches!(word, ".elseif" | ".else" | ".endif") {
            let open_before = self.frames.last().map_or(0, |frame| frame.conditionals);
            let open = self.conditionals[open_before..].last_mut().filter(|open| word == ".endif" || !open.has_else);
            let open = open.ok_or_else(|| start.error(format!("{word} has no .if that is still open")))?;
            if word != ".elseif" {
                after.expect_end()?;
            }
            open.is_active = !open.is_decided && (word != ".elseif" || holds("", &mut after, assembler)?);
            open.is_decided |= open.is_active;
            open.has_else = word == ".else";
            if word == ".endif" {
                self.conditionals.pop();
            }
        } else {
            return Ok(!is_active);
        }
        Ok(true)
    }

    /// Reads the rest of a statement that starts with `name`, if that defines, uses or ends a macro or a repetition.
    pub fn expand(&mut self, name: &str, cursor: &mut Cursor, assembler: &mut Assembler) -> Result<bool, Error> {
        let origin = assembler.origin;
        let fail = |message: String| Error::at(origin.offset.unwrap_or(0), message);
        match name {
            ".macro" => {
                let name = cursor.name()?.into_owned();
                let parameters = macros::parameters(cursor)?;
                let body = self.body(&[".macro"], &[".endm", ".endmacro"]).map_err(fail)?;
                if self.macros.insert(name.clone(), Rc::new(Macro::new(parameters, body))).is_some() {
                    return Err(fail(format!("the macro {name} is already defined")));
                }
            }
            ".purgem" => {
                let name = cursor.name()?;
                self.macros.remove(&*name).ok_or_else(|| fail(format!("there is no macro {name}")))?;
            }
            ".exitm" => {
                let index = self.frames.iter().rposition(|frame| frame.is_macro);
                let index = index.ok_or_else(|| fail(".exitm is outside a macro".into()))?;
                self.conditionals.truncate(self.frames[index].conditionals);
                self.frames.truncate(index);
            }
            ".rept" | ".rep" => {
                let count = assembler.constant(cursor, 0..=i64::MAX)?;
                let lines = self.body(&REPETITIONS, &[".endr"]).map_err(fail)?;
                self.push(lines, usize::try_from(count).unwrap_or(usize::MAX), false).map_err(fail)?;
            }
            ".irp" | ".irpc" => {
                let parameter = macros::Parameter::plain(&cursor.name()?);
                cursor.eat(",");
                let mut values = macros::split_arguments(cursor);
                if name == ".irpc" {
                    values =
                        values.iter().flat_map(|value| value.trim_matches('"').split_inclusive(|_| true)).collect();
                }
                let template = Macro::new(vec![parameter], self.body(&REPETITIONS, &[".endr"]).map_err(fail)?);
                let (mut lines, mut budget) = (Vec::new(), self.budget);
                for value in values {
                    lines.extend(
                        template.expand(&[value], self.expansions, &mut budget).ok_or_else(|| fail(too_much()))?,
                    );
                }
                self.push(lines, 1, false).map_err(fail)?;
            }
            ".endm" | ".endmacro" | ".endr" => return Err(fail(format!("{name} ends nothing"))),
            _ => {
                let Some(definition) = self.macros.get(name).cloned() else { return Ok(false) };
                let arguments = definition.arguments(cursor)?;
                let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
                let lines =
                    definition.expand(&arguments, self.expansions, &mut self.budget).ok_or_else(|| fail(too_much()))?;
                self.expansions += 1;
                self.push(lines, 1, true).map_err(fail)?;
            }
        }
        cursor.expect_end().map(|()| true)
    }

    /// Takes the lines up to the one of `closers` that matches the statement just read.
    fn body(&mut self, openers: &[&str], closers: &[&str]) -> Result<Vec<Line>, String> {
        let (mut lines, mut depth) = (Vec::new(), 0_usize);
        while let Some((text, origin)) = self.next_line() {
            let stripped = self.comments.strip(&text);
            let mut cursor = Cursor::new(&stripped);
            while cursor.label().is_some() {}
            let word = cursor.peek_word();
            if closers.contains(&word) && depth == 0 {
                lines.push(Line { text: stripped[..cursor.position()].to_owned(), origin });
                return Ok(lines);
            }
            depth = depth + usize::from(openers.contains(&word)) - usize::from(closers.contains(&word));
            lines.push(Line { text: stripped.into_owned(), origin });
        }
        Err(format!("{} is missing", closers[0]))
    }

    fn push(&mut self, mut lines: Vec<Line>, count: usize, is_macro: bool) -> Result<(), String> {
        if self.frames.len() == MAX_DEPTH {
            return Err(format!("macros and repetitions nest more than {MAX_DEPTH} deep"));
        }
        let cost: usize = lines.iter().map(|line| line.text.len().max(LINE_COST)).sum();
        self.budget = self.budget.checked_sub(cost.saturating_mul(count)).ok_or_else(too_much)?;
        lines.retain(|line| !line.text.is_empty());
        for line in lines.iter_mut().filter(|_| is_macro) {
            line.origin.expanded_from = self.read;
        }
        if let Some(repeats) = count.checked_sub(1) {
            self.frames.push(Frame { lines, next: 0, repeats, is_macro, conditionals: self.conditionals.len() });
        }
        Ok(())
    }
}

const REPETITIONS: [&str; 4] = [".rept", ".rep", ".irp", ".irpc"];

/// What may follow `.if` in a directive's name.
const TESTS: [&str; 16] =
    ["", "ne", "eq", "lt", "le", "gt", "ge", "def", "ndef", "notdef", "b", "nb", "c", "nc", "eqs", "nes"];

fn too_much() -> String {
    format!("macros and repetitions expand to more than {} MiB", MAX_EXPANSION >> 20)
}

fn holds(test: &str, cursor: &mut Cursor, assembler: &mut Assembler) -> Result<bool, Error> {
    let holds = match test {
        "def" | "ndef" | "notdef" => assembler.symbols.is_defined(&cursor.name()?) == (test == "def"),
        "b" | "nb" => return Ok(cursor.is_at_end() == (test == "b")),
        "c" | "nc" => {
            let (a, b) = cursor
                .rest()
                .split_once(',')
                .ok_or_else(|| cursor.error("expected two texts with a comma between them"))?;
            return Ok((a.trim() == b.trim()) == (test == "c"));
        }
        "eqs" | "nes" => {
            let first = cursor.string()?;
            cursor.expect(",")?;
            (first == cursor.string()?) == (test == "eqs")
        }
        _ => match (test, assembler.constant(cursor, i64::MIN..=i64::MAX)?) {
            ("eq", value) => value == 0,
            ("lt", value) => value < 0,
            ("le", value) => value <= 0,
            ("gt", value) => value > 0,
            ("ge", value) => value >= 0,
            (_, value) => value != 0,
        },
    };
    cursor.expect_end().map(|()| holds)
}
