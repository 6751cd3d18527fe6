//! The terms of an additive model, as cards of a page.

use osculate::internal::{counted, date_level, grouped};
use osculate::{AdditiveTerm, ColumnRole, Model, Shape, ShapeAxis};

use super::chart::{self, Axis, COLOURS, Chart, Estimate, Mark};
use super::heat_map::heat_map;
use super::page::{self, Html, Page, caption};
use crate::wording::{brief, figure};

const DRAWN_TERMS: usize = 24;
const DRAWN_LEVELS: usize = 25;
/// A term with fewer degrees of freedom has shrunk to nothing.
const LEAST_EDF: f64 = 0.05;
const Z_95: f64 = 1.959_963_984_540_054;
/// A positive column whose middle knot is below this share of its last gets a logarithmic axis.
const SKEWED: f64 = 0.05;
const DAYS_PER_YEAR: f64 = 365.2425;
/// Dates that span more years than these are drawn as years, and others as days since the first.
const FEW_YEARS: f64 = 3.0;

pub fn add_shapes(page: &mut Page, model: &Model) {
    let mut terms: Vec<&AdditiveTerm> = model.additive_terms().iter().collect();
    terms.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    let row = |term: &&AdditiveTerm| vec![term.name.clone(), brief(term.importance), format!("{:.1}", term.edf)];
    let titles = ["term", "importance", "degrees of freedom"].map(String::from).to_vec();
    let grid = [titles].into_iter().chain(terms.iter().map(row)).collect();
    let mut about = format!("Importance is the standard deviation of what a term adds to the {}.", model.score_scale());
    let count = terms.len();
    terms.retain(|term| term.edf >= LEAST_EDF);
    terms.truncate(DRAWN_TERMS);
    if terms.len() < count {
        about += &format!(" Only the {} that matter most are drawn.", terms.len());
    }
    page.card("Terms", [page::table(&grid), caption(&about)]);

    let shapes = model.shapes();
    let mut slopes = Vec::new();
    for shape in terms.iter().flat_map(|term| shapes.iter().filter(|shape| shape.name == term.name)) {
        let view = View { model, shape };
        match &shape.axes[..] {
            [only] if only.points.is_empty() && only.levels.len() == 1 => {
                slopes.extend(view.estimates(|_| format!("{} ({})", shape.name, only.levels[0]), 0..1));
            }
            _ => page.card(&shape.name, view.draw()),
        }
    }
    if !slopes.is_empty() {
        let row = |(name, value, ends): Estimate| vec![name, figure(value), ends.map(span).unwrap_or_default()];
        let titles = ["term", "estimate", "95% interval"].map(String::from).to_vec();
        page.card("Plain terms", [page::table(&[titles].into_iter().chain(slopes.into_iter().map(row)).collect())]);
    }
}

fn span((low, high): (f64, f64)) -> String {
    format!("{} to {}", brief(low), brief(high))
}

fn nodes(axis: &ShapeAxis) -> usize {
    axis.points.len() + axis.levels.len()
}

struct View<'a> {
    model: &'a Model,
    shape: &'a Shape,
}

impl View<'_> {
    fn value(&self, node: usize, output: usize) -> f64 {
        self.shape.values[node * self.model.outputs() + output]
    }

    fn interval(&self, node: usize) -> Option<(f64, f64)> {
        let value = self.value(node, 0);
        let reach = Z_95 * self.shape.errors.get(node)?;
        Some((value - reach, value + reach))
    }

    /// Empty if there is one output.
    fn class(&self, output: usize) -> String {
        if self.model.outputs() > 1 { self.model.classes()[output].to_string() } else { String::new() }
    }

    fn is_date(&self, axis: &ShapeAxis) -> bool {
        self.model.columns().contains(&(&axis.name, ColumnRole::Date))
    }

    fn draw(&self) -> [Html; 2] {
        let outputs = self.model.outputs();
        match &self.shape.axes[..] {
            [only] if only.points.is_empty() => self.levels(|node| only.levels[node].clone(), nodes(only)),
            [only] => self.curves(only, (0..outputs).map(|output| (self.class(output), 0, output)).collect()),
            [by, along] if by.points.is_empty() && !along.points.is_empty() && nodes(by) * outputs <= COLOURS => {
                let series = by.levels.iter().enumerate().flat_map(|(at, level)| {
                    let name =
                        move |output| format!("{} {level} {}", by.name, self.class(output)).trim_end().to_owned();
                    (0..outputs).map(move |output| (name(output), at * nodes(along), output))
                });
                self.curves(along, series.collect())
            }
            [down, across] if down.points.is_empty() && across.points.is_empty() => {
                let width = nodes(across);
                let count = nodes(down) * nodes(across);
                self.levels(|node| format!("{}, {}", down.levels[node / width], across.levels[node % width]), count)
            }
            [down, across] => self.surface(down, across),
            _ => Default::default(),
        }
    }

    fn estimates(&self, name: impl Fn(usize) -> String, nodes: std::ops::Range<usize>) -> Vec<Estimate> {
        let estimate = |(node, output): (usize, usize)| {
            let class = if self.model.outputs() > 1 { format!(", for {}", self.class(output)) } else { String::new() };
            (name(node) + &class, self.value(node, output), self.interval(node))
        };
        nodes.flat_map(|node| (0..self.model.outputs()).map(move |output| (node, output))).map(estimate).collect()
    }

    fn levels(&self, name: impl Fn(usize) -> String, count: usize) -> [Html; 2] {
        let mut all = self.estimates(name, 0..count);
        let bars = if self.shape.errors.is_empty() { "" } else { ", with 95% intervals" };
        let mut about = format!("The coefficient of each level in the {}{bars}.", self.model.score_scale());
        if all.len() > DRAWN_LEVELS {
            about += &format!(" The largest {DRAWN_LEVELS} of {}.", grouped(all.len()));
            all.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
            all.truncate(DRAWN_LEVELS);
            all.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        [chart::intervals(&all), caption(&about)]
    }

    /// The axis of a number, and where its points are on it.
    fn along(&self, axis: &ShapeAxis) -> (Axis, Vec<f64>) {
        let (name, points) = (&axis.name, &axis.points);
        let first = points[0];
        let middle = points[points.len() / 2];
        let last = points[points.len() - 1];
        let moved = |place: &dyn Fn(f64) -> f64| points.iter().map(|&point| place(point)).collect();
        match self.is_date(axis) {
            true if last - first > FEW_YEARS * DAYS_PER_YEAR => {
                (Axis::linear(name), moved(&|day| 1970.0 + day / DAYS_PER_YEAR))
            }
            true => {
                let title = format!("{name}, in days since {}", date_level(first.floor()));
                (Axis::linear(&title), moved(&|day| day - first.floor()))
            }
            false if first > 0.0 && middle < SKEWED * last => (Axis::log(name), points.clone()),
            false => (Axis::linear(name), points.clone()),
        }
    }

    /// Each series has a name, its first node and its output.
    fn curves(&self, axis: &ShapeAxis, mut series: Vec<(String, usize, usize)>) -> [Html; 2] {
        let (across, places) = self.along(axis);
        let count = series.len();
        let mut chart = Chart::new(across, Axis::linear(&format!("added to the {}", self.model.score_scale())));
        let mut about =
            vec![if self.shape.errors.is_empty() { "A softmax has no bands." } else { "With a 95% band." }.to_owned()];
        let size = |&(_, first, output): &(String, usize, usize)| {
            (first..first + places.len()).map(|node| self.value(node, output).abs()).fold(0.0, f64::max)
        };
        if count > COLOURS {
            series.sort_by(|a, b| size(b).total_cmp(&size(a)));
            series.truncate(COLOURS);
            about.push(format!("The largest {COLOURS} of {}.", counted(count, "curve")));
        }
        for (name, first, output) in series {
            let nodes = || places.iter().copied().zip(first..);
            chart = chart.with_band(nodes().filter_map(|(place, node)| Some((place, self.interval(node)?))));
            chart = chart.with(&name, Mark::Line, nodes().map(|(place, node)| (place, self.value(node, output))));
            if !axis.levels.is_empty() {
                let node = first + places.len();
                let whose = if name.is_empty() { name } else { format!(" for {name}") };
                let ends = self.interval(node).map(|ends| format!(" ({})", span(ends))).unwrap_or_default();
                about.push(format!("A missing cell adds {}{ends}{whose}.", brief(self.value(node, output))));
            }
        }
        let zero = [0, places.len() - 1].map(|end| (places[end], 0.0));
        [chart.with("", Mark::Guide, zero).render(), caption(&about.join(" "))]
    }

    fn surface(&self, down: &ShapeAxis, across: &ShapeAxis) -> [Html; 2] {
        let size = |at: usize| self.shape.values[at].abs();
        let largest = (0..self.shape.values.len()).max_by(|&a, &b| size(a).total_cmp(&size(b))).unwrap_or(0);
        let output = largest % self.model.outputs();
        let labels = |axis: &ShapeAxis| -> Vec<String> {
            let is_date = self.is_date(axis);
            let spell = |&point: &f64| if is_date { date_level(point.floor()) } else { brief(point) };
            axis.points.iter().map(spell).chain(axis.levels.iter().cloned()).collect()
        };
        let values: Vec<f64> = (0..nodes(down) * nodes(across)).map(|node| self.value(node, output)).collect();
        let class = if self.model.outputs() > 1 { format!(" of {}", self.class(output)) } else { String::new() };
        let mut about = format!(
            "What the pair adds to the {}{class}. Cells are of equal size, whatever they span.",
            self.model.score_scale()
        );
        if let Some(error) = self.shape.errors.get(largest) {
            about += &format!(" The strongest is known to within {} (95%).", brief(Z_95 * error));
        }
        [heat_map((&across.name, &labels(across)), (&down.name, &labels(down)), &values), caption(&about)]
    }
}
