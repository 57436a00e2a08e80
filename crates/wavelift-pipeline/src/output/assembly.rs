//! Prints an image as assembly in LLVM's syntax.
//!
//! The instructions are decoded from the bytes that a code object would hold, so the two cannot disagree.

use std::fmt::{self, Display, Write};

use wavelift_ir::Error;
use wavelift_isa::syntax::Name;
use wavelift_isa::{Immediate, Isa};
use wavelift_lower::global_of;
use wavelift_object::write::{
    LineTable, Place, Relocation, Section, SectionId, SectionKind, SourceLine, Symbol, SymbolId,
};
use wavelift_object::{RelocationKind, Visibility, code_padding, symbol_directives};
use wavelift_target::Subtarget;

use super::image::{Contents, Image, Item, TEXT, relocation_kind};

/// Appends a line. Writing to a string cannot fail.
macro_rules! put {
    ($printer:expr, $($arguments:tt)*) => {{
        _ = writeln!($printer.out, $($arguments)*);
    }};
}

/// The label of the first byte of code.
const TEXT_START: &str = ".Ldebug_text_start";

struct Printer<'a> {
    image: &'a Image<'a>,
    /// Each symbol as assembly spells it.
    names: &'a [String],
    section: SectionId,
    /// The rows of the line table that are still to come.
    rows: &'a [(u64, SourceLine)],
    out: String,
}

pub fn print(image: &Image<'_>) -> Result<String, Error> {
    let object = &image.object;
    let names = object.symbols.iter().map(|symbol| spell(image, &symbol.name)).collect::<Result<Vec<_>, _>>()?;
    let lines = &image.lines.table;
    let mut printer = Printer { image, names: &names, section: TEXT, rows: &lines.rows, out: String::new() };
    put!(printer, "\t.amdgcn_target \"{}\"", object.target.with_triple());
    put!(printer, "\t.amdhsa_code_object_version {}", object.version.number());
    put!(printer, "\t.text");
    if !lines.rows.is_empty() {
        put!(printer, "{TEXT_START}:");
        for (file, number) in lines.files.iter().zip(1..) {
            put!(printer, "\t.file {number} {} {}", string(file.directory()), string(file.name()));
        }
    }
    for item in &image.items {
        printer.item(item)?;
    }
    for (index, symbol) in object.symbols.iter().enumerate().filter(|(_, symbol)| symbol.place == Place::Undefined) {
        printer.attributes(SymbolId(index), symbol.visibility);
    }
    printer.enter(TEXT)?;
    let subtarget = Subtarget::new(object.target);
    let (word, count) = code_padding(&subtarget);
    if count > 0 {
        put!(printer, "\t.p2alignl {}, {word:#x}", subtarget.instruction_cache_line().ilog2());
        put!(printer, "\t.fill {count}, 4, {word:#x}");
    }
    if !lines.rows.is_empty() {
        printer.compile_unit(lines);
    }
    put!(printer, "\n\t.amdgpu_metadata\n{}\t.end_amdgpu_metadata", image.metadata.to_yaml());
    Ok(printer.out)
}

/// A name, in quotes unless it is a plain identifier.
fn spell(image: &Image<'_>, name: &str) -> Result<String, Error> {
    // LLVM's assembler undoes escapes in some directives and not in others, so no spelling of these is safe.
    if name.is_empty() || name == "." || name.contains(|c: char| c.is_control() || matches!(c, '"' | '\\')) {
        return Err(image.error_about(name, format!("the name {name:?} cannot be written in assembly")));
    }
    Ok(Name(name).to_string())
}

/// A string whose every byte but the plainest is escaped, so that none ends it or starts a comment.
fn string(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for byte in text.bytes() {
            match byte {
                b' '..=b'~' if !matches!(byte, b'"' | b'\\') => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:03o}")?,
            }
        }
        f.write_char('"')
    })
}

impl Printer<'_> {
    /// The unit that leads readers to the line table, which the assembler makes of `.file` and `.loc`. It has the
    /// attributes that [`Object::add_line_tables`](wavelift_object::write::Object::add_line_tables) gives one.
    fn compile_unit(&mut self, lines: &LineTable) {
        let (producer, name) = (string(LineTable::PRODUCER), string(lines.files[0].name()));
        put!(
            self,
            ".Ldebug_text_end:

\t.section .debug_abbrev,\"\",@progbits
\t.byte 1, 0x11, 0 ; a compile unit without children
\t.byte 0x25, 0x08, 0x03, 0x08, 0x11, 0x01, 0x12, 0x07, 0x10, 0x17 ; producer, name, low_pc, high_pc, stmt_list
\t.byte 0, 0, 0
\t.section .debug_line,\"\",@progbits
\t.section .debug_info,\"\",@progbits
\t.long .Ldebug_unit_end-.Ldebug_unit_start
.Ldebug_unit_start:
\t.short 4 ; the version
\t.long .debug_abbrev
\t.byte 8, 1 ; the size of an address, and the abbreviation
\t.asciz {producer}
\t.asciz {name}
\t.quad {TEXT_START}, .Ldebug_text_end-{TEXT_START}
\t.long .debug_line
.Ldebug_unit_end:"
        );
    }

    fn item(&mut self, item: &Item) -> Result<(), Error> {
        let (symbol, name) = (&self.image.object.symbols[item.symbol.0], &self.names[item.symbol.0]);
        let Place::At(section, start) = symbol.place else { return Ok(()) };
        put!(self, "");
        if !matches!(item.contents, Contents::Alias(..)) {
            self.enter(section)?;
            put!(self, "\t.p2align {}", item.align.ilog2());
        }
        match item.contents {
            Contents::Code(index) => {
                self.attributes(item.symbol, self.visibility_before_descriptor(index, symbol));
                put!(self, "{name}:");
                self.code(index, start)?;
                put!(self, ".Lfunc_end{index}:\n\t.size {name}, .Lfunc_end{index}-{name}");
            }
            Contents::Descriptor(index, code) => {
                let directives = &self.image.kernels[index].directives;
                put!(self, "\t.amdhsa_kernel {}\n{directives}\t.end_amdhsa_kernel", self.names[code.0]);
            }
            Contents::Data(ref relocations) => {
                self.attributes(item.symbol, symbol.visibility);
                put!(self, "{name}:");
                let section = &self.image.object.sections[section.0];
                self.data(
                    section,
                    start..start.saturating_add(symbol.size.max(1)),
                    &section.relocations[relocations.clone()],
                );
                put!(self, "\t.size {name}, {}", symbol.size);
            }
            Contents::Alias(target, offset) => {
                self.attributes(item.symbol, symbol.visibility);
                put!(self, "\t.set {name}, {}{offset:+}\n\t.size {name}, {}", self.names[target.0], symbol.size);
            }
        }
        Ok(())
    }

    /// `.amdhsa_kernel` gives the descriptor the code's visibility, and only then makes the code protected.
    fn visibility_before_descriptor(&self, function: usize, symbol: &Symbol) -> Visibility {
        match self.image.module[global_of(self.image.plan.functions[function].symbol)].visibility {
            wavelift_ir::Visibility::Default => Visibility::Default,
            _ => symbol.visibility,
        }
    }

    fn enter(&mut self, id: SectionId) -> Result<(), Error> {
        if std::mem::replace(&mut self.section, id) != id {
            let section = &self.image.object.sections[id.0];
            put!(self, "\t.section {},{}", spell(self.image, &section.name)?, section.kind.flags_and_type());
        }
        Ok(())
    }

    fn attributes(&mut self, id: SymbolId, visibility: Visibility) {
        let (symbol, name) = (&self.image.object.symbols[id.0], &self.names[id.0]);
        _ = write!(self.out, "{}", symbol_directives(name, symbol.binding, visibility, symbol.kind));
    }

    fn code(&mut self, index: usize, start: u64) -> Result<(), Error> {
        let (function, encoded) = (&self.image.plan.functions[index], &self.image.functions[index].encoded);
        let isa = Isa::new(function.subtarget);
        let mut fixups = encoded.fixups.iter().peekable();
        let mut blocks = encoded.block_offsets.iter().enumerate().peekable();
        let mut offset = 0;
        while offset < encoded.code.len() {
            while let Some((block, _)) = blocks.next_if(|&(_, &start)| start as usize <= offset) {
                put!(self, ".LBB{index}_{block}:");
            }
            while let [(at, SourceLine { file, line, column }), rest @ ..] = self.rows
                && *at <= start + offset as u64
            {
                put!(self, "\t.loc {} {line} {column}", file + 1);
                self.rows = rest;
            }
            let decoded = isa.decode(&encoded.code[offset..]).map_err(|error| {
                let message = format!("the code at offset {offset:#x} cannot be printed: {error}");
                Error::at_global(self.image.module, global_of(function.symbol), message)
            })?;
            offset += decoded.size;
            let (inst, is_branch) = (&decoded.first, isa.info(decoded.first.op).immediate == Immediate::Branch);
            let target = u32::try_from(offset as i64 + 4 * i64::from(inst.mods.imm as i16)).ok().filter(|_| is_branch);
            if let Some(fixup) = fixups.next_if(|fixup| (fixup.offset as usize) < offset) {
                let operand =
                    self.expression(self.image.symbol_of(fixup.symbol), relocation_kind(fixup.kind), fixup.addend);
                put!(self, "\t{}", isa.display_with(inst, &operand));
            } else if let Some(block) = target.and_then(|target| encoded.block_offsets.binary_search(&target).ok()) {
                put!(self, "\t{}", isa.display_with(inst, &format_args!(".LBB{index}_{block}")));
            } else {
                put!(self, "\t{}", isa.display(&decoded.insts()));
            }
        }
        for (block, _) in blocks {
            put!(self, ".LBB{index}_{block}:");
        }
        Ok(())
    }

    fn expression(&self, symbol: SymbolId, kind: RelocationKind, addend: i64) -> String {
        let specifier = match kind {
            RelocationKind::Rel32Lo => "@rel32@lo",
            RelocationKind::Rel32Hi => "@rel32@hi",
            RelocationKind::GotPcRel32Lo => "@gotpcrel32@lo",
            RelocationKind::GotPcRel32Hi => "@gotpcrel32@hi",
            _ => "",
        };
        let name = &self.names[symbol.0];
        if addend == 0 { format!("{name}{specifier}") } else { format!("{name}{specifier}{addend:+}") }
    }

    fn data(&mut self, section: &Section, range: std::ops::Range<u64>, relocations: &[Relocation]) {
        if section.kind == SectionKind::Zeroed {
            return put!(self, "\t.zero {}", range.end - range.start);
        }
        let mut offset = range.start as usize;
        for relocation in relocations {
            self.bytes(&section.data[offset..relocation.offset as usize]);
            let directive = if relocation.kind.size() == 8 { "quad" } else { "long" };
            let expression = self.expression(relocation.symbol, relocation.kind, relocation.addend);
            put!(self, "\t.{directive} {expression}");
            offset = relocation.offset as usize + relocation.kind.size();
        }
        self.bytes(&section.data[offset..range.end as usize]);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        let (values, zeros) = bytes.split_at(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        for row in values.chunks(16) {
            let row: Vec<_> = row.iter().map(|byte| format!("{byte:#04x}")).collect();
            put!(self, "\t.byte {}", row.join(", "));
        }
        if !zeros.is_empty() {
            put!(self, "\t.zero {}", zeros.len());
        }
    }
}
