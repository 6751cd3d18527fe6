//! alpha ((1 - l1_ratio) / 2 (|s w|^2 + w' M w) + l1_ratio |s w|_1), with a scale s for each feature and a positive
//! semidefinite matrix M. Solvers and certificates ask it questions, and never see its fields.

mod dual;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use dual::Residual;

use crate::design::Layout;
use crate::simd::vector::{add_scaled, dot};
use crate::work::Work;

/// Coefficients that a sweep handles at once, so that its several uses of them hit the cache.
const PIECE: usize = 2048;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Penalty {
    alpha: f64,
    l1_ratio: f64,
    layout: Layout,
    /// Empty when all are 1.
    scales: Arc<[f64]>,
    /// A ridge that does not shrink with alpha, for each feature, or empty. It holds dependent columns at zero,
    /// and is the multiplier of a ball constraint.
    anchors: Arc<[f64]>,
    /// The entries of M's lower triangle, as two features and a value. Each output pays it apart.
    matrix: Arc<[(usize, usize, f64)]>,
}

impl Penalty {
    pub fn new(layout: Layout, alpha: f64, l1_ratio: f64) -> Self {
        Self { alpha, l1_ratio, layout, scales: Arc::new([]), anchors: Arc::new([]), matrix: Arc::new([]) }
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

    pub fn with_anchors(&self, anchors: &[f64]) -> Self {
        Self { anchors: anchors.into(), ..self.clone() }
    }

    /// Adds `block` to M, for the features from `first` on.
    #[cfg_attr(not(test), expect(dead_code, reason = "no term has a matrix of its own yet"))]
    pub fn with_block(self, first: usize, block: &crate::linalg::Lower) -> Self {
        let places = (0..block.size).flat_map(|column| (column..block.size).map(move |row| (row, column)));
        let entries = places.map(|(row, column)| (first + row, first + column, block[(row, column)]));
        Self { matrix: self.matrix.iter().copied().chain(entries.filter(|entry| entry.2 != 0.0)).collect(), ..self }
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
        let place = |feature: usize| columns.binary_search(&(feature as u32)).ok();
        let matrix = self.matrix.iter().filter_map(|&(row, column, entry)| Some((place(row)?, place(column)?, entry)));
        let layout = Layout { features: columns.len(), ..self.layout };
        Self { layout, scales: pick(&self.scales), anchors: pick(&self.anchors), matrix: matrix.collect(), ..*self }
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Where it lies on its path.
    pub fn alpha(&self) -> f64 {
        self.alpha
    }

    /// Whether nothing but anchors holds the coefficients back.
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

    /// Whether each feature's coefficients sum to zero over the classes at the optimum.
    pub fn is_balanced(&self) -> bool {
        self.layout.outputs > 1 && !self.has_l1()
    }

    /// The size of a feature's coefficient that counts as 1 in the penalty's own norm.
    pub fn unit(&self, feature: usize) -> f64 {
        self.scales.get(feature).map_or(1.0, |scale| scale.recip())
    }

    /// A curvature that every direction of the weights has, in those units.
    pub fn least_ridge(&self) -> f64 {
        self.alpha * (1.0 - self.l1_ratio)
    }

    /// The ridge and L1 weights in those units, if they are all there is to it beside anchors.
    pub fn isotropic(&self) -> Option<(f64, f64)> {
        self.matrix.is_empty().then_some((self.least_ridge(), self.alpha * self.l1_ratio))
    }

    /// The ridge in those units, if there is one and nothing else.
    pub fn plain_ridge(&self) -> Option<f64> {
        let is_plain = self.anchors.is_empty() && self.matrix.is_empty() && !self.has_l1();
        Some(self.least_ridge()).filter(|&ridge| is_plain && ridge > 0.0)
    }

    /// The ridge and L1 weights that a feature pays alone, which give its proximal map. The intercept has none.
    #[inline]
    pub fn weights_of(&self, feature: usize) -> (f64, f64) {
        if feature >= self.layout.features {
            return (0.0, 0.0);
        }
        let (scale, anchor) = (self.scales.get(feature).unwrap_or(&1.0), self.anchors.get(feature).unwrap_or(&0.0));
        (self.least_ridge() * scale * scale + anchor, self.alpha * self.l1_ratio * scale)
    }

    /// Splits a stretch of coefficients into runs, counted from its start, that share their weights.
    #[inline]
    fn runs(&self, stretch: Range<usize>) -> impl Iterator<Item = (Range<usize>, f64, f64)> + '_ {
        let uniform = self.scales.is_empty() && self.anchors.is_empty();
        let (outputs, end) = (self.layout.outputs, stretch.end.min(self.layout.weights()));
        let length = if uniform { end.max(1) } else { outputs };
        (stretch.start..end).step_by(length).zip(stretch.start / outputs..).map(move |(start, feature)| {
            let (ridge, lasso) = self.weights_of(feature);
            (start - stretch.start..end.min(start + length) - stretch.start, ridge, lasso)
        })
    }

    /// The row, column and value of what M adds to the lower triangle of a Hessian of `outputs` outputs.
    fn couplings(&self, outputs: usize) -> impl Iterator<Item = (usize, usize, f64)> + '_ {
        self.matrix.iter().flat_map(move |&(row, column, entry)| {
            (0..outputs).map(move |at| (row * outputs + at, column * outputs + at, self.least_ridge() * entry))
        })
    }

    /// The same for the whole smooth part. An entry may come in several parts.
    pub fn hessian_entries(&self, outputs: usize) -> impl Iterator<Item = (usize, usize, f64)> + '_ {
        let own = move |index: usize| (index, index, self.weights_of(index / outputs).0);
        (0..self.layout.features * outputs).map(own).chain(self.couplings(outputs))
    }

    /// Adds the diagonal of the smooth part's Hessian.
    pub fn add_diagonal(&self, work: &Work<'_>, diagonal: &mut [f64]) {
        work.map_stretches(diagonal, self.layout.outputs, |stretch, diagonal| {
            self.runs(stretch).for_each(|(run, ridge, _)| diagonal[run].iter_mut().for_each(|sum| *sum += ridge));
        });
        let on_diagonal = self.couplings(self.layout.outputs).filter(|entry| entry.0 == entry.1);
        on_diagonal.for_each(|(index, _, entry)| diagonal[index] += entry);
    }

    /// M's share of the value.
    fn coupled_value(&self, coefficients: &[f64]) -> f64 {
        let each = |(row, column, entry): (usize, usize, f64)| {
            entry * coefficients[row] * coefficients[column] * if row == column { 0.5 } else { 1.0 }
        };
        self.couplings(self.layout.outputs).map(each).sum()
    }

    /// Adds `sign` times the smooth part's gradient at `coefficients` to `sums`, and returns the whole penalty's value.
    pub fn add_gradient(&self, work: &Work<'_>, sign: f64, coefficients: &[f64], sums: &mut [f64]) -> f64 {
        for (row, column, entry) in self.couplings(self.layout.outputs) {
            sums[row] += sign * entry * coefficients[column];
            sums[column] += if row == column { 0.0 } else { sign * entry * coefficients[row] };
        }
        self.coupled_value(coefficients)
            + work.update(sums, self.layout.outputs, |stretch, sums| {
                let (coefficients, mut value) = (&coefficients[stretch.clone()], 0.0);
                for (run, ridge, lasso) in self.runs(stretch) {
                    let (sums, coefficients) = (&mut sums[run.clone()], &coefficients[run]);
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
pub(crate) fn shrink(value: f64, threshold: f64) -> f64 {
    if value.abs() > threshold { value - threshold.copysign(value) } else { 0.0 }
}

/// The slope of smooth part + `lasso` |x| that is least in size, which is zero at the optimum.
#[inline]
pub(crate) fn least_slope(coefficient: f64, slope: f64, lasso: f64) -> f64 {
    if coefficient == 0.0 { shrink(slope, lasso) } else { slope + lasso.copysign(coefficient) }
}
