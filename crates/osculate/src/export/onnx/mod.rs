//! A model as an ONNX graph of standard operators.

mod builder;
mod kernel;
mod nodes;
mod proto;

use builder::{Builder, ML_DOMAIN};
use nodes::Translation;
use prost::Message;
use proto::{BOOL, DOUBLE, INT64, OperatorSet, STRING, Tensor, Value};

use super::{Answer, ExportSettings, unused_prefix};
use crate::graph::{Graph, Input};
use crate::{Error, Label, Model, Result};

/// The versions of the file, of the operators and of those for machine learning, as of ONNX 1.12.
const IR_VERSION: i64 = 8;
const OPERATOR_SETS: [(&str, i64); 2] = [("", 17), (ML_DOMAIN, 2)];
/// The input of a model of a bare matrix.
const MATRIX: &str = "X";

impl Model {
    /// The bytes of an ONNX file. It has an input for each raw column, or the matrix `X`, and gives `prediction` and
    /// then any `probabilities`. Its numbers are NaN for a row that [`Model::predict`] would refuse.
    pub fn to_onnx(&self, settings: &ExportSettings) -> Result<Vec<u8>> {
        let (graph, answer) = self.exported(settings)?;
        let matrix = self.matrix_width().map(|width| (MATRIX.to_owned(), width));
        let columns = &graph.inputs[self.matrix_width().unwrap_or(0)..];
        if graph.inputs.is_empty() || columns.iter().any(|input| input.name.is_empty()) {
            return Err(Error::Model("an ONNX graph needs at least one column, and a name for each".into()));
        }
        let input = |input: &Input| Value::new(&input.name, if input.is_text() { STRING } else { DOUBLE }, None);
        let inputs =
            matrix.iter().map(|(name, width)| Value::new(name, DOUBLE, Some(*width))).chain(columns.iter().map(input));
        let builder = Builder {
            graph: proto::Graph { name: self.kind().to_string(), inputs: inputs.collect(), ..proto::Graph::default() },
            prefix: unused_prefix("v", columns.iter().map(|input| input.name.as_str())),
        };
        let mut translation = Translation::new(builder, &graph, matrix, &answer.roots());
        match &answer {
            Answer::Means(means) => {
                let all = translation.matrix(&means.iter().map(|mean| mean.1).collect::<Vec<_>>());
                let width = Some(means.len()).filter(|&count| count > 1);
                output(&mut translation.builder, &graph, ("prediction", DOUBLE, width), &all);
            }
            Answer::Classes { class, probabilities } => {
                let class = translation.column(*class);
                let all = translation.matrix(&probabilities.iter().map(|each| each.1).collect::<Vec<_>>());
                let builder = &mut translation.builder;
                let (element, labels) = labels(self.classes());
                let labels = builder.tensor(element, &[probabilities.len()], labels);
                let index = builder.index(&class);
                let label = builder.op("Gather", &[&labels, &index]);
                output(builder, &graph, ("prediction", element, None), &label);
                output(builder, &graph, ("probabilities", DOUBLE, Some(probabilities.len())), &all);
            }
        }
        let columns = if let Answer::Classes { probabilities, .. } = &answer { &probabilities[..] } else { &[] };
        let classes =
            serde_json::Value::from_iter(columns.iter().map(|each| self.classes()[each.0].to_string())).to_string();
        let classes = (!self.classes().is_empty()).then(|| proto::Entry { key: "classes".into(), value: classes });
        let file = proto::Model {
            ir_version: IR_VERSION,
            producer_name: "osculate".into(),
            producer_version: crate::VERSION.into(),
            graph: Some(translation.builder.graph),
            operator_sets: OPERATOR_SETS.map(|(domain, version)| OperatorSet { domain: domain.into(), version }).into(),
            metadata: classes.into_iter().collect(),
        };
        if file.encoded_len() > i32::MAX as usize {
            return Err(Error::Model("the model is larger than the 2 GB that an ONNX file can hold".into()));
        }
        Ok(file.encode_to_vec())
    }
}

/// Gives a matrix its name as an output, and makes it a vector if it has no `width`.
fn output(builder: &mut Builder, graph: &Graph, (name, element, width): (&str, i32, Option<usize>), matrix: &str) {
    let mut name = name.to_owned();
    while graph.input(&name).is_ok() {
        name.push('_');
    }
    _ = if width.is_some() { builder.op("Identity", &[matrix]) } else { builder.on_second_axis("Squeeze", matrix) };
    builder.graph.outputs.push(Value::new(&name, element, width));
    builder.graph.nodes.last_mut().expect("a node was just added").outputs = vec![name];
}

/// The classes in their own type, or as text if they are of several.
fn labels(classes: &[Label]) -> (i32, Tensor) {
    let mut tensor = Tensor::default();
    for label in classes {
        match *label {
            Label::Bool(value) => tensor.truths.push(value.into()),
            Label::Integer(value) => {
                tensor.integers.push(value);
                tensor.doubles.push(value as f64);
            }
            Label::Float(value) => tensor.doubles.push(value),
            Label::Text(_) => {}
        }
    }
    match classes.len() {
        all if all == tensor.truths.len() => (BOOL, tensor),
        all if all == tensor.integers.len() => (INT64, Tensor { doubles: Vec::new(), ..tensor }),
        all if all == tensor.doubles.len() => (DOUBLE, Tensor { integers: Vec::new(), ..tensor }),
        _ => (STRING, Tensor { strings: classes.iter().map(ToString::to_string).collect(), ..Tensor::default() }),
    }
}
