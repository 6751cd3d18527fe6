//! A CRF, its fit and its metrics, as text and as JSON.

use std::path::Path;

use osculate::internal::{counted, grouped, listed};
use osculate::{CrfModel, EntityCounts, ModelKind, Report, TaggingMetrics};
use serde_json::{Map, Value, json};

use super::tables::{Facts, Grid, ending_facts};
use super::text::{facts, grid};
use crate::wording::figure;

/// The rest are left to `--csv` and `--json`.
const SHOWN_WEIGHTS: usize = 20;

pub fn fit_text(model: &CrfModel, report: &Report, test: Option<&TaggingMetrics>, saved: &Path) -> String {
    let mut all = model_facts(model);
    all.push(("tokens", grouped(report.rows)));
    all.extend(ending_facts(report));
    all.push(("saved", saved.display().to_string()));
    facts(&all) + &test.map(|test| format!("\n\n{}", metrics_text(test))).unwrap_or_default()
}

pub fn metrics_text(metrics: &TaggingMetrics) -> String {
    let tested = format!("{} in {}", counted(metrics.tokens, "token"), counted(metrics.sequences, "sequence"));
    let head = facts(&vec![("tested", tested), ("accuracy", figure(metrics.accuracy()))]);
    let Some(all) = metrics.entities() else { return head };
    let row = |name: &str, counts: &EntityCounts| {
        let shares = [counts.precision(), counts.recall(), counts.f1()].map(|share| format!("{share:.4}"));
        [name.to_owned()].into_iter().chain(shares).chain([grouped(counts.actual)]).collect()
    };
    let mut rows: Grid = vec![["entities", "precision", "recall", "f1", "actual"].map(String::from).into()];
    rows.extend(metrics.by_type.iter().map(|(name, counts)| row(name, counts)));
    rows.push(row("all", &all));
    format!("{head}\n\n{}", grid(&rows))
}

pub fn model_text(model: &CrfModel) -> String {
    let mut all = model_facts(model);
    all.push(("release", model.release().into()));
    let transitions = largest(["largest transitions", "to", "weight"], model.transition_features());
    let states = largest(["largest attributes", "label", "weight"], model.state_features());
    [facts(&all), grid(&transitions), grid(&states)].join("\n\n")
}

fn largest<'a>(titles: [&str; 3], weights: impl Iterator<Item = (&'a str, &'a str, f64)>) -> Grid {
    let mut weights: Vec<_> = weights.collect();
    weights.sort_by(|left, right| right.2.abs().total_cmp(&left.2.abs()));
    let rows = weights.into_iter().take(SHOWN_WEIGHTS);
    let rows = rows.map(|(from, to, weight)| vec![from.into(), to.into(), figure(weight)]);
    [Vec::from(titles.map(String::from))].into_iter().chain(rows).collect()
}

fn model_facts(model: &CrfModel) -> Facts {
    let input = match model.template() {
        Some(template) => format!("conll, {} before the label", counted(template.columns(), "column")),
        None => "crfsuite".into(),
    };
    let states = model.state_features().count();
    let transitions = model.transition_features().count();
    vec![
        ("model", ModelKind::Crf.to_string()),
        ("format", input),
        ("labels", listed(model.classes().iter().cloned())),
        ("weights", format!("{} of attributes, {} of transitions", grouped(states), grouped(transitions))),
        ("penalty", format!("c1 {}, c2 {}", figure(model.settings().c1), figure(model.settings().c2))),
    ]
}

pub fn fit_json(model: &CrfModel, report: &Report, test: Option<&TaggingMetrics>) -> String {
    let mut object = json!(report);
    object["kind"] = json!(ModelKind::Crf);
    object["loss"] = json!("crf");
    object["classes"] = json!(model.classes());
    if let Some(test) = test {
        object["test"] = metrics_json(test);
    }
    object.to_string()
}

pub fn metrics_json(metrics: &TaggingMetrics) -> Value {
    let entities = |counts: Option<EntityCounts>| {
        json!({
            "precision": counts.map(|counts| counts.precision()),
            "recall": counts.map(|counts| counts.recall()),
            "f1": counts.map(|counts| counts.f1()),
            "entities": counts.map_or(0, |counts| counts.actual),
        })
    };
    let by_type = metrics.by_type.iter().map(|(name, &counts)| (name.clone(), entities(Some(counts))));
    let mut object = entities(metrics.entities());
    object["accuracy"] = json!(metrics.accuracy());
    object["rows"] = json!(metrics.tokens);
    object["sequences"] = json!(metrics.sequences);
    object["by_type"] = Map::from_iter(by_type).into();
    object
}

pub fn model_json(model: &CrfModel) -> String {
    let state = |(attribute, label, weight)| json!({ "attribute": attribute, "label": label, "weight": weight });
    let transition = |(from, to, weight)| json!({ "from": from, "to": to, "weight": weight });
    let object = json!({
        "kind": ModelKind::Crf,
        "loss": "crf",
        "classes": model.classes(),
        "columns": model.template().map(|template| template.columns()),
        "settings": model.settings(),
        "release": model.release(),
        "state_features": model.state_features().map(state).collect::<Value>(),
        "transition_features": model.transition_features().map(transition).collect::<Value>(),
    });
    object.to_string()
}
