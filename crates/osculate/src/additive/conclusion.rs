//! From a finished fit to a model, its summary and the report.

use std::sync::Arc;

use osculate_engine::design::{Axis, Grid};
use osculate_engine::pass::{Scored, TermMoments};
use osculate_numerics::simd::vector::add_scaled;

use super::AdditiveSettings;
use super::bases::BasisBuilder;
use super::fit::Fit;
use super::forecast;
use super::posterior::Test;
use super::reml::RemlState;
use super::smooth_term::Role;
use super::summary::SummaryInputs;
use crate::capabilities::{Feature, Kind, Uses};
use crate::fit::{Prepared, Solution};
use crate::inference::Goodness;
use crate::model::{Additive, Uncertainty, balance_intercepts};
use crate::wording::listing;
use crate::{AdditiveTerm, Model, Report, Result};

/// A pruned term has fewer degrees of freedom than this.
const REMOVED: f64 = 1e-4;

/// What the curvature says at the chosen strengths. It is read before any constraint's barrier adds to it.
pub(super) struct AdditivePosterior {
    uncertainty: Option<Uncertainty>,
    strengths: Vec<f64>,
    edfs: Vec<f64>,
    tests: Vec<Test>,
    dependent: Vec<usize>,
    threshold_root: Vec<Vec<f64>>,
    inflation: f64,
}

impl AdditivePosterior {
    pub fn new(fit: &mut Fit<'_, '_>, reml: &RemlState, bases: &BasisBuilder<'_>) -> Result<Self> {
        Ok(Self {
            uncertainty: (fit.outputs() == 1).then(|| fit.uncertainty(bases)).transpose()?,
            strengths: fit.strengths()?,
            edfs: reml.edfs.clone(),
            tests: fit.tests(&fit.terms())?,
            dependent: reml.dependent.clone(),
            threshold_root: fit.threshold_covariance_root()?,
            inflation: reml.inflation,
        })
    }

    pub fn conclude(
        mut self,
        mut fit: Fit<'_, '_>,
        bases: &BasisBuilder<'_>,
        prepared: &Prepared<'_>,
        solution: Solution,
        settings: &AdditiveSettings,
    ) -> Result<(Model, Report)> {
        let Solution { coefficients, loss, mut report, .. } = solution;
        fit.state.point.coefficients = coefficients;
        self.add_notes(&fit, &mut report);
        let (outputs, lookups) = (fit.outputs(), fit.terms());
        let mut values = fit.values();
        self.clear_removed_terms(&fit, &mut values);
        let mut values = fit.problem.constraints.enforced(&values);
        forecast::set_levels(&fit, bases, &mut values);
        let at = Scored { family: fit.family(), coefficients: values[..].into(), damping: 0.0 };
        let moments = fit.sweep(&TermMoments { at, terms: lookups.clone() })?;
        let mut centres: Vec<f64> = moments.iter().map(|sums| sums.0 / fit.weight()).collect();
        let term = |(smooths, moments): (&Vec<usize>, &[(f64, f64)])| {
            let variances =
                moments.iter().map(|sums| (sums.1 / fit.weight() - (sums.0 / fit.weight()).powi(2)).max(0.0));
            AdditiveTerm {
                name: fit.smooths[smooths[0]].name.clone(),
                edf: smooths.iter().map(|&smooth| self.edfs[smooth]).sum(),
                strength: self.strengths[smooths[0]],
                importance: (variances.sum::<f64>() / outputs as f64).sqrt(),
            }
        };
        let terms: Vec<AdditiveTerm> = lookups.iter().zip(moments.chunks_exact(outputs)).map(term).collect();
        let mut grid = Grid::clone(&fit.basis.grid);
        for (smooths, centres) in lookups.iter().zip(centres.chunks_exact_mut(outputs)) {
            smooths.iter().for_each(|&smooth| self.unshift(&mut grid, smooth, &mut values, centres));
        }
        balance_intercepts(&mut values[grid.lookups[0].start * outputs..]);
        let encoder = prepared.encoder.with_family(fit.family());
        let thresholds = fit.family().thresholds().map_or(0, |_| fit.family().parameters().len());
        let goodness = Goodness {
            objective: &fit.problem.objective,
            response: &encoder.response,
            coefficients: fit.coefficients(),
            loss,
            // The dispersion that the strengths were chosen with takes the place of the one that this would give.
            curvature: 1.0,
            df: self.edfs.iter().sum::<f64>() + thresholds as f64,
        };
        let inputs = SummaryInputs {
            fit: &fit,
            encoder: &encoder,
            grid: &grid,
            values: &values,
            terms: &terms,
            tests: &self.tests,
            uncertainty: self.uncertainty.as_ref(),
            threshold_root: &self.threshold_root,

            inflation: self.inflation,
        };
        let summary = inputs.summary(&goodness)?;
        let has_intervals =
            Uses::new(Kind::Additive).with_family(&fit.family()).with(Feature::Intervals).check().is_ok();
        let intervals = has_intervals.then(|| goodness.intervals(fit.work, None, &summary)).transpose()?;

        let additive = Additive { terms, lookups, uncertainty: self.uncertainty, by_target: Vec::new() };
        let mut model = Model::additive(encoder, Arc::new(grid), values, settings, additive, centres)?;
        model.set_summary(summary);
        model.set_intervals(intervals);
        Ok((model, report))
    }

    /// Makes exactly zero what pruning has left next to nothing.
    fn clear_removed_terms(&self, fit: &Fit<'_, '_>, values: &mut [f64]) {
        for at in (1..fit.smooths.len()).filter(|&at| fit.smooths[at].role != Role::Plain && self.edfs[at] < REMOVED) {
            let nodes = fit.basis.node_span(at);
            values[nodes.start * fit.outputs()..nodes.end * fit.outputs()].fill(0.0);
        }
    }

    /// Moves a plain number back from about its mean to about zero.
    fn unshift(&mut self, grid: &mut Grid, smooth: usize, values: &mut [f64], centres: &mut [f64]) {
        let lookup = grid.lookups[smooth];
        let outputs = centres.len();
        let Axis::Slope { shift, .. } = &mut grid.axes[lookup.inner] else { return };
        let shift = std::mem::take(shift);
        let slopes = values[lookup.start * outputs..][..outputs].to_vec();
        let intercept = grid.lookups[0].start;
        add_scaled(&mut values[intercept * outputs..], -shift, &slopes);
        add_scaled(centres, shift, &slopes);
        self.threshold_root.iter_mut().for_each(|column| column[intercept] -= shift * column[lookup.start]);
        let first = self.uncertainty.as_mut().and_then(|found| found.roots.first_mut());
        if let Some(root) = first.filter(|root| root.lookups.starts_with(&[0]) && root.lookups.contains(&smooth)) {
            let earlier = root
                .lookups
                .iter()
                .take_while(|&&other| other != smooth)
                .map(|&other| grid.span(&grid.lookups[other]).len());
            let column = root.values[earlier.sum::<usize>() * root.rank..][..root.rank].to_vec();
            add_scaled(&mut root.values[..root.rank], -shift, &column);
        }
    }

    fn add_notes(&self, fit: &Fit<'_, '_>, report: &mut Report) {
        let names = |smooths: &[usize]| {
            let mut names: Vec<String> = smooths.iter().map(|&smooth| fit.smooths[smooth].name.clone()).collect();
            names.dedup();
            names
        };
        if fit.observations.multiplicity > 1.0 {
            let note =
                format!("some rows are copies of others, so the strengths count {:.2} rows as one", self.inflation);
            report.notes.push(note.into());
        } else if self.inflation > 1.0 {
            let note =
                format!("held-out rows call for smoother terms, so the strengths count {} rows as one", self.inflation);
            report.notes.push(note.into());
        }
        if !self.dependent.is_empty() {
            let terms = listing(names(&self.dependent).iter());
            report.notes.push(format!("earlier terms reproduce part of {terms}, which is held at zero").into());
        }
    }
}
