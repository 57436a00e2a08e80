//! Reads the functions of a long text on several threads.
//!
//! The text is cut where a line starts with `define`. A parser with tables of its own reads the functions in each
//! stretch. When the main parser arrives at exactly the start of a stretch, it adds those tables to its own in the order
//! in which they were filled, so that every index is what one parser would have given. A stretch that could not be
//! read alone, or that starts within a string or comment, is read by the main parser like any other text.

use std::convert::Infallible;

use cranelift_entity::EntityRef;

use super::Parser;
use super::cursor::Cursor;
use crate::renumber::Renumber;
use crate::{Attachments, AttrList, AttrSet, Const, Global, Md, Module, Sharing, Type, parallel};

const FUNCTION_START: &[u8] = b"\ndefine ";

/// More stretches than threads even out their loads.
const STRETCHES_PER_THREAD: usize = 4;
/// Each stretch has a copy of the named types, so their number is bounded.
const MOST_STRETCHES: usize = 64;

/// Where the stretches start, if there are several.
pub(super) fn starts(text: &[u8], sharing: Sharing) -> Option<Vec<usize>> {
    if sharing.threads < 2 {
        return None;
    }
    let most = sharing.threads.saturating_mul(STRETCHES_PER_THREAD).min(MOST_STRETCHES);
    let least_bytes = sharing.least_bytes.max(text.len() / most);
    let next_from = |from: usize| Some(from + 1 + memchr::memmem::find(text.get(from..)?, FUNCTION_START)?);
    let starts: Vec<_> = std::iter::successors(next_from(0), |start| next_from(start + least_bytes)).collect();
    (starts.len() > 1).then_some(starts)
}

/// What each index of a stretch's tables is in the main parser's.
#[derive(Default)]
pub(super) struct Indices {
    types: Vec<Type>,
    constants: Vec<Const>,
    pub(super) globals: Vec<Global>,
    pub(super) nodes: Vec<Md>,
    attachments: Vec<Attachments>,
    attribute_sets: Vec<AttrSet>,
    attribute_lists: Vec<AttrList>,
}

impl Renumber for Indices {
    fn ty(&mut self, ty: Type) -> Type {
        self.types[ty.index()]
    }

    fn constant(&mut self, constant: Const) -> Const {
        self.constants[constant.index()]
    }

    fn global(&mut self, global: Global) -> Global {
        self.globals[global.index()]
    }

    fn node(&mut self, node: Md) -> Md {
        self.nodes[node.index()]
    }

    fn attachments(&mut self, list: Attachments) -> Attachments {
        self.attachments[list.index()]
    }

    fn attribute_set(&mut self, set: AttrSet) -> AttrSet {
        self.attribute_sets[set.index()]
    }

    fn attribute_list(&mut self, list: AttrList) -> AttrList {
        self.attribute_lists[list.index()]
    }
}

impl Indices {
    /// Interns all of `from` in `to`. Globals and nodes must have their indices already.
    fn intern_all(&mut self, from: &Module, to: &mut Module) {
        for ty in (0..from.types.count()).map(Type::new) {
            let kind = self.in_type(from.types[ty].clone());
            self.types.push(to.types.intern(kind));
        }
        for constant in (0..from.constants.count()).map(Const::new) {
            let (ty, value) =
                (self.ty(from.constants.ty(constant)), self.in_constant(from.constants[constant].clone()));
            self.constants.push(to.constants.intern(ty, value));
        }
        for list in from.metadata.attachment_lists() {
            let list: Vec<_> = list.iter().map(|&(kind, node)| (kind, self.node(node))).collect();
            self.attachments.push(to.metadata.intern_attachments(&list));
        }
        for set in from.attributes.sets() {
            let set = self.in_attribute_set(set.clone());
            self.attribute_sets.push(to.attributes.intern_set(set));
        }
        for list in from.attributes.lists() {
            let list = self.in_attribute_list(list);
            self.attribute_lists.push(to.attributes.intern_list(list));
        }
    }
}

impl<'a> Parser<'a> {
    /// Parses up to the end of the last stretch. `None` means that the text has a fault.
    pub(super) fn stretches(&mut self, starts: &[usize], threads: usize) -> Option<()> {
        self.entities_before(starts[0]).ok()?;
        let ends = starts[1..].iter().copied().chain([self.cursor.text.len()]);
        let ranges: Vec<_> = starts.iter().copied().zip(ends).collect();
        let read = |&(start, end): &(usize, usize)| Ok::<_, Infallible>(self.functions_between(start, end));
        let Ok(stretches) = parallel::try_map(&ranges, threads, read);
        for (&start, stretch) in starts.iter().zip(stretches) {
            self.entities_before(start).ok()?;
            if let Some(stretch) = stretch.filter(|_| self.cursor.offset == start) {
                self.adopt(stretch)?;
            }
        }
        Some(())
    }

    /// A new parser that has read functions from `start`, up to `end` or to something else. Its lines count from 1.
    fn functions_between(&self, start: usize, end: usize) -> Option<Self> {
        let mut parser = Self::new(Cursor { offset: start, line: 1, ..self.cursor }, self.file.clone());
        parser.module.types = self.module.types.clone();
        parser.named_types = self.named_types.only_before(self.cursor);
        while parser.cursor.offset < end && matches!(parser.cursor.peek_word(), b"define" | b"declare") {
            parser.top_level_entity().ok()?;
        }
        Some(parser)
    }

    /// Takes over what `stretch` has read, and goes on where it stopped.
    fn adopt(&mut self, mut stretch: Self) -> Option<()> {
        let globals = self.adopt_symbols(&stretch);
        let mut indices = Indices { globals, nodes: self.adopt_nodes(&mut stretch), ..Indices::default() };
        indices.intern_all(&stretch.module, &mut self.module);
        self.fill_adopted_nodes(&stretch, &mut indices);
        self.groups.adopt(&stretch.groups, &mut indices);
        let lines_before = self.cursor.line - 1;
        self.cursor = Cursor { line: lines_before + stretch.cursor.line, ..stretch.cursor };
        self.adopt_functions(stretch, &mut indices, lines_before)
    }
}
