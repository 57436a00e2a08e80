//! Where a path leads, and whether two paths lead to the same data.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::is_standard_stream;

/// Linux's limit.
const MAX_LINKS: usize = 40;

/// What a path names once its links are followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// An open file of this process, as `-`, `/dev/stdout` and `/dev/fd/3` are. Others share its position, so it must be
    /// neither opened again nor replaced.
    Descriptor(i32),
    /// A device, a pipe, or an open file of another process.
    Stream(PathBuf),
    /// A regular file, which need not exist yet, by a path without links.
    File(PathBuf),
}

/// What two paths share if writing one changes the other.
#[derive(Debug, PartialEq, Eq)]
pub enum Identity {
    Existing(same_file::Handle),
    Planned(PathBuf),
}

impl Place {
    pub const STANDARD_INPUT: Self = Self::Descriptor(0);
    pub const STANDARD_OUTPUT: Self = Self::Descriptor(1);

    pub fn of_input(path: &Path) -> io::Result<Self> {
        if is_standard_stream(path) { Ok(Self::STANDARD_INPUT) } else { Self::follow(path) }
    }

    pub fn of_output(path: &Path) -> io::Result<Self> {
        if is_standard_stream(path) { Ok(Self::STANDARD_OUTPUT) } else { Self::follow(path) }
    }

    /// Follows one link at a time, since `canonicalize` would pass through a descriptor and fail at a dangling link.
    fn follow(path: &Path) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let is_folder = path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
            let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), is_folder) else {
                return Err(io::ErrorKind::IsADirectory.into());
            };
            let folder = folder.canonicalize()?;
            let real = folder.join(name);
            if folder.ends_with("fd") && (folder.starts_with("/proc") || folder == Path::new("/dev/fd")) {
                let is_ours = folder.starts_with(fs::canonicalize("/proc/self").unwrap_or_else(|_| "/dev".into()));
                // That fails unless the descriptor is open.
                real.symlink_metadata()?;
                let number = name.to_str().and_then(|name| name.parse().ok()).filter(|_| is_ours);
                return Ok(number.map_or(Self::Stream(real), Self::Descriptor));
            }
            match real.symlink_metadata() {
                Ok(found) if found.is_symlink() => path = folder.join(real.read_link()?),
                Ok(found) if !found.is_file() => return Ok(Self::Stream(real)),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => return Ok(Self::File(real)),
            }
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }

    /// Only regular files have one: a pipe or a device can take any number of outputs.
    pub fn identity(&self) -> Option<Identity> {
        let is_regular = |found: io::Result<Metadata>| found.is_ok_and(|found| found.is_file());
        let file = match self {
            Self::Descriptor(number) => duplicate(*number).ok().filter(|file| is_regular(file.metadata()))?,
            Self::Stream(path) => is_regular(path.metadata()).then(|| File::open(path).ok())??,
            Self::File(path) => match File::open(path) {
                Ok(file) => file,
                Err(_) => return Some(Identity::Planned(path.clone())),
            },
        };
        same_file::Handle::from_file(file).ok().map(Identity::Existing)
    }
}

/// Another handle to an open descriptor, with the same position.
#[cfg(unix)]
pub fn duplicate(number: i32) -> io::Result<File> {
    // SAFETY: the number is that of a standard stream, which Rust keeps open, or `Place::follow` has seen it open. The
    // command closes no descriptor that it inherited.
    #[allow(unsafe_code)]
    let descriptor = unsafe { std::os::fd::BorrowedFd::borrow_raw(number) };
    descriptor.try_clone_to_owned().map(File::from)
}

#[cfg(not(unix))]
pub fn duplicate(_: i32) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
