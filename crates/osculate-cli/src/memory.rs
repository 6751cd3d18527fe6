//! Shares out `--memory-limit`, which bounds the whole process.

use osculate_io::limits;

use crate::{Error, Result};

/// The program itself, its stacks and its small buffers.
const PROGRAM_BYTES: u64 = 24_000_000;
const LEAST_SHARED: u64 = 8_000_000;
/// Each parsing thread has a few megabytes in flight, which should stay a small part of the limit.
const BYTES_PER_PARSER: u64 = 64_000_000;
/// A level's copies in the vocabulary, and its share of the solver's vectors.
const BYTES_PER_LEVEL: u64 = 300;
/// Each use of an attribute by a token, with its value and its share of the distinct names.
const BYTES_PER_ATTRIBUTE: u64 = 16;

#[derive(Clone, Copy)]
pub struct Memory {
    shared: u64,
}

impl Memory {
    pub fn new(limit: u64) -> Self {
        Self { shared: limit.saturating_sub(PROGRAM_BYTES).max(LEAST_SHARED) }
    }

    pub fn parsing_threads(self, threads: usize) -> usize {
        threads.min((self.shared / BYTES_PER_PARSER).max(1) as usize)
    }

    pub fn categories(self) -> usize {
        (self.shared / BYTES_PER_LEVEL).min(limits::CATEGORIES as u64) as usize
    }

    /// Training rows beyond this go to disk.
    pub fn training_rows(self) -> u64 {
        self.shared / 5
    }

    pub fn test_rows(self) -> u64 {
        self.shared / 20
    }

    /// What is left for the solver beside rows of these sizes. It keeps an encoded copy of training rows in memory,
    /// and the allocator may never return what spilled rows once took.
    pub fn solver(self, training: u64, test: u64) -> u64 {
        let training = if training > self.training_rows() { self.training_rows() } else { 2 * training };
        self.shared / 20 * 17 - training - test.min(self.test_rows())
    }

    /// What is left for the solver beside sequences, which are never spilled.
    pub fn beside_sequences(self, attributes: usize) -> Result<u64> {
        let left = self.shared.checked_sub(attributes as u64 * BYTES_PER_ATTRIBUTE).filter(|&left| left > 0);
        left.ok_or_else(|| {
            Error::input("a CRF keeps its sequences in memory, and these do not fit; raise --memory-limit")
        })
    }

    /// Exact metrics keep a few numbers for each row, and one for each class that gets an AUC.
    pub fn check_metrics(self, rows: usize, classes: usize) -> Result<()> {
        let needed = rows as u64 * if (3..=32).contains(&classes) { 24 + 8 * classes as u64 } else { 32 };
        if needed <= self.shared {
            return Ok(());
        }
        Err(Error::input(format!(
            "metrics on {rows} rows need at least {} MB; raise --memory-limit, or test on fewer rows",
            (needed + PROGRAM_BYTES).div_ceil(1_000_000)
        )))
    }
}
