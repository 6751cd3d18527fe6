//! The exact minimum over one group, by the eigenvalues of its curvature (Yang and Hastie, "A Fast and Scalable
//! Pathwise-Solver for Group Lasso and Elastic Net Penalized Regression via Block-Coordinate Descent").

use osculate_numerics::linalg::{Lower, eigenpairs};

use super::Coordinate;

/// A larger group makes do with a diagonal that is no less than its curvature.
pub const MOST_ROTATED: usize = 1024;
/// Eigenvalues below this share of the largest are rounding.
const LEAST_EIGENVALUE: f64 = 1e-14;
const MOST_ITERATIONS: usize = 100;

/// Without the ridge, and in units that give every coefficient the L1 weight of the first.
pub struct GroupCurvature {
    units: Vec<f64>,
    values: Vec<f64>,
    /// A row for each value. Empty if they lie along the axes.
    vectors: Vec<f64>,
}

impl GroupCurvature {
    pub fn of_diagonal(diagonal: &[f64], group: &[Coordinate]) -> Self {
        let units: Vec<f64> = group.iter().map(|at| at.lasso / group[0].lasso).collect();
        Self {
            values: diagonal.iter().zip(&units).map(|(entry, unit)| entry / (unit * unit)).collect(),
            units,
            vectors: Vec::new(),
        }
    }

    pub fn of_matrix(mut matrix: Lower, group: &[Coordinate]) -> Self {
        let size = matrix.size;
        // Gershgorin's bound.
        let sums: Vec<f64> =
            (0..size).map(|row| (0..size).map(|column| matrix.mirrored(row, column).abs()).sum()).collect();
        let bound = Self::of_diagonal(&sums, group);
        matrix
            .values
            .iter_mut()
            .enumerate()
            .for_each(|(at, entry)| *entry /= bound.units[at / size] * bound.units[at % size]);
        let Some((values, vectors)) = (size <= MOST_ROTATED).then(|| eigenpairs(matrix.view())).flatten() else {
            return bound;
        };
        let least = LEAST_EIGENVALUE * values[size - 1];
        Self {
            values: values.iter().map(|value| value.max(least)).collect(),
            vectors: Lower::of(vectors.as_ref()).values,
            ..bound
        }
    }

    fn rotate(&self, from: &[f64], to: &mut [f64]) {
        if self.vectors.is_empty() {
            return to.copy_from_slice(from);
        }
        for (to, vector) in to.iter_mut().zip(self.vectors.chunks_exact(from.len())) {
            *to = vector.iter().zip(from).map(|(a, b)| a * b).sum();
        }
    }

    fn rotate_back(&self, from: &[f64], to: &mut [f64]) {
        if self.vectors.is_empty() {
            return to.copy_from_slice(from);
        }
        to.fill(0.0);
        for (share, vector) in from.iter().zip(self.vectors.chunks_exact(from.len())) {
            to.iter_mut().zip(vector).for_each(|(to, entry)| *to += share * entry);
        }
    }

    /// Replaces the model's `slopes`, after some `moves`, by the best moves. Returns the least that this gains.
    pub(super) fn minimise(
        &self,
        group: &[Coordinate],
        moves: &[f64],
        slopes: &mut [f64],
        scratch: &mut Vec<f64>,
    ) -> f64 {
        let size = group.len();
        let Coordinate { ridge, lasso, .. } = group[0];
        let curvature = |at: usize| self.values[at] + ridge;
        scratch.resize(2 * size, 0.0);
        let (here, pull) = scratch.split_at_mut(size);
        slopes.iter_mut().zip(&self.units).for_each(|(slope, unit)| *slope /= unit);
        self.rotate(slopes, pull);
        (0..size).for_each(|at| slopes[at] = (group[at].start + moves[at]) * self.units[at]);
        self.rotate(slopes, here);
        (0..size).for_each(|at| pull[at] = curvature(at) * here[at] - pull[at]);

        // The length of the best point is where these squares add up to 1. Newton's method rises to it from zero.
        let mut length = 0.0f64;
        for _ in 0..MOST_ITERATIONS {
            let (mut squares, mut fall) = (0.0, 0.0);
            for (at, pull) in pull.iter().enumerate() {
                let inverse = (curvature(at) * length + lasso).recip();
                squares += (pull * inverse).powi(2);
                fall += (pull * inverse).powi(2) * curvature(at) * inverse;
            }
            let step = squares * (squares.sqrt() - 1.0) / fall;
            if step.is_nan() || step == f64::INFINITY {
                // With no curvature, nothing says how far to go.
                if squares > 1.0 {
                    slopes.copy_from_slice(moves);
                    return 0.0;
                }
                break;
            }
            length += step.max(0.0);
            if step <= f64::EPSILON.sqrt() * length {
                break;
            }
        }

        let mut gain = 0.0;
        for at in 0..size {
            pull[at] *= length / (curvature(at) * length + lasso);
            gain += 0.5 * curvature(at) * (pull[at] - here[at]).powi(2);
        }
        self.rotate_back(pull, slopes);
        (0..size).for_each(|at| slopes[at] = slopes[at] / self.units[at] - group[at].start);
        gain
    }
}
