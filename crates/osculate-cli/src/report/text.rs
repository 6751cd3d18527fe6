//! Results for a terminal.

use std::path::Path;

use osculate::{Metrics, Model, Report};

use super::tables::{self, Facts, Grid};

pub fn fit(model: &Model, report: &Report, test: Option<&Metrics>, saved: &Path) -> String {
    let mut all = tables::fit_facts(model, report);
    all.push(("saved", saved.display().to_string()));
    paragraphs([Some(facts(&all)), test.map(|test| metrics(model, test))])
}

pub fn metrics(model: &Model, metrics: &Metrics) -> String {
    paragraphs([Some(grid(&tables::metrics(metrics))), tables::confusion(model, metrics).as_ref().map(grid)])
}

pub fn model(model: &Model) -> String {
    let all = [tables::model_facts(model), tables::summary_facts(model), vec![("release", model.release().into())]];
    let terms = [model.intercept_terms(), model.terms()].concat();
    let notes = model.summary().map(|summary| summary.notes.join("\n")).filter(|notes| !notes.is_empty());
    paragraphs([Some(facts(&all.concat())), Some(grid(&tables::terms(&terms))), notes])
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
