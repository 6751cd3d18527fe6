//! How a model does on some rows. The evaluations of the parts of a Dask collection add up.

use osculate::{Dataset, internal};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{AnyColumn, Batch, Numbers};
use crate::errors::{to_json, to_python};
use crate::model::Model;

/// One for each target.
#[pyclass(module = "osculate._native")]
pub struct Evaluation(Vec<internal::Evaluation>);

#[pymethods]
impl Evaluation {
    #[new]
    fn new(parts: Vec<Vec<u8>>) -> PyResult<Self> {
        let parts = parts.iter().map(|bytes| internal::Evaluation::from_bytes(bytes).map_err(to_python));
        parts.collect::<PyResult<_>>().map(Self)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<Vec<u8>>,)> {
        Ok((self.0.iter().map(|part| part.to_bytes().map_err(to_python)).collect::<PyResult<_>>()?,))
    }

    /// All that `judgement` needs. The other model comes with the same rows, as it reads them, or else as its
    /// predictions.
    #[staticmethod]
    fn full(
        py: Python<'_>,
        model: &Model,
        batch: Batch<'_>,
        by: Option<AnyColumn<'_>>,
        against: Option<(PyRef<'_, Model>, Batch<'_>)>,
        predictions: Option<Numbers<'_>>,
    ) -> PyResult<Self> {
        let data = batch.dataset()?;
        let predictions = predictions.as_ref().map(Numbers::as_slice).transpose()?;
        let by = by.as_ref().map(AnyColumn::column).transpose()?;
        let against =
            against.as_ref().map(|(other, batch)| batch.dataset().map(|data| (&other.0, data))).transpose()?;
        let evaluate = || {
            let names = Vec::from_iter(by.as_ref().map(|column| column.name.clone()));
            let mut evaluation = internal::Evaluation::new(&model.0).by(&names);
            let mut others = Vec::new();
            if let Some((other, rows)) = against {
                evaluation = evaluation.against(&model.0, other, other.kind().to_string())?;
                others = other.outcomes(&rows)?;
            } else if let Some(predictions) = predictions {
                evaluation = evaluation.against(&model.0, &model.0, "predictions".into())?;
                others = model.0.outcomes_given(&data, predictions)?;
            }
            evaluation.add(&model.0, &data, &Vec::from_iter(&by), &others)?;
            Ok(Self(vec![evaluation]))
        };
        py.detach(evaluate).map_err(to_python)
    }

    /// All that `score` needs.
    #[staticmethod]
    fn unranked(py: Python<'_>, model: &Model, batch: Batch<'_>) -> PyResult<Self> {
        let data = batch.dataset()?;
        let given = data.target_names().len().max(1);
        let fitted = model.0.target_names().len().max(1);
        if given != fitted {
            return Err(PyValueError::new_err(format!("y has {given} targets, but the model was fitted to {fitted}")));
        }
        let evaluate = |model: &osculate::Model, data: &Dataset<'_>| {
            let mut evaluation = internal::Evaluation::new(model).unranked();
            evaluation.add(model, data, &[], &[]).map(|_| evaluation)
        };
        let of_target = |index| match model.0.for_target(index).zip(data.for_target(index)) {
            Some((own, rows)) => evaluate(&own, &rows),
            None => evaluate(&model.0, &data),
        };
        py.detach(|| (0..fitted).map(of_target).collect::<osculate::Result<_>>()).map(Self).map_err(to_python)
    }

    /// Adds the evaluation of later rows, and leaves that one empty.
    fn absorb(&mut self, other: &mut Self) {
        self.0.iter_mut().zip(other.0.drain(..)).for_each(|(own, more)| own.absorb(more));
    }

    /// What `osculate evaluate --json` prints. It uses the evaluation up.
    fn judgement(&mut self, py: Python<'_>, model: &Model) -> PyResult<String> {
        let evaluation = self.0.pop().ok_or_else(|| PyValueError::new_err("the evaluation is used up"))?;
        Ok(py.detach(|| evaluation.finish(&model.0)).map_err(to_python)?.to_json(&model.0).to_string())
    }

    /// The accuracy, the concordance or the explained deviance. With several targets, it is the mean of theirs. It uses
    /// the evaluation up.
    fn score(&mut self, model: &Model) -> PyResult<f64> {
        let count = self.0.len() as f64;
        let share = |(index, evaluation): (usize, internal::Evaluation)| {
            let own = model.0.for_target(index);
            let metrics = evaluation.finish(own.as_ref().unwrap_or(&model.0)).map_err(to_python)?.metrics;
            Ok(["accuracy", "concordance", "explained_deviance"]
                .iter()
                .find_map(|name| metrics.get(name))
                .unwrap_or(f64::NEG_INFINITY)
                / count)
        };
        self.0.drain(..).enumerate().map(share).sum()
    }
}

/// JSON.
#[pyfunction]
pub fn stability(earlier: Numbers<'_>, later: Numbers<'_>) -> PyResult<String> {
    to_json(
        &osculate::Stability::of_scores(earlier.as_slice()?.to_vec(), later.as_slice()?.to_vec()).map_err(to_python)?,
    )
}
