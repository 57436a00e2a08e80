//! Where in the source something went wrong, and how that is told.

use std::fmt;

/// How many characters of a source line a message shows on either side of the fault.
const CONTEXT: usize = 100;

/// A place in the source. Lines count from 1, and line 0 is the file as a whole.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Origin {
    pub line: usize,
    /// The offset in the line, unless substitution has changed the line.
    pub offset: Option<usize>,
    /// The line outside all macros whose expansion this is, or 0.
    pub expanded_from: usize,
}

impl Origin {
    pub fn of_line(line: usize) -> Self {
        Self { line, offset: Some(0), expanded_from: 0 }
    }

    pub fn at(self, offset: usize) -> Self {
        Self { offset: self.offset.map(|_| offset), ..self }
    }

    pub fn fault(self, message: impl ToString) -> Fault {
        Fault { origin: self, message: message.to_string() }
    }
}

pub(super) struct Fault {
    origin: Origin,
    message: String,
}

impl Fault {
    pub fn explain(self, file_name: &str, lines: &[&str]) -> AssembleError {
        let Origin { line, offset, expanded_from } = self.origin;
        let text = line.checked_sub(1).and_then(|index| lines.get(index)).copied().unwrap_or_default();
        let offset = offset.unwrap_or(text.len() - text.trim_start().len());
        let column = text[..text.floor_char_boundary(offset)].chars().count();
        let skipped = column.saturating_sub(CONTEXT);
        let printable = |character: char| if character.is_control() { ' ' } else { character };
        AssembleError {
            file_name: file_name.to_owned(),
            line,
            column: column + 1,
            message: self.message,
            excerpt: text.chars().skip(skipped).take(2 * CONTEXT).map(printable).collect(),
            caret: column - skipped,
            expanded_from,
        }
    }
}

/// Why a source cannot be assembled. It displays as `file:line:column: cause`, then the source line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct AssembleError {
    file_name: String,
    /// The line, from 1, or 0 if the fault is in no one line.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The cause.
    pub message: String,
    excerpt: String,
    caret: usize,
    expanded_from: usize,
}

impl fmt::Display for AssembleError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { file_name, line, column, message, excerpt, caret, expanded_from } = self;
        if *line == 0 {
            return write!(f, "{file_name}: {message}");
        }
        write!(f, "{file_name}:{line}:{column}: {message}\n{excerpt}\n{:caret$}^", "")?;
        if *expanded_from != 0 { write!(f, "\nin the expansion at {file_name}:{expanded_from}") } else { Ok(()) }
    }
}
