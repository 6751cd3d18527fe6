//! The exact finish. Rows far from the fit are replaced by their mean on each side, which can only lower the loss,
//! and leaves it as it is while none of them changes sides (Portnoy and Koenker, "The Gaussian Hare and the Laplacian
//! Tortoise").

use std::sync::Arc;

use osculate_numerics::matrix::Csr;

use super::Search;
use super::interior::QuantileLp;
use crate::Result;
use crate::design::{Features, Rows, Source, View};
use crate::objective::{Basis, Objective, RowObjective};
use crate::pass::{Gather, NearKink, PooledRows};
use crate::precondition::Cholesky;

/// The most coefficients whose Hessian is factored at each step.
const MOST_COEFFICIENTS: usize = 5000;
/// The most products in the Hessian of all the rows of a grid.
const MOST_GRID_PRODUCTS: f64 = 2e7;
/// The first band has this many times the root of rows times coefficients, and each later one so many times more.
const BAND: f64 = 3.0;
const GROWTH: f64 = 2.5;
/// A band of more than this share of the rows may as well have them all.
const MOST_SHARE: f64 = 0.3;
/// The rows of a sample that should fall within the band, for its width to be judged.
const SAMPLED_ROWS: f64 = 200.0;
/// The vectors that the solver keeps for each row, and the copies of the rows while they are gathered.
const ROW_VECTORS: f64 = 20.0;
const COPIES: f64 = 2.5;

impl Search<'_, '_, '_> {
    pub(super) fn can_finish(&self) -> bool {
        let layout = self.problem.objective.layout;
        let bytes = Cholesky::inverse_bytes(layout) + self.band_bytes(self.first_share());
        self.problem.objective.shape().kind.has_gram()
            && layout.len() <= MOST_COEFFICIENTS
            && bytes < self.work.memory.free()
            && self.rows_are_exact()
            && !self.problem.penalty.is_grouped()
    }

    pub(super) fn band_holds_every_row(&self) -> bool {
        self.first_share() > MOST_SHARE
    }

    fn first_share(&self) -> f64 {
        let objective = &self.problem.objective;
        BAND * (objective.layout.len() as f64 / objective.sums.rows as f64).sqrt()
    }

    fn band_bytes(&self, share: f64) -> f64 {
        let shape = self.problem.objective.shape();
        let rows = shape.rows as f64 * if share > MOST_SHARE { 1.0 } else { share };
        rows * (COPIES * 12.0 * shape.entries + 8.0 * ROW_VECTORS)
    }

    /// Solves ever wider bands around `pilot`, until one has the optimum or the memory has no room.
    pub(super) fn finish(&mut self, mut pilot: Vec<f64>) -> Result<()> {
        let mut share = self.first_share();
        while let Some(_room) = self.work.memory.try_reserve(self.band_bytes(share)) {
            let rows = self.band(&pilot, share)?;
            let before = self.best.value;
            self.solve_exactly(rows, pilot.clone())?;
            if self.is_done() || share > MOST_SHARE || self.steps_left() == 0 {
                break;
            }
            if self.best.value < before {
                pilot.clone_from(&self.best.coefficients);
            }
            share *= GROWTH;
        }
        Ok(())
    }

    /// Solves a small problem on a grid with all its rows. Unlike smoothing, this proves an optimum that is not unique.
    pub(super) fn finish_on_grid(&mut self) -> Result<()> {
        let objective = &self.problem.objective;
        let size = objective.layout.features;
        let entries = (objective.sums.rows * size) as f64;
        let is_small = objective.basis.splines().is_some() && entries * size as f64 <= MOST_GRID_PRODUCTS;
        if !is_small || !self.constraints.is_empty() || !self.rows_are_exact() {
            return Ok(());
        }
        let bytes = COPIES * 12.0 * entries + 8.0 * ROW_VECTORS * objective.sums.rows as f64;
        let Some(_memory) = self.work.memory.try_reserve(bytes) else { return Ok(()) };
        let mut rows = objective.gather(self.work, 1.0, 0)?;
        let values = objective.basis_values(self.work, &rows.features)?;
        let matrix = Csr::from_rows(rows.len(), size, |row, entries| {
            entries.extend(values[row * size..][..size].iter().copied().enumerate().filter(|entry| entry.1 != 0.0));
        });
        rows.features = Features::new(rows.len(), Default::default(), 0, Some(matrix));
        rows.subtract_offsets();
        self.solve_exactly(rows, self.best.coefficients.clone())
    }

    /// The `rows` have the solver's features, and a loss that is nowhere above that of the problem.
    fn solve_exactly(&mut self, rows: Rows<'static>, start: Vec<f64>) -> Result<()> {
        let reduced = RowObjective {
            source: Arc::new(Source::Memory(rows)),
            view: View::default(),
            basis: Basis::Identity,
            ..self.problem.objective.clone()
        };
        let lp = QuantileLp::new(self.work, self.problem, &reduced)?;
        let solved = lp.solve(start, self.allowed(), &mut self.history)?;
        self.offer(solved.coefficients)?;
        self.raise(solved.lowest, true);
        if let Some(sparse) = solved.with_zeros.filter(|_| self.is_done()) {
            let point = self.problem.penalised(self.work, &self.problem.objective, sparse)?;
            if point.value - self.lowest + point.noise <= self.allowed() {
                self.best = point;
            }
        }
        Ok(())
    }

    /// About that share of the rows, nearest the fit, and then a row for each side. Their features are the solver's.
    fn band(&self, pilot: &[f64], share: f64) -> Result<Rows<'static>> {
        let work = self.work;
        let objective = &self.problem.objective;
        let layout = objective.layout;
        let profile = &objective.profile;
        let precision = |feature: usize| match profile.variance(feature) {
            variance if objective.basis.is_identity() && variance.is_normal() => variance.recip(),
            _ => f64::from(objective.basis.is_kernel() && !layout.intercept),
        };
        let metric = (0..layout.features).map(precision).chain(layout.intercept.then_some(1.0)).collect();
        let coefficients = objective.raw(pilot);
        let center = profile.center[..].into();
        let mut pass = NearKink { coefficients, center, metric, width: f64::INFINITY };
        if share <= MOST_SHARE {
            let sampled = objective.thinned(SAMPLED_ROWS / (share * objective.sums.rows as f64), 1, false);
            let sample = objective.sweep(work, &sampled, &Gather)?;
            let mut distances = Vec::new();
            if sample.len() > 0 {
                pass.distances(&sample, &mut distances, &mut Default::default());
                distances.iter_mut().for_each(|distance| *distance = distance.abs());
                distances.sort_by(f64::total_cmp);
            }
            pass.width = distances.get((share * distances.len() as f64) as usize).map_or(f64::INFINITY, |&width| width);
        }
        let (mut rows, sides) = objective.sweep(work, &objective.view, &pass)?;
        for side in sides.iter().filter(|side| side.weight > 0.0) {
            rows.append(&mean_row(side, profile.center.len(), layout.features));
        }
        if let Some(factor) = objective.basis.kernel().map(|basis| &basis.factor) {
            let mut values: Vec<f64> = (0..rows.features.dense.len()).map(|at| rows.features.dense.get(at)).collect();
            work.map_stretches(&mut values, layout.features, |_, values| {
                values.chunks_exact_mut(layout.features).for_each(|row| factor.solve(row));
            });
            rows.features.dense = values.into();
        }
        Ok(rows)
    }
}

fn mean_row(side: &PooledRows, dense_width: usize, width: usize) -> Rows<'static> {
    let means: Vec<f64> = side.features[..width].iter().map(|sum| sum / side.weight).collect();
    let sparse = (width > dense_width).then(|| {
        Csr::from_rows(1, width - dense_width, |_, entries| {
            entries.extend(means[dense_width..].iter().copied().enumerate().filter(|entry| entry.1 != 0.0));
        })
    });
    let features = Features::new(1, means[..dense_width].to_vec().into(), dense_width, sparse);
    let targets = vec![side.targets / side.weight].into();
    let weights = vec![side.weight].into();
    Rows { features, targets, weights, ..Rows::default() }
}
