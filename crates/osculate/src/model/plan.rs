//! The steps from a table to a prediction, as data.

use std::sync::{Arc, OnceLock};

use osculate_engine::design::{Grid, KernelMap};
use osculate_engine::loss::{Family, Link};

use super::Additive;
use crate::encode::Encoder;

/// All that prediction reads. Terms turn columns into features, and any kernel map turns those into its own. The
/// coefficients and any offset give scores, and the link and any exposure give the prediction.
#[derive(Clone, Debug)]
pub(crate) struct PredictionPlan {
    pub encoder: Arc<Encoder>,
    pub kernel: Option<Arc<KernelMap>>,
    /// For an additive model, whose coefficients are the values at its nodes.
    pub grid: Option<Arc<Grid>>,
    pub additive: Option<Arc<Additive>>,
    /// The mean over the training rows of each term, for each output. Empty if they are not known.
    pub centres: Arc<[f64]>,
    /// Feature-major with dense features first, then the intercepts, which are always there.
    pub coefficients: Vec<f64>,
    /// The probability above which the second of two classes is predicted, if it is not a half.
    pub threshold: Option<f64>,
    /// Where each feature stands in the order that users see. Empty if that is its own number.
    pub places: OnceLock<Arc<[usize]>>,
}

impl PredictionPlan {
    pub fn new(encoder: Encoder, kernel: Option<KernelMap>, coefficients: Vec<f64>) -> Self {
        let (encoder, kernel) = (Arc::new(encoder), kernel.map(Arc::new));
        let (grid, additive, centres) = Default::default();
        Self { encoder, kernel, grid, additive, centres, coefficients, threshold: None, places: OnceLock::new() }
    }

    /// How many things have a coefficient for each output, beside the intercept.
    pub fn width(&self) -> usize {
        match (&self.kernel, &self.grid) {
            (Some(kernel), _) => kernel.len(),
            (None, Some(grid)) => grid.nodes() - 1,
            (None, None) => self.encoder.encoding.width(),
        }
    }

    /// Whether those are the encoding's own features.
    pub fn is_linear(&self) -> bool {
        self.kernel.is_none() && self.grid.is_none()
    }

    /// An ordinal fit holds its first threshold still and moves an intercept. Its model has only thresholds.
    pub fn fold_intercept_into_thresholds(&mut self) {
        if let (Some(thresholds), Some(intercept)) =
            (self.encoder.response.family.thresholds(), self.coefficients.last_mut())
        {
            let thresholds = thresholds.less(std::mem::take(intercept));
            Arc::make_mut(&mut self.encoder).response.family = Family::Ordinal { thresholds };
        }
    }

    /// The score above which the second of two classes is predicted.
    pub fn cut(&self) -> f64 {
        self.threshold.map_or(0.0, |share| (share / (1.0 - share)).ln())
    }

    pub fn outputs(&self) -> usize {
        self.encoder.response.outputs()
    }

    pub fn link(&self) -> Link {
        self.encoder.response.family.link()
    }
}
