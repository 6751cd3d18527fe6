//! Statistics of the training rows that a formula needs before it can be read: for `scale`, `ns`, `bs` and `cut`.
//!
//! Reading a formula notes those that are not known yet. A survey then measures them, and it is read again.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::Arithmetic;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Statistic {
    Mean,
    StandardDeviation,
    /// R's seventh kind, which is its default.
    Quantile(f64),
}

/// Each is of the rows that have weight and a value, whatever their weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wanted {
    /// What needs it, for messages.
    pub name: String,
    pub of: Arithmetic,
    pub statistic: Statistic,
}

/// What one reading of a formula knows, and what it found that it lacks.
#[derive(Default)]
pub(crate) struct Statistics<'a> {
    known: &'a [(Wanted, f64)],
    lacking: RefCell<Vec<Wanted>>,
}

impl<'a> Statistics<'a> {
    pub fn new(known: &'a [(Wanted, f64)]) -> Self {
        Self { known, lacking: RefCell::default() }
    }

    /// Those of some arithmetic, or NaN for any that is not known yet. Arithmetic that holds such a NaN has to wait.
    pub(super) fn of(&self, name: &str, of: &Arithmetic, statistic: Statistic) -> f64 {
        let is_same = |other: &Wanted| other.statistic == statistic && other.of == *of;
        let known = self.known.iter().find(|known| is_same(&known.0));
        let mut lacking = self.lacking.borrow_mut();
        // NaN is not equal to itself.
        let is_ready = of.0.iter().eq(&of.0);
        if known.is_none() && is_ready && !lacking.iter().any(is_same) {
            lacking.push(Wanted { name: name.into(), of: of.clone(), statistic });
        }
        known.map_or(f64::NAN, |known| known.1)
    }

    pub fn lacking(self) -> Vec<Wanted> {
        self.lacking.into_inner()
    }
}
