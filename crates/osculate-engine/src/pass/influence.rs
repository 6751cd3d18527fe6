//! The middle of the sandwich: how each row, or each cluster of rows, pulls on the fit.

use std::borrow::Cow;
use std::sync::Arc;

use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::vector::{add_scaled, scale};
use serde::{Deserialize, Serialize};

use super::gather::Selection;
use super::{Joined, Pass, Scored, merge_fields};
use crate::Result;
use crate::design::{Blocks, Rows};
use crate::loss::Derivatives;
use crate::risk::Centres;

/// Pulls that are gathered before their outer products are added up.
const BATCH_ROWS: usize = 256;

/// A row's pull is the slope of its weighted loss along each of some steps.
#[derive(Clone, Serialize, Deserialize)]
pub struct Influence<'a> {
    pub at: Scored<'a>,
    /// The features that the steps move, unless they move all.
    pub columns: Option<Cow<'a, [u32]>>,
    /// As in `Reach`, for the Hessian of the weighted mean.
    pub steps: Cow<'a, [f64]>,
    /// For each parameter of the loss, what each step does to it.
    pub shape_steps: Vec<Vec<f64>>,
    pub count: usize,
    pub total_weight: f64,
    /// A pull is divided by this power of one less its row's leverage.
    pub correction: f64,
    /// For each feature that no step spans: the inverse of its diagonal entry of the Hessian. Empty if there are none.
    pub own_leverages: Cow<'a, [f64]>,
    /// If the rows are in clusters: which of their lists to go by, and how many it has.
    pub clusters: Option<(usize, usize)>,
    /// For a loss with risk sets, those of the steps.
    pub centres: Option<Arc<Centres>>,
}

#[derive(Serialize, Deserialize)]
pub struct InfluenceSums {
    /// The sum of the outer products of the pulls, if there are no clusters.
    pub products: Lower,
    /// The pull of each cluster in turn, and its weight.
    pub pulls: Vec<f64>,
    pub weights: Vec<f64>,
    /// With a correction: the sum of the outer products of the directions that one row alone decides.
    pub lone: Lower,
}

merge_fields!(InfluenceSums: products, pulls, weights, lone);

impl Influence<'_> {
    /// Visits each block with its scores, its terms, and what each step does to each score.
    fn for_each(
        &self,
        blocks: &mut Blocks<'_>,
        mut visit: impl FnMut(&Rows<'_>, &[f64], &Derivatives, &[f64]),
    ) -> Result<()> {
        let outputs = self.at.family.outputs();
        let selection = Selection::new(self.columns.as_deref(), self.at.coefficients.len() / outputs);
        let mut changes = Vec::new();
        self.at.for_each(blocks, |block, scores, terms| {
            let selected = selection.of(&block.features);
            selected.as_ref().unwrap_or(&block.features).multiply(&self.steps, outputs * self.count, &mut changes);
            visit(block, scores, terms, &changes);
            Ok(())
        })
    }

    fn leverage(&self, block: &Rows<'_>, row: usize, curvature: f64, changes: &[f64]) -> f64 {
        let spanned = changes.iter().skip(row).step_by(block.len()).map(|change| change * change);
        let own = block.features.sparse_row(row).filter_map(|entry| self.own_leverages.get(entry.0));
        block.weights[row] * curvature * (spanned.sum::<f64>() + own.sum::<f64>()) / self.total_weight
    }
}

impl Pass for Influence<'_> {
    const NAME: &'static str = "influence";
    type Total = InfluenceSums;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<InfluenceSums> {
        let count = self.count;
        let outputs = self.at.family.outputs();
        let (way, clusters) = self.clusters.unwrap_or((usize::MAX, 0));
        let pulls = vec![0.0; clusters * count];
        let weights = vec![0.0; clusters];
        let lone = Lower::zeros(if self.correction > 0.0 { count } else { 0 });
        let mut sums = InfluenceSums { products: Lower::zeros(count), pulls, weights, lone };
        let mut shapes = Vec::new();
        let mut batch = Vec::new();
        let mut pull = vec![0.0; count];
        self.for_each(blocks, |block, scores, terms, changes| {
            let rows = block.len();
            if !self.shape_steps.is_empty() {
                self.at.family.nuisance_rows(&block.targets, scores, &mut shapes);
            }
            for (row, &weight) in block.weights.iter().enumerate().filter(|row| *row.1 > 0.0) {
                let mut factor = weight;
                if self.correction > 0.0 {
                    let leverage = self.leverage(block, row, terms.curvature[row], changes);
                    if 1.0 - leverage > f64::EPSILON.sqrt() {
                        factor *= (1.0 - leverage).powf(-self.correction);
                    } else {
                        // A row that alone holds a coefficient has no residual, and says nothing of the others.
                        pull.iter_mut()
                            .zip(changes[row..].iter().step_by(rows))
                            .for_each(|(out, &change)| *out = change);
                        scale(&mut pull, (weight * terms.curvature[row] / self.total_weight).sqrt());
                        sums.lone.add_outer_products(&pull);
                        continue;
                    }
                }
                for (pull, changes) in pull.iter_mut().zip(changes.chunks_exact(outputs * rows)) {
                    *pull = (row..outputs * rows).step_by(rows).map(|at| changes[at] * terms.slope[at]).sum();
                }
                if let Some(centres) = &self.centres {
                    for (step, pull) in pull.iter_mut().enumerate() {
                        *pull += centres.pull(block.targets[row], terms.curvature[row], step);
                    }
                }
                for partial in shapes.get(row).iter().flat_map(|shape| &shape.partials) {
                    add_scaled(&mut pull, partial.slope, &self.shape_steps[partial.index]);
                }
                scale(&mut pull, factor);
                match block.keys.clusters.get(way).map(|clusters| clusters[row]) {
                    Some(cluster) => {
                        let cluster = cluster as usize;
                        add_scaled(&mut sums.pulls[cluster * count..][..count], 1.0, &pull);
                        sums.weights[cluster] += weight;
                    }
                    None => batch.extend_from_slice(&pull),
                }
            }
            if batch.len() >= BATCH_ROWS * count {
                sums.products.add_outer_products(&batch);
                batch.clear();
            }
        })?;
        if !batch.is_empty() {
            sums.products.add_outer_products(&batch);
        }
        Ok(sums)
    }

    fn effort(&self) -> f64 {
        self.count as f64
    }

    fn bytes(&self) -> usize {
        8 * self.count * (2 * self.count + self.clusters.map_or(0, |clusters| clusters.1) + 16 * BATCH_ROWS)
    }
}

/// The leverage of every row in turn, for a loss of one score.
#[derive(Serialize, Deserialize)]
pub struct RowLeverages<'a>(pub Influence<'a>);

impl Pass for RowLeverages<'_> {
    const NAME: &'static str = "row leverages";
    type Total = Joined;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Joined> {
        let mut all = Vec::new();
        self.0.for_each(blocks, |block, scores, terms, changes| {
            all.extend((0..block.len()).map(|row| {
                let expected = self.0.at.family.with(|loss| loss.expected_curvature(scores[row]));
                match block.weights[row] > 0.0 {
                    true => self.0.leverage(block, row, expected.unwrap_or(terms.curvature[row]), changes),
                    false => 0.0,
                }
            }));
        })?;
        Ok(Joined(all))
    }

    fn effort(&self) -> f64 {
        self.0.effort()
    }
}
