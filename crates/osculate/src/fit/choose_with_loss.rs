//! Chooses alpha for a loss that depends on the fit: through its own parameters, or through the scale of the residuals
//! that a quantile's smoothing must suit. The first choice is made at the null model's, and is made again if a rough
//! fit moves them far.

use osculate_engine::newton::{Control, State};
use osculate_engine::objective::{Objective, Point};
use osculate_engine::solve::Problem;
use osculate_numerics::work::Work;

use super::{AlphaSearch, Prepared};
use crate::{Report, Result};

const MOST_ROUNDS: usize = 3;
/// The tolerance of the fit between two choices.
const ROUGH_TOL: f64 = 1e-2;
/// While alpha is chosen, a quantile's kink is spread over this share of the median residual.
const SMOOTHING: f64 = 0.3;
/// The choice stands unless a parameter, or the logarithm of the smoothing, moves further than this.
const FAR: f64 = 0.7;

impl AlphaSearch {
    /// Puts the best alpha and the path in the report, and returns coefficients near its optimum.
    pub(super) fn choose_with_loss(
        &self,
        work: &Work<'_>,
        problem: &mut Problem<'_>,
        prepared: &Prepared<'_>,
        report: &mut Report,
    ) -> Result<Vec<f64>> {
        if problem.objective.family.is_fixed() {
            return self.choose(work, problem, prepared, report);
        }
        let blank = report.clone();
        let mut start = problem.null.coefficients.clone();
        let is_quantile = problem.objective.family.quantile().is_some();
        let smoothing_at = |problem: &Problem<'_>, at: &[f64]| match is_quantile {
            true => problem
                .objective
                .residual_spread(work, at)
                .map(|spread| SMOOTHING * osculate_numerics::linalg::usable(spread)),
            false => Ok(1.0),
        };
        let mut smoothing = smoothing_at(problem, &start)?;
        for round in 1..=MOST_ROUNDS {
            let mut fixed = Problem { objective: problem.objective.smoothed(smoothing), ..problem.clone() };
            let intercepts = problem.null.coefficients[problem.objective.layout.weights()..].to_vec();
            let null = fixed.objective.intercept_only().evaluate(work, intercepts)?;
            fixed.null = Point { coefficients: problem.null.coefficients.clone(), ..null };
            fixed.control.null = fixed.null.loss;
            *report = blank.clone();
            start = self.choose(work, &fixed, prepared, report)?;
            let before = problem.objective.family.parameters();
            let earlier = smoothing;
            if round < MOST_ROUNDS && !is_quantile {
                let control = problem.control;
                problem.penalty = problem.penalty.with_alpha(report.alpha);
                problem.control =
                    Control { tol: ROUGH_TOL, max_steps: Control::default().max_steps, ..control.rough() };
                start = problem.minimise(work, Some(State::at(start)), &mut Vec::new())?.point.coefficients;
                problem.control =
                    Control { null: problem.control.null, saturated: problem.control.saturated, ..control };
            }
            smoothing = smoothing_at(problem, &start)?;
            let moves = problem.objective.family.parameters().into_iter().zip(before).map(|(now, then)| now - then);
            if moves.chain([(smoothing / earlier).ln()]).all(|moved| moved.abs() < FAR) {
                break;
            }
        }
        Ok(start)
    }
}
