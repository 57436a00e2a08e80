//! Reads a code object from any producer, linked or relocatable.
//!
//! Reading checks only what it needs in order to make sense of the file. Whether a runtime would load it is for the
//! caller to judge.

use std::borrow::Cow;
use std::collections::HashMap;

use object::read::elf::{FileHeader as _, ProgramHeader as _, SectionHeader as _, SectionTable, Sym as _};
use object::{LittleEndian, elf};
use wavelift_target::TargetId;

use crate::elf::{ELFOSABI_AMDGPU_HSA, NOTE_OWNER, NT_AMDGPU_METADATA};
use crate::input::lossy;
pub use crate::input::{Note, ReadError};
use crate::metadata::{self, Metadata};
use crate::{Binding, CodeObjectVersion, KernelDescriptor, RelocationKind, SymbolKind, Visibility, legacy};

type Elf = elf::FileHeader64<LittleEndian>;
const LE: LittleEndian = LittleEndian;

type Result<T> = std::result::Result<T, ReadError>;

/// A code object, borrowing from the bytes of its file.
#[derive(Clone, Debug)]
pub struct CodeObject<'a> {
    /// The version of the format.
    pub version: CodeObjectVersion,
    /// The target that `e_flags` gives, which is the one that the runtime goes by.
    pub target: TargetId,
    /// The ELF header's `e_flags`.
    pub e_flags: u32,
    /// Whether it is `ET_DYN`, not `ET_REL`.
    pub is_linked: bool,
    /// Where the section table ends: the size that the runtime takes the file to have.
    pub section_table_end: u64,
    /// The `PT_LOAD` segments.
    pub segments: Vec<Segment<'a>>,
    /// The sections, by their index; the first is the null section.
    pub sections: Vec<Section<'a>>,
    /// The symbols of `.symtab`, which is the table that the runtime reads.
    pub symbols: Vec<Symbol<'a>>,
    /// The symbols of `.dynsym`.
    pub dynamic_symbols: Vec<Symbol<'a>>,
    /// The relocations of every `SHT_RELA` section.
    pub relocations: Vec<Relocation<'a>>,
    /// The notes of every `SHT_NOTE` section.
    pub notes: Vec<Note<'a>>,
}

/// A part of the file that the loader copies to memory.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    /// Its address, relative to where the code object is loaded.
    pub address: u64,
    /// Its size in memory: `data`, then zeros.
    pub size: u64,
    /// Its alignment.
    pub align: u64,
    /// Its bytes in the file.
    pub data: &'a [u8],
    /// Whether kernels may write to it.
    pub is_writable: bool,
    /// Whether it holds code.
    pub is_executable: bool,
}

/// A section.
#[derive(Clone, Debug)]
pub struct Section<'a> {
    /// Its name.
    pub name: Cow<'a, str>,
    /// Its `SHT_` type.
    pub sh_type: u32,
    /// Its address; 0 in a relocatable.
    pub address: u64,
    /// Its offset in the file.
    pub offset: u64,
    /// Its size in memory.
    pub size: u64,
    /// Its alignment.
    pub align: u64,
    /// Its bytes; none for `SHT_NOBITS`.
    pub data: &'a [u8],
    /// Whether it is loaded.
    pub is_allocated: bool,
    /// Whether kernels may write to it.
    pub is_writable: bool,
    /// Whether it holds code.
    pub is_executable: bool,
}

/// A symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// Its name.
    pub name: Cow<'a, str>,
    /// What it names.
    pub kind: SymbolKind,
    /// Which files see it.
    pub binding: Binding,
    /// Whether it is exported.
    pub visibility: Visibility,
    /// The index of its section, unless it is undefined or absolute.
    pub section: Option<usize>,
    /// Whether another code object or the runtime must supply it.
    pub is_undefined: bool,
    /// Its address; in a relocatable, its offset in its section.
    pub value: u64,
    /// Its size.
    pub size: u64,
}

/// A relocation.
#[derive(Clone, Debug)]
pub struct Relocation<'a> {
    /// The index of the section that it applies to, or `None` for a dynamic relocation.
    pub section: Option<usize>,
    /// The address that it writes to; in a relocatable, the offset in `section`.
    pub offset: u64,
    /// How it computes its value.
    pub kind: RelocationKind,
    /// Its symbol, if it has one.
    pub symbol: Option<Symbol<'a>>,
    /// Its addend.
    pub addend: i64,
}

/// A kernel, found by its descriptor's symbol.
#[derive(Clone, Debug)]
pub struct Kernel<'a> {
    /// The descriptor's symbol.
    pub symbol: Symbol<'a>,
    /// The descriptor. For v2, what the `amd_kernel_code_t` says in a descriptor's terms.
    pub descriptor: KernelDescriptor,
    /// The entry point's address; in a relocatable, its offset in `entry_section`.
    pub entry: u64,
    /// The index of the section that holds the entry point, if any does.
    pub entry_section: Option<usize>,
    /// The entry of the metadata whose `.symbol` names the descriptor.
    pub metadata: Option<metadata::Kernel>,
}

impl Kernel<'_> {
    /// The name that a program looks it up by.
    pub fn name(&self) -> &str {
        match &self.metadata {
            Some(metadata) => &metadata.name,
            None => self.symbol.name.strip_suffix(".kd").unwrap_or(&self.symbol.name),
        }
    }
}

/// Whether `bytes` start like an ELF file for AMD GPUs.
pub fn is_code_object(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG) && bytes.get(18..20) == Some(&elf::EM_AMDGPU.to_le_bytes())
}

impl<'a> CodeObject<'a> {
    /// Reads the ELF structure. Metadata and descriptors are left until they are asked for.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (header, version) = read_header(bytes)?;
        let (table_offset, count) = (header.e_shoff(LE), header.e_shnum.get(LE));
        if table_offset == 0 {
            return Err(ReadError::new(0x28, "the code object has no section headers, which the runtime requires"));
        }
        range(bytes, table_offset, 64 * u64::from(count), "the section table")?;
        let table = header.sections(LE, bytes).map_err(|error| ReadError::new(table_offset, error))?;
        let notes = read_notes(&table, bytes)?;
        let mut object = Self {
            version,
            e_flags: header.e_flags(LE),
            is_linked: header.e_type(LE) == elf::ET_DYN,
            section_table_end: table_offset + 64 * table.len() as u64,
            segments: read_segments(header, bytes)?,
            sections: table.iter().map(|section| read_section(&table, section, bytes)).collect::<Result<_>>()?,
            symbols: read_symbols(&table, bytes, elf::SHT_SYMTAB)?,
            dynamic_symbols: read_symbols(&table, bytes, elf::SHT_DYNSYM)?,
            relocations: Vec::new(),
            target: read_target(header.e_flags(LE), version, &notes)?,
            notes,
        };
        object.relocations = object.read_relocations(&table, bytes)?;
        Ok(object)
    }

    /// The generic version in `e_flags`; 0 unless the target is generic.
    pub fn generic_version(&self) -> u8 {
        if self.version >= CodeObjectVersion::V6 { TargetId::generic_version_of(self.e_flags) } else { 0 }
    }

    /// The MessagePack metadata notes. Linking several relocatables leaves one for each.
    pub fn metadata_notes(&self) -> impl Iterator<Item = &Note<'a>> {
        self.notes.iter().filter(|note| note.owner == NOTE_OWNER && note.kind == NT_AMDGPU_METADATA)
    }

    /// The metadata, or `None` if there is no note. The kernels and printf formats of several notes are joined.
    pub fn metadata(&self) -> Result<Option<Metadata>> {
        if self.version == CodeObjectVersion::V2 {
            return legacy::metadata(&self.notes);
        }
        let mut joined: Option<Metadata> = None;
        for note in self.metadata_notes() {
            let next = Metadata::from_msgpack(note.data).map_err(|error| ReadError::new(note.offset, error))?;
            match &mut joined {
                None => joined = Some(next),
                Some(joined) => {
                    joined.kernels.extend(next.kernels);
                    if let Some(formats) = next.printf {
                        joined.printf.get_or_insert_default().extend(formats);
                    }
                }
            }
        }
        Ok(joined)
    }

    /// The kernels that the runtime finds: one for each non-local `.kd` object in `.symtab`.
    pub fn kernels(&self) -> Result<Vec<Kernel<'a>>> {
        let listed = self.metadata()?.unwrap_or_default().kernels;
        let mut by_symbol: HashMap<_, _> = listed.into_iter().map(|kernel| (kernel.symbol.clone(), kernel)).collect();
        let mut kernels = self.kernels_at(self.symbols.iter().filter(|symbol| symbol.is_kernel()))?;
        kernels.iter_mut().for_each(|kernel| kernel.metadata = by_symbol.remove(&*kernel.symbol.name));
        Ok(kernels)
    }

    /// Every kernel descriptor, without metadata: also the local ones, and those that only `.dynsym` still names.
    pub fn descriptors(&self) -> Result<Vec<Kernel<'a>>> {
        let symbols = if self.symbols.is_empty() { &self.dynamic_symbols } else { &self.symbols };
        self.kernels_at(symbols.iter().filter(|symbol| symbol.is_descriptor()))
    }

    fn kernels_at<'s>(&'s self, symbols: impl Iterator<Item = &'s Symbol<'a>>) -> Result<Vec<Kernel<'a>>> {
        let by_place: HashMap<_, _> = self
            .relocations
            .iter()
            .filter(|relocation| relocation.kind == RelocationKind::Rel64)
            .map(|relocation| ((relocation.section, relocation.offset), relocation))
            .collect();
        let kernel = |symbol: &Symbol<'a>| {
            let descriptor = self.descriptor_at(symbol)?;
            let offset_field = symbol.value.wrapping_add(KernelDescriptor::ENTRY_OFFSET_AT as u64);
            let (entry, entry_section) = match by_place.get(&(symbol.section, offset_field)) {
                // The relocation is relative to the field and the offset to the descriptor; the addend makes it up.
                Some(Relocation { symbol: Some(code), addend, .. }) if !self.is_linked => {
                    let entry = code.value.wrapping_add_signed(*addend);
                    (entry.wrapping_sub(KernelDescriptor::ENTRY_OFFSET_AT as u64), code.section)
                }
                _ => {
                    let entry = symbol.value.wrapping_add_signed(descriptor.entry_offset());
                    (entry, if self.is_linked { self.section_at(entry) } else { symbol.section })
                }
            };
            Ok(Kernel { symbol: symbol.clone(), descriptor, entry, entry_section, metadata: None })
        };
        symbols.map(kernel).collect()
    }

    /// The index of the loaded section that holds `address`, in a linked code object.
    pub fn section_at(&self, address: u64) -> Option<usize> {
        self.sections.iter().position(|section| {
            section.is_allocated && address.checked_sub(section.address).is_some_and(|offset| offset < section.size)
        })
    }

    /// The bytes of a section from `address` to its end.
    pub fn bytes_from(&self, section: usize, address: u64) -> Option<&'a [u8]> {
        let section = self.sections.get(section)?;
        section.data.get(usize::try_from(address.checked_sub(section.address)?).ok()?..)
    }

    /// The descriptor that a symbol names.
    pub fn descriptor_at(&self, symbol: &Symbol<'_>) -> Result<KernelDescriptor> {
        let bytes = symbol.section.and_then(|section| self.bytes_from(section, symbol.value)).unwrap_or_default();
        let descriptor = match symbol.kind {
            SymbolKind::LegacyKernel => legacy::descriptor(bytes),
            _ => bytes.first_chunk().map(KernelDescriptor::from_bytes),
        };
        descriptor.ok_or_else(|| {
            let section = symbol.section.and_then(|index| self.sections.get(index));
            let cause = format!("the kernel descriptor {:?} does not lie within its section", symbol.name);
            ReadError::new(section.map_or(0, |section| section.offset), cause)
        })
    }

    fn read_relocations(&self, table: &SectionTable<'a, Elf>, bytes: &'a [u8]) -> Result<Vec<Relocation<'a>>> {
        let mut relocations = Vec::new();
        for header in table.iter() {
            let fail = |cause: &dyn ToString| ReadError::new(header.sh_offset(LE), cause.to_string());
            let Some((entries, link)) = header.rela(LE, bytes).map_err(|error| fail(&error))? else { continue };
            if (relocations.len() + entries.len()) * size_of::<elf::Rela64<LittleEndian>>() > bytes.len() {
                return Err(fail(&"relocation sections overlap"));
            }
            let is_dynamic = self.sections.get(link.0).is_some_and(|symbols| symbols.sh_type == elf::SHT_DYNSYM);
            let symbols = if is_dynamic { &self.dynamic_symbols } else { &self.symbols };
            for entry in entries {
                let symbol = entry.r_sym(LE, false).checked_sub(1).map(|index| {
                    symbols.get(index as usize).cloned().ok_or_else(|| fail(&"a relocation's symbol does not exist"))
                });
                relocations.push(Relocation {
                    section: Some(header.sh_info(LE) as usize).filter(|&index| index != 0),
                    offset: entry.r_offset.get(LE),
                    kind: RelocationKind::from_number(entry.r_type(LE, false)),
                    symbol: symbol.transpose()?,
                    addend: entry.r_addend.get(LE),
                });
            }
        }
        Ok(relocations)
    }
}

impl Symbol<'_> {
    /// Whether the runtime takes it for a kernel.
    pub fn is_kernel(&self) -> bool {
        self.is_descriptor() && self.binding != Binding::Local
    }

    fn is_descriptor(&self) -> bool {
        let is_named_so = self.kind == SymbolKind::Object && self.name.ends_with(".kd");
        (is_named_so || self.kind == SymbolKind::LegacyKernel) && !self.is_undefined
    }
}

fn range<'a>(bytes: &'a [u8], offset: u64, size: u64, what: &str) -> Result<&'a [u8]> {
    let slice = || bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?);
    slice().ok_or_else(|| {
        let end = bytes.len();
        let cause =
            format!("{what} takes {size} bytes, but the code object ends at {end:#x}: it is truncated or corrupt");
        ReadError::new(offset, cause)
    })
}

fn read_header(bytes: &[u8]) -> Result<(&Elf, CodeObjectVersion)> {
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(ReadError::new(0, "not a code object: it does not start with the ELF magic number"));
    }
    range(bytes, 0, size_of::<Elf>() as u64, "the ELF header")?;
    if !is_code_object(bytes) {
        return Err(ReadError::new(18, "not a code object: this ELF file is not for AMD GPUs"));
    }
    let header = Elf::parse(bytes).map_err(|error| ReadError::new(4, error))?;
    let elf::Ident { os_abi, abi_version, .. } = header.e_ident;
    if os_abi != ELFOSABI_AMDGPU_HSA {
        return Err(ReadError::new(7, format!("the OS ABI is {os_abi}, not HSA (64): the triple was not amdhsa")));
    }
    if !matches!(header.e_type(LE), elf::ET_DYN | elf::ET_REL) {
        return Err(ReadError::new(16, "the ELF type is neither a shared object nor a relocatable"));
    }
    let number = u32::from(abi_version) + 2;
    let unknown = || ReadError::new(8, format!("code object v{number} is newer than v6, the last that wavelift knows"));
    Ok((header, CodeObjectVersion::from_number(number).ok_or_else(unknown)?))
}

fn read_target(e_flags: u32, version: CodeObjectVersion, notes: &[Note<'_>]) -> Result<TargetId> {
    let from_note = if version == CodeObjectVersion::V2 { legacy::target(notes) } else { None };
    TargetId::from_e_flags(e_flags, version.number())
        .or(from_note)
        .ok_or_else(|| ReadError::new(0x30, format!("e_flags names the unknown processor {:#04x}", e_flags as u8)))
}

fn read_segments<'a>(header: &Elf, bytes: &'a [u8]) -> Result<Vec<Segment<'a>>> {
    let headers = header.program_headers(LE, bytes).map_err(|error| ReadError::new(header.e_phoff(LE), error))?;
    let segment = |segment: &elf::ProgramHeader64<LittleEndian>| {
        let (address, size, offset) = (segment.p_vaddr(LE), segment.p_memsz(LE), segment.p_offset(LE));
        if segment.p_filesz(LE) > size || address.checked_add(size).is_none() {
            return Err(ReadError::new(offset, "a segment's size in memory is impossible"));
        }
        Ok(Segment {
            address,
            size,
            align: segment.p_align(LE),
            data: range(bytes, offset, segment.p_filesz(LE), "a segment")?,
            is_writable: segment.p_flags(LE) & elf::PF_W != 0,
            is_executable: segment.p_flags(LE) & elf::PF_X != 0,
        })
    };
    headers.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD).map(segment).collect()
}

fn read_section<'a>(
    table: &SectionTable<'a, Elf>,
    header: &elf::SectionHeader64<LittleEndian>,
    bytes: &'a [u8],
) -> Result<Section<'a>> {
    let (sh_type, offset, size) = (header.sh_type(LE), header.sh_offset(LE), header.sh_size(LE));
    let has_data = !matches!(sh_type, elf::SHT_NULL | elf::SHT_NOBITS);
    let has_flag = |flag: u32| header.sh_flags(LE) & u64::from(flag) != 0;
    Ok(Section {
        name: lossy(table.section_name(LE, header).map_err(|error| ReadError::new(offset, error))?),
        sh_type,
        address: header.sh_addr(LE),
        offset,
        size,
        align: header.sh_addralign(LE),
        data: if has_data { range(bytes, offset, size, "a section")? } else { &[] },
        is_allocated: has_flag(elf::SHF_ALLOC),
        is_writable: has_flag(elf::SHF_WRITE),
        is_executable: has_flag(elf::SHF_EXECINSTR),
    })
}

fn read_symbols<'a>(table: &SectionTable<'a, Elf>, bytes: &'a [u8], sh_type: u32) -> Result<Vec<Symbol<'a>>> {
    let offset = table.iter().find(|section| section.sh_type(LE) == sh_type).map_or(0, |found| found.sh_offset(LE));
    let symbols = table.symbols(LE, bytes, sh_type).map_err(|error| ReadError::new(offset, error))?;
    let symbol = |(index, symbol): (object::SymbolIndex, &'a elf::Sym64<LittleEndian>)| {
        let fail = |error| ReadError::new(offset + (index.0 * size_of_val(symbol)) as u64, error);
        Ok(Symbol {
            name: lossy(symbols.symbol_name(LE, symbol).map_err(fail)?),
            kind: SymbolKind::from_elf(symbol.st_type()),
            binding: match symbol.st_bind() {
                elf::STB_LOCAL => Binding::Local,
                elf::STB_WEAK => Binding::Weak,
                _ => Binding::Global,
            },
            visibility: match symbol.st_visibility() {
                elf::STV_DEFAULT => Visibility::Default,
                elf::STV_PROTECTED => Visibility::Protected,
                _ => Visibility::Hidden,
            },
            section: symbols.symbol_section(LE, symbol, index).map_err(fail)?.map(|section| section.0),
            is_undefined: symbol.is_undefined(LE),
            value: symbol.st_value(LE),
            size: symbol.st_size(LE),
        })
    };
    symbols.enumerate().skip(1).map(symbol).collect()
}

fn read_notes<'a>(table: &SectionTable<'a, Elf>, bytes: &'a [u8]) -> Result<Vec<Note<'a>>> {
    let mut notes = Vec::new();
    let mut total_size = 0u64;
    for section in table.iter() {
        let offset = section.sh_offset(LE);
        let fail = |error| ReadError::new(offset, error);
        let Some(entries) = section.notes(LE, bytes).map_err(fail)? else { continue };
        total_size += section.sh_size(LE);
        if total_size > bytes.len() as u64 {
            return Err(ReadError::new(offset, "note sections overlap"));
        }
        for note in entries {
            let note = note.map_err(fail)?;
            notes.push(Note { owner: note.name(), kind: note.n_type(LE), data: note.desc(), offset });
        }
    }
    Ok(notes)
}
