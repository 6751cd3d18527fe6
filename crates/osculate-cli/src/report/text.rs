//! Results for a terminal.

use std::path::Path;

use osculate::{ColumnRole, Judgement, Metrics, Model, Report, Term};

use super::tables::{self, Facts, Grid};
use super::{judging, survival};

/// The rest are left to `--csv` and `--json`.
const SHOWN_PHRASES: usize = 40;

pub fn fit(model: &Model, report: &Report, test: Option<&Metrics>, saved: &Path) -> String {
    let mut all = tables::fit_facts(model, report);
    all.push(("saved", saved.display().to_string()));
    paragraphs([Some(facts(&all)), test.map(|test| metrics(model, test))])
}

/// What a fit found for one of several targets.
pub fn target(model: &Model, test: Option<&Metrics>) -> String {
    let own = tables::model_facts(model).into_iter().filter(|fact| ["loss", "alpha"].contains(&fact.0)).collect();
    paragraphs([Some(facts(&own)), test.map(|test| metrics(model, test))])
}

pub fn metrics(model: &Model, metrics: &Metrics) -> String {
    paragraphs([Some(grid(&tables::metrics(metrics))), tables::confusion(model, metrics).as_ref().map(grid)])
}

pub fn judgement(model: &Model, Judgement { metrics: all, by, against, .. }: &Judgement) -> String {
    let table = |title: &str, groups: &[_]| (!groups.is_empty()).then(|| grid(&judging::groups(title, model, groups)));
    let mut parts = vec![Some(metrics(model, all)), table("decile", &all.lift)];
    parts.push((!all.risk_groups.is_empty()).then(|| grid(&survival::table(&all.risk_groups))));
    parts.extend(by.iter().map(|(column, groups)| table(column, groups)));
    if let Some((other, comparison)) = against {
        let summary = format!("{}\n{}", judging::verdict(other, comparison), facts(&judging::difference(comparison)));
        parts.extend([table("double lift", &comparison.double_lift), Some(summary)]);
    }
    paragraphs(parts)
}

pub fn model(model: &Model) -> String {
    let all = [tables::model_facts(model), tables::summary_facts(model), vec![("release", model.release().into())]];
    let terms = [model.intercept_terms(), strongest_phrases(model, model.terms())].concat();
    let notes = model.summary().map(|summary| summary.notes.join("\n")).filter(|notes| !notes.is_empty());
    let table =
        tables::additive_terms(model).or_else(|| tables::importances(model)).unwrap_or_else(|| tables::terms(&terms));
    let grids = [tables::plain_estimates(model), Some(table), tables::tests(model)].map(|rows| rows.as_ref().map(grid));
    paragraphs([Some(facts(&all.concat()))].into_iter().chain(grids).chain([notes]))
}

/// The terms, with only the strongest phrases of each text, which come last.
fn strongest_phrases(model: &Model, terms: Vec<Term>) -> Vec<Term> {
    let columns = model.columns();
    let (mut phrases, mut shown): (Vec<Term>, Vec<Term>) =
        terms.into_iter().partition(|term| columns.contains(&(&term.column, ColumnRole::Text)));
    phrases.sort_by(|a, b| a.column.cmp(&b.column).then(b.estimate.abs().total_cmp(&a.estimate.abs())));
    shown.extend(phrases.chunk_by(|a, b| a.column == b.column).flat_map(|own| own.iter().take(SHOWN_PHRASES).cloned()));
    shown
}

fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

pub fn facts(facts: &Facts) -> String {
    facts.iter().map(|(name, value)| format!("{name:<11} {value}")).collect::<Vec<_>>().join("\n")
}

pub fn grid(rows: &Grid) -> String {
    // One very long name should not push every row off the screen.
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count().min(60)).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cell = |(at, (cell, &width)): (usize, (&String, &usize))| {
            if at == 0 { format!("{cell:<width$}") } else { format!("  {cell:>width$}") }
        };
        row.iter().zip(&widths).enumerate().map(cell).collect::<String>().replace('\n', " ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
