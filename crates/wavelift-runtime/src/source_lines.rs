//! Finds the source lines of an address in a code object's DWARF, whoever wrote it.

use std::collections::BTreeMap;

use gimli::{
    AttributeValue, ColumnType, DebugLineOffset, EndianSlice, LineProgramHeader, LineRow, LittleEndian, SectionId,
};
use wavelift_machine::Source;
use wavelift_object::read::CodeObject;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// The sections that tell lines and inlined calls. They are read only for a fault or a profile.
pub struct SourceLines(Vec<(SectionId, Vec<u8>)>);

impl SourceLines {
    pub fn new(object: &CodeObject<'_>) -> Self {
        use SectionId::*;
        let wanted = [
            DebugLine,
            DebugLineStr,
            DebugInfo,
            DebugAbbrev,
            DebugAddr,
            DebugRanges,
            DebugRngLists,
            DebugStr,
            DebugStrOffsets,
        ];
        let contents =
            |id: SectionId| Some((id, object.sections.iter().find(|section| section.name == id.name())?.data.to_vec()));
        Self(wanted.into_iter().filter_map(contents).collect())
    }

    fn section(&self, wanted: SectionId) -> Bytes<'_> {
        Bytes::new(self.0.iter().find(|(id, _)| *id == wanted).map_or(&[], |(_, bytes)| bytes), LittleEndian)
    }

    pub fn line_tables(&self) -> &[u8] {
        self.section(SectionId::DebugLine).slice()
    }

    /// For each of some addresses in the file, which are in order: its line, then those of the calls that were inlined.
    /// What is damaged says nothing.
    pub fn find(&self, addresses: &[u64]) -> Vec<Vec<Source>> {
        let mut lines = vec![None; addresses.len()];
        self.fill_lines(addresses, &mut lines);
        let dwarf = gimli::Dwarf::load(|id| Ok::<_, ()>(self.section(id))).ok();
        let context = dwarf.and_then(|dwarf| addr2line::Context::from_dwarf(dwarf).ok());
        let calls = |address| context.as_ref().and_then(|context| inlined_calls(context, address)).unwrap_or_default();
        lines.into_iter().zip(addresses).map(|(line, &at)| line.into_iter().chain(calls(at)).collect()).collect()
    }

    /// From the line tables alone, since assembly with `.loc` has nothing else. The first row that has an address wins.
    fn fill_lines(&self, addresses: &[u64], lines: &mut [Option<Source>]) -> Option<()> {
        let bytes = self.section(SectionId::DebugLine);
        let mut open: BTreeMap<u64, usize> = addresses.iter().copied().zip(0..).collect();
        let (tables, mut offset) = (gimli::DebugLine::from(bytes), 0);
        while offset < bytes.len() && !open.is_empty() {
            let program = tables.program(DebugLineOffset(offset), 8, None, None).ok()?;
            offset += usize::from(program.header().format().initial_length_size()) + program.header().unit_length();
            let (mut rows, mut last) = (program.rows(), None::<LineRow>);
            while let Some((header, &row)) = rows.next_row().ok()? {
                while let Some(last) = last.filter(|last| last.address() < row.address())
                    && let Some((&address, &index)) = open.range(last.address()..row.address()).next()
                {
                    lines[index] = self.describe(header, &last);
                    open.remove(&address);
                }
                last = (!row.end_sequence()).then_some(row);
            }
        }
        Some(())
    }

    fn describe(&self, header: &LineProgramHeader<Bytes<'_>>, row: &LineRow) -> Option<Source> {
        let (line, file) = (row.line()?, row.file(header)?);
        let directory = file.directory(header).and_then(|directory| self.text(directory)).unwrap_or_default();
        let path = std::path::Path::new(&directory).join(self.text(file.path_name())?);
        let column = match row.column() {
            ColumnType::LeftEdge => None,
            ColumnType::Column(column) => Some(column.get()),
        };
        Some(Source { file: printable(&path.to_string_lossy()), line: line.get(), column })
    }

    fn text(&self, value: AttributeValue<Bytes<'_>>) -> Option<String> {
        let names = gimli::DebugLineStr::from(self.section(SectionId::DebugLineStr));
        let bytes = match value {
            AttributeValue::String(bytes) => bytes.slice(),
            AttributeValue::DebugLineStrRef(offset) => names.get_str(offset).ok()?.slice(),
            _ => return None,
        };
        Some(String::from_utf8_lossy(bytes).into_owned())
    }
}

fn inlined_calls(context: &addr2line::Context<Bytes<'_>>, address: u64) -> Option<Vec<Source>> {
    let (mut frames, mut calls) = (context.find_frames(address).skip_all_loads().ok()?, Vec::new());
    frames.next().ok()?;
    while let Some(frame) = frames.next().ok()? {
        if let Some(addr2line::Location { file: Some(file), line: Some(line), column }) = frame.location {
            calls.push(Source { file: printable(file), line: line.into(), column: column.map(u64::from) });
        }
    }
    Some(calls)
}

/// A name comes from the file, and must not drive the terminal.
fn printable(name: &str) -> String {
    name.replace(char::is_control, "?")
}
