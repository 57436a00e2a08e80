//! YAML documents as trees that know their positions.

use std::fmt::{self, Display, Write};

use rustc_hash::FxHashSet;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle};

use crate::cursor::{Cursor, Position, Result, integer};

/// MIR nests four deep.
const DEEPEST: usize = 16;

pub(crate) struct Node {
    pub position: Position,
    pub value: Value,
}

pub(crate) enum Value {
    Scalar(String, ScalarStyle),
    /// The text of a `|` block, and where its first line starts.
    Block(String, Position),
    Sequence(Vec<Node>),
    /// Keys and values alternate.
    Mapping(Vec<Node>),
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

/// The root of each document.
pub(crate) fn parse(text: &str) -> Result<Vec<Node>> {
    let lines: Vec<_> = text.lines().collect();
    let mut documents = Vec::new();
    let mut open: Vec<Node> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.or_else(|error| position(error.marker()).fail(error.info()))?;
        let position = position(&span.start);
        let node = match event {
            Event::Scalar(text, ScalarStyle::Literal, ..) => {
                // The text starts on the line after the `|`, and has lost the same indentation on every line.
                let mut pairs = text.lines().zip(lines.iter().skip(position.line));
                let indent =
                    pairs.find(|pair| !pair.0.is_empty()).map_or(0, |(kept, all)| all.len().saturating_sub(kept.len()));
                let start = Position { line: position.line + 1, column: indent + 1 };
                Node { position, value: Value::Block(text.into_owned(), start) }
            }
            Event::Scalar(text, style, ..) => Node { position, value: Value::Scalar(text.into_owned(), style) },
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                if open.len() == DEEPEST {
                    return position.fail(format_args!("the YAML is nested more than {DEEPEST} deep"));
                }
                let is_mapping = matches!(event, Event::MappingStart(..));
                open.push(Node {
                    position,
                    value: if is_mapping { Value::Mapping } else { Value::Sequence }(Vec::new()),
                });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => match open.pop() {
                Some(node) => node,
                None => continue,
            },
            Event::Alias(_) => return position.fail("MIR has no YAML aliases"),
            _ => continue,
        };
        match open.last_mut().map(|parent| &mut parent.value) {
            Some(Value::Sequence(children) | Value::Mapping(children)) => children.push(node),
            _ => documents.push(node),
        }
    }
    Ok(documents)
}

impl Node {
    /// Whether nothing is written here.
    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar(text, ScalarStyle::Plain) if text.is_empty() || text == "~")
    }

    pub fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Scalar(..) if self.is_null() => Ok(""),
            Value::Scalar(text, _) => Ok(text),
            _ => self.position.fail("expected a single value"),
        }
    }

    /// A cursor over the text, inside any quotes.
    pub fn cursor(&self) -> Result<Cursor<'_>> {
        let is_quoted = matches!(self.value, Value::Scalar(_, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted));
        Ok(Cursor::new(
            self.text()?,
            Position { column: self.position.column + usize::from(is_quoted), ..self.position },
        ))
    }

    /// The text of a `|` block, and where it starts.
    pub fn block(&self) -> Result<(&str, Position)> {
        match &self.value {
            Value::Block(text, start) => Ok((text, *start)),
            _ => self.position.fail("expected a block of text that starts with '|'"),
        }
    }

    /// The lines of a `|` block.
    pub fn lines(&self) -> Result<impl Iterator<Item = Cursor<'_>>> {
        let (text, Position { line: first, column }) = self.block()?;
        Ok(text.lines().zip(first..).map(move |(text, line)| Cursor::new(text, Position { line, column })))
    }

    pub fn number<T: TryFrom<i128>>(&self) -> Result<T> {
        match integer(self.text()?).map(T::try_from) {
            Some(Ok(number)) => Ok(number),
            Some(Err(_)) => self.position.fail("the number is out of range"),
            None => self.position.fail("invalid number"),
        }
    }

    pub fn alignment(&self) -> Result<u32> {
        match self.number::<u32>()? {
            align if align.is_power_of_two() => Ok(align),
            _ => self.position.fail("must be a power of two"),
        }
    }

    pub fn boolean(&self) -> Result<bool> {
        self.text()?.parse().or_else(|_| self.position.fail("expected true or false"))
    }

    pub fn items(&self) -> Result<&[Node]> {
        match &self.value {
            Value::Sequence(items) => Ok(items),
            _ if self.is_null() => Ok(&[]),
            _ => self.position.fail("expected a list"),
        }
    }

    /// The entries of a mapping, whose keys must all be different and `is_known`.
    pub fn entries(&self, is_known: impl Fn(&str) -> bool) -> Result<Entries<'_>> {
        let children = match &self.value {
            Value::Mapping(children) => &children[..],
            _ if self.is_null() => &[],
            _ => return self.position.fail("expected a mapping"),
        };
        let mut seen = FxHashSet::default();
        for key in children.iter().step_by(2) {
            let name = key.text()?;
            if !is_known(name) {
                return key.position.fail(format_args!("unknown key '{name}'"));
            } else if !seen.insert(name) {
                return key.position.fail(format_args!("duplicated key '{name}'"));
            }
        }
        Ok(Entries { position: self.position, children })
    }
}

/// A checked mapping.
#[derive(Clone, Copy)]
pub(crate) struct Entries<'a> {
    pub position: Position,
    children: &'a [Node],
}

impl<'a> Entries<'a> {
    pub fn get(self, key: &str) -> Option<&'a Node> {
        let is_key = |entry: &&[Node]| matches!(&entry[0].value, Value::Scalar(text, _) if text == key);
        self.children.chunks_exact(2).find(is_key).map(|entry| &entry[1])
    }

    pub fn required(self, key: &str) -> Result<&'a Node> {
        self.get(key).map_or_else(|| self.position.fail(format_args!("missing required key '{key}'")), Ok)
    }

    /// The value of `key` as `read` takes it, if there is one.
    pub fn read<T>(self, key: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// The items of the list at `key`.
    pub fn items(self, key: &str) -> Result<&'a [Node]> {
        Ok(self.read(key, Node::items)?.unwrap_or_default())
    }

    /// The entries of the mapping at `key`, or none.
    pub fn nested(self, key: &str, is_known: impl Fn(&str) -> bool) -> Result<Self> {
        Ok(self.read(key, |node| node.entries(is_known))?.unwrap_or(Self { children: &[], ..self }))
    }
}

/// Whether `key` is one of the words of `keys`.
pub(crate) fn among(keys: &'static str) -> impl Fn(&str) -> bool {
    move |key| keys.split_whitespace().any(|known| known == key)
}

/// `text` as a scalar that reads back the same.
pub(crate) fn scalar(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        let is_plain = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '.');
        if text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') && text.chars().all(is_plain) {
            return f.write_str(text);
        }
        f.write_char('"')?;
        for character in text.chars() {
            match character {
                ' '..='~' if !matches!(character, '"' | '\\') => f.write_char(character)?,
                _ => write!(f, "\\U{:08X}", u32::from(character))?,
            }
        }
        f.write_char('"')
    })
}

/// Writes a line with `value` in LLVM's column.
pub(crate) fn entry(f: &mut fmt::Formatter<'_>, indent: usize, key: &str, value: impl Display) -> fmt::Result {
    writeln!(f, "{:indent$}{key}: {:pad$}{value}", "", "", pad = 15_usize.saturating_sub(key.len()))
}
