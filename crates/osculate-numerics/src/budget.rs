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
    account: Arc<Account>,
}

/// What has been drawn on a budget. That of a share is drawn on the whole as well.
#[derive(Debug, Default)]
struct Account {
    drawn: AtomicU64,
    whole: Option<Arc<Account>>,
}

impl Account {
    fn counters(&self) -> impl Iterator<Item = &AtomicU64> {
        std::iter::successors(Some(self), |account| account.whole.as_deref()).map(|account| &account.drawn)
    }
}

/// Bytes of a budget, which go back to it when this is dropped.
#[derive(Debug, Default)]
#[must_use]
pub struct Reserved {
    bytes: u64,
    account: Arc<Account>,
}

impl Drop for Reserved {
    fn drop(&mut self) {
        self.account.counters().for_each(|drawn| _ = drawn.fetch_sub(self.bytes, Ordering::Relaxed));
    }
}

impl Reserved {
    pub fn bytes(&self) -> f64 {
        self.bytes as f64
    }
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self { limit, account: Arc::default() }
    }

    /// One of `count` equal shares of what is free. What it has free does not depend on the others.
    pub fn share(&self, count: usize) -> Self {
        let account = Account { drawn: AtomicU64::new(0), whole: Some(self.account.clone()) };
        Self { limit: (self.free() / (1.0 - SLACK) / count as f64) as u64, account: account.into() }
    }

    /// The bytes that nothing has reserved.
    pub fn free(&self) -> f64 {
        ((1.0 - SLACK) * self.limit as f64 - self.account.drawn.load(Ordering::Relaxed) as f64).max(0.0)
    }

    /// Reserves bytes if they are free.
    pub fn try_reserve(&self, bytes: f64) -> Option<Reserved> {
        (bytes <= self.free()).then(|| {
            self.account.counters().for_each(|drawn| _ = drawn.fetch_add(bytes as u64, Ordering::Relaxed));
            Reserved { bytes: bytes as u64, account: self.account.clone() }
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

    #[test]
    fn a_share_draws_on_the_whole_and_not_on_other_shares() {
        let budget = Budget::new(1000);
        let [first, second] = [budget.share(2), budget.share(2)];
        let (of_whole, of_second) = (budget.free(), second.free());
        assert!(first.try_reserve(500.0).is_none());
        let kept = first.reserve(300.0, String::new).unwrap();
        drop(first);
        assert_eq!((budget.free(), second.free()), (of_whole - 300.0, of_second));
        drop(kept);
        assert_eq!(budget.free(), of_whole);
    }
}
