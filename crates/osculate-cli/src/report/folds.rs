//! The metrics of `fit --cv`, with their spread over the folds.

use osculate::{Metrics, TaggingMetrics};
use serde_json::{Map, Value, json};

use super::tables::Grid;
use super::text::grid;
use crate::wording::figure;

/// Each metric's name, with its value in each fold that has one.
#[derive(Default)]
pub struct Folds {
    count: usize,
    metrics: Vec<(&'static str, Vec<f64>)>,
}

impl Folds {
    pub fn add(&mut self, fold: &Metrics) {
        self.add_named(fold.metrics.iter().map(|metric| (metric.name, metric.value)));
    }

    pub fn add_tagging(&mut self, fold: &TaggingMetrics) {
        self.add_named([("accuracy", fold.accuracy())].into_iter().chain(fold.entities().map(|all| ("f1", all.f1()))));
    }

    fn add_named(&mut self, metrics: impl Iterator<Item = (&'static str, f64)>) {
        self.count += 1;
        for (name, value) in metrics.filter(|metric| !metric.1.is_nan()) {
            match self.metrics.iter_mut().find(|known| known.0 == name) {
                Some((_, values)) => values.push(value),
                None => self.metrics.push((name, vec![value])),
            }
        }
    }

    /// Puts them after a summary, or in its field "cv".
    pub fn beside(&self, summary: String, is_json: bool) -> String {
        match (self.count, is_json) {
            (0, _) => summary,
            (_, false) => format!("{summary}\n\n{}", self.text()),
            (_, true) => {
                let mut object: Value = serde_json::from_str(&summary).unwrap_or_default();
                object["cv"] = self.json();
                object.to_string()
            }
        }
    }

    fn text(&self) -> String {
        let title = format!("cross-validation, {} folds", self.count);
        let mut rows: Grid = vec![[title.as_str(), "mean", "sd", "least", "most"].map(String::from).into()];
        for (name, values) in &self.metrics {
            let least = values.iter().copied().fold(f64::INFINITY, f64::min);
            let most = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            rows.push(
                [(*name).to_owned()]
                    .into_iter()
                    .chain([mean(values), deviation(values), least, most].map(figure))
                    .collect(),
            );
        }
        grid(&rows)
    }

    fn json(&self) -> Value {
        let spread = |values: &[f64]| json!({ "mean": mean(values), "sd": deviation(values), "values": values });
        let metrics: Map<_, _> =
            self.metrics.iter().map(|(name, values)| ((*name).to_owned(), spread(values))).collect();
        json!({ "folds": self.count, "metrics": metrics })
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64).sqrt()
}
