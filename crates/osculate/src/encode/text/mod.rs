//! Columns of free text: which they are, and the words and pairs of words that they have.

mod phrase_counts;
mod prose;
mod tf_idf;
mod words;

pub(super) use phrase_counts::PhraseCounts;
pub use prose::Prose;
pub(super) use tf_idf::{TextCells, TfIdf};
