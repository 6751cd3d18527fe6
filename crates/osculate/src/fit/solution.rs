//! From how a solver ended to what the report says.

use osculate_engine::solve::{Found, Problem};
use osculate_numerics::work::Work;

use crate::Report;

pub(crate) struct Solution {
    /// As the objective has them.
    pub coefficients: Vec<f64>,
    /// The mean loss there, less its saturated value.
    pub loss: f64,
    pub report: Report,
    /// Features, and the intercept after them, that separate the data.
    pub separating: Vec<usize>,
}

impl Solution {
    /// Fills in the report from how a solver ended.
    pub fn new(work: &Work<'_>, problem: &Problem<'_>, mut report: Report, found: Found) -> Self {
        let Found { point, termination, history } = found;
        report.conclude(work, &problem.control, &termination, &point, history);
        Self { coefficients: point.coefficients, loss: point.loss, report, separating: termination.separating }
    }
}
