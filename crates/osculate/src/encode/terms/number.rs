//! A number or a date, which is its own feature.

use osculate_numerics::matrix::all_are;
use serde::{Deserialize, Serialize};

use super::{Basis, Batch, ColumnRole, MISSING_LEVEL, TermLayout, display_level};
use crate::encode::batch::bad_number;
use crate::encode::seen::Seen;
use crate::{Column, Missing, Notation, Result};

/// A missing cell becomes `fill`, and sets a second feature if there is an `indicator`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Number {
    date: bool,
    #[serde(default)]
    duration: bool,
    pub(super) fill: f64,
    pub(super) indicator: bool,
}

impl Number {
    pub(super) fn choose(seen: &Seen, name: &str, notes: &mut Vec<String>) -> Self {
        if seen.missing > 0 {
            notes.push(format!("column '{name}': {} missing cells get the mean, and an indicator", seen.missing));
        }
        let fill = if seen.present > 0.0 { seen.sum / seen.present } else { 0.0 };
        Self { date: seen.date, duration: seen.notation == Notation::Duration, fill, indicator: seen.missing > 0 }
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
        let flags = usize::from(self.indicator);
        // An indicator takes memory for its flags, and for a copy of the column with the gaps filled.
        TermLayout { role, widths: (1 + flags, 0), row_bytes: 16 * flags, is_identity: !self.indicator }
    }

    fn labels(&self) -> Box<dyn Iterator<Item = (Option<String>, bool)> + '_> {
        Box::new([(None, true)].into_iter().chain(self.indicator.then(|| (Some(display_level(MISSING_LEVEL)), true))))
    }

    fn is_sound(&self, columns: usize, _: bool) -> bool {
        columns == 1
    }

    fn encode<'a>(&self, _: &[String], columns: &[&'a Column<'_>], batch: &mut Batch<'a>) -> Result<()> {
        let mut values = columns[0].as_numbers()?;
        let flags = self.indicator.then(|| values.iter().map(|value| f64::from(value.is_nan())).collect());
        if !all_are(&values, f64::is_finite) {
            for (row, value) in values.to_mut().iter_mut().enumerate().filter(|cell| !cell.1.is_finite()) {
                let allowed = (value.is_nan() && batch.missing == Missing::Fill).then_some(self.fill);
                *value = allowed.ok_or_else(|| bad_number(*value, row, &columns[0].name))?;
            }
        }
        batch.numbers.extend(std::iter::once(values).chain(flags));
        Ok(())
    }
}
