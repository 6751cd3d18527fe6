//! One look at every row, which finds the levels and classes. Surveys of batches add up.

use std::collections::HashMap;

use osculate_engine::loss::{Family, Loss};
use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use super::batch::split_columns;
use super::classes::check_class_count;
use super::measure::{Measure, Measured};
use super::recipe::column_names;
use super::seen::{Seen, Tally};
use super::terms::categories;
use super::text::PhraseCounts;
use super::trials::Successes;
use super::{AuxiliaryColumns, ColumnRole, TimeTally};
use crate::data::{Cells, find_column, is_same_column, several_targets};
use crate::formula::{Outcome, Statistics, code_of};
use crate::{Column, Dataset, Error, Label, Missing, Notation, Options, Result, Table, Values};

/// The survey and the encoding each keep a level as a name and as a key, with a copy of its text in each.
const LEVEL_BYTES: usize = 300;
const LEVEL_TEXTS: usize = 4;
const MIXED_PARTS: &str = "it holds numbers in one part of the data and text in another";

/// What a survey is for. A softmax of no classes stands for either loss of classes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub family: Family,
    pub options: Options,
    pub formula: Option<String>,
    pub smooths: Smooths,
    /// Whether even a reference level gets an indicator. Without one, a kernel would take every unseen level for it.
    pub keeps_levels: bool,
    /// The columns that seem to hold text, and the bytes that the vocabulary of each text may take.
    pub prose: Vec<String>,
    pub text_room: f64,
    /// The columns that the prediction must follow one way. Such a date gets no cycles.
    pub monotone: Vec<String>,
    /// Whether the rows will be encoded again, so that a cluster must keep its raw ones.
    pub is_provisional: bool,
    /// The statistics that its formula needs, as far as they are known.
    pub measured: Measured,
}

/// Which variables get a smooth. With no formula, the last two give one to every column.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Smooths {
    None,
    AsWritten,
    /// Each that the formula has in any term.
    OfEveryVariable,
}

/// Of several targets.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TargetNames {
    /// Empty if there is one target.
    pub names: Vec<String>,
    /// Whether some row is left out of the fit of some of them.
    pub has_gaps: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    pub rows: usize,
    pub(super) weightless_rows: usize,
    pub(super) weight: f64,
    /// The same, before any exposures multiply the weights.
    pub(super) given_weight: f64,
    pub(super) matrix_width: Option<usize>,
    pub sparse: bool,
    /// For a formula, its variables.
    pub(super) columns: Vec<Seen>,
    /// For a formula, every column of the table.
    pub(super) table: Vec<(String, ColumnRole)>,
    /// And the least and the greatest number in each of those that it reads.
    pub(super) ranges: Vec<[f64; 2]>,
    /// The columns in which a special code was met.
    pub(super) coded: std::collections::BTreeSet<String>,
    pub(super) classes: Tally,
    pub(super) labels: Vec<Label>,
    pub targets: TargetNames,
    /// For each target under a log link, whether any row with weight has it above 0.
    pub(super) is_ever_positive: Vec<bool>,
    pub has_keys: bool,
    pub(super) has_offsets: bool,
    pub(super) successes: Successes,
    pub(super) times: TimeTally,
    /// Of the statistics that a formula still lacks. If there are any, nothing else was surveyed.
    pub measures: Vec<Measure>,
}

impl Plan {
    pub fn new(family: Family, options: &Options, formula: &Option<String>) -> Self {
        Self {
            family,
            options: options.clone(),
            formula: formula.clone(),
            smooths: Smooths::None,
            keeps_levels: false,
            prose: Vec::new(),
            text_room: 0.0,
            monotone: Vec::new(),
            is_provisional: false,
            measured: Measured::default(),
        }
    }

    pub(super) fn sides(&self) -> Result<AuxiliaryColumns> {
        let options = self.options.clone();
        let statistics = Statistics::new(&self.measured.known);
        let outcome = self.formula.as_ref().map(|text| Outcome::read(text, &statistics)).transpose()?;
        Ok(AuxiliaryColumns {
            weight: options.trials_column.or(options.weight_column),
            offset: options.offset_column,
            exposure: options.exposure_column,
            outcome: outcome.unwrap_or_default().with_options(&self.options)?,
            ..AuxiliaryColumns::default()
        })
    }

    /// Refuses what belongs to another loss.
    fn check_outcome(&self, outcome: &Outcome, data: &Dataset<'_>) -> Result<()> {
        let loss = self.family.loss();
        if let Some((needed, function)) = outcome.needs.filter(|needs| needs.0 != loss) {
            return Err(Error::setting(
                "loss",
                format!("must be {needed}, which is a regression, for a formula with {function}(), not {loss}"),
            ));
        }
        if outcome.failures.is_some() && self.options.trials_column.is_some() {
            return Err(Error::setting("trials", "cannot go with cbind(), which gives the trials itself"));
        }
        if outcome.variables().next().is_some() && !data.target_names().is_empty() {
            return Err(several_targets());
        }
        let given = [
            ("event", outcome.event.is_some() || data.follow_up.statuses.is_some()),
            ("strata", !outcome.strata.is_empty() || data.follow_up.strata.is_some()),
        ];
        match given.into_iter().find(|given| given.1 && loss != Loss::Cox) {
            Some((name, _)) => Err(Error::setting(name, format!("has no effect with the {loss} loss: it is for cox"))),
            None => Ok(()),
        }
    }

    pub(super) fn see(&self, columns: &[&Column<'_>], weights: &[f64]) -> Result<Seen> {
        let mut seen = Seen { columns: columns.iter().map(|column| column.name.clone()).collect(), ..Seen::default() };
        let numeric = columns.iter().find(|column| !self.is_category(column) && column.notation != Notation::Truth);
        if let Some(column) = numeric.filter(|_| columns.len() > 1) {
            let problem = "it holds numbers, and only categorical columns can be crossed";
            return Err(Error::data(problem).in_column(&column.name));
        }
        match &columns[0].values {
            Values::Numbers(values) | Values::Dates(values) if columns.len() == 1 && !self.is_category(columns[0]) => {
                seen.notation = columns[0].notation;
                seen.date = matches!(columns[0].values, Values::Dates(_));
                let has_codes = !self.options.special.is_empty();
                let needs_mean = self.options.missing == Missing::Fill || has_codes;
                for (row, &value) in values.iter().enumerate().take_while(|_| needs_mean) {
                    let weight = weights.get(row).copied().unwrap_or(1.0);
                    if value.is_nan() {
                        let is_code = has_codes && code_of(value, u32::MAX as usize).is_some();
                        seen.missing += usize::from(weight > 0.0 && !is_code);
                    } else {
                        (seen.present, seen.sum) = (seen.present + weight, seen.sum + weight * value);
                    }
                }
            }
            _ if self.options.hash_bits.is_some() => seen.levels = Some(Tally::default()),
            values => {
                let (codes, levels) = categories(columns, self.options.missing)?;
                seen.levels = Some(Tally::of(&codes, &levels, weights, Tally::add_level));
                seen.declared = matches!(values, Values::Categories { declared: true, .. }) && columns.len() == 1;
            }
        }
        Ok(seen)
    }

    pub(super) fn is_category(&self, column: &Column<'_>) -> bool {
        matches!(column.values, Values::Categories { .. }) || self.is_named_category(&column.name)
    }

    pub(super) fn is_named_category(&self, name: &str) -> bool {
        self.options.categorical.iter().any(|own| is_same_column(own, name))
    }

    /// The columns of identifiers that no setting names. Those that a formula names stay in it.
    pub(super) fn identifiers<'s>(&self, survey: &'s Survey) -> Vec<&'s str> {
        let found = survey
            .columns
            .iter()
            .filter(|seen| seen.columns.len() == 1 && seen.is_identifier())
            .map(|seen| seen.columns[0].as_str());
        found.filter(|name| !self.needs_levels(name)).collect()
    }

    /// Whether some setting takes the column for a category.
    pub fn needs_levels(&self, name: &str) -> bool {
        let Options { crosses, references, .. } = &self.options;
        let mut named =
            crosses.iter().flat_map(|(left, right)| [left, right]).chain(references.iter().map(|pair| &pair.0));
        self.is_named_category(name) || named.any(|own| is_same_column(own, name))
    }

    pub fn is_named_text(&self, name: &str) -> bool {
        self.options.text.iter().any(|own| is_same_column(own, name))
    }

    pub(super) fn is_text(&self, name: &str) -> bool {
        self.is_named_text(name) || (self.prose.iter().any(|own| own == name) && !self.needs_levels(name))
    }

    fn check_texts(&self, table: &Table<'_>) -> Result<()> {
        for name in &self.options.text {
            if table.columns().is_empty() {
                return Err(Error::setting(
                    "text_features",
                    "needs a table of named columns, and this is a matrix of numbers",
                ));
            }
            if self.needs_levels(&table.column(name)?.name) {
                return Err(Error::setting(
                    "text_features",
                    format!("names '{name}', which another setting takes for a category"),
                ));
            }
        }
        Ok(())
    }

    pub(super) fn see_text(&self, work: &Work<'_>, column: &Column<'_>, weights: &[f64]) -> Result<Seen> {
        let phrases = match self.options.hash_bits {
            Some(_) => PhraseCounts::default(),
            None => PhraseCounts::of(work, column, weights, self.text_room)?,
        };
        Ok(Seen { columns: vec![column.name.clone()], phrases: Some(phrases), ..Seen::default() })
    }

    /// What the levels of the columns will take. Those of a cross are known only once they are surveyed.
    pub fn vocabulary_bytes(&self, data: &Dataset<'_>) -> usize {
        let of_column = |column: &Column<'_>| match &column.values {
            Values::Categories { levels, .. } if self.options.hash_bits.is_none() && !self.is_text(&column.name) => {
                levels.iter().map(|level| LEVEL_BYTES + LEVEL_TEXTS * level.len()).sum()
            }
            _ => 0,
        };
        data.table.columns().iter().map(of_column).sum()
    }

    pub fn survey(&self, work: &Work<'_>, data: &Dataset<'_>) -> Result<Survey> {
        let mut sides = self.sides()?;
        let unmarked = data.table.without_marks(&self.options.missing_values);
        let table = unmarked.as_ref().unwrap_or(&data.table);
        let mut survey = Survey { rows: table.rows(), has_offsets: data.offsets.is_some(), ..Survey::default() };
        if table.rows() == 0 {
            return Ok(survey);
        }
        self.check_outcome(&sides.outcome, data)?;
        survey.measures = self.measure_lacking(&sides, data, table)?;
        if !survey.measures.is_empty() {
            return Ok(survey);
        }
        if sides.exposure.is_some() && !self.family.takes_exposure() {
            let losses = Loss::all(Default::default());
            let names: Vec<_> = losses.filter(|loss| loss.usual_family().takes_exposure()).map(Loss::name).collect();
            return Err(Error::setting("exposure_column", format!("needs a log link: one of {}", names.join(", "))));
        }
        survey.has_keys = data.keys.bytes() > 0;
        survey.targets.names = data.target_names().to_vec();
        let mut weights = sides.weights(data, true)?;
        survey.given_weight = if weights.is_empty() { table.rows() as f64 } else { sum(&weights) };
        sides.offsets(table, data.offsets.as_deref())?;
        if self.options.trials_column.is_some() {
            if self.family.loss() != Loss::Binomial || self.options.weight_column.is_some() {
                return Err(Error::setting("trials", "needs the binomial loss, and no other column of weights"));
            }
            survey.successes = Successes::of(&data.target.as_numbers()?, &weights);
            sides.counts_successes = survey.successes.look_counted();
        }
        if self.family.classifies() {
            let target = sides.outcome.target(data)?;
            let (codes, labels) = target.as_classes()?;
            let keys: Vec<String> = labels.iter().map(Label::key).collect();
            let by_key: HashMap<&String, &Label> = keys.iter().zip(labels.iter()).rev().collect();
            survey.classes = Tally::of(&codes, &keys, &weights, Tally::add_class);
            survey.labels = survey.classes.entries().map(|(key, _)| by_key[key].clone()).collect();
        } else {
            let rows = sides.amounts(data, self.family, weights)?;
            survey.targets.has_gaps = rows.all_targets.iter().any(|target| target.is_nan());
            let all = if rows.all_targets.is_empty() { &rows.targets } else { &rows.all_targets };
            let count = all.len() / table.rows();
            let is_ever_positive =
                |index: usize| (0..table.rows()).any(|row| all[row * count + index] > 0.0 && rows.weight(row) > 0.0);
            survey.is_ever_positive =
                (0..count).filter(|_| self.family.takes_exposure()).map(is_ever_positive).collect();
            if self.family.has_risk_sets() {
                survey.times =
                    TimeTally::new(&rows.targets, &rows.weights, &sides.outcome.follow_up(data)?, &data.follow_up);
            }
            weights = rows.weights;
        }
        survey.weightless_rows = weights.iter().filter(|&&weight| weight == 0.0).count();
        survey.weight = if weights.is_empty() { table.rows() as f64 } else { sum(&weights) };
        survey.matrix_width = (!matches!(table.cells, Cells::Columns(_))).then_some(table.width());
        if !self.options.categorical.is_empty() {
            let names = column_names(table);
            self.options.categorical.iter().try_for_each(|name| find_column(&names, name).map(drop))?;
        }
        self.check_texts(table)?;
        if self.has_formula() {
            return self.survey_formula(work, table, &weights, &mut survey).map(|()| survey);
        }
        let split;
        let mut columns: Vec<Vec<&Column<'_>>> = match &table.cells {
            Cells::Columns(columns) => {
                let others: Vec<usize> = sides.names().map(|name| table.position(name)).collect::<Result<_>>()?;
                (0..columns.len()).filter(|at| !others.contains(at)).map(|at| vec![&columns[at]]).collect()
            }
            &Cells::Dense { ref values, width }
                if self.options.missing == Missing::Fill || !self.options.categorical.is_empty() =>
            {
                split = split_columns(values, width);
                split.iter().map(|column| vec![column]).collect()
            }
            _ => Vec::new(),
        };
        for (left, right) in &self.options.crosses {
            columns.push(vec![table.column(left)?, table.column(right)?]);
        }
        survey.sparse = table.is_sparse();
        let is_text = |columns: &[&Column<'_>]| matches!(columns, [only] if self.is_text(&only.name));
        let parts = work.split(work.parts_for((table.rows() * columns.len()) as f64), |part| {
            columns[part.share(columns.len())]
                .iter()
                .map(|columns| if is_text(columns) { Ok(Seen::default()) } else { self.see(columns, &weights) })
                .collect::<Result<Vec<_>>>()
        })?;
        survey.columns = parts.into_iter().flatten().collect();
        // One text is work enough for all the threads.
        for (seen, columns) in survey.columns.iter_mut().zip(&columns).filter(|(_, columns)| is_text(columns)) {
            *seen = self.see_text(work, columns[0], &weights)?;
        }
        Ok(survey)
    }
}

impl Survey {
    pub fn rows_with_weight(&self) -> usize {
        self.rows - self.weightless_rows
    }

    pub fn has_levels(&self, name: &str) -> bool {
        self.columns.iter().any(|seen| seen.columns == [name] && seen.levels.is_some())
    }

    /// The most scores that a row may get.
    pub(super) fn outputs(&self) -> usize {
        if self.labels.len() > 2 { self.labels.len() } else { self.targets.names.len().max(1) }
    }

    /// The texts that have no word in enough rows.
    pub fn wordless_texts(&self) -> impl Iterator<Item = &String> {
        let is_wordless = |seen: &&Seen| seen.phrases.as_ref().is_some_and(|counts| !counts.has_vocabulary());
        self.columns.iter().filter(is_wordless).map(|seen| &seen.columns[0])
    }
    pub fn absorb(&mut self, other: Self) -> Result<()> {
        if self.rows == 0 || other.rows == 0 {
            *self = if other.rows == 0 { std::mem::take(self) } else { other };
            return Ok(());
        }
        let names = |survey: &Self| survey.columns.iter().map(|seen| seen.columns.clone()).collect::<Vec<_>>();
        // Sparse parts are as wide as the last column that each happens to use.
        let same_matrix = self.sparse == other.sparse && (self.sparse || self.matrix_width == other.matrix_width);
        if names(self) != names(&other) || !same_matrix {
            return Err(Error::data("the parts of the data do not have the same columns"));
        }
        for (seen, more) in self.columns.iter_mut().zip(&other.columns) {
            (seen.missing, seen.present, seen.sum) =
                (seen.missing + more.missing, seen.present + more.present, seen.sum + more.sum);
            if seen.notation == Notation::Plain {
                seen.notation = more.notation;
            }
            seen.phrases.iter_mut().zip(&more.phrases).for_each(|(counts, more)| counts.absorb(more));
            seen.spread.iter_mut().zip(&more.spread).for_each(|(spread, more)| spread.absorb(more));
            seen.recurrence.iter_mut().zip(&more.recurrence).for_each(|(recurrence, more)| recurrence.absorb(more));
            match (&mut seen.levels, &more.levels) {
                (Some(levels), Some(others)) => {
                    // An order is the user's own only if every part declares the same one.
                    seen.declared &= more.declared && levels.dictionary.levels == others.dictionary.levels;
                    others.entries().for_each(|(level, total)| _ = levels.add_level(level, total));
                }
                (None, None) => {}
                _ => return Err(Error::data(MIXED_PARTS).in_column(seen.columns.concat())),
            }
        }
        for ((key, total), label) in other.classes.entries().zip(&other.labels) {
            if self.classes.add_class(key, total) {
                self.labels.push(label.clone());
            }
        }
        self.ranges
            .iter_mut()
            .zip(other.ranges)
            .for_each(|(own, more)| *own = [own[0].min(more[0]), own[1].max(more[1])]);
        self.coded.extend(other.coded);
        self.successes.absorb(other.successes);
        self.times.absorb(other.times);
        self.measures.iter_mut().zip(&other.measures).for_each(|(own, more)| own.absorb(more));
        self.weightless_rows += other.weightless_rows;
        self.given_weight += other.given_weight;
        (self.rows, self.weight) = (self.rows + other.rows, self.weight + other.weight);
        self.matrix_width = self.matrix_width.max(other.matrix_width);
        self.is_ever_positive.iter_mut().zip(other.is_ever_positive).for_each(|(own, other)| *own |= other);
        self.targets.has_gaps |= other.targets.has_gaps;
        self.has_keys |= other.has_keys;
        check_class_count(self.labels.len())
    }
}
