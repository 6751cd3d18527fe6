//! What the penalty says of slopes: their norms, and its share of a duality gap.

use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;

use super::{Penalty, shrink};

/// A coefficient, the slope of the smooth part of F at a dual point, and the most that rounding has changed that.
#[derive(Clone, Copy)]
pub struct Residual {
    pub feature: usize,
    pub coefficient: f64,
    pub slope: f64,
    pub error: f64,
}

impl Penalty {
    /// The size of each weight's slope, in the penalty's units.
    pub fn slope_sizes<'a>(&'a self, gradient: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let slopes = gradient[..self.layout.weights()].iter().enumerate();
        slopes.map(|(index, slope)| slope.abs() * self.unit(index / self.layout.outputs))
    }

    /// The alpha from which the L1 term holds every weight at zero, given the loss's gradient there. A share of L1
    /// below `least_share` counts as that.
    pub fn emptying_alpha(&self, gradient: &[f64], least_share: f64) -> f64 {
        let mut largest = 0.0f64;
        match &self.groups {
            Some(_) => {
                Self { alpha: 1.0, l1_ratio: 1.0, ..self.clone() }
                    .for_each_group(gradient, gradient, |_, _, pull| largest = largest.max(pull))
            }
            None => largest = self.slope_sizes(gradient).fold(0.0, f64::max),
        }
        largest / self.l1_ratio.max(least_share)
    }

    /// g' S^-1 g / 2 over the weights that are not free, with S the smooth part's Hessian.
    pub fn inverse_form(&self, work: &Work<'_>, gradient: &[f64]) -> f64 {
        let outputs = self.layout.outputs;
        work.sum(self.layout.features, outputs, |features| {
            let stretch = features.start * outputs..features.end * outputs;
            let gradient = &gradient[stretch.clone()];
            let squares = |slopes: &[f64]| if let [slope] = slopes { slope * slope } else { dot(slopes, slopes) };
            self.runs(stretch)
                .filter(|&(_, ridge, lasso)| ridge + lasso > 0.0)
                .map(|(run, ridge, _)| squares(&gradient[run]) / (2.0 * ridge))
                .sum()
        })
    }

    /// A duality gap, given the rows' share of it, at a dual point that leaves the free features no slope.
    /// `loss` is that of the primal point, and every weight has a residual, in order.
    pub fn duality_gap(&self, residuals: impl Iterator<Item = Residual> + Clone, rows: f64, loss: f64) -> f64 {
        let penalised = residuals.clone().filter(|residual| !self.is_free(residual.feature));
        let terms = penalised.map(|residual| (residual, self.weights_of(residual.feature)));
        if !self.has_l1() {
            return rows
                + terms.map(|(at, (ridge, _))| (at.slope.abs() + at.error).powi(2) / (2.0 * ridge)).sum::<f64>();
        }
        let Some(groups) = &self.groups else {
            let alone = |(at, (ridge, lasso)): (Residual, (f64, f64))| {
                let dual = ridge * at.coefficient - at.slope;
                Term {
                    size: at.coefficient.abs(),
                    dual: dual.abs(),
                    product: dual * at.coefficient,
                    error: at.error,
                    ridge,
                    lasso,
                }
            };
            return gap_of(terms.map(alone), rows, loss);
        };
        // In units that make each L1 weight 1, all of a group have the same ridge.
        let all: Vec<Residual> = residuals.collect();
        let dual = |index: usize| self.weights_of(all[index].feature).0 * all[index].coefficient - all[index].slope;
        let of_group = |group: &[u32]| {
            let (ridge, lasso) = self.weights_of(group[0] as usize);
            Term {
                size: self.length(group, |index, lasso| all[index].coefficient * lasso),
                dual: self.length(group, |index, lasso| dual(index) / lasso),
                product: self.coefficients_of(group).map(|index| dual(index) * all[index].coefficient).sum(),
                error: self.length(group, |index, lasso| all[index].error / lasso),
                ridge: ridge / (lasso * lasso),
                lasso: 1.0,
            }
        };
        gap_of(groups.all().map(of_group).collect::<Vec<_>>().into_iter(), rows, loss)
    }
}

/// A coefficient or a group under an L1 term: its length, that of the dual point, their product, and the length of the
/// dual point's rounding.
#[derive(Clone, Copy)]
struct Term {
    size: f64,
    dual: f64,
    product: f64,
    error: f64,
    ridge: f64,
    lasso: f64,
}

fn gap_of(terms: impl Iterator<Item = Term> + Clone, rows: f64, loss: f64) -> f64 {
    // Shrinking the dual point makes it feasible, and costs at most that share of the loss.
    let feasible = terms.clone().map(|term| term.lasso / (term.dual + term.error)).fold(1.0, f64::min)
        * (1.0 - 4.0 * f64::EPSILON);
    let shrunk_to = |share: f64| {
        let each = |Term { size, dual, product, error, ridge, lasso }| {
            let beyond = shrink(share * (dual + error), lasso);
            let conjugate = if beyond > 0.0 { beyond * beyond / (2.0 * ridge) } else { 0.0 };
            0.5 * ridge * size * size + (lasso + error) * size - share * product + conjugate
        };
        share * rows + (1.0 - share) * loss + terms.clone().map(each).sum::<f64>()
    };
    shrunk_to(feasible).min(shrunk_to(1.0))
}
