//! Curvature as a matrix: a Gram matrix, or a block for each class.

use std::borrow::Cow;

use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::Real;
use serde::{Deserialize, Serialize};

use super::sink::Sink;
use super::{Merge, Pass, Sampling, Scored};
use crate::Result;
use crate::design::{Blocks, Features, Layout, Rows};
use crate::loss::Derivatives;

/// A row is scattered entry by entry if it has less than one in this many: each product then costs the square of this.
pub const SCATTER_COST: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GramForm {
    /// One matrix over all coefficients.
    Full,
    /// A matrix for each output.
    Blocks,
    /// The mean of those matrices.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Weighting {
    /// The Hessian.
    Observed,
    /// The Fisher information.
    Expected,
    /// Outer products of the rows' gradients: the middle of the sandwich.
    Gradients,
}

/// Sums over rows of outer products of (x - center, 1).
#[derive(Clone, Serialize, Deserialize)]
pub struct Gram<'a> {
    pub at: Scored<'a>,
    pub form: GramForm,
    pub weighting: Weighting,
    /// The shape of the result, which has only the `columns` asked for.
    pub layout: Layout,
    pub columns: Option<Cow<'a, [u32]>>,
    /// For each dense feature.
    pub center: Cow<'a, [f64]>,
    pub single_precision: bool,
    pub sampling: Option<Sampling>,
    /// Mixes each batch of rows by a randomised Hadamard transform, and keeps this share of them.
    pub hadamard: Option<(u64, f64)>,
    /// Applied to each (x, 1) first.
    pub whitening: Option<Cow<'a, Whitening>>,
}

/// A triangular change of features, at the precision of the pass.
#[derive(Clone, Serialize, Deserialize)]
pub enum Whitening {
    Single(Lower<f32>),
    Double(Lower),
}

impl Merge for Lower {
    fn merge(&mut self, other: Self) {
        self.add(&other);
    }
}

impl Gram<'_> {
    pub(super) fn size(&self) -> usize {
        if matches!(self.form, GramForm::Blocks | GramForm::Shared) { self.layout.columns() } else { self.layout.len() }
    }

    fn count(&self) -> usize {
        if self.form == GramForm::Blocks { self.layout.outputs } else { 1 }
    }

    pub(super) fn batch_rows(&self) -> usize {
        // A matrix that is out of cache needs more rows to repay its traffic.
        if self.hadamard.is_some() || (self.size() > 1500 && self.count() == 1) { 1024 } else { 256 }
    }

    fn accumulate<T: Real>(&self, blocks: &mut Blocks<'_>, whitening: Option<&Lower<T>>) -> Result<Vec<Lower>> {
        let mut sinks: Vec<Sink<'_, T>> = (0..self.count()).map(|_| Sink::new(self, whitening)).collect();
        self.for_each(blocks, |block, features, center, terms, chances| {
            self.add_block(&mut sinks, block, features, center, terms, chances);
        })?;
        Ok(sinks.into_iter().map(Sink::finish).collect())
    }

    /// Visits each block with the features asked for, their centre, terms whose curvature is weighted, and the
    /// chances of any sampling.
    pub(super) fn for_each(
        &self,
        blocks: &mut Blocks<'_>,
        mut visit: impl FnMut(&Rows<'_>, &Features<'_>, &[f64], &Derivatives, &[f64]),
    ) -> Result<()> {
        let mut places = Vec::new();
        let mut center = self.center.to_vec();
        if let Some(columns) = &self.columns {
            places = super::gather::places(columns, self.at.coefficients.len() / self.layout.outputs);
            center = columns.iter().filter_map(|&column| self.center.get(column as usize).copied()).collect();
        }
        let mut scratch = Vec::new();
        let mut chances = Vec::new();
        let part = blocks.part;
        self.at.for_each(blocks, |block, scores, terms| {
            self.reweigh(scores, terms);
            block.weigh(&mut terms.curvature);
            if let Some(sampling) = &self.sampling {
                sampling.chances(block, &self.center, &terms.curvature, &mut scratch, &mut chances);
            }
            let selected = self.columns.as_ref().map(|columns| block.features.select(columns, &places));
            let features = selected.as_ref().unwrap_or(&block.features);
            visit(block, features, &center, terms, &chances);
            part.check()
        })
    }

    /// What sampling multiplies a row by, in a matrix to which all its outputs go together.
    pub(super) fn draw(&self, block: &Rows<'_>, row: usize, chances: &[f64]) -> f64 {
        let chance = || chances[row..].iter().step_by(block.len()).sum();
        self.sampling.as_ref().map_or(1.0, |sampling| sampling.draw(block.first + row as u64, 0, chance()))
    }

    fn reweigh(&self, scores: &[f64], terms: &mut Derivatives) {
        if self.weighting == Weighting::Expected {
            self.at.family.with(|loss| {
                for (curvature, &score) in terms.curvature.iter_mut().zip(scores) {
                    *curvature = loss.expected_curvature(score).unwrap_or(*curvature);
                }
            });
        }
    }

    fn add_block<T: Real>(
        &self,
        sinks: &mut [Sink<'_, T>],
        block: &Rows<'_>,
        features: &Features<'_>,
        center: &[f64],
        terms: &Derivatives,
        chances: &[f64],
    ) {
        let rows = block.len();
        let outputs = self.layout.outputs;
        let short = features.sparse.is_some()
            && self.hadamard.is_none()
            && SCATTER_COST * (features.entries() as f64) < (rows * self.layout.columns()) as f64;
        let mut entries = Vec::new();
        let mut spread = Vec::new();
        let mut factors = Vec::new();
        for row in (0..rows).filter(|&row| block.weights[row] > 0.0) {
            entries.clear();
            let mut add = |sink: usize, weight: f64, factors: &[f64]| {
                if weight > 0.0 && short {
                    if entries.is_empty() {
                        features.row(row).for_each(|(column, value)| {
                            entries.push((column, value - center.get(column).unwrap_or(&0.0)));
                        });
                        entries.extend(self.layout.intercept.then_some((self.layout.features, 1.0)));
                    }
                    sinks[sink].scatter(&entries, weight, factors, &mut spread);
                } else if weight > 0.0 {
                    sinks[sink].push(features, center, row, weight.sqrt(), factors);
                }
            };
            let draw = |output: usize, chance: &dyn Fn() -> f64| {
                self.sampling.as_ref().map_or(1.0, |sampling| sampling.draw(block.first + row as u64, output, chance()))
            };
            let of_row = |values: &[f64], output: usize| values[output * rows + row];
            factors.clear();
            if self.weighting == Weighting::Gradients {
                factors.extend((0..outputs).map(|output| of_row(&terms.slope, output)));
                add(0, block.weights[row].powi(2), &factors);
            } else if outputs == 1 || self.form == GramForm::Blocks {
                for output in 0..outputs {
                    add(output, of_row(&terms.curvature, output) * draw(output, &|| of_row(chances, output)), &[]);
                }
            } else {
                let weight = block.weights[row] * self.draw(block, row, chances);
                if weight == 0.0 {
                    continue;
                }
                if self.form == GramForm::Shared {
                    let curvature: f64 = (0..outputs).map(|output| of_row(&terms.curvature, output)).sum();
                    add(0, weight / block.weights[row] * curvature / outputs as f64, &[]);
                    continue;
                }
                factors.extend((0..outputs).map(|output| of_row(&terms.coupling, output)));
                add(0, weight, &factors);
            }
        }
    }
}

/// Turns sums of (p p') ⊗ (x x') into sums of (diag(p) - p p') ⊗ (x x'). As p sums to one, each diagonal entry is
/// the sum of the others in its row, and no digits cancel.
fn couple(matrix: &mut Lower, outputs: usize) {
    for first in (0..matrix.size).step_by(outputs) {
        for top in (first..matrix.size).step_by(outputs) {
            for output in 0..outputs {
                let others = (0..outputs).filter(|&other| other != output);
                matrix[(top + output, first + output)] =
                    -others.map(|other| matrix.mirrored(top + output, first + other)).sum::<f64>();
            }
        }
    }
    matrix.values.iter_mut().for_each(|value| *value = -*value);
}

impl Pass for Gram<'_> {
    const NAME: &'static str = "gram";
    type Total = Vec<Lower>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Vec<Lower>> {
        let mut matrices = match self.whitening.as_deref() {
            Some(Whitening::Single(matrix)) => self.accumulate(blocks, Some(matrix))?,
            Some(Whitening::Double(matrix)) => self.accumulate(blocks, Some(matrix))?,
            None if self.single_precision => self.accumulate::<f32>(blocks, None)?,
            None => self.accumulate::<f64>(blocks, None)?,
        };
        if self.form == GramForm::Full && self.layout.outputs > 1 && self.weighting != Weighting::Gradients {
            couple(&mut matrices[0], self.layout.outputs);
        }
        Ok(matrices)
    }

    fn effort(&self) -> f64 {
        1.0 + self.size() as f64 / 16.0
    }

    fn bytes(&self) -> usize {
        let precision = if self.single_precision { 4 } else { 8 };
        self.count() * self.size() * ((8 + precision) * self.size() + 2 * precision * self.batch_rows())
    }
}
