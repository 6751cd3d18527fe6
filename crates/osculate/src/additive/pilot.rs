//! A quick additive model with no pairs, for another model to build on.

use osculate_engine::design::{Grid, Rows, Source};
use osculate_engine::loss::Family;
use osculate_numerics::work::Work;

use super::AdditiveSettings;
use super::steps::PosedAdditive;
use crate::encode::Encoder;
use crate::fit::{Prepared, Splitter};
use crate::{Options, Result};

/// A fit to half of the rows starts from the fit to all, and has forgotten the others once a step gains less
/// log-likelihood than this.
const FORGOTTEN: f64 = 0.5;
const MOST_STEPS: usize = 8;

pub(crate) struct Pilot {
    /// A lookup table for the intercept, and then one for each input of the encoding.
    pub grid: Grid,
    pub family: Family,
    pub dispersion: f64,
    /// The values at the nodes: fitted to one half of the rows, to the other, and to all.
    pub fits: [Vec<f64>; 3],
    pub rows: Rows<'static>,
    /// For each lookup table, the weight of the rows at each node, and its degrees of freedom.
    pub node_weights: Vec<Vec<f64>>,
    pub edfs: Vec<f64>,
}

impl Pilot {
    /// The rows all have weight, and come in a random order.
    pub fn fit(work: &Work<'_>, encoder: &Encoder, rows: Rows<'static>, seed: u64) -> Result<Self> {
        let prepared = Prepared::new(work, encoder.clone().into(), Source::Memory(rows.slice(0..rows.len())), false)?;
        let options = Options { seed, ..Options::default() };
        let settings = AdditiveSettings { interactions: Some(0), options, ..AdditiveSettings::default() };
        let mut posed = PosedAdditive::new(&settings, work, &prepared)?;
        posed.tune_roughly()?;
        let PosedAdditive { bases, mut fit, mut reml, .. } = posed;
        reml.update(&mut fit, true)?;
        fit.settle(FORGOTTEN, MOST_STEPS)?;

        let mut fits = [(); 3].map(|()| fit.values());
        for (half, values) in fits[..2].iter_mut().enumerate() {
            let seen = rows.take(&(0..rows.len()).filter(|&row| Self::has_seen(half, &rows, row)).collect::<Vec<_>>());
            if seen.len() > 0 {
                let mut part = fit.on_rows(fit.columns.on_rows(work, seen)?);
                part.state.history.clear();
                part.restart()?;
                part.settle(FORGOTTEN, MOST_STEPS)?;
                *values = part.values();
            }
        }
        let grid = Grid::clone(&fit.basis.grid);
        let family = fit.family();
        let dispersion = fit.dispersion;
        drop(fit);
        let node_weights = grid.lookups.iter().map(|lookup| bases.weights(lookup.inner).unwrap_or_default()).collect();
        drop(bases);
        drop(prepared);
        Ok(Self { grid, family, dispersion, fits, rows, node_weights, edfs: reml.edfs })
    }

    /// Whether one of the fits to half of the rows has seen a row.
    pub fn has_seen(fit: usize, rows: &Rows<'_>, row: usize) -> bool {
        Splitter::half(rows.keys.positions.get(row).copied(), row as u64) == fit
    }
}
