//! Features together with what is to be predicted.

use std::borrow::Cow;

use osculate_numerics::matrix::{all_are, first_not};
use serde::{Deserialize, Serialize};

use super::column::pick;
use super::{Coded, Column, FollowUp, Keys, Label, MISSING, Table, Values, canonical_level, code_cells, hash_level};
use crate::{Error, Result};

/// What is to be predicted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Target<'a> {
    /// A number for each row. A classifier takes each distinct number as a class.
    Numbers(Cow<'a, [f64]>),
    /// A class for each row.
    Classes {
        /// Positions in `labels`.
        codes: Cow<'a, [u32]>,
        /// The label of each class, in any order.
        labels: Vec<Label>,
    },
    /// Several numbers for each row, each of which a regression fits as it would alone.
    Several {
        /// The name of each target.
        names: Vec<String>,
        /// For each row in turn, a number for each name.
        values: Cow<'a, [f64]>,
    },
}

impl<'a> Target<'a> {
    /// A number for each row.
    pub fn numbers(values: impl Into<Cow<'a, [f64]>>) -> Self {
        Self::Numbers(values.into())
    }

    /// A class for each row, from its label.
    pub fn classes<L: Into<Label>>(cells: impl IntoIterator<Item = L>) -> Self {
        let (codes, labels) = code_cells(cells.into_iter().map(L::into), |label| Some(label.key()), |label| label);
        Self::Classes { codes, labels: labels.into_owned() }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Classes { codes, .. } => codes.len(),
            Self::Several { names, values } => values.len() / names.len().max(1),
        }
    }

    /// Empty unless there are several.
    pub(crate) fn names(&self) -> &[String] {
        if let Self::Several { names, .. } = self { names } else { &[] }
    }

    /// The numbers of one of several.
    pub(crate) fn column(&self, index: usize) -> Option<Vec<f64>> {
        let Self::Several { names, values } = self else { return None };
        (index < names.len()).then(|| values.iter().skip(index).step_by(names.len()).copied().collect())
    }

    /// The target as a column of this name.
    pub(crate) fn as_column(&self, name: &str) -> Result<Column<'_>> {
        match self {
            Self::Numbers(values) => Ok(Column::numbers(name, &values[..])),
            Self::Classes { .. } => {
                let (codes, labels) = self.as_classes()?;
                Ok(Column::new(
                    name,
                    Values::Categories { codes, levels: labels.iter().map(Label::key).collect(), declared: false },
                ))
            }
            Self::Several { .. } => Err(several_targets()),
        }
    }

    /// A copy of the given rows. Panics if one is out of range.
    #[doc(hidden)]
    pub fn take(&self, rows: &[usize]) -> Target<'static> {
        match self {
            Self::Numbers(values) => Target::Numbers(pick(values, rows)),
            Self::Classes { codes, labels } => Target::Classes { codes: pick(codes, rows), labels: labels.clone() },
            Self::Several { names, values } => {
                let of_row = |row: &usize| &values[row * names.len()..][..names.len()];
                Target::Several { names: names.clone(), values: rows.iter().flat_map(of_row).copied().collect() }
            }
        }
    }

    /// The target as numbers, every one finite.
    pub(crate) fn as_numbers(&self) -> Result<Cow<'_, [f64]>> {
        let values: Cow<[f64]> = match self {
            Self::Numbers(values) => values[..].into(),
            Self::Classes { .. } => {
                self.as_column("target")?.as_numbers().map_err(Error::in_target)?.into_owned().into()
            }
            Self::Several { .. } => return Err(several_targets()),
        };
        match first_not(&values, f64::is_finite) {
            Some(row) => Err(Error::data(format!("the target is {}", not_finite(values[row]))).in_target().in_row(row)),
            None => Ok(values),
        }
    }

    /// The target as codes and labels, none missing.
    pub(crate) fn as_classes(&self) -> Result<Coded<'_, Label>> {
        match self {
            Self::Classes { codes, labels } => match first_not(codes, |code| (code as usize) < labels.len()) {
                Some(row) if codes[row] == MISSING => Err(Error::data("the target is missing").in_target().in_row(row)),
                Some(row) => Err(Error::data("the target's code has no label").in_target().in_row(row)),
                None => Ok((codes[..].into(), labels[..].into())),
            },
            Self::Numbers(_) | Self::Several { .. } => {
                let column = Column::numbers("", self.as_numbers()?);
                let (codes, levels) = column.as_categories();
                let labels = levels.iter().filter_map(|level| level.parse().ok()).map(Label::from_number).collect();
                Ok((codes.into_owned().into(), labels))
            }
        }
    }
}

pub(crate) fn several_targets() -> Error {
    Error::data("there are several targets, where there must be one target")
}

/// "NaN" or "infinite".
pub(crate) fn not_finite(value: f64) -> &'static str {
    if value.is_nan() { "NaN" } else { "infinite (inf)" }
}

impl<'a> From<Column<'a>> for Target<'a> {
    /// Levels that are all whole numbers, plainly written, become integer labels.
    fn from(column: Column<'a>) -> Self {
        match column.values {
            Values::Numbers(values) | Values::Dates(values) => Self::Numbers(values),
            Values::Categories { codes, levels, .. } => {
                let levels = levels.iter().map(|level| canonical_level(level));
                let integer = |level: &str| level.parse().ok().filter(|value: &i64| value.to_string() == level);
                let integers: Option<Vec<Label>> =
                    levels.clone().map(|level| integer(level).map(Label::from)).collect();
                Self::Classes { codes, labels: integers.unwrap_or_else(|| levels.map(Label::from).collect()) }
            }
        }
    }
}

/// A table, its target, and any weights and offsets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dataset<'a> {
    pub(crate) table: Table<'a>,
    pub(crate) target: Target<'a>,
    pub(crate) weights: Option<Cow<'a, [f64]>>,
    pub(crate) offsets: Option<Cow<'a, [f64]>>,
    pub(crate) keys: Keys,
    pub(crate) follow_up: FollowUp,
}

impl<'a> Dataset<'a> {
    /// Pairs each row of `table` with its target.
    pub fn new(table: Table<'a>, target: Target<'a>) -> Result<Self> {
        let target = match target {
            Target::Several { names, values } => {
                check_several(&table, &names, &values)?;
                if names.len() > 1 { Target::Several { names, values } } else { Target::Numbers(values) }
            }
            target => target,
        };
        check_length(&table, "the target", target.len())?;
        Ok(Self { table, target, weights: None, offsets: None, keys: Keys::default(), follow_up: FollowUp::default() })
    }

    /// Pairs each row of `table` with [several targets](Target::Several).
    pub fn with_targets(table: Table<'a>, names: Vec<String>, values: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        Self::new(table, Target::Several { names, values: values.into() })
    }

    /// Gives each row a weight of zero or more. A weight of 2 is the same as the row twice.
    pub fn with_weights(mut self, weights: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        check_length(&self.table, "the weights", self.weights.insert(weights.into()).len())?;
        Ok(self)
    }

    /// Adds a known amount to each row's score. The model then needs offsets to predict.
    pub fn with_offsets(mut self, offsets: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        check_length(&self.table, "the offsets", self.offsets.insert(offsets.into()).len())?;
        Ok(self)
    }

    /// The features.
    pub fn table(&self) -> &Table<'a> {
        &self.table
    }

    /// What is to be predicted.
    pub fn target(&self) -> &Target<'a> {
        &self.target
    }

    /// The names of the targets if there are several, else none.
    pub fn target_names(&self) -> &[String] {
        self.target.names()
    }

    /// The same rows with only the target at `index` of [`Dataset::target_names`], if there is one.
    pub fn for_target(&self, index: usize) -> Option<Dataset<'_>> {
        Some(self.with_target(Target::numbers(self.target.column(index)?)))
    }

    /// The same rows with another target, which is not checked.
    pub(crate) fn with_target<'b>(&'b self, target: Target<'b>) -> Dataset<'b> {
        Dataset {
            table: self.table.view(),
            target,
            weights: self.weights.as_deref().map(Cow::Borrowed),
            offsets: self.offsets.as_deref().map(Cow::Borrowed),
            keys: self.keys.clone(),
            follow_up: self.follow_up.clone(),
        }
    }

    /// A copy of the given rows. Panics if one is out of range.
    #[doc(hidden)]
    pub fn take(&self, rows: &[usize]) -> Dataset<'static> {
        let [weights, offsets] = [&self.weights, &self.offsets].map(|side| Some(pick(side.as_ref()?, rows)));
        Dataset {
            table: self.table.take(rows),
            target: self.target.take(rows),
            weights,
            offsets,
            keys: self.keys.take(rows),
            follow_up: self.follow_up.take(rows),
        }
    }
}

pub(crate) fn check_length(table: &Table<'_>, what: &str, length: usize) -> Result<()> {
    if length == table.rows() {
        return Ok(());
    }
    Err(Error::data(format!("inconsistent lengths: the table has {} rows and {what} {length}", table.rows())))
}

fn check_several(table: &Table<'_>, names: &[String], values: &[f64]) -> Result<()> {
    let rows = table.rows();
    let count = names.len();
    if count == 0 || values.len() != rows * count {
        let problem = format!("the table has {rows} rows, and there are {} numbers for {count} targets", values.len());
        return Err(Error::data(format!("inconsistent lengths: {problem}")));
    }
    if all_are(values, f64::is_finite) {
        return Ok(());
    }
    let at = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
    let error = Error::data(format!("the target is {}", not_finite(values[at])));
    Err(error.in_row(at / count).in_column(&names[at % count]))
}

impl Dataset<'_> {
    /// Makes validation keep the rows that share a value of `column` together. The column is not a feature.
    pub fn with_groups(mut self, column: &Column<'_>) -> Result<Self> {
        self.keys.groups = hashes(&self.table, column, "group")?;
        Ok(self)
    }

    /// Makes validation hold out the latest rows, by a column of dates or numbers. With groups too, it holds out the
    /// groups that end last.
    pub fn with_times(mut self, column: &Column<'_>) -> Result<Self> {
        let times = column.as_numbers()?;
        check_length(&self.table, "the times", times.len())?;
        if let Some(row) = first_not(&times, f64::is_finite) {
            let problem = if times[row].is_nan() { "missing" } else { not_finite(times[row]) };
            return Err(Error::data(format!("the time is {problem}")).in_row(row).in_column(&column.name));
        }
        self.keys.times = times.into_owned();
        Ok(self)
    }

    /// Makes standard errors allow for dependence among the rows that share a value of `column`. A second call clusters
    /// them in two ways.
    pub fn with_clusters(mut self, column: &Column<'_>) -> Result<Self> {
        if self.keys.clusters.len() == 2 {
            return Err(Error::setting("cluster", "may have one column or two, and no more"));
        }
        self.keys.clusters.push(hashes(&self.table, column, "cluster")?);
        Ok(self)
    }
}

/// A hash of each row's level.
pub(crate) fn hashes(table: &Table<'_>, column: &Column<'_>, what: &str) -> Result<Vec<u64>> {
    let (codes, levels) = column.as_categories();
    check_length(table, &if what == "stratum" { "the strata".into() } else { format!("the {what}s") }, codes.len())?;
    if let Some(row) = codes.iter().position(|&code| code == MISSING || code as usize >= levels.len()) {
        return Err(Error::data(format!("the {what} is missing")).in_row(row).in_column(&column.name));
    }
    let hashes: Vec<u64> = levels.iter().map(|level| hash_level(level)).collect();
    Ok(codes.iter().map(|&code| hashes[code as usize]).collect())
}
