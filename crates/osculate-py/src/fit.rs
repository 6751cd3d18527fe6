//! Fitting, from settings given as JSON.

use std::time::{Duration, Instant};

use numpy::{IntoPyArray, PyArray1};
use osculate::{Centers, Estimator, LinearSettings, ModelKind, NeuronSettings, Run};
use osculate_cli::allocator::Thrift;
use pyo3::prelude::*;

use crate::arrays::{AnyTable, Batch};
use crate::cluster::AnyData;
use crate::errors::{from_json, to_json, to_python, watched};
use crate::model::Model;

/// Returns the model, and the report as JSON. `progress` has what to call at each step, and the seconds already spent
/// of any time limit.
#[pyfunction]
pub fn fit(
    py: Python<'_>,
    kind: &str,
    settings: &str,
    data: AnyData<'_>,
    centers: Option<AnyTable<'_>>,
    warm_start: Option<&Model>,
    progress: (Option<Py<PyAny>>, f64),
) -> PyResult<(Model, String)> {
    let (on_step, spent) = progress;
    let started = Instant::now().checked_sub(Duration::from_secs_f64(spent));
    let mut settings = match kind.parse().map_err(to_python)? {
        ModelKind::Additive => Estimator::Additive(from_json(settings)?),
        ModelKind::Kernel => Estimator::Kernel(from_json(settings)?),
        ModelKind::Neuron => Estimator::Neuron(from_json(settings)?),
        _ => Estimator::Linear(from_json(settings)?),
    };
    if let (Estimator::Kernel(settings), Some(centers)) = (&mut settings, centers) {
        let table = centers.table()?;
        settings.centers = Centers::Given(table.take(&(0..table.rows()).collect::<Vec<_>>()));
    }
    let _thrift = settings.options_mut().memory_limit.and_then(Thrift::under);
    let data = data.source()?;
    let (model, report) = watched(py, on_step, |observer, raised| {
        let mut run = Run::default();
        run.observer = Some(&mut *observer);
        run.started = started;
        run.warm_start = warm_start.map(|model| &model.0);
        data.with(raised, |data| settings.fit_with(data, run))
    })?;
    Ok((Model(model), to_json(&report)?))
}

#[pyfunction]
pub fn partial_fit(py: Python<'_>, settings: &str, batch: Batch<'_>, previous: Option<&Model>) -> PyResult<Model> {
    let settings: NeuronSettings = from_json(settings)?;
    let data = batch.dataset()?;
    py.detach(|| settings.partial_fit(previous.map(|model| &model.0), &data)).map(Model).map_err(to_python)
}

/// The first column before the `~` of a formula, and whether the target is derived from it.
#[pyfunction]
pub fn formula_target(formula: &str) -> PyResult<(Option<String>, bool)> {
    let outcome = osculate::internal::FormulaOutcome::of(formula).map_err(to_python)?;
    Ok((outcome.column.clone(), outcome.is_derived()))
}

/// The columns that a formula reads as levels alone, or not at all.
#[pyfunction]
pub fn formula_levels(formula: &str, columns: Vec<String>) -> Vec<String> {
    osculate::internal::formula_levels(formula, &columns)
}

/// The path of a linear model as JSON, and its coefficients.
#[pyfunction]
pub fn path<'py>(py: Python<'py>, settings: &str, data: AnyData<'_>) -> PyResult<(String, Bound<'py, PyArray1<f64>>)> {
    let settings: LinearSettings = from_json(settings)?;
    let _thrift = settings.options.memory_limit.and_then(Thrift::under);
    let data = data.source()?;
    let path = watched(py, None, |observer, raised| data.with(raised, |data| settings.path(data, Some(observer))))?;
    let mut described = serde_json::json!(path);
    described["warnings"] = path.warnings.iter().map(ToString::to_string).collect();
    Ok((described.to_string(), path.coefficients.into_pyarray(py)))
}
