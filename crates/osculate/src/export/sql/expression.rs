//! Each node as an expression. One that is long and is used several times is computed in a step of its own.

use std::collections::BTreeSet;

use super::dialect::{Dialect, identifier};
use crate::graph::{Binary, Graph, Id, Node, Piece, Relation, Unary};
use crate::{Error, Result};

/// A value gets a name once its repeats would take more letters than these.
const REPEATED_LETTERS: usize = 150;
/// No more inputs than these get names, as a step has only so many columns.
const NAMED_INPUTS: usize = 700;
/// The operands in one pair of brackets or one call. Databases limit the depth of a sum, and SQLite a call's length.
const GROUP: usize = 50;
/// PostgreSQL fails a whole query on an overflow or an underflow. So a value beyond this is NULL, and one within its
/// reciprocal is 0. Any two that are left can be multiplied.
const LARGEST: f64 = 1e150;
const LARGEST_EXPONENT: f64 = 345.0;
/// A value gets a name once it is nested this deep, as the parsers of databases have small stacks.
const MOST_DEPTH: usize = 12;
/// The steps nest too.
const MOST_STEPS: usize = 48;

/// A column of a step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Input(usize),
    Named(usize),
}

#[derive(Clone, Default)]
pub(super) struct Expression {
    pub text: String,
    pub reads: BTreeSet<Source>,
    /// The first step that can compute it.
    pub step: usize,
    pub depth: usize,
}

pub(super) struct Printer<'g> {
    graph: &'g Graph,
    dialect: Dialect,
    /// What no name of the user's starts with.
    prefix: &'g str,
    /// How many times each node's text is needed.
    uses: Vec<usize>,
    pub expressions: Vec<Expression>,
    /// The values with names, by number.
    pub named: Vec<Expression>,
}

/// Its operands, each with the times that its text appears.
fn appearances(node: &Node) -> Vec<(Id, usize)> {
    match *node {
        Node::Level(text, ref spellings) => vec![(text, spellings.known.len() + 1)],
        Node::Match { of, ref keys, .. } => vec![(of, keys.len() + 1)],
        Node::Band { of, ref edges, .. } => vec![(of, edges.len() + 1)],
        Node::Curve(of, ref curve) => vec![(of, 2 * curve.pieces.len())],
        Node::Apply(Unary::Exp | Unary::Finite, of) => vec![(of, 3)],
        Node::Combine(Binary::Power, base, exponent) => vec![(base, 5), (exponent, 4)],
        Node::Choose { left, right, yes, no, .. } => vec![(left, 2), (right, 2), (yes, 1), (no, 1)],
        Node::IfMissing { of, yes, no } if of == no => vec![(of, 1), (yes, 1)],
        Node::Sum(_, ref terms) => terms.iter().filter(|term| term.0 != 0.0).map(|term| (term.1, 1)).collect(),
        _ => node.operands().into_iter().map(|operand| (operand, 1)).collect(),
    }
}

/// Joins any number of parts, no more than `GROUP` at a time.
fn grouped(mut parts: Vec<String>, join: impl Fn(&[String]) -> String) -> String {
    while parts.len() > 1 {
        parts = parts.chunks(GROUP).map(|group| if group.len() > 1 { join(group) } else { group[0].clone() }).collect();
    }
    parts.pop().unwrap_or_default()
}

impl Relation {
    /// Its sign, and that of its opposite.
    fn signs(self) -> (&'static str, &'static str) {
        match self {
            Self::Below => ("<", ">="),
            Self::AtMost => ("<=", ">"),
            Self::Equal => ("=", "<>"),
        }
    }
}

impl<'g> Printer<'g> {
    pub fn new(graph: &'g Graph, roots: &[Id], dialect: Dialect, prefix: &'g str) -> Result<Self> {
        let mut uses = vec![0; graph.nodes.len()];
        roots.iter().for_each(|&root| uses[root] += 1);
        for (id, node) in graph.nodes.iter().enumerate().rev() {
            if uses[id] > 0 {
                appearances(node).into_iter().for_each(|(operand, times)| uses[operand] += times);
            }
        }
        let mut printer = Self { graph, dialect, prefix, uses, expressions: Vec::new(), named: Vec::new() };
        for id in 0..graph.nodes.len() {
            let expression = if printer.uses[id] > 0 { printer.expression(id)? } else { Expression::default() };
            printer.expressions.push(expression);
        }
        Ok(printer)
    }

    pub fn name(&self, source: Source) -> Result<String> {
        match source {
            Source::Input(input) => identifier(&self.graph.inputs[input].name),
            Source::Named(number) => Ok(format!("{}{}", self.prefix, number + 1)),
        }
    }

    fn expression(&mut self, id: Id) -> Result<Expression> {
        let node = &self.graph.nodes[id];
        let mut expression = Expression { text: self.text(id, &|code| code)?, ..Expression::default() };
        for (operand, _) in appearances(node) {
            expression.reads.extend(&self.expressions[operand].reads);
            expression.step = expression.step.max(self.expressions[operand].step);
            expression.depth = expression.depth.max(self.expressions[operand].depth + 1);
        }
        let input = if let Node::Number(input) | Node::Text { input, .. } = *node { Some(input) } else { None };
        expression.reads.extend(input.map(Source::Input));
        let is_crowded = self.named.len() >= NAMED_INPUTS && self.uses[id] * expression.text.len() < GROUP * GROUP;
        let is_short = (self.uses[id] - 1) * expression.text.len() <= REPEATED_LETTERS;
        let is_shallow = expression.depth < MOST_DEPTH;
        if expression.reads.is_empty() || (is_shallow && (is_short || (is_crowded && expression.step == 0))) {
            return Ok(expression);
        }
        let source = Source::Named(self.named.len());
        let step = expression.step + 1;
        if step > MOST_STEPS {
            return Err(Error::Model(
                "the model's arithmetic nests too deeply for SQL: compute its longest term as a column".into(),
            ));
        }
        self.named.push(expression);
        Ok(Expression { text: format!("t.{}", self.name(source)?), reads: [source].into(), step, depth: 0 })
    }

    /// The arms of a CASE that give a `value` whose size has this `logarithm`, within the bounds of `LARGEST`.
    fn bounded(&self, logarithm: &str, value: &str) -> String {
        let zero = self.dialect.double(0.0);
        format!(
            " WHEN {logarithm} < -{LARGEST_EXPONENT} THEN {zero} WHEN {logarithm} < {LARGEST_EXPONENT} THEN {value}"
        )
    }

    /// Text that needs no brackets as an operand. A node that gives a code gives `entry` of it.
    fn text(&self, id: Id, entry: &dyn Fn(f64) -> f64) -> Result<String> {
        let dialect = self.dialect;
        let of = |id: Id| self.expressions[id].text.as_str();
        let code = |code: f64| dialect.double(if code.is_nan() { code } else { entry(code) });
        let column = |input: usize| Ok::<_, Error>(format!("t.{}", self.name(Source::Input(input))?));
        Ok(match &self.graph.nodes[id] {
            Node::Constant(value) if value.is_sign_negative() => format!("({})", dialect.double(*value)),
            Node::Constant(value) => dialect.double(*value),
            &Node::Number(input) => {
                dialect.number(&column(input)?, self.graph.inputs[input].role, &self.graph.missing_values)?
            }
            &Node::Text { input, trims } => dialect.level(&column(input)?, trims),
            Node::Level(text, spellings) => {
                let text = of(*text);
                let unseen = code(spellings.unseen);
                let mut arms = String::new();
                for (spelling, level) in spellings.known.iter().filter(|known| code(known.1) != unseen) {
                    arms += &format!("\n      WHEN {text} = {} THEN {}", dialect.text(spelling)?, code(*level));
                }
                format!("CASE WHEN {text} IS NULL THEN {}{arms} ELSE {unseen} END", code(spellings.missing))
            }
            Node::Match { of: number, keys, other } => {
                let number = of(*number);
                let arm = |key: &(f64, f64)| format!(" WHEN {number} = {} THEN {}", dialect.double(key.0), code(key.1));
                format!(
                    "CASE{} WHEN {number} IS NOT NULL THEN {} END",
                    keys.iter().map(arm).collect::<String>(),
                    code(*other)
                )
            }
            Node::Band { of: number, edges, passed } => {
                let number = of(*number);
                let short = if *passed == Relation::Below { "<=" } else { "<" };
                let arm = |(band, edge): (usize, &f64)| {
                    format!(" WHEN {number} {short} {} THEN {}", dialect.double(*edge), code(band as f64))
                };
                let arms: String = edges.iter().enumerate().map(arm).collect();
                format!("CASE{arms} WHEN {number} IS NOT NULL THEN {} END", code(edges.len() as f64))
            }
            Node::Curve(number, curve) => {
                let number = of(*number);
                let double = |value: f64| dialect.double(value);
                let tests = curve.knots.iter().map(|&knot| format!("< {}", double(knot))).chain(["IS NOT NULL".into()]);
                let arm = |(test, &Piece { start, level, slope }): (String, &Piece)| {
                    let rise = if slope == 0.0 {
                        String::new()
                    } else {
                        format!(" + {} * ({number} - {})", double(slope), double(start))
                    };
                    format!("\n      WHEN {number} {test} THEN {}{rise}", double(level))
                };
                format!("CASE{} END", tests.zip(&curve.pieces).map(arm).collect::<String>())
            }
            Node::Lookup(code, table) => match self.graph.nodes[*code] {
                Node::Level(..) | Node::Match { .. } | Node::Band { .. } if self.uses[*code] == 1 => {
                    self.text(*code, &|code| table[code as usize])?
                }
                _ => dialect.lookup(of(*code), table),
            },
            &Node::Apply(function, operand) => match (function, of(operand)) {
                (Unary::Abs, operand) => format!("abs({operand})"),
                (Unary::Exp, operand) => format!("CASE{} END", self.bounded(operand, &format!("exp({operand})"))),
                (Unary::Finite, operand) => {
                    let [least, most, zero] = [LARGEST.recip(), LARGEST, 0.0].map(|value| dialect.double(value));
                    format!(
                        "CASE WHEN abs({operand}) < {least} THEN {zero} WHEN abs({operand}) < {most} THEN {operand} END"
                    )
                }
                (Unary::Floor, operand) => format!("floor({operand})"),
                (Unary::Log, operand) => format!("ln({operand})"),
                (Unary::Sin, operand) => format!("sin({operand})"),
                (Unary::Sqrt, operand) => format!("sqrt({operand})"),
            },
            &Node::Combine(operator, left, right) => match (operator, of(left), of(right)) {
                (Binary::Add, left, right) => format!("({left} + {right})"),
                (Binary::Subtract, left, right) => format!("({left} - {right})"),
                (Binary::Multiply, left, right) => format!("({left} * {right})"),
                (Binary::Divide, left, right) => format!("({left} / {right})"),
                (Binary::Power, left, right) => {
                    let power = format!("power({left}, {right})");
                    format!(
                        "CASE WHEN {left} = 0 THEN {power}{} END",
                        self.bounded(&format!("{right} * ln(abs({left}))"), &power)
                    )
                }
            },
            &Node::Choose { left, relation, right, yes, no } => {
                let arm = |sign: &str, value: Id| match self.graph.as_constant(value) {
                    Some(value) if value.is_nan() && yes != no => String::new(),
                    _ => format!(" WHEN {} {sign} {} THEN {}", of(left), of(right), of(value)),
                };
                format!("CASE{}{} END", arm(relation.signs().0, yes), arm(relation.signs().1, no))
            }
            &Node::IfMissing { of: cell, yes, no } if cell == no => format!("COALESCE({}, {})", of(cell), of(yes)),
            &Node::IfMissing { of: cell, yes, no } => {
                format!("CASE WHEN {} IS NULL THEN {} ELSE {} END", of(cell), of(yes), of(no))
            }
            Node::Sum(constant, terms) => {
                let product = |&(weight, id): &(f64, Id)| match weight {
                    1.0 => of(id).to_owned(),
                    _ => format!("{} * {}", dialect.double(weight), of(id)),
                };
                let mut parts: Vec<String> = terms.iter().filter(|term| term.0 != 0.0).map(product).collect();
                if *constant != 0.0 || parts.is_empty() {
                    parts.insert(0, dialect.double(*constant));
                }
                let is_long = parts.iter().map(String::len).sum::<usize>() > REPEATED_LETTERS;
                match &parts[..] {
                    [only] => format!("({only})"),
                    _ => grouped(parts, |group| format!("({})", group.join(if is_long { "\n    + " } else { " + " }))),
                }
            }
            Node::Greatest(values) => grouped(values.iter().map(|&id| of(id).into()).collect(), |group| {
                format!("{}({})", dialect.greatest(), group.join(", "))
            }),
            Node::Find(values, wanted) => {
                let arms = values.iter().enumerate().map(|(at, &id)| format!(" WHEN {} THEN {at}", of(id)));
                format!("CASE {}{} END", of(*wanted), arms.collect::<String>())
            }
            Node::Machine(_) | Node::Blend(_) | Node::Output(..) => {
                return Err(Error::System("SQL has no form for a kernel machine".into()));
            }
        })
    }
}
