//! From a node of the tree to the steps of arithmetic that it stands for.

use std::f64::consts::{LN_2, LN_10};

use super::call::{bind, truth};
use super::syntax::{Form, Node, Parsed};
use super::{Arithmetic, Cycle, Function, Operation, Operator, Scope, Statistic};
use crate::data::{find_column, suggestion};

const NUMERIC: [&str; 19] = [
    "I",
    "as.numeric",
    "log",
    "log1p",
    "log2",
    "log10",
    "exp",
    "sqrt",
    "abs",
    "floor",
    "ceiling",
    "sin",
    "cos",
    "clip",
    "pmin",
    "pmax",
    "ifelse",
    "is.na",
    "scale",
];
const WHOLE_TERMS: [&str; 14] =
    ["factor", "ordered", "C", "as.factor", "relevel", "cut", "poly", "ns", "bs", "offset", "strata", "s", "ti", "te"];
/// The most steps that a test of membership may take.
const MOST_STEPS: usize = 20_000;
/// Turn any number but 0 into 1, and the reverse.
const IS_TRUE: [Operation; 2] = [Operation::Constant(0.0), Operation::Combine(Operator::Unequal)];
const IS_FALSE: [Operation; 2] = [Operation::Constant(0.0), Operation::Combine(Operator::Equal)];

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

    pub(super) fn compile(&self, node: &Node, steps: &mut Vec<Operation>) -> Parsed<()> {
        match &node.form {
            Form::Number(number) if number.is_finite() => steps.push(Operation::Constant(*number)),
            Form::Name(word) if node.constant().is_some_and(f64::is_finite) && !self.columns.contains(word) => {
                steps.push(Operation::Constant(node.number()?))
            }
            Form::Not(inner) => {
                self.compile(inner, steps)?;
                steps.extend(IS_FALSE);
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
                (_, [("%in%", members)]) => self.compile_membership(first, members, steps)?,
                (_, [(symbol @ ("&" | "|"), _), ..]) => self.compile_logic(*symbol == "&", node, steps)?,
                (_, [("<" | "<=" | ">" | ">=" | "==" | "!=", _), _, ..]) => {
                    return node.mistake("comparisons cannot be chained: join them with &, as in 18 < age & age < 65");
                }
                _ => {
                    self.compile(first, steps)?;
                    for (symbol, next) in rest {
                        let is_whole = *symbol == "%/%";
                        self.combine(Operator::spelt(if is_whole { "/" } else { symbol }, node)?, next, steps)?;
                        steps.extend(is_whole.then_some(Operation::Apply(Function::Floor)));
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
            "as.numeric" => vec![Operation::Constant(1.0), Operation::Combine(Operator::Multiply)],
            "log" => vec![Operation::Apply(Function::Log)],
            "log2" => [&[Operation::Apply(Function::Log)][..], &divided_by(LN_2)].concat(),
            "log10" => [&[Operation::Apply(Function::Log)][..], &divided_by(LN_10)].concat(),
            "log1p" => vec![Operation::Apply(Function::Log1p)],
            "exp" => vec![Operation::Apply(Function::Exp)],
            "sqrt" => vec![Operation::Apply(Function::Sqrt)],
            "abs" => vec![Operation::Apply(Function::Abs)],
            "floor" => vec![Operation::Apply(Function::Floor)],
            "ceiling" | "ceil" => [Function::Negate, Function::Floor, Function::Negate].map(Operation::Apply).into(),
            "sin" => vec![Operation::Apply(Function::Sin)],
            "cos" => vec![Operation::Apply(Function::Cos)],
            "scale" => return self.compile_scaled(call, steps),
            "is.na" | "isnan" => {
                let absent = is_absent(&self.arithmetic(bind(call, ["x"], 1)?[0].unwrap_or(call))?);
                let is_several = absent.len() > 1;
                steps.extend(absent.into_iter().chain(IS_TRUE.into_iter().filter(|_| is_several)));
                return Ok(());
            }
            "ifelse" | "where" => {
                bind(call, ["test", "yes", "no"], 3)?
                    .into_iter()
                    .flatten()
                    .try_for_each(|part| self.compile(part, steps))?;
                steps.push(Operation::Select);
                return Ok(());
            }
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
                let hint = match name {
                    "cluster" => ": give the clusters to the summary, or to --cluster".into(),
                    "pspline" | "frailty" => ": an additive model has s(x) and (1 | g)".into(),
                    _ => suggestion(NUMERIC.into_iter().chain(WHOLE_TERMS).chain(Cycle::ALL.map(Cycle::name)), name),
                };
                return call.mistake(format!("there is no function '{name}'{hint}"));
            }
        };
        let [value] = bind(call, ["x"], 1)?;
        self.compile(value.unwrap_or(call), steps)?;
        steps.extend(after);
        Ok(())
    }

    /// An operand that settles the answer makes the later ones idle, so they may be missing, as in `is.na(x) | x > 3`.
    fn compile_logic(&self, is_and: bool, node: &Node, steps: &mut Vec<Operation>) -> Parsed<()> {
        let mut operands = Vec::new();
        for child in node.children() {
            let mut own = Vec::new();
            self.compile(child, &mut own)?;
            operands.push(own);
        }
        // Those that are never missing come first.
        operands.sort_by_key(|own| own.iter().any(|step| matches!(step, Operation::Column(_) | Operation::Is(..))));
        steps.extend(operands.remove(0));
        for operand in operands {
            let settled = vec![Operation::Constant(f64::from(!is_and))];
            steps.extend(if is_and { [operand, settled] } else { [settled, operand] }.concat());
            steps.push(Operation::Select);
        }
        steps.extend(IS_TRUE);
        Ok(())
    }

    /// As in R, a missing cell is none of the members.
    fn compile_membership(&self, value: &Node, members: &Node, steps: &mut Vec<Operation>) -> Parsed<()> {
        let arithmetic = self.arithmetic(value)?;
        let mut tests = Vec::new();
        for member in members.list() {
            match (&member.form, arithmetic.as_column()) {
                (Form::Text(level), Some(column)) => tests.push(vec![Operation::Is(column.into(), level.clone())]),
                (Form::Text(_), None) => return value.mistake("only a column can be compared with text"),
                _ => {
                    let test = |number: f64| {
                        [&arithmetic.0[..], &[Operation::Constant(number), Operation::Combine(Operator::Equal)]]
                            .concat()
                    };
                    tests.extend(member.numbers()?.into_iter().map(test));
                }
            }
        }
        if tests.is_empty() || tests.len() * arithmetic.0.len() > MOST_STEPS {
            return members.mistake("there must be some members, and no more than a few thousand");
        }
        steps.extend(is_absent(&arithmetic));
        steps.push(Operation::Constant(0.0));
        steps.extend(any_of(tests));
        steps.push(Operation::Select);
        steps.extend(IS_TRUE);
        Ok(())
    }

    fn compile_scaled(&self, call: &Node, steps: &mut Vec<Operation>) -> Parsed<()> {
        let [value, center, scale] = bind(call, ["x", "center", "scale"], 1)?;
        let value = self.arithmetic(value.unwrap_or(call))?;
        if !truth(center, true).unwrap_or(false) && truth(scale, true).unwrap_or(false) {
            return call
                .mistake("a standard deviation is about the mean: leave center as it is, or give scale a number");
        }
        steps.extend(value.0.iter().cloned());
        for (given, statistic, operator) in
            [(center, Statistic::Mean, Operator::Subtract), (scale, Statistic::StandardDeviation, Operator::Divide)]
        {
            let amount = match truth(given, true) {
                Ok(false) => continue,
                Ok(true) => self.statistics.of(&call.to_string(), &value, statistic),
                Err(_) => given.unwrap_or(call).number()?,
            };
            steps.extend([Operation::Constant(amount), Operation::Combine(operator)]);
        }
        Ok(())
    }
}

/// Whether any column that it reads is missing.
fn is_absent(arithmetic: &Arithmetic) -> Vec<Operation> {
    let columns = std::collections::BTreeSet::from_iter(arithmetic.columns());
    any_of(columns.into_iter().map(|column| vec![Operation::Absent(column.into())]).collect())
}

fn any_of(tests: Vec<Vec<Operation>>) -> Vec<Operation> {
    let joined =
        |any: Vec<Operation>, test: Vec<Operation>| [any, test, vec![Operation::Combine(Operator::Greatest)]].concat();
    tests.into_iter().reduce(joined).unwrap_or_default()
}

impl Operator {
    pub(super) fn spelt(symbol: &str, chain: &Node) -> Parsed<Self> {
        Ok(match symbol {
            "+" => Self::Add,
            "-" => Self::Subtract,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "%%" => Self::Modulo,
            "&" => Self::Least,
            "|" => Self::Greatest,
            "<" => Self::Below,
            "<=" => Self::AtMost,
            ">" => Self::Above,
            ">=" => Self::AtLeast,
            "==" => Self::Equal,
            "!=" => Self::Unequal,
            _ => return chain.mistake(format!("'{symbol}' has no meaning in arithmetic")),
        })
    }
}
