//! Writes a regular file in two steps, so that what can go wrong does so before any old contents are lost.

use std::fs::{File, Metadata};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// New contents that have room on the disk. Dropping them leaves the file as it was.
pub enum Staged<'a> {
    /// A file beside the output, which will take its name.
    Beside(NamedTempFile, PathBuf),
    /// The output itself, where a new file could not stand in for it.
    InPlace(Grown, &'a [u8]),
}

/// A file that already has the part of its new contents that lies past its old end.
pub struct Grown {
    file: File,
    /// What it is cut back to when this is dropped.
    length: u64,
}

impl<'a> Staged<'a> {
    pub fn new(path: &Path, bytes: &'a [u8]) -> io::Result<Self> {
        // Opening it shows that it may be written, which a rename would not ask.
        let existing = match File::options().write(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            opened => Some(opened?),
        };
        // Unlike tempfile's own, this way of creating the file gives it the permissions of any new file.
        let folder = path.parent().unwrap_or(Path::new("."));
        let beside = tempfile::Builder::new().prefix(".wavelift-").make_in(folder, |path| File::create_new(path));
        let mut beside = match (existing, beside) {
            (None, beside) => beside?,
            (Some(old), Ok(beside)) if can_stand_in(&beside.as_file().metadata()?, &old.metadata()?) => {
                beside.as_file().set_permissions(old.metadata()?.permissions())?;
                beside
            }
            (Some(old), _) => return Ok(Self::InPlace(Grown::new(old, bytes)?, bytes)),
        };
        beside.as_file_mut().write_all(bytes)?;
        Ok(Self::Beside(beside, path.to_owned()))
    }

    pub fn commit(self) -> io::Result<()> {
        match self {
            Self::Beside(file, path) => file.persist(path).map(drop).map_err(|failure| failure.error),
            Self::InPlace(mut grown, bytes) => {
                grown.file.rewind()?;
                grown.file.write_all(bytes)?;
                grown.length = bytes.len() as u64;
                grown.file.set_len(grown.length)
            }
        }
    }
}

impl Grown {
    fn new(file: File, bytes: &[u8]) -> io::Result<Self> {
        let mut grown = Self { length: file.metadata()?.len(), file };
        grown.file.seek(SeekFrom::End(0))?;
        grown
            .file
            .write_all(usize::try_from(grown.length).ok().and_then(|end| bytes.get(end..)).unwrap_or_default())?;
        Ok(grown)
    }
}

impl Drop for Grown {
    fn drop(&mut self) {
        // The error that led here is the one to report.
        let _ = self.file.set_len(self.length);
    }
}

/// A new file would leave the old one's other names behind, might have another owner, and cannot replace a mount.
#[cfg(unix)]
fn can_stand_in(new: &Metadata, old: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    old.nlink() == 1 && (new.uid(), new.gid(), new.dev()) == (old.uid(), old.gid(), old.dev())
}

#[cfg(not(unix))]
fn can_stand_in(_: &Metadata, _: &Metadata) -> bool {
    true
}
