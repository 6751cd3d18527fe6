//! Adds nodes to a graph.

use super::{Binary, Graph, Id, Input, Node, Relation, Unary};
use crate::{Error, Result};

impl Graph {
    pub fn new(inputs: Vec<Input>, missing_values: &[String]) -> Self {
        let positions = inputs.iter().map(|input| input.name.clone()).zip(0..).collect();
        Self { inputs, positions, missing_values: missing_values.to_vec(), ..Self::default() }
    }

    /// The position of an input.
    pub fn input(&self, name: &str) -> Result<usize> {
        let unlisted = || Error::Model(format!("a term reads the column '{name}', which the model does not list"));
        self.positions.get(name).copied().ok_or_else(unlisted)
    }

    /// Adds a node, unless an equal one is there already.
    pub fn add(&mut self, node: Node) -> Id {
        let next = self.nodes.len();
        let id = match node {
            Node::Sum(..) | Node::Machine(_) | Node::Blend(_) => next,
            _ => *self.shared.entry(format!("{node:?}")).or_insert(next),
        };
        if id == next {
            self.nodes.push(node);
        }
        id
    }

    pub fn constant(&mut self, value: f64) -> Id {
        self.add(Node::Constant(value))
    }

    pub fn missing(&mut self) -> Id {
        self.constant(f64::NAN)
    }

    pub fn as_constant(&self, id: Id) -> Option<f64> {
        if let Node::Constant(value) = self.nodes[id] { Some(value) } else { None }
    }

    /// The number in an input.
    pub fn number(&mut self, input: usize) -> Result<Id> {
        let Input { name, .. } = &self.inputs[input];
        if self.inputs[input].is_text() {
            return Err(Error::Model(format!("the model reads the column '{name}' both as text and as a number")));
        }
        let marks: Vec<f64> = self.missing_values.iter().filter_map(|word| word.trim().parse().ok()).collect();
        let cell = self.add(Node::Number(input));
        let missing = self.missing();
        Ok(marks.into_iter().filter(|mark| mark.is_finite()).fold(cell, |value, mark| {
            let mark = self.constant(mark);
            self.choose((cell, Relation::Equal, mark), missing, value)
        }))
    }

    pub fn apply(&mut self, function: Unary, of: Id) -> Id {
        self.add(Node::Apply(function, of))
    }

    pub fn finite(&mut self, of: Id) -> Id {
        if matches!(self.nodes[of], Node::Constant(_) | Node::Apply(Unary::Finite, _)) {
            of
        } else {
            self.apply(Unary::Finite, of)
        }
    }

    pub fn combine(&mut self, left: Id, operator: Binary, right: Id) -> Id {
        match (self.as_constant(left), operator, self.as_constant(right)) {
            (Some(1.0), Binary::Multiply, _) => right,
            (_, Binary::Multiply | Binary::Divide | Binary::Power, Some(1.0)) => left,
            (_, Binary::Add | Binary::Subtract, Some(0.0)) => left,
            _ => self.add(Node::Combine(operator, left, right)),
        }
    }

    pub fn with_constant(&mut self, left: Id, operator: Binary, right: f64) -> Id {
        let right = self.constant(right);
        self.combine(left, operator, right)
    }

    pub fn times(&mut self, left: Id, right: Id) -> Id {
        self.combine(left, Binary::Multiply, right)
    }

    /// `constant + slope * of`
    pub fn line(&mut self, constant: f64, slope: f64, of: Id) -> Id {
        self.sum(constant, [(slope, of)])
    }

    pub fn sum(&mut self, mut constant: f64, terms: impl IntoIterator<Item = (f64, Id)>) -> Id {
        let mut varying = Vec::new();
        for (weight, id) in terms {
            match self.as_constant(id) {
                Some(value) => constant += weight * value,
                None => varying.push((weight, id)),
            }
        }
        match varying[..] {
            [] => self.constant(constant),
            [(1.0, only)] if constant == 0.0 => only,
            _ => self.add(Node::Sum(constant, varying)),
        }
    }

    pub fn choose(&mut self, (left, relation, right): (Id, Relation, Id), yes: Id, no: Id) -> Id {
        self.add(Node::Choose { left, relation, right, yes, no })
    }

    /// 1 where a relation holds, and 0 where it does not.
    pub fn holds(&mut self, test: (Id, Relation, Id)) -> Id {
        let (yes, no) = (self.constant(1.0), self.constant(0.0));
        self.choose(test, yes, no)
    }

    pub fn if_missing(&mut self, of: Id, yes: Id, no: Id) -> Id {
        self.add(Node::IfMissing { of, yes, no })
    }

    pub fn lookup(&mut self, code: Id, table: Vec<f64>) -> Id {
        match self.as_constant(code) {
            Some(code) => self.constant(if code.is_nan() { code } else { table[code as usize] }),
            None => self.add(Node::Lookup(code, table)),
        }
    }

    pub fn band(&mut self, of: Id, edges: Vec<f64>, passed: Relation) -> Id {
        self.add(Node::Band { of, edges, passed })
    }
}
