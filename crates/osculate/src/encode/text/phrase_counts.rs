//! How many rows have each *phrase*: a word, or a pair of words that stand side by side.

use foldhash::HashMap;
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use super::tf_idf::{BYTE_CYCLES, rows_of_levels};
use super::words::for_each_word;
use crate::{Column, Result};

/// A phrase in fewer rows teaches nothing, and could give those rows away.
pub(super) const FEWEST_ROWS: u32 = 3;
/// What a word and a pair take while they are counted, when their tables have just doubled.
const WORD_BYTES: usize = 120;
const PAIR_BYTES: usize = 45;

/// Those of batches add up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PhraseCounts {
    pub rows: usize,
    /// Each word's position in `of_words`.
    words: HashMap<Box<str>, u32>,
    of_words: Vec<u32>,
    of_pairs: HashMap<(u32, u32), u32>,
    /// The bytes that it may take. Beyond them it forgets its rarest phrases, so that some counts are too low.
    room: f64,
    pub has_forgotten: bool,
}

impl PhraseCounts {
    /// Of the rows that have weight.
    pub fn of(work: &Work<'_>, column: &Column<'_>, weights: &[f64], room: f64) -> Result<Self> {
        let (codes, levels) = column.as_categories();
        let copies = rows_of_levels(&codes, levels.len(), weights);
        let parts = work.parts_for(BYTE_CYCLES * levels.iter().map(String::len).sum::<usize>() as f64);
        let shares = work.split(parts, |part| {
            let mut counts = Self { room: room / parts as f64, ..Self::default() };
            for level in part.share(levels.len()).filter(|&level| copies[level] > 0) {
                part.check()?;
                counts.add(&levels[level], copies[level]);
            }
            Ok(counts)
        })?;
        let mut shares = shares.into_iter();
        let rows = (0..codes.len()).filter(|&row| weights.get(row) != Some(&0.0)).count();
        let mut all = Self { rows, room, ..shares.next().unwrap_or_default() };
        shares.for_each(|share| all.absorb(&share));
        Ok(all)
    }

    fn add(&mut self, text: &str, copies: u32) {
        let mut words = Vec::new();
        for_each_word(text, |word| words.push(self.position(word)));
        let mut pairs: Vec<(u32, u32)> = words.windows(2).map(|pair| (pair[0], pair[1])).collect();
        words.sort_unstable();
        words.dedup();
        pairs.sort_unstable();
        pairs.dedup();
        words.into_iter().for_each(|word| self.of_words[word as usize] += copies);
        pairs.into_iter().for_each(|pair| *self.of_pairs.entry(pair).or_default() += copies);
        self.make_room();
    }

    fn position(&mut self, word: &str) -> u32 {
        self.words.get(word).copied().unwrap_or_else(|| {
            self.words.insert(word.into(), self.of_words.len() as u32);
            self.of_words.push(0);
            self.of_words.len() as u32 - 1
        })
    }

    pub fn absorb(&mut self, other: &Self) {
        self.add_frequent(other, 1);
        self.make_room();
    }

    /// Adds the phrases that the other has in at least so many rows.
    fn add_frequent(&mut self, other: &Self, least: u32) {
        let mut positions = vec![0; other.of_words.len()];
        for (word, &at) in other.words.iter().filter(|(_, at)| other.of_words[**at as usize] >= least) {
            let own = self.position(word);
            positions[at as usize] = own;
            self.of_words[own as usize] += other.of_words[at as usize];
        }
        // No pair is in more rows than either of its words.
        for (&(first, second), count) in other.of_pairs.iter().filter(|(_, count)| **count >= least) {
            *self.of_pairs.entry((positions[first as usize], positions[second as usize])).or_default() += count;
        }
        self.rows += other.rows;
        self.has_forgotten |= other.has_forgotten;
    }

    fn make_room(&mut self) {
        if (WORD_BYTES * self.words.len() + PAIR_BYTES * self.of_pairs.len()) as f64 > self.room {
            let mut kept = Self { room: self.room, has_forgotten: true, ..Self::default() };
            kept.add_frequent(self, self.least_rows((self.words.len() + self.of_pairs.len()) / 3, 1));
            *self = kept;
        }
    }

    /// The fewest rows, from `least` up, that no more than `most` phrases have.
    pub fn least_rows(&self, most: usize, least: u32) -> u32 {
        let counts = self.of_words.iter().chain(self.of_pairs.values());
        let mut counts: Vec<u32> = counts.copied().filter(|&count| count >= least).collect();
        if counts.len() <= most { least } else { 1 + *counts.select_nth_unstable_by(most, |a, b| b.cmp(a)).1 }
    }

    pub fn has_vocabulary(&self) -> bool {
        self.of_words.iter().any(|&count| count >= FEWEST_ROWS)
    }

    /// The phrases that are worth keeping, in order, each with its rows. There are no more than `most`, and the flag
    /// says whether memory has cost any.
    pub fn vocabulary(&self, most: usize) -> (Vec<(String, u32)>, bool) {
        let least = self.least_rows(most, FEWEST_ROWS);
        let mut spelt = vec![""; self.of_words.len()];
        self.words.iter().for_each(|(word, &at)| spelt[at as usize] = word);
        let words = spelt.iter().zip(&self.of_words).filter(|(_, count)| **count >= least);
        let pairs = self.of_pairs.iter().filter(|(_, count)| **count >= least);
        let joined = |(first, second): (u32, u32)| [spelt[first as usize], spelt[second as usize]].join(" ");
        let mut phrases: Vec<(String, u32)> = words.map(|(word, &count)| ((*word).to_owned(), count)).collect();
        phrases.extend(pairs.map(|(&pair, &count)| (joined(pair), count)));
        phrases.sort_unstable();
        (phrases, self.has_forgotten || least > FEWEST_ROWS)
    }
}
