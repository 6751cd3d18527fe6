//! Learns the metric, the smoothness and the additive part by the likelihood of small blocks of neighbouring rows.
//!
//! A block is the neighbours of a random row within a pool of random size, so that every scale is seen. Its shapes were
//! fitted to half of the rows, and its likelihood is that of the other rows given those. A shape is thus worth only
//! what it says of new rows, beyond what the kernel would have learned from the same ones.

use std::collections::HashSet;

use osculate_engine::design::Places;
use osculate_engine::gaussian_process::{Block, Process};
use osculate_engine::link::sigmoid;
use osculate_engine::loss::{Dispersion, Family};
use osculate_numerics::random::mix;
use osculate_numerics::simd::vector::sum;
use osculate_numerics::work::Work;

use super::adam::AdamParameter;
use super::coordinate::Coordinate;
use super::mean::Mean;
use super::metric::{Metric, MetricGradient};
use super::pool::Pool;
use crate::additive::Pilot;
use crate::{Link, Result};

const STEPS: usize = 260;
const BLOCK_ROWS: usize = 256;
/// Each of several members cuts its steps and its blocks by this power of their number, so that they cost what one
/// would.
const SHARING: f64 = 0.4;
/// Above this amplitude, classes are judged at the mode. Such a block costs less for each of its rows, and only an
/// inner share of them is predicted.
const FAR_APART: f64 = 1.5;
const CLASS_BLOCK_ROWS: usize = 320;
const INNER: f64 = 0.7;
/// The shares of the steps before the coordinates mix, before they may fade, and during which the rates fall.
const UNMIXED: f64 = 0.25;
const REVIVING: f64 = 0.6;
const COOLING: f64 = 0.7;
/// Neighbours are found by points that are at most this many steps old.
const STALE_STEPS: usize = 30;
/// A step whose gradient is steeper than this for some parameter has met an outlier, and is trusted less.
const STEEPEST: f64 = 40.0;
const PROCESS_RATE: f64 = 0.08;
/// The share of the pilot's noise that is at first taken to be signal.
const FIRST_SIGNAL: f64 = 0.7;
/// The amplitude at the start, and the most, where scores are logarithms.
const FIRST_LOG_AMPLITUDE: f64 = 1.0;
const MOST_LOG_AMPLITUDE: f64 = 1e3;
/// The least dispersion, as a share of the amplitude.
const LEAST_NOISE: f64 = 1e-6;

pub(super) struct Learner<'a> {
    pilot: &'a Pilot,
    pub metric: Metric,
    pub mean: Mean,
    /// Of a block.
    family: Family,
    /// The logarithms of the amplitude and the dispersion, and two log-odds of being smoother.
    process: [AdamParameter; 4],
    level: f64,
    least_dispersion: f64,
    pools: Vec<Pool>,
    /// The share that it takes of the steps, and of the rows of a block.
    effort: f64,
}

/// The gradient of one block.
struct BlockGradient {
    metric: MetricGradient,
    shares: Vec<f64>,
    process: Process,
}

impl<'a> Learner<'a> {
    pub fn new(pilot: &'a Pilot, coordinates: Vec<Coordinate>, members: usize, effort: f64) -> Self {
        let mut pools: Vec<Pool> = (0..2).map(|fit| Pool::new(pilot, fit)).collect();
        let mean = Mean::new(pilot);
        let is_identity = pilot.family.link() == Some(Link::Identity);
        let weights = &pilot.rows.weights;
        let weight = sum(weights) / weights.len() as f64;
        let (mut family, mut dispersion) = (pilot.family, pilot.dispersion);
        if family.outputs() > 1 {
            family = Family::Logistic;
        } else if is_identity && family != Family::Squared {
            let squares: f64 = pools.iter_mut().map(|pool| pool.cut_residuals(pilot)).sum();
            family = Family::Squared;
            dispersion = weight * squares / pools.len() as f64;
        }
        let noise = if is_identity { dispersion / weight } else { FIRST_LOG_AMPLITUDE };
        let amplitude = (FIRST_SIGNAL * noise + mean.variance / 4.0).max(f64::MIN_POSITIVE / LEAST_NOISE.powi(2));
        let least_dispersion = match family.with(|loss| loss.dispersion()) {
            _ if family.classifies() => dispersion,
            Dispersion::Known => dispersion.min(1.0),
            _ => LEAST_NOISE * amplitude * weight,
        };
        let dispersion = least_dispersion.max((1.0 - FIRST_SIGNAL) * dispersion);
        let process = [amplitude.ln(), dispersion.ln(), 1.5, -0.5].map(AdamParameter::at);
        let level = amplitude + mean.variance;
        Self {
            pilot,
            metric: Metric::new(coordinates, pilot),
            mean,
            family,
            process,
            level,
            least_dispersion,
            pools,
            effort: effort * (members as f64).powf(-SHARING),
        }
    }

    pub fn process(&self) -> Process {
        let [amplitude, dispersion, once, twice] = self.process.map(|parameter| parameter.value);
        // A mixture of the Matern kernels of smoothness 1/2, 3/2 and 5/2.
        let linear = sigmoid(once);
        let quadratic = sigmoid(once) * sigmoid(twice) / 3.0;
        Process { amplitude: amplitude.exp(), dispersion: dispersion.exp(), linear, quadratic, level: self.level }
    }

    /// The penalty that the process implies, times the total weight, if blocks have the fit's own loss.
    pub fn implied_penalty(&self) -> Option<f64> {
        let Process { amplitude, dispersion, .. } = self.process();
        if self.pilot.family.outputs() > 1 {
            // Log-odds are the difference of two scores.
            return Some(2.0 * dispersion / amplitude);
        }
        (self.family == self.pilot.family).then_some(dispersion / amplitude)
    }

    pub fn learn(&mut self, work: &Work<'_>, seed: u64) -> Result<()> {
        let rows = self.pilot.rows.len();
        let seen: usize =
            self.pools.iter().map(|pool| pool.rows.len().min(self.block_rows(BLOCK_ROWS))).sum::<usize>() / 2;
        let steps = (self.effort * STEPS as f64) as usize;
        for step in 0..steps {
            let starts_mixing = step == (UNMIXED * steps as f64) as usize;
            if starts_mixing {
                self.metric.start_mixing(self.pilot);
            }
            let matrix = self.metric.matrix();
            if starts_mixing || step % STALE_STEPS == 0 {
                work.each(&mut self.pools, |part, pool| pool.place(part, self.pilot, &self.metric, &matrix))?;
            }
            let seed = mix(seed, step as u64);
            let gradients =
                work.each(&self.pools, |_, pool| self.block_gradient(pool, &matrix, mix(seed, pool.fit as u64)))?;
            for block_gradient in gradients.into_iter().flatten() {
                self.gather(&block_gradient);
            }
            self.metric.add_priors(self.pilot, seen as f64 / rows as f64);
            self.mean.add_prior(seen as f64 / rows as f64);
            self.step(((steps - step) as f64 / (COOLING * steps as f64)).min(1.0));
            // Among classes, a column often matters only within a rule of several.
            if self.family.classifies() && (step as f64) < REVIVING * steps as f64 {
                self.metric.revive(self.pilot);
            }
            work.check()?;
        }
        Ok(())
    }

    fn block_rows(&self, at_full_effort: usize) -> usize {
        (self.effort * at_full_effort as f64) as usize
    }

    fn block_gradient(&self, pool: &Pool, matrix: &[f64], seed: u64) -> Result<Option<BlockGradient>> {
        let is_at_mode = self.family.classifies() && self.process().amplitude > FAR_APART;
        let near = pool.neighbours(self.block_rows(if is_at_mode { CLASS_BLOCK_ROWS } else { BLOCK_ROWS }), seed);
        // A row at the rim has known rows on one side only, which says nothing about how the whole model would fare.
        let inner =
            if is_at_mode && near.len() < pool.rows.len() { (INNER * near.len() as f64) as usize } else { near.len() };
        let mut chosen: Vec<usize> = near.iter().copied().filter(|&row| pool.is_seen[row]).collect();
        let known = chosen.len();
        // One row of a group is enough to predict the others, and that would teach the kernel to learn groups by heart.
        let mut groups = HashSet::new();
        let mut is_new = |row: usize| {
            pool.rows
                .keys
                .positions
                .get(row)
                .filter(|_| self.pilot.inflation > 1.0)
                .is_none_or(|position| groups.insert(position.to_bits()))
        };
        chosen.extend(near[..inner].iter().filter(|&&row| !pool.is_seen[row] && is_new(row)));
        let mut rows = pool.rows.take(&chosen);
        let mut places = Places::default();
        self.pilot.grid.locate(&rows.features, &mut places);
        let class = pool.rows.targets[near[0]];
        if self.pilot.family.outputs() > 1 {
            rows.targets.to_mut().iter_mut().for_each(|target| *target = f64::from(*target == class));
        }
        let mut scores = self.mean.scores(self.pilot, pool.fit, &places, class as usize);
        scores.means.iter_mut().zip(rows.offsets.iter()).for_each(|(mean, offset)| *mean += offset);
        let unmixed = self.metric.unmixed(self.pilot, pool.fit, &places);
        let mut points = self.metric.mixed(&unmixed, matrix, false);
        let first = points[..self.metric.len()].to_vec();
        points.iter_mut().zip(first.iter().cycle()).for_each(|(value, origin)| *value -= origin);
        let family = self.family;
        let targets = &rows.targets[..];
        let weights = &rows.weights[..];
        let block = Block { family, points: &points, means: &scores.means, targets, weights };
        let gradient =
            if is_at_mode { Block::gradient_at_mode } else { Block::gradient_given }(&block, known, self.process())?;
        Ok(gradient.map(|gradient| BlockGradient {
            metric: self.metric.backward(self.pilot, &places, &unmixed, matrix, &gradient.points),
            shares: scores.backward(&gradient.means),
            process: gradient.process,
        }))
    }

    fn gather(&mut self, block_gradient: &BlockGradient) {
        self.metric.gather(&block_gradient.metric);
        self.mean.gather(&block_gradient.shares);
        let Process { linear, quadratic, .. } = self.process();
        let by = block_gradient.process;
        let derivatives = [
            by.amplitude,
            if self.family.classifies() { 0.0 } else { by.dispersion },
            (1.0 - linear) * (by.linear * linear + by.quadratic * quadratic),
            (1.0 - sigmoid(self.process[3].value)) * by.quadratic * quadratic,
        ];
        self.process.iter_mut().zip(derivatives).for_each(|(parameter, derivative)| parameter.gradient += derivative);
    }

    fn step(&mut self, pace: f64) {
        self.metric.gather_columns();
        let process = self.process.iter_mut().map(|parameter| (parameter, PROCESS_RATE));
        let mut parameters: Vec<(&mut AdamParameter, f64)> =
            self.metric.parameters().chain(self.mean.parameters()).chain(process).collect();
        let steepest = parameters.iter().fold(STEEPEST, |steepest, parameter| parameter.0.gradient.abs().max(steepest));
        parameters.iter_mut().for_each(|(parameter, rate)| parameter.step(pace * *rate, STEEPEST / steepest));
        self.metric.refresh();
        self.mean.clamp();
        let [amplitude, dispersion, ..] = &mut self.process;
        dispersion.value = dispersion.value.max(self.least_dispersion.ln());
        if self.family.link() != Some(Link::Identity) {
            amplitude.value = amplitude.value.min(MOST_LOG_AMPLITUDE.ln());
        }
    }
}
