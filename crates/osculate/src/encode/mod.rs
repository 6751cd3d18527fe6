//! From the user's columns to rows of numbers: a survey of the data decides an encoding, which a model keeps.

mod choose_response;
mod encoding;
mod features;
mod order;
mod recipe;
mod rows;
mod spread;
mod survey;
mod survey_formula;
mod target;
mod terms;
mod trials;

use std::sync::Arc;

use choose_response::choose_response;
pub(crate) use encoding::Encoding;
pub(crate) use features::Unseen;
use osculate_engine::loss::Family;
use osculate_engine::named_choices;
pub(crate) use recipe::Outline;
pub(crate) use rows::RowEncoder;
use serde::{Deserialize, Serialize};
pub(crate) use survey::{Plan, Smooths, Survey, TargetNames};
pub(crate) use target::{NamedTarget, Response, Sides};
pub(crate) use terms::{Case, Entry, Lowered, Position, Term, round_within};
pub use terms::{Condition, ConditionKind};
use terms::{choose_from_formula, choose_terms};

use crate::{Error, Result};

/// The most classes of a softmax.
pub const MAX_CLASSES: usize = 100_000;

named_choices! {
    /// What a model reads a column as.
    ColumnRole, "role" {
        /// A numeric feature.
        #[default]
        Number = "number",
        /// A date, as days since 1970.
        Date = "date",
        /// A categorical feature.
        Category = "category",
        /// An amount added to the score.
        Offset = "offset",
        /// What the predicted rate is multiplied by.
        Exposure = "exposure",
        /// Weights, which only metrics use.
        Weight = "weight",
        /// The target, which only metrics use.
        Target = "target",
    }
}

/// What a model keeps in order to turn a data set into rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Encoder {
    pub encoding: Arc<Encoding>,
    pub response: Response,
}

impl Encoder {
    /// With the loss as a fit has settled it.
    pub fn with_family(&self, family: Family) -> Self {
        Self { encoding: self.encoding.clone(), response: Response { family, ..self.response.clone() } }
    }

    /// Decides the encoding. With `references`, each categorical column gives up a level, as it must with no penalty.
    ///
    /// Also returns the number of rows of each class.
    pub fn choose(
        survey: &Survey,
        plan: &Plan,
        references: bool,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Vec<usize>)> {
        if survey.rows == 0 {
            return Err(Error::data("there are no rows to fit"));
        }
        if survey.weight == 0.0 {
            return Err(Error::data("every sample weight is zero"));
        }
        if !(survey.weight > 0.0 && survey.weight.is_finite()) {
            return Err(Error::data("the weights are too large to add up"));
        }
        let (mut response, class_rows) = choose_response(survey, plan, notes)?;
        let encoding;
        (encoding, response.sides.derived_offsets) = match plan.has_formula() {
            true => choose_from_formula(survey, plan, references, notes)?,
            false => (choose_terms(survey, &plan.options, references, notes)?, Vec::new()),
        };
        if response.family.outputs() > 1 && !response.sides.derived_offsets.is_empty() {
            return Err(target::softmax_offset());
        }
        Ok((Self { encoding: encoding.into(), response }, class_rows))
    }
}
