//! From the user's columns to rows of numbers: a survey of the data decides an encoding, which a model keeps.

mod choose_response;
mod encoding;
mod features;
mod order;
mod recipe;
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
use osculate_engine::design::{Embedding, Rows};
use osculate_engine::named_choices;
use osculate_numerics::work::Work;
pub(crate) use recipe::Outline;
use serde::{Deserialize, Serialize};
pub(crate) use survey::{Plan, Survey};
pub(crate) use target::{NamedTarget, Response, Sides};
pub(crate) use terms::{Case, Entry, Lowered, Position, Term, round_within};
pub use terms::{Condition, ConditionKind};
use terms::{choose_from_formula, choose_terms};

use crate::{Dataset, Error, Result};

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

/// All that turns a data set into rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Encoder {
    pub encoding: Encoding,
    pub response: Response,
    /// What turns the encoding's features into the points that a learned kernel sees.
    pub embedding: Option<Arc<Embedding>>,
}

impl Encoder {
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
        Ok((Self { encoding, response, embedding: None }, class_rows))
    }

    /// The memory that `rows` takes at its peak. Numbers are only searched for those that fit single precision if the
    /// result would otherwise be above `free`.
    pub fn bytes(&self, data: &Dataset<'_>, free: f64) -> f64 {
        let (response, rows) = (&self.response, data.table.rows() as f64);
        let (is_exposed, is_offset) = (response.sides.exposure.is_some(), !response.sides.derived_offsets.is_empty());
        let computed = [response.family.classifies(), !response.class_weights.is_empty(), is_exposed, is_offset];
        let sides = 8.0 * rows * computed.iter().filter(|&&is_computed| is_computed).count() as f64;
        let sides = sides + 8.0 * rows * self.embedding.as_ref().map_or(0, |embedding| embedding.stride()) as f64;
        sides + self.encoding.bytes(&data.table, free - sides)
    }

    /// `checked` asks for a matrix to be searched for NaN and infinity, as columns always are.
    pub fn rows<'a>(&self, work: &Work<'_>, data: &'a Dataset<'_>, first: u64, checked: bool) -> Result<Rows<'a>> {
        let features = self.encoding.features_on(work, &data.table, checked, &mut Unseen::default())?;
        let (targets, weights, offsets) = self.response.encode(data)?;
        Ok(self.embedded(Rows { features, targets, weights, offsets, first }))
    }

    pub fn embedded<'a>(&self, rows: Rows<'a>) -> Rows<'a> {
        match &self.embedding {
            Some(embedding) => embedding.apply(rows),
            None => rows,
        }
    }

    /// The dense and the sparse features of its rows.
    pub fn widths(&self) -> (usize, usize) {
        self.embedding.as_ref().map_or_else(|| self.encoding.widths(), |embedding| (embedding.dimensions, 0))
    }

    pub fn width(&self) -> usize {
        self.widths().0 + self.widths().1
    }
}
