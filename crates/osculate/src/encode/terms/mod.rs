//! The terms of a model. Each kind has a file here, and the rest of the crate knows it only as a [`Basis`].

mod cases;
mod category;
mod choose;
mod cross;
mod from_formula;
mod hashed;
mod lower;
mod meaning;
mod number;
mod polynomial;
mod position;
mod product;
mod spell;

pub(crate) use cases::{Case, round_within};
pub use cases::{Condition, ConditionKind};
use category::Category;
pub(super) use choose::choose_terms;
pub(super) use cross::categories;
pub(super) use from_formula::choose_from_formula;
use hashed::Hashed;
pub(crate) use lower::{Entry, Lowered};
pub(super) use meaning::training_key;
pub(super) use number::Number;
pub(super) use polynomial::Recurrence;
pub(crate) use position::Position;
use product::{Coding, Factor, Product};
use serde::{Deserialize, Serialize};

use super::ColumnRole;
use super::features::Batch;
use crate::formula::Variable;
use crate::{Column, Result};

/// The level of a missing cell, and what joins the levels of a cross. Neither is text that users have.
const MISSING_LEVEL: &str = "\u{1e}";
const JOINER: char = '\u{1f}';

/// Some columns, and how they become features.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Term {
    /// One column, the two of a cross, or all that a product reads.
    pub columns: Vec<String>,
    treatment: Treatment,
}

/// The kinds of term, as the model file spells them. It has a hashed one as a category with no levels.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a box would cost an allocation for each category")]
enum Treatment {
    Number(Number),
    Category(Category),
    Product(Product),
}

/// What each kind of term does. It is asked once for a batch of rows, and never for a cell.
pub(crate) trait Basis {
    fn shape(&self) -> Shape;
    /// The level that names each of its features, if any. A reference level is in its place too, marked `false`.
    fn labels(&self) -> Box<dyn Iterator<Item = (Option<String>, bool)> + '_>;
    /// Whether a fit could have given what a model file holds: this, on so many columns, with or without hashing.
    fn is_sound(&self, columns: usize, hashed: bool) -> bool;
    /// Adds its features to a batch. `names` are what training called the columns.
    fn encode<'a>(&self, names: &[String], columns: &[&'a Column<'_>], batch: &mut Batch<'a>) -> Result<()>;
}

pub(crate) struct Shape {
    pub role: ColumnRole,
    /// Its dense features, and the sparse ones that are its alone.
    pub widths: (usize, usize),
    /// The memory that encoding takes for each row, beside the dense features and the codes of a cross.
    pub row_bytes: usize,
    /// Whether its one feature is its column unchanged, so that a matrix need not be copied.
    pub is_identity: bool,
}

impl Term {
    pub fn name(&self) -> String {
        if let Treatment::Product(product) = &self.treatment { product.name() } else { self.columns.join(":") }
    }

    /// Whether only a formula could have given it.
    pub fn is_derived(&self) -> bool {
        matches!(self.treatment, Treatment::Product(_))
    }

    fn only_factor(&self) -> Option<&Factor> {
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

    /// Whether its features are the indicators of the levels of one variable.
    pub fn is_one_category(&self) -> bool {
        match &self.treatment {
            Treatment::Category(_) => self.columns.len() == 1,
            _ => self.only_factor().is_some_and(|factor| matches!(factor.coding, Coding::Category(_))),
        }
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
    pub fn strands(&self) -> Vec<Vec<usize>> {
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

fn display_level(level: &str) -> String {
    level.replace(MISSING_LEVEL, "missing").replace(JOINER, ":")
}
