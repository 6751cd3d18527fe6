//! Small strata of survival times, such as matched pairs, are drawn whole: a part of one has next to no risk sets.

use std::collections::HashSet;

use osculate_numerics::random::uniform;

use super::SMALL_STRATUM;
use crate::formula::Outcome;
use crate::{Dataset, Options, Result};

/// So few cannot be shared out whole.
const FEW: usize = 10;

/// The strata of the rows that are to be drawn from.
#[derive(Default)]
pub struct Strata {
    outcome: Outcome,
    /// As the first batch has them.
    are_small: Option<bool>,
}

impl Strata {
    /// Those of a formula and of some options, and any that the rows bring.
    pub fn new(formula: Option<&str>, options: &Options) -> Result<Self> {
        Ok(Self {
            outcome: formula.map(Outcome::of).transpose()?.unwrap_or_default().with_options(options)?,
            are_small: None,
        })
    }

    /// If the strata are small, a number from 0 to 1 for each row, which it shares with its stratum.
    pub(crate) fn draws(&mut self, batch: &Dataset<'_>, seed: u64) -> Result<Option<Vec<f64>>> {
        let Some(strata) = self.outcome.stratified(&batch.table, batch.follow_up.clone())?.strata else {
            return Ok(None);
        };
        let are_small = *self.are_small.get_or_insert_with(|| {
            let count = HashSet::<&u64>::from_iter(&strata).len();
            count > FEW && strata.len() < SMALL_STRATUM * count
        });
        Ok(are_small.then(|| strata.iter().map(|&stratum| uniform(seed, stratum)).collect()))
    }
}
