//! Draws the rows of `--holdout`, a batch at a time.

use std::collections::{BTreeMap, HashMap};

use osculate::Target;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::labelled::Labelled;

pub struct Holdout {
    fraction: f64,
    random: Xoshiro256PlusPlus,
    /// The rows seen and the rows held out, so that rounding does not add up over batches.
    tallies: HashMap<Stratum, (usize, usize)>,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Stratum {
    All,
    Number(u64),
    Label(String),
}

impl Holdout {
    pub fn new(fraction: f64, seed: u64) -> Self {
        Self { fraction, random: Xoshiro256PlusPlus::seed_from_u64(seed), tallies: HashMap::new() }
    }

    /// The rows to train on, and those held out. `by_class` gives each class its share, and leaves it a row to train on.
    pub fn split(&mut self, batch: &Labelled, by_class: bool) -> (Labelled, Labelled) {
        let count = batch.positions.len();
        let mut is_held = vec![false; count];
        for (stratum, mut rows) in strata(batch.data.target(), count, by_class) {
            let (seen, held) = self.tallies.entry(stratum).or_default();
            *seen += rows.len();
            let due = ((self.fraction * *seen as f64).round() as usize).min(*seen - 1) - *held;
            rows.shuffle(&mut self.random);
            rows.iter().take(due).for_each(|&row| is_held[row] = true);
            *held += due.min(rows.len());
        }
        let (held, trained): (Vec<usize>, Vec<usize>) = (0..count).partition(|&row| is_held[row]);
        (batch.take(&trained), batch.take(&held))
    }
}

fn strata(target: &Target<'_>, rows: usize, by_class: bool) -> BTreeMap<Stratum, Vec<usize>> {
    let mut strata = BTreeMap::<_, Vec<usize>>::new();
    for row in 0..rows {
        let stratum = match target {
            Target::Numbers(values) if by_class => Stratum::Number((values[row] + 0.0).to_bits()),
            Target::Classes { codes, labels } if by_class => Stratum::Label(labels[codes[row] as usize].to_string()),
            _ => Stratum::All,
        };
        strata.entry(stratum).or_default().push(row);
    }
    strata
}
