//! Reads the tokens of one line, and says where a mistake is.

use std::fmt::{self, Display};

/// A place in the file. Both numbers count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub line: usize,
    pub column: usize,
}

/// A mistake in the file.
#[derive(Debug)]
pub(crate) struct Fault {
    pub position: Position,
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Fault>;

impl Position {
    pub fn fail<T>(self, message: impl Display) -> Result<T> {
        Err(Fault { position: self, message: message.to_string() })
    }
}

/// The unread part of a line.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    line: &'a str,
    at: usize,
    start: Position,
}

fn is_word_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '.' | '$')
}

impl<'a> Cursor<'a> {
    pub fn new(line: &'a str, start: Position) -> Self {
        let mut cursor = Self { line, at: 0, start };
        cursor.advance(0);
        cursor
    }

    pub fn rest(&self) -> &'a str {
        &self.line[self.at..]
    }

    /// Passes `bytes`, and the spaces and `/* */` comments after them.
    fn advance(&mut self, bytes: usize) {
        let mut rest = self.rest()[bytes..].trim_start();
        while let Some((_, after)) = rest.strip_prefix("/*").and_then(|comment| comment.split_once("*/")) {
            rest = after.trim_start();
        }
        self.at = self.line.len() - rest.len();
    }

    /// A mistake at the next token.
    pub fn fail<T>(&self, message: impl Display) -> Result<T> {
        Position { column: self.start.column + self.line[..self.at].chars().count(), ..self.start }.fail(message)
    }

    pub fn sees(&self, text: &str) -> bool {
        self.rest().starts_with(text)
    }

    pub fn sees_number(&self) -> bool {
        self.rest().trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit())
    }

    /// Whether only a comment or annotations are left.
    pub fn is_at_end(&self) -> bool {
        self.rest().is_empty() || self.sees(";")
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.sees(text);
        if found {
            self.advance(text.len());
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.fail(format_args!("expected '{text}'")) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.is_at_end() { Ok(()) } else { self.fail("expected the end of the line") }
    }

    /// Passes everything up to a comment.
    pub fn skip_to_end(&mut self) {
        self.advance(self.rest().find(';').unwrap_or(self.rest().len()));
    }

    pub fn peek_word(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.find(|character| !is_word_char(character)).unwrap_or(rest.len())]
    }

    /// The next name or number, which may be empty.
    pub fn word(&mut self) -> &'a str {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    pub fn number<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let start = *self;
        match integer(self.word()).map(T::try_from) {
            Some(Ok(number)) => Ok(number),
            Some(Err(_)) => start.fail("the number is out of range"),
            None => start.fail("expected an integer"),
        }
    }

    /// `item`, between parentheses.
    pub fn parenthesized<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let item = item(self)?;
        self.expect(")")?;
        Ok(item)
    }

    /// `(n)`.
    pub fn argument<T: TryFrom<i128>>(&mut self) -> Result<T> {
        self.parenthesized(Self::number)
    }

    /// `(item, item, ...)`.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Hands `attribute` each word up to the end of the line or a comment. It reads what follows the word, and returns
    /// whether it knows it.
    pub fn attributes(&mut self, mut attribute: impl FnMut(&'a str, &mut Self) -> Result<bool>) -> Result<()> {
        while !self.is_at_end() {
            let start = *self;
            let name = self.word();
            if !attribute(name, self)? {
                return start.fail(format_args!("unknown attribute '{name}'"));
            }
        }
        Ok(())
    }

    /// A string as [`quoted`] writes it.
    pub fn string(&mut self) -> Result<String> {
        let Some((escaped, _)) = self.rest().strip_prefix('"').and_then(|rest| rest.split_once('"')) else {
            return self.fail("expected a string in double quotes");
        };
        let mut bytes = Vec::new();
        let mut rest = escaped;
        while let Some((plain, after)) = rest.split_once('\\') {
            bytes.extend(plain.bytes());
            let (byte, length) = match after.get(..2).map(|digits| u8::from_str_radix(digits, 16)) {
                Some(Ok(byte)) => (byte, 2),
                _ if after.starts_with('\\') => (b'\\', 1),
                _ => return self.fail("a backslash must be followed by another, or by two hexadecimal digits"),
            };
            bytes.push(byte);
            rest = &after[length..];
        }
        bytes.extend(rest.bytes());
        let Ok(text) = String::from_utf8(bytes) else { return self.fail("the string is not UTF-8") };
        self.advance(escaped.len() + 2);
        Ok(text)
    }
}

/// A decimal or `0x` hexadecimal integer.
pub(crate) fn integer(word: &str) -> Option<i128> {
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        None => word.parse().ok(),
    }
}

/// `text` in double quotes, with all but printable ASCII escaped as in LLVM IR.
pub(crate) fn quoted(text: &str) -> impl Display {
    wavelift_ir::quoted(text.as_bytes())
}

/// Whether `text` reads back as one word that is no number.
pub(crate) fn is_plain_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_word_char)
}

/// `items`, with commas between them.
pub(crate) fn commas<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        let mut separator = "";
        items.clone().into_iter().try_for_each(|item| write!(f, "{}{item}", std::mem::replace(&mut separator, ", ")))
    })
}
