//! What the functions of a formula mean: from a node of the tree to a variable or a smooth.

use std::f64::consts::{LN_2, LN_10};

use super::call::{bind, keywords, truth};
use super::syntax::{Form, Node, Parsed};
use super::{
    Arithmetic, Bands, Cycle, Function, Margin, Operation, Operator, Reading, Scope, Smooth, Spline, Variable,
};
use crate::data::{find_column, suggestion};

const MOST_DEGREE: usize = 20;
const MOST_BANDS: usize = 10_000;
/// The most basis functions of a smooth of one variable, and along each side of one of two.
const MOST_CURVE: usize = 300;
const MOST_SIDE: usize = 24;
/// What a smooth gets if the formula does not say.
const DEFAULT_CURVE: usize = 20;
const DEFAULT_SIDE: usize = 8;
const NUMERIC: [&str; 12] =
    ["I", "log", "log1p", "log2", "log10", "exp", "sqrt", "abs", "floor", "clip", "pmin", "pmax"];
const WHOLE_TERMS: [&str; 9] = ["factor", "C", "as.factor", "cut", "poly", "offset", "s", "ti", "te"];

impl Scope<'_> {
    /// The table's own spelling of a name.
    fn column(&self, node: &Node, name: &str) -> Parsed<String> {
        if self.target.is_some_and(|target| target == name) {
            return node.mistake(format!("'{name}' is the target, and cannot help to predict itself"));
        }
        let found = find_column(self.columns, name).or_else(|error| node.mistake(error.to_string()))?;
        Ok(self.columns[found].clone())
    }

    pub(super) fn arithmetic(&self, node: &Node) -> Parsed<Arithmetic> {
        let mut steps = Vec::new();
        self.compile(node, &mut steps)?;
        let arithmetic = Arithmetic(steps);
        if arithmetic.is_sound() { Ok(arithmetic) } else { node.mistake("this reads no column") }
    }

    fn compile(&self, node: &Node, steps: &mut Vec<Operation>) -> Parsed<()> {
        match &node.form {
            Form::Number(number) if number.is_finite() => steps.push(Operation::Constant(*number)),
            Form::Name(word) if ["TRUE", "FALSE"].contains(&word.as_str()) && !self.columns.contains(word) => {
                steps.push(Operation::Constant((word == "TRUE").into()))
            }
            Form::Name(name) => steps.push(Operation::Column(self.column(node, name)?)),
            Form::Brackets(inner) => self.compile(inner, steps)?,
            Form::Negative(inner) => {
                self.compile(inner, steps)?;
                steps.push(Operation::Apply(Function::Negate));
            }
            Form::Power(base, exponent) => {
                self.compile(base, steps)?;
                self.combine(Operator::Power, exponent, steps)?;
            }
            Form::Chain(first, rest) => match (&first.form, &rest[..]) {
                (Form::Name(name), [(symbol @ ("==" | "!="), Node { form: Form::Text(level), .. })]) => {
                    steps.push(Operation::Is(self.column(first, name)?, level.clone()));
                    steps.extend([Operation::Constant((*symbol == "==").into()), Operation::Combine(Operator::Equal)]);
                }
                (_, [("&" | "|", _), ..]) => {
                    let is_true = [Operation::Constant(0.0), Operation::Combine(Operator::Unequal)];
                    self.compile(first, steps)?;
                    for (symbol, next) in rest {
                        // Any number but 0 is true.
                        steps.push(Operation::Apply(Function::Abs));
                        self.compile(next, steps)?;
                        steps.extend([Operation::Apply(Function::Abs), Operation::Combine(operator(symbol, node)?)]);
                    }
                    steps.extend(is_true);
                }
                (_, [("<" | "<=" | ">" | ">=" | "==" | "!=", _), _, ..]) => {
                    return node.mistake("comparisons cannot be chained: join them with &, as in 18 < age & age < 65");
                }
                _ => {
                    self.compile(first, steps)?;
                    for (symbol, next) in rest {
                        self.combine(operator(symbol, node)?, next, steps)?;
                    }
                }
            },
            Form::Call(..) => self.compile_call(node, steps)?,
            _ => return node.mistake("a column or a finite number should come here"),
        }
        Ok(())
    }

    fn combine(&self, operator: Operator, right: &Node, steps: &mut Vec<Operation>) -> Parsed<()> {
        self.compile(right, steps)?;
        steps.push(Operation::Combine(operator));
        Ok(())
    }

    fn compile_call(&self, call: &Node, steps: &mut Vec<Operation>) -> Parsed<()> {
        let name = call.function().unwrap_or_default();
        let bounded = |value: Option<&Node>, bounds: &[(Operator, Option<&Node>)], steps: &mut Vec<Operation>| {
            self.compile(value.unwrap_or(call), steps)?;
            let finite = |bound: &&Node| !bound.number().is_ok_and(f64::is_infinite);
            let mut bounds = bounds.iter().filter_map(|(operator, bound)| Some((*operator, bound.filter(finite)?)));
            bounds.try_for_each(|(operator, bound)| self.combine(operator, bound, steps))
        };
        let divided_by = |base: f64| [Operation::Constant(base), Operation::Combine(Operator::Divide)];
        let cycle = Cycle::ALL.into_iter().find(|cycle| cycle.name() == name);
        let after: Vec<Operation> = match name {
            "I" => Vec::new(),
            "log" => vec![Operation::Apply(Function::Log)],
            "log2" => [&[Operation::Apply(Function::Log)][..], &divided_by(LN_2)].concat(),
            "log10" => [&[Operation::Apply(Function::Log)][..], &divided_by(LN_10)].concat(),
            "log1p" => vec![Operation::Apply(Function::Log1p)],
            "exp" => vec![Operation::Apply(Function::Exp)],
            "sqrt" => vec![Operation::Apply(Function::Sqrt)],
            "abs" => vec![Operation::Apply(Function::Abs)],
            "floor" => vec![Operation::Apply(Function::Floor)],
            _ if cycle.is_some() => cycle.into_iter().flat_map(Cycle::steps).collect(),
            "clip" => {
                let [value, low, high] = bind(call, ["x", "lower", "upper"], 1)?;
                if let [Some(Ok(low)), Some(Ok(high))] = [low, high].map(|bound| bound.map(Node::number))
                    && low > high
                {
                    return call.mistake("the lower bound is above the upper one");
                }
                return bounded(value, &[(Operator::Greatest, low), (Operator::Least, high)], steps);
            }
            "pmin" | "pmax" => {
                let [value, other] = bind(call, ["x", "y"], 2)?;
                return bounded(
                    value,
                    &[(if name == "pmin" { Operator::Least } else { Operator::Greatest }, other)],
                    steps,
                );
            }
            _ if WHOLE_TERMS.contains(&name) => {
                return call.mistake(format!("{name}() cannot stand inside another function"));
            }
            _ => {
                let hint = suggestion(NUMERIC.into_iter().chain(WHOLE_TERMS).chain(Cycle::ALL.map(Cycle::name)), name);
                return call.mistake(format!("there is no function '{name}'{hint}"));
            }
        };
        let [value] = bind(call, ["x"], 1)?;
        self.compile(value.unwrap_or(call), steps)?;
        steps.extend(after);
        Ok(())
    }

    pub(super) fn variable(&self, node: &Node) -> Parsed<Variable> {
        let (value, reading) = match node.function() {
            Some("factor" | "C" | "as.factor") => (bind(node, ["x"], 1)?[0], Reading::Levels),
            Some("poly") => {
                let [value, degree, raw] = bind(node, ["x", "degree", "raw"], 1)?;
                let degree = degree.map_or(Ok(1), |degree| degree.whole(1, MOST_DEGREE))?;
                (value, Reading::Polynomial { degree, raw: truth(raw, false)? })
            }
            Some("cut") => {
                let [value, breaks, closed, right] = bind(node, ["x", "breaks", "include.lowest", "right"], 2)?;
                (value, bands(breaks.unwrap_or(node), truth(right, true)?, truth(closed, false)?)?)
            }
            _ => (Some(node), Reading::Natural),
        };
        let value = self.arithmetic(value.unwrap_or(node))?;
        let name = value.as_column().filter(|_| node.function().is_none()).map_or_else(|| node.to_string(), Into::into);
        Ok(Variable { name, value, reading })
    }

    /// `s`, `ti` or `te`.
    pub(super) fn smooth(&self, call: &Node) -> Parsed<Smooth> {
        let function = call.function().unwrap_or_default();
        if !self.has_smooths {
            return call.mistake(format!("{function}() needs an additive model"));
        }
        let (nodes, [size, basis, by, period]) = keywords(call, ["k", "bs", "by", "period"])?;
        let count = nodes.len();
        if count == 0 || count + usize::from(by.is_some()) > 2 {
            return call.mistake("a smooth takes one or two variables, counting any by=");
        }
        let mut margins = Vec::new();
        for (side, node) in nodes.iter().enumerate() {
            let [size, basis, period] = [size, basis, period].map(|given| of_side(given, side, count));
            let size = match size? {
                None => {
                    if count == 1 {
                        DEFAULT_CURVE
                    } else {
                        DEFAULT_SIDE
                    }
                }
                Some(size) if count == 1 => size.whole(3, MOST_CURVE)?,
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
        Ok(Smooth { name, margins, by, cycle: None, holds_margins: function != "ti" })
    }

    fn unsmoothed(&self, node: &Node) -> Parsed<Variable> {
        if node.function() == Some("poly") {
            node.mistake("poly() cannot stand inside a smooth")
        } else {
            self.variable(node)
        }
    }
}

fn operator(symbol: &str, chain: &Node) -> Parsed<Operator> {
    Ok(match symbol {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        "/" => Operator::Divide,
        "&" => Operator::Least,
        "|" => Operator::Greatest,
        "<" => Operator::Below,
        "<=" => Operator::AtMost,
        ">" => Operator::Above,
        ">=" => Operator::AtLeast,
        "==" => Operator::Equal,
        "!=" => Operator::Unequal,
        _ => return chain.mistake(format!("'{symbol}' has no meaning in arithmetic")),
    })
}

fn bands(given: &Node, right: bool, closed: bool) -> Parsed<Reading> {
    let nodes = given.list();
    if let [count] = nodes[..] {
        return Ok(Reading::EvenBands { count: count.whole(2, MOST_BANDS)?, right });
    }
    let mut breaks =
        nodes.iter().map(|node| Ok(node.number()?.clamp(f64::MIN, f64::MAX))).collect::<Parsed<Vec<_>>>()?;
    breaks.sort_by(f64::total_cmp);
    if breaks.is_empty() || breaks.windows(2).any(|pair| pair[0] == pair[1]) {
        return given.mistake("there must be two or more breaks, all different");
    }
    Ok(Reading::Bands(Bands { breaks, right, closed }))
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
        "tp" | "ts" | "cr" | "cs" | "ps" | "bs" => Ok(Spline::Cubic { size }),
        "cc" | "cp" => Ok(Spline::Cyclic { size, period: period.map(length).transpose()? }),
        "re" => Ok(Spline::Shrunk),
        other => basis.mistake(format!("there is no basis '{other}': use \"tp\", \"cr\", \"ps\", \"cc\" or \"re\"")),
    }
}
