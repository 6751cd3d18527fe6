//! Restates what files of earlier formats spell differently. docs/model-format.md lists the differences.

use serde_json::{Value, json};

use super::file::{Header, Reader, damaged};
use crate::{Result, StandardErrors, Summary};

/// Before format 3, the settings of a loss were partly among the options, and a gamma for each column and the wish for
/// a summary each had a setting of their own.
pub(super) fn header(mut header: Header) -> Header {
    let Some(settings) = header.settings.as_object_mut().filter(|_| header.format < 3) else { return header };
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
    if is_robust && summary.errors == StandardErrors::Classical {
        summary.errors = StandardErrors::Hc0;
    }
    Ok(summary)
}
