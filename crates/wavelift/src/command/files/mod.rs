//! Reading inputs and writing outputs, where `-` is standard input or output.

mod place;
mod staged;

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

pub use self::place::Place;
use self::staged::Staged;
use crate::command::failure::{Failure, Result};

/// Whether `path` is `-`.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call an input.
pub fn input_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Reads a whole input.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = if is_standard_stream(path) {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        fs::read(path)
    };
    bytes.map_err(|error| Failure::input(format!("cannot read {}: {error}", input_name(path))))
}

/// Fails, before any work is done, if standard input would be read twice, an output has nowhere to go, or an output
/// would destroy an input or another output.
pub fn check_paths(inputs: &[impl AsRef<Path>], outputs: &[impl AsRef<Path>]) -> Result {
    // An input that is not there is reported when it is read.
    let inputs: Vec<_> = inputs.iter().filter_map(|path| Place::of_input(path.as_ref()).ok()).collect();
    if inputs.iter().filter(|&place| *place == Place::STANDARD_INPUT).count() > 1 {
        return Err(Failure::usage("standard input can be read only once"));
    }
    // Identities hold files open, so all descriptors are looked up before the first is made.
    let outputs =
        outputs.iter().map(AsRef::as_ref).map(|path| Ok((path, output_place(path)?))).collect::<Result<Vec<_>>>()?;
    for (index, (path, place)) in outputs.iter().enumerate() {
        let Some(identity) = place.identity() else { continue };
        let is_same = |other: &Place| other.identity().as_ref() == Some(&identity);
        let name = if is_standard_stream(path) { "standard output".into() } else { path.to_string_lossy() };
        if inputs.iter().any(is_same) {
            return Err(Failure::usage(format!("{name} is an input, and would be overwritten")));
        }
        // What goes to descriptors follows what is there, as the shell arranged.
        let are_descriptors = |other: &Place| matches!((place, other), (Place::Descriptor(_), Place::Descriptor(_)));
        if let Some((other, _)) = outputs[..index].iter().find(|(_, other)| !are_descriptors(other) && is_same(other)) {
            let other = other.display();
            return Err(Failure::usage(format!(
                "{name} would be overwritten: it is the same file as the output {other}"
            )));
        }
    }
    Ok(())
}

pub fn output_place(path: &Path) -> Result<Place> {
    Place::of_output(path).map_err(|error| cannot_write(path, error))
}

/// Writes a whole output. If that fails, a file that was already there stays as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result {
    write_all(&[(path, bytes)])
}

/// Writes whole outputs. No file changes until all of them have room on the disk.
pub fn write_all(outputs: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Result {
    let places = outputs.iter().map(|(path, _)| output_place(path.as_ref())).collect::<Result<Vec<_>>>()?;
    let (mut files, mut streams) = (Vec::new(), Vec::new());
    for ((path, bytes), place) in outputs.iter().zip(&places) {
        let (path, bytes) = (path.as_ref(), bytes.as_ref());
        match place {
            Place::File(real) => {
                files.push((path, Staged::new(real, bytes).map_err(|error| cannot_write(path, error))?))
            }
            _ => streams.push((path, place, bytes)),
        }
    }
    // Standard output comes last: its reader may be slow, or may have seen enough and gone.
    let (printed, others): (Vec<_>, Vec<_>) =
        streams.into_iter().partition(|(_, place, _)| **place == Place::STANDARD_OUTPUT);
    others.into_iter().try_for_each(|(path, place, bytes)| write_stream(path, place, bytes))?;
    files.into_iter().try_for_each(|(path, staged)| staged.commit().map_err(|error| cannot_write(path, error)))?;
    printed.into_iter().try_for_each(|(path, place, bytes)| write_stream(path, place, bytes))
}

/// Lets `produce` write to buffered standard output. Use this and not `println!`, which panics on a closed pipe.
pub fn print(produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result {
    let mut out = BufWriter::new(io::stdout().lock());
    produce(&mut out).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::input(format!("cannot write to standard output: {error}")),
    })
}

fn write_stream(path: &Path, place: &Place, bytes: &[u8]) -> Result {
    let opened = match place {
        &Place::STANDARD_OUTPUT => return print(|out| out.write_all(bytes)),
        Place::Descriptor(number) => place::duplicate(*number),
        Place::Stream(path) | Place::File(path) => File::options().append(true).open(path),
    };
    opened.and_then(|mut stream| stream.write_all(bytes)).map_err(|error| cannot_write(path, error))
}

fn cannot_write(path: &Path, error: io::Error) -> Failure {
    Failure::input(format!("cannot write {}: {error}", path.display()))
}
