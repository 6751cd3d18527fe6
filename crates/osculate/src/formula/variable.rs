//! A column that a formula derives from the table's: a number, its levels, or the band that it falls in.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Arithmetic, Lookup};
use crate::data::MISSING;
use crate::{Column, Error, Missing, Notation, Note, Result, Values};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub name: String,
    pub value: Arithmetic,
    pub reading: Reading,
    /// The level that the formula makes the reference.
    #[serde(skip)]
    pub reference: Option<String>,
    /// Its levels from the lowest to the highest, if the formula lists them.
    #[serde(skip)]
    pub order: Vec<String>,
    /// The special codes of its one column, rising.
    #[serde(default)]
    pub codes: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reading {
    /// A number, or a category if it is a bare column of them.
    Natural,
    /// A level for each distinct value.
    Levels,
    Bands(Bands),
    Spline(RegressionSpline),
    Polynomial {
        degree: usize,
        raw: bool,
    },
}

/// Intervals between breaks, as R's `cut` has them. A value in none of them is missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bands {
    /// Rising. The largest and smallest doubles stand for infinity, which JSON lacks.
    pub breaks: Vec<f64>,
    /// Whether a band holds its right end, and not its left.
    pub right: bool,
    /// Whether the outermost band holds its other end too.
    pub closed: bool,
    /// The name of each band, unless they go by their ends.
    #[serde(default)]
    pub labels: Vec<String>,
}

/// B-splines, as R's `bs` and `ns` have them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RegressionSpline {
    /// Rising, with the two boundary knots.
    pub knots: Vec<f64>,
    pub degree: usize,
    /// Whether they are straight beyond the boundary.
    pub is_natural: bool,
    /// Whether they add up to the constant.
    pub has_intercept: bool,
}

impl Bands {
    /// R moves the outer breaks out by this share of the range.
    const MARGIN: f64 = 1e-3;

    pub fn even(low: f64, high: f64, count: usize, right: bool) -> Self {
        let margin = Self::MARGIN * if high > low { high - low } else { low.abs().max(1.0) };
        let (first, last) = if high > low { (low, high) } else { (low - margin, high + margin) };
        let mut breaks: Vec<f64> = (0..=count).map(|at| first + at as f64 * ((last - first) / count as f64)).collect();
        breaks[0] = low - margin;
        breaks[count] = high + margin;
        Self { breaks, right, closed: false, labels: Vec::new() }
    }

    pub fn band(&self, value: f64) -> Option<usize> {
        let count = self.breaks.len() - 1;
        let passed = self.breaks.partition_point(|&edge| if self.right { edge < value } else { edge <= value });
        match passed {
            0 => (self.closed && value == self.breaks[0]).then_some(0),
            _ if passed > count => (self.closed && value == self.breaks[count]).then_some(count - 1),
            _ => Some(passed - 1),
        }
    }

    /// The level of each band, such as `(18,25]`.
    pub fn levels(&self) -> Vec<String> {
        if self.labels.is_empty() {
            (0..self.breaks.len() - 1).map(|band| self.interval(band)).collect()
        } else {
            self.labels.clone()
        }
    }

    pub fn interval(&self, band: usize) -> String {
        let spell = |edge: f64| match edge {
            f64::MAX => "Inf".into(),
            f64::MIN => "-Inf".into(),
            _ => edge.to_string(),
        };

        let opening = if !self.right || (self.closed && band == 0) { '[' } else { '(' };
        let closing = if self.right || (self.closed && band + 2 == self.breaks.len()) { ']' } else { ')' };
        format!("{opening}{},{}{closing}", spell(self.breaks[band]), spell(self.breaks[band + 1]))
    }
}

impl Variable {
    pub fn of_column(name: &str) -> Self {
        Self::new(name.into(), Arithmetic::of_column(name), Reading::Natural)
    }

    pub fn new(name: String, value: Arithmetic, reading: Reading) -> Self {
        Self { name, value, reading, reference: None, order: Vec::new(), codes: Vec::new() }
    }

    /// The column that it is, if it does nothing to it.
    pub fn as_column(&self) -> Option<&str> {
        self.value.as_column().filter(|_| self.reading == Reading::Natural)
    }

    /// With a level for each of its values, whatever they are.
    pub fn into_levels(self) -> Self {
        match self.reading {
            Reading::Natural => Self { name: format!("factor({})", self.name), reading: Reading::Levels, ..self },
            _ => self,
        }
    }

    pub fn is_sound(&self) -> bool {
        let has_bands = |bands: &Bands| {
            bands.breaks.len() >= 2
                && bands.breaks.is_sorted()
                && [0, bands.breaks.len() - 1].contains(&bands.labels.len())
        };
        self.value.is_sound() && if let Reading::Bands(bands) = &self.reading { has_bands(bands) } else { true }
    }

    pub fn derive<'a>(&self, find: Lookup<'_, 'a>, missing: Missing) -> Result<Cow<'a, Column<'a>>> {
        if !self.codes.is_empty() {
            return self.derive_with_codes(find, missing).map(Cow::Owned);
        }
        let bare = self.value.as_column().map(find).transpose()?;
        let values = match (&self.reading, bare) {
            (Reading::Natural, Some(column)) => return Ok(Cow::Borrowed(column)),
            (Reading::Levels, Some(column)) if matches!(column.values, Values::Categories { .. }) => {
                return Ok(Cow::Borrowed(column));
            }
            (Reading::Levels, _) => {
                let numbers = Column::numbers("", self.value.evaluate(&self.name, find)?);
                let (codes, levels) = numbers.as_categories();
                Values::Categories { codes: codes.into_owned().into(), levels: levels.into_owned(), declared: false }
            }
            (Reading::Bands(bands), _) => {
                let codes = self.codes(bands, &self.value.evaluate(&self.name, find)?, missing)?;
                Values::Categories { codes: codes.into(), levels: bands.levels(), declared: true }
            }
            _ => Values::Numbers(self.value.evaluate(&self.name, find)?),
        };
        let is_truth = self.value.is_comparison() || bare.is_some_and(|column| column.notation == Notation::Truth);
        Ok(Cow::Owned(Column::new(&self.name, values).in_notation(if is_truth {
            Notation::Truth
        } else {
            Notation::Plain
        })))
    }

    fn codes(&self, bands: &Bands, values: &[f64], missing: Missing) -> Result<Vec<u32>> {
        let code = |(row, &value): (usize, &f64)| match bands.band(value) {
            Some(band) => Ok(band as u32),
            None if value.is_nan() || missing == Missing::Fill => Ok(MISSING),
            None => {
                let problem = Note::from(format!("{value} is outside the breaks: add -Inf and Inf to them, or "))
                    .advice("missing", "fill");
                Err(Error::data(problem).in_row(row).in_column(&self.name))
            }
        };
        values.iter().enumerate().map(code).collect()
    }
}
