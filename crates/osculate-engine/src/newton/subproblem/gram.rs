//! The exact minimum, from the Gram matrix of a working set. Sweeps find most of the support. An active set then does
//! the rest, or for groups Newton's method does, and neither minds the conditioning.

use std::cell::OnceCell;
use std::ops::Range;

use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use super::active_set::{ActiveSet, Member};
use super::descent::{Visited, sweep};
use super::{Coordinate, Coupling, GroupCurvature, Subproblem};
use crate::Result;
use crate::objective::Matrices;
use crate::precondition::{Linearisation, jittered_factor, penalised};

/// A few sweeps, and one more for so many columns, which keeps them below the cost of a factor.
const LEAST_SWEEPS: usize = 5;
const COLUMNS_A_SWEEP: usize = 40;
const COLUMNS_A_LATER_SWEEP: usize = 200;
/// Raising the diagonal by this share makes a singular working set definite, and slows no direction that has digits.
const JITTER: f64 = 1e-13;
/// Sweeps alone will do once one gains this share of the accuracy asked for, which leaves room for slow directions.
const SETTLED: f64 = 1e-6;
/// Newton steps end when one promises this share of all that has been gained, or after so many and one for each group.
const EXACT: f64 = 1e-18;
const MOST_STEPS: usize = 30;
const MOST_HALVINGS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Exactness {
    /// About so much may be left to gain.
    Within(f64),
    Exact,
    /// Even in directions that the matrix has lost to rounding.
    AllDigits,
}

/// Its state is its product with the moves.
struct Gram {
    /// Both triangles, with the ridge.
    matrix: Lower,
    /// At the first position of each group.
    groups: Vec<OnceCell<GroupCurvature>>,
}

impl Coupling for Gram {
    fn origin(&self) -> Vec<f64> {
        vec![0.0; self.matrix.size]
    }

    fn multiply(&self, block: Range<usize>, state: &[f64], products: &mut [f64]) {
        products.copy_from_slice(&state[block]);
    }

    fn follow(&self, block: Range<usize>, moves: &[f64], state: &mut [f64]) {
        moves
            .iter()
            .zip(block)
            .filter(|by| *by.0 != 0.0)
            .for_each(|(&by, at)| add_scaled(state, by, &self.matrix.values[at * self.matrix.size..]));
    }

    fn energy(&self, moves: &[f64], state: &[f64]) -> f64 {
        dot(moves, state)
    }

    fn curvature(&self, at: usize) -> f64 {
        self.matrix[(at, at)]
    }

    fn group_curvature(&self, block: Range<usize>, group: &[Coordinate]) -> &GroupCurvature {
        self.groups[block.start]
            .get_or_init(|| GroupCurvature::of_matrix(self.matrix.reordered(&Vec::from_iter(block)), group))
    }
}

impl Subproblem {
    /// `gram` may have more features than the working set, unless all digits are wanted.
    pub fn minimise_by_gram(
        &self,
        linearisation: &Linearisation<'_, '_>,
        gram: &Matrices,
        exactness: Exactness,
    ) -> Result<Vec<f64>> {
        let (work, layout) = (linearisation.work, linearisation.penalty.layout());
        let outputs = layout.outputs;
        let column = |feature: usize| {
            gram.request
                .columns
                .as_ref()
                .map_or(feature, |columns| columns.partition_point(|&own| (own as usize) < feature))
        };
        let places: Vec<usize> =
            self.indices.iter().map(|index| column(index / outputs) * outputs + index % outputs).collect();
        let weights = places.iter().take(if layout.intercept { places.len() - outputs } else { 0 });
        let center: Vec<f64> = weights.map(|place| gram.center.get(place / outputs).copied().unwrap_or(0.0)).collect();
        let mut problem = self.centred(&center, outputs);
        problem.coordinates.iter_mut().for_each(|at| at.ridge = 0.0);
        let matrix = penalised(gram.matrices[0].clone(), &linearisation.penalty_on(gram)).reordered(&places);
        let hessian = Gram { matrix, groups: places.iter().map(|_| OnceCell::new()).collect() };

        let size = places.len();
        let accuracy = if let Exactness::Within(accuracy) = exactness { accuracy } else { 0.0 };
        let mut state = vec![0.0; 2 * size];
        let (mut total, mut is_settled) = (0.0, false);
        let is_grouped = linearisation.penalty.is_grouped();
        for count in 0..LEAST_SWEEPS + size / COLUMNS_A_SWEEP {
            work.check()?;
            if is_grouped {
                problem.shuffle(count);
            }
            let gain = sweep(&problem, &hessian, &mut state, Visited::All);
            total += gain;
            is_settled = gain < SETTLED * accuracy;
            if is_settled {
                break;
            }
        }
        if !is_settled && is_grouped {
            problem.finish_by_newton(work, &hessian, &mut state, (EXACT * total).max(accuracy))?;
        } else if !is_settled {
            let mend = |order: &[usize]| {
                if exactness == Exactness::AllDigits {
                    Ok(linearisation.mend(gram, order)?.map(|mended| mended.factor))
                } else {
                    Ok(None)
                }
            };
            problem.finish_by_active_set(work, &hessian.matrix, &mut state[..size], mend)?;
        }
        state.truncate(size);
        self.uncentre(&center, outputs, &mut state);
        Ok(state)
    }

    /// `mend` may give a better factor, for an order of the coordinates.
    fn finish_by_active_set(
        &self,
        work: &Work<'_>,
        hessian: &Lower,
        moves: &mut [f64],
        mend: impl Fn(&[usize]) -> Result<Option<Lower>>,
    ) -> Result<()> {
        let member = |(index, (&coordinate, &by)): (usize, (&Coordinate, &f64))| Member {
            index,
            coordinate,
            by,
            side: (coordinate.start + by).signum(),
        };
        let mut members: Vec<Member> = self.coordinates.iter().zip(&*moves).enumerate().map(member).collect();
        let is_held = |member: &Member| member.coordinate.lasso > 0.0 && member.coordinate.start + member.by == 0.0;
        members.sort_by_key(is_held);
        let order: Vec<usize> = members.iter().map(|member| member.index).collect();
        let factor = match mend(&order)? {
            Some(factor) => factor,
            None => jittered_factor(work, || hessian.reordered(&order), JITTER)?.0,
        };
        let mut set = ActiveSet { factor, support: members.partition_point(|member| !is_held(member)), members };
        set.minimise(work)?;
        set.members.iter().for_each(|member| moves[member.index] = member.by);
        Ok(())
    }

    /// The penalty is smooth in the groups that are in use. Sweeps after each step let others in.
    fn finish_by_newton(&self, work: &Work<'_>, hessian: &Gram, state: &mut [f64], accuracy: f64) -> Result<()> {
        let size = self.coordinates.len();
        for _ in 0..MOST_STEPS + self.blocks.len() {
            work.check()?;
            let (moves, products) = state.split_at_mut(size);
            let mut here = self.clone();
            for ((at, by), product) in here.coordinates.iter_mut().zip(&*moves).zip(&*products) {
                (at.start, at.slope) = (at.start + by, at.slope + product);
            }
            let (step, promised) = here.newton_step(work, &hessian.matrix)?;
            let taken = here.search(hessian, &step);
            if let Some(taken) = &taken {
                hessian.follow(0..size, taken, products);
                for (at, by) in taken.iter().enumerate() {
                    moves[at] = if here.coordinates[at].start + by == 0.0 {
                        -self.coordinates[at].start
                    } else {
                        moves[at] + by
                    };
                }
            }
            let gain: f64 = (0..=size / COLUMNS_A_LATER_SWEEP).map(|_| sweep(self, hessian, state, Visited::All)).sum();
            let was_zero = |block: &Range<usize>| block.clone().all(|at| here.coordinates[at].start == 0.0);
            // A step that gains nothing is down to rounding, unless a group has just come in.
            let is_stuck =
                taken.is_none() && self.blocks.iter().all(|block| !was_zero(block) || self.is_zero(block, state));
            if is_stuck || promised.max(gain) <= accuracy {
                break;
            }
        }
        Ok(())
    }

    /// From where it starts, in the blocks that are in use, with what it promises.
    fn newton_step(&self, work: &Work<'_>, hessian: &Lower) -> Result<(Vec<f64>, f64)> {
        let mut step = vec![0.0; self.coordinates.len()];
        let in_use: Vec<&Range<usize>> = self.blocks.iter().filter(|block| !self.is_zero(block, &step)).collect();
        let order: Vec<usize> = in_use.iter().flat_map(|&block| block.clone()).collect();
        let mut matrix = hessian.reordered(&order);
        let mut slopes = Vec::with_capacity(order.len());
        for group in in_use.iter().map(|&block| &self.coordinates[block.clone()]) {
            let first = slopes.len();
            let length =
                group.iter().map(|at| (at.lasso * at.start).powi(2)).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
            let pull = |at: &Coordinate| at.lasso * (at.lasso * at.start / length);
            slopes.extend(group.iter().map(|at| -at.slope - pull(at)));
            for (place, at) in group.iter().enumerate().filter(|_| group.len() > 1) {
                let entries = matrix.below_mut(first + place);
                entries[0] += at.lasso * at.lasso / length;
                entries
                    .iter_mut()
                    .zip(&group[place..])
                    .for_each(|(entry, other)| *entry -= pull(at) * pull(other) / length);
            }
        }
        let mut solved = slopes.clone();
        jittered_factor(work, || matrix.clone(), JITTER)?.0.solve_factored(&mut solved);
        order.iter().zip(&solved).for_each(|(&at, &by)| step[at] = by);
        Ok((step, dot(&slopes, &solved)))
    }

    /// A part of a step that lowers the value. Groups that it would turn round go to zero: all of them if that will do,
    /// or else the first.
    fn search(&self, hessian: &Gram, step: &[f64]) -> Option<Vec<f64>> {
        let turn = |block: &Range<usize>| {
            let product = |with: &dyn Fn(usize) -> f64| {
                block
                    .clone()
                    .map(|at| self.coordinates[at].lasso.powi(2) * self.coordinates[at].start * with(at))
                    .sum::<f64>()
            };
            let length = product(&|at| self.coordinates[at].start) / -product(&|at| step[at]);
            (0.0 < length && length < 1.0).then(|| (length, block.clone()))
        };
        let (length, turning) =
            self.blocks.iter().filter_map(turn).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((1.0, 0..0));
        let part = |length: f64| Vec::from_iter(step.iter().map(|by| length * by));
        let mut first = part(length);
        turning.for_each(|at| first[at] = -self.coordinates[at].start);
        let shorter =
            std::iter::successors(Some(0.5 * length), |length| Some(0.5 * length)).take(MOST_HALVINGS).map(part);
        let projected = [1.0, 0.5, 0.25]
            .into_iter()
            .filter(|&longer| longer > length)
            .map(|length| self.stopped_at_zero(part(length)));
        projected.chain([first]).chain(shorter).find(|moves| {
            let mut products = vec![0.0; moves.len()];
            hessian.follow(0..moves.len(), moves, &mut products);
            self.change(moves) + 0.5 * dot(moves, &products) < 0.0
        })
    }
}
