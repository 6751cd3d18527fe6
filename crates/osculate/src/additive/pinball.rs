//! A quantile's strengths are chosen with its kink spread over a share of the residuals.

use std::collections::HashMap;

use osculate_engine::loss::Family;
use osculate_engine::newton::State;
use osculate_engine::solve::{Problem, weighted_quantile};
use osculate_numerics::linalg::usable;

use super::fit::Fit;
use crate::Result;
use crate::inference::MOST_RESIDUALS;

/// While the strengths are chosen, the smoothing is the largest of these shares of the range of the residuals that
/// leaves out so much on each side. The first is half a standard deviation, which keeps the loss nearly quadratic over
/// the uncertainty about a score. The others are floors for where more than some share of the
/// targets are tied. Elsewhere they would only let wild targets set the smoothing.
const SPREADS: [Spread; 3] = [
    Spread { share: 0.37, tail: 0.25, tied: 0.0 },
    Spread { share: 0.1, tail: 0.1, tied: 0.2 },
    Spread { share: 0.015, tail: 0.01, tied: 0.6 },
];
/// A smoothing within this factor of that will do. Its least value is this share of the null model's loss.
const SLACK: f64 = 1.3;
const NARROWEST: f64 = 1e-6;
/// The least share of the pinball loss's squared slope that a smoothing is taken to keep.
const LEAST_SCATTER: f64 = 0.05;
/// Of a fit that another model builds on.
const ROUGH_TOL: f64 = 1e-3;

struct Spread {
    share: f64,
    tail: f64,
    tied: f64,
}

impl Fit<'_, '_> {
    /// Gives a quantile a smoothing that suits the null model. Other losses stay as they are.
    pub fn smooth_kink(&mut self) {
        if let Some(quantile) = self.family().quantile() {
            let smoothing = usable(self.problem.control.null / (quantile * (1.0 - quantile)).sqrt());
            self.problem.objective = self.problem.objective.smoothed(smoothing);
        }
    }

    /// Keeps the smoothing in step with the residuals.
    pub fn suit_smoothing(&mut self) -> Result<()> {
        let Family::Quantile { quantile, smoothing } = self.family() else { return Ok(()) };
        let rows = self.problem.objective.outcomes(self.work, self.coefficients(), MOST_RESIDUALS)?;
        let mut residuals: Vec<(f64, f64)> = rows.iter().map(|row| (row.target - row.score, row.weight)).collect();
        let mut range =
            |tail: f64| weighted_quantile(&mut residuals, 1.0 - tail) - weighted_quantile(&mut residuals, tail);
        let mut ties = HashMap::<u64, f64>::new();
        rows.iter().for_each(|row| *ties.entry(row.target.to_bits()).or_default() += row.weight);
        let tied = ties.values().copied().fold(0.0, f64::max) / rows.iter().map(|row| row.weight).sum::<f64>();
        let spread = SPREADS
            .iter()
            .filter(|each| tied >= each.tied)
            .map(|each| each.share * range(each.tail))
            .fold(0.0, f64::max);
        if !(spread > 0.0) || (spread / smoothing).ln().abs() < SLACK.ln() {
            return Ok(());
        }
        self.set_family(Family::Quantile { quantile, smoothing: spread.max(NARROWEST * self.problem.control.null) })
    }

    /// Moves a quantile to the optimum of the pinball loss itself. A smoothing biases it wherever the residuals are
    /// skewed.
    pub fn finish_pinball(&mut self) -> Result<()> {
        if self.family().quantile().is_some() {
            self.calibrate_pinball();
            self.penalise();
            let mut exact = Problem { objective: self.problem.objective.smoothed(0.0), ..self.problem.clone() };
            exact.control.tol = ROUGH_TOL;
            let start = State::at(self.coefficients().to_vec());
            self.state = State::at(exact.minimise(self.work, Some(start), &mut Vec::new())?.point.coefficients);
        }
        Ok(())
    }

    /// The pinball loss has steeper slopes than its smoothing, and so a larger dispersion for the same prior.
    pub fn calibrate_pinball(&mut self) {
        if let Family::Quantile { quantile, smoothing } = self.family() {
            let softened = self.information() * smoothing / (quantile * (1.0 - quantile) * self.weight());
            self.dispersion /= (1.0 - softened).max(LEAST_SCATTER);
        }
    }
}
