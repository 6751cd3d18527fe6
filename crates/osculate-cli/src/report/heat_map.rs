//! A table of signed values as coloured cells.

use super::chart::{BOTTOM, HEIGHT, RIGHT, TOP, WIDTH};
use super::page::{Html, escape};
use crate::wording::brief;

const LEFT: f64 = 84.0;
/// The labels that fit along each side, and the letters of one.
const LABELS_ACROSS: usize = 4;
const LABELS_DOWN: usize = 13;
const LETTERS: usize = 10;

/// A title, and a label for each cell along a side.
type Side<'a> = (&'a str, &'a [String]);

fn label(text: &str) -> String {
    let is_long = text.chars().count() > LETTERS;
    escape(&if is_long { text.chars().take(LETTERS - 1).chain(['…']).collect() } else { text.to_owned() })
}

/// The cells that get labels. The last is one, as it may stand for missing cells.
fn labelled(labels: &[String], most: usize) -> impl Iterator<Item = (f64, String)> {
    let each = labels.iter().enumerate().rev().step_by(labels.len().div_ceil(most).max(1));
    each.map(|(at, text)| (at as f64 + 0.5, label(text)))
}

/// `values` has a row for each label of `down`, of which the first is drawn lowest.
pub fn heat_map(across: Side<'_>, down: Side<'_>, values: &[f64]) -> Html {
    let width = (RIGHT - LEFT) / across.1.len() as f64;
    let height = (BOTTOM - TOP) / down.1.len() as f64;
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    let (x_title, y_title) = (escape(across.0), escape(down.0));
    let mut svg =
        format!(r#"<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{y_title} against {x_title}">"#);
    svg += &format!(r#"<g class="cells" transform="translate({LEFT} {BOTTOM}) scale({width:.4} -{height:.4})">"#);
    for (at, value) in values.iter().enumerate() {
        let x = at % across.1.len();
        let y = at / across.1.len();
        let class = usize::from(*value > 0.0);
        svg += &format!(r#"<path class="s{class}" opacity="{:.2}" d="M{x} {y}h1v1h-1"/>"#, value.abs() / largest);
    }
    svg += &format!(r#"</g><path class="grid" d="M{LEFT} {TOP}H{RIGHT}V{BOTTOM}H{LEFT}Z"/>"#);
    for (at, text) in labelled(across.1, LABELS_ACROSS) {
        let x = LEFT + at * width;
        let anchor = if x + 3.0 * text.len() as f64 > WIDTH { "end" } else { "middle" };
        svg += &format!(r#"<text x="{x:.1}" y="{}" text-anchor="{anchor}">{text}</text>"#, BOTTOM + 15.0);
    }
    for (at, text) in labelled(down.1, LABELS_DOWN) {
        svg += &format!(
            r#"<text x="{}" y="{:.1}" dy="4" text-anchor="end">{text}</text>"#,
            LEFT - 5.0,
            BOTTOM - at * height
        );
    }
    let middle = ((LEFT + RIGHT) / 2.0, (TOP + BOTTOM) / 2.0);
    svg += &format!(r#"<text x="{}" y="{}" text-anchor="middle">{x_title}</text>"#, middle.0, HEIGHT - 5.0);
    svg +=
        &format!(r#"<text transform="translate(11 {}) rotate(-90)" text-anchor="middle">{y_title}</text>"#, middle.1);
    let key = format!(r#"<li><i class="s0"></i>-{0}</li><li><i class="s1"></i>+{0}</li>"#, brief(largest));
    Html(format!(r#"{svg}</svg><ul class="legend">{key}</ul>"#))
}
