//! The page that `fit --report` and `evaluate --report` write.

use std::collections::HashMap;

use osculate::internal::{Outcome, Ranking, counted, grouped};
use osculate::{AlphaPath, Group, Judgement, Loss, Model, ModelKind, Report, Status, Term};

use super::chart::{self, Axis, Chart, Mark};
use super::curves::roc;
use super::page::{self, Page, caption};
use super::sample::Sample;
use super::{judging, shapes, survival, tables};
use crate::Result;
use crate::data::Rows;
use crate::wording::figure;

const PLOTTED_TERMS: usize = 25;
const TABULATED_TERMS: usize = 2000;
const PLOTTED_RESIDUALS: usize = 2000;
const MOST_DOTTED_STEPS: usize = 50;

/// What the page needs from the rows, so that they can be dropped before it is written.
pub struct ModelPage {
    sample: Sample,
    /// Such as "1,000 test rows", and the same for those of the sample.
    rows: String,
    source: String,
    spreads: HashMap<String, f64>,
}

impl ModelPage {
    /// `rows` names those that the sample was drawn from.
    pub fn new(sample: Sample, rows: String) -> Self {
        let source = if sample.is_whole() { rows.clone() } else { format!("a sample of the {rows}") };
        Self { spreads: sample.spreads(), sample, rows, source }
    }

    pub fn of_fit(model: &Model, training: &Rows<'_>, test: Option<&Rows<'_>>) -> Result<Self> {
        let trained = Self::new(Sample::of(model, training)?, counted(training.count(), "training row"));
        let Some(test) = test else { return Ok(trained) };
        Ok(Self { spreads: trained.spreads, ..Self::new(Sample::of(model, test)?, counted(test.count(), "test row")) })
    }

    /// A saved model has no `report`.
    pub fn render(
        &self,
        title: &str,
        model: &Model,
        report: Option<&Report>,
        test: Option<&Judgement>,
        remarks: &[String],
    ) -> String {
        let (verdict, is_good) = self.verdict(report, test);
        let mut page = Page::new(title, &verdict, is_good);
        let (heading, facts) = report
            .map_or_else(|| ("Model", tables::model_facts(model)), |report| ("Fit", tables::fit_facts(model, report)));
        page.card(heading, [page::facts(&[facts, tables::summary_facts(model)].concat())]);
        if let Some(Judgement { metrics, .. }) = test {
            let grids = [Some(tables::metrics(metrics)), tables::confusion(model, metrics)];
            page.card("Test metrics", grids.iter().flatten().map(page::table));
        }
        if let Some(report) = report {
            add_convergence(&mut page, report);
            report.path.iter().for_each(|path| add_alpha_path(&mut page, path, report.alpha));
        }
        add_activation(&mut page, model);
        self.add_judging(&mut page, model, test);
        match model.kind() {
            ModelKind::Kernel => {}
            ModelKind::Additive => shapes::add_shapes(&mut page, model),
            _ => self.add_coefficients(&mut page, model),
        }
        if let Some(table) = tables::importances(model) {
            let about = "Each column's share of how far scores move when a column is taken from another row.";
            page.wide_card("Importance of the columns", [page::table(&table), caption(about)]);
        }
        let notes = if remarks.is_empty() {
            caption("Nothing was dropped, filled in or guessed.")
        } else {
            page::list(remarks)
        };
        page.wide_card("Notes on the data", [notes]);
        page.finish()
    }

    /// The sentence under the title, and whether it is good news.
    fn verdict(&self, report: Option<&Report>, test: Option<&Judgement>) -> (String, bool) {
        let Some(report) = report else {
            let against = test.and_then(|test| test.against.as_ref());
            let against =
                against.map(|(other, comparison)| (judging::verdict(other, comparison), comparison.lower <= 0.0));
            return against.unwrap_or((format!("Measured on {}.", self.rows), true));
        };
        let converged = report.status == Status::Converged;
        let verdict = match &report.message {
            Some(message) if !converged => format!("Not converged ({}): {message}", report.status),
            _ if report.certified => "The fit converged, with a proof of how close it is to the optimum.".into(),
            _ => "The fit converged.".into(),
        };
        (verdict, converged)
    }

    fn add_judging(&self, page: &mut Page, model: &Model, test: Option<&Judgement>) {
        match test {
            _ if model.loss() != Loss::Cox => self.add_predictions(page, model, test),
            Some(test) => survival::add_curves(page, &test.metrics.risk_groups, &self.rows),
            None => survival::add_curves(page, &self.sample.risk_groups(model), &self.source),
        }
        let Some(Judgement { by, against, .. }) = test else { return };
        against.iter().for_each(|(other, comparison)| judging::add_comparison(page, model, other, comparison));
        by.iter().for_each(|(column, groups)| judging::add_breakdown(page, model, column, groups));
    }

    fn add_predictions(&self, page: &mut Page, model: &Model, test: Option<&Judgement>) {
        let outcomes = self.sample.outcomes();
        let mut ranking = Ranking::default();
        ranking.add(&outcomes);
        ranking.sort();
        // Metrics have seen every row.
        let (lift, cuts, source) = match test {
            Some(Judgement { metrics, .. }) if !metrics.lift.is_empty() => {
                (metrics.lift.clone(), metrics.cuts.clone(), &self.rows)
            }
            _ => (ranking.lift(), ranking.cuts(model), &self.source),
        };
        if model.classes().is_empty() {
            self.add_residuals(page, &outcomes);
        } else {
            self.add_roc(page, model, &outcomes);
        }
        add_calibration(page, model, &lift, source);
        if model.classes().len() <= 2 {
            judging::add_lift(page, model, &lift, source);
        }
        if !cuts.is_empty() {
            judging::add_cuts(page, model, &cuts, source);
        }
    }

    fn add_roc(&self, page: &mut Page, model: &Model, outcomes: &[Outcome]) {
        let mut chart = Chart::new(Axis::linear("false positive rate"), Axis::linear("true positive rate"));
        for (label, outcomes) in model.classes().iter().zip(self.sample.by_class()) {
            chart = chart.with(&label.to_string(), Mark::Line, roc(&outcomes));
        }
        if let [_, positive] = model.classes() {
            chart = chart.with(&positive.to_string(), Mark::Line, roc(outcomes));
        }
        let chart = chart.with("chance", Mark::Guide, [(0.0, 0.0), (1.0, 1.0)]);
        page.card("ROC curve", [chart.render(), caption(&format!("A class against the rest, on {}.", self.source))]);
    }

    fn add_residuals(&self, page: &mut Page, all: &[Outcome]) {
        let residual = |row: &Outcome| (row.predicted * row.exposure, (row.actual - row.predicted) * row.exposure);
        let shown = || all.iter().step_by(all.len().div_ceil(PLOTTED_RESIDUALS).max(1)).map(residual);
        let ends = [f64::min, f64::max].map(|pick| (shown().map(|point| point.0).fold(f64::NAN, pick), 0.0));
        let chart = Chart::new(Axis::linear("prediction"), Axis::linear("target minus prediction"))
            .with("", Mark::Cloud, shown())
            .with("", Mark::Guide, ends);
        let about = format!("{} from {}.", counted(shown().count(), "point"), self.source);
        page.card("Residuals", [chart.render(), caption(&about)]);
    }

    fn add_coefficients(&self, page: &mut Page, model: &Model) {
        // Columns have their own units, so only effects of a typical change can share an axis.
        let unit =
            |term: &Term| self.spreads.get(&term.column).filter(|_| term.level.is_none()).copied().unwrap_or(1.0);
        let mut count = 0;
        let mut terms = Vec::new();
        let size = |term: &Term| (unit(term) * term.contrast.unwrap_or(term.estimate)).abs();
        // A model of millions of terms is never spelt out whole.
        for term in model.each_term() {
            if terms.len() == 2 * TABULATED_TERMS {
                terms.sort_by(|a, b| size(b).total_cmp(&size(a)));
                terms.truncate(TABULATED_TERMS);
            }
            terms.push(term);
            count += 1;
        }
        let mut order: Vec<(f64, &Term)> = terms.iter().map(|term| (unit(term), term)).collect();
        order.sort_by(|a, b| size(b.1).total_cmp(&size(a.1)));
        let effect = |&(unit, term): &(f64, &Term)| {
            let interval = term.lower.zip(term.upper).map(|(lower, upper)| (unit * lower, unit * upper));
            (tables::term_name(term), unit * term.contrast.unwrap_or(term.estimate), interval)
        };
        let effects: Vec<_> = order.iter().take(PLOTTED_TERMS).map(effect).collect();
        let change = if self.spreads.is_empty() { "one unit" } else { "one standard deviation" };
        let bars = if model.summary().is_some() { ", with 95% intervals" } else { "" };
        let about = format!("The change in the score for {change} of a numeric column, or for having a level{bars}.");
        page.wide_card("Largest effects", [chart::intervals(&effects), caption(&about)]);

        let mut notes = vec!["In the units of the columns.".to_owned()];
        if count > TABULATED_TERMS {
            terms = order.iter().take(TABULATED_TERMS).map(|entry| entry.1.clone()).collect();
            notes.push(format!(
                "The largest {} of {}; inspect --csv lists them all.",
                grouped(terms.len()),
                grouped(count)
            ));
        }
        notes.extend(model.summary().iter().flat_map(|summary| &summary.notes).map(|note| format!("Note: {note}.")));
        let table = page::table(&tables::terms(&[model.intercept_terms(), terms].concat()));
        let tests = tables::tests(model).map(|tests| page::table(&tests));
        page.wide_card("Coefficients", [table].into_iter().chain(tests).chain([caption(&notes.join(" "))]));
    }
}

fn add_activation(page: &mut Page, model: &Model) {
    let knots = model.activation_knots();
    if !knots.is_empty() {
        let chart = Chart::new(Axis::linear("score"), Axis::linear("prediction")).with("", Mark::DottedLine, knots);
        let about = "The prediction at each score, as it was learned. Beyond its ends the line goes straight on.";
        page.card("Learned activation", [chart.render(), caption(about)]);
    }
}

fn add_calibration(page: &mut Page, model: &Model, groups: &[Group], source: &str) {
    let (x, y) = match model.classes().len() {
        0 if judging::has_exposure(model) => ("predicted rate", "actual rate"),
        0 => ("mean prediction", "mean target"),
        2 => ("predicted probability", "share of positive rows"),
        _ => ("probability of the predicted class", "share of correct rows"),
    };
    let diagonal = groups.first().into_iter().chain(groups.last()).map(|group| (group.expected, group.expected));
    let points = groups.iter().map(|group| (group.expected, group.actual));
    let chart = Chart::new(Axis::linear(x), Axis::linear(y)).with("perfect", Mark::Guide, diagonal);
    let about = format!("Ten groups in order of {x}, from {source}.");
    page.card("Calibration", [chart.with("model", Mark::DottedLine, points).render(), caption(&about)]);
}

fn add_convergence(page: &mut Page, report: &Report) {
    let search = report.path.as_ref().map_or(&[][..], |path| &path.steps);
    let mark = if search.len() + report.history.len() > MOST_DOTTED_STEPS { Mark::Line } else { Mark::DottedLine };
    let mut chart = Chart::new(Axis::linear("passes over the data"), Axis::log("gap to the minimum"));
    for (name, steps) in [("choosing alpha", search), ("after each step", &report.history)] {
        if !steps.is_empty() {
            chart = chart.with(name, mark, steps.iter().map(|step| (step.passes, step.gap)));
        }
    }
    let last = if report.certified { "final, proven" } else { "final" };
    let about = match report.path {
        Some(_) => "How far the objective is from its minimum. Each alpha that is tried has a minimum of its own.",
        None => "How far the objective is from its minimum. Early steps may use a larger alpha.",
    };
    page.card("Convergence", [chart.with(last, Mark::Dots, [(report.passes, report.gap)]).render(), caption(about)]);
}

fn add_alpha_path(page: &mut Page, path: &AlphaPath, chosen: f64) {
    let tried = || path.alphas.iter().copied().zip(path.scores.iter().copied());
    let best = tried().min_by(|a, b| (a.0 / chosen).ln().abs().total_cmp(&(b.0 / chosen).ln().abs()));
    let chart = Chart::new(Axis::log("alpha"), Axis::linear(&format!("{} loss", path.method)))
        .with("tried", Mark::DottedLine, tried())
        .with(&format!("chosen: {}", figure(chosen)), Mark::Dots, best.map(|(_, score)| (chosen, score)));
    page.card("Alpha path", [chart.render(), caption("The estimated loss on new rows. Lower is better.")]);
}
