//! What a model keeps in order to give intervals.

use osculate_engine::loss::{Family, Noise};
use osculate_engine::pass::Outcome;

use super::file::{Reader, Writer};
use super::{Covariance, NoiseModel, PredictionPlan};
use crate::encode::Response;
use crate::{Error, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct Intervals {
    /// That of a linear model. An additive one keeps its own.
    pub(super) covariance: Option<Covariance>,
    /// For a model that has errors: their degrees of freedom if those are finite, and how a new row scatters.
    pub(super) of_fit: Option<(Option<f64>, Scatter)>,
    /// Why the mean has no interval, if it should have had one.
    pub(super) withheld: Option<String>,
    pub(super) residuals: Residuals,
}

/// A new row's variance is that of the loss, times `dispersion` + `rise` x its mean.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scatter {
    pub dispersion: f64,
    pub rise: f64,
}

/// If there are any, they say how new observations scatter.
#[derive(Clone, Debug, Default)]
pub(crate) struct Residuals {
    /// Sorted. Each is over the `spread` of its row, and over any scale that the noise model gives it.
    values: Vec<f64>,
    /// Whether the fit never saw their rows, so that they hold its own error too.
    pub(super) are_held_out: bool,
    pub(super) noise: Option<Box<NoiseModel>>,
}

/// In proportion to the standard deviation of a target, or of a rate that has this exposure.
pub(super) fn spread(family: Family, score: f64, exposure: f64) -> f64 {
    let information = family.with(|loss| loss.expected_curvature(score)).filter(|_| family.has_log_link());
    information.map_or(1.0, |information| score.exp() / (exposure * information).sqrt())
}

impl Residuals {
    fn new(mut values: Vec<f64>) -> Self {
        values.retain(|value| value.is_finite());
        values.sort_by(f64::total_cmp);
        Self { values, ..Self::default() }
    }

    pub fn held_out(values: Vec<f64>, noise: Option<NoiseModel>) -> Self {
        Self { are_held_out: true, noise: noise.map(Box::new), ..Self::new(values) }
    }

    /// Those that leave out no more than their share of new ones on each side.
    pub(super) fn range(&self, level: f64) -> Result<[f64; 2]> {
        let count = self.values.len();
        // The small term keeps a share that is whole from being rounded down.
        match (0.5 * (1.0 - level) * (count + 1) as f64 + 1e-9) as usize {
            0 => {
                let needed = (2.0 / (1.0 - level) - 1.0 - 1e-9).ceil();
                Err(Error::setting("level", format!("{level} needs {needed} residuals, and the model kept {count}")))
            }
            rank => Ok([self.values[rank - 1], self.values[count - rank]]),
        }
    }
}

impl Intervals {
    /// Whether a new observation of this loss is a number that scatters about its prediction in a way that can be told.
    pub fn have_observations(family: Family) -> bool {
        !family.classifies() && family.probability_link().is_none() && !family.has_risk_sets()
    }

    /// Whether only residuals can tell how the new observations of a model with a covariance scatter.
    pub fn need_residuals(family: Family) -> bool {
        Self::have_observations(family) && family.with(|loss| loss.noise()) == Noise::Unknown
    }

    /// That of a row, over its `spread`.
    pub fn residual(response: &Response, row: &Outcome) -> f64 {
        let exposure = response.exposure_weight().map_or(1.0, |unit| row.weight / unit);
        (row.target - response.family.mean(row.score)) / spread(response.family, row.score, exposure)
    }

    /// For a model that has errors, with the residuals of its own rows if it needs any.
    pub fn of_fit(df: Option<f64>, scatter: Scatter, residuals: Vec<f64>) -> Self {
        Self { of_fit: Some((df, scatter)), residuals: Residuals::new(residuals), ..Self::default() }
    }

    /// For a model that has no errors.
    pub fn of_held_out(residuals: Residuals) -> Result<Self> {
        if residuals.values.is_empty() {
            return Err(Error::setting("intervals", "needs rows to hold out, and there are too few"));
        }
        Ok(Self { residuals, ..Self::default() })
    }

    /// For a model that would have had errors, but for some reason.
    pub fn withheld(reason: String) -> Self {
        Self { withheld: Some(reason), ..Self::default() }
    }

    pub fn is_withheld(&self) -> bool {
        self.withheld.is_some()
    }

    /// Or else the reason why there is none.
    pub fn set_covariance(&mut self, covariance: Result<Covariance, String>) {
        match covariance {
            Ok(covariance) => self.covariance = Some(covariance),
            Err(reason) => self.withhold(reason),
        }
    }

    pub fn withhold(&mut self, reason: String) {
        self.withheld = Some(reason);
    }

    pub fn with_residuals(self, residuals: Residuals) -> Self {
        Self { residuals, ..self }
    }

    pub(super) fn write(&self, file: &mut Writer) -> Result<()> {
        file.numbers("intervals.residuals", self.residuals.values.iter().copied(), None);
        if let Some((df, scatter)) = self.of_fit {
            file.json("intervals.noise", &(df, scatter.dispersion));
            file.json("intervals.rise", &scatter.rise);
        }
        file.json("intervals.held_out", &self.residuals.are_held_out);
        self.withheld.iter().for_each(|reason| file.json("intervals.withheld", reason));
        self.covariance.iter().for_each(|covariance| covariance.write(file));
        self.residuals.noise.iter().try_for_each(|noise| noise.write(file))
    }

    pub(super) fn read(file: &Reader<'_>, plan: &PredictionPlan) -> Result<Option<Self>> {
        if !file.has("intervals.residuals") || plan.outputs() > 1 {
            return Ok(None);
        }
        let width = plan.encoder.encoding.width();
        let rise = file.optional("intervals.rise")?.unwrap_or(0.0);
        let of_fit = file.optional("intervals.noise")?.map(|(df, dispersion)| (df, Scatter { dispersion, rise }));
        let residuals = Residuals {
            values: file.floats("intervals.residuals")?,
            are_held_out: file.optional("intervals.held_out")?.unwrap_or(of_fit.is_none()),
            noise: NoiseModel::read(file, width)?.map(Box::new),
        };
        let withheld = file.optional("intervals.withheld")?;
        Ok(Some(Self { covariance: Covariance::read(file, width)?, of_fit, withheld, residuals }))
    }
}
