//! The risk sets at some scores. All sums are kept as shares of their risk set, so that no range of scores overflows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Exit, RiskSets};
use crate::design::Rows;
use crate::pass::LogSum;

/// Stands for the logarithm of no hazard at all. Any score that is added to it still gives none.
const NO_HAZARD: f64 = -1e300;

pub struct Hazards {
    pub(super) sets: Arc<RiskSets>,
    pub(super) times: Vec<AtTime>,
    pub baseline: Arc<Baseline>,
}

/// Efron's rule gives d tied events of total weight W a term each, of weight m = W / d. In these terms the events are
/// still at risk by the fractions g = 1, (d - 1) / d, ..., 1 / d, which leaves the share z of the risk set.
#[derive(Clone, Copy, Default)]
pub(super) struct AtTime {
    /// The shares of the risk set that go on to the next time, that have no event now, and that have one.
    pub carried: f64,
    pub others: f64,
    pub events: f64,
    /// The sums of m / z and of m g / z.
    pub firsts: [f64; 2],
    /// The sums of m / z^2, m g / z^2 and m g^2 / z^2.
    pub seconds: [f64; 3],
    /// The cumulative hazard of a censored row and of an event, times the size of the risk set.
    pub expected: [f64; 2],
}

/// What turns each row into a Poisson count.
#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    /// For each exit, the logarithm of its cumulative hazard at a score of 0.
    pub log_hazards: Vec<f64>,
    /// For each time, what the logarithm of an event's expected count is taken from to give its share of the loss.
    levels: Vec<f64>,
}

impl Hazards {
    /// From the weighted sum of e^score over the rows of each exit.
    pub fn new(sets: Arc<RiskSets>, exits: &[LogSum]) -> Self {
        let mut times = vec![AtTime::default(); sets.len()];
        let mut log_sizes = vec![0.0; sets.len()];
        let mut later = LogSum::EMPTY;
        for (time, [censored, events]) in exits.as_chunks().0.iter().enumerate().rev() {
            let parts = [if sets.continues(time) { later } else { LogSum::EMPTY }, *censored, *events];
            let top = parts.iter().fold(f64::MIN, |top, part| top.max(part.top));
            let [carried, censored, events] = parts.map(|part| part.scaled_to(top));
            later = LogSum { top, sum: carried + censored + events };
            if later.sum != 0.0 {
                let [carried, others, events] = [carried, carried + censored, events].map(|part| part / later.sum);
                times[time] = AtTime { carried, others, events, ..AtTime::default() };
                log_sizes[time] = top + later.sum.ln();
            }
        }
        let mut baseline = Baseline { log_hazards: Vec::with_capacity(exits.len()), levels: Vec::new() };
        let mut earlier = 0.0;
        for ((at, time), log_size) in times.iter_mut().zip(&sets.times).zip(log_sizes) {
            let mean_log_share = at.add_terms(time.events, time.weight);
            at.expected = at.firsts.map(|first| earlier + first);
            earlier = at.expected[0] * at.carried;
            let logs = if time.events > 1 { at.expected.map(f64::ln) } else { [at.expected[0].ln(); 2] };
            baseline
                .log_hazards
                .extend(logs.map(|log| if log == f64::NEG_INFINITY { NO_HAZARD } else { log - log_size }));
            baseline.levels.push(logs[1] + mean_log_share - time.saturated);
        }
        Self { sets, times, baseline: baseline.into() }
    }
}

impl AtTime {
    /// Sums Efron's terms, and returns their mean of ln z.
    fn add_terms(&mut self, events: usize, weight: f64) -> f64 {
        /// No z is below 1 / d, so a product of this many does not underflow.
        const FACTORS: usize = 16;
        if events <= 1 {
            (self.firsts, self.seconds) = ([weight; 2], [weight; 3]);
            return 0.0;
        }
        let count = events as f64;
        let (mut logs, mut product) = (0.0, 1.0);
        for left in 1..=events {
            let fraction = left as f64 / count;
            let share = self.others + fraction * self.events;
            let inverse = share.recip();
            let first = weight / count * inverse;
            self.firsts[0] += first;
            self.firsts[1] += first * fraction;
            self.seconds[0] += first * inverse;
            self.seconds[1] += first * inverse * fraction;
            self.seconds[2] += first * inverse * fraction * fraction;
            product *= share;
            if left % FACTORS == 0 || left == events {
                logs += std::mem::replace(&mut product, 1.0).ln();
            }
        }
        logs / count
    }

    /// What turns a sum over an exit's rows, each times its expected count, into one by shares of the risk set.
    pub fn shares_of_risk(&self) -> [f64; 2] {
        self.expected.map(|expected| if expected.is_normal() { expected.recip() } else { 0.0 })
    }
}

impl Baseline {
    /// Turns the scores of a block into the logarithms of its rows' expected counts of events.
    pub fn add_to(&self, block: &Rows<'_>, scores: &mut [f64]) {
        for ((score, &target), &weight) in scores.iter_mut().zip(block.targets.iter()).zip(block.weights.iter()) {
            *score += if weight > 0.0 { self.log_hazards[target as usize] } else { 0.0 };
        }
    }

    /// From those logarithms, gives the rows values whose weighted sum is the loss, less its saturated value.
    pub fn share_loss(&self, block: &Rows<'_>, logarithms: &[f64], values: &mut [f64]) {
        for (row, value) in values.iter_mut().enumerate() {
            let Exit { time, is_event } = Exit::of(block.targets[row]);
            *value = if is_event && block.weights[row] > 0.0 { self.levels[time] - logarithms[row] } else { 0.0 };
        }
    }
}
