//! Decides, from a survey, what the model predicts: the loss, and the classes with their order and weights.

use osculate_engine::loss::Family;
use osculate_engine::settings::not_negative;

use super::classes::{Class, check_class_count, position};
use super::target::{class_key, softmax_offset};
use super::{Plan, Response, Survey, order};
use crate::data::{compare_levels, suggestion};
use crate::wording::listing;
use crate::{ClassWeight, Error, Label, Result};

/// Also returns the number of rows of each class.
pub(super) fn choose_response(survey: &Survey, plan: &Plan, notes: &mut Vec<String>) -> Result<(Response, Vec<usize>)> {
    let options = &plan.options;
    let mut response = Response {
        family: plan.family,
        name: options.target_column.clone(),
        classes: Vec::new(),
        against_rest: false,
        lookalikes: Vec::new(),
        class_weights: Vec::new(),
        sides: plan.sides()?,
        survival: None,
        needs_offsets: survey.has_offsets,
        targets: Vec::new(),
        mean_weight: Some(survey.given_weight / (survey.rows - survey.weightless_rows) as f64),
    };
    if let Some(derived) = response.sides.outcome.derived.as_ref().filter(|_| response.sides.outcome.needs.is_none()) {
        notes.push(format!(
            "the target is {}, so predictions, metrics and residuals are all on that scale",
            derived.name
        ));
    }
    if !plan.family.classifies() {
        check_regression(survey, plan)?;
        response.survival = plan.family.has_risk_sets().then(|| survey.times.survival()).transpose()?;
        response.sides.counts_successes = survey.successes.are_counted(notes)?;
        return Ok((response, Vec::new()));
    }
    let mut classes = sorted_classes(survey)?;
    let is_ordered = plan.family.thresholds().is_some();
    if is_ordered {
        order::put_in_order(&mut classes, options, &response.sides.outcome.order)?;
    }
    if let Some(wanted) = &options.positive {
        let positive = classes.remove(position(&classes, wanted).ok_or_else(|| unknown(&classes, "positive", wanted))?);
        if classes.len() > 1 {
            let alike = classes.iter().filter(|class| class_key(&class.label) == class_key(&positive.label));
            response.lookalikes = alike.map(|class| class.label.key()).collect();
            let rest = Class {
                label: Label::Text(format!("not {}", positive.label)),
                weight: classes.iter().map(|class| class.weight).sum(),
                rows: classes.iter().map(|class| class.rows).sum(),
            };
            classes = vec![rest];
            response.against_rest = true;
        }
        classes.push(positive);
    }
    response.class_weights = class_weights(&classes, &options.class_weight, survey.weight)?;
    if let Some(at) = response.class_weights.iter().position(|&weight| weight == 0.0) {
        return Err(Error::data(format!(
            "class '{}' has no weight: drop its rows, or give them some",
            classes[at].label
        )));
    }
    drop_weightless(&mut classes, &mut response.class_weights, notes);
    response.family = match (plan.family, classes.len()) {
        _ if is_ordered => plan.family,
        (Family::Logistic | Family::Softmax { classes: 0 }, 2) => Family::Logistic,
        (Family::Linked(_), 2) => plan.family,
        (Family::Linked(linked), count) => {
            return Err(Error::setting(
                "link",
                format!("can be {} only for two classes or ordered ones, and there are {count}", linked.link),
            ));
        }
        (Family::Logistic, count) => {
            let names = listing(classes.iter().map(|class| class.label.to_string()));
            return Err(Error::data(format!(
                "the logistic loss is for two classes, but there are {count} ({names}): use softmax, or name the \
                 positive class"
            )));
        }
        _ if survey.has_offsets || response.sides.offset.is_some() => return Err(softmax_offset()),
        (_, classes) => Family::Softmax { classes },
    };
    if is_ordered {
        if classes.iter().any(|class| class.weight == 0.0) {
            return Err(Error::data("only one class has weight, and the ordinal loss needs at least two"));
        }
        response.family = order::null_family(plan.family, &classes, &response.class_weights)?;
    }
    let class_rows = classes.iter().map(|class| class.rows).collect();
    response.classes = classes.into_iter().map(|class| class.label).collect();
    Ok((response, class_rows))
}

/// A row of no weight is as good as absent, and so is a class that has only such rows, as in a bootstrap sample. But
/// a classifier needs two classes.
fn drop_weightless(classes: &mut Vec<Class>, class_weights: &mut Vec<f64>, notes: &mut Vec<String>) {
    let weightless: Vec<usize> = (0..classes.len()).filter(|&at| classes[at].weight == 0.0).collect();
    if !weightless.is_empty() {
        let names = listing(weightless.iter().map(|&at| classes[at].label.to_string()));
        notes.push(format!("classes whose rows have no weight are never predicted: {names}"));
    }
    for &at in weightless.iter().rev().take(classes.len() - 2) {
        classes.remove(at);
        if !class_weights.is_empty() {
            class_weights.remove(at);
        }
    }
}

fn check_regression(survey: &Survey, plan: &Plan) -> Result<()> {
    let options = &plan.options;
    let loss = plan.family.name();
    if options.positive.is_some() || options.class_weight != ClassWeight::Uniform {
        let name = if options.positive.is_some() { "positive" } else { "class_weight" };
        return Err(Error::setting(name, format!("has no effect with the {loss} loss")));
    }
    if let Some(index) = survey.is_ever_positive.iter().position(|&is_positive| !is_positive) {
        let error = Error::data(format!("no target is above zero, so the {loss} loss has no minimum"));
        return Err(survey.targets.names.get(index).into_iter().fold(error, Error::in_column));
    }
    Ok(())
}

fn sorted_classes(survey: &Survey) -> Result<Vec<Class>> {
    check_class_count(survey.labels.len())?;
    let seen = survey.labels.iter().cloned().zip(&survey.classes.totals);
    let mut classes: Vec<Class> =
        seen.map(|(label, &(weight, rows))| Class { label, weight, rows }).filter(|class| class.rows > 0).collect();
    let all_text = classes.iter().all(|class| matches!(class.label, Label::Text(_)));
    classes.sort_by(|a, b| {
        let (a, b) = (a.label.key(), b.label.key());
        if all_text { a.cmp(&b) } else { compare_levels(&a, &b) }
    });
    if let [Class { label, .. }] = &classes[..] {
        let problem = format!("the target has only one class, '{label}', and a classifier needs at least two");
        return Err(Error::data(problem).in_target());
    }
    Ok(classes)
}

/// Empty if all are 1.
fn class_weights(classes: &[Class], setting: &ClassWeight, total_weight: f64) -> Result<Vec<f64>> {
    Ok(match setting {
        ClassWeight::Uniform => Vec::new(),
        ClassWeight::Balanced => {
            let count = classes.iter().filter(|class| class.weight > 0.0).count() as f64;
            classes
                .iter()
                .map(|class| if class.weight > 0.0 { total_weight / (count * class.weight) } else { 1.0 })
                .collect()
        }
        ClassWeight::Given(given) => {
            let mut weights = vec![None; classes.len()];
            let mut stranger = None;
            for (label, weight) in given {
                not_negative("class_weight", *weight)?;
                match position(classes, label) {
                    Some(class) => weights[class] = Some(*weight),
                    None => stranger = Some(label),
                }
            }
            // A fold may lack a class. A stranger beside a class that was left out is a misspelling.
            if let Some(label) = stranger.filter(|_| weights.contains(&None)) {
                return Err(unknown(classes, "class_weight", label));
            }
            weights.into_iter().map(|weight| weight.unwrap_or(1.0)).collect()
        }
    })
}

fn unknown(classes: &[Class], setting: &str, wanted: &Label) -> Error {
    let names: Vec<String> = classes.iter().map(|class| class.label.to_string()).collect();
    let hint = suggestion(names.iter().map(String::as_str), &wanted.to_string());
    Error::setting(setting, format!("names the class '{wanted}', which the target lacks{hint}"))
}
