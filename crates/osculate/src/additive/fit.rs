//! An additive problem whose terms, variances and rows are still changing, and where its solver stands.

use std::sync::Arc;

use osculate_engine::design::{Axis, SplineBasis};
use osculate_engine::loss::Family;
use osculate_engine::newton::{Accuracy, Newton, SingleStep, State};
use osculate_engine::objective::{BlockHessian, Objective, RowObjective, overflow};
use osculate_engine::pass::{Moments, Pass};
use osculate_engine::penalty::{Penalty, Prior};
use osculate_engine::solve::Problem;
use osculate_numerics::budget::Reserved;
use osculate_numerics::simd::vector::{dot, sum};
use osculate_numerics::work::Work;

use super::blocks::hessian_blocks;
use super::observations::Observations;
use super::smooth_term::{Role, SmoothTerm};
use crate::{Error, Result};

pub(super) struct Fit<'a, 'w> {
    pub work: &'a Work<'w>,
    /// The same rows on the encoded columns, and the moments of those.
    pub columns: RowObjective<'a>,
    moments: &'a Moments,
    /// On the grid. Its penalty is brought up to date by `penalise`.
    pub problem: Problem<'a>,
    /// The first is the intercept.
    pub smooths: Vec<SmoothTerm>,
    pub basis: Arc<SplineBasis>,
    pub observations: Observations,
    pub dispersion: f64,
    pub state: State,
    hessian_memory: Reserved,
}

impl<'a, 'w> Fit<'a, 'w> {
    /// From a problem on the encoded columns. It stands at the null model, which is yet to be evaluated.
    pub fn new(
        work: &'a Work<'w>,
        problem: Problem<'a>,
        moments: &'a Moments,
        axes: &[Axis],
        smooths: Vec<SmoothTerm>,
        observations: Observations,
    ) -> Self {
        let basis = Self::basis_of(axes, &smooths, problem.objective.layout.outputs);
        let columns = problem.objective.clone();
        let mut fit = Self {
            work,
            columns,
            moments,
            problem,
            smooths,
            basis,
            observations,
            dispersion: 1.0,
            state: State::default(),
            hessian_memory: Reserved::default(),
        };
        fit.pose();
        fit.state = State::at(fit.problem.null.coefficients.clone());
        fit
    }

    fn basis_of(axes: &[Axis], smooths: &[SmoothTerm], outputs: usize) -> Arc<SplineBasis> {
        let lookups = smooths.iter().map(|smooth| smooth.basis.clone()).collect();
        Arc::new(SplineBasis::new(axes.to_vec(), lookups, hessian_blocks(smooths, outputs)))
    }

    /// Puts the problem on the present rows and basis. It keeps its loss and its null model.
    fn pose(&mut self) {
        let earlier = self.problem.objective.layout;
        self.problem.objective = RowObjective { family: self.family(), ..self.on_grid(&self.columns) };
        let weights = self.problem.objective.layout.weights();
        self.problem.null.coefficients.splice(..earlier.weights(), std::iter::repeat_n(0.0, weights));
    }

    /// Other rows of the same columns, under the present basis.
    pub fn on_grid<'r>(&self, rows: &RowObjective<'r>) -> RowObjective<'r> {
        rows.on_grid(self.basis.clone(), self.moments)
    }

    /// The same terms and variances on other rows of the same columns, yet to be evaluated.
    pub fn on_rows<'r>(&self, columns: RowObjective<'r>) -> Fit<'r, 'w>
    where
        'a: 'r,
    {
        let mut fit = Fit {
            work: self.work,
            columns,
            moments: self.moments,
            problem: self.problem.clone(),
            smooths: self.smooths.clone(),
            basis: self.basis.clone(),
            observations: self.observations,
            dispersion: self.dispersion,
            state: State {
                point: State::at(self.coefficients().to_vec()).point,
                history: self.state.history.clone(),
                damping: self.state.damping,
            },
            hessian_memory: Reserved::default(),
        };
        fit.pose();
        fit
    }

    /// Replaces the smooths, and restarts from their `coefficients`.
    pub fn set_smooths(&mut self, axes: &[Axis], smooths: Vec<SmoothTerm>, coefficients: Vec<f64>) -> Result<()> {
        self.basis = Self::basis_of(axes, &smooths, self.outputs());
        self.smooths = smooths;
        self.pose();
        self.state.point.coefficients = coefficients;
        self.restart()
    }

    pub fn set_family(&mut self, family: Family) -> Result<()> {
        self.problem.objective.family = family;
        self.restart()
    }

    /// Measures everything anew, after the rows, the loss or the smooths have changed.
    pub fn restart(&mut self) -> Result<()> {
        let coefficients = std::mem::take(&mut self.state.point).coefficients;
        let objective = &self.problem.objective;
        self.hessian_memory = Reserved::default();
        let what = || format!("the curvature of {} coefficients", coefficients.len());
        self.hessian_memory = self.work.memory.reserve(objective.hessian_bytes(), what)?;
        self.state.point = objective.evaluate_with_hessian(self.work, coefficients, self.state.damping)?;
        if self.state.point.loss.is_finite() { Ok(()) } else { Err(overflow()) }
    }

    /// Gives the problem the penalty of the present variances and dispersion.
    pub fn penalise(&mut self) {
        let variances = self.smooths[1..].iter().chain(&self.smooths[..1]).flat_map(|smooth| smooth.priors(1.0));
        let prior = |variance: f64| if variance == f64::INFINITY { Prior::Free } else { Prior::Variance(variance) };
        self.problem.penalty = Penalty::of_priors(self.problem.objective.layout, self.alpha(), variances.map(prior));
    }

    /// Lets `body` move a solver of the present problem.
    pub fn with_newton<T>(&mut self, body: impl FnOnce(&mut Newton<'_, '_>) -> Result<T>) -> Result<T> {
        self.penalise();
        let mut newton = self.problem.newton(self.work, Some(std::mem::take(&mut self.state)))?;
        let outcome = body(&mut newton)?;
        self.state = newton.suspend();
        if self.state.point.hessian.is_none() {
            self.restart()?;
        }
        Ok(outcome)
    }

    pub fn step(&mut self, accuracy: Accuracy) -> Result<SingleStep> {
        self.with_newton(|newton| newton.single_step(accuracy, None))
    }

    /// Takes Newton steps until one promises less log-likelihood than `enough`.
    pub fn settle(&mut self, enough: f64, most_steps: usize) -> Result<()> {
        for _ in 0..most_steps {
            let step = self.step(Accuracy::CLOSE)?;
            if step.length == 0.0 || step.promised < enough * self.alpha() {
                break;
            }
        }
        Ok(())
    }

    /// The curvature where it stands, or nearby.
    pub fn hessian(&self) -> Result<Arc<BlockHessian>> {
        self.state.point.hessian.clone().ok_or_else(|| Error::System("an additive fit has no curvature yet".into()))
    }

    pub fn sweep<P: Pass>(&self, pass: &P) -> Result<P::Total> {
        self.problem.objective.sweep(self.work, &self.problem.objective.view, pass)
    }

    pub fn coefficients(&self) -> &[f64] {
        &self.state.point.coefficients
    }

    /// Those of one smooth.
    pub fn coefficients_of(&self, smooth: usize) -> &[f64] {
        let span = self.basis.span(smooth);
        &self.coefficients()[span.start * self.outputs()..span.end * self.outputs()]
    }

    /// At the nodes.
    pub fn values(&self) -> Vec<f64> {
        self.basis.lift(self.coefficients())
    }

    pub fn family(&self) -> Family {
        self.problem.objective.family
    }

    pub fn outputs(&self) -> usize {
        self.problem.objective.layout.outputs
    }

    pub fn observation_count(&self) -> f64 {
        self.observations.count(self.problem.objective.sums.rows as f64, self.weight())
    }

    pub fn weight(&self) -> f64 {
        self.problem.objective.sums.weight
    }

    /// What one unit of log-likelihood is worth in the mean loss.
    pub fn alpha(&self) -> f64 {
        self.dispersion / self.weight()
    }

    /// The total curvature of the rows.
    pub fn information(&self) -> f64 {
        self.state.point.gradient_variance.information
    }

    /// For each smooth, the curvature of all the rows over the prior variance that it has on them. 0 if it is plain.
    pub fn strengths(&self) -> Result<Vec<f64>> {
        let mut strengths = vec![0.0; self.smooths.len()];
        for block in &self.hessian()?.blocks {
            let mut first = 0;
            for &at in &block.lookups {
                let own = &self.smooths[at].priors(self.alpha());
                let signal_to_noise = sum(&block
                    .diagonals
                    .iter()
                    .map(|diagonal| dot(own, &diagonal[first..][..own.len()]))
                    .collect::<Vec<_>>());
                if self.smooths[at].role != Role::Plain {
                    strengths[at] = (self.information() / signal_to_noise).min(f64::MAX);
                }
                first += own.len();
            }
        }
        Ok(strengths)
    }

    /// Each term but the intercept, as its smooths.
    pub fn terms(&self) -> Vec<Vec<usize>> {
        let all: Vec<usize> = (1..self.smooths.len()).collect();
        all.chunk_by(|&a, &b| self.smooths[a].name == self.smooths[b].name).map(Vec::from).collect()
    }
}
