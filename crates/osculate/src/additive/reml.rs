//! Newton steps in turn with updates of the variances and the dispersion, until all have settled.

use osculate_engine::loss::{Dispersion, Family};
use osculate_engine::newton::{Accuracy, SOFTENING, SingleStep};
use osculate_numerics::linalg::cholesky_skipping;

use super::fellner_schall::Tuner;
use super::fit::Fit;
use super::held_out::telling_rows;
use super::hyperprior::Hyperprior;
use super::quadratic::QuadraticModel;
use super::smooth_term::Role;
use crate::wording::listing;
use crate::{Note, Result};

/// While the variances move, a step need only be rough.
const ROUGH_STEP: Accuracy = Accuracy::Share { share: 0.01, most_iterations: 15 };
/// After a wild step, up to so many more are taken, until one promises less than the loss that it leaves, or than this
/// share of it if it was cut.
const TRUSTED_IF_CUT: f64 = 0.25;
const MOST_EXTRA_STEPS: usize = 6;
/// The dispersion has settled once it changes by less than this factor.
const STEADY_DISPERSION: f64 = 1.02;
/// The least dispersion, as a share of the null model's. A perfect fit would otherwise have no penalty at all.
const LEAST_DISPERSION: f64 = 1e-12;
/// The least share of the rows that the dispersion counts as free, however many the terms claim.
const LEAST_FREE_ROWS: f64 = 0.05;
/// A plain coefficient is reproduced by earlier ones if they leave less than this share of its curvature.
const DEPENDENT: f64 = 1e-11;
/// A loss with a kink is softened until its mean curvature is in this range of its most.
const LEAST_CURVED: f64 = 0.15;
const MOST_CURVED: f64 = 0.7;

/// When tuning stops.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    /// In log-likelihood, for each smooth.
    pub least_gain: f64,
    pub most_rounds: usize,
}

impl Patience {
    /// Before pairs or all the rows are brought in.
    pub const ROUGH: Self = Self { least_gain: 0.3, most_rounds: 12 };
    pub const FINAL: Self = Self { least_gain: 0.03, most_rounds: 20 };
}

/// What carries over from one spell of tuning to the next.
pub(super) struct RemlState {
    /// The loss that was asked for, and how many times as wide the fit's kink is.
    pub family: Family,
    pub softness: f64,
    /// How many times its measured size the dispersion counts as.
    pub inflation: f64,
    least_dispersion: Option<f64>,
    /// The degrees of freedom of each smooth.
    pub edfs: Vec<f64>,
    /// The plain smooths with coefficients that others reproduce.
    pub dependent: Vec<usize>,
}

impl RemlState {
    pub fn new(family: Family, inflation: f64) -> Self {
        Self { family, softness: 1.0, inflation, least_dispersion: None, edfs: Vec::new(), dependent: Vec::new() }
    }

    pub fn run(&mut self, fit: &mut Fit<'_, '_>, Patience { least_gain, most_rounds }: Patience) -> Result<()> {
        let mut promised = f64::INFINITY;
        for round in 0.. {
            self.soften(fit)?;
            fit.suit_smoothing()?;
            // The first step is needed before the parameters of a loss mean anything.
            if !fit.family().parameters().is_empty() && !fit.state.history.is_empty() {
                fit.penalise();
                let least = least_gain * fit.alpha();
                fit.state = fit.problem.step_jointly(fit.work, std::mem::take(&mut fit.state), least)?;
                self.family = fit.family();
            }
            let earlier = fit.dispersion;
            fit.dispersion = self.dispersion(fit);
            let is_steady = (earlier / fit.dispersion).ln().abs() < STEADY_DISPERSION.ln();
            let gain = self.update(fit)?;
            // Half of the steps are kept for the fit at the chosen strengths.
            if round == most_rounds || 2 * fit.state.history.len() >= fit.problem.control.max_steps {
                break;
            }
            let step = step_until_quadratic(fit, promised)?;
            promised = step.promised;
            let has_settled =
                is_steady && gain.max(step.promised / fit.alpha()) < least_gain * fit.smooths.len() as f64;
            if step.length == 0.0 || has_settled {
                break;
            }
        }
        Ok(())
    }

    /// Calls `body` with the tuner of each block, and the degrees of freedom that it is to bring up to date.
    fn for_each_block(
        &mut self,
        fit: &mut Fit<'_, '_>,
        mut body: impl FnMut(Tuner<'_, '_>, &mut [f64]) -> Result<()>,
    ) -> Result<()> {
        self.edfs.resize(fit.smooths.len(), 0.0);
        let (dispersion, information) = (fit.dispersion, fit.information());
        fit.smooths.iter_mut().for_each(|smooth| smooth.fix_variances(dispersion, information));
        let hyperprior = Hyperprior::new(fit);
        for block in &fit.hessian()?.blocks {
            let model = QuadraticModel::new(block, fit);
            body(Tuner::new(&model, &mut fit.smooths, hyperprior), &mut self.edfs)?;
        }
        Ok(())
    }

    /// Returns the log-likelihood that it promises.
    fn update(&mut self, fit: &mut Fit<'_, '_>) -> Result<f64> {
        let work = fit.work;
        let mut gain = 0.0;
        self.for_each_block(fit, |tuner, edfs| tuner.tune(work, edfs).map(|more| gain += more))?;
        Ok(gain)
    }

    /// Ends the tuning, by removing the parts of terms that hold only noise.
    pub fn prune(&mut self, fit: &mut Fit<'_, '_>) -> Result<()> {
        let work = fit.work;
        self.for_each_block(fit, |tuner, edfs| tuner.prune(work, edfs))
    }

    /// The variance of the gradient over the curvature, which is what makes the loss a log-likelihood. It holds for a
    /// loss that is none, and for weights of any scale.
    fn dispersion(&mut self, fit: &Fit<'_, '_>) -> f64 {
        let variance = fit.state.point.gradient_variance;
        let rows = fit.observation_count();
        let free_rows = (rows - self.edfs.iter().sum::<f64>()).max(LEAST_FREE_ROWS * rows);
        let (expected, observed) = match fit.observations.are_counted {
            true => (variance.information, fit.state.point.slope_size.powi(2) * fit.weight()),
            false => (variance.expected, variance.observed),
        };
        let scatter = if fit.family().classifies() || fit.family().has_risk_sets() {
            expected
        } else {
            observed * (rows / free_rows)
        };
        let measured = Some(scatter / fit.information()).filter(|measured| measured.is_normal());
        let least =
            *self.least_dispersion.get_or_insert_with(|| least_dispersion(fit, measured.unwrap_or(1.0), expected));
        measured.map_or(fit.dispersion, |measured| self.inflation * measured.max(least))
    }

    /// Where residuals dwarf the scale of a robust loss, too few rows have curvature for a quadratic model to hold.
    fn soften(&mut self, fit: &mut Fit<'_, '_>) -> Result<()> {
        let mut has_widened = false;
        while let Some(most) = fit.family().with(|loss| loss.softened(1.0).and(loss.curvature_bound())) {
            let share = fit.information() / (most * fit.weight());
            if share < LEAST_CURVED && fit.problem.control.null.is_finite() && self.softness < f64::MAX.sqrt() {
                has_widened = true;
                self.set_softness(fit, self.softness * SOFTENING)?;
            } else if share > MOST_CURVED && self.softness > 1.0 && !has_widened {
                return self.set_softness(fit, self.softness / SOFTENING);
            } else {
                break;
            }
        }
        Ok(())
    }

    /// Far from its kink a softer loss is that many times steeper, and the penalty keeps in step.
    fn set_softness(&mut self, fit: &mut Fit<'_, '_>, softness: f64) -> Result<()> {
        fit.dispersion *= softness / std::mem::replace(&mut self.softness, softness);
        fit.set_family(
            self.family.with(|loss| loss.softened(softness)).filter(|_| softness > 1.0).unwrap_or(self.family),
        )
    }

    /// Narrows a softened loss back to the one that was asked for.
    pub fn sharpen(&mut self, fit: &mut Fit<'_, '_>) -> Result<()> {
        if self.softness > 1.0 {
            let stages = self.softness.log(SOFTENING).round() as i32 - 1;
            self.set_softness(fit, 1.0)?;
            fit.with_newton(|newton| newton.sharpen(&newton.penalty.clone(), stages))?;
        }
        Ok(())
    }

    pub fn dependence_note(&self, fit: &Fit<'_, '_>) -> Option<Note> {
        let mut names: Vec<&String> = self.dependent.iter().map(|&smooth| &fit.smooths[smooth].name).collect();
        names.dedup();
        let note = || format!("earlier terms reproduce part of {}, which is held at zero", listing(names.iter()));
        (!names.is_empty()).then(|| note().into())
    }

    /// Holds at zero the plain coefficients that earlier ones reproduce on the fit's rows, as R does.
    pub fn pin_dependent(&mut self, fit: &mut Fit<'_, '_>) -> Result<()> {
        let hessian = fit.hessian()?;
        let block = &hessian.blocks[0];
        let mut plain = Vec::new();
        let mut first = 0;
        for &at in &block.lookups {
            let smooth = &fit.smooths[at];
            let is_wanted = smooth.role == Role::Plain && (at > 0 || smooth.components[0][0] > 0.0);
            plain.extend((0..smooth.len()).filter(|_| is_wanted).map(|own| (at, own, first + own)));
            first += smooth.len();
        }
        let mut matrix = block.matrices[0].reordered(&plain.iter().map(|cell| cell.2).collect::<Vec<_>>());
        let floors: Vec<f64> = matrix.diagonal().iter().map(|entry| DEPENDENT * entry).collect();
        plain.iter().for_each(|&(smooth, own, _)| fit.smooths[smooth].components[0][own] = 1.0);
        self.dependent.clear();
        for (smooth, own, _) in cholesky_skipping(fit.work, &mut matrix, &floors)?.into_iter().map(|at| plain[at]) {
            fit.smooths[smooth].components[0][own] = f64::from(smooth == 0);
            self.dependent.extend((smooth > 0).then_some(smooth));
        }
        Ok(())
    }
}

/// The variances of a softmax are read off a quadratic model of each class alone, which holds only near the optimum.
/// Once a step promises more than the last did, and than the null model's whole loss, the updates are feeding on that
/// model's error and would run away.
fn step_until_quadratic(fit: &mut Fit<'_, '_>, last_promised: f64) -> Result<SingleStep> {
    let mut step = fit.step(ROUGH_STEP)?;
    let is_wild = fit.outputs() > 1 && step.promised > fit.problem.null.loss.max(last_promised);
    if !is_wild {
        return Ok(step);
    }
    for _ in 0..MOST_EXTRA_STEPS {
        let holds = step.promised < if step.length < 1.0 { TRUSTED_IF_CUT } else { 1.0 } * fit.state.point.loss;
        if holds || step.length == 0.0 || 2 * fit.state.history.len() >= fit.problem.control.max_steps {
            break;
        }
        step = fit.step(ROUGH_STEP)?;
    }
    Ok(step)
}

/// From the dispersion and the expected variance of the gradient at the null model. A fit can explain a handful of
/// counts exactly, which is no evidence that they vary less than counts do.
fn least_dispersion(fit: &Fit<'_, '_>, of_null: f64, expected: f64) -> f64 {
    let is_known =
        matches!(fit.family().with(|loss| loss.dispersion()), Dispersion::Known) && fit.family().has_log_link();
    let of_few_counts = (expected / fit.information()).min(of_null / telling_rows(fit).powi(2));
    (LEAST_DISPERSION * of_null).max(if is_known { of_few_counts } else { 0.0 })
}
