//! Finds the code objects in a file, by its content.

use std::borrow::Cow;

use std::ops::Range;

use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, elf};

use wavelift_object::read::{ReadError, is_code_object};

use crate::{Entry, Group, bundle};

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
