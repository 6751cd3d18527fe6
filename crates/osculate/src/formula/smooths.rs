//! The terms that only an additive model has: mgcv's smooths, and lme4's shrunk levels.

use super::call::{keywords, truth};
use super::syntax::{Node, Parsed};
use super::{Margin, Scope, Smooth, Spline, Variable};

/// The most basis functions of a smooth of one variable, and along each side of one of two.
const MOST_CURVE: usize = 300;
const MOST_SIDE: usize = 24;
/// What a smooth gets if the formula does not say.
const DEFAULT_CURVE: usize = 20;
const DEFAULT_SIDE: usize = 8;
const DEFAULT_CURVE_OF_LEVEL: usize = 10;
impl Scope<'_> {
    /// `s`, `ti` or `te`.
    pub(super) fn smooth(&self, call: &Node) -> Parsed<Smooth> {
        let function = call.function().unwrap_or_default();
        if !self.has_smooths {
            return call.mistake(format!("{function}() needs an additive model"));
        }
        let (nodes, [size, basis, by, period, sp, fx]) = keywords(call, ["k", "bs", "by", "period", "sp", "fx"])?;
        let count = nodes.len();
        if !(1..=2).contains(&count) {
            return call.mistake("a smooth takes one or two variables");
        }
        let is_of_levels = basis.is_some_and(|basis| basis.text().is_ok_and(|name| name == "fs"));
        if is_of_levels && (count != 2 || by.is_some()) {
            return call.mistake("bs=\"fs\" takes a number and a category, and no by=");
        }
        let mut margins = Vec::new();
        for (side, node) in nodes.iter().enumerate() {
            let [size, basis, period] = [size, basis, period].map(|given| of_side(given, side, count));
            let size = match size? {
                None if is_of_levels => DEFAULT_CURVE_OF_LEVEL,
                None => {
                    if count == 1 {
                        DEFAULT_CURVE
                    } else {
                        DEFAULT_SIDE
                    }
                }
                Some(size) if count == 1 || is_of_levels => size.whole(3, MOST_CURVE)?,
                // mgcv counts the functions of the whole surface for s(), and those of a side for ti() and te().
                Some(size) if function == "s" => (size.whole(4, MOST_SIDE.pow(2))? - 1).isqrt() + 1,
                Some(size) => size.whole(3, MOST_SIDE)?,
            };
            margins.push(Margin { variable: self.unsmoothed(node)?, spline: spline(basis?, period?, size.max(3))? });
        }
        if let Some(period) =
            period.filter(|_| !margins.iter().any(|margin| matches!(margin.spline, Spline::Cyclic { .. })))
        {
            return period.mistake("a period needs bs=\"cc\"");
        }
        if count == 2 && margins[0].variable == margins[1].variable {
            return call.mistake("the two variables are the same");
        }
        let by = by.map(|node| self.unsmoothed(node)).transpose()?;
        let inside: Vec<&str> = margins.iter().map(|margin| margin.variable.name.as_str()).collect();
        let name = format!(
            "{function}({}){}",
            inside.join(", "),
            by.as_ref().map_or(String::new(), |by| format!(":{}", by.name))
        );
        Ok(Smooth {
            name,
            margins,
            by,
            cycle: None,
            holds_margins: function != "ti",
            is_of_levels,
            sp: given_penalty(sp, fx)?,
        })
    }

    fn unsmoothed(&self, node: &Node) -> Parsed<Variable> {
        match node.function() {
            Some(name @ ("poly" | "ns" | "bs")) => node.mistake(format!("{name}() cannot stand inside a smooth")),
            _ => self.variable(node),
        }
    }

    /// One term of `(1 + x | g)`: the shrunk levels of some `groups`, times any `slope`.
    pub(super) fn shrunk(&self, bar: &Node, slope: Option<&Variable>, groups: Vec<Variable>) -> Parsed<Smooth> {
        if !self.has_smooths {
            return bar.mistake("a shrunk effect of each level needs an additive model");
        }
        let names: Vec<&str> = groups.iter().map(|group| group.name.as_str()).collect();
        let name = format!("({} | {})", slope.map_or("1", |slope| &slope.name), names.join(":"));
        let margins = groups.into_iter().map(|group| Margin { variable: group.into_levels(), spline: Spline::Shrunk });
        Ok(Smooth { name, margins: margins.collect(), by: slope.cloned(), holds_margins: true, ..Smooth::default() })
    }
}

/// See `Smooth::sp`.
fn given_penalty(sp: Option<&Node>, fx: Option<&Node>) -> Parsed<Option<f64>> {
    match sp.map(Node::number).transpose()? {
        _ if truth(fx, false)? => Ok(Some(0.0)),
        Some(sp) if sp.is_finite() && sp >= 0.0 => Ok(Some(sp)),
        // As in mgcv, a negative one is to be chosen.
        Some(sp) if sp < 0.0 => Ok(None),
        _ => sp.map_or(Ok(None), |sp| sp.mistake("a finite number should come here")),
    }
}

/// What an argument says of one side of a smooth: it is one value for all, or a list with one for each.
fn of_side(given: Option<&Node>, side: usize, sides: usize) -> Parsed<Option<&Node>> {
    let Some(given) = given else { return Ok(None) };
    match given.list()[..] {
        [only] => Ok(Some(only)),
        ref each if each.len() == sides => Ok(Some(each[side])),
        _ => given.mistake("give one value, or one for each variable"),
    }
}

fn spline(basis: Option<&Node>, period: Option<&Node>, size: usize) -> Parsed<Spline> {
    let Some(basis) = basis else { return Ok(Spline::Cubic { size }) };
    let length = |node: &Node| match node.number()? {
        length if length > 0.0 && length.is_finite() => Ok(length),
        _ => node.mistake("a period is a number above 0"),
    };
    match basis.text()? {
        "tp" | "ts" | "cr" | "cs" | "ps" | "bs" | "fs" => Ok(Spline::Cubic { size }),
        "cc" | "cp" => Ok(Spline::Cyclic { size, period: period.map(length).transpose()? }),
        "re" => Ok(Spline::Shrunk),
        other => {
            basis.mistake(format!("there is no basis '{other}': use \"tp\", \"cr\", \"ps\", \"cc\", \"fs\" or \"re\""))
        }
    }
}
