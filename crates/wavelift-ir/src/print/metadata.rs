//! Metadata, and the least debug information that makes the kept locations valid.

use std::fmt::{self, Display, Formatter, from_fn};

use super::Printer;
use super::values::{is_name_byte, quoted};
use crate::{Attachments, Global, Location, Md, Metadata};

/// What a printed `!N` stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Tuple(Md),
    File(Md),
    Subprogram(Global),
    /// The part of a function that comes from one file.
    Scope(Global, Md),
    /// A call that was inlined into a function.
    Call(Global, Md),
    /// The one compile unit, with the file of the first function.
    Unit,
}

impl Printer<'_> {
    fn reference(&self, node: Node) -> impl Display {
        from_fn(move |f| {
            let Some(pending) = &self.pending else { return f.write_str("!{...}") };
            write!(f, "!{}", pending.borrow_mut().nodes.number(node))
        })
    }

    /// A node as an operand.
    pub(super) fn node(&self, node: Md) -> impl Display {
        from_fn(move |f| match &self.module.metadata[node] {
            Metadata::String(text) => write!(f, "!{}", quoted(text.as_bytes())),
            Metadata::Value(value) => write!(f, "{}", self.typed_constant(*value)),
            _ => self.reference(Node::Tuple(node)).fmt(f),
        })
    }

    pub(super) fn attachments(&self, list: Attachments, separator: &str) -> impl Display {
        from_fn(move |f| {
            let mut list = self.module.metadata[list].iter();
            list.try_for_each(|&(kind, node)| {
                write!(f, "{separator}!{} {}", kind.name(), self.reference(Node::Tuple(node)))
            })
        })
    }

    fn function_location(&self, function: Global) -> Option<Location> {
        self.module.metadata.location(self.module[function].function()?.location)
    }

    /// ` !dbg !N`, if the function has a location.
    pub(super) fn subprogram(&self, function: Global) -> impl Display {
        from_fn(move |f| match self.function_location(function) {
            Some(_) => write!(f, " !dbg {}", self.reference(Node::Subprogram(function))),
            None => Ok(()),
        })
    }

    /// `, !dbg ...` for an instruction. LLVM requires one on each call of a function with debug information.
    pub(super) fn location(&self, f: &mut Formatter<'_>, function: Global, node: Md, is_call: bool) -> fmt::Result {
        let Some(start) = self.function_location(function) else { return Ok(()) };
        let unknown = is_call.then_some(Location { line: 0, column: 0, ..start });
        let location = self.module.metadata.location(node).or(unknown);
        location.map_or(Ok(()), |location| write!(f, ", !dbg {}", self.spelled_location(function, location)))
    }

    /// The callees' own scopes are not kept, so inlined code seems to come from the function itself.
    fn spelled_location(
        &self,
        function: Global,
        Location { line, column, file, inlined_at }: Location,
    ) -> impl Display {
        from_fn(move |f| {
            write!(
                f,
                "!DILocation(line: {line}, column: {column}, scope: {}",
                self.reference(Node::Scope(function, file))
            )?;
            if self.module.metadata.location(inlined_at).is_some() {
                write!(f, ", inlinedAt: {}", self.reference(Node::Call(function, inlined_at)))?;
            }
            f.write_str(")")
        })
    }

    pub(super) fn metadata_definitions(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (name, operands) in &self.module.metadata.named {
            f.write_str("!")?;
            name.bytes().enumerate().try_for_each(|(index, byte)| match is_name_byte(byte) {
                true if index > 0 || !byte.is_ascii_digit() => write!(f, "{}", byte as char),
                _ => write!(f, "\\{byte:02X}"),
            })?;
            f.write_str(" = !{")?;
            self.list(f, operands.iter().map(|&operand| self.reference(Node::Tuple(operand))))?;
            writeln!(f, "}}")?;
        }
        let first_location = self.module.symbols.iter().find_map(|&global| self.function_location(global));
        if first_location.is_some() {
            writeln!(f, "!llvm.dbg.cu = !{{{}}}", self.reference(Node::Unit))?;
        }
        while let Some((number, node)) = self.next(|pending| pending.nodes.take()) {
            write!(f, "!{number} = ")?;
            self.node_definition(f, node, first_location.map_or(Md::NULL, |location| location.file))?;
            writeln!(f)?;
        }
        Ok(())
    }

    fn node_definition(&self, f: &mut Formatter<'_>, node: Node, unit_file: Md) -> fmt::Result {
        let metadata = &self.module.metadata;
        let file = |file| self.reference(Node::File(file));
        match node {
            Node::Tuple(node) => {
                let operands = metadata.operands(node);
                f.write_str(if operands.first() == Some(&node) { "distinct !{" } else { "!{" })?;
                let operand = |&operand: &Md| {
                    from_fn(move |f| if operand == Md::NULL { f.write_str("null") } else { self.node(operand).fmt(f) })
                };
                self.list(f, operands.iter().map(operand))?;
                f.write_str("}")
            }
            Node::File(node) => {
                let (name, directory) = match metadata[node] {
                    Metadata::File { name, directory } => (name, directory),
                    _ => (Md::NULL, Md::NULL),
                };
                let text = |node, absent| {
                    quoted(metadata.string(node).filter(|text| !text.is_empty()).unwrap_or(absent).as_bytes())
                };
                write!(f, "!DIFile(filename: {}, directory: {})", text(name, "<unknown>"), text(directory, ""))
            }
            Node::Subprogram(function) => {
                let start = self.function_location(function).ok_or(fmt::Error)?;
                let (name, unit) = (quoted(self.module[function].name.as_bytes()), self.reference(Node::Unit));
                write!(f, "distinct !DISubprogram(name: {name}, file: {}, line: {}, ", file(start.file), start.line)?;
                write!(f, "type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: {unit})")
            }
            Node::Scope(function, source) => {
                let subprogram = self.reference(Node::Subprogram(function));
                write!(f, "!DILexicalBlockFile(scope: {subprogram}, file: {}, discriminator: 0)", file(source))
            }
            Node::Call(function, call) => {
                write!(f, "distinct {}", self.spelled_location(function, metadata.location(call).ok_or(fmt::Error)?))
            }
            Node::Unit => {
                write!(f, "distinct !DICompileUnit(language: DW_LANG_C, file: {}, ", file(unit_file))?;
                f.write_str("emissionKind: LineTablesOnly)")
            }
        }
    }
}
