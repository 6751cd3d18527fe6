//! The Newton step of the coefficients and the parameters, and the proof that it gives.

use faer::{Col, ColRef, Mat};
use osculate_numerics::linalg::usable;
use osculate_numerics::simd::vector::{add_scaled, dot, largest_magnitude, scale};
use osculate_numerics::work::Work;

use super::{Iterate, Joint};
use crate::newton::{Accuracy, Certifier, Newton, ParameterStep};
use crate::objective::{ByRows, Kind, Objective, Request};
use crate::precondition::{BRIEF, Border, Cholesky, Cost, InverseRoot, Linearisation};
use crate::solve::Problem;
use crate::{Error, Result};

/// The whole Hessian may cost this many passes, or a brief while.
const HESSIAN_PASSES: f64 = 20.0;
/// What inverting it at every step costs, for each cube of its size.
const INVERSE_CYCLES: f64 = 2.0;
/// The squared decrement bounds the gap while no row can lose more than this exponent of its curvature. The theorem
/// allows 1, and the rest covers the error of the factor.
const LARGEST_REACH: f64 = 0.5;
/// A Hessian serves until scores have moved this far.
const MOST_DRIFT: f64 = 0.5;
/// With no more rows than this, a fresh Hessian costs little, and gives the last step all its digits.
const MANY_ROWS: usize = 200_000;
const SOLVED: Accuracy = Accuracy::Share { share: 1e-6, most_iterations: 50 };
/// The residual of a system may take this share of a proof's bound.
const OF_BOUND: f64 = 0.04;

/// How the inverse Hessian of the coefficients is applied.
pub(super) enum Inverse {
    /// By its root, once that has been measured, with the most that any score or parameter has moved since.
    Whole { root: Option<InverseRoot>, drift: f64 },
    /// By conjugate gradients.
    Iterative,
    /// Where both are dear, a step moves the coefficients only by their scale and intercept, which is most of how they
    /// depend on the parameters. The usual solver then does the rest.
    ScaleAndIntercept,
}

impl Inverse {
    pub fn choose(work: &Work<'_>, problem: &Problem<'_>) -> Self {
        let shape = problem.objective.shape();
        let layout = problem.objective.layout;
        let cycles = Cost { shape, layout }.hessian(shape.rows as f64) + INVERSE_CYCLES * (layout.len() as f64).powi(3);
        let is_cheap = cycles <= BRIEF + HESSIAN_PASSES * shape.pass_cycles;
        let fits = 2.0 * Cholesky::inverse_bytes(layout) < work.memory.free();
        if shape.kind == Kind::Grid {
            Self::Iterative
        } else if is_cheap && fits && shape.provable && !problem.penalty.has_l1() {
            Self::Whole { root: None, drift: 0.0 }
        } else {
            Self::ScaleAndIntercept
        }
    }

    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole { .. })
    }

    pub fn add_drift(&mut self, moved: f64) {
        if let Self::Whole { drift, .. } = self {
            *drift += moved;
        }
    }
}

pub(super) struct Direction {
    /// Of the coefficients, and then the parameters.
    pub step: Vec<f64>,
    pub squared_decrement: f64,
    /// The part of that which the coefficients would not gain alone.
    pub of_parameters: f64,
    /// Of the gap, if one is proved.
    pub bound: Option<f64>,
    pub is_definite: bool,
    /// The most that it moves any score, if it comes from a sound factor of the whole Hessian. Otherwise infinite.
    pub largest_move: f64,
}

impl Direction {
    /// A step of each parameter by its own curvature, which goes downhill even where that is negative.
    pub fn of_parameters(here: &Iterate<'_>) -> Self {
        let slopes = &here.shape.slopes;
        let curvatures = here.shape.hessian.diagonal();
        let moves: Vec<f64> =
            slopes.iter().zip(curvatures).map(|(slope, curvature)| -slope / usable(curvature.abs())).collect();
        let squared_decrement = -dot(&moves, slopes);
        Self {
            step: [vec![0.0; here.objective.layout.len()], moves].concat(),
            squared_decrement,
            of_parameters: squared_decrement,
            bound: None,
            is_definite: false,
            largest_move: 0.0,
        }
    }
    /// `own` is the step that the coefficients would take alone.
    fn new(here: &Iterate<'_>, mut own: Vec<f64>, border: &Border) -> Result<Self> {
        let of_coefficients = -dot(&own, &here.point.gradient);
        let slopes =
            ColRef::from_slice(&here.shape.slopes) + here.shape.cross_matrix().transpose() * ColRef::from_slice(&own);
        let whitened: Col<f64> = border.of_parameters().transpose() * slopes;
        own.resize(border.steps.nrows(), 0.0);
        own.iter_mut().zip((&border.steps * &whitened).iter()).for_each(|(part, by)| *part -= by);
        if !own.iter().all(|part| part.is_finite()) {
            return Err(Error::data("the derivatives of the loss overflow: the targets or offsets are too large"));
        }
        let of_parameters = whitened.squared_norm_l2();
        Ok(Self {
            step: own,
            squared_decrement: of_coefficients.max(0.0) + of_parameters,
            of_parameters,
            bound: None,
            is_definite: border.is_definite,
            largest_move: f64::INFINITY,
        })
    }
}

impl<'p, 'w> Joint<'p, '_, 'w> {
    pub(super) fn direction(&mut self, here: &Iterate<'_>) -> Result<Direction> {
        match self.inverse {
            Inverse::Whole { .. } => self.direction_by_root(here),
            Inverse::Iterative => {
                let (own, border) = self.solve_iteratively(here)?;
                Direction::new(here, own, &border)
            }
            // The solver has just left the coefficients no slope along these.
            Inverse::ScaleAndIntercept => {
                let border = Border::of_root(self.work, self.scale_and_intercept(here)?.as_ref(), &here.shape)?;
                Direction::new(here, vec![0.0; here.objective.layout.len()], &border)
            }
        }
    }

    /// Gives a direction that promises next to nothing its bound, if the loss is convex in its parameters too. A bound
    /// by duality is kept only if it is below `wanted`.
    pub(super) fn prove(&mut self, here: &Iterate<'_>, direction: &mut Direction, wanted: f64) -> Result<()> {
        let Some(concordance) = here.objective.family.with(|loss| loss.nuisance()?.parameter_concordance()) else {
            return Ok(());
        };
        match &mut self.inverse {
            // A proof needs the Hessian as it is here.
            Inverse::Whole { root, drift } if *drift > 0.0 => {
                *root = None;
                *direction = self.direction(here)?;
            }
            Inverse::Iterative if self.problem.control.certify && direction.is_definite => {
                let moves = direction.step[here.objective.layout.len()..].to_vec();
                let pull =
                    ColRef::from_slice(&here.point.gradient) + here.shape.cross_matrix() * ColRef::from_slice(&moves);
                let vector = pull.iter().map(|slope| -slope).collect();
                let step =
                    self.solver_at(here)?.solve_systems(vec![vector], Accuracy::Gap(OF_BOUND * wanted))?.concat();
                let certifier = Certifier { linearisation: self.linearisation(here), step: &step };
                let bound =
                    certifier.by_own_step(Some(ParameterStep { shape: &here.shape, moves, concordance }), wanted)?;
                direction.bound = bound.filter(|&bound| bound <= wanted);
            }
            _ => {}
        }
        Ok(())
    }

    fn linearisation<'s>(&self, here: &'s Iterate<'_>) -> Linearisation<'s, 'w>
    where
        'p: 's,
    {
        Linearisation {
            work: self.work,
            objective: &here.objective,
            point: &here.point,
            penalty: &self.problem.penalty,
        }
    }

    fn solver_at<'s>(&self, here: &'s Iterate<'_>) -> Result<Newton<'s, 'w>>
    where
        'p: 's,
    {
        let Problem { penalty, control, .. } = self.problem;
        let mut newton = Newton::new(self.work, &here.objective, penalty, *control, Vec::new(), false)?;
        newton.point = here.point.clone();
        Ok(newton)
    }

    /// The step that the coefficients would take alone, and the border.
    pub(super) fn solve_iteratively(&self, here: &Iterate<'_>) -> Result<(Vec<f64>, Border)> {
        let cross = here.shape.cross_matrix();
        let mut vectors: Vec<Vec<f64>> = cross.col_iter().map(|column| column.iter().copied().collect()).collect();
        vectors.push(here.point.gradient.iter().map(|slope| -slope).collect());
        let mut solved = self.solver_at(here)?.solve_systems(vectors, SOLVED)?;
        let responses = Mat::from_fn(cross.nrows(), cross.ncols(), |row, column| solved[column][row]);
        Ok((solved.swap_remove(cross.ncols()), Border::new(self.work, responses.as_ref(), &here.shape)?))
    }

    fn direction_by_root(&mut self, here: &Iterate<'_>) -> Result<Direction> {
        let work = self.work;
        let Iterate { objective, point, shape } = here;
        let (root, drift) = match std::mem::replace(&mut self.inverse, Inverse::Iterative) {
            Inverse::Whole { root: Some(root), drift } if drift < MOST_DRIFT && objective.sums.rows > MANY_ROWS => {
                (root, drift)
            }
            _ => {
                (self.linearisation(here).factor(&objective.gram(work, point, Request::exact())?)?.inverse(work)?, 0.0)
            }
        };
        let steps = root.as_matrix();
        let own = steps * (steps.transpose() * ColRef::from_slice(&point.gradient));
        let border = Border::of_root(work, steps, shape)?;
        let mut direction = Direction::new(here, own.iter().map(|part| -part).collect(), &border)?;
        if root.is_sound() {
            let sizes = objective.rounding(work, point)?.largest.into_iter().chain([1.0]);
            direction.largest_move =
                sizes.zip(&direction.step[..steps.nrows()]).map(|(size, part)| size * part.abs()).sum();
        }
        let can_prove = drift == 0.0 && border.is_definite && root.is_sound() && self.problem.control.certify;
        if let Some(concordance) =
            objective.family.with(|loss| loss.nuisance()?.parameter_concordance()).filter(|_| can_prove)
        {
            direction.bound =
                self.bound(here, &border.beside(steps), direction.squared_decrement.sqrt(), concordance)?;
        }
        self.inverse = Inverse::Whole { root: Some(root), drift };
        Ok(direction)
    }

    /// A proven gap, from self-concordance. docs/certificate.md has the derivation.
    fn bound(&self, here: &Iterate<'_>, steps: &Mat<f64>, decrement: f64, concordance: f64) -> Result<Option<f64>> {
        let layout = here.objective.layout;
        let rounding = here.objective.rounding(self.work, &here.point)?;
        // The furthest that each unknown moves in a unit step.
        let moves: Vec<f64> = steps.row_iter().map(|row| row.norm_l2()).collect();
        let errors =
            moves.iter().enumerate().map(|(index, most)| most * rounding.of_gradient(index.min(layout.features)));
        let decrement = decrement + errors.map(|error| error * error).sum::<f64>().sqrt();
        let of_score = dot(&rounding.largest, &moves) + moves[layout.features];
        let reach = of_score + concordance * largest_magnitude(&moves[layout.len()..]);
        let of_rounding = rounding.score * here.point.curvature[0].sqrt();
        Ok((decrement * reach <= LARGEST_REACH).then(|| (decrement + of_rounding).powi(2)))
    }

    /// The intercept and the present coefficients, as steps that are orthonormal under the Hessian.
    fn scale_and_intercept(&self, Iterate { objective, point, .. }: &Iterate<'_>) -> Result<Mat<f64>> {
        let layout = objective.layout;
        let mut found = Vec::<(Vec<f64>, Vec<f64>)>::new();
        let intercept: Vec<f64> = (0..layout.len()).map(|index| f64::from(index == layout.features)).collect();
        let mut weights = point.coefficients.clone();
        weights[layout.features..].fill(0.0);
        for mut step in [intercept, weights] {
            found.iter().for_each(|(earlier, image)| {
                let overlap = dot(image, &step);
                add_scaled(&mut step, -overlap, earlier);
            });
            let mut image = objective.hessian_product(self.work, point, 0.0, &step)?;
            self.problem.penalty.add_gradient(self.work, 1.0, &step, &mut image);
            let length = dot(&step, &image).sqrt();
            if length > 0.0 && length.is_finite() {
                [&mut step, &mut image].into_iter().for_each(|vector| scale(vector, length.recip()));
                found.push((step, image));
            }
        }
        Ok(Mat::from_fn(layout.len(), found.len(), |row, column| found[column].0[row]))
    }
}
