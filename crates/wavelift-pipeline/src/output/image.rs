//! Places a module's functions, descriptors and variables in sections, and names them with symbols.

use rustc_hash::FxHashMap;
use wavelift_ir::{Error, Global, GlobalData, Linkage, Module};
use wavelift_lower::{ModulePlan, VariablePlan, global_of};
use wavelift_mir::encoded::FixupKind;
use wavelift_object::metadata::Metadata;
use wavelift_object::write::{
    self, Object, Place, Relocation, Section, SectionId, SectionKind, Symbol, SymbolId, WriteError,
};
use wavelift_object::{
    Binding, CodeObjectVersion, KernelDescriptor, RelocationKind, SymbolKind, Visibility, code_padding,
};
use wavelift_target::Subtarget;

use super::kernel::{self, Kernel};
use super::lines::Lines;
use super::{CompiledFunction, Format, resources};

/// What fills the gaps between functions, as an assembler fills them.
const S_NOP: u32 = 0xbf80_0000;
/// The most bytes of variables that the file may hold. Those that start as zeros and are writable take none.
const MAX_DATA_BYTES: u64 = 1 << 31;

pub const TEXT: SectionId = SectionId(0);

/// Something that a symbol names, in the order that it was placed.
pub struct Item {
    pub symbol: SymbolId,
    pub align: u64,
    pub contents: Contents,
}

pub enum Contents {
    /// The code of the function with this index.
    Code(usize),
    /// The descriptor of the kernel with this index, whose code has this symbol.
    Descriptor(usize, SymbolId),
    /// A variable, with this range of its section's relocations.
    Data(std::ops::Range<usize>),
    /// Another name for a place at this distance from this symbol.
    Alias(SymbolId, i64),
}

/// A module as an object, with what the assembly printer needs to tell its parts.
pub struct Image<'a> {
    pub module: &'a Module,
    pub plan: &'a ModulePlan,
    pub functions: &'a [CompiledFunction],
    pub object: Object,
    pub items: Vec<Item>,
    pub kernels: Vec<Kernel>,
    pub metadata: Metadata,
    pub lines: Lines,
    format: Format,
    /// The symbol of each global that is defined or referred to.
    symbols: FxHashMap<Global, SymbolId>,
    sections: FxHashMap<(&'a str, SectionKind), SectionId>,
    data_bytes: u64,
}

impl<'a> Image<'a> {
    pub fn new(
        module: &'a Module,
        plan: &'a ModulePlan,
        functions: &'a [CompiledFunction],
        format: Format,
    ) -> Result<Self, Error> {
        let version = CodeObjectVersion::from_number(plan.code_object_version.into()).unwrap_or_default();
        let mut image = Self {
            module,
            plan,
            functions,
            object: Object::new(plan.target, version),
            items: Vec::new(),
            kernels: Vec::new(),
            metadata: Metadata {
                kernels: Vec::new(),
                printf: plan.printf_formats.clone(),
                target: Some(plan.target.with_triple()),
                version: version.metadata_version(),
            },
            lines: Lines::default(),
            format,
            symbols: FxHashMap::default(),
            sections: FxHashMap::default(),
            data_bytes: 0,
        };
        if module.assembly.lines().any(|line| !line.trim().is_empty() && !line.trim().starts_with([';', '#'])) {
            return Err(image.error_in_module("module-level assembly (`module asm`) is not supported".to_owned()));
        }
        image.section(".text", SectionKind::Text);
        image.place_code()?;
        for pointer in plan.variables.iter().flat_map(|variable| &variable.relocations) {
            image.symbol(pointer.symbol);
        }
        let names_outside_function = image.find_outside_function()?;
        // As in LLVM's output, descriptors come before constants: tinygrad takes the start of `.rodata` for one.
        image.place_descriptors(names_outside_function)?;
        for variable in &plan.variables {
            image.place_variable(variable)?;
        }
        image.place_aliases();
        // As in LLVM's output, a weak declaration has a symbol even if nothing refers to it.
        for &symbol in
            plan.declarations.iter().filter(|&&symbol| module[global_of(symbol)].linkage == Linkage::ExternWeak)
        {
            image.symbol(symbol);
        }
        image.object.metadata = Some(image.metadata.to_msgpack());
        Ok(image)
    }

    /// The symbol of a global that the code or data refers to.
    pub fn symbol_of(&self, symbol: wavelift_mir::Symbol) -> SymbolId {
        self.symbols[&global_of(symbol)]
    }

    /// An error about a symbol, placed at its global if it has one.
    pub fn error_about(&self, name: &str, message: String) -> Error {
        match self.symbols.iter().find(|(_, id)| self.object.symbols[id.0].name == name) {
            Some((&global, _)) => Error::at_global(self.module, global, message),
            None => self.error_in_module(message),
        }
    }

    fn error_in_module(&self, message: String) -> Error {
        Error::in_file(self.module.globals.values().next().map_or("the module", |global| &global.file), message)
    }

    pub fn explain(&self, error: &WriteError) -> Error {
        match error {
            WriteError::Undefined { symbol } if let Some(global) = self.module.find(symbol) => {
                Error::undefined(self.module, global)
            }
            WriteError::Undefined { symbol }
            | WriteError::Duplicate { symbol }
            | WriteError::Relocation { symbol, .. }
            | WriteError::NulInName { name: symbol } => self.error_about(symbol, error.to_string()),
            _ => self.error_in_module(error.to_string()),
        }
    }

    fn section(&mut self, name: &'a str, kind: SectionKind) -> SectionId {
        *self
            .sections
            .entry((name, kind))
            .or_insert_with(|| self.object.add_section(Section::new(name.to_owned(), kind)))
    }

    /// The symbol of a global, which is undefined until the global is placed.
    fn symbol(&mut self, symbol: wavelift_mir::Symbol) -> SymbolId {
        let global = global_of(symbol);
        *self
            .symbols
            .entry(global)
            .or_insert_with(|| self.object.add_symbol(undefined_symbol(&self.module[global], self.format)))
    }

    fn define(&mut self, item: Item, kind: SymbolKind, place: Place, size: u64) {
        let symbol = &mut self.object.symbols[item.symbol.0];
        (symbol.kind, symbol.place, symbol.size) = (kind, place, size);
        self.items.push(item);
    }

    fn checked_align(&self, global: Global, align: u64) -> Result<u64, Error> {
        if align > write::MAX_ALIGN {
            let message = format!("it needs an alignment of {align}, and the limit is {}", write::MAX_ALIGN);
            return Err(Error::at_global(self.module, global, message));
        }
        Ok(align)
    }

    fn place_code(&mut self) -> Result<(), Error> {
        let subtarget = Subtarget::new(self.plan.target);
        let (padding, padding_words) = code_padding(&subtarget);
        let size: usize = self.functions.iter().map(|function| function.encoded.code.len() + 256).sum();
        self.object.sections[TEXT.0].data.reserve(size + 4 * padding_words as usize);
        for (index, (function, compiled)) in self.plan.functions.iter().zip(self.functions).enumerate() {
            let global = global_of(function.symbol);
            let least = if function.kernel.is_some() { KernelDescriptor::ENTRY_ALIGN } else { 4 };
            let align =
                self.checked_align(global, self.module[global].align.map_or(least, |align| align.bytes().max(least)))?;
            let start = pad_code(&mut self.object.sections[TEXT.0], align, S_NOP);
            self.object.sections[TEXT.0].data.extend(&compiled.encoded.code);
            if let Some(source) = self.module[global].function() {
                self.lines.add(&self.module.metadata, &self.module[global].name, source, &compiled.encoded, start);
            }
            let item = Item { symbol: self.symbol(function.symbol), align, contents: Contents::Code(index) };
            self.define(item, SymbolKind::Function, Place::At(TEXT, start), compiled.encoded.code.len() as u64);
            for fixup in &compiled.encoded.fixups {
                let (offset, symbol) = (start + u64::from(fixup.offset), self.symbol(fixup.symbol));
                let relocation = Relocation { offset, kind: relocation_kind(fixup.kind), symbol, addend: fixup.addend };
                self.object.sections[TEXT.0].relocations.push(relocation);
            }
        }
        if padding_words > 0 {
            let text = &mut self.object.sections[TEXT.0];
            pad_code(text, subtarget.instruction_cache_line().into(), padding);
            text.data.extend((0..padding_words).flat_map(|_| padding.to_le_bytes()));
        }
        Ok(())
    }

    fn place_variable(&mut self, variable: &VariablePlan) -> Result<(), Error> {
        let global = global_of(variable.symbol);
        let align = self.checked_align(global, variable.align)?;
        let (name, kind) = section_for(&self.module[global], variable);
        // The loader finds a symbol's segment by its address, so even an empty variable takes a byte.
        let room = variable.size.max(1);
        if kind != SectionKind::Zeroed {
            self.data_bytes = self.data_bytes.saturating_add(room).saturating_add(align);
            if self.data_bytes > MAX_DATA_BYTES {
                let message = format!(
                    "the variables need {} bytes of the file, and the limit is {MAX_DATA_BYTES}",
                    self.data_bytes
                );
                return Err(Error::at_global(self.module, global, message));
            }
        }
        let id = self.section(name, kind);
        let section = &mut self.object.sections[id.0];
        let (start, first_relocation) = (section.align_to(align), section.relocations.len());
        if kind == SectionKind::Zeroed {
            section.zeroed_size = start.saturating_add(room);
        } else {
            section.data.extend(&variable.bytes);
            section.data.resize((start + room) as usize, 0);
        }
        for pointer in &variable.relocations {
            let kind = if pointer.bytes == 8 { RelocationKind::Abs64 } else { RelocationKind::Abs32 };
            let (offset, symbol) = (start + pointer.offset, self.symbol(pointer.symbol));
            self.object.sections[id.0].relocations.push(Relocation { offset, kind, symbol, addend: pointer.addend });
        }
        let contents = Contents::Data(first_relocation..first_relocation + variable.relocations.len());
        let item = Item { symbol: self.symbol(variable.symbol), align, contents };
        self.define(item, SymbolKind::Object, Place::At(id, start), variable.size);
        Ok(())
    }

    fn place_aliases(&mut self) {
        for alias in &self.plan.aliases {
            let (symbol, target) = (self.symbol(alias.symbol), self.symbol(alias.target));
            if let Symbol { kind, place: Place::At(section, start), size, .. } = self.object.symbols[target.0] {
                let item = Item { symbol, align: 1, contents: Contents::Alias(target, alias.offset) };
                let rest = u64::try_from(alias.offset).map_or(0, |offset| size.saturating_sub(offset));
                self.define(item, kind, Place::At(section, start.wrapping_add_signed(alias.offset)), rest);
            }
        }
    }

    /// Whether code or data refers to a function that is not defined here. A runtime can supply only variables, so
    /// in a linked file that is an error unless the reference is weak.
    fn find_outside_function(&self) -> Result<bool, Error> {
        let declared = self.plan.declarations.iter().map(|&symbol| global_of(symbol));
        let mut found = false;
        for global in declared.filter(|global| self.symbols.contains_key(global)) {
            let data = &self.module[global];
            found |= data.function().is_some();
            if data.function().is_some() && self.format == Format::Linked && data.linkage != Linkage::ExternWeak {
                return Err(Error::undefined(self.module, global));
            }
        }
        Ok(found)
    }

    fn place_descriptors(&mut self, names_outside_function: bool) -> Result<(), Error> {
        let totals = resources::sum(self.plan, self.functions, names_outside_function);
        for ((function, compiled), resources) in self.plan.functions.iter().zip(self.functions).zip(totals) {
            let Some(plan) = &function.kernel else { continue };
            let kernel = kernel::finish(self.module, self.object.version, (function, plan), compiled, resources)?;
            let code = self.symbol(function.symbol);
            let entry = &mut self.object.symbols[code.0];
            let descriptor = Symbol { name: format!("{}.kd", entry.name), ..entry.clone() };
            // The descriptor holds the distance to the code, which only a symbol that cannot be preempted gives.
            if entry.visibility == Visibility::Default {
                entry.visibility = Visibility::Protected;
            }
            let id = self.section(".rodata", SectionKind::ReadOnly);
            let size = KernelDescriptor::SIZE as u64;
            let start = self.object.sections[id.0].align_to(size);
            self.object.sections[id.0].push_descriptor(&kernel.descriptor, code);
            let contents = Contents::Descriptor(self.kernels.len(), code);
            let item = Item { symbol: self.object.add_symbol(descriptor), align: size, contents };
            self.define(item, SymbolKind::Object, Place::At(id, start), size);
            self.metadata.kernels.push(kernel.report.metadata.clone());
            self.kernels.push(kernel);
        }
        Ok(())
    }
}

/// Pads code with `word` to a multiple of `align`, and gives its new size.
fn pad_code(text: &mut Section, align: u64, word: u32) -> u64 {
    let words = (text.size().next_multiple_of(align) - text.size()) / 4;
    text.data.extend((0..words).flat_map(|_| word.to_le_bytes()));
    text.align_to(align)
}

pub fn relocation_kind(kind: FixupKind) -> RelocationKind {
    match kind {
        FixupKind::Rel32Lo => RelocationKind::Rel32Lo,
        FixupKind::Rel32Hi => RelocationKind::Rel32Hi,
        FixupKind::GotPcRel32Lo => RelocationKind::GotPcRel32Lo,
        FixupKind::GotPcRel32Hi => RelocationKind::GotPcRel32Hi,
    }
}

fn undefined_symbol(global: &GlobalData, format: Format) -> Symbol {
    use Linkage::*;
    // In LLVM IR a leading byte 1 says that the rest is the symbol's exact name.
    let name = match global.name.strip_prefix('\u{1}') {
        Some(exact) => exact.to_owned(),
        None if global.linkage == Private => format!(".L{}", global.name),
        None => global.name.to_string(),
    };
    let binding = match global.linkage {
        Private | Internal => Binding::Local,
        LinkOnce | LinkOnceOdr | Weak | WeakOdr | ExternWeak => Binding::Weak,
        // Until it is linked, a common symbol must tolerate others of its name.
        Common if format != Format::Linked => Binding::Weak,
        External | AvailableExternally | Common | Appending => Binding::Global,
    };
    let visibility = match global.visibility {
        wavelift_ir::Visibility::Default => Visibility::Default,
        wavelift_ir::Visibility::Protected => Visibility::Protected,
        wavelift_ir::Visibility::Hidden => Visibility::Hidden,
    };
    Symbol { name, binding, visibility, ..Symbol::default() }
}

/// The section that a variable states, if that can hold it, and else the usual one for its contents.
fn section_for<'a>(global: &'a GlobalData, variable: &VariablePlan) -> (&'a str, SectionKind) {
    let has_pointers = !variable.relocations.is_empty();
    let usual = match variable.is_read_only {
        true if has_pointers => (".data.rel.ro", SectionKind::Data),
        true => (".rodata", SectionKind::ReadOnly),
        false if !has_pointers && variable.bytes.iter().all(|&byte| byte == 0) => (".bss", SectionKind::Zeroed),
        false => (".data", SectionKind::Data),
    };
    let Some(name) = global.section.as_deref().filter(|name| !name.is_empty()) else { return usual };
    match SectionKind::for_name(name) {
        Some(kind @ (SectionKind::InitArray | SectionKind::FiniArray | SectionKind::Data)) => (name, kind),
        Some(kind) if kind == usual.1 => (name, kind),
        Some(_) => usual,
        // One name must have one kind, so it gets the kind that can hold any variable.
        None => (name, SectionKind::Data),
    }
}
