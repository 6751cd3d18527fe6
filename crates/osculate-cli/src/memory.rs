//! `--memory-limit` as one budget for the whole process. Everything is counted from sizes and nothing is measured,
//! so that a command always gets the same answer.
//!
//! While a file is read, the reader and the rows each keep to a share. After that, whatever stays is taken from the
//! budget, and the solver gets the rest.

use osculate_io::ReadOptions;

use crate::{Error, Result};

/// The program with its stacks and small buffers, and the Python interpreter that may have started it.
const PROGRAM_BYTES: u64 = 24_000_000;
/// A limit that leaves less than this is taken to leave this.
const LEAST_SHARED: u64 = 8_000_000;
/// The allocator keeps a few megabytes for each parsing thread, which should stay a small part of the limit.
const BYTES_PER_PARSER: u64 = 64_000_000;
/// A model is held as its file, as the tensors taken from that, and as it is laid out for prediction.
const MODEL_COPIES: u64 = 3;

/// Percentages of the budget.
const TRAINING_ROWS_SHARE: u64 = 20;
const TEST_ROWS_SHARE: u64 = 5;
const READER_SHARE: u64 = 100 - TRAINING_ROWS_SHARE - TEST_ROWS_SHARE;
const SCORES_SHARE: u64 = 5;
const SEQUENCE_TEXT_SHARE: u64 = 25;
/// The most that the allocator is expected to keep of what reading has freed.
const LEFTOVER_SHARE: u64 = 15;
/// It keeps only scraps of a large amount, whatever the limit.
const MOST_LEFTOVER: u64 = 300_000_000;

/// Metrics keep each row's target and weight and sort the rows once, and the lift keeps three numbers of its own.
const METRIC_ROW_BYTES: u64 = 48;
/// With more classes than these, metrics have no AUC, or no confusion matrix.
const RANKED_CLASSES: u64 = 32;
const TABULATED_CLASSES: u64 = 1000;
/// A cell of the confusion matrix, as it is summed, returned and printed.
const CONFUSION_CELL_BYTES: u64 = 48;
/// A score, as a thread computes it and once those of all threads are joined.
const SCORE_BYTES: u64 = 16;

/// What is left of the limit.
#[derive(Clone, Copy)]
pub struct Memory {
    limit: u64,
    left: u64,
}

impl Memory {
    pub fn new(limit: u64) -> Self {
        let left = limit.saturating_sub(PROGRAM_BYTES).max(LEAST_SHARED);
        Self { limit: left + PROGRAM_BYTES, left }
    }

    /// The budget that a reader has been offered, for a caller that must share it.
    pub fn offered_in(options: &ReadOptions) -> Self {
        Self::new(options.memory_limit.map_or(u64::MAX, |left| left + PROGRAM_BYTES))
    }

    pub fn left(self) -> u64 {
        self.left
    }

    /// What is left beside `bytes` for `what`, or an error if they do not fit.
    pub fn take(self, bytes: u64, what: &str) -> Result<Self> {
        if bytes < self.left {
            return Ok(Self { left: self.left - bytes, ..self });
        }
        let needed = (self.limit - self.left + bytes).div_ceil(1_000_000);
        Err(Error::input(format!("at least {needed} MB is needed with {what}; raise --memory-limit")))
    }

    fn share(self, percent: u64) -> u64 {
        self.left / 100 * percent
    }

    pub fn parsing_threads(self, threads: usize) -> usize {
        threads.min((self.left / BYTES_PER_PARSER).max(1) as usize)
    }

    /// The reader's part, beside rows that are being kept.
    pub fn reader(self) -> u64 {
        self.share(READER_SHARE)
    }

    /// Training rows beyond this go to disk.
    pub fn training_rows(self) -> u64 {
        self.share(TRAINING_ROWS_SHARE)
    }

    /// What training rows of so many bytes hold. The allocator may not return all that spilled ones once took.
    pub fn held_by_training(self, bytes: u64) -> u64 {
        if bytes > self.training_rows() { self.training_rows().min(MOST_LEFTOVER) } else { bytes }
    }

    pub fn test_rows(self) -> u64 {
        self.share(TEST_ROWS_SHARE)
    }

    /// What is left once rows that take `bytes` have been read, wherever they are now.
    pub fn after_reading(self, bytes: u64) -> Self {
        Self { left: self.left - bytes.min(self.share(LEFTOVER_SHARE)).min(MOST_LEFTOVER), ..self }
    }

    /// The most rows to predict at a time, with `outputs` scores each.
    pub fn rows_to_score(self, outputs: usize) -> usize {
        (self.share(SCORES_SHARE) / SCORE_BYTES / outputs.max(1) as u64).max(1) as usize
    }

    /// What is left beside a model whose file has so many bytes.
    pub fn beside_model(self, bytes: u64) -> Result<Self> {
        self.take(MODEL_COPIES * bytes, "the model")
    }

    /// The most that the text of some sequences may take while they are read.
    pub fn sequence_text(self) -> u64 {
        self.share(SEQUENCE_TEXT_SHARE)
    }

    /// What is left for the solver beside sequences, which are never spilled.
    pub fn beside_sequences(self, bytes: u64) -> Result<u64> {
        self.take(self.sequence_text().min(bytes) + bytes, "the sequences, which a CRF keeps in memory").map(Self::left)
    }

    /// Exact metrics keep a few numbers for each row, and one for each class that gets an AUC. They grow as the
    /// rows are read, and leave their earlier buffers with the allocator.
    pub fn check_metrics(self, rows: usize, classes: usize) -> Result<()> {
        let classes = classes as u64;
        let ranks = if (3..=RANKED_CLASSES).contains(&classes) { classes } else { 1 };
        let confusion = if classes <= TABULATED_CLASSES { CONFUSION_CELL_BYTES * classes * classes } else { 0 };
        let bytes = rows as u64 * (METRIC_ROW_BYTES + 8 * ranks) + confusion;
        self.after_reading(bytes).take(bytes, &format!("the metrics on {rows} test rows")).map(drop)
    }
}
