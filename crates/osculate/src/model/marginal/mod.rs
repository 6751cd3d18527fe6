//! Average marginal effects: how the prediction moves with each column, on average over some rows.

mod slope;

use osculate_numerics::work::Work;

use super::Model;
use super::delta_method::{Change, Sensitivity};
use crate::capabilities::Feature;
use crate::data::{check_length, compare_levels, find_column, level_key};
use crate::encode::{Picked, column_names};
use crate::formula::formula_levels;
use crate::wording::listing;
use crate::{Column, ColumnRole, Error, ModelKind, Notation, Result, Summary, Table, Values};

/// Each level costs a prediction of all the rows.
const MOST_LEVELS: usize = 100;

/// The rows that are averaged over.
struct Averager<'a> {
    model: &'a Model,
    work: Work<'a>,
    columns: Vec<Column<'a>>,
    offsets: Option<&'a [f64]>,
    weights: Vec<f64>,
    has_errors: bool,
}

impl Model {
    /// For each numeric column, the mean slope of the prediction over the rows of a table. For each level of a
    /// category, the mean change from the reference level. With more than two classes, each class has its own.
    ///
    /// Errors are by the delta method, from the summary that the model kept.
    pub fn marginal_effects(&self, table: &Table<'_>) -> Result<Summary> {
        self.marginal_effects_with(table, None, None, self.summary())
    }

    /// The same, with any offsets that the model needs, with weights for the mean, and with the summary to take errors
    /// from.
    pub fn marginal_effects_with(
        &self,
        table: &Table<'_>,
        offsets: Option<&[f64]>,
        weights: Option<&[f64]>,
        summary: Option<&Summary>,
    ) -> Result<Summary> {
        self.require(Feature::MarginalEffects)?;
        // Any fault is found here, in the user's own table.
        let rows = self.predict_with(table, offsets, None)?.rows();
        let weights = weights.map_or_else(|| vec![1.0; rows], <[f64]>::to_vec);
        check_length(table, "the weights", weights.len())?;
        if !(weights.iter().all(|weight| weight.is_finite() && *weight >= 0.0)
            && weights.iter().any(|&weight| weight > 0.0))
        {
            return Err(Error::data("marginal effects need some rows, with weights that are not negative or all zero"));
        }
        let unmarked = table.without_marks(self.missing_values());
        let table = unmarked.as_ref().unwrap_or(table);
        let names = column_names(table);
        let picked = Picked::at(table, names.iter().cloned().zip(0..).collect())?;
        let columns = names.iter().map(|name| Ok(picked.find(name)?.view())).collect::<Result<_>>()?;
        summary.iter().try_for_each(|summary| self.check_summary(summary))?;
        let obstacle = self.why_no_delta_method(summary);
        let averager = Averager {
            model: self,
            work: Work::new(self.threads, Some(u64::MAX), None),
            columns,
            offsets,
            weights,
            has_errors: obstacle.is_none(),
        };

        let (mut effects, mut left_out) = (Vec::new(), Vec::new());
        let formula = self.header.settings["formula"].as_str();
        let of_levels = formula.map_or(Vec::new(), |formula| formula_levels(formula, &names));
        for (at, role) in self.feature_columns(&names)? {
            let is_factor = role != ColumnRole::Text
                && of_levels.contains(&names[at])
                && averager.columns[at].notation != Notation::Truth;
            let found = averager.effects_of(at, if is_factor { ColumnRole::Category } else { role })?;
            left_out.extend(found.is_empty().then_some(&names[at]));
            effects.extend(found);
        }
        let mut found = self.tabulate_changes(&effects, summary.filter(|_| obstacle.is_none()));
        found.rows = rows;
        let those = |test: fn(&Change) -> bool| {
            Vec::from_iter(effects.iter().filter(|effect| effect.1.iter().all(test)).map(|effect| &effect.0))
        };
        for (names, finding, shown) in [
            (those(Change::is_flat), "enters only in steps, or not at all,", "0"),
            (those(Change::is_undefined), "has no finite slope at some rows", "NaN"),
        ] {
            found.notes.extend(
                (!names.is_empty()).then(|| {
                    format!("the effect of a column that {finding} is {shown}: {}", listing(names.into_iter()))
                }),
            );
        }
        found.notes.extend(
            self.derived_target()
                .filter(|_| self.classes().is_empty())
                .map(|target| format!("the effects are on {target}, on its own scale")),
        );
        found.notes.extend(obstacle.map(|obstacle| format!("there are no errors, as {obstacle}")));
        if !left_out.is_empty() {
            found.notes.push(format!(
                "no effect is given for text, or for a category of one level or more than {MOST_LEVELS}: {}",
                listing(left_out.iter())
            ));
        }
        Ok(found)
    }

    /// Refuses that of another fit.
    fn check_summary(&self, summary: &Summary) -> Result<()> {
        let is_own = match (self.kind(), self.summary()) {
            (ModelKind::Additive, Some(kept)) => {
                kept.std_error == summary.std_error
                    && (kept.errors, kept.clusters) == (summary.errors, summary.clusters)
            }
            _ => self.signature().is_none_or(|signature| signature.is_of(summary)),
        };
        let problem = "must be this model's own, and an additive model has only the errors that its fit kept";
        is_own.then_some(()).ok_or_else(|| Error::setting("summary", problem))
    }

    /// The position and the role of each column whose cells are features.
    fn feature_columns(&self, names: &[String]) -> Result<Vec<(usize, ColumnRole)>> {
        let encoding = &self.encoder().encoding;
        if encoding.matrix_width.is_some() {
            let role = |at: usize| match &encoding.recipe {
                Some(recipe) => recipe.columns[at].1,
                None => Some(encoding.inputs.get(at).map_or(ColumnRole::Number, |term| term.basis().shape().role)),
            };
            return Ok((0..names.len()).filter_map(|at| Some((at, role(at)?))).collect());
        }
        let mut found: Vec<(usize, ColumnRole)> = Vec::new();
        for (name, role) in self.columns().into_iter().filter(|column| column.1.is_feature()) {
            let at = find_column(names, name)?;
            found.extend(found.iter().all(|known| known.0 != at).then_some((at, role)));
        }
        Ok(found)
    }

    /// The level of a column that has no coefficient, if the model has one.
    fn reference_level(&self, column: &str) -> Option<String> {
        let mut terms = self.encoder().encoding.inputs.iter().filter(|term| term.columns == [column]);
        terms.find_map(|term| term.basis().labels().find(|label| !label.1)?.0)
    }
}

impl Averager<'_> {
    fn effects_of(&self, at: usize, role: ColumnRole) -> Result<Vec<(String, Vec<Change>)>> {
        let column = &self.columns[at];
        match role {
            ColumnRole::Text => Ok(Vec::new()),
            ColumnRole::Category => self.of_levels(at),
            _ if column.notation == Notation::Truth => {
                let all = |value: f64| Values::Numbers(vec![value; column.len()].into());
                Ok(vec![(column.name.clone(), self.difference(&self.with(at, all(1.0))?, &self.with(at, all(0.0))?)?)])
            }
            _ => Ok(vec![(column.name.clone(), self.slope(at)?)]),
        }
    }

    /// The predictions with other values in one column.
    fn with(&self, at: usize, values: Values<'static>) -> Result<Sensitivity<'_>> {
        Sensitivity::new(self.model, &self.work, self.table_with(at, values)?, self.offsets, self.has_errors)
    }

    fn table_with(&self, at: usize, values: Values<'static>) -> Result<Table<'_>> {
        let mut columns: Vec<Column<'_>> = self.columns.iter().map(Column::view).collect();
        columns[at].values = values;
        Table::from_columns(columns)
    }

    fn difference(&self, to: &Sensitivity<'_>, from: &Sensitivity<'_>) -> Result<Vec<Change>> {
        let total: f64 = self.weights.iter().sum();
        let shares = |sign: f64| self.weights.iter().map(|weight| sign * weight / total).collect();
        Change::of(&self.work, &[(to, shares(1.0)), (from, shares(-1.0))])
    }

    fn of_levels(&self, at: usize) -> Result<Vec<(String, Vec<Change>)>> {
        let column = &self.columns[at];
        let (codes, levels) = column.as_categories();
        let mut is_present = vec![false; levels.len()];
        codes.iter().for_each(|&code| _ = is_present.get_mut(code as usize).map(|is_present| *is_present = true));
        let mut levels: Vec<&String> =
            levels.iter().zip(is_present).filter(|level| level.1).map(|level| level.0).collect();
        if !matches!(column.values, Values::Categories { declared: true, .. }) {
            levels.sort_by(|a, b| compare_levels(a, b));
        }
        let reference = self.model.reference_level(&column.name);
        let Some(reference) =
            reference.or(levels.first().map(|&first| first.clone())).filter(|_| levels.len() <= MOST_LEVELS)
        else {
            return Ok(Vec::new());
        };
        let all = |level: &String| {
            self.with(
                at,
                Values::Categories { codes: vec![0; codes.len()].into(), levels: vec![level.clone()], declared: false },
            )
        };
        let from = all(&reference)?;
        let others = levels.into_iter().filter(|level| level_key(level) != level_key(&reference));
        others.map(|level| Ok((format!("{}[{level}]", column.name), self.difference(&all(level)?, &from)?))).collect()
    }
}
