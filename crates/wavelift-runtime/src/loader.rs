//! Loads a code object as ROCr does: copies its segments, applies its dynamic relocations and finds its kernels.

use rustc_hash::FxHashMap;
use wavelift_machine::{GlobalMemory, Symbols, Text};
use wavelift_object::read::{CodeObject, Relocation};
use wavelift_object::{Binding, CodeObjectVersion, KernelDescriptor, RelocationKind, SymbolKind, metadata};

use crate::error::Error;
use crate::source_lines::SourceLines;

const PAGE: u64 = 4096;
/// The most bytes that a code object's initialized segments may span.
const MAX_IMAGE_BYTES: u64 = 1 << 30;

pub struct Kernel {
    pub descriptor: KernelDescriptor,
    pub descriptor_address: u64,
    pub entry: u64,
    pub metadata: metadata::Kernel,
}

pub struct Module {
    pub kernels: Vec<Kernel>,
    pub texts: Vec<Text>,
    pub printf_formats: Vec<String>,
    base: u64,
    /// Addresses and names, in order of address.
    functions: Vec<(u64, String)>,
    exports: FxHashMap<String, u64>,
    source_lines: SourceLines,
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, Error> {
    Err(Error::Load(reason.into()))
}

/// Checks what the runtime requires of the file itself, whatever the device.
pub fn parse(bytes: &[u8]) -> Result<CodeObject<'_>, Error> {
    let object = CodeObject::parse(bytes).map_err(|error| Error::Load(error.to_string()))?;
    if !object.is_linked {
        return refuse("this is a relocatable object; the runtime loads only linked code objects");
    }
    if object.version < CodeObjectVersion::V3 {
        return refuse("code object v2 is not supported; the runtime loads v3 and later");
    }
    if object.target.processor.is_generic() && object.generic_version() == 0 {
        return refuse(format!("code for {} needs code object v6 and a generic version", object.target.processor));
    }
    Ok(object)
}

impl Module {
    /// Undefined symbols are looked up in `loaded`.
    pub fn load(object: &CodeObject, loaded: &[Module], memory: &mut GlobalMemory) -> Result<Self, Error> {
        let unreadable = |error: &dyn ToString| Error::Load(error.to_string());
        let Some(metadata) = object.metadata().map_err(|error| unreadable(&error))? else {
            return refuse("the code object has no metadata note, which the runtime requires");
        };
        metadata.check_loadable().map_err(|error| unreadable(&error))?;
        let base = memory.next_address(PAGE);
        let (mut image, size) = copy_segments(object)?;
        for relocation in object.relocations.iter().filter(|relocation| relocation.section.is_none()) {
            relocate(&mut image, size, base, relocation, loaded)?;
        }
        let texts = object.segments.iter().filter(|segment| segment.is_executable).map(|segment| Text {
            address: base + segment.address,
            bytes: image[segment.address as usize..][..segment.data.len()].to_vec(),
        });
        let defined = || object.symbols.iter().filter(|symbol| !symbol.is_undefined && !symbol.name.is_empty());
        let address_of = |value: u64| base.wrapping_add(value);
        let functions = defined().filter(|symbol| symbol.kind == SymbolKind::Function);
        let mut functions: Vec<_> =
            functions.map(|symbol| (address_of(symbol.value), symbol.name.to_string())).collect();
        functions.sort_unstable();
        let exports = defined().filter(|symbol| symbol.binding != Binding::Local && symbol.section.is_some());
        let kernels = object.kernels().map_err(|error| unreadable(&error))?;
        let kernels = kernels.into_iter().filter_map(|kernel| {
            let (descriptor_address, entry) = (address_of(kernel.symbol.value), address_of(kernel.entry));
            Some(Kernel { descriptor: kernel.descriptor, descriptor_address, entry, metadata: kernel.metadata? })
        });
        let module = Self {
            kernels: kernels.collect(),
            texts: texts.collect(),
            printf_formats: metadata.printf.unwrap_or_default(),
            base,
            functions,
            source_lines: SourceLines::new(object),
            exports: exports.map(|symbol| (symbol.name.to_string(), address_of(symbol.value))).collect(),
        };
        memory.allocate("the code object".to_owned(), &image, size, PAGE)?;
        let writable = object.segments.iter().filter(|segment| segment.is_writable);
        memory.protect(base, writable.map(|segment| segment.address).min().unwrap_or(size));
        Ok(module)
    }
}

/// The code objects of a device, in the order of loading.
pub struct Modules<'a>(pub &'a [Module]);

impl Modules<'_> {
    fn holding(&self, address: u64) -> Option<&Module> {
        self.0.iter().find(|module| module.texts.iter().any(|text| text.code_at(address).is_some()))
    }
}

impl Symbols for Modules<'_> {
    /// The address in parentheses is the one in the file, which a disassembler shows.
    fn place(&self, address: u64) -> Option<String> {
        let Module { base, functions, .. } = self.holding(address)?;
        let in_file = address.wrapping_sub(*base);
        Some(match functions[..functions.partition_point(|(start, _)| *start <= address)].last() {
            Some((start, name)) => format!("{name}+{:#x} ({in_file:#x})", address - start),
            None => format!("{in_file:#x}"),
        })
    }

    fn source_line(&self, address: u64) -> Option<String> {
        let module = self.holding(address)?;
        module.source_lines.find(address.wrapping_sub(module.base))
    }
}

/// The initialized part of the memory image, and the size of the whole.
fn copy_segments(object: &CodeObject) -> Result<(Vec<u8>, u64), Error> {
    if object.segments.first().is_none_or(|first| first.address != 0) {
        return refuse("the first loadable segment must start at address 0");
    }
    let (mut image, mut size) = (Vec::new(), 0);
    for segment in &object.segments {
        if segment.address < size {
            return refuse(format!("the segment at {:#x} overlaps or precedes the one before it", segment.address));
        }
        if segment.address.saturating_add(segment.data.len() as u64) > MAX_IMAGE_BYTES {
            return refuse(format!(
                "the segment at {:#x} ends past {MAX_IMAGE_BYTES} bytes, the limit",
                segment.address
            ));
        }
        image.resize(segment.address as usize, 0);
        image.extend_from_slice(segment.data);
        size = segment.address.saturating_add(segment.size).max(image.len() as u64);
    }
    Ok((image, size))
}

fn relocate(
    image: &mut Vec<u8>,
    size: u64,
    base: u64,
    relocation: &Relocation,
    loaded: &[Module],
) -> Result<(), Error> {
    let Relocation { offset, kind, addend, .. } = *relocation;
    let symbol = match &relocation.symbol {
        None => 0,
        Some(symbol) if symbol.is_undefined => match loaded.iter().find_map(|module| module.exports.get(&*symbol.name))
        {
            Some(&address) => address,
            None if symbol.binding == Binding::Weak => 0,
            None => {
                return refuse(format!("undefined symbol {:?}: no code object that is loaded defines it", symbol.name));
            }
        },
        Some(symbol) if symbol.section.is_none() => symbol.value,
        Some(symbol) => base.wrapping_add(symbol.value),
    };
    let value = match kind {
        RelocationKind::Abs64 | RelocationKind::Abs32 | RelocationKind::Abs32Lo => symbol.wrapping_add_signed(addend),
        RelocationKind::Abs32Hi => symbol.wrapping_add_signed(addend) >> 32,
        RelocationKind::Relative64 => base.wrapping_add_signed(addend),
        _ => return refuse(format!("the runtime does not apply {kind}, which the relocation at {offset:#x} is")),
    };
    let end = offset.saturating_add(kind.size() as u64);
    if end > size.min(MAX_IMAGE_BYTES) {
        return refuse(format!("the relocation at {offset:#x} is outside every segment"));
    }
    image.resize(image.len().max(end as usize), 0);
    image[offset as usize..end as usize].copy_from_slice(&value.to_le_bytes()[..kind.size()]);
    Ok(())
}
