//! Osculate.

mod data;
mod error;

pub use data::{Column, Dataset, Floats, Label, Table, Target, Values};
pub use error::{Error, Result};

/// Shared with the other Osculate crates. Not part of the interface: it may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::data::{canonical_level, find_column};
}
