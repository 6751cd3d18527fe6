//! A term of any kind.

use serde::{Deserialize, Serialize};

use super::{Basis, Category, Coding, Factor, Hashed, Number, Position, Product, Text, TextScore};
use crate::formula::Variable;

/// Some columns, and how they become features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Term {
    /// One column, the two of a cross, or all that a product reads.
    pub columns: Vec<String>,
    pub(super) treatment: Treatment,
    /// The level or the value that the user wants to have the factor 1.
    #[serde(default)]
    pub base: Option<String>,
}

/// The kinds of term, as the model file spells them. It has a hashed one as a category with no levels.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a box would cost an allocation for each category")]
pub(super) enum Treatment {
    Number(Number),
    Category(Category),
    Product(Product),
    Text(Text),
    TextScore(TextScore),
}

impl Term {
    pub(super) fn new(columns: Vec<String>, treatment: Treatment) -> Self {
        Self { columns, treatment, base: None }
    }

    /// The product of some factors, in its plainest form.
    pub(super) fn of_factors(factors: Vec<Factor>) -> Self {
        let mut columns: Vec<String> =
            factors.iter().flat_map(|factor| factor.variable.value.columns()).map(Into::into).collect();
        columns.sort_unstable();
        columns.dedup();
        let is_bare = |variable: &Variable| variable.as_column().is_some() && variable.codes.is_empty();
        let treatment = match &factors[..] {
            [Factor { variable, coding: Coding::Number(number) }] if is_bare(variable) => {
                Treatment::Number(number.clone())
            }
            [Factor { variable, coding: Coding::Category(category) }] if is_bare(variable) => {
                Treatment::Category(category.clone())
            }
            _ => Treatment::Product(Product { factors }),
        };
        Self::new(columns, treatment)
    }

    /// The reverse. Text and crosses have none.
    pub(super) fn factors(&self) -> Vec<Factor> {
        let bare = |coding| vec![Factor { variable: Variable::of_column(&self.columns[0]), coding }];
        match &self.treatment {
            Treatment::Number(number) => bare(Coding::Number(number.clone())),
            Treatment::Category(category) if self.columns.len() == 1 => bare(Coding::Category(category.clone())),
            Treatment::Product(product) => product.factors.clone(),
            _ => Vec::new(),
        }
    }

    pub fn name(&self) -> String {
        match &self.treatment {
            Treatment::Product(product) => product.name(),
            Treatment::TextScore(TextScore { label: Some(label), .. }) => format!("{}[{label}]", self.columns[0]),
            _ => self.columns.join(":"),
        }
    }

    pub fn text(&self) -> Option<&Text> {
        if let Treatment::Text(text) = &self.treatment { Some(text) } else { None }
    }

    /// Its position among the scores of the encoding's texts, if it is one.
    pub fn text_score(&self) -> Option<usize> {
        if let Treatment::TextScore(score) = &self.treatment { Some(score.index) } else { None }
    }

    /// Whether only a formula could have given it.
    pub fn is_derived(&self) -> bool {
        matches!(self.treatment, Treatment::Product(_) | Treatment::TextScore(_))
    }

    pub(super) fn only_factor(&self) -> Option<&Factor> {
        let Treatment::Product(Product { factors }) = &self.treatment else { return None };
        if let [only] = &factors[..] { Some(only) } else { None }
    }

    /// What it is derived from, if that is one variable.
    pub fn variable(&self) -> Option<&Variable> {
        self.only_factor().map(|factor| &factor.variable)
    }

    /// Its knots, if its one feature is a position among them.
    pub fn position(&self) -> Option<&Position> {
        if let Treatment::TextScore(score) = &self.treatment {
            return Some(&score.position);
        }
        if let Coding::Position(position) = &self.only_factor()?.coding { Some(position) } else { None }
    }

    /// Whether its features are indicators, of which a row has at most one.
    pub fn is_indicators(&self) -> bool {
        match &self.treatment {
            Treatment::Number(_) | Treatment::Text(_) | Treatment::TextScore(_) => false,
            Treatment::Category(_) => true,
            Treatment::Product(product) => {
                product.factors.iter().all(|factor| matches!(factor.coding, Coding::Category(_)))
            }
        }
    }

    pub fn position_mut(&mut self) -> Option<&mut Position> {
        let factors = match &mut self.treatment {
            Treatment::Product(Product { factors }) => factors,
            Treatment::TextScore(score) => return Some(&mut score.position),
            _ => return None,
        };
        if let [Factor { coding: Coding::Position(position), .. }] = &mut factors[..] { Some(position) } else { None }
    }

    /// Its sparse features, in sets of which a row has at most one.
    pub fn indicator_sets(&self) -> Vec<Vec<usize>> {
        match (&self.treatment, self.basis().shape().widths.1) {
            (_, 0) | (Treatment::Text(_), _) => Vec::new(),
            (Treatment::Product(product), _) => {
                let cells = product.offsets(true);
                product.offsets(false).iter().map(|offset| cells.iter().map(|cell| offset + cell).collect()).collect()
            }
            (_, width) => vec![(0..width).collect()],
        }
    }

    pub fn basis(&self) -> &dyn Basis {
        match &self.treatment {
            Treatment::Number(number) => number,
            Treatment::Category(category) if category.levels.is_empty() && category.reference.is_none() => {
                if category.by_meaning { &Hashed { by_meaning: true } } else { &Hashed { by_meaning: false } }
            }
            Treatment::Category(category) => category,
            Treatment::Product(product) => product,
            Treatment::Text(text) => text,
            Treatment::TextScore(score) => score,
        }
    }

    /// The text that the file keeps in a tensor, and not in the term's JSON.
    pub fn vocabulary(&mut self) -> Option<&mut Vec<String>> {
        match &mut self.treatment {
            Treatment::Number(_) | Treatment::Product(_) | Treatment::TextScore(_) => None,
            Treatment::Text(text) => Some(&mut text.phrases),
            Treatment::Category(category) => Some(&mut category.levels),
        }
    }
}
