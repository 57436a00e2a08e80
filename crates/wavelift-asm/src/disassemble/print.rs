//! Writes a listing out as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::ops::Range;

use wavelift_isa::Op;
use wavelift_isa::syntax::Name;
use wavelift_object::metadata::yaml;
use wavelift_object::read::{Kernel, Symbol};
use wavelift_object::write::SectionKind;
use wavelift_object::{KernelDescriptor, KernelDirectives, Visibility, symbol_directives};

use super::code::Item;
use super::{DisassembleError, Listing, Place, kind_of};

/// The fewest equal words or zero bytes that are written as one directive.
const LONG_RUN: usize = 8;

/// Appends a formatted line; writing to a string cannot fail.
macro_rules! line {
    ($out:expr, $($format:tt)*) => {{
        let _ = writeln!($out, $($format)*);
    }};
}

impl Listing<'_> {
    fn header(&self) -> String {
        let (target, version) = (self.object.target.with_triple(), self.object.version.number());
        format!("\t.amdgcn_target \"{target}\"\n\t.amdhsa_code_object_version {version}\n")
    }

    pub(super) fn whole(&self) -> Result<String, DisassembleError> {
        let mut out = self.header();
        for symbol in &self.labels.unplaced {
            let name = Name(&symbol.name).to_string();
            attributes(&mut out, symbol, symbol.visibility, &name);
            if !symbol.is_undefined {
                line!(out, "\t.set {name}, {:#x}", symbol.value);
            }
        }
        let mut sections: Vec<_> =
            self.object.sections.iter().zip(0..).filter(|(section, _)| kind_of(section).is_some()).collect();
        sections.sort_by_key(|(section, _)| !section.is_executable);
        for (section, index) in sections {
            self.section(&mut out, index, 0..section.size);
        }
        let yaml = match self.object.metadata_notes().collect::<Vec<_>>()[..] {
            [note] => {
                Some(yaml::from_msgpack(note.data).map_err(|error| DisassembleError::Metadata(error.to_string()))?)
            }
            _ => self.object.metadata()?.map(|joined| joined.to_yaml()),
        };
        if let Some(yaml) = yaml {
            line!(out, "\n\t.amdgpu_metadata\n{yaml}\t.end_amdgpu_metadata");
        }
        Ok(out)
    }

    pub(super) fn one_kernel(&self, kernel: &Kernel) -> String {
        let mut out = self.header();
        if let Some((section, start)) =
            kernel.entry_section.and_then(|section| self.labels.place_in(section, kernel.entry))
        {
            let size =
                self.labels.symbols.get(&(section, start)).into_iter().flatten().map(|symbol| symbol.0.size).max();
            let next = self.entries.range((section, start + 1)..(section + 1, 0)).next().map(|(place, _)| place.1);
            let end =
                size.filter(|&size| size != 0).map(|size| start.saturating_add(size)).or(next).unwrap_or(u64::MAX);
            self.section(&mut out, section, start..end.min(self.object.sections[section].size));
        }
        if let Some((section, start)) = self.labels.place_of(&kernel.symbol) {
            self.section(&mut out, section, start..start + KernelDescriptor::SIZE as u64);
        }
        out
    }

    fn section(&self, out: &mut String, index: usize, range: Range<u64>) {
        let section = &self.object.sections[index];
        let flags = kind_of(section).unwrap_or(SectionKind::ReadOnly).flags_and_type();
        line!(out, "\n\t.section {},{flags}\n\t.p2align {}", Name(&section.name), section.align.max(1).ilog2());

        // Every offset at which something is written besides the contents, and the functions that end there.
        let places = (index, range.start)..=(index, range.end);
        let mut stops = BTreeMap::<u64, Vec<&str>>::from([(range.start, Vec::new()), (range.end, Vec::new())]);
        for place in self
            .labels
            .made
            .range(places.clone())
            .map(|(place, _)| place)
            .chain(self.entries.range(places.clone()).map(|(place, _)| place))
        {
            stops.entry(place.1).or_default();
        }
        let mut measured = BTreeSet::new();
        for (&(_, offset), symbols) in self.labels.symbols.range(places) {
            stops.entry(offset).or_default();
            for (symbol, name) in symbols {
                let end = offset.saturating_add(symbol.size);
                let is_boundary =
                    self.code.get(&index).is_some_and(|code| code.start_of(end) == end || end == section.size);
                if symbol.size != 0 && end <= range.end && is_boundary {
                    stops.entry(end).or_default().push(name);
                    measured.insert(name.as_str());
                }
            }
        }
        let mut next_stops = stops.keys().skip(1);
        for (&start, ending) in &stops {
            for name in ending {
                line!(out, "\t.size {name}, .-{name}");
            }
            let (place, end) = ((index, start), next_stops.next().copied());
            if end.is_none() && start != section.size {
                break;
            }
            let end = end.unwrap_or(start);
            let descriptor = self.directives(place).filter(|_| end - start >= KernelDescriptor::SIZE as u64);
            self.labels_at(out, place, &measured, descriptor.as_ref().map(|(kernel, ..)| &kernel.symbol));
            if let Some((_, name, directives)) = descriptor {
                line!(out, "\t.amdhsa_kernel {name}\n{directives}\t.end_amdhsa_kernel");
                self.data(out, index, start + KernelDescriptor::SIZE as u64..end);
            } else if let Some(code) = self.code.get(&index) {
                let items = &code.items[code.items.partition_point(|item| item.offset < start)..];
                let items = &items[..items.partition_point(|item| item.offset < end)];
                // The alignment of the next kernel makes this padding again, to whatever length an edit calls for.
                let is_nop = |item: &Item| item.single().is_some_and(|inst| inst.op == Op::S_NOP && inst.mods.imm == 0);
                let is_padding =
                    !ending.is_empty() && self.is_entry((index, end)) && items.len() < 64 && items.iter().all(is_nop);
                self.instructions(out, index, if is_padding { &[] } else { items });
            } else {
                self.data(out, index, start..end);
            }
        }
    }

    fn is_entry(&self, place: Place) -> bool {
        self.entries.contains_key(&place) && place.1.is_multiple_of(KernelDescriptor::ENTRY_ALIGN)
    }

    /// Writes the labels and symbols at `place`. `descriptor` is left for `.amdhsa_kernel` to define.
    fn labels_at(&self, out: &mut String, place: Place, measured: &BTreeSet<&str>, descriptor: Option<&Symbol>) {
        let symbols = self.labels.symbols.get(&place);
        if symbols.is_some() {
            out.push('\n');
        }
        if self.is_entry(place) {
            line!(out, "\t.p2align 8");
        }
        for (symbol, name) in symbols.into_iter().flatten() {
            // `.amdhsa_kernel` protects an entry point by itself. Saying so here would protect the descriptor too.
            let is_implied = symbol.visibility == Visibility::Protected && self.unprotected.contains(name.as_str());
            attributes(out, symbol, if is_implied { Visibility::Default } else { symbol.visibility }, name);
            if descriptor.is_none_or(|descriptor| descriptor.name != symbol.name) {
                if symbol.size != 0 && !measured.contains(name.as_str()) {
                    line!(out, "\t.size {name}, {}", symbol.size);
                }
                line!(out, "{name}:");
            }
        }
        if let Some(label) = self.labels.made.get(&place) {
            line!(out, "{label}:");
        }
    }

    /// The kernel whose descriptor is at `place`, its name and its directives, if those give the same bytes again.
    pub(super) fn directives(&self, place: Place) -> Option<(&Kernel<'_>, &str, KernelDirectives)> {
        let kernel = *self.descriptors.get(&place)?;
        let entry = self.labels.place_in(kernel.entry_section?, kernel.entry).filter(|&entry| self.is_entry(entry))?;
        let wanted = Name(kernel.symbol.name.strip_suffix(".kd")?).to_string();
        let (symbol, name) = self.labels.symbols.get(&entry)?.iter().find(|symbol| symbol.1 == wanted)?;
        let directives = KernelDirectives::describing(&kernel.descriptor, self.object.target, self.object.version);
        let mut again = directives.finish().ok()?;
        again.set_entry_offset(kernel.descriptor.entry_offset());
        let is_plain = again.stray_bits(self.object.target.processor).is_empty() && !self.code.contains_key(&place.0);
        let is_aligned = place.1.is_multiple_of(KernelDescriptor::SIZE as u64);
        // A descriptor takes on the visibility of its entry point, and must not be hidden by that.
        let stays_visible = symbol.visibility != Visibility::Hidden || kernel.symbol.visibility != Visibility::Default;
        (again == kernel.descriptor && is_plain && is_aligned && stays_visible).then_some((kernel, name, directives))
    }

    fn instructions(&self, out: &mut String, section: usize, mut items: &[Item]) {
        let data = self.object.sections[section].data;
        let bytes = |item: &Item| &data[item.offset as usize..][..item.size];
        let expressions =
            |item: &Item| self.expressions.range((section, item.offset)..(section, item.offset + item.size as u64));
        let mut written_to = 0;
        while let [item, ..] = items {
            let is_same =
                |other: &&Item| item.size == 4 && bytes(other) == bytes(item) && expressions(other).next().is_none();
            let run = if item.offset < written_to { 1 } else { items.iter().take_while(is_same).count() };
            items = &items[if run >= LONG_RUN { run } else { 1 }..];
            match (expressions(item).next(), item.single()) {
                _ if item.offset < written_to => {
                    self.data(out, section, written_to..written_to.max(item.offset + item.size as u64))
                }
                (None, _) if run >= LONG_RUN => {
                    let word = bytes(item).iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
                    line!(out, "\t.fill {run}, 4, {word:#010x} ; {}", item.text(bytes(item)));
                }
                (None, _) => line!(out, "\t{}", item.text(bytes(item))),
                (Some((place, (expression, ..=4))), Some(inst)) if item.hole() == Some(place.1) => {
                    line!(out, "\t{}", item.isa.display_with(&inst, expression));
                }
                // A relocation that is no instruction's operand: this is data among the code.
                _ => {
                    let ends = expressions(item).map(|(place, (_, size))| place.1 + *size as u64);
                    written_to = ends.fold(item.offset + item.size as u64, u64::max);
                    self.data(out, section, item.offset..written_to);
                }
            }
        }
    }

    fn data(&self, out: &mut String, section: usize, Range { mut start, end }: Range<u64>) {
        let data = self.object.sections[section].data;
        while start < end {
            let next = self.expressions.range((section, start)..(section, end)).next();
            if let Some((_, (expression, size))) = next.filter(|(place, _)| place.1 == start) {
                line!(out, "\t{} {expression}", if *size == 8 { ".quad" } else { ".long" });
                start += *size as u64;
                continue;
            }
            let stop = next.map_or(end, |(place, _)| place.1);
            let bytes = data.get(start as usize..stop as usize).unwrap_or_default();
            let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
            let count = if zeros == bytes.len() || zeros >= 2 * LONG_RUN {
                let count = if zeros == bytes.len() { stop - start } else { zeros as u64 / 4 * 4 };
                line!(out, "\t.zero {count}");
                count
            } else if start.is_multiple_of(4) && bytes.len() >= 4 {
                let words = bytes.as_chunks().0.iter().take(4);
                let words: Vec<_> = words.map(|word| format!("{:#010x}", u32::from_le_bytes(*word))).collect();
                line!(out, "\t.long {}", words.join(", "));
                4 * words.len() as u64
            } else {
                let bytes: Vec<_> =
                    bytes.iter().take(4 - start as usize % 4).map(|byte| format!("{byte:#04x}")).collect();
                line!(out, "\t.byte {}", bytes.join(", "));
                bytes.len() as u64
            };
            start += count;
        }
    }
}

fn attributes(out: &mut String, symbol: &Symbol, visibility: Visibility, name: &str) {
    _ = write!(out, "{}", symbol_directives(name, symbol.binding, visibility, symbol.kind));
}
