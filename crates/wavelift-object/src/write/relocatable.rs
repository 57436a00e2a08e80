//! Writes an `ET_REL` file.

use object::write::elf::{Rel, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use super::{Object, Place, SectionKind};

pub(super) fn write(object: &Object) -> Vec<u8> {
    let note = object.note();
    let relocation_names: Vec<_> = object.sections.iter().map(|section| format!(".rela{}", section.name)).collect();
    let mut is_listed: Vec<_> = object.symbols.iter().map(|symbol| !symbol.is_temporary()).collect();
    for relocation in object.sections.iter().flat_map(|section| &section.relocations) {
        is_listed[relocation.symbol.0] = true;
    }
    let mut listed: Vec<_> = (0..object.symbols.len()).filter(|&index| is_listed[index]).collect();
    listed.sort_by_key(|&index| !object.symbols[index].is_local());
    let local_count = listed.partition_point(|&index| object.symbols[index].is_local());

    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    let mut sections = Vec::with_capacity(object.sections.len());
    for (section, relocation_name) in object.sections.iter().zip(&relocation_names) {
        let index = writer.reserve_section_index();
        let header = SectionHeader {
            name: Some(writer.add_section_name(section.name.as_bytes())),
            sh_type: section.kind.sh_type(),
            sh_flags: section.kind.sh_flags(),
            sh_addr: 0,
            sh_offset: writer.reserve(section.data.len(), 8) as u64,
            sh_size: section.size(),
            sh_link: 0,
            sh_info: 0,
            sh_addralign: section.align,
            sh_entsize: 0,
        };
        let relocations = (!section.relocations.is_empty()).then(|| {
            writer.reserve_section_index();
            let name = writer.add_section_name(relocation_name.as_bytes());
            (name, writer.reserve_relocations(section.relocations.len(), true))
        });
        sections.push((index, header, relocations));
    }
    let note_header = note.as_ref().map(|note| {
        writer.reserve_section_index();
        super::link::note_header(&mut writer, note.len(), false)
    });
    let symtab = writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();

    writer.reserve_null_symbol_index();
    let mut table_index = vec![0; object.symbols.len()];
    let mut symbols = Vec::with_capacity(listed.len());
    for index in listed {
        let symbol = &object.symbols[index];
        let (section, st_shndx, st_value) = match symbol.place {
            Place::Undefined => (None, elf::SHN_UNDEF, 0),
            Place::Absolute(value) => (None, elf::SHN_ABS, value),
            Place::At(section, offset) => (Some(sections[section.0].0), 0, offset),
        };
        table_index[index] = writer.reserve_symbol_index(section).0;
        symbols.push(Sym {
            name: (!symbol.name.is_empty()).then(|| writer.add_string(symbol.name.as_bytes())),
            section,
            st_info: symbol.st_info(symbol.is_local()),
            st_other: symbol.visibility as u8,
            st_shndx,
            st_value,
            st_size: symbol.size,
        });
    }
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    object.write_header(&mut writer, elf::ET_REL);
    for (section, (_, header, relocations)) in object.sections.iter().zip(&sections) {
        debug_assert!(section.kind != SectionKind::Zeroed || section.data.is_empty());
        writer.pad_until(header.sh_offset as usize);
        writer.write(&section.data);
        if let Some((_, offset)) = relocations {
            writer.pad_until(*offset);
        }
        for relocation in &section.relocations {
            let (r_sym, r_type) = (table_index[relocation.symbol.0], relocation.kind.number());
            let entry = Rel { r_offset: relocation.offset, r_sym, r_type, r_addend: relocation.addend };
            writer.write_relocation(true, &entry);
        }
    }
    if let Some((note, header)) = note.as_ref().zip(note_header.as_ref()) {
        writer.pad_until(header.sh_offset as usize);
        writer.write(note);
    }
    writer.write_null_symbol();
    symbols.iter().for_each(|symbol| writer.write_symbol(symbol));
    writer.write_strtab();
    writer.write_shstrtab();

    writer.write_null_section_header();
    for (section, (index, header, relocations)) in object.sections.iter().zip(&sections) {
        writer.write_section_header(header);
        if let Some((name, offset)) = *relocations {
            writer.write_relocation_section_header(name, *index, symtab, offset, section.relocations.len(), true);
        }
    }
    note_header.iter().for_each(|header| writer.write_section_header(header));
    writer.write_symtab_section_header(local_count as u32 + 1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    file
}
