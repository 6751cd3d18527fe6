//! A formula's arithmetic as nodes of a graph.

use super::spell::{Origin, marks, spellings};
use crate::formula::{Arithmetic, Function, Operation, Operator};
use crate::graph::Relation::{AtMost, Below, Equal};
use crate::graph::{Binary, Graph, Id, Node, Spellings, Unary};
use crate::{Column, Missing, Result};

/// A number that a formula derives. It is NaN where it is undefined, too, and so `absent` tells where a cell is
/// missing.
#[derive(Clone, Copy)]
pub(crate) struct Derived {
    pub value: Id,
    absent: Id,
}

impl Derived {
    /// `instead` where a cell is missing and that is allowed, and otherwise `value`.
    pub(super) fn or(self, graph: &mut Graph, missing: Missing, instead: f64, value: Id) -> Id {
        let instead = graph.constant(instead);
        if missing == Missing::Fill { graph.if_missing(self.absent, instead, value) } else { value }
    }
}

/// A value on the stack, and the cells that make it missing.
struct Operand {
    value: Id,
    cells: Vec<Id>,
}

impl Operand {
    fn of_cell(cell: Id) -> Self {
        Self { value: cell, cells: vec![cell] }
    }

    fn derived(&self, graph: &mut Graph) -> Derived {
        // The sum of the cells themselves could overflow.
        let [zero, missing] = [graph.constant(0.0), graph.missing()];
        let absent = match self.cells[..] {
            [only] => only,
            _ => {
                let flags: Vec<_> =
                    self.cells.iter().map(|&cell| (1.0, graph.if_missing(cell, missing, zero))).collect();
                graph.sum(0.0, flags)
            }
        };
        Derived { value: self.value, absent }
    }
}

impl Arithmetic {
    pub fn lower(&self, graph: &mut Graph) -> Result<Derived> {
        let mut stack: Vec<Operand> = Vec::new();
        for operation in &self.0 {
            let mut pop = || stack.pop().expect("sound arithmetic never runs out of values");
            let mut operand = match operation {
                Operation::Column(name) => Operand::of_cell(graph.number(graph.input(name)?)?),
                Operation::Constant(value) => Operand { value: graph.constant(*value), cells: Vec::new() },
                Operation::Is(name, level) => Operand::of_cell(has_level(graph, name, level)?),
                Operation::Absent(name) => Operand { value: is_absent(graph, name)?, cells: Vec::new() },
                Operation::Apply(function) => {
                    let Operand { value, cells } = pop();
                    Operand { value: apply(graph, *function, value), cells }
                }
                Operation::Combine(operator) => {
                    let (right, mut left) = (pop(), pop());
                    left.cells.extend(right.cells.iter().filter(|cell| !left.cells.contains(cell)).collect::<Vec<_>>());
                    Operand { value: combine(graph, left.value, *operator, right.value), ..left }
                }
                Operation::Select => select(graph, [pop(), pop(), pop()]),
            };
            let may_overflow = matches!(
                operation,
                Operation::Column(_)
                    | Operation::Apply(Function::Exp)
                    | Operation::Combine(Operator::Multiply | Operator::Divide | Operator::Power)
            );
            if may_overflow {
                operand.value = graph.finite(operand.value);
            }
            stack.push(operand);
        }
        Ok(stack[0].derived(graph))
    }
}

fn select(graph: &mut Graph, operands: [Operand; 3]) -> Operand {
    let [no, yes, test] = operands.map(|operand| operand.derived(graph));
    let is_false = (test.value, Equal, graph.constant(0.0));
    let of_chosen = graph.choose(is_false, no.absent, yes.absent);
    Operand {
        value: graph.choose(is_false, no.value, yes.value),
        cells: vec![graph.if_missing(test.value, test.absent, of_chosen)],
    }
}

fn is_absent(graph: &mut Graph, name: &str) -> Result<Id> {
    let cell = match Origin::of_column(graph, name)? {
        Origin::Numbers(of) | Origin::Dates(of) => of,
        Origin::Text(input) => of_text(graph, input, std::iter::empty()),
    };
    let [one, zero] = [1.0, 0.0].map(|value| graph.constant(value));
    Ok(graph.if_missing(cell, one, zero))
}

fn has_level(graph: &mut Graph, name: &str, level: &str) -> Result<Id> {
    let origin = Origin::of_column(graph, name)?;
    let mut ways = spellings(level);
    ways.sort_unstable();
    ways.dedup();
    let column = origin.column(ways.iter().map(String::as_str));
    let test = Operation::Is(name.into(), level.into());
    let found = Arithmetic(vec![test]).evaluate(name, &|_| Ok::<&Column<'_>, _>(&column))?.into_owned();
    let mut confirmed = ways.into_iter().zip(found).filter(|way| way.1 == 1.0);
    Ok(match origin {
        Origin::Text(input) => of_text(graph, input, confirmed),
        Origin::Numbers(of) | Origin::Dates(of) => {
            let keys = confirmed.next().map(|way| (origin.number(&way.0), 1.0)).into_iter().collect();
            graph.add(Node::Match { of, keys, other: 0.0 })
        }
    })
}

/// The value of each `known` spelling, NaN for a missing cell, and 0 for any other.
fn of_text(graph: &mut Graph, input: usize, known: impl Iterator<Item = (String, f64)>) -> Id {
    let marks = marks(graph).map(|word| (word, f64::NAN));
    let known = known.chain(marks).collect::<std::collections::BTreeMap<_, _>>().into_iter().collect();
    let text = graph.add(Node::Text { input, trims: true });
    graph.add(Node::Level(text, Box::new(Spellings { known, missing: f64::NAN, unseen: 0.0 })))
}

fn apply(graph: &mut Graph, function: Function, of: Id) -> Id {
    if let Some(value) = graph.as_constant(of) {
        return graph.constant(function.of(value));
    }
    match function {
        Function::Negate => graph.line(0.0, -1.0, of),
        Function::Log => graph.log(of),
        Function::Log1p => graph.log1p(of),
        Function::Exp => graph.apply(Unary::Exp, of),
        Function::Sqrt => graph.sqrt(of),
        Function::Abs => graph.apply(Unary::Abs, of),
        Function::Floor => graph.apply(Unary::Floor, of),
        Function::Sin => graph.apply(Unary::Sin, of),
        // ONNX Runtime has only the sine in double precision.
        Function::Cos => {
            let turned = graph.with_constant(of, Binary::Add, std::f64::consts::FRAC_PI_2);
            graph.apply(Unary::Sin, turned)
        }
    }
}

fn combine(graph: &mut Graph, left: Id, operator: Operator, right: Id) -> Id {
    if let Some((left, right)) = graph.as_constant(left).zip(graph.as_constant(right)) {
        return graph.constant(operator.of(left, right));
    }
    match operator {
        Operator::Add => graph.combine(left, Binary::Add, right),
        Operator::Subtract => graph.combine(left, Binary::Subtract, right),
        Operator::Multiply => graph.times(left, right),
        Operator::Divide => graph.divide(left, right),
        Operator::Modulo => graph.modulo(left, right),
        Operator::Power => graph.power(left, right),
        Operator::Least => graph.least(left, right),
        Operator::Greatest => graph.greatest(left, right),
        Operator::Below => graph.holds((left, Below, right)),
        Operator::AtMost => graph.holds((left, AtMost, right)),
        Operator::Above => graph.holds((right, Below, left)),
        Operator::AtLeast => graph.holds((right, AtMost, left)),
        Operator::Equal => graph.holds((left, Equal, right)),
        Operator::Unequal => {
            let equal = graph.holds((left, Equal, right));
            graph.line(1.0, -1.0, equal)
        }
    }
}
