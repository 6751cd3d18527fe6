//! Arithmetic on columns, as a list of steps on a stack. It is data, and has no depth that a file could abuse.

use std::borrow::Cow;

use osculate_numerics::matrix::{all_are, first_not};
use serde::{Deserialize, Serialize};

use crate::data::{level_key, not_finite};
use crate::{Column, Error, Result, Values};

const NOT_A_NUMBER: f64 = f64::NEG_INFINITY;

/// Finds a column by the name that training gave it.
pub(crate) type Lookup<'l, 'a> = &'l dyn Fn(&str) -> Result<&'a Column<'a>>;

/// Steps in postfix order. A missing cell makes the result missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Arithmetic(pub Vec<Operation>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operation {
    Column(String),
    Constant(f64),
    /// 1 where a column has a level, and 0 elsewhere.
    Is(String, String),
    /// 1 where a column's cell is missing, and 0 elsewhere.
    Absent(String),
    /// Of three values, the second where the first is not 0, and else the third. The other may be missing or undefined.
    Select,
    Apply(Function),
    Combine(Operator),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Function {
    Negate,
    Log,
    Log1p,
    Exp,
    Sqrt,
    Abs,
    Floor,
    Sin,
    Cos,
}

/// Comparisons give 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Power,
    Least,
    Greatest,
    Below,
    AtMost,
    Above,
    AtLeast,
    Equal,
    Unequal,
}

impl Function {
    pub fn of(self, value: f64) -> f64 {
        match self {
            Self::Negate => -value,
            Self::Log => value.ln(),
            Self::Log1p => value.ln_1p(),
            Self::Exp => value.exp(),
            Self::Sqrt => value.sqrt(),
            Self::Abs => value.abs(),
            Self::Floor => value.floor(),
            Self::Sin => value.sin(),
            Self::Cos => value.cos(),
        }
    }
}

impl Operator {
    pub fn of(self, left: f64, right: f64) -> f64 {
        match self {
            _ if left.is_nan() || right.is_nan() => f64::NAN,
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Modulo => left - right * (left / right).floor(),
            Self::Power => left.powf(right),
            Self::Least => left.min(right),
            Self::Greatest => left.max(right),
            Self::Below => (left < right).into(),
            Self::AtMost => (left <= right).into(),
            Self::Above => (left > right).into(),
            Self::AtLeast => (left >= right).into(),
            Self::Equal => (left == right).into(),
            Self::Unequal => (left != right).into(),
        }
    }
}

impl Arithmetic {
    pub fn of_column(name: &str) -> Self {
        Self(vec![Operation::Column(name.into())])
    }

    /// The column that it is, if it does nothing else.
    pub fn as_column(&self) -> Option<&str> {
        if let [Operation::Column(name)] = &self.0[..] { Some(name) } else { None }
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|operation| match operation {
            Operation::Column(name) | Operation::Is(name, _) | Operation::Absent(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Whether its last step gives true or false.
    pub fn is_comparison(&self) -> bool {
        use Operator::*;
        matches!(
            self.0.last(),
            Some(Operation::Absent(_) | Operation::Combine(Below | AtMost | Above | AtLeast | Equal | Unequal))
        )
    }

    /// Whether it is one column, through functions that never fall.
    pub fn only_rises(&self) -> bool {
        use Function::*;
        use Operation::*;
        use Operator::*;
        let mut rest = self.0.get(1..).unwrap_or_default();
        loop {
            rest = match rest {
                [] => return matches!(self.0[..], [Column(_), ..]),
                [Apply(Log | Log1p | Exp | Sqrt | Floor), rest @ ..] => rest,
                [Constant(_), Combine(Add | Subtract | Least | Greatest | Above | AtLeast), rest @ ..] => rest,
                [Constant(factor), Combine(Multiply | Divide), rest @ ..] if *factor > 0.0 => rest,
                _ => return false,
            };
        }
    }

    /// Whether it reads a column, and leaves one value on the stack without ever running out of them.
    pub fn is_sound(&self) -> bool {
        let height = self.0.iter().try_fold(0usize, |height, operation| match operation {
            Operation::Apply(_) => (height >= 1).then_some(height),
            Operation::Combine(_) => (height >= 2).then(|| height - 1),
            Operation::Select => (height >= 3).then(|| height - 2),
            _ => Some(height + 1),
        });
        height == Some(1) && self.columns().next().is_some()
    }

    /// A number for each row, NaN where a cell is missing. `name` is for messages.
    pub fn evaluate<'a>(&self, name: &str, find: Lookup<'_, 'a>) -> Result<Cow<'a, [f64]>> {
        let rows = self.columns().next().map(find).transpose()?.map_or(0, Column::len);
        let mut stack: Vec<Cow<'a, [f64]>> = Vec::new();
        for operation in &self.0 {
            let mut pop = || stack.pop().expect("sound arithmetic never runs out of values");
            let values = match operation {
                Operation::Column(column) => numbers(find(column)?)?,
                Operation::Constant(value) => vec![*value; rows].into(),
                Operation::Is(column, level) => has_level(find(column)?, level).into(),
                Operation::Absent(column) => absences(find(column)?).into(),
                Operation::Apply(function) => {
                    let mut values = pop();
                    values
                        .to_mut()
                        .iter_mut()
                        .filter(|value| value.is_finite())
                        .for_each(|value| *value = marked(function.of(*value)));
                    values
                }
                Operation::Combine(operator) => {
                    let (right, mut left) = (pop(), pop());
                    for (value, &other) in left.to_mut().iter_mut().zip(right.iter()) {
                        *value = match [*value, other].into_iter().find(|operand| operand.is_infinite()) {
                            Some(mark) => mark,
                            None if value.is_nan() || other.is_nan() => f64::NAN,
                            None => marked(operator.of(*value, other)),
                        };
                    }
                    left
                }
                Operation::Select => {
                    let (no, yes, mut tests) = (pop(), pop(), pop());
                    for (row, test) in tests.to_mut().iter_mut().enumerate().filter(|test| test.1.is_finite()) {
                        *test = if *test == 0.0 { no[row] } else { yes[row] };
                    }
                    tests
                }
            };
            stack.push(values);
        }
        let values = stack.pop().unwrap_or_default();
        let Some(row) = first_not(&values, |value| !value.is_infinite()) else { return Ok(values) };
        let value = if values[row] == NOT_A_NUMBER { f64::NAN } else { values[row] };
        let problem = format!("{name} is {} here, so the formula cannot use it", not_finite(value));
        Err(Error::data(problem).in_row(row).in_column(self.columns().next().unwrap_or(name)))
    }
}

/// A result as it is carried on. NaN stands for a missing cell, so each way to be undefined has an infinity.
fn marked(result: f64) -> f64 {
    if result.is_finite() {
        result
    } else if result.is_nan() {
        NOT_A_NUMBER
    } else {
        f64::INFINITY
    }
}

fn absences(column: &Column<'_>) -> Vec<f64> {
    match &column.values {
        Values::Numbers(values) | Values::Dates(values) => values.iter().map(|value| value.is_nan().into()).collect(),
        Values::Categories { .. } => has_level(column, "").iter().map(|value| value.is_nan().into()).collect(),
    }
}

fn numbers<'a>(column: &'a Column<'a>) -> Result<Cow<'a, [f64]>> {
    let values = column.as_numbers()?;
    if all_are(&values, |value| !value.is_infinite()) {
        return Ok(values);
    }
    let row = values.iter().position(|value| value.is_infinite()).unwrap_or(0);
    Err(Error::data(format!("a cell is {}", not_finite(values[row]))).in_row(row).in_column(&column.name))
}

fn has_level(column: &Column<'_>, wanted: &str) -> Vec<f64> {
    let (codes, levels) = column.as_categories();
    let matches: Vec<f64> = levels.iter().map(|level| (level_key(level) == level_key(wanted)).into()).collect();
    codes.iter().map(|&code| matches.get(code as usize).copied().unwrap_or(f64::NAN)).collect()
}
