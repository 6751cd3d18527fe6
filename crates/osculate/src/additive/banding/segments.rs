//! Cuts a row of cells into the runs that cost least, by dynamic programming (Fisher, "On grouping for maximum
//! homogeneity").

use std::ops::{Add, Range, Sub};

/// What some rows add up to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums {
    pub curvature: f64,
    /// Of the scores to be followed, each times its curvature.
    pub total: f64,
    pub exposure: f64,
    pub rows: f64,
}

impl Sums {
    pub fn mean(self) -> f64 {
        if self.curvature > 0.0 && self.rows > 0.0 { self.total / self.curvature } else { 0.0 }
    }

    /// The deviance that one step for all the rows takes away.
    pub fn explained(self) -> f64 {
        self.total * self.mean()
    }

    /// The deviance that one step for both costs over one for each.
    pub fn cost_of_joining(self, other: Self) -> f64 {
        self.explained() + other.explained() - (self + other).explained()
    }

    fn with(self, other: Self, sign: f64) -> Self {
        Self {
            curvature: self.curvature + sign * other.curvature,
            total: self.total + sign * other.total,
            exposure: self.exposure + sign * other.exposure,
            rows: self.rows + sign * other.rows,
        }
    }
}

impl Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.with(other, 1.0)
    }
}

impl Sub for Sums {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.with(other, -1.0)
    }
}

impl std::iter::Sum for Sums {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

/// The sums of the cells before each one, and of all. Those of a run are the difference of two.
pub(super) fn running(cells: impl Iterator<Item = Sums>) -> Vec<Sums> {
    let mut sums = vec![Sums::default()];
    cells.for_each(|cell| sums.push(sums[sums.len() - 1] + cell));
    sums
}

/// No more than `most` runs that cover so many cells. A run that is not allowed costs infinity.
pub(super) fn cheapest(count: usize, most: usize, cost: impl Fn(Range<usize>) -> f64) -> Vec<Range<usize>> {
    let costs: Vec<Vec<f64>> = (0..=count).map(|end| (0..end).map(|start| cost(start..end)).collect()).collect();
    // For each number of runs and each end: the least cost, and where the last run starts.
    let mut best = vec![Vec::from_iter((0..=count).map(|end| (if end == 0 { 0.0 } else { f64::INFINITY }, 0)))];
    for runs in 0..most.min(count) {
        let extended = |costs: &Vec<f64>| {
            let starts = costs.iter().enumerate().map(|(start, cost)| (best[runs][start].0 + cost, start));
            starts.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f64::INFINITY, 0))
        };
        best.push(costs.iter().map(extended).collect());
    }
    let chosen = (1..best.len()).min_by(|&a, &b| best[a][count].0.total_cmp(&best[b][count].0)).unwrap_or(0);
    let mut end = count;
    let mut runs = Vec::new();
    for best in best[1..=chosen].iter().rev() {
        runs.insert(0, best[end].1..end);
        end = best[end].1;
    }
    runs
}

/// Gives the cells the nearest means that never fall, once they are multiplied by `sign`, by pooling those that do.
pub(super) fn make_monotone(cells: &mut [Sums], sign: f64) {
    let mut pools = Vec::<(usize, Sums)>::new();
    for (at, &cell) in cells.iter().enumerate() {
        let mut pool = (at, cell);
        let is_out_of_order =
            |before: Sums, own: Sums| before.rows * own.rows == 0.0 || sign * before.mean() > sign * own.mean();
        while let Some(before) = pools.pop_if(|before| is_out_of_order(before.1, pool.1)) {
            pool = (before.0, before.1 + pool.1);
        }
        pools.push(pool);
    }
    for (first, pool) in pools {
        cells[first..].iter_mut().for_each(|cell| cell.total = pool.mean() * cell.curvature);
    }
}

#[cfg(test)]
mod tests {
    use osculate_numerics::random::uniform;

    use super::*;

    #[test]
    fn no_other_runs_cost_less() {
        const CELLS: usize = 9;
        for seed in 0..20 {
            let cost =
                |run: Range<usize>| uniform(seed, (run.start * 16 + run.end) as u64) * (run.len() as f64).powi(2);
            let of_cuts = |cuts: u32| {
                let ends = Vec::from_iter((0..=CELLS).filter(|&end| end % CELLS == 0 || cuts >> (end - 1) & 1 == 1));
                ends.windows(2).map(|pair| cost(pair[0]..pair[1])).sum::<f64>()
            };
            let least =
                (0..1u32 << (CELLS - 1)).filter(|cuts| cuts.count_ones() < 4).map(of_cuts).fold(f64::MAX, f64::min);
            let found: f64 = cheapest(CELLS, 4, cost).into_iter().map(cost).sum();
            assert!((found - least).abs() < 1e-12);
        }
    }
}
