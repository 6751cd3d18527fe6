//! The features of a plain term that must be in order for it to be monotone in a column.

use super::{Category, Coding, Factor, MISSING_LEVEL, Term};
use crate::formula::Reading;

/// Features whose coefficients must never fall, from the first to the last. `None` stands for zero.
pub(crate) type Chain = Vec<Option<usize>>;

impl Category {
    /// How many of its levels, from the first on, stand in order. Special codes and missing cells come after them.
    pub(super) fn ranked(&self, codes: &[f64]) -> usize {
        let is_apart = |level: &String| level == MISSING_LEVEL || codes.iter().any(|code| code.to_string() == *level);
        self.levels.iter().take_while(|level| !is_apart(level)).count()
    }
}

impl Factor {
    /// Or else the reason why it has none.
    fn chain(&self) -> Result<Chain, String> {
        let name = &self.variable.name;
        match &self.coding {
            _ if !self.variable.value.only_rises() => Err(format!("the term {name} does not simply rise with it")),
            Coding::Number(_) => Ok(vec![None, Some(0)]),
            Coding::Category(category) if !category.is_ordered => Err(format!(
                "its levels have no known order. Declare one, or write ordered({name}, c(\"first\", \"second\")) in a formula"
            )),
            Coding::Category(category) => {
                let ranked = category.ranked(&self.variable.codes);
                if let Reading::Bands(bands) = &self.variable.reading
                    && let Some(empty) = bands.levels().into_iter().find(|band| !category.levels.contains(band))
                {
                    return Err(format!("no row is in the band {empty} of {name}"));
                }
                let mut chain: Chain = category.features().take(ranked).collect();
                chain.dedup();
                Ok(chain)
            }
            _ => Err(format!("the term {name} may turn. Write a smooth, bands or a slope in its place")),
        }
    }
}

impl Term {
    /// Whether levels of it have been merged, as they are in a banded model.
    pub fn is_banded(&self) -> bool {
        let is_merged =
            |factor: &Factor| matches!(&factor.coding, Coding::Category(category) if !category.groups.is_empty());
        self.factors().iter().any(is_merged)
    }

    /// Whether it is a product of several variables.
    pub fn is_interaction(&self) -> bool {
        self.factors().len() > 1
    }

    /// One for each combination of the levels of its other variables, or else the reason why there are none.
    pub fn chains(&self, column: &str) -> Result<Vec<Chain>, String> {
        let factors = self.factors();
        let reads = |factor: &Factor| factor.variable.value.columns().any(|own| own == column);
        let (mut own, mut offsets, mut stride) = (None, vec![0], 1);
        for factor in &factors {
            let width = factor.coding.width();
            if reads(factor) && own.is_none() {
                own = Some((factor.chain()?, stride));
            } else if matches!(factor.coding, Coding::Category(_)) && !reads(factor) {
                offsets =
                    (0..width).flat_map(|level| offsets.iter().map(move |offset| offset + level * stride)).collect();
            } else {
                return Err(format!("the term {} multiplies it by a number", self.name()));
            }
            stride *= width;
        }
        let (chain, stride) = own.ok_or("it is free text")?;
        let moved = |offset: &usize| chain.iter().map(|feature| Some(offset + (*feature)? * stride)).collect();
        Ok(offsets.iter().map(moved).collect())
    }
}
