//! Leaves out the columns that no row has, as most of a hashed table's are. A penalty holds those at zero, and they
//! would cost every sweep over the coefficients.

use std::sync::Arc;

use osculate_numerics::matrix::{Csr, Floats};
use osculate_numerics::work::Work;

use super::Problem;
use crate::Result;
use crate::design::{Layout, Rows, Source};
use crate::objective::{Point, RowObjective};
use crate::pass::places;

/// A copy of the rows' columns pays if there are at least so many columns, and no more than this share are used.
const LEAST_COLUMNS: usize = 10_000;
const MOST_USED: f64 = 0.5;

/// The features that a compacted problem has.
pub struct Selection {
    /// In order.
    columns: Vec<u32>,
    full: Layout,
}

impl Selection {
    fn places(&self) -> impl Iterator<Item = usize> {
        let intercept = self.full.intercept.then_some(self.full.features);
        let columns = self.columns.iter().map(|&column| column as usize).chain(intercept);
        let outputs = self.full.outputs;
        columns.flat_map(move |column| column * outputs..(column + 1) * outputs)
    }

    pub fn pick(&self, coefficients: &[f64]) -> Vec<f64> {
        self.places().map(|place| coefficients[place]).collect()
    }

    /// The other features get zeros.
    pub fn expand(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut all = vec![0.0; self.full.len()];
        self.places().zip(coefficients).for_each(|(place, &value)| all[place] = value);
        all
    }
}

impl Problem<'_> {
    /// The same problem on the columns in use, if that is worth making.
    pub fn compacted(&self, work: &Work<'_>) -> Result<Option<(Problem<'_>, Selection)>> {
        let objective = &self.objective;
        let full = self.objective.layout;
        let profile = &objective.profile;
        let is_plain =
            objective.basis.is_identity() && profile.shift.as_ref().is_none_or(|shift| shift.sparse.is_empty());
        let filled = || profile.filled.iter().filter(|&&share| share > 0.0).count() as f64;
        let pays = is_plain && full.features >= LEAST_COLUMNS && filled() <= MOST_USED * full.features as f64;
        let Some(rows) = objective.source.in_memory().filter(|_| pays) else { return Ok(None) };
        let Some(matrix) = &rows.features.sparse else { return Ok(None) };
        let stored = matrix.entries(0..rows.len());
        let dense = rows.features.dense_width;
        let Some(memory) = work.memory.try_reserve((4 * stored.end + 40 * full.features) as f64) else {
            return Ok(None);
        };

        let mut is_used: Vec<bool> = profile.filled[dense..].iter().map(|&share| share > 0.0).collect();
        // Rows of no weight, or next to none, have columns too.
        if !rows.weights.is_empty() {
            matrix.columns[stored.clone()].iter().for_each(|&column| is_used[column as usize] = true);
        }
        let used: Vec<u32> = (0..).zip(is_used).filter(|column| column.1).map(|column| column.0).collect();
        let places = places(&used, matrix.width);
        let mut renumbered = vec![0; stored.end];
        let size = work.stretch(stored.len(), 1);
        work.each(
            renumbered[stored.clone()].chunks_mut(size).zip(matrix.columns[stored].chunks(size)),
            |_, (out, old)| {
                out.iter_mut().zip(old).for_each(|(out, &column)| *out = places[column as usize]);
                Ok(())
            },
        )?;
        let mut rows: Rows<'_> = rows.slice(0..rows.len());
        let values = matrix.values.as_ref().map(Floats::view);
        rows.features.sparse =
            Some(Csr { starts: matrix.starts[..].into(), columns: renumbered.into(), values, width: used.len() });

        let columns: Vec<u32> = (0..dense as u32).chain(used.iter().map(|column| dense as u32 + column)).collect();
        let objective = RowObjective {
            source: Arc::new(Source::Memory(rows)),
            layout: Layout { features: columns.len(), ..full },
            profile: Arc::new(profile.restricted(&columns)),
            memory: vec![memory.into()],
            ..objective.clone()
        };
        let penalty = self.penalty.restricted(&columns);
        let used = Selection { columns, full };
        let null = &self.null;
        let null = Point { coefficients: used.pick(&null.coefficients), ..null.clone() };
        Ok(Some((Problem { objective, penalty, null, control: self.control, constraints: Default::default() }, used)))
    }
}
