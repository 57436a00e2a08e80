//! Code object v2, read in the terms of later versions.

use rmpv::Value;
use wavelift_target::{Processor, Setting, TargetFeature, TargetId};

use crate::input::{Note, ReadError};
use crate::metadata::{Access, AddressSpace, Argument, Kernel, Metadata, ValueKind, yaml};
use crate::{Field, KernelDescriptor, kernarg};

const NOTE_OWNER: &[u8] = b"AMD";
const NT_AMD_HSA_ISA_VERSION: u32 = 3;
const NT_AMD_HSA_METADATA: u32 = 10;

fn find<'a, 'file>(notes: &'a [Note<'file>], kind: u32) -> Option<&'a Note<'file>> {
    notes.iter().find(|note| note.owner == NOTE_OWNER && note.kind == kind)
}

/// The target that the ISA version note names, for files older than the processor field of `e_flags`.
pub(crate) fn target(notes: &[Note<'_>]) -> Option<TargetId> {
    let data = find(notes, NT_AMD_HSA_ISA_VERSION)?.data;
    let number = |at: usize| Some(u32::from_le_bytes(*data.get(at..)?.first_chunk()?));
    let (major, minor, stepping) = (number(4)?, number(8)?, number(12)?);
    // On GFX9 an odd stepping below 8 is the processor before it, with xnack.
    let is_xnack_twin = major == 9 && stepping < 8 && stepping % 2 == 1;
    let name = format!("gfx{major}{minor}{:x}", stepping - u32::from(is_xnack_twin));
    let mut target = TargetId::new(Processor::named(&name).ok()?);
    for feature in TargetFeature::ALL {
        if target.setting(feature) == Setting::Any {
            let is_on = feature == TargetFeature::Xnack && (is_xnack_twin || major == 8);
            *target.setting_mut(feature) = if is_on { Setting::On } else { Setting::Off };
        }
    }
    Some(target)
}

/// The descriptor that says what the 256-byte `amd_kernel_code_t` at the start of `bytes` does.
pub(crate) fn descriptor(bytes: &[u8]) -> Option<KernelDescriptor> {
    let code: &[u8; 256] = bytes.first_chunk()?;
    let word = |at: usize| u32::from_le_bytes([code[at], code[at + 1], code[at + 2], code[at + 3]]);
    // The entry offset, the two resource words and the user SGPR bits are where a descriptor has them.
    let mut shared = [0; KernelDescriptor::SIZE];
    shared[16..24].copy_from_slice(&code[16..24]);
    shared[48..56].copy_from_slice(&code[48..56]);
    shared[56] = code[56] & 0x7f;
    let mut descriptor = KernelDescriptor::from_bytes(&shared);
    let properties = word(56);
    descriptor.set(Field::Wave32, properties >> 10 & 1);
    descriptor.set(Field::UsesDynamicStack, properties >> 20 & 1);
    descriptor.set(Field::PrivateSegmentFixedSize, word(60));
    descriptor.set(Field::GroupSegmentFixedSize, word(64));
    descriptor.set(Field::KernargSize, word(72));
    Some(descriptor)
}

/// The metadata of the YAML note, if there is one.
pub(crate) fn metadata(notes: &[Note<'_>]) -> Result<Option<Metadata>, ReadError> {
    let Some(note) = find(notes, NT_AMD_HSA_METADATA) else { return Ok(None) };
    let source = String::from_utf8_lossy(note.data);
    let document = yaml::parse(source.trim_end_matches('\0'), |scalar| Value::from(scalar))
        .map_err(|error| ReadError::new(note.offset, format!("line {} of the metadata: {error}", error.line)))?;
    Ok(Some(Metadata {
        kernels: items(&document["Kernels"]).map(kernel).collect(),
        printf: document["Printf"].as_array().map(|formats| formats.iter().filter_map(text).collect()),
        target: None,
        version: numbers(&document["Version"]).unwrap_or_default(),
    }))
}

fn kernel(map: &Value) -> Kernel {
    let (attributes, properties) = (&map["Attrs"], &map["CodeProps"]);
    let count = |key: &str| number(&properties[key]).unwrap_or(0);
    let name = text(&map["Name"]).unwrap_or_default();
    let mut layout = kernarg::Layout::default();
    Kernel {
        args: items(&map["Args"]).map(|map| argument(map, &mut layout)).collect(),
        // `SymbolName` ends in `@kd` and names no symbol; the runtime finds the kernel by its name.
        symbol: name.clone(),
        name,
        language: text(&map["Language"]),
        language_version: numbers(&map["LanguageVersion"]),
        reqd_workgroup_size: numbers(&attributes["ReqdWorkGroupSize"]),
        workgroup_size_hint: numbers(&attributes["WorkGroupSizeHint"]),
        vec_type_hint: text(&attributes["VecTypeHint"]),
        device_enqueue_symbol: text(&attributes["RuntimeHandle"]),
        kernarg_segment_size: count("KernargSegmentSize"),
        kernarg_segment_align: count("KernargSegmentAlign"),
        group_segment_fixed_size: count("GroupSegmentFixedSize"),
        private_segment_fixed_size: count("PrivateSegmentFixedSize"),
        wavefront_size: count("WavefrontSize"),
        sgpr_count: count("NumSGPRs"),
        vgpr_count: count("NumVGPRs"),
        sgpr_spill_count: count("NumSpilledSGPRs"),
        vgpr_spill_count: count("NumSpilledVGPRs"),
        max_flat_workgroup_size: count("MaxFlatWorkGroupSize"),
        uses_dynamic_stack: flag(&properties["IsDynamicCallStack"]),
        ..Kernel::default()
    }
}

fn argument(map: &Value, layout: &mut kernarg::Layout) -> Argument {
    let size = number(&map["Size"]).unwrap_or(0);
    let access = |key: &str| keyword(&map[key]).filter(|word| word != "default").map(|word| Access::from_name(&word));
    Argument {
        name: text(&map["Name"]),
        type_name: text(&map["TypeName"]),
        size,
        offset: layout.push(size, number(&map["Align"]).unwrap_or(1).max(1)).unwrap_or(u32::MAX),
        value_kind: keyword(&map["ValueKind"]).map_or(ValueKind::Unknown, |word| match word.as_str() {
            "hidden_multi_grid_sync_arg" => ValueKind::HiddenMultigridSyncArg,
            word => ValueKind::from_name(word),
        }),
        pointee_align: number(&map["PointeeAlign"]),
        address_space: keyword(&map["AddrSpaceQual"]).map(|word| AddressSpace::from_name(&word)),
        access: access("AccQual"),
        actual_access: access("ActualAccQual"),
        is_const: flag(&map["IsConst"]),
        is_restrict: flag(&map["IsRestrict"]),
        is_volatile: flag(&map["IsVolatile"]),
        is_pipe: flag(&map["IsPipe"]),
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn number(value: &Value) -> Option<u32> {
    value.as_str()?.parse().ok()
}

fn flag(value: &Value) -> Option<bool> {
    value.as_str()?.parse().ok()
}

fn numbers<const N: usize>(value: &Value) -> Option<[u32; N]> {
    items(value).map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// A keyword as later versions spell it: `GlobalBuffer` is `global_buffer`.
fn keyword(value: &Value) -> Option<String> {
    let mut word = String::new();
    for character in value.as_str()?.chars() {
        if character.is_ascii_uppercase() && !word.is_empty() {
            word.push('_');
        }
        word.push(character.to_ascii_lowercase());
    }
    Some(word)
}
