//! All that an evaluation finds, and its form as JSON.

use serde_json::{Map, Value, json};

use super::comparison::Comparison;
use super::groups::Group;
use super::metrics::Metrics;
use crate::{Label, Model};

/// What a model is found to do on some rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    /// The figures of all the rows together.
    pub metrics: Metrics,
    /// Each column that was grouped by, with its groups.
    pub by: Vec<(String, Vec<Group>)>,
    /// The name of another model, and how this one fares against it.
    pub against: Option<(String, Comparison)>,
}

impl From<Metrics> for Judgement {
    fn from(metrics: Metrics) -> Self {
        Self { metrics, by: Vec::new(), against: None }
    }
}

impl Judgement {
    /// As Python and the command line give it.
    #[doc(hidden)]
    pub fn to_json(&self, model: &Model) -> Value {
        let mut object = metrics(model, &self.metrics);
        for (column, by) in &self.by {
            object["by"][column] = groups(by);
        }
        if let Some((other, comparison)) = &self.against {
            object["against"] = json!(comparison);
            object["against"]["model"] = json!(other);
        }
        object
    }
}

fn metrics(model: &Model, metrics: &Metrics) -> Value {
    let baseline: Map<_, _> = metrics.metrics.iter().map(|metric| (metric.name.into(), json!(metric.null))).collect();
    let mut object = json!({ "rows": metrics.rows, "null": baseline });
    metrics.metrics.iter().for_each(|metric| object[metric.name] = json!(metric.value));
    if !model.classes().is_empty() {
        let weight = |&weight: &f64| if weight == weight as u64 as f64 { json!(weight as u64) } else { json!(weight) };
        object["classes"] = model.classes().iter().map(Label::to_json).collect();
        object["confusion_matrix"] =
            metrics.confusion.iter().map(|row| row.iter().map(weight).collect::<Value>()).collect();
        object["unseen_labels"] = json!(metrics.unseen_labels);
    }
    if let Some(target) = model.derived_target() {
        object["target"] = json!(target);
    }
    if !metrics.risk_groups.is_empty() {
        object["risk_groups"] = json!(metrics.risk_groups);
    }
    if !metrics.lift.is_empty() {
        object["lift"] = groups(&metrics.lift);
    }
    if !metrics.cuts.is_empty() {
        object["threshold"] = json!(model.threshold().unwrap_or(0.5));
        object["cuts"] = json!(metrics.cuts);
    }
    object
}

fn groups(groups: &[Group]) -> Value {
    let with_totals = |group: &Group| {
        let mut object = json!(group);
        object["actual_total"] = json!(group.actual * group.weight);
        object["expected_total"] = json!(group.expected * group.weight);
        object["ratio"] = json!(group.actual / group.expected);
        object
    };
    groups.iter().map(with_totals).collect()
}
