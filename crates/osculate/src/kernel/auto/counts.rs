//! Learning needs a loss for each row, and a partial likelihood has none. Given a baseline hazard, though, each row's
//! event is a Poisson count. So the kernel is learned from those, under the baseline of an additive model.

use osculate_engine::design::Rows;
use osculate_engine::risk::Exit;
use osculate_numerics::simd::vector::scale;
use osculate_numerics::work::Work;

use super::coordinate::moments;
use crate::Result;
use crate::additive::Pilot;
use crate::fit::Prepared;

/// A row whose cumulative hazard has a lower logarithm was never at risk.
const NEVER: f64 = -700.0;
/// Where the features all but fix the order of the events, the baseline is so steep that one row's error outweighs all
/// other rows. So it is taken under scores whose standard deviation is at most this.
const MOST_SPREAD: f64 = 4.0;

pub(super) struct Counts {
    pub rows: Rows<'static>,
    /// Whether the scores were shrunk. The counts then show the shape of the effects, but not their size.
    pub is_tempered: bool,
}

/// The rows of a sample as counts, if its loss has risk sets.
pub(super) fn as_counts(work: &Work<'_>, raw: &Prepared<'_>, rows: &Rows<'_>, seed: u64) -> Result<Option<Counts>> {
    if !raw.encoder.response.family.has_risk_sets() {
        return Ok(None);
    }
    let sample = raw.on_rows(work, rows.slice(0..rows.len()))?;
    let pilot = Pilot::of_sample(work, &sample, seed)?;
    let without_offsets = Rows { features: rows.features.slice(0..rows.len()), ..Rows::default() };
    let spread = moments(&pilot.scores(&pilot.fits[Pilot::WHOLE], &without_offsets), &rows.weights).1;
    let Pilot { grid, fits: [mut values, ..], .. } = pilot;
    scale(&mut values, (MOST_SPREAD / spread).min(1.0));
    let objective = sample.objective(work, true)?.on_nodes(grid.into());
    Ok(objective.hazards(work, &values)?.map(|hazards| {
        let log_hazard = |row: usize| hazards.baseline.log_hazards[rows.targets[row] as usize];
        let kept: Vec<usize> = (0..rows.len()).filter(|&row| log_hazard(row) > NEVER).collect();
        let rows = Rows {
            targets: kept.iter().map(|&row| f64::from(Exit::of(rows.targets[row]).is_event)).collect(),
            offsets: kept.iter().map(|&row| log_hazard(row) + rows.offsets.get(row).unwrap_or(&0.0)).collect(),
            ..rows.take(&kept)
        };
        Counts { rows, is_tempered: spread > MOST_SPREAD }
    }))
}
