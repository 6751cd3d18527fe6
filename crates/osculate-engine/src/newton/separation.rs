//! Among the coefficients that no penalty holds, looks for a direction along which no row's loss ever rises.

use osculate_numerics::simd::vector::largest_magnitude;

use super::{Newton, Termination};
use crate::{Result, Status};

/// Below this share of the null model's loss, the coefficients themselves may separate every row.
const NEARLY_PERFECT: f64 = 0.05;
/// At this share, a fit that still falls in proportion to itself has been followed far enough.
const PERFECT: f64 = 1e-20;
/// Near a minimum, Newton steps vanish. On the way to infinity, they go on moving scores by more than this.
const LASTING_MOVE: f64 = 0.02;
/// Shares of the largest move: below the first a feature is still settling, and above the second it is named.
const SETTLING: f64 = 1e-4;
const NAMED: f64 = 0.01;
/// A direction separates if its worst move against a row is below this share of its best move for one.
const AGAINST: f64 = 1e-3;
/// An unclear direction is followed down to this share of F, a tenth of the estimate at a time.
const CLEAR: f64 = 1e-12;
const CLOSER: f64 = 0.1;

impl Newton<'_, '_> {
    pub(super) fn separation(&mut self, stalled: bool) -> Result<Option<Termination>> {
        let layout = self.objective.layout();
        let is_unpenalised = self.penalty.is_zero();
        let may_separate = self.objective.shape().may_separate && layout.features > 0;
        let has_free = may_separate && (is_unpenalised || !self.penalty.free_features().is_empty());
        let Some(rows) = self.objective.by_rows().filter(|_| has_free) else { return Ok(None) };
        let settled =
            stalled || self.progress.estimate <= self.allowed() || self.point.value < PERFECT * self.control.null;
        let nearly_perfect = is_unpenalised && self.point.loss <= NEARLY_PERFECT * self.control.null;
        if !settled && !nearly_perfect {
            return Ok(None);
        }
        let mut sizes = self.objective.rounding(self.work, &self.point)?.largest;
        sizes.push(1.0);
        let effects = |direction: &[f64]| -> Vec<f64> {
            direction
                .chunks_exact(layout.outputs)
                .zip(&sizes)
                .map(|(row, size)| size * largest_magnitude(row))
                .collect()
        };
        let separable = |direction: &[f64], gap: f64, share: f64| {
            let effects = effects(direction);
            let least = share * largest_magnitude(&effects[..layout.features]);
            let separating = (0..layout.columns()).filter(|&feature| effects[feature] > least).collect();
            Ok(Some(Termination { status: Status::Separable, gap, separating, ..Termination::default() }))
        };
        if nearly_perfect {
            let (against, along) = rows.recession(self.work, &self.point.coefficients)?;
            if against <= 0.0 && along > 0.0 {
                return separable(&self.point.coefficients, self.point.value, 0.0);
            }
        }
        let mut direction = self.progress.direction.clone();
        for (feature, row) in direction.chunks_exact_mut(layout.outputs).enumerate() {
            if !is_unpenalised && !self.penalty.is_free(feature) {
                row.fill(0.0);
            }
        }
        let moves = effects(&direction);
        let largest = largest_magnitude(&moves);
        if !settled || largest < LASTING_MOVE {
            return Ok(None);
        }
        for (row, _) in direction.chunks_exact_mut(layout.outputs).zip(moves).filter(|row| row.1 < SETTLING * largest) {
            row.fill(0.0);
        }
        let (against, along) = rows.recession(self.work, &direction)?;
        if against <= AGAINST * along && along > 0.0 {
            return separable(&direction, self.progress.estimate, NAMED);
        }
        if self.control.certify && self.goal() > CLEAR * self.point.value {
            self.aim_for(self.goal().min(CLOSER * self.progress.estimate));
        }
        Ok(None)
    }
}
