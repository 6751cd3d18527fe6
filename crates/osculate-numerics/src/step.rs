//! The history of a fit.

use serde::{Deserialize, Serialize};

/// The state after a Newton step or an epoch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The penalty of this step. Early steps use a larger one, and on large data a sample of the rows.
    pub alpha: f64,
    /// The objective at that penalty, on those rows.
    pub objective: f64,
    /// An estimate of how far it is from its minimum.
    pub gap: f64,
    /// The Newton decrement before the step.
    pub decrement: f64,
    /// Passes over the data so far.
    pub passes: f64,
    /// Seconds so far.
    pub seconds: f64,
}

/// What a solver says of a step. The passes and seconds are added when it is recorded.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepValues {
    pub alpha: f64,
    pub objective: f64,
    pub gap: f64,
    pub decrement: f64,
}
