//! The terms that move each row's score the most.

use std::borrow::Cow;

use osculate_engine::named_choices;
use serde::Serialize;

use super::{Model, Predictor};
use crate::capabilities::Feature;
use crate::encode::{Text, Unseen};
use crate::{Result, Table};

/// The contributions that are held at once.
const HELD_CONTRIBUTIONS: usize = 1 << 18;
/// The phrases that a text's reason names.
const NAMED_PHRASES: usize = 3;

/// A term, and what it adds to a row's score.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reason {
    /// One of [`Model::term_names`]. That of a text goes on with the words that push its way the most, as in
    /// `message[prize, claim now, free]`.
    pub name: String,
    /// As [`Model::predict_terms`] gives it.
    pub contribution: f64,
}

named_choices! {
    /// Which scores are bad news for a row.
    Adverse, "adverse" {
        /// High ones, as where the positive class is a default or the target is a cost.
        #[default]
        High = "high",
        /// Low ones, as where the positive class is to repay.
        Low = "low",
    }
}

/// Which terms are wanted.
#[derive(Clone, Copy)]
struct Wanted {
    count: usize,
    adverse: Option<Adverse>,
}

/// A position in some list, and what that one adds to a score.
type Part = (usize, f64);

impl Model {
    /// Whether [`Model::predict_terms`] measures from each term's mean. Very wide linear models and old files keep
    /// none.
    #[doc(hidden)]
    pub fn has_term_means(&self) -> bool {
        !self.plan.centres.is_empty() || self.plan.predictor.kernel().is_some()
    }

    /// Up to `count` for each row, largest in size first. For a softmax they are of the predicted class's score.
    pub fn reasons(&self, table: &Table<'_>, count: usize) -> Result<Vec<Vec<Reason>>> {
        self.find_reasons(table, Wanted { count, adverse: None })
    }

    /// The same among the terms that count against a row, of which it may have few or none.
    pub fn adverse_reasons(&self, table: &Table<'_>, count: usize, adverse: Adverse) -> Result<Vec<Vec<Reason>>> {
        self.find_reasons(table, Wanted { count, adverse: Some(adverse) })
    }

    fn find_reasons(&self, table: &Table<'_>, wanted: Wanted) -> Result<Vec<Vec<Reason>>> {
        self.require(Feature::Reasons)?;
        let predictions = (self.outputs() > 1).then(|| self.predict(table)).transpose()?;
        let output = |row: usize| predictions.as_ref().map_or(0, |predictions| predictions.class(row));
        let parts = match self.plan.is_linear() && !self.has_term_means() {
            true => self.largest_entries(table, &output, wanted)?,
            false => self.largest_terms(table, &output, wanted)?,
        };
        let names = self.term_names();
        let reason = |(term, contribution): Part| Reason { name: names[term].clone(), contribution };
        let mut reasons: Vec<Vec<Reason>> =
            parts.into_iter().map(|row| row.into_iter().map(reason).collect()).collect();
        for (column, text, coefficients) in self.phrase_coefficients() {
            let (codes, levels) = table.column(column)?.as_categories();
            for (row, reasons) in reasons.iter_mut().enumerate() {
                let Some(reason) = reasons.iter_mut().find(|reason| reason.name == column) else { continue };
                let entries = text.weighting().row(levels.get(codes[row] as usize).map_or("", String::as_str));
                let push = |(phrase, value): (u32, f32)| {
                    (phrase as usize, f64::from(value) * coefficients[phrase as usize * self.outputs() + output(row)])
                };
                let pushes = entries.into_iter().map(push).filter(|push| push.1 * reason.contribution > 0.0);
                let named = largest(pushes.collect(), NAMED_PHRASES);
                if !named.is_empty() {
                    let phrases: Vec<&str> = named.iter().map(|push| text.phrases[push.0].as_str()).collect();
                    reason.name = format!("{column}[{}]", phrases.join(", "));
                }
            }
        }
        Ok(reasons)
    }

    /// Each column of text whose phrases have coefficients, with those. They are feature-major.
    fn phrase_coefficients(&self) -> Vec<(&str, &Text, &[f64])> {
        let encoding = &self.encoder().encoding;
        let Predictor::Linear = self.plan.predictor else {
            let scored = encoding.scored_texts.iter().filter(|scored| scored.outputs == self.outputs());
            return scored.map(|scored| (&scored.column[..], &scored.text, &scored.coefficients[..])).collect();
        };
        let texts = encoding.texts().filter(|text| !text.2.is_empty());
        texts.map(|(column, text, own)| (column, text, &self.plan.coefficients[own.start * self.outputs()..])).collect()
    }

    /// Only a row's own entries add anything to a linear model, however wide it is.
    fn largest_entries(
        &self,
        table: &Table<'_>,
        output: &dyn Fn(usize) -> usize,
        wanted: Wanted,
    ) -> Result<Vec<Vec<Part>>> {
        let mut unseen = Unseen::default();
        let features = self.encoder().encoding.features(table, true, &mut unseen)?;
        if !unseen.is_empty()
            && let Cow::Owned(wider) = self.with_unseen_levels()
        {
            return wider.largest_entries(table, output, wanted);
        }
        let owners = self.encoder().encoding.owners();
        let of_row = |row: usize| {
            let weights = &self.plan.coefficients[output(row)..];
            let mut parts: Vec<Part> =
                features.row(row).map(|(at, value)| (owners[at], value * weights[at * self.outputs()])).collect();
            parts.sort_by_key(|part| part.0);
            let terms = parts.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0, own.iter().map(|part| part.1).sum()));
            wanted.among(terms)
        };
        Ok((0..features.rows).map(of_row).collect())
    }

    fn largest_terms(
        &self,
        table: &Table<'_>,
        output: &dyn Fn(usize) -> usize,
        wanted: Wanted,
    ) -> Result<Vec<Vec<Part>>> {
        let outputs = self.outputs();
        let width = (self.term_names().len() * outputs).max(1);
        let all = (0..table.rows()).collect::<Vec<_>>();
        let mut found = Vec::new();
        for rows in all.chunks((HELD_CONTRIBUTIONS / width).max(1)) {
            for (&row, terms) in rows.iter().zip(self.predict_terms(&table.take(rows))?.chunks(width)) {
                found.push(wanted.among(terms[output(row)..].iter().step_by(outputs).copied().enumerate()));
            }
        }
        found.resize(table.rows(), Vec::new());
        Ok(found)
    }
}

impl Wanted {
    fn among(self, parts: impl Iterator<Item = Part>) -> Vec<Part> {
        let counts = |part: &Part| {
            self.adverse.is_none_or(|adverse| if adverse == Adverse::High { part.1 > 0.0 } else { part.1 < 0.0 })
        };
        largest(parts.filter(counts).collect(), self.count)
    }
}

fn largest(mut all: Vec<Part>, count: usize) -> Vec<Part> {
    let larger = |a: &Part, b: &Part| b.1.abs().total_cmp(&a.1.abs()).then(a.0.cmp(&b.0));
    if count < all.len() {
        all.select_nth_unstable_by(count, larger);
        all = all[..count].to_vec();
    }
    all.sort_by(larger);
    all
}
