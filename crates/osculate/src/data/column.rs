//! One named column of a table.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::duration_level;
use super::label::{canonical_level, level_as_number, number_level};
use super::level::date_level;
use crate::wording::shortened;
use crate::{Error, Result};

/// The code of a missing category.
pub(crate) const MISSING: u32 = u32::MAX;

/// A code for each row, and what the codes stand for.
pub(crate) type Coded<'a, T> = (Cow<'a, [u32]>, Cow<'a, [T]>);

/// A named column.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Column<'a> {
    /// The name by which a model finds the column.
    pub name: String,
    /// A cell for each row.
    pub values: Values<'a>,
    /// What its numbers stand for.
    pub notation: Notation,
}

/// What the numbers of a column stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Notation {
    /// Themselves.
    #[default]
    Plain,
    /// 1 is true and 0 is false. A formula takes them as R takes a logical column.
    Truth,
    /// A duration or a time of day, in days. SQL reads such a column as an interval or a time.
    Duration,
}

/// The cells of a column.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Values<'a> {
    /// Numbers. NaN is a missing cell.
    Numbers(Cow<'a, [f64]>),
    /// Days since 1970-01-01 00:00 UTC, with the time of day as the fraction. NaN is a missing cell.
    Dates(Cow<'a, [f64]>),
    /// Categories.
    Categories {
        /// Positions in `levels`. `u32::MAX` is a missing cell.
        codes: Cow<'a, [u32]>,
        /// The text of each level.
        levels: Vec<String>,
        /// Whether the order of `levels` is the user's own. If not, a model sorts them.
        declared: bool,
    },
}

impl<'a> Column<'a> {
    /// A column of any kind.
    pub fn new(name: impl Into<String>, values: Values<'a>) -> Self {
        Self { name: name.into(), values, notation: Notation::Plain }
    }

    /// The same column, with numbers that stand for something else.
    pub fn in_notation(self, notation: Notation) -> Self {
        Self { notation, ..self }
    }

    /// A column of numbers, in which NaN is a missing cell.
    pub fn numbers(name: impl Into<String>, values: impl Into<Cow<'a, [f64]>>) -> Self {
        Self::new(name, Values::Numbers(values.into()))
    }

    /// A column of categories, from the text of each cell.
    pub fn categories<S: AsRef<str>>(name: impl Into<String>, cells: impl IntoIterator<Item = S>) -> Self {
        let mut dictionary = Dictionary::default();
        let codes = cells.into_iter().map(|cell| dictionary.code(cell.as_ref())).collect();
        Self::new(name, Values::Categories { codes, levels: dictionary.levels, declared: false })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match &self.values {
            Values::Numbers(values) | Values::Dates(values) => values.len(),
            Values::Categories { codes, .. } => codes.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn check_codes(&self) -> Result<()> {
        let Values::Categories { codes, levels, .. } = &self.values else { return Ok(()) };
        // Wrapping sends the missing code to 0.
        if codes.iter().map(|code| code.wrapping_add(1)).max().is_some_and(|top| top as usize > levels.len()) {
            return Err(Error::data("a category code has no level").in_column(&self.name));
        }
        Ok(())
    }

    /// The cells as numbers, reading any levels as such.
    #[doc(hidden)]
    pub fn as_numbers(&self) -> Result<Cow<'_, [f64]>> {
        match &self.values {
            Values::Numbers(values) | Values::Dates(values) => Ok(values[..].into()),
            Values::Categories { codes, levels, .. } => {
                let numbers: Vec<Option<f64>> = levels.iter().map(|level| level_as_number(level)).collect();
                let number = |(row, &code): (usize, &u32)| match numbers.get(code as usize) {
                    None => Ok(f64::NAN),
                    Some(number) => number.ok_or_else(|| {
                        let problem = format!("'{}' is not a number", shortened(&levels[code as usize]));
                        Error::data(problem).in_row(row).in_column(&self.name)
                    }),
                };
                codes.iter().enumerate().map(number).collect()
            }
        }
    }

    /// The cells as codes and levels, giving each distinct number or date a level.
    pub(crate) fn as_categories(&self) -> Coded<'_, String> {
        match &self.values {
            Values::Categories { codes, levels, .. } => (codes[..].into(), levels[..].into()),
            Values::Numbers(values) | Values::Dates(values) => code_cells(
                values.iter().copied(),
                |value| (!value.is_nan()).then(|| (value + 0.0).to_bits()),
                match (&self.values, self.notation) {
                    (Values::Dates(_), _) => date_level,
                    (_, Notation::Duration) => duration_level,
                    _ => number_level,
                },
            ),
        }
    }

    pub(crate) fn view(&self) -> Column<'_> {
        let values = match &self.values {
            Values::Numbers(values) => Values::Numbers(values[..].into()),
            Values::Dates(values) => Values::Dates(values[..].into()),
            Values::Categories { codes, levels, declared } => {
                Values::Categories { codes: codes[..].into(), levels: levels.clone(), declared: *declared }
            }
        };
        Column::new(&self.name, values).in_notation(self.notation)
    }

    pub(crate) fn take(&self, rows: &[usize]) -> Column<'static> {
        let values = match &self.values {
            Values::Numbers(values) => Values::Numbers(pick(values, rows)),
            Values::Dates(values) => Values::Dates(pick(values, rows)),
            // A column of texts has a level for each row, and a few rows must not copy them all.
            Values::Categories { codes, levels, declared: false } if levels.len() > rows.len() => {
                let cells = rows.iter().map(|&row| codes[row]);
                let (codes, levels) =
                    code_cells(cells, |&code| (code != MISSING).then_some(code), |code| levels[code as usize].clone());
                Values::Categories { codes, levels: levels.into_owned(), declared: false }
            }
            Values::Categories { codes, levels, declared } => {
                Values::Categories { codes: pick(codes, rows), levels: levels.clone(), declared: *declared }
            }
        };
        Column::new(&self.name, values).in_notation(self.notation)
    }

    /// Joins the parts of one column. It is categorical if any part is.
    pub(crate) fn concat(parts: Vec<Column<'_>>) -> Column<'static> {
        let name = parts[0].name.clone();
        let any = |test: fn(&Values) -> bool| parts.iter().any(|part| test(&part.values));
        let rows = parts.iter().map(Column::len).sum();
        if any(|values| matches!(values, Values::Categories { .. })) {
            let declared = any(|values| matches!(values, Values::Categories { declared: true, .. }));
            let mut dictionary = Dictionary::default();
            let mut joined = Vec::with_capacity(rows);
            for part in parts {
                let (codes, levels) = part.as_categories();
                let recoded: Vec<u32> = levels.iter().map(|level| dictionary.code(canonical_level(level))).collect();
                joined.extend(codes.iter().map(|&code| recoded.get(code as usize).copied().unwrap_or(MISSING)));
            }
            return Column::new(name, Values::Categories { codes: joined.into(), levels: dictionary.levels, declared });
        }
        let kind = if any(|values| matches!(values, Values::Dates(_))) { Values::Dates } else { Values::Numbers };
        let notation = parts.iter().map(|part| part.notation).find(|&notation| notation != Notation::Plain);
        let mut joined = Vec::with_capacity(rows);
        for part in parts {
            if let Values::Numbers(values) | Values::Dates(values) = part.values {
                joined.extend_from_slice(&values);
            }
        }
        Column::new(name, kind(joined.into())).in_notation(notation.unwrap_or_default())
    }
}

pub(super) fn pick<T: Copy>(cells: &[T], rows: &[usize]) -> Cow<'static, [T]> {
    rows.iter().map(|&row| cells[row]).collect()
}

/// Gives cells of equal `key` one code, and the `level` of the first of them. A cell with no key is missing.
pub(crate) fn code_cells<C, K: Eq + Hash, T: Clone>(
    cells: impl Iterator<Item = C>,
    key: impl Fn(&C) -> Option<K>,
    level: impl Fn(C) -> T,
) -> Coded<'static, T> {
    let (mut seen, mut levels) = (HashMap::new(), Vec::new());
    let mut code = |cell: C| {
        Some(*seen.entry(key(&cell)?).or_insert_with(|| {
            levels.push(level(cell));
            levels.len() as u32 - 1
        }))
    };
    (cells.map(|cell| code(cell).unwrap_or(MISSING)).collect(), levels.into())
}

/// Levels in order of first appearance.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Dictionary {
    pub levels: Vec<String>,
    codes: HashMap<String, u32>,
}

impl Dictionary {
    /// The code of `level`, which is added if it is new.
    pub fn code(&mut self, level: &str) -> u32 {
        self.code_by(level, level)
    }

    /// The same, where levels with one `key` are one level, which keeps its first name.
    pub fn code_by(&mut self, key: &str, level: &str) -> u32 {
        self.codes.get(key).copied().unwrap_or_else(|| {
            self.codes.insert(key.into(), self.levels.len() as u32);
            self.levels.push(level.into());
            self.levels.len() as u32 - 1
        })
    }
}
