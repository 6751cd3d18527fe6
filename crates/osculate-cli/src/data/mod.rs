//! From files to the rows that a model is fitted to, or applied to.

mod expected;
mod footprint;
mod guess;
mod keys;
mod labelled;
mod rows;
mod sequences;
mod spelling;
mod strangers;
mod training;
mod truths;

pub use expected::{Expected, fit_width, for_model};
pub use labelled::LabelledFile;
pub use rows::{Pile, Rows, TempStore};
pub use sequences::{TrainingSequences, for_each_block};
pub use spelling::{check_kept, check_levels, check_unseen};
pub use strangers::Strangers;
pub use training::{Testing, Training};

/// Whether it can be read only once.
pub fn is_pipe(path: &std::path::Path) -> bool {
    path == "-" || path.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir())
}
