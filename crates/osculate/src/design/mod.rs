//! Designs hand out blocks of rows: a source (memory, disk or a cluster), seen through a view.

mod features;
mod rows;
mod source;
mod view;

pub(crate) use features::{Features, Layout};
pub(crate) use rows::Rows;
pub(crate) use source::{Blocks, Source, Stored};
pub use source::{Cluster, Store};
pub(crate) use view::{Fold, Shift, Thinning, View};
