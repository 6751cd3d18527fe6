//! Minimises a quadratic plus an L1 term over a working set.

use crate::Result;
use crate::design::{Layout, Rows};
use crate::linalg::{Lower, cholesky};
use crate::penalty::shrink;
use crate::simd::vector::{add_scaled, dot};
use crate::work::Work;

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
        let (free, threshold) = (by - slope / curvature, self.lasso / curvature);
        match shrink(self.start + free, threshold) {
            _ if !(curvature > 0.0) => by,
            0.0 if self.lasso > 0.0 => -self.start,
            to => free - threshold.copysign(to),
        }
    }
}

/// Coordinate descent finds the support, and Cholesky solves on it, so conditioning does not matter.
/// `hessian` has the ridge, and is for features measured from `center`.
pub(super) fn minimise_by_gram(
    work: &Work<'_>,
    hessian: &Lower,
    center: &[f64],
    layout: Layout,
    mut coordinates: Vec<Coordinate>,
) -> Result<Vec<f64>> {
    let (size, outputs) = (hessian.size, layout.outputs);
    let shifts = || {
        (0..center.len() * outputs)
            .filter(|_| layout.intercept)
            .map(|index| (index, layout.weights() + index % outputs, center[index / outputs]))
    };
    shifts().for_each(|(index, intercept, center)| coordinates[index].slope -= center * coordinates[intercept].slope);
    let full: Vec<f64> = (0..size * size).map(|at| hessian.mirrored(at / size, at % size)).collect();
    let (mut moves, mut slopes) =
        (vec![0.0; size], coordinates.iter().map(|coordinate| coordinate.slope).collect::<Vec<_>>());
    let set = |moves: &mut [f64], slopes: &mut [f64], index: usize, to: f64| {
        if to != moves[index] {
            add_scaled(slopes, to - moves[index], &full[index * size..]);
            moves[index] = to;
        }
    };
    let side = |moves: &[f64], index: usize| match coordinates[index] {
        Coordinate { lasso: 0.0, .. } => 1.0,
        Coordinate { start, .. } if start + moves[index] == 0.0 => 0.0,
        Coordinate { start, .. } => (start + moves[index]).signum(),
    };
    let mut solved: Option<Vec<f64>> = None;
    for _ in 0..50 {
        for _ in 0..5 + size / 40 {
            for (index, coordinate) in coordinates.iter().enumerate() {
                let to = coordinate.best(moves[index], slopes[index], full[index * size + index]);
                set(&mut moves, &mut slopes, index, to);
            }
        }
        let sides = |moves: &[f64]| (0..size).map(|index| side(moves, index)).collect::<Vec<_>>();
        if solved.take().is_some_and(|solved| solved == sides(&moves)) {
            break;
        }
        // Newton steps on the support, each as far as the first coefficient to reach zero.
        for _ in 0..(3 + 2000 / size.max(1)).min(size) {
            work.check()?;
            let support: Vec<usize> = (0..size).filter(|&index| side(&moves, index) != 0.0).collect();
            let entry = |at: usize| {
                let (row, column) = (support[at % support.len()], support[at / support.len()]);
                full[column * size + row] * if row == column { 1.0 + 1e-13 } else { 1.0 }
            };
            let mut factor = Lower { size: support.len(), values: (0..support.len().pow(2)).map(entry).collect() };
            if !cholesky(work, &mut factor, 0.0)? {
                break;
            }
            let mut step: Vec<f64> =
                support.iter().map(|&index| -slopes[index] - coordinates[index].lasso * side(&moves, index)).collect();
            factor.solve(&mut step);
            factor.solve_transposed(&mut step);
            let room = |(&index, &by): (&usize, &f64)| {
                let length = -(coordinates[index].start + moves[index]) / by;
                (coordinates[index].lasso > 0.0 && length > 0.0 && length < 1.0).then_some((length, index))
            };
            let blocked = support.iter().zip(&step).filter_map(room).min_by(|a, b| a.0.total_cmp(&b.0));
            for (&index, by) in support.iter().zip(step) {
                let to = match blocked {
                    Some((_, first)) if first == index => -coordinates[index].start,
                    _ => moves[index] + by * blocked.map_or(1.0, |blocked| blocked.0),
                };
                set(&mut moves, &mut slopes, index, to);
            }
            if blocked.is_none() {
                solved = Some(sides(&moves));
                break;
            }
        }
    }
    shifts().for_each(|(index, intercept, center)| moves[intercept] -= center * moves[index]);
    Ok(moves)
}

/// The working set's columns, with each row times the root of its curvature.
pub(super) struct Columns {
    starts: Vec<usize>,
    entries: Vec<(u32, f32)>,
    /// The intercept's column, or zeros.
    roots: Vec<f64>,
}

impl Columns {
    pub fn new(rows: &Rows<'_>, intercept: bool) -> Self {
        let features = &rows.features;
        let (columns, roots) =
            (features.transposed(), rows.weights.iter().map(|weight| weight.sqrt()).collect::<Vec<_>>());
        let entries = (0..columns.rows()).flat_map(|column| columns.row(column));
        let entries = entries.map(|(row, value)| (row as u32, (roots[row] * value) as f32)).collect();
        Self { starts: columns.starts.to_vec(), entries, roots: if intercept { roots } else { vec![0.0; rows.len()] } }
    }

    fn column(&self, index: usize) -> &[(u32, f32)] {
        &self.entries[self.starts[index]..self.starts[index + 1]]
    }

    fn product(&self, index: usize, vector: &[f64]) -> f64 {
        let (groups, rest) = self.column(index).as_chunks::<4>();
        let term = |&(row, value): &(u32, f32)| f64::from(value) * vector[row as usize];
        let sums =
            groups.iter().fold([0.0; 4], |sums, group| std::array::from_fn(|lane| sums[lane] + term(&group[lane])));
        sums.into_iter().chain(rest.iter().map(term)).sum()
    }

    fn add(&self, index: usize, factor: f64, vector: &mut [f64]) {
        self.column(index).iter().for_each(|&(row, value)| vector[row as usize] += factor * f64::from(value));
    }
}

/// Coordinate descent with the intercept eliminated, and Anderson extrapolation (Bertrand and Massias, "Anderson
/// acceleration of coordinate descent"). It stops once its gains are small beside the total, or beside `accuracy`.
pub(super) fn minimise_by_columns(
    work: &Work<'_>,
    columns: &Columns,
    coordinates: &[Coordinate],
    accuracy: f64,
) -> Result<Vec<f64>> {
    const DEPTH: usize = 5;
    let (size, total) = (columns.starts.len() - 1, dot(&columns.roots, &columns.roots).max(f64::MIN_POSITIVE));
    let pull = coordinates.get(size).map_or(0.0, |intercept| intercept.slope);
    let means: Vec<f64> = (0..size).map(|index| columns.product(index, &columns.roots) / total).collect();
    let centred =
        |(coordinate, mean): (&Coordinate, &f64)| Coordinate { slope: coordinate.slope - mean * pull, ..*coordinate };
    let centred: Vec<Coordinate> = coordinates.iter().zip(&means).map(centred).collect();
    let curvature = |index: usize| {
        let squares: f64 = columns.column(index).iter().map(|entry| f64::from(entry.1).powi(2)).sum();
        (squares - total * means[index].powi(2)).max(1e-6 * squares) + centred[index].ridge
    };
    let curvatures: Vec<f64> = (0..size).map(curvature).collect();
    // The moves, then the changes of score that they make.
    let mut state = vec![0.0; size + columns.roots.len()];
    let value = |state: &[f64]| {
        let (moves, changes) = state.split_at(size);
        let each =
            centred.iter().zip(moves).map(|(coordinate, &by)| coordinate.change(by) + 0.5 * coordinate.ridge * by * by);
        each.sum::<f64>() + 0.5 * (dot(changes, changes) - total * dot(moves, &means).powi(2))
    };
    let mut last = 0.0;
    for round in 0..200 {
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
                let slope = coordinate.slope + coordinate.ridge * moves[index] + columns.product(index, changes)
                    - means[index] * drift;
                let to = coordinate.best(moves[index], slope, curvatures[index]);
                if to != moves[index] {
                    columns.add(index, to - moves[index], changes);
                    drift += total * means[index] * (to - moves[index]);
                    moves[index] = to;
                }
            }
            trail.push(state.clone());
        }
        let mut now = value(&state);
        if let Some(mixed) = extrapolate(work, &trail, size)?.filter(|mixed| value(mixed) < now) {
            (now, state) = (value(&mixed), mixed);
        }
        let gain = last - now;
        last = now;
        if gain * (1.0 + round as f64) <= (-1e-2 * now).max(1e-3 * accuracy) {
            break;
        }
    }
    state.truncate(size);
    // Extrapolation leaves crumbs where there should be zeros.
    for (by, coordinate) in state.iter_mut().zip(coordinates) {
        *by = if (coordinate.start + *by).abs() <= 1e-9 * by.abs() { -coordinate.start } else { *by };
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
    if !cholesky(work, &mut gram, 1e-13)? {
        return Ok(None);
    }
    let mut shares = vec![1.0; depth];
    gram.solve(&mut shares);
    gram.solve_transposed(&mut shares);
    let (total, mut mixed) = (shares.iter().sum::<f64>(), vec![0.0; trail[0].len()]);
    shares.iter().zip(&trail[1..]).for_each(|(share, state)| add_scaled(&mut mixed, share / total, state));
    Ok(Some(mixed))
}
