//! Several numeric targets for the same rows.

use std::borrow::Cow;

use osculate_numerics::matrix::all_are;
use serde::{Deserialize, Serialize};

use super::{Dataset, Table, Target, not_finite};
use crate::{Error, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Targets<'a> {
    /// Empty if there is one target.
    pub names: Vec<String>,
    /// For each row in turn, a number for each name.
    pub values: Cow<'a, [f64]>,
}

impl Targets<'_> {
    pub fn column(&self, index: usize) -> Vec<f64> {
        self.values.iter().skip(index).step_by(self.names.len()).copied().collect()
    }

    pub fn take(&self, rows: &[usize]) -> Targets<'static> {
        let count = self.names.len();
        let values = rows.iter().flat_map(|row| &self.values[row * count..][..count]).copied().collect();
        Targets { names: self.names.clone(), values }
    }
}

impl<'a> Dataset<'a> {
    /// Pairs each row of `table` with several targets: `values` has a number for each of `names`, for each row in turn.
    /// Linear and kernel regressions fit them all, and [`Dataset::target`] is the first.
    pub fn with_targets(table: Table<'a>, names: Vec<String>, values: impl Into<Cow<'a, [f64]>>) -> Result<Self> {
        let (values, rows, count) = (values.into(), table.rows(), names.len());
        if count == 0 || values.len() != rows * count {
            let problem =
                format!("the table has {rows} rows, and there are {} numbers for {count} targets", values.len());
            return Err(Error::data(format!("inconsistent lengths: {problem}")));
        }
        if !all_are(&values, f64::is_finite) {
            let at = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
            let error = Error::data(format!("the target is {}", not_finite(values[at])));
            return Err(error.in_row(at / count).in_column(&names[at % count]));
        }
        let targets = Targets { names, values };
        let first = Self::new(table, Target::numbers(targets.column(0)))?;
        Ok(if count > 1 { Self { targets, ..first } } else { first })
    }

    /// The names of the targets if there are several, else none.
    pub fn target_names(&self) -> &[String] {
        &self.targets.names
    }

    /// The same rows with only the target at `index` of [`Dataset::target_names`], if there is one.
    pub fn for_target(&self, index: usize) -> Option<Self> {
        let target = Target::numbers((index < self.targets.names.len()).then(|| self.targets.column(index))?);
        let (table, weights, offsets) = (self.table.clone(), self.weights.clone(), self.offsets.clone());
        Some(Self { table, target, weights, offsets, keys: self.keys.clone(), targets: Targets::default() })
    }
}
