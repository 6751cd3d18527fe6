//! Passes: each question that is asked of all the rows. Their totals add up across threads and machines.

mod bound;
mod gather;
mod gradient;
mod gram;
mod leave_one_out;
mod likelihood;
mod moments;
mod nesting;
mod sampling;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use bound::{DualStep, DualSums, Reach, Recession};
pub(crate) use gather::{Gather, GatherColumns, RowCurvatures, Scores};
pub(crate) use gradient::{Diagonal, Gradient, HessianProduct, Scored, TargetSums, Targets};
pub(crate) use gram::{Gram, GramForm, Weighting, Whitening};
pub(crate) use leave_one_out::LeaveOneOut;
pub(crate) use likelihood::Likelihood;
pub(crate) use moments::{Describe, Moments};
pub(crate) use nesting::Nesting;
pub(crate) use sampling::{Importance, Sampling};

use crate::Result;
use crate::design::Blocks;
use crate::work::Work;

pub(crate) trait Pass: Sync + Serialize {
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
pub(crate) trait Merge {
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

/// A total that keeps the largest value, or NaN if there is one.
#[derive(Clone, Copy, Debug, Default, Serialize, serde::Deserialize)]
pub(crate) struct Largest(pub f64);

impl Largest {
    #[inline]
    pub fn raise(&mut self, value: f64) {
        if value > self.0 || value.is_nan() {
            self.0 = value;
        }
    }
}

impl Merge for Largest {
    fn merge(&mut self, other: Self) {
        self.raise(other.0);
    }
}

/// Merges a struct field by field.
macro_rules! merge_fields {
    ($type:ty: $($field:ident),+) => {
        impl $crate::pass::Merge for $type {
            fn merge(&mut self, other: Self) {
                $(self.$field.merge(other.$field);)+
            }
        }
    };
}
pub(crate) use merge_fields;
