//! From the user's columns to rows of numbers: a survey of the data decides an encoding, which a model keeps.

mod batch;
mod choose_response;
mod classes;
mod cross_fit;
mod encoder;
mod encoding;
mod features;
mod limits;
mod measure;
mod order;
mod outcome;
mod recipe;
mod role;
mod rows;
mod seen;
mod spread;
mod survey;
mod survey_formula;
mod survival;
mod target;
mod terms;
mod text;
mod trials;

pub(crate) use batch::Unseen;
pub use classes::MAX_CLASSES;
pub(crate) use cross_fit::CrossFit;
pub(crate) use encoder::Encoder;
pub(crate) use encoding::Encoding;
pub(crate) use limits::Far;
pub(crate) use recipe::{Picked, TermSpec, column_names};
pub use role::ColumnRole;
pub(crate) use rows::RowEncoder;
pub(crate) use seen::identify_rows;
pub(crate) use survey::{Plan, Smooths, Survey, TargetNames};
pub(crate) use survival::{Survival, TimeTally, Timeline};
pub(crate) use target::{AuxiliaryColumns, NamedTarget, Response};
pub(crate) use terms::{
    Case, Entry, Grouping, Lowered, Mixture, Position, RatingFactor, ScoredText, Term, Text, crossed, round_within,
};
pub use terms::{Condition, ConditionKind};
pub use text::Prose;
