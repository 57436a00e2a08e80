//! DWARF line tables, which lead from code to its source.
//!
//! They are of DWARF 4, which has its file names in place and is what an assembler makes of `.file` and `.loc`. Readers
//! find a table through its compile unit, so each gets one, with nothing but its name, its range and the inlined calls.

use std::ops::Range;

use gimli::SectionId::{DebugAbbrev, DebugInfo, DebugLine, DebugRanges};
use gimli::write::{
    Address, AttributeValue, Dwarf, EndianVec, FileId, LineProgram, LineString, RangeList, RelocateWriter,
    RelocationTarget, Sections, Unit,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};

use super::{Object, Place, Relocation, Section, SectionId, SectionKind, Symbol, SymbolId, WriteError};
use crate::RelocationKind;

const ENCODING: Encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };

/// In DWARF a NUL ends a name.
fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// A file that code was compiled from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    directory: String,
    name: String,
}

impl SourceFile {
    /// The file `name`, which unless it is absolute lies in `directory`. That may be empty.
    pub fn new(directory: &str, name: &str) -> Self {
        // An empty name would end the list.
        Self { directory: storable(directory), name: storable(if name.is_empty() { "<unknown>" } else { name }) }
    }

    /// Its directory, which may be empty.
    pub fn directory(&self) -> &str {
        &self.directory
    }

    /// Its name, which is not empty.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// A place in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// An index into [`LineTable::files`].
    pub file: usize,
    /// Counted from 1, or 0 for code that belongs to no line.
    pub line: u32,
    /// Counted from 1, or 0 if unknown.
    pub column: u32,
}

/// A call that was inlined.
#[derive(Clone, Debug)]
pub struct InlinedCall {
    /// Where the call stood.
    pub place: SourceLine,
    /// The earlier call of the same [`Caller`] that brought this one along, if any.
    pub parent: Option<usize>,
    /// The offsets of the callee's code, in ascending order.
    pub code: Vec<Range<u64>>,
}

/// A function with inlined code.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Its symbol.
    pub name: String,
    /// The offsets of all its code.
    pub code: Range<u64>,
    /// Its calls.
    pub calls: Vec<InlinedCall>,
}

impl Caller {
    fn describe(&self, unit: &mut Unit, files: &[FileId]) {
        // Offsets from the unit's start need no relocations.
        let add = |unit: &mut Unit, parent, tag, code: &[Range<u64>]| {
            let pairs = code.iter().map(|range| gimli::write::Range::OffsetPair { begin: range.start, end: range.end });
            let (ranges, entry) = (unit.ranges.add(RangeList(pairs.collect())), unit.add(parent, tag));
            unit.get_mut(entry).set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
            entry
        };
        let function = add(unit, unit.root(), gimli::DW_TAG_subprogram, std::slice::from_ref(&self.code));
        unit.get_mut(function).set(gimli::DW_AT_name, AttributeValue::String(storable(&self.name).into()));
        let mut entries = Vec::with_capacity(self.calls.len());
        for InlinedCall { place, parent, code } in &self.calls {
            let parent = parent.map_or(function, |parent| entries[parent]);
            let id = add(unit, parent, gimli::DW_TAG_inlined_subroutine, code);
            let entry = unit.get_mut(id);
            entry.set(gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(files[place.file])));
            entry.set(gimli::DW_AT_call_line, AttributeValue::Udata(place.line.into()));
            entry.set(gimli::DW_AT_call_column, AttributeValue::Udata(place.column.into()));
            entries.push(id);
        }
    }
}

/// Where the code of one section came from.
#[derive(Clone, Debug, Default)]
pub struct LineTable {
    /// The files. The first names the compile unit.
    pub files: Vec<SourceFile>,
    /// Each offset at which the place changes, in ascending order, with the place from there on.
    pub rows: Vec<(u64, SourceLine)>,
    /// The functions that have inlined code.
    pub callers: Vec<Caller>,
}

impl LineTable {
    /// The producer that a compile unit names.
    pub const PRODUCER: &str = "wavelift";

    fn unit(&self, start: Address, size: u64) -> Unit {
        let string = |text: &str| LineString::String(text.into());
        let name = self.files[0].name();
        let encoding = LineEncoding::default();
        let mut program = LineProgram::new(ENCODING, encoding, string(""), None, string(name), None);
        let add_file = |file: &SourceFile| {
            // The empty directory is the working directory, which the program has already.
            let directory = match file.directory() {
                "" => program.default_directory(),
                directory => program.add_directory(string(directory)),
            };
            program.add_file(string(file.name()), directory, None)
        };
        let files: Vec<_> = self.files.iter().map(add_file).collect();
        program.begin_sequence(Some(start));
        for &(offset, SourceLine { file, line, column }) in &self.rows {
            let row = program.row();
            (row.address_offset, row.file, row.line, row.column) = (offset, files[file], line.into(), column.into());
            program.generate_row();
        }
        program.end_sequence(size);

        let mut unit = Unit::new(ENCODING, program);
        let root = unit.get_mut(unit.root());
        root.set(gimli::DW_AT_producer, AttributeValue::String(Self::PRODUCER.into()));
        root.set(gimli::DW_AT_name, AttributeValue::String(name.into()));
        root.set(gimli::DW_AT_low_pc, AttributeValue::Address(start));
        root.set(gimli::DW_AT_high_pc, AttributeValue::Data8(size));
        self.callers.iter().for_each(|caller| caller.describe(&mut unit, &files));
        unit
    }
}

/// A section as gimli writes it.
#[derive(Clone)]
struct Written {
    data: EndianVec<LittleEndian>,
    relocations: Vec<gimli::write::Relocation>,
}

impl RelocateWriter for Written {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.data
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.data
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}

impl Object {
    /// Adds the debug sections for these sections of code, which must be complete. A table with no rows adds nothing.
    pub fn add_line_tables<'a>(
        &mut self,
        tables: impl IntoIterator<Item = (SectionId, &'a LineTable)>,
    ) -> Result<(), WriteError> {
        let mut dwarf = Dwarf::new();
        for (section, table) in tables.into_iter().filter(|(_, table)| !table.rows.is_empty()) {
            let start = Address::Symbol { symbol: self.start_of(section).0, addend: 0 };
            dwarf.units.add(table.unit(start, self.sections[section.0].size()));
        }
        if dwarf.units.count() == 0 {
            return Ok(());
        }
        let mut written = Sections::new(Written { data: EndianVec::new(LittleEndian), relocations: Vec::new() });
        dwarf.write(&mut written).map_err(|error| WriteError::Lines(error.to_string()))?;

        // Only the last refers to the others.
        let mut starts = Vec::new();
        for id in [DebugAbbrev, DebugLine, DebugRanges, DebugInfo] {
            let Some(Written { data, relocations }) = written.get_mut(id).filter(|it| !it.data.slice().is_empty())
            else {
                continue;
            };
            let convert = |relocation: &gimli::write::Relocation| Relocation {
                offset: relocation.offset as u64,
                kind: if relocation.size == 8 { RelocationKind::Abs64 } else { RelocationKind::Abs32 },
                symbol: match relocation.target {
                    RelocationTarget::Symbol(index) => SymbolId(index),
                    RelocationTarget::Section(target) => {
                        starts.iter().find(|&&(id, _)| id == target).map(|&(_, start)| start).expect("it came before")
                    }
                },
                addend: relocation.addend,
            };
            let relocations = relocations.iter().map(convert).collect();
            let empty = Section::new(id.name(), SectionKind::Unloaded);
            let section = self.add_section(Section { data: data.take(), relocations, ..empty });
            starts.push((id, self.start_of(section)));
        }
        Ok(())
    }

    /// A nameless symbol for the start of a section. A function's own might be weak, and stand for another object's.
    fn start_of(&mut self, section: SectionId) -> SymbolId {
        self.add_symbol(Symbol { place: Place::At(section, 0), ..Symbol::default() })
    }
}
