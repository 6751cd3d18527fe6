//! Runs a graph on one row, in memory that is set aside once.

use super::{Binary, Graph, Id, Node, Relation, Unary};
use crate::Cell;

type Codes = hashbrown::HashMap<String, f64, foldhash::fast::RandomState>;

#[derive(Clone, Debug)]
pub(crate) struct Runner {
    nodes: Vec<Node>,
    /// The nodes that are computed for each row, in order.
    steps: Vec<Id>,
    /// For each `Level` among them.
    codes: Vec<Codes>,
    values: Vec<f64>,
}

impl Relation {
    fn holds(self, left: f64, right: f64) -> bool {
        match self {
            Self::Below => left < right,
            Self::AtMost => left <= right,
            Self::Equal => left == right,
        }
    }
}

impl Runner {
    pub fn new(graph: Graph, roots: &[Id]) -> Self {
        let is_needed = graph.needed(roots);
        let is_step = |&id: &Id| is_needed[id] && !matches!(graph.nodes[id], Node::Constant(_) | Node::Text { .. });
        let steps: Vec<Id> = (0..graph.nodes.len()).filter(is_step).collect();
        let values = (0..graph.nodes.len()).map(|id| graph.as_constant(id).unwrap_or(f64::NAN)).collect();
        let codes = steps.iter().filter_map(|&id| match &graph.nodes[id] {
            Node::Level(_, spellings) => Some(spellings.known.iter().cloned().collect()),
            _ => None,
        });
        Self { codes: codes.collect(), nodes: graph.nodes, steps, values }
    }

    /// Every node's value, given a cell for each input. `None` for a row that takes more than a glance: one with an
    /// unknown spelling, a cell of another type or a value that is infinite.
    pub fn run(&mut self, cells: &[Cell<'_>]) -> Option<&[f64]> {
        let values = &mut self.values[..];
        let mut codes = self.codes.iter();
        let or_missing = |of: f64, value: f64| if of.is_nan() { of } else { value };
        for &id in &self.steps {
            let value = match &self.nodes[id] {
                Node::Number(input) => match cells[*input] {
                    Cell::Number(value) => value,
                    Cell::Missing => f64::NAN,
                    Cell::Text("true") => 1.0,
                    Cell::Text("false") => 0.0,
                    Cell::Text(text) => text.parse().ok()?,
                },
                Node::Level(text, spellings) => match (codes.next()?, &self.nodes[*text]) {
                    (_, Node::Text { input, .. }) if cells[*input] == Cell::Missing => {
                        Some(spellings.missing).filter(|&code| code != spellings.unseen)?
                    }
                    (codes, Node::Text { input, .. }) => {
                        let Cell::Text(text) = cells[*input] else { return None };
                        *codes.get(text)?
                    }
                    _ => return None,
                },
                Node::Match { of, keys, .. } => {
                    keys.get(keys.partition_point(|key| key.0 < values[*of])).filter(|key| key.0 == values[*of])?.1
                }
                Node::Band { of, edges, passed } => {
                    or_missing(values[*of], edges.partition_point(|&edge| passed.holds(edge, values[*of])) as f64)
                }
                Node::Curve(of, curve) => curve.at(values[*of]),
                Node::Lookup(code, table) => or_missing(values[*code], *table.get(values[*code] as usize)?),
                Node::Apply(function, of) => match function {
                    Unary::Abs => values[*of].abs(),
                    Unary::Exp => values[*of].exp(),
                    Unary::Finite => values[*of],
                    Unary::Floor => values[*of].floor(),
                    Unary::Log => values[*of].ln(),
                    Unary::Sin => values[*of].sin(),
                    Unary::Sqrt => values[*of].sqrt(),
                },
                &Node::Combine(operator, left, right) => match (operator, values[left], values[right]) {
                    (Binary::Add, left, right) => left + right,
                    (Binary::Subtract, left, right) => left - right,
                    (Binary::Multiply, left, right) => left * right,
                    (Binary::Divide, left, right) => left / right,
                    (Binary::Power, left, right) => or_missing(left, or_missing(right, left.powf(right))),
                },
                &Node::Choose { left, relation, right, yes, no } => {
                    let chosen = values[if relation.holds(values[left], values[right]) { yes } else { no }];
                    or_missing(values[left], or_missing(values[right], chosen))
                }
                &Node::IfMissing { of, yes, no } => values[if values[of].is_nan() { yes } else { no }],
                Node::Sum(constant, terms) => terms.iter().fold(*constant, |sum, term| sum + term.0 * values[term.1]),
                // A link is not run from here, and a kernel has vector code of its own.
                Node::Greatest(_) | Node::Find(..) | Node::Machine(_) | Node::Blend(_) | Node::Output(..) => {
                    return None;
                }
                Node::Constant(_) | Node::Text { .. } => continue,
            };
            if value.is_infinite() {
                return None;
            }
            values[id] = value;
        }
        Some(values)
    }
}
