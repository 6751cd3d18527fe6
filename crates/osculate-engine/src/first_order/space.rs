//! The variables that first-order solvers move: those of centred columns, in the units that the penalty sees.

use osculate_numerics::linalg::usable;
use osculate_numerics::work::Work;

use crate::Result;
use crate::design::Layout;
use crate::objective::{Objective, Point, ROUNDING};
use crate::penalty::{least_slope, shrink};
use crate::solve::Problem;

pub(super) struct Space<'a, 'w> {
    pub work: &'a Work<'w>,
    pub problem: &'a Problem<'a>,
    pub layout: Layout,
    /// The same for every variable but the intercepts and those of the `free` features.
    pub ridge: f64,
    pub lasso: f64,
    /// In order.
    pub free: Vec<u32>,
    /// What each feature is multiplied by. Empty when all are 1.
    pub units: Vec<f64>,
    /// The intercept's feature. It is sized like the others, so that one step length suits all.
    pub constant: f64,
    /// The mean squared length of a row, without the intercept.
    pub row_size: f64,
    /// What is taken off features, as the objective has them, before they are multiplied.
    origins: Vec<(usize, f64)>,
    _memory: osculate_numerics::budget::Reserved,
}

/// Variables, and what a pass says about them.
#[derive(Clone)]
pub(super) struct Evaluated {
    pub variables: Vec<f64>,
    /// Of the loss alone, in the variables.
    pub gradient: Vec<f64>,
    /// As Newton would have it, with the penalty added.
    pub point: Point,
}

impl<'a, 'w> Space<'a, 'w> {
    pub fn new(work: &'a Work<'w>, problem: &'a Problem<'a>) -> Result<Self> {
        let (objective, penalty) = (&problem.objective, &problem.penalty);
        let layout = objective.layout;
        let profile = &objective.profile;
        let _memory = work.memory.reserve(130.0 * layout.len() as f64, || {
            format!("the solver's vectors of {} coefficients", layout.len())
        })?;
        // Sparse columns are left as they are stored, so any shift of theirs is undone.
        let shifts = profile.shift.iter().flat_map(|shift| &shift.sparse);
        let restored = shifts.map(|&(column, amount)| (profile.center.len() + column, -amount));
        let origins = profile.center.iter().copied().enumerate().chain(restored).filter(|origin| origin.1 != 0.0);
        let size = |feature: usize| profile.variance(feature) * penalty.unit(feature).powi(2);
        // A whitened row is no longer than the kernel's value on the diagonal.
        let mut row_size =
            if objective.basis.is_kernel() { profile.largest[0] } else { (0..layout.features).map(size).sum() };
        let constant = (row_size / objective.shape().entries.clamp(1.0, 10.0)).sqrt();

        let constant = if constant > 1e-140 { constant } else { 1.0 };
        let mut units: Vec<f64> = (0..layout.features).map(|feature| penalty.unit(feature)).collect();
        // The penalty gives a free feature no unit, so it is sized as the intercept is.
        let free = penalty.free_features();
        for &feature in &free {
            units[feature as usize] = constant / usable(profile.variance(feature as usize).sqrt());
            row_size += constant * constant;
        }
        let is_scaled = units.iter().any(|&unit| unit != 1.0);
        Ok(Self {
            work,
            problem,
            layout,
            ridge: penalty.least_ridge(),
            lasso: penalty.lasso(),
            free,
            units: if is_scaled { units } else { Vec::new() },
            constant,
            row_size,
            origins: origins.collect(),
            _memory,
        })
    }

    /// Multiplies each feature's numbers by its unit, or divides them.
    fn rescale(&self, values: &mut [f64], divide: bool) {
        let apply = |row: &mut [f64], unit: f64| {
            // A feature of no unit is held at zero.
            row.iter_mut().for_each(|value| *value = if divide && unit > 0.0 { *value / unit } else { *value * unit })
        };
        let (weights, intercepts) = values.split_at_mut(self.layout.weights());
        weights.chunks_exact_mut(self.layout.outputs).zip(&self.units).for_each(|(row, &unit)| apply(row, unit));
        apply(intercepts, self.constant);
    }

    fn move_intercepts(&self, coefficients: &mut [f64], sign: f64) {
        let (weights, intercepts) = coefficients.split_at_mut(self.layout.weights());
        for &(feature, origin) in &self.origins {
            let row = &weights[feature * self.layout.outputs..];
            intercepts.iter_mut().zip(row).for_each(|(intercept, weight)| *intercept += sign * origin * weight);
        }
    }

    pub fn coefficients(&self, variables: &[f64]) -> Vec<f64> {
        let mut coefficients = variables.to_vec();
        self.rescale(&mut coefficients, false);
        self.move_intercepts(&mut coefficients, -1.0);
        coefficients
    }

    pub fn variables(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut variables = coefficients.to_vec();
        self.move_intercepts(&mut variables, 1.0);
        self.rescale(&mut variables, true);
        variables
    }

    /// Costs a pass.
    pub fn measure(&self, variables: Vec<f64>) -> Result<Evaluated> {
        let mut point = self.problem.objective.evaluate(self.work, self.coefficients(&variables))?;
        let mut gradient = point.gradient.clone();
        let (weights, intercepts) = gradient.split_at_mut(self.layout.weights());
        for &(feature, origin) in &self.origins {
            let row = &mut weights[feature * self.layout.outputs..];
            row.iter_mut().zip(&*intercepts).for_each(|(slope, pull)| *slope -= origin * pull);
        }
        self.rescale(&mut gradient, false);
        point.value += self.problem.penalty.add_gradient(self.work, 1.0, &point.coefficients, &mut point.gradient);
        point.noise += ROUNDING * point.value.abs();
        Ok(Evaluated { variables, gradient, point })
    }

    /// The ridge and L1 weights of a variable.
    fn strengths(&self, index: usize) -> (f64, f64) {
        let is_free = self.free.binary_search(&((index / self.layout.outputs) as u32)).is_ok();
        if index < self.layout.weights() && !is_free { (self.ridge, self.lasso) } else { (0.0, 0.0) }
    }

    /// A proximal gradient step of length `step`.
    pub fn descend(&self, from: &Evaluated, step: f64) -> Vec<f64> {
        let moved = |(index, (variable, slope)): (usize, (&f64, &f64))| {
            let (ridge, lasso) = self.strengths(index);
            shrink(variable - step * slope, step * lasso) / (1.0 + step * ridge)
        };
        from.variables.iter().zip(&from.gradient).enumerate().map(moved).collect()
    }

    /// The length of the shortest subgradient of the whole objective, which is zero at the optimum.
    pub fn steepness(&self, at: &Evaluated) -> f64 {
        let squared = |(index, (&variable, slope)): (usize, (&f64, &f64))| {
            let (ridge, lasso) = self.strengths(index);
            least_slope(variable, slope + ridge * variable, lasso).powi(2)
        };
        at.variables.iter().zip(&at.gradient).enumerate().map(squared).sum::<f64>().sqrt()
    }
}
