//! Intervals for a mean and for a new observation, and what a model keeps in order to give them.

use osculate_engine::design::{Blocks, Rows, Source, View};
use osculate_engine::loss::{Family, Noise};
use osculate_engine::named_choices;
use osculate_engine::pass::{Joined, Outcome, Pass, places};
use osculate_numerics::linalg::Lower;
use osculate_numerics::simd::vector::dot;
use osculate_numerics::work::Work;
use serde::Serialize;

use super::file::{Reader, Writer, damaged};
use super::{Model, PredictionPlan, Predictor};
use crate::capabilities::Feature;
use crate::distributions::{count_quantile, critical_value, gamma_quantile};
use crate::encode::{Response, Unseen};
use crate::{Error, Predictions, Result, Summary, Table};

named_choices! {
    /// What an interval is to cover.
    IntervalKind, "kind" {
        /// The true value of what the model predicts: a mean, a quantile, or the chance of the positive class.
        #[default]
        Mean = "mean",
        /// A new observation.
        Prediction = "prediction",
    }
}

/// The covariance of the coefficients of a model of one score.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Covariance {
    /// The features that it covers, in order. The intercept follows them, and the others count as known.
    pub columns: Vec<u32>,
    /// What the first features are measured from, so that no digits cancel. It may be empty.
    pub center: Vec<f64>,
    pub matrix: Lower,
}

#[derive(Clone, Debug)]
pub(crate) struct Intervals {
    /// That of a linear model. An additive one keeps its own.
    covariance: Option<Covariance>,
    /// Unless the residuals are of rows that were held out: the degrees of freedom if they are finite, and the
    /// dispersion.
    scatter: Option<(Option<f64>, f64)>,
    /// Sorted, and each over the `spread` of its row. If there are any, they say how new observations scatter.
    residuals: Vec<f64>,
}

/// In proportion to the standard deviation of a target, or of a rate that has this weight.
fn spread(family: Family, score: f64, weight: f64) -> f64 {
    let information = family.with(|loss| loss.expected_curvature(score)).filter(|_| family.has_log_link());
    information.map_or(1.0, |information| score.exp() / (weight * information).sqrt())
}

/// Whether a new observation of this loss is a number that scatters about its prediction in a way that can be told.
fn has_observations(family: Family) -> bool {
    !family.classifies() && family.probability_link().is_none()
}

impl Intervals {
    /// Whether only residuals can tell how the new observations of a model with a covariance scatter.
    pub fn need_residuals(family: Family) -> bool {
        has_observations(family) && family.with(|loss| loss.noise()) == Noise::Unknown
    }

    /// The finite residuals of some rows, each over its `spread`.
    pub fn residuals<'r>(response: &Response, rows: &'r [Outcome]) -> impl Iterator<Item = f64> + use<'r> {
        let family = response.family;
        let is_rate = response.fits_rates();
        let residual = move |row: &Outcome| {
            (row.target - family.mean(row.score)) / spread(family, row.score, if is_rate { row.weight } else { 1.0 })
        };
        rows.iter().map(residual).filter(|residual| residual.is_finite())
    }

    /// With no `summary`, the residuals must be those of rows that were held out.
    pub fn new(covariance: Option<Covariance>, summary: Option<&Summary>, mut residuals: Vec<f64>) -> Self {
        residuals.sort_by(f64::total_cmp);
        let scatter = summary.map(|summary| (summary.df_of_tests(), summary.dispersion.unwrap_or(1.0)));
        Self { covariance, scatter, residuals }
    }

    pub(super) fn write(&self, file: &mut Writer) {
        file.numbers("intervals.residuals", self.residuals.iter().copied(), None);
        self.scatter.iter().for_each(|scatter| file.json("intervals.noise", scatter));
        if let Some(Covariance { columns, center, matrix }) = &self.covariance {
            file.numbers("intervals.columns", columns.iter().copied(), None);
            file.numbers("intervals.center", center.iter().copied(), None);
            file.numbers("intervals.covariance", (0..matrix.size).flat_map(|at| matrix.below(at)).copied(), None);
        }
    }

    pub(super) fn read(file: &Reader<'_>, plan: &PredictionPlan) -> Result<Option<Self>> {
        if !file.has("intervals.residuals") || plan.outputs() > 1 {
            return Ok(None);
        }
        let width = plan.encoder.encoding.width();
        let scatter = file.has("intervals.noise").then(|| file.json("intervals.noise")).transpose()?;
        let mut found = Self { covariance: None, scatter, residuals: file.floats("intervals.residuals")? };
        if file.has("intervals.covariance") {
            let columns = file.numbers::<u32>("intervals.columns")?;
            let center = file.floats("intervals.center")?;
            let entries = file.floats("intervals.covariance")?;
            let size = columns.len() + 1;
            let in_order =
                columns.is_sorted_by(|a, b| a < b) && columns.iter().all(|&column| (column as usize) < width);
            if !in_order || center.len() > width || entries.len() != size * (size + 1) / 2 {
                return Err(damaged("its covariance does not match its columns"));
            }
            let mut matrix = Lower::zeros(size);
            let mut entries = entries.into_iter();
            (0..size).for_each(|at| matrix.below_mut(at).fill_with(|| entries.next().unwrap_or_default()));
            found.covariance = Some(Covariance { columns, center, matrix });
        }
        Ok(Some(found))
    }

    /// The residuals that leave out no more than their share of new ones on each side.
    fn residual_range(&self, level: f64) -> Result<[f64; 2]> {
        let count = self.residuals.len();
        // The small term keeps a share that is whole from being rounded down.
        match (0.5 * (1.0 - level) * (count + 1) as f64 + 1e-9) as usize {
            0 => {
                let needed = (2.0 / (1.0 - level) - 1.0 - 1e-9).ceil();
                Err(Error::setting("level", format!("{level} needs {needed} residuals, and the model kept {count}")))
            }
            rank => Ok([self.residuals[rank - 1], self.residuals[count - rank]]),
        }
    }
}

/// The variance of each row's score.
#[derive(Serialize)]
struct ScoreVariances<'a>(&'a Covariance, usize);

impl Pass for ScoreVariances<'_> {
    const NAME: &'static str = "score variances";
    type Total = Joined;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Joined> {
        let Covariance { columns, center, matrix, .. } = self.0;
        let places = places(columns, self.1);
        let mut all = Vec::new();
        let mut entries = Vec::<(usize, f64)>::new();
        let centred = columns.partition_point(|&column| (column as usize) < center.len());
        let mut leading = Vec::new();
        blocks.for_each(1, |block| {
            for row in 0..block.len() {
                // A matrix may come sparse although it was fitted dense, and then its zeros need centring too.
                leading.clear();
                leading.extend(columns[..centred].iter().map(|&column| -center[column as usize]));
                entries.clear();
                for (feature, value) in block.features.row(row).filter(|entry| places[entry.0] != u32::MAX) {
                    match leading.get_mut(places[feature] as usize) {
                        Some(entry) => *entry += value,
                        None if value != 0.0 => entries.push((places[feature] as usize, value)),
                        None => {}
                    }
                }
                entries.push((columns.len(), 1.0));
                let with_entries = |column: usize, entries: &[(usize, f64)]| -> f64 {
                    entries.iter().map(|&(other, value)| value * matrix.mirrored(other, column)).sum()
                };
                let of_leading = leading.iter().enumerate().map(|(at, &value)| {
                    let later = dot(&leading[at + 1..], &matrix.below(at)[1..]) + with_entries(at, &entries);
                    value * (value * matrix[(at, at)] + 2.0 * later)
                });
                let of_entries = entries.iter().enumerate().map(|(index, &(at, value))| {
                    value * (value * matrix[(at, at)] + 2.0 * with_entries(at, &entries[index + 1..]))
                });
                all.push(of_leading.chain(of_entries).sum::<f64>().max(0.0));
            }
            Ok(())
        })?;
        Ok(Joined(all))
    }

    fn effort(&self) -> f64 {
        10.0
    }
}

impl Model {
    /// The kinds of interval that it can give. Only an additive model has any without `intervals` at its fit.
    pub fn interval_kinds(&self) -> Vec<IntervalKind> {
        let Some(uncertainty) = &self.intervals else { return Vec::new() };
        let mean = uncertainty.scatter.map(|_| IntervalKind::Mean);
        let prediction = has_observations(self.encoder().response.family).then_some(IntervalKind::Prediction);
        mean.into_iter().chain(prediction).collect()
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
        let uncertainty = self.uncertainty_for(level, kind)?;
        let response = &self.encoder().response;
        let family = response.family;
        let exposures = response.sides.exposures(table)?;
        let variances = self.score_variances(uncertainty, table)?;
        let (df, dispersion) = uncertainty.scatter.unwrap_or((None, 1.0));
        let critical = critical_value(level, df);
        let tails = [0.5 * (1.0 - level), 0.5 * (1.0 + level)];
        let noise = if uncertainty.scatter.is_some() { family.with(|loss| loss.noise()) } else { Noise::Unknown };
        let by_residuals = kind == IntervalKind::Prediction && noise == Noise::Unknown;
        let range = if by_residuals { uncertainty.residual_range(level)? } else { [0.0; 2] };
        let interval = |(row, (&score, &variance)): (usize, (&f64, &f64))| {
            let exposure = exposures.as_ref().map_or(1.0, |exposures| exposures[row]);
            let mean = exposure * family.mean(score);
            let reach = critical * variance.sqrt();
            let with_doubt = |relative: f64| relative + variance * (1.0 + relative);
            match noise {
                _ if exposure == 0.0 => [0.0; 2],
                _ if kind == IntervalKind::Mean => [-reach, reach].map(|by| exposure * family.mean(score + by)),
                Noise::Gaussian => [-critical, critical].map(|t| mean + t * (variance + dispersion).sqrt()),
                Noise::Gamma => tails.map(|share| mean * gamma_quantile(share, with_doubt(dispersion / exposure))),
                Noise::Count { extra } => tails.map(|share| count_quantile(share, mean, with_doubt(extra))),
                Noise::Unknown => {
                    let unit = match response.fits_rates() {
                        true => exposure * spread(family, score, exposure),
                        false => spread(family, score + exposure.ln(), 1.0),
                    };
                    let (mean_error, least) =
                        if family.has_log_link() { (mean * reach, 0.0) } else { (reach, f64::MIN) };
                    // The uncertainty about the prediction widens the range about its middle, as variances add.
                    let middle = 0.5 * unit * (range[0] + range[1]);
                    let half = (0.5 * unit * (range[1] - range[0])).hypot(mean_error);
                    [-half, half].map(|by| (mean + middle + by).max(least))
                }
            }
        };
        Ok(predictions.scores().iter().zip(&variances).enumerate().map(interval).collect())
    }

    /// The variance of each row's score. A kernel model's is left at 0.
    fn score_variances(&self, intervals: &Intervals, table: &Table<'_>) -> Result<Vec<f64>> {
        let features = || self.encoder().encoding.features(table, false, &mut Unseen::default());
        if let Predictor::Additive { grid, additive } = &self.plan.predictor
            && let Some(uncertainty) = &additive.uncertainty
        {
            return Ok(uncertainty.variances(grid, &features()?));
        }
        let Some(covariance) = &intervals.covariance else { return Ok(vec![0.0; table.rows()]) };
        let work = Work::new(self.threads, Some(u64::MAX), None);
        let features = features()?;
        let pass = ScoreVariances(covariance, features.width());
        Ok(Source::Memory(Rows { features, ..Rows::default() }).sweep(&work, &View::default(), &pass)?.0.0)
    }

    fn uncertainty_for(&self, level: f64, kind: IntervalKind) -> Result<&Intervals> {
        if !(0.0 < level && level < 1.0) {
            return Err(Error::setting("level", format!("must be above 0 and below 1, such as 0.95, not {level}")));
        }
        self.require(Feature::Intervals)?;
        let unfitted =
            "must be asked for at the fit: this model was fitted without it, or its coefficients were changed";
        let uncertainty = self.intervals.as_deref().ok_or_else(|| Error::setting("intervals", unfitted))?;
        self.require(match kind {
            IntervalKind::Mean => Feature::MeanIntervals,
            IntervalKind::Prediction => Feature::PredictionIntervals,
        })?;
        Ok(uncertainty)
    }
}
