//! Adds operators and constants to an ONNX graph. Each call returns the name of its result.

use super::proto::{self, Attribute, DOUBLE, INT64, Tensor};

pub(super) const ML_DOMAIN: &str = "ai.onnx.ml";

pub(super) struct Builder {
    pub graph: proto::Graph,
    /// What no name of the user's starts with.
    pub prefix: String,
}

impl Builder {
    fn next_name(&self) -> String {
        format!("{}{}", self.prefix, self.graph.nodes.len() + self.graph.initializers.len())
    }

    pub fn tensor(&mut self, element: i32, shape: &[usize], tensor: Tensor) -> String {
        let name = self.next_name();
        let shape = shape.iter().map(|&size| size as i64).collect();
        self.graph.initializers.push(Tensor { name: name.clone(), shape, element, ..tensor });
        name
    }

    pub fn doubles(&mut self, doubles: Vec<f64>, shape: &[usize]) -> String {
        self.tensor(DOUBLE, shape, Tensor { doubles, ..Tensor::default() })
    }

    pub fn vector(&mut self, values: Vec<f64>) -> String {
        let count = values.len();
        self.doubles(values, &[count])
    }

    pub fn scalar(&mut self, value: f64) -> String {
        self.doubles(vec![value], &[])
    }

    pub fn integers(&mut self, integers: Vec<i64>) -> String {
        self.tensor(INT64, &[integers.len()], Tensor { integers, ..Tensor::default() })
    }

    pub fn with(&mut self, operator: &str, inputs: &[&str], attributes: Vec<Attribute>) -> String {
        let name = self.next_name();
        let domain = if operator == "LabelEncoder" { ML_DOMAIN } else { "" };
        let inputs = inputs.iter().map(|&input| input.into()).collect();
        let outputs = vec![name.clone()];
        self.graph.nodes.push(proto::Node {
            inputs,
            outputs,
            operator: operator.into(),
            attributes,
            domain: domain.into(),
        });
        name
    }

    pub fn op(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.with(operator, inputs, Vec::new())
    }

    pub fn with_scalar(&mut self, operator: &str, left: &str, right: f64) -> String {
        let right = self.scalar(right);
        self.op(operator, &[left, &right])
    }

    pub fn cast(&mut self, of: &str, element: i32) -> String {
        self.with("Cast", &[of], vec![Attribute::of_integer("to", element.into())])
    }

    /// An operator that takes an axis, across the columns.
    pub fn across(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.with(operator, inputs, vec![Attribute::of_integer("axis", 1)])
    }

    /// Some columns of a matrix.
    pub fn columns(&mut self, matrix: &str, positions: impl IntoIterator<Item = usize>) -> String {
        let positions = self.integers(positions.into_iter().map(|position| position as i64).collect());
        self.across("Gather", &[matrix, &positions])
    }

    /// An operator that takes a list of axes, on the second.
    pub fn on_second_axis(&mut self, operator: &str, of: &str) -> String {
        let axes = self.integers(vec![1]);
        self.op(operator, &[of, &axes])
    }

    /// A matrix times a constant one of `width` columns. It is no MatMul, into which runtimes fold a neighbouring
    /// factor in single precision.
    pub fn product(&mut self, matrix: &str, entries: Vec<f64>, width: usize) -> String {
        let height = entries.len() / width;
        let right = self.doubles(entries, &[height, width]);
        self.op("Gemm", &[matrix, &right])
    }

    /// `value`, or NaN where `of` is.
    pub fn or_missing(&mut self, of: &str, value: &str) -> String {
        let is_missing = self.op("IsNaN", &[of]);
        self.op("Where", &[&is_missing, of, value])
    }

    /// A whole number, or 0 for NaN.
    pub fn index(&mut self, of: &str) -> String {
        let is_missing = self.op("IsNaN", &[of]);
        let zero = self.scalar(0.0);
        let present = self.op("Where", &[&is_missing, &zero, of]);
        self.cast(&present, INT64)
    }

    /// The value beside the key that equals a cell, or else `other`.
    pub fn map(&mut self, of: &str, keys: Attribute, mut values: Vec<f64>, other: f64) -> String {
        let positions = Attribute::of_integers("values_int64s", (0..values.len() as i64).collect());
        let fallback = Attribute::of_integer("default_int64", values.len() as i64);
        let position = self.with("LabelEncoder", &[of], vec![keys, positions, fallback]);
        values.push(other);
        let values = self.vector(values);
        self.op("Gather", &[&values, &position])
    }
}
