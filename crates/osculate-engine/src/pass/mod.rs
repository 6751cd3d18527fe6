//! Passes: each question that is asked of all the rows. Their totals add up across threads and machines.

mod bound;
mod census;
mod gather;
mod gradient;
mod gram;
mod gram_products;
mod grid;
mod grid_census;
mod risk;

mod influence;
mod leave_one_out;
mod likelihood;
mod links;
mod many_targets;
mod moments;
mod near_kink;
mod nesting;
mod nuisance;
mod outcomes;
mod radius;
mod sampling;
mod segments;
mod sink;
mod tallies;

pub use bound::{DualStep, DualSums, Reach, Recession};
pub use census::Census;
pub use gather::{GatherColumns, Joined, RowCurvatures, Scores, places};
pub use gradient::{Diagonal, Gradient, GradientSums, HessianProduct, Scored, TargetSums, Targets};
pub use gram::{Gram, GramForm, SCATTER_COST, Weighting, Whitening};
pub use gram_products::GramProducts;
pub use grid::{GradientVariance, GridGradient, GridSums};
pub use grid_census::{NodeWeights, PairResiduals, TermMoments};
pub use influence::{Influence, RowLeverages};
pub use leave_one_out::LeaveOneOut;
pub use likelihood::{Likelihood, LikelihoodSums, TypicalRow};
pub use links::Links;
pub use many_targets::{Leverages, ManyResiduals};
pub use moments::{Describe, Moments};
pub use near_kink::{NearKink, PooledRows};
pub use nesting::Nesting;
pub use nuisance::{NuisanceDerivatives, NuisanceSums};
pub use outcomes::{Outcome, Outcomes};
pub use radius::SquaredRadius;
pub use risk::{CountTimes, LogSum, RiskChanges, RiskFeatures, RiskRanges, RiskReach, RiskTotals, TimeCount};
pub use sampling::{Importance, Sampling};
pub use segments::{SegmentSums, Segments};
use serde::Serialize;
pub use tallies::{Exposure, Tallies, Tally};

pub use crate::design::{Gather, Merge, Pass};

/// A total that keeps the largest value, or NaN if there is one.
#[derive(Clone, Copy, Debug, Default, Serialize, serde::Deserialize)]
pub struct Largest(pub f64);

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
