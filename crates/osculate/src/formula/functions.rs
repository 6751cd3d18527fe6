//! What the functions of a formula mean: from a node of the tree to a variable.

use std::collections::{BTreeSet, HashSet};

use super::call::{bind, truth};
use super::syntax::{Form, Node, Parsed};
use super::{Arithmetic, Bands, Operation, Reading, RegressionSpline, Scope, Statistic, Variable};

const MOST_DEGREE: usize = 20;
const MOST_BANDS: usize = 10_000;
const MOST_SPLINES: usize = 300;

impl Scope<'_> {
    pub(super) fn variable(&self, node: &Node) -> Parsed<Variable> {
        let of = |value: Option<&Node>| self.arithmetic(value.unwrap_or(node));
        let (value, reading) = match node.function() {
            Some("factor" | "as.factor" | "ordered") => return self.levels(node),
            Some("C" | "relevel") => return self.with_reference(node),
            Some("poly") => {
                let [value, degree, raw] = bind(node, ["x", "degree", "raw"], 1)?;
                let degree = degree.map_or(Ok(1), |degree| degree.whole(1, MOST_DEGREE))?;
                (of(value)?, Reading::Polynomial { degree, raw: truth(raw, false)? })
            }
            Some("cut") => self.bands(node)?,
            Some("ns" | "bs") => self.regression_spline(node)?,
            Some("ifelse" | "where") if !words(node)?.is_empty() => self.choice_of_words(node)?,
            _ => (of(Some(node))?, Reading::Natural),
        };
        let name = value.as_column().filter(|_| node.function().is_none()).map_or_else(|| node.to_string(), Into::into);
        Ok(Variable::new(name, value, reading))
    }

    /// R's `factor(g)`, or `ordered(g, levels=c("low", "high"))`. Its name leaves the levels out.
    fn levels(&self, call: &Node) -> Parsed<Variable> {
        let [value, levels] = bind(call, ["x", "levels"], 1)?;
        let value = value.unwrap_or(call);
        let order = levels.map(Node::words).transpose()?.unwrap_or_default();
        let name = if levels.is_some() {
            format!("{}({value})", call.function().unwrap_or_default())
        } else {
            call.to_string()
        };
        Ok(Variable { order, ..Variable::new(name, self.arithmetic(value)?, Reading::Levels) })
    }

    /// R's `relevel(g, ref="b")`, or patsy's `C(g, Treatment("b"))`.
    fn with_reference(&self, call: &Node) -> Parsed<Variable> {
        let [value, level] = match call.function() {
            Some("relevel") => bind(call, ["x", "ref"], 2)?,
            _ => match bind(call, ["x", "contrast"], 1)? {
                [value, Some(coding)] if coding.function() == Some("Treatment") => {
                    [value, bind(coding, ["reference"], 0)?[0]]
                }
                [_, Some(coding)] if coding.to_string() != "Treatment" => {
                    return coding.mistake("the only contrast is Treatment, as in C(g, Treatment(\"b\"))");
                }
                [value, _] => [value, None],
            },
        };
        let variable = self.variable(value.unwrap_or(call))?.into_levels();
        if !matches!(variable.reading, Reading::Levels | Reading::Bands(_)) {
            return call.mistake("this has no levels");
        }
        Ok(Variable { name: call.to_string(), reference: level.map(Node::level).transpose()?, ..variable })
    }

    fn bands(&self, call: &Node) -> Parsed<(Arithmetic, Reading)> {
        let [value, given, labels, closed, right] =
            bind(call, ["x", "breaks", "labels", "include.lowest", "right"], 2)?;
        let (value, given) = (self.arithmetic(value.unwrap_or(call))?, given.unwrap_or(call));
        let right = truth(right, true)?;
        let mut breaks: Vec<f64> = given.numbers()?.iter().map(|edge| edge.clamp(f64::MIN, f64::MAX)).collect();
        breaks.sort_by(f64::total_cmp);
        let mut bands = if breaks.len() == 1 {
            let [low, high] =
                [0.0, 1.0].map(|end| self.statistics.of(&call.to_string(), &value, Statistic::Quantile(end)));
            Bands::even(low, high, given.list()[0].whole(2, MOST_BANDS)?, right)
        } else if breaks.is_empty() || breaks.windows(2).any(|pair| pair[0] == pair[1]) {
            return given.mistake("there must be two or more breaks, all different");
        } else {
            Bands { breaks, right, closed: truth(closed, false)?, labels: Vec::new() }
        };
        if let Some(labels) = labels {
            let count = bands.breaks.len() - 1;
            bands.labels = labels.words()?;
            if bands.labels.len() != count || HashSet::<&String>::from_iter(&bands.labels).len() != count {
                return labels.mistake(format!("there must be a different label for each of the {count} bands"));
            }
        }
        Ok((value, Reading::Bands(bands)))
    }

    /// An `ifelse` whose outcomes are words is the number of each word, cut into a band for each.
    fn choice_of_words(&self, call: &Node) -> Parsed<(Arithmetic, Reading)> {
        let labels = Vec::from_iter(words(call)?);
        let mut steps = Vec::new();
        self.compile_choice(call, &labels, &mut steps)?;
        let value = Arithmetic(steps);
        if !value.is_sound() {
            return call.mistake("this reads no column");
        }
        let breaks = (0..=labels.len()).map(|word| word as f64).collect();
        Ok((value, Reading::Bands(Bands { breaks, right: false, closed: false, labels })))
    }

    fn compile_choice(&self, node: &Node, labels: &[String], steps: &mut Vec<Operation>) -> Parsed<()> {
        if !matches!(node.function(), Some("ifelse" | "where")) {
            let word = node.text()?;
            steps.push(Operation::Constant(labels.partition_point(|label| label.as_str() < word) as f64));
            return Ok(());
        }
        let [test, yes, no] = bind(node, ["test", "yes", "no"], 3)?.map(|part| part.unwrap_or(node));
        self.compile(test, steps)?;
        [yes, no].into_iter().try_for_each(|outcome| self.compile_choice(outcome, labels, steps))?;
        steps.push(Operation::Select);
        Ok(())
    }

    fn regression_spline(&self, call: &Node) -> Parsed<(Arithmetic, Reading)> {
        let is_natural = call.function() == Some("ns");
        let [value, df, knots, degree, intercept, boundary] = if is_natural {
            let [value, df, knots, intercept, boundary] =
                bind(call, ["x", "df", "knots", "intercept", "Boundary.knots"], 1)?;
            [value, df, knots, None, intercept, boundary]
        } else {
            bind(call, ["x", "df", "knots", "degree", "intercept", "Boundary.knots"], 1)?
        };
        let value = self.arithmetic(value.unwrap_or(call))?;
        let degree = degree.map_or(Ok(3), |degree| degree.whole(1, MOST_DEGREE))?;
        let has_intercept = truth(intercept, false)?;
        let quantile = |share: f64| self.statistics.of(&call.to_string(), &value, Statistic::Quantile(share));
        let least = usize::from(has_intercept) + if is_natural { 1 } else { degree };
        let (low, high) = match boundary.map(Node::numbers).transpose()?.as_deref() {
            None => (quantile(0.0), quantile(1.0)),
            Some(&[low, high]) if knots.is_some() || df.is_none() => (low, high),
            Some(_) => return call.mistake("Boundary.knots has two numbers, and goes with knots and not with df"),
        };
        let inner = match (knots, df) {
            (Some(knots), _) => knots.numbers()?,
            (None, Some(df)) => {
                let spans = df.whole(least, MOST_SPLINES)? - least + 1;
                moved_inside((1..spans).map(|knot| quantile(knot as f64 / spans as f64)).collect(), low, high)
            }
            (None, None) => Vec::new(),
        };
        if low >= high || inner.iter().any(|&knot| knot <= low || knot >= high) || inner.len() > MOST_SPLINES {
            return call.mistake(format!("the knots must lie between the boundary knots, which are {low} and {high}"));
        }
        let mut knots = [&[low], &inner[..], &[high]].concat();
        knots.sort_by(f64::total_cmp);
        Ok((value, Reading::Spline(RegressionSpline { knots, degree, is_natural, has_intercept })))
    }
}

/// The outcomes of an `ifelse`, and of those inside it, that are text.
fn words(node: &Node) -> Parsed<BTreeSet<String>> {
    match (&node.form, node.function()) {
        (Form::Text(word), _) => Ok([word.clone()].into()),
        (_, Some("ifelse" | "where")) => {
            let [_, yes, no] = bind(node, ["test", "yes", "no"], 3)?.map(|part| part.unwrap_or(node));
            Ok(&words(yes)? | &words(no)?)
        }
        _ => Ok(BTreeSet::new()),
    }
}

/// Where many values tie at a boundary, quantiles fall on it. R moves those an eighth of the way to the next knot.
fn moved_inside(knots: Vec<f64>, low: f64, high: f64) -> Vec<f64> {
    let after = knots.iter().copied().find(|&knot| knot > low).unwrap_or(high);
    let before = knots.iter().copied().rfind(|&knot| knot < high).unwrap_or(low);
    let inside = |knot: f64| match knot {
        _ if knot == low => low + (after - low) / 8.0,
        _ if knot == high => high - (high - before) / 8.0,
        _ => knot,
    };
    knots.into_iter().map(inside).collect()
}
