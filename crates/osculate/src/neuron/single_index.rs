//! A neuron whose activation is learned too (after Zarifis, Wang, Diakonikolas and Diakonikolas, "Robustly Learning
//! Single-Index Models via Alignment Sharpness"). Each round moves the coefficients, and then fits the activation.

use osculate_engine::design::Rows;
use osculate_engine::loss::{Curve, Family, Labels, Learned};
use osculate_engine::newton::{Control, Ending, Newton, State};
use osculate_engine::objective::RowObjective;
use osculate_engine::pass::{Scores, Segments};
use osculate_engine::solve::Problem;
use osculate_numerics::StepValues;
use osculate_numerics::simd::vector::scale;
use osculate_numerics::work::Work;

use super::link::{self, Fitted};
use super::{Clip, NeuronSettings, UNCLIPPED, ball, clip, diagnostics};
use crate::fit::{AlphaSearch, Collinearity, Prepared, Solution};
use crate::{Activation, Model, Report, Result, Status};

/// The fit ends when a round gains less than this share of the variance of the labels.
const DEFAULT_TOL: f64 = 1e-7;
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
    /// `prepared` has an intercept whatever the settings say, as the activation can stand in for one.
    pub(super) fn fit_single_index(&self, work: &Work<'_>, prepared: Prepared<'_>) -> Result<(Model, Report)> {
        let objective = prepared.objective(work, true)?;
        // A level for all would bend the activation towards it, so wild labels are left out.
        let labels = match self.clip {
            Clip::Auto => {
                let wild = clip::choose(work, &objective, Activation::Learned, self.options.seed)?.wild;
                Labels { clip: UNCLIPPED, wild }
            }
            Clip::Off => Labels { clip: UNCLIPPED, wild: UNCLIPPED },
            Clip::Value(clip) => Labels { clip, wild: UNCLIPPED },
        };
        let family = Family::Learned(Learned { curve: Curve::IDENTITY, labels, is_surrogate: false });
        let objective = RowObjective { family, ..objective }.recounted(work)?;
        let penalty = prepared.penalty(objective.layout, 0.0, self.l1_ratio, self.standardize)?;
        let control = Control { tol: DEFAULT_TOL, seed: self.options.seed, ..Control::default() };
        let mut problem = Problem::new(work, objective, penalty, control)?;
        let (report, start) = AlphaSearch::new(self.alpha, &self.options).settle(work, &mut problem, &prepared)?;
        let collinearity = if self.radius.is_none() { Collinearity::pin(work, &mut problem, &prepared)? } else { None };
        (problem.control.certify, problem.control.observed) = (false, false);
        let mut newton = problem.newton(work, start.map(State::at))?;
        ball::solve(&mut newton, &problem.penalty, self.radius)?;
        let (straight, report) =
            (newton.point.coefficients.clone(), Report { newton_steps: newton.history.len(), ..report });
        drop(newton);

        let objective = &problem.objective;
        let sample =
            objective.on_rows(work, objective.gather(work, SAMPLE / objective.sums.rows as f64, self.options.seed)?)?;
        let mut rounds = Rounds { work, problem: &problem, sample, labels, radius: self.radius, report };
        let control = Control {
            tol: self.options.tol.unwrap_or(DEFAULT_TOL),
            max_steps: self.options.max_iter.unwrap_or(problem.control.max_steps),
            ..problem.control
        };
        let mut best = rounds.complete(straight)?;
        let first_tol = if self.refine { control.tol.max(HANDOVER_TOL) } else { control.tol };
        rounds.run(&mut best, true, Control { tol: first_tol, ..control })?;
        let refined = self.refine && rounds.run(&mut best, false, control)?;
        let (mut report, mut coefficients, mut curve) = (rounds.report, best.coefficients, best.link.curve);
        report.objective = best.link.error + best.penalty;

        let mut newton = problem.newton(work, None)?;
        if let Some(collinearity) = collinearity {
            newton.move_to(coefficients, &problem.penalty)?;
            report.notes.push(collinearity.settle(&mut newton, &mut Ending::default())?);
            coefficients = newton.point.coefficients;
        }
        let family = |curve| Family::Learned(Learned { curve, labels, is_surrogate: false });
        let fitted = RowObjective { family: family(curve), ..objective.clone() };
        let diagnostics = diagnostics::diagnose(work, &fitted, &coefficients, labels.clip.min(labels.wild), refined)?;
        report.warnings.extend(diagnostics.warning());
        (report.passes, report.seconds, report.diagnostics) = (work.passes(), work.seconds(), Some(diagnostics));
        if !self.options.fit_intercept {
            let mut unshifted = coefficients.clone();
            objective.profile.move_intercepts(&mut unshifted, 1, -1.0);
            curve = moved(&curve, |knot| knot - unshifted[objective.layout.weights()]).ok_or_else(link::overflow)?;
        }
        let problem = Problem { objective: RowObjective { family: family(curve), ..fitted }, ..problem.clone() };
        let resolved = Self { alpha: report.alpha.into(), options: self.options.resolved(&control), ..self.clone() };
        let mut solution = Solution { coefficients, report, separating: Vec::new() };
        let mut model = Model::linear(prepared.encoder, &problem, &mut solution, &resolved)?;
        if !self.options.fit_intercept {
            model.set_coefficients(&model.coefficients(), &[0.0])?;
        }
        Ok((model, solution.report))
    }
}

fn moved(curve: &Curve, place: impl Fn(f64) -> f64) -> Option<Curve> {
    curve.points().map(|(knot, value)| (place(knot), value)).collect::<Vec<_>>().try_into().ok()
}

impl Rounds<'_, '_> {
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
            self.report.history.push(self.work.record(values, true)?);
            if !(gain > control.tol * best.link.null_error) {
                return Ok(best.value() < before);
            }
        }
        self.report.status = Status::MaxIter;
        self.report.message = Some(format!(
            "the fit did not converge: it reached max_iter ({}) while the activation was still changing. Raise max_iter",
            control.max_steps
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
        let (Fitted { curve, mean_score, mean_slope, .. }, objective) = (&candidate.link, &self.problem.objective);
        let place = |score: f64| mean_score + mean_slope * (score - mean_score);
        let curve = moved(curve, place).filter(|_| objective.sums.largest_offset.0 == 0.0)?;
        let mut coefficients = candidate.coefficients.clone();
        let (weights, intercept) = coefficients.split_at_mut(objective.layout.weights());
        scale(weights, *mean_slope);
        intercept[0] = place(intercept[0]);
        Some((coefficients, curve))
    }

    fn complete(&self, coefficients: Vec<f64>) -> Result<Candidate> {
        let (work, Problem { objective, penalty, null, .. }) = (self.work, self.problem);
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
