//! The system allocator hands large vectors back at once, and wide models then spend their time in page faults.

use libmimalloc_sys::{mi_option_set, mi_option_t};
pub use mimalloc::MiMalloc as Allocator;

/// `mi_option_purge_delay`, which the bindings do not name.
const PURGE_DELAY: mi_option_t = 15;
/// Freed memory is kept for so many milliseconds, which spans its reuse by the next pass. The default of a second adds
/// half to the peak.
const KEPT_MILLISECONDS: std::ffi::c_long = 10;
/// Huge pages add about 25 MB to the peak, and keeping freed memory about 10 MB. Smaller limits do without them.
const LIMIT_FOR_HUGE_PAGES: u64 = 500_000_000;
const LIMIT_FOR_KEEPING: u64 = 120_000_000;

/// Sets the allocator up, at the start.
pub fn return_memory_sooner() {
    keep_freed_memory(KEPT_MILLISECONDS);
}

#[allow(unsafe_code)]
fn keep_freed_memory(milliseconds: std::ffi::c_long) {
    // SAFETY: it stores one word in mimalloc's table of options. A thread that reads it meanwhile gets either value.
    unsafe { mi_option_set(PURGE_DELAY, milliseconds) }
}

/// While it lives, the process gives up some speed to hold little more memory than it uses.
#[must_use]
pub struct Thrift {
    had_huge_pages: bool,
}

impl Thrift {
    /// `None` if the limit has room for what the allocator adds.
    pub fn under(limit: u64) -> Option<Self> {
        if limit < LIMIT_FOR_KEEPING {
            keep_freed_memory(0);
        }
        (limit < LIMIT_FOR_HUGE_PAGES).then(|| Self { had_huge_pages: allow_huge_pages(false) })
    }
}

impl Drop for Thrift {
    fn drop(&mut self) {
        return_memory_sooner();
        if self.had_huge_pages {
            allow_huge_pages(true);
        }
    }
}

/// Returns whether they were allowed.
#[cfg(target_os = "linux")]
fn allow_huge_pages(allowed: bool) -> bool {
    let were_allowed = rustix::thread::transparent_huge_pages_are_disabled() == Ok(false);
    _ = rustix::thread::disable_transparent_huge_pages(!allowed);
    were_allowed
}

#[cfg(not(target_os = "linux"))]
fn allow_huge_pages(_: bool) -> bool {
    false
}
