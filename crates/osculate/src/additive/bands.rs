//! From the covariance of the coefficients to that of the values at the nodes, which a model keeps.

use faer::Mat;
use osculate_numerics::linalg::{Lower, cholesky_skipping};
use osculate_numerics::simd::vector::add_scaled;

use super::bases::BasisBuilder;
use super::fit::Fit;
use super::posterior::{Part, Posterior};
use super::smooth_term::Role;
use crate::Result;
use crate::model::{NodeCovariance, Uncertainty};

/// A squared pivot below this share of its diagonal entry is rounding.
const ROUNDED_PIVOT: f64 = 1e-13;

impl Part {
    /// Independent vectors, one in each column, whose outer products add up to the mean square error of the
    /// coefficients. An ordinal model's score is measured from its last threshold.
    fn vectors(&self, fit: &Fit<'_, '_>) -> Result<Mat<f64>> {
        let mut factor = Lower::of(self.middle.as_ref());
        let floors: Vec<f64> = factor.diagonal().iter().map(|entry| ROUNDED_PIVOT * entry.abs()).collect();
        for skipped in cholesky_skipping(fit.work, &mut factor, &floors)? {
            factor.below_mut(skipped).fill(0.0);
        }
        let count = factor.size;
        let lower = Mat::from_fn(count, count, |row, column| if row >= column { factor[(row, column)] } else { 0.0 });
        let spread = &self.root.steps * lower;
        let has_bias = self.bias.iter().any(|&bias| bias != 0.0);
        let entry = |row: usize, column: usize| if column < count { spread[(row, column)] } else { self.bias[row] };
        let size = self.root.features.len();
        let of_threshold = |row: usize, column: usize| {
            if row == 0 && spread.nrows() > size { entry(spread.nrows() - 1, column) } else { 0.0 }
        };
        Ok(Mat::from_fn(size, count + usize::from(has_bias), |row, column| {
            entry(row, column) - of_threshold(row, column)
        }))
    }
}

impl Posterior {
    /// `of_grid` has the variance at each node that comes of the straight lines between them.
    pub fn bands(&self, fit: &Fit<'_, '_>, bases: &BasisBuilder<'_>, of_grid: Vec<f64>) -> Result<Uncertainty> {
        let mut found = Uncertainty { roots: Vec::new(), errors: vec![0.0; of_grid.len()], diagonal_sd: of_grid };
        for part in &self.parts {
            let vectors = part.vectors(fit)?;
            let rank = vectors.ncols();
            let by_row: Vec<f64> = vectors.row_iter().flat_map(|row| row.iter().copied()).collect();
            let mut kept = NodeCovariance { lookups: part.root.lookups.clone(), rank, values: Vec::new() };
            let mut end = 0;
            for &at in &part.root.lookups {
                let smooth = &fit.smooths[at];
                let span = end..end + smooth.len();
                end = span.end;
                let nodes = fit.basis.node_span(at);
                let mut own = vec![0.0; rank * nodes.len()];
                smooth.basis.lift(&by_row[span.start * rank..span.end * rank], rank, &mut own);
                let mut loose = vec![0.0; nodes.len()];
                smooth.basis.lift_variances(&part.loose[span], &mut loose);
                add_scaled(&mut found.diagonal_sd[nodes.clone()], 1.0, &loose);

                // A band is about the term's mean, which for shrunk levels is not yet zero.
                let mut mean = vec![0.0; rank];
                let weights = bases
                    .weights(smooth.basis.inner_axis)
                    .filter(|_| smooth.role != Role::Plain && smooth.basis.outer_axis.is_none());
                for (column, weight) in own.chunks_exact(rank.max(1)).zip(weights.iter().flatten()) {
                    add_scaled(&mut mean, weight / fit.weight(), column);
                }
                for (index, node) in nodes.enumerate() {
                    let squares: f64 =
                        own[index * rank..][..rank].iter().zip(&mean).map(|(value, mean)| (value - mean).powi(2)).sum();
                    found.errors[node] = (squares + found.diagonal_sd[node]).sqrt();
                }
                kept.values.extend(own);
            }
            found.roots.extend((rank > 0).then_some(kept));
        }
        found.diagonal_sd.iter_mut().for_each(|variance| *variance = variance.sqrt());
        Ok(found)
    }
}
