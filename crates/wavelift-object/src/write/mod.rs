//! Writes a code object from a description of its sections, symbols and relocations.

mod layout;
mod lines;
mod link;
mod relocatable;
mod resolve;

use std::borrow::Cow;

use object::elf;
use object::write::elf::{FileHeader, Writer};
use wavelift_target::TargetId;

use crate::elf::{ELFOSABI_AMDGPU_HSA, NOTE_OWNER, NT_AMDGPU_METADATA};
use crate::{Binding, CodeObjectVersion, KernelDescriptor, RelocationKind, SymbolKind, Visibility};

pub use lines::{Caller, InlinedCall, LineTable, SourceFile, SourceLine};

/// The greatest alignment of a section.
pub const MAX_ALIGN: u64 = 1 << 24;
/// The most memory that the sections may take together.
pub const MAX_IMAGE_SIZE: u64 = 1 << 48;
/// The most sections. With their relocation sections, their indices still fit a symbol's 16 bits.
pub const MAX_SECTIONS: usize = 32_000;

/// A code object before it is laid out.
#[derive(Clone, Debug)]
pub struct Object {
    /// What goes into `e_flags`.
    pub target: TargetId,
    /// The version of the format, v4 or later.
    pub version: CodeObjectVersion,
    /// The sections, indexed by [`SectionId`].
    pub sections: Vec<Section>,
    /// The symbols, indexed by [`SymbolId`].
    pub symbols: Vec<Symbol>,
    /// The metadata note's MessagePack.
    pub metadata: Option<Vec<u8>>,
}

/// An index into [`Object::sections`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SectionId(pub usize);

/// An index into [`Object::symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolId(pub usize);

/// What a section holds. A linked file has them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SectionKind {
    /// Constants and kernel descriptors.
    ReadOnly,
    /// Code.
    Text,
    /// Pointers to constructors.
    InitArray,
    /// Pointers to destructors.
    FiniArray,
    /// Variables, and constants that the loader relocates.
    Data,
    /// Variables that start as zeros, and take no room in the file.
    Zeroed,
    /// What is not loaded, such as debug information.
    Unloaded,
}

impl SectionKind {
    /// What follows the name in assembly's `.section`.
    pub fn flags_and_type(self) -> &'static str {
        match self {
            Self::ReadOnly => "\"a\",@progbits",
            Self::Text => "\"ax\",@progbits",
            Self::InitArray => "\"aw\",@init_array",
            Self::FiniArray => "\"aw\",@fini_array",
            Self::Data => "\"aw\",@progbits",
            Self::Zeroed => "\"aw\",@nobits",
            Self::Unloaded => "\"\",@progbits",
        }
    }
}

/// A section.
#[derive(Clone, Debug)]
pub struct Section {
    /// Its name. Linking joins `.text.*` into `.text`, and so on, as ld.lld does.
    pub name: Cow<'static, str>,
    /// What it holds.
    pub kind: SectionKind,
    /// Its alignment, a power of two.
    pub align: u64,
    /// Its bytes; none if it is [`SectionKind::Zeroed`].
    pub data: Vec<u8>,
    /// Its size if it is [`SectionKind::Zeroed`].
    pub zeroed_size: u64,
    /// Its relocations.
    pub relocations: Vec<Relocation>,
}

/// A symbol. A local one whose name is empty or starts with `.L` stays out of the symbol table where it can.
#[derive(Clone, Debug, Default)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// What it names.
    pub kind: SymbolKind,
    /// Which files see it. An undefined symbol is never local.
    pub binding: Binding,
    /// Whether it is exported.
    pub visibility: Visibility,
    /// Where it is.
    pub place: Place,
    /// Its size.
    pub size: u64,
}

/// Where a symbol is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    /// In another file.
    #[default]
    Undefined,
    /// At a fixed address.
    Absolute(u64),
    /// At an offset in a section.
    At(SectionId, u64),
}

/// A place in a section whose value depends on a symbol's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// The offset in the section.
    pub offset: u64,
    /// How the value is computed.
    pub kind: RelocationKind,
    /// The symbol.
    pub symbol: SymbolId,
    /// The addend.
    pub addend: i64,
}

/// Why an object cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum WriteError {
    #[error("undefined symbol {symbol:?}")]
    Undefined { symbol: String },
    #[error("symbol {symbol:?} is defined twice")]
    Duplicate { symbol: String },
    #[error("{kind} against {symbol:?} {problem}")]
    Relocation { kind: RelocationKind, symbol: String, problem: &'static str },
    #[error("the name {name:?} holds a NUL, which ELF cannot store")]
    NulInName { name: String },
    #[error("section {section:?} has an alignment of {align}; it must be a power of two up to {MAX_ALIGN}")]
    Alignment { section: String, align: u64 },
    #[error("the code object needs {need} {what}, and the limit is {limit}")]
    TooLarge { what: &'static str, need: u64, limit: u64 },
    #[error("{target} needs code object v{need} or later, not {version}")]
    Version { target: TargetId, version: CodeObjectVersion, need: u8 },
    #[error("the line table cannot be written: {0}")]
    Lines(String),
}

impl SectionKind {
    /// The kind that an assembler gives a section for its name alone.
    pub fn for_name(name: &str) -> Option<Self> {
        layout::standard_section(name).map(|(_, kind)| kind)
    }

    fn sh_type(self) -> u32 {
        match self {
            Self::InitArray => elf::SHT_INIT_ARRAY,
            Self::FiniArray => elf::SHT_FINI_ARRAY,
            Self::Zeroed => elf::SHT_NOBITS,
            Self::ReadOnly | Self::Text | Self::Data | Self::Unloaded => elf::SHT_PROGBITS,
        }
    }

    fn sh_flags(self) -> u64 {
        u64::from(match self {
            Self::ReadOnly => elf::SHF_ALLOC,
            Self::Text => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            Self::InitArray | Self::FiniArray | Self::Data | Self::Zeroed => elf::SHF_ALLOC | elf::SHF_WRITE,
            Self::Unloaded => 0,
        })
    }
}

impl Section {
    /// An empty section.
    pub fn new(name: impl Into<Cow<'static, str>>, kind: SectionKind) -> Self {
        Self { name: name.into(), kind, align: 1, data: Vec::new(), zeroed_size: 0, relocations: Vec::new() }
    }

    /// Its size in memory.
    pub fn size(&self) -> u64 {
        if self.kind == SectionKind::Zeroed { self.zeroed_size } else { self.data.len() as u64 }
    }

    /// Pads it with zeros to a multiple of `align`, at most [`MAX_ALIGN`], and gives the new size.
    pub fn align_to(&mut self, align: u64) -> u64 {
        self.align = self.align.max(align);
        let size = self.size().checked_next_multiple_of(align).unwrap_or(u64::MAX);
        match self.kind {
            SectionKind::Zeroed => self.zeroed_size = size,
            _ => self.data.resize(size as usize, 0),
        }
        size
    }

    /// Appends a kernel descriptor whose entry point is the symbol `entry`.
    pub fn push_descriptor(&mut self, descriptor: &KernelDescriptor, entry: SymbolId) {
        let field = KernelDescriptor::ENTRY_OFFSET_AT;
        let offset = (self.data.len() + field) as u64;
        self.relocations.push(Relocation { offset, kind: RelocationKind::Rel64, symbol: entry, addend: field as i64 });
        self.data.extend(descriptor.to_bytes());
    }
}

impl Symbol {
    fn is_local(&self) -> bool {
        self.binding == Binding::Local && self.place != Place::Undefined
    }

    fn is_temporary(&self) -> bool {
        self.is_local() && (self.name.is_empty() || self.name.starts_with(".L"))
    }

    fn st_info(&self, is_local: bool) -> u8 {
        let binding = match self.binding {
            _ if is_local => Binding::Local,
            Binding::Local => Binding::Global,
            binding => binding,
        };
        (binding as u8) << 4 | self.kind.to_elf()
    }
}

impl Object {
    /// An object with nothing in it.
    pub fn new(target: TargetId, version: CodeObjectVersion) -> Self {
        Self { target, version, sections: Vec::new(), symbols: Vec::new(), metadata: None }
    }

    /// Adds a section.
    pub fn add_section(&mut self, section: Section) -> SectionId {
        self.sections.push(section);
        SectionId(self.sections.len() - 1)
    }

    /// Adds a symbol.
    pub fn add_symbol(&mut self, symbol: Symbol) -> SymbolId {
        self.symbols.push(symbol);
        SymbolId(self.symbols.len() - 1)
    }

    /// The linked file, ready to load: what `ld.lld -shared` makes of [`Self::to_relocatable`].
    pub fn to_linked(&self) -> Result<Vec<u8>, WriteError> {
        self.validate()?;
        link::write(self)
    }

    /// The relocatable file, for a linker.
    pub fn to_relocatable(&self) -> Result<Vec<u8>, WriteError> {
        self.validate()?;
        Ok(relocatable::write(self))
    }

    /// Checks all that the writers take for granted.
    fn validate(&self) -> Result<(), WriteError> {
        let need = if self.target.processor.is_generic() { CodeObjectVersion::V6 } else { CodeObjectVersion::V4 };
        if self.version < need {
            return Err(WriteError::Version { target: self.target, version: self.version, need: need.number() });
        }
        let size = self.sections.iter().fold(0u64, |sum, section| sum.saturating_add(section.size()));
        let limits = [("sections", self.sections.len() as u64, MAX_SECTIONS as u64), ("bytes", size, MAX_IMAGE_SIZE)];
        if let Some((what, need, limit)) = limits.into_iter().find(|(_, need, limit)| need > limit) {
            return Err(WriteError::TooLarge { what, need, limit });
        }
        let section_names = self.sections.iter().map(|section| &*section.name);
        let mut names = section_names.chain(self.symbols.iter().map(|symbol| symbol.name.as_str()));
        if let Some(name) = names.find(|name| name.contains('\0')) {
            return Err(WriteError::NulInName { name: name.to_owned() });
        }
        let mut shared: Vec<_> =
            self.symbols.iter().filter(|symbol| !symbol.is_local()).map(|symbol| &symbol.name).collect();
        shared.sort_unstable();
        if let Some(pair) = shared.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(WriteError::Duplicate { symbol: pair[0].clone() });
        }
        for section in &self.sections {
            if !section.align.is_power_of_two() || section.align > MAX_ALIGN {
                return Err(WriteError::Alignment { section: section.name.to_string(), align: section.align });
            }
            let is_outside = |relocation: &&Relocation| {
                relocation.offset.saturating_add(relocation.kind.size() as u64) > section.data.len() as u64
            };
            if let Some(relocation) = section.relocations.iter().find(is_outside) {
                return Err(self.relocation_error(relocation, "lies outside its section's data"));
            }
        }
        Ok(())
    }

    fn relocation_error(&self, relocation: &Relocation, problem: &'static str) -> WriteError {
        WriteError::Relocation {
            kind: relocation.kind,
            symbol: self.symbols[relocation.symbol.0].name.clone(),
            problem,
        }
    }

    fn write_header(&self, writer: &mut Writer<'_>, e_type: u16) {
        let header = FileHeader {
            os_abi: ELFOSABI_AMDGPU_HSA,
            abi_version: self.version.abi_version(),
            e_type,
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags: self.target.e_flags(),
        };
        writer.write_file_header(&header).expect("a vector can grow");
    }

    /// The contents of the `.note` section.
    fn note(&self) -> Option<Vec<u8>> {
        let metadata = self.metadata.as_ref()?;
        let mut note = Vec::with_capacity(metadata.len() + 24);
        for word in [NOTE_OWNER.len() as u32 + 1, metadata.len() as u32, NT_AMDGPU_METADATA] {
            note.extend(word.to_le_bytes());
        }
        note.extend(NOTE_OWNER);
        note.resize((note.len() + 1).next_multiple_of(4), 0);
        note.extend(metadata);
        note.resize(note.len().next_multiple_of(4), 0);
        Some(note)
    }
}
