//! Names from a file, made readable and safe to show.

use std::fmt::{self, Write};

/// The longest demangled name. Back-references let a short name expand exponentially.
const MAX_DEMANGLED_BYTES: usize = 64 * 1024;

/// The C++ name that `symbol` mangles, if it is a mangled name.
pub fn demangle(symbol: &str) -> Option<String> {
    struct Bounded(String);

    impl Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            if self.0.len() + text.len() > MAX_DEMANGLED_BYTES {
                return Err(fmt::Error);
            }
            self.0.write_str(text)
        }
    }

    // Without the prefix, a plain name such as `f` would be read as a mangled type.
    if !symbol.starts_with("_Z") {
        return None;
    }
    let mut name = Bounded(String::new());
    let symbol = cpp_demangle::BorrowedSymbol::new(symbol.as_bytes()).ok()?;
    symbol.structured_demangle(&mut name, &cpp_demangle::DemangleOptions::new()).ok()?;
    Some(name.0)
}

/// Displays text with the characters that could drive a terminal or reorder a line escaped.
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        // Without an early exit, the test for plain ASCII runs many bytes at a time.
        if self.0.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) {
            return f.pad(self.0);
        }
        let mut text = String::new();
        for character in self.0.chars() {
            if is_unsafe(character) { text.extend(character.escape_default()) } else { text.push(character) }
        }
        f.pad(&text)
    }
}
