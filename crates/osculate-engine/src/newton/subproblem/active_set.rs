//! Minimises a quadratic plus an L1 term exactly, from a triangular factor of its Hessian.

use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use super::Coordinate;
use crate::Result;

/// Coefficients may join and leave the support this many times each, on average, before rounding is blamed.
const MOST_CHANGES: usize = 6;

/// The coefficients, in the order of the factor's rows. Those that are free to move come first.
pub(super) struct ActiveSet {
    pub factor: Lower,
    pub members: Vec<Member>,
    pub support: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub index: usize,
    pub coordinate: Coordinate,
    pub by: f64,
    /// The sign that it has, or is about to take.
    pub side: f64,
}

impl ActiveSet {
    /// Newton steps on the support, each as far as the first coefficient to reach zero. When one goes all the way, the
    /// coefficient that gains most joins. Each change costs the square of the size, and conditioning does not matter.
    pub fn minimise(&mut self, work: &Work<'_>) -> Result<()> {
        let size = self.members.len();
        (1..size).for_each(|column| self.factor.values[column * size..][..column].fill(0.0));
        let mut curvatures = vec![0.0; size];
        self.members
            .iter()
            .zip(self.factor.row_squares())
            .for_each(|(member, square)| curvatures[member.index] = square);
        let mut refused = vec![false; size];
        for _ in 0..MOST_CHANGES * size + 1 {
            work.check()?;
            if let Some((place, length)) = self.step() {
                // One that joins only to turn back was let in by rounding.
                refused[self.members[place].index] = length == 0.0;
                self.support -= 1;
                self.shift(place, self.support);
                continue;
            }
            let slopes = self.slopes();
            let gain = |place: usize| {
                let Member { index, coordinate, .. } = self.members[place];
                if refused[index] { 0.0 } else { (slopes[place].abs() - coordinate.lasso) / curvatures[index].sqrt() }
            };
            let best =
                (self.support..size).filter(|&place| gain(place) > 0.0).max_by(|&a, &b| gain(a).total_cmp(&gain(b)));
            let Some(place) = best else { break };
            self.members[place].side = -slopes[place].signum();
            self.shift(place, self.support);
            self.support += 1;
        }
        Ok(())
    }

    /// Of the quadratic, where the members stand.
    fn slopes(&self) -> Vec<f64> {
        let moves: Vec<f64> = self.members.iter().map(|member| member.by).collect();
        let mut slopes: Vec<f64> = self.members.iter().map(|member| member.coordinate.slope).collect();
        for column in 0..moves.len() {
            let entries = self.factor.below(column);
            add_scaled(&mut slopes[column..], dot(entries, &moves[column..]), entries);
        }
        slopes
    }

    /// Returns the member that blocked the step, if one did, and the share of the step that was taken.
    fn step(&mut self) -> Option<(usize, f64)> {
        let slopes = self.slopes();
        let free = &mut self.members[..self.support];
        let mut step: Vec<f64> =
            free.iter().zip(slopes).map(|(member, slope)| -slope - member.coordinate.lasso * member.side).collect();
        self.factor.solve_factored(&mut step);
        let room = |(place, (member, by)): (usize, (&Member, &f64))| {
            let length = (-(member.coordinate.start + member.by) / by).max(0.0);
            (member.coordinate.lasso > 0.0 && by * member.side < 0.0 && length < 1.0).then_some((place, length))
        };
        let blocked = free.iter().zip(&step).enumerate().filter_map(room).min_by(|a, b| a.1.total_cmp(&b.1));
        let length = blocked.map_or(1.0, |blocked| blocked.1);
        free.iter_mut().zip(step).for_each(|(member, by)| member.by += length * by);
        blocked.inspect(|&(place, _)| free[place].by = -free[place].coordinate.start)
    }

    /// Moves a member to another place, and makes the factor triangular again by Givens rotations.
    fn shift(&mut self, from: usize, to: usize) {
        fn shift_in<T>(items: &mut [T], from: usize, to: usize) {
            if from < to { items[from..=to].rotate_left(1) } else { items[to..=from].rotate_right(1) }
        }
        let size = self.members.len();
        shift_in(&mut self.members, from, to);
        self.factor.values.chunks_exact_mut(size).take(from.max(to) + 1).for_each(|column| shift_in(column, from, to));
        // Each entry above the diagonal, as its row and the column to its left.
        for (row, column) in
            (from..to).map(|column| (column, column)).chain((to..from).rev().map(|column| (to, column)))
        {
            let (left, right) = self.factor.values[column * size..][..2 * size].split_at_mut(size);
            let length = left[row].hypot(right[row]);
            if length > 0.0 {
                let (cosine, sine) = (left[row] / length, right[row] / length);
                for (left, right) in left[row..].iter_mut().zip(&mut right[row..]) {
                    (*left, *right) = (cosine * *left + sine * *right, cosine * *right - sine * *left);
                }
                right[row] = 0.0;
            }
        }
    }
}
