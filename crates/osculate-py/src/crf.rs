//! Chain CRFs: Python's sequences of feature dicts in, labels out.

use osculate::{CrfModel, CrfSettings, Run, Sequences, Template};
use osculate_cli::allocator::Thrift;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};

use crate::errors::{from_json, to_json, to_python, watched};

/// Deeper than this, a feature dict contains itself.
const DEEPEST: usize = 64;

fn refusal(data: &Sequences, problem: &str) -> PyErr {
    PyValueError::new_err(format!("sequence {}: {problem}", data.len()))
}

fn text<'a>(data: &Sequences, name: &'a Bound<'_, PyAny>) -> PyResult<&'a str> {
    if let Ok(bytes) = name.cast::<PyBytes>() {
        return std::str::from_utf8(bytes.as_bytes()).map_err(|_| refusal(data, &format!("{name:?} is not UTF-8")));
    }
    name.cast::<PyString>().map_err(|_| refusal(data, &format!("{name:?} is not a string")))?.to_str()
}

/// Adds what `value` holds under the prefix `name`, joining keys with colons as python-crfsuite does.
fn add_value(data: &mut Sequences, name: &mut String, value: &Bound<'_, PyAny>, depth: usize) -> PyResult<()> {
    let length = name.len();
    let extend = |name: &mut String, part: &str| {
        name.truncate(length);
        name.push_str(if depth > 0 { ":" } else { "" });
        name.push_str(part);
    };
    if depth > DEEPEST {
        return Err(refusal(data, "its features are nested too deeply"));
    }
    if value.is_instance_of::<PyString>() || value.is_instance_of::<PyBytes>() {
        extend(name, text(data, value)?);
        return data.add_attribute(name, 1.0).map_err(to_python);
    }
    if let Ok(features) = value.cast::<PyDict>() {
        for (key, value) in features.iter() {
            extend(name, text(data, &key)?);
            add_value(data, name, &value, depth + 1)?;
        }
        return Ok(());
    }
    if let Some(number) = (depth > 0).then(|| value.extract::<f64>().ok()).flatten() {
        return data.add_attribute(name, number).map_err(to_python);
    }
    let unusable =
        |_| refusal(data, &format!("{value:?} is not a feature dict, a list of strings or a number in a dict"));
    for item in value.try_iter().map_err(unusable)? {
        extend(name, text(data, &item?)?);
        data.add_attribute(name, 1.0).map_err(to_python)?;
    }
    Ok(())
}

fn add_tokens(data: &mut Sequences, tokens: &Bound<'_, PyAny>) -> PyResult<usize> {
    if tokens.is_instance_of::<PyDict>() || tokens.is_instance_of::<PyString>() || tokens.is_instance_of::<PyBytes>() {
        return Err(refusal(data, "it must be a list of tokens"));
    }
    let mut name = String::new();
    let before = data.tokens();
    for token in tokens.try_iter()? {
        name.clear();
        add_value(data, &mut name, &token?, 0)?;
        data.end_token();
        tokens.py().check_signals()?;
    }
    Ok(data.tokens() - before)
}

/// Under a template, a token is a word or a list of columns.
fn untagged(sequences: &Bound<'_, PyAny>, template: Option<Template>) -> PyResult<Sequences> {
    let mut data = Sequences::new();
    for tokens in sequences.try_iter()? {
        if let Some(template) = template {
            let cells = |token: Bound<'_, PyAny>| token.extract().map(|word| vec![word]).or_else(|_| token.extract());
            let rows: Vec<Vec<String>> = tokens?.try_iter()?.map(|token| cells(token?)).collect::<PyResult<_>>()?;
            template.append(&mut data, &rows, &[]).map_err(to_python)?;
        } else {
            add_tokens(&mut data, &tokens?)?;
            data.end_sequence().map_err(to_python)?;
        }
    }
    Ok(data)
}

#[pyclass(module = "osculate._native")]
pub struct Crf(CrfModel);

#[pymethods]
impl Crf {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        CrfModel::from_bytes(bytes).map(Self).map_err(to_python)
    }

    /// Returns the model, and the report as JSON. `pairs` yields each sequence's tokens and labels.
    #[staticmethod]
    fn fit(
        settings: &str,
        pairs: &Bound<'_, PyAny>,
        weights: Option<Vec<f64>>,
        on_step: Option<Py<PyAny>>,
    ) -> PyResult<(Self, String)> {
        let settings: CrfSettings = from_json(settings)?;
        let _thrift = settings.memory_limit.and_then(Thrift::under);
        let mut data = Sequences::new();
        for pair in pairs.try_iter()? {
            let (tokens, labels): (Bound<'_, PyAny>, Vec<Bound<'_, PyAny>>) = pair?.extract()?;
            let count = add_tokens(&mut data, &tokens)?;
            if count != labels.len() {
                return Err(refusal(&data, &format!("it has {count} tokens but {} labels", labels.len())));
            }
            for label in &labels {
                let label = text(&data, label)?;
                data.add_label(label);
            }
            data.end_sequence().map_err(to_python)?;
        }
        if let Some(weights) = weights {
            if weights.len() != data.len() {
                let problem = format!("there are {} sequences but {} weights", data.len(), weights.len());
                return Err(PyValueError::new_err(problem));
            }
            weights.iter().enumerate().try_for_each(|(at, &weight)| data.set_weight(at, weight)).map_err(to_python)?;
        }
        let (model, report) = watched(pairs.py(), on_step, |observer, _| {
            let mut run = Run::default();
            run.observer = Some(&mut *observer);
            settings.fit_with(&data, run)
        })?;
        Ok((Self(model), to_json(&report)?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.0.to_bytes().map_err(to_python)?))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((self.to_bytes(py)?,))
    }

    fn settings(&self) -> PyResult<String> {
        to_json(self.0.settings())
    }

    fn labels(&self) -> Vec<String> {
        self.0.classes().to_vec()
    }

    fn state_features(&self) -> Vec<(&str, &str, f64)> {
        self.0.state_features().collect()
    }

    fn transition_features(&self) -> Vec<(&str, &str, f64)> {
        self.0.transition_features().collect()
    }

    fn tag(&self, sequences: &Bound<'_, PyAny>, threads: Option<usize>) -> PyResult<Vec<Vec<usize>>> {
        let data = untagged(sequences, self.0.template())?;
        sequences.py().detach(|| self.0.predict_on(&data, threads)).map_err(to_python)
    }

    fn marginals(&self, sequences: &Bound<'_, PyAny>, threads: Option<usize>) -> PyResult<Vec<Vec<f64>>> {
        let data = untagged(sequences, self.0.template())?;
        sequences.py().detach(|| self.0.predict_marginals_on(&data, threads)).map_err(to_python)
    }
}
