//! Walks the code objects in files and folders, for the commands that work on any producer's binaries.

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use wavelift_inspect::{Group, ScanError};
use wavelift_object::read::ReadError;

use crate::command::failure::{Failure, Result};
use crate::command::files;

/// Smaller files are done too soon for progress to be worth showing.
const PROGRESS_FROM_BYTES: usize = 64 << 20;

type Visit<'a> = dyn FnMut(&Source<'_>, Found<'_>) -> Result + 'a;

/// The file that a walk is in.
pub struct Source<'a> {
    /// What messages call it.
    pub name: &'a str,
    pub path: &'a Path,
    /// Whether it is an ELF file: a code object, or a host's program or library.
    pub is_elf: bool,
    progress: ProgressBar,
}

impl Source<'_> {
    /// Runs `print` with the progress bar out of its way.
    pub fn printing<T>(&self, print: impl FnOnce() -> T) -> T {
        self.progress.suspend(print)
    }
}

/// What a walk comes upon.
pub enum Found<'a> {
    /// A bundle, or a code object on its own.
    Group(&'a Group<'a>),
    /// A part of a file that cannot be read. The walk goes on after it.
    Damage(ReadError),
}

/// Calls `visit` with each file in `path` and with what is in it. In a folder, other files are passed over.
pub fn walk(path: &Path, visit: &mut Visit<'_>) -> Result {
    if files::is_standard_stream(path) || !path.is_dir() {
        let name = files::input_name(path);
        return walk_file(path, visit)?.map_err(|why| Failure::input(format!("{name}: {why}")));
    }
    let mut has_code = false;
    // Links are not followed: a library's would show its code objects two or three times.
    for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            has_code |= walk_file(entry.path(), visit)?.is_ok();
        }
    }
    if has_code { Ok(()) } else { Err(Failure::input(format!("no file in {} holds GPU code", path.display()))) }
}

/// The inner error says why the file is not of a kind that holds code objects.
fn walk_file(path: &Path, visit: &mut Visit<'_>) -> Result<std::result::Result<(), &'static str>> {
    let (name, bytes) = (&files::input_name(path), &**load(path)?);
    let progress =
        if bytes.len() < PROGRESS_FROM_BYTES { ProgressBar::hidden() } else { ProgressBar::new(bytes.len() as u64) };
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}")?;
    let source = Source {
        name,
        path,
        is_elf: bytes.starts_with(b"\x7fELF"),
        progress: progress.with_style(style).with_finish(ProgressFinish::AndClear),
    };
    let groups = match wavelift_inspect::scan(bytes) {
        Ok(groups) => groups,
        Err(ScanError::Unrecognized(why)) => return Ok(Err(why)),
        Err(ScanError::Damaged(error)) => return visit(&source, Found::Damage(error)).map(Ok),
    };
    let mut is_empty = true;
    for group in groups {
        is_empty = false;
        match group {
            Ok(group) => {
                visit(&source, Found::Group(&group))?;
                source.progress.set_position(group.end);
            }
            Err(error) => visit(&source, Found::Damage(error))?,
        }
    }
    Ok(if is_empty { Err("its .hip_fatbin section is empty") } else { Ok(()) })
}

/// A file is mapped, so that only the parts that are looked at are ever read. A pipe is read whole.
fn load(path: &Path) -> Result<Box<dyn Deref<Target = [u8]>>> {
    if files::is_standard_stream(path) || !path.is_file() {
        return Ok(Box::new(files::read(path)?));
    }
    // SAFETY: the mapping is only read. As for any tool that maps its input, another process must not change the file
    // meanwhile; wavelift itself writes to no file that it has mapped.
    #[allow(unsafe_code)]
    let mapped = File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
    Ok(Box::new(mapped.map_err(|error| Failure::input(format!("cannot read {}: {error}", path.display())))?))
}
