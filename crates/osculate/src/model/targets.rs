//! A model of several targets, which has an output for each.

use super::plan::{PredictionPlan, Predictor};
use crate::encode::NamedTarget;
use crate::{Alpha, Error, Model, Result};

impl Model {
    /// The names of its targets if it has several, else none.
    pub fn target_names(&self) -> Vec<&str> {
        self.encoder().response.targets.iter().map(|target| target.name.as_str()).collect()
    }

    /// The model of only the target at `index` of [`Model::target_names`], if there is one. Metrics and summaries
    /// are of one target.
    pub fn for_target(&self, index: usize) -> Option<Self> {
        let NamedTarget { name, family, alpha } = self.encoder().response.targets.get(index)?.clone();
        let mut encoder = self.encoder().with_family(family);
        encoder.response.name = Some(name);
        encoder.response.targets.clear();
        let mut predictor = self.plan.predictor.clone();
        if let Predictor::Additive { additive, .. } = &mut predictor {
            *additive = additive.for_target(index).into();
        }
        let own = |values: &[f64]| values.iter().skip(index).step_by(self.outputs()).copied().collect::<Vec<_>>();
        let mut plan = PredictionPlan::new(encoder, predictor, own(&self.plan.coefficients));
        plan.centres = own(&self.plan.centres).into();
        let mut header = self.header.clone();
        if let Some(setting) = header.settings.get_mut("alpha") {
            *setting = serde_json::json!(Alpha::Value(alpha));
        }
        Some(Self::bare(plan, header, self.threads))
    }

    /// The alpha of each of several targets.
    pub fn target_alphas(&self) -> Vec<f64> {
        self.encoder().response.targets.iter().map(|target| target.alpha).collect()
    }

    /// Makes a model of one target into that of several, given the coefficients of each as this one has its own.
    pub(crate) fn of_targets(mut self, coefficients: &[Vec<f64>], targets: Vec<NamedTarget>) -> Result<Self> {
        self.plan.coefficients = side_by_side(coefficients, self.plan.width() + 1);
        if !self.plan.coefficients.iter().all(|coefficient| coefficient.is_finite()) {
            return Err(Error::data("the coefficients overflow double precision: rescale the columns or the targets"));
        }
        self.plan.encoder.response.name = None;
        self.plan.encoder.response.targets = targets;
        Ok(self)
    }
}

/// The first entry of each list, then the second of each, and so on up to `length`. Short lists are padded with zeros.
pub(super) fn side_by_side(lists: &[Vec<f64>], length: usize) -> Vec<f64> {
    (0..length).flat_map(|at| lists.iter().map(move |list| list.get(at).copied().unwrap_or(0.0))).collect()
}
