//! The facts and tables that the terminal and the page both show.

use osculate::internal::{counted, grouped, listed};
use osculate::{AdditiveTerm, Loss, Metrics, Model, ModelKind, Report, StandardErrors, Term, TermTest};

use super::json::settings;
use crate::wording::figure;

/// A larger confusion matrix is left to `--json`.
const SHOWN_CLASSES: usize = 20;

pub type Facts = Vec<(&'static str, String)>;

/// Rows of cells, titles first. The first column names the row, and the others are figures.
pub type Grid = Vec<Vec<String>>;

pub fn model_facts(model: &Model) -> Facts {
    let settings = settings(model);
    let columns = model.columns();
    let number = |name: &str| figure(settings[name].as_f64().unwrap_or(f64::NAN));
    let mut facts = vec![("model", model.kind().to_string())];
    if let Some(kernel) = settings["kernel"].as_str() {
        let centers = counted(settings["n_centers"].as_u64().unwrap_or(0) as usize, "centre");
        let width = match settings["gamma"].get("by_column") {
            _ if kernel == "auto" => counted(model.coefficient_names().len(), "learned coordinate"),
            Some(_) => "a gamma for each column".into(),
            _ => format!("gamma {}", number("gamma")),
        };
        facts.push(("kernel", format!("{kernel}, {width}, {centers}")));
    }
    let loss = model.loss();
    facts.push(match (model.theta(), loss.setting_names().first()) {
        _ if model.kind() == ModelKind::Neuron => ("activation", model.link().into()),
        (Some(theta), _) => ("loss", format!("{loss}, theta {}", figure(theta))),
        (None, Some(&name)) if name == loss.name() => ("loss", format!("{loss}, {}", number(name))),
        (None, Some(&name)) if settings[name].is_number() => ("loss", format!("{loss}, {name} {}", number(name))),
        _ if loss == Loss::Cox => ("loss", "cox, with Efron's rule for ties".into()),
        _ => ("loss", format!("{loss}, {} link", model.link())),
    });
    facts.extend(settings["formula"].as_str().map(|formula| ("formula", formula.into())));
    let mut features = 0;
    for (name, role) in columns {
        if role.is_feature() {
            features += 1;
        } else {
            facts.push((role.name(), name.into()));
        }
    }
    facts.extend(
        model
            .derived_target()
            .filter(|_| loss != Loss::Cox)
            .map(|target| ("predicts", format!("{target}, on its own scale"))),
    );
    match model.classes() {
        [] if model.outputs() > 1 => {
            facts.push(("targets", listed(model.target_names().into_iter().map(String::from))))
        }
        [] => {}
        classes if model.loss() == Loss::Ordinal => {
            facts.push(("classes", classes.iter().map(ToString::to_string).collect::<Vec<_>>().join(" < ")));
        }
        [negative, positive] => facts.push(("classes", format!("{negative}, {positive} (positive)"))),
        classes => facts.push(("classes", listed(classes.iter().map(ToString::to_string)))),
    }
    facts.extend(model.threshold().map(|threshold| ("threshold", threshold.to_string())));
    let coefficients = model.coefficients();
    let columns = grouped(model.matrix_width().unwrap_or(features));
    if model.kind() == ModelKind::Additive {
        let terms = model.additive_terms();
        let freedom = format!("{:.1} effective degrees of freedom", terms.iter().fold(0.0, |sum, term| sum + term.edf));
        facts.extend([("columns", columns), ("terms", format!("{}, with {freedom}", grouped(terms.len())))]);
        return facts;
    }
    let mut size = format!("{columns}, with {}", counted(coefficients.len(), "coefficient"));
    let mut alpha = number("alpha");
    if model.target_alphas().windows(2).any(|pair| pair[0] != pair[1]) {
        alpha = listed(model.target_alphas().into_iter().map(figure));
    }
    if settings["l1_ratio"].as_f64().is_some_and(|ratio| ratio > 0.0) {
        size += &format!(" ({} not zero)", grouped(coefficients.iter().filter(|&&value| value != 0.0).count()));
        alpha += &format!(
            ", l1 ratio {}{}",
            number("l1_ratio"),
            if settings["l1_groups"].is_null() { "" } else { " by groups" }
        );
    }
    facts.extend([("columns", size), ("alpha", alpha)]);
    facts
}

pub fn fit_facts(model: &Model, report: &Report) -> Facts {
    let mut facts = model_facts(model);
    if let (Some(path), Some((_, alpha))) = (&report.path, facts.last_mut()) {
        *alpha += &format!(" (by {} loss, from {} trials)", path.method, path.alphas.len());
    }
    facts.insert(facts.len() - 2, ("rows", grouped(report.rows)));
    facts.extend(report.clipped_rows.as_ref().map(|rows| ("clipped", counted(rows.len(), "label"))));
    if let Some(diagnostics) = &report.diagnostics {
        let clipped = |level| format!("{} beyond {}", counted(diagnostics.n_clipped, "label"), figure(level));
        facts.push(("clipped", diagnostics.clip.map_or("none".into(), clipped)));
        facts.push(("active", format!("{:.1}% of rows", 100.0 * diagnostics.active_fraction)));
    }
    facts.extend(ending_facts(report));
    facts
}

pub fn ending_facts(report: &Report) -> Facts {
    let gap = if report.certified { "proven within" } else { "estimated to be within" };
    let steps = match report.newton_steps {
        0 if !report.history.is_empty() => counted(report.history.len(), "epoch"),
        steps => counted(steps, "Newton step"),
    };
    vec![
        ("status", report.status.to_string()),
        ("objective", format!("{}, {gap} {:.1e} of the minimum", figure(report.objective), report.gap)),
        ("work", format!("{steps}, {:.1} passes, {:.2} s", report.passes, report.seconds)),
    ]
}

pub fn summary_facts(model: &Model) -> Facts {
    let Some(summary) = model.summary() else { return Facts::new() };
    let deviance = format!("{} (null model: {})", figure(summary.deviance), figure(summary.null_deviance));
    let facts = [
        ("deviance", Some(deviance)),
        ("dispersion", summary.dispersion.map(figure)),
        ("AIC", summary.aic.map(figure)),
        ("errors", (summary.errors != StandardErrors::Classical).then(|| summary.describe_errors())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

pub fn metrics(metrics: &Metrics) -> Grid {
    let titles = vec![counted(metrics.rows, "test row"), "model".into(), "null model".into()];
    let rows = metrics.metrics.iter().map(|metric| vec![metric.name.into(), figure(metric.value), figure(metric.null)]);
    [titles].into_iter().chain(rows).collect()
}

pub fn confusion(model: &Model, metrics: &Metrics) -> Option<Grid> {
    let labels = || model.classes().iter().map(ToString::to_string);
    let titles = ["true \\ predicted".into()].into_iter().chain(labels()).collect();
    let rows = labels().zip(&metrics.confusion).map(|(label, weights)| {
        let cell = |&weight: &f64| if weight.fract() == 0.0 { weight.to_string() } else { figure(weight) };
        [label].into_iter().chain(weights.iter().map(cell)).collect()
    });
    (1..=SHOWN_CLASSES).contains(&metrics.confusion.len()).then(|| [titles].into_iter().chain(rows).collect())
}

pub fn additive_terms(model: &Model) -> Option<Grid> {
    let titles = ["term", "edf", "strength", "importance"].map(String::from).into();
    let row = |term: &AdditiveTerm| {
        vec![term.name.clone(), format!("{:.2}", term.edf), figure(term.strength), figure(term.importance)]
    };
    let rows = model.additive_terms().iter().map(row);
    (model.kind() == ModelKind::Additive).then(|| [titles].into_iter().chain(rows).collect())
}

/// The coefficients of an additive model that are not penalised.
pub fn plain_estimates(model: &Model) -> Option<Grid> {
    let summary = model.summary().filter(|summary| model.kind() == ModelKind::Additive && !summary.names.is_empty())?;
    let titles = ["term", "estimate", "lower 95%", "upper 95%", "std error"].map(String::from).into();
    let columns = [
        summary.estimate.iter().copied().map(Some).collect(),
        summary.lower(),
        summary.upper(),
        summary.std_error.clone(),
    ];
    let row = |(row, name): (usize, &String)| {
        [name.clone()]
            .into_iter()
            .chain(columns.iter().map(|column| column[row].map(figure).unwrap_or_default()))
            .collect()
    };
    Some([titles].into_iter().chain(summary.names.iter().enumerate().map(row)).collect())
}

/// A test of each whole term.
pub fn tests(model: &Model) -> Option<Grid> {
    let summary = model.summary().filter(|summary| !summary.tests.is_empty())?;
    let titles = ["test of", "df", if summary.is_studentised { "F" } else { "chi-squared" }, "p-value"];
    let row = |test: &TermTest| {
        vec![
            test.name.clone(),
            ((100.0 * test.df).round() / 100.0).to_string(),
            figure(test.statistic),
            figure(test.p_value),
        ]
    };
    Some([titles.map(String::from).into()].into_iter().chain(summary.tests.iter().map(row)).collect())
}

/// The columns of a learned kernel, the most important first.
pub fn importances(model: &Model) -> Option<Grid> {
    let mut columns = model.feature_importances();
    columns.sort_by(|a, b| b.1.total_cmp(&a.1));
    let rows = columns.iter().map(|(name, share)| vec![name.clone(), format!("{:.1}%", 100.0 * share)]);
    (!columns.is_empty()).then(|| [vec!["column".into(), "importance".into()]].into_iter().chain(rows).collect())
}

/// Such as `Region[R11]`, after any class.
pub fn term_name(term: &Term) -> String {
    let class = term.class.as_ref().map(|class| format!("{class}: ")).unwrap_or_default();
    let level = term.level.as_ref().map(|level| format!("[{level}]")).unwrap_or_default();
    format!("{class}{}{level}", term.column)
}

/// Leaves out the figures that no term has.
pub fn terms(terms: &[Term]) -> Grid {
    let figures =
        |term: &Term| [Some(term.estimate), term.contrast, term.lower, term.upper, term.std_error, term.exp_estimate];
    let titles = ["estimate", "contrast", "lower 95%", "upper 95%", "std error", "exp(estimate)"];
    let shown: Vec<usize> =
        (0..titles.len()).filter(|&at| terms.iter().any(|term| figures(term)[at].is_some())).collect();
    let titles = ["term"].into_iter().chain(shown.iter().map(|&at| titles[at])).map(String::from).collect();
    let row = |term: &Term| {
        let cells = shown.iter().map(|&at| figures(term)[at].map(figure).unwrap_or_default());
        [term_name(term)].into_iter().chain(cells).collect()
    };
    [titles].into_iter().chain(terms.iter().map(row)).collect()
}
