//! A quick additive model, for another model to build on.

use osculate_engine::design::{Grid, Places, Rows, Source};
use osculate_engine::loss::Family;
use osculate_numerics::simd::vector::add_scaled;
use osculate_numerics::work::Work;

use super::steps::{Adjustments, PosedAdditive};
use super::{AdditiveSettings, Paired, forecast, pairs};
use crate::encode::Encoder;
use crate::fit::{Prepared, Splitter};
use crate::{Options, Result};

/// A fit to half of the rows starts from the fit to all, and has forgotten the others once a step gains less
/// log-likelihood than this.
const FORGOTTEN: f64 = 0.5;
const MOST_STEPS: usize = 8;
const LOCATED_ROWS: usize = 512;

pub(crate) struct Pilot {
    /// A lookup table for the intercept, and then one for each input of the encoding.
    pub grid: Grid,
    /// The loss as it was fitted, and as a kernel machine can fit it: with only a quantile's kink smoothed.
    pub family: Family,
    pub kernel_family: Family,
    /// The dispersion has been multiplied by the inflation.
    pub dispersion: f64,
    pub inflation: f64,
    /// The weighted curvature of a typical row.
    pub row_curvature: f64,
    /// The values at the nodes: fitted to one half of the rows, to the other, to all of them, and to the whole sample
    /// that they are a part of.
    pub fits: [Vec<f64>; 4],
    /// The intercepts of the model with no terms.
    pub null: Vec<f64>,
    pub rows: Rows<'static>,
    /// For each lookup table, the weight of the rows at each node, and its degrees of freedom.
    pub node_weights: Vec<Vec<f64>>,
    pub edfs: Vec<f64>,
    /// Only that of a part of the sample looks for pairs.
    pub paired: Paired,
}

impl Pilot {
    /// Two of the `fits`.
    pub const OWN: usize = 2;
    pub const WHOLE: usize = 3;

    /// Of a whole sample. It keeps no rows, and has no fits to halves of them.
    pub fn of_sample(work: &Work<'_>, sample: &Prepared<'_>, seed: u64) -> Result<Self> {
        let settings = Self::settings(seed);
        let mut posed = PosedAdditive::new(&settings, work, sample, Adjustments::default())?;
        posed.fit.problem.control.observed = false;
        posed.find_inflation()?;
        Self::tune(&mut posed)
    }

    /// Of some rows of that sample, which all have weight and come in a random order.
    pub fn of_part(&self, work: &Work<'_>, encoder: &Encoder, rows: Rows<'static>, seed: u64) -> Result<Self> {
        let prepared = Prepared::new(work, encoder.clone().into(), Source::Memory(rows.slice(0..rows.len())), false)?;
        let settings = Self::settings(seed);
        let mut posed = self.pose(&settings, work, &prepared)?;
        let mut pilot = Self::tune(&mut posed)?;
        let fit = &posed.fit;
        for (half, values) in pilot.fits[..Self::OWN].iter_mut().enumerate() {
            let seen = rows.take(&(0..rows.len()).filter(|&row| Self::has_seen(half, &rows, row)).collect::<Vec<_>>());
            if seen.len() > 0 {
                let mut part = fit.on_rows(fit.columns.on_rows(work, seen)?);
                part.state.history.clear();
                part.restart()?;
                part.settle(FORGOTTEN, MOST_STEPS)?;
                *values = part.values_for_new_rows()?;
            }
        }
        let found = pairs::search(&mut posed.fit, &mut posed.reml, &mut posed.bases, None, &pairs::Effort::QUICK)?;
        if !found.is_empty() || pilot.family.quantile().is_some() {
            pilot.paired = Self::paired(&mut posed, found)?;
        }
        drop(posed);
        drop(prepared);
        pilot.fits[Self::WHOLE].clone_from(&self.fits[Self::WHOLE]);
        Ok(Self { rows, ..pilot })
    }

    /// That of the whole sample again, with the pairs that its parts have `found`.
    pub fn with_pairs(
        &self,
        work: &Work<'_>,
        sample: &Prepared<'_>,
        found: Vec<[usize; 2]>,
        seed: u64,
    ) -> Result<Paired> {
        if found.is_empty() && self.family.quantile().is_none() {
            return Ok(self.paired.clone());
        }
        let settings = Self::settings(seed);
        let mut posed = self.pose(&settings, work, sample)?;
        posed.tune_roughly()?;
        pairs::adopt(&mut posed.fit, &mut posed.reml, &mut posed.bases, &found)?;
        Self::paired(&mut posed, found)
    }

    fn paired(posed: &mut PosedAdditive<'_, '_>, pairs: Vec<[usize; 2]>) -> Result<Paired> {
        Self::settle(posed)?;
        posed.fit.finish_pinball()?;
        Ok(Paired::new(&posed.fit, Self::values(posed)?, pairs))
    }

    fn settle(PosedAdditive { fit, reml, .. }: &mut PosedAdditive<'_, '_>) -> Result<()> {
        reml.prune(fit)?;
        fit.settle(FORGOTTEN, MOST_STEPS)
    }

    fn values(PosedAdditive { bases, fit, .. }: &PosedAdditive<'_, '_>) -> Result<Vec<f64>> {
        let mut values = fit.values_for_new_rows()?;
        forecast::set_levels(fit, bases, &mut values);
        Ok(values)
    }

    /// Poses some of the sample's rows, which count as it has found that they do.
    fn pose<'a, 'w>(
        &self,
        settings: &'a AdditiveSettings,
        work: &'a Work<'w>,
        rows: &'a Prepared<'a>,
    ) -> Result<PosedAdditive<'a, 'w>> {
        let mut posed = PosedAdditive::new(settings, work, rows, Adjustments::default())?;
        posed.reml.inflation = self.inflation;
        posed.fit.problem.control.observed = false;
        Ok(posed)
    }

    fn settings(seed: u64) -> AdditiveSettings {
        let options = Options { seed, ..Options::default() };
        AdditiveSettings { interactions: Some(0), options, ..AdditiveSettings::default() }
    }

    fn tune(posed: &mut PosedAdditive<'_, '_>) -> Result<Self> {
        posed.tune_roughly()?;
        Self::settle(posed)?;
        let values = Self::values(posed)?;
        let PosedAdditive { bases, fit, reml, .. } = posed;
        let grid = Grid::clone(&fit.basis.grid);
        let family = fit.family();
        Ok(Self {
            family,
            kernel_family: if family.quantile().is_some() { family } else { reml.family },
            dispersion: fit.dispersion,
            inflation: reml.inflation,
            row_curvature: fit.information() / fit.observation_count(),
            fits: [(); 4].map(|()| values.clone()),
            null: fit.problem.null.coefficients[fit.problem.objective.layout.weights()..].to_vec(),
            rows: Rows::default(),
            node_weights: grid.lookups.iter().map(|lookup| bases.weights(lookup.inner).unwrap_or_default()).collect(),
            edfs: reml.edfs.clone(),
            paired: Paired::new(fit, values, Vec::new()),
            grid,
        })
    }

    /// Of some rows, under any `values` at the nodes. They have their offsets, and are output-major.
    pub fn scores(&self, values: &[f64], rows: &Rows<'_>) -> Vec<f64> {
        let outputs = self.family.outputs();
        let mut places = Places::default();
        let mut scores = Vec::new();
        let mut all: Vec<f64> =
            (0..outputs * rows.len()).map(|at| *rows.offsets.get(at % rows.len()).unwrap_or(&0.0)).collect();
        for first in (0..rows.len()).step_by(LOCATED_ROWS) {
            let count = LOCATED_ROWS.min(rows.len() - first);
            self.grid.locate(&rows.features.slice(first..first + count), &mut places);
            self.grid.scores(&places, values, outputs, &mut scores);
            for (all, scores) in all.chunks_exact_mut(rows.len()).zip(scores.chunks_exact(count)) {
                add_scaled(&mut all[first..first + count], 1.0, scores);
            }
        }
        all
    }

    /// Whether one of the fits to half of the rows has seen a row.
    pub fn has_seen(fit: usize, rows: &Rows<'_>, row: usize) -> bool {
        Splitter::half(rows.keys.positions.get(row).copied(), row as u64) == fit
    }
}
