//! Means of some changes of score over the risk sets. The partial likelihood sees only departures from those.

use serde::{Deserialize, Serialize};

use super::{Exit, Hazards};
use crate::design::Rows;

/// Each table has `count` numbers side by side, one for each direction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Centres {
    count: usize,
    /// For each exit, the mean over the risk sets that it was in, by the hazard that it bore in each.
    of_exits: Vec<f64>,
    /// For each time, the mean that its events are compared with.
    of_events: Vec<f64>,
    /// For each time, an exit of its stratum that has a mean.
    origins: Vec<u32>,
}

impl Hazards {
    /// From a sum for each exit of its rows' changes times their expected counts, to two for each time by shares of
    /// its risk set: of the rows that have no event then, and of those that have one.
    fn accumulate(&self, sums: &mut [f64], count: usize) {
        let mut later = vec![0.0; count];
        for (at, sums) in self.times.iter().zip(sums.chunks_exact_mut(2 * count)).rev() {
            let (others, events) = sums.split_at_mut(count);
            let factors = at.shares_of_risk();
            for ((others, events), later) in others.iter_mut().zip(events).zip(&mut later) {
                *others = factors[0] * *others + at.carried * *later;
                *events *= factors[1];
                *later = *others + *events;
            }
        }
    }

    /// From the sums that `accumulate` takes.
    pub fn centres(&self, mut sums: Vec<f64>, count: usize) -> Centres {
        self.accumulate(&mut sums, count);
        let mut of_events = Vec::with_capacity(sums.len() / 2);
        let mut origins = Vec::with_capacity(self.times.len());
        let mut origin = None;
        let mut earlier = vec![0.0; count];
        for (time, (at, sums)) in self.times.iter().zip(sums.chunks_exact_mut(2 * count)).enumerate() {
            let (others, events) = sums.split_at_mut(count);
            let factors = at.shares_of_risk();
            let weight = self.sets.times[time].weight.max(f64::MIN_POSITIVE);
            for ((others, events), earlier) in others.iter_mut().zip(events).zip(&mut earlier) {
                of_events.push((at.firsts[0] * *others + at.firsts[1] * *events) / weight);
                let of_censored = *earlier + at.seconds[0] * *others + at.seconds[1] * *events;
                *events = factors[1] * (*earlier + at.seconds[1] * *others + at.seconds[2] * *events);
                *others = factors[0] * of_censored;
                *earlier = at.carried * of_censored;
            }
            origin = origin.filter(|_| !self.sets.times[time].starts_stratum).or((factors[0] > 0.0).then_some(time));
            origins.push(Exit { time: origin.unwrap_or(time), is_event: false }.code() as u32);
        }
        Centres { count, of_exits: sums, of_events, origins }
    }

    /// The largest mean in any term, from such sums of one number that is never negative.
    pub fn largest_mean(&self, mut sums: Vec<f64>) -> f64 {
        self.accumulate(&mut sums, 1);
        let times = self.times.iter().zip(&self.sets.times).zip(sums.as_chunks().0);
        let means = times.filter(|((_, time), _)| time.events > 0).flat_map(|((at, time), &[others, events])| {
            let least = (time.events as f64).recip();
            [least, 1.0].map(|fraction| (others + fraction * events) / (at.others + fraction * at.events))
        });
        means.fold(0.0, f64::max)
    }
}

impl Centres {
    /// That of a row with this target, along one direction.
    #[inline]
    fn of_exit(&self, target: f64, direction: usize) -> f64 {
        self.of_exits[target as usize * self.count + direction]
    }

    /// The changes of a block along one direction, each less its own centre.
    pub fn departures<'d>(
        &self,
        block: &Rows<'_>,
        direction: usize,
        changes: &[f64],
        room: &'d mut Vec<f64>,
    ) -> &'d [f64] {
        room.clear();
        room.extend(changes.iter().enumerate().map(|(row, change)| {
            if block.weights[row] > 0.0 { change - self.of_exit(block.targets[row], direction) } else { 0.0 }
        }));
        room
    }

    /// Takes one amount from all the changes of a stratum. Those that the loss cannot see then vanish, and their
    /// products keep their digits.
    pub fn level(&self, block: &Rows<'_>, direction: usize, changes: &mut [f64]) {
        for (row, change) in changes.iter_mut().enumerate().filter(|row| block.weights[row.0] > 0.0) {
            *change -= self.of_exit(self.origins[Exit::of(block.targets[row]).time].into(), direction);
        }
    }

    /// What a row does to the slope of the loss through the risk sets, beside its own slope times its own change.
    pub fn pull(&self, target: f64, expected: f64, direction: usize) -> f64 {
        let Exit { time, is_event } = Exit::of(target);
        let of_event = if is_event { self.of_events[time * self.count + direction] } else { 0.0 };
        of_event - expected * self.of_exit(target, direction)
    }
}
