//! What `--json` prints.

use osculate::{Judgement, Label, Metrics, Model, ModelKind, Report, Summary, Term};
use serde_json::{Map, Value, json};

pub fn fit(model: &Model, report: &Report, test: Option<&Metrics>) -> String {
    let mut object = json!(report);
    if let Some(path) = object["path"].as_object_mut() {
        path.remove("coefficients");
    }
    object["kind"] = json!(model.kind());
    object["loss"] = json!(model.loss().name());
    object["classes"] = classes(model);
    add_loss_parameters(&mut object, model);
    if let Some(test) = test {
        object["test"] = Judgement::from(test.clone()).to_json(model);
    }
    object.to_string()
}

/// What a fit found for one of several targets.
pub fn target(model: &Model, test: Option<&Metrics>) -> String {
    let mut object = json!({ "alpha": settings(model)["alpha"] });
    add_loss_parameters(&mut object, model);
    if let Some(test) = test {
        object["test"] = Judgement::from(test.clone()).to_json(model);
    }
    object.to_string()
}

fn add_loss_parameters(object: &mut Value, model: &Model) {
    if let Some(theta) = model.theta() {
        object["theta"] = json!(theta);
    }
    if !model.thresholds().is_empty() {
        object["thresholds"] = json!(model.thresholds());
    }
}

pub fn model(model: &Model) -> String {
    let settings = settings(model);
    let columns: Value = model.columns().iter().map(|(name, role)| json!({ "name": name, "role": role })).collect();
    let mut object = json!({
        "kind": model.kind(),
        "loss": model.loss().name(),
        "link": model.link(),
        "alpha": settings["alpha"],
        "classes": classes(model),
        "columns": columns,
        "intercept": if let [only] = model.intercepts() { json!(only) } else { json!(model.intercepts()) },
        "intercept_terms": model.intercept_terms().iter().map(term).collect::<Value>(),
        "terms": model.terms().iter().map(term).collect::<Value>(),
        "release": model.release(),
    });
    add_loss_parameters(&mut object, model);
    for (name, own) in super::targets::each(model) {
        object["targets"][name] = serde_json::from_str(&target(&own, None)).unwrap_or_default();
    }
    if let Some(threshold) = model.threshold() {
        object["threshold"] = json!(threshold);
    }
    if model.kind() == ModelKind::Additive {
        object["terms"] = json!(model.additive_terms());
        object["shapes"] = json!(model.shapes());
    }
    if model.kind() == ModelKind::Kernel {
        ["kernel", "gamma", "n_centers"].iter().for_each(|name| object[name] = settings[name].clone());
    }
    if !model.feature_importances().is_empty() {
        let column = |(name, share)| json!({ "name": name, "importance": share });
        object["feature_importances"] = model.feature_importances().into_iter().map(column).collect();
    }
    if let Some(summary) = model.summary() {
        object["deviance"] = json!(summary.deviance);
        object["null_deviance"] = json!(summary.null_deviance);
        object["dispersion"] = json!(summary.dispersion);
        object["aic"] = json!(summary.aic);
        object["notes"] = json!(summary.notes);
        object["errors"] = json!(summary.errors);
        object["clusters"] = json!(summary.clusters);
        object["df_residual"] = json!(summary.df_residual);
        object["tests"] = json!(summary.tests);
        object["estimates"] = estimates(summary);
    }
    object["settings"] = settings;
    object.to_string()
}

/// The settings as resolved, with `{"value": 0.1}` as the plain number.
pub fn settings(model: &Model) -> Value {
    let mut settings: Value = serde_json::from_str(&model.settings_json()).unwrap_or_default();
    for setting in settings.as_object_mut().into_iter().flat_map(Map::values_mut) {
        if let Some(number) = setting.get("value") {
            *setting = number.clone();
        }
    }
    settings
}

fn term(term: &Term) -> Value {
    let mut object = json!(term);
    object["class"] = term.class.as_ref().map_or(Value::Null, Label::to_json);
    object
}

fn classes(model: &Model) -> Value {
    if model.classes().is_empty() { Value::Null } else { model.classes().iter().map(Label::to_json).collect() }
}

pub fn estimates(summary: &Summary) -> Value {
    let (p_values, lower, upper) = (summary.p_value(), summary.lower(), summary.upper());
    let estimate = |(row, name): (usize, &String)| {
        json!({
        "name": name,
        "estimate": summary.estimate[row],
        "std_error": summary.std_error[row],
        "p_value": p_values[row],
        "lower": lower[row],
        "upper": upper[row],
        })
    };
    summary.names.iter().enumerate().map(estimate).collect()
}
