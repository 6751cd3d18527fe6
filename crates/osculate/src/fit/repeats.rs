//! Tells copied rows from separate observations that happen to be equal.
//!
//! A row that is held out while its copy is trained on makes overfitting look like skill. A cell of a small table that
//! is held out whole makes skill look like overfitting.

use std::collections::HashMap;

use osculate_engine::design::{Features, Rows, Source, Thinning, View};
use osculate_engine::pass::Census;
use osculate_numerics::work::Work;

use crate::Result;

/// Rows that are counted, and entries of the rows whose columns are looked at.
pub(super) const COUNTED_ROWS: f64 = 2e4;
const EXAMINED_ENTRIES: f64 = 1e5;
/// Copies matter once this share of the rows have one.
const NOTICEABLE: f64 = 0.01;
/// Rows with equal features are copies if their outcomes agree this much of the way from chance to always (Cohen's
/// kappa), and if chance explains less than this share of them.
const AGREEMENT: f64 = 0.5;
const BY_CHANCE: f64 = 0.1;
/// A model generalises across a column of more values than this, so holding out each value whole does no harm.
const MANY_VALUES: usize = 50;
/// So many counts have a common divisor by chance once in a million.
const MANY_COUNTS: usize = 20;
/// Where so many twins should agree by chance, it is one time in a thousand that none does.
const MANY_AGREEING: f64 = 14.0;
/// Two rows share one of few outcomes with more than this chance.
const FEW_OUTCOMES: f64 = 0.1;
/// An observation counts as copied no more than so many times as often as the one at this quantile.
const MOST_COPIED: usize = 3;
const OFTEN_COPIED: f64 = 0.98;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Repeats {
    /// Each row is an observation of its own.
    Separate,
    /// Rows that alone share their features, and agree in their outcome, are one observation. A typical row is one
    /// of so many.
    Copies(f64),
    /// The whole table was copied this many times.
    Multiple(usize),
    /// No row repeats although features do: equal observations have been counted into weights.
    Tallied,
}

impl Repeats {
    /// `rows` have weight, and `entries` are stored.
    pub(super) fn find(work: &Work<'_>, source: &Source<'_>, rows: usize, entries: usize, weight: f64) -> Result<Self> {
        let census = source.sweep(work, &View::default(), &Census { share: COUNTED_ROWS / rows as f64 })?.0;
        let weights_differ = census.heaviest * rows as f64 > (1.0 + 1e-6) * weight;
        work.add_passes(1.0);
        let counts: Vec<((u64, u64), usize)> = census.rows.into_iter().collect();
        let mut twinned = 0.0;
        let mut agreeing = 0.0;
        let mut outcomes = HashMap::<u64, f64>::new();
        for cell in counts.chunk_by(|a, b| a.0.0 == b.0.0) {
            let size: f64 = cell.iter().map(|group| group.1 as f64).sum();
            cell.iter().for_each(|group| *outcomes.entry(group.0.1).or_default() += group.1 as f64);
            if size > 1.0 {
                twinned += size;
                agreeing += cell.iter().map(|group| (group.1 * (group.1 - 1)) as f64 / (size - 1.0)).sum::<f64>();
            }
        }
        let counted: f64 = outcomes.values().sum();
        if twinned <= NOTICEABLE * counted {
            return Ok(Self::Separate);
        }
        let chance = outcomes.values().map(|count| count * count).sum::<f64>() / (counted * counted);
        if agreeing / twinned - chance >= AGREEMENT * (1.0 - chance) {
            let rate = (EXAMINED_ENTRIES / entries.max(1) as f64).max(2.0 * MANY_VALUES as f64 / rows as f64)
                * rows as f64
                / weight;
            let view = View { thinning: Some(Thinning { seed: 0, rate, unbiased: false }), ..View::default() };
            if rows as f64 * chance_of_a_twin(&source.gather(work, &view)?.0.features) < BY_CHANCE * twinned / counted {
                return Ok(Self::Copies(typical_size(counts.iter().map(|group| group.1).collect())));
            }
        }
        let divisor = counts.iter().fold(0, |divisor, group| greatest_common_divisor(divisor, group.1));
        let is_mixed = counts.windows(2).any(|pair| pair[0].0.0 == pair[1].0.0);
        // Unless they had been counted, some twins would have the same outcome. A small table of few outcomes can show
        // no more than that most rows have twins.
        let would_agree = chance * twinned > MANY_AGREEING
            || (chance > FEW_OUTCOMES && chance * counted > 2.0 && 2.0 * twinned >= counted);
        Ok(match divisor {
            2.. if is_mixed && counts.len() >= MANY_COUNTS => Self::Multiple(divisor),
            _ if agreeing == 0.0 && weights_differ && would_agree => Self::Tallied,
            _ => Self::Separate,
        })
    }

    pub fn has_copies(self) -> bool {
        matches!(self, Self::Copies(_) | Self::Multiple(_))
    }

    /// The rows that a typical observation has.
    pub fn multiplicity(self) -> f64 {
        match self {
            Self::Copies(rows) => rows,
            Self::Multiple(rows) => rows as f64,
            Self::Separate | Self::Tallied => 1.0,
        }
    }

    /// Whether weights of this total count observations. Tallies that were scaled down to shares no longer do.
    pub fn are_counts(self, rows: usize, weight: f64) -> bool {
        self == Self::Tallied && weight >= rows as f64
    }

    /// The weights under which each observation is one row, if there are copies.
    pub fn merged_weights(self, rows: &Rows<'_>) -> Option<Vec<f64>> {
        if !self.has_copies() {
            return None;
        }
        let mut weights: Vec<f64> = (0..rows.len()).map(|row| rows.weight(row)).collect();
        let mut keys: Vec<_> =
            (0..rows.len()).filter(|&row| weights[row] > 0.0).map(|row| (rows.fingerprints(row), row)).collect();
        keys.sort_unstable();
        for cell in keys.chunk_by(|a, b| a.0.0 == b.0.0) {
            for equal in cell.chunk_by(|a, b| a.0 == b.0) {
                let copies = match self {
                    Self::Multiple(copies) => copies,
                    _ if equal.len() == cell.len() => equal.len(),
                    _ => 1,
                };
                for copies in equal.chunks(copies) {
                    weights[copies[0].1] = copies.iter().map(|copy| std::mem::take(&mut weights[copy.1])).sum();
                }
            }
        }
        Some(weights)
    }
}

/// The size of the group of a typical row. A model fits a few huge groups at little cost, so they count for less.
fn typical_size(mut sizes: Vec<usize>) -> f64 {
    sizes.sort_unstable();
    let most = MOST_COPIED * sizes[(OFTEN_COPIED * (sizes.len() - 1) as f64) as usize];
    sizes.iter_mut().for_each(|size| *size = most.min(*size));
    sizes.iter().map(|size| size.pow(2) as f64).sum::<f64>() / sizes.iter().sum::<usize>() as f64
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// The chance that another row has the entries of a typical one, were the columns independent.
fn chance_of_a_twin(features: &Features<'_>) -> f64 {
    let entries = |row| features.row(row).filter(|entry| entry.1 != 0.0).map(|entry| (entry.0, entry.1.to_bits()));
    let mut shares = HashMap::<_, f64>::new();
    let mut values = HashMap::<usize, usize>::new();
    (0..features.rows)
        .flat_map(entries)
        .for_each(|entry| *shares.entry(entry).or_default() += 1.0 / features.rows as f64);
    shares.keys().for_each(|entry| *values.entry(entry.0).or_default() += 1);
    let mut chances: Vec<f64> =
        (0..features.rows).map(|row| entries(row).map(|entry| shares[&entry]).product()).collect();
    chances.sort_by(f64::total_cmp);
    if values.values().any(|&count| count > MANY_VALUES) {
        0.0
    } else {
        chances.get(features.rows / 2).copied().unwrap_or(1.0)
    }
}
