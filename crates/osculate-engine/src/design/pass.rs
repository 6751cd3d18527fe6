//! What a source needs of a question that is put to its rows.

use osculate_numerics::work::Work;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Blocks, Rows};
use crate::Result;

pub trait Pass: Sync + Serialize {
    /// Tells a worker which pass a request holds.
    const NAME: &'static str;
    type Total: Merge + Send + Serialize + DeserializeOwned;

    /// The total over one thread's blocks.
    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Self::Total>;

    /// Joins the totals of two threads.
    fn join(_work: &Work<'_>, total: &mut Self::Total, more: Self::Total) {
        total.merge(more);
    }

    /// Roughly the cycles spent on each entry of X.
    fn effort(&self) -> f64 {
        1.0
    }

    /// Memory that each thread needs.
    fn bytes(&self) -> usize {
        0
    }
}

/// Totals that combine.
pub trait Merge {
    fn merge(&mut self, other: Self);
}

impl Merge for f64 {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl Merge for usize {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl<T: Merge> Merge for Vec<T> {
    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(mine, theirs)| mine.merge(theirs));
    }
}

impl<A: Merge, B: Merge> Merge for (A, B) {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }
}

/// Copies every row of the view.
#[derive(Serialize, Deserialize)]
pub struct Gather;

impl Merge for Rows<'static> {
    fn merge(&mut self, other: Self) {
        if other.len() > 0 {
            self.append(&other);
        }
    }
}

impl Pass for Gather {
    const NAME: &'static str = "gather";
    type Total = Rows<'static>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Rows<'static>> {
        let mut rows = Rows::default();
        blocks.for_each(2, |block| {
            rows.append(block);
            Ok(())
        })?;
        Ok(rows)
    }
}
