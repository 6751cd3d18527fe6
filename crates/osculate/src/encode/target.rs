//! Targets, weights, offsets and exposures: their checks, and the numbers that the loss sees.

use std::borrow::Cow;
use std::collections::HashMap;

use osculate_engine::design::Rows;
use osculate_engine::loss::Family;
use osculate_numerics::matrix::first_not;
use serde::{Deserialize, Serialize};

use super::Survival;
use super::recipe::Picked;
use crate::data::{FollowUp, check_length, level_key, not_finite};
use crate::formula::{Outcome, Variable};
use crate::{Dataset, Error, Label, Result, Table, Target};

/// The columns that are not features.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AuxiliaryColumns {
    pub weight: Option<String>,
    /// Whether the weights are trials, of which the target counts the successes.
    #[serde(default)]
    pub counts_successes: bool,
    pub offset: Option<String>,
    pub exposure: Option<String>,
    /// Those of a formula.
    #[serde(default)]
    pub derived_offsets: Vec<Variable>,
    #[serde(default)]
    pub outcome: Outcome,
}

type Numbers<'a> = Cow<'a, [f64]>;

/// Checks that every number is finite, and not negative unless `signed`.
fn checked<'a>(values: Numbers<'a>, what: &str, signed: bool) -> Result<Numbers<'a>> {
    let Some(row) = first_not(&values, |value| value.is_finite() & (signed | (value >= 0.0))) else {
        return Ok(values);
    };
    let problem =
        if values[row].is_finite() { format!("negative ({})", values[row]) } else { not_finite(values[row]).into() };
    Err(Error::data(format!("the {what} is {problem}")).in_row(row))
}

fn column<'a>(table: &'a Table<'_>, name: &Option<String>, what: &str, signed: bool) -> Result<Option<Numbers<'a>>> {
    let read =
        |name: &String| checked(table.column(name)?.as_numbers()?, what, signed).map_err(|error| error.in_column(name));
    name.as_ref().map(read).transpose()
}

/// Combines two lists, of which an empty one stands for no change.
pub(super) fn combine<'a>(mut left: Numbers<'a>, right: Option<Numbers<'a>>, join: fn(f64, f64) -> f64) -> Numbers<'a> {
    match right {
        Some(right) if left.is_empty() => return right,
        Some(right) => left.to_mut().iter_mut().zip(right.iter()).for_each(|(left, &right)| *left = join(*left, right)),
        None => {}
    }
    left
}

impl AuxiliaryColumns {
    /// The columns that are features only if a formula says so.
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        [&self.weight, &self.offset, &self.exposure].into_iter().flatten().chain(&self.outcome.others)
    }
    /// Empty if all are 1. A table without the weight column has none, unless it is `required`.
    pub fn weights<'a>(&self, data: &'a Dataset<'_>, required: bool) -> Result<Numbers<'a>> {
        let given = checked(data.weights.as_deref().unwrap_or(&[]).into(), "weight", false)?;
        let name = self.weight.clone().filter(|name| required || data.table.column(name).is_ok());
        let weights = combine(given, column(&data.table, &name, "weight", false)?, |a, b| a * b);
        Ok(combine(weights, self.outcome.trials(data)?.map(Cow::Owned), |a, b| a * b))
    }

    /// Empty if all are 0.
    pub fn offsets<'a>(&self, table: &'a Table<'_>, given: Option<&'a [f64]>) -> Result<Numbers<'a>> {
        given.map(|given| check_length(table, "the offsets", given.len())).transpose()?;
        let mut given = checked(given.unwrap_or(&[]).into(), "offset", true)?;
        for Variable { name, value, .. } in &self.derived_offsets {
            let picked = Picked::by_name(table, value.columns())?;
            let derived = value.evaluate(name, &|column| picked.find(column))?.into_owned();
            let derived = checked(derived.into(), "offset", true).map_err(|error| error.in_column(name))?;
            given = combine(given, Some(derived), |a, b| a + b);
        }
        Ok(combine(given, column(table, &self.offset, "offset", true)?, |a, b| a + b))
    }

    pub fn exposures<'a>(&self, table: &'a Table<'_>) -> Result<Option<Numbers<'a>>> {
        column(table, &self.exposure, "exposure", false)
    }

    /// Whether the loss sees each target over its exposure.
    pub fn fits_rates(&self, family: Family) -> bool {
        self.exposure.is_some() && !family.with(|loss| loss.exposure_is_offset())
    }

    /// Adds the logarithm of the exposures to offsets or scores, for a loss that takes them in that way.
    pub fn exposed<'a>(&self, table: &Table<'_>, family: Family, offsets: Numbers<'a>) -> Result<Numbers<'a>> {
        let exposures = self.exposures(table)?.filter(|_| !self.fits_rates(family));
        let logarithm = |&exposure: &f64| if exposure > 0.0 { exposure.ln() } else { 0.0 };
        Ok(combine(offsets, exposures.map(|exposures| exposures.iter().map(logarithm).collect()), |a, b| a + b))
    }

    /// The targets, in the units of a prediction.
    pub fn observed<'a>(&self, data: &'a Dataset<'_>) -> Result<Numbers<'a>> {
        let mut targets = match self.outcome.target(data)? {
            Cow::Borrowed(target) => target.as_numbers()?,
            Cow::Owned(target) => target.as_numbers()?.into_owned().into(),
        };
        if let Some(trials) = self.outcome.trials(data)? {
            super::trials::divide(targets.to_mut(), &trials)?;
        }
        if self.counts_successes {
            let trials = column(&data.table, &self.weight, "number of trials", false)?;
            super::trials::divide(targets.to_mut(), &trials.unwrap_or_default())?;
        }
        Ok(targets)
    }

    /// Targets and weights as a regression loss sees them.
    pub fn rates<'a>(
        &self,
        data: &'a Dataset<'_>,
        family: Family,
        weights: Numbers<'a>,
    ) -> Result<(Numbers<'a>, Numbers<'a>)> {
        self.rates_of(&data.table, self.observed(data)?, family, weights)
    }

    /// The same as rows, which may have several targets. The first then stands for all where a problem is posed.
    pub fn amounts<'a>(&self, data: &'a Dataset<'_>, family: Family, weights: Numbers<'a>) -> Result<Rows<'a>> {
        let Target::Several { names, values } = &data.target else {
            let (targets, weights) = self.rates(data, family, weights)?;
            return Ok(Rows { targets, weights, ..Rows::default() });
        };
        let rates_of = |index: usize, weights| {
            let mut column = data.target.column(index).unwrap_or_default();
            // NaN marks a label that `clip` left out.
            column.iter_mut().filter(|label| label.is_nan()).for_each(|label| *label = Rows::ANY_TARGET);
            self.rates_of(&data.table, column.into(), family, weights).map_err(|error| match error {
                Error::Data { is_in_target: true, .. } => error.in_column(&names[index]),
                other => other,
            })
        };
        let (targets, weights) = rates_of(0, weights)?;
        let mut all_targets = Cow::Borrowed(&values[..]);
        let takes_any = self.exposure.is_none() && family.loss().takes_negatives();
        for index in (0..names.len()).filter(|_| !takes_any) {
            let (rates, _) = rates_of(index, Cow::default())?;
            if self.fits_rates(family) {
                let own = all_targets.to_mut().iter_mut().skip(index).step_by(names.len());
                own.zip(rates.iter()).filter(|(label, _)| !label.is_nan()).for_each(|(label, rate)| *label = *rate);
            }
        }
        Ok(Rows { targets, weights, all_targets, ..Rows::default() })
    }

    /// The same for any targets of these rows.
    fn rates_of<'a>(
        &self,
        table: &'a Table<'_>,
        mut targets: Numbers<'a>,
        family: Family,
        weights: Numbers<'a>,
    ) -> Result<(Numbers<'a>, Numbers<'a>)> {
        let mut exposures = self.exposures(table)?;
        let fits_rates = self.fits_rates(family);
        let mut least = f64::MAX;
        let mut most = f64::MIN;
        for &target in targets.iter() {
            least = if target < least { target } else { least };
            most = if target > most { target } else { most };
        }
        let refuse = |target: f64| family.with(|loss| loss.refuse(target));
        if !targets.is_empty() && refuse(least).or(refuse(most)).is_some() {
            let is_unexposed = |row: usize| exposures.as_ref().is_some_and(|exposures| exposures[row] == 0.0);
            let mut exposed = (0..targets.len()).filter(|&row| !is_unexposed(row));
            if let Some((row, range)) = exposed.find_map(|row| Some((row, refuse(targets[row])?))) {
                let problem =
                    format!("the target is {}, but the {} loss needs it to be {range}", targets[row], family.name());
                return Err(Error::data(problem).in_target().in_row(row));
            }
        }
        for (row, &exposure) in exposures.iter().flat_map(|exposures| exposures.iter().enumerate()) {
            let target = &mut targets.to_mut()[row];
            if exposure == 0.0 && *target != 0.0 {
                let problem = format!("the exposure is 0, but the target is {target}");
                return Err(Error::data(problem).in_row(row).in_column(self.exposure.clone().unwrap_or_default()));
            }
            if fits_rates {
                *target = if exposure == 0.0 { 1.0 } else { *target / exposure };
            }
        }
        if !fits_rates {
            exposures =
                exposures.map(|exposures| exposures.iter().map(|&exposure| f64::from(exposure > 0.0)).collect());
        }
        Ok((targets, combine(weights, exposures, |a, b| a * b)))
    }
}

/// One of several targets, with what its own fit chose.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NamedTarget {
    pub name: String,
    pub family: Family,
    pub alpha: f64,
}

/// What a model predicts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Response {
    pub family: Family,
    pub name: Option<String>,
    pub classes: Vec<Label>,
    /// Whether the first of two classes stands for every label but the second.
    pub against_rest: bool,
    /// The labels among that rest which would otherwise pass for spellings of the second, as "1.0" would for "1".
    #[serde(default)]
    pub lookalikes: Vec<String>,
    /// Empty if all are 1.
    pub class_weights: Vec<f64>,
    pub sides: AuxiliaryColumns,
    /// Whether offsets were given beside the table, and so must be again.
    pub needs_offsets: bool,
    /// Empty if there is one.
    #[serde(default)]
    pub targets: Vec<NamedTarget>,
    /// That of the training rows, before any exposures multiply it. Formats 1 and 2 lack it.
    #[serde(default)]
    pub mean_weight: Option<f64>,
    /// For the Cox loss.
    #[serde(default)]
    pub survival: Option<Survival>,
}

/// The text under which a label is matched, if no class is spelt as it is.
pub(super) fn class_key(label: &Label) -> String {
    level_key(&label.key()).into()
}

impl Response {
    /// If the loss sees rates: the weight of a typical row whose exposure is 1.
    pub fn exposure_weight(&self) -> Option<f64> {
        self.fits_rates().then(|| self.mean_weight.unwrap_or(1.0))
    }
    /// Scores a row: one for each class of a softmax, or for each target.
    pub fn outputs(&self) -> usize {
        self.family.outputs().max(self.targets.len())
    }

    pub fn fits_rates(&self) -> bool {
        self.sides.fits_rates(self.family)
    }

    /// Each row's class number, or `None` for a label that training lacked.
    pub fn class_numbers(&self, data: &Dataset<'_>) -> Result<impl Iterator<Item = Option<usize>> + use<>> {
        let target = self.sides.outcome.target(data)?;
        let (codes, labels) = target.as_classes()?;
        let written: HashMap<String, usize> = self.classes.iter().map(Label::key).zip(0..).collect();
        let meant: HashMap<String, usize> =
            self.classes.iter().map(class_key).zip(0..self.classes.len()).rev().collect();
        let number = |label: &Label| {
            let by_meaning = || meant.get(&class_key(label)).filter(|_| !self.lookalikes.contains(&label.key()));
            written.get(&label.key()).or_else(by_meaning).copied().or(self.against_rest.then_some(0))
        };
        let numbers: Vec<Option<usize>> = labels.iter().map(number).collect();
        Ok(codes.into_owned().into_iter().map(move |code| numbers[code as usize]))
    }

    pub fn offsets<'a>(&self, table: &'a Table<'_>, given: Option<&'a [f64]>) -> Result<Numbers<'a>> {
        match given {
            None if self.needs_offsets => {
                Err(Error::data("the model was fitted with an offset, and needs one here too"))
            }
            Some(_) if self.family.outputs() > 1 => Err(softmax_offset()),
            _ => self.sides.offsets(table, given),
        }
    }

    /// With a status of 1 for each event, and else 0.
    pub fn follow_up(&self, data: &Dataset<'_>) -> Result<FollowUp> {
        let follow_up = self.sides.outcome.follow_up(data)?;
        match &self.survival {
            Some(survival) => survival.recoded(follow_up, &data.follow_up),
            None => Ok(follow_up),
        }
    }

    /// Rows that have all but their features, and the keys that hold them out or cluster them.
    pub fn encode<'a>(&self, data: &'a Dataset<'_>) -> Result<Rows<'a>> {
        let weights = self.sides.weights(data, false)?;
        let offsets = self.offsets(&data.table, data.offsets.as_deref())?;
        if !self.family.classifies() {
            let offsets = self.sides.exposed(&data.table, self.family, offsets)?;
            let mut rows = Rows { offsets, ..self.sides.amounts(data, self.family, weights)? };
            if let Some(survival) = &self.survival {
                survival.timeline.encode(&mut rows, &self.follow_up(data)?)?;
            }
            return Ok(rows);
        }
        // The label of a row with no weight need not be a class.
        let stranger = |row: usize| if weights.get(row) == Some(&0.0) { 0.0 } else { -1.0 };
        let number =
            |(row, class): (usize, Option<usize>)| class.map_or_else(|| stranger(row), |class| class as u32 as f64);
        let targets: Vec<f64> = self.class_numbers(data)?.enumerate().map(number).collect();
        if let Some(row) = targets.iter().position(|&target| target < 0.0) {
            return Err(Error::data("the target is not one of the model's classes").in_target().in_row(row));
        }
        let by_class = (!self.class_weights.is_empty())
            .then(|| targets.iter().map(|&class| self.class_weights[class as usize]).collect());
        Ok(Rows {
            targets: targets.into(),
            weights: combine(weights, by_class, |a, b| a * b),
            offsets,
            ..Rows::default()
        })
    }
}

pub(super) fn softmax_offset() -> Error {
    Error::setting("offset", "has no effect on a softmax: the same amount for every class cancels")
}
