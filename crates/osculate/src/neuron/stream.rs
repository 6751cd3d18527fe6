//! The paper's step on batches that arrive one at a time.

use osculate_engine::design::Layout;
use osculate_engine::loss::{Family, Surrogate};
use osculate_engine::penalty::Penalty;

use super::sgd::{Stepper, second_moments};
use super::{Clip, NeuronSettings};
use crate::capabilities::Feature;
use crate::clip::neuron::{UNCLIPPED, typical_large};
use crate::encode::RowEncoder;
use crate::model::Predictor;
use crate::{Data, Dataset, Error, Model, ModelKind, Result, Solver, pipeline};

/// Where a stream's state is kept: the batches seen, and the mean of their safe steps' reciprocals.
const STREAM: &str = "stream";

impl NeuronSettings {
    /// Learns from a stream: one SGD step on `batch`, or one for each `batch_size` rows of it, from `previous` or
    /// from zero. The first batch fixes the columns and the clipping level. Nothing is refined.
    pub fn partial_fit(&self, previous: Option<&Model>, batch: &Dataset<'_>) -> Result<Model> {
        let work = self.options.work(None)?;
        let streaming = pipeline::completed(&Self { solver: Solver::Sgd, ..self.clone() })?;
        streaming.check_numbers()?;
        pipeline::uses(&streaming, batch.into())?.with(Feature::Stream).check()?;
        let Some(alpha) = self.alpha.resolve(batch.table.rows() as f64)? else {
            return Err(Error::setting("alpha", "must be a number for partial_fit"));
        };
        let mut encoder = match previous.filter(|model| model.kind() == ModelKind::Neuron) {
            Some(model) => model.encoder().clone(),
            None => streaming.prepare(&work, Data::Dataset(batch), false)?.encoder,
        };
        // The first batch says little of what later ones may hold.
        if !encoder.encoding.limits.is_empty() {
            std::sync::Arc::make_mut(&mut encoder.encoding).limits.clear();
        }
        let rows = RowEncoder::from(encoder.clone()).rows(&work, batch, 0, true)?;
        let clip = match (self.clip, encoder.response.family) {
            (Clip::Value(level), _) => level,
            (Clip::Off, _) => UNCLIPPED,
            (_, Family::Surrogate(Surrogate { clip, .. })) if clip < UNCLIPPED => clip,
            _ => Some(10.0 * typical_large(&rows, |row| rows.targets[row]))
                .filter(|&level| level > 0.0 && rows.len() >= 30)
                .unwrap_or(UNCLIPPED),
        };
        encoder.response.family = Family::Surrogate(Surrogate { activation: self.activation, clip });
        let layout = Layout { features: rows.features.width(), outputs: 1, intercept: streaming.options.fit_intercept };
        let batch_size = self.batch_size.unwrap_or(usize::MAX).min(rows.len()).max(1);
        let (seen, mean): (f64, f64) =
            previous.and_then(|model| serde_json::from_str(model.attribute(STREAM)?).ok()).unwrap_or_default();
        let (largest, trace) = if self.learning_rate.is_some() { (0.0, 0.0) } else { second_moments(&rows, layout) };
        let now = largest + alpha + 2.0 * trace / batch_size as f64;
        let mean = mean + (now - mean) / (seen + 1.0);
        let penalty = Penalty::new(layout, alpha, 0.0);
        let rate = self.learning_rate.unwrap_or(mean.max(0.6 * now).recip());
        let stepper = Stepper { family: encoder.response.family, penalty: &penalty, radius: self.radius, rate };
        let start = previous
            .filter(|model| model.kind() == ModelKind::Neuron)
            .map(|model| model.raw_coefficients()[..layout.len()].to_vec());
        let mut coefficients = start.unwrap_or_else(|| vec![0.0; layout.len()]);
        for first in (0..rows.len()).step_by(batch_size) {
            stepper.step(&work, rows.slice(first..rows.len().min(first + batch_size)), &mut coefficients)?;
        }
        let mut model = Model::new(ModelKind::Neuron, encoder, Predictor::Linear, coefficients, &streaming)?;
        model.set_attribute(STREAM, format!("[{},{mean:e}]", seen + 1.0));
        Ok(model)
    }
}
