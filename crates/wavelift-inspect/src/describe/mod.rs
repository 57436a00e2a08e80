//! What a code object holds. These types serialize to the JSON of `wavelift inspect`, so fields are only ever added.

mod text;

use std::collections::HashMap;

use serde::ser::{Serialize, SerializeMap, Serializer};
use wavelift_object::read::{self, CodeObject, ReadError};
use wavelift_object::{Field, KernelDescriptor, metadata};
use wavelift_target::{Limiter, Processor, Subtarget, TargetId, Usage};

use crate::bundle::Compression;
use crate::{Entry, Group, Place, demangle};

pub use text::{Detail, Summary, print_object};

/// A code object.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Object {
    /// Where it is.
    #[serde(flatten)]
    pub place: Place,
    /// How its bundle is compressed.
    pub compression: Option<Compression>,
    /// Its size in bytes.
    pub size: u64,
    /// Its target ID, from `e_flags`.
    pub target: String,
    /// The generic version, if the target is generic.
    pub generic_version: Option<u8>,
    /// The version of the format.
    pub code_object_version: u8,
    /// Whether it is linked.
    pub linked: bool,
    /// OpenCL printf formats.
    pub printf: Vec<String>,
    /// Its kernels, or those of them that were asked for.
    pub kernels: Vec<Kernel>,
}

/// A kernel. The counts and sizes are the metadata's, or the descriptor's if there is none.
#[derive(Clone, Debug, serde::Serialize)]
#[allow(missing_docs, reason = "the fields are the metadata's keys; docs/inspect.md has the rest")]
pub struct Kernel {
    pub name: String,
    pub demangled: Option<String>,
    pub symbol: String,
    pub kind: &'static str,
    pub language: Option<String>,
    pub language_version: Option<[u32; 2]>,
    pub wavefront_size: u32,
    pub sgpr_count: u32,
    pub vgpr_count: u32,
    pub agpr_count: u32,
    pub sgpr_spill_count: u32,
    pub vgpr_spill_count: u32,
    pub group_segment_fixed_size: u32,
    pub private_segment_fixed_size: u32,
    pub uses_dynamic_stack: bool,
    pub kernarg_segment_size: u32,
    pub kernarg_segment_align: u32,
    pub max_flat_workgroup_size: u32,
    pub reqd_workgroup_size: Option<[u32; 3]>,
    pub workgroup_size_hint: Option<[u32; 3]>,
    pub vec_type_hint: Option<String>,
    pub uniform_work_group_size: bool,
    pub max_num_workgroups_x: Option<u32>,
    pub max_num_workgroups_y: Option<u32>,
    pub max_num_workgroups_z: Option<u32>,
    pub cluster_dims: Option<[u32; 3]>,
    pub device_enqueue_symbol: Option<String>,
    pub occupancy: Occupancy,
    pub args: Vec<Argument>,
    pub descriptor: Option<Descriptor>,
}

/// A kernel argument. What the metadata leaves out, the JSON leaves out.
#[derive(Clone, Debug, serde::Serialize)]
#[allow(missing_docs, reason = "the fields are the metadata's keys")]
pub struct Argument {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    pub offset: u32,
    pub size: u32,
    pub value_kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_space: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointee_align: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual_access: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_const: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_restrict: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_volatile: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_pipe: Option<bool>,
    /// The first and the last SGPR that it is preloaded into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preloaded_sgprs: Option<[u32; 2]>,
}

/// The waves that a SIMD holds, for the largest workgroup and no dynamic LDS.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Occupancy {
    /// How many fit.
    pub waves: u32,
    /// How many slots there are.
    pub max_waves: u32,
    /// Why no more fit.
    pub limited_by: &'static str,
}

/// A kernel descriptor. It serializes as its address, its bytes and the fields that its processor has.
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    address: u64,
    entry: u64,
    fields: KernelDescriptor,
    processor: &'static Processor,
}

impl Descriptor {
    fn fields(&self) -> impl Iterator<Item = (&'static str, u32)> {
        let present = Field::ALL.iter().filter(|field| field.exists_on(self.processor));
        present.map(|&field| (field.name(), self.fields.get(field) & field.max(self.processor)))
    }
}

impl Serialize for Descriptor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let nibbles = self.fields.to_bytes().into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let hex: String = nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)).collect();
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("address", &self.address)?;
        map.serialize_entry("entry", &self.entry)?;
        map.serialize_entry("bytes", &hex)?;
        self.fields().try_for_each(|(name, value)| map.serialize_entry(name, &value))?;
        map.end()
    }
}

/// Which code objects and kernels to describe.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filter<'a> {
    /// Only code objects that run on this.
    pub device: Option<TargetId>,
    /// Only kernels whose mangled or demangled name holds this.
    pub name: Option<&'a str>,
}

/// Describes each code object of a group that the filter lets through.
pub fn describe<'a>(group: &'a Group<'_>, filter: Filter<'a>) -> impl Iterator<Item = Result<Object, ReadError>> + 'a {
    // The entries of a bundle have the same kernels, and demangling costs more than all the rest.
    let mut demangled = HashMap::new();
    group.gpu_entries().filter_map(move |entry| describe_entry(group, entry, filter, &mut demangled).transpose())
}

fn describe_entry(
    group: &Group<'_>,
    entry: &Entry,
    filter: Filter<'_>,
    demangled: &mut HashMap<String, Option<String>>,
) -> Result<Option<Object>, ReadError> {
    let is_excluded = |target: TargetId| filter.device.is_some_and(|device| target.runs_on(&device).is_err());
    if entry.named_target().is_some_and(is_excluded) {
        return Ok(None);
    }
    let object = group.open(entry)?;
    if is_excluded(object.target) {
        return Ok(None);
    }
    let metadata = object.metadata().map_err(|error| group.locate(entry, error))?.unwrap_or_default();
    let mut kernels = kernels(&object, metadata.kernels).map_err(|error| group.locate(entry, error))?;
    for kernel in &mut kernels {
        kernel.demangled = demangled.entry(kernel.name.clone()).or_insert_with_key(|name| demangle(name)).clone();
    }
    if let Some(text) = filter.name {
        kernels.retain(|kernel| kernel.name.contains(text) || kernel.shown_name().contains(text));
    }
    Ok(Some(Object {
        place: group.place(Some(entry)),
        compression: group.compression,
        size: entry.range.end - entry.range.start,
        target: object.target.to_string(),
        generic_version: object.target.processor.is_generic().then(|| object.generic_version()),
        code_object_version: object.version.number(),
        linked: object.is_linked,
        printf: metadata.printf.unwrap_or_default(),
        kernels,
    }))
}

/// The kernels of the metadata in its order, then any descriptors that it leaves out.
fn kernels(object: &CodeObject<'_>, listed: Vec<metadata::Kernel>) -> Result<Vec<Kernel>, ReadError> {
    let found = object.descriptors()?;
    let mut by_symbol: HashMap<_, _> = found.iter().map(|kernel| (&*kernel.symbol.name, kernel)).collect();
    let mut kernels = Vec::with_capacity(listed.len());
    for metadata in listed {
        let found = by_symbol.remove(metadata.symbol.as_str());
        kernels.push(Kernel::new(object.target, metadata, found));
    }
    for kernel in found.iter().filter(|kernel| by_symbol.contains_key(&*kernel.symbol.name)) {
        kernels.push(Kernel::new(object.target, implied_metadata(object.target, kernel), Some(kernel)));
    }
    Ok(kernels)
}

/// As much of a kernel's metadata as its descriptor gives.
fn implied_metadata(target: TargetId, kernel: &read::Kernel<'_>) -> metadata::Kernel {
    let descriptor = &kernel.descriptor;
    metadata::Kernel {
        name: kernel.name().to_owned(),
        symbol: kernel.symbol.name.to_string(),
        wavefront_size: descriptor.subtarget(target).wave.lanes(),
        sgpr_count: descriptor.allocated_sgprs(target.processor).unwrap_or(0),
        vgpr_count: descriptor.allocated_vgprs(target),
        group_segment_fixed_size: descriptor.get(Field::GroupSegmentFixedSize),
        private_segment_fixed_size: descriptor.get(Field::PrivateSegmentFixedSize),
        kernarg_segment_size: descriptor.get(Field::KernargSize),
        ..metadata::Kernel::default()
    }
}

impl Kernel {
    fn new(target: TargetId, kernel: metadata::Kernel, found: Option<&read::Kernel<'_>>) -> Self {
        let descriptor = found.map(|found| found.descriptor);
        let preloading = descriptor.filter(|_| Field::KernargPreloadLength.exists_on(target.processor));
        Self {
            occupancy: occupancy(target, &kernel, descriptor),
            demangled: None,
            name: kernel.name,
            symbol: kernel.symbol,
            kind: kernel.kind.unwrap_or(metadata::KernelKind::Normal).name(),
            language: kernel.language,
            language_version: kernel.language_version,
            wavefront_size: kernel.wavefront_size,
            sgpr_count: kernel.sgpr_count,
            vgpr_count: kernel.vgpr_count,
            agpr_count: kernel.agpr_count.unwrap_or(0),
            sgpr_spill_count: kernel.sgpr_spill_count,
            vgpr_spill_count: kernel.vgpr_spill_count,
            group_segment_fixed_size: kernel.group_segment_fixed_size,
            private_segment_fixed_size: kernel.private_segment_fixed_size,
            // The runtime reads the descriptor's bit, and never the metadata's key.
            uses_dynamic_stack: descriptor
                .map(|fields| fields.is_set(Field::UsesDynamicStack))
                .or(kernel.uses_dynamic_stack)
                == Some(true),
            kernarg_segment_size: kernel.kernarg_segment_size,
            kernarg_segment_align: kernel.kernarg_segment_align,
            max_flat_workgroup_size: kernel.max_flat_workgroup_size,
            reqd_workgroup_size: kernel.reqd_workgroup_size,
            workgroup_size_hint: kernel.workgroup_size_hint,
            vec_type_hint: kernel.vec_type_hint,
            uniform_work_group_size: kernel.uniform_work_group_size.is_some_and(|flag| flag != 0),
            max_num_workgroups_x: kernel.max_num_workgroups_x,
            max_num_workgroups_y: kernel.max_num_workgroups_y,
            max_num_workgroups_z: kernel.max_num_workgroups_z,
            cluster_dims: kernel.cluster_dims,
            device_enqueue_symbol: kernel.device_enqueue_symbol,
            args: kernel.args.into_iter().map(|arg| Argument::new(arg, preloading)).collect(),
            descriptor: found.map(|found| Descriptor {
                address: found.symbol.value,
                entry: found.entry,
                fields: found.descriptor,
                processor: target.processor,
            }),
        }
    }

    /// The demangled name if there is one.
    pub fn shown_name(&self) -> &str {
        self.demangled.as_ref().unwrap_or(&self.name)
    }
}

/// Hardware allocates the VGPRs that the descriptor asks for, which may be more than the kernel uses.
fn occupancy(target: TargetId, kernel: &metadata::Kernel, descriptor: Option<KernelDescriptor>) -> Occupancy {
    let subtarget = descriptor.map_or(Subtarget::new(target), |descriptor| descriptor.subtarget(target));
    let used = Usage {
        sgprs: kernel.sgpr_count,
        vgprs: kernel.vgpr_count,
        lds_bytes: kernel.group_segment_fixed_size,
        workgroup_size: kernel.max_flat_workgroup_size,
    };
    let vgprs = descriptor.map_or(used.vgprs, |descriptor| descriptor.allocated_vgprs(target));
    // LLVM rounds the VGPRs up to match another limit. That other limit is then the one to name.
    let (by_use, by_allocation) = (subtarget.occupancy(used), subtarget.occupancy(Usage { vgprs, ..used }));
    let occupancy = if by_use.waves == by_allocation.waves { by_use } else { by_allocation };
    let limited_by = match occupancy.limiter {
        Limiter::WaveSlots => "wave-slots",
        Limiter::Vgprs => "vgprs",
        Limiter::Sgprs => "sgprs",
        Limiter::Lds => "lds",
        Limiter::WorkgroupSize => "workgroup-size",
    };
    Occupancy { waves: occupancy.waves, max_waves: subtarget.max_waves_per_eu(), limited_by }
}

impl Argument {
    fn new(arg: metadata::Argument, preloading: Option<KernelDescriptor>) -> Self {
        Self {
            preloaded_sgprs: preloading.and_then(|descriptor| preloaded_sgprs(&descriptor, arg.offset, arg.size)),
            name: arg.name,
            type_name: arg.type_name,
            offset: arg.offset,
            size: arg.size,
            value_kind: arg.value_kind.name(),
            address_space: arg.address_space.map(metadata::AddressSpace::name),
            pointee_align: arg.pointee_align,
            access: arg.access.map(metadata::Access::name),
            actual_access: arg.actual_access.map(metadata::Access::name),
            is_const: arg.is_const,
            is_restrict: arg.is_restrict,
            is_volatile: arg.is_volatile,
            is_pipe: arg.is_pipe,
        }
    }
}

/// The first and last SGPR of an argument that is preloaded whole.
fn preloaded_sgprs(descriptor: &KernelDescriptor, offset: u32, size: u32) -> Option<[u32; 2]> {
    let first = (offset / 4).checked_sub(descriptor.get(Field::KernargPreloadOffset))?;
    let last = offset.checked_add(size.checked_sub(1)?)? / 4 - descriptor.get(Field::KernargPreloadOffset);
    (last < descriptor.get(Field::KernargPreloadLength))
        .then(|| [first, last].map(|dword| descriptor.first_preload_sgpr() + dword))
}
