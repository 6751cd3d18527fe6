//! A Hessian that is never formed: the weighted columns of a working set, with the intercept eliminated.

use std::cell::OnceCell;
use std::ops::Range;

use osculate_numerics::linalg::Lower;
use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use super::{Coordinate, Coupling, Effort, GroupCurvature, MOST_ROTATED, Subproblem, descend};
use crate::Result;

/// Rounds stop once they gain this share of the total, or after so many.
const SMALL_SHARE: f64 = 1e-2;
const MOST_ROUNDS: usize = 200;
/// Vector code takes about so many rows of a full column in the time of one entry of a sparse one.
const FULL_SPEED: usize = 5;
/// A larger group of sparse columns is likely a category, whose diagonal says nearly all.
const MOST_SPARSE: usize = 256;
/// Centring a column in single precision leaves at least this share of its curvature.
const LEAST_CENTRED: f64 = 1e-6;

/// Single precision is enough for a step, as the slopes that it starts from are exact.
enum Column {
    Sparse(Vec<(u32, f32)>),
    /// With its zeros, for vector code.
    Full(Vec<f32>),
}

impl Column {
    fn new(entries: impl ExactSizeIterator<Item = (u32, f32)>, rows: usize) -> Self {
        if FULL_SPEED * entries.len() < rows {
            return Self::Sparse(entries.collect());
        }
        let mut values = vec![0.0; rows];
        entries.for_each(|(row, value)| values[row as usize] = value);
        Self::Full(values)
    }

    fn squares(&self) -> f64 {
        match self {
            Self::Sparse(entries) => entries.iter().map(|entry| f64::from(entry.1).powi(2)).sum(),
            Self::Full(values) => dot(values, values),
        }
    }

    fn product(&self, vector: &[f64]) -> f64 {
        let (groups, rest) = match self {
            Self::Sparse(entries) => entries.as_chunks::<4>(),
            Self::Full(values) => return dot(values, vector),
        };
        let term = |&(row, value): &(u32, f32)| f64::from(value) * vector[row as usize];
        let sums =
            groups.iter().fold([0.0; 4], |sums, group| std::array::from_fn(|lane| sums[lane] + term(&group[lane])));
        sums.into_iter().chain(rest.iter().map(term)).sum()
    }

    fn add_to(&self, vector: &mut [f64], factor: f64) {
        match self {
            Self::Sparse(entries) => {
                entries.iter().for_each(|&(row, value)| vector[row as usize] += factor * f64::from(value))
            }
            Self::Full(values) => add_scaled(vector, factor, values),
        }
    }

    fn for_each(&self, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Sparse(entries) => entries.iter().for_each(|&(row, value)| visit(row as usize, value.into())),
            Self::Full(values) => values.iter().enumerate().for_each(|(row, &value)| visit(row, value.into())),
        }
    }
}

/// Its state is the weighted change of each score, and then their product with the intercept's column.
pub struct Columns {
    /// With each row times the root of its curvature.
    columns: Vec<Column>,
    rows: usize,
    /// The curvature of the intercept, and each column's mean under it. They are 0 if there is none.
    total: f64,
    means: Vec<f64>,
    squares: Vec<f64>,
    /// At the first position of each group.
    groups: Vec<OnceCell<GroupCurvature>>,
}

impl Columns {
    /// From a matrix that has a row for each feature.
    pub fn new(all: &Csr<'_>, chosen: impl Iterator<Item = usize>, curvatures: &[f64], problem: &Subproblem) -> Self {
        let roots: Vec<f64> = curvatures.iter().map(|curvature| curvature.sqrt()).collect();
        let weighted = |(row, value): (usize, f64)| (row as u32, (roots[row] * value) as f32);
        let columns: Vec<Column> =
            chosen.map(|column| Column::new(all.row(column).map(weighted), roots.len())).collect();
        let has_intercept = problem.coordinates.len() > columns.len();
        let total = if has_intercept { dot(&roots, &roots).max(f64::MIN_POSITIVE) } else { 0.0 };
        let means =
            columns.iter().map(|column| if has_intercept { column.product(&roots) / total } else { 0.0 }).collect();
        let last_group = problem.blocks.iter().rfind(|block| block.len() > 1);
        let groups = (0..last_group.map_or(0, |block| block.end)).map(|_| OnceCell::new()).collect();
        Self {
            squares: columns.iter().map(Column::squares).collect(),
            columns,
            rows: roots.len(),
            total,
            means,
            groups,
        }
    }

    /// It stops once its gains are small beside the total, or beside `accuracy`.
    pub fn minimise(&self, work: &Work<'_>, problem: &Subproblem, accuracy: f64) -> Result<Vec<f64>> {
        let size = self.columns.len();
        let means = if problem.coordinates.len() > size { &self.means[..] } else { &[] };
        let mut centred = problem.centred(means, 1);
        centred.blocks.retain(|block| block.start < size);
        let intercept = centred.coordinates.split_off(size);
        let mut found = descend(
            work,
            centred,
            self,
            Effort { share: SMALL_SHARE, accuracy, is_hasty: false, rounds: MOST_ROUNDS },
        )?;
        found.moves.extend(intercept.iter().map(|intercept| -intercept.slope / self.total));
        problem.uncentre(means, 1, &mut found.moves);
        Ok(found.moves)
    }

    /// A diagonal that is no less than the curvature of some columns. For a category it is that, but for the centring.
    fn bound(&self, block: Range<usize>) -> Vec<f64> {
        let mut lengths = vec![0.0; self.rows];
        let columns = &self.columns[block];
        columns.iter().for_each(|column| column.for_each(|row, value| lengths[row] += value.abs()));
        let entry = |column: &Column| {
            let mut sum = 0.0;
            column.for_each(|row, value| sum += value.abs() * lengths[row]);
            sum
        };
        columns.iter().map(entry).collect()
    }

    fn matrix(&self, block: Range<usize>) -> Lower {
        let mut matrix = Lower::zeros(block.len());
        let mut values = vec![0.0; self.rows];
        for (place, at) in block.clone().enumerate() {
            self.columns[at].for_each(|row, value| values[row] = value);
            for (entry, other) in matrix.below_mut(place).iter_mut().zip(at..) {
                *entry = self.columns[other].product(&values) - self.total * self.means[at] * self.means[other];
            }
            matrix[(place, place)] += LEAST_CENTRED * self.squares[at];
            self.columns[at].for_each(|row, _| values[row] = 0.0);
        }
        matrix
    }
}

impl Coupling for Columns {
    fn origin(&self) -> Vec<f64> {
        vec![0.0; self.rows + 1]
    }

    #[inline]
    fn multiply(&self, block: Range<usize>, state: &[f64], products: &mut [f64]) {
        for (product, at) in products.iter_mut().zip(block) {
            *product = self.columns[at].product(&state[..self.rows]) - self.means[at] * state[self.rows];
        }
    }

    #[inline]
    fn follow(&self, block: Range<usize>, moves: &[f64], state: &mut [f64]) {
        for (&by, at) in moves.iter().zip(block) {
            self.columns[at].add_to(&mut state[..self.rows], by);
            state[self.rows] += self.total * self.means[at] * by;
        }
    }

    fn energy(&self, moves: &[f64], state: &[f64]) -> f64 {
        dot(&state[..self.rows], &state[..self.rows]) - self.total * dot(moves, &self.means).powi(2)
    }

    fn curvature(&self, at: usize) -> f64 {
        (self.squares[at] - self.total * self.means[at].powi(2)).max(LEAST_CENTRED * self.squares[at])
    }

    fn group_curvature(&self, block: Range<usize>, group: &[Coordinate]) -> &GroupCurvature {
        self.groups[block.start].get_or_init(|| {
            match block.len() <= MOST_SPARSE
                || (block.len() <= MOST_ROTATED && matches!(self.columns[block.start], Column::Full(_)))
            {
                true => GroupCurvature::of_matrix(self.matrix(block), group),
                false => GroupCurvature::of_diagonal(&self.bound(block), group),
            }
        })
    }
}
