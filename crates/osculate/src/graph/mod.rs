//! The arithmetic of one row's prediction, as a list of small steps. SQL and ONNX print it, and one row runs it.
//!
//! Every value is a double, the codes of levels too. NaN stands for a missing cell, and for a row that prediction
//! refuses. Every step but `IfMissing` passes it on.

mod build;
mod curve;
mod run;
mod special;

use std::collections::HashMap;

pub(crate) use curve::{Curve, Piece};
pub(crate) use run::Runner;

use crate::ColumnRole;

/// The position of a node. Operands come before the nodes that use them.
pub(crate) type Id = usize;

/// A raw column.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub name: String,
    pub role: ColumnRole,
}

impl Input {
    pub fn is_text(&self) -> bool {
        self.role == ColumnRole::Category
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unary {
    Abs,
    Exp,
    /// The number itself, or NaN if it is infinite. A database may take any huge number as such.
    Finite,
    Floor,
    Log,
    Sin,
    Sqrt,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Relation {
    Below,
    AtMost,
    Equal,
}

/// The code of each way to write a level.
#[derive(Clone, Debug)]
pub(crate) struct Spellings {
    /// Sorted by text.
    pub known: Vec<(String, f64)>,
    pub missing: f64,
    pub unseen: f64,
}

/// Scores that weigh a kernel's values at some centres.
#[derive(Clone, Debug)]
pub(crate) struct Machine {
    pub function: osculate_engine::design::Function,
    pub coordinates: Vec<Id>,
    /// A row of coordinates for each centre.
    pub centers: Vec<f64>,
    /// A row for each centre, with a weight for each output.
    pub weights: Vec<f64>,
    pub outputs: usize,
}

/// A weighted sum of some rows of a table.
#[derive(Clone, Debug)]
pub(crate) struct Blend {
    /// The number of each row, and its weight.
    pub picks: Vec<(Id, Id)>,
    pub table: Vec<f64>,
    pub width: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Constant(f64),
    /// An input of numbers or dates. A cell that cannot be read is infinite.
    Number(usize),
    /// An input of text, which only `Level` reads. With `trims`, outer spaces do not count.
    Text {
        input: usize,
        trims: bool,
    },
    Level(Id, Box<Spellings>),
    /// The code beside the key that equals a number, or else `other`. The keys rise.
    Match {
        of: Id,
        keys: Vec<(f64, f64)>,
        other: f64,
    },
    /// How many of the rising edges are in this relation to a number. There is at least one.
    Band {
        of: Id,
        edges: Vec<f64>,
        passed: Relation,
    },
    Curve(Id, Curve),
    /// The entry of a table at a code.
    Lookup(Id, Vec<f64>),
    /// The operand is within the function's domain, or missing.
    Apply(Unary, Id),
    Combine(Binary, Id, Id),
    Choose {
        left: Id,
        relation: Relation,
        right: Id,
        yes: Id,
        no: Id,
    },
    IfMissing {
        of: Id,
        yes: Id,
        no: Id,
    },
    /// A constant and some weighted values.
    Sum(f64, Vec<(f64, Id)>),
    /// The largest of some values that are all missing if one is.
    Greatest(Vec<Id>),
    /// The position of the first of some values that equals another.
    Find(Vec<Id>, Id),
    /// These two give several values, which only `Output` reads.
    Machine(Box<Machine>),
    Blend(Box<Blend>),
    Output(Id, usize),
}

impl Node {
    pub fn operands(&self) -> Vec<Id> {
        match self {
            Self::Constant(_) | Self::Number(_) | Self::Text { .. } => Vec::new(),
            Self::Level(of, _) | Self::Lookup(of, _) | Self::Apply(_, of) | Self::Output(of, _) => vec![*of],
            Self::Match { of, .. } | Self::Band { of, .. } | Self::Curve(of, _) => vec![*of],
            Self::Combine(_, left, right) => vec![*left, *right],
            Self::Choose { left, right, yes, no, .. } => vec![*left, *right, *yes, *no],
            Self::IfMissing { of, yes, no } => vec![*of, *yes, *no],
            Self::Sum(_, terms) => terms.iter().map(|term| term.1).collect(),
            Self::Greatest(values) => values.clone(),
            Self::Find(values, wanted) => [&values[..], &[*wanted]].concat(),
            Self::Machine(machine) => machine.coordinates.clone(),
            Self::Blend(blend) => blend.picks.iter().flat_map(|&(row, weight)| [row, weight]).collect(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Graph {
    pub inputs: Vec<Input>,
    pub nodes: Vec<Node>,
    /// More words and numbers that mark a missing cell.
    pub missing_values: Vec<String>,
    /// The position of each input, and of each node that may be asked for again, by its description.
    positions: HashMap<String, usize>,
    shared: HashMap<String, Id>,
}

impl Graph {
    /// Which nodes these need.
    pub fn needed(&self, roots: &[Id]) -> Vec<bool> {
        let mut is_needed = vec![false; self.nodes.len()];
        roots.iter().for_each(|&root| is_needed[root] = true);
        for id in (0..self.nodes.len()).rev() {
            if is_needed[id] {
                self.nodes[id].operands().into_iter().for_each(|operand| is_needed[operand] = true);
            }
        }
        is_needed
    }
}
