//! The terms of a model. Each kind has a file here, and the rest of the crate knows it only as a [`Basis`].

mod basis;
mod cases;
mod category;
mod choose;
mod cross;
mod from_formula;
mod hashed;
mod level;
mod lower;
mod meaning;
mod number;
mod polynomial;
mod position;
mod product;
mod spare;
mod spell;
mod term;
mod unseen;

pub(crate) use basis::{Basis, TermLayout};
pub(crate) use cases::{Case, round_within};
pub use cases::{Condition, ConditionKind};
use category::Category;
pub(super) use choose::choose_terms;
pub(super) use cross::categories;
pub(super) use from_formula::choose_from_formula;
use hashed::Hashed;
pub(super) use level::MISSING_LEVEL;
use level::{JOINER, display_level};
pub(crate) use lower::{Entry, Lowered};
pub(super) use meaning::training_key;
pub(super) use number::Number;
pub(super) use polynomial::Recurrence;
pub(crate) use position::Position;
use product::{Coding, Factor, Product};
pub(crate) use term::Term;
use term::Treatment;
pub(crate) use unseen::{Mixture, crossed};

use super::ColumnRole;
use super::batch::Batch;
