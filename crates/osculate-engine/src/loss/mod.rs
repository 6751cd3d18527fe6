//! Losses see scores and targets, a block at a time, and never X.
//!
//! Values are the excess over the least possible loss of the row, so that they keep their digits near a perfect fit.

mod choice;
mod cumulative;
mod family;
mod learned;
mod linked;
mod log_squared;
mod mean_function;
mod neuron;
mod nuisance;
mod power_variance;
mod thresholds;

mod trials;

pub use choice::LossSettings;
pub use cumulative::Cumulative;
pub use family::{Family, Loss};
pub use learned::{Curve, Labels, Learned, MOST_KNOTS, segment};
pub use linked::Linked;
use log_squared::LogSquared;
pub use mean_function::MeanFunction;
pub use neuron::{Activation, LEAK, NeuronError, Surrogate};
pub use nuisance::{NuisanceParameters, NuisanceRow, Partial};
use osculate_numerics::simd::{Simd, SimdBase, load_padded, store};
pub use thresholds::{MOST_ORDERED_CLASSES, Thresholds};

use crate::Result;
use crate::link::{Link, ProbabilityLink, sigmoid, softplus};

/// How a summary finds the scale of the noise.
#[derive(Clone, Copy, PartialEq)]
pub enum Dispersion {
    /// The model fixes it at 1.
    Known,
    /// Pearson's statistic over the residual degrees of freedom.
    Pearson,
    /// The same, but the likelihood is taken at the statistic over the rows, which maximises it.
    Gaussian,
    /// The loss is no likelihood, so errors come from the sandwich.
    Sandwich,
}

/// How a new target scatters about its mean m.
#[derive(Clone, Copy, PartialEq)]
pub enum Noise {
    Gaussian,
    Gamma,
    /// A count of variance m + `extra` m^2.
    Count {
        extra: f64,
    },
    /// Only residuals can tell.
    Unknown,
}

/// A loss and its derivatives for a block of rows, output-major.
///
/// A row's Hessian is diag(`curvature`), less `coupling[k] * coupling[l]` off the diagonal.
#[derive(Debug, Default)]
pub struct Derivatives {
    pub value: Vec<f64>,
    pub slope: Vec<f64>,
    pub curvature: Vec<f64>,
    /// Empty for a loss of one score.
    pub coupling: Vec<f64>,
}

/// All that the product knows of a loss. A default claims nothing that could make a result wrong.
pub trait RowLoss {
    /// Fills `terms`, whose vectors already have their lengths.
    fn fill(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives);

    /// C in |l'''| <= C l'', if there is one.
    fn concordance(&self) -> Option<f64>;

    fn mean_function(&self) -> MeanFunction;

    fn dispersion(&self) -> Dispersion;

    /// Refuses parameters that are out of range.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// How many classes there are, if the target is a class.
    fn classes(&self) -> Option<usize> {
        None
    }

    /// The best constant score for targets of this mean, or a guess at it.
    fn best_score(&self, mean: f64) -> f64 {
        match self.mean_function() {
            // The limits keep the score finite where one class has all the weight.
            MeanFunction::Link(link) if link.function().of_probability().is_some() => {
                link.function().score(mean.clamp(1e-304, 1.0 - f64::EPSILON))
            }
            MeanFunction::Link(link) => link.function().score(mean),
            MeanFunction::Softmax => mean.ln(),
            MeanFunction::Cumulative(_) => 0.0,
            MeanFunction::Activation(_) => mean,
        }
    }

    /// The log-likelihood of a row that is fitted exactly, if the loss has one. `precision` is the row's weight over
    /// the dispersion. With `exposed`, the weight is an exposure and the target a count divided by it.
    fn saturated_likelihood(&self, _target: f64, _precision: f64, _exposed: bool) -> Option<f64> {
        None
    }

    /// Whether an exposure multiplies the mean. If not, it divides the target and multiplies the weight.
    fn exposure_is_offset(&self) -> bool {
        false
    }

    fn noise(&self) -> Noise {
        Noise::Unknown
    }

    /// Itself, if it has parameters that the fit must estimate.
    fn nuisance(&self) -> Option<&dyn NuisanceParameters> {
        None
    }

    /// The same loss with its kink spread `factor` times as wide, if it has one.
    fn softened(&self, _factor: f64) -> Option<Family> {
        None
    }

    /// The most that the loss of any row curves, if there is a limit.
    fn curvature_bound(&self) -> Option<f64> {
        None
    }

    /// Replaces one row's scores by its slopes. Returns the curvature, or 0 if there is a `curvature_bound`. Where a
    /// formula is short, it is several times faster than this block of one row.
    fn differentiate(&self, target: f64, scores: &mut [f64], scratch: &mut Derivatives) -> f64 {
        scratch.resize(1, scores.len());
        self.fill(&[target], scores, scratch);
        scores.copy_from_slice(&scratch.slope);
        scratch.curvature[0]
    }

    /// The least possible loss of a row, in the documented formula.
    fn saturated(&self, _target: f64) -> f64 {
        0.0
    }

    /// Its weighted sum over a block.
    fn total_saturated(&self, targets: &[f64], weights: &[f64]) -> f64 {
        targets.iter().zip(weights).map(|(&target, weight)| weight * self.saturated(target)).sum()
    }

    /// Whether `fill` has taken `saturated` off its values.
    fn is_excess(&self) -> bool {
        true
    }

    /// Why a target is out of range, if it is.
    fn refuse(&self, _target: f64) -> Option<&'static str> {
        None
    }

    /// The sign of the direction in which the loss of a row falls for ever, or 0.
    fn recession(&self, _target: f64) -> f64 {
        0.0
    }

    /// The curvature averaged over targets drawn from the model, where that differs from the curvature seen.
    fn expected_curvature(&self, _score: f64) -> Option<f64> {
        None
    }

    /// What full damping gives even a row that is fitted well.
    fn least_damped_curvature(&self) -> f64 {
        0.0
    }

    /// Raises the curvature of rows on a flat stretch. At `damping` 1, a row's quadratic model never predicts
    /// less than its least possible loss.
    fn damp(&self, _targets: &[f64], damping: f64, terms: &mut Derivatives) {
        for ((curvature, slope), value) in terms.curvature.iter_mut().zip(&terms.slope).zip(&terms.value) {
            let floor = if *value > 0.0 { damping * slope * (slope / (2.0 * value)) } else { 0.0 };
            *curvature = curvature.max(floor).max(damping * self.least_damped_curvature());
        }
    }
}

impl Family {
    pub fn name(&self) -> &'static str {
        self.loss().name()
    }

    pub fn mean_function(&self) -> MeanFunction {
        self.with(|loss| loss.mean_function())
    }

    /// If a single score gives the mean.
    pub fn link(&self) -> Option<Link> {
        if let MeanFunction::Link(link) = self.mean_function() { Some(link) } else { None }
    }

    /// For two classes, and for shares.
    pub fn probability_link(&self) -> Option<&'static dyn ProbabilityLink> {
        self.link()?.function().of_probability()
    }

    pub fn activation(&self) -> Option<Activation> {
        if let MeanFunction::Activation(activation) = self.mean_function() { Some(activation) } else { None }
    }

    /// The activation, if it was learned.
    pub fn curve(&self) -> Option<&Curve> {
        if let Self::Learned(learned) = self { Some(&learned.curve) } else { None }
    }

    /// The prediction for a single score.
    pub fn mean(&self, score: f64) -> f64 {
        match (self.mean_function(), self.curve()) {
            (_, Some(curve)) => curve.at(score).0,
            (MeanFunction::Link(link), _) => link.function().mean(score),
            (MeanFunction::Activation(activation), _) => activation.at(score).0,
            (MeanFunction::Softmax | MeanFunction::Cumulative(_), _) => score,
        }
    }

    /// Scores a row.
    pub fn outputs(&self) -> usize {
        self.with(|loss| loss.classes().filter(|_| loss.mean_function() == MeanFunction::Softmax)).unwrap_or(1)
    }

    pub fn classifies(&self) -> bool {
        self.with(|loss| loss.classes()).is_some()
    }

    /// Whether a row's mean says how much it varies, as for counts, shares and classes.
    pub fn has_known_variance(&self) -> bool {
        self.with(|loss| loss.dispersion()) == Dispersion::Known && !self.has_risk_sets()
    }

    /// Whether e^score is a mean, which an exposure can multiply. A relative hazard is none.
    pub fn takes_exposure(&self) -> bool {
        self.has_log_link() && !self.has_risk_sets()
    }

    /// Whether rows are compared within risk sets, so that the loss is no sum of a term for each.
    pub fn has_risk_sets(&self) -> bool {
        matches!(self, Self::Cox)
    }

    pub fn has_log_link(&self) -> bool {
        self.link() == Some(Link::Log)
    }

    pub fn concordance(&self) -> Option<f64> {
        self.with(|loss| loss.concordance())
    }

    pub fn quantile(&self) -> Option<f64> {
        if let Self::Quantile { quantile, .. } = *self { Some(quantile) } else { None }
    }

    pub fn theta(&self) -> Option<f64> {
        if let Self::NegativeBinomial { theta, .. } = *self { Some(theta) } else { None }
    }

    pub fn thresholds(&self) -> Option<&Thresholds> {
        Some(self.ordering()?.0)
    }

    /// For ordered classes: their thresholds, and the link that gives the chance of falling below each.
    pub fn ordering(&self) -> Option<(&Thresholds, Link)> {
        match self {
            Self::Ordinal { thresholds } => Some((thresholds, Link::Logit)),
            Self::Cumulative(Cumulative { thresholds, link }) => Some((thresholds, *link)),
            _ => None,
        }
    }

    /// The same loss of ordered classes, with other thresholds.
    pub fn with_thresholds(&self, thresholds: Thresholds) -> Self {
        match *self {
            Self::Cumulative(loss) => Self::Cumulative(Cumulative { thresholds, ..loss }),
            _ => Self::Ordinal { thresholds },
        }
    }

    /// The same with the best thresholds for classes of these weights, when every score is 0.
    pub fn with_class_weights(&self, weights: &[f64]) -> Option<Self> {
        Some(self.with_thresholds(Thresholds::of_weights(weights, self.ordering()?.1)?))
    }

    /// The parameters that the fit must estimate. Most losses have none.
    pub fn parameters(&self) -> Vec<f64> {
        self.with(|loss| loss.nuisance().map(NuisanceParameters::parameters)).unwrap_or_default()
    }

    /// Sets each row's derivatives in those.
    pub fn nuisance_rows(&self, targets: &[f64], scores: &[f64], rows: &mut Vec<NuisanceRow>) {
        rows.clear();
        self.with(|loss| loss.nuisance().map(|nuisance| nuisance.differentiate_parameters(targets, scores, rows)));
    }

    /// Whether the fit must estimate parameters of the loss itself.
    pub fn has_nuisance(&self) -> bool {
        self.with(|loss| loss.nuisance().is_some())
    }

    /// Whether minimising over the coefficients, with the loss as it stands, is all there is to a fit.
    pub fn is_fixed(&self) -> bool {
        self.quantile().is_none() && !self.has_nuisance()
    }

    pub fn terms(&self, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
        terms.resize(targets.len(), scores.len());
        if !targets.is_empty() {
            self.with(|loss| loss.fill(targets, scores, terms));
        }
    }
}

impl Derivatives {
    fn resize(&mut self, rows: usize, scores: usize) {
        self.value.resize(rows, 0.0);
        self.slope.resize(scores, 0.0);
        self.curvature.resize(scores, 0.0);
        self.coupling.resize(if scores > rows { scores } else { 0 }, 0.0);
    }

    /// Takes from each row's changes of score their mean under `coupling`, which leaves the part that matters.
    pub fn centre(&self, changes: &mut [f64]) {
        let rows = self.value.len();
        if self.coupling.is_empty() {
            return;
        }
        let mut means = vec![0.0; rows];
        for (changes, shares) in changes.chunks_exact(rows).zip(self.coupling.chunks_exact(rows)) {
            means.iter_mut().zip(changes).zip(shares).for_each(|((mean, change), share)| *mean += change * share);
        }
        for changes in changes.chunks_exact_mut(rows) {
            changes.iter_mut().zip(&means).for_each(|(change, mean)| *change -= mean);
        }
    }

    /// What turns centred changes of score into changes of slope.
    pub fn stiffness(&self) -> &[f64] {
        if self.coupling.is_empty() { &self.curvature } else { &self.coupling }
    }
}

/// A loss of one score, written once for vectors of any length.
trait Pointwise {
    /// Value, slope and curvature.
    fn lanes<S: Simd>(&self, target: S::f64s, score: S::f64s) -> [S::f64s; 3];
}

#[inline(always)]
fn fill_pointwise<S: Simd>(simd: S, loss: &impl Pointwise, targets: &[f64], scores: &[f64], terms: &mut Derivatives) {
    for start in (0..targets.len()).step_by(S::f64s::LEN) {
        let target = load_padded(simd, &targets[start..], 1.0);
        let score = load_padded(simd, &scores[start..], 0.0);
        let [value, slope, curvature] = loss.lanes::<S>(target, score);
        store::<S>(value, &mut terms.value[start..]);
        store::<S>(slope, &mut terms.slope[start..]);
        store::<S>(curvature, &mut terms.curvature[start..]);
    }
}
