//! From a finished fit to a model, its summary and the report.

use std::sync::Arc;

use osculate_engine::design::{Axis, Grid};
use osculate_engine::newton::{Ending, Found};
use osculate_engine::pass::{Scored, TermMoments};
use osculate_engine::solve::null_model;
use osculate_numerics::simd::vector::add_scaled;

use super::AdditiveSettings;
use super::catalogue::Catalogue;
use super::fit::Fit;
use super::posterior::Test;
use super::summary::Findings;
use super::tuning::Tuning;
use crate::data::listing;
use crate::encode::Response;
use crate::fit::Prepared;
use crate::inference::MOST_RESIDUALS;
use crate::model::{Additive, AdditiveTerm, Intervals, Uncertainty, balance_intercepts};
use crate::{Model, Report, Result, Status, Step, Summary};

/// What the curvature says at the chosen strengths. It is read before any constraint's barrier adds to it.
pub(super) struct Judged {
    uncertainty: Option<Uncertainty>,
    strengths: Vec<f64>,
    freedoms: Vec<f64>,
    tests: Vec<Test>,
    dependent: Vec<usize>,
    doubts: Vec<Vec<f64>>,
    inflation: f64,
    pub warnings: Vec<String>,
}

impl Judged {
    pub fn new(fit: &mut Fit<'_, '_>, tuning: &Tuning, catalogue: &Catalogue<'_>) -> Result<Self> {
        Ok(Self {
            uncertainty: (fit.outputs() == 1).then(|| fit.uncertainty(catalogue)).transpose()?,
            strengths: fit.strengths()?,
            freedoms: tuning.freedoms.clone(),
            tests: fit.tests(&fit.terms())?,
            dependent: tuning.dependent.clone(),
            doubts: fit.threshold_covariance_root()?,
            inflation: tuning.inflation,
            warnings: Vec::new(),
        })
    }

    pub fn conclude(
        mut self,
        mut fit: Fit<'_, '_>,
        prepared: &Prepared<'_>,
        found: Found,
        settings: &AdditiveSettings,
    ) -> Result<(Model, Report)> {
        let Found { point, ending, history } = found;
        fit.state.point = point;
        // Deviances of numbers are compared at the same parameters. A model of classes keeps its null model.
        if !fit.family().parameters().is_empty() && !fit.family().classifies() {
            fit.problem.control.null = null_model(fit.work, &fit.problem.objective)?.loss;
        }
        let report = self.report(&fit, prepared, &ending, history);
        let (outputs, tiles) = (fit.outputs(), fit.terms());
        let mut values = fit.problem.constraints.enforced(&fit.values());
        let at = Scored { family: fit.family(), coefficients: values[..].into(), damping: 0.0 };
        let moments = fit.sweep(&TermMoments { at, terms: tiles.clone() })?;
        let mut centres: Vec<f64> = moments.iter().map(|sums| sums.0 / fit.weight()).collect();
        let term = |(pieces, moments): (&Vec<usize>, &[(f64, f64)])| {
            let variances =
                moments.iter().map(|sums| (sums.1 / fit.weight() - (sums.0 / fit.weight()).powi(2)).max(0.0));
            AdditiveTerm {
                name: fit.pieces[pieces[0]].name.clone(),
                edf: pieces.iter().map(|&piece| self.freedoms[piece]).sum(),
                strength: self.strengths[pieces[0]],
                importance: (variances.sum::<f64>() / outputs as f64).sqrt(),
            }
        };
        let terms: Vec<AdditiveTerm> = tiles.iter().zip(moments.chunks_exact(outputs)).map(term).collect();
        let mut grid = Grid::clone(&fit.basis.grid);
        for (pieces, centres) in tiles.iter().zip(centres.chunks_exact_mut(outputs)) {
            pieces.iter().for_each(|&piece| self.unshift(&mut grid, piece, &mut values, centres));
        }
        balance_intercepts(&mut values[grid.tiles[0].start * outputs..]);
        let mut encoder = prepared.encoder.clone();
        encoder.response.family = fit.family();
        let findings = Findings {
            fit: &fit,
            encoder: &encoder,
            grid: &grid,
            values: &values,
            terms: &terms,
            tests: &self.tests,
            uncertainty: self.uncertainty.as_ref(),
            doubts: &self.doubts,
            freedom: self.freedoms.iter().sum(),
            inflation: self.inflation,
        };
        let summary = findings.summary();
        let intervals = Self::intervals(&fit, &encoder.response, &summary)?;

        let additive = Additive { terms, tiles, uncertainty: self.uncertainty, dispersion: fit.dispersion };
        let mut model = Model::additive(encoder, Arc::new(grid), values, settings, additive, centres)?;
        model.set_summary(Some(summary));
        model.set_intervals(intervals);
        Ok((model, report))
    }

    /// Moves a plain number back from about its mean to about zero.
    fn unshift(&mut self, grid: &mut Grid, piece: usize, values: &mut [f64], centres: &mut [f64]) {
        let (tile, outputs) = (grid.tiles[piece], centres.len());
        let Axis::Slope { shift, .. } = &mut grid.axes[tile.inner] else { return };
        let (shift, slopes) = (std::mem::take(shift), values[tile.start * outputs..][..outputs].to_vec());
        let intercept = grid.tiles[0].start;
        add_scaled(&mut values[intercept * outputs..], -shift, &slopes);
        add_scaled(centres, shift, &slopes);
        self.doubts.iter_mut().for_each(|doubt| doubt[intercept] -= shift * doubt[tile.start]);
        let first = self.uncertainty.as_mut().and_then(|found| found.roots.first_mut());
        if let Some(root) = first.filter(|root| root.tiles.starts_with(&[0]) && root.tiles.contains(&piece)) {
            let earlier = root
                .tiles
                .iter()
                .take_while(|&&other| other != piece)
                .map(|&other| grid.span(&grid.tiles[other]).len());
            let column = root.values[earlier.sum::<usize>() * root.rank..][..root.rank].to_vec();
            add_scaled(&mut root.values[..root.rank], -shift, &column);
        }
    }

    fn report(&self, fit: &Fit<'_, '_>, prepared: &Prepared<'_>, ending: &Ending, history: Vec<Step>) -> Report {
        let notes = prepared.notes.clone();
        let mut report =
            Report { rows: prepared.rows, alpha: fit.alpha(), notes, newton_steps: history.len(), ..Report::default() };
        report.conclude(fit.work, &fit.problem.control, ending, &fit.state.point, history);
        let names = |pieces: &[usize]| {
            let mut names: Vec<&str> = pieces.iter().map(|&piece| fit.pieces[piece].name.as_str()).collect();
            names.dedup();
            listing(names.into_iter())
        };
        report.warnings.clone_from(&self.warnings);
        if self.inflation > 1.0 {
            let rows = self.inflation;
            report
                .notes
                .push(format!("held-out rows call for smoother terms, so the strengths count {rows} rows as one"));
        }
        if !self.dependent.is_empty() {
            report
                .notes
                .push(format!("earlier terms reproduce part of {}, which is held at zero", names(&self.dependent)));
        }
        if ending.status == Status::Separable {
            let pieces = ending.separating.iter().map(|&feature| fit.basis.tile_of(feature));
            let separating: Vec<usize> = pieces.filter(|&piece| piece > 0).collect();
            report.message = Some(format!(
                "the data is separable by {}: the loss falls for ever as coefficients grow, so there is no optimum. The \
                 model predicts, but those coefficients mean nothing: put the term inside s(), which shrinks it",
                names(&separating)
            ));
        }
        report
    }

    /// What `predict_interval` needs beside the uncertainty, if the loss has intervals.
    fn intervals(fit: &Fit<'_, '_>, response: &Response, summary: &Summary) -> Result<Option<Intervals>> {
        if Intervals::check(fit.family(), true).is_err() {
            return Ok(None);
        }
        let outcomes = || fit.problem.objective.outcomes(fit.work, fit.coefficients(), MOST_RESIDUALS);
        let rows = if Intervals::need_residuals(fit.family()) { outcomes()? } else { Vec::new() };
        Ok(Some(Intervals::new(None, Some(summary), response, &rows)))
    }
}
