//! Token accuracy, and precision and recall of whole entities by the rules of the CoNLL shared tasks.

use std::collections::BTreeMap;

/// How many entities there were, were predicted, and were predicted with the right type and both ends right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EntityCounts {
    /// In the true labels.
    pub actual: usize,
    /// In the predicted labels.
    pub predicted: usize,
    /// In both.
    pub correct: usize,
}

fn ratio(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl EntityCounts {
    /// The share of predicted entities that are correct, or 0 if there are none.
    pub fn precision(&self) -> f64 {
        ratio(self.correct, self.predicted)
    }

    /// The share of actual entities that were found, or 0 if there are none.
    pub fn recall(&self) -> f64 {
        ratio(self.correct, self.actual)
    }

    /// The harmonic mean of the two.
    pub fn f1(&self) -> f64 {
        ratio(2 * self.correct, self.actual + self.predicted)
    }
}

/// How well sequences were tagged.
///
/// Entities are read from labels such as `B-PER`, in the IO, IOB1, IOB2, IOBES or BILOU scheme. A label with no
/// such prefix is outside every entity.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TaggingMetrics {
    /// Sequences compared.
    pub sequences: usize,
    /// Tokens compared.
    pub tokens: usize,
    /// Tokens with the right label.
    pub correct_tokens: usize,
    /// The entities of each type.
    pub by_type: BTreeMap<String, EntityCounts>,
}

impl TaggingMetrics {
    /// Counts one sequence, given the true and the predicted label of each token.
    pub fn add<'a>(&mut self, labels: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let (actual, predicted): (Vec<&str>, Vec<&str>) = labels.into_iter().unzip();
        self.sequences += 1;
        self.tokens += actual.len();
        self.correct_tokens += actual.iter().zip(&predicted).filter(|(actual, predicted)| actual == predicted).count();
        let actual = entities(&actual);
        actual.iter().for_each(|entity| self.by_type.entry(entity.kind.into()).or_default().actual += 1);
        for entity in entities(&predicted) {
            let counts = self.by_type.entry(entity.kind.into()).or_default();
            counts.predicted += 1;
            counts.correct += usize::from(actual.binary_search(&entity).is_ok());
        }
    }

    /// The share of tokens with the right label.
    pub fn accuracy(&self) -> f64 {
        ratio(self.correct_tokens, self.tokens)
    }

    /// The entities of all types, or `None` if the labels mark none.
    pub fn entities(&self) -> Option<EntityCounts> {
        self.by_type.values().copied().reduce(|sum, counts| EntityCounts {
            actual: sum.actual + counts.actual,
            predicted: sum.predicted + counts.predicted,
            correct: sum.correct + counts.correct,
        })
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entity<'a> {
    first: usize,
    last: usize,
    kind: &'a str,
}

fn entities<'a>(labels: &[&'a str]) -> Vec<Entity<'a>> {
    let mut found = Vec::<Entity<'a>>::new();
    let mut is_open = false;
    for (token, label) in labels.iter().enumerate() {
        let (role, kind) = label.split_once(['-', '_']).unwrap_or((label, ""));
        match (role, found.last_mut()) {
            ("I" | "M" | "E" | "L", Some(entity)) if is_open && entity.kind == kind => entity.last = token,
            ("B" | "I" | "M" | "E" | "L" | "S" | "U", _) => found.push(Entity { first: token, last: token, kind }),
            _ => {}
        }
        is_open = matches!(role, "B" | "I" | "M");
    }
    found
}
