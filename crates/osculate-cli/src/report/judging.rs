//! Lift, cuts, segments and comparisons, as tables and as cards of a page.

use osculate::internal::grouped;
use osculate::{ColumnRole, Comparison, Cut, Group, Model};

use super::chart::{Axis, Chart, Mark};
use super::page::{self, Page, caption};
use super::tables::{Facts, Grid};
use crate::wording::{brief, figure};

/// A longer table of groups is left to `--json`.
const SHOWN_GROUPS: usize = 200;

/// Whether predictions are judged as rates.
pub fn has_exposure(model: &Model) -> bool {
    let is_exposure = |role| role == ColumnRole::Exposure || (role == ColumnRole::Offset && model.has_log_link());
    model.columns().into_iter().any(|column| is_exposure(column.1))
}

/// What the means of a group are of.
fn quantity(model: &Model) -> String {
    match model.classes() {
        [] if has_exposure(model) => "rate".into(),
        [] => "mean".into(),
        [_, positive] => format!("share of {positive}"),
        _ => "share correct".into(),
    }
}

/// `title` names the groups. If there are too many, the heaviest are shown.
pub fn groups(title: &str, model: &Model, groups: &[Group]) -> Grid {
    let mut shown: Vec<usize> = (0..groups.len()).collect();
    shown.sort_by(|&a, &b| groups[b].weight.total_cmp(&groups[a].weight));
    shown.truncate(SHOWN_GROUPS);
    shown.sort_unstable();
    let title = match groups.len() {
        count if count > SHOWN_GROUPS => format!("{title} (largest {SHOWN_GROUPS} of {})", grouped(count)),
        _ => title.into(),
    };
    let is_weighted = groups.iter().any(|group| group.weight != group.rows as f64);
    let cells = |group: &Group| {
        let last = match (group.against, group.lift) {
            (Some(against), _) => ("other model", against),
            (_, Some(lift)) => ("lift", lift),
            _ => ("ratio", group.actual / group.expected),
        };
        let weight = is_weighted.then_some((if has_exposure(model) { "exposure" } else { "weight" }, group.weight));
        weight.into_iter().chain([("actual", group.actual), ("expected", group.expected), last])
    };
    let names = groups.first().into_iter().flat_map(cells).map(|cell| cell.0.into());
    let row = |group: &Group| {
        let figures = cells(group).map(|(name, value)| match name {
            _ if !value.is_finite() => String::new(),
            "lift" | "ratio" => format!("{value:.2}"),
            "exposure" | "weight" => brief(value),
            _ => figure(value),
        });
        [group.name.clone(), grouped(group.rows)].into_iter().chain(figures).collect()
    };
    let titles = [title, "rows".into()].into_iter().chain(names).collect();
    [titles].into_iter().chain(shown.into_iter().map(|at| row(&groups[at]))).collect()
}

/// One sentence on which model is better.
pub fn verdict(other: &str, comparison: &Comparison) -> String {
    match comparison {
        Comparison { upper, .. } if *upper < 0.0 => format!("This model is better than {other}."),
        Comparison { lower, .. } if *lower > 0.0 => format!("This model is worse than {other}."),
        _ => format!("These rows do not show which is better, this model or {other}."),
    }
}

pub fn difference(comparison: &Comparison) -> Facts {
    let [loss, against, difference, lower, upper] =
        [comparison.loss, comparison.against, comparison.difference, comparison.lower, comparison.upper].map(figure);
    vec![
        (comparison.metric, format!("{loss}, against {against}")),
        ("difference", format!("{difference} (95% interval: {lower} to {upper})")),
    ]
}

fn by_tenth(title: &str, model: &Model, groups: &[Group]) -> Chart {
    let series = |value: fn(&Group) -> Option<f64>| {
        groups.iter().filter_map(move |group| Some((group.name.parse().ok()?, value(group)?)))
    };
    let chart = Chart::new(Axis::linear(title), Axis::linear(&quantity(model)))
        .with("actual", Mark::DottedLine, series(|group| Some(group.actual)))
        .with("expected", Mark::DottedLine, series(|group| Some(group.expected)));
    match series(|group| group.against).next() {
        Some(_) => chart.with("other model", Mark::DottedLine, series(|group| group.against)),
        None => chart,
    }
}

/// `source` names the rows.
pub fn add_lift(page: &mut Page, model: &Model, lift: &[Group], source: &str) {
    let (weight, order) = if has_exposure(model) { ("exposure", "predicted rate") } else { ("weight", "prediction") };
    let about = format!("Ten groups of equal {weight} in order of {order}, from {source}. Ties stay together.");
    page.card("Lift", [by_tenth("decile", model, lift).render(), caption(&about)]);
    let about = "Lift is a group's actual figure over that of all rows.";
    let about = lift.iter().any(|group| group.lift.is_some()).then(|| caption(about));
    page.card("Lift by decile", [page::table(&groups("decile", model, lift))].into_iter().chain(about));
}

pub fn add_cuts(page: &mut Page, model: &Model, cuts: &[Cut], source: &str) {
    let own = model.threshold().unwrap_or(0.5);
    let series = |value: fn(&Cut) -> f64| cuts.iter().map(move |cut| (cut.threshold, value(cut)));
    let precision = cuts.iter().filter(|cut| cut.flagged > 0.0).map(|cut| (cut.threshold, cut.precision));
    let chart = Chart::new(Axis::linear("threshold"), Axis::linear("share"))
        .with("precision", Mark::DottedLine, precision)
        .with("recall", Mark::DottedLine, series(|cut| cut.recall))
        .with("flagged", Mark::DottedLine, series(|cut| cut.flagged))
        .with("in use", Mark::Guide, [(own, 0.0), (own, 1.0)]);
    let about = format!("Rows whose probability is above the threshold are flagged as positive. From {source}.");
    page.card("Precision and recall", [chart.render(), caption(&about)]);
    let row = |cut: &Cut| {
        let name = format!("{}{}", cut.threshold, if cut.threshold == own { " (in use)" } else { "" });
        let shares = [cut.flagged, cut.precision, cut.recall, cut.accuracy];
        [name].into_iter().chain(shares.map(|share| format!("{:.1}%", 100.0 * share))).collect()
    };
    let titles = ["threshold", "flagged", "precision", "recall", "accuracy"].map(String::from).to_vec();
    let grid = [titles].into_iter().chain(cuts.iter().map(row)).collect();
    page.card("What each cut would do", [page::table(&grid), caption("--threshold sets the cut.")]);
}

pub fn add_breakdown(page: &mut Page, model: &Model, column: &str, by: &[Group]) {
    let about = format!("The {} in each group. The ratio is actual over expected.", quantity(model));
    page.card(
        &format!("Actual against expected by {column}"),
        [page::table(&groups(column, model, by)), caption(&about)],
    );
}

pub fn add_comparison(page: &mut Page, model: &Model, other: &str, comparison: &Comparison) {
    let lift = &comparison.double_lift;
    let table = (!lift.is_empty()).then(|| page::table(&groups("decile", model, lift)));
    let parts = [page::facts(&difference(comparison)), caption(&verdict(other, comparison))];
    page.card(&format!("Against {other}"), parts.into_iter().chain(table));
    if !lift.is_empty() {
        let about = "The two models differ most at the ends, and the better one stays closer to the actual line.";
        let chart = by_tenth("decile of this model over the other", model, lift);
        page.card("Double lift", [chart.render(), caption(about)]);
    }
}
