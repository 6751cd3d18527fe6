//! Charts as inline SVG. Colours come from the page's style sheet, so they follow dark mode.

use osculate::internal::round_step;

use super::page::{Html, escape};
use crate::wording::figure;

/// About a phone's width, so that the text of a chart is never shrunk by much.
pub const WIDTH: f64 = 360.0;
const HEIGHT: f64 = 250.0;
const LEFT: f64 = 62.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = HEIGHT - 38.0;
const MOST_TICKS: f64 = 6.0;
const CROWDED_TICKS: usize = 5;
/// The series that the style sheet has colours for.
pub const COLOURS: usize = 8;

pub type Points = Vec<(f64, f64)>;
/// A name, a value and any interval.
pub type Estimate = (String, f64, Option<(f64, f64)>);

pub struct Axis {
    title: String,
    is_log: bool,
}

impl Axis {
    pub fn linear(title: &str) -> Self {
        Self { title: title.into(), is_log: false }
    }

    /// Points that are not above zero on this axis are left out.
    pub fn log(title: &str) -> Self {
        Self { title: title.into(), is_log: true }
    }

    fn transform(&self, value: f64) -> f64 {
        if self.is_log { value.log10() } else { value }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Line,
    DottedLine,
    Dots,
    /// Small, faint dots for many points.
    Cloud,
    /// A grey dashed line to compare with.
    Guide,
}

pub struct Chart {
    x: Axis,
    y: Axis,
    /// Each with its name, and its points after the axes' transforms.
    series: Vec<(String, Mark, Points)>,
}

impl Chart {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { x, y, series: Vec::new() }
    }

    /// Adds a series in the next colour. One with a name is in the legend.
    pub fn with(mut self, name: &str, mark: Mark, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let points = points.into_iter().map(|(x, y)| (self.x.transform(x), self.y.transform(y)));
        let points = points.filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        self.series.push((name.into(), mark, points));
        self
    }

    pub fn render(&self) -> Html {
        let points = || self.series.iter().flat_map(|series| &series.2);
        let x = Scale::new(points().map(|point| point.0), self.x.is_log, (LEFT, RIGHT));
        let y = Scale::new(points().map(|point| point.1), self.y.is_log, (BOTTOM, TOP));
        let (x_title, y_title) = (escape(&self.x.title), escape(&self.y.title));
        let mut svg =
            format!(r#"<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{y_title} against {x_title}">"#);
        for (at, label) in x.ticks() {
            svg += &format!(r#"<path class="grid" d="M{at:.1} {TOP}V{BOTTOM}"/>"#);
            svg += &format!(r#"<text x="{at:.1}" y="{}" text-anchor="middle">{label}</text>"#, BOTTOM + 15.0);
        }
        for (at, label) in y.ticks() {
            svg += &format!(r#"<path class="grid" d="M{LEFT} {at:.1}H{RIGHT}"/>"#);
            svg += &format!(r#"<text x="{}" y="{at:.1}" dy="4" text-anchor="end">{label}</text>"#, LEFT - 5.0);
        }
        let (across, down) = ((LEFT + RIGHT) / 2.0, (TOP + BOTTOM) / 2.0);
        svg += &format!(r#"<text x="{across}" y="{}" text-anchor="middle">{x_title}</text>"#, HEIGHT - 5.0);
        svg += &format!(r#"<text transform="translate(11 {down}) rotate(-90)" text-anchor="middle">{y_title}</text>"#);
        let mut legend = String::new();
        let mut colour = 0;
        for (name, mark, points) in &self.series {
            let class = if *mark == Mark::Guide { "guide".into() } else { format!("s{}", colour % COLOURS) };
            colour += usize::from(*mark != Mark::Guide);
            let mut places: Vec<String> =
                points.iter().map(|at| format!("{:.1} {:.1}", x.place(at.0), y.place(at.1))).collect();
            places.dedup();
            svg += &draw(*mark, &class, &places);
            if !name.is_empty() {
                legend += &format!(r#"<li><i class="{class}"></i>{}</li>"#, escape(name));
            }
        }
        Html(format!(r#"{svg}</svg><ul class="legend">{legend}</ul>"#))
    }
}

fn draw(mark: Mark, class: &str, places: &[String]) -> String {
    let line = || format!(r#"<path class="line {class}" d="M{}"/>"#, places.join("L"));
    // A stroke of no length with round ends is the shortest way to write a dot.
    let dots = |kind: &str| format!(r#"<path class="{kind} {class}" d="M{}h0"/>"#, places.join("h0M"));
    match mark {
        _ if places.is_empty() => String::new(),
        Mark::Line | Mark::Guide if places.len() > 1 => line(),
        Mark::DottedLine => line() + &dots("dots"),
        Mark::Cloud => dots("dots cloud"),
        _ => dots("dots"),
    }
}

/// Named estimates on one axis, each with any interval. The names are HTML, so that long ones wrap.
pub fn intervals(rows: &[Estimate]) -> Html {
    let ends =
        rows.iter().flat_map(|&(_, estimate, interval)| <[f64; 2]>::from(interval.unwrap_or((estimate, estimate))));
    let scale = Scale::new(ends.chain([0.0]).filter(|end| end.is_finite()), false, (6.0, 94.0));
    let rule = |(at, label): (f64, String)| {
        let class = if label == "0" { "line guide" } else { "grid" };
        format!(r#"<line class="{class}" x1="{at:.1}%" x2="{at:.1}%" y2="100%"/>"#)
    };
    let rules = scale.ticks().map(rule).collect::<String>();
    let mut html = String::new();
    for (name, estimate, interval) in rows {
        let bar = interval.map_or(String::new(), |(low, high)| {
            let (low, high) = (scale.place(low), scale.place(high));
            format!(r#"<line class="line" x1="{low:.1}%" x2="{high:.1}%" y1="50%" y2="50%"/>"#)
        });
        let dot = format!(r#"<circle cx="{:.1}%" cy="50%" r="3.5"/>"#, scale.place(*estimate));
        html += &format!(r#"<dt>{}</dt><dd><svg class="s0">{rules}{bar}{dot}</svg></dd>"#, escape(name));
    }
    let label =
        |(at, label): (f64, String)| format!(r#"<text x="{at:.1}%" y="15" text-anchor="middle">{label}</text>"#);
    // Beside the names, a phone has room for few labels. Zero keeps its own.
    let stride = if scale.ticks().count() > CROWDED_TICKS { 2 } else { 1 };
    let labels: String = scale.ticks().skip(-scale.first as usize % stride).step_by(stride).map(label).collect();
    Html(format!(r#"<dl class="intervals">{html}<dt></dt><dd><svg>{labels}</svg></dd></dl>"#))
}

/// Maps values to places, between round numbers.
struct Scale {
    /// The ends, in steps.
    first: f64,
    last: f64,
    step: f64,
    is_log: bool,
    places: (f64, f64),
}

impl Scale {
    fn new(values: impl Iterator<Item = f64>, is_log: bool, places: (f64, f64)) -> Self {
        let (low, high) =
            values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 1.0));
        let is_flat = high - low <= 1e-12 * high.abs();
        let margin = if is_flat { (0.1 * high.abs()).max(f64::from(high == 0.0)) } else { 0.0 };
        let low = low - margin;
        let high = high + margin;
        let least = ((high - low) / (MOST_TICKS - 1.0)).max(f64::from(is_log));
        let step = if is_log { least.ceil() } else { round_step(least) };
        Self { first: (low / step).floor(), last: (high / step).ceil(), step, is_log, places }
    }

    fn place(&self, value: f64) -> f64 {
        self.places.0 + (self.places.1 - self.places.0) * (value / self.step - self.first) / (self.last - self.first)
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (0..=(self.last - self.first).min(2.0 * MOST_TICKS) as usize).map(|index| {
            let value = (self.first + index as f64) * self.step;
            let label = match self.is_log {
                true if value.abs() > 3.0 => format!("1e{value}"),
                true => figure(10f64.powf(value)),
                false => figure(value),
            };
            (self.place(value), label)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(values: &[f64], is_log: bool) -> Vec<String> {
        Scale::new(values.iter().copied(), is_log, (0.0, 1.0)).ticks().map(|tick| tick.1).collect()
    }

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        assert_eq!(labels(&[0.0, 1.0], false), ["0", "0.2", "0.4", "0.6", "0.8", "1"]);
        assert_eq!(labels(&[-3.0, 12.0], false), ["-5", "0", "5", "10", "15"]);
        assert_eq!(labels(&[-11.5, -0.5], true), ["1e-12", "1e-9", "1e-6", "0.001", "1"]);
    }

    #[test]
    fn one_point_or_none_still_draws() {
        for points in [vec![], vec![(0.0, 0.0)], vec![(2.0, 1.0)], vec![(f64::NAN, 3.0), (1.0, 3.0)]] {
            let Html(svg) = Chart::new(Axis::linear("x"), Axis::log("y")).with("", Mark::Line, points).render();
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
        }
    }
}
