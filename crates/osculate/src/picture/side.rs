//! The axes of a picture, with ticks whose labels keep clear of each other.

use serde::Serialize;

use crate::data::date_level;
use crate::encode::{Condition, ConditionKind, round_within};
use crate::wording::grouped;

/// The letters that fit across the narrowest picture, and the lines that fit up it.
pub(super) const LETTERS_ACROSS: f64 = 38.0;
pub(super) const LINES_UP: f64 = 14.0;
/// The most labels across, when they stand at a slant and when upright.
const MOST_SLANTED: usize = 14;
pub(super) const MOST_UPRIGHT: usize = 22;
const LONGEST_LABEL: usize = 16;
const STEPS: f64 = 5.0;
const DAYS_PER_YEAR: f64 = 365.2425;

/// One axis.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Side {
    /// What it measures.
    pub title: String,
    /// Whether equal ratios take equal room.
    pub is_log: bool,
    /// Its two ends.
    pub range: [f64; 2],
    /// Each with its label.
    pub ticks: Vec<(f64, String)>,
    /// The degrees by which the labels are turned.
    pub slant: f64,
}

/// The least of 1, 2 and 5 times a power of ten that is no less than some number.
pub fn round_step(least: f64) -> f64 {
    let decade = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].map(|digit| digit * decade).into_iter().find(|&step| step >= least).unwrap_or(10.0 * decade)
}

/// The multiples of a round step between two ends.
fn even_ticks([low, high]: [f64; 2], least_step: f64) -> Vec<f64> {
    let step = round_step((high / (STEPS + 1.0) - low / (STEPS + 1.0)).max(least_step));
    let counts = (0..=2 * STEPS as usize).map(|count| (low / step).ceil() + count as f64);
    counts.map(|count| round_within(count * step, 1e-6 * step)).filter(|&tick| tick <= high).collect()
}

/// The densest of some patterns of round numbers that has not too many.
fn logarithmic_ticks([low, high]: [f64; 2]) -> Vec<f64> {
    let decades = low.log10().floor() as i32..=high.log10().ceil() as i32;
    let stride = ((high / low).log10() / STEPS).ceil().max(1.0) as i32;
    let of_digits = |digits: &[f64]| {
        let powers = decades.clone().filter(|power| power % stride == 0);
        let all =
            powers.flat_map(|power| digits.iter().filter_map(move |digit| format!("{digit}e{power}").parse().ok()));
        Vec::from_iter(all.filter(|tick| (low..=high).contains(tick)))
    };
    let patterns: [&[f64]; 4] = [&[1.0, 1.5, 2.0, 3.0, 5.0, 7.0], &[1.0, 2.0, 5.0], &[1.0, 3.0], &[1.0]];
    match patterns.map(of_digits).into_iter().find(|ticks| ticks.len() as f64 <= STEPS + 2.0) {
        Some(ticks) if high / low > 3.0 => ticks,
        _ => even_ticks([low, high], 0.0),
    }
}

pub(super) fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if !(1e-4..1e7).contains(&size) => format!("{value:e}"),
        size if size >= 1e4 && size.fract() == 0.0 => {
            format!("{}{}", if value < 0.0 { "-" } else { "" }, grouped(size as usize))
        }
        _ => value.to_string(),
    }
}

pub(super) fn shortened(text: &str) -> String {
    let letters = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    if text.chars().count() > LONGEST_LABEL {
        letters.take(LONGEST_LABEL - 1).chain(['…']).collect()
    } else {
        letters.collect()
    }
}

/// The room that a label takes across, in letters.
pub(super) fn width(label: &str) -> f64 {
    label
        .chars()
        .map(|letter| {
            if letter > '\u{2e7f}' {
                1.8
            } else if letter.is_uppercase() {
                1.2
            } else {
                1.0
            }
        })
        .sum::<f64>()
        + 0.8
}

impl Condition {
    /// The two ends of a band as they are written, if it holds only the lower one.
    pub(super) fn edges(&self) -> Option<(&str, &str)> {
        let level = self.level.as_deref().filter(|_| self.kind == ConditionKind::Band)?;
        level.get(1..)?.strip_suffix(')')?.split_once(',')
    }

    /// Those of them that are finite, as an axis shows them.
    pub(super) fn written_ends(&self) -> [Option<String>; 2] {
        let written = self.edges().map_or([None; 2], |(lower, upper)| [Some(lower), Some(upper)]);
        let shown =
            |text: &str| text.parse().map_or(Some(text.into()), |end: f64| end.is_finite().then(|| number(end)));
        written.map(|text| shown(text?))
    }

    pub(super) fn label(&self) -> String {
        match (self.kind, self.edges()) {
            (_, Some(("-Inf", "Inf"))) => "any".into(),
            (_, Some(("-Inf", upper))) => format!("<{upper}"),
            (_, Some((lower, "Inf"))) => format!("≥{lower}"),
            (_, Some((lower, upper))) if self.lower < Some(0.0) || lower.contains('-') => format!("{lower} to {upper}"),
            (_, Some((lower, upper))) => format!("{lower}–{upper}"),
            (ConditionKind::Missing, _) => "missing".into(),
            (ConditionKind::Unseen, _) => "others".into(),
            (ConditionKind::Special, _) => format!("code {}", self.level.as_deref().unwrap_or_default()),
            _ => shortened(self.level.as_deref().unwrap_or_default()),
        }
    }
}

impl Side {
    pub(super) fn of_numbers(title: String, range: [f64; 2], is_log: bool) -> Self {
        let ticks = if is_log { logarithmic_ticks(range) } else { even_ticks(range, 0.0) };
        Self { title, is_log, range, ticks: ticks.into_iter().map(|tick| (tick, number(tick))).collect(), slant: 0.0 }
    }

    /// For days since 1970.
    pub(super) fn of_dates(title: String, range: [f64; 2]) -> Self {
        let years = even_ticks(range.map(|day| 1970.0 + day / DAYS_PER_YEAR), 1.0);
        let ticks = match years.len() > 2 {
            true => years.into_iter().map(|year| ((year - 1970.0) * DAYS_PER_YEAR, year.to_string())).collect(),
            false => even_ticks(range, 0.0).into_iter().map(|day| (day, date_level(day))).collect(),
        };
        Self { title, range, ticks, ..Self::default() }
    }

    /// A slot of size 1 for each label.
    pub(super) fn of_labels(title: String, labels: Vec<String>) -> Self {
        let count = labels.len().max(1) as f64;
        let ticks = labels.into_iter().enumerate().map(|(at, label)| (at as f64 + 0.5, label)).collect();
        Self { title, range: [0.0, count], ticks, ..Self::default() }
    }

    /// How far along it a value is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let [value, low, high] =
            [value, self.range[0], self.range[1]].map(|own| if self.is_log { own.ln() } else { own / 2.0 });
        (value - low) / (high - low)
    }

    /// The reverse.
    pub(super) fn at(&self, share: f64) -> f64 {
        let [low, high] = self.range;
        if self.is_log { low * (high / low).powf(share) } else { (1.0 - share) * low + share * high }
    }

    /// The ticks that are left if each gives way to those before it. `room` gives the share of the axis for a label.
    fn clear_ticks(&self, room: impl Fn(&str) -> f64) -> Vec<(f64, String)> {
        let mut kept = Vec::<(f64, String)>::new();
        for tick in &self.ticks {
            let is_clear = |other: &(f64, String)| {
                (self.share(tick.0) - self.share(other.0)).abs() >= (room(&tick.1) + room(&other.1)) / 2.0 - 1e-9
            };
            kept.extend(kept.iter().all(is_clear).then(|| tick.clone()));
        }
        kept
    }

    /// As the horizontal axis. It leaves out labels that would collide, or else if it `may_slant` it turns them.
    pub(super) fn across(mut self, may_slant: bool) -> Self {
        let upright = self.clear_ticks(|label| width(label) / LETTERS_ACROSS);
        if upright.len() == self.ticks.len() || !may_slant {
            return Self { ticks: upright, ..self };
        }
        let is_short = self.ticks.iter().all(|tick| width(&tick.1) < LETTERS_ACROSS / 3.0);
        let slanted = self.clear_ticks(|_| (MOST_SLANTED as f64).recip());
        (self.slant, self.ticks) = match is_short && slanted.len() == self.ticks.len() {
            true => (45.0, slanted),
            false => (90.0, self.clear_ticks(|_| (MOST_UPRIGHT as f64).recip())),
        };
        self
    }

    /// As the vertical one.
    pub(super) fn upwards(self) -> Self {
        Self { ticks: self.clear_ticks(|_| LINES_UP.recip()), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_within_their_range() {
        let labels = |range, is_log| {
            Vec::from_iter(Side::of_numbers(String::new(), range, is_log).ticks.into_iter().map(|tick| tick.1))
        };
        assert_eq!(labels([-0.03, 0.31], false), ["0", "0.1", "0.2", "0.3"]);
        assert_eq!(labels([0.6, 3.5], true), ["0.7", "1", "1.5", "2", "3"]);
        assert_eq!(labels([2.0, 27e3], true), ["10", "100", "1000", "10,000"]);
        assert_eq!(labels([0.93, 1.08], true), ["0.95", "1", "1.05"]);
    }
}
