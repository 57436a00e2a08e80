//! The text of a file, and places in it.

use std::fmt::Write;

use rustc_hash::FxHashSet;
use wavelift_ir::{Error, without_byte_order_mark};

use crate::cursor::{Fault, Position, quoted};

pub(crate) struct Source<'a> {
    file: &'a str,
    pub text: &'a str,
}

impl<'a> Source<'a> {
    /// The contents of `file`, which is in the `form` MIR or LIR.
    pub fn new(input: &'a [u8], file: &'a str, form: &str) -> Result<Self, Error> {
        let input = without_byte_order_mark(input);
        let text = std::str::from_utf8(input).map_err(|error| {
            Error::at_offset(file, input, error.valid_up_to(), format_args!("{form} must be UTF-8, and this is not"))
        })?;
        Ok(Self { file, text })
    }

    pub fn locate(&self, Fault { position, message }: Fault) -> Error {
        Error::at_offset(self.file, self.text.as_bytes(), offset(self.text, position), message)
    }
}

/// The IR for a file that has none: an empty function for each name, on its line, and a kernel if it is marked as one.
pub(crate) fn empty_functions<'a>(functions: impl IntoIterator<Item = (&'a str, usize, bool)>) -> String {
    let (mut ir, mut last_line, mut names) = (String::new(), 1, FxHashSet::default());
    for (name, line, is_kernel) in functions.into_iter().filter(|function| names.insert(function.0)) {
        ir += &"\n".repeat(line.saturating_sub(std::mem::replace(&mut last_line, line)));
        let convention = if is_kernel { "amdgpu_kernel" } else { "" };
        let _infallible = write!(ir, "define {convention} void @{}() {{ unreachable }}", quoted(name));
    }
    ir
}

fn offset(text: &str, position: Position) -> usize {
    let start: usize = text.split_inclusive('\n').take(position.line.saturating_sub(1)).map(str::len).sum();
    let before =
        text[start..].chars().take_while(|&character| character != '\n').take(position.column.saturating_sub(1));
    start + before.map(char::len_utf8).sum::<usize>()
}
