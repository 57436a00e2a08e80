//! Joins sections into those of the linked file, and gives them addresses and segments.

use std::collections::HashMap;

use object::elf;
use object::write::elf::{ProgramHeader, Writer};

use super::{Object, Section, SectionId, SectionKind};

const PAGE_SIZE: u64 = 0x1000;

const STANDARD_SECTIONS: [(&str, SectionKind); 7] = [
    (".text", SectionKind::Text),
    (".rodata", SectionKind::ReadOnly),
    (".data.rel.ro", SectionKind::Data),
    (".data", SectionKind::Data),
    (".bss", SectionKind::Zeroed),
    (".init_array", SectionKind::InitArray),
    (".fini_array", SectionKind::FiniArray),
];

/// The standard section that `name` is, or that it extends by a dot and a suffix.
pub(super) fn standard_section(name: &str) -> Option<(&'static str, SectionKind)> {
    let extends = |standard| name.strip_prefix(standard).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    STANDARD_SECTIONS.into_iter().find(|(standard, _)| extends(*standard))
}

/// A section of the linked file.
pub(super) struct Output<'a> {
    pub name: &'a str,
    pub kind: SectionKind,
    pub align: u64,
    pub size: u64,
    pub address: u64,
    pub offset: u64,
}

impl<'a> Output<'a> {
    fn new(name: &'a str, kind: SectionKind, align: u64, size: u64) -> Self {
        Self { name, kind, align, size, address: 0, offset: 0 }
    }

    fn segment_flags(&self) -> Option<u32> {
        match self.kind {
            SectionKind::ReadOnly => Some(elf::PF_R),
            SectionKind::Text => Some(elf::PF_R | elf::PF_X),
            SectionKind::Unloaded => None,
            _ => Some(elf::PF_R | elf::PF_W),
        }
    }
}

/// Where everything goes in the linked file.
pub(super) struct Layout<'a> {
    /// In the order of the file.
    pub outputs: Vec<Output<'a>>,
    /// For each section of the object, the index of its output and its offset there.
    homes: Vec<(usize, u64)>,
    /// The sections of the object, in the order of the file.
    pub order: Vec<SectionId>,
    /// The index of `.dynamic` among the outputs.
    pub dynamic: usize,
    /// The index of `.got`, if there is one.
    pub got: Option<usize>,
}

/// Constructors and destructors are ordered by the number that ends their section's name, with none coming last.
fn priority(section: &Section) -> u32 {
    match section.kind {
        SectionKind::InitArray | SectionKind::FiniArray => {
            section.name.rsplit('.').next().and_then(|suffix| suffix.parse().ok()).unwrap_or(1 << 16)
        }
        _ => 0,
    }
}

impl<'a> Layout<'a> {
    /// Joins the sections. Addresses and offsets are left to [`Self::place`].
    pub fn new(object: &'a Object, dynamic_size: u64, got_size: u64) -> Self {
        let mut order: Vec<_> = (0..object.sections.len()).map(SectionId).collect();
        let mut ranks = HashMap::new();
        let keys: Vec<_> = (object.sections.iter())
            .map(|section| {
                let name = standard_section(&section.name).map_or(&*section.name, |(standard, _)| standard);
                let next_rank = ranks.len();
                (section.kind, *ranks.entry((section.kind, name)).or_insert(next_rank), priority(section), name)
            })
            .collect();
        order.sort_by_key(|id| keys[id.0]);

        let homes = vec![(0, 0); object.sections.len()];
        let mut layout = Self { outputs: Vec::new(), homes, order: Vec::new(), dynamic: 0, got: None };
        let (before, after) = order.split_at(order.partition_point(|id| keys[id.0].0 < SectionKind::Data));
        let append = |layout: &mut Self, ids: &[SectionId]| {
            for group in ids.chunk_by(|a, b| keys[a.0].1 == keys[b.0].1) {
                let (kind, _, _, name) = keys[group[0].0];
                let mut output = Output::new(name, kind, 1, 0);
                for id in group {
                    let section = &object.sections[id.0];
                    let offset = output.size.next_multiple_of(section.align);
                    layout.homes[id.0] = (layout.outputs.len(), offset);
                    output.size = offset + section.size();
                    output.align = output.align.max(section.align);
                }
                layout.outputs.push(output);
            }
        };
        append(&mut layout, before);
        layout.dynamic = layout.outputs.len();
        layout.outputs.push(Output::new(".dynamic", SectionKind::Data, 8, dynamic_size));
        if got_size > 0 {
            layout.got = Some(layout.outputs.len());
            layout.outputs.push(Output::new(".got", SectionKind::Data, 8, got_size));
        }
        append(&mut layout, after);
        layout.order = order;
        layout
    }

    /// The number of `PT_LOAD` segments.
    pub fn segment_count(&self) -> u32 {
        2 + u32::from(self.outputs.iter().any(|output| output.kind == SectionKind::Text))
    }

    /// Reserves room for the outputs after what `writer` has, which starts the first segment, and gives the segments.
    ///
    /// Each segment has pages of its own in memory, but follows the last without a gap in the file.
    pub fn place(&mut self, writer: &mut Writer<'_>) -> Vec<ProgramHeader> {
        let load = |p_flags, p_offset, address| ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags,
            p_offset,
            p_vaddr: address,
            p_paddr: address,
            p_filesz: 0,
            p_memsz: 0,
            p_align: PAGE_SIZE,
        };
        let mut file_end = writer.reserved_len() as u64;
        let mut segment = ProgramHeader { p_filesz: file_end, p_memsz: file_end, ..load(elf::PF_R, 0, 0) };
        let mut segments = Vec::with_capacity(3);
        for index in 0..self.outputs.len() {
            let Some(flags) = self.outputs[index].segment_flags() else {
                self.outputs[index].offset = file_end;
                file_end += self.outputs[index].size;
                continue;
            };
            if flags != segment.p_flags {
                // A segment's address and offset must agree modulo its alignment.
                let members = self.outputs[index..].iter().take_while(|output| output.segment_flags() == Some(flags));
                let align = members.map(|output| output.align).fold(PAGE_SIZE, u64::max);
                let offset = file_end.next_multiple_of(self.outputs[index].align);
                let address = (segment.p_vaddr + segment.p_memsz).next_multiple_of(align) + offset % align;
                segments.push(std::mem::replace(&mut segment, load(flags, offset, address)));
            }
            let output = &mut self.outputs[index];
            output.address = (segment.p_vaddr + segment.p_memsz).next_multiple_of(output.align);
            segment.p_memsz = output.address + output.size - segment.p_vaddr;
            segment.p_align = segment.p_align.max(output.align);
            if output.kind == SectionKind::Zeroed {
                output.offset = file_end;
            } else {
                output.offset = segment.p_offset + (output.address - segment.p_vaddr);
                segment.p_filesz = segment.p_memsz;
                file_end = output.offset + output.size;
            }
        }
        segments.push(segment);
        writer.reserve_until(file_end as usize);
        segments
    }

    /// The index of the output that holds a section.
    pub fn output_of(&self, section: SectionId) -> usize {
        self.homes[section.0].0
    }

    /// The address of a section.
    pub fn address_of(&self, section: SectionId) -> u64 {
        let (output, offset) = self.homes[section.0];
        self.outputs[output].address + offset
    }

    /// The offset of a section in the file.
    pub fn offset_of(&self, section: SectionId) -> usize {
        let (output, offset) = self.homes[section.0];
        (self.outputs[output].offset + offset) as usize
    }
}
