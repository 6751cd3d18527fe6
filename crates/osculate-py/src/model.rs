//! A fitted model of tables.

use numpy::{IntoPyArray, PyArray1};
use osculate::internal::Edited;
use osculate::{Loss, Summary};
use pyo3::prelude::*;
use serde_json::json;

use crate::arrays::{AnyColumn, AnyTable, Batch, Numbers};
use crate::cluster::AnyData;
use crate::errors::{from_json, to_json, to_python, watched};

type Array<'py, T = f64> = Bound<'py, PyArray1<T>>;
/// A column, one cell of it, and how many rows had such a cell: for unseen levels, and then for far numbers.
type Strangers = [Vec<(String, String, usize)>; 2];

fn strangers(predictions: &osculate::Predictions<'_>) -> Strangers {
    [predictions.unseen().to_vec(), predictions.far().to_vec()]
}

#[pyclass(module = "osculate._native")]
pub struct Model(pub osculate::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        osculate::Model::from_bytes(bytes).map(Self).map_err(to_python)
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        self.0.to_bytes().map_err(to_python)
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((self.to_bytes()?,))
    }

    /// JSON.
    fn describe(&self) -> PyResult<String> {
        let model = &self.0;
        let thetas = (0..model.target_names().len()).filter(|_| matches!(model.loss(), Loss::NegativeBinomial { .. }));
        to_json(&json!({
            "loss": model.loss().name(),
            "classes": model.classes(),
            "matrix_width": model.matrix_width(),
            "theta": model.theta(),
            "thresholds": model.thresholds(),
            "target_names": model.target_names(),
        "target_alphas": model.target_alphas(),
            "target_thetas": thetas.map(|index| model.for_target(index)?.theta()).collect::<Vec<_>>(),
        }))
    }

    fn settings(&self) -> String {
        self.0.settings_json()
    }

    fn columns(&self) -> Vec<(&str, &'static str)> {
        self.0.columns().into_iter().map(|(name, role)| (name, role.name())).collect()
    }

    fn attribute(&self, name: &str) -> Option<&str> {
        self.0.attribute(name)
    }

    fn set_attribute(&mut self, name: String, value: String) {
        self.0.set_attribute(name, value);
    }

    fn means_at<'py>(&self, py: Python<'py>, scores: Numbers<'_>) -> PyResult<Array<'py>> {
        Ok(scores.as_slice()?.iter().map(|&score| self.0.mean_at(score)).collect::<Vec<_>>().into_pyarray(py))
    }

    fn activation_knots(&self) -> Vec<(f64, f64)> {
        self.0.activation_knots()
    }

    fn coefficient_names(&self) -> Vec<String> {
        self.0.coefficient_names()
    }

    fn coefficients<'py>(&self, py: Python<'py>) -> (Array<'py>, Array<'py>) {
        (self.0.coefficients().into_pyarray(py), self.0.intercepts().to_vec().into_pyarray(py))
    }

    /// The row starts, columns and values of a sparse matrix.
    fn centers<'py>(&self, py: Python<'py>) -> (Vec<usize>, Array<'py, usize>, Array<'py>) {
        let centers = self.0.centers();
        let ends = centers.iter().scan(0, |end, row| {
            *end += row.len();
            Some(*end)
        });
        let (columns, values): (Vec<usize>, Vec<f64>) = centers.iter().flatten().copied().unzip();
        (std::iter::once(0).chain(ends).collect(), columns.into_pyarray(py), values.into_pyarray(py))
    }

    /// A copy with the coefficients as the user has them now.
    fn edited(&self, coefficients: Numbers<'_>, intercepts: Numbers<'_>, threads: Option<usize>) -> PyResult<Self> {
        let mut model = self.0.clone();
        model.set_coefficients(coefficients.as_slice()?, intercepts.as_slice()?).map_err(to_python)?;
        model.set_threads(threads);
        Ok(Self(model))
    }

    /// `what` is "score", "mean", "class", "probability" or "log_probability". Rows follow one another. `edits` are
    /// the arguments of `edited`, which are borrowed.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        what: &str,
        table: AnyTable<'_>,
        offsets: Option<Numbers<'_>>,
        edits: (Numbers<'_>, Numbers<'_>, Option<usize>),
    ) -> PyResult<(Array<'py>, Strangers)> {
        let edited = Edited { coefficients: edits.0.as_slice()?, intercepts: edits.1.as_slice()?, threads: edits.2 };
        let table = table.table()?;
        let offsets = offsets.as_ref().map(Numbers::as_slice).transpose()?;
        let (values, found) = watched(py, None, |observer, _| {
            let predictions = self.0.predict_edited(edited, &table, offsets, Some(observer))?;
            let rows = 0..predictions.rows();
            let values: Vec<f64> = match what {
                "mean" => rows.flat_map(|row| predictions.means(row)).collect(),
                "class" => rows.map(|row| predictions.class(row) as f64).collect(),
                "probability" => rows.flat_map(|row| predictions.probabilities(row)).collect(),
                "log_probability" => rows.flat_map(|row| predictions.log_probabilities(row)).collect(),
                _ => predictions.scores().to_vec(),
            };
            Ok((values, strangers(&predictions)))
        })?;
        Ok((values.into_pyarray(py), found))
    }

    fn term_names(&self) -> Vec<String> {
        self.0.term_names()
    }

    fn feature_importances(&self) -> Vec<(String, f64)> {
        self.0.feature_importances()
    }

    fn column_sizes(&self) -> std::collections::BTreeMap<String, f64> {
        self.0.column_sizes()
    }

    fn baseline(&self) -> Vec<f64> {
        self.0.baseline()
    }

    fn predict_terms<'py>(&self, py: Python<'py>, table: AnyTable<'_>) -> PyResult<Array<'py>> {
        let table = table.table()?;
        Ok(py.detach(|| self.0.predict_terms(&table)).map_err(to_python)?.into_pyarray(py))
    }

    fn reasons(
        &self,
        py: Python<'_>,
        table: AnyTable<'_>,
        count: usize,
        adverse: Option<&str>,
    ) -> PyResult<Vec<Vec<(String, f64)>>> {
        let table = table.table()?;
        let find = || match adverse {
            Some(adverse) => self.0.adverse_reasons(&table, count, adverse.parse()?),
            None => self.0.reasons(&table, count),
        };
        let rows = py.detach(find).map_err(to_python)?;
        Ok(rows
            .into_iter()
            .map(|row| row.into_iter().map(|reason| (reason.name, reason.contribution)).collect())
            .collect())
    }

    /// JSON.
    fn additive_terms(&self) -> PyResult<String> {
        let with_effect = |term: &osculate::AdditiveTerm| {
            let mut described = json!(term);
            described["has_effect"] = term.has_effect().into();
            described
        };
        to_json(&Vec::from_iter(self.0.additive_terms().iter().map(with_effect)))
    }

    /// JSON.
    fn pictures(&self, py: Python<'_>, level: f64) -> PyResult<String> {
        to_json(&py.detach(|| self.0.pictures(level)).map_err(to_python)?)
    }

    fn scores_without_offsets<'py>(&self, py: Python<'py>, table: AnyTable<'_>) -> PyResult<Array<'py>> {
        let table = table.table()?;
        Ok(py.detach(|| self.0.scores_without_offsets(&table)).map_err(to_python)?.into_pyarray(py))
    }

    fn threshold(&self) -> Option<f64> {
        self.0.threshold()
    }

    /// The two ends for each row in turn.
    fn predict_interval<'py>(
        &self,
        py: Python<'py>,
        table: AnyTable<'_>,
        offsets: Option<Numbers<'_>>,
        level: f64,
        kind: &str,
    ) -> PyResult<(Array<'py>, Strangers)> {
        let table = table.table()?;
        let offsets = offsets.as_ref().map(Numbers::as_slice).transpose()?;
        let predict = || {
            let predictions = self.0.predict_with(&table, offsets, None)?;
            Ok((self.0.intervals_of(&table, &predictions, level, kind.parse()?)?, strangers(&predictions)))
        };
        let (ends, found) = py.detach(predict).map_err(to_python)?;
        Ok((ends.into_flattened().into_pyarray(py), found))
    }

    fn why_no_intervals(&self, kind: &str) -> Option<&str> {
        self.0.why_no_intervals(kind.parse().ok()?)
    }

    fn with_threshold(&self, threshold: Option<f64>) -> PyResult<Self> {
        let mut model = self.0.clone();
        model.set_threshold(threshold).map_err(to_python)?;
        Ok(Self(model))
    }

    /// The summary as JSON and as text, and its covariance. With no rows, it is the one that was kept at the fit.
    fn summarize<'py>(&self, py: Python<'py>, data: Option<AnyData<'_>>, errors: &str) -> PyResult<Described<'py>> {
        let errors = errors.parse().map_err(to_python)?;
        let summary = match data.as_ref().map(AnyData::source).transpose()? {
            Some(data) => watched(py, None, |_, raised| data.with(raised, |data| self.0.summarize_with(data, errors)))?,
            None => self.0.kept_summary().map_err(to_python)?,
        };
        described(py, summary)
    }

    /// As `summarize` gives them. The errors are from a `summary` as JSON with its covariance, or else from the kept
    /// one.
    fn marginal_effects<'py>(
        &self,
        py: Python<'py>,
        table: AnyTable<'_>,
        offsets: Option<Numbers<'_>>,
        weights: Option<Numbers<'_>>,
        summary: Option<(String, Vec<f64>)>,
    ) -> PyResult<Described<'py>> {
        let table = table.table()?;
        let offsets = offsets.as_ref().map(Numbers::as_slice).transpose()?;
        let weights = weights.as_ref().map(Numbers::as_slice).transpose()?;
        let mut given: Option<Summary> = summary.as_ref().map(|summary| from_json(&summary.0)).transpose()?;
        given.iter_mut().zip(summary).for_each(|(given, summary)| given.covariance = summary.1);
        let effects =
            py.detach(|| self.0.marginal_effects_with(&table, offsets, weights, given.as_ref().or(self.0.summary())));
        described(py, effects.map_err(to_python)?)
    }

    fn residuals<'py>(&self, py: Python<'py>, batch: Batch<'_>, kind: &str) -> PyResult<Array<'py>> {
        let data = batch.dataset()?;
        Ok(py.detach(|| self.0.residuals(&data, kind.parse()?)).map_err(to_python)?.into_pyarray(py))
    }

    fn leverage<'py>(&self, py: Python<'py>, data: AnyData<'_>) -> PyResult<Array<'py>> {
        let data = data.source()?;
        Ok(watched(py, None, |_, raised| data.with(raised, |data| self.0.leverage(data)))?.into_pyarray(py))
    }

    /// A chance for each time, for each row in turn.
    fn predict_survival<'py>(
        &self,
        py: Python<'py>,
        table: AnyTable<'_>,
        offsets: Option<Numbers<'_>>,
        strata: Vec<AnyColumn<'_>>,
        times: Vec<f64>,
    ) -> PyResult<(Array<'py>, Strangers)> {
        let table = table.table()?;
        let offsets = offsets.as_ref().map(Numbers::as_slice).transpose()?;
        let strata: Vec<_> = strata.iter().map(AnyColumn::column).collect::<PyResult<_>>()?;
        let predict = || {
            let predictions = self.0.predict_with(&table, offsets, None)?;
            Ok((self.0.survival_of(&table, &predictions, &strata, &times)?, strangers(&predictions)))
        };
        let (chances, found) = py.detach(predict).map_err(to_python)?;
        Ok((chances.into_pyarray(py), found))
    }
}

/// A summary as JSON and as text, and its covariance.
type Described<'py> = (String, String, Array<'py>);

fn described(py: Python<'_>, summary: Summary) -> PyResult<Described<'_>> {
    let all = json!({ "table": summary, "z": summary.z(), "p_value": summary.p_value(), "lower": summary.lower(), "upper": summary.upper() });
    Ok((to_json(&all)?, summary.to_string(), summary.covariance.into_pyarray(py)))
}

/// The table as JSON and as text.
#[pyfunction]
pub fn anova(models: Vec<PyRef<'_, Model>>) -> PyResult<(String, String)> {
    let table = osculate::anova(&Vec::from_iter(models.iter().map(|model| &model.0))).map_err(to_python)?;
    Ok((to_json(&table)?, table.to_string()))
}
