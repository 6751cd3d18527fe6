//! Coordinate descent on a quadratic plus an L1 term, over a working set.

use osculate_numerics::linalg::{Lower, cholesky};
use osculate_numerics::matrix::Csr;
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use crate::Result;
use crate::design::Rows;
use crate::penalty::shrink;

/// Sweeps over a Gram matrix: a few, and one more for so many columns, which keeps them below the cost of a factor.
const LEAST_SWEEPS: usize = 5;
const COLUMNS_A_SWEEP: usize = 40;
/// Sweeps over the columns between two extrapolations, and the most such rounds.
const DEPTH: usize = 5;
const MOST_ROUNDS: usize = 200;
/// Rounds stop once they gain this share of the total, or of the accuracy asked for.
const SMALL_SHARE_OF_TOTAL: f64 = 1e-2;
const SMALL_SHARE_OF_ACCURACY: f64 = 1e-3;
/// Vector code takes about so many rows of a full column in the time of one entry of a sparse one.
const FULL_SPEED: usize = 5;
/// Centring a column in single precision leaves at least this share of its curvature.
const LEAST_CENTRED: f64 = 1e-6;
/// Extrapolation leaves crumbs of this share of a move where there should be zeros.
const CRUMB: f64 = 1e-9;
/// Iterates whose differences are dependent to this share are not mixed.
const DEPENDENT: f64 = 1e-13;

#[derive(Clone, Copy, Debug)]
pub(super) struct Coordinate {
    pub start: f64,
    /// Of the smooth part, with the ridge.
    pub slope: f64,
    pub ridge: f64,
    pub lasso: f64,
}

impl Coordinate {
    /// What a move does to the linear term and the L1 term.
    pub fn change(&self, by: f64) -> f64 {
        let same_side = (self.start + by) * self.start > 0.0;
        let growth = if same_side { by * self.start.signum() } else { (self.start + by).abs() - self.start.abs() };
        self.slope * by + self.lasso * growth
    }

    /// The best move, given the present one, and the model's slope and curvature there.
    fn best(&self, by: f64, slope: f64, curvature: f64) -> f64 {
        let free = by - slope / curvature;
        let threshold = self.lasso / curvature;
        match shrink(self.start + free, threshold) {
            _ if !(curvature > 0.0) => by,
            0.0 if self.lasso > 0.0 => -self.start,
            to => free - threshold.copysign(to),
        }
    }
}

/// Moves that are near enough to the minimum to show most of its support. `hessian` has the ridge.
pub(super) fn sweep_gram(work: &Work<'_>, hessian: &Lower, coordinates: &[Coordinate]) -> Result<Vec<f64>> {
    let size = hessian.size;
    let full = hessian.reordered(&(0..size).collect::<Vec<_>>()).values;
    let mut moves = vec![0.0; size];
    let mut slopes: Vec<f64> = coordinates.iter().map(|coordinate| coordinate.slope).collect();
    for _ in 0..LEAST_SWEEPS + size / COLUMNS_A_SWEEP {
        work.check()?;
        for (index, coordinate) in coordinates.iter().enumerate() {
            let to = coordinate.best(moves[index], slopes[index], full[index * size + index]);
            if to != moves[index] {
                add_scaled(&mut slopes, to - moves[index], &full[index * size..]);
                moves[index] = to;
            }
        }
    }
    Ok(moves)
}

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
}

/// The working set's columns, with each row times the root of its curvature.
pub(super) struct Columns {
    columns: Vec<Column>,
    /// The intercept's column, or zeros.
    roots: Vec<f64>,
}

impl Columns {
    pub fn new(rows: &Rows<'_>, intercept: bool) -> Self {
        let columns = rows.features.transposed();
        Self::some_of(&columns, 0..columns.rows(), &rows.weights, intercept)
    }

    /// From a matrix that has a row for each feature.
    pub fn some_of(all: &Csr<'_>, chosen: impl Iterator<Item = usize>, curvatures: &[f64], intercept: bool) -> Self {
        let roots: Vec<f64> = curvatures.iter().map(|curvature| curvature.sqrt()).collect();
        let weighted = |(row, value): (usize, f64)| (row as u32, (roots[row] * value) as f32);
        let columns = chosen.map(|column| Column::new(all.row(column).map(weighted), roots.len())).collect();
        Self { columns, roots: if intercept { roots } else { vec![0.0; curvatures.len()] } }
    }
}

/// Coordinate descent with the intercept eliminated, and Anderson extrapolation (Bertrand and Massias, "Anderson
/// acceleration of coordinate descent"). It stops once its gains are small beside the total, or beside `accuracy`.
pub(super) fn minimise_by_columns(
    work: &Work<'_>,
    Columns { columns, roots }: &Columns,
    coordinates: &[Coordinate],
    accuracy: f64,
) -> Result<Vec<f64>> {
    let size = columns.len();
    let total = dot(roots, roots).max(f64::MIN_POSITIVE);
    let pull = coordinates.get(size).map_or(0.0, |intercept| intercept.slope);
    let means: Vec<f64> = columns.iter().map(|column| column.product(roots) / total).collect();
    let centred =
        |(coordinate, mean): (&Coordinate, &f64)| Coordinate { slope: coordinate.slope - mean * pull, ..*coordinate };
    let centred: Vec<Coordinate> = coordinates.iter().zip(&means).map(centred).collect();
    let curvature = |index: usize| {
        let squares = columns[index].squares();
        (squares - total * means[index].powi(2)).max(LEAST_CENTRED * squares) + centred[index].ridge
    };
    let curvatures: Vec<f64> = (0..size).map(curvature).collect();
    // The moves, then the changes of score that they make.
    let mut state = vec![0.0; size + roots.len()];
    let value = |state: &[f64]| {
        let (moves, changes) = state.split_at(size);
        let each =
            centred.iter().zip(moves).map(|(coordinate, &by)| coordinate.change(by) + 0.5 * coordinate.ridge * by * by);
        each.sum::<f64>() + 0.5 * (dot(changes, changes) - total * dot(moves, &means).powi(2))
    };
    let mut last = 0.0;
    for round in 0..MOST_ROUNDS {
        work.check()?;
        let mut trail = vec![state.clone()];
        for epoch in 0..DEPTH {
            let (moves, changes) = state.split_at_mut(size);
            let mut drift = total * dot(moves, &means);
            for (index, coordinate) in centred.iter().enumerate() {
                // Coefficients at zero seldom leave it, and get one look a round.
                if epoch > 0 && coordinate.start + moves[index] == 0.0 {
                    continue;
                }
                let slope = coordinate.slope + coordinate.ridge * moves[index] + columns[index].product(changes)
                    - means[index] * drift;
                let to = coordinate.best(moves[index], slope, curvatures[index]);
                if to != moves[index] {
                    columns[index].add_to(changes, to - moves[index]);
                    drift += total * means[index] * (to - moves[index]);
                    moves[index] = to;
                }
            }
            trail.push(state.clone());
        }
        let mut now = value(&state);
        if let Some(mixed) = extrapolate(work, &trail, size)?.filter(|mixed| value(mixed) < now) {
            now = value(&mixed);
            state = mixed;
        }
        let gain = last - now;
        last = now;
        if gain * (1.0 + round as f64) <= (-SMALL_SHARE_OF_TOTAL * now).max(SMALL_SHARE_OF_ACCURACY * accuracy) {
            break;
        }
    }
    state.truncate(size);
    for (by, coordinate) in state.iter_mut().zip(coordinates) {
        *by = if (coordinate.start + *by).abs() <= CRUMB * by.abs() { -coordinate.start } else { *by };
    }
    let intercept = -pull / total - dot(&state, &means);
    state.extend((coordinates.len() > size).then_some(intercept));
    Ok(state)
}

/// The mixture of the iterates whose mixture of moves is least.
fn extrapolate(work: &Work<'_>, trail: &[Vec<f64>], size: usize) -> Result<Option<Vec<f64>>> {
    let steps: Vec<Vec<f64>> = trail
        .windows(2)
        .map(|pair| pair[1][size..].iter().zip(&pair[0][size..]).map(|(to, from)| to - from).collect())
        .collect();
    let depth = steps.len();
    let mut gram = Lower {
        size: depth,
        values: (0..depth * depth).map(|at| dot(&steps[at / depth], &steps[at % depth])).collect(),
    };
    if !cholesky(work, &mut gram, DEPENDENT)? {
        return Ok(None);
    }
    let mut shares = vec![1.0; depth];
    gram.solve_factored(&mut shares);
    let total = shares.iter().sum::<f64>();
    let mut mixed = vec![0.0; trail[0].len()];
    shares.iter().zip(&trail[1..]).for_each(|(share, state)| add_scaled(&mut mixed, share / total, state));
    Ok(Some(mixed))
}
