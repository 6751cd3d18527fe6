//! What a formula says of the target: all that stands before its `~`, and any `strata()`. No table is needed to read
//! it.

use serde::{Deserialize, Serialize};

use super::call::bind;
use super::syntax::{Form, Node, Parsed, parse};
use super::{Reading, Scope, Statistics, Variable};
use crate::{Label, Loss, Result};

/// The part of a formula that is not its terms.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// The first column before the `~`. A data set has it as its target, and any others in its table.
    pub column: Option<String>,
    /// Those others, and the columns of the strata.
    pub others: Vec<String>,
    /// What is predicted, unless it is that column as it is. For `cbind` it is the successes, and for `Surv` the time.
    pub(crate) derived: Option<Variable>,
    pub(crate) failures: Option<Variable>,
    pub(crate) event: Option<Variable>,
    pub(crate) strata: Vec<Variable>,
    /// The only loss that it could be meant for, and the function that says so.
    #[serde(skip)]
    pub(crate) needs: Option<(Loss, &'static str)>,
    /// The classes, lowest first, if `cut` makes them.
    #[serde(skip)]
    pub(crate) order: Vec<Label>,
}

impl Outcome {
    /// With no statistics of the rows, which only its arithmetic needs.
    pub fn of(text: &str) -> Result<Self> {
        Self::read(text, &Statistics::default())
    }

    pub(crate) fn read(text: &str, statistics: &Statistics<'_>) -> Result<Self> {
        let read = |(left, right): (Option<Node>, Node)| Self::of_sides(left.as_ref(), &right, statistics);
        parse(text).and_then(read).map_err(|mistake| mistake.shown_in(text))
    }

    /// Whether the target is computed from its column.
    pub fn is_derived(&self) -> bool {
        self.derived.is_some()
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.derived.iter().chain(&self.failures).chain(&self.event).chain(&self.strata)
    }

    /// The loss that it calls for, if it is more than a column.
    pub fn implied_loss(&self) -> Option<Loss> {
        let of_derived = |variable: &Variable| {
            let is_number = variable.reading == Reading::Natural && !variable.value.is_comparison();
            if is_number { Loss::Squared } else { Loss::CrossEntropy }
        };
        self.needs.map(|needs| needs.0).or(self.derived.as_ref().map(of_derived))
    }

    fn of_sides(left: Option<&Node>, right: &Node, statistics: &Statistics<'_>) -> Parsed<Self> {
        let strata = calls_of_strata(right);
        if let Some(stray) = stray_strata(right, &strata) {
            return stray.mistake("strata() must be a term of its own, added with +");
        }
        let mut names = Vec::new();
        left.into_iter().chain(strata.iter().copied()).for_each(|node| add_names(node, &mut names));
        let scope = Scope { columns: &names, sides: &[], target: None, has_smooths: false, statistics };
        let mut outcome = Self::default();
        for call in strata {
            outcome.needs = Some((Loss::Cox, "strata"));
            for node in call.children() {
                outcome.strata.push(scope.variable(node)?);
            }
        }
        let target = match left.map(|left| (left, left.function())) {
            Some((call, Some("cbind"))) => {
                let [successes, failures] = bind(call, ["successes", "failures"], 2)?;
                outcome.needs = Some((Loss::Binomial, "cbind"));
                outcome.failures = Some(scope.variable(failures.unwrap_or(call))?);
                successes
            }
            Some((call, Some("Surv"))) if call.children().len() > 2 => {
                return call.mistake("Surv takes a time and an event: rows that enter late are not supported");
            }
            Some((call, Some("Surv"))) => {
                let [time, event] = bind(call, ["time", "event"], 1)?;
                outcome.needs = Some((Loss::Cox, "Surv"));
                outcome.event = event.map(|event| scope.variable(event)).transpose()?;
                time
            }
            _ => left,
        };
        if let Some(node) = target {
            let variable = scope.variable(node)?;
            if matches!(variable.reading, Reading::Polynomial { .. } | Reading::Spline(_)) {
                return node.mistake("this has several columns, and a formula predicts one");
            }
            if let (Some("cut"), Reading::Bands(bands)) = (node.function(), &variable.reading) {
                outcome.order = bands.levels().into_iter().map(Label::Text).collect();
            }
            outcome.column = variable.value.columns().next().map(Into::into);
            outcome.derived = variable.as_column().is_none().then_some(variable);
        }
        outcome.others = names.iter().filter(|&name| Some(name) != outcome.column.as_ref()).cloned().collect();
        Ok(outcome)
    }
}

/// Those that are terms of a sum.
fn calls_of_strata(node: &Node) -> Vec<&Node> {
    match &node.form {
        Form::Call(..) => Vec::from_iter((node.function() == Some("strata")).then_some(node)),
        Form::Brackets(inner) => calls_of_strata(inner),
        Form::Chain(first, rest) => {
            let added = rest.iter().filter(|link| link.0 == "+").map(|link| &link.1);
            [&**first].into_iter().chain(added).flat_map(calls_of_strata).collect()
        }
        _ => Vec::new(),
    }
}

/// Each name that is no constant, once.
fn add_names(node: &Node, names: &mut Vec<String>) {
    match &node.form {
        Form::Name(name) if !names.contains(name) => names.push(name.clone()),
        _ => {
            let others = node.children().into_iter().filter(|child| child.constant().is_none());
            others.for_each(|child| add_names(child, names));
        }
    }
}

fn stray_strata<'n>(node: &'n Node, terms: &[&Node]) -> Option<&'n Node> {
    match node.function() {
        Some("strata") => terms.iter().all(|term| !std::ptr::eq(*term, node)).then_some(node),
        _ => node.children().into_iter().find_map(|child| stray_strata(child, terms)),
    }
}
