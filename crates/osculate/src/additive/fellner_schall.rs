//! Chooses the prior variances by restricted likelihood, on the quadratic model of the loss.
//!
//! The update is that of Wood and Fasiolo, "A generalized Fellner-Schall method for smoothing parameter optimization",
//! in the form that MacKay gave it for variances: each is multiplied by the signal that its coefficients show, over
//! the degrees of freedom that they use.

use std::collections::BTreeMap;
use std::ops::Range;

use osculate_numerics::work::Work;

use super::hyperprior::{Evidence, Hyperprior};
use super::marginal::Kind;
use super::quadratic::{CoefficientEvidence, MOST_SIGNAL_TO_NOISE, QuadraticModel};
use super::smooth_term::{Role, SmoothTerm, Variance};
use crate::Result;

/// Variances are measured by the degrees of freedom that they would give if the data were faint. They start at the
/// first of these, and never fall below the second, from where they can still come back.
pub(super) const FIRST_SIGNAL_TO_NOISE: f64 = 3.0;
const LEAST_SIGNAL_TO_NOISE: f64 = 1e-3;
/// The same for what the components of one kind share, and its most. Sharing is for effects that are each too faint
/// to be proved, and more would only make idle columns wiggle.
const FIRST_SHARED: f64 = 0.3;
const MOST_SHARED: f64 = 3.0;
/// A variance component that is falling and has fewer degrees of freedom than this is on its way to nothing.
const VANISHING: f64 = 0.05;
/// A variance component is noise, and vanishes, if its effect is below this much for each degree of freedom, up to the
/// second.
const NOISE: f64 = 1.0;
const DIFFUSE: f64 = 10.0;
/// An update that goes the way of the last is lengthened by this factor, up to the second.
const STEP_EXPANSION: f64 = 1.5;
const MOST_STEP_EXPANSION: f64 = 6.0;
/// No update changes a variance by more than this factor.
const MOST_CHANGE: f64 = 100.0;
/// Updates on one quadratic model, unless they gain less log-likelihood than this for each smooth.
const MOST_UPDATES: usize = 5;
const SETTLED: f64 = 0.005;

/// The logarithm of the factor by which some evidence would change a variance.
fn change(Evidence { signal, edf, .. }: Evidence) -> f64 {
    if edf > 0.0 { (signal / edf).clamp(MOST_CHANGE.recip(), MOST_CHANGE).ln() } else { 0.0 }
}

fn is_vanishing(evidence: Evidence) -> bool {
    change(evidence) < 0.0 && evidence.edf < VANISHING
}

/// A signal-to-noise ratio that is being tuned.
struct Ratio {
    value: f64,
    least: f64,
    most: f64,
    /// The signed length of its last update.
    expansion: f64,
}

impl Ratio {
    fn new(value: f64, most: f64) -> Self {
        Self { value, least: 0.0, most, expansion: 0.0 }
    }

    /// Returns the log-likelihood that the update promises.
    fn update(&mut self, evidence: Evidence) -> f64 {
        let change = change(evidence);
        // Only a variance that the data says little about creeps: the others arrive in a step or two.
        let expansion = if self.expansion * change > 0.0 { STEP_EXPANSION * self.expansion.abs() } else { 1.0 };
        self.expansion = expansion.min(MOST_STEP_EXPANSION).copysign(change);
        let step = (change * self.expansion.abs()).clamp(-MOST_CHANGE.ln(), MOST_CHANGE.ln());
        let before = self.value;
        self.value = (before * step.exp()).min(self.most).max(LEAST_SIGNAL_TO_NOISE).max(self.least);
        let has_room = self.value != before && (before > 2.0 * LEAST_SIGNAL_TO_NOISE || change > 0.0);
        if has_room { 0.5 * (evidence.signal - evidence.edf) * change.clamp(-1.0, 1.0) } else { 0.0 }
    }
}

/// A variance component of one of the block's smooths.
struct Component {
    smooth: usize,
    index: usize,
    span: Range<usize>,
    /// The variance at which its signal-to-noise ratio is 1.
    unit: f64,
    own: Ratio,
    kind: Option<Kind>,
}

/// The variances of one block.
pub(super) struct Tuner<'t, 'a> {
    model: &'t QuadraticModel<'a>,
    smooths: &'t mut [SmoothTerm],
    hyperprior: Hyperprior,
    components: Vec<Component>,
    shared: BTreeMap<Kind, Ratio>,
}

/// What the data says at the present variances, with the hyperprior's charges.
struct Findings {
    /// For each component's own variance, and whether its effect is no more than noise would give.
    own: Vec<(Evidence, bool)>,
    shared: BTreeMap<Kind, Evidence>,
}

impl<'t, 'a> Tuner<'t, 'a> {
    pub fn new(model: &'t QuadraticModel<'a>, smooths: &'t mut [SmoothTerm], hyperprior: Hyperprior) -> Self {
        let mut components = Vec::new();
        let mut shares = BTreeMap::<Kind, Vec<f64>>::new();
        for (at, span) in model.spans(smooths) {
            let smooth = &mut smooths[at];
            let units = model.units(smooth, &span);
            if smooth.variances.is_empty() {
                let first = |unit: &f64| Variance { own: FIRST_SIGNAL_TO_NOISE * unit, shared: 0.0 };
                smooth.variances = units.iter().map(first).collect();
                let sharing = smooth.variances.iter_mut().zip(&units).take(smooth.kinds.len());
                sharing.for_each(|(variance, unit)| variance.shared = FIRST_SHARED * unit);
            }
            for (index, (&unit, variance)) in units.iter().zip(&smooth.variances).enumerate() {
                if smooth.role != Role::Plain && smooth.sp.is_none() && unit > 0.0 {
                    let most = hyperprior.trusted(variance.total() / unit).min(MOST_SIGNAL_TO_NOISE);
                    let least = (hyperprior.least(smooth, index) / unit).min(most);
                    let own = Ratio { least, ..Ratio::new(variance.own / unit, most) };
                    let kind = smooth.kinds.get(index).copied();
                    kind.into_iter().for_each(|kind| shares.entry(kind).or_default().push(variance.shared / unit));
                    components.push(Component { smooth: at, index, span: span.clone(), unit, own, kind });
                }
            }
        }
        let of_kind = |(kind, ratios): (Kind, Vec<f64>)| {
            let most = if ratios.len() > 1 { MOST_SHARED } else { 0.0 };
            (kind, Ratio::new((ratios.iter().sum::<f64>() / ratios.len() as f64).min(most), most))
        };
        let shared = shares.into_iter().map(of_kind).collect();
        Self { model, smooths, hyperprior, components, shared }
    }

    /// Updates the variances, and notes the degrees of freedom of each smooth. Returns the gain in log-likelihood that
    /// the first update promised.
    pub fn tune(mut self, work: &Work<'_>, edfs: &mut [f64]) -> Result<f64> {
        let mut first_gain = None;
        for _ in 0..MOST_UPDATES {
            let Findings { own, shared } = self.findings(work, edfs)?;
            let of_own =
                self.components.iter_mut().map(|component| &mut component.own).zip(own.iter().map(|own| own.0));
            let of_shared = self.shared.values_mut().zip(shared.into_values());
            let gain: f64 = of_own.chain(of_shared).map(|(ratio, evidence)| ratio.update(evidence)).sum();
            self.store();
            first_gain.get_or_insert(gain);
            if gain < SETTLED * self.model.block.lookups.len() as f64 {
                break;
            }
        }
        Ok(first_gain.unwrap_or(0.0))
    }

    /// Sends the variances that are vanishing, or only hold noise, to next to nothing.
    pub fn prune(mut self, work: &Work<'_>, edfs: &mut [f64]) -> Result<()> {
        let Findings { own, shared } = self.findings(work, edfs)?;
        for (component, (evidence, is_noise)) in self.components.iter_mut().zip(own) {
            if is_noise || is_vanishing(evidence) {
                component.own.value = LEAST_SIGNAL_TO_NOISE.powi(2).max(component.own.least);
            }
        }
        let vanishing = self
            .shared
            .values_mut()
            .zip(shared.into_values())
            .filter(|pair| pair.0.most == 0.0 || is_vanishing(pair.1));
        vanishing.for_each(|(ratio, _)| ratio.value = 0.0);
        self.store();
        self.findings(work, edfs).map(drop)
    }

    fn store(&mut self) {
        for Component { smooth, index, unit, own, kind, .. } in &self.components {
            let shared = kind.map_or(0.0, |kind| self.shared[&kind].value);
            self.smooths[*smooth].variances[*index] = Variance { own: own.value * unit, shared: shared * unit };
        }
    }

    fn findings(&self, work: &Work<'_>, edfs: &mut [f64]) -> Result<Findings> {
        let priors = self.model.priors(self.smooths);
        let coefficients = self.model.evidence(work, &priors)?;
        for (at, span) in self.model.spans(self.smooths) {
            edfs[at] = coefficients.edf[span].iter().sum();
        }
        let mut findings = Findings { own: Vec::new(), shared: BTreeMap::new() };
        for component in &self.components {
            let smooth = &self.smooths[component.smooth];
            let variance = smooth.variances[component.index];
            let (evidence, effect) = self.evidence(component, &priors, &coefficients);
            let own_share = variance.own / variance.total().max(f64::MIN_POSITIVE);
            let charged = self.hyperprior.charged(smooth, evidence, variance.total() / component.unit);
            let is_noise = smooth.role == Role::Smooth && effect < NOISE * evidence.edf.min(DIFFUSE);
            findings.own.push((charged.times(own_share), is_noise));
            if let Some(kind) = component.kind {
                *findings.shared.entry(kind).or_default() += evidence.times(1.0 - own_share);
            }
        }

        Ok(findings)
    }

    /// A component's part of what is known of its coefficients, and of their effect.
    fn evidence(&self, component: &Component, priors: &[f64], coefficients: &CoefficientEvidence) -> (Evidence, f64) {
        let smooth = &self.smooths[component.smooth];
        let variance = smooth.variances[component.index].total();
        let scores = (self.model.right_sides.len() - 1).max(1) as f64;
        let mut evidence = Evidence::default();
        let mut effect = 0.0;
        for (shape, at) in smooth.components[component.index].iter().zip(component.span.clone()) {
            if priors[at] > 0.0 {
                let edf = coefficients.edf[at];
                let share = variance * shape / (priors[at] * self.model.alpha);
                evidence += Evidence { signal: coefficients.signal[at], edf, squares: edf * edf / scores }.times(share);
                effect += share * coefficients.effect[at];
            }
        }
        (evidence, effect)
    }
}
