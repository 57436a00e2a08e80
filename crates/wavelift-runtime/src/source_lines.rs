//! Finds the source line of an address in a code object's DWARF line tables, whoever wrote them.

use gimli::{AttributeValue, ColumnType, DebugLineOffset, EndianSlice, LineProgramHeader, LineRow, LittleEndian};
use wavelift_object::read::CodeObject;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// The sections that line tables need. They are read only once there is a fault to report.
pub struct SourceLines {
    tables: Vec<u8>,
    /// From DWARF 5 on, the names of files are here.
    names: Vec<u8>,
}

impl SourceLines {
    pub fn new(object: &CodeObject<'_>) -> Self {
        let contents = |name: &str| {
            object.sections.iter().find(|section| section.name == name).map_or(Vec::new(), |found| found.data.to_vec())
        };
        Self { tables: contents(".debug_line"), names: contents(".debug_line_str") }
    }

    /// Such as `softmax.py:12:5`, for an address in the file. Tables that are damaged say nothing.
    pub fn find(&self, address: u64) -> Option<String> {
        let (tables, mut offset) = (gimli::DebugLine::new(&self.tables, LittleEndian), 0);
        while offset < self.tables.len() {
            let program = tables.program(DebugLineOffset(offset), 8, None, None).ok()?;
            offset += usize::from(program.header().format().initial_length_size()) + program.header().unit_length();
            let (mut rows, mut last) = (program.rows(), None::<LineRow>);
            while let Some((header, &row)) = rows.next_row().ok()? {
                if let Some(last) = last.filter(|last| (last.address()..row.address()).contains(&address)) {
                    return self.describe(header, &last);
                }
                last = (!row.end_sequence()).then_some(row);
            }
        }
        None
    }

    fn describe(&self, header: &LineProgramHeader<Bytes<'_>>, row: &LineRow) -> Option<String> {
        let (line, file) = (row.line()?, row.file(header)?);
        let directory = file.directory(header).and_then(|directory| self.text(directory)).unwrap_or_default();
        let path = std::path::Path::new(&directory).join(self.text(file.path_name())?);
        Some(match row.column() {
            ColumnType::LeftEdge => format!("{}:{line}", path.display()),
            ColumnType::Column(column) => format!("{}:{line}:{column}", path.display()),
        })
    }

    /// A name comes from the file, and must not drive the terminal.
    fn text(&self, value: AttributeValue<Bytes<'_>>) -> Option<String> {
        let names = gimli::DebugLineStr::new(&self.names, LittleEndian);
        let bytes = match value {
            AttributeValue::String(bytes) => bytes.slice(),
            AttributeValue::DebugLineStrRef(offset) => names.get_str(offset).ok()?.slice(),
            _ => return None,
        };
        Some(String::from_utf8_lossy(bytes).replace(char::is_control, "?"))
    }
}
