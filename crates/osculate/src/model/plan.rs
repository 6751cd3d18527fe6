//! The steps from a table to a prediction, as data.

use std::sync::{Arc, OnceLock};

use osculate_engine::design::{Design, Embedding, Grid, KernelMap};
use osculate_engine::loss::Family;

use super::additive::Additive;
use super::unseen::Widening;
use crate::encode::Encoder;

/// All that prediction reads. Terms turn columns into features, and the predictor turns those into its own. The
/// coefficients and any offset give scores, and the link and any exposure give the prediction.
#[derive(Clone, Debug)]
pub(crate) struct PredictionPlan {
    pub encoder: Encoder,
    pub predictor: Predictor,
    /// The mean over the training rows of each term, for each output. Empty if they are not known.
    pub centres: Arc<[f64]>,
    /// Feature-major with dense features first, then the intercepts, which are always there.
    pub coefficients: Vec<f64>,
    /// The probability above which the second of two classes is predicted, if it is not a half.
    pub threshold: Option<f64>,
    /// Where each feature stands in the order that users see. Empty if that is its own number.
    pub places: OnceLock<Arc<[usize]>>,
    pub widening: OnceLock<Option<Arc<Widening>>>,
}

/// What the coefficients multiply.
#[derive(Clone, Debug)]
pub(crate) enum Predictor {
    /// The encoding's own features.
    Linear,
    /// A row's weights on the nodes of a grid.
    Additive { grid: Arc<Grid>, additive: Arc<Additive> },
    /// The kernel's values at the centres.
    Kernel(Arc<KernelMap>),
    /// The same for a row's point in an embedding. It has a share of the importance for each input of the encoding, and
    /// the `Embedding::means` of the training rows.
    LearnedKernel { embedding: Arc<Embedding>, map: Arc<KernelMap>, importances: Arc<[f64]>, means: Arc<[f64]> },
}

impl Predictor {
    pub fn design(&self) -> Design {
        match self {
            Self::Linear => Design::Columns,
            Self::Additive { grid, .. } => Design::Grid(grid.clone()),
            Self::Kernel(map) | Self::LearnedKernel { map, .. } => Design::Kernel(map.clone()),
        }
    }

    pub fn kernel(&self) -> Option<&KernelMap> {
        match self {
            Self::Linear | Self::Additive { .. } => None,
            Self::Kernel(map) | Self::LearnedKernel { map, .. } => Some(map),
        }
    }
}

impl PredictionPlan {
    pub fn new(encoder: Encoder, predictor: Predictor, coefficients: Vec<f64>) -> Self {
        Self {
            encoder,
            predictor,
            centres: Arc::default(),
            coefficients,
            threshold: None,
            places: OnceLock::new(),
            widening: OnceLock::new(),
        }
    }

    /// How many things have a coefficient for each output, beside the intercept.
    pub fn width(&self) -> usize {
        match &self.predictor {
            Predictor::Linear => self.encoder.encoding.width(),
            Predictor::Additive { grid, .. } => grid.nodes() - 1,
            Predictor::Kernel(map) | Predictor::LearnedKernel { map, .. } => map.len(),
        }
    }

    pub fn is_linear(&self) -> bool {
        matches!(self.predictor, Predictor::Linear)
    }

    /// An ordinal fit holds its first threshold still and moves an intercept. Its model has only thresholds.
    pub fn fold_intercept_into_thresholds(&mut self) {
        let family = &mut self.encoder.response.family;
        if let (Some(thresholds), Some(intercept)) = (family.thresholds(), self.coefficients.last_mut()) {
            *family = family.with_thresholds(thresholds.less(std::mem::take(intercept)));
        }
    }

    /// The score above which the second of two classes is predicted.
    pub fn cut(&self) -> f64 {
        self.family().link().map_or(0.0, |link| link.function().score(self.threshold.unwrap_or(0.5)))
    }

    pub fn outputs(&self) -> usize {
        self.encoder.response.outputs()
    }

    pub fn family(&self) -> &Family {
        &self.encoder.response.family
    }
}
