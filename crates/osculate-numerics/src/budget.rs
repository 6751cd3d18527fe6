//! The memory limit as one budget, on which every large allocation draws.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::limits::format_size;
use crate::{Error, Result};

/// The share of the limit that is left for blocks of rows, stacks and what the allocator has yet to give back.
const SLACK: f64 = 0.06;

#[derive(Clone, Debug)]
pub struct Budget {
    limit: u64,
    drawn: Arc<AtomicU64>,
}

/// Bytes of a budget, which go back to it when this is dropped.
#[derive(Debug, Default)]
#[must_use]
pub struct Reserved {
    bytes: u64,
    drawn: Arc<AtomicU64>,
}

impl Drop for Reserved {
    fn drop(&mut self) {
        self.drawn.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl Reserved {
    pub fn bytes(&self) -> f64 {
        self.bytes as f64
    }
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self { limit, drawn: Arc::default() }
    }

    /// The bytes that nothing has reserved.
    pub fn free(&self) -> f64 {
        ((1.0 - SLACK) * self.limit as f64 - self.drawn.load(Ordering::Relaxed) as f64).max(0.0)
    }

    /// Reserves bytes if they are free.
    pub fn try_reserve(&self, bytes: f64) -> Option<Reserved> {
        (bytes <= self.free()).then(|| {
            self.drawn.fetch_add(bytes as u64, Ordering::Relaxed);
            Reserved { bytes: bytes as u64, drawn: self.drawn.clone() }
        })
    }

    /// Reserves bytes, or refuses before any of them is allocated.
    pub fn reserve(&self, bytes: f64, what: impl FnOnce() -> String) -> Result<Reserved> {
        self.try_reserve(bytes).ok_or_else(|| {
            // A caller may have kept some of the limit that the user gave, so its size would mislead.
            let [needed, free] = [bytes, self.free()].map(format_size);
            Error::memory(format!("about {needed} is needed, and the memory limit has {free} left, for {}", what()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_add_up_until_they_are_dropped() {
        let budget = Budget::new(1000);
        let first = budget.reserve(600.0, String::new).unwrap();
        assert!(matches!(budget.reserve(600.0, String::new), Err(Error::Memory(_))));
        drop(first);
        assert!(budget.try_reserve(600.0).is_some());
    }
}
