//! What kernels have overwritten in a region, so that it can be put back. It costs memory only for the pages written.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const PAGE: usize = 16 << 10;

struct Page {
    /// As it was before the first write. Other writers wait while it is saved.
    original: [u8; PAGE],
    /// A bit for each byte. The others are left alone, as the host may have changed them meanwhile.
    written: [AtomicU64; PAGE / 64],
}

pub struct Journal {
    size: usize,
    pages: Box<[OnceLock<Box<Page>>]>,
}

impl Journal {
    pub fn new(size: usize) -> Self {
        Self { size, pages: (0..size.div_ceil(PAGE)).map(|_| OnceLock::new()).collect() }
    }

    /// Comes before a write of up to eight bytes. `read` fills a slice with the region's bytes from an offset.
    #[inline(never)]
    pub fn note(&self, offset: usize, bytes: usize, read: impl Fn(usize, &mut [u8])) {
        let (mut at, end) = (offset, (offset + bytes).min(self.size));
        while at < end {
            let page = self.pages[at / PAGE].get_or_init(|| {
                let mut page = Box::new(Page { original: [0; _], written: [const { AtomicU64::new(0) }; _] });
                let start = at - at % PAGE;
                read(start, &mut page.original[..PAGE.min(self.size - start)]);
                page
            });
            let count = (end - at).min(64 - at % 64);
            page.written[at % PAGE / 64].fetch_or(((1 << count) - 1) << (at % 64), Relaxed);
            at += count;
        }
    }

    /// Gives `write` each run of written bytes as it was, with its offset.
    pub fn undo(self, mut write: impl FnMut(usize, &[u8])) {
        for (index, page) in self.pages.iter().enumerate().filter_map(|(index, page)| Some((index, page.get()?))) {
            for (word, bits) in page.written.iter().enumerate() {
                let mut bits = bits.load(Relaxed);
                while bits != 0 {
                    let first = bits.trailing_zeros();
                    let (start, count) = (64 * word + first as usize, (bits >> first).trailing_ones());
                    write(index * PAGE + start, &page.original[start..][..count as usize]);
                    bits &= u64::MAX.unbounded_shl(first + count);
                }
            }
        }
    }
}
