//! The files behind a kernel's buffers: reading them before the run, and their new contents after it.

use std::path::{Path, PathBuf};

use wavelift::emulator::{Argument, Buffer, Device};

use super::archive;
use super::argument::{Source, Spec};
use super::array::{self, Shape};
use crate::command::failure::{Failure, Result};
use crate::command::files;

/// The files that the arguments name, and the buffers that go back to them.
#[derive(Default)]
pub struct Buffers<'a> {
    outputs: Vec<Output<'a>>,
}

struct Output<'a> {
    path: &'a Path,
    form: Form<'a>,
}

enum Form<'a> {
    New(Buffer, &'a Shape),
    /// A raw or `.npy` file.
    Updated(Loaded),
    /// A `.npz` file, and those of its members that are buffers.
    Archive(Vec<u8>, Vec<(String, Loaded)>),
}

/// A buffer, the raw or `.npy` bytes that it came from, and where the data starts in those.
struct Loaded {
    buffer: Buffer,
    original: Vec<u8>,
    start: usize,
}

impl Loaded {
    /// The original with the buffer's data, if that has changed.
    fn updated(&self, device: &Device) -> Result<Option<Vec<u8>>> {
        let ((header, old), new) = (self.original.split_at(self.start), device.read(self.buffer)?);
        Ok((old != new).then(|| [header, &new].concat()))
    }
}

/// The files that the arguments only read, and those that they write. An archive is one file for all of its arrays.
pub fn files_of(arguments: &[Spec]) -> (Vec<&Path>, Vec<&Path>) {
    let (mut read, mut written, mut archives) = (Vec::new(), Vec::new(), Vec::new());
    for argument in arguments {
        match argument {
            Spec::InOut(Source { path, array: Some(_) }) if archives.contains(&path) => {}
            Spec::InOut(Source { path, array }) => {
                archives.extend(array.as_ref().map(|_| path));
                written.push(path.as_path());
            }
            Spec::Out(path, _) => written.push(path),
            Spec::In(_) | Spec::Plain(_) => {}
        }
    }
    for argument in arguments {
        if let Spec::In(source) = argument {
            let is_written = arguments.iter().any(|other| matches!(other, Spec::InOut(other) if other == source));
            let is_left_alone = source.array.is_some() && archives.contains(&&source.path) && !is_written;
            read.extend((!is_left_alone).then_some(source.path.as_path()));
        }
    }
    (read, written)
}

impl<'a> Buffers<'a> {
    /// Gives an argument its memory on the device.
    pub fn bind(&mut self, index: usize, spec: &'a Spec, device: &mut Device) -> Result<Argument> {
        let name = |file: &dyn std::fmt::Display| format!("argument {index} ({file})");
        let source = match spec {
            Spec::Plain(argument) => return Ok(argument.clone()),
            Spec::Out(path, shape) => {
                let buffer = device.allocate(&name(&path.display()), &[], shape.bytes)?;
                self.outputs.push(Output { path, form: Form::New(buffer, shape) });
                return Ok(Argument::Buffer(buffer));
            }
            Spec::In(source) | Spec::InOut(source) => source,
        };
        let Source { path, array } = source;
        let unsuitable = |why: String| Failure::input(format!("{}: {why}", files::input_name(path)));
        let file = files::read(path)?;
        let (original, member) = if archive::is_archive(&file) {
            let (member, contents) = archive::read(&file, array.as_deref()).map_err(unsuitable)?;
            if !array::is_npy(&contents) {
                return Err(unsuitable(format!("its member {member} is no NumPy array")));
            }
            (contents, Some((member, file)))
        } else if let Some(array) = array {
            return Err(unsuitable(format!("it is no .npz file, so it has no array {array:?}")));
        } else {
            (file, None)
        };
        let start = array::data_offset(&original).map_err(unsuitable)?;
        let buffer = device.allocate(&name(source), &original[start..], 0)?;
        if let Spec::InOut(_) = spec {
            self.write_back(path, member, Loaded { buffer, original, start })?;
        }
        Ok(Argument::Buffer(buffer))
    }

    /// `member` is its name in an archive, and that archive.
    fn write_back(&mut self, path: &'a Path, member: Option<(String, Vec<u8>)>, loaded: Loaded) -> Result {
        let earlier = self.outputs.iter_mut().find(|output| output.path == path).map(|output| &mut output.form);
        match (member, earlier) {
            (Some((name, _)), Some(Form::Archive(_, members))) => {
                if members.iter().any(|(other, _)| *other == name) {
                    return Err(Failure::usage(format!("{name} of {} would be written twice", path.display())));
                }
                members.push((name, loaded));
            }
            (Some((name, file)), _) => {
                self.outputs.push(Output { path, form: Form::Archive(file, vec![(name, loaded)]) })
            }
            (None, _) => self.outputs.push(Output { path, form: Form::Updated(loaded) }),
        }
        Ok(())
    }

    /// What each file is to hold after the run. One that the kernel did not change is left out.
    pub fn results(self, device: &Device) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let mut results = Vec::new();
        for Output { path, form } in self.outputs {
            let (changed, original) = match form {
                Form::New(buffer, shape) => (Some(new_file(path, shape, device.read(buffer)?)?), Vec::new()),
                Form::Updated(loaded) => (loaded.updated(device)?, loaded.original),
                Form::Archive(file, members) => (updated_archive(&file, &members, device)?, file),
            };
            let contents = changed.or(files::is_standard_stream(path).then_some(original));
            results.extend(contents.map(|contents| (path.to_owned(), contents)));
        }
        Ok(results)
    }
}

fn updated_archive(file: &[u8], members: &[(String, Loaded)], device: &Device) -> Result<Option<Vec<u8>>> {
    let mut changed: Option<Vec<u8>> = None;
    for (name, loaded) in members {
        if let Some(contents) = loaded.updated(device)? {
            changed = Some(archive::replace(changed.as_deref().unwrap_or(file), name, &contents)?);
        }
    }
    Ok(changed)
}

/// The path chooses the format.
fn new_file(path: &Path, shape: &Shape, data: Vec<u8>) -> Result<Vec<u8>> {
    let ends_in = |extension| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case(extension));
    Ok(match shape.element {
        Some(element) if files::is_standard_stream(path) => shape.text(element, &data).into_bytes(),
        _ if ends_in("npy") => [shape.npy_header(), data].concat(),
        _ if ends_in("npz") => archive::holding(&[shape.npy_header(), data].concat())?,
        _ => data,
    })
}
