//! Reading inputs and writing outputs, where `-` is standard input or output.

use std::fs;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result};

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

/// Writes a whole output. If that fails, a file that was already there stays as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result {
    if is_standard_stream(path) {
        return print(|out| out.write_all(bytes));
    }
    replace(path, bytes).map_err(|error| Failure::input(format!("cannot write {}: {error}", path.display())))
}

/// Fails if writing `output` would destroy one of `inputs`.
pub fn refuse_overwriting(inputs: &[PathBuf], output: &Path) -> Result {
    let identity = |path: &Path| fs::canonicalize(path).ok().filter(|real| !is_standard_stream(path) && real.is_file());
    match identity(output) {
        Some(real) if inputs.iter().any(|input| identity(input).as_ref() == Some(&real)) => {
            Err(Failure::usage(format!("{} is an input, and would be overwritten", output.display())))
        }
        _ => Ok(()),
    }
}

/// Lets `produce` write to buffered standard output. Use this and not `println!`, which panics on a closed pipe.
pub fn print(produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result {
    let mut out = BufWriter::new(io::stdout().lock());
    produce(&mut out).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::input(format!("cannot write to standard output: {error}")),
    })
}

/// Writes a file beside `path`, then renames it into place.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (path, permissions) = match fs::metadata(path) {
        // A rename would replace a device or a pipe, not write to it.
        Ok(existing) if !existing.is_file() => return fs::write(path, bytes),
        // Following links first keeps a link to the output a link.
        Ok(existing) => (fs::canonicalize(path)?, Some(existing.permissions())),
        Err(_) => (path.to_owned(), None),
    };
    // Unlike tempfile's own, this way of creating the file gives it the permissions of any new file.
    let mut file = tempfile::Builder::new()
        .prefix(".wavelift-")
        .make_in(path.parent().unwrap_or(Path::new(".")), |path| fs::File::create_new(path))?;
    file.as_file_mut().write_all(bytes)?;
    if let Some(permissions) = permissions {
        file.as_file().set_permissions(permissions)?;
    }
    file.persist(path)?;
    Ok(())
}
