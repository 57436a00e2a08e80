//! Puts the heap in huge pages. A compile or a launch is often so short that faulting in its memory page by page shows.

/// Below this, an input needs so few pages that clearing a huge one takes longer.
const LEAST_INPUT_BYTES: usize = 48 << 10;

/// Sets up the heap for compiling so many bytes.
pub fn prepare_for(input_bytes: usize) {
    if input_bytes >= LEAST_INPUT_BYTES {
        prefer_huge_pages();
    }
}

/// Makes the next 30 MiB that glibc hands out eligible for huge pages. Any step may fail, which only costs the gain.
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
#[allow(unsafe_code, reason = "glibc's allocator is tuned only through its C interface")]
pub fn prefer_huge_pages() {
    const HUGE_PAGE: usize = 2 << 20;
    /// The most that glibc lets come from its heap and not from a mapping of its own.
    const RESERVE: usize = 32 << 20;
    /// More than the heap has to spare at the start, so that asking for it makes the heap grow.
    const FILLER: usize = 256 << 10;
    // SAFETY: `mallopt` only sets thresholds, and `MADV_HUGEPAGE` changes no contents wherever it points. The filler is
    // never read, written or freed.
    unsafe {
        for parameter in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD, libc::M_TOP_PAD] {
            libc::mallopt(parameter, RESERVE as i32);
        }
        let filler = libc::malloc(FILLER);
        let to_boundary = (filler.addr() + FILLER).next_multiple_of(HUGE_PAGE) - filler.addr();
        libc::madvise(filler.wrapping_byte_add(to_boundary), RESERVE - HUGE_PAGE, libc::MADV_HUGEPAGE);
        std::hint::black_box(libc::realloc(filler, to_boundary));
    }
}

/// Other allocators have no such settings.
#[cfg(not(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64")))]
pub fn prefer_huge_pages() {}
