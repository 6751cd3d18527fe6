//! From the user's columns to rows of numbers: a survey of the data decides an encoding, which a model keeps.

mod features;
mod inputs;
mod survey;
mod target;

use serde::{Deserialize, Serialize};

pub(crate) use features::Unseen;
pub(crate) use inputs::{Encoding, Input, Treatment};
pub(crate) use survey::{Plan, Survey};
pub(crate) use target::{Response, Sides};

use crate::design::Rows;
use crate::{Dataset, Result};

/// The most classes of a softmax.
pub const MAX_CLASSES: usize = 100_000;

/// All that turns a data set into rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Encoder {
    pub encoding: Encoding,
    pub response: Response,
}

impl Encoder {
    /// `checked` asks for a matrix to be searched for NaN and infinity, as columns always are.
    pub fn rows<'a>(&self, data: &'a Dataset<'_>, first: u64, checked: bool) -> Result<Rows<'a>> {
        let features = self.encoding.features(&data.table, checked, &mut Unseen::default())?;
        let (targets, weights, offsets) = self.response.encode(data)?;
        Ok(Rows { features, targets, weights, offsets, first })
    }
}
