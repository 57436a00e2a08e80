//! Tokens, recognized on demand. A cursor always rests on the start of a token or at the end of the text.
//!
//! The larger helpers are inlined only in optimized builds: elsewhere each copy has stack slots of its own, and the
//! deepest nesting allowed would overflow a thread's stack.

use std::borrow::Cow;
use std::fmt::Display;

use crate::Error;

pub(super) type Result<T> = std::result::Result<T, Error>;

/// The bytes of keywords and unquoted names: LangRef's, and those of any non-ASCII character.
const IS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut index = 0;
    while index < 256 {
        let byte = index as u8;
        table[index] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_' | 0x80..);
        index += 1;
    }
    table
};

#[inline(always)]
pub(super) fn is_word_byte(byte: u8) -> bool {
    IS_WORD[byte as usize]
}

/// The bytes that may start space or a comment.
const IS_BLANK_START: [bool; 256] = {
    let mut table = [false; 256];
    let mut index = 0;
    while index < 256 {
        table[index] = matches!(index as u8, b' ' | b'\t' | b'\r' | b'\n' | b';' | b'/');
        index += 1;
    }
    table
};

#[inline(always)]
fn is_blank_start(byte: u8) -> bool {
    IS_BLANK_START[byte as usize]
}

/// The most digits that always fit 64 bits.
const MOST_DIGITS: usize = 19;

/// How many word bytes `text` starts with.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn word_len(text: &[u8]) -> usize {
    let mut len = 0;
    // One test of the text's end for every eight bytes.
    for chunk in text.as_chunks::<8>().0 {
        match chunk.iter().position(|&byte| !is_word_byte(byte)) {
            Some(within) => return len + within,
            None => len += 8,
        }
    }
    len + text[len..].iter().take_while(|&&byte| is_word_byte(byte)).count()
}

/// The value and length of the digits that `text` starts with, if they are a whole word.
#[cfg_attr(not(debug_assertions), inline(always))]
fn digits(text: &[u8; MOST_DIGITS + 1]) -> Option<(u64, usize)> {
    let mut value = 0u64;
    for (len, &byte) in text.iter().enumerate() {
        if !byte.is_ascii_digit() {
            return (len != 0 && !is_word_byte(byte)).then_some((value, len));
        }
        value = value.wrapping_mul(10).wrapping_add((byte - b'0').into());
    }
    None
}

#[cold]
fn digits_near_end(text: &[u8]) -> Option<(u64, usize)> {
    digits(&std::array::from_fn(|index| text.get(index).copied().unwrap_or(0)))
}

/// What follows `%` or `@`, or comes before the colon of a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name<'a> {
    Number(u32),
    /// Without quotes, but with its escapes.
    Text(&'a [u8]),
}

impl Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Name::Number(number) => number.fmt(f),
            Name::Text(text) => shorten(text).fmt(f),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) text: &'a [u8],
    pub(super) file: &'a str,
    pub(super) offset: usize,
    pub(super) line: u32,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a [u8], file: &'a str) -> Self {
        let mut cursor = Self { text, file, offset: 0, line: 1 };
        cursor.advance(0);
        cursor
    }

    /// A cursor at the first token from `offset` on. Its line number is meaningless.
    pub(super) fn at(mut self, offset: usize) -> Self {
        self.offset = offset;
        self.advance(0);
        self
    }

    pub(super) fn at_end(&self) -> bool {
        self.offset >= self.text.len()
    }

    /// The next byte, or 0 at the end.
    #[inline(always)]
    pub(super) fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline(always)]
    pub(super) fn peek_at(&self, distance: usize) -> u8 {
        self.text.get(self.offset + distance).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(super) fn rest(&self) -> &'a [u8] {
        self.text.get(self.offset..).unwrap_or_default()
    }

    /// Moves past a token of `len` bytes and any space or comments after it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn advance(&mut self, len: usize) {
        let end = self.offset + len;
        // Printers put at most one space between tokens.
        match self.text.get(end..).and_then(<[u8]>::first_chunk) {
            Some(&[b' ', next]) if !is_blank_start(next) => self.offset = end + 1,
            Some(&[next, _]) if !is_blank_start(next) => self.offset = end,
            _ => {
                self.offset = end;
                self.skip_space();
            }
        }
    }

    #[inline(never)]
    fn skip_space(&mut self) {
        match self.rest().first_chunk() {
            Some(&[b'\n', b' ', b' ', next]) if !is_blank_start(next) => {
                self.offset += 3;
                self.line += 1;
            }
            _ => self.skip_any_space(),
        }
    }

    #[inline(never)]
    fn skip_any_space(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\r' => self.offset += 1,
                b'\n' => {
                    self.offset += 1;
                    self.line += 1;
                }
                b';' => self.offset += memchr::memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len()),
                b'/' if self.peek_at(1) == b'*' => match memchr::memmem::find(&self.rest()[2..], b"*/") {
                    Some(len) => self.pass_over(len + 4),
                    None => return,
                },
                _ => return,
            }
        }
    }

    /// Moves past `len` bytes that may hold line breaks.
    fn pass_over(&mut self, len: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.rest()[..len]).count() as u32;
        self.offset += len;
    }

    /// Whether only blanks come before the next token on its line.
    pub(super) fn starts_line(&self) -> bool {
        let mut before = self.text[..self.offset].iter().rev();
        before.find(|byte| !matches!(byte, b' ' | b'\t')).is_none_or(|byte| matches!(byte, b'\n' | b'\r'))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        match self.rest().first_chunk() {
            Some(&[first, b' ', next]) if first == byte && !is_blank_start(next) => self.offset += 2,
            _ if self.peek() == byte => self.advance_over_byte(),
            _ => return false,
        }
        true
    }

    #[inline(never)]
    fn advance_over_byte(&mut self) {
        self.advance(1);
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    /// The run of word bytes that starts `distance` bytes ahead, which may be empty.
    #[inline]
    pub(super) fn word_at(&self, distance: usize) -> &'a [u8] {
        let rest = self.text.get(self.offset + distance..).unwrap_or_default();
        &rest[..word_len(rest)]
    }

    #[inline(always)]
    pub(super) fn peek_word(&self) -> &'a [u8] {
        self.word_at(0)
    }

    #[inline(always)]
    pub(super) fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    #[inline(always)]
    pub(super) fn at_word(&self, word: &str) -> bool {
        self.rest().starts_with(word.as_bytes()) && !is_word_byte(self.peek_at(word.len()))
    }

    #[inline(always)]
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub(super) fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    /// Takes the next word if `recognize` knows it.
    #[inline(always)]
    pub(super) fn keyword<T>(&mut self, recognize: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        let found = recognize(word)?;
        self.advance(word.len());
        Some(found)
    }

    /// The value and length of the digits that start `distance` bytes ahead, if they are a whole word of at most 19.
    #[inline(always)]
    pub(super) fn digits_at(&self, distance: usize) -> Option<(u64, usize)> {
        let rest = self.text.get(self.offset + distance..)?;
        match rest.first_chunk() {
            Some(window) => digits(window),
            None => digits_near_end(rest),
        }
    }

    /// An unsigned decimal number that fits `T`.
    #[inline]
    pub(super) fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let Some((value, len)) = self.digits_at(0) else { return Err(self.expected("a number")) };
        let Ok(value) = T::try_from(value) else { return Err(self.error("this number is too large")) };
        self.advance(len);
        Ok(value)
    }

    pub(super) fn number_in_parentheses<T: TryFrom<u64>>(&mut self) -> Result<T> {
        self.expect(b'(')?;
        let value = self.number()?;
        self.expect(b')')?;
        Ok(value)
    }

    /// The name that starts after `sigil_len` bytes.
    #[inline(always)]
    pub(super) fn name(&mut self, sigil_len: usize) -> Result<Name<'a>> {
        if let Some((number, len)) = self.digits_at(sigil_len)
            && number < u64::from(u32::MAX)
        {
            self.advance(sigil_len + len);
            return Ok(Name::Number(number as u32));
        }
        let word = self.word_at(sigil_len);
        if word.is_empty() {
            self.offset += sigil_len;
            return if self.peek() == b'"' { self.raw_string().map(Name::Text) } else { Err(self.expected("a name")) };
        }
        self.advance(sigil_len + word.len());
        Ok(Name::Text(word))
    }

    /// The bytes between two quotes. A quote inside is always written `\22`.
    pub(super) fn raw_string(&mut self) -> Result<&'a [u8]> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let rest = &self.rest()[1..];
        let mut len = 0;
        for found in memchr::memchr2_iter(b'"', b'\n', rest) {
            if rest[found] == b'"' {
                len = found + 2;
                break;
            }
            self.line += 1;
        }
        if len == 0 {
            return Err(self.error("this string has no closing quote"));
        }
        self.advance(len);
        Ok(&rest[..len - 2])
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.raw_string().map(unescape)
    }

    pub(super) fn utf8_string(&mut self) -> Result<Cow<'a, str>> {
        let start = self.offset;
        let raw = self.raw_string()?;
        self.decode(raw, start)
    }

    /// The text that the string or name `raw`, found at `start`, stands for.
    pub(super) fn decode(&self, raw: &'a [u8], start: usize) -> Result<Cow<'a, str>> {
        let text = match unescape(raw) {
            Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::Borrowed),
            Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::Owned),
        };
        text.ok_or_else(|| self.error_at(start, "this text is not valid UTF-8"))
    }

    /// Skips from the opening bracket under the cursor to just after its partner.
    pub(super) fn skip_brackets(&mut self) -> Result<()> {
        let (open, close) = match self.peek() {
            b'(' => (b'(', b')'),
            b'[' => (b'[', b']'),
            b'{' => (b'{', b'}'),
            _ => return Err(self.expected("`(`")),
        };
        // Nearly always the group is on one line and holds no comment, and then only brackets and quotes matter.
        let rest = self.rest();
        let (mut depth, mut in_string) = (0u32, false);
        for found in memchr::memchr3_iter(open, close, b'"', rest) {
            match rest[found] {
                b'"' => in_string = !in_string,
                _ if in_string => {}
                byte if byte == open => depth += 1,
                _ if depth > 1 => depth -= 1,
                _ if memchr::memchr3(b'\n', b';', b'*', &rest[..found]).is_some() => break,
                _ => {
                    self.advance(found + 1);
                    return Ok(());
                }
            }
        }
        self.skip_brackets_by_tokens(open, close)
    }

    fn skip_brackets_by_tokens(&mut self, open: u8, close: u8) -> Result<()> {
        let (start, mut depth) = (self.offset, 0u32);
        while !self.at_end() {
            let byte = self.peek();
            if byte == b'"' {
                self.raw_string()?;
                continue;
            }
            self.advance(1);
            depth = depth + u32::from(byte == open) - u32::from(byte == close);
            if depth == 0 {
                return Ok(());
            }
        }
        Err(self.error_at(start, format_args!("this `{}` is never closed", open as char)))
    }

    #[cold]
    pub(super) fn error(&self, message: impl Display) -> Error {
        self.error_at(self.offset, message)
    }

    #[cold]
    pub(super) fn error_at(&self, offset: usize, message: impl Display) -> Error {
        Error::at_offset(self.file, self.text, offset, message)
    }

    #[cold]
    #[inline(never)]
    fn expected_byte(&self, byte: u8) -> Error {
        self.expected(&format!("`{}`", byte as char))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn expected(&self, what: &str) -> Error {
        if self.at_end() {
            let end = self.text.trim_ascii_end().len();
            return self.error_at(end, format_args!("expected {what}, but the file ends here"));
        }
        let sigil_len = usize::from(matches!(self.peek(), b'%' | b'@' | b'!' | b'#'));
        let token = &self.rest()[..(sigil_len + self.word_at(sigil_len).len()).max(1)];
        let found = shorten(token);
        match found.chars().find(|character| character.is_control() || character.is_whitespace()) {
            Some(unseen) => self.error(format_args!("expected {what}, found the character U+{:04X}", unseen as u32)),
            None => self.error(format_args!("expected {what}, found `{found}`")),
        }
    }
}

/// A token as a message shows it.
pub(super) fn shorten(token: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&token[..token.len().min(200)])
}

/// Replaces `\\` and `\XX`. Any other backslash stands for itself, as in LLVM.
fn unescape(raw: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', raw).is_none() {
        return Cow::Borrowed(raw);
    }
    let hex = |byte: u8| (byte as char).to_digit(16).unwrap_or(0) as u8;
    let (mut bytes, mut rest) = (Vec::with_capacity(raw.len()), raw);
    loop {
        let (byte, after) = match rest {
            [] => return Cow::Owned(bytes),
            [b'\\', b'\\', after @ ..] => (b'\\', after),
            [b'\\', high, low, after @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (hex(*high) << 4 | hex(*low), after)
            }
            [byte, after @ ..] => (*byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}
