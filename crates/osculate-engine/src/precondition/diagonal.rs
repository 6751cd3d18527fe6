//! The diagonal of the Hessian once the intercept is eliminated, with exact curvature on the frequent columns and
//! where the loss is flat.

use std::sync::Arc;

use osculate_numerics::linalg::usable;
use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::sparse;
use osculate_numerics::simd::vector::{add_scaled, dot, sum};
use osculate_numerics::work::Work;

use super::{Cholesky, balance_row};
use crate::design::Layout;
use crate::objective;
use crate::penalty::Penalty;

/// Numbers that a sweep handles at once, so that they stay in the fastest cache.
const PIECE: usize = 256;

pub struct Diagonal {
    layout: Layout,
    inverse: Vec<f64>,
    /// A number for each weight, or none.
    center: Vec<f64>,
    /// Directions that only the ridge curves, and the reciprocal of that curvature. The diagonal overstates it by
    /// about the number of rows involved.
    flat: Option<(Arc<Csr<'static>>, Vec<f64>)>,
    /// Columns whose Hessian, with the intercept's, stands in for their diagonal.
    frequent: Option<(Vec<u32>, Cholesky)>,
    balanced: bool,
}

impl Diagonal {
    pub fn new(work: &Work<'_>, diagonal: &objective::Diagonal, penalty: &Penalty) -> Self {
        let layout = penalty.layout();
        let center = diagonal.center.clone();
        let mut inverse = diagonal.entries.clone();
        penalty.add_diagonal(work, &mut inverse);
        work.map_stretches(&mut inverse, 1, |_, part| {
            part.iter_mut().for_each(|entry| *entry = usable(*entry).recip())
        });
        Self { layout, inverse, center, flat: None, frequent: None, balanced: penalty.is_balanced() }
    }

    pub fn set_frequent(&mut self, columns: &[u32], hessian: Cholesky) {
        let features = columns.iter().copied().chain(self.layout.intercept.then_some(self.layout.features as u32));
        let features: Vec<u32> = features.collect();
        let outputs = self.layout.outputs;
        features.iter().for_each(|&feature| self.inverse[feature as usize * outputs..][..outputs].fill(0.0));
        self.frequent = Some((features, hessian));
    }

    /// The part of `vector` on the frequent columns, and their Hessian's inverse times it.
    fn on_frequent(&self, vector: &[f64]) -> [Vec<f64>; 2] {
        let (Some((features, hessian)), outputs) = (&self.frequent, self.layout.outputs) else {
            return Default::default();
        };
        let part: Vec<f64> =
            features.iter().flat_map(|&at| &vector[at as usize * outputs..][..outputs]).copied().collect();
        let mut step = part.clone();
        hessian.solve(&mut step);
        [part, step]
    }

    pub fn set_flat(&mut self, directions: Arc<Csr<'static>>, penalty: &Penalty) {
        let curvature = |direction| directions.row(direction).map(|entry| penalty.weights_of(entry.0).0).sum::<f64>();
        let inverse = (0..directions.rows()).map(|direction| usable(curvature(direction)).recip()).collect();
        self.flat = Some((directions, inverse));
    }

    /// The parts of `vector` along the flat directions, output-major, and the same over their curvatures.
    fn along_flat(&self, vector: &[f64]) -> [Vec<f64>; 2] {
        let Some((directions, inverse)) = &self.flat else { return Default::default() };
        let mut parts = vec![0.0; inverse.len() * self.layout.outputs];
        sparse::multiply(directions, vector, self.layout.outputs, &mut parts);
        let steps = parts.iter().zip(inverse.iter().cycle()).map(|(part, inverse)| part * inverse).collect();
        [parts, steps]
    }

    /// Replaces `vector` by P^-1 times it.
    pub fn solve(&self, work: &Work<'_>, vector: &mut [f64]) {
        let balanced = self.balanced;
        let [_, frequent_step] = self.on_frequent(vector);
        let outputs = self.layout.outputs;
        let [_, flat_steps] = self.along_flat(vector);
        let (weights, intercepts) = vector.split_at_mut(self.layout.weights());
        let inverse = &self.inverse;
        let center = &self.center;
        let pulls = &*intercepts;
        let moved = work.map_stretches(weights, outputs, |stretch, weights| {
            let inverse = &inverse[stretch.clone()];
            let center = center.get(stretch).unwrap_or(&[]);
            let mut moves = vec![0.0; outputs];
            if center.is_empty() {
                weights.iter_mut().zip(inverse).for_each(|(weight, inverse)| *weight *= inverse);
            } else if outputs == 1 {
                for ((weight, inverse), center) in weights.iter_mut().zip(inverse).zip(center) {
                    *weight = (*weight - center * pulls[0]) * inverse;
                }
                moves[0] = dot(weights, center);
            }
            for (start, row) in
                (0..).step_by(outputs).zip(weights.chunks_exact_mut(outputs)).take_while(|_| outputs > 1)
            {
                let center = center.get(start..start + outputs).unwrap_or(&[]);
                for (((weight, inverse), center), pull) in row.iter_mut().zip(&inverse[start..]).zip(center).zip(pulls)
                {
                    *weight = (*weight - center * pull) * inverse;
                }
                moves.iter_mut().zip(center).zip(&*row).for_each(|((moved, center), weight)| *moved += center * weight);
                balance_row(row, balanced);
            }
            moves
        });
        for (output, intercept) in intercepts.iter_mut().enumerate() {
            *intercept =
                *intercept * inverse[weights.len() + output] - moved.iter().map(|moves| moves[output]).sum::<f64>();
        }
        balance_row(intercepts, balanced);
        for (&feature, step) in self.frequent.iter().flat_map(|block| &block.0).zip(frequent_step.chunks_exact(outputs))
        {
            add_scaled(&mut vector[feature as usize * outputs..][..outputs], 1.0, step);
        }
        if let Some((directions, _)) = &self.flat {
            sparse::add_transposed(directions, &flat_steps, outputs, vector);
        }
    }

    /// The product of `vector` with P^-1 times it, in one sweep that writes nothing.
    pub fn energy(&self, work: &Work<'_>, vector: &[f64]) -> f64 {
        let outputs = self.layout.outputs;
        let [parts, flat_steps] = self.along_flat(vector);
        let (weights, pulls) = vector.split_at(self.layout.weights());
        let unit = PIECE.next_multiple_of(outputs);
        let repeated: Vec<f64> = pulls.iter().copied().cycle().take(unit).collect();
        let (inverse, center) = (&self.inverse, &self.center);
        let of_weights = work.sum(self.layout.features, outputs, |features| {
            let mut terms = Vec::with_capacity(unit);
            let each = |start: usize| {
                terms.clear();
                terms.extend_from_slice(&weights[start..(start + unit).min(features.end * outputs)]);
                let pulled = center.get(start..).unwrap_or(&[]).iter().zip(&repeated);
                terms.iter_mut().zip(pulled).for_each(|(term, (center, pull))| *term -= center * pull);
                terms.iter_mut().zip(&inverse[start..]).for_each(|(term, inverse)| *term = term.powi(2) * inverse);
                sum(&terms)
            };
            (features.start * outputs..features.end * outputs).step_by(unit).map(each).sum()
        });
        let of_intercepts = pulls.iter().zip(&inverse[weights.len()..]).map(|(pull, inverse)| pull * pull * inverse);
        let [frequent, frequent_step] = self.on_frequent(vector);
        of_weights + of_intercepts.sum::<f64>() + dot(&parts, &flat_steps) + dot(&frequent, &frequent_step)
    }
}
