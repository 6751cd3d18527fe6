//! A term of any kind.

use serde::{Deserialize, Serialize};

use super::{Basis, Category, Coding, Factor, Hashed, Number, Position, Product};
use crate::formula::Variable;

/// Some columns, and how they become features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Term {
    /// One column, the two of a cross, or all that a product reads.
    pub columns: Vec<String>,
    pub(super) treatment: Treatment,
}

/// The kinds of term, as the model file spells them. It has a hashed one as a category with no levels.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a box would cost an allocation for each category")]
pub(super) enum Treatment {
    Number(Number),
    Category(Category),
    Product(Product),
}

impl Term {
    pub fn name(&self) -> String {
        if let Treatment::Product(product) = &self.treatment { product.name() } else { self.columns.join(":") }
    }

    /// Whether only a formula could have given it.
    pub fn is_derived(&self) -> bool {
        matches!(self.treatment, Treatment::Product(_))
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
        if let Coding::Position(position) = &self.only_factor()?.coding { Some(position) } else { None }
    }

    /// Whether its features are indicators, of which a row has at most one.
    pub fn is_indicators(&self) -> bool {
        match &self.treatment {
            Treatment::Number(_) => false,
            Treatment::Category(_) => true,
            Treatment::Product(product) => {
                product.factors.iter().all(|factor| matches!(factor.coding, Coding::Category(_)))
            }
        }
    }

    pub fn position_mut(&mut self) -> Option<&mut Position> {
        let Treatment::Product(Product { factors }) = &mut self.treatment else { return None };
        if let [Factor { coding: Coding::Position(position), .. }] = &mut factors[..] { Some(position) } else { None }
    }

    /// Its sparse features, in sets of which a row has at most one.
    pub fn indicator_sets(&self) -> Vec<Vec<usize>> {
        match (&self.treatment, self.basis().shape().widths.1) {
            (_, 0) => Vec::new(),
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
        }
    }

    /// The text that the file keeps in a tensor, and not in the term's JSON.
    pub fn vocabulary(&mut self) -> Option<&mut Vec<String>> {
        match &mut self.treatment {
            Treatment::Number(_) | Treatment::Product(_) => None,
            Treatment::Category(category) => Some(&mut category.levels),
        }
    }
}
