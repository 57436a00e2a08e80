//! Finds the code objects in a file, by its content.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, elf};
use serde::Serialize;
use wavelift_object::read::{CodeObject, ReadError, is_code_object};
use wavelift_target::TargetId;

use crate::Escaped;
use crate::bundle::{self, Compression};

/// After this many damaged bundles the rest of a file is given up.
const MAX_DAMAGED_BUNDLES: usize = 100;

/// Why a file yields no groups at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScanError {
    /// The file is of a kind that holds no code objects.
    #[error("{0}")]
    Unrecognized(&'static str),
    /// The file is a host ELF file that cannot be read.
    #[error(transparent)]
    Damaged(#[from] ReadError),
}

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

/// The groups of a file, in order. After a damaged bundle it goes on with the next that it can find.
#[derive(Clone, Debug)]
pub struct Groups<'a> {
    file: &'a [u8],
    /// The part of the file that is still to be read.
    rest: Option<Range<usize>>,
    is_code_object: bool,
    next_index: usize,
    damaged: usize,
    /// What is wrong with the file around its bundles.
    host_damage: Option<ReadError>,
}

/// Recognizes a code object, one or more offload bundles, or a host ELF file with a `.hip_fatbin` section.
pub fn scan(file: &[u8]) -> Result<Groups<'_>, ScanError> {
    let is_code_object = is_code_object(file);
    let mut groups = Groups { file, rest: None, is_code_object, next_index: 0, damaged: 0, host_damage: None };
    if is_code_object || bundle::starts_bundle(file) {
        groups.rest = Some(0..file.len());
    } else if file.starts_with(&elf::ELFMAG) && file.get(4) == Some(&elf::ELFCLASS64) {
        match fatbin_section(file) {
            Ok(None) => {
                return Err(ScanError::Unrecognized(
                    "a host ELF file with no .hip_fatbin section, so it holds no linked GPU code",
                ));
            }
            Ok(section) => groups.rest = section,
            // The section table is last, so truncation takes it first. The bundles before the cut are still sound.
            Err(error) => {
                let start = bundle::find(file).ok_or_else(|| error.clone())?;
                groups.rest = Some(start..file.len());
                groups.host_damage = Some(error);
            }
        }
    } else if file.starts_with(b"!<arch>\n") {
        return Err(ScanError::Unrecognized("a static library; unpack it with `ar x` and give the folder"));
    } else if file.is_empty() {
        return Err(ScanError::Unrecognized("the file is empty"));
    } else {
        return Err(ScanError::Unrecognized("not a code object, an offload bundle or a 64-bit host ELF file"));
    }
    Ok(groups)
}

fn fatbin_section(file: &[u8]) -> Result<Option<Range<usize>>, ReadError> {
    let header = elf::FileHeader64::<Endianness>::parse(file).map_err(|error| ReadError::new(0, error))?;
    let endian = header.endian().map_err(|error| ReadError::new(5, error))?;
    let table = header.sections(endian, file).map_err(|_| {
        ReadError::new(header.e_shoff(endian), "the section table cannot be read: the file is truncated or corrupt")
    })?;
    let found = table.section_by_name(endian, b".hip_fatbin").and_then(|(_, section)| section.file_range(endian));
    let Some((offset, size)) = found else { return Ok(None) };
    match offset.checked_add(size).filter(|&end| end <= file.len() as u64) {
        Some(end) => Ok(Some(offset as usize..end as usize)),
        None => Err(ReadError::new(offset, "the .hip_fatbin section ends past the end of the file")),
    }
}

impl<'a> Iterator for Groups<'a> {
    type Item = Result<Group<'a>, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(error) = self.host_damage.take() {
            return Some(Err(error));
        }
        let region = self.rest.take()?;
        if self.is_code_object {
            let end = self.file.len() as u64;
            let (entries, bytes) = (vec![Entry { id: None, range: 0..end }], Cow::Borrowed(self.file));
            return Some(Ok(Group { index: None, offset: 0, end, compression: None, table_size: 0, entries, bytes }));
        }
        // Linkers pad between bundles with zeros.
        let start = region.start + self.file[region.clone()].iter().position(|&byte| byte != 0)?;
        let rest = &self.file[start..region.end];
        self.next_index += 1;
        match bundle::read(rest, start as u64) {
            Ok(group) => {
                self.rest = Some(group.end as usize..region.end);
                Some(Ok(Group { index: Some(self.next_index - 1), ..group }))
            }
            Err(mut error) => {
                self.damaged += 1;
                match bundle::find(&rest[1..]) {
                    Some(next) if self.damaged < MAX_DAMAGED_BUNDLES => self.rest = Some(start + 1 + next..region.end),
                    Some(_) => {
                        error.cause += &format!("; after {MAX_DAMAGED_BUNDLES} damaged bundles, the rest is not read")
                    }
                    None => {}
                }
                Some(Err(error))
            }
        }
    }
}
