//! Approximate leave-one-out: one Newton step away from each row (Rad and Maleki, "A scalable estimate of the
//! out-of-sample prediction error via approximate leave-one-out cross-validation").

use std::borrow::Cow;

use osculate_numerics::simd::vector::dot;
use serde::{Deserialize, Serialize};

use super::{Pass, Scored};
use crate::Result;
use crate::design::Blocks;
use crate::loss::Derivatives;

/// The weighted sum of each row's loss under the fit without it.
#[derive(Serialize, Deserialize)]
pub struct LeaveOneOut<'a> {
    pub at: Scored<'a>,
    /// As in `Reach`, for the Hessian of the weighted mean.
    pub basis: Cow<'a, [f64]>,
    pub total_weight: f64,
    /// The most weight that is left out with a row, which is all of it unless weights are tallies.
    pub unit: f64,
}

impl Pass for LeaveOneOut<'_> {
    const NAME: &'static str = "leave one out";
    type Total = f64;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<f64> {
        let outputs = self.at.family.outputs();
        let count = self.basis.len() / self.at.coefficients.len();
        let mut total = 0.0;
        let mut changes = Vec::new();
        let mut left_out = Derivatives::default();
        let mut system = vec![0.0; outputs * (outputs + 1)];
        self.at.for_each(blocks, |block, scores, terms| {
            let rows = block.len();
            block.changes(&self.basis, outputs * count, &mut changes);
            // x' H^-1 x for each row and pair of outputs.
            let mut spans = vec![0.0; outputs * outputs * rows];
            for changes in changes.chunks_exact_mut(outputs * rows) {
                terms.centre(changes);
                for (pair, spans) in spans.chunks_exact_mut(rows).enumerate() {
                    let left = &changes[pair / outputs * rows..];
                    let right = &changes[pair % outputs * rows..];
                    spans.iter_mut().zip(left).zip(right).for_each(|((span, left), right)| *span += left * right);
                }
            }
            for row in 0..rows {
                // The scores move by d, where (I - s M W) d = s M slope.
                let share = block.weights[row].min(self.unit) / self.total_weight;
                for (output, equation) in system.chunks_exact_mut(outputs + 1).enumerate() {
                    equation[outputs] = 0.0;
                    for other in 0..outputs {
                        let span = share * spans[(output * outputs + other) * rows + row];
                        equation[other] = f64::from(output == other) - span * terms.stiffness()[other * rows + row];
                        equation[outputs] += span * terms.slope[other * rows + row];
                    }
                }
                eliminate(&mut system, outputs);
                for (output, equation) in system.chunks_exact(outputs + 1).enumerate() {
                    scores[output * rows + row] += equation[outputs];
                }
            }
            self.at.family.terms(&block.targets, scores, &mut left_out);
            total += dot(&left_out.value, &block.weights);
            Ok(())
        })?;
        Ok(total)
    }

    fn effort(&self) -> f64 {
        self.at.coefficients.len() as f64 / 8.0
    }
}

/// Gauss-Jordan on an augmented matrix that is similar to a positive definite one, and so needs no pivoting.
fn eliminate(system: &mut [f64], size: usize) {
    let stride = size + 1;
    for pivot in 0..size {
        // A row of leverage 1 is all that holds some coefficient.
        let head = system[pivot * stride + pivot].max(1e-9);
        (pivot..stride).for_each(|column| system[pivot * stride + column] /= head);
        for row in (0..size).filter(|&row| row != pivot) {
            let factor = system[row * stride + pivot];
            (pivot..stride)
                .for_each(|column| system[row * stride + column] -= factor * system[pivot * stride + column]);
        }
    }
}
