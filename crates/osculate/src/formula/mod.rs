//! Formulas in the manner of R and mgcv. One is read against the columns of a table, and is never run as code.

mod arithmetic;
mod calendar;
mod call;
mod compile;
mod display;
mod expand;
mod functions;
mod outcome;
mod smooths;
mod special;
mod statistics;
mod syntax;
mod variable;

pub(crate) use arithmetic::{Arithmetic, Function, Lookup, Operation, Operator};
pub(crate) use calendar::Cycle;
pub use outcome::Outcome;
pub(crate) use special::{SpecialCodes, code_of};
pub(crate) use statistics::{Statistic, Statistics, Wanted};
use syntax::parse;
pub(crate) use variable::{Bands, Reading, RegressionSpline, Variable};

use crate::{Error, Options, Result};

/// The terms of a formula, with those of fewer variables first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Formula {
    /// Plain terms, each a product of variables.
    pub products: Vec<Vec<Variable>>,
    pub smooths: Vec<Smooth>,
    pub offsets: Vec<Variable>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Smooth {
    pub name: String,
    pub margins: Vec<Margin>,
    /// What it is multiplied by: a number, or the indicator of each level.
    pub by: Option<Variable>,
    /// Whether a surface holds the effect of each variable alone too.
    pub holds_margins: bool,
    /// If nobody asked for it, and it is there as a cycle of some date.
    pub cycle: Option<Cycle>,
    /// Whether it is a curve for each level of one of its variables, all shrunk alike.
    pub is_of_levels: bool,
    /// The multiplier of its penalty, unless that is to be chosen.
    pub sp: Option<f64>,
}

impl Smooth {
    fn automatic(variable: Variable) -> Self {
        let name = variable.name.clone();
        Self {
            name,
            margins: vec![Margin { variable, spline: Spline::Automatic }],
            holds_margins: true,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Margin {
    pub variable: Variable,
    pub spline: Spline,
}

/// The functions of one variable that a smooth draws on. A category gets shrunk levels whatever this says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Spline {
    /// Curves, steps and spikes, among which the data chooses.
    Automatic,
    Cubic {
        size: usize,
    },
    /// With no period, the ends of the data meet.
    Cyclic {
        size: usize,
        period: Option<f64>,
    },
    /// A shrunk coefficient for each level, or one for a number.
    Shrunk,
}

/// What the names in a formula may refer to.
pub(crate) struct Scope<'a> {
    pub columns: &'a [String],
    /// The positions of weights, offsets, exposures and identifiers, which `.` leaves out.
    pub sides: &'a [usize],
    pub target: Option<&'a str>,
    pub has_smooths: bool,
    pub statistics: &'a Statistics<'a>,
}

impl Scope<'_> {
    fn features(&self) -> impl Iterator<Item = &String> {
        let is_feature = |(at, name): &(usize, &String)| !self.sides.contains(at) && Some(name.as_str()) != self.target;
        self.columns.iter().enumerate().filter(is_feature).map(|column| column.1)
    }
}

impl Formula {
    pub fn read(text: &str, scope: &Scope<'_>) -> Result<Self> {
        let Outcome { column, others, .. } = Outcome::of(text)?;
        let position = |name: &String| crate::data::find_column(scope.columns, name).ok();
        let own = column.as_ref().map(|name| position(name).map_or(name, |at| &scope.columns[at]).as_str());
        let sides: Vec<usize> = scope.sides.iter().copied().chain(others.iter().filter_map(position)).collect();
        let scope = Scope { target: own.or(scope.target), sides: &sides, ..*scope };
        parse(text).and_then(|(_, right)| expand::expand(&right, &scope)).map_err(|mistake| mistake.shown_in(text))
    }

    /// A smooth for every feature.
    pub fn automatic(scope: &Scope<'_>) -> Self {
        Self {
            smooths: scope.features().map(|name| Smooth::automatic(Variable::of_column(name))).collect(),
            ..Self::default()
        }
    }

    /// A smooth for each variable of its plain terms, for a model that finds their curves and interactions itself.
    pub fn smooths_of_variables(self) -> Self {
        let mut smooths: Vec<Smooth> = Vec::new();
        for mut variable in self.products.into_iter().flatten() {
            if let Reading::Polynomial { .. } | Reading::Spline(_) = variable.reading {
                variable.reading = Reading::Natural;
            }
            let is_same = |known: &Variable| known.value == variable.value && known.reading == variable.reading;
            if !smooths.iter().any(|smooth| is_same(&smooth.margins[0].variable)) {
                smooths.push(Smooth::automatic(variable));
            }
        }
        Self { products: Vec::new(), smooths, offsets: self.offsets }
    }

    /// With a smooth of each cycle after that of each of these columns of dates.
    pub fn with_cycles(mut self, dates: &[&str]) -> Self {
        for smooth in std::mem::take(&mut self.smooths) {
            let date = dates.iter().find(|&&name| smooth.margins[0].variable.as_column() == Some(name));
            self.smooths.push(smooth);
            for (date, cycle) in date.into_iter().flat_map(|date| Cycle::ALL.map(|cycle| (date, cycle))) {
                let variable = cycle.of_column(date);
                if self.variables().all(|(other, _)| other.value != variable.value) {
                    self.smooths.push(Smooth { cycle: Some(cycle), ..Smooth::automatic(variable) });
                }
            }
        }
        self
    }

    /// Whether a column is only ever a whole term by itself, as text must be.
    pub fn reads_alone(&self, column: &str) -> bool {
        let plain =
            self.products.iter().filter(|product| matches!(&product[..], [only] if only.as_column() == Some(column)));
        let smooths = self.smooths.iter().filter(|smooth| match (&smooth.margins[..], &smooth.by) {
            ([only], None) => only.variable.as_column() == Some(column) && only.spline != Spline::Shrunk,
            _ => false,
        });
        let uses = self.variables().filter(|(variable, _)| variable.value.columns().any(|name| name == column));
        plain.count() + smooths.count() == uses.count()
    }

    /// Each variable, as often as it is used, with the spline that it gets there.
    pub fn variables(&self) -> impl Iterator<Item = (&Variable, Option<Spline>)> {
        let margins = self.smooths.iter().flat_map(|smooth| &smooth.margins);
        let others = self.products.iter().flatten().chain(self.smooths.iter().flat_map(|smooth| &smooth.by));
        margins.map(|margin| (&margin.variable, Some(margin.spline))).chain(others.map(|variable| (variable, None)))
    }
}

/// The columns that a formula reads as levels alone, or not at all. All of them if it has a mistake, which a fit
/// reports.
pub fn formula_levels(text: &str, columns: &[String]) -> Vec<String> {
    let scope = Scope { columns, sides: &[], target: None, has_smooths: true, statistics: &Statistics::default() };
    let formula = Formula::read(text, &scope).unwrap_or_default();
    let outcome = Outcome::of(text).unwrap_or_default();
    let takes_levels = |(variable, spline): &(&Variable, Option<Spline>)| {
        variable.value.as_column().is_some() && (variable.reading == Reading::Levels || *spline == Some(Spline::Shrunk))
    };
    let values = formula
        .variables()
        .filter(|used| !takes_levels(used))
        .map(|used| used.0)
        .chain(&formula.offsets)
        .chain(&outcome.derived)
        .chain(&outcome.failures)
        .chain(&outcome.event)
        .chain(outcome.strata.iter().filter(|variable| variable.as_column().is_none()));
    let steps: Vec<&Operation> = values.flat_map(|variable| &variable.value.0).collect();
    let is_value =
        |name: &String| [Operation::Column, Operation::Absent].iter().any(|read| steps.contains(&&read(name.clone())));
    columns.iter().filter(|name| !is_value(name)).cloned().collect()
}

impl Options {
    /// With what a formula says of the target and the intercept.
    pub(crate) fn under(&self, formula: Option<&str>) -> Result<Self> {
        let Some(text) = formula else { return Ok(self.clone()) };

        let named = Outcome::of(text)?.column;
        let (_, right) = parse(text).map_err(|mistake| mistake.shown_in(text))?;
        if let Some((named, target)) = named.as_ref().zip(self.target_column.as_ref())
            && crate::data::find_column(&[target], named).is_err()
        {
            return Err(Error::setting("formula", format!("predicts '{named}', but the target is '{target}'")));
        }
        let fit_intercept = self.fit_intercept && expand::intercept(&right) != Some(false);
        Ok(Self { fit_intercept, target_column: self.target_column.clone().or(named), ..self.clone() })
    }
}
