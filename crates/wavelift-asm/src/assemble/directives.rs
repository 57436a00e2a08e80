//! The directives that choose sections and describe symbols, and the way to all the others.

use wavelift_isa::Error;
use wavelift_isa::syntax::{Cursor, Expr};
use wavelift_object::write::{MAX_ALIGN, Section, SectionKind};
use wavelift_object::{Binding, CodeObjectVersion, SymbolKind, Visibility};

use super::symbols::Symbol;
use super::{Assembler, target};

impl Assembler {
    pub(super) fn directive(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let start = *cursor;
        let name = cursor.word();
        match name {
            ".text" | ".data" | ".rodata" | ".bss" => self.switch_section(name, None),
            ".section" => self.section(cursor)?,
            ".pushsection" => {
                self.saved_sections.push((self.current, self.previous));
                self.section(cursor)?;
            }
            ".popsection" => {
                let saved = self.saved_sections.pop().ok_or_else(|| start.error(".popsection has no .pushsection"))?;
                (self.current, self.previous) = saved;
            }
            ".previous" => std::mem::swap(&mut self.current, &mut self.previous),

            ".globl" | ".global" => self.each_symbol(cursor, |symbol| symbol.binding = Some(Binding::Global))?,
            ".weak" => self.each_symbol(cursor, |symbol| symbol.binding = Some(Binding::Weak))?,
            ".local" => self.each_symbol(cursor, |symbol| symbol.binding = Some(Binding::Local))?,
            ".hidden" | ".internal" => {
                self.each_symbol(cursor, |symbol| symbol.visibility = Some(Visibility::Hidden))?
            }
            ".protected" => self.each_symbol(cursor, |symbol| symbol.visibility = Some(Visibility::Protected))?,
            ".type" => self.symbol_type(cursor)?,
            ".size" | ".set" | ".equ" | ".equiv" => {
                let symbol = cursor.name()?;
                cursor.expect(",")?;
                if name == ".size" {
                    let size = Expr::parse(cursor, self)?;
                    self.symbols.named(&symbol, self.origin).size = Some((size, self.origin));
                } else if name == ".equiv" && self.symbols.is_defined(&symbol) {
                    return Err(start.error(format!("'{symbol}' is already defined")));
                } else {
                    self.assign(&symbol, cursor)?;
                }
            }
            ".comm" | ".lcomm" => self.common(cursor, name == ".comm")?,

            ".amdgcn_target" => {
                let (written, chosen) = (target::read(cursor)?, self.isa.subtarget().target_id());
                if !target::agrees(written, chosen) {
                    return Err(start.error(format!("the source is for {written}, but the target is {chosen}")));
                }
            }
            ".amdhsa_code_object_version" => {
                let number = self.constant(cursor, 4..=6)?;
                self.version = CodeObjectVersion::from_number(number as u32).unwrap_or(self.version);
            }
            _ if name.starts_with(".amdhsa_") || name == ".end_amdhsa_kernel" => {
                self.kernel_directive(start, cursor)?
            }

            ".err" => return Err(start.error(".err was reached")),
            ".error" => return Err(start.error(String::from_utf8_lossy(&cursor.string()?))),
            ".file" => self.source_file(cursor)?,
            ".loc" => self.source_line(cursor)?,
            // These feed only unwinding, `.comment` and a linker's folding and removal of code.
            ".ident" | ".addrsig" | ".addrsig_sym" | ".no_dead_strip" => cursor.advance(cursor.rest().len()),
            _ if name.starts_with(".cfi_") => cursor.advance(cursor.rest().len()),
            _ if self.data_directive(start, cursor)? => {}
            _ => return Err(start.error(format!("the directive {name} is not supported"))),
        }
        Ok(())
    }

    fn switch_section(&mut self, name: &str, kind: Option<SectionKind>) {
        let number = *self.section_numbers.entry(name.to_owned()).or_insert_with(|| {
            let kind = kind.or(SectionKind::for_name(name)).unwrap_or(SectionKind::Unloaded);
            let align = if kind == SectionKind::Text { 4 } else { 1 };
            self.sections.push(Section { align, ..Section::new(name.to_owned(), kind) });
            self.sections.len() - 1
        });
        self.previous = std::mem::replace(&mut self.current, number);
    }

    fn section(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let rest = cursor.rest();
        let name = match &rest[..rest.find([',', ' ', '\t']).unwrap_or(rest.len())] {
            bare if bare.is_empty() || bare.starts_with('"') => cursor.name()?,
            bare => {
                cursor.advance(bare.len());
                bare.into()
            }
        };
        let mut kind = None;
        if cursor.eat(",") {
            let flags = if cursor.rest().starts_with('#') { sun_flags(cursor)? } else { cursor.string()? };
            let has = |flag| flags.contains(&flag);
            let section_type = if cursor.eat(",") { type_name(cursor)? } else { String::new() };
            kind = match (section_type.as_str(), SectionKind::for_name(&name)) {
                ("nobits", _) if has(b'a') => Some(SectionKind::Zeroed),
                ("init_array", _) => Some(SectionKind::InitArray),
                ("fini_array", _) => Some(SectionKind::FiniArray),
                (_, Some(standard)) => Some(standard),
                _ if !has(b'a') => Some(SectionKind::Unloaded),
                _ if has(b'x') => Some(SectionKind::Text),
                _ if has(b'w') => Some(SectionKind::Data),
                _ => Some(SectionKind::ReadOnly),
            };
            // An entry size or a group matters only when several objects are linked together.
            cursor.advance(if cursor.rest().starts_with(',') { cursor.rest().len() } else { 0 });
        }
        self.switch_section(&name, kind);
        Ok(())
    }

    fn each_symbol(&mut self, cursor: &mut Cursor, change: fn(&mut Symbol)) -> Result<(), Error> {
        loop {
            change(self.symbols.named(&cursor.name()?, self.origin));
            if !cursor.eat(",") {
                return Ok(());
            }
        }
    }

    fn symbol_type(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        let name = cursor.name()?;
        cursor.eat(",");
        let start = *cursor;
        self.symbols.named(&name, self.origin).kind = match type_name(cursor)?.as_str() {
            "function" | "STT_FUNC" => SymbolKind::Function,
            "object" | "STT_OBJECT" => SymbolKind::Object,
            "notype" | "STT_NOTYPE" => SymbolKind::NoType,
            _ => return Err(start.error("expected @function, @object or @notype")),
        };
        Ok(())
    }

    /// Gives a common symbol its room in `.bss` at once, as a linker would with no other object to merge it with.
    fn common(&mut self, cursor: &mut Cursor, is_shared: bool) -> Result<(), Error> {
        let (start, name) = (*cursor, cursor.name()?);
        cursor.expect(",")?;
        let size = Expr::parse(&mut { *cursor }, self)?;
        let bytes = self.constant(cursor, 0..=i64::MAX)?;
        let align = if cursor.eat(",") { self.constant(cursor, 1..=MAX_ALIGN as i64)? } else { 1 };
        let sections = (self.current, self.previous);
        self.switch_section(".bss", None);
        self.align(&start, align as u64, None, u64::MAX)?;
        let number =
            self.symbols.define_label(&name, self.here(), self.origin).map_err(|message| start.error(message))?;
        self.fill(&start, bytes as u64, &[0])?;
        (self.current, self.previous) = sections;
        let symbol = &mut self.symbols.all[number];
        (symbol.kind, symbol.size) = (SymbolKind::Object, Some((size, self.origin)));
        symbol.binding = symbol.binding.or(is_shared.then_some(Binding::Global));
        Ok(())
    }
}

/// Reads `@name`, `%name`, `"name"` or `name`.
fn type_name(cursor: &mut Cursor) -> Result<String, Error> {
    let _ = cursor.eat("@") || cursor.eat("%");
    Ok(cursor.name()?.into_owned())
}

/// Reads flags in the style `#alloc,#write`, which LLVM wrote before version 16, as their letters.
fn sun_flags(cursor: &mut Cursor) -> Result<Vec<u8>, Error> {
    let mut flags = Vec::new();
    while cursor.eat("#") {
        flags.push(match cursor.peek_word() {
            "alloc" => b'a',
            "write" => b'w',
            "execinstr" => b'x',
            _ => return Err(cursor.expected("alloc, write or execinstr")),
        });
        cursor.word();
        cursor.eat(",");
    }
    Ok(flags)
}
