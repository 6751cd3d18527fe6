//! Proven bounds on F - F*. docs/certificate.md has the derivations.

use crate::Result;
use crate::design::Layout;
use crate::linalg::Lower;
use crate::objective::{ByRows, Curvature, Objective, Point, Request, Rounding};
use crate::pass::{DualSums, GramForm};
use crate::penalty::{Penalty, shrink};
use crate::precondition::{Factored, gram_cycles};
use crate::simd::vector::{add_scaled, dot};
use crate::work::Work;

/// 1/e: the share of h t^2 that a row is sure to keep while C |t| <= 1.
const KEPT_CURVATURE: f64 = 0.367;
/// Total leverages that rows which may move further are allowed.
const DROPPED: [f64; 3] = [0.02, 0.5, 0.95];
const SAMPLE_SHARE: f64 = 0.15;
/// Work that is always affordable, in cycles.
const NEGLIGIBLE: f64 = 3e7;

pub(crate) struct Certifier<'a, 'w> {
    pub work: &'a Work<'w>,
    pub objective: &'a dyn Objective,
    pub penalty: &'a Penalty,
    /// With the penalty added.
    pub point: &'a Point,
    /// Whether the Hessian fits in memory.
    pub can_factor: bool,
    /// With an L1 penalty, a proximal Newton step from the point, if one is known.
    pub step: &'a [f64],
}

fn least(bounds: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    bounds.into_iter().flatten().filter(|bound| bound.is_finite()).reduce(f64::min)
}

impl Certifier<'_, '_> {
    /// Tries for a bound below `allowed`, as cheaply as it can, after `passes` of solving.
    ///
    /// A result above `allowed` is no bound: it says how much further to go. `None` says that none is in reach.
    pub fn attempt(&self, allowed: f64, estimate: f64, passes: f64) -> Result<Option<f64>> {
        if !self.objective.shape().provable {
            return Ok(None);
        }
        let rounding = self.objective.rounding(self.work, self.point)?;
        if self.penalty.has_l1() {
            return self.by_proximal_step(&rounding);
        }
        let forecast = self.forecast();
        let (cheap, urgent) = (self.affordable_share(0.2 * passes), forecast > 1e3 * estimate.max(1e-3 * allowed));
        if forecast <= allowed && cheap < 1.0 {
            return self.by_intercept_step(&rounding);
        }
        let share = if urgent || estimate < 1e-4 * allowed { self.affordable_share(passes + 10.0) } else { cheap };
        if share == 0.0 || (share < 1.0 && !urgent) {
            return Ok(least([Some(forecast)]));
        }
        // A sample is tried first. Its failure sends the solver much further, and then all that is affordable is used.
        let near = allowed.min(1e-5 * self.point.value);
        let share = if cheap < 1.0 && estimate > 1e-3 * near { share.min(SAMPLE_SHARE) } else { share };
        // Rows left out make the bound looser by about their share.
        // Their step is longer too, and from further off it would leave the dual's domain.
        let needed = if share < 1.0 { share * near } else { allowed };
        if estimate > needed {
            return Ok(Some(1.01 * estimate * allowed / needed));
        }
        let bound = least([self.by_hessian(&rounding, share, allowed)?]);
        if bound.is_none_or(|bound| bound > allowed) && forecast <= allowed {
            return Ok(least([bound, self.by_intercept_step(&rounding)?]));
        }
        Ok(least([bound, Some(forecast).filter(|&forecast| forecast > allowed), Some(1e3 * allowed)]))
    }

    /// The best bound that can be had for about the cost of `passes`.
    pub fn best(&self, passes: f64) -> Result<Option<f64>> {
        if !self.objective.shape().provable {
            return Ok(None);
        }
        let rounding = self.objective.rounding(self.work, self.point)?;
        if self.penalty.has_l1() {
            return self.by_proximal_step(&rounding);
        }
        let share = self.affordable_share(passes + 10.0);
        let by_hessian = if share > 0.0 { self.by_hessian(&rounding, share, 0.0)? } else { None };
        Ok(least([by_hessian, self.by_intercept_step(&rounding)?]))
    }

    /// The share of rows whose Hessian can be had for the cost of `passes`, or 0 if that is too few to tell anything.
    fn affordable_share(&self, passes: f64) -> f64 {
        let (shape, layout) = (self.objective.shape(), self.objective.layout());
        let cycles = |rows: f64| gram_cycles(&shape, layout, layout.outputs, rows, false);
        let small = shape.rows <= 4 * crate::objective::FEW_ROWS && layout.len() <= 1200;
        let budget = if small { f64::INFINITY } else { NEGLIGIBLE + passes * shape.pass_cycles };
        let share = (budget - cycles(0.0)) / (cycles(shape.rows as f64) - cycles(0.0) + 3.0 * shape.pass_cycles);
        match share {
            _ if !self.can_factor || self.objective.by_rows().is_none() => 0.0,
            1.0.. => 1.0,
            _ if share * shape.rows as f64 >= 4.0 * layout.len() as f64 => share.min(SAMPLE_SHARE),
            _ => 0.0,
        }
    }

    /// About what `by_intercept_step` would give, for no pass.
    pub fn forecast(&self) -> f64 {
        let (strengths, gradient) = (self.penalty.strengths(), &self.point.gradient);
        let outputs = self.penalty.layout.outputs;
        let weights = self.work.sum(self.penalty.layout.features, outputs, |features| {
            let stretch = features.start * outputs..features.end * outputs;
            let gradient = &gradient[stretch.clone()];
            let squares = |slopes: &[f64]| if let [slope] = slopes { slope * slope } else { dot(slopes, slopes) };
            strengths.runs(stretch).map(|(run, ridge, _)| squares(&gradient[run]) / (2.0 * ridge)).sum()
        });
        let intercepts = gradient[self.penalty.layout.weights()..].iter().zip(&self.point.curvature);
        let total = weights + intercepts.map(|(slope, curvature)| slope * slope / (2.0 * curvature)).sum::<f64>();
        if self.penalty.alpha > 0.0 && total.is_finite() { total } else { f64::INFINITY }
    }

    /// The Hessian of the intercepts over the rows of `request`.
    fn intercept_hessian(&self, request: &Request) -> Result<Factored> {
        let curvature = if self.objective.layout().outputs == 1 && request.share == 1.0 {
            Curvature::full(Lower { size: 1, values: self.point.curvature.clone() })
        } else {
            let request = Request { form: Some(GramForm::Full), columns: Some(Vec::new()), ..request.clone() };
            self.objective.curvature(self.work, self.point, &request)?
        };
        self.factor_intercepts(&curvature)
    }

    /// Factors the intercepts' corner of a Hessian, which centring the features leaves as it is.
    fn factor_intercepts(&self, hessian: &Curvature) -> Result<Factored> {
        let layout = Layout { features: 0, ..self.objective.layout() };
        let mut corner = Lower::zeros(layout.len());
        if let Curvature::Matrices { matrices, .. } = hessian {
            let first = matrices[0].size - corner.size;
            (0..corner.size)
                .for_each(|index| corner.below_mut(index).copy_from_slice(matrices[0].below(first + index)));
        }
        let curvature = Curvature::full(corner);
        let mut factored = Factored::new(self.work, &curvature, &Penalty::new(layout, 0.0, 0.0))?;
        factored.blurred |= curvature.diagonal().iter().any(|&entry| entry < 1e-290);
        Ok(factored)
    }

    /// A duality gap whose dual point only makes the slopes sum to zero.
    fn by_intercept_step(&self, rounding: &Rounding) -> Result<Option<f64>> {
        let layout = self.objective.layout();
        if !layout.intercept {
            let product = vec![0.0; layout.len()];
            return Ok(self.duality_gap(rounding, DualSums { product, ..DualSums::default() }, 0.0));
        }
        if layout.outputs > 2000 || self.penalty.alpha == 0.0 {
            return Ok(None);
        }
        let all = Request::exact(None);
        let intercepts = self.intercept_hessian(&all)?;
        let mut step = vec![0.0; layout.len()];
        add_scaled(&mut step[layout.weights()..], -1.0, &self.point.gradient[layout.weights()..]);
        intercepts.solve(self.work, &mut step[layout.weights()..]);
        self.by_step(rounding, &step, &all, Some(intercepts))
    }

    fn by_proximal_step(&self, rounding: &Rounding) -> Result<Option<f64>> {
        let by_step = match self.step {
            [] => None,
            step => self.by_step(rounding, step, &Request::exact(None), None)?,
        };
        Ok(least([by_step, self.by_intercept_step(rounding)?]))
    }

    /// A duality gap whose dual point is the slopes after `step`, to first order, on the rows of `request`.
    fn by_step(
        &self,
        rounding: &Rounding,
        step: &[f64],
        request: &Request,
        intercepts: Option<Factored>,
    ) -> Result<Option<f64>> {
        let (layout, Some(rows)) = (self.objective.layout(), self.objective.by_rows()) else { return Ok(None) };
        let sums = rows.dual_step(self.work, self.point, step, request)?;
        let mut leftover = 0.0;
        if layout.intercept {
            // What is left of the slopes' sum goes by one more such step, whose length in the Hessian norm this is.
            let intercepts = intercepts.map_or_else(|| self.intercept_hessian(request), Ok)?;
            let inverse = intercepts.inverse(self.work)?;
            let spread = dot(&inverse.basis, &inverse.basis).sqrt();
            let mut residual = self.point.gradient[layout.weights()..].to_vec();
            add_scaled(&mut residual, 1.0, &sums.product[layout.weights()..]);
            leftover = spread * (dot(&residual, &residual).sqrt() + gradient_error(rounding, layout.features));
            let concordance = self.objective.shape().concordance.unwrap_or(f64::INFINITY);
            if intercepts.blurred || !(concordance * leftover * spread <= 0.05) {
                return Ok(None);
            }
        }
        Ok(if sums.strain.0 <= 0.9 { self.duality_gap(rounding, sums, leftover) } else { None })
    }

    fn duality_gap(&self, rounding: &Rounding, sums: DualSums, leftover: f64) -> Option<f64> {
        let (point, layout, strengths) = (self.point, self.penalty.layout, self.penalty.strengths());
        let pull = leftover * point.curvature.iter().sum::<f64>().sqrt();
        // For each coefficient: its value, the residual of the smooth part, the doubt in that, and its penalty.
        let terms = (0..layout.features).flat_map(|feature| {
            let doubt =
                gradient_error(rounding, feature) + rounding.largest.get(feature).map_or(0.0, |size| pull * size);
            let (product, (ridge, lasso)) = (&sums.product, strengths.of(feature));
            let indices = feature * layout.outputs..(feature + 1) * layout.outputs;
            indices.map(move |index| {
                (point.coefficients[index], point.gradient[index] + product[index], doubt, ridge, lasso)
            })
        });
        let rows = (sums.gaps.sqrt() + leftover).powi(2) * if leftover > 0.0 { 1.05 } else { 1.0 };
        let gap = if self.penalty.has_l1() {
            // Shrinking the dual point makes it feasible, and costs at most that share of the loss.
            let room = |(value, residual, doubt, ridge, lasso): (f64, f64, f64, f64, f64)| {
                lasso / ((residual - ridge * value).abs() + doubt)
            };
            let feasible = terms.clone().map(room).fold(1.0, f64::min) * (1.0 - 4.0 * f64::EPSILON);
            let at = |share: f64| {
                let each = |(value, residual, doubt, ridge, lasso): (f64, f64, f64, f64, f64)| {
                    let dual = share * (ridge * value - residual);
                    let beyond = shrink(dual.abs() + share * doubt, lasso);
                    let conjugate = if beyond > 0.0 { beyond * beyond / (2.0 * ridge) } else { 0.0 };
                    0.5 * ridge * value * value + (lasso + doubt) * value.abs() - dual * value + conjugate
                };
                Some(share * rows + (1.0 - share) * point.loss + terms.clone().map(each).sum::<f64>() + point.noise)
            };
            least([at(feasible), at(1.0)])?
        } else {
            rows + terms
                .map(|(_, residual, doubt, ridge, _)| (residual.abs() + doubt).powi(2) / (2.0 * ridge))
                .sum::<f64>()
        };
        least([Some(self.with_score_error(rounding, gap))])
    }

    fn with_score_error(&self, rounding: &Rounding, gap: f64) -> f64 {
        let error = rounding.score * self.point.curvature.iter().sum::<f64>().sqrt();
        (gap.max(0.0).sqrt() + error).powi(2) * (1.0 + 1e-9) + f64::EPSILON * self.point.value.abs()
    }

    /// Bounds from the Hessian of a `share` of the rows. It stops at the first that is `enough`.
    fn by_hessian(&self, rounding: &Rounding, share: f64, enough: f64) -> Result<Option<f64>> {
        let Some(rows) = self.objective.by_rows() else { return Ok(None) };
        let request = Request { share, seed: self.work.passes().to_bits(), ..Request::exact(Some(GramForm::Full)) };
        let curvature = self.objective.curvature(self.work, self.point, &request)?;
        let intercepts = self.objective.layout().intercept.then(|| self.factor_intercepts(&curvature)).transpose()?;
        let hessian = Factored::accurate(self.work, self.objective, self.point, self.penalty, &request, &curvature)?;
        drop(curvature);
        let mut step: Vec<f64> = self.point.gradient.iter().map(|slope| -slope).collect();
        hessian.solve(self.work, &mut step);
        let decrement = (-self.work.dot(&step, &self.point.gradient)).max(0.0).sqrt();
        let dual = if self.penalty.alpha > 0.0 { self.by_step(rounding, &step, &request, intercepts)? } else { None };
        // For a softmax, the other proof costs many more steps than the dual point needs to come right.
        let can_wait = enough > 0.0 && share < 1.0 && self.penalty.alpha > 0.0 && self.penalty.layout.outputs > 1;
        if can_wait
            || dual.is_some_and(|bound| bound <= enough.max(decrement * decrement))
            || (decrement.powi(2) > 2.0 * enough && enough > 0.0)
        {
            return Ok(dual.or(Some(decrement * decrement).filter(|&estimate| enough > 0.0 && estimate > enough)));
        }
        Ok(least([dual, self.by_concordance(rows, rounding, &hessian, decrement, &request)?]))
    }

    /// Self-concordance: near the point, rows keep most of their curvature, and the minimum cannot lie further off.
    fn by_concordance(
        &self,
        rows: &dyn ByRows,
        rounding: &Rounding,
        hessian: &Factored,
        decrement: f64,
        request: &Request,
    ) -> Result<Option<f64>> {
        let layout = self.objective.layout();
        let (inverse, Some(concordance)) = (hessian.inverse(self.work)?, self.objective.shape().concordance) else {
            return Ok(None);
        };
        let doubt = |index: usize| {
            let row = inverse.row(index);
            gradient_error(rounding, index / layout.outputs).powi(2) * dot(&row, &row)
        };
        let blur = 8.0 * f64::EPSILON * if hessian.from_root { inverse.condition.sqrt() } else { inverse.condition };
        let decrement = decrement + (0..layout.len()).map(doubt).sum::<f64>().sqrt();
        if !(blur < 0.01) || (self.penalty.alpha == 0.0 && self.point.curvature.iter().all(|&mean| mean == 0.0)) {
            return Ok(None);
        }
        if concordance == 0.0 {
            return Ok(Some(self.with_score_error(rounding, decrement * decrement / (2.0 * (1.0 - blur)))));
        }
        let limits =
            DROPPED.map(|dropped| KEPT_CURVATURE * (1.0 - dropped - blur) * (1.0 - blur) / (concordance * decrement));
        let found = rows.reach(self.work, self.point, &inverse.basis, &limits, request)?;
        let bounds = found.into_iter().zip(DROPPED).map(|(found, allowed)| {
            (found <= allowed).then(|| {
                self.with_score_error(rounding, decrement * decrement / (4.0 * KEPT_CURVATURE * (1.0 - found - blur)))
            })
        });
        Ok(least(bounds))
    }
}

fn gradient_error(rounding: &Rounding, feature: usize) -> f64 {
    rounding.gradient.get(feature).copied().unwrap_or(rounding.any_gradient)
}
