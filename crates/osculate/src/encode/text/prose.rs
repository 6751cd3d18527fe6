//! Tells free text from categories: most of its cells have several words, and they seldom recur.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};

use super::phrase_counts::FEWEST_ROWS;
use super::words::spoken_words;
use crate::{Column, Table, Values};

/// A sentence has at least so many words, and text has sentences in this share of its cells.
const SENTENCE_WORDS: usize = 3;
const SENTENCE_SHARE: f64 = 0.5;
const FEWEST_SENTENCES: usize = 20;
/// Text has at least this share of its sentences in too few rows for a category to learn from.
const RARE_SHARE: f64 = 0.3;
/// So many sentences of so many words are no names of categories, however often they recur.
const MANY_SENTENCES: usize = 200;
const LONG_WORDS: usize = 8;
/// The distinct sentences that are kept as a sample.
const KEPT: usize = 256;

/// What has been seen of the sentences in each column. That of batches adds up, in a little memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prose(BTreeMap<String, Sentences>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Sentences {
    /// The cells with a sentence, and all cells. Neither counts the commonest, which may be a filler such as "none".
    rows: usize,
    cells: usize,
    /// Those with the least hashes: the rows of each, and whether it is long.
    sample: BTreeMap<u64, (usize, bool)>,
}

impl Prose {
    /// Of one batch.
    pub fn of(table: &Table<'_>) -> Self {
        let found = table.columns().iter().filter_map(|column| Some((column.name.clone(), Sentences::of(column)?)));
        Self(found.collect())
    }

    /// Adds that of another.
    pub fn absorb(&mut self, other: Self) {
        for (name, more) in other.0 {
            let own = self.0.entry(name).or_default();
            own.rows += more.rows;
            own.cells += more.cells;
            more.sample.into_iter().for_each(|(hash, sentence)| own.keep(hash, sentence));
        }
    }

    /// The length of all the distinct texts in a batch.
    pub(crate) fn text_bytes(&self, table: &Table<'_>) -> usize {
        let length = |column: &Column<'_>| match &column.values {
            Values::Categories { levels, .. } => levels.iter().map(String::len).sum(),
            _ => 0,
        };
        self.texts().filter_map(|name| table.column(name).ok()).map(length).sum()
    }

    /// The names of the columns that hold text.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|(_, sentences)| sentences.are_text()).map(|(name, _)| name)
    }
}

impl Sentences {
    /// A column whose levels the user declared is a category.
    fn of(column: &Column<'_>) -> Option<Self> {
        let Values::Categories { codes, levels, declared: false } = &column.values else { return None };
        if levels.iter().all(|level| spoken_words(level, SENTENCE_WORDS) < SENTENCE_WORDS) {
            return None;
        }
        let counts = super::tf_idf::rows_of_levels(codes, levels.len(), &[]);
        let filler = (0..levels.len()).max_by_key(|&level| counts[level]).filter(|&level| counts[level] > 1);
        let mut found = Self::default();
        for (at, (level, &rows)) in levels.iter().zip(&counts).enumerate().filter(|(_, (_, rows))| **rows > 0) {
            let counted = if Some(at) == filler { 0 } else { rows as usize };
            let words = spoken_words(level, LONG_WORDS);
            found.cells += counted;
            if words >= SENTENCE_WORDS {
                found.rows += counted;
                found.keep(FixedState::default().hash_one(level.trim()), (rows as usize, words >= LONG_WORDS));
            }
        }
        Some(found)
    }

    fn keep(&mut self, hash: u64, (rows, is_long): (usize, bool)) {
        if self.sample.len() == KEPT && self.sample.last_key_value().is_some_and(|(last, _)| *last < hash) {
            return;
        }
        self.sample.entry(hash).or_insert((0, is_long)).0 += rows;
        if self.sample.len() > KEPT {
            self.sample.pop_last();
        }
    }

    fn are_text(&self) -> bool {
        let sampled_share = match self.sample.last_key_value() {
            Some((&last, _)) if self.sample.len() == KEPT => last as f64 / u64::MAX as f64,
            _ => 1.0,
        };
        let rows = self.sample.values().map(|sentence| sentence.0);
        let rare_rows = rows.filter(|&rows| rows < FEWEST_ROWS as usize).sum::<usize>() as f64 / sampled_share;
        let long = self.sample.values().filter(|sentence| sentence.1).count();
        let are_long = self.sample.len() >= MANY_SENTENCES && 2 * long > self.sample.len();
        self.sample.len() >= FEWEST_SENTENCES
            && self.rows as f64 >= SENTENCE_SHARE * self.cells as f64
            && (rare_rows >= RARE_SHARE * self.rows as f64 || are_long)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In one batch, and in batches of 500 rows.
    fn is_text(rows: usize, cell: impl Fn(usize) -> String) -> bool {
        let [whole, in_batches] = [rows, 500].map(|size| {
            let mut prose = Prose::default();
            for first in (0..rows).step_by(size) {
                let column = Column::categories("cells", (first..rows.min(first + size)).map(&cell));
                prose.absorb(Prose::of(&Table::from_columns(vec![column]).unwrap()));
            }
            prose.texts().count() == 1
        });
        assert_eq!(whole, in_batches);
        whole
    }

    #[test]
    fn sentences_that_seldom_recur_are_text() {
        assert!(is_text(3000, |row| format!("call me on {row}")));
        assert!(is_text(3000, |row| if row % 20 > 0 { "none".into() } else { format!("late by {row} days") }));
        assert!(is_text(6000, |row| format!("we are sorry to say that order {} is late", row % 600)));
    }

    #[test]
    fn categories_and_identifiers_are_not() {
        assert!(!is_text(6000, |row| format!("Board of District {}", row % 900)));
        assert!(!is_text(3000, |row| format!("I agree with most of what was said in part {}", row % 30)));
        assert!(!is_text(3000, |row| format!("Customer {row}")));
        assert!(!is_text(10, |row| format!("call me on {row}")));
    }
}
