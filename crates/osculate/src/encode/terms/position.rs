//! A number as its place among knots: 2.25 is a quarter of the way from the third knot to the fourth.

use serde::{Deserialize, Serialize};

use crate::encode::batch::bad_number;
use crate::export::EXACT_INTEGERS;
use crate::formula::code_of;
use crate::{Column, Missing, Result};

/// The position of a missing cell that has an effect of its own. Those of special codes go on down from there.
pub(crate) const ABSENT: f64 = -1.0;

/// A value beyond the knots is at the nearest of them, unless they are `cyclic`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Position {
    /// Rising, and at least one.
    pub knots: Vec<f64>,
    /// Whether the last knot is the first again, a period on.
    pub cyclic: bool,
    /// What a missing cell counts as, if training had none.
    pub fill: Option<f64>,
    /// The special codes of its variable.
    #[serde(default)]
    pub codes: Vec<f64>,
    /// Whether every training row is at a knot. Only a fit knows.
    #[serde(skip)]
    pub has_every_value: bool,
}

impl Position {
    pub fn is_sound(&self) -> bool {
        self.knots.len() > usize::from(self.cyclic) && self.knots.windows(2).all(|pair| pair[0] < pair[1])
    }

    /// The name of each node that stands apart from the knots: that of any missing cells, and then those of the codes.
    pub fn apart(&self) -> Vec<String> {
        let codes = self.codes.iter().map(|code| format!("code {code}"));
        self.fill.is_none().then(|| "missing".into()).into_iter().chain(codes).collect()
    }

    /// Whether training seems to have had only whole numbers. Knots are values that it had.
    pub fn is_whole(&self) -> bool {
        !self.cyclic && self.knots.iter().all(|knot| knot.fract() == 0.0 && knot.abs() < EXACT_INTEGERS)
    }

    /// Where one of its codes is.
    pub fn of_code(&self, index: usize) -> f64 {
        ABSENT - (usize::from(self.fill.is_none()) + index) as f64
    }

    #[inline]
    pub fn of(&self, mut value: f64) -> f64 {
        let knots = &self.knots;
        let last = self.knots.len() - 1;
        if self.cyclic {
            value = knots[0] + (value - knots[0]).rem_euclid(knots[last] - knots[0]);
        }
        if last == 0 {
            return 0.0;
        }
        let left = knots[1..last].partition_point(|&knot| knot <= value);
        // Halved, so that no difference overflows.
        let [value, low, high] = [value, knots[left], knots[left + 1]].map(|value| value / 2.0);
        left as f64 + ((value - low) / (high - low).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
    }

    /// How far a value lies beyond the knots, in units of their range. It is negative below them.
    pub fn overshoot(&self, value: f64) -> f64 {
        let [value, low, high] = [value, self.knots[0], self.knots[self.knots.len() - 1]].map(|value| value / 2.0);
        let is_beyond = !self.cyclic && low < high && (value < low || high < value);
        if is_beyond { (value - value.clamp(low, high)) / (high - low) } else { 0.0 }
    }

    /// The value at a position.
    pub fn value(&self, position: f64) -> f64 {
        let left = (position as usize).min(self.knots.len() - 1);
        let share = position - left as f64;
        self.knots.get(left + 1).map_or(self.knots[left], |right| (1.0 - share) * self.knots[left] + share * right)
    }

    /// Where each of the `points` of an axis lies, from 0 at the first knot to 1 at the last.
    pub fn shares_of_range(&self, points: usize, stretch: f64) -> Vec<f64> {
        let [low, high] = [self.knots[0], self.knots[self.knots.len() - 1]].map(|value| value / 2.0);
        (0..points).map(|point| (self.value(point as f64 / stretch) / 2.0 - low) / (high - low)).collect()
    }

    pub(super) fn encode(&self, column: &Column<'_>, missing: Missing) -> Result<Vec<f64>> {
        let values = column.as_numbers()?;
        let code = |value: f64| code_of(value, self.codes.len());
        let is_refused = |&value: &f64| {
            value.is_infinite() || (value.is_nan() && missing == Missing::Error && code(value).is_none())
        };
        if let Some(row) = values.iter().position(is_refused) {
            return Err(bad_number(values[row], row, &column.name));
        }
        let of_missing = self.fill.map_or(ABSENT, |fill| self.of(fill));
        let apart = |value: f64| code(value).map_or(of_missing, |index| self.of_code(index));
        Ok(values.iter().map(|&value| if value.is_nan() { apart(value) } else { self.of(value) }).collect())
    }
}
