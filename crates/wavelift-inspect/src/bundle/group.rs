//! The entries of a bundle, and where they lie in their file.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::Serialize;
use wavelift_object::read::{CodeObject, ReadError};
use wavelift_target::TargetId;

use super::Compression;
use crate::Escaped;

/// The code objects among which a runtime picks one: the entries of a bundle, or a file that is one code object.
#[derive(Clone, Debug)]
pub struct Group<'a> {
    /// Its number among the file's bundles, from 0. `None` if it is no bundle.
    pub index: Option<usize>,
    /// Where it starts in the file.
    pub offset: u64,
    /// Where it ends in the file.
    pub end: u64,
    /// How the file stores it.
    pub compression: Option<Compression>,
    /// Where a bundle's entry table ends.
    pub table_size: usize,
    /// Its entries, in order.
    pub entries: Vec<Entry>,
    pub(crate) bytes: Cow<'a, [u8]>,
}

/// An entry of a [`Group`].
#[derive(Clone, Debug)]
pub struct Entry {
    /// The entry's ID in a bundle, such as `hipv4-amdgcn-amd-amdhsa--gfx942`.
    pub id: Option<String>,
    /// Where it lies in the group. In a truncated bundle, not all of it is there.
    pub range: Range<u64>,
}

/// Where something is in a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Place {
    /// The bundle's number, from 0.
    pub bundle: Option<usize>,
    /// The entry's ID.
    pub entry: Option<String>,
    /// The offset in the file of the code object, or of its bundle if that is compressed.
    pub offset: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(bundle) = self.bundle {
            write!(f, ", bundle {bundle}")?;
        }
        self.entry.as_ref().map_or(Ok(()), |id| write!(f, ", entry {}", Escaped(id)))
    }
}

impl Entry {
    /// What follows the offload kind in the ID of an entry for AMD GPUs: the triple and the target ID.
    fn gpu_target(&self) -> Option<&str> {
        let (_, target) = self.id.as_ref()?.split_once('-')?;
        (target.starts_with("amdgcn-") || target.starts_with("amdgpu")).then_some(target)
    }

    /// Whether it should hold a code object, and not the host's part or another device's.
    pub fn is_for_amd_gpu(&self) -> bool {
        self.id.is_none() || self.gpu_target().is_some()
    }

    /// The target that its ID names, which is what a runtime picks it by.
    pub fn named_target(&self) -> Option<TargetId> {
        self.gpu_target()?.parse().ok()
    }
}

impl Group<'_> {
    /// The entries that should hold code objects.
    pub fn gpu_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.is_for_amd_gpu())
    }

    /// Where the group is, or one of its entries.
    pub fn place(&self, entry: Option<&Entry>) -> Place {
        let within = entry.filter(|_| self.compression.is_none()).map_or(0, |entry| entry.range.start);
        Place {
            bundle: self.index,
            entry: entry.and_then(|entry| entry.id.clone()),
            offset: self.offset.saturating_add(within),
        }
    }

    /// The bytes of an entry.
    pub fn bytes(&self, entry: &Entry) -> Result<&[u8], ReadError> {
        let slice = || self.bytes.get(usize::try_from(entry.range.start).ok()?..usize::try_from(entry.range.end).ok()?);
        slice().ok_or_else(|| {
            let size = entry.range.end - entry.range.start;
            let cause = format!("the entry takes {size} bytes, more than are there: the file is truncated or corrupt");
            self.locate(entry, ReadError::new(0, cause))
        })
    }

    /// The code object of an entry.
    pub fn open(&self, entry: &Entry) -> Result<CodeObject<'_>, ReadError> {
        let bytes = self.bytes(entry)?;
        if bytes.starts_with(b"BC\xc0\xde") {
            let cause = "the entry holds LLVM bitcode, as -fgpu-rdc leaves it until the program is linked";
            return Err(self.locate(entry, ReadError::new(0, cause)));
        }
        CodeObject::parse(bytes).map_err(|error| self.locate(entry, error))
    }

    /// Turns an error at an offset in an entry into one at an offset in the file.
    pub fn locate(&self, entry: &Entry, error: ReadError) -> ReadError {
        let within = entry.range.start.saturating_add(error.offset);
        match self.compression {
            None => ReadError::new(self.offset.saturating_add(within), error.cause),
            Some(_) => {
                ReadError::new(self.offset, format!("at {within:#x} of the decompressed bundle: {}", error.cause))
            }
        }
    }
}
