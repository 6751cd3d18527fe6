//! A category, which has an indicator for each level.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::meaning::{Meanings, training_key};
use super::{Basis, Batch, ColumnRole, MISSING_LEVEL, TermLayout, categories, display_level};
use crate::data::{canonical_level, compare_levels, is_missing_word, level_as_number, suggestion};
use crate::encode::batch::{Indicator, NO_FEATURE};
use crate::encode::seen::Tally;
use crate::wording::shortened;
use crate::{Column, Error, Result};

/// The `reference` has no indicator. There are no levels if they are hashed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Category {
    pub levels: Vec<String>,
    pub reference: Option<usize>,
    /// False in a model of format 1, which knew fewer spellings of a level.
    #[serde(default)]
    pub by_meaning: bool,
    /// Each level's share of the training weight. Empty before format 3, whose unseen levels add nothing.
    #[serde(default)]
    pub shares: Vec<f64>,
    /// Whether the order of its levels means something: it was declared, or they are numbers or single letters.
    #[serde(default)]
    pub is_ordered: bool,
    /// If levels have been merged, the feature of each in place of the `reference`. Those of the base have none, and
    /// nor has a level that training lacked.
    #[serde(default)]
    pub groups: Vec<Option<usize>>,
    /// Whether one more feature, the last, stands for every level that training lacked. See `unseen.rs`.
    #[serde(skip)]
    pub has_unseen: bool,
    #[serde(skip)]
    codes: OnceLock<HashMap<String, u32>>,
    #[serde(skip)]
    meanings: OnceLock<Box<Meanings>>,
}

impl Category {
    /// Takes the levels with weight, sorted unless the user `declared` their order. The missing level is last.
    pub(super) fn choose(tally: &Tally, declared: bool, name: &str, notes: &mut Vec<String>) -> Self {
        if let Some((_, (_, missing @ 1..))) = tally.entries().find(|(level, _)| *level == MISSING_LEVEL) {
            notes.push(format!("column '{name}': {missing} missing cells make a level of their own"));
        }
        let mut levels: Vec<String> =
            tally.entries().filter(|(_, (weight, _))| *weight > 0.0).map(|(level, _)| level.clone()).collect();
        let order = |a: &String, b: &String| if declared { Ordering::Equal } else { compare_levels(a, b) };
        levels.sort_by(|a, b| (a == MISSING_LEVEL).cmp(&(b == MISSING_LEVEL)).then_with(|| order(a, b)));
        let weights: HashMap<&String, f64> = tally.entries().map(|(level, (weight, _))| (level, weight)).collect();
        let total: f64 = levels.iter().map(|level| weights[level]).sum();
        let present = || levels.iter().filter(|level| *level != MISSING_LEVEL);
        let is_ordered = declared
            || present().all(|level| level_as_number(level).is_some())
            || present().all(|level| level.chars().count() == 1);
        let shares = levels.iter().map(|level| weights[level] / total).collect();
        Self { shares, is_ordered, ..Self::of_levels(levels, false) }
    }

    /// With its levels as a formula lists them, if it does.
    pub(super) fn in_order(self, order: &[String]) -> Result<Self> {
        if order.is_empty() {
            return Ok(self);
        }
        let mut codes: Vec<usize> = order.iter().filter_map(|level| self.find(level).ok()).collect();
        codes.extend(self.levels.iter().position(|level| level == MISSING_LEVEL));
        let count = |code: usize| codes.iter().filter(|&&listed| listed == code).count();
        if let Some(code) = (0..self.levels.len()).find(|&code| count(code) != 1) {
            return Err(Error::data(format!("the list of its levels must have '{}' once", self.levels[code])));
        }
        let levels = codes.iter().map(|&code| self.levels[code].clone()).collect();
        let shares = codes.iter().map(|&code| self.shares[code]).collect();
        Ok(Self { shares, is_ordered: true, ..Self::of_levels(levels, false) })
    }

    pub fn of_levels(mut levels: Vec<String>, has_missing: bool) -> Self {
        levels.extend(has_missing.then(|| MISSING_LEVEL.into()));
        Self {
            levels,
            reference: None,
            by_meaning: true,
            shares: Vec::new(),
            is_ordered: true,
            groups: Vec::new(),
            has_unseen: false,
            codes: OnceLock::new(),
            meanings: OnceLock::new(),
        }
    }

    /// That of a level, or of one that training lacked, whose code comes after the last.
    fn feature(&self, code: usize) -> Option<usize> {
        if !self.groups.is_empty() {
            return self.groups.get(code).copied().flatten();
        }
        let has_one = Some(code) != self.reference && (code < self.levels.len() || self.has_unseen);
        has_one.then(|| code - usize::from(self.reference.is_some_and(|reference| reference < code)))
    }

    /// The feature of each level, and then of one that training lacked.
    pub(super) fn features(&self) -> impl Iterator<Item = Option<usize>> {
        (0..=self.levels.len()).map(|code| self.feature(code))
    }

    /// The position of a level that the user typed.
    pub fn find(&self, wanted: &str) -> Result<usize> {
        let key = display_level(&training_key(wanted));
        let position = self.levels.iter().position(|level| display_level(level) == canonical_level(wanted));
        let position =
            position.or_else(|| self.levels.iter().position(|level| display_level(&training_key(level)) == key));
        let hint = || suggestion(self.levels.iter().map(String::as_str), wanted);
        position.ok_or_else(|| Error::data(format!("there is no level '{wanted}'{}", hint())))
    }

    /// The position of a level of the data, if training had it.
    fn code(&self, level: &str) -> Option<usize> {
        let codes = self.codes.get_or_init(|| self.levels.iter().cloned().zip(0..).collect());
        let code = |level: &str| codes.get(canonical_level(level)).map(|&code| code as usize);
        code(level).or_else(|| match self.by_meaning {
            true => {
                self.meanings.get_or_init(|| Meanings::of(&self.levels).into()).code(level).map(|code| code as usize)
            }
            false => code(if is_missing_word(level) { MISSING_LEVEL } else { level.trim() }),
        })
    }
}

impl Basis for Category {
    fn shape(&self) -> TermLayout {
        let width = match self.groups.iter().max() {
            Some(last) => last.map_or(0, |last| last + 1),
            None => self.levels.len() - usize::from(self.reference.is_some()) + usize::from(self.has_unseen),
        };
        TermLayout { role: ColumnRole::Category, widths: (0, width), row_bytes: 4, is_identity: false }
    }

    fn labels(&self) -> Box<dyn Iterator<Item = (Option<String>, bool)> + '_> {
        if !self.groups.is_empty() {
            let members = |group| self.levels.iter().zip(&self.groups).filter(move |level| *level.1 == Some(group));
            let label = move |group| Vec::from_iter(members(group).map(|level| display_level(level.0))).join("|");
            return Box::new((0..self.shape().widths.1).map(move |group| (Some(label(group)), true)));
        }
        let levels = self.levels.iter().enumerate();
        Box::new(
            levels
                .map(|(code, level)| (Some(display_level(level)), Some(code) != self.reference))
                .chain(self.has_unseen.then(|| (Some("unseen".into()), true))),
        )
    }

    fn is_sound(&self, columns: usize, hashed: bool) -> bool {
        (1..=2).contains(&columns)
            && !hashed
            && [0, self.levels.len()].contains(&self.shares.len())
            && [0, self.levels.len()].contains(&self.groups.len())
            && self.groups.iter().flatten().all(|&group| group < self.levels.len())
            && self.reference.is_none_or(|at| at < self.levels.len())
    }

    fn encode<'a>(&self, names: &[String], columns: &[&'a Column<'_>], batch: &mut Batch<'a>) -> Result<()> {
        let (codes, levels) = categories(columns, batch.missing)?;
        let known: Vec<Option<usize>> = levels.iter().map(|level| self.code(level)).collect();
        if known.contains(&None) {
            let strangers = codes.iter().filter(|&&code| known[code as usize].is_none());
            // A level that is not ASCII is the example if there is one, as it may come of a wrong encoding.
            let foreign = strangers.clone().find(|&&code| !levels[code as usize].is_ascii());
            if let Some(&code) = foreign.or(strangers.clone().next()) {
                batch.unseen.push((
                    names.join(":"),
                    shortened(&display_level(&levels[code as usize])),
                    strangers.count(),
                ));
            }
        }
        let feature = |code: Option<usize>| {
            self.feature(code.unwrap_or(self.levels.len())).map_or(NO_FEATURE, |own| (batch.sparse_width + own) as u32)
        };
        batch.indicators.push(Indicator { codes, features: known.into_iter().map(feature).collect(), values: None });
        batch.sparse_width += self.shape().widths.1;
        Ok(())
    }
}
