//! The metadata as it appears in assembly, between `.amdgpu_metadata` and `.end_amdgpu_metadata`.
//!
//! These functions keep keys that the typed model does not know.

use std::fmt::Write;

use rmpv::{Value, ValueRef};
use saphyr_parser::{Event, Parser, Span};

use super::codec::{self, MAX_DEPTH, MetadataError};

/// Why YAML text cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct YamlError {
    /// The line within the text, from 1.
    pub line: usize,
    /// The column, from 1.
    pub column: usize,
    /// The cause.
    pub message: String,
}

/// The YAML document for the contents of a metadata note.
pub fn from_msgpack(bytes: &[u8]) -> Result<String, MetadataError> {
    Ok(print(&codec::decode(bytes)?))
}

/// The contents of a metadata note for a YAML document, with the keys of each map sorted as LLVM sorts them.
pub fn to_msgpack(text: &str) -> Result<Vec<u8>, YamlError> {
    Ok(codec::encode(&parse(text, infer_scalar)?.as_ref()))
}

/// Parses one document. `scalar` gives the value of each scalar that is not a key and has no `!str` tag.
pub(crate) fn parse(text: &str, scalar: fn(&str) -> Value) -> Result<Value, YamlError> {
    // The items so far of each collection that is open. Those of a map alternate between key and value.
    let mut open: Vec<(bool, Vec<Value>)> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| YamlError {
            line: error.marker().line(),
            column: error.marker().col() + 1,
            message: error.info().to_owned(),
        })?;
        let value = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                if open.len() == MAX_DEPTH {
                    return Err(error_at(span, format!("the metadata nests more than {MAX_DEPTH} levels deep")));
                }
                open.push((matches!(event, Event::MappingStart(..)), Vec::new()));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => match open.pop() {
                Some((true, items)) => sorted_map(items).map_err(|message| error_at(span, message))?,
                Some((false, items)) => Value::Array(items),
                None => continue,
            },
            Event::Scalar(text, _, _, tag) => {
                let is_key = open.last().is_some_and(|(is_map, items)| *is_map && items.len() % 2 == 0);
                match tag.as_ref().map(|tag| tag.suffix.as_str()) {
                    Some("nil") => Value::Nil,
                    Some("str") => Value::from(&*text),
                    _ if is_key => Value::from(&*text),
                    _ => scalar(&text),
                }
            }
            Event::Alias(_) => return Err(error_at(span, "YAML aliases are not supported in metadata".to_owned())),
            _ => continue,
        };
        match open.last_mut() {
            Some((_, items)) => items.push(value),
            None => return Ok(value),
        }
    }
    Err(YamlError { line: 1, column: 1, message: "the metadata is empty".to_owned() })
}

fn error_at(span: Span, message: String) -> YamlError {
    YamlError { line: span.start.line(), column: span.start.col() + 1, message }
}

fn sorted_map(items: Vec<Value>) -> Result<Value, String> {
    let mut items = items.into_iter();
    let mut entries: Vec<_> = std::iter::from_fn(|| items.next().zip(items.next())).collect();
    entries.sort_by(|a, b| a.0.as_str().cmp(&b.0.as_str()));
    match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(format!("the map that ends here has the key {} twice", pair[0].0)),
        None => Ok(Value::Map(entries)),
    }
}

/// LLVM takes a scalar for a number or a boolean if it can be read as one, even in quotes. Only `!str` prevents that.
fn infer_scalar(text: &str) -> Value {
    let (is_negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    if let Some(magnitude) = parse_unsigned(digits) {
        match 0i64.checked_sub_unsigned(magnitude) {
            _ if !is_negative => return Value::from(magnitude),
            Some(negative) => return Value::from(negative),
            None => {}
        }
    }
    match text {
        "true" => Value::Boolean(true),
        "false" => Value::Boolean(false),
        _ => text.parse().map_or_else(|_| Value::from(text), Value::F64),
    }
}

fn parse_unsigned(text: &str) -> Option<u64> {
    let prefixes = [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2), ("0o", 8), ("0", 8), ("", 10)];
    prefixes.into_iter().find_map(|(prefix, radix)| u64::from_str_radix(text.strip_prefix(prefix)?, radix).ok())
}

pub(super) fn print(document: &ValueRef<'_>) -> String {
    let mut out = "---\n".to_owned();
    print_value(&mut out, document, 0);
    out.push_str("...\n");
    out
}

/// Prints a value that starts at the cursor, which is in column `indent`, and ends its last line.
fn print_value(out: &mut String, value: &ValueRef<'_>, indent: usize) {
    let pad = |out: &mut String, width| out.extend(std::iter::repeat_n(' ', width));
    match value {
        ValueRef::Array(items) if is_block(value) => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                print_value(out, item, indent + 2);
            }
        }
        ValueRef::Map(entries) if is_block(value) => {
            for (index, (key, item)) in entries.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                print_scalar(out, key);
                if is_block(item) {
                    out.push_str(":\n");
                    pad(out, indent + 2);
                } else {
                    out.push_str(": ");
                }
                print_value(out, item, indent + 2);
            }
        }
        _ => {
            print_scalar(out, value);
            out.push('\n');
        }
    }
}

fn is_block(value: &ValueRef<'_>) -> bool {
    match value {
        ValueRef::Array(items) => !items.is_empty(),
        ValueRef::Map(entries) => !entries.is_empty(),
        _ => false,
    }
}

fn print_scalar(out: &mut String, value: &ValueRef<'_>) {
    match value {
        ValueRef::String(string) => print_string(out, &String::from_utf8_lossy(string.as_bytes())),
        ValueRef::Binary(bytes) | ValueRef::Ext(_, bytes) => print_string(out, &String::from_utf8_lossy(bytes)),
        ValueRef::Nil => out.push_str("!nil ''"),
        ValueRef::Array(_) => out.push_str("[]"),
        ValueRef::Map(_) => out.push_str("{}"),
        ValueRef::Boolean(flag) => _ = write!(out, "{flag}"),
        ValueRef::Integer(number) => _ = write!(out, "{number}"),
        ValueRef::F32(number) => _ = write!(out, "{number:?}"),
        ValueRef::F64(number) => _ = write!(out, "{number:?}"),
    }
}

/// An assembler's lexer sees the text before a YAML parser does, so whatever could start a comment or end a string
/// for either is escaped.
fn print_string(out: &mut String, text: &str) {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '.'))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-'))
        && !text.starts_with("...")
        && !text.starts_with(".end_amdgpu_metadata")
        && !text.eq_ignore_ascii_case("null");
    if is_word && infer_scalar(text).is_str() {
        return out.push_str(text);
    }
    out.push_str("!str \"");
    for character in text.chars() {
        match character {
            ' '..='~' if !matches!(character, '"' | '\\' | ';' | '/' | '#' | '\'') => out.push(character),
            '\0'..='\u{ff}' => _ = write!(out, "\\x{:02x}", u32::from(character)),
            _ => _ = write!(out, "\\U{:08x}", u32::from(character)),
        }
    }
    out.push('"');
}
