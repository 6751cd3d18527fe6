//! Each node as ONNX operators. A value is a matrix of one column, or a scalar if it is the same for all rows.

use std::collections::BTreeMap;

use super::builder::Builder;
use super::proto::{Attribute, DOUBLE, INT64};
use crate::export::EXACT_INTEGERS;
use crate::graph::{Binary, Blend, Curve, Graph, Id, Node, Piece, Relation, Unary};

/// A shorter sum is written out, and a longer one is a product of matrices.
const WRITTEN_TERMS: usize = 3;
/// A level is listed with up to so many spaces after it, while that gives a column no more than so many keys.
const MOST_PADDING: usize = 64;
const PADDED_KEYS: usize = 100_000;

pub(super) struct Translation<'g> {
    pub builder: Builder,
    graph: &'g Graph,
    /// The name and the width of the matrix that holds the first inputs.
    matrix: Option<(String, usize)>,
    names: Vec<Option<String>>,
    /// Whether each node differs from row to row.
    varies: Vec<bool>,
}

impl Relation {
    fn operator(self) -> &'static str {
        match self {
            Self::Below => "Less",
            Self::AtMost => "LessOrEqual",
            Self::Equal => "Equal",
        }
    }
}

impl<'g> Translation<'g> {
    pub fn new(builder: Builder, graph: &'g Graph, matrix: Option<(String, usize)>, roots: &[Id]) -> Self {
        let count = graph.nodes.len();
        let mut translation = Self { builder, graph, matrix, names: vec![None; count], varies: Vec::new() };
        for (id, (node, is_needed)) in graph.nodes.iter().zip(graph.needed(roots)).enumerate() {
            let is_input = matches!(node, Node::Number(_) | Node::Text { .. });
            translation.varies.push(is_input || node.operands().into_iter().any(|operand| translation.varies[operand]));
            // Inputs wait until they are asked for, as a sum takes those of a matrix all at once.
            if is_needed && !is_input {
                translation.value(id);
            }
        }
        translation
    }

    fn value(&mut self, id: Id) -> String {
        let name = self.names[id].take().unwrap_or_else(|| self.translate(id));
        self.names[id].insert(name).clone()
    }

    fn input(&mut self, input: usize) -> String {
        match &self.matrix {
            Some((matrix, width)) if input < *width => self.builder.columns(matrix, [input]),
            _ => self.builder.on_second_axis("Unsqueeze", &self.graph.inputs[input].name),
        }
    }

    /// A value with an entry for each row.
    pub fn column(&mut self, id: Id) -> String {
        let value = self.value(id);
        if self.varies[id] {
            return value;
        }
        let first = self.input(0);
        let shape = self.builder.op("Shape", &[&first]);
        self.builder.op("Expand", &[&value, &shape])
    }

    /// Some values side by side.
    pub fn matrix(&mut self, ids: &[Id]) -> String {
        if let Some((matrix, width)) = &self.matrix {
            let position = |&id: &Id| if let Node::Number(input) = self.graph.nodes[id] { Some(input) } else { None };
            match ids.iter().map(|id| position(id).filter(|input| input < width)).collect::<Option<Vec<_>>>() {
                Some(positions) if positions.iter().copied().eq(0..*width) => return matrix.clone(),
                Some(positions) => return self.builder.columns(matrix, positions),
                None => {}
            }
        }
        let columns: Vec<String> = ids.iter().map(|&id| self.column(id)).collect();
        self.builder.across("Concat", &columns.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn translate(&mut self, id: Id) -> String {
        match &self.graph.nodes[id] {
            Node::Constant(value) => self.builder.scalar(*value),
            Node::Number(input) | Node::Text { input, .. } => self.input(*input),
            Node::Level(text, spellings) => {
                // A tensor of text has no other way to leave a cell out.
                let mut all: BTreeMap<String, f64> =
                    (0..=MOST_PADDING).map(|count| (" ".repeat(count), spellings.missing)).collect();
                // No operator trims text, so the commonest padding is listed.
                if matches!(self.graph.nodes[*text], Node::Text { trims: true, .. }) {
                    let width = (PADDED_KEYS / spellings.known.len().max(1)).clamp(1, MOST_PADDING);
                    for (key, code) in &spellings.known {
                        let after = (1..=width).map(|count| key.clone() + &" ".repeat(count));
                        all.extend(after.chain([format!(" {key}"), format!(" {key} ")]).map(|padded| (padded, *code)));
                    }
                }
                all.extend(spellings.known.iter().cloned());
                let (keys, codes) = all.into_iter().unzip();
                let text = self.value(*text);
                self.builder.map(&text, Attribute::of_strings("keys_strings", keys), codes, spellings.unseen)
            }
            Node::Match { of, keys, other } => self.matched(*of, keys, *other),
            Node::Band { of, edges, passed } => {
                let of = self.column(*of);
                let count = self.count(&of, edges.clone(), *passed);
                self.builder.or_missing(&of, &count)
            }
            Node::Curve(of, curve) => self.curve(*of, curve),
            Node::Lookup(code, table) => {
                let code = self.value(*code);
                let table = self.builder.vector(table.clone());
                let index = self.builder.index(&code);
                let entry = self.builder.op("Gather", &[&table, &index]);
                self.builder.or_missing(&code, &entry)
            }
            Node::Apply(function, of) => {
                let of = self.value(*of);
                let operator = match function {
                    Unary::Abs => "Abs",
                    Unary::Exp => "Exp",
                    Unary::Finite => {
                        // Infinity less itself is NaN.
                        let zero = self.builder.op("Sub", &[&of, &of]);
                        return self.builder.op("Add", &[&of, &zero]);
                    }
                    Unary::Floor => "Floor",
                    Unary::Log => "Log",
                    Unary::Sin => "Sin",
                    Unary::Sqrt => "Sqrt",
                };
                self.builder.op(operator, &[&of])
            }
            Node::Combine(operator, left, right) => {
                let operator = match operator {
                    Binary::Add => "Add",
                    Binary::Subtract => "Sub",
                    Binary::Multiply => "Mul",
                    Binary::Divide => "Div",
                    Binary::Power => "Pow",
                };
                let [left, right] = [*left, *right].map(|id| self.value(id));
                let value = self.builder.op(operator, &[&left, &right]);
                // NaN to the power 0 is 1, and so is 1 to the power NaN.
                [left, right]
                    .iter()
                    .filter(|_| operator == "Pow")
                    .fold(value, |value, side| self.builder.or_missing(side, &value))
            }
            &Node::Choose { left, relation, right, yes, no } => {
                let names = [left, right, yes, no].map(|id| self.value(id));
                let holds = self.builder.op(relation.operator(), &[&names[0], &names[1]]);
                let chosen = self.builder.op("Where", &[&holds, &names[2], &names[3]]);
                let compared = [left, right].into_iter().zip(&names).filter(|side| self.varies[side.0]);
                compared.fold(chosen, |value, (_, side)| self.builder.or_missing(side, &value))
            }
            &Node::IfMissing { of, yes, no } => {
                let [of, yes, no] = [of, yes, no].map(|id| self.value(id));
                let is_missing = self.builder.op("IsNaN", &[&of]);
                self.builder.op("Where", &[&is_missing, &yes, &no])
            }
            Node::Sum(constant, terms) => self.sum(*constant, terms),
            Node::Greatest(values) => {
                let values = self.matrix(values);
                self.builder.with("ReduceMax", &[&values], vec![Attribute::of_integers("axes", vec![1])])
            }
            Node::Find(values, wanted) => {
                let values = self.matrix(values);
                let wanted = self.value(*wanted);
                let are_equal = self.builder.op("Equal", &[&values, &wanted]);
                let hits = self.builder.cast(&are_equal, DOUBLE);
                let first = self.builder.across("ArgMax", &[&hits]);
                self.builder.cast(&first, DOUBLE)
            }
            Node::Machine(machine) => {
                let rows = self.matrix(&machine.coordinates);
                self.builder.machine(machine, &rows)
            }
            Node::Blend(blend) => self.blend(blend),
            Node::Output(machine, output) => {
                let outputs = self.value(*machine);
                self.builder.columns(&outputs, [*output])
            }
        }
    }

    fn sum(&mut self, constant: f64, terms: &[(f64, Id)]) -> String {
        if terms.len() <= WRITTEN_TERMS {
            return terms.iter().fold(self.builder.scalar(constant), |sum, &(weight, id)| {
                let value = self.value(id);
                let term = self.builder.with_scalar("Mul", &value, weight);
                self.builder.op("Add", &[&sum, &term])
            });
        }
        let (weights, ids): (Vec<f64>, Vec<Id>) = terms.iter().copied().unzip();
        let values = self.matrix(&ids);
        let sum = self.builder.product(&values, weights, 1);
        self.builder.with_scalar("Add", &sum, constant)
    }

    fn curve(&mut self, of: Id, curve: &Curve) -> String {
        let of = self.column(of);
        let count = self.count(&of, curve.knots.clone(), Relation::AtMost);
        let index = self.builder.cast(&count, INT64);
        let fields: [fn(&Piece) -> f64; 3] = [|piece| piece.start, |piece| piece.level, |piece| piece.slope];
        let [start, level, slope] = fields.map(|field| {
            let table = self.builder.vector(curve.pieces.iter().map(field).collect());
            self.builder.op("Gather", &[&table, &index])
        });
        let beyond = self.builder.op("Sub", &[&of, &start]);
        let rise = self.builder.op("Mul", &[&slope, &beyond]);
        self.builder.op("Add", &[&level, &rise])
    }

    fn blend(&mut self, Blend { picks, table, width }: &Blend) -> String {
        let table = self.builder.doubles(table.clone(), &[table.len() / width, *width]);
        picks.iter().fold(self.builder.scalar(0.0), |sum, &(row, weight)| {
            let (row, weight) = (self.column(row), self.value(weight));
            let index = self.builder.index(&row);
            let weight = self.builder.or_missing(&row, &weight);
            let index = self.builder.on_second_axis("Squeeze", &index);
            let rows = self.builder.op("Gather", &[&table, &index]);
            let weighted = self.builder.op("Mul", &[&rows, &weight]);
            self.builder.op("Add", &[&sum, &weighted])
        })
    }

    /// How many edges are in a relation to each value.
    fn count(&mut self, of: &str, edges: Vec<f64>, relation: Relation) -> String {
        let edges = self.builder.vector(edges);
        let holds = self.builder.op(relation.operator(), &[&edges, of]);
        let ones = self.builder.cast(&holds, DOUBLE);
        self.builder.on_second_axis("ReduceSum", &ones)
    }

    /// Finds the one key that a value could be, by hashing if the keys are whole, and then compares them.
    fn matched(&mut self, of: Id, keys: &[(f64, f64)], other: f64) -> String {
        let of = self.column(of);
        let (mut keys, mut codes): (Vec<f64>, Vec<f64>) = keys.iter().copied().unzip();
        let position = if !keys.is_empty() && keys.iter().all(|key| key.fract() == 0.0 && key.abs() < EXACT_INTEGERS) {
            let whole = self.builder.index(&of);
            let integers = Attribute::of_integers("keys_int64s", keys.iter().map(|&key| key as i64).collect());
            self.builder.map(&whole, integers, (0..keys.len()).map(|at| at as f64).collect(), keys.len() as f64)
        } else {
            self.count(&of, [&keys[..], &[f64::INFINITY]].concat(), Relation::Below)
        };
        keys.push(f64::NAN);
        codes.push(other);
        let position = self.builder.index(&position);
        let [key, code] = [keys, codes].map(|table| {
            let table = self.builder.vector(table);
            self.builder.op("Gather", &[&table, &position])
        });
        let is_key = self.builder.op("Equal", &[&key, &of]);
        let other = self.builder.scalar(other);
        let code = self.builder.op("Where", &[&is_key, &code, &other]);
        self.builder.or_missing(&of, &code)
    }
}
