//! How far the scores of some rows have moved from those of earlier ones. It needs no targets.

use serde::Serialize;

use super::groups::tenths;
use crate::capabilities::Feature;
use crate::{Error, Model, Result, Table};

/// A band with no rows counts as having this many, or the index would be infinite.
const LEAST_ROWS: f64 = 0.5;

/// The population stability index, with the bands that it is made of.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stability {
    /// The sum over the bands of the change in their share, times the logarithm of its ratio.
    pub psi: f64,
    /// The tenths of the earlier scores, lowest first. Ties stay together, so there may be fewer.
    pub bands: Vec<StabilityBand>,
}

/// A range of scores.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StabilityBand {
    /// The score from which the next band runs. The last has none.
    pub upper: Option<f64>,
    /// Its share of the earlier rows.
    pub earlier: f64,
    /// And of the later ones.
    pub later: f64,
}

impl Model {
    /// Compares the scores of two tables, without any offsets or exposures.
    pub fn stability(&self, earlier: &Table<'_>, later: &Table<'_>) -> Result<Stability> {
        Stability::of_scores(self.scores_without_offsets(earlier)?, self.scores_without_offsets(later)?)
    }

    /// What `stability` compares.
    #[doc(hidden)]
    pub fn scores_without_offsets(&self, table: &Table<'_>) -> Result<Vec<f64>> {
        self.require(Feature::Stability)?;
        let response = &self.encoder().response;
        let zeros = response.needs_offsets.then(|| vec![0.0; table.rows()]);
        let offsets = response.offsets(table, zeros.as_deref())?;
        let predictions = self.predict_with(table, zeros.as_deref(), None)?;
        Ok(predictions
            .scores()
            .iter()
            .enumerate()
            .map(|(row, score)| score - offsets.get(row).unwrap_or(&0.0))
            .collect())
    }
}

impl Stability {
    #[doc(hidden)]
    pub fn of_scores(mut earlier: Vec<f64>, mut later: Vec<f64>) -> Result<Self> {
        if earlier.is_empty() || later.is_empty() {
            return Err(Error::data("the stability index needs some earlier rows and some later ones"));
        }
        [&mut earlier, &mut later].into_iter().for_each(|scores| scores.sort_unstable_by(f64::total_cmp));
        let parts = tenths(&earlier, |&score| score, |_| 1.0);
        let (mut bands, mut passed, mut psi) = (Vec::new(), 0, 0.0);
        for (at, (_, own)) in parts.iter().enumerate() {
            // Halfway, so that rounding cannot move a score that both tables have.
            let upper = parts.get(at + 1).map(|next| own[own.len() - 1].midpoint(next.1[0]));
            let end = upper.map_or(later.len(), |upper| later.partition_point(|&score| score < upper));
            let rows = (end - std::mem::replace(&mut passed, end)) as f64;
            let band = StabilityBand {
                upper,
                earlier: own.len() as f64 / earlier.len() as f64,
                later: rows / later.len() as f64,
            };
            let counted = rows.max(LEAST_ROWS) / later.len() as f64;
            psi += (counted - band.earlier) * (counted / band.earlier).ln();
            bands.push(band);
        }
        Ok(Self { psi, bands })
    }
}
