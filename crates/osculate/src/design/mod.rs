//! Designs hand out blocks of rows: a source (memory, disk or a cluster), seen through a view.

mod embedding;
mod features;
mod grid;
mod kernel;
mod pass;
mod rows;
mod source;
mod view;

pub(crate) use embedding::Embedding;
pub(crate) use features::{Features, Layout};
pub(crate) use grid::{Axis, Grid, Place, Places, Tile};
pub use kernel::Kernel;
pub(crate) use kernel::{Function, KernelMap, Precision, TileScratch};
pub(crate) use pass::{Gather, Merge, Pass};
pub(crate) use rows::Rows;
pub(crate) use source::{Blocks, Source, Stored, ask};
pub use source::{Cluster, Store};
pub(crate) use view::{Fold, Shift, Thinning, View};
