//! Rules about a kernel: its descriptor, against its metadata, against its instructions.

use std::collections::HashMap;

use wavelift_object::metadata::{self, AddressSpace, Metadata, ValueKind};
use wavelift_object::read::{CodeObject, Kernel, ReadError};
use wavelift_object::{Binding, CodeObjectVersion, Field, KernelDescriptor};
use wavelift_target::Subtarget;

use super::code::{Code, Use};
use super::{Report, Rule, preload};

pub fn check_all(report: &mut Report, object: &CodeObject<'_>, metadata: Option<&Metadata>) -> Result<(), ReadError> {
    let kernels = object.descriptors()?;
    let listed = metadata.map_or(&[][..], |metadata| &metadata.kernels);
    let mut unmatched: HashMap<_, _> = listed.iter().map(|kernel| (kernel.symbol.as_str(), kernel)).collect();
    let mut code = Code::new(object, &kernels);
    for kernel in &kernels {
        report.enter_kernel(&kernel.symbol.name);
        let entry = unmatched.remove(&*kernel.symbol.name);
        if kernel.symbol.binding == Binding::Local && entry.is_some() {
            report.add(Rule::DescriptorLocal, format_args!("the symbol {} is local", kernel.symbol.name));
        } else if kernel.symbol.binding != Binding::Local && entry.is_none() && metadata.is_some() {
            report.add(Rule::KernelNotInMetadata, "no entry of amdhsa.kernels names its descriptor");
        }
        let subtarget = kernel.descriptor.subtarget(object.target);
        check_places(report, object, kernel);
        check_descriptor(report, &kernel.descriptor, &subtarget, object.version);
        if let Some(entry) = entry {
            check_agreement(report, &kernel.descriptor, &subtarget, entry);
            check_arguments(report, entry);
        }
        if let Some(used) = code.reached_from(kernel, subtarget) {
            check_instructions(report, &kernel.descriptor, &subtarget, object.version, &used);
            preload::check(report, object, kernel, subtarget);
        }
    }
    for entry in listed.iter().filter(|entry| !entry.symbol.is_empty() && unmatched.contains_key(entry.symbol.as_str()))
    {
        report.enter_kernel(&entry.symbol);
        report
            .add(Rule::DescriptorMissing, format_args!("there is no object symbol {} that ends in .kd", entry.symbol));
    }
    Ok(())
}

fn check_places(report: &mut Report, object: &CodeObject<'_>, kernel: &Kernel<'_>) {
    // In a relocatable, an offset is only as aligned as its section.
    let is_aligned = |address: u64, section: Option<usize>, align: u64| {
        let section = section.and_then(|index| object.sections.get(index));
        address.is_multiple_of(align) && (object.is_linked || section.is_none_or(|section| section.align >= align))
    };
    let (address, entry) = (kernel.symbol.value, kernel.entry);
    if !is_aligned(address, kernel.symbol.section, KernelDescriptor::SIZE as u64) {
        report
            .add(Rule::DescriptorMisaligned, format_args!("the descriptor at {address:#x} is not aligned to 64 bytes"));
    }
    if !is_aligned(entry, kernel.entry_section, KernelDescriptor::ENTRY_ALIGN) {
        report.add(Rule::EntryMisaligned, format_args!("the entry point at {entry:#x} is not aligned to 256 bytes"));
    }
    let section = kernel.entry_section.and_then(|index| object.sections.get(index));
    if section.map_or(object.is_linked, |section| !section.is_executable) {
        report
            .add(Rule::EntryOutsideCode, format_args!("the entry point at {entry:#x} is not in an executable section"));
    }
}

fn check_descriptor(
    report: &mut Report,
    descriptor: &KernelDescriptor,
    subtarget: &Subtarget,
    version: CodeObjectVersion,
) {
    let processor = subtarget.processor;
    // From GFX10 hardware ignores the SGPR count, and older versions of LLVM fill it in all the same.
    let mut significant = *descriptor;
    significant.set(Field::SgprBlocks, 0u32);
    let stray = significant.stray_bits(processor);
    // The table knows every field only for these processors, and v2 has no descriptor of its own.
    if !stray.is_empty() && processor.is_supported() && version > CodeObjectVersion::V2 {
        report.add(Rule::ReservedBits, format_args!("bits {stray:?} of the descriptor must be 0 on {processor}"));
    }
    let (lds, scratch) = (descriptor.get(Field::GroupSegmentFixedSize), descriptor.get(Field::PrivateSegmentFixedSize));
    if lds > processor.lds_bytes {
        report
            .add(Rule::LdsLimit, format_args!("it needs {lds} bytes of LDS, and the limit is {}", processor.lds_bytes));
    }
    let limit = subtarget.max_scratch_bytes();
    if scratch > limit {
        report.add(Rule::ScratchLimit, format_args!("it needs {scratch} bytes of scratch, and the limit is {limit}"));
    }
    if has_stack(descriptor) && !descriptor.is_set(Field::EnablePrivateSegment) {
        report.add(Rule::ScratchNotEnabled, "the descriptor gives the kernel a stack, but does not enable scratch");
    }
    let (count, requested, limit) =
        (descriptor.get(Field::UserSgprCount), descriptor.requested_user_sgprs(), subtarget.max_user_sgprs());
    if count < requested || count > limit {
        report.add(
            Rule::UserSgprCount,
            format_args!("there are {count} user SGPRs; {requested} are enabled, and the limit is {limit}"),
        );
    }
    let initial = count + descriptor.system_sgprs(processor);
    if subtarget.needs_16_initial_sgprs() && initial < 16 {
        report.add(
            Rule::InitialSgprs,
            format_args!("user and system SGPRs number {initial}, and {processor} needs 16 in wave32"),
        );
    }
}

fn has_stack(descriptor: &KernelDescriptor) -> bool {
    descriptor.is_set(Field::PrivateSegmentFixedSize) || descriptor.is_set(Field::UsesDynamicStack)
}

fn check_agreement(
    report: &mut Report,
    descriptor: &KernelDescriptor,
    subtarget: &Subtarget,
    entry: &metadata::Kernel,
) {
    // A descriptor may leave the size of the arguments at 0, which means that it is not given.
    let kernarg_size =
        Some(descriptor.get(Field::KernargSize)).filter(|&size| size != 0).unwrap_or(entry.kernarg_segment_size);
    let pairs = [
        (
            Rule::LdsMismatch,
            "bytes of LDS",
            descriptor.get(Field::GroupSegmentFixedSize),
            entry.group_segment_fixed_size,
        ),
        (
            Rule::ScratchMismatch,
            "bytes of scratch",
            descriptor.get(Field::PrivateSegmentFixedSize),
            entry.private_segment_fixed_size,
        ),
        (Rule::KernargSizeMismatch, "bytes of arguments", kernarg_size, entry.kernarg_segment_size),
        (Rule::WaveSizeMismatch, "lanes", subtarget.wave.lanes(), entry.wavefront_size),
    ];
    for (rule, what, described, listed) in pairs.into_iter().filter(|pair| pair.2 != pair.3) {
        report.add(rule, format_args!("the descriptor has {described} {what}, and the metadata {listed}"));
    }
    if entry.uses_dynamic_stack == Some(true) && !descriptor.is_set(Field::UsesDynamicStack) {
        report
            .add(Rule::DynamicStackMismatch, "the metadata has .uses_dynamic_stack, but the descriptor's bit is clear");
    }
    let vgprs = descriptor.allocated_vgprs(subtarget.target_id());
    let counts = [
        ("vector", Some(vgprs), entry.vgpr_count),
        ("scalar", descriptor.allocated_sgprs(subtarget.processor), entry.sgpr_count),
    ];
    for (bank, allocated, listed) in counts {
        if let Some(allocated) = allocated.filter(|&allocated| allocated < listed) {
            let message =
                format!("the descriptor allocates {allocated} {bank} registers, and the metadata counts {listed}");
            report.add(Rule::RegisterCountMismatch, message);
        }
    }
    let size = entry.max_flat_workgroup_size;
    if size > Subtarget::MAX_WORKGROUP_SIZE
        || subtarget.waves_with_vgprs(vgprs) < subtarget.min_waves_for_workgroup(size)
    {
        report.add(
            Rule::WorkgroupTooLarge,
            format_args!("a workgroup of {size} cannot be launched with {vgprs} vector registers"),
        );
    }
    let preload_end = 4 * (descriptor.get(Field::KernargPreloadOffset) + descriptor.get(Field::KernargPreloadLength));
    if descriptor.is_set(Field::KernargPreloadLength) && preload_end > kernarg_size.saturating_add(3) {
        report.add(Rule::PreloadRange, format_args!("preloading ends at byte {preload_end} of {kernarg_size}"));
    }
}

fn check_arguments(report: &mut Report, entry: &metadata::Kernel) {
    let end_of = |argument: &metadata::Argument| u64::from(argument.offset) + u64::from(argument.size);
    let mut arguments: Vec<_> = entry.args.iter().enumerate().filter(|(_, argument)| argument.size > 0).collect();
    arguments.sort_by_key(|(_, argument)| argument.offset);
    for pair in arguments.windows(2).filter(|pair| end_of(pair[0].1) > pair[1].1.offset.into()) {
        let (first, second, offset) = (pair[0].0, pair[1].0, pair[1].1.offset);
        report.add(Rule::ArgumentOverlap, format_args!("arguments {first} and {second} both hold byte {offset}"));
    }
    for (index, argument) in arguments {
        let (offset, size, segment) = (argument.offset, argument.size, entry.kernarg_segment_size);
        // The metadata does not give the alignment of a value, which may be a packed struct.
        let is_scalar = argument.value_kind.is_hidden() && argument.value_kind != ValueKind::HiddenNone
            || argument.address_space.is_some_and(|space| space != AddressSpace::Unknown);
        if is_scalar && size.is_power_of_two() && offset % size.min(8) != 0 {
            report.add(Rule::ArgumentMisaligned, format_args!("argument {index} has {size} bytes at offset {offset}"));
        }
        if end_of(argument) > segment.into() {
            let rule =
                if argument.value_kind.is_hidden() { Rule::HiddenArgumentOutside } else { Rule::ArgumentOutside };
            report.add(rule, format_args!("argument {index} ends at byte {} of {segment}", end_of(argument)));
        }
    }
}

fn check_instructions(
    report: &mut Report,
    descriptor: &KernelDescriptor,
    subtarget: &Subtarget,
    version: CodeObjectVersion,
    used: &Use,
) {
    let allocated = descriptor.allocated_vgprs(subtarget.target_id());
    let vgprs = descriptor.accum_offset(subtarget.processor).map_or(allocated, |offset| offset.min(allocated));
    let vcc = if used.uses_vcc { 2 } else { 0 };
    let sgprs = descriptor.allocated_sgprs(subtarget.processor).map_or(u32::MAX, |all| all - vcc);
    let banks = [
        (Rule::VgprOverflow, 'v', used.vgprs, vgprs),
        (Rule::VgprOverflow, 'a', used.agprs, subtarget.allocated_agprs(allocated, vgprs)),
        (Rule::SgprOverflow, 's', used.sgprs, sgprs),
    ];
    for (rule, prefix, peak, limit) in banks.into_iter().filter(|(_, _, peak, limit)| peak.count > *limit) {
        let (address, last) = (peak.address, peak.count - 1);
        report.add(
            rule,
            format_args!("the instruction at {address:#x} names {prefix}{last}, and only {limit} are allocated"),
        );
    }
    if let Some(address) =
        used.scratch.filter(|_| !has_stack(descriptor) && !descriptor.is_set(Field::EnablePrivateSegment))
    {
        report.add(
            Rule::ScratchWithoutStack,
            format_args!("the instruction at {address:#x} uses scratch, which is not enabled"),
        );
    }
    // Before v5 compilers added a guess to the fixed size, and left the bit clear.
    if let Some(address) =
        used.indirect_call.filter(|_| version >= CodeObjectVersion::V5 && !descriptor.is_set(Field::UsesDynamicStack))
    {
        report.add(
            Rule::IndirectCall,
            format_args!("the call at {address:#x} goes through a pointer, but the stack is not dynamic"),
        );
    }
    if let Some(address) = used.unknown {
        report.add(Rule::UnknownInstruction, format_args!("the bytes at {address:#x} are not a compute instruction"));
    }
}
