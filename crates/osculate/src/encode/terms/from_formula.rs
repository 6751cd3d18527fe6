//! Decides, from a survey, how each variable of a formula is coded in each of its terms.

use std::collections::{HashMap, HashSet};

use super::product::MOST_FEATURES;
use super::spare::is_implied;
use super::{Category, Coding, Factor, Number, Pieces, Position, Product, Term, Text, Treatment};
use crate::data::{find_column, number_or_date};
use crate::encode::limits::limits_of;
use crate::encode::recipe::{Recipe, TermSpec};
use crate::encode::seen::Seen;
use crate::encode::spread::Spread;
use crate::encode::{Encoding, Plan, Survey};
use crate::formula::{Formula, Margin, Reading, Smooth, Spline, Variable};
use crate::{Error, Notation, Result};

/// Knots for each basis function of a spline, and the fewest for any. Lines between them then follow it closely.
const KNOTS_A_FUNCTION: usize = 3;
const FEWEST_SPLINE_KNOTS: usize = 48;
/// Automatic smooths share this many knots, as the work grows with their square, and each has a number in this range.
const SHARED_KNOTS: usize = 1536;
const AUTOMATIC_KNOTS: std::ops::RangeInclusive<usize> = 12..=256;
/// With fewer rows than this between its knots, a smooth has spikes to offer that no row but its own can check.
const ROWS_A_KNOT: usize = 20;
/// However few the rows, the smooths share this many, so that one or two can still follow a narrow peak.
const KNOTS_OF_FEW_ROWS: usize = 200;
/// A level may wander from day to day, so a date has this many times the knots of a number.
const DATE_FINENESS: usize = 2;
/// This share of the dates at either end does not count towards their span.
const STRAY_DATES: f64 = 0.01;

struct Chooser<'a> {
    plan: &'a Plan,
    outputs: usize,
    seen: HashMap<&'a str, &'a Seen>,
    /// The level that the user wants as the reference, by variable.
    references: HashMap<&'a str, &'a str>,
    formula: &'a Formula,
    automatic_knots: usize,
    knots_of_dates: usize,
    notes: Vec<String>,
    inputs: Vec<Term>,
    /// The inputs that smooths share, by variable and use.
    shared: HashMap<(&'a str, String), usize>,
}

/// With `unpenalised`, categories give up levels by R's rule.
pub(crate) fn choose_from_formula(
    survey: &Survey,
    plan: &Plan,
    left_out: &[&str],
    unpenalised: bool,
    notes: &mut Vec<String>,
) -> Result<(Encoding, Vec<Variable>)> {
    let mut formula = plan.read_formula(&survey.table, left_out)?;
    formula.smooths.retain(|smooth| is_spanned(survey, smooth));
    let mut chooser = Chooser::new(survey, plan, &formula)?;
    let mut specs = Vec::new();
    let mut absorbs_intercept = !plan.options.fit_intercept;
    for (index, variables) in formula.products.iter().enumerate() {
        if let Some(spec) = chooser.text(&variables[0]) {
            specs.extend(spec);
            continue;
        }
        let mut factors = Vec::new();
        for variable in variables {
            let is_implied = is_implied(variable, variables, &formula.products[..index]);
            let is_truth = chooser.seen[variable.name.as_str()].notation == Notation::Truth
                && variable.codes.is_empty()
                && variable.reading == Reading::Natural;
            let is_whole = (is_truth || chooser.has_levels(variable)) && std::mem::take(&mut absorbs_intercept);
            // Where false is the reference, the number itself is the indicator of true.
            factors.push(match is_truth && (is_whole || !is_implied) {
                true => chooser.truths(variable),
                false => chooser.factor(variable, is_implied && !is_whole, unpenalised)?,
            });
        }
        specs.push(TermSpec::Plain(chooser.add(factors)?));
    }
    for smooth in &formula.smooths {
        match chooser.text(&smooth.margins[0].variable) {
            Some(spec) => specs.extend(spec),
            None => specs.push(chooser.spec(smooth)?),
        }
    }

    let mut said = HashSet::new();
    notes.extend(chooser.notes.into_iter().filter(|note| said.insert(note.clone())));
    let variables = formula.variables().map(|used| used.0).chain(&formula.offsets);
    let read: HashSet<&str> = variables.flat_map(|variable| variable.value.columns()).collect();
    let columns = survey.table.iter().map(|(name, role)| (name.clone(), read.contains(name.as_str()).then_some(*role)));
    let encoding = Encoding {
        matrix_width: survey.matrix_width,
        inputs: chooser.inputs,
        missing: plan.options.missing,
        hash_bits: None,
        scored_texts: Vec::new(),
        limits: survey.ranges.iter().copied().map(limits_of).collect(),
        missing_values: plan.options.missing_values.clone(),
        recipe: Some(Recipe { columns: columns.collect(), specs }),
    };
    Ok((encoding, formula.offsets))
}

/// False for a cycle that does not vary, or that the dates do not go through often enough.
fn is_spanned(survey: &Survey, smooth: &Smooth) -> bool {
    let Some(cycle) = smooth.cycle else { return true };
    let variable = &smooth.margins[0].variable;
    let spread = |name: &str| survey.columns.iter().find(|seen| seen.columns[0] == name)?.spread.as_ref();
    let span = |dates: &Spread| dates.quantile(1.0 - STRAY_DATES) - dates.quantile(STRAY_DATES);
    variable.value.columns().filter_map(spread).any(|dates| span(dates) >= cycle.least_span())
        && spread(&variable.name).is_some_and(|own| own.distinct() > 1)
}

impl<'a> Chooser<'a> {
    fn new(survey: &'a Survey, plan: &'a Plan, formula: &'a Formula) -> Result<Self> {
        let seen = survey.columns.iter().map(|seen| (seen.columns[0].as_str(), seen)).collect();
        let used: HashSet<&String> = formula.variables().map(|(variable, _)| &variable.name).collect();
        let distinct = || {
            survey
                .columns
                .iter()
                .filter(|seen| used.contains(&seen.columns[0]))
                .filter_map(|seen| Some(seen.spread.as_ref()?.distinct()))
        };
        // Each class of a softmax has tables of its own.
        let shared = SHARED_KNOTS / survey.labels.len().saturating_sub(1).max(1).isqrt();
        let affordable =
            AUTOMATIC_KNOTS.rev().find(|&most| distinct().map(|count| count.min(most)).sum::<usize>() <= shared);
        let of_few_rows = (KNOTS_OF_FEW_ROWS / distinct().count().max(1)).min(FEWEST_SPLINE_KNOTS);
        let automatic_knots = affordable
            .unwrap_or(0)
            .min((survey.rows_with_weight() / ROWS_A_KNOT).max(of_few_rows))
            .max(*AUTOMATIC_KNOTS.start());
        let knots_of_dates =
            (DATE_FINENESS * automatic_knots).min(survey.rows_with_weight() / ROWS_A_KNOT).max(automatic_knots);
        let (references, notes, inputs, shared) = Default::default();
        let mut chooser = Self {
            seen,
            references,
            formula,
            plan,
            outputs: survey.outputs(),
            automatic_knots,
            knots_of_dates,
            notes,
            inputs,
            shared,
        };
        let plain = formula.products.iter().flatten().filter(|variable| chooser.has_levels(variable));
        let smoothed = formula.smooths.iter().flat_map(|smooth| &smooth.margins).map(|margin| &margin.variable);
        let based: Vec<&Variable> = plain.chain(smoothed).collect();
        for (name, level) in &plan.options.references {
            let is_named = |variable: &&&Variable| {
                [Some(variable.name.as_str()), variable.value.as_column()]
                    .into_iter()
                    .flatten()
                    .any(|own| find_column(&[own], name).is_ok())
            };
            if !based.iter().any(|variable| is_named(&variable)) {
                let columns = Vec::from_iter(survey.table.iter().map(|column| column.0.as_str()));
                find_column(&columns, name)
                    .map_err(|error| Error::setting("reference", format!("has a mistake: {error}")))?;
                return Err(
                    Error::data("only a category or a smooth among the terms has a reference level").in_column(name)
                );
            }
            chooser
                .references
                .extend(based.iter().filter(is_named).map(|variable| (variable.name.as_str(), level.as_str())));
        }
        Ok(chooser)
    }

    /// Adds the variable if it is text, and gives its term unless it has had one.
    fn text(&mut self, variable: &Variable) -> Option<Option<TermSpec>> {
        let counts = self.seen[variable.name.as_str()].phrases.as_ref()?;
        let columns = vec![variable.as_column()?.to_owned()];
        Some(self.inputs.iter().all(|input| input.columns != columns).then(|| {
            let text = Text::choose(counts, self.plan, self.outputs, &columns[0], &mut self.notes);
            self.inputs.push(Term::new(columns, Treatment::Text(text)));
            TermSpec::Text(self.inputs.len() - 1)
        }))
    }

    fn has_levels(&self, variable: &Variable) -> bool {
        self.seen[variable.name.as_str()].levels.is_some()
    }

    /// A category that `is_implied` by earlier terms has a reference level, if it is `unpenalised` or was given one.
    fn factor(&mut self, variable: &Variable, is_implied: bool, unpenalised: bool) -> Result<Factor> {
        let name = variable.name.as_str();
        let variable = variable.clone();
        let seen = self.seen[name];
        let mut category = match (&variable.reading, &seen.levels) {
            (_, Some(tally)) => Category::choose(tally, seen.declared, name, &mut self.notes)
                .in_order(&variable.order)
                .map_err(|error| error.in_column(name))?,
            (reading, None) => {
                let mut number = Number::choose(seen, name, &mut self.notes);
                number.codes.clone_from(&variable.codes);
                let coding = match (reading, &seen.recurrence) {
                    (_, Some(recurrence)) if recurrence.is_whole() => Coding::Polynomials(number, recurrence.clone()),
                    (_, Some(_)) => {
                        return Err(Error::data("it needs more distinct values than its degree").in_column(name));
                    }
                    (&Reading::Polynomial { degree, .. }, _) => Coding::Powers(number, degree),
                    (Reading::Spline(spline), _) => Coding::Splines(number, Pieces::new(spline)),
                    _ => Coding::Number(number),
                };
                return Ok(Factor { variable, coding });
            }
        };
        let wanted = self
            .references
            .get(name)
            .copied()
            .or(variable.reference.as_deref())
            .map(|level| category.find(level).map_err(|error| error.in_column(name)));
        category.reference =
            wanted.transpose()?.or(unpenalised.then_some(0)).filter(|_| is_implied && !self.plan.keeps_levels);
        Ok(Factor { variable, coding: Coding::Category(category) })
    }

    /// With an indicator for false too, as R codes a logical variable.
    fn truths(&self, variable: &Variable) -> Factor {
        let seen = self.seen[variable.name.as_str()];
        let mut category = Category::of_levels(vec!["FALSE".into(), "TRUE".into()], seen.missing > 0);
        if seen.missing == 0 && seen.present > 0.0 {
            category.shares = vec![1.0 - seen.sum / seen.present, seen.sum / seen.present];
        }
        Factor {
            variable: Variable { reading: Reading::Levels, ..variable.clone() },
            coding: Coding::Category(category),
        }
    }

    fn add(&mut self, factors: Vec<Factor>) -> Result<usize> {
        let base = if let [only] = &factors[..] { self.base(only)? } else { None };
        let product = Product { factors };
        if product.width() > MOST_FEATURES {
            return Err(Error::data(format!("it has more than {MOST_FEATURES} combinations of levels"))
                .in_column(product.name()));
        }
        self.inputs.push(Term { base, ..Term::of_factors(product.factors) });
        Ok(self.inputs.len() - 1)
    }

    /// The level or the value that the user gave as the reference.
    fn base(&self, Factor { variable, coding }: &Factor) -> Result<Option<String>> {
        let Some(wanted) = self.references.get(variable.name.as_str()).copied().or(variable.reference.as_deref())
        else {
            return Ok(None);
        };
        let refuse = |error: Error| error.in_column(&variable.name);
        let is_date = || self.seen[variable.name.as_str()].date;
        match coding {
            Coding::Category(category) => Ok(Some(category.levels[category.find(wanted).map_err(refuse)?].clone())),
            Coding::Position(_) => match number_or_date(wanted).filter(|value| value.is_finite()) {
                Some(value) if is_date() || wanted.trim().parse::<f64>().is_ok() => Ok(Some(value.to_string())),
                _ => {
                    let kind = if is_date() { "a date such as 2021-01-31" } else { "a number" };
                    Err(refuse(Error::data(format!("its reference must be {kind}, not '{wanted}'"))))
                }
            },
            _ => Ok(None),
        }
    }

    fn spec(&mut self, smooth: &'a Smooth) -> Result<TermSpec> {
        let name = smooth.name.clone();
        if smooth.margins.iter().all(|margin| margin.spline == Spline::Shrunk) {
            let variables = smooth.margins.iter().map(|margin| &margin.variable).chain(&smooth.by);
            let factors: Vec<Factor> =
                variables.map(|variable| self.factor(variable, false, false)).collect::<Result<_>>()?;
            if !factors.iter().any(|factor| matches!(factor.coding, Coding::Category(_))) {
                let problem = format!(
                    "has {name} with bs=\"re\", which needs a category: for codes, write factor({})",
                    factors[0].variable.name
                );
                return Err(Error::setting("formula", problem));
            }
            if factors.len() > 1 {
                return Ok(TermSpec::Shrunk { name, input: self.add(factors)?, sp: smooth.sp });
            }
        }
        let (mut sides, mut by): (Vec<&Margin>, _) = (smooth.margins.iter().collect(), smooth.by.as_ref());
        if smooth.is_of_levels {
            sides.sort_by_key(|margin| self.has_levels(&margin.variable));
            by = sides.pop().map(|margin| &margin.variable).filter(|variable| self.has_levels(variable));
            if by.is_none() || self.has_levels(&sides[0].variable) {
                let problem = format!(
                    "has {name} with bs=\"fs\", which needs a number and a category: for codes, write factor(g)"
                );
                return Err(Error::setting("formula", problem));
            }
        }
        let mut margins = Vec::new();
        for margin in sides {
            margins.push((self.shared_input(&margin.variable, Some(margin.spline))?, margin.spline));
        }
        let by = by.map(|variable| self.shared_input(variable, None)).transpose()?;
        Ok(TermSpec::Smooth {
            name,
            margins,
            by,
            holds_margins: smooth.holds_margins,
            is_optional: smooth.cycle.is_some(),
            is_of_levels: smooth.is_of_levels,
            sp: smooth.sp,
        })
    }

    /// The position of a number that has a spline, else the number itself or all the levels of a category.
    fn shared_input(&mut self, variable: &'a Variable, spline: Option<Spline>) -> Result<usize> {
        let spline = spline.filter(|_| !self.has_levels(variable));
        let usage = match spline {
            Some(Spline::Cyclic { period, .. }) => format!("{period:?}"),
            other => other.is_some().to_string(),
        };
        let key = (variable.name.as_str(), usage);
        if let Some(&input) = self.shared.get(&key) {
            return Ok(input);
        }
        let factor = match spline {
            Some(spline) => {
                Factor { variable: variable.clone(), coding: Coding::Position(self.position(variable, spline)?) }
            }
            None => self.factor(variable, false, false)?,
        };
        let input = self.add(vec![factor])?;
        self.shared.insert(key, input);
        Ok(input)
    }

    fn position(&mut self, variable: &Variable, spline: Spline) -> Result<Position> {
        let seen = self.seen[variable.name.as_str()];
        let spread = seen.spread.as_ref().expect("the survey has the spread of every number in a smooth");
        let knots_for = |(_, spline)| match spline {
            Some(Spline::Cubic { size } | Spline::Cyclic { size, .. }) => {
                FEWEST_SPLINE_KNOTS.max(KNOTS_A_FUNCTION * size)
            }
            _ if seen.date => self.knots_of_dates,
            _ => self.automatic_knots,
        };
        let uses = self.formula.variables().filter(|(other, spline)| other.name == variable.name && spline.is_some());
        let count = uses.map(knots_for).max().unwrap_or(self.automatic_knots);
        let (low, high) = spread.range();
        let (knots, cyclic) = match spline {
            Spline::Cyclic { period, .. } => {
                let (first, period) = period.map_or((low, high - low), |period| (0.0, period));
                ((0..=count).map(|knot| first + period * (knot as f64 / count as f64)).collect(), true)
            }
            _ => {
                let mut knots = spread.knots(count);
                // Time goes on, so it has a knot beyond the data, at which a smooth takes the level that it forecasts.
                let is_time = seen.date || (spline == Spline::Automatic && spread.is_counter());
                let next = high + (high - low) / knots.len() as f64;
                knots.extend((is_time && knots.len() > 2 && next > high && next.is_finite()).then_some(next));
                (knots, false)
            }
        };
        if seen.missing > 0 {
            self.notes
                .push(format!("column '{}': {} missing cells get an effect of their own", variable.name, seen.missing));
        }
        let position = Position {
            has_every_value: spread.distinct() <= count && !cyclic,
            knots,
            cyclic,
            codes: variable.codes.clone(),
            fill: (seen.missing == 0).then(|| spread.quantile(0.5)),
        };
        position
            .is_sound()
            .then_some(position)
            .ok_or_else(|| Error::data("it has no range to cycle over").in_column(&variable.name))
    }
}
