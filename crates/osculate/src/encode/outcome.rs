//! Works out what a formula derives from the target: another target, trials, events and strata.

use std::borrow::Cow;

use super::recipe::Picked;
use crate::data::FollowUp;
use crate::formula::{Outcome, Variable};
use crate::{Column, Dataset, Error, Missing, Options, Result, Table, Target};

impl Outcome {
    /// With the columns that settings name.
    pub(crate) fn with_options(mut self, options: &Options) -> Result<Self> {
        if self.event.is_some() && options.event_column.is_some() {
            return Err(Error::setting("event", "is given twice, as the formula has it too"));
        }
        self.event = self.event.or(options.event_column.as_deref().map(Variable::of_column));
        self.strata.extend(options.strata_columns.iter().map(|name| Variable::of_column(name)));
        self.others.extend(options.event_column.iter().chain(&options.strata_columns).cloned());
        Ok(self)
    }

    /// Shows `body` a variable's column. It may read the `target` if there is one.
    pub(super) fn read_variable<T>(
        &self,
        variable: &Variable,
        (table, target): (&Table<'_>, Option<&Target<'_>>),
        body: impl FnOnce(&Column<'_>) -> Result<T>,
    ) -> Result<T> {
        let own =
            self.column.as_deref().zip(target).filter(|(name, _)| variable.value.columns().any(|own| own == *name));
        let own = own.map(|(name, target)| target.as_column(name)).transpose()?;
        let is_own = |name: &str| own.as_ref().is_some_and(|column| column.name == name);
        let picked = Picked::by_name(table, variable.value.columns().filter(|name| !is_own(name)))?;
        let find = |name: &str| own.as_ref().filter(|_| is_own(name)).map_or_else(|| picked.find(name), Ok);
        body(&*variable.derive(&find, Missing::Error)?)
    }

    /// What is predicted. For `cbind` it counts the successes.
    pub(crate) fn target<'a>(&self, data: &'a Dataset<'_>) -> Result<Cow<'a, Target<'a>>> {
        let Some(variable) = &self.derived else { return Ok(Cow::Borrowed(&data.target)) };
        let rows = Vec::from_iter(0..data.table.rows());
        let owned = |column: &Column<'_>| Ok(Cow::Owned(Target::from(column.clone()).take(&rows)));
        self.read_variable(variable, (&data.table, Some(&data.target)), owned)
    }

    /// Those of `cbind`.
    pub(super) fn trials(&self, data: &Dataset<'_>) -> Result<Option<Vec<f64>>> {
        let Some(variable) = &self.failures else { return Ok(None) };
        let failures = |column: &Column<'_>| Ok(column.as_numbers()?.into_owned());
        let mut trials = self.read_variable(variable, (&data.table, Some(&data.target)), failures)?;
        for (row, (count, &successes)) in trials.iter_mut().zip(self.target(data)?.as_numbers()?.iter()).enumerate() {
            if !(*count >= 0.0 && successes >= 0.0) {
                let problem =
                    format!("cbind needs counts of 0 or more, and has {successes} successes and {count} failures");
                return Err(Error::data(problem).in_row(row));
            }
            *count += successes;
        }
        Ok(Some(trials))
    }

    /// Adds the strata that it reads in a table to any that were `given` beside it.
    pub(crate) fn stratified(&self, table: &Table<'_>, mut given: FollowUp) -> Result<FollowUp> {
        for variable in &self.strata {
            self.read_variable(variable, (table, None), |column| given.stratify(table, column))?;
        }
        Ok(given)
    }

    pub(crate) fn follow_up(&self, data: &Dataset<'_>) -> Result<FollowUp> {
        let mut follow_up = self.stratified(&data.table, data.follow_up.clone())?;
        if let Some(variable) = &self.event {
            if follow_up.statuses.is_some() {
                return Err(Error::setting(
                    "event",
                    format!("is given twice, as the model reads it from {}", variable.name),
                ));
            }
            let read = |column: &Column<'_>| follow_up.set_statuses(&data.table, column);
            self.read_variable(variable, (&data.table, Some(&data.target)), read)?;
        }
        Ok(follow_up)
    }
}
