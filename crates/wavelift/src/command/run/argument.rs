//! Kernel arguments as the command line gives them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use wavelift::emulator::Argument;

use super::array::Shape;
use super::number::NumberType;
use crate::command::files;

#[derive(Clone, Debug)]
pub enum Spec {
    /// An argument that needs no memory.
    Plain(Argument),
    In(Source),
    InOut(Source),
    Out(PathBuf, Shape),
}

/// A file to read, and which of its arrays if it is an archive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub path: PathBuf,
    pub array: Option<String>,
}

impl Source {
    /// `FILE` or `FILE:ARRAY`. Either name may have colons of its own, so the file is the longest that exists.
    fn new(whole: PathBuf) -> Self {
        let exists = |path: &Path| files::is_standard_stream(path) || path.exists();
        let text = whole.to_str().filter(|_| !exists(&whole)).unwrap_or_default();
        match text.rmatch_indices(':').find(|&(colon, _)| exists(text[..colon].as_ref())) {
            Some((colon, _)) => Self { path: text[..colon].into(), array: Some(text[colon + 1..].to_owned()) },
            None => Self { path: whole, array: None },
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)?;
        self.array.iter().try_for_each(|array| write!(f, ":{array}"))
    }
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let path =
            |text: &str| if text.is_empty() { Err("the file's name is missing") } else { Ok(PathBuf::from(text)) };
        Ok(match text.split_once(':') {
            None if text == "null" => Self::Plain(Argument::Null),
            None => return Err("an argument starts with its kind, as in i32:5, in:FILE or out:FILE:BYTES".to_owned()),
            Some(("in", file)) => Self::In(Source::new(path(file)?)),
            Some(("inout", file)) => Self::InOut(Source::new(path(file)?)),
            Some(("out", rest)) => {
                let (file, size) = rest.rsplit_once(':').ok_or("an output needs a size, as in out:FILE:4096")?;
                Self::Out(path(file)?, size.parse()?)
            }
            Some(("local", size)) => Self::Plain(Argument::Local(size.parse().map_err(|_| "give a number of bytes")?)),
            Some(("hex", digits)) => {
                Self::Plain(Argument::Value(parse_hex(digits).ok_or("give two hex digits for each byte")?))
            }
            Some((name, values)) => {
                let number_type: NumberType = name.parse()?;
                let elements = values.split(',').map(|value| number_type.parse(value));
                Self::Plain(Argument::Value(elements.collect::<Result<Vec<_>, _>>()?.concat()))
            }
        })
    }
}

fn parse_hex(digits: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (pairs, []) = digits.as_bytes().as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}
