//! The quoting of response files, which clang also lists its jobs in.
//!
//! It is not a shell's: a backslash escapes any character, in either kind of quotes, and there are no comments.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::command::failure::{Failure, Result};
use crate::command::files;

/// Takes the words of one line from the start of `text`. A line break that is quoted belongs to its word.
pub fn take_line(text: &mut &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(&byte) = text.split_off_first() {
        match byte {
            b'\\' => word.get_or_insert_default().push(text.split_off_first().copied().unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            b'\n' if quote.is_none() => break,
            b' ' | b'\t' | b'\r' if quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// The contents of a response file that holds `words`.
pub fn join(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    text
}

/// Replaces each `@FILE` with the words in that file. As in clang, it stays a word if there is no such file.
pub fn expand(words: Vec<OsString>) -> Result<Vec<OsString>> {
    const MAX_NESTING: usize = 64;
    const MAX_WORDS: usize = 1 << 22;
    let (mut expanded, mut read) = (Vec::new(), 0);
    let mut open = vec![words.into_iter()];
    while let Some(words) = open.last_mut() {
        let Some(word) = words.next() else {
            open.pop();
            continue;
        };
        let Some(path) = response_file(&word) else {
            expanded.push(word);
            continue;
        };
        let words = read_words(&path)?;
        read += words.len();
        if open.len() > MAX_NESTING || read > MAX_WORDS {
            return Err(Failure::usage(format!(
                "{}: response files include each other, are nested over {MAX_NESTING} deep, or have over {MAX_WORDS} words",
                path.display()
            )));
        }
        open.push(words.into_iter());
    }
    Ok(expanded)
}

fn response_file(word: &OsStr) -> Option<PathBuf> {
    let path = Path::new(OsStr::from_bytes(word.as_bytes().strip_prefix(b"@")?));
    path.exists().then(|| path.to_owned())
}

fn read_words(path: &Path) -> Result<Vec<OsString>> {
    let from_utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let text = String::from_utf16(&Vec::from_iter(bytes.as_chunks().0.iter().copied().map(unit)));
        text.map(String::into_bytes).map_err(|error| Failure::input(format!("{}: {error}", path.display())))
    };
    let contents = match &files::read(path)?[..] {
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => rest.to_vec(),
    };
    let (mut text, mut words) = (&contents[..], Vec::new());
    while !text.is_empty() {
        words.extend(take_line(&mut text));
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_keep_a_word_together() {
        let mut text = &b" a\\ b 'c \\' \"'d\t\"e\nf\" #g\r\nnext"[..];
        assert_eq!(take_line(&mut text), ["a b", "c ' \"d", "e\nf", "#g"]);
        assert_eq!(text, b"next");
    }

    #[test]
    fn joined_words_come_back_the_same() {
        let words = [&b"-DA=\"x y\""[..], b"it's", b"a\\b\n$c", b"\xff"].map(|word| OsStr::from_bytes(word).to_owned());
        let text = join(&words);
        let mut rest = &text[..];
        assert_eq!(words.iter().flat_map(|_| take_line(&mut rest)).collect::<Vec<_>>(), words);
    }
}
