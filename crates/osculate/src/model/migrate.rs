//! Restates what files of earlier formats spell differently. docs/model-format.md lists the differences.

use std::ops::Range;

use osculate_engine::design::{Embedding, Grid};
use serde_json::{Value, json};

use super::file::{Header, Reader, damaged};
use crate::{Result, StandardErrors, Summary};

/// Before format 3, the settings of a loss were partly among the options, and a gamma for each column and the wish for
/// a summary each had a setting of their own.
pub(super) fn header(mut header: Header) -> Header {
    let marks = missing_values(&header);
    let Some(settings) = header.settings.as_object_mut().filter(|_| header.format < 3) else { return header };
    if let Some(options) = settings.get_mut("options").and_then(Value::as_object_mut) {
        options.insert("missing_values".into(), json!(marks));
    }
    let mut take_option = |name: &str| settings.get_mut("options")?.as_object_mut()?.remove(name);
    take_option("alphas");
    let moved = ["theta", "quantile"].map(|name| Some((name.to_owned(), take_option(name)?)));
    settings.extend(moved.into_iter().flatten());
    if let Some(gammas) = settings.remove("column_gammas").filter(|gammas| *gammas != json!([])) {
        settings.insert("gamma".into(), json!({ "by_column": gammas }));
    }
    if let Some(has_summary) = settings.remove("summarize") {
        let errors = settings.entry("errors").or_insert(json!(StandardErrors::Classical));
        if has_summary == false && *errors == json!(StandardErrors::Classical) {
            *errors = Value::Null;
        }
    }
    header
}

/// Format 1 says only whether the errors are robust.
pub(super) fn summary(file: &Reader<'_>) -> Result<Summary> {
    let stored: Value = file.json("summary")?;
    let is_robust = stored["robust"] == true;
    let mut summary: Summary = serde_json::from_value(stored).map_err(damaged)?;
    if summary.errors == StandardErrors::Auto {
        summary.errors = if is_robust { StandardErrors::Hc0 } else { StandardErrors::Classical };
    }
    Ok(summary)
}

/// Before format 3, only the command line knew the marks of missing cells, and kept them in a note of its own.
pub(super) fn missing_values(header: &Header) -> Vec<String> {
    let note = header.attributes.get("training_file").filter(|_| header.format < 3);
    let note: Value = note.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    serde_json::from_value(note["missing_values"].clone()).unwrap_or_default()
}

/// Format 2 has no means of the training rows, so those of the nodes stand in for them.
pub(super) fn embedding_means(file: &Reader<'_>, embedding: &Embedding) -> Result<Vec<f64>> {
    if file.has("embedding.means") {
        return file.floats("embedding.means");
    }
    let stride = embedding.stride();
    let mean = |nodes: Range<usize>, at: usize| {
        nodes.clone().map(|node| embedding.values[node * stride + at]).sum::<f64>() / nodes.len() as f64
    };
    let spans = embedding.grid.lookups.iter().map(|lookup| embedding.grid.span(lookup));
    Ok(spans.flat_map(|nodes| (0..stride).map(move |at| mean(nodes.clone(), at))).collect())
}

/// An axis of format 2 said only whether it had a node for missing cells.
pub(super) fn grid(file: &Reader<'_>, name: &str) -> Result<Grid> {
    let mut grid: serde_json::Value = file.json(name)?;
    let axes = grid.get_mut("axes").and_then(|axes| axes.as_array_mut()).into_iter().flatten();
    for hats in axes.filter_map(|axis| axis.get_mut("hats")?.as_object_mut()) {
        if let Some(absent) = hats.remove("absent") {
            hats.insert("apart".into(), usize::from(absent == true).into());
        }
    }
    serde_json::from_value(grid).map_err(super::file::damaged)
}
