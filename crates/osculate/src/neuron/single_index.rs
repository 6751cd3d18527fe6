//! A neuron whose activation is learned too (after Zarifis, Wang, Diakonikolas and Diakonikolas, "Robustly Learning
//! Single-Index Models via Alignment Sharpness"). Each round moves the coefficients, and then fits the activation.

use osculate_engine::design::Rows;
use osculate_engine::loss::{Curve, Family, Labels, Learned};
use osculate_engine::newton::{Control, Newton, State};
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::{Scores, Segments};
use osculate_engine::solve::Problem;
use osculate_numerics::StepValues;
use osculate_numerics::simd::vector::scale;
use osculate_numerics::work::Work;

use super::link::{self, Fitted};
use super::{NeuronSettings, ball};
use crate::fit::{Solution, out_of_steps};
use crate::{Report, Result, Status};

/// The fit ends when a round gains less than this share of the variance of the labels.
pub(super) const DEFAULT_TOL: f64 = 1e-7;
/// The same for rounds on the surrogate, if rounds on the true error are to follow.
const HANDOVER_TOL: f64 = 1e-4;
/// The activation is about to change, so a solve need not be exact. Between plateaus it may even have no end.
const STEPS_A_ROUND: usize = 6;
/// The rows whose scores place the knots.
const SAMPLE: f64 = 2e4;

/// Coefficients with the activation that fits them best.
struct Candidate {
    coefficients: Vec<f64>,
    link: Fitted,
    penalty: f64,
}

impl Candidate {
    fn value(&self) -> f64 {
        self.link.judged_error + self.penalty
    }
}

struct Rounds<'a, 'w> {
    work: &'a Work<'w>,
    problem: &'a Problem<'a>,
    sample: RowObjective<'a>,
    labels: Labels,
    radius: Option<f64>,
    report: Report,
}

impl NeuronSettings {
    /// The problem starts with a straight line for its activation, and ends with the one learned. Also returns whether
    /// rounds on the true error gained anything.
    pub(super) fn learn_activation(
        &self,
        work: &Work<'_>,
        problem: &mut Problem<'_>,
        labels: Labels,
        start: Option<State>,
        mut report: Report,
    ) -> Result<(Solution, bool)> {
        let control = Control {
            tol: self.options.tol.unwrap_or(DEFAULT_TOL),
            max_steps: self.options.max_iter.unwrap_or(problem.control.max_steps),
            ..problem.control
        };
        problem.control = Control { certify: false, observed: false, ..problem.control };
        let mut newton = problem.newton(work, start)?;
        ball::solve(&mut newton, &problem.penalty, self.radius)?;
        report.newton_steps = newton.history.len();
        let straight = newton.point.coefficients.clone();
        drop(newton);

        let objective = &problem.objective;
        let sample =
            objective.on_rows(work, objective.gather(work, SAMPLE / objective.sums.rows as f64, self.options.seed)?)?;
        let mut rounds = Rounds { work, problem, sample, labels, radius: self.radius, report };
        let mut best = rounds.complete(straight)?;
        let first_tol = if self.refine { control.tol.max(HANDOVER_TOL) } else { control.tol };
        rounds.run(&mut best, true, Control { tol: first_tol, ..control })?;
        let refined = self.refine && rounds.run(&mut best, false, control)?;

        let report = Report { objective: best.link.error + best.penalty, ..rounds.into_report() };
        problem.objective.family = Family::Learned(Learned { curve: best.link.curve, labels, is_surrogate: false });
        problem.control = control;
        Ok((
            Solution { coefficients: best.coefficients, loss: best.link.error, report, separating: Vec::new() },
            refined,
        ))
    }
}

/// The objective with an activation that gives the same predictions once the intercept is set to zero.
pub(super) fn absorb_intercept<'a>(objective: &RowObjective<'a>, coefficients: &[f64]) -> Result<RowObjective<'a>> {
    let mut absorbed = objective.clone();
    if let Family::Learned(Learned { curve, .. }) = &mut absorbed.family {
        let mut unshifted = coefficients.to_vec();
        objective.profile.move_intercepts(&mut unshifted, 1, -1.0);
        *curve = moved(curve, |knot| knot - unshifted[objective.layout.weights()]).ok_or_else(link::overflow)?;
    }
    Ok(absorbed)
}

fn moved(curve: &Curve, place: impl Fn(f64) -> f64) -> Option<Curve> {
    curve.points().map(|(knot, value)| (place(knot), value)).collect::<Vec<_>>().try_into().ok()
}

impl Rounds<'_, '_> {
    fn into_report(self) -> Report {
        self.report
    }

    /// Goes on for as long as rounds gain. Returns whether any did.
    fn run(&mut self, best: &mut Candidate, is_surrogate: bool, control: Control) -> Result<bool> {
        let before = best.value();
        while self.report.history.len() < control.max_steps {
            let next = self.round(best, is_surrogate)?;
            let gain = best.value() - next.value();
            if gain > 0.0 {
                *best = next;
            }
            self.report.gap = gain.max(0.0);
            let values = StepValues {
                alpha: self.report.alpha,
                objective: best.link.error + best.penalty,
                gap: self.report.gap,
                decrement: (2.0 * self.report.gap).sqrt(),
            };
            self.report.history.push(self.work.record(values, control.observed)?);
            if !(gain > control.tol * best.link.null_error) {
                return Ok(best.value() < before);
            }
        }
        self.report.status = Status::MaxIter;
        self.report.message = Some(out_of_steps(
            "the fit did not converge: it",
            control.max_steps,
            "while the activation was still changing",
        ));
        Ok(best.value() < before)
    }

    fn round(&mut self, from: &Candidate, is_surrogate: bool) -> Result<Candidate> {
        let Problem { objective, penalty, control, .. } = self.problem;
        let (start, curve) = self.rescaled(from).unwrap_or_else(|| (from.coefficients.clone(), from.link.curve));
        let family = Family::Learned(Learned { curve, labels: self.labels, is_surrogate });
        let objective = RowObjective { family, ..objective.clone() };
        let objective = if is_surrogate { objective.recounted(self.work)? } else { objective };
        let control = Control { max_steps: STEPS_A_ROUND, null: f64::INFINITY, saturated: 0.0, ..control.rough() };
        let mut newton = Newton::new(self.work, &objective, penalty, control, start, false)?;
        ball::solve(&mut newton, penalty, self.radius)?;
        self.report.newton_steps += newton.history.len();
        self.complete(newton.point.coefficients)
    }

    /// The same predictions from scores in the units of the labels, where the activation's mean slope is 1. Otherwise
    /// a penalty would shrink the coefficients for ever, as the activation stretched. Offsets fix the units themselves.
    fn rescaled(&self, candidate: &Candidate) -> Option<(Vec<f64>, Curve)> {
        let Fitted { curve, mean_score, mean_slope, .. } = &candidate.link;
        let objective = &self.problem.objective;
        let place = |score: f64| mean_score + mean_slope * (score - mean_score);
        let curve = moved(curve, place).filter(|_| objective.sums.largest_offset.0 == 0.0)?;
        let mut coefficients = candidate.coefficients.clone();
        let (weights, intercept) = coefficients.split_at_mut(objective.layout.weights());
        scale(weights, *mean_slope);
        intercept[0] = place(intercept[0]);
        Some((coefficients, curve))
    }

    fn complete(&self, coefficients: Vec<f64>) -> Result<Candidate> {
        let work = self.work;
        let Problem { objective, penalty, null, .. } = self.problem;
        let scores = self.sample.sweep(work, &self.sample.view, &Scores { coefficients: &coefficients, outputs: 1 })?.0;
        let weights =
            self.sample.source.in_memory().into_iter().flat_map(|rows: &Rows<'_>| rows.weights.iter().copied());
        let knots = link::place_knots(scores.into_iter().zip(weights).collect(), objective.sums.rows);
        let centre = null.coefficients[objective.layout.weights()] + objective.sums.offsets / objective.sums.weight;
        let pass = Segments { coefficients, knots, labels: self.labels, centre };
        let sums = objective.sweep(work, &objective.view, &pass)?;
        let link = link::fit(work, &pass.knots, &sums, centre, objective.sums.rows)?;
        let penalty = penalty.add_gradient(work, 1.0, &pass.coefficients, &mut vec![0.0; pass.coefficients.len()]);
        Ok(Candidate { coefficients: pass.coefficients, link, penalty })
    }
}
