//! `Clip::Auto`. A label far from the others is a suspect, and its row is left out unless a model that never saw that
//! label predicts something like it.

use osculate_numerics::random::mix;
use osculate_numerics::work::Work;

use super::labels::{Labels, Picked};
use super::rule::{LocationScale, level, outlier_threshold, typical_size};
use super::{Fits, Refit};
use crate::data::KeyCodes;
use crate::fit::{LabelEdit, Splitter};
use crate::{Dataset, Error, Model, Options, Report, Result, Target};

/// The rows that say where the labels lie, and those that pilots are fitted on and residuals measured by.
const LABEL_SAMPLE: usize = 50_000;
const ROW_SAMPLE: usize = 20_000;
/// A prediction within this factor of a label, as seen from the centre, explains it whatever else is known.
const CLOSE: f64 = 4.0;
/// Other predictions count only as far out as the median label of this many of the most extreme.
const TOP_K: usize = 5;
/// So many rows with large predictions have a typical residual of their own.
const LEAST_LARGE: usize = 20;
/// A pilot need only be roughly right.
const PILOT_TOL: f64 = 5e-3;
/// The most fits of the model itself, each of which may take back rows that the last explained.
const MOST_FITS: usize = 4;

pub(super) struct Screened {
    /// Their rows, in order.
    pub outliers: Vec<usize>,
    /// The fit that leaves those out, if there was need of one.
    pub fit_without: Option<(Model, Report)>,
}

pub(super) fn find_outliers(settings: &dyn Refit, labels: &Labels<'_>, fits: &mut Fits<'_>) -> Result<Screened> {
    let (location_scale, suspects) = labels.suspects(LABEL_SAMPLE)?;
    let suspects: Vec<usize> = suspects.into_iter().map(|(row, _)| row).collect();
    let mut found = Screened { outliers: Vec::new(), fit_without: None };
    if suspects.is_empty() {
        return Ok(found);
    }
    let screen = Screen::new(labels, location_scale, &suspects)?;
    let pilots = screen.pilots(settings, fits)?;
    found.outliers = screen.unexplained(&suspects, |rows| screen.predicted_by_pilots(&pilots, rows))?;
    for _ in 1..MOST_FITS {
        if found.outliers.is_empty() {
            break;
        }
        let fitted = fits.fit_edited(settings, labels.data, &LabelEdit::Drop(vec![found.outliers.clone()]))?;
        let still = screen.unexplained(&found.outliers, |rows| rows.predicted_by(&fitted.0))?;
        if still.len() == found.outliers.len() {
            found.fit_without = Some(fitted);
            break;
        }
        found.outliers = still;
    }
    Ok(found)
}

struct Screen<'a> {
    labels: &'a Labels<'a>,
    location_scale: LocationScale,
    /// Weighted to stand for all rows. It has the suspects at a higher rate, so that rare causes show.
    sample: Picked,
    /// The most rows to copy at once.
    room: usize,
    keys: KeyCodes,
}

impl<'a> Screen<'a> {
    fn new(labels: &'a Labels<'a>, location_scale: LocationScale, suspects: &[usize]) -> Result<Self> {
        let rows = labels.data.rows();
        let room = labels.room().min(ROW_SAMPLE);
        let mut chosen = labels.drawn(room);
        chosen.retain(|row| suspects.binary_search(row).is_err());
        let inliers = chosen.len();
        let stride = suspects.len().div_ceil(room);
        chosen.extend(suspects.iter().step_by(stride));
        chosen.sort_unstable();
        let mut sample = labels.pick(&chosen)?;
        let inlier_stride = (rows - suspects.len()) as f64 / inliers.max(1) as f64;
        for (weight, &label) in sample.weights.iter_mut().zip(&sample.labels) {
            *weight *= if location_scale.is_inlier(label) { 1.0 } else { stride as f64 / inlier_stride };
        }
        let keys = labels.data.overview(&Work::serial())?.keys.codes(labels.options.seed)?;
        Ok(Self { labels, location_scale, sample, room, keys })
    }

    /// The places among some rows of those in each half.
    fn halves(&self, rows: &Picked) -> Result<[Vec<usize>; 2]> {
        let positions = self.keys.of(&rows.keys)?.positions;
        let mut halves = [Vec::new(), Vec::new()];
        for (at, &row) in rows.numbers.iter().enumerate() {
            let draw = mix(!self.labels.options.seed, row as u64);
            halves[Splitter::half(positions.get(at).copied(), draw)].push(at);
        }
        Ok(halves)
    }

    /// A model of each half of the sample. They see the labels on a scale that is logarithmic far from the centre,
    /// where a few wild ones do little harm and large ones that have a cause can still be fitted.
    fn pilots(&self, settings: &dyn Refit, fits: &mut Fits<'_>) -> Result<Vec<Model>> {
        let given = self.labels.options;
        let sample = &self.sample;
        let mut pilots = Vec::new();
        let Options { threads, memory_limit, seed, missing, hash_bits, .. } = *given;
        let options = Options {
            threads,
            memory_limit,
            seed,
            missing,
            hash_bits,
            crosses: given.crosses.clone(),
            tol: Some(PILOT_TOL),
            ..Options::default()
        };
        let pilot = settings.pilot(options);
        let passes = fits.passes;
        for rows in self.halves(sample)? {
            let mut table = sample.table.take(&rows);
            // An offset or an exposure may be what explains a label, so those columns stay, as features.
            given.weight_column.as_deref().map(|name| table.remove(name)).transpose()?;
            let squeezed =
                |&row: &usize| ((sample.labels[row] - self.location_scale.centre) / self.location_scale.spread).asinh();
            let data = Dataset::new(table, Target::numbers(rows.iter().map(squeezed).collect::<Vec<_>>()))?;
            let data = data.with_weights(rows.iter().map(|&row| sample.weights[row]).collect::<Vec<_>>())?;
            let data = Dataset { keys: sample.keys.take(&rows), ..data };
            match fits.fit(&*pilot, (&data).into()) {
                Ok((model, _)) => pilots.push(model),
                // Half a sample may be too little to fit. A fault of the data itself comes up again in the real fit.
                Err(Error::Data { .. } | Error::Setting { .. }) => return Ok(Vec::new()),
                Err(error) => return Err(error),
            }
        }
        fits.passes =
            passes + (fits.passes - passes) * sample.numbers.len() as f64 / (2 * self.labels.data.rows()) as f64;
        Ok(pilots)
    }

    /// Each row by the pilot that did not see it. With no pilots, the centre.
    fn predicted_by_pilots(&self, pilots: &[Model], rows: &Picked) -> Result<Vec<f64>> {
        let mut predicted = vec![self.location_scale.centre; rows.numbers.len()];
        for (others, pilot) in self.halves(rows)?.into_iter().rev().zip(pilots) {
            let table = rows.table.take(&others);
            let width = pilot.matrix_width().unwrap_or(table.width());
            let predictions = pilot.predict(&table.with_sparse_width(width))?;
            others
                .iter()
                .enumerate()
                .for_each(|(at, &row)| predicted[row] += self.location_scale.spread * predictions.mean(at).sinh());
        }
        Ok(predicted)
    }

    /// Those of the `suspects` whose labels are wild beside what is predicted for them.
    fn unexplained(&self, suspects: &[usize], predict: impl Fn(&Picked) -> Result<Vec<f64>>) -> Result<Vec<usize>> {
        let judge = Judge::new(self.location_scale, &self.sample, &predict(&self.sample)?);
        let mut outliers = Vec::new();
        for rows in suspects.chunks(self.room) {
            let rows = self.labels.pick(rows)?;
            let verdicts = predict(&rows)?
                .into_iter()
                .zip(&rows.labels)
                .map(|(predicted, &label)| judge.is_wild(label, predicted));
            outliers.extend(rows.numbers.iter().zip(verdicts).filter(|row| row.1).map(|row| row.0));
        }
        Ok(outliers)
    }
}

/// How far labels usually fall from one model's predictions.
struct Judge {
    location_scale: LocationScale,
    /// The predictions that labels bear out.
    credible: (f64, f64),
    /// The typical large residual, and the same where the prediction is large.
    typical: (f64, f64),
}

impl Judge {
    fn new(location_scale: LocationScale, sample: &Picked, predicted: &[f64]) -> Self {
        let mut order: Vec<usize> = (0..predicted.len()).collect();
        order.sort_by(|&a, &b| predicted[a].total_cmp(&predicted[b]));
        let median = |rows: &[usize]| {
            level(rows.iter().map(|&row| (sample.labels[row], 1.0)).collect(), rows.len() as f64 / 2.0)
        };
        let count = TOP_K.min(order.len());
        let credible = (
            median(&order[..count]).min(location_scale.centre),
            median(&order[order.len() - count..]).max(location_scale.centre),
        );
        let judge = Self { location_scale, credible, typical: (0.0, 0.0) };
        // Where most labels are the same, as claims of zero are, the others are the ones to compare with.
        let varied: Vec<usize> = order.into_iter().filter(|&row| sample.labels[row] != location_scale.centre).collect();
        let large: Vec<usize> =
            varied.iter().copied().filter(|&row| judge.unit(predicted[row]) > location_scale.spread).collect();
        let typical = |rows: &[usize]| {
            typical_size(
                rows.iter().map(|&row| (judge.residual(sample.labels[row], predicted[row]), sample.weights[row])),
            )
        };
        let usual = typical(&varied);
        let of_large = if large.len() < LEAST_LARGE { 0.0 } else { typical(&large) };
        Self { typical: (usual, usual.max(of_large)), ..judge }
    }

    fn credited(&self, predicted: f64) -> f64 {
        predicted.clamp(self.credible.0, self.credible.1)
    }

    /// Residuals are measured in the spread of the labels, or in the distance of the prediction from their centre if
    /// that is more.
    fn unit(&self, predicted: f64) -> f64 {
        (self.credited(predicted) - self.location_scale.centre).abs().max(self.location_scale.spread)
    }

    fn residual(&self, label: f64, predicted: f64) -> f64 {
        (label - self.credited(predicted)).abs() / self.unit(predicted)
    }

    fn is_wild(&self, label: f64, predicted: f64) -> bool {
        let is_close = (CLOSE.recip()..=CLOSE)
            .contains(&((predicted - self.location_scale.centre) / (label - self.location_scale.centre)));
        let typical = if self.unit(predicted) > self.location_scale.spread { self.typical.1 } else { self.typical.0 };
        !is_close && self.residual(label, predicted) > outlier_threshold(1.0, typical)
    }
}
