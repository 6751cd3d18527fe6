//! The sizes past which a file is refused.

/// The bytes in one line, or in one row that quotes line breaks.
pub const LINE_BYTES: usize = 32 << 20;
/// The columns of a table.
pub const COLUMNS: usize = 1_000_000;
/// The levels of one column that is read whole, or trained on without hashing.
pub const CATEGORIES: usize = 50_000_000;
/// The largest feature index in a LIBSVM file.
pub const LIBSVM_INDEX: u32 = i32::MAX as u32;
