//! Learning needs a loss for each row, and a partial likelihood has none. Given a baseline hazard, though, each row's
//! event is a Poisson count. So the kernel is learned from those, under the baseline of an additive model.

use osculate_engine::design::Rows;
use osculate_engine::risk::Exit;
use osculate_numerics::work::Work;

use crate::Result;
use crate::additive::Pilot;
use crate::fit::Prepared;

/// A row whose cumulative hazard has a lower logarithm was never at risk.
const NEVER: f64 = -700.0;

/// The rows of a sample as counts, if its loss has risk sets.
pub(super) fn as_counts(
    work: &Work<'_>,
    raw: &Prepared<'_>,
    rows: &Rows<'_>,
    seed: u64,
) -> Result<Option<Rows<'static>>> {
    if !raw.encoder.response.family.has_risk_sets() {
        return Ok(None);
    }
    let sample = raw.on_rows(work, rows.slice(0..rows.len()))?;
    let Pilot { grid, fits: [values, ..], .. } = Pilot::of_sample(work, &sample, seed)?;
    let objective = sample.objective(work, true)?.on_nodes(grid.into());
    Ok(objective.hazards(work, &values)?.map(|hazards| {
        let log_hazard = |row: usize| hazards.baseline.log_hazards[rows.targets[row] as usize];
        let kept: Vec<usize> = (0..rows.len()).filter(|&row| log_hazard(row) > NEVER).collect();
        Rows {
            targets: kept.iter().map(|&row| f64::from(Exit::of(rows.targets[row]).is_event)).collect(),
            offsets: kept.iter().map(|&row| log_hazard(row) + rows.offsets.get(row).unwrap_or(&0.0)).collect(),
            ..rows.take(&kept)
        }
    }))
}
