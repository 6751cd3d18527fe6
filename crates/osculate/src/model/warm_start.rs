//! An earlier linear model as the start of a new fit, whose data may have other levels or words.

use std::collections::HashMap;

use osculate_engine::loss::Family;
use osculate_engine::objective::RowObjective;

use super::{Model, balance_intercepts};
use crate::encode::{Encoder, Encoding};

impl Model {
    /// The coefficients to start from, and how many of the new features this model lacks. `None` unless it has the same
    /// loss and classes, and some of the features.
    pub(crate) fn start_for(&self, encoder: &Encoder, objective: &RowObjective<'_>) -> Option<(Vec<f64>, usize)> {
        let own = self.encoder();
        let outputs = self.outputs();
        let has_same_target =
            (self.loss().name(), &own.response.classes) == (encoder.response.family.name(), &encoder.response.classes);
        if !(self.plan.is_linear() && has_same_target && outputs == objective.layout.outputs) {
            return None;
        }
        let sources = sources(&own.encoding, &encoder.encoding)?;
        let mut start = vec![0.0; sources.len() * outputs];
        for (start, source) in start.chunks_exact_mut(outputs).zip(&sources) {
            source.inspect(|source| start.copy_from_slice(&self.plan.coefficients[source * outputs..][..outputs]));
        }
        start.extend(self.intercepts());
        start.truncate(objective.layout.len());
        objective.profile.move_intercepts(&mut start, outputs, 1.0);
        let first_threshold = |family: &Family| family.thresholds().map(|thresholds| thresholds.as_slice()[0]);
        if let Some((new, old)) = first_threshold(&objective.family).zip(first_threshold(&own.response.family)) {
            start[objective.layout.features] += new - old;
        }
        // A softmax ignores what is common to its classes, and the solver never moves that.
        start.chunks_exact_mut(outputs).for_each(balance_intercepts);
        Some((start, sources.iter().filter(|source| source.is_none()).count()))
    }
}

/// For each new feature, the old one of its name. Those of a matrix and of hashing go by their numbers.
fn sources(old: &Encoding, new: &Encoding) -> Option<Vec<Option<usize>>> {
    if [old, new].iter().any(|encoding| encoding.is_bare_matrix() || encoding.hash_bits.is_some()) {
        let terms = |encoding: &Encoding| encoding.inputs.iter().map(|term| term.name()).collect::<Vec<_>>();
        return (old.widths() == new.widths() && terms(old) == terms(new))
            .then(|| (0..new.width()).map(Some).collect());
    }
    let known: HashMap<String, usize> = old.feature_names().into_iter().zip(0..).collect();
    let sources: Vec<Option<usize>> = new.feature_names().iter().map(|name| known.get(name).copied()).collect();
    sources.iter().any(Option::is_some).then_some(sources)
}
