//! A text as a sparse row. A phrase weighs 1 + ln(times it occurs), times its inverse document frequency, and each
//! row is then scaled to one length.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use osculate_numerics::matrix::Csr;
use osculate_numerics::work::Work;

use super::words::for_each_word;
use crate::Result;
use crate::encode::terms::hashed_feature;

/// What it costs to cut a byte of text into words and look them up.
pub(super) const BYTE_CYCLES: f64 = 40.0;

#[derive(Debug)]
pub(crate) enum TfIdf {
    /// The feature of each word and of each pair, with the weight of each feature.
    Listed { words: HashMap<Box<str>, u32>, pairs: HashMap<(u32, u32), u32>, idf: Vec<f32>, length: f32 },
    /// With no vocabulary, all phrases weigh alike.
    Hashed { column: String, bits: u32 },
}

/// The cells of a column of text, which are yet to be cut into words.
pub(crate) struct TextCells<'a> {
    pub codes: Cow<'a, [u32]>,
    pub levels: Cow<'a, [String]>,
    pub weighting: Arc<TfIdf>,
    /// The sparse feature that its own start at.
    pub first: u32,
}

/// How many rows with weight have each level.
pub(super) fn rows_of_levels(codes: &[u32], levels: usize, weights: &[f64]) -> Vec<u32> {
    let mut counts = vec![0; levels];
    for (row, &code) in codes.iter().enumerate().filter(|(_, code)| (**code as usize) < levels) {
        counts[code as usize] += u32::from(weights.get(row) != Some(&0.0));
    }
    counts
}

impl TfIdf {
    /// `counts` has how many of the `rows` had each phrase.
    pub fn listed(phrases: &[String], counts: &[u32], rows: usize) -> Self {
        let numbered = || phrases.iter().zip(0..);
        let words: HashMap<Box<str>, u32> =
            numbered().filter(|(phrase, _)| !phrase.contains(' ')).map(|(word, at)| (word[..].into(), at)).collect();
        let pair = |(phrase, at): (&String, u32)| {
            let (first, second) = phrase.split_once(' ')?;
            Some(((*words.get(first)?, *words.get(second)?), at))
        };
        let pairs = numbered().filter_map(pair).collect();
        let idf =
            counts.iter().map(|&count| 1.0 + ((1.0 + rows as f64) / (1.0 + f64::from(count))).ln() as f32).collect();
        // A phrase that is present then weighs about 1, as a level does, so that one penalty suits both.
        let phrases_a_row = counts.iter().map(|&count| f64::from(count)).sum::<f64>() / rows as f64;
        Self::Listed { words, pairs, idf, length: phrases_a_row.max(1.0).sqrt() as f32 }
    }

    /// Its features in order, each with its value.
    pub fn row(&self, text: &str) -> Vec<(u32, f32)> {
        let mut features = self.features(text);
        features.sort_unstable();
        let entry = |run: &[u32]| (run[0], if run.len() > 1 { 1.0 + (run.len() as f32).ln() } else { 1.0 });
        let mut entries: Vec<(u32, f32)> = features.chunk_by(|a, b| a == b).map(entry).collect();
        if let Self::Listed { idf, length, .. } = self {
            entries.iter_mut().for_each(|(feature, value)| *value *= idf[*feature as usize]);
            let scale = length / entries.iter().map(|entry| entry.1 * entry.1).sum::<f32>().sqrt();
            entries.iter_mut().for_each(|entry| entry.1 *= scale);
        }
        entries
    }

    fn features(&self, text: &str) -> Vec<u32> {
        let mut features = Vec::new();
        match self {
            Self::Listed { words, pairs, .. } => {
                let mut last = None;
                for_each_word(text, |word| {
                    let own = words.get(word).copied();
                    features.extend(own);
                    features.extend(last.zip(own).and_then(|pair| pairs.get(&pair)));
                    last = own;
                });
            }
            Self::Hashed { column, bits } => {
                let mut last = String::new();
                for_each_word(text, |word| {
                    features.push(hashed_feature(column, word, *bits));
                    features
                        .extend((!last.is_empty()).then(|| hashed_feature(column, &format!("{last} {word}"), *bits)));
                    word.clone_into(&mut last);
                });
            }
        }
        features
    }
}

impl TextCells<'_> {
    /// Among so many sparse features. A missing cell is an empty text.
    pub fn matrix(&self, work: &Work<'_>, width: usize) -> Result<Csr<'static>> {
        let text = |row: usize| self.levels.get(self.codes[row] as usize).map_or("", String::as_str);
        let rows = self.codes.len();
        let bytes: usize = (0..rows).map(|row| text(row).len()).sum();
        let shares = work.split(work.parts_for(BYTE_CYCLES * bytes as f64), |part| {
            let mut starts = vec![0];
            let mut columns = Vec::new();
            let mut values = Vec::new();
            for row in part.share(rows) {
                part.check()?;
                let entries = self.weighting.row(text(row));
                columns.extend(entries.iter().map(|entry| self.first + entry.0));
                values.extend(entries.iter().map(|entry| entry.1));
                starts.push(columns.len());
            }
            Ok(Csr { starts: starts.into(), columns: columns.into(), values: Some(values.into()), width })
        })?;
        let later: usize = shares.iter().skip(1).map(Csr::bytes).sum();
        let _copy = work.memory.reserve(later as f64, || "the words of the rows".into())?;
        let joined = shares.into_iter().reduce(|mut all, share| {
            all.append(&share);
            all
        });
        Ok(joined.unwrap_or_else(|| Csr::empty(width)))
    }
}
