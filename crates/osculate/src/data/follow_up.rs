//! What a survival time needs beside it: whether it ended in an event, and the stratum of its row.

use osculate_numerics::random::mix;
use serde::{Deserialize, Serialize};

use super::column::pick;
use super::{Column, Dataset, Table, check_length, hashes};
use crate::{Error, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FollowUp {
    /// 0, 1 or 2, as they were given. Only all the rows tell which of those is an event.
    pub statuses: Option<Vec<u8>>,
    /// Hashes, which agree from batch to batch.
    pub strata: Option<Vec<u64>>,
}

impl FollowUp {
    pub fn take(&self, rows: &[usize]) -> Self {
        Self {
            statuses: self.statuses.as_ref().map(|statuses| pick(statuses, rows).into_owned()),
            strata: self.strata.as_ref().map(|strata| pick(strata, rows).into_owned()),
        }
    }

    pub fn set_statuses(&mut self, table: &Table<'_>, column: &Column<'_>) -> Result<()> {
        const RULE: &str = "an event is 1 and a censored time is 0, or else 2 and 1";
        let advice = format!("; {RULE}. For other codes, write Surv(time, status == \"dead\") in a formula");
        let values = column.as_numbers().map_err(|error| error.followed_by(advice.clone()))?;
        check_length(table, "the events", values.len())?;
        if let Some(row) = values.iter().position(|value| ![0.0, 1.0, 2.0].contains(value)) {
            let value = if values[row].is_nan() { "missing".into() } else { values[row].to_string() };
            return Err(Error::data(format!("the event is {value}, but {RULE}")).in_row(row).in_column(&column.name));
        }
        self.statuses = Some(values.iter().map(|&value| value as u8).collect());
        Ok(())
    }

    /// Splits the strata further, by the levels of a column.
    pub fn stratify(&mut self, table: &Table<'_>, column: &Column<'_>) -> Result<()> {
        let levels = hashes(table, column, "stratum")?;
        let strata = self.strata.get_or_insert_with(|| vec![0; levels.len()]);
        strata.iter_mut().zip(levels).for_each(|(stratum, level)| *stratum = mix(mix(*stratum, 1), level));
        Ok(())
    }

    pub fn stratum(&self, row: usize) -> u64 {
        self.strata.as_ref().map_or(0, |strata| strata[row])
    }

    /// With no statuses, every time is that of an event.
    pub fn status(&self, row: usize) -> u8 {
        self.statuses.as_ref().map_or(1, |statuses| statuses[row])
    }
}

impl Dataset<'_> {
    /// For the Cox loss: says which times ended in an event. That is 1, where a censored time is 0, or as R also
    /// allows, 2 where a censored time is 1. Without this, every time did.
    pub fn with_events(mut self, column: &Column<'_>) -> Result<Self> {
        self.follow_up.set_statuses(&self.table, column)?;
        Ok(self)
    }

    /// For the Cox loss: gives each level of `column` a baseline hazard of its own. A second call splits those further.
    pub fn with_strata(mut self, column: &Column<'_>) -> Result<Self> {
        self.follow_up.stratify(&self.table, column)?;
        Ok(self)
    }
}
