//! Rules about a code object's ELF structure and its metadata as a whole.

use std::collections::BTreeSet;

use wavelift_object::metadata::Metadata;
use wavelift_object::read::CodeObject;
use wavelift_object::{Binding, CodeObjectVersion, code_padding};
use wavelift_target::{Subtarget, TargetId};

use super::{Report, Rule};

/// Gives the metadata, if it can be read.
pub fn check(report: &mut Report, object: &CodeObject<'_>) -> Option<Metadata> {
    if object.is_linked {
        check_layout(report, object);
        check_relocations(report, object);
        check_padding(report, object);
    } else {
        report.add(Rule::NotLinked, "the code object is a relocatable, which no runtime loads");
    }
    if object.target.processor.is_generic() && object.generic_version() == 0 {
        let (target, version) = (object.target, object.version);
        report.add(
            Rule::GenericVersion,
            format_args!("it is code object {version} for {target}, with no generic version"),
        );
    }
    check_metadata(report, object)
}

fn check_layout(report: &mut Report, object: &CodeObject<'_>) {
    let end = object.section_table_end;
    let mut stored = object.sections.iter().filter(|section| !section.data.is_empty());
    if let Some(section) = stored.find(|section| section.offset + section.size > end) {
        let message = format!("section {} lies past {end:#x}, where the runtime takes the file to end", section.name);
        report.add(Rule::SectionTableNotLast, message);
    }
    let has = |name| object.sections.iter().any(|section| section.name == name);
    if let Some(name) = [".symtab", ".strtab"].into_iter().find(|name| !has(*name)) {
        report.add(
            Rule::NoSymbolTable,
            format_args!("there is no {name} section, without which the runtime finds no kernels"),
        );
    }
    let segments = &object.segments;
    if segments.first().is_none_or(|first| first.address != 0) {
        report.add(Rule::SegmentOrder, "no segment starts the image at address 0");
    } else if let Some(pair) = segments.windows(2).find(|pair| pair[0].address + pair[0].size > pair[1].address) {
        let address = pair[1].address;
        report
            .add(Rule::SegmentOrder, format_args!("the segment at {address:#x} starts before the one before it ends"));
    }
}

fn check_relocations(report: &mut Report, object: &CodeObject<'_>) {
    let mut undefined = BTreeSet::new();
    for relocation in object.relocations.iter().filter(|relocation| relocation.section.is_none()) {
        let (kind, address) = (relocation.kind, relocation.offset);
        let end = address.saturating_add(kind.size() as u64);
        if !kind.is_loadable() {
            report.add(Rule::RelocationType, format_args!("the loader does not apply the {kind} at {address:#x}"));
        } else if !object
            .segments
            .iter()
            .any(|segment| segment.address <= address && end <= segment.address + segment.size)
        {
            report.add(Rule::RelocationPlace, format_args!("the {kind} at {address:#x} is in no segment"));
        }
        let symbol = relocation.symbol.as_ref().filter(|symbol| symbol.is_undefined && symbol.binding != Binding::Weak);
        undefined.extend(symbol.map(|symbol| &symbol.name));
    }
    for name in undefined {
        report.add(Rule::UndefinedSymbol, format_args!("{name} is not defined here"));
    }
}

fn check_padding(report: &mut Report, object: &CodeObject<'_>) {
    let subtarget = Subtarget::new(object.target);
    if subtarget.platform().fetch.lines_ahead == 0 {
        return;
    }
    let Some(segment) = object.segments.iter().rfind(|segment| segment.is_executable) else { return };
    // LLVM pads `.text`, and the linker then puts the sections of inline functions after it, so any place will do.
    let (word, count) = code_padding(&subtarget);
    let padding = word.to_le_bytes().repeat(count as usize);
    if memchr::memmem::find(segment.data, &padding).is_none() {
        report.add(
            Rule::CodePadding,
            format_args!("the prefetcher reads {} bytes past the code, which is not padded", padding.len()),
        );
    }
}

fn check_metadata(report: &mut Report, object: &CodeObject<'_>) -> Option<Metadata> {
    let metadata = match object.metadata() {
        Ok(Some(metadata)) => metadata,
        // A relocatable may hold only functions, and get its note from the others that it is linked with.
        Ok(None) if !object.is_linked => return None,
        Ok(None) => {
            report.add(Rule::MetadataMissing, "there is no metadata note, without which HIP and OpenCL do not load it");
            return None;
        }
        Err(error) => {
            report.add(Rule::MetadataInvalid, error.cause);
            return None;
        }
    };
    if let Err(error) = metadata.check_loadable() {
        report.add(Rule::MetadataInvalid, error);
    }
    if let Some(named) = metadata.target.as_ref().filter(|_| object.version >= CodeObjectVersion::V4)
        && named.parse::<TargetId>() != Ok(object.target)
    {
        report.add(
            Rule::MetadataTarget,
            format_args!("amdhsa.target is {named}, but the ELF header says {}", object.target),
        );
    }
    Some(metadata)
}
