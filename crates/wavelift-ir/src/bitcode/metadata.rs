//! Metadata. A node is built only when something kept refers to it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::stream::{BlockRef, Cursor, Record};
use super::{Reader, Result, Slot, bytes, item, malformed, string};
use crate::{Attachments, Location, Md, MdKind, Metadata};

/// What a node's record says. Other nodes are named by their number plus one, or 0 for none.
#[derive(Clone)]
enum Raw<'a> {
    Dropped,
    String(&'a [u8]),
    Value(u64),
    Tuple(Range<usize>),
    File { name: u64, directory: u64 },
    Scope { line: u64, column: u64, file: u64 },
    Location { line: u64, column: u64, scope: u64, inlined_at: u64 },
}

#[derive(Default)]
pub(super) struct Nodes<'a> {
    /// The module's nodes, then those of the function being read.
    nodes: Vec<(Raw<'a>, Option<Md>)>,
    operands: Vec<u64>,
    /// The numbers of the nodes that have an index but no contents yet.
    unbuilt: Vec<usize>,
    kinds: FxHashMap<u64, MdKind>,
    /// The named metadata and the attachments of declarations, which may precede what they need.
    named: Vec<(String, Vec<u64>)>,
    declaration_attachments: Vec<Vec<u64>>,
}

impl Nodes<'_> {
    /// A mark to go back to when a function ends.
    pub(super) fn mark(&self) -> (usize, usize) {
        (self.nodes.len(), self.operands.len())
    }

    pub(super) fn release(&mut self, mark: (usize, usize)) {
        self.nodes.truncate(mark.0);
        self.operands.truncate(mark.1);
    }
}

impl<'a> Reader<'a> {
    pub(super) fn metadata_block(&mut self, block: BlockRef) -> Result<()> {
        let (mut cursor, mut record, mut name) = (self.stream.enter(block), Record::default(), String::new());
        let nodes = &mut self.nodes;
        while cursor.next_record(&mut record)? {
            let at = |index| record.optional(index);
            let raw = match record.code {
                2 => Raw::Value(at(1)),
                3 | 5 => {
                    nodes.operands.extend_from_slice(&record.operands);
                    Raw::Tuple(nodes.operands.len() - record.operands.len()..nodes.operands.len())
                }
                7 => Raw::Location { line: at(1), column: at(2), scope: at(3).wrapping_add(1), inlined_at: at(4) },
                16 => Raw::File { name: at(1), directory: at(2) },
                // A subprogram, a lexical block, and a lexical block's part in another file.
                21 => Raw::Scope { line: at(5), column: 0, file: at(4) },
                22 => Raw::Scope { line: at(3), column: at(4), file: at(2) },
                23 => Raw::Scope { line: 0, column: 0, file: at(2) },
                // These define no node: a name, a kind, named metadata, strings, attachments and the index.
                code @ (4 | 6 | 10 | 35 | 36 | 38 | 39) => {
                    match code {
                        4 => name = string(&record.operands)?,
                        6 => nodes.kinds.extend(MdKind::from_input(&bytes(record.tail(1))).map(|kind| (at(0), kind))),
                        10 => nodes.named.push((std::mem::take(&mut name), record.operands.clone())),
                        35 => add_strings(nodes, &record)?,
                        36 => nodes.declaration_attachments.push(record.operands.clone()),
                        _ => {}
                    }
                    continue;
                }
                _ => Raw::Dropped,
            };
            nodes.nodes.push((raw, None));
        }
        Ok(())
    }

    pub(super) fn finish_module_metadata(&mut self) -> Result<()> {
        for (name, operands) in std::mem::take(&mut self.nodes.named) {
            if !name.starts_with("llvm.dbg.") {
                let operands = operands.iter().map(|&number| self.node(number)).collect::<Result<_>>()?;
                self.module.metadata.named.push((name.into(), operands));
            }
        }
        for record in std::mem::take(&mut self.nodes.declaration_attachments) {
            // Globals have the first numbers, in the order of their records.
            let Some((&number, pairs)) = record.split_first() else { continue };
            let global = *item(&self.module.symbols, number, "global")?;
            self.module[global].attachments = self.attachments(pairs, false)?.0;
        }
        self.build_nodes()
    }

    /// The node with this number. Its contents follow with [`build_nodes`](Self::build_nodes).
    pub(super) fn node(&mut self, number: u64) -> Result<Md> {
        item(&self.nodes.nodes, number, "metadata node")?;
        Ok(*self.nodes.nodes[number as usize].1.get_or_insert_with(|| {
            self.nodes.unbuilt.push(number as usize);
            self.module.metadata.add(Metadata::Null)
        }))
    }

    fn optional_node(&mut self, operand: u64) -> Result<Md> {
        operand.checked_sub(1).map_or(Ok(Md::NULL), |number| self.node(number))
    }

    /// The kept attachments among `pairs` of kinds and nodes, and the `!dbg` one if it `has_location`.
    pub(super) fn attachments(&mut self, pairs: &[u64], has_location: bool) -> Result<(Attachments, Md)> {
        let (mut list, mut location) = (smallvec::SmallVec::<[_; 8]>::new(), Md::NULL);
        for &[kind, node] in pairs.as_chunks().0 {
            match self.nodes.kinds.get(&kind).copied() {
                Some(MdKind::Dbg) if has_location => location = self.node(node)?,
                Some(MdKind::Dbg) | None => {}
                Some(kind) => list.push((kind, self.node(node)?)),
            }
        }
        Ok((self.module.metadata.intern_attachments(&list), location))
    }

    /// A place in the file of `scope`.
    pub(super) fn location(&mut self, line: u64, column: u64, scope: u64, inlined_at: u64) -> Result<Metadata> {
        let scope = scope.checked_sub(1).map(|number| item(&self.nodes.nodes, number, "metadata node")).transpose()?;
        let file = if let Some(&(Raw::Scope { file, .. }, _)) = scope { self.optional_node(file)? } else { Md::NULL };
        Ok(Metadata::Location(Location {
            line: line as u32,
            column: column as u32,
            file,
            inlined_at: self.optional_node(inlined_at)?,
        }))
    }

    pub(super) fn build_nodes(&mut self) -> Result<()> {
        while let Some(number) = self.nodes.unbuilt.pop() {
            let Some((raw, Some(md))) = self.nodes.nodes.get(number).cloned() else { continue };
            self.module.metadata[md] = match raw {
                Raw::Dropped => Metadata::Null,
                Raw::String(text) => Metadata::String(String::from_utf8_lossy(text).into()),
                // Only debug intrinsics wrap a value that is not constant.
                Raw::Value(value) => match item(&self.values, value, "value")? {
                    Slot::Value(value, _) if value.as_const().is_none() => Metadata::Null,
                    _ => Metadata::Value(self.constant(value)?),
                },
                Raw::Tuple(range) => Metadata::Tuple(
                    range.map(|index| self.optional_node(self.nodes.operands[index])).collect::<Result<_>>()?,
                ),
                Raw::File { name, directory } => {
                    Metadata::File { name: self.optional_node(name)?, directory: self.optional_node(directory)? }
                }
                Raw::Scope { line, column, file } => Metadata::Location(Location {
                    line: line as u32,
                    column: column as u32,
                    file: self.optional_node(file)?,
                    inlined_at: Md::NULL,
                }),
                Raw::Location { line, column, scope, inlined_at } => self.location(line, column, scope, inlined_at)?,
            };
        }
        Ok(())
    }
}

/// The record gives a count and an offset into its blob: the lengths come before that offset, and the text after.
fn add_strings<'a>(nodes: &mut Nodes<'a>, record: &Record<'a>) -> Result<()> {
    let cut_short = || malformed("metadata strings are cut short");
    let offset = usize::try_from(record.get(1)?).unwrap_or(usize::MAX);
    let (lengths, mut text) = record.blob.split_at_checked(offset).ok_or_else(cut_short)?;
    let mut lengths = Cursor::over(lengths);
    for _ in 0..record.get(0)? {
        let len = usize::try_from(lengths.variable(6)?).unwrap_or(usize::MAX);
        nodes.nodes.push((Raw::String(text.split_off(..len).ok_or_else(cut_short)?), None));
    }
    Ok(())
}
