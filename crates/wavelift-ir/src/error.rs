//! Errors that point into the input.

use std::fmt::{self, Write};

use cranelift_entity::EntityRef;

use crate::{Const, Constant, Global, GlobalKind, Inst, Module};

/// How many characters of a long line are shown on each side of the column.
const EXCERPT_REACH: usize = 100;

/// IR that is malformed or not supported. It displays as `file:line:column: cause`, then the line in question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    file: String,
    line: u32,
    column: u32,
    message: String,
    excerpt: String,
    /// The position in `excerpt`, in characters, that `column` refers to.
    caret: Option<usize>,
}

impl Error {
    /// An error about an input as a whole.
    #[cold]
    pub fn in_file(file: &str, message: impl fmt::Display) -> Self {
        let (file, message) = (file.to_owned(), message.to_string());
        Self(Box::new(Details { file, line: 0, column: 0, message, excerpt: String::new(), caret: None }))
    }

    /// An error about a module as a whole, which is attributed to the input of its first global.
    #[cold]
    pub fn in_module(module: &Module, message: impl fmt::Display) -> Self {
        Self::in_file(module.symbols.first().map_or("the module", |&first| &module[first].file), message)
    }

    /// An error about a variable, alias or function. The message is prefixed with its name.
    #[cold]
    pub fn at_global(module: &Module, global: Global, message: impl fmt::Display) -> Self {
        let data = &module[global];
        let kind = if data.function().is_some() { "function " } else { "" };
        let mut error = Self::in_file(&data.file, format_args!("in {kind}@{}: {message}", data.name));
        error.0.line = data.line;
        error
    }

    /// An error about an instruction of `function`. It shows the instruction as the printer writes it.
    #[cold]
    pub fn at_inst(module: &Module, function: Global, inst: Inst, message: impl fmt::Display) -> Self {
        let mut error = Self::at_global(module, function, message);
        if let Some(body) = module[function].body() {
            error.0.line = body[inst].line;
            error.0.excerpt = module.display_inst(body, inst).to_string().chars().take(4 * EXCERPT_REACH).collect();
        }
        error
    }

    /// Says that nothing defines `symbol`, at the first instruction or initializer that uses it.
    #[cold]
    pub fn undefined(module: &Module, symbol: Global) -> Self {
        let mut mentions: Vec<bool> = Vec::with_capacity(module.constants.count());
        for constant in (0..module.constants.count()).map(Const::new) {
            mentions.push(match &module.constants[constant] {
                Constant::Global(global) => *global == symbol,
                other => other.operands().any(|part| mentions[part.index()]),
            });
        }
        let is_mention = |constant: Const| mentions[constant.index()];
        let message = format!("@{} is an undefined symbol: no input or library defines it", module[symbol].name);
        let at_user = module.symbols.iter().find_map(|&user| match &module[user].kind {
            GlobalKind::Variable(variable) => {
                variable.initializer.is_some_and(is_mention).then(|| Self::at_global(module, user, &message))
            }
            GlobalKind::Alias(target) => is_mention(*target).then(|| Self::at_global(module, user, &message)),
            GlobalKind::Function(function) => {
                let body = function.body.as_ref()?;
                let inst = body.insts().find(|&inst| {
                    let mut is_user = false;
                    body.for_each_operand(inst, |operand| is_user |= operand.as_const().is_some_and(is_mention));
                    is_user
                })?;
                Some(Self::at_inst(module, user, inst, &message))
            }
        });
        at_user.unwrap_or_else(|| Self::in_file(&module[symbol].file, message))
    }

    /// An error at a byte offset of `text`.
    #[cold]
    pub fn at_offset(file: &str, text: &[u8], offset: usize, message: impl fmt::Display) -> Self {
        let mut error = Self::in_file(file, message);
        error.point_at(text, offset.min(text.len()));
        error
    }

    /// Adds the column and the line as it was written, given the contents of [`file`](Self::file).
    #[must_use]
    pub fn with_source(mut self, text: &[u8]) -> Self {
        let text = without_byte_order_mark(text);
        let start = match (self.0.line, self.0.column) {
            (1, 0) => Some(0),
            (line @ 2.., 0) => memchr::memchr_iter(b'\n', text).nth(line as usize - 2).map(|newline| newline + 1),
            _ => None,
        };
        if let Some(start) = start {
            let indent = text[start..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            self.point_at(text, start + indent);
        }
        self
    }

    /// The name of the input.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The line, counted from 1. Bitcode has none.
    pub fn line(&self) -> Option<u32> {
        (self.0.line != 0).then_some(self.0.line)
    }

    /// The column in characters, counted from 1.
    pub fn column(&self) -> Option<u32> {
        (self.0.column != 0).then_some(self.0.column)
    }

    /// The cause, without the position.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    fn point_at(&mut self, text: &[u8], offset: usize) {
        let start = memchr::memrchr(b'\n', &text[..offset]).map_or(0, |newline| newline + 1);
        let end = memchr::memchr(b'\n', &text[offset..]).map_or(text.len(), |newline| offset + newline);
        let before = String::from_utf8_lossy(&text[start..offset]);
        let after = String::from_utf8_lossy(&text[offset..end]);
        let column = before.chars().count();
        let hidden = column.saturating_sub(EXCERPT_REACH);
        let shown = before.chars().skip(hidden).chain(after.trim_end().chars().take(2 * EXCERPT_REACH));
        self.0.excerpt = shown.collect();
        self.0.caret = Some(column - hidden);
        self.0.line = memchr::memchr_iter(b'\n', &text[..start]).count() as u32 + 1;
        self.0.column = column as u32 + 1;
    }
}

/// Writes text from the input without the control characters that a terminal would act on.
fn write_inert(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    text.chars().try_for_each(|character| match character {
        '\t' => f.write_char(' '),
        _ if character.is_control() => f.write_char(char::REPLACEMENT_CHARACTER),
        _ => f.write_char(character),
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_inert(f, self.file())?;
        for number in [self.line(), self.column()].into_iter().flatten() {
            write!(f, ":{number}")?;
        }
        f.write_str(": ")?;
        write_inert(f, self.message())?;
        if !self.0.excerpt.is_empty() {
            f.write_str("\n  ")?;
            write_inert(f, &self.0.excerpt)?;
            if let Some(caret) = self.0.caret {
                write!(f, "\n  {:caret$}^", "")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Text without the mark that some editors put before UTF-8.
pub fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
