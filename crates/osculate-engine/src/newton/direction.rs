//! Solves Newton systems by preconditioned conjugate gradients, as accurately as each use needs.

use osculate_numerics::linalg::{ConjugateGradients, Stop};
use osculate_numerics::simd::vector::add_scaled;

use super::Newton;
use super::subsolver::stored_hessian;
use crate::Result;
use crate::objective::Curvature;
use crate::precondition::Factored;

/// The relative error in the Hessian norm at which a step still converges at a rate free of the condition number.
pub const STEP_ERROR: f64 = 1.0 / 7.0;
/// The most iterations for a step. A check of the ending has these and some times the passes so far.
const MOST_ITERATIONS: usize = 200;
const CHECK_EFFORT: f64 = 5.0;
/// Under blocks of the Hessian, a step that is still far from the optimum leaves this share of its gain to come.
const CLOSE_STEP: f64 = 1e-3;
/// One that may be the last leaves this share of the goal.
const OF_GOAL: f64 = 0.04;

/// How far conjugate gradients go.
#[derive(Clone, Copy)]
pub enum Accuracy {
    /// To about `STEP_ERROR`, judged by the latest gains.
    Step,
    /// Until the gain that the preconditioner still sees is this share of the gain so far.
    Share { share: f64, most_iterations: usize },
    /// Until the residual would add no more than this to a duality gap.
    Gap(f64),
    /// The same for a step that may end the solve, and otherwise `CLOSE`.
    Goal(f64),
    /// Until the residual's product with P^-1 times it is this.
    Residual(f64),
}

impl Accuracy {
    pub const CLOSE: Self = Self::Share { share: CLOSE_STEP, most_iterations: MOST_ITERATIONS };
}

impl Newton<'_, '_> {
    /// The step that ends a solve under blocks of the Hessian is also the dual point of its proof.
    pub(super) fn step_accuracy(&self) -> Accuracy {
        if !self.planner.is_blocked() || !self.progress.at_target {
            Accuracy::Step
        } else if self.control.certify {
            Accuracy::Goal(OF_GOAL * self.goal().max(self.point.noise * f64::EPSILON))
        } else {
            Accuracy::CLOSE
        }
    }

    /// The Newton step, and whether it reached its accuracy.
    pub(super) fn newton_direction(&self, factored: &Factored, accuracy: Accuracy) -> Result<(Vec<f64>, bool)> {
        self.solve_by(factored, self.point.gradient.iter().map(|slope| -slope).collect(), accuracy)
    }

    /// The inverse of the penalised Hessian, times each of some vectors.
    pub fn solve_systems(&mut self, vectors: Vec<Vec<f64>>, accuracy: Accuracy) -> Result<Vec<Vec<f64>>> {
        let factored = self.precondition()?;
        let solved = vectors.into_iter().map(|vector| Ok(self.solve_by(&factored, vector, accuracy)?.0)).collect();
        self.factored = Some(factored);
        solved
    }

    /// With the penalty. It costs no pass if the whole Hessian is at hand.
    pub fn hessian_product(&self, direction: &[f64]) -> Result<Vec<f64>> {
        let stored = match &self.curvature {
            Some(Curvature::Blocks(hessian)) => hessian.whole_product(direction),
            _ => None,
        };
        let mut product = match stored {
            Some(product) => product,
            None => self.objective.hessian_product(self.work, &self.point, self.damping, direction)?,
        };
        self.penalty.add_gradient(self.work, 1.0, direction, &mut product);
        Ok(product)
    }

    fn solve_by(&self, factored: &Factored, mut vector: Vec<f64>, accuracy: Accuracy) -> Result<(Vec<f64>, bool)> {
        let work = self.work;
        let mut start = vec![0.0; vector.len()];
        // Only a start: the stored Hessian has fewer digits than the rows, which have the last word.
        if let (Accuracy::Residual(floor), Factored::Diagonal(_)) = (accuracy, factored)
            && factored.energy(work, &vector) > floor
            && let Some(solution) = stored_hessian::solve(self, &vector, floor)?
        {
            add_scaled(&mut vector, -1.0, &self.hessian_product(&solution)?);
            start = solution;
        }
        let most_iterations = match accuracy {
            Accuracy::Share { most_iterations, .. } => most_iterations,
            Accuracy::Residual(_) => (CHECK_EFFORT * (MOST_ITERATIONS as f64 + work.passes())) as usize,
            Accuracy::Step | Accuracy::Gap(_) | Accuracy::Goal(_) => MOST_ITERATIONS,
        };
        let mut solver = ConjugateGradients::resumed(start, vector);
        let stop = solver.run(
            work,
            most_iterations,
            &|vector| factored.solve(work, vector),
            &|direction| self.hessian_product(direction),
            &|solver| self.is_accurate(solver, accuracy),
        )?;
        Ok((solver.solution, stop == Stop::Accurate))
    }

    fn is_accurate(&self, solver: &ConjugateGradients, accuracy: Accuracy) -> bool {
        let gains = solver.gains();
        match accuracy {
            Accuracy::Residual(floor) => solver.energy() <= floor,
            // Even a step that gains nothing is needed, to see whether it leads to infinity.
            _ if gains.is_empty() => false,
            Accuracy::Step => {
                let latest = &gains[gains.len().saturating_sub(2).min(gains.len() * 2 / 3)..];
                latest.iter().sum::<f64>() <= STEP_ERROR.powi(2) * solver.gain()
            }
            Accuracy::Share { share, .. } => solver.energy() < share * solver.gain(),
            Accuracy::Gap(gap) => {
                0.5 * solver.energy() < gap && 2.0 * self.penalty.inverse_form(self.work, &solver.residual) < gap
            }
            Accuracy::Goal(gap) => {
                let is_quadratic = self.objective.shape().concordance == Some(0.0);
                let is_far = !is_quadratic && CLOSE_STEP * 0.5 * solver.gain() > gap / OF_GOAL;
                self.is_accurate(solver, if is_far { Accuracy::CLOSE } else { Accuracy::Gap(gap) })
            }
        }
    }
}
