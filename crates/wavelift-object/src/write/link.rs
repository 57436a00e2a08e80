//! Writes an `ET_DYN` file with the sections and segments that ld.lld gives one.
//!
//! The runtime requires section headers, reads `.symtab` and not `.dynsym`, and takes the file's size from the end of
//! the section table, which is therefore last.

use object::write::elf::{ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};

use super::layout::Layout;
use super::resolve::{Resolution, is_exported, locate};
use super::{Object, Place, SectionKind, WriteError};
use crate::RelocationKind;

const DYNAMIC_ENTRY_SIZE: u64 = 16;
const SYMBOL_SIZE: u64 = 24;
const RELOCATION_SIZE: u64 = 24;
const GNU_BLOOM_SHIFT: u32 = 26;

/// Reserves room for the `.note` section and gives its header.
pub(super) fn note_header(writer: &mut Writer<'_>, size: usize, is_linked: bool) -> SectionHeader {
    let offset = writer.reserve(size, 4) as u64;
    SectionHeader {
        name: Some(writer.add_section_name(b".note")),
        sh_type: elf::SHT_NOTE,
        sh_flags: elf::SHF_ALLOC.into(),
        sh_addr: if is_linked { offset } else { 0 },
        sh_offset: offset,
        sh_size: size as u64,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 4,
        sh_entsize: 0,
    }
}

/// The two symbol tables, as indices into the object's symbols.
struct SymbolTables {
    locals: Vec<usize>,
    /// In the order that `.gnu.hash` needs: the undefined ones, then the others by bucket.
    exported: Vec<usize>,
    undefined_count: u32,
    bucket_count: u32,
}

impl SymbolTables {
    fn new(object: &Object) -> Self {
        let listed = (0..object.symbols.len()).filter(|&index| !object.symbols[index].is_temporary());
        let (mut exported, locals): (Vec<_>, Vec<_>) = listed.partition(|&index| is_exported(&object.symbols[index]));
        let bucket_count = exported.len() as u32 / 4 + 1;
        let bucket = |index: &usize| {
            let symbol = &object.symbols[*index];
            (symbol.place != Place::Undefined).then(|| elf::gnu_hash(symbol.name.as_bytes()) % bucket_count)
        };
        exported.sort_by_cached_key(bucket);
        let undefined_count = exported.partition_point(|&index| object.symbols[index].place == Place::Undefined) as u32;
        Self { locals, exported, undefined_count, bucket_count }
    }

    fn defined_count(&self) -> u32 {
        self.exported.len() as u32 - self.undefined_count
    }

    fn bloom_count(&self) -> u32 {
        self.bucket_count.next_power_of_two()
    }

    fn write_hashes(&self, object: &Object, writer: &mut Writer<'_>) {
        let name = |position: u32| object.symbols[self.exported[position as usize]].name.as_bytes();
        let (first, count) = (self.undefined_count, self.defined_count());
        writer.write_gnu_hash(first + 1, GNU_BLOOM_SHIFT, self.bloom_count(), self.bucket_count, count, |position| {
            elf::gnu_hash(name(first + position))
        });
        let hash = |index: u32| index.checked_sub(1).map(|position| elf::hash(name(position)));
        writer.write_hash(self.bucket_count, self.exported.len() as u32 + 1, hash);
    }
}

/// The addresses of the tables that `.dynamic` points to. They lie in the first segment, at their offsets.
#[derive(Default)]
struct Tables {
    dynsym: u64,
    gnu_hash: u64,
    hash: u64,
    dynstr: u64,
    dynstr_size: u64,
    relocations: u64,
}

fn dynamic_entries(tables: &Tables, resolution: &Resolution) -> Vec<(u32, u64)> {
    let mut entries = Vec::with_capacity(11);
    if !resolution.dynamic.is_empty() {
        let relative = resolution.dynamic.partition_point(|entry| entry.relocation.kind == RelocationKind::Relative64);
        entries.extend([
            (elf::DT_RELA, tables.relocations),
            (elf::DT_RELASZ, RELOCATION_SIZE * resolution.dynamic.len() as u64),
            (elf::DT_RELAENT, RELOCATION_SIZE),
            (elf::DT_RELACOUNT, relative as u64),
        ]);
    }
    entries.extend([
        (elf::DT_SYMTAB, tables.dynsym),
        (elf::DT_SYMENT, SYMBOL_SIZE),
        (elf::DT_STRTAB, tables.dynstr),
        (elf::DT_STRSZ, tables.dynstr_size),
        (elf::DT_GNU_HASH, tables.gnu_hash),
        (elf::DT_HASH, tables.hash),
        (elf::DT_NULL, 0),
    ]);
    entries
}

pub(super) fn write(object: &Object) -> Result<Vec<u8>, WriteError> {
    let resolution = Resolution::new(object)?;
    let symbols = SymbolTables::new(object);
    let dynamic_size = DYNAMIC_ENTRY_SIZE * dynamic_entries(&Tables::default(), &resolution).len() as u64;
    let mut layout = Layout::new(object, dynamic_size, 8 * resolution.got.len() as u64);
    let note = object.note();

    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    let program_header_count = layout.segment_count() + 3 + u32::from(note.is_some());
    writer.reserve_program_headers(program_header_count);

    // The section headers that come before those of the outputs.
    let note_header = note.as_ref().map(|note| {
        writer.reserve_section_index();
        note_header(&mut writer, note.len(), true)
    });
    let dynsym = writer.reserve_dynsym_section_index();
    writer.reserve_gnu_hash_section_index();
    writer.reserve_hash_section_index();
    let dynstr = writer.reserve_dynstr_section_index();
    let relocations_name = (!resolution.dynamic.is_empty()).then(|| {
        writer.reserve_section_index();
        writer.add_section_name(b".rela.dyn")
    });
    let outputs: Vec<_> = (layout.outputs.iter())
        .map(|output| (writer.reserve_section_index(), writer.add_section_name(output.name.as_bytes())))
        .collect();
    writer.reserve_symtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_strtab_section_index();

    writer.reserve_null_dynamic_symbol_index();
    let mut dynamic_index = vec![0; object.symbols.len()];
    let mut dynamic_names = Vec::with_capacity(symbols.exported.len());
    for &index in &symbols.exported {
        dynamic_index[index] = writer.reserve_dynamic_symbol_index().0;
        dynamic_names.push(writer.add_dynamic_string(object.symbols[index].name.as_bytes()));
    }
    writer.require_dynstr();
    let tables = Tables {
        dynsym: writer.reserve_dynsym() as u64,
        gnu_hash: writer.reserve_gnu_hash(symbols.bloom_count(), symbols.bucket_count, symbols.defined_count()) as u64,
        hash: writer.reserve_hash(symbols.bucket_count, symbols.exported.len() as u32 + 1) as u64,
        dynstr: writer.reserve_dynstr() as u64,
        dynstr_size: writer.dynstr_len() as u64,
        relocations: writer.reserve_relocations(resolution.dynamic.len(), true) as u64,
    };
    let segments = layout.place(&mut writer);

    writer.reserve_null_symbol_index();
    let mut table = Vec::with_capacity(symbols.locals.len() + symbols.exported.len());
    for (position, &index) in symbols.locals.iter().chain(&symbols.exported).enumerate() {
        let symbol = &object.symbols[index];
        let (st_value, output) = locate(symbol, &layout);
        let section: Option<SectionIndex> = output.map(|output| outputs[output].0);
        writer.reserve_symbol_index(section);
        table.push(Sym {
            name: Some(writer.add_string(symbol.name.as_bytes())),
            section,
            st_info: symbol.st_info(position < symbols.locals.len()),
            st_other: symbol.visibility as u8,
            st_shndx: if matches!(symbol.place, Place::Absolute(_)) { elf::SHN_ABS } else { elf::SHN_UNDEF },
            st_value,
            st_size: symbol.size,
        });
    }
    writer.require_strtab();
    writer.reserve_symtab();
    writer.reserve_shstrtab();
    writer.reserve_strtab();
    writer.reserve_section_headers();

    object.write_header(&mut writer, elf::ET_DYN);
    write_program_headers(&mut writer, program_header_count, &segments, &layout, note_header.as_ref());
    note.iter().for_each(|note| writer.write(note));
    writer.write_null_dynamic_symbol();
    for (symbol, &name) in table[symbols.locals.len()..].iter().zip(&dynamic_names) {
        writer.write_dynamic_symbol(&Sym { name: Some(name), ..symbol.clone() });
    }
    symbols.write_hashes(object, &mut writer);
    writer.write_dynstr();
    writer.pad_until(tables.relocations as usize);
    write_dynamic_relocations(&mut writer, object, &layout, &resolution, &dynamic_index);
    write_outputs(&mut writer, object, &layout, &dynamic_entries(&tables, &resolution));
    writer.write_null_symbol();
    table.iter().for_each(|symbol| writer.write_symbol(symbol));
    writer.write_shstrtab();
    writer.write_strtab();

    writer.write_null_section_header();
    note_header.iter().for_each(|header| writer.write_section_header(header));
    writer.write_dynsym_section_header(tables.dynsym, 1);
    writer.write_gnu_hash_section_header(tables.gnu_hash);
    writer.write_hash_section_header(tables.hash);
    writer.write_dynstr_section_header(tables.dynstr);
    if relocations_name.is_some() {
        writer.write_section_header(&SectionHeader {
            name: relocations_name,
            sh_type: elf::SHT_RELA,
            sh_flags: elf::SHF_ALLOC.into(),
            sh_addr: tables.relocations,
            sh_offset: tables.relocations,
            sh_size: RELOCATION_SIZE * resolution.dynamic.len() as u64,
            sh_link: dynsym.0,
            sh_info: 0,
            sh_addralign: 8,
            sh_entsize: RELOCATION_SIZE,
        });
    }
    for (index, (output, &(_, name))) in layout.outputs.iter().zip(&outputs).enumerate() {
        let is_dynamic = index == layout.dynamic;
        writer.write_section_header(&SectionHeader {
            name: Some(name),
            sh_type: if is_dynamic { elf::SHT_DYNAMIC } else { output.kind.sh_type() },
            sh_flags: output.kind.sh_flags(),
            sh_addr: output.address,
            sh_offset: output.offset,
            sh_size: output.size,
            sh_link: if is_dynamic { dynstr.0 } else { 0 },
            sh_info: 0,
            sh_addralign: output.align,
            sh_entsize: if is_dynamic { DYNAMIC_ENTRY_SIZE } else { 0 },
        });
    }
    writer.write_symtab_section_header(symbols.locals.len() as u32 + 1);
    writer.write_shstrtab_section_header();
    writer.write_strtab_section_header();

    resolution.apply(object, &layout, &mut file)?;
    Ok(file)
}

fn write_program_headers(
    writer: &mut Writer<'_>,
    count: u32,
    segments: &[ProgramHeader],
    layout: &Layout<'_>,
    note: Option<&SectionHeader>,
) {
    let header = |p_type, p_flags, p_offset, address, size, p_align| ProgramHeader {
        p_type,
        p_flags,
        p_offset,
        p_vaddr: address,
        p_paddr: address,
        p_filesz: size,
        p_memsz: size,
        p_align,
    };
    let start = size_of::<elf::FileHeader64<Endianness>>() as u64;
    let size = u64::from(count) * size_of::<elf::ProgramHeader64<Endianness>>() as u64;
    let (dynamic, writable) = (&layout.outputs[layout.dynamic], elf::PF_R | elf::PF_W);
    writer.write_program_header(&header(elf::PT_PHDR, elf::PF_R, start, start, size, 8));
    segments.iter().for_each(|segment| writer.write_program_header(segment));
    writer.write_program_header(&header(elf::PT_DYNAMIC, writable, dynamic.offset, dynamic.address, dynamic.size, 8));
    writer.write_program_header(&header(elf::PT_GNU_STACK, writable, 0, 0, 0, 0));
    if let Some(note) = note {
        writer.write_program_header(&header(elf::PT_NOTE, elf::PF_R, note.sh_offset, note.sh_addr, note.sh_size, 4));
    }
}

fn write_dynamic_relocations(
    writer: &mut Writer<'_>,
    object: &Object,
    layout: &Layout<'_>,
    resolution: &Resolution,
    dynamic_index: &[u32],
) {
    let got = layout.got.map_or(0, |index| layout.outputs[index].address);
    for entry in &resolution.dynamic {
        let relocation = entry.relocation;
        let (r_sym, base) = match relocation.kind {
            RelocationKind::Relative64 => (0, locate(&object.symbols[relocation.symbol.0], layout).0),
            _ => (dynamic_index[relocation.symbol.0], 0),
        };
        let r_offset = entry.section.map_or(got, |section| layout.address_of(section)) + relocation.offset;
        let r_addend = relocation.addend.wrapping_add_unsigned(base);
        writer.write_relocation(true, &Rel { r_offset, r_sym, r_type: relocation.kind.number(), r_addend });
    }
}

fn write_outputs(writer: &mut Writer<'_>, object: &Object, layout: &Layout<'_>, dynamic_entries: &[(u32, u64)]) {
    let mut sections = layout.order.iter().copied().peekable();
    for (index, output) in layout.outputs.iter().enumerate() {
        writer.pad_until(output.offset as usize);
        if index == layout.dynamic {
            dynamic_entries.iter().for_each(|&(tag, value)| writer.write_dynamic(tag, value));
        }
        let has_data = output.kind != SectionKind::Zeroed;
        while let Some(section) = sections.next_if(|&section| layout.output_of(section) == index) {
            if has_data {
                writer.pad_until(layout.offset_of(section));
                writer.write(&object.sections[section.0].data);
            }
        }
        if has_data {
            writer.pad_until((output.offset + output.size) as usize);
        }
    }
}
