//! Reads the words, numbers and strings of one line of assembly.

use std::borrow::Cow;
use std::fmt::{self, Write as _};

use crate::Error;

/// Blanks out the comments of successive lines: `;`, `//`, `/* */`, and `#` at the start of a line.
#[derive(Default)]
pub struct Comments {
    in_block: bool,
}

impl Comments {
    /// `line` without its comments. What remains keeps its position.
    pub fn strip<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if !self.in_block && line.trim_start().starts_with('#') {
            return Cow::Borrowed("");
        }
        let (bytes, mut at, mut in_string) = (line.as_bytes(), 0, false);
        let (mut kept, mut copied) = (String::new(), 0);
        while at < bytes.len() {
            let rest = &bytes[at..];
            if self.in_block {
                let end = line[at..].find("*/").map(|end| at + end + 2);
                self.in_block = end.is_none();
                at = end.unwrap_or(line.len());
                kept.extend(std::iter::repeat_n(' ', at - copied));
                copied = at;
                continue;
            }
            match rest {
                [b'\\', _, ..] if in_string => at += 1,
                [b'"', ..] => in_string = !in_string,
                _ if in_string => {}
                [b'\'', _, b'\'', ..] => at += 2,
                [b';', ..] | [b'/', b'/', ..] => break,
                [b'/', b'*', ..] => {
                    kept += &line[copied..at];
                    (copied, self.in_block) = (at, true);
                    at += 1;
                }
                _ => {}
            }
            at += 1;
        }
        if kept.is_empty() { Cow::Borrowed(&line[..at]) } else { Cow::Owned(kept + &line[copied..at]) }
    }

    /// Whether a `/*` is still open.
    pub fn is_open(&self) -> bool {
        self.in_block
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}

/// Displays a symbol's name so that [`Cursor::name`] reads it back, in quotes if need be.
pub struct Name<'a>(pub &'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let starts_well = self.0.starts_with(|first: char| !first.is_ascii_digit());
        let is_register = super::operand::is_register(self.0);
        if starts_well && self.0.bytes().all(is_word_byte) && self.0 != "." && !is_register {
            return f.write_str(self.0);
        }
        f.write_char('"')?;
        for character in self.0.chars() {
            match character {
                '"' | '\\' => write!(f, "\\{character}")?,
                _ if character.is_control() => {
                    character.encode_utf8(&mut [0; 4]).bytes().try_for_each(|byte| write!(f, "\\{byte:03o}"))?;
                }
                _ => f.write_char(character)?,
            }
        }
        f.write_char('"')
    }
}

/// A position in a line without comments. It never rests on white space.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    /// The start of `text`.
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, at: 0 };
        cursor.advance(0);
        cursor
    }

    /// The offset in the line.
    pub fn position(&self) -> usize {
        self.at
    }

    /// What is left of the line.
    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Whether nothing is left.
    pub fn is_at_end(&self) -> bool {
        self.at == self.text.len()
    }

    /// Moves past `bytes` bytes, which must end on a character's boundary.
    pub fn advance(&mut self, bytes: usize) {
        self.at += bytes;
        self.at += self.rest().bytes().take_while(u8::is_ascii_whitespace).count();
    }

    /// An error here.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.at, message)
    }

    /// The error that `what` should be here.
    pub fn expected(&self, what: &str) -> Error {
        let word: String = self.peek_word().chars().take(60).collect();
        self.error(match self.rest().chars().next() {
            None => format!("expected {what} before the end of the line"),
            Some(next) if word.is_empty() => format!("expected {what}, found {next:?}"),
            Some(_) => format!("expected {what}, found '{word}'"),
        })
    }

    /// Moves past `punctuation` if it comes next.
    pub fn eat(&mut self, punctuation: &str) -> bool {
        let found = self.rest().starts_with(punctuation);
        if found {
            self.advance(punctuation.len());
        }
        found
    }

    /// Moves past `punctuation`, which must come next.
    pub fn expect(&mut self, punctuation: &str) -> Result<(), Error> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected(&format!("'{punctuation}'"))) }
    }

    /// Checks that nothing is left.
    pub fn expect_end(&self) -> Result<(), Error> {
        if self.is_at_end() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// The letters, digits, `_`, `.` and `$` that come next.
    pub fn peek_word(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.bytes().take_while(|&byte| is_word_byte(byte)).count()]
    }

    /// Moves past [`peek_word`](Self::peek_word).
    pub fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    /// Moves past `name(` if it comes next.
    pub(super) fn eat_call(&mut self, name: &str) -> bool {
        let mut after = *self;
        let found = self.rest().starts_with(name) && after.word() == name && after.eat("(");
        if found {
            *self = after;
        }
        found
    }

    /// A symbol's name, bare or in quotes.
    pub fn name(&mut self) -> Result<Cow<'a, str>, Error> {
        let start = *self;
        if self.rest().starts_with('"') {
            String::from_utf8(self.string()?).map(Cow::Owned).map_err(|_| start.error("the name is not UTF-8"))
        } else if self.peek_word().starts_with(|first: char| !first.is_ascii_digit()) {
            Ok(self.word().into())
        } else {
            Err(self.expected("a name"))
        }
    }

    /// Moves past `name:` or `1:` if that comes next, and gives the name.
    pub fn label(&mut self) -> Option<Cow<'a, str>> {
        let mut after = *self;
        let is_number = !self.peek_word().is_empty() && self.peek_word().bytes().all(|byte| byte.is_ascii_digit());
        let name = if is_number { after.word().into() } else { after.name().ok()? };
        after.eat(":").then(|| *self = after).map(|()| name)
    }

    /// The bytes of a string in double quotes, with C's escapes.
    pub fn string(&mut self) -> Result<Vec<u8>, Error> {
        let bytes = self.rest().as_bytes();
        if bytes.first() != Some(&b'"') {
            return Err(self.expected("a string"));
        }
        let (mut value, mut at) = (Vec::new(), 1);
        loop {
            match bytes[at..] {
                [] | [b'\\'] => return Err(self.error("the string does not end")),
                [b'"', ..] => break,
                [b'\\', ..] => {
                    let (byte, length) =
                        escape(&bytes[at + 1..]).ok_or_else(|| Error::at(self.at + at, "unknown escape sequence"))?;
                    value.push(byte);
                    at += length;
                }
                [byte, ..] => value.push(byte),
            }
            at += 1;
        }
        self.advance(at + 1);
        Ok(value)
    }

    /// Moves past a number with a point or an exponent, and its sign, if that comes next.
    pub fn float(&mut self) -> Option<f64> {
        let mut after = *self;
        let negative = after.eat("-");
        let (rest, word) = (after.rest(), after.peek_word());
        let is_decimal = word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E'));
        if !is_decimal || !word.contains(['.', 'e', 'E']) {
            return None;
        }
        let mut length = word.len();
        if word.ends_with(['e', 'E']) && rest[length..].starts_with(['+', '-']) {
            length += 1 + rest[length + 1..].bytes().take_while(u8::is_ascii_digit).count();
        }
        let value: f64 = rest[..length].parse().ok()?;
        after.advance(length);
        *self = after;
        Some(if negative { -value } else { value })
    }

    /// An unsigned integer in any base, or a character in single quotes.
    pub(super) fn integer(&mut self) -> Result<i64, Error> {
        if let [b'\'', rest @ ..] = self.rest().as_bytes() {
            let character = match rest {
                [b'\\', escaped @ ..] => escape(escaped).map(|(byte, length)| (byte, length + 1)),
                [byte, ..] if byte.is_ascii() => Some((*byte, 1)),
                _ => None,
            };
            let closed = character.filter(|&(_, length)| rest.get(length) == Some(&b'\''));
            let (byte, length) = closed.ok_or_else(|| self.error("expected one character between the quotes"))?;
            self.advance(length + 2);
            return Ok(byte.into());
        }
        let word = self.peek_word();
        let (digits, radix) = match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&word[2..], 16),
            [.., b'h' | b'H'] => (&word[..word.len() - 1], 16),
            [b'0', b'b' | b'B', ..] => (&word[2..], 2),
            [b'0', ..] => (word, 8),
            _ => (word, 10),
        };
        let value = u64::from_str_radix(digits, radix).map_err(|_| self.expected("an integer of at most 64 bits"))?;
        self.word();
        Ok(value as i64)
    }
}

/// The byte that the text after a backslash stands for, and the length of that text.
fn escape(text: &[u8]) -> Option<(u8, usize)> {
    let number = |skip: usize, most, radix| {
        let digits = text[skip..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
        u8::try_from(value).ok().filter(|_| count > 0).map(|byte| (byte, skip + count))
    };
    match *text.first()? {
        b'0'..=b'7' => number(0, 3, 8),
        b'x' | b'X' => number(1, 2, 16),
        letter => b"bfnrt\"'\\".iter().position(|&known| known == letter).map(|at| (b"\x08\x0c\n\r\t\"'\\"[at], 1)),
    }
}
