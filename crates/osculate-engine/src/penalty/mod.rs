//! alpha ((1 - l1_ratio) / 2 |s w|^2 + l1_ratio |s w|_1), with a scale s for each feature. Solvers and certificates ask
//! it questions, and never see its fields. A feature of scale 0 is free, as an intercept is. With groups, a sum of
//! their lengths stands for the L1 norm.

mod dual;
mod groups;

use std::ops::Range;
use std::sync::Arc;

pub use dual::Residual;
use groups::Groups;
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use crate::design::Layout;

/// Coefficients that a sweep handles at once, so that its several uses of them hit the cache.
const PIECE: usize = 2048;

/// What is believed of a feature's coefficients before any data is seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prior {
    /// Nothing.
    Free,
    /// Their variance, where alpha is the dispersion over the total weight. At 0 they are held where they start.
    Variance(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Penalty {
    alpha: f64,
    l1_ratio: f64,
    layout: Layout,
    /// Empty when all are 1.
    scales: Arc<[f64]>,
    /// A ridge that does not shrink with alpha, for each feature, or empty. It holds dependent columns at zero,
    /// and is the multiplier of a ball constraint.
    fixed_ridge: Arc<[f64]>,
    groups: Option<Arc<Groups>>,
}

impl Penalty {
    pub fn new(layout: Layout, alpha: f64, l1_ratio: f64) -> Self {
        Self { alpha, l1_ratio, layout, scales: Arc::new([]), fixed_ridge: Arc::new([]), groups: None }
    }

    /// A ridge with a prior for each feature.
    pub fn of_priors(layout: Layout, alpha: f64, priors: impl Iterator<Item = Prior>) -> Self {
        let scale_and_ridge = |prior| match prior {
            Prior::Free => (0.0, 0.0),
            Prior::Variance(variance) if variance.is_normal() => (variance.sqrt().recip(), 0.0),
            Prior::Variance(_) => (0.0, f64::INFINITY),
        };
        let (scales, fixed_ridge): (Vec<f64>, Vec<f64>) = priors.take(layout.features).map(scale_and_ridge).unzip();
        Self::new(layout, alpha, 0.0).with_scales(scales).with_fixed_ridge(&fixed_ridge)
    }

    pub fn none(layout: Layout) -> Self {
        Self::new(layout, 0.0, 0.0)
    }

    pub fn with_alpha(&self, alpha: f64) -> Self {
        Self { alpha, ..self.clone() }
    }

    pub fn with_scales(self, scales: Vec<f64>) -> Self {
        Self { scales: scales.into(), ..self }
    }

    pub fn with_fixed_ridge(&self, fixed_ridge: &[f64]) -> Self {
        Self { fixed_ridge: fixed_ridge.into(), ..self.clone() }
    }

    /// The penalty of a stage on the way to this one. The way to none is by a ridge.
    pub fn stage(&self, alpha: f64) -> Self {
        Self { alpha, l1_ratio: if self.has_l1() { self.l1_ratio } else { 0.0 }, ..self.clone() }
    }

    /// All but the L1 term.
    pub fn smooth_part(&self) -> Self {
        Self { alpha: self.least_ridge(), l1_ratio: 0.0, ..self.clone() }
    }

    /// The same penalty on some of the features, which are in order.
    pub fn restricted(&self, columns: &[u32]) -> Self {
        let pick = |values: &[f64]| columns.iter().filter_map(|&column| values.get(column as usize).copied()).collect();

        let layout = Layout { features: columns.len(), ..self.layout };
        Self {
            layout,
            scales: pick(&self.scales),
            fixed_ridge: pick(&self.fixed_ridge),
            groups: self.groups.as_ref().map(|groups| groups.restricted(columns).into()),
            ..*self
        }
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Where it lies on its path.
    pub fn alpha(&self) -> f64 {
        self.alpha
    }

    /// Whether nothing but fixed ridges holds the coefficients back.
    pub fn is_zero(&self) -> bool {
        self.alpha == 0.0
    }

    pub fn has_l1(&self) -> bool {
        self.alpha > 0.0 && self.l1_ratio > 0.0
    }

    /// Whether there is an L1 term at any alpha above zero.
    pub fn selects(&self) -> bool {
        self.l1_ratio > 0.0
    }

    /// Whether a feature pays nothing at any alpha. The intercept is the one after the last.
    pub fn is_free(&self, feature: usize) -> bool {
        let is_anchored = self.fixed_ridge.get(feature).is_some_and(|&fixed| fixed > 0.0);
        feature >= self.layout.features || (self.scales.get(feature) == Some(&0.0) && !is_anchored)
    }

    /// Those features, in order and without the intercept.
    pub fn free_features(&self) -> Vec<u32> {
        (0..self.scales.len()).filter(|&feature| self.is_free(feature)).map(|feature| feature as u32).collect()
    }

    /// How many features have a ridge that does not shrink with alpha.
    pub fn anchored(&self) -> usize {
        self.fixed_ridge.iter().filter(|&&fixed| fixed > 0.0).count()
    }

    /// Whether each feature's coefficients sum to zero over the classes at the optimum.
    pub fn is_balanced(&self) -> bool {
        self.layout.outputs > 1 && !self.has_l1()
    }

    /// The size of a feature's coefficient that counts as 1 in the penalty's own norm, or 0 if that norm leaves it out.
    pub fn unit(&self, feature: usize) -> f64 {
        self.scales.get(feature).map_or(1.0, |&scale| if scale > 0.0 { scale.recip() } else { 0.0 })
    }

    /// A curvature that every direction of the weights has, in those units.
    pub fn least_ridge(&self) -> f64 {
        self.alpha * (1.0 - self.l1_ratio)
    }

    /// The weight of the L1 term, in those units.
    pub fn lasso(&self) -> f64 {
        self.alpha * self.l1_ratio
    }

    /// The ridge in those units, if there is one and nothing else.
    pub fn plain_ridge(&self) -> Option<f64> {
        let is_plain = self.fixed_ridge.is_empty() && !self.has_l1();
        Some(self.least_ridge()).filter(|&ridge| is_plain && ridge > 0.0)
    }

    /// The ridge and L1 weights that a feature pays alone, which give its proximal map. The intercept has none. A
    /// group's L1 term is the length of its coefficients, each times its weight.
    #[inline]
    pub fn weights_of(&self, feature: usize) -> (f64, f64) {
        if feature >= self.layout.features {
            return (0.0, 0.0);
        }
        let scale = self.scales.get(feature).unwrap_or(&1.0);
        let fixed = self.fixed_ridge.get(feature).unwrap_or(&0.0);
        (
            self.least_ridge() * scale * scale + fixed,
            self.alpha * self.l1_ratio * scale * self.groups.as_ref().map_or(1.0, |groups| groups.roots[feature]),
        )
    }

    /// Splits a stretch of coefficients into runs, counted from its start, that share their weights.
    #[inline]
    fn runs(&self, stretch: Range<usize>) -> impl Iterator<Item = (Range<usize>, f64, f64)> + '_ {
        let uniform = self.scales.is_empty() && self.fixed_ridge.is_empty();
        let outputs = self.layout.outputs;
        let end = stretch.end.min(self.layout.weights());
        let length = if uniform { end.max(1) } else { outputs };
        (stretch.start..end).step_by(length).zip(stretch.start / outputs..).map(move |(start, feature)| {
            let (ridge, lasso) = self.weights_of(feature);
            (start - stretch.start..end.min(start + length) - stretch.start, ridge, lasso)
        })
    }

    /// Adds the diagonal of the smooth part's Hessian.
    pub fn add_diagonal(&self, work: &Work<'_>, diagonal: &mut [f64]) {
        work.map_stretches(diagonal, self.layout.outputs, |stretch, diagonal| {
            self.runs(stretch).for_each(|(run, ridge, _)| diagonal[run].iter_mut().for_each(|sum| *sum += ridge));
        });
    }

    /// Adds `sign` times the smooth part's gradient at `coefficients` to `sums`, and returns the whole penalty's value.
    pub fn add_gradient(&self, work: &Work<'_>, sign: f64, coefficients: &[f64], sums: &mut [f64]) -> f64 {
        let groups = self.groups.iter().filter(|_| self.has_l1()).flat_map(|groups| groups.all());
        let in_use = groups.filter(|group| self.coefficients_of(group).any(|index| coefficients[index] != 0.0));
        let of_groups: f64 = in_use.map(|group| self.length(group, |index, lasso| lasso * coefficients[index])).sum();
        let is_alone = f64::from(self.groups.is_none());
        of_groups
            + work.update(sums, self.layout.outputs, |stretch, sums| {
                let coefficients = &coefficients[stretch.clone()];
                let mut value = 0.0;
                // A coefficient of infinite ridge never moves, and so pays nothing.
                for (run, ridge, lasso) in self.runs(stretch).filter(|run| run.1.is_finite()) {
                    let lasso = is_alone * lasso;
                    let sums = &mut sums[run.clone()];
                    let coefficients = &coefficients[run];
                    if let ([sum], [coefficient]) = (&mut *sums, coefficients) {
                        *sum += sign * ridge * coefficient;
                        value += 0.5 * ridge * coefficient * coefficient + lasso * coefficient.abs();
                        continue;
                    }
                    for (sums, coefficients) in sums.chunks_mut(PIECE).zip(coefficients.chunks(PIECE)) {
                        add_scaled(sums, sign * ridge, coefficients);
                        if ridge > 0.0 {
                            value += 0.5 * ridge * dot(coefficients, coefficients);
                        }
                        if lasso > 0.0 {
                            value += lasso * coefficients.iter().map(|coefficient| coefficient.abs()).sum::<f64>();
                        }
                    }
                }
                value
            })
    }
}

/// The proximal map of `threshold` |x|.
#[inline]
pub fn shrink(value: f64, threshold: f64) -> f64 {
    if value.abs() > threshold { value - threshold.copysign(value) } else { 0.0 }
}

/// The slope of smooth part + `lasso` |x| that is least in size, which is zero at the optimum.
#[inline]
pub fn least_slope(coefficient: f64, slope: f64, lasso: f64) -> f64 {
    if coefficient == 0.0 { shrink(slope, lasso) } else { slope + lasso.copysign(coefficient) }
}
