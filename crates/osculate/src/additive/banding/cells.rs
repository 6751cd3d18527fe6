//! The finest cells of a rating factor, which its bands and groups are made of.

use super::breaks::{Break, candidates};
use super::sample::Sample;
use crate::data::date_level;
use crate::encode::RatingFactor;
use crate::{Error, Result};

/// The places at which a number may be cut, for each band that it may have and in all.
const SLICES_A_BAND: usize = 16;
const MOST_SLICES: usize = 400;

pub(super) struct Cells {
    /// That of each row.
    pub of_rows: Vec<u32>,
    pub count: usize,
    /// How many of the first stand in order. Special codes and missing cells come after them.
    pub ranked: usize,
    /// For a number, those between the ranked cells.
    pub breaks: Vec<Break>,
    /// Whether those are the user's, and all to be kept.
    pub are_given: bool,
}

impl Cells {
    /// For the factor at some position among those of the sample. If it `may_lack_tails`, no breaks are refused.
    pub fn new(
        sample: &Sample,
        (at, factor): (usize, &RatingFactor),
        given: Option<&[f64]>,
        most: usize,
        may_lack_tails: bool,
    ) -> Result<Self> {
        let (dense, sparse) = sample.starts[at];
        let features = &sample.features;
        if let Some((count, ranked)) = factor.levels() {
            // A level that the smooth model has not seen gets a last cell, which no band or group holds.
            let level = |row: usize| {
                let mut own = features.sparse_row(row).filter_map(|(feature, _)| feature.checked_sub(sparse));
                own.find(|&level| level < count).unwrap_or(count) as u32
            };
            return Ok(Self {
                of_rows: (0..sample.len()).map(level).collect(),
                count,
                ranked,
                breaks: Vec::new(),
                are_given: false,
            });
        }
        let cell = |row: usize, feature: usize| features.dense.get(row * features.dense_width + dense + feature);
        let flags = (2..2 + factor.codes()).chain([1]);
        let apart = |row: usize| flags.clone().position(|flag| cell(row, flag) == 1.0);
        let values =
            (0..sample.len()).filter(|&row| apart(row).is_none()).map(|row| (cell(row, 0), sample.exposures[row]));
        let is_date = sample.encoding.is_date(factor.name());
        let breaks = match given {
            Some(given) => {
                let values = values.map(|value| value.0);
                let kept = with_rows_between(given, values.clone());
                if kept.is_empty() && !given.is_empty() && !may_lack_tails {
                    check_unparted(factor.name(), values, is_date)?;
                }
                kept
            }
            None => candidates(values.collect(), (SLICES_A_BAND * most).min(MOST_SLICES), is_date),
        };
        let ranked = breaks.len() + 1;
        let band = |row: usize| breaks.partition_point(|edge| edge.value <= cell(row, 0));
        let of_rows =
            (0..sample.len()).map(|row| apart(row).map_or_else(|| band(row), |at| ranked + at) as u32).collect();
        Ok(Self { of_rows, count: ranked + factor.codes() + 1, ranked, breaks, are_given: given.is_some() })
    }
}

/// Breaks that part no rows are in other units, such as years for a date, and would drop the column in silence.
fn check_unparted(name: &str, values: impl Iterator<Item = f64>, is_date: bool) -> Result<()> {
    let span = values.map(|value| [value; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    let Some(span) = span.filter(|span| span[0] < span[1]) else { return Ok(()) };
    let [least, greatest] = span.map(|end| if is_date { date_level(end) } else { end.to_string() });
    Err(Error::setting(
        "bands",
        format!("has no break within the values of '{name}', which run from {least} to {greatest}"),
    ))
}

/// A band with no rows could not be fitted, so it joins the one below it, or else the one above.
fn with_rows_between(given: &[f64], values: impl Iterator<Item = f64>) -> Vec<Break> {
    let mut edges = given.to_vec();
    edges.sort_by(f64::total_cmp);
    let mut is_used = vec![false; edges.len() + 1];
    values.for_each(|value| is_used[edges.partition_point(|&edge| edge <= value)] = true);
    let later = (0..is_used.len()).filter(|&band| is_used[band]).skip(1);
    later.map(|band| Break { value: edges[band - 1], awkwardness: 0.0 }).collect()
}
