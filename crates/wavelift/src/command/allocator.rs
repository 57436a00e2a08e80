//! The command's allocator: the system's, behind a list of freed blocks for each small size.
//!
//! A compile makes and drops short vectors by the thousand. glibc keeps only seven blocks of a size at hand, and none
//! for a vector that grows. Every block here is one of the system's, so any thread may free it.

#![allow(unsafe_code, reason = "an allocator hands out raw memory")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

/// The distance between the sizes of blocks, and their alignment.
const STEP: usize = 16;
/// glibc puts a word before each block, so sizes that are that much short of a step waste nothing.
const HEADER: usize = 8;
const CLASSES: usize = 66;
/// The most bytes that a thread keeps in its lists.
const MOST_KEPT: usize = 2 << 20;

/// For `#[global_allocator]`.
pub struct Allocator;

/// A size of block, in steps.
#[derive(Clone, Copy, PartialEq)]
struct Class(usize);

impl Class {
    #[inline(always)]
    fn of(size: usize, align: usize) -> Option<Self> {
        let steps = (size + HEADER).div_ceil(STEP);
        (steps < CLASSES && align <= STEP).then_some(Self(steps))
    }

    #[inline(always)]
    fn layout(self) -> Layout {
        // SAFETY: the size is small and the alignment a power of two. `System` goes the long way round for a size below
        // the alignment.
        unsafe { Layout::from_size_align_unchecked((self.0 * STEP - HEADER).max(STEP), STEP) }
    }
}

/// One thread's free blocks. Each starts with the address of the next of its class, or null.
struct Lists {
    firsts: [Cell<*mut u8>; CLASSES],
    kept_steps: Cell<usize>,
}

thread_local! {
    static LISTS: Lists =
        const { Lists { firsts: [const { Cell::new(ptr::null_mut()) }; CLASSES], kept_steps: Cell::new(0) } };
}

impl Lists {
    #[inline(always)]
    fn pop(&self, class: Class) -> Option<*mut u8> {
        let block = Some(self.firsts[class.0].get()).filter(|block| !block.is_null())?;
        // SAFETY: `push` wrote the link, and nothing else has had the block since.
        self.firsts[class.0].set(unsafe { block.cast::<*mut u8>().read() });
        self.kept_steps.set(self.kept_steps.get() - class.0);
        Some(block)
    }

    /// Returns whether there was room.
    ///
    /// # Safety
    /// `block` must be of this class, and no longer in use.
    #[inline(always)]
    unsafe fn push(&self, class: Class, block: *mut u8) -> bool {
        let has_room = self.kept_steps.get() < MOST_KEPT / STEP;
        if has_room {
            // SAFETY: any class has the size and alignment for an address.
            unsafe { block.cast::<*mut u8>().write(self.firsts[class.0].replace(block)) };
            self.kept_steps.set(self.kept_steps.get() + class.0);
        }
        has_room
    }
}

impl Drop for Lists {
    fn drop(&mut self) {
        for class in (0..CLASSES).map(Class) {
            while let Some(block) = self.pop(class) {
                // SAFETY: the system gave the block for this layout.
                unsafe { System.dealloc(block, class.layout()) };
            }
        }
    }
}

impl Allocator {
    /// Spares a thread that is about to end the process from giving back its blocks one by one.
    pub fn abandon_free_blocks() {
        LISTS.with(|lists| lists.firsts.iter().for_each(|first| first.set(ptr::null_mut())));
    }
}

// SAFETY: a layout always has the same class or none. A block of a class comes from the system with that class's layout,
// which is at least as large and as aligned, and goes back with it. It is in a list only while it is not in use.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = Class::of(layout.size(), layout.align()) else { return unsafe { System.alloc(layout) } };
        match LISTS.try_with(|lists| lists.pop(class)) {
            Ok(Some(block)) => block,
            _ => unsafe { System.alloc(class.layout()) },
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match Class::of(layout.size(), layout.align()) {
            Some(class) if LISTS.try_with(|lists| unsafe { lists.push(class, block) }) == Ok(true) => {}
            class => unsafe { System.dealloc(block, class.map_or(layout, Class::layout)) },
        }
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if Class::of(layout.size(), layout.align()).is_none() {
            return unsafe { System.alloc_zeroed(layout) };
        }
        let block = unsafe { self.alloc(layout) };
        if !block.is_null() {
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline(never)]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match [layout.size(), size].map(|size| Class::of(size, layout.align())) {
            [None, None] => unsafe { System.realloc(old, layout, size) },
            [from, to] if from == to => old,
            _ => unsafe {
                let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !new.is_null() {
                    new.copy_from_nonoverlapping(old, size.min(layout.size()));
                    self.dealloc(old, layout);
                }
                new
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_keep_their_contents_whatever_happens_to_others() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut live = Vec::<(*mut u8, Layout, u8)>::new();
        let holds = |block: *mut u8, size, byte| unsafe { (0..size).all(|at| block.add(at).read() == byte) };
        for _ in 0..20_000 {
            let size = if rng.bool() { rng.usize(1..80) } else { rng.usize(1..1500) };
            let (block, layout) = if live.is_empty() || rng.u8(..3) == 0 {
                let layout = Layout::from_size_align(size, 1 << rng.u32(..7)).unwrap();
                let block = unsafe { Allocator.alloc_zeroed(layout) };
                assert!(holds(block, size, 0));
                (block, layout)
            } else {
                let (old, layout, byte) = live.swap_remove(rng.usize(..live.len()));
                assert!(holds(old, layout.size(), byte));
                if rng.u8(..5) < 2 {
                    unsafe { Allocator.dealloc(old, layout) };
                    continue;
                }
                let block = unsafe { Allocator.realloc(old, layout, size) };
                assert!(holds(block, size.min(layout.size()), byte));
                (block, Layout::from_size_align(size, layout.align()).unwrap())
            };
            assert_eq!(block.addr() % layout.align(), 0);
            let byte = rng.u8(1..);
            unsafe { block.write_bytes(byte, size) };
            live.push((block, layout, byte));
        }
        live.into_iter().for_each(|(block, layout, _)| unsafe { Allocator.dealloc(block, layout) });
    }

    #[test]
    fn a_thread_keeps_only_so_much() {
        let layout = Layout::new::<[u8; 1000]>();
        let blocks: Vec<_> = (0..2 * MOST_KEPT / layout.size()).map(|_| unsafe { Allocator.alloc(layout) }).collect();
        blocks.into_iter().for_each(|block| unsafe { Allocator.dealloc(block, layout) });
        let kept = LISTS.with(|lists| lists.kept_steps.get()) * STEP;
        assert!((MOST_KEPT..MOST_KEPT + 2 * layout.size()).contains(&kept), "{kept}");
    }
}
