//! One look at every row, which finds the levels and classes. Surveys of batches add up.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::features::{categories, split_columns};
use super::inputs::{MISSING_LEVEL, display_level};
use super::target::{class_key, softmax_offset};
use super::{Encoder, Encoding, Input, MAX_CLASSES, Response, Sides, Treatment};
use crate::data::{Cells, Dictionary, canonical_level, compare_levels, find_column, listing, suggestion};
use crate::loss::Family;
use crate::simd::vector::sum;
use crate::{ClassWeight, Column, Dataset, Error, Label, Missing, Options, Result, Values};

/// What a survey is for. A softmax of no classes stands for either loss of classes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub family: Family,
    pub options: Options,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    pub rows: usize,
    weight: f64,
    matrix_width: Option<usize>,
    pub sparse: bool,
    columns: Vec<Seen>,
    classes: Tally,
    labels: Vec<Label>,
    /// Whether any row with weight has a target other than 0.
    any_target: bool,
    has_offsets: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Seen {
    columns: Vec<String>,
    date: bool,
    /// Missing numbers in rows with weight, and the weight and weighted sum of the others.
    missing: usize,
    present: f64,
    sum: f64,
    levels: Option<Tally>,
    declared: bool,
}

/// The weight and number of rows of each level.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Tally {
    dictionary: Dictionary,
    totals: Vec<(f64, usize)>,
}

impl Tally {
    fn of<S: AsRef<str>>(codes: &[u32], levels: &[S], weights: &[f64]) -> Self {
        let (mut totals, mut tally) = (vec![(0.0, 0); levels.len()], Self::default());
        for (row, &code) in codes.iter().enumerate() {
            let total = &mut totals[code as usize];
            *total = (total.0 + weights.get(row).unwrap_or(&1.0), total.1 + 1);
        }
        levels.iter().zip(totals).for_each(|(level, total)| _ = tally.add(canonical_level(level.as_ref()), total));
        tally
    }

    /// Returns whether the level is new.
    fn add(&mut self, level: &str, (weight, rows): (f64, usize)) -> bool {
        let (code, known) = (self.dictionary.code(level) as usize, self.totals.len());
        self.totals.resize(known.max(code + 1), (0.0, 0));
        self.totals[code] = (self.totals[code].0 + weight, self.totals[code].1 + rows);
        code == known
    }

    fn entries(&self) -> impl Iterator<Item = (&String, (f64, usize))> {
        self.dictionary.levels.iter().zip(self.totals.iter().copied())
    }
}

impl Plan {
    fn sides(&self) -> Sides {
        let options = self.options.clone();
        Sides { weight: options.weight_column, offset: options.offset_column, exposure: options.exposure_column }
    }

    fn see(&self, columns: &[&Column<'_>], weights: &[f64]) -> Result<Seen> {
        let mut seen = Seen { columns: columns.iter().map(|column| column.name.clone()).collect(), ..Seen::default() };
        if let Some(column) =
            columns.iter().find(|column| columns.len() > 1 && !matches!(column.values, Values::Categories { .. }))
        {
            return Err(
                Error::data("it holds numbers, and only categorical columns can be crossed").in_column(&column.name)
            );
        }
        match &columns[0].values {
            Values::Categories { .. } if self.options.hash_bits.is_some() => seen.levels = Some(Tally::default()),
            Values::Categories { declared, .. } => {
                let (codes, levels) = categories(columns, self.options.missing)?;
                (seen.levels, seen.declared) =
                    (Some(Tally::of(&codes, &levels, weights)), *declared && columns.len() == 1);
            }
            Values::Numbers(values) | Values::Dates(values) => {
                seen.date = matches!(columns[0].values, Values::Dates(_));
                for (row, &value) in values.iter().enumerate().take_while(|_| self.options.missing == Missing::Fill) {
                    let weight = weights.get(row).copied().unwrap_or(1.0);
                    if value.is_nan() {
                        seen.missing += usize::from(weight > 0.0);
                    } else {
                        (seen.present, seen.sum) = (seen.present + weight, seen.sum + weight * value);
                    }
                }
            }
        }
        Ok(seen)
    }

    pub fn survey(&self, data: &Dataset<'_>) -> Result<Survey> {
        let (sides, table) = (self.sides(), &data.table);
        let mut survey = Survey { rows: table.rows(), has_offsets: data.offsets.is_some(), ..Survey::default() };
        if table.rows() == 0 {
            return Ok(survey);
        }
        if sides.exposure.is_some() && !self.family.has_log_link() {
            return Err(Error::setting("exposure_column", "needs the poisson, gamma or tweedie loss"));
        }
        let mut weights = sides.weights(data, true)?;
        sides.offsets(table, data.offsets.as_deref())?;
        if self.family.classifies() {
            let (codes, labels) = data.target.as_classes()?;
            let keys: Vec<String> = labels.iter().map(class_key).collect();
            let by_key: HashMap<&String, &Label> = keys.iter().zip(labels.iter()).rev().collect();
            survey.classes = Tally::of(&codes, &keys, &weights);
            survey.labels = survey.classes.entries().map(|(key, _)| by_key[key].clone()).collect();
        } else {
            let targets;
            (targets, weights) = sides.rates(data, self.family, weights)?;
            survey.any_target =
                targets.iter().enumerate().any(|(row, &target)| target != 0.0 && weights.get(row) != Some(&0.0));
        }
        survey.weight = if weights.is_empty() { table.rows() as f64 } else { sum(&weights) };
        let split;
        let mut columns: Vec<Vec<&Column<'_>>> = match &table.cells {
            Cells::Columns(columns) => {
                let names = [&sides.weight, &sides.offset, &sides.exposure].into_iter().flatten();
                let others: Vec<usize> = names.map(|name| table.position(name)).collect::<Result<_>>()?;
                columns
                    .iter()
                    .enumerate()
                    .filter(|column| !others.contains(&column.0))
                    .map(|column| vec![column.1])
                    .collect()
            }
            &Cells::Dense { ref values, width } if self.options.missing == Missing::Fill => {
                split = split_columns(values, width);
                split.iter().map(|column| vec![column]).collect()
            }
            _ => Vec::new(),
        };
        for (left, right) in &self.options.crosses {
            columns.push(vec![table.column(left)?, table.column(right)?]);
        }
        survey.matrix_width = (!matches!(table.cells, Cells::Columns(_))).then_some(table.width());
        survey.sparse = table.is_sparse();
        survey.columns = columns.iter().map(|columns| self.see(columns, &weights)).collect::<Result<_>>()?;
        Ok(survey)
    }
}

impl Survey {
    pub fn absorb(&mut self, other: Self) -> Result<()> {
        if self.rows == 0 || other.rows == 0 {
            *self = if other.rows == 0 { std::mem::take(self) } else { other };
            return Ok(());
        }
        let names = |survey: &Self| survey.columns.iter().map(|seen| seen.columns.clone()).collect::<Vec<_>>();
        if names(self) != names(&other)
            || self.sparse != other.sparse
            || (!self.sparse && self.matrix_width != other.matrix_width)
        {
            return Err(Error::data("the parts of the data do not have the same columns"));
        }
        for (seen, more) in self.columns.iter_mut().zip(&other.columns) {
            (seen.missing, seen.present, seen.sum) =
                (seen.missing + more.missing, seen.present + more.present, seen.sum + more.sum);
            match (&mut seen.levels, &more.levels) {
                (Some(levels), Some(others)) => {
                    // An order is the user's own only if every part declares the same one.
                    seen.declared &= more.declared && levels.dictionary.levels == others.dictionary.levels;
                    others.entries().for_each(|(level, total)| _ = levels.add(level, total));
                }
                (None, None) => {}
                _ => {
                    return Err(Error::data("it holds numbers in one part of the data and text in another")
                        .in_column(seen.columns.concat()));
                }
            }
        }
        for ((key, total), label) in other.classes.entries().zip(&other.labels) {
            if self.classes.add(key, total) {
                self.labels.push(label.clone());
            }
        }
        (self.rows, self.weight) = (self.rows + other.rows, self.weight + other.weight);
        (self.matrix_width, self.any_target) =
            (self.matrix_width.max(other.matrix_width), self.any_target || other.any_target);
        check_class_count(self.labels.len())
    }

    /// Decides the encoding. With `references`, each categorical column gives up a level, as it must with no penalty.
    ///
    /// Also returns the number of rows of each class.
    pub fn encoder(&self, plan: &Plan, references: bool, notes: &mut Vec<String>) -> Result<(Encoder, Vec<usize>)> {
        if self.rows == 0 {
            return Err(Error::data("there are no rows to fit"));
        }
        if !(self.weight > 0.0 && self.weight.is_finite()) {
            let problem =
                if self.weight == 0.0 { "every sample weight is zero" } else { "the weights are too large to add up" };
            return Err(Error::data(problem));
        }
        let (response, class_rows) = self.response(plan)?;
        Ok((Encoder { encoding: self.encoding(&plan.options, references, notes)?, response }, class_rows))
    }

    fn encoding(&self, options: &Options, references: bool, notes: &mut Vec<String>) -> Result<Encoding> {
        let names: Vec<String> = self.columns.iter().map(|seen| seen.columns.join(":")).collect();
        let mut chosen = HashMap::new();
        for (column, level) in &options.references {
            let position = find_column(&names, column)?;
            if self.columns[position].levels.is_none() || options.hash_bits.is_some() {
                return Err(Error::data("it has no levels, so none can be the reference").in_column(column));
            }
            chosen.insert(position, level);
        }
        let (mut inputs, mut absorbs_intercept) = (Vec::new(), !options.fit_intercept);
        for (position, seen) in self.columns.iter().enumerate() {
            let (name, mut missing) = (&names[position], seen.missing);
            let treatment = if let Some(tally) = &seen.levels {
                let mut levels: Vec<String> =
                    tally.entries().filter(|entry| entry.1.0 > 0.0).map(|entry| entry.0.clone()).collect();
                let order = |a: &String, b: &String| {
                    if seen.declared { std::cmp::Ordering::Equal } else { compare_levels(a, b) }
                };
                levels.sort_by(|a, b| (a == MISSING_LEVEL).cmp(&(b == MISSING_LEVEL)).then_with(|| order(a, b)));
                missing = tally.dictionary.find(MISSING_LEVEL).map_or(0, |code| tally.totals[code as usize].1);
                let reference = match chosen.get(&position) {
                    Some(wanted) => Some(
                        levels.iter().position(|level| display_level(level) == canonical_level(wanted)).ok_or_else(
                            || {
                                Error::data(format!(
                                    "there is no level '{wanted}'{}",
                                    suggestion(levels.iter().map(String::as_str), wanted)
                                ))
                                .in_column(name)
                            },
                        )?,
                    ),
                    None => (references && !levels.is_empty() && !std::mem::take(&mut absorbs_intercept)).then_some(0),
                };
                Treatment::Category { levels, reference }
            } else {
                let fill = if seen.present > 0.0 { seen.sum / seen.present } else { 0.0 };
                Treatment::Number { date: seen.date, fill, indicator: missing > 0 }
            };
            if missing > 0 {
                let fate =
                    if seen.levels.is_some() { "make a level of their own" } else { "get the mean, and an indicator" };
                notes.push(format!("column '{name}': {missing} missing cells {fate}"));
            }
            inputs.push(Input { columns: seen.columns.clone(), treatment, codes: Default::default() });
        }
        if options.hash_bits.is_some() && self.columns.iter().all(|seen| seen.levels.is_none()) {
            return Err(Error::setting("hash_bits", "has no effect: there are no categorical columns"));
        }
        if inputs.is_empty() && self.matrix_width.unwrap_or(0) == 0 {
            return Err(Error::data("there are no feature columns"));
        }
        Ok(Encoding { matrix_width: self.matrix_width, inputs, missing: options.missing, hash_bits: options.hash_bits })
    }

    fn response(&self, plan: &Plan) -> Result<(Response, Vec<usize>)> {
        let (options, sides) = (&plan.options, plan.sides());
        let mut response = Response {
            family: plan.family,
            name: options.target_column.clone(),
            classes: Vec::new(),
            against_rest: false,
            class_weights: Vec::new(),
            sides,
            needs_offsets: self.has_offsets,
        };
        if !plan.family.classifies() {
            if options.positive.is_some() || options.class_weight != ClassWeight::Uniform {
                let name = if options.positive.is_some() { "positive" } else { "class_weight" };
                return Err(Error::setting(name, format!("has no effect with the {} loss", plan.family.name())));
            }
            if plan.family.has_log_link() && !self.any_target {
                return Err(Error::data(format!(
                    "every target is zero, so the {} loss has no minimum",
                    plan.family.name()
                )));
            }
            return Ok((response, Vec::new()));
        }
        check_class_count(self.labels.len())?;
        let mut classes: Vec<(Label, (f64, usize))> = self
            .labels
            .iter()
            .cloned()
            .zip(self.classes.totals.iter().copied())
            .filter(|class| class.1.1 > 0)
            .collect();
        let all_text = classes.iter().all(|class| matches!(class.0, Label::Text(_)));
        classes.sort_by(
            |a, b| {
                if all_text { a.0.key().cmp(&b.0.key()) } else { compare_levels(&a.0.key(), &b.0.key()) }
            },
        );
        if let [(only, _)] = &classes[..] {
            return Err(Error::data(format!(
                "the target has only one class, '{only}', and a classifier needs at least two"
            )));
        }
        let position = |classes: &[(Label, _)], wanted: &Label| {
            classes
                .iter()
                .position(|class| class_key(&class.0) == class_key(wanted) || class.0.to_string() == wanted.to_string())
        };
        let unknown = |classes: &[(Label, _)], setting: &str, wanted: &Label| {
            let names: Vec<String> = classes.iter().map(|class| class.0.to_string()).collect();
            Error::setting(
                setting,
                format!(
                    "names the class '{wanted}', which the target lacks{}",
                    suggestion(names.iter().map(String::as_str), &wanted.to_string())
                ),
            )
        };
        if let Some(positive) = &options.positive {
            let positive =
                classes.remove(position(&classes, positive).ok_or_else(|| unknown(&classes, "positive", positive))?);
            if classes.len() > 1 {
                let total = classes.iter().fold((0.0, 0), |sum, class| (sum.0 + class.1.0, sum.1 + class.1.1));
                (classes, response.against_rest) = (vec![(Label::Text(format!("not {}", positive.0)), total)], true);
            }
            classes.push(positive);
        }
        response.family = match (plan.family, classes.len()) {
            (Family::Logistic | Family::Softmax { classes: 0 }, 2) => Family::Logistic,
            (Family::Logistic, count) => {
                let names = listing(classes.iter().map(|class| class.0.to_string()));
                return Err(Error::data(format!(
                    "the logistic loss is for two classes, but there are {count} ({names}): use softmax, or name the positive class"
                )));
            }
            _ if self.has_offsets || response.sides.offset.is_some() => return Err(softmax_offset()),
            (_, classes) => Family::Softmax { classes },
        };
        response.class_weights = match &options.class_weight {
            ClassWeight::Uniform => Vec::new(),
            ClassWeight::Balanced => {
                classes.iter().map(|class| self.weight / (classes.len() as f64 * class.1.0)).collect()
            }
            ClassWeight::Given(given) => {
                let (mut weights, mut stranger) = (vec![None; classes.len()], None);
                for (label, weight) in given {
                    crate::settings::not_negative("class_weight", *weight)?;
                    match position(&classes, label) {
                        Some(class) => weights[class] = Some(*weight),
                        None => stranger = Some(label),
                    }
                }
                // A fold may lack a class. A stranger beside a class that was left out is a misspelling.
                if let Some(label) = stranger.filter(|_| weights.contains(&None)) {
                    return Err(unknown(&classes, "class_weight", label));
                }
                weights.into_iter().map(|weight| weight.unwrap_or(1.0)).collect()
            }
        };
        if let Some((_, class)) = classes
            .iter()
            .enumerate()
            .find(|(at, class)| class.1.0 == 0.0 || response.class_weights.get(*at) == Some(&0.0))
        {
            return Err(Error::data(format!("class '{}' has no weight: drop its rows, or give them some", class.0)));
        }
        let class_rows = classes.iter().map(|class| class.1.1).collect();
        response.classes = classes.into_iter().map(|class| class.0).collect();
        Ok((response, class_rows))
    }
}

fn check_class_count(count: usize) -> Result<()> {
    if count <= MAX_CLASSES {
        return Ok(());
    }
    Err(Error::data(format!("the target has more than {MAX_CLASSES} classes: is it a number or an identifier?")))
}
