//! Kernel arguments as the command line gives them.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use wavelift::emulator::{Argument, Buffer, Device};

use super::array::{self, Shape};
use super::number::NumberType;
use crate::failure::{Failure, Result};
use crate::files;

#[derive(Clone, Debug)]
pub enum Spec {
    /// An argument that needs no memory.
    Plain(Argument),
    In(PathBuf),
    InOut(PathBuf),
    Out(PathBuf, Shape),
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let path =
            |text: &str| if text.is_empty() { Err("the file's name is missing") } else { Ok(PathBuf::from(text)) };
        Ok(match text.split_once(':') {
            None if text == "null" => Self::Plain(Argument::Null),
            None => return Err("an argument starts with its kind, as in i32:5, in:FILE or out:FILE:BYTES".to_owned()),
            Some(("in", file)) => Self::In(path(file)?),
            Some(("inout", file)) => Self::InOut(path(file)?),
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
                Self::Plain(Argument::Value(elements.collect::<std::result::Result<Vec<_>, _>>()?.concat()))
            }
        })
    }
}

fn parse_hex(digits: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (pairs, []) = digits.as_bytes().as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

/// A buffer to write out after the run.
pub struct Output<'a> {
    pub path: &'a Path,
    buffer: Buffer,
    form: Form<'a>,
}

enum Form<'a> {
    /// The file that it came from, and where the data starts in that.
    Original(Vec<u8>, usize),
    New(&'a Shape),
}

impl Spec {
    pub fn input(&self) -> Option<&Path> {
        if let Self::In(path) | Self::InOut(path) = self { Some(path) } else { None }
    }

    pub fn output(&self) -> Option<&Path> {
        if let Self::InOut(path) | Self::Out(path, _) = self { Some(path) } else { None }
    }

    /// Gives the argument its memory on the device.
    pub fn bind(&self, index: usize, device: &mut Device) -> Result<(Argument, Option<Output<'_>>)> {
        let name = |path: &Path| format!("argument {index} ({})", path.display());
        let (buffer, form) = match self {
            Self::Plain(argument) => return Ok((argument.clone(), None)),
            Self::Out(path, shape) => (device.allocate(&name(path), &[], shape.bytes)?, Form::New(shape)),
            Self::In(path) | Self::InOut(path) => {
                let file = files::read(path)?;
                let start = array::data_offset(&file)
                    .map_err(|why| Failure::input(format!("{}: {why}", files::input_name(path))))?;
                (device.allocate(&name(path), &file[start..], 0)?, Form::Original(file, start))
            }
        };
        Ok((Argument::Buffer(buffer), self.output().map(|path| Output { path, buffer, form })))
    }
}

impl Output<'_> {
    pub fn write(&self, device: &Device) -> Result {
        let (data, is_printed) = (device.read(self.buffer)?, files::is_standard_stream(self.path));
        let header = match &self.form {
            Form::Original(file, start) if file[*start..] == data && !is_printed => return Ok(()),
            Form::Original(file, start) => file[..*start].to_vec(),
            Form::New(shape @ Shape { element: Some(element), .. }) if is_printed => {
                return files::print(|out| shape.print(*element, &data, out));
            }
            Form::New(shape) if self.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npy")) => {
                shape.npy_header()
            }
            Form::New(_) => Vec::new(),
        };
        files::write(self.path, &if header.is_empty() { data } else { [header, data].concat() })
    }
}
