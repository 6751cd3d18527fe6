//! What a survey has seen of one column.

use serde::{Deserialize, Serialize};

use super::spread::Spread;
use super::terms::{MISSING_LEVEL, Recurrence, training_key};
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

impl Seen {
    /// Whether nearly every row has a level of its own. Such a column can teach nothing, and would give its rows away.
    pub fn is_identifier(&self) -> bool {
        const FEWEST_ROWS: usize = 20;
        const SHARE: f64 = 0.9;
        let levels = self
            .levels
            .iter()
            .flat_map(Tally::entries)
            .filter(|(level, (weight, _))| *weight > 0.0 && *level != MISSING_LEVEL);
        let counts: Vec<usize> = levels.map(|(_, (_, rows))| rows).collect();
        let alone = counts.iter().filter(|&&rows| rows == 1).count();
        alone >= FEWEST_ROWS && alone as f64 >= SHARE * counts.iter().sum::<usize>() as f64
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
