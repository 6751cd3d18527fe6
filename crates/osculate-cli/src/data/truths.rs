//! The labels of a target, as its file spells them. Readers give true and false as 1 and 0, and say when they did.

use std::collections::BTreeSet;

use osculate::internal::composed;
use osculate::{Column, Label, Notation, Target, Values};

/// A column as a target, in which the texts "1" and "1.0" are two labels, as they are in Python.
fn as_written(column: Column<'static>) -> Target<'static> {
    let Values::Categories { codes, levels, .. } = column.values else { return column.into() };
    let integer = |level: &String| level.parse().ok().filter(|value: &i64| value.to_string() == *level);
    let integers: Option<Vec<Label>> = levels.iter().map(|level| integer(level).map(Label::from)).collect();
    let texts = || levels.iter().map(|level| composed(level).into_owned().into()).collect();
    Target::Classes { codes, labels: integers.unwrap_or_else(texts) }
}

/// How the target is spelt, which the file's first target settles.
#[derive(Default)]
pub struct Spelling {
    are_truths: Option<bool>,
    /// The orders of the labels that batches have declared.
    orders: BTreeSet<Vec<String>>,
}

impl Spelling {
    /// Leaves every target as it was read.
    pub const AS_READ: Self = Self { are_truths: Some(false), orders: BTreeSet::new() };

    /// That of the labels, lowest first, if the file declares one and keeps to it.
    pub fn order(&self) -> Vec<Label> {
        self.orders
            .first()
            .filter(|_| self.orders.len() == 1)
            .into_iter()
            .flatten()
            .map(|label| label.as_str().into())
            .collect()
    }

    /// Gives a batch's target the labels true and false if the file's first target is one of them.
    pub fn restore(&mut self, column: Column<'static>) -> Target<'static> {
        let starts_with_truth = column.notation == Notation::Truth;
        if let Values::Categories { levels, declared: true, .. } = &column.values {
            self.orders.insert(levels.iter().map(|level| composed(level).into_owned()).collect());
        }
        let target = as_written(column);
        let Target::Numbers(values) = &target else { return target };
        let is_binary = || values.iter().all(|&value| value == 0.0 || value == 1.0 || value.is_nan());
        if self.are_truths.is_none() && values.iter().any(|value| !value.is_nan()) {
            self.are_truths = Some(starts_with_truth && is_binary());
        }
        if !(self.are_truths == Some(true) && is_binary()) {
            return target;
        }
        let codes = values.iter().map(|&value| if value.is_nan() { u32::MAX } else { value as u32 }).collect();
        Target::Classes { codes, labels: vec![Label::Bool(false), Label::Bool(true)] }
    }
}
