//! The global allocator: mimalloc, behind a cache of each thread's most recently freed blocks.
//!
//! mimalloc hands out the rest of a page before it reuses a freed block, so most allocations of a
//! short search would miss the processor's caches. The block that was freed last is still in them.

#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::null_mut;

use mimalloc::MiMalloc;

const ALIGN: usize = 16;
const MAX_BYTES: usize = 8 << 10;
const CLASSES: usize = class_of(MAX_BYTES) + 1;
/// A thread keeps at most this much of each size class.
const BYTES_PER_CLASS: usize = 16 << 10;

pub struct Allocator;

/// Sizes go up in steps of 16 bytes to 128, and then in four steps for each doubling, as mimalloc's do.
const fn class_of(size: usize) -> usize {
    let last = size.saturating_sub(1);
    let shift = (last | 64).ilog2() - 2;
    (last >> shift) + 4 * (shift as usize - 4)
}

const fn size_of_class(class: usize) -> usize {
    if class < 8 { (class + 1) * ALIGN } else { (class % 4 + 5) << (class / 4 + 3) }
}

#[inline]
fn cached_class(size: usize, align: usize) -> Option<usize> {
    (size <= MAX_BYTES && align <= ALIGN).then(|| class_of(size))
}

#[inline]
fn layout_of(class: usize) -> Layout {
    // SAFETY: the alignment is a power of two, and the size is small.
    unsafe { Layout::from_size_align_unchecked(size_of_class(class), ALIGN) }
}

/// Free blocks of one class. Each starts with a pointer to the next.
struct FreeList {
    first: Cell<*mut u8>,
    bytes: Cell<usize>,
}

impl FreeList {
    #[inline]
    fn pop(&self, class: usize) -> Option<*mut u8> {
        let block = Some(self.first.get()).filter(|it| !it.is_null())?;
        // SAFETY: `push` wrote the pointer, and the list has owned the block since.
        self.first.set(unsafe { block.cast::<*mut u8>().read() });
        self.bytes.update(|bytes| bytes - size_of_class(class));
        Some(block)
    }

    /// False if the list is full. Otherwise it takes `block`, which must be a free one of this class.
    #[inline]
    unsafe fn push(&self, block: *mut u8, class: usize) -> bool {
        let bytes = self.bytes.get() + size_of_class(class);
        if bytes <= BYTES_PER_CLASS {
            // SAFETY: the block is unused, and has the size and alignment for a pointer.
            unsafe { block.cast::<*mut u8>().write(self.first.replace(block)) };
            self.bytes.set(bytes);
        }
        bytes <= BYTES_PER_CLASS
    }
}

struct ThreadCache([FreeList; CLASSES]);

impl Drop for ThreadCache {
    fn drop(&mut self) {
        for (class, list) in self.0.iter().enumerate() {
            while let Some(block) = list.pop(class) {
                // SAFETY: mimalloc allocated it with this layout.
                unsafe { MiMalloc.dealloc(block, layout_of(class)) };
            }
        }
    }
}

thread_local! {
    static CACHE: ThreadCache = const {
        ThreadCache([const { FreeList { first: Cell::new(null_mut()), bytes: Cell::new(0) } }; CLASSES])
    };
}

// SAFETY: a layout that has a class is always allocated and freed with that class's layout, which is
// at least as large and as aligned. Any other goes to mimalloc as it is.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = cached_class(layout.size(), layout.align()) else {
            return unsafe { MiMalloc.alloc(layout) };
        };
        let cached = CACHE.try_with(|cache| cache.0[class].pop(class)).ok().flatten();
        cached.unwrap_or_else(|| unsafe { MiMalloc.alloc(layout_of(class)) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if cached_class(layout.size(), layout.align()).is_none() {
            return unsafe { MiMalloc.alloc_zeroed(layout) };
        }
        let block = unsafe { self.alloc(layout) };
        if !block.is_null() {
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let Some(class) = cached_class(layout.size(), layout.align()) else {
            return unsafe { MiMalloc.dealloc(block, layout) };
        };
        if CACHE.try_with(|cache| unsafe { cache.0[class].push(block, class) }) != Ok(true) {
            unsafe { MiMalloc.dealloc(block, layout_of(class)) };
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match [layout.size(), size].map(|size| cached_class(size, layout.align())) {
            [None, None] => unsafe { MiMalloc.realloc(block, layout, size) },
            [old, new] if old == new => block,
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size().min(size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_has_the_smallest_class_that_holds_it() {
        for size in 1..=MAX_BYTES {
            let class = class_of(size);
            assert!(size <= size_of_class(class) && size_of_class(class).is_multiple_of(ALIGN));
            assert!(class == 0 || size > size_of_class(class - 1), "{size}");
        }
    }

    #[test]
    fn blocks_keep_their_bytes_as_they_are_resized_and_passed_between_threads() {
        let sizes = || (0..400).map(|n| 1 + n * n * 7 % (3 * MAX_BYTES) / (1 + n % 40));
        let filled =
            std::thread::spawn(move || Vec::from_iter(sizes().map(|it| vec![it as u8; it])));
        for (mut block, size) in filled.join().unwrap().into_iter().zip(sizes().rev()) {
            let byte = block[0];
            block.resize(size, byte);
            block.shrink_to_fit();
            assert!(block.iter().all(|it| *it == byte));
            drop(block);
            assert!(vec![0u8; size].iter().all(|it| *it == 0));
        }
    }
}
