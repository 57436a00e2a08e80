//! Counts the bytes that each thread allocates.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static ALLOCATED: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
// SAFETY: all is passed on to the system's allocator, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Does `work` on the inputs of `size` and of three times that, checks that the second allocates at most half as much
/// again for each part, and returns the result of the first.
#[track_caller]
pub fn assert_linear<I, T>(size: usize, input: impl Fn(usize) -> I, work: impl Fn(&I) -> T) -> T {
    let [(result, small), (_, large)] = [size, 3 * size].map(|size| {
        let input = input(size);
        let before = ALLOCATED.get();
        (work(&input), ALLOCATED.get() - before)
    });
    assert!(small < large && 2 * large < 9 * small, "{small} bytes became {large}");
    result
}
