//! `.file` and `.loc`, which say where instructions came from.

use std::collections::{BTreeMap, HashMap};

use wavelift_isa::Error;
use wavelift_isa::syntax::{Cursor, Location};
use wavelift_object::write::{LineTable, SourceFile, SourceLine};

use super::Assembler;

/// Each section's table holds the names that it uses, so without a limit a long one could be repeated endlessly.
const MAX_NAME_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Lines {
    /// The files, by the source's numbers.
    files: HashMap<usize, SourceFile>,
    /// The last `.loc`, until an instruction follows it. Its file has the source's number.
    pending: Option<SourceLine>,
    /// The table of each section, and its index for each of the source's numbers.
    tables: BTreeMap<usize, (LineTable, HashMap<usize, usize>)>,
}

impl Lines {
    /// Notes that an instruction starts at `at`. A `.loc` whose file is unknown says nothing.
    pub(super) fn note_instruction(&mut self, at: Location) {
        let Some(place) = self.pending.take() else { return };
        let Some(source) = self.files.get(&place.file) else { return };
        let (table, indices) = self.tables.entry(at.section).or_default();
        let file = *indices.entry(place.file).or_insert_with(|| {
            table.files.push(source.clone());
            table.files.len() - 1
        });
        table.rows.push((at.offset, SourceLine { file, ..place }));
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = (usize, &LineTable)> {
        self.tables.iter().map(|(&section, (table, _))| (section, table))
    }
}

impl Assembler {
    /// `.file NUMBER ["DIRECTORY"] "NAME"`. Without a number it names the whole source, which nothing needs.
    pub(super) fn source_file(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        if let Some(number) = next_number(cursor)? {
            let first = path(cursor)?;
            let file = match cursor.rest().starts_with('"') {
                true => SourceFile::new(&first, &path(cursor)?),
                false => SourceFile::new("", &first),
            };
            self.lines.files.insert(number as usize, file);
        }
        // A checksum and the file's text may follow.
        cursor.advance(cursor.rest().len());
        Ok(())
    }

    /// `.loc FILE LINE [COLUMN]`.
    pub(super) fn source_line(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let file = next_number(cursor)?.ok_or_else(|| cursor.expected("the number of a file"))? as usize;
        let (line, column) = (next_number(cursor)?.unwrap_or(0), next_number(cursor)?.unwrap_or(0));
        self.lines.pending = Some(SourceLine { file, line, column });
        // Flags for debuggers, such as `prologue_end`, may follow.
        cursor.advance(cursor.rest().len());
        Ok(())
    }
}

/// Reads a decimal number if a digit is next. Only spaces separate these, so they are not expressions.
fn next_number(cursor: &mut Cursor) -> Result<Option<u32>, Error> {
    let rest = cursor.rest();
    let digits = &rest[..rest.find(|letter: char| !letter.is_ascii_alphanumeric()).unwrap_or(rest.len())];
    if !digits.starts_with(|letter: char| letter.is_ascii_digit()) {
        return Ok(None);
    }
    let number = digits.parse().map_err(|_| cursor.expected("a decimal number of 32 bits"))?;
    cursor.advance(digits.len());
    Ok(Some(number))
}

fn path(cursor: &mut Cursor) -> Result<String, Error> {
    let (start, bytes) = (*cursor, cursor.string()?);
    if bytes.len() > MAX_NAME_BYTES {
        return Err(start.error(format!("the name has {} bytes, and the limit is {MAX_NAME_BYTES}", bytes.len())));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
