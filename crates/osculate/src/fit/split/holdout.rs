//! Sets rows aside for a final test, a batch at a time, before any model sees them.

use std::collections::{BTreeMap, HashMap, HashSet};

use osculate_numerics::random::{Generator, generator, mix, uniform};
use osculate_numerics::work::Work;
use rand::seq::SliceRandom;

use super::Strata;
use super::raw_rows::RawRows;
use crate::data::KeyCodes;
use crate::fit::Spool;
use crate::{Data, Dataset, Result, Target};

/// Draws the rows or sequences of a final test.
pub struct Holdout {
    share: f64,
    /// For cross-validation: which of how many parts is held out.
    turn: Option<(usize, usize)>,
    seed: u64,
    random: Generator,
    /// So that rounding does not add up over batches.
    tallies: HashMap<Stratum, Tally>,
    keys: KeyCodes,
    strata: Strata,
    /// If rows are copies of each other, which are then held out together.
    copies: Option<RawRows>,
    /// The side of the copies of each row that has been drawn.
    drawn: HashMap<u64, Side>,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Stratum {
    All,
    Number(u64),
    Label(String),
}

/// What a row is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// The model sees it.
    Training,
    /// The model is tested on it.
    Held,
    /// It comes after the test.
    Neither,
}

impl From<bool> for Side {
    fn from(is_held: bool) -> Self {
        if is_held { Self::Held } else { Self::Training }
    }
}

#[derive(Default)]
struct Tally {
    seen: usize,
    held: usize,
    /// The part that its first row goes to.
    first_turn: usize,
}

impl Holdout {
    /// Holds out about this share.
    pub fn new(share: f64, seed: u64) -> Self {
        Self {
            share,
            turn: None,
            seed,
            random: generator(seed),
            tallies: HashMap::new(),
            keys: KeyCodes::default(),
            strata: Strata::default(),
            copies: None,
            drawn: HashMap::new(),
        }
    }

    /// Holds out one of `count` parts. With one seed, each row is in one of them.
    pub fn in_turn(index: usize, count: usize, seed: u64) -> Self {
        // A final test may have taken the rows with the lowest draws of this seed, which would be the first parts.
        Self { turn: Some((index, count)), seed: mix(seed, 0), ..Self::new((count as f64).recip(), seed) }
    }

    /// Makes it hold out whole strata of survival times, if they are small.
    pub fn with_strata(self, strata: Strata) -> Self {
        Self { strata, ..self }
    }

    /// That of a row which has this number from 0 to 1.
    fn side(&self, number: f64) -> Side {
        let Some((index, count)) = self.turn else { return (number < self.share).into() };
        // With times, the earliest rows make one more part, and a fit sees only what came before its test.
        let parts = count + usize::from(self.keys.is_timed);
        let part = ((number * parts as f64) as usize).min(parts - 1);
        if self.keys.is_timed && part < index { Side::Neither } else { (part == index).into() }
    }

    /// Makes it hold out whole groups or the latest rows of this data, or else keep any copies together.
    pub fn for_rows_of(self, spool: &Spool<'_>, rows: usize) -> Result<Self> {
        let keys = Data::from(spool).overview(&Work::serial())?.keys.codes(self.seed)?;
        let copies = if keys.has_positions() { None } else { RawRows::if_copied(spool, rows)? };
        Ok(Self { keys, copies, ..self })
    }

    /// The side of each row. `by_class` gives each class its share, and leaves it a row to train on.
    pub fn of_rows(&mut self, batch: &Dataset<'_>, by_class: bool) -> Result<Vec<Side>> {
        if self.keys.has_positions() {
            let positions = self.keys.of(&batch.keys)?.positions;
            return Ok(positions.iter().map(|&position| self.side(position.into())).collect());
        }
        if let Some(draws) = self.strata.draws(batch, self.seed)? {
            return Ok(draws.into_iter().map(|draw| self.side(draw)).collect());
        }
        let stratum_of = |row: usize| match &batch.target {
            Target::Numbers(values) if by_class => Stratum::Number((values[row] + 0.0).to_bits()),
            Target::Classes { codes, labels } if by_class => Stratum::Label(labels[codes[row] as usize].to_string()),
            _ => Stratum::All,
        };
        let Some(copies) = &self.copies else { return Ok(self.draw(batch.table.rows(), stratum_of)) };
        let rows = copies.of(batch);
        let prints: Vec<u64> = (0..rows.len()).map(|row| rows.fingerprints(row).0).collect();
        Ok(self.draw_distinct(&prints, stratum_of))
    }

    /// Draws the first of each set of copies. A stratum that has grown large gets its share by chance, and so its rows
    /// need not be remembered.
    fn draw_distinct(&mut self, prints: &[u64], stratum_of: impl Fn(usize) -> Stratum) -> Vec<Side> {
        const LARGE_STRATUM: usize = 5_000;
        let is_small = |row: usize| self.tallies.get(&stratum_of(row)).is_none_or(|tally| tally.seen < LARGE_STRATUM);
        let mut met = HashSet::new();
        let is_new = |&row: &usize| is_small(row) && !self.drawn.contains_key(&prints[row]) && met.insert(prints[row]);
        let new: Vec<usize> = (0..prints.len()).filter(is_new).collect();
        let sides = self.draw(new.len(), |at| stratum_of(new[at]));
        self.drawn.extend(new.iter().map(|&row| prints[row]).zip(sides));
        prints
            .iter()
            .map(|print| self.drawn.get(print).copied().unwrap_or_else(|| self.side(uniform(self.seed, *print))))
            .collect()
    }

    /// The side of each of so many more sequences.
    pub fn of_sequences(&mut self, count: usize) -> Vec<Side> {
        self.draw(count, |_| Stratum::All)
    }

    fn draw(&mut self, count: usize, stratum_of: impl Fn(usize) -> Stratum) -> Vec<Side> {
        let mut strata = BTreeMap::<_, Vec<usize>>::new();
        (0..count).for_each(|row| strata.entry(stratum_of(row)).or_default().push(row));
        let mut sides = vec![Side::Training; count];
        let mut first_turn = 0;
        for (stratum, mut rows) in strata {
            let tally = self.tallies.entry(stratum).or_insert(Tally { first_turn, ..Tally::default() });
            let next_turn = tally.first_turn + tally.seen;
            tally.seen += rows.len();
            first_turn += rows.len();
            rows.shuffle(&mut self.random);
            // The only row of a class stays, so that every fit has every class.
            if let Some((index, parts)) = self.turn.filter(|_| tally.seen > 1) {
                (next_turn..).zip(rows).for_each(|(turn, row)| sides[row] = (turn % parts == index).into());
                continue;
            }
            let due = ((self.share * tally.seen as f64).round() as usize).min(tally.seen - 1) - tally.held;
            rows.iter().take(due).for_each(|&row| sides[row] = Side::Held);
            tally.held += due.min(rows.len());
        }
        sides
    }
}
