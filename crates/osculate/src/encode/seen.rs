//! What a survey has seen of one column.

use serde::{Deserialize, Serialize};

use super::spread::Spread;
use super::terms::{MISSING_LEVEL, Recurrence, training_key};
use super::text::PhraseCounts;
use crate::Notation;
use crate::data::{Dictionary, canonical_level};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Seen {
    pub columns: Vec<String>,
    pub date: bool,
    pub notation: Notation,
    /// Missing numbers in rows with weight, and the weight and weighted sum of the others.
    pub missing: usize,
    pub present: f64,
    pub sum: f64,
    pub levels: Option<Tally>,
    pub declared: bool,
    /// For text.
    pub phrases: Option<PhraseCounts>,
    /// For a number in a smooth, and one in an orthogonal polynomial.
    pub spread: Option<Spread>,
    pub recurrence: Option<Recurrence>,
}

/// The weight and number of rows of each level.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub dictionary: Dictionary,
    pub totals: Vec<(f64, usize)>,
}

/// Whether levels with so many rows each are nearly as many as the rows. Such a column can teach nothing, and would
/// give its rows away. Its commonest level may be a filler, such as "unknown".
pub(crate) fn identify_rows(counts: &[usize]) -> bool {
    const FEWEST_LEVELS: usize = 20;
    const LEVELS_A_ROW: f64 = 0.75;
    const MOST_FILLED: f64 = 0.8;
    let rows: usize = counts.iter().sum();
    let filler = counts.iter().copied().max().filter(|&most| most as f64 <= MOST_FILLED * rows as f64).unwrap_or(0);
    counts.len() >= FEWEST_LEVELS && counts.len() as f64 >= LEVELS_A_ROW * (rows - filler) as f64
}

impl Seen {
    pub fn is_identifier(&self) -> bool {
        let levels = self.levels.iter().flat_map(Tally::entries);
        let present = levels.filter(|(level, (weight, _))| *weight > 0.0 && *level != MISSING_LEVEL);
        identify_rows(&Vec::from_iter(present.map(|(_, (_, rows))| rows)))
    }
}

impl Tally {
    /// `add` is `add_level` or `add_class`.
    pub fn of(
        codes: &[u32],
        levels: &[String],
        weights: &[f64],
        add: fn(&mut Self, &str, (f64, usize)) -> bool,
    ) -> Self {
        let mut totals = vec![(0.0, 0); levels.len()];
        let mut tally = Self::default();
        for (row, &code) in codes.iter().enumerate() {
            let total = &mut totals[code as usize];
            *total = (total.0 + weights.get(row).unwrap_or(&1.0), total.1 + 1);
        }
        levels.iter().zip(totals).for_each(|(level, total)| _ = add(&mut tally, level, total));
        tally
    }

    pub fn add_level(&mut self, level: &str, total: (f64, usize)) -> bool {
        let key = training_key(level);
        self.add(&key, if level.trim().is_empty() { &key } else { canonical_level(level) }, total)
    }

    /// Labels are kept as they are written.
    pub fn add_class(&mut self, key: &str, total: (f64, usize)) -> bool {
        self.add(key, key, total)
    }

    /// Returns whether the level is new.
    fn add(&mut self, key: &str, level: &str, (weight, rows): (f64, usize)) -> bool {
        let known = self.totals.len();
        let code = self.dictionary.code_by(key, level) as usize;
        self.totals.resize(known.max(code + 1), (0.0, 0));
        self.totals[code] = (self.totals[code].0 + weight, self.totals[code].1 + rows);
        code == known
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, (f64, usize))> {
        self.dictionary.levels.iter().zip(self.totals.iter().copied())
    }
}
