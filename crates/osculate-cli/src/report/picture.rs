//! Draws the picture of a term as inline SVG.

use osculate::internal::{HeatMap, Picture, PictureSide as Side};

use super::chart::{COLOURS, WIDTH};
use super::page::{Html, escape};

/// The room for a letter, at the size that a phone shows.
const LETTER: f64 = 7.2;
const TOP: f64 = 10.0;
const RIGHT: f64 = WIDTH - 14.0;
const PLOT_HEIGHT: f64 = 190.0;
const LONGEST_TITLE: usize = 28;
/// The shades of a heat map's key.
const SHADES: usize = 40;

/// Where the plot lies.
struct Frame<'p> {
    picture: &'p Picture,
    left: f64,
    bottom: f64,
}

fn longest(side: &Side) -> f64 {
    LETTER * side.ticks.iter().map(|tick| tick.1.chars().count()).max().unwrap_or(0) as f64
}

fn title(side: &Side, most: usize) -> String {
    let is_long = side.title.chars().count() > most;
    escape(&if is_long { side.title.chars().take(most - 1).chain(['…']).collect() } else { side.title.clone() })
}

pub fn draw(picture: &Picture) -> Html {
    let frame = Frame { picture, left: 26.0 + longest(&picture.y).max(3.0 * LETTER), bottom: TOP + PLOT_HEIGHT };
    let (axes, mut height) = frame.axes();
    let (body, legend) = match &picture.map {
        Some(map) => {
            let key = frame.key(&map.key, height + 4.0);
            height += 50.0;
            (frame.cells(map) + &key, String::new())
        }
        None => (frame.bars() + &frame.series(), frame.legend()),
    };
    let label = format!("{} against {}", escape(&picture.y.title), escape(&picture.x.title));
    Html(format!(
        r#"<svg viewBox="0 0 {WIDTH} {height:.0}" role="img" aria-label="{label}">{axes}{body}</svg>{legend}"#
    ))
}

impl Frame<'_> {
    fn across(&self, share: f64) -> f64 {
        self.left + (RIGHT - self.left) * share
    }

    fn x(&self, value: f64) -> f64 {
        self.across(self.picture.x.share(value))
    }

    fn y(&self, value: f64) -> f64 {
        self.bottom - PLOT_HEIGHT * self.picture.y.share(value)
    }

    /// A label under a place, moved in if it would stick out of the picture.
    fn label_under(&self, x: f64, y: f64, label: &str) -> String {
        let x = x.min(WIDTH - LETTER * label.chars().count() as f64 / 2.0);
        format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="middle">{}</text>"#, escape(label))
    }

    /// With the height that they take.
    fn axes(&self) -> (String, f64) {
        let Self { picture: Picture { x, y, map, .. }, left, bottom } = *self;
        let mut svg = format!(r#"<path class="grid" d="M{left} {TOP}V{bottom}H{RIGHT}"/>"#);
        for (value, label) in &x.ticks {
            let at = self.x(*value);
            svg += &format!(r#"<path class="tick" d="M{at:.1} {bottom}v3"/>"#);
            svg += &match x.slant {
                0.0 => self.label_under(at, bottom + 16.0, label),
                slant => format!(
                    r#"<text transform="translate({at:.1} {}) rotate(-{slant})" dy="4" text-anchor="end">{}</text>"#,
                    bottom + 7.0,
                    escape(label)
                ),
            };
        }
        for (value, label) in &y.ticks {
            let (at, end) = (self.y(*value), if map.is_some() { left } else { RIGHT });
            svg += &format!(r#"<path class="grid" d="M{} {at:.1}H{end}"/>"#, left - 3.0);
            svg +=
                &format!(r#"<text x="{}" y="{at:.1}" dy="4" text-anchor="end">{}</text>"#, left - 6.0, escape(label));
        }
        let under = bottom + 36.0 + (longest(x) * x.slant.to_radians().sin() - 8.0).max(0.0);
        svg += &format!(
            r#"<text x="{:.1}" y="{under:.1}" text-anchor="middle">{}</text>"#,
            self.across(0.5),
            title(x, LONGEST_TITLE + 8)
        );
        let middle = TOP + PLOT_HEIGHT / 2.0;
        svg += &format!(
            r#"<text transform="translate(12 {middle}) rotate(-90)" text-anchor="middle">{}</text>"#,
            title(y, LONGEST_TITLE)
        );
        (svg, under + 6.0)
    }

    fn bars(&self) -> String {
        let bar = |&[left, right, top]: &[f64; 3]| {
            format!("M{:.1} {}V{:.1}H{:.1}V{1}Z", self.x(left), self.bottom, self.y(top), self.x(right))
        };
        let neutral = self.y(self.picture.neutral);
        let guide = format!(r#"<path class="line guide" d="M{} {neutral:.1}H{RIGHT}"/>"#, self.left);
        format!(r#"<path class="bars" d="{}"/>{guide}"#, self.picture.bars.iter().map(bar).collect::<String>())
    }

    fn series(&self) -> String {
        let mut svg = String::new();
        let place = |x: f64, y: f64| format!("{:.1} {:.1}", self.x(x), self.y(y));
        for (index, series) in self.picture.series.iter().enumerate() {
            let class = format!("s{}", index % COLOURS);
            let along = |part: usize| series.line.iter().map(move |point| place(point[0], point[part]));
            if !series.line.is_empty() {
                let band = Vec::from_iter(along(2).chain(along(3).rev())).join("L");
                svg += &format!(r#"<path class="band {class}" d="M{band}Z"/>"#);
                svg += &format!(r#"<path class="line {class}" d="M{}"/>"#, Vec::from_iter(along(1)).join("L"));
            }
            let specks: String = series.specks.iter().map(|&[x, y]| format!("M{}h0", place(x, y))).collect();
            svg += &format!(r#"<path class="dots cloud {class}" d="{specks}"/>"#);
            let whisker = |&[x, _, lower, upper]: &[f64; 4]| format!("M{}V{:.1}", place(x, lower), self.y(upper));
            let dot = |point: &[f64; 4]| format!("M{}h0", place(point[0], point[1]));
            svg += &format!(
                r#"<path class="line whisker {class}" d="{}"/>"#,
                series.marks.iter().map(whisker).collect::<String>()
            );
            svg += &format!(r#"<path class="dots {class}" d="{}"/>"#, series.marks.iter().map(dot).collect::<String>());
        }
        for &[x, y] in &self.picture.actual {
            svg += &format!(r#"<circle class="actual" cx="{:.1}" cy="{:.1}" r="3.6"/>"#, self.x(x), self.y(y));
        }
        for (points, down) in self.picture.beyond.iter().zip([1.0, -1.0]) {
            for &[x, y] in points {
                let (x, tip, back) = (self.x(x), self.y(y) + 3.5 * down, -7.0 * down);
                svg += &format!(r#"<path class="actual" d="M{x:.1} {tip:.1}l4 {back}h-8Z"/>"#);
            }
        }
        svg
    }

    fn legend(&self) -> String {
        let picture = self.picture;
        let fitted = if picture.has_intervals { "fitted, with 95% interval" } else { "fitted" };
        let names = picture.series.iter().map(|series| if series.name.is_empty() { fitted } else { &series.name });
        let entries = names.enumerate().map(|(index, name)| (format!("s{}", index % COLOURS), name));
        let others = [
            ("ring", "actual", picture.actual.len()),
            ("triangle", "actual, off the axis", picture.beyond.concat().len()),
            ("bar", &picture.bars_title, picture.bars.len()),
        ];
        let others = others.into_iter().filter(|entry| entry.2 > 0).map(|entry| (entry.0.to_owned(), entry.1));
        let entry = |(class, name): (String, &str)| format!(r#"<li><i class="{class}"></i>{}</li>"#, escape(name));
        format!(r#"<ul class="legend">{}</ul>"#, entries.chain(others).map(entry).collect::<String>())
    }

    fn cells(&self, map: &HeatMap) -> String {
        let width = self.picture.x.range[1] as usize;
        let cell = |(at, value): (usize, &Option<f64>)| {
            let (x, y) = ((at % width) as f64, (at / width) as f64);
            shade(value.map(|value| map.key.share(value)), [self.x(x), self.x(x + 1.0), self.y(y), self.y(y + 1.0)])
        };
        let frame = format!(r#"<path class="grid" d="M{} {TOP}H{RIGHT}V{}"/>"#, self.left, self.bottom);
        format!(r#"<g class="cells">{}</g>{frame}"#, map.values.iter().enumerate().map(cell).collect::<String>())
    }

    fn key(&self, key: &Side, top: f64) -> String {
        let step = |at: usize| {
            let [from, middle, to] = [0.0, 0.5, 1.0].map(|by| (at as f64 + by) / SHADES as f64);
            shade(Some(middle), [self.across(from), self.across(to), top, top + 9.0])
        };
        let labels =
            key.ticks.iter().map(|(value, label)| self.label_under(self.across(key.share(*value)), top + 23.0, label));
        let title = self.label_under(self.across(0.5), top + 40.0, &key.title);
        format!(
            r#"<g class="cells">{}</g>{}{title}"#,
            (0..SHADES).map(step).collect::<String>(),
            labels.collect::<String>()
        )
    }
}

/// A rectangle, in the colour of a share of the way along the key.
fn shade(share: Option<f64>, [left, right, from, to]: [f64; 4]) -> String {
    let (class, opacity) =
        share.map_or(("empty", 0.3), |share| (if share > 0.5 { "s1" } else { "s0" }, (2.0 * share - 1.0).abs()));
    format!(r#"<path class="{class}" opacity="{opacity:.2}" d="M{left:.1} {from:.1}H{right:.1}V{to:.1}H{left:.1}Z"/>"#)
}
