//! The survey of a table whose terms come from a formula, written or automatic.

use std::collections::HashSet;

use osculate_numerics::work::Work;

use super::limits::range_of;
use super::measure::Measure;
use super::recipe::{Picked, column_names};
use super::seen::Seen;
use super::spread::Spread;
use super::survey::{Plan, Smooths, Survey};
use super::terms::Recurrence;
use super::{AuxiliaryColumns, ColumnRole};
use crate::data::{find_column, is_same_column};
use crate::formula::{Formula, Outcome, Reading, Scope, SpecialCodes, Statistics, Variable, Wanted};
use crate::{Column, Dataset, Error, Notation, Result, Table, Values};

/// The most columns that get a smooth each without a formula to ask for it.
const MOST_AUTOMATIC: usize = 5000;

impl Plan {
    /// Whether its terms come from a formula. Special codes and monotone terms need one, if only `.`.
    pub fn has_formula(&self) -> bool {
        let is_plain = self.options.special.is_empty() && self.monotone.is_empty();
        self.formula.is_some() || self.smooths != Smooths::None || !is_plain
    }

    /// No `.` or automatic term stands for the columns that are `left_out`.
    pub(super) fn read_formula(&self, table: &[(String, ColumnRole)], left_out: &[&str]) -> Result<Formula> {
        let names: Vec<String> = table.iter().map(|column| column.0.clone()).collect();
        let formula = self.written_or_automatic(&names, left_out, &Statistics::new(&self.measured.known))?;
        let codes = SpecialCodes::new(&self.options.special, &names)?;
        for name in codes.columns() {
            let refuse = |why: &str| Err(Error::setting("special", format!("cannot hold for '{name}': {why}")));
            if table
                .iter()
                .any(|column| column.0 == *name && matches!(column.1, ColumnRole::Category | ColumnRole::Text))
            {
                return refuse("it is a category, each of whose levels has an effect already");
            }
            if formula.variables().all(|(variable, _)| variable.value.columns().all(|own| own != name)) {
                return refuse("no term reads it");
            }
        }
        if self.formula.is_some() && self.smooths != Smooths::OfEveryVariable {
            return formula.with_codes(&codes);
        }
        let dates = table.iter().filter(|column| column.1 == ColumnRole::Date).map(|column| column.0.as_str());
        let is_free =
            |name: &&str| !self.is_named_text(name) && !self.monotone.iter().any(|own| is_same_column(own, name));
        formula.with_cycles(&dates.filter(is_free).collect::<Vec<_>>()).with_codes(&codes)
    }

    /// What a batch says of the statistics that the formula needs, and that are not known yet.
    pub(super) fn measure_lacking(
        &self,
        sides: &AuxiliaryColumns,
        data: &Dataset<'_>,
        table: &Table<'_>,
    ) -> Result<Vec<Measure>> {
        let Some(text) = &self.formula else { return Ok(Vec::new()) };
        let statistics = Statistics::new(&self.measured.known);
        Outcome::read(text, &statistics)?;
        self.written_or_automatic(&column_names(table), &[], &statistics)?;
        let codes = SpecialCodes::new(&self.options.special, &column_names(table))?;
        let measure = |wanted: Wanted| {
            let weights = sides.weights(data, true)?;
            let mut variable = Variable::new(wanted.name.clone(), wanted.of.clone(), Reading::Natural);
            codes.mark(&mut variable)?;
            let measure = |column: &Column<'_>| Ok(self.measured.measure(wanted, &column.as_numbers()?, &weights));
            sides.outcome.read_variable(&variable, (table, Some(&data.target)), measure)
        };
        statistics.lacking().into_iter().map(measure).collect()
    }

    fn written_or_automatic(
        &self,
        columns: &[String],
        left_out: &[&str],
        statistics: &Statistics<'_>,
    ) -> Result<Formula> {
        let mut sides: Vec<usize> =
            self.sides()?.names().map(|name| find_column(columns, name)).collect::<Result<_>>()?;
        sides.extend((0..columns.len()).filter(|&at| left_out.contains(&columns[at].as_str())));
        let scope = Scope {
            columns,
            sides: &sides,
            target: self.options.target_column.as_deref(),
            has_smooths: self.smooths == Smooths::AsWritten,
            statistics,
        };
        match &self.formula {
            Some(text) if self.smooths == Smooths::OfEveryVariable => {
                Ok(Formula::read(text, &scope)?.smooths_of_variables())
            }
            Some(text) => Formula::read(text, &scope),
            None if columns.len() <= MOST_AUTOMATIC && self.smooths == Smooths::None => Formula::read(".", &scope),
            None if columns.len() <= MOST_AUTOMATIC => Ok(Formula::automatic(&scope)),
            None if self.smooths == Smooths::None => Err(Error::data(format!(
                "there are {} columns, and a model with special codes or monotone terms takes {MOST_AUTOMATIC}",
                columns.len()
            ))),
            None => Err(Error::data(format!(
                "there are {} columns, and this model takes {MOST_AUTOMATIC}: choose some, or fit a linear model",
                columns.len()
            ))),
        }
    }

    pub(super) fn survey_formula(
        &self,
        work: &Work<'_>,
        table: &Table<'_>,
        weights: &[f64],
        survey: &mut Survey,
    ) -> Result<()> {
        let names = column_names(table);
        let role = |at: usize, name: &str| match table.columns().get(at).map(|column| (&column.values, column.notation))
        {
            _ if self.is_named_category(name) => ColumnRole::Category,
            Some((Values::Categories { .. }, _)) => ColumnRole::Category,
            Some((Values::Dates(_), _)) => ColumnRole::Date,
            Some((_, Notation::Duration)) => ColumnRole::Duration,
            _ => ColumnRole::Number,
        };
        survey.table = names.iter().enumerate().map(|(at, name)| (name.clone(), role(at, name))).collect();
        let formula = self.read_formula(&survey.table, &[])?;
        let picked = Picked::by_name(table, formula.variables().flat_map(|(variable, _)| variable.value.columns()))?;
        let mut texts = HashSet::new();
        for (name, role) in &mut survey.table {
            if self.is_text(name) && formula.reads_alone(name) {
                *role = ColumnRole::Text;
                texts.insert(name.clone());
            } else if self.is_named_text(name) {
                return Err(Error::setting("formula", format!("can have the text '{name}' only as a term by itself")));
            }
            let numbers = picked.find(name).ok().filter(|_| !matches!(role, ColumnRole::Category | ColumnRole::Text));
            survey.ranges.push(range_of(numbers, weights));
        }
        // Margins come first, so a variable that any smooth reads is first met as one.
        let mut met = HashSet::new();
        for (variable, spline) in formula.variables().filter(|(variable, _)| met.insert(&variable.name)) {
            let column = variable.derive(&|name| picked.find(name), self.options.missing)?;
            if variable.as_column().is_some_and(|name| texts.contains(name)) {
                survey
                    .columns
                    .push(Seen { columns: vec![variable.name.clone()], ..self.see_text(work, &column, weights)? });
                continue;
            }
            if !variable.codes.is_empty() {
                let cells = picked.find(variable.coded_column())?.as_numbers()?;
                survey.coded.extend(
                    cells.iter().any(|cell| variable.codes.contains(cell)).then(|| variable.coded_column().into()),
                );
            }
            let mut seen = self.see(&[&column], weights)?;
            seen.columns = vec![variable.name.clone()];
            if let Values::Numbers(values) | Values::Dates(values) = &column.values
                && seen.levels.is_none()
            {
                if let Reading::Polynomial { degree, raw: false } = variable.reading {
                    seen.recurrence = Some(Recurrence::of(values, degree));
                }
                let is_curve = matches!(variable.reading, Reading::Polynomial { .. } | Reading::Spline(_));
                let is_drawn = is_curve && self.smooths == Smooths::AsWritten;
                seen.spread = (spline.is_some() || is_drawn).then(|| Spread::of(values, weights));
            }
            survey.columns.push(seen);
        }
        Ok(())
    }
}
