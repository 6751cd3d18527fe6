//! Intervals for a mean and for a new observation.

use osculate_engine::loss::{Family, Noise};
use osculate_engine::named_choices;
use osculate_numerics::work::Work;

use super::extrapolation::Nodes;
use super::intervals::spread;
use super::{Intervals, Model, Predictor, Scatter};
use crate::capabilities::Feature;
use crate::distributions::{count_quantile, critical_value, gamma_quantile};
use crate::encode::Unseen;
use crate::{Error, Predictions, Result, Table};

named_choices! {
    /// What an interval is to cover.
    IntervalKind, "kind" {
        /// The true value of what the model predicts: a mean, a quantile, or the chance of the last of two or of
        /// ordered classes.
        #[default]
        Mean = "mean",
        /// A new observation.
        Prediction = "prediction",
    }
}

/// A logarithm of this variance is not known at all, as that of a level with no events.
const UNKNOWN: f64 = 25.0;

/// What is known of one row.
#[derive(Clone, Copy)]
struct Row {
    /// As it is predicted, and with any shrinkage taken back.
    score: f64,
    centre: f64,
    variance: f64,
    exposure: f64,
    /// What the noise model makes of it.
    scale: f64,
}

/// One level, for the rows of one model.
struct Level {
    family: Family,
    fits_rates: bool,
    /// How many standard errors it reaches, and the chances below its ends.
    critical: f64,
    tails: [f64; 2],
}

impl Level {
    /// It holds the prediction too.
    fn of_mean(&self, row: Row) -> [f64; 2] {
        let reach = self.critical * row.variance.sqrt();
        let mean = |score: f64| match self.family.ordering() {
            Some((thresholds, link)) => {
                thresholds.log_probability(link, thresholds.as_slice().len(), score.clamp(-1e300, 1e300)).exp()
            }
            None => row.exposure * self.family.mean(score),
        };
        [(row.centre - reach).min(row.score), (row.centre + reach).max(row.score)].map(mean)
    }

    /// By the distribution that the loss stands for.
    fn of_noise(&self, row: Row, noise: Noise, scatter: Scatter) -> [f64; 2] {
        let is_unknown = self.family.has_log_link() && row.variance > UNKNOWN;
        let row = if is_unknown { Row { centre: row.score, variance: 1.0, ..row } } else { row };
        let mean = row.exposure * self.family.mean(row.centre);
        let with_doubt = |relative: f64| relative + row.variance * (1.0 + relative);
        match noise {
            Noise::Gamma => {
                self.tails.map(|share| mean * gamma_quantile(share, with_doubt(scatter.dispersion / row.exposure)))
            }
            Noise::Count { extra } => {
                let factor = scatter.dispersion + scatter.rise * mean;
                let extra = factor * extra + (factor - 1.0) / mean.max(f64::MIN_POSITIVE);
                self.tails.map(|share| count_quantile(share, mean, with_doubt(extra)))
            }
            Noise::Gaussian | Noise::Unknown => {
                let of_mean = row.variance * if self.family.has_log_link() { mean * mean } else { 1.0 };
                [-self.critical, self.critical].map(|t| mean + t * (of_mean + row.exposure * scatter.dispersion).sqrt())
            }
        }
    }

    /// From a range of residuals. The doubt about the mean widens it about its middle, as variances add.
    fn of_residuals(&self, row: Row, [low, high]: [f64; 2]) -> [f64; 2] {
        let mean = row.exposure * self.family.mean(row.centre);
        let unit = row.scale
            * match self.fits_rates {
                true => row.exposure * spread(self.family, row.centre, row.exposure),
                false => spread(self.family, row.centre + row.exposure.ln(), 1.0),
            };
        let reach = self.critical * row.variance.sqrt();
        let (mean_error, least) = if self.family.has_log_link() { (mean * reach, 0.0) } else { (reach, f64::MIN) };
        let middle = 0.5 * unit * (low + high);
        let half = (0.5 * unit * (high - low)).hypot(mean_error);
        [-half, half].map(|by| (mean + middle + by).max(least))
    }
}

impl Model {
    /// The kinds of interval that it can give. Only an additive model has any without `intervals` at its fit.
    pub fn interval_kinds(&self) -> Vec<IntervalKind> {
        let Some(intervals) = &self.intervals else { return Vec::new() };
        let mean = (intervals.of_fit.is_some() || intervals.is_withheld()).then_some(IntervalKind::Mean);
        let prediction =
            Intervals::have_observations(self.encoder().response.family).then_some(IntervalKind::Prediction);
        mean.into_iter().chain(prediction).collect()
    }

    /// Why the intervals of a kind are NaN, if they are.
    pub fn why_no_intervals(&self, kind: IntervalKind) -> Option<&str> {
        self.intervals.as_ref()?.withheld.as_deref().filter(|_| kind == IntervalKind::Mean)
    }

    /// The lower and upper end, for each row of a table, of an interval that covers its `kind` with the chance `level`.
    pub fn predict_interval(&self, table: &Table<'_>, level: f64, kind: IntervalKind) -> Result<Vec<[f64; 2]>> {
        self.predict_interval_with(table, None, level, kind)
    }

    /// The same, with the offsets that a model fitted with them needs.
    pub fn predict_interval_with(
        &self,
        table: &Table<'_>,
        offsets: Option<&[f64]>,
        level: f64,
        kind: IntervalKind,
    ) -> Result<Vec<[f64; 2]>> {
        self.intervals_of(table, &self.predict_with(table, offsets, None)?, level, kind)
    }

    /// The same, for rows that have been predicted already.
    #[doc(hidden)]
    pub fn intervals_of(
        &self,
        table: &Table<'_>,
        predictions: &Predictions<'_>,
        level: f64,
        kind: IntervalKind,
    ) -> Result<Vec<[f64; 2]>> {
        let intervals = self.intervals_for(level, kind)?;
        if self.why_no_intervals(kind).is_some() {
            return Ok(vec![[f64::NAN; 2]; table.rows()]);
        }
        let response = &self.encoder().response;
        let family = response.family;
        let is_held_out = kind == IntervalKind::Prediction && intervals.residuals.are_held_out;
        let noise = family.with(|loss| loss.noise());
        let scatter = intervals.of_fit.filter(|_| !is_held_out && noise != Noise::Unknown).map(|of_fit| of_fit.1);
        let range = (kind == IntervalKind::Prediction && scatter.is_none())
            .then(|| intervals.residuals.range(level))
            .transpose()?;
        let level = Level {
            family,
            fits_rates: response.fits_rates(),
            critical: critical_value(level, intervals.of_fit.and_then(|of_fit| of_fit.0)),
            tails: [0.5 * (1.0 - level), 0.5 * (1.0 + level)],
        };
        let interval = |row: Row| match (range, scatter) {
            _ if row.exposure == 0.0 => [0.0; 2],
            (Some(range), _) => level.of_residuals(row, range),
            (None, Some(scatter)) if kind == IntervalKind::Prediction => level.of_noise(row, noise, scatter),
            _ => level.of_mean(row),
        };
        Ok(self.interval_rows(intervals, table, predictions.scores(), is_held_out)?.into_iter().map(interval).collect())
    }

    /// Residuals that were held out have the error of the fit in them, and so need no variances.
    fn interval_rows(
        &self,
        intervals: &Intervals,
        table: &Table<'_>,
        scores: &[f64],
        is_held_out: bool,
    ) -> Result<Vec<Row>> {
        let encoding = &self.encoder().encoding;
        let features = || encoding.features(table, false, &mut Unseen::default());
        let work = Work::new(self.threads, Some(u64::MAX), None);
        let mut scales = Vec::new();
        let mut variances = Vec::new();
        let mut shrinkages = Vec::new();
        if is_held_out {
            if let Some(noise) = &intervals.residuals.noise {
                scales = noise.scales(&features()?, scores)?;
            }
        } else if let Predictor::Additive { grid, additive } = &self.plan.predictor
            && let Some(uncertainty) = &additive.uncertainty
        {
            let features = features()?;
            variances = uncertainty.variances(grid, &features);
            Nodes { encoding, grid, values: &self.plan.coefficients, uncertainty }.widen(
                table,
                &features,
                &mut variances,
            )?;
        } else if let Some(covariance) = &intervals.covariance {
            variances = covariance.variances(&work, features()?)?;
            if !covariance.shrinkage.is_empty() {
                shrinkages = self.plan.sums(&work, table, &covariance.shrinkage)?;
            }
        }
        let exposures = self.encoder().response.sides.exposures(table)?.unwrap_or_default();
        let row = |(row, &score): (usize, &f64)| Row {
            score,
            centre: score + shrinkages.get(row).unwrap_or(&0.0),
            variance: variances.get(row).copied().unwrap_or(0.0),
            exposure: exposures.get(row).copied().unwrap_or(1.0),
            scale: scales.get(row).copied().unwrap_or(1.0),
        };
        Ok(scores.iter().enumerate().map(row).collect())
    }

    fn intervals_for(&self, level: f64, kind: IntervalKind) -> Result<&Intervals> {
        if !(0.0 < level && level < 1.0) {
            return Err(Error::setting("level", format!("must be above 0 and below 1, such as 0.95, not {level}")));
        }
        self.require(Feature::Intervals)?;
        let unfitted =
            "must be asked for at the fit: this model was fitted without it, or its coefficients were changed";
        let intervals = self.intervals.as_deref().ok_or_else(|| Error::setting("intervals", unfitted))?;
        self.require(match kind {
            IntervalKind::Mean => Feature::MeanIntervals,
            IntervalKind::Prediction => Feature::PredictionIntervals,
        })?;
        Ok(intervals)
    }
}
