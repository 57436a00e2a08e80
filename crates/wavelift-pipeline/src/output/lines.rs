//! Finds the source line of each instruction, through the IR instruction that it came from. Linear.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavelift_ir::{Function, Inst, Location, Md, Metadata, MetadataTable};
use wavelift_mir::Origin;
use wavelift_mir::encoded::Encoded;
use wavelift_object::write::{Caller, InlinedCall, LineTable, SourceFile, SourceLine};

/// The line table of `.text`, as far as functions have been added.
#[derive(Default)]
pub struct Lines {
    pub table: LineTable,
    by_node: FxHashMap<Md, usize>,
    /// Linked modules each have their own node for a file.
    by_name: FxHashMap<SourceFile, usize>,
    /// The inlined calls of the function that is being added, and their indices by node and parent.
    calls: Vec<InlinedCall>,
    by_call: FxHashMap<(Md, Option<usize>), usize>,
}

impl Lines {
    /// Adds a function whose code starts at `start`. As in LLVM, locations count only if the function has one itself.
    pub fn add(&mut self, metadata: &MetadataTable, name: &str, function: &Function, encoded: &Encoded, start: u64) {
        let (Some(opening), Some(body)) = (metadata.location(function.location), &function.body) else {
            return self.push(metadata, start, None);
        };
        self.push(metadata, start, Some(Location { column: 0, ..opening }));
        let (mut call, mut call_start) = (Md::NULL, start);
        // What the compiler adds, such as a wait, counts with the code before it.
        let mut previous = None;
        for &(offset, origin) in encoded.origins.iter().filter(|(_, origin)| *origin != Origin::NONE) {
            let node = body[Inst::from_u32(origin.0)].location;
            if previous.replace(node) == Some(node) {
                continue;
            }
            let (offset, location) = (start + u64::from(offset), metadata.location(node));
            self.push(metadata, offset, location);
            let inlined_at = location.map_or(Md::NULL, |location| location.inlined_at);
            if inlined_at != call {
                self.add_to_call(metadata, call, call_start..offset);
                (call, call_start) = (inlined_at, offset);
            }
        }
        let end = start + encoded.code.len() as u64;
        self.add_to_call(metadata, call, call_start..end);
        if !self.calls.is_empty() {
            self.by_call.clear();
            self.table.callers.push(Caller {
                name: name.to_owned(),
                code: start..end,
                calls: std::mem::take(&mut self.calls),
            });
        }
    }

    /// Notes that `code` came by the call `node`, and so by those around it.
    fn add_to_call(&mut self, metadata: &MetadataTable, node: Md, code: Range<u64>) {
        if code.is_empty() {
            return;
        }
        let (chain, mut parent) = (SmallVec::<[_; 8]>::from_iter(metadata.inlining_chain(node)), None);
        for (link, Location { line, column, file, .. }) in chain.into_iter().rev() {
            let index = *self.by_call.entry((link, parent)).or_insert(self.calls.len());
            if index == self.calls.len() {
                let place = SourceLine { file: self.file(metadata, file), line, column };
                self.calls.push(InlinedCall { place, parent, code: Vec::new() });
            }
            let call = &mut self.calls[index];
            match call.code.last_mut() {
                Some(last) if last.end == code.start => last.end = code.end,
                _ => call.code.push(code.clone()),
            }
            parent = Some(index);
        }
    }

    fn push(&mut self, metadata: &MetadataTable, offset: u64, location: Option<Location>) {
        let place = match (location.filter(|location| location.line != 0), self.table.rows.last()) {
            (Some(Location { line, column, file, .. }), _) => {
                SourceLine { file: self.file(metadata, file), line, column }
            }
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
