//! Actual against expected, for each value of a column.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::groups::{Totals, tenths};
use super::{Group, Outcome};
use crate::data::{MISSING, canonical_level, check_length, compare_levels, date_level};
use crate::{Column, Dataset, Model, Result, Values};

/// A column of numbers with more distinct values than these is cut into ten bands.
const LISTED_NUMBERS: usize = 20;

/// Groups gathered a batch at a time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Breakdown {
    levels: HashMap<String, Totals>,
    missing: Totals,
    /// The cell, then the weight, the target and the prediction.
    numbers: Vec<[f64; 4]>,
    are_dates: bool,
}

impl Model {
    /// Actual against expected for each level of `column`, which has a cell for each row and need not be one that the
    /// model reads. Numbers and dates with more than 20 values are cut into ten bands of equal weight.
    pub fn evaluate_by(&self, data: &Dataset<'_>, column: &Column<'_>) -> Result<Vec<Group>> {
        check_length(&data.table, "the values to group by", column.len())?;
        column.check_codes()?;
        let mut breakdown = Breakdown::default();
        breakdown.add(column, &self.outcomes(data)?);
        Ok(breakdown.finish())
    }
}

impl Breakdown {
    /// The memory that a row takes at most.
    pub const ROW_BYTES: usize = size_of::<[f64; 4]>();

    /// Adds a batch.
    pub fn add(&mut self, column: &Column<'_>, outcomes: &[Outcome]) {
        self.are_dates |= matches!(column.values, Values::Dates(_));
        for (row, &Outcome { predicted, actual, weight, .. }) in outcomes.iter().enumerate() {
            match &column.values {
                _ if weight == 0.0 => {}
                Values::Numbers(cells) | Values::Dates(cells) if !cells[row].is_nan() => {
                    self.numbers.push([cells[row] + 0.0, weight, actual, predicted]);
                }
                Values::Categories { codes, levels, .. } if codes[row] != MISSING => {
                    let level = canonical_level(&levels[codes[row] as usize]);
                    self.levels.entry(level.into()).or_default().add(weight, actual, predicted);
                }
                _ => self.missing.add(weight, actual, predicted),
            }
        }
    }

    pub fn absorb(&mut self, other: Self) {
        other.levels.into_iter().for_each(|(level, totals)| self.levels.entry(level).or_default().absorb(totals));
        self.missing.absorb(other.missing);
        self.numbers.extend(other.numbers);
        self.are_dates |= other.are_dates;
    }

    /// The groups in order, with the missing cells last.
    pub fn finish(mut self) -> Vec<Group> {
        self.numbers.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        let values = || self.numbers.chunk_by(|a, b| a[0] == b[0]);
        let bands: Vec<&[[f64; 4]]> = if values().nth(LISTED_NUMBERS).is_some() {
            tenths(&self.numbers, |row| row[0], |row| row[1]).into_iter().map(|band| band.1).collect()
        } else {
            values().collect()
        };
        let spell = |value: f64| if self.are_dates { date_level(value) } else { value.to_string() };
        let pool = |rows: &[[f64; 4]]| {
            let mut group = Totals::default();
            rows.iter().for_each(|&[_, weight, actual, predicted]| group.add(weight, actual, predicted));
            let low = spell(rows[0][0]);
            let high = spell(rows[rows.len() - 1][0]);
            group.averaged(if low == high { low } else { format!("{low} to {high}") })
        };
        let mut levels: Vec<Group> = self.levels.into_iter().map(|(level, group)| group.averaged(level)).collect();
        levels.sort_by(|a, b| compare_levels(&a.name, &b.name));
        let missing = (self.missing.rows > 0).then(|| self.missing.averaged("missing".into()));
        bands.into_iter().map(pool).chain(levels).chain(missing).collect()
    }
}
