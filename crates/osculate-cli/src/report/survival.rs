//! The groups of rows that a Cox model ranks from low to high risk, as a table and as Kaplan-Meier curves.

use osculate::RiskGroup;

use super::chart::{Axis, Chart, Mark};
use super::page::{self, Page, caption};
use super::tables::Grid;
use crate::wording::figure;

fn name(group: usize, groups: &[RiskGroup]) -> String {
    match group + 1 {
        _ if groups.len() == 1 => "all".into(),
        1 => "1 (lowest)".into(),
        last if last == groups.len() => format!("{last} (highest)"),
        number => number.to_string(),
    }
}

pub fn table(groups: &[RiskGroup]) -> Grid {
    let titles = ["risk group", "weight", "events", "relative hazard", "median time"].map(String::from).into();
    let row = |(at, group): (usize, &RiskGroup)| {
        let median = group
            .survival
            .iter()
            .position(|&share| share <= 0.5)
            .map_or("not reached".into(), |step| figure(group.times[step]));
        vec![name(at, groups), figure(group.weight), figure(group.events), figure(group.relative_hazard), median]
    };
    [titles].into_iter().chain(groups.iter().enumerate().map(row)).collect()
}

pub fn add_curves(page: &mut Page, groups: &[RiskGroup], source: &str) {
    let mut chart = Chart::new(Axis::linear("time"), Axis::linear("share with no event yet"));
    for (at, group) in groups.iter().enumerate() {
        let corners =
            |step: usize| [step.saturating_sub(1), step].map(|level| (group.times[step], group.survival[level]));
        chart = chart.with(&name(at, groups), Mark::Line, (0..group.times.len()).flat_map(corners));
    }
    let about = format!("Kaplan-Meier estimates for groups of equal size, in order of predicted risk, from {source}.");
    page.card("Survival by risk group", [chart.render(), caption(&about)]);
    page.card("Risk groups", [page::table(&table(groups))]);
}
