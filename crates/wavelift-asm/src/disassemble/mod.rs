//! From a code object to assembly that assembles to the same code, and goes on doing so after an edit.
//!
//! So every distance that an edit can change becomes an expression on labels: branches, the `s_getpc_b64` sequences
//! that a linker has already resolved, pointers in data, and the entry points of descriptors.

mod code;
mod labels;
mod print;

use std::collections::{BTreeMap, HashMap, HashSet};

use code::Code;
use labels::{Labels, Place};
use wavelift_isa::Isa;
use wavelift_object::read::{CodeObject, Kernel, ReadError, Relocation, Section};
use wavelift_object::write::SectionKind;
use wavelift_object::{CodeObjectVersion, RelocationKind, Visibility};
use wavelift_target::{Subtarget, TargetError, TargetId, WaveSize};

/// Why a file cannot be disassembled.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum DisassembleError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error("the code object is for {found}, not {wanted}")]
    WrongTarget { found: TargetId, wanted: TargetId },
    #[error("{processor} has no waves of {lanes} lanes")]
    Wave { processor: &'static str, lanes: u32 },
    #[error("code object {0} is not supported; assembly describes v4 and later")]
    Version(CodeObjectVersion),
    #[error("there is no kernel {0:?}")]
    NoKernel(String),
    #[error("the metadata is malformed: {0}")]
    Metadata(String),
    #[error("{kind} at {offset:#x} cannot be written in assembly")]
    Relocation { kind: RelocationKind, offset: u64 },
    #[error("the sections overlap: together they have more bytes than the file")]
    Overlap,
}

fn isa_for(target: TargetId, wave: Option<WaveSize>) -> Result<Isa, DisassembleError> {
    let processor = target.processor;
    processor.require_supported()?;
    let wave = wave.unwrap_or(processor.default_wave());
    if !processor.supports_wave(wave) {
        return Err(DisassembleError::Wave { processor: processor.name, lanes: wave.lanes() });
    }
    Ok(Isa::new(Subtarget { wave, ..Subtarget::new(target) }))
}

/// Bare machine code as one instruction a line. Bytes that no instruction would give again are written as data.
pub fn disassemble_raw(bytes: &[u8], target: TargetId, wave: Option<WaveSize>) -> Result<String, DisassembleError> {
    let (isa, mut text, mut rest) = (isa_for(target, wave)?, String::new(), bytes);
    while !rest.is_empty() {
        let item = code::Item::read(isa, 0, rest);
        text.extend([item.text(rest).as_str(), "\n"]);
        rest = &rest[item.size..];
    }
    Ok(text)
}

/// A code object as assembly: all of it, or one kernel's code and descriptor.
///
/// `target`, if given, must be the object's processor. `wave` is for code that belongs to no kernel.
pub fn disassemble(
    bytes: &[u8],
    target: Option<TargetId>,
    wave: Option<WaveSize>,
    kernel: Option<&str>,
) -> Result<String, DisassembleError> {
    let object = CodeObject::parse(bytes)?;
    if let Some(wanted) = target.filter(|wanted| wanted.processor != object.target.processor) {
        return Err(DisassembleError::WrongTarget { found: object.target, wanted });
    }
    let kernels = object.kernels()?;
    let first_wave = kernels.first().map(|kernel| kernel.descriptor.subtarget(object.target).wave);
    let isa = isa_for(object.target, wave.or(first_wave))?;
    if object.version < CodeObjectVersion::V4 {
        return Err(DisassembleError::Version(object.version));
    } else if object.sections.iter().map(|section| section.data.len()).sum::<usize>() > bytes.len() {
        return Err(DisassembleError::Overlap);
    }
    let listing = Listing::new(&object, &kernels, isa)?;
    match kernel {
        None => listing.whole(),
        Some(name) => {
            let kernel = kernels.iter().find(|kernel| kernel.name() == name || kernel.symbol.name == name);
            Ok(listing.one_kernel(kernel.ok_or_else(|| DisassembleError::NoKernel(name.to_owned()))?))
        }
    }
}

/// What a section holds, unless a linker makes it or it is not loaded.
fn kind_of(section: &Section) -> Option<SectionKind> {
    const SHT_PROGBITS: u32 = 1;
    const SHT_NOBITS: u32 = 8;
    const SHT_INIT_ARRAY: u32 = 14;
    const SHT_FINI_ARRAY: u32 = 15;
    match section.sh_type {
        _ if !section.is_allocated || matches!(&*section.name, ".got" | ".relro_padding") => None,
        SHT_PROGBITS if section.is_executable => Some(SectionKind::Text),
        SHT_PROGBITS if section.is_writable => Some(SectionKind::Data),
        SHT_PROGBITS => Some(SectionKind::ReadOnly),
        SHT_NOBITS => Some(SectionKind::Zeroed),
        SHT_INIT_ARRAY => Some(SectionKind::InitArray),
        SHT_FINI_ARRAY => Some(SectionKind::FiniArray),
        _ => None,
    }
}

/// A code object with its instructions decoded and its references named.
struct Listing<'a> {
    object: &'a CodeObject<'a>,
    labels: Labels<'a>,
    /// The instructions of each section of code.
    code: HashMap<usize, Code>,
    /// The kernels, by the place of their descriptors.
    descriptors: BTreeMap<Place, &'a Kernel<'a>>,
    /// The wave size of each kernel, by its entry point.
    entries: BTreeMap<Place, WaveSize>,
    /// What to write for the bytes at a place, and how many they are. A branch's is at the branch.
    expressions: BTreeMap<Place, (String, usize)>,
    /// The names of the kernels that are written as directives and whose descriptors have the default visibility.
    unprotected: HashSet<String>,
}

impl<'a> Listing<'a> {
    fn new(object: &'a CodeObject<'a>, kernels: &'a [Kernel<'a>], isa: Isa) -> Result<Self, DisassembleError> {
        let labels = Labels::new(object);
        let descriptors =
            kernels.iter().filter_map(|kernel| Some((labels.place_of(&kernel.symbol)?, kernel))).collect();
        let entry = |kernel: &Kernel| {
            let place = labels.place_in(kernel.entry_section?, kernel.entry)?;
            Some((place, kernel.descriptor.subtarget(object.target).wave))
        };
        let entries = kernels.iter().filter_map(entry).collect();
        let mut listing = Self {
            object,
            labels,
            code: HashMap::new(),
            descriptors,
            entries,
            expressions: BTreeMap::new(),
            unprotected: HashSet::new(),
        };
        for (index, section) in object.sections.iter().enumerate() {
            if kind_of(section) == Some(SectionKind::Text) {
                let code = Code::read(&listing, index, isa);
                listing.code.insert(index, code);
            }
        }
        let relocations: BTreeMap<_, _> = object
            .relocations
            .iter()
            .filter_map(|relocation| {
                let section = relocation.section.or_else(|| listing.labels.section_at(relocation.offset))?;
                Some(((section, relocation.offset.checked_sub(object.sections.get(section)?.address)?), relocation))
            })
            .collect();
        listing.name_code_references(&relocations);
        for (&place, relocation) in relocations.iter().filter(|(place, _)| kind_of(&object.sections[place.0]).is_some())
        {
            if !listing.expressions.contains_key(&place) {
                let expression = listing.relocated(place, relocation, 0);
                let fail = DisassembleError::Relocation { kind: relocation.kind, offset: relocation.offset };
                listing.expressions.insert(place, (expression.ok_or(fail)?, relocation.kind.size()));
            }
        }
        listing.name_entries();
        let written = listing.descriptors.keys().filter_map(|&place| listing.directives(place));
        let unprotected = written.filter(|(kernel, ..)| kernel.symbol.visibility == Visibility::Default);
        listing.unprotected = unprotected.map(|(_, name, _)| name.to_owned()).collect();
        Ok(listing)
    }

    /// A label at or before `place`, and the distance from it. Within an instruction, that is at the instruction.
    fn reference(&mut self, (section, offset): Place) -> (String, i64) {
        let start = match self.code.get(&section) {
            Some(code) => code.start_of(offset),
            None => self.labels.symbol_before((section, offset)).unwrap_or(0),
        };
        (self.labels.label((section, start)), offset.wrapping_sub(start) as i64)
    }

    /// The symbol and the addend of a relocation. `lead` is the part of the addend that is no offset from the symbol.
    fn target_of(&mut self, relocation: &Relocation, lead: i64) -> Option<(String, i64)> {
        let place = match &relocation.symbol {
            Some(symbol)
                if !symbol.name.is_empty() && symbol.section.is_none_or(|_| self.labels.is_printed(symbol)) =>
            {
                return Some((self.labels.name_of(symbol), relocation.addend));
            }
            Some(symbol) => {
                let offset = relocation.addend.wrapping_sub(lead);
                self.labels.place_of(symbol).map(|(section, start)| (section, start.wrapping_add_signed(offset)))
            }
            None => self.labels.place_at(relocation.addend as u64),
        };
        let (label, offset) = self.reference(place?);
        Some((label, offset.wrapping_add(lead)))
    }

    /// The expression that gives `relocation` again at `place`.
    fn relocated(&mut self, place: Place, relocation: &Relocation, lead: i64) -> Option<String> {
        let (label, addend) = self.target_of(relocation, lead)?;
        let is_literal = self.code.get(&place.0).is_some_and(|code| code.has_literal_at(place.1));
        let expression = labels::with_addend(&format!("{label}{}", crate::specifiers::suffix(relocation.kind)), addend);
        match relocation.kind {
            RelocationKind::Other(_) | RelocationKind::Rel16 => None,
            RelocationKind::Abs32 if is_literal => None,
            RelocationKind::Rel32 if !is_literal => Some(format!("{expression}-.")),
            RelocationKind::Abs64 => Some(labels::with_addend(&label, addend)),
            _ => Some(expression),
        }
    }

    /// Writes the entry offset of each descriptor as a distance, for those that are printed as data.
    fn name_entries(&mut self) {
        let field = wavelift_object::KernelDescriptor::ENTRY_OFFSET_AT as u64;
        for ((section, offset), kernel) in self.descriptors.clone() {
            if let Some(entry) = kernel.entry_section.and_then(|section| self.labels.place_in(section, kernel.entry)) {
                let (label, distance) = self.reference(entry);
                let expression = labels::with_addend(&format!("{label}@rel64"), distance + field as i64);
                self.expressions.insert((section, offset + field), (expression, 8));
            }
        }
    }
}
