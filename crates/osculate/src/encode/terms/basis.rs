//! All that the rest of the crate knows of a kind of term.

use crate::encode::ColumnRole;
use crate::encode::batch::Batch;
use crate::{Column, Result};

/// What each kind of term does. It is asked once for a batch of rows, and never for a cell.
pub(crate) trait Basis {
    fn shape(&self) -> TermLayout;
    /// The level that names each of its features, if any. A reference level is in its place too, marked `false`.
    fn labels(&self) -> Box<dyn Iterator<Item = (Option<String>, bool)> + '_>;
    /// Whether a fit could have given what a model file holds: this, on so many columns, with or without hashing.
    fn is_sound(&self, columns: usize, hashed: bool) -> bool;
    /// Adds its features to a batch. `names` are what training called the columns.
    fn encode<'a>(&self, names: &[String], columns: &[&'a Column<'_>], batch: &mut Batch<'a>) -> Result<()>;
}

pub(crate) struct TermLayout {
    pub role: ColumnRole,
    /// Its dense features, and the sparse ones that are its alone.
    pub widths: (usize, usize),
    /// The memory that encoding takes for each row, beside the dense features and the codes of a cross.
    pub row_bytes: usize,
    /// Whether its one feature is its column unchanged, so that a matrix need not be copied.
    pub is_identity: bool,
}
