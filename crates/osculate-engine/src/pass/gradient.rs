//! The fused passes: Xv, the loss, then X'u, a block at a time.

use std::borrow::Cow;
use std::sync::Arc;

use osculate_numerics::simd::vector::{add_scaled, dot, sum};
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use super::{Largest, Merge, Pass, merge_fields};
use crate::Result;
use crate::design::{Accumulator, Blocks, Multiplier, Rows};
use crate::loss::{Derivatives, Family};
use crate::risk::{Baseline, Centres};

/// A loss at some coefficients.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scored<'a> {
    pub family: Family,
    pub coefficients: Cow<'a, [f64]>,
    pub damping: f64,
    /// For a loss with risk sets, that of these coefficients.
    pub baseline: Option<Arc<Baseline>>,
}

impl<'a> Scored<'a> {
    /// For a loss that is a sum over rows.
    pub fn new(family: Family, coefficients: impl Into<Cow<'a, [f64]>>) -> Self {
        Self { family, coefficients: coefficients.into(), damping: 0.0, baseline: None }
    }

    /// How many ways there are for a row to leave the risk sets.
    pub(super) fn exits(&self) -> usize {
        self.baseline.as_ref().map_or(0, |baseline| baseline.log_hazards.len())
    }
    /// Visits each block with its scores and its terms, which are not yet weighted.
    pub fn for_each(
        &self,
        blocks: &mut Blocks<'_>,
        mut visit: impl FnMut(&Rows<'_>, &mut Vec<f64>, &mut Derivatives) -> Result<()>,
    ) -> Result<()> {
        let mut scores = Vec::new();
        let mut terms = Derivatives::default();
        let mut multiplier = Multiplier::new(&self.coefficients, self.family.outputs());
        blocks.for_each(self.family.outputs(), |block| {
            multiplier.multiply(&block.features, &mut scores);
            block.complete(&mut scores);
            self.baseline.iter().for_each(|baseline| baseline.add_to(block, &mut scores));
            self.family.terms(&block.targets, &scores, &mut terms);
            self.baseline.iter().for_each(|baseline| baseline.share_loss(block, &scores, &mut terms.value));
            if self.damping > 0.0 {
                self.family.with(|loss| loss.damp(&block.targets, self.damping, &mut terms));
            }
            visit(block, &mut scores, &mut terms)
        })
    }

    /// The same where only the curvature is read. That of least squares needs no scores.
    fn for_each_curvature(
        &self,
        blocks: &mut Blocks<'_>,
        mut visit: impl FnMut(&Rows<'_>, &mut Vec<f64>, &mut Derivatives) -> Result<()>,
    ) -> Result<()> {
        if self.family != Family::Squared {
            return self.for_each(blocks, visit);
        }
        let mut scores = Vec::new();
        let mut terms = Derivatives::default();
        blocks.for_each(1, |block| {
            scores.resize(block.len(), 0.0);
            self.family.terms(&block.targets, &block.targets, &mut terms);
            visit(block, &mut scores, &mut terms)
        })
    }
}

/// A wide model's totals take as long to add as a sparse pass takes to make them.
fn add_long(work: &Work<'_>, total: &mut [f64], more: &[f64]) {
    work.map_stretches(total, 1, |stretch, total| add_scaled(total, 1.0, &more[stretch]));
}

/// The weighted loss, with its gradient unless `value_only`.
#[derive(Serialize, Deserialize)]
pub struct Gradient<'a> {
    pub at: Scored<'a>,
    pub value_only: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct GradientSums {
    pub weight: f64,
    pub value: f64,
    pub squared_slopes: f64,
    /// For each output.
    pub curvature: Vec<f64>,
    pub gradient: Vec<f64>,
}
merge_fields!(GradientSums: weight, value, squared_slopes, curvature, gradient);

impl GradientSums {
    pub(super) fn zeros(at: &Scored<'_>, value_only: bool) -> Self {
        let gradient = vec![0.0; if value_only { 0 } else { at.coefficients.len() }];
        Self { gradient, curvature: vec![0.0; at.family.outputs()], ..Self::default() }
    }

    /// All but the gradient, for which it leaves the weighted slopes in `slopes`.
    pub(super) fn add_block(&mut self, block: &Rows<'_>, terms: &Derivatives, slopes: &mut [f64]) {
        self.weight += sum(&block.weights);
        self.value += dot(&terms.value, &block.weights);
        for (total, curvature) in self.curvature.iter_mut().zip(terms.curvature.chunks_exact(block.len())) {
            *total += dot(curvature, &block.weights);
        }
        slopes.copy_from_slice(&terms.slope);
        block.weigh(slopes);
        self.squared_slopes += dot(slopes, &terms.slope);
    }
}

impl Pass for Gradient<'_> {
    const NAME: &'static str = "gradient";
    type Total = GradientSums;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<GradientSums> {
        let mut sums = GradientSums::zeros(&self.at, self.value_only);
        let mut gradient = std::mem::take(&mut sums.gradient);
        let mut accumulator = Accumulator::new(&mut gradient, self.at.family.outputs());
        self.at.for_each(blocks, |block, slopes, terms| {
            sums.add_block(block, terms, slopes);
            if !self.value_only {
                accumulator.add(&block.features, slopes);
            }
            Ok(())
        })?;
        accumulator.finish();
        Ok(GradientSums { gradient, ..sums })
    }

    fn join(work: &Work<'_>, total: &mut GradientSums, mut more: GradientSums) {
        add_long(work, &mut total.gradient, &std::mem::take(&mut more.gradient));
        total.merge(more);
    }

    fn effort(&self) -> f64 {
        self.at.family.outputs() as f64
    }

    fn bytes(&self) -> usize {
        8 * self.at.coefficients.len()
    }
}

#[derive(Serialize, Deserialize)]
pub struct HessianProduct<'a> {
    pub at: Scored<'a>,
    pub direction: Cow<'a, [f64]>,
    /// For a loss with risk sets, those of the direction's changes once they are cut.
    pub centres: Option<Centres>,
}

impl HessianProduct<'_> {
    /// The product, with changes of score cut to `limit`. It shows `inspect` each block's centred changes of score and
    /// the weighted changes of slope.
    pub fn run_with(
        &self,
        blocks: &mut Blocks<'_>,
        limit: f64,
        mut inspect: impl FnMut(&[f64], &[f64]),
    ) -> Result<Vec<f64>> {
        let outputs = self.at.family.outputs();
        let mut product = vec![0.0; self.direction.len()];
        let (mut changes, mut departures) = (Vec::new(), Vec::new());
        let mut multiplier = Multiplier::new(&self.direction, outputs);
        let mut accumulator = Accumulator::new(&mut product, outputs);
        self.at.for_each_curvature(blocks, |block, pulls, terms| {
            multiplier.multiply(&block.features, &mut changes);
            block.silence(&mut changes);
            terms.centre(&mut changes);
            if changes.iter().any(|change| change.abs() > limit) {
                changes.iter_mut().for_each(|change| *change = change.clamp(-limit, limit));
                terms.centre(&mut changes);
            }
            let departures = self
                .centres
                .as_ref()
                .map_or(&changes[..], |centres| centres.departures(block, 0, &changes, &mut departures));
            for ((pull, change), stiffness) in pulls.iter_mut().zip(departures).zip(terms.stiffness()) {
                *pull = change * stiffness;
            }
            block.weigh(pulls);
            inspect(&changes, pulls);
            accumulator.add(&block.features, pulls);
            Ok(())
        })?;
        accumulator.finish();
        Ok(product)
    }
}

impl Pass for HessianProduct<'_> {
    const NAME: &'static str = "hessian product";
    type Total = Vec<f64>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Vec<f64>> {
        self.run_with(blocks, f64::INFINITY, |_, _| ())
    }

    fn effort(&self) -> f64 {
        self.at.family.outputs() as f64
    }

    fn bytes(&self) -> usize {
        8 * self.direction.len()
    }
}

/// Curvature-weighted sums of each feature, and of its squares about `center`.
#[derive(Serialize, Deserialize)]
pub struct Diagonal<'a> {
    pub at: Scored<'a>,
    pub center: Cow<'a, [f64]>,
}

impl Pass for Diagonal<'_> {
    const NAME: &'static str = "diagonal";
    type Total = (Vec<f64>, Vec<f64>);

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Self::Total> {
        let (outputs, length) = (self.at.family.outputs(), self.at.coefficients.len());
        let mut sums = vec![0.0; length];
        let mut squares = vec![0.0; length];
        let mut scratch = Vec::new();
        let mut indicators = true;
        self.at.for_each(blocks, |block, _, terms| {
            block.weigh(&mut terms.curvature);
            let features = &block.features;
            let only_ones =
                features.dense_width == 0 && features.sparse.as_ref().is_none_or(|part| part.values.is_none());
            if indicators && !only_ones {
                indicators = false;
                squares.copy_from_slice(&sums);
            }
            features.add_transposed(&terms.curvature, outputs, &mut sums);
            if !indicators {
                let squared = features.centred(&self.center, true, &mut scratch);
                squared.add_transposed(&terms.curvature, outputs, &mut squares);
            }
            Ok(())
        })?;
        if indicators {
            squares.copy_from_slice(&sums);
        }
        Ok((sums, squares))
    }

    fn join(work: &Work<'_>, total: &mut Self::Total, more: Self::Total) {
        add_long(work, &mut total.0, &more.0);
        add_long(work, &mut total.1, &more.1);
    }

    fn effort(&self) -> f64 {
        2.0 * self.at.family.outputs() as f64
    }

    fn bytes(&self) -> usize {
        16 * self.at.coefficients.len()
    }
}

/// Sums that need no features.
#[derive(Serialize, Deserialize)]
pub struct Targets {
    pub family: Family,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TargetSums {
    /// Rows that have weight.
    pub rows: usize,
    pub entries: usize,
    pub weight: f64,
    pub saturated: f64,
    pub offsets: f64,
    pub largest_offset: Largest,
    pub longest_row: Largest,
    /// The weighted sum of the targets, or the weight of each class of a softmax.
    pub targets: Vec<f64>,
}
merge_fields!(TargetSums: rows, entries, weight, saturated, offsets, largest_offset, longest_row, targets);

impl Pass for Targets {
    const NAME: &'static str = "targets";
    type Total = TargetSums;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<TargetSums> {
        let mut sums = TargetSums { targets: vec![0.0; self.family.outputs()], ..Default::default() };
        blocks.for_each(1, |block| {
            sums.rows += block.weights.iter().filter(|&&weight| weight > 0.0).count();
            sums.entries += block.features.entries();
            sums.weight += sum(&block.weights);
            let offsets = block.offsets.chunks_exact(block.offsets_a_row().max(1)).zip(block.weights.iter());
            for (offsets, weight) in offsets.filter(|pair| *pair.1 > 0.0) {
                sums.offsets += offsets[0] * weight;
                offsets.iter().for_each(|offset| sums.largest_offset.raise(offset.abs()));
            }
            let lengths =
                block.features.sparse.iter().flat_map(|part| part.starts.windows(2).map(|ends| ends[1] - ends[0]));
            sums.longest_row.raise((block.features.dense_width + lengths.max().unwrap_or(0)) as f64);
            if sums.targets.len() > 1 {
                block
                    .targets
                    .iter()
                    .zip(block.weights.iter())
                    .for_each(|(&class, weight)| sums.targets[class as usize] += weight);
            } else {
                sums.targets[0] += dot(&block.targets, &block.weights);
                sums.saturated += self.family.with(|loss| loss.total_saturated(&block.targets, &block.weights));
            }
            Ok(())
        })?;
        Ok(sums)
    }

    fn effort(&self) -> f64 {
        0.0
    }
}
