//! A path of L1 penalties on tall data. One Gram matrix serves many of them, kept true along the way by secant updates,
//! so a step costs one pass. For least squares it costs none.

use osculate_numerics::budget::Reserved;
use osculate_numerics::simd::vector::{add_scaled, dot};

use super::{Approach, Subsolver, steps_allowed};
use crate::Result;
use crate::design::Layout;
use crate::newton::proximal::ACCURACY;
use crate::newton::subproblem::{Exactness, Subproblem};
use crate::newton::{Newton, StepInfo};
use crate::objective::{Matrices, Request};
use crate::penalty::Penalty;
use crate::precondition::Cost;

/// The matrix may have so many coefficients, cost so many passes, and have so many copies alive at once.
const MOST_COEFFICIENTS: usize = 1000;
const MOST_PASSES: f64 = 40.0;
const COPIES: f64 = 5.0;
/// A matrix is stale once a step leaves this share of what it promised.
const STALE: f64 = 0.02;
/// Below this share of the null model's loss, a loss that is worked out from the matrix has lost its digits.
const FAINT_LOSS: f64 = 1e-6;

#[derive(Default)]
pub(super) struct KeptGram {
    gram: Option<Matrices>,
    memory: Option<Reserved>,
}

impl KeptGram {
    fn suits(&mut self, newton: &Newton<'_, '_>, target: &Penalty) -> bool {
        let (shape, layout) = (newton.objective.shape(), newton.objective.layout());
        let is_cheap = || Cost { shape, layout }.hessian(shape.rows as f64) < MOST_PASSES * shape.pass_cycles;
        // The first penalty is solved from afar, and may be the only one.
        let is_on_path = !newton.control.certify && !newton.point.gradient.is_empty() && !newton.control.follows_path;
        let is_tall = layout.len() <= MOST_COEFFICIENTS.min(shape.rows) && shape.kind.has_gram();
        let suits = target.has_l1() && is_on_path && is_tall && shape.provable && !shape.flat_start && is_cheap();
        if suits && self.memory.is_none() {
            self.memory = newton.work.memory.try_reserve(8.0 * COPIES * (layout.len() as f64).powi(2));
        }
        suits && self.memory.is_some()
    }
}

impl<'a> Subsolver<'a> for KeptGram {
    fn approach(&mut self, newton: &mut Newton<'a, '_>, target: &Penalty) -> Result<Approach> {
        let Some(rows) = newton.objective.by_rows().filter(|_| self.suits(newton, target)) else {
            return Ok(Approach::Unsuited);
        };
        newton.start(target)?;
        (newton.progress.at_target, newton.damping, newton.curvature) = (true, 0.0, None);
        let layout = target.layout();
        let is_quadratic = newton.objective.shape().concordance == Some(0.0);
        let mut earlier = f64::INFINITY;
        for _ in 0..steps_allowed(newton) {
            let gram = match &mut self.gram {
                Some(gram) => gram,
                None => self.gram.insert(rows.gram(newton.work, &newton.point, Request::exact())?),
            };
            let problem = Subproblem::new(target, &newton.point, &newton.working_set().0);
            let moves =
                problem.minimise_by_gram(&newton.linearisation(), gram, Exactness::Within(ACCURACY * newton.goal()))?;
            let (step, promised) = (problem.spread(&moves, layout), -problem.change(&moves));
            newton.progress.estimate = 0.5 * promised.abs();
            let is_last = newton.progress.estimate <= newton.goal().max(newton.point.noise);
            let info = StepInfo { decrement: promised.max(0.0).sqrt(), iterations: 1, ..StepInfo::default() };
            if is_last || (is_quadratic && newton.point.loss > FAINT_LOSS * newton.control.null) {
                newton.move_by_model(&step, &Centred { gram, layout }.multiply(&step));
                newton.record(info)?;
                if is_last {
                    return Ok(Approach::Near);
                }
                continue;
            }
            let Some((point, 1.0)) = newton.backtrack_along(&step, promised)? else { break };
            let old = newton.advance(point);
            newton.record(info)?;
            let mut change = newton.point.gradient.clone();
            add_scaled(&mut change, -1.0, &old.gradient);
            target.add_gradient(newton.work, -1.0, &step, &mut change);
            Centred { gram, layout }.update(step, change);
            if !is_quadratic && promised > STALE * std::mem::replace(&mut earlier, promised) {
                (self.gram, earlier) = (None, f64::INFINITY);
            }
        }
        self.gram = None;
        Ok(Approach::Moved)
    }
}

impl Newton<'_, '_> {
    /// Takes a step with no pass, given the Hessian of the loss times it.
    fn move_by_model(&mut self, step: &[f64], product: &[f64]) {
        let (point, penalty) = (&mut self.point, &self.penalty);
        penalty.add_gradient(self.work, -1.0, &point.coefficients, &mut point.gradient);
        point.loss = (point.loss + dot(step, &point.gradient) + 0.5 * dot(step, product)).max(0.0);
        add_scaled(&mut point.coefficients, 1.0, step);
        add_scaled(&mut point.gradient, 1.0, product);
        point.value = point.loss + penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
    }
}

/// A matrix of centred features, for steps and slopes of the features as they are.
struct Centred<'g> {
    gram: &'g mut Matrices,
    layout: Layout,
}

impl Centred<'_> {
    /// Each coefficient that is centred, with its intercept and its centre.
    fn shifts(&self) -> impl Iterator<Item = (usize, usize, f64)> + '_ {
        let Layout { outputs, intercept, .. } = self.layout;
        let indices = (0..self.gram.center.len() * outputs).filter(move |_| intercept);
        indices.map(move |index| (index, self.layout.weights() + index % outputs, self.gram.center[index / outputs]))
    }

    /// Makes a step that of the centred features, and returns the matrix times it.
    fn image(&self, step: &mut [f64]) -> Vec<f64> {
        self.shifts().for_each(|(index, intercept, center)| step[intercept] += center * step[index]);
        let mut image = vec![0.0; step.len()];
        for (at, &by) in step.iter().enumerate() {
            let entries = self.gram.matrices[0].below(at);
            image[at] += dot(entries, &step[at..]);
            add_scaled(&mut image[at + 1..], by, &entries[1..]);
        }
        image
    }

    fn multiply(&self, step: &[f64]) -> Vec<f64> {
        let mut image = self.image(&mut step.to_vec());
        self.shifts().for_each(|(index, intercept, center)| image[index] += center * image[intercept]);
        image
    }

    /// The BFGS update, for a step that made this change of the loss's gradient.
    fn update(&mut self, mut step: Vec<f64>, mut change: Vec<f64>) {
        let image = self.image(&mut step);
        self.shifts().for_each(|(index, intercept, center)| change[index] -= center * change[intercept]);
        let (seen, expected) = (dot(&step, &change), dot(&step, &image));
        for at in (0..step.len()).filter(|_| seen > 0.0 && expected > 0.0) {
            let entries = self.gram.matrices[0].below_mut(at);
            add_scaled(entries, change[at] / seen, &change[at..]);
            add_scaled(entries, -image[at] / expected, &image[at..]);
        }
    }
}
