//! The ELF files that the process has loaded.

use std::ffi::{CStr, c_int, c_void};
use std::{ptr, slice};

use crate::abi::Address;

const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;

type Visitor<'a> = &'a mut dyn FnMut(Address, &[libc::Elf64_Phdr]);

/// Gives `visitor` the base and the program headers of each file, which stays loaded meanwhile.
fn visit(mut visitor: Visitor) {
    unsafe extern "C" fn one(file: *mut libc::dl_phdr_info, _: usize, visitor: *mut c_void) -> c_int {
        // SAFETY: the loader passes a description of a file, with this many headers, and the pointer from below.
        unsafe {
            let headers = slice::from_raw_parts((*file).dlpi_phdr, (*file).dlpi_phnum.into());
            (*visitor.cast::<Visitor>())((*file).dlpi_addr, headers);
        }
        0
    }
    // SAFETY: `one` takes this pointer.
    unsafe { libc::dl_iterate_phdr(Some(one), (&raw mut visitor).cast()) };
}

/// Where the segment that holds `address` ends.
pub fn end_of_segment(address: Address) -> Option<Address> {
    let mut end = None;
    visit(&mut |base, headers| {
        let segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        let mut ranges = segments.map(|header| base + header.p_vaddr..base + header.p_vaddr + header.p_memsz);
        end = end.or(ranges.find(|range| range.contains(&address)).map(|range| range.end));
    });
    end
}

/// The names of the libraries that the files were linked to, the program's first.
pub fn needed_libraries() -> Vec<String> {
    let mut names = Vec::new();
    visit(&mut |base, headers| {
        let Some(dynamic) = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC) else { return };
        let start = ptr::with_exposed_provenance::<[u64; 2]>((base + dynamic.p_vaddr) as usize);
        // SAFETY: the dynamic segment is loaded, and is an array of tags and values.
        let entries = unsafe { slice::from_raw_parts(start, dynamic.p_memsz as usize / 16) };
        let entries = || entries.iter().take_while(|[tag, _]| *tag != 0);
        let Some(&[_, strings]) = entries().find(|[tag, _]| *tag == DT_STRTAB) else { return };
        // glibc relocates the entry where it can write to it, and musl never does.
        let strings = if strings < base { base + strings } else { strings };
        for [_, offset] in entries().filter(|[tag, _]| *tag == DT_NEEDED) {
            // SAFETY: the loader has read the same string.
            let name = unsafe { CStr::from_ptr(ptr::with_exposed_provenance((strings + offset) as usize)) };
            names.push(name.to_string_lossy().into_owned());
        }
    });
    names
}
