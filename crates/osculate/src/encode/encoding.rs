//! A list of terms: how their features are numbered, and what they are called.

use std::ops::Range;

use osculate_engine::design::{Axis, Grid};
use serde::{Deserialize, Serialize};

use super::recipe::{Recipe, TermSpec};
use super::terms::{ScoredText, Text};
use super::{ColumnRole, Term};
use crate::Missing;

/// Features are numbered with the dense ones first. Users see them in the order of their columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Encoding {
    /// The width of the matrix that was fitted, whose columns are found by position.
    pub matrix_width: Option<usize>,
    /// The terms, crosses last. Empty for a matrix that is used as it is.
    pub inputs: Vec<Term>,
    pub missing: Missing,
    pub hash_bits: Option<u32>,
    /// If the terms come from a formula. They are then in its order, and there may be none.
    #[serde(default)]
    pub recipe: Option<Recipe>,
    /// See `Options::missing_values`.
    #[serde(default)]
    pub missing_values: Vec<String>,
    /// What gives the scores that some terms read.
    #[serde(default)]
    pub scored_texts: Vec<ScoredText>,
    /// See `limits.rs`. The file keeps them in a tensor.
    #[serde(skip)]
    pub limits: Vec<[f64; 2]>,
}

/// What a coefficient belongs to.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub column: String,
    pub level: Option<String>,
    /// `None` for a reference level.
    pub feature: Option<usize>,
}

impl std::fmt::Display for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.level {
            Some(level) => write!(formatter, "{}[{level}]", self.column),
            None => formatter.write_str(&self.column),
        }
    }
}

impl Encoding {
    /// Whether it is a matrix that is used as it is.
    pub fn is_bare_matrix(&self) -> bool {
        self.inputs.is_empty() && self.recipe.is_none()
    }

    pub fn specs(&self) -> &[TermSpec] {
        self.recipe.as_ref().map_or(&[], |recipe| &recipe.specs)
    }

    /// The first dense and the first sparse feature of each term, each counted among its own kind.
    pub fn starts(&self) -> impl Iterator<Item = (usize, usize)> {
        self.term_widths().scan((0, 0), |next, each| Some(std::mem::replace(next, (next.0 + each.0, next.1 + each.1))))
    }

    /// The term of each feature.
    pub fn owners(&self) -> Vec<usize> {
        if self.is_bare_matrix() {
            return (0..self.width()).collect();
        }
        let listed = || self.term_widths().filter(|widths| self.hash_bits.is_none() || widths.0 > 0).enumerate();
        let dense = listed().flat_map(|(term, widths)| std::iter::repeat_n(term, widths.0));
        let sparse = listed().flat_map(|(term, widths)| std::iter::repeat_n(term, widths.1));
        dense.chain(sparse).chain(std::iter::repeat(listed().count())).take(self.width()).collect()
    }

    /// The term that has a feature.
    pub fn input_of(&self, feature: usize) -> usize {
        let dense_width = self.widths().0;
        let is_earlier = |&(dense, sparse): &(usize, usize)| {
            feature >= if feature < dense_width { dense } else { dense_width + sparse }
        };
        self.starts().take_while(is_earlier).count().saturating_sub(1)
    }

    /// The term that an axis of a grid on its features reads.
    pub fn input_on(&self, grid: &Grid, axis: usize) -> Option<usize> {
        match &grid.axes[axis] {
            Axis::Constant => None,
            Axis::LinearBSpline { feature, .. } | Axis::Slope { feature, .. } => Some(self.input_of(*feature)),
            Axis::Levels { features } => Some(self.input_of(self.widths().0 + features[0] as usize)),
            Axis::Pooled { of, .. } | Axis::Times { of, .. } => self.input_on(grid, *of),
        }
    }

    pub fn term_widths(&self) -> impl Iterator<Item = (usize, usize)> {
        self.inputs.iter().map(|term| term.basis().shape().widths)
    }

    /// Each column whose phrases are features, with those features.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &Text, Range<usize>)> {
        let dense = self.widths().0;
        self.inputs.iter().zip(self.starts()).filter_map(move |(term, (_, start))| {
            let text = term.text()?;
            Some((term.columns[0].as_str(), text, dense + start..dense + start + text.phrases.len()))
        })
    }

    pub fn is_date(&self, column: &str) -> bool {
        self.recipe.iter().flat_map(Recipe::read).any(|read| read == (column, ColumnRole::Date))
    }

    pub fn has_text(&self) -> bool {
        !self.scored_texts.is_empty() || self.inputs.iter().any(|term| term.text().is_some())
    }

    /// The lists of words that the file keeps in a tensor, and not in its JSON.
    pub fn vocabularies(&mut self) -> impl Iterator<Item = &mut Vec<String>> {
        let of_scored = self.scored_texts.iter_mut().map(|scored| &mut scored.text.phrases);
        self.inputs.iter_mut().filter_map(Term::vocabulary).chain(of_scored)
    }

    pub fn has_indicators(&self) -> bool {
        self.term_widths().any(|(dense, _)| dense == 0)
    }

    /// Dense and sparse features. A plain matrix counts as dense, whichever way it comes.
    pub fn widths(&self) -> (usize, usize) {
        if self.is_bare_matrix() {
            return (self.matrix_width.unwrap_or(0), 0);
        }
        let (dense, sparse) = self.term_widths().fold((0, 0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
        (dense, self.hash_bits.map_or(sparse, |bits| 1 << bits))
    }

    pub fn width(&self) -> usize {
        self.widths().0 + self.widths().1
    }

    /// Whether a fit could have given it.
    pub fn is_sound(&self) -> bool {
        let terms = &self.inputs;
        let hashed = self.hash_bits.is_some();
        let lists_columns = match &self.recipe {
            Some(recipe) => self.matrix_width.is_none_or(|width| recipe.columns.len() == width),
            None => {
                terms.is_sorted_by_key(|term| term.columns.len())
                    && terms.iter().all(|term| !term.is_derived())
                    && self.matrix_width.is_none_or(|width| terms.is_empty() || terms.len() == width)
            }
        };
        let scores = self.scored_texts.iter().fold(0usize, |count, scored| count.saturating_add(scored.outputs));
        lists_columns
            && self.scored_texts.iter().all(ScoredText::is_sound)
            && terms.iter().filter_map(Term::text_score).all(|index| index < scores)
            && terms.iter().all(|term| term.basis().is_sound(term.columns.len(), hashed))
            && self.hash_bits.is_none_or(|bits| (1..=30).contains(&bits) && self.has_indicators())
    }

    /// The features in the order that users see.
    pub fn order(&self) -> Vec<usize> {
        let mut dense = 0;
        let mut sparse = self.widths().0;
        let mut order = Vec::with_capacity(self.width());
        for (dense_count, sparse_count) in self.term_widths() {
            order.extend((dense..dense + dense_count).chain(sparse..sparse + sparse_count));
            dense += dense_count;
            sparse += sparse_count;
        }
        order.extend(order.len()..self.width());
        order
    }

    /// The features in that order, with reference levels in their places.
    pub fn names(&self) -> impl Iterator<Item = Name> + '_ {
        let terms = self.inputs.iter();
        let named = terms.flat_map(|term| term.basis().labels().map(|(level, counts)| (term.name(), level, counts)));
        let unnamed = (0..).map(|index: usize| match self.hash_bits {
            Some(_) => ("hash".into(), Some(index.to_string()), true),
            None => (format!("x{index}"), None, true),
        });
        let mut order = self.order().into_iter();
        let named = named.chain(unnamed);
        named.map_while(move |(column, level, counts)| {
            Some(Name { column, level, feature: if counts { Some(order.next()?) } else { None } })
        })
    }

    /// The name of every feature, by its number.
    pub fn feature_names(&self) -> Vec<String> {
        let mut names = vec![String::new(); self.width()];
        self.names().for_each(|name| _ = name.feature.map(|feature| names[feature] = name.to_string()));
        names
    }

    /// The names of some features, for a message.
    pub fn names_of(&self, features: &[usize]) -> Vec<String> {
        let wanted: std::collections::HashSet<usize> = features.iter().copied().collect();
        let names = self.names().filter(|name| name.feature.is_some_and(|feature| wanted.contains(&feature)));
        names.take(wanted.len()).map(|name| name.to_string()).collect()
    }
}
