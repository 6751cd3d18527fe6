//! From a finished fit to a model and the report.

use std::sync::Arc;

use osculate_engine::design::{Axis, Grid};
use osculate_engine::pass::{Scored, TermMoments};
use osculate_numerics::simd::vector::add_scaled;

use super::errors::Inferred;
use super::smooth_term::Role;
use super::steps::PosedAdditive;
use super::{forecast, monotone};
use crate::fit::Solution;
use crate::model::{Additive, Experience, Signature, Uncertainty, balance_intercepts, tally_nodes};
use crate::{AdditiveTerm, Model, Report, Result};

/// A pruned term has fewer degrees of freedom than this.
const REMOVED: f64 = 1e-4;

impl PosedAdditive<'_, '_> {
    pub(super) fn conclude(mut self, solution: Solution) -> Result<(Model, Report)> {
        let Solution { coefficients, mut report, .. } = solution;
        self.fit.state.point.coefficients = coefficients;
        self.add_notes(&mut report);
        let mut values = self.fit.values();
        self.clear_removed_terms(&mut values);
        monotone::reduce_edfs(&self.fit, &mut self.reml.edfs)?;
        let mut values = self.fit.in_order(&values);
        self.bases.level_tails(&self.fit.basis.grid, &mut values);
        forecast::set_levels(&self.fit, &self.bases, &mut values);
        let encoder = self.prepared.encoder.with_family(self.fit.family());
        let Inferred { summary, mut uncertainty, intervals, loss, deviance } = self.errors(&encoder, &values)?;

        let fit = &self.fit;
        let (outputs, lookups) = (fit.outputs(), fit.terms());
        let at = Scored::new(fit.family(), &values[..]);
        let moments = fit.sweep(&TermMoments { at, terms: lookups.clone() })?;
        let mut centres: Vec<f64> = moments.iter().map(|sums| sums.0 / fit.weight()).collect();
        let term = |(smooths, moments): (&Vec<usize>, &[(f64, f64)])| {
            let variances =
                moments.iter().map(|sums| (sums.1 / fit.weight() - (sums.0 / fit.weight()).powi(2)).max(0.0));
            AdditiveTerm {
                name: fit.smooths[smooths[0]].name.clone(),
                edf: smooths.iter().map(|&smooth| self.reml.edfs[smooth]).sum(),
                strength: self.strengths[smooths[0]],
                importance: (variances.sum::<f64>() / outputs as f64).sqrt(),
            }
        };
        let terms: Vec<AdditiveTerm> = lookups.iter().zip(moments.chunks_exact(outputs)).map(term).collect();
        let mut grid = Grid::clone(&fit.basis.grid);
        for (smooths, centres) in lookups.iter().zip(centres.chunks_exact_mut(outputs)) {
            smooths.iter().for_each(|&smooth| unshift(&mut grid, smooth, &mut values, centres, uncertainty.as_mut()));
        }
        balance_intercepts(&mut values[grid.lookups[0].start * outputs..]);
        let grid = Arc::new(grid);
        let tallies = tally_nodes(fit.work, &encoder.response, &fit.problem.objective.on_nodes(grid.clone()), &values)?;
        let experience = Experience::of_grid(fit.family(), &grid, &tallies);
        let additive = Additive { terms, lookups, uncertainty, by_target: Vec::new() };
        let mut model = Model::additive(encoder, grid, values, &self.resolved(), additive, centres)?;
        model.set_experience(Some(experience));
        model.set_summary(summary);
        model.set_intervals(intervals);
        model.set_signature(
            Signature::new(self.prepared, &fit.problem.objective, loss, fit.problem.null.loss).keeping(Some(deviance)),
        );
        Ok((model, report))
    }

    /// Makes exactly zero what pruning has left next to nothing.
    fn clear_removed_terms(&self, values: &mut [f64]) {
        let fit = &self.fit;
        for at in
            (1..fit.smooths.len()).filter(|&at| fit.smooths[at].role != Role::Plain && self.reml.edfs[at] < REMOVED)
        {
            let nodes = fit.basis.node_span(at);
            values[nodes.start * fit.outputs()..nodes.end * fit.outputs()].fill(0.0);
        }
    }

    fn add_notes(&self, report: &mut Report) {
        let Self { fit, reml, .. } = self;

        if fit.observations.multiplicity > 1.0 {
            let note =
                format!("some rows are copies of others, so the strengths count {:.2} rows as one", reml.inflation);
            report.notes.push(note.into());
        } else if reml.inflation > 1.0 {
            let note =
                format!("held-out rows call for smoother terms, so the strengths count {} rows as one", reml.inflation);
            report.notes.push(note.into());
        }
        report.notes.extend(reml.dependence_note(fit));
    }
}

/// Moves a plain number back from about its mean to about zero.
fn unshift(
    grid: &mut Grid,
    smooth: usize,
    values: &mut [f64],
    centres: &mut [f64],
    uncertainty: Option<&mut Uncertainty>,
) {
    let lookup = grid.lookups[smooth];
    let outputs = centres.len();
    let Axis::Slope { shift, .. } = &mut grid.axes[lookup.inner] else { return };
    let shift = std::mem::take(shift);
    let slopes = values[lookup.start * outputs..][..outputs].to_vec();
    add_scaled(&mut values[grid.lookups[0].start * outputs..], -shift, &slopes);
    add_scaled(centres, shift, &slopes);
    let first = uncertainty.and_then(|found| found.roots.first_mut());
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
