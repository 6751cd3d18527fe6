//! Arithmetic as a formula would spell it.

use std::fmt;

use super::{Arithmetic, Cycle, Function, Operation, Operator};

/// How tightly a piece of text holds together, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    Whole,
}

type Piece = (String, Binding);

fn bracketed((text, _): Piece, is_needed: bool) -> String {
    if is_needed { format!("({text})") } else { text }
}

fn column(name: &str) -> String {
    let is_plain =
        name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "._".contains(c));
    if is_plain { name.into() } else { format!("`{name}`") }
}

fn applied(function: Function, of: Piece) -> Piece {
    let name = match function {
        Function::Negate => {
            let is_loose = of.1 <= Binding::Sign;
            return (format!("-{}", bracketed(of, is_loose)), Binding::Sign);
        }
        Function::Log => "log",
        Function::Log1p => "log1p",
        Function::Exp => "exp",
        Function::Sqrt => "sqrt",
        Function::Abs => "abs",
        Function::Floor => "floor",
        Function::Sin => "sin",
        Function::Cos => "cos",
    };
    (format!("{name}({})", of.0), Binding::Whole)
}

fn combined(left: Piece, operator: Operator, right: Piece) -> Piece {
    let (sign, binding) = match operator {
        Operator::Least => return (format!("pmin({}, {})", left.0, right.0), Binding::Whole),
        Operator::Greatest => return (format!("pmax({}, {})", left.0, right.0), Binding::Whole),
        Operator::Add => (" + ", Binding::Sum),
        Operator::Subtract => (" - ", Binding::Sum),
        Operator::Multiply => (" * ", Binding::Product),
        Operator::Divide => (" / ", Binding::Product),
        Operator::Modulo => (" %% ", Binding::Product),
        Operator::Power => ("^", Binding::Power),
        Operator::Below => (" < ", Binding::Comparison),
        Operator::AtMost => (" <= ", Binding::Comparison),
        Operator::Above => (" > ", Binding::Comparison),
        Operator::AtLeast => (" >= ", Binding::Comparison),
        Operator::Equal => (" == ", Binding::Comparison),
        Operator::Unequal => (" != ", Binding::Comparison),
    };
    let reads_from_left = matches!(binding, Binding::Sum | Binding::Product);
    let are_loose = (left.1 < binding || (left.1 == binding && !reads_from_left), right.1 <= binding);
    (format!("{}{sign}{}", bracketed(left, are_loose.0), bracketed(right, are_loose.1)), binding)
}

impl fmt::Display for Arithmetic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.as_column() {
            return formatter.write_str(name);
        }
        let mut stack: Vec<Piece> = Vec::new();
        let mut rest = &self.0[..];
        while let [operation, later @ ..] = rest {
            let mut pop = || stack.pop().expect("sound arithmetic never runs out of values");
            if let Some(cycle) = Cycle::ALL.into_iter().find(|cycle| rest.starts_with(&cycle.steps())) {
                let piece = (format!("{}({})", cycle.name(), pop().0), Binding::Whole);
                stack.push(piece);
                rest = &rest[cycle.steps().len()..];
                continue;
            }
            rest = later;
            let piece = match operation {
                Operation::Column(name) => (column(name), Binding::Whole),
                Operation::Constant(value) => {
                    (value.to_string(), if *value < 0.0 { Binding::Sign } else { Binding::Whole })
                }
                Operation::Is(name, level) => (format!("{} == {level:?}", column(name)), Binding::Comparison),
                Operation::Absent(name) => (format!("is.na({})", column(name)), Binding::Whole),
                Operation::Select => {
                    let (no, yes, test) = (pop(), pop(), pop());
                    (format!("ifelse({}, {}, {})", test.0, yes.0, no.0), Binding::Whole)
                }
                Operation::Apply(function) => applied(*function, pop()),
                Operation::Combine(operator) => {
                    let (right, left) = (pop(), pop());
                    combined(left, *operator, right)
                }
            };
            stack.push(piece);
        }
        formatter.write_str(&stack[0].0)
    }
}
