//! Metadata. Numbered nodes are skipped where they stand, and parsed at the end if anything kept refers to them.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::Parser;
use super::cursor::{Name, Result};
use super::names::NameTable;
use super::stretches::Indices;
use crate::renumber::Renumber;
use crate::{Attachments, Location, Md, MdKind, Metadata};

pub(super) struct Nodes<'a> {
    numbered: NameTable<'a, Node>,
    /// The nodes that are used but not yet parsed, each with the offset of its first use.
    unparsed: Vec<(u32, u32)>,
    /// The locations whose `file` still holds their scope.
    scoped: Vec<Md>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// Where the definition's contents start; 0 until it is seen.
    offset: u32,
    md: Option<Md>,
}

/// The attachments of one instruction or global.
#[derive(Default)]
pub(super) struct Attached {
    pub(super) location: Option<Md>,
    others: SmallVec<[(MdKind, Md); 8]>,
}

impl Nodes<'_> {
    pub(super) fn new(text_len: usize) -> Self {
        let mut numbered = NameTable::default();
        numbered.reset(text_len);
        Self { numbered, unparsed: Vec::new(), scoped: Vec::new() }
    }
}

impl<'a> Parser<'a> {
    /// `!N = ...` or `!name = !{...}`.
    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        let start = self.cursor;
        if !start.peek_at(1).is_ascii_digit() {
            return self.named_metadata();
        }
        self.cursor.offset += 1;
        let number = self.cursor.number()?;
        self.cursor.expect(b'=')?;
        self.cursor.eat_word("distinct");
        let node = self.nodes.numbered.entry(Name::Number(number));
        if std::mem::replace(&mut node.offset, self.cursor.offset as u32) != 0 {
            return Err(start.error(format_args!("!{number} is defined twice")));
        }
        self.skip_node()
    }

    fn named_metadata(&mut self) -> Result<()> {
        let start = self.cursor.offset;
        let name = self.metadata_name();
        self.cursor.expect(b'=')?;
        if name.starts_with(b"llvm.dbg.") {
            return self.skip_node();
        }
        let name = self.cursor.decode(name, start)?.into();
        self.cursor.expect(b'!')?;
        self.cursor.expect(b'{')?;
        let mut operands = Vec::new();
        self.list(b'}', |parser| parser.metadata().map(|operand| operands.push(operand)))?;
        self.module.metadata.named.push((name, operands));
        Ok(())
    }

    /// The name after `!`, which may hold escapes though it has no quotes.
    #[inline]
    fn metadata_name(&mut self) -> &'a [u8] {
        let mut len = 1 + self.cursor.word_at(1).len();
        while self.cursor.peek_at(len) == b'\\' {
            len += 1 + self.cursor.word_at(len + 1).len();
        }
        let name = &self.cursor.rest()[1..len];
        self.cursor.advance(len);
        name
    }

    /// Skips `!N`, `!{...}` or `!Kind(...)`.
    #[inline]
    fn skip_node(&mut self) -> Result<()> {
        self.cursor.expect(b'!')?;
        if self.cursor.word().first().is_some_and(u8::is_ascii_digit) { Ok(()) } else { self.cursor.skip_brackets() }
    }

    /// `!kind !node`.
    #[inline]
    pub(super) fn attachment(&mut self, attached: &mut Attached) -> Result<()> {
        match MdKind::from_input(self.metadata_name()) {
            None => self.skip_node()?,
            Some(_) if self.cursor.peek() != b'!' => return Err(self.cursor.expected("a metadata node")),
            Some(MdKind::Dbg) => attached.location = Some(self.metadata()?),
            Some(kind) => attached.others.push((kind, self.metadata()?)),
        }
        Ok(())
    }

    /// Whether an attachment comes next, rather than a definition of metadata.
    pub(super) fn at_attachment(&self) -> bool {
        let mut after = self.cursor;
        after.advance(1 + after.word_at(1).len());
        self.cursor.peek() == b'!' && after.peek() != b'='
    }

    #[inline]
    pub(super) fn intern_attached(&mut self, attached: &Attached) -> Attachments {
        self.module.metadata.intern_attachments(&attached.others)
    }

    /// Any operand of a tuple.
    #[inline]
    pub(super) fn metadata(&mut self) -> Result<Md> {
        if self.cursor.peek() != b'!' || !self.cursor.peek_at(1).is_ascii_digit() {
            return self.inline_metadata();
        }
        let start = self.cursor.offset as u32;
        self.cursor.offset += 1;
        let number = self.cursor.number()?;
        Ok(self.numbered_node(number, start))
    }

    #[inline]
    pub(super) fn numbered_node(&mut self, number: u32, used_at: u32) -> Md {
        *self.nodes.numbered.entry(Name::Number(number)).md.get_or_insert_with(|| {
            self.nodes.unparsed.push((number, used_at));
            self.module.metadata.add(Metadata::Null)
        })
    }

    /// The node here for each node of a stretch of functions.
    pub(super) fn adopt_nodes(&mut self, stretch: &mut Self) -> Vec<Md> {
        let Nodes { numbered, unparsed, .. } = &mut stretch.nodes;
        let mut uses = unparsed.iter().peekable();
        let others = (1..stretch.module.metadata.count()).map(Md::new).map(|node| {
            match uses.next_if(|&&(number, _)| numbered.entry(Name::Number(number)).md == Some(node)) {
                Some(&(number, used_at)) => self.numbered_node(number, used_at),
                None => self.module.metadata.add(Metadata::Null),
            }
        });
        std::iter::once(Md::NULL).chain(others).collect()
    }

    /// Gives the nodes that a stretch spells out their contents. Numbered ones have none yet on either side.
    pub(super) fn fill_adopted_nodes(&mut self, stretch: &Self, indices: &mut Indices) {
        for node in (0..stretch.module.metadata.count()).map(Md::new) {
            self.module.metadata[indices.node(node)] = indices.in_node(stretch.module.metadata[node].clone());
        }
        self.nodes.scoped.extend(stretch.nodes.scoped.iter().map(|&node| indices.node(node)));
    }

    fn inline_metadata(&mut self) -> Result<Md> {
        if self.cursor.eat_word("null") {
            return Ok(Md::NULL);
        }
        let md = self.module.metadata.add(Metadata::Null);
        self.cursor.eat_word("distinct");
        self.nested(|parser| parser.node_contents(md))?;
        Ok(md)
    }

    fn node_contents(&mut self, md: Md) -> Result<()> {
        self.module.metadata[md] = if !self.cursor.eat(b'!') {
            Metadata::Value(self.typed_constant()?)
        } else if self.cursor.peek() == b'"' {
            Metadata::String(String::from_utf8_lossy(&self.cursor.string()?).into())
        } else if self.cursor.eat(b'{') {
            let mut operands = SmallVec::new();
            self.list(b'}', |parser| parser.metadata().map(|operand| operands.push(operand)))?;
            Metadata::Tuple(operands)
        } else {
            match self.cursor.word() {
                b"DILocation" => {
                    self.nodes.scoped.push(md);
                    self.location(b"scope")?
                }
                b"DISubprogram" | b"DILexicalBlock" | b"DILexicalBlockFile" => self.location(b"file")?,
                b"DIFile" => self.source_file()?,
                _ => self.cursor.skip_brackets().map(|()| Metadata::Null)?,
            }
        };
        Ok(())
    }

    /// The line, column and inlining call of a node, and its field `file_field`.
    fn location(&mut self, file_field: &[u8]) -> Result<Metadata> {
        let mut location = Location { line: 0, column: 0, file: Md::NULL, inlined_at: Md::NULL };
        self.fields(|parser, field| {
            match field {
                b"line" => location.line = parser.cursor.number()?,
                b"column" => location.column = parser.cursor.number()?,
                b"inlinedAt" => location.inlined_at = parser.metadata()?,
                _ if field == file_field => location.file = parser.metadata()?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(Metadata::Location(location))
    }

    fn source_file(&mut self) -> Result<Metadata> {
        let (mut name, mut directory) = (Md::NULL, Md::NULL);
        self.fields(|parser, field| {
            let slot = match field {
                b"filename" => &mut name,
                b"directory" => &mut directory,
                _ => return Ok(false),
            };
            let text = String::from_utf8_lossy(&parser.cursor.string()?).into();
            *slot = parser.module.metadata.add(Metadata::String(text));
            Ok(true)
        })?;
        Ok(Metadata::File { name, directory })
    }

    /// Parses `(field: value, ...)`, skipping the values for which `take` returns false.
    fn fields(&mut self, mut take: impl FnMut(&mut Self, &[u8]) -> Result<bool>) -> Result<()> {
        self.cursor.expect(b'(')?;
        self.list(b')', |parser| {
            let field = parser.cursor.word();
            parser.cursor.expect(b':')?;
            if take(parser, field)? {
                return Ok(());
            }
            let cursor = &mut parser.cursor;
            while !matches!(cursor.peek(), b',' | b')' | 0) {
                match cursor.peek() {
                    b'"' => drop(cursor.raw_string()?),
                    b'(' | b'{' => cursor.skip_brackets()?,
                    _ => cursor.advance(cursor.peek_word().len().max(1)),
                }
            }
            Ok(())
        })
    }

    pub(super) fn parse_used_nodes(&mut self) -> Result<()> {
        while let Some((number, first_use)) = self.nodes.unparsed.pop() {
            let Node { offset: offset @ 1.., md: Some(md) } = *self.nodes.numbered.entry(Name::Number(number)) else {
                return Err(self.cursor.error_at(first_use as usize, format_args!("!{number} is never defined")));
            };
            self.cursor.offset = offset as usize;
            self.node_contents(md)?;
        }
        let table = &mut self.module.metadata;
        for &md in &self.nodes.scoped {
            if let Some(location) = table.location(md) {
                let file = table.location(location.file).map_or(Md::NULL, |scope| scope.file);
                table[md] = Metadata::Location(Location { file, ..location });
            }
        }
        Ok(())
    }
}
