//! Writes an ELF library that has the soname and symbol versions of AMD's, and whose functions jump into ours.
//!
//! rustc gives a library neither: it writes the linker's version script itself. The loader warns of a library
//! without the versions that a program asks for, and a linker needs definitions in the very file that it is given.

use object::write::elf::{FileHeader, ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Verdef, Writer};
use object::{Endianness, elf};

/// A function of the library.
pub struct Forward<'a> {
    pub name: &'a str,
    pub version: &'a str,
    /// Only a program that asks for this very version binds to it.
    pub is_hidden: bool,
    /// The symbol that it jumps to.
    pub target: String,
}

/// What differs between hosts. Both have 64-bit, little-endian files.
pub struct Host {
    machine: u16,
    /// The relocation that stores a symbol's address.
    address_relocation: u32,
    /// The largest page that the host's kernel may use.
    page_bytes: usize,
    /// Code that jumps to the address that is stored so many bytes after its start.
    jump: fn(u32) -> [u32; 2],
}

impl Host {
    pub const X86_64: Self = Self {
        machine: elf::EM_X86_64,
        address_relocation: elf::R_X86_64_GLOB_DAT,
        page_bytes: 4 << 10,
        // A two-byte nop; jmp *distance(%rip), counted from its end.
        jump: |distance| [0x25ff_9066, distance - 8],
    };
    pub const AARCH64: Self = Self {
        machine: elf::EM_AARCH64,
        address_relocation: elf::R_AARCH64_GLOB_DAT,
        page_bytes: 64 << 10,
        // ldr x16, distance; br x16. The calling convention leaves x16 to such code.
        jump: |distance| [0x5800_0010 | (distance / 4) << 5, 0xd61f_0200],
    };
}

/// The size of a jump, and of the slot that it reads. As they are equal, all jumps have one distance.
const ENTRY_BYTES: usize = 8;
const SEGMENTS: u32 = 4;
const DYNAMIC_ENTRIES: usize = 15;

/// The library `soname`, which loads the file `needed` from its own folder.
pub fn write(host: &Host, soname: &str, needed: &str, functions: &[Forward<'_>]) -> Vec<u8> {
    // The first version of a library is its own name. glibc binds unversioned references to the second even where it is
    // hidden, so that is one with no hidden function.
    let mut versions = vec![soname];
    let is_plain = |function: &&Forward<'_>| !functions.iter().any(|it| it.is_hidden && it.version == function.version);
    for function in functions.iter().find(is_plain).into_iter().chain(functions) {
        if !versions.contains(&function.version) {
            versions.push(function.version);
        }
    }
    // After the null symbol come all the functions, and then all their targets.
    let names = functions.iter().map(|it| it.name).chain(functions.iter().map(|it| it.target.as_str()));
    let names = Vec::from_iter(names);
    let (count, symbols) = (functions.len(), names.len() as u32 + 1);

    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    let [soname, needed, origin] = [soname, needed, "$ORIGIN"].map(|text| writer.add_dynamic_string(text.as_bytes()));
    let version_names = Vec::from_iter(versions.iter().map(|text| writer.add_dynamic_string(text.as_bytes())));
    let symbol_names = Vec::from_iter(names.iter().map(|text| writer.add_dynamic_string(text.as_bytes())));
    for _ in &names {
        writer.reserve_dynamic_symbol_index();
    }

    writer.reserve_hash_section_index();
    let symbol_section = writer.reserve_dynsym_section_index();
    writer.reserve_dynstr_section_index();
    writer.reserve_gnu_versym_section_index();
    writer.reserve_gnu_verdef_section_index();
    let [relocation_section, code_section, slot_section] = [".rela.dyn", ".text", ".got"]
        .map(|name| (writer.add_section_name(name.as_bytes()), writer.reserve_section_index()));
    writer.reserve_dynamic_section_index();
    writer.reserve_shstrtab_section_index();

    // Each address equals its offset in the file.
    writer.reserve_file_header();
    writer.reserve_program_headers(SEGMENTS);
    let hash = writer.reserve_hash(symbols, symbols) as u64;
    let dynsym = writer.reserve_dynsym() as u64;
    let dynstr = writer.reserve_dynstr() as u64;
    let versym = writer.reserve_gnu_versym() as u64;
    let verdef = writer.reserve_gnu_verdef(versions.len(), versions.len()) as u64;
    let relocations = writer.reserve_relocations(count, true);
    let relocation_bytes = writer.reserved_len() - relocations;
    let code = writer.reserve(count * ENTRY_BYTES, ENTRY_BYTES);
    let code_end = writer.reserved_len();
    let slots = writer.reserve(count * ENTRY_BYTES, host.page_bytes);
    let dynamic = writer.reserve_dynamic(DYNAMIC_ENTRIES);
    let data_end = writer.reserved_len();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    let header =
        FileHeader { os_abi: 0, abi_version: 0, e_type: elf::ET_DYN, e_machine: host.machine, e_entry: 0, e_flags: 0 };
    writer.write_file_header(&header).expect("a vector has room");
    writer.write_align_program_headers();
    // Without the last, glibc takes the library to need an executable stack.
    let segments: [_; SEGMENTS as usize] = [
        (elf::PT_LOAD, elf::PF_X, 0..code_end, host.page_bytes),
        (elf::PT_LOAD, elf::PF_W, slots..data_end, host.page_bytes),
        (elf::PT_DYNAMIC, elf::PF_W, dynamic..data_end, 8),
        (elf::PT_GNU_STACK, elf::PF_W, 0..0, 16),
    ];
    for (p_type, access, range, alignment) in segments {
        let (start, size) = (range.start as u64, range.len() as u64);
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags: elf::PF_R | access,
            p_offset: start,
            p_vaddr: start,
            p_paddr: start,
            p_filesz: size,
            p_memsz: size,
            p_align: alignment as u64,
        });
    }

    writer.write_hash(symbols, symbols, |index| Some(elf::hash(names[index.checked_sub(1)? as usize].as_bytes())));
    writer.write_null_dynamic_symbol();
    for (index, &name) in symbol_names.iter().enumerate() {
        let is_defined = index < count;
        writer.write_dynamic_symbol(&Sym {
            name: Some(name),
            section: is_defined.then_some(code_section.1),
            st_info: elf::STB_GLOBAL << 4 | elf::STT_FUNC,
            st_other: elf::STV_DEFAULT,
            st_shndx: elf::SHN_UNDEF,
            st_value: if is_defined { (code + index * ENTRY_BYTES) as u64 } else { 0 },
            st_size: if is_defined { ENTRY_BYTES as u64 } else { 0 },
        });
    }
    writer.write_dynstr();

    writer.write_null_gnu_versym();
    for function in functions {
        let earlier = versions.iter().take_while(|&&version| version != function.version).count();
        let hidden = if function.is_hidden { elf::VERSYM_HIDDEN } else { 0 };
        writer.write_gnu_versym(hidden | (elf::VER_NDX_GLOBAL + earlier as u16));
    }
    functions.iter().for_each(|_| writer.write_gnu_versym(elf::VER_NDX_GLOBAL));
    writer.write_align_gnu_verdef();
    for (index, name) in (elf::VER_NDX_GLOBAL..).zip(version_names) {
        let flags = if index == elf::VER_NDX_GLOBAL { elf::VER_FLG_BASE } else { 0 };
        writer.write_gnu_verdef(&Verdef { version: elf::VER_DEF_CURRENT, flags, index, aux_count: 1, name });
    }

    writer.write_align_relocation();
    for index in 0..count {
        let (r_offset, r_sym) = ((slots + index * ENTRY_BYTES) as u64, (1 + count + index) as u32);
        writer.write_relocation(true, &Rel { r_offset, r_sym, r_type: host.address_relocation, r_addend: 0 });
    }
    writer.pad_until(code);
    writer.write(&(host.jump)((slots - code) as u32).map(u32::to_le_bytes).as_flattened().repeat(count));

    writer.pad_until(dynamic);
    let texts = [(elf::DT_NEEDED, needed), (elf::DT_SONAME, soname), (elf::DT_RUNPATH, origin)];
    let numbers: [_; DYNAMIC_ENTRIES - 3] = [
        (elf::DT_HASH, hash),
        (elf::DT_SYMTAB, dynsym),
        (elf::DT_SYMENT, size_of::<elf::Sym64<Endianness>>() as u64),
        (elf::DT_STRTAB, dynstr),
        (elf::DT_STRSZ, writer.dynstr_len() as u64),
        (elf::DT_VERSYM, versym),
        (elf::DT_VERDEF, verdef),
        (elf::DT_VERDEFNUM, versions.len() as u64),
        (elf::DT_RELA, relocations as u64),
        (elf::DT_RELASZ, relocation_bytes as u64),
        (elf::DT_RELAENT, size_of::<elf::Rela64<Endianness>>() as u64),
        (elf::DT_NULL, 0),
    ];
    texts.into_iter().for_each(|(tag, text)| writer.write_dynamic_string(tag, text));
    numbers.into_iter().for_each(|(tag, number)| writer.write_dynamic(tag, number));
    writer.write_shstrtab();

    // The loader reads only the segments, and linkers only the sections.
    let table = |name, sh_type, access: u32, start: usize, size: usize, link: SectionIndex| SectionHeader {
        name: Some(name),
        sh_type,
        sh_flags: (elf::SHF_ALLOC | access).into(),
        sh_addr: start as u64,
        sh_offset: start as u64,
        sh_size: size as u64,
        sh_link: link.0,
        sh_info: 0,
        sh_addralign: 8,
        sh_entsize: (size / count) as u64,
    };
    let (size, none) = (count * ENTRY_BYTES, SectionIndex(0));
    writer.write_null_section_header();
    writer.write_hash_section_header(hash);
    writer.write_dynsym_section_header(dynsym, 1);
    writer.write_dynstr_section_header(dynstr);
    writer.write_gnu_versym_section_header(versym);
    writer.write_gnu_verdef_section_header(verdef);
    for section in [
        table(relocation_section.0, elf::SHT_RELA, 0, relocations, relocation_bytes, symbol_section),
        table(code_section.0, elf::SHT_PROGBITS, elf::SHF_EXECINSTR, code, size, none),
        table(slot_section.0, elf::SHT_PROGBITS, elf::SHF_WRITE, slots, size, none),
    ] {
        writer.write_section_header(&section);
    }
    writer.write_dynamic_section_header(dynamic as u64);
    writer.write_shstrtab_section_header();
    file
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    #[ignore = "needs LLVM 22"]
    fn each_hosts_code_jumps_through_the_slot_of_its_target() {
        let functions = [("first", "v1"), ("second", "v2")];
        let functions = functions.map(|(name, version)| Forward {
            name,
            version,
            is_hidden: false,
            target: format!("real_{name}"),
        });
        let x86 = ["nop", "(%rip) # 0x1008", "0000000000001008 R_X86_64_GLOB_DAT real_second"];
        let arm = ["ldr x16, 0x10008", "br x16", "0000000000010008 R_AARCH64_GLOB_DAT real_second"];
        for (host, expected) in [(Host::X86_64, x86), (Host::AARCH64, arm)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, write(&host, "libx.so.1", "libreal.so", &functions)).unwrap();
            let mut objdump = Command::new("llvm-objdump-22");
            let output = objdump.args(["-R", "-T", "--disassemble-symbols=second"]).arg(file.path()).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stderr), "");
            let text = Vec::from_iter(str::from_utf8(&output.stdout).unwrap().split_whitespace()).join(" ");
            for part in expected.into_iter().chain(["v1 first", "v2 second"]) {
                assert!(text.contains(part), "{part} is not in {text}");
            }
        }
    }
}
