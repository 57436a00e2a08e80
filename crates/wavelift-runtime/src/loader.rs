//! Loads a code object as ROCr does: copies its segments, applies its dynamic relocations and finds its kernels.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use wavelift_machine::{GlobalMemory, LoadedCode, Place, Source, Text};
use wavelift_object::read::{CodeObject, Relocation, Symbol};
use wavelift_object::{Binding, CodeObjectVersion, KernelDescriptor, RelocationKind, SymbolKind, metadata};

use crate::error::Error;
use crate::source_lines::SourceLines;

const PAGE: u64 = 4096;
/// The most bytes that a code object's initialized segments may span.
const MAX_IMAGE_BYTES: u64 = 1 << 30;

/// A kernel that is loaded.
pub struct Kernel {
    /// What the hardware is told of it.
    pub descriptor: KernelDescriptor,
    pub(crate) descriptor_address: u64,
    pub(crate) entry: u64,
    /// What the runtime is told of it.
    pub metadata: metadata::Kernel,
}

impl Kernel {
    /// Whether its metadata has an argument of this kind.
    pub(crate) fn lists(&self, kind: metadata::ValueKind) -> bool {
        self.metadata.args.iter().any(|argument| argument.value_kind == kind)
    }
}

/// Where a symbol of a code object is on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its address.
    pub address: u64,
    /// Its bytes.
    pub size: u64,
}

/// Names a code object on a device, and no other after that one is unloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId {
    /// How many were loaded before it.
    number: u64,
    base: u64,
}

/// A code object that is loaded.
pub struct Module {
    pub(crate) id: ModuleId,
    kernels: Vec<Kernel>,
    kernels_by_name: FxHashMap<String, usize>,
    texts: Vec<Text>,
    pub(crate) printf_formats: Vec<String>,
    /// Addresses and names, in order of address.
    functions: Vec<(u64, String)>,
    exports: FxHashMap<String, Variable>,
    source_lines: SourceLines,
    fingerprint: OnceLock<u64>,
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
    /// Its kernels, init and fini kernels among them.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels_by_name.get(name).map(|&index| &self.kernels[index])
    }

    /// The symbol of this name that it defines, unless that is local.
    pub fn variable(&self, name: &str) -> Option<Variable> {
        self.exports.get(name).copied()
    }

    /// All such symbols, in no order.
    pub fn variables(&self) -> impl Iterator<Item = (&str, Variable)> {
        self.exports.iter().map(|(name, &variable)| (&**name, variable))
    }

    pub(crate) fn base(&self) -> u64 {
        self.id.base
    }

    /// A number that is the same whenever the same code, with the same lines, is loaded.
    pub(crate) fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| {
            let mut hasher = DefaultHasher::new();
            self.texts.iter().for_each(|text| hasher.write(&text.bytes));
            hasher.write(self.source_lines.line_tables());
            hasher.finish()
        })
    }

    /// Puts `image` in the zeros at the base of `id`. Undefined symbols are looked up in `loaded`.
    fn place(
        object: &CodeObject,
        id: ModuleId,
        (mut image, size): (Vec<u8>, u64),
        loaded: &Modules,
        memory: &mut GlobalMemory,
    ) -> Result<Self, Error> {
        let unreadable = |error: &dyn ToString| Error::Load(error.to_string());
        let Some(metadata) = object.metadata().map_err(|error| unreadable(&error))? else {
            return refuse("the code object has no metadata note, which the runtime requires");
        };
        metadata.check_loadable().map_err(|error| unreadable(&error))?;
        let base = id.base;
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
        let kernels: Vec<_> = kernels.collect();
        let variable = |symbol: &Symbol| Variable { address: address_of(symbol.value), size: symbol.size };
        let module = Self {
            id,
            kernels_by_name: kernels.iter().map(|kernel| kernel.metadata.name.to_string()).zip(0..).collect(),
            kernels,
            texts: texts.collect(),
            printf_formats: metadata.printf.unwrap_or_default(),
            functions,
            source_lines: SourceLines::new(object),
            fingerprint: OnceLock::new(),
            exports: exports.map(|symbol| (symbol.name.to_string(), variable(symbol))).collect(),
        };
        memory.write(base, &image)?;
        let writable = object.segments.iter().filter(|segment| segment.is_writable);
        memory.protect(base, writable.map(|segment| segment.address).min().unwrap_or(size));
        Ok(module)
    }
}

/// The code objects of a device.
#[derive(Default)]
pub struct Modules {
    by_base: BTreeMap<u64, Module>,
    ever_loaded: u64,
}

impl Modules {
    pub fn load(&mut self, object: &CodeObject, memory: &mut GlobalMemory) -> Result<ModuleId, Error> {
        let image = copy_segments(object)?;
        let id =
            ModuleId { number: self.ever_loaded, base: memory.allocate("the code object".to_owned(), image.1, PAGE)? };
        let module = Module::place(object, id, image, self, memory).inspect_err(|_| memory.discard(id.base))?;
        self.by_base.insert(id.base, module);
        self.ever_loaded += 1;
        Ok(id)
    }

    pub fn unload(&mut self, id: ModuleId, memory: &mut GlobalMemory) -> Result<(), Error> {
        self.get(id)?;
        self.by_base.remove(&id.base);
        Ok(memory.free(id.base)?)
    }

    pub fn get(&self, id: ModuleId) -> Result<&Module, Error> {
        let found = self.by_base.get(&id.base).filter(|module| module.id == id);
        found.ok_or_else(|| Error::Launch("the code object is not loaded on this device".to_owned()))
    }

    /// In the order of loading.
    pub fn in_order(&self) -> Vec<&Module> {
        let mut modules: Vec<_> = self.by_base.values().collect();
        modules.sort_by_key(|module| module.id);
        modules
    }

    fn holding(&self, address: u64) -> Option<&Module> {
        self.text_at(address)?;
        Some(self.by_base.range(..=address).next_back()?.1)
    }
}

impl Modules {
    /// [`LoadedCode::sources`] for each of some addresses, which are in order.
    pub fn sources_of(&self, addresses: &[u64]) -> Vec<Vec<Source>> {
        let holder = |address: u64| self.holding(address).map(|module| module.id);
        let find = |run: &[u64]| match self.holding(run[0]) {
            Some(module) => {
                module.source_lines.find(&Vec::from_iter(run.iter().map(|at| at.wrapping_sub(module.id.base))))
            }
            None => vec![Vec::new(); run.len()],
        };
        addresses.chunk_by(|&a, &b| holder(a) == holder(b)).flat_map(find).collect()
    }
}

impl LoadedCode for Modules {
    fn text_at(&self, address: u64) -> Option<&Text> {
        let (_, module) = self.by_base.range(..=address).next_back()?;
        module.texts.iter().find(|text| text.code_at(address).is_some())
    }

    fn place(&self, address: u64) -> Option<Place> {
        let Module { id, functions, .. } = self.holding(address)?;
        let found = functions[..functions.partition_point(|(start, _)| *start <= address)].last();
        let (offset, function) = found.map(|(start, name)| (address - start, name.clone())).unzip();
        Some(Place { address: address.wrapping_sub(id.base), function, offset, ..Place::default() })
    }

    fn sources(&self, address: u64) -> Vec<Source> {
        self.sources_of(&[address]).pop().unwrap_or_default()
    }

    fn demangle(&self, symbol: &str) -> String {
        wavelift_inspect::demangle(symbol).unwrap_or_else(|| symbol.to_owned())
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

fn relocate(image: &mut Vec<u8>, size: u64, base: u64, relocation: &Relocation, loaded: &Modules) -> Result<(), Error> {
    let Relocation { offset, kind, addend, .. } = *relocation;
    let symbol = match &relocation.symbol {
        None => 0,
        Some(symbol) if symbol.is_undefined => match loaded
            .in_order()
            .into_iter()
            .find_map(|module| module.variable(&symbol.name))
        {
            Some(variable) => variable.address,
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
