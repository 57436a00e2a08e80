//! From assembly to an object, in one pass.
//!
//! An operand that is not a constant when it is read always takes a literal, so every size and offset is final at once.
//! Only values wait for the end of the file.

mod data;
mod directives;
mod error;
mod finish;
mod kernel;
mod lines;
mod macros;
mod source;
mod symbols;
mod target;

use std::collections::HashMap;

pub use error::AssembleError;
use error::{Fault, Origin};
use source::Source;
use symbols::Symbols;
use wavelift_isa::syntax::{Cursor, Expr, Location, Pending, Scope, Term};
use wavelift_isa::{Error, Isa};
use wavelift_object::CodeObjectVersion;
use wavelift_object::write::{Object, Section, SectionKind};
use wavelift_target::{Subtarget, TargetId, WaveSize};

/// What the source cannot say for itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// What messages call the source.
    pub file_name: &'a str,
    /// The target, which is needed unless the source has `.amdgcn_target`.
    pub target: Option<TargetId>,
    /// The wave size. By default it is that of the source's kernels, or else the processor's.
    pub wave: Option<WaveSize>,
}

/// Assembles `source` into an object, ready to be linked or written as a relocatable.
pub fn assemble(source: &[u8], options: &Options) -> Result<Object, AssembleError> {
    run(source, options, Assembler::finish)
}

/// Assembles `source`, which may fill only `.text`, into bare machine code.
pub fn assemble_raw(source: &[u8], options: &Options) -> Result<Vec<u8>, AssembleError> {
    run(source, options, Assembler::finish_raw)
}

fn run<T>(source: &[u8], options: &Options, finish: fn(Assembler) -> Result<T, Fault>) -> Result<T, AssembleError> {
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    let text = String::from_utf8_lossy(source);
    let lines: Vec<_> = text.lines().collect();
    let outcome = source::check_text(source).and_then(|()| {
        let mut assembler = Assembler::new(target::choose(&lines, options)?);
        assembler.read(&mut Source::new(&lines))?;
        finish(assembler)
    });
    outcome.map_err(|fault| fault.explain(options.file_name, &lines))
}

/// What kind of place waits for a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hole {
    Literal,
    Branch,
    /// Data of this many bytes.
    Data(u8),
}

/// A place whose value is known only at the end of the file.
struct Fixup {
    at: Location,
    hole: Hole,
    expr: Expr,
    origin: Origin,
}

struct Assembler {
    isa: Isa,
    /// The other wave size's instruction set, if the source has kernels of both.
    other_isa: Option<Isa>,
    version: CodeObjectVersion,
    sections: Vec<Section>,
    section_numbers: HashMap<String, usize>,
    current: usize,
    /// The section before the current one, and then those that `.pushsection` saved.
    previous: usize,
    saved_sections: Vec<(usize, usize)>,
    /// How many more bytes the data directives may make.
    data_budget: u64,
    symbols: Symbols,
    fixups: Vec<Fixup>,
    kernels: Vec<kernel::Kernel>,
    in_kernel: bool,
    metadata: Option<Vec<u8>>,
    lines: lines::Lines,
    /// The statement being read.
    origin: Origin,
}

impl Scope for Assembler {
    fn term(&mut self, name: &str) -> Result<Term, String> {
        Ok(self.symbols.term(name, self.here(), self.origin))
    }

    fn subtarget(&self) -> Subtarget {
        self.isa.subtarget()
    }
}

impl Assembler {
    fn new((isa, other_isa): (Isa, Option<Isa>)) -> Self {
        Self {
            isa,
            other_isa,
            version: CodeObjectVersion::V6,
            sections: vec![Section { align: 4, ..Section::new(".text", SectionKind::Text) }],
            section_numbers: HashMap::from([(".text".to_owned(), 0)]),
            current: 0,
            previous: 0,
            saved_sections: Vec::new(),
            data_budget: data::MAX_FILL,
            symbols: Symbols::new(isa.subtarget()),
            fixups: Vec::new(),
            kernels: Vec::new(),
            in_kernel: false,
            metadata: None,
            lines: lines::Lines::default(),
            origin: Origin::default(),
        }
    }

    fn here(&self) -> Location {
        Location { section: self.current, offset: self.sections[self.current].size() }
    }

    fn read(&mut self, source: &mut Source) -> Result<(), Fault> {
        while let Some((text, origin)) = source.next_statement()? {
            let mut cursor = Cursor::new(text.trim_end());
            self.origin = origin.at(cursor.position());
            self.statement(&mut cursor, source)?;
        }
        match self.kernels.last().filter(|_| self.in_kernel) {
            Some(kernel) => Err(kernel.origin.fault(".amdhsa_kernel has no .end_amdhsa_kernel")),
            None => Ok(()),
        }
    }

    fn statement(&mut self, cursor: &mut Cursor, source: &mut Source) -> Result<(), Fault> {
        let origin = self.origin;
        let locate = |error: Error| origin.at(error.position).fault(error.message);
        if source.conditional(cursor, self).map_err(locate)? {
            return Ok(());
        }
        while let (start, Some(name)) = (*cursor, cursor.label()) {
            self.symbols.define_label(&name, self.here(), origin).map_err(|message| locate(start.error(message)))?;
            if source.conditional(cursor, self).map_err(locate)? {
                return Ok(());
            }
        }
        self.origin = origin.at(cursor.position());
        let mut after = *cursor;
        let name = after.name().unwrap_or_default();
        if cursor.is_at_end() {
            Ok(())
        } else if !name.is_empty() && !after.rest().starts_with("==") && after.eat("=") {
            self.assign(&name, &mut after).and_then(|()| after.expect_end()).map_err(locate)
        } else if name == ".amdgpu_metadata" {
            after.expect_end().map_err(locate)?;
            self.metadata(source)
        } else if source.expand(&name, &mut after, self).map_err(locate)? {
            Ok(())
        } else if name.starts_with('.') {
            self.directive(cursor).and_then(|()| cursor.expect_end()).map_err(locate)
        } else {
            self.instruction(cursor).map_err(locate)
        }
    }

    fn instruction(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let start = *cursor;
        let parsed = self.isa.parse_in(cursor, self).or_else(|error| {
            let retry = self.other_isa.and_then(|isa| isa.parse_in(&mut { start }, self).ok());
            retry.ok_or(error)
        })?;
        let (at, insts) = (self.here(), parsed.decoded.insts());
        if !at.offset.is_multiple_of(4) && self.sections[at.section].kind == SectionKind::Text {
            return Err(start.error("an instruction must start at a multiple of 4 bytes; add .p2align 2"));
        }
        self.isa.encode(&insts, self.bytes(&start)?)?;
        self.symbols.note_registers(&insts);
        self.lines.note_instruction(at);
        let (hole, offset, expr) = match parsed.pending {
            None => return Ok(()),
            Some(Pending::Literal(expr)) => (Hole::Literal, self.here().offset - 4, expr),
            Some(Pending::Branch(expr)) => (Hole::Branch, at.offset, expr),
        };
        self.fixups.push(Fixup { at: Location { offset, ..at }, hole, expr, origin: self.origin });
        Ok(())
    }

    /// The bytes of the current section, for the statement at `cursor` to add to.
    fn bytes(&mut self, cursor: &Cursor) -> Result<&mut Vec<u8>, Error> {
        let section = &mut self.sections[self.current];
        match section.kind {
            _ if self.in_kernel => Err(cursor.error("expected an .amdhsa_ directive or .end_amdhsa_kernel")),
            SectionKind::Zeroed => Err(cursor.error(format!("{} can hold only zeros", section.name))),
            _ => Ok(&mut section.data),
        }
    }

    /// Reads an expression whose value must be known by now and lie in `range`.
    fn constant(&mut self, cursor: &mut Cursor, range: std::ops::RangeInclusive<i64>) -> Result<i64, Error> {
        let start = *cursor;
        let expr = Expr::parse(cursor, self)?;
        let value = self.symbols.constant(&expr).map_err(|message| start.error(message))?;
        if range.contains(&value) {
            Ok(value)
        } else {
            Err(start.error(format!("expected a value from {} to {}, found {value}", range.start(), range.end())))
        }
    }

    fn assign(&mut self, name: &str, cursor: &mut Cursor) -> Result<(), Error> {
        let start = *cursor;
        let expr = Expr::parse(cursor, self)?;
        self.symbols.assign(name, expr, self.origin).map_err(|message| start.error(message))
    }
}
