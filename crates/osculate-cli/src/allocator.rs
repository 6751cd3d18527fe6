//! The system allocator hands large vectors back at once, and wide models then spend their time in page faults.

use libmimalloc_sys::{mi_option_set_default, mi_option_t};
pub use mimalloc::MiMalloc as Allocator;

/// `mi_option_purge_delay`, which the bindings do not name.
const PURGE_DELAY: mi_option_t = 15;

/// Keeps freed memory for 10 ms, which spans its reuse by the next pass. The default of a second adds half to the peak.
#[allow(unsafe_code)]
pub fn return_memory_sooner() {
    // SAFETY: it stores a number in mimalloc's table of options, at the start and before any thread of ours.
    unsafe { mi_option_set_default(PURGE_DELAY, 10) }
}
