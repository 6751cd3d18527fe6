//! The problem of a proximal Newton step: a quadratic plus an L1 term, over a working set.

mod active_set;
mod columns;
mod descent;
mod gram;
mod group;

use std::ops::Range;

pub(super) use columns::Columns;
pub(super) use descent::{Coupling, Effort, descend};
pub(super) use gram::Exactness;
pub(super) use group::{GroupCurvature, MOST_ROTATED};
use osculate_numerics::random::mix;

use crate::design::Layout;
use crate::objective::Point;
use crate::penalty::{Penalty, shrink};

#[derive(Clone, Copy, Debug)]
pub(super) struct Coordinate {
    pub start: f64,
    /// Of the smooth part, with the ridge.
    pub slope: f64,
    pub ridge: f64,
    pub lasso: f64,
}

/// All of it but the Hessian.
#[derive(Clone)]
pub(super) struct Subproblem {
    /// The position of each coefficient among all, a group at a time, with the intercepts last.
    pub indices: Vec<usize>,
    pub coordinates: Vec<Coordinate>,
    /// The coordinates that share an L1 term. Each other one is a block alone.
    pub blocks: Vec<Range<usize>>,
}

impl Coordinate {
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

/// What some moves do to the L1 term of a block, with no digits lost where they are small.
fn growth(block: &[Coordinate], moves: impl Iterator<Item = f64>) -> f64 {
    let (mut before, mut after, mut difference) = (0.0, 0.0, 0.0);
    for (&Coordinate { start, lasso, .. }, by) in block.iter().zip(moves) {
        if block.len() == 1 {
            let is_same_side = (start + by) * start > 0.0;
            return lasso * if is_same_side { by * start.signum() } else { (start + by).abs() - start.abs() };
        }
        before += (lasso * start).powi(2);
        after += (lasso * (start + by)).powi(2);
        difference += (lasso * by) * (lasso * (2.0 * start + by));
    }
    if difference == 0.0 { 0.0 } else { difference / (before.sqrt() + after.sqrt()) }
}

impl Subproblem {
    /// On some whole groups of features, which are in order, and the intercepts.
    pub fn new(penalty: &Penalty, point: &Point, set: &[u32]) -> Self {
        let layout = penalty.layout();
        let (mut indices, mut blocks) = (Vec::new(), Vec::new());
        for group in set
            .iter()
            .map(|feature| (feature, penalty.group_of(feature)))
            .filter(|(feature, group)| group[0] == **feature)
        {
            let first = indices.len();
            indices.extend(penalty.coefficients_of(group.1));
            blocks.extend(penalty.is_grouped().then_some(first..indices.len()));
        }
        indices.extend(layout.weights()..layout.len());
        blocks.extend((blocks.last().map_or(0, |last| last.end)..indices.len()).map(|alone| alone..alone + 1));
        let coordinate = |&index: &usize| {
            let (ridge, lasso) = penalty.weights_of(index / layout.outputs);
            Coordinate { start: point.coefficients[index], slope: point.gradient[index], ridge, lasso }
        };
        Self { coordinates: indices.iter().map(coordinate).collect(), indices, blocks }
    }

    /// What this share of some moves does to the L1 term.
    pub fn growth(&self, moves: &[f64], length: f64) -> f64 {
        let of_block = |block: &Range<usize>| {
            growth(&self.coordinates[block.clone()], moves[block.clone()].iter().map(|by| length * by))
        };
        self.blocks.iter().map(of_block).sum()
    }

    /// What some moves do to the linear term and the L1 term. The two nearly cancel, and so are added a block at a
    /// time.
    pub fn change(&self, moves: &[f64]) -> f64 {
        let of_block = |block: &Range<usize>| {
            let (coordinates, moves) = (&self.coordinates[block.clone()], &moves[block.clone()]);
            coordinates.iter().zip(moves).map(|(at, by)| at.slope * by).sum::<f64>()
                + growth(coordinates, moves.iter().copied())
        };
        self.blocks.iter().map(of_block).sum()
    }

    /// The same moves, but that any block which they would turn round goes to zero.
    pub fn stopped_at_zero(&self, mut moves: Vec<f64>) -> Vec<f64> {
        for block in &self.blocks {
            let (group, moves) = (&self.coordinates[block.clone()], &mut moves[block.clone()]);
            if group.iter().zip(&*moves).map(|(at, by)| at.lasso.powi(2) * at.start * (at.start + by)).sum::<f64>()
                <= 0.0
                && group[0].lasso > 0.0
            {
                moves.iter_mut().zip(group).for_each(|(by, at)| *by = -at.start);
            }
        }
        moves
    }

    /// Some moves as a step of all the coefficients.
    pub fn spread(&self, moves: &[f64], layout: Layout) -> Vec<f64> {
        let mut step = vec![0.0; layout.len()];
        self.indices.iter().zip(moves).for_each(|(&index, &by)| step[index] = by);
        step
    }

    /// The minimum where the Hessian has only this diagonal, which includes the ridge.
    pub fn minimise_by_diagonal(&self, diagonal: &[f64]) -> Vec<f64> {
        let mut moves: Vec<f64> = self.coordinates.iter().map(|at| at.slope).collect();
        let (zeros, mut scratch) = (vec![0.0; moves.len()], Vec::new());
        for block in self.blocks.iter().cloned() {
            match &self.coordinates[block.clone()] {
                [at] => moves[block.start] = at.best(0.0, at.slope, diagonal[block.start]),
                group => {
                    let group = Vec::from_iter(group.iter().map(|at| Coordinate { ridge: 0.0, ..*at }));
                    GroupCurvature::of_diagonal(&diagonal[block.clone()], &group).minimise(
                        &group,
                        &zeros,
                        &mut moves[block],
                        &mut scratch,
                    );
                }
            }
        }
        moves
    }

    /// Where all columns share a factor, sweeps in a fixed order crawl, and those in a new one each time do not (Lee
    /// and Wright, "Random permutations fix a worst case for cyclic coordinate descent").
    fn shuffle(&mut self, sweep: usize) {
        for at in 1..self.blocks.len() {
            self.blocks.swap(at, (mix(sweep as u64, at as u64) % (at as u64 + 1)) as usize);
        }
    }

    /// Whether some moves leave a block at zero.
    fn is_zero(&self, block: &Range<usize>, moves: &[f64]) -> bool {
        block.clone().all(|at| self.coordinates[at].lasso > 0.0 && self.coordinates[at].start + moves[at] == 0.0)
    }

    /// The same for features that are measured from a `center`, which the intercept of each of so many outputs absorbs.
    pub fn centred(&self, center: &[f64], outputs: usize) -> Self {
        let mut centred = self.clone();
        for (at, center) in center.iter().enumerate() {
            centred.coordinates[at].slope -= center * self.coordinates[self.intercept_of(at, outputs)].slope;
        }
        centred
    }

    /// Makes the moves of that problem those of this one.
    pub fn uncentre(&self, center: &[f64], outputs: usize, moves: &mut [f64]) {
        center.iter().enumerate().for_each(|(at, center)| moves[self.intercept_of(at, outputs)] -= center * moves[at]);
    }

    /// The position of the intercept of a coordinate's output.
    fn intercept_of(&self, at: usize, outputs: usize) -> usize {
        self.indices.len() - outputs + at % outputs
    }
}
