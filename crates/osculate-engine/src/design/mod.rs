//! Designs hand out blocks of rows: a source (memory, disk or a cluster), seen through a view.

mod embedding;
mod features;
mod grid;
mod kernel;
mod keys;
mod pass;
mod products;
mod rows;
mod source;
mod splines;
mod surfaces;
mod view;

pub use embedding::Embedding;
pub use features::{Features, Layout};
pub use grid::{Axis, Grid, Located, LookupTable, Place, Places};
pub use kernel::{Function, Kernel, KernelMap, Precision, TileScratch};
pub use keys::RowKeys;
pub use pass::{Gather, Merge, Pass};
pub use products::{Accumulator, Multiplier};
pub use rows::Rows;
pub use source::{Blocks, Cluster, Question, Source, Store, Stored, ask};
pub use splines::{HessianBlock, Margin, SplineBasis, TensorBasis};
pub use surfaces::Surfaces;
pub use view::{Design, Fold, FoldOrder, Shift, Thinning, View};
