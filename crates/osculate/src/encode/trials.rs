//! A binomial target beside a column of trials, which may be a share of them or a count of successes.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What the targets so far have shown.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Successes {
    above_one: bool,
    fractional: bool,
    /// A target of 1 with more trials than that, which is one success or all.
    ambiguous: bool,
}

impl Successes {
    pub fn of(targets: &[f64], trials: &[f64]) -> Self {
        Self {
            above_one: targets.iter().any(|&target| target > 1.0),
            fractional: targets.iter().any(|target| target.fract() != 0.0),
            ambiguous: targets.iter().zip(trials).any(|(&target, &trials)| target == 1.0 && trials > 1.0),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.above_one |= other.above_one;
        self.fractional |= other.fractional;
        self.ambiguous |= other.ambiguous;
    }

    pub fn look_counted(self) -> bool {
        self.above_one && !self.fractional
    }

    /// Whether the target counts successes, now that all of it has been seen.
    pub fn are_counted(self, notes: &mut Vec<String>) -> Result<bool> {
        if self.above_one && self.fractional {
            return Err(Error::data(
                "the target has both fractions and numbers above 1, so it is neither shares nor successes",
            )
            .in_target());
        }
        if self.above_one {
            notes
                .push("the target counts successes, so it is divided by the trials, and predictions are shares".into());
        } else if self.ambiguous && !self.fractional {
            let problem = "the target is only 0 or 1, so 1 could be one success or all of a row's trials. If it is one, divide the target by the trials. If it is all, give the trials as weights";
            return Err(Error::data(problem).in_target());
        }
        Ok(self.above_one)
    }
}

/// Turns counts of successes into shares.
pub(super) fn divide(successes: &mut [f64], trials: &[f64]) -> Result<()> {
    for (row, (count, &trials)) in successes.iter_mut().zip(trials).enumerate() {
        if !(0.0..=trials).contains(count) {
            return Err(Error::data(format!("the target is {count} successes, out of {trials} trials"))
                .in_target()
                .in_row(row));
        }
        *count = if trials > 0.0 { *count / trials } else { 0.0 };
    }
    Ok(())
}
