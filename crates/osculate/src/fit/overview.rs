//! What must be known of all the rows before a fitted encoding can be applied to them.

use serde::{Deserialize, Serialize};

use crate::Dataset;
use crate::data::KeyTally;

/// Overviews of batches add up.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Overview {
    pub keys: KeyTally,
    pub is_sparse: bool,
    pub has_several_targets: bool,
}

impl Overview {
    pub fn add(&mut self, batch: &Dataset<'_>) {
        self.keys.add(&batch.keys);
        self.is_sparse |= batch.table.is_sparse();
        self.has_several_targets |= !batch.target_names().is_empty();
    }

    pub fn absorb(&mut self, other: Self) {
        self.keys.absorb(other.keys);
        self.is_sparse |= other.is_sparse;
        self.has_several_targets |= other.has_several_targets;
    }
}
