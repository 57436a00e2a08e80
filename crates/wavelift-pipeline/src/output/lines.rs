//! Finds the source line of each instruction, through the IR instruction that it came from. Linear.

use rustc_hash::FxHashMap;
use wavelift_ir::{Function, Inst, Location, Md, Metadata, MetadataTable};
use wavelift_mir::Origin;
use wavelift_mir::encoded::Encoded;
use wavelift_object::write::{LineTable, SourceFile, SourceLine};

/// The line table of `.text`, as far as functions have been added.
#[derive(Default)]
pub struct Lines {
    pub table: LineTable,
    by_node: FxHashMap<Md, usize>,
    /// Linked modules each have their own node for a file.
    by_name: FxHashMap<SourceFile, usize>,
}

impl Lines {
    /// Adds a function whose code starts at `start`. As in LLVM, locations count only if the function has one itself.
    pub fn add(&mut self, metadata: &MetadataTable, function: &Function, encoded: &Encoded, start: u64) {
        let (Some(opening), Some(body)) = (metadata.location(function.location), &function.body) else {
            return self.push(metadata, start, None);
        };
        self.push(metadata, start, Some(Location { column: 0, ..opening }));
        // What the compiler adds, such as a wait, counts with the code before it.
        for &(offset, origin) in encoded.origins.iter().filter(|(_, origin)| *origin != Origin::NONE) {
            let location = metadata.location(body[Inst::from_u32(origin.0)].location);
            self.push(metadata, start + u64::from(offset), location);
        }
    }

    fn push(&mut self, metadata: &MetadataTable, offset: u64, location: Option<Location>) {
        let place = match (location.filter(|location| location.line != 0), self.table.rows.last()) {
            (Some(Location { line, column, file }), _) => SourceLine { file: self.file(metadata, file), line, column },
            (None, Some(&(_, last))) => SourceLine { line: 0, column: 0, ..last },
            (None, None) => return,
        };
        let rows = &mut self.table.rows;
        rows.pop_if(|last| last.0 == offset);
        if rows.last().is_none_or(|last| last.1 != place) {
            rows.push((offset, place));
        }
    }

    fn file(&mut self, metadata: &MetadataTable, node: Md) -> usize {
        *self.by_node.entry(node).or_insert_with(|| {
            let text = |node| metadata.string(node).unwrap_or_default();
            let file = match metadata[node] {
                Metadata::File { name, directory } => SourceFile::new(text(directory), text(name)),
                _ => SourceFile::new("", ""),
            };
            *self.by_name.entry(file).or_insert_with_key(|file| {
                self.table.files.push(file.clone());
                self.table.files.len() - 1
            })
        })
    }
}
