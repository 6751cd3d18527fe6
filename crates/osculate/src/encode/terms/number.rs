//! A number or a date, which is its own feature.

use osculate_numerics::matrix::all_are;
use serde::{Deserialize, Serialize};

use super::{Basis, Batch, ColumnRole, MISSING_LEVEL, TermLayout, display_level};
use crate::encode::batch::bad_number;
use crate::encode::seen::Seen;
use crate::formula::code_of;
use crate::{Column, Missing, Notation, Result};

/// The bulk of a column leaves out this share at each end.
const TAIL: f64 = 0.002;

/// A missing cell becomes `fill`, and sets a second feature if there is an `indicator`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Number {
    date: bool,
    #[serde(default)]
    duration: bool,
    pub(super) fill: f64,
    pub(super) indicator: bool,
    /// The special codes of its variable. Each becomes `fill` too, and sets one more feature.
    #[serde(default)]
    pub(super) codes: Vec<f64>,
    /// If it is drawn as a polynomial or a spline: the two ends of the bulk of its values, and their median.
    #[serde(default)]
    pub(super) bulk: Option<[f64; 3]>,
}

impl Number {
    /// One that tells its missing cells and these codes from any number.
    pub(super) fn with_flags(codes: Vec<f64>) -> Self {
        Self { indicator: true, codes, ..Self::default() }
    }

    pub(super) fn choose(seen: &Seen, name: &str, notes: &mut Vec<String>) -> Self {
        if seen.missing > 0 {
            notes.push(format!("column '{name}': {} missing cells get the mean, and an indicator", seen.missing));
        }
        let fill = if seen.present > 0.0 { seen.sum / seen.present } else { 0.0 };
        let duration = seen.notation == Notation::Duration;
        let bulk = seen.spread.as_ref().filter(|spread| spread.distinct() > 1);
        let bulk = bulk.map(|spread| [TAIL, 1.0 - TAIL, 0.5].map(|share| spread.quantile(share)));
        Self { date: seen.date, duration, fill, indicator: seen.missing > 0, codes: Vec::new(), bulk }
    }
}

impl Basis for Number {
    fn shape(&self) -> TermLayout {
        let role = if self.date {
            ColumnRole::Date
        } else if self.duration {
            ColumnRole::Duration
        } else {
            ColumnRole::Number
        };
        let flags = usize::from(self.indicator) + self.codes.len();
        // An indicator takes memory for its flags, and for a copy of the column with the gaps filled.
        TermLayout { role, widths: (1 + flags, 0), row_bytes: 16 * flags, is_identity: flags == 0 }
    }

    fn labels(&self) -> Box<dyn Iterator<Item = (Option<String>, bool)> + '_> {
        let missing = self.indicator.then(|| display_level(MISSING_LEVEL));
        let flags = missing.into_iter().chain(self.codes.iter().map(f64::to_string));
        Box::new([None].into_iter().chain(flags.map(Some)).map(|label| (label, true)))
    }

    fn is_sound(&self, columns: usize, _: bool) -> bool {
        columns == 1
    }

    fn encode<'a>(&self, _: &[String], columns: &[&'a Column<'_>], batch: &mut Batch<'a>) -> Result<()> {
        let mut values = columns[0].as_numbers()?;
        let code = |value: f64| code_of(value, self.codes.len());
        let flag = |kind: Option<usize>| {
            values.iter().map(|&value| f64::from(value.is_nan() && code(value) == kind)).collect()
        };
        let flags: Vec<_> =
            self.indicator.then_some(None).into_iter().chain((0..self.codes.len()).map(Some)).map(flag).collect();
        if !all_are(&values, f64::is_finite) {
            for (row, value) in values.to_mut().iter_mut().enumerate().filter(|cell| !cell.1.is_finite()) {
                let allowed =
                    (value.is_nan() && (batch.missing == Missing::Fill || code(*value).is_some())).then_some(self.fill);
                *value = allowed.ok_or_else(|| bad_number(*value, row, &columns[0].name))?;
            }
        }
        batch.numbers.extend(std::iter::once(values).chain(flags));
        Ok(())
    }
}
