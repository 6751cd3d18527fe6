//! The Newton direction, were K its own diagonal and the outputs apart.

use osculate_numerics::linalg::{Lower, usable};
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::with_floats;
use osculate_numerics::work::Work;

use super::block::{Block, Vectors};
use super::{DIRECTIONS, Span};
use crate::Result;
use crate::design::Merge;
use crate::precondition::{balance_row, jittered_factor};

/// Rows that go into a Hessian together.
const BATCH_ROWS: usize = 256;
/// Below this share of its diagonal entry, a squared pivot has few digits left.
const PIVOT_FLOOR: f64 = 1e-11;

impl Span<'_> {
    /// Puts a new direction first. If it `is_plain`, it is minus the gradient over the ridge.
    pub(super) fn add_direction(&mut self, work: &Work<'_>, ridge: f64, is_plain: bool) -> Result<()> {
        let layout = self.layout;
        let weights = &self.rows.weights;
        let outputs = self.layout.outputs;
        let most = Self::by_outputs(outputs, DIRECTIONS);
        // Until the direction is known, its dual holds what is left of each row's condition, and its image the
        // curvature that each row keeps once its own coefficient is eliminated.
        let parts = Self::sweep(work, &mut self.blocks, |blocks| {
            let mut pulls = Vec::new();
            let mut sums = vec![0.0; layout.len()];
            let mut curvatures = vec![0.0; outputs];
            for Block { rows, frequent, own, at, moves, terms } in blocks.iter_mut() {
                let mut new = if moves.len() < most { at.clone() } else { moves.pop().unwrap_or_default() };
                let count = rows.len();
                let weights = &weights[rows.clone()];
                pulls.resize(new.dual.len(), 0.0);
                for (output, total) in curvatures.iter_mut().enumerate() {
                    let of = output * count..(output + 1) * count;
                    let slopes = &terms.slope[of.clone()];
                    let curvatures = &terms.curvature[of.clone()];
                    let duals = &at.dual[of.clone()];
                    let lefts = &mut new.dual[of.clone()];
                    let kept = &mut new.image[of.clone()];
                    let pulls = &mut pulls[of];
                    for row in 0..count {
                        let curvature = if is_plain { 0.0 } else { weights[row] * curvatures[row] };
                        let share = ridge / (ridge + curvature * own[row]);
                        lefts[row] = share * (ridge * duals[row] + weights[row] * slopes[row]);
                        kept[row] = share * curvature;
                        pulls[row] = lefts[row] - ridge * duals[row];
                    }
                    *total += dot(curvatures, weights);
                }
                frequent.add_transposed(&pulls, outputs, &mut sums);
                moves.insert(0, new);
            }
            let hessians = (0..outputs).filter(|_| !is_plain).map(|output| hessian(blocks, output, layout.columns()));
            ((sums, curvatures), hessians.collect::<Vec<_>>())
        })?;
        let joined = parts.into_iter().reduce(|mut total, more| {
            total.merge(more);
            total
        });
        let ((mut step, curvatures), mut hessians) = joined.unwrap_or_default();
        let ridges: Vec<f64> = self.frequent_metric.iter().map(|metric| ridge / metric).collect();
        for (index, (slope, coefficient)) in step.iter_mut().zip(&self.coefficients).enumerate() {
            let ridge = ridges.get(index / outputs);
            *slope = -(*slope + ridge.unwrap_or(&0.0) * coefficient);
            if is_plain {
                *slope /= usable(*ridge.unwrap_or(&curvatures[index % outputs]));
            }
        }
        for (output, hessian) in hessians.iter_mut().enumerate() {
            ridges.iter().enumerate().for_each(|(column, ridge)| hessian[(column, column)] += ridge);
            let factor = jittered_factor(work, || hessian.clone(), PIVOT_FLOOR)?.0;
            let mut part: Vec<f64> = step[output..].iter().step_by(outputs).copied().collect();
            factor.solve_factored(&mut part);
            step[output..].iter_mut().step_by(outputs).zip(part).for_each(|(out, value)| *out = value);
        }
        Self::sweep(work, &mut self.blocks, |blocks| {
            for Block { rows, frequent, moves, .. } in blocks {
                let Vectors { dual, image, scores } = &mut moves[0];
                frequent.multiply(&step, outputs, scores);
                for ((dual, kept), change) in dual.iter_mut().zip(&*image).zip(&*scores) {
                    *dual = (*dual + kept * change) * -ridge.recip();
                }
                balance_outputs(dual, rows.len());
            }
        })?;
        // What all the classes of a softmax share changes no probability.
        step.chunks_exact_mut(outputs).for_each(|row| balance_row(row, outputs > 1));
        self.moves.insert(0, step);
        self.moves.truncate(most);
        self.multiply(work)
    }
}

/// Of the frequent columns and any intercept, for one output.
fn hessian(blocks: &[Block], output: usize, size: usize) -> Lower {
    let mut sum = Lower::zeros(size);
    let mut batch = Vec::with_capacity(2 * BATCH_ROWS * size);
    for (index, Block { rows, frequent, moves, .. }) in blocks.iter().enumerate() {
        let curvatures = &moves[0].image[output * rows.len()..];
        with_floats!(&frequent.dense, values => for (row, curvature) in values.chunks_exact(frequent.dense_width).zip(curvatures) {
            let root = curvature.sqrt();
            batch.extend(row.iter().map(|&value| root * Into::<f64>::into(value)));
            batch.extend((size > row.len()).then_some(root));
        });
        if batch.len() >= BATCH_ROWS * size || index + 1 == blocks.len() {
            sum.add_outer_products(&batch);
            batch.clear();
        }
    }
    sum
}

/// Takes each row's mean off output-major numbers, if there are several outputs.
fn balance_outputs(values: &mut [f64], rows: usize) {
    let outputs = values.len() / rows;
    let mut sums = vec![0.0; rows];
    if outputs > 1 {
        values.chunks_exact(rows).for_each(|values| add_scaled(&mut sums, 1.0, values));
        values.chunks_exact_mut(rows).for_each(|values| add_scaled(values, -1.0 / outputs as f64, &sums));
    }
}
