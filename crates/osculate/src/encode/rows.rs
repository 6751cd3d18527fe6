//! All that turns a batch of a data set into rows. A cluster's workers are each sent a copy.

use std::sync::Arc;

use osculate_engine::design::{Embedding, RowKeys, Rows, Surfaces};
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use super::batch::Unseen;
use super::{CrossFit, Encoder, Encoding};
use crate::data::KeyCodes;
use crate::{Dataset, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RowEncoder {
    pub encoder: Encoder,
    /// What turns the encoding's features into the points that a learned kernel sees.
    pub embedding: Option<Arc<Embedding>>,
    pub keys: Arc<KeyCodes>,
    /// What scores the texts of training rows.
    pub cross_fit: Option<Arc<CrossFit>>,
    /// An additive model whose scores are added to the offsets.
    pub pilot: Option<Arc<Surfaces>>,
}

impl From<Encoder> for RowEncoder {
    fn from(encoder: Encoder) -> Self {
        Self { encoder, embedding: None, keys: Arc::default(), cross_fit: None, pilot: None }
    }
}

impl RowEncoder {
    /// `checked` asks for a matrix to be searched for NaN and infinity, as columns always are.
    pub fn rows<'a>(&self, work: &Work<'_>, data: &'a Dataset<'_>, first: u64, checked: bool) -> Result<Rows<'a>> {
        let features = |encoding: &Encoding, scores| {
            encoding.features_on(work, &data.table, checked, scores, &mut Unseen::default())
        };
        let mut rows = Rows { first, ..self.encoder.response.encode(data)? };
        rows.keys = RowKeys { strata: rows.keys.strata, ..self.keys.of(&data.keys)? };
        let mut text_scores = None;
        if let Some(cross_fit) = &self.cross_fit {
            rows.features = features(&cross_fit.encoding, None)?;
            text_scores = Some(cross_fit.scores(&rows));
        }
        rows.features = features(&self.encoder.encoding, text_scores)?;
        if let Some(pilot) = &self.pilot {
            rows.offsets = pilot.added_to_offsets(&rows, self.encoder.response.family.outputs()).into();
        }
        Ok(match &self.embedding {
            Some(embedding) => embedding.apply(rows),
            None => rows,
        })
    }

    /// The memory that `rows` takes at its peak, beside the keys. Numbers are only searched for those that fit single
    /// precision if the result would otherwise be above `free`.
    pub fn bytes(&self, data: &Dataset<'_>, free: f64) -> f64 {
        let response = &self.encoder.response;
        let is_exposed = response.sides.exposure.is_some();
        let computed = [
            response.family.classifies(),
            !response.class_weights.is_empty(),
            is_exposed,
            !response.sides.derived_offsets.is_empty(),
            response.survival.is_some(),
            response.sides.outcome.variables().next().is_some(),
        ];
        let rates = if is_exposed { data.target_names().len() } else { 0 };
        let numbers = computed.iter().filter(|&&is_computed| is_computed).count() + rates;
        let sides = (8 * numbers * data.table.rows()) as f64 + self.embedded_bytes(data.table.rows());
        let phrases = self.cross_fit.as_ref().map_or(0.0, |cross_fit| cross_fit.encoding.bytes(&data.table, free));
        sides + phrases + self.encoder.encoding.bytes(&data.table, free - sides)
    }

    /// The memory that the points or the pilot's scores of so many rows take.
    pub fn embedded_bytes(&self, rows: usize) -> f64 {
        let offsets = self.pilot.as_ref().map_or(0, |_| self.encoder.response.family.outputs());
        (8 * rows * self.embedding.as_ref().map_or(offsets, |embedding| embedding.stride())) as f64
    }

    /// The memory that the phrases of so many rows take.
    pub fn text_bytes(&self, rows: usize) -> f64 {
        let texts = self.encoder.encoding.inputs.iter().filter(|term| term.text().is_some());
        texts.map(|term| (rows * term.basis().shape().row_bytes) as f64).sum()
    }

    /// The dense and the sparse features of its rows.
    pub fn widths(&self) -> (usize, usize) {
        self.embedding.as_ref().map_or_else(|| self.encoder.encoding.widths(), |embedding| (embedding.dimensions, 0))
    }
}
