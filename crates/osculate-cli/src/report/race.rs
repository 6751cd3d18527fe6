//! The results of a race, as text, as JSON and as a page.

use osculate::Loss;
use osculate::internal::{Lap, Runner, Standings, grouped};
use serde_json::{Map, Value, json};

use super::chart::{Axis, Chart, Mark};
use super::page::{self, Html, Page};
use super::tables::{Facts, Grid};
use super::text;
use crate::wording::figure;

const MILESTONES: [f64; 3] = [1e-2, 1e-4, 1e-6];
/// Plots stop here, which is about how well the optimum is known.
const LEAST_EXCESS: f64 = 1e-10;
const KEY: &str = "Excess is (F - F*) / (F(null) - F*): 1 at the start and 0 at the optimum. \
                   A dash is an excess not reached.";

pub struct Results<'a> {
    pub standings: &'a Standings,
    pub loss: Loss,
}

/// A title, and how to read that from a lap.
type Quantity = (&'static str, fn(&Lap) -> f64);

impl Results<'_> {
    fn metric(&self) -> &'static str {
        if self.loss.classifies() { "error_rate" } else { "deviance" }
    }

    fn facts(&self) -> Facts {
        let standings = self.standings;
        let reference = &self.standings.reference;
        let chosen = if reference.path.is_some() { " (chosen before the race)" } else { "" };
        let mut facts = vec![
            ("loss", self.loss.to_string()),
            ("rows", grouped(reference.rows)),
            ("alpha", figure(reference.alpha) + chosen),
            (
                "objective",
                format!("{:.8} at the start, {:.8} at the optimum", standings.null_objective, reference.objective),
            ),
        ];
        let metric = self.metric().replace('_', " ");
        facts.extend(
            standings.test_error.map(|error| ("test error", format!("{} at the optimum ({metric})", figure(error)))),
        );
        facts
    }

    fn grid(&self) -> Grid {
        let mut titles = vec!["solver".to_owned()];
        titles.extend(MILESTONES.map(|excess| format!("passes (s) to {excess:e}")));
        titles.extend(["passes (s)", "final excess"].map(String::from));
        titles.extend(self.standings.test_error.map(|_| "test error".into()));
        let cost = |lap: &Lap| format!("{:.1} ({:.3})", lap.passes, lap.seconds);
        let row = |runner: &Runner| {
            let last = runner.last();
            let mut row = vec![runner.solver.to_string()];
            row.extend(MILESTONES.map(|excess| runner.reaching(excess).map_or("-".into(), cost)));
            row.extend([cost(last), format!("{:.1e}", last.excess)]);
            row.extend(self.standings.test_error.map(|_| last.test_error.map_or("-".into(), figure)));
            row
        };
        [titles].into_iter().chain(self.standings.runners.iter().map(row)).collect()
    }

    pub fn text(&self) -> String {
        [text::facts(&self.facts()), text::grid(&self.grid()), KEY.into()].join("\n\n")
    }

    pub fn json(&self) -> String {
        let lap = |lap: &Lap| json!({ "passes": lap.passes, "seconds": lap.seconds, "excess": lap.excess, "test_error": lap.test_error });
        let runner = |runner: &Runner| {
            let to = |cost: fn(&Lap) -> f64| -> Map<String, Value> {
                MILESTONES
                    .iter()
                    .map(|&excess| (format!("{excess:e}"), json!(runner.reaching(excess).map(cost))))
                    .collect()
            };
            let mut object = lap(runner.last());
            object["solver"] = json!(runner.solver);
            object["status"] = json!(runner.status);
            object["passes_to"] = to(|lap| lap.passes).into();
            object["seconds_to"] = to(|lap| lap.seconds).into();
            object["history"] = runner.laps.iter().map(lap).collect();
            object
        };
        let standings = self.standings;
        let reference = &self.standings.reference;
        let object = json!({
            "loss": self.loss.name(),
            "rows": reference.rows,
            "alpha": reference.alpha,
            "objective": reference.objective,
            "null_objective": standings.null_objective,
            "test_error": standings.test_error,
            "test_metric": standings.test_error.map(|_| self.metric()),
            "solvers": standings.runners.iter().map(runner).collect::<Value>(),
        });
        object.to_string()
    }

    pub fn page(&self, title: &str, remarks: &[String]) -> String {
        let (verdict, is_good) = self.verdict();
        let mut page = Page::new(title, &verdict, is_good);
        page.wide_card("Results", [page::table(&self.grid()), page::caption(KEY)]);
        let costs: [Quantity; 2] = [("passes", |lap| lap.passes), ("seconds", |lap| lap.seconds)];
        for cost in costs {
            let excess = self.plot(cost, Axis::log("excess"), |lap| lap.excess.max(LEAST_EXCESS));
            page.card(&format!("Excess against {}", cost.0), [excess.render()]);
        }
        if let Some(optimum) = self.standings.test_error {
            for cost in costs {
                page.card(&format!("Test error against {}", cost.0), [self.test_plot(cost, optimum)]);
            }
        }
        page.card("Problem", [page::facts(&self.facts())]);
        if !remarks.is_empty() {
            page.card("Notes", [page::list(remarks)]);
        }
        page.finish()
    }

    /// Who was quickest to the smallest excess that any solver reached.
    fn verdict(&self) -> (String, bool) {
        let winner = |&excess: &f64| {
            let times =
                self.standings.runners.iter().filter_map(|runner| Some((runner.solver, runner.reaching(excess)?)));
            let (solver, lap) = times.min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds))?;
            Some(format!(
                "{solver} was quickest to an excess of {excess:e}: {:.3} s and {:.1} passes.",
                lap.seconds, lap.passes
            ))
        };
        match MILESTONES.iter().rev().find_map(winner) {
            Some(verdict) => (verdict, true),
            None => (format!("No solver reached an excess of {:e} within its budget.", MILESTONES[0]), false),
        }
    }

    fn plot(&self, (title, cost): Quantity, axis: Axis, height: impl Fn(&Lap) -> f64) -> Chart {
        self.standings.runners.iter().fold(Chart::new(Axis::linear(title), axis), |chart, runner| {
            chart.with(runner.solver.name(), Mark::Line, runner.laps.iter().map(|lap| (cost(lap), height(lap))))
        })
    }

    fn test_plot(&self, cost: Quantity, optimum: f64) -> Html {
        let runners = &self.standings.runners;
        // An iterate far worse than the start would flatten every other curve.
        let ceiling = runners.iter().filter_map(|runner| runner.laps[0].test_error).fold(optimum, f64::max);
        let end = runners.iter().map(|runner| cost.1(runner.last())).fold(0.0, f64::max);
        let axis = Axis::linear(&format!("test {}", self.metric().replace('_', " ")));
        let chart = self.plot(cost, axis, |lap| lap.test_error.unwrap_or(ceiling).min(ceiling));
        chart.with("optimum", Mark::Guide, [(0.0, optimum), (end, optimum)]).render()
    }
}
