//! Coordinate descent, a block at a time, on any Hessian that can follow a move.

use std::ops::Range;

use osculate_numerics::linalg::{Lower, cholesky};
use osculate_numerics::simd::vector::{add_scaled, dot};
use osculate_numerics::work::Work;

use super::{Coordinate, GroupCurvature, Subproblem};
use crate::Result;

/// Sweeps between two extrapolations.
const DEPTH: usize = 5;
/// Rounds stop once they gain this share of the accuracy asked for.
const SMALL_SHARE_OF_ACCURACY: f64 = 1e-3;
/// Gains are taken to fall no faster than this, whatever the last two sweeps say.
const LEAST_RATE: f64 = 0.3;
/// The strides, one after another, by which a line through two rounds is followed on.
const FURTHER: [f64; 6] = [0.25, 0.25, 0.5, 1.0, 2.0, 4.0];
/// Extrapolation leaves crumbs of this share of a move where there should be zeros.
const CRUMB: f64 = 1e-9;
/// Iterates whose differences are dependent to this share are not mixed.
const DEPENDENT: f64 = 1e-13;

/// A Hessian with no ridge. It follows the moves by a state that is affine in them. One that starts away from zero has
/// some of the slopes in it, and counts them twice in its energy.
pub trait Coupling {
    /// The state before any move.
    fn origin(&self) -> Vec<f64>;

    /// Sets `products` to a block's entries of the Hessian times the moves.
    fn multiply(&self, block: Range<usize>, state: &[f64], products: &mut [f64]);

    fn follow(&self, block: Range<usize>, moves: &[f64], state: &mut [f64]);

    /// The product of the moves with the Hessian times them.
    fn energy(&self, moves: &[f64], state: &[f64]) -> f64;

    /// That of a coordinate which is a block alone.
    fn curvature(&self, at: usize) -> f64;

    fn group_curvature(&self, block: Range<usize>, group: &[Coordinate]) -> &GroupCurvature;
}

/// When to stop.
#[derive(Clone, Copy)]
pub struct Effort {
    /// A round that gains this share of the total is the last.
    pub share: f64,
    pub accuracy: f64,
    /// Whether the fall of the gains may say, at any sweep, that what is left is below those two. The sweeps are then
    /// shuffled.
    pub is_hasty: bool,
    pub rounds: usize,
}

pub struct Descent {
    pub moves: Vec<f64>,
    pub state: Vec<f64>,
    /// About what is left to gain. It is infinite if the rounds ran out.
    pub left: f64,
}

/// The blocks that a sweep visits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Visited {
    All,
    InUse,
    Zeros,
}

/// Returns the least that it gained. The `state` of the Hessian follows the moves in the same vector.
pub(super) fn sweep(problem: &Subproblem, hessian: &impl Coupling, state: &mut [f64], visited: Visited) -> f64 {
    let (moves, state) = state.split_at_mut(problem.coordinates.len());
    let (mut found, mut scratch) = (Vec::new(), Vec::new());
    let mut gain = 0.0;
    for block in &problem.blocks {
        let is_zero = problem.is_zero(block, moves);
        if visited == if is_zero { Visited::InUse } else { Visited::Zeros } {
            continue;
        }
        let (group, moves) = (&problem.coordinates[block.clone()], &mut moves[block.clone()]);
        if let ([at], [by]) = (group, &mut *moves) {
            let mut product = [0.0];
            hessian.multiply(block.clone(), state, &mut product);
            let curvature = hessian.curvature(block.start) + at.ridge;
            let to = at.best(*by, at.slope + at.ridge * *by + product[0], curvature);
            if to != *by {
                hessian.follow(block.clone(), &[to - *by], state);
                gain += 0.5 * curvature * (to - *by).powi(2);
                *by = to;
            }
            continue;
        }
        found.resize(group.len(), 0.0);
        hessian.multiply(block.clone(), state, &mut found);
        found.iter_mut().zip(group).zip(&*moves).for_each(|((slope, at), by)| *slope += at.slope + at.ridge * by);
        if is_zero && found.iter().zip(group).map(|(slope, at)| (slope / at.lasso).powi(2)).sum::<f64>() <= 1.0 {
            continue;
        }
        gain += hessian.group_curvature(block.clone(), group).minimise(group, moves, &mut found, &mut scratch);
        found.iter_mut().zip(moves).for_each(|(to, by)| *to -= std::mem::replace(by, *to));
        hessian.follow(block.clone(), &found, state);
    }
    gain
}

/// Sweeps with Anderson extrapolation (Bertrand and Massias, "Anderson acceleration of coordinate descent").
pub fn descend(work: &Work<'_>, mut problem: Subproblem, hessian: &impl Coupling, effort: Effort) -> Result<Descent> {
    let size = problem.coordinates.len();
    let mut state = [vec![0.0; size], hessian.origin()].concat();

    let value = |problem: &Subproblem, state: &[f64]| {
        let (moves, state) = state.split_at(size);
        let of_ridge: f64 = problem.coordinates.iter().zip(moves).map(|(at, by)| at.ridge * by * by).sum();
        problem.change(moves) + 0.5 * (of_ridge + hessian.energy(moves, state))
    };
    let (mut last, mut total, mut left) = (0.0, 0.0, f64::INFINITY);

    let mut rate = LEAST_RATE;
    let mut behind = state.clone();
    'rounds: for round in 0..effort.rounds {
        work.check()?;
        let mut trail = vec![state.clone()];
        let mut earlier = f64::INFINITY;
        for epoch in 0..DEPTH {
            if effort.is_hasty {
                problem.shuffle(round * DEPTH + epoch);
            }
            // Blocks at zero seldom leave it, and get one look a round.
            let gain = sweep(&problem, hessian, &mut state, if epoch == 0 { Visited::All } else { Visited::InUse });
            total += gain;
            if epoch > 0 && gain < earlier {
                rate = (gain / earlier).max(0.5 * (rate + LEAST_RATE));
            }
            let is_known = if epoch == 0 { gain <= effort.accuracy } else { gain < earlier };
            earlier = gain;
            let enough = (effort.share * total).max(effort.accuracy) * (1.0 - rate);
            if effort.is_hasty
                && is_known
                && gain * rate <= enough
                && (epoch == 0 || sweep(&problem, hessian, &mut state, Visited::Zeros) <= enough)
            {
                left = gain * rate / (1.0 - rate);
                break 'rounds;
            }
            trail.push(state.clone());
        }
        let mut now = value(&problem, &state);
        if effort.is_hasty {
            // Shuffled sweeps are too unlike each other to be mixed, but the way from the end of the last round serves
            // as momentum.
            let way: Vec<f64> = state.iter().zip(&behind).map(|(now, then)| now - then).collect();
            behind.clone_from(&state);
            for length in FURTHER {
                let further = Vec::from_iter(state.iter().zip(&way).map(|(now, by)| now + length * by));
                let Some(lower) = Some(value(&problem, &further)).filter(|&lower| lower < now) else { break };
                (now, state) = (lower, further);
            }
        } else if let Some(mixed) = extrapolate(work, &trail, size)?.filter(|mixed| value(&problem, mixed) < now) {
            now = value(&problem, &mixed);
            state = mixed;
        }
        let gain = (last - now) * (1.0 + round as f64);
        last = now;
        if gain <= (-effort.share * now).max(SMALL_SHARE_OF_ACCURACY * effort.accuracy) {
            left = gain.max(0.0);
            break;
        }
    }
    let of_hessian = state.split_off(size);
    for (by, coordinate) in state.iter_mut().zip(&problem.coordinates) {
        *by = if (coordinate.start + *by).abs() <= CRUMB * by.abs() { -coordinate.start } else { *by };
    }
    Ok(Descent { moves: state, state: of_hessian, left })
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
