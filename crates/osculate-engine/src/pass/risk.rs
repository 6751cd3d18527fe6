//! Totals for each time or exit, from which `risk` makes the partial likelihood.

use std::borrow::Cow;
use std::ops::Range;

use osculate_numerics::simd::vector::add_scaled;
use osculate_numerics::with_floats;
use serde::{Deserialize, Serialize};

use super::gather::Selection;
use super::{Merge, Pass, Scored};
use crate::Result;
use crate::design::{Blocks, Features, Located, Multiplier, Place};
use crate::risk::Exit;

/// The events at each time.
#[derive(Serialize, Deserialize)]
pub struct CountTimes;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct TimeCount {
    pub events: usize,
    pub weight: f64,
    /// Unless no row with weight leaves then.
    pub stratum: Option<u32>,
}

/// Up to the last time that has a row.
#[derive(Default, Serialize, Deserialize)]
pub struct TimeCounts(pub Vec<TimeCount>);

impl Merge for TimeCounts {
    fn merge(&mut self, other: Self) {
        self.0.resize(self.0.len().max(other.0.len()), TimeCount::default());
        for (own, more) in self.0.iter_mut().zip(other.0) {
            own.events += more.events;
            own.weight += more.weight;
            own.stratum = own.stratum.or(more.stratum);
        }
    }
}

impl Pass for CountTimes {
    const NAME: &'static str = "count times";
    type Total = TimeCounts;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<TimeCounts> {
        let mut counts = Vec::<TimeCount>::new();
        blocks.for_each(1, |block| {
            for (row, &weight) in block.weights.iter().enumerate().filter(|row| *row.1 > 0.0) {
                let Exit { time, is_event } = Exit::of(block.targets[row]);
                if time >= counts.len() {
                    counts.resize(time + 1, TimeCount::default());
                }
                counts[time].stratum = Some(block.keys.strata.get(row).copied().unwrap_or(0));
                counts[time].events += usize::from(is_event);
                counts[time].weight += f64::from(is_event) * weight;
            }
            Ok(())
        })?;
        Ok(TimeCounts(counts))
    }

    fn effort(&self) -> f64 {
        0.0
    }
}

/// The number `sum` e^`top`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LogSum {
    pub top: f64,
    pub sum: f64,
}

impl LogSum {
    pub const EMPTY: Self = Self { top: f64::MIN, sum: 0.0 };

    /// Its sum, were its top this one, which is no lower.
    #[inline]
    pub fn scaled_to(self, top: f64) -> f64 {
        if self.top == top || self.sum == 0.0 { self.sum } else { self.sum * (self.top - top).exp() }
    }
}

impl Merge for LogSum {
    #[inline]
    fn merge(&mut self, other: Self) {
        let top = self.top.max(other.top);
        *self = Self { top, sum: self.scaled_to(top) + other.scaled_to(top) };
    }
}

/// The weighted sum of e^score over the rows of each exit.
#[derive(Serialize, Deserialize)]
pub struct RiskTotals<'a> {
    pub coefficients: Cow<'a, [f64]>,
    pub exits: usize,
}

impl Pass for RiskTotals<'_> {
    const NAME: &'static str = "risk totals";
    type Total = Vec<LogSum>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Vec<LogSum>> {
        let mut totals = vec![LogSum::EMPTY; self.exits];
        let mut scores = Vec::new();
        let mut multiplier = Multiplier::new(&self.coefficients, 1);
        blocks.for_each(1, |block| {
            multiplier.multiply(&block.features, &mut scores);
            block.complete(&mut scores);
            for ((&top, &sum), &target) in scores.iter().zip(block.weights.iter()).zip(block.targets.iter()) {
                if sum > 0.0 {
                    totals[target as usize].merge(LogSum { top, sum });
                }
            }
            Ok(())
        })?;
        Ok(totals)
    }

    fn bytes(&self) -> usize {
        size_of::<LogSum>() * self.exits
    }
}

/// For each exit and each of some directions, the sum of its rows' changes of score times their expected counts.
#[derive(Serialize, Deserialize)]
pub struct RiskChanges<'a> {
    pub at: Scored<'a>,
    /// The features that the directions move, unless they move all, and what is taken from the dense ones.
    pub columns: Option<Cow<'a, [u32]>>,
    pub center: Cow<'a, [f64]>,
    /// Side by side, as the outputs of one product.
    pub directions: Cow<'a, [f64]>,
    pub count: usize,
    /// Changes are cut to this size.
    pub limit: f64,
}

impl Pass for RiskChanges<'_> {
    const NAME: &'static str = "risk changes";
    type Total = Vec<f64>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; self.at.exits() * self.count];
        let selection = Selection::new(self.columns.as_deref(), self.at.coefficients.len());
        let (mut changes, mut scratch) = (Vec::new(), Vec::new());
        self.at.for_each(blocks, |block, _, terms| {
            let selected = selection.of(&block.features);
            let features = selected.as_ref().unwrap_or(&block.features);
            let centred = (!self.center.is_empty()).then(|| features.centred(&self.center, false, &mut scratch));
            centred.as_ref().unwrap_or(features).multiply(&self.directions, self.count, &mut changes);
            block.weigh(&mut terms.curvature);
            for (row, &expected) in terms.curvature.iter().enumerate().filter(|row| *row.1 > 0.0) {
                let sums = &mut sums[block.targets[row] as usize * self.count..][..self.count];
                for (sum, change) in sums.iter_mut().zip(changes[row..].iter().step_by(block.len())) {
                    *sum += expected * change.clamp(-self.limit, self.limit);
                }
            }
            Ok(())
        })?;
        Ok(sums)
    }

    fn effort(&self) -> f64 {
        1.0 + self.count as f64
    }

    fn bytes(&self) -> usize {
        8 * self.at.exits() * self.count
    }
}

/// The two sums of (x, 1) of each of some `Bins`. A grid has its own node for the 1.
#[derive(Serialize, Deserialize)]
pub struct RiskFeatures<'a> {
    pub at: Scored<'a>,
    /// The features wanted, unless all are, and the length of a sum.
    pub columns: Option<Cow<'a, [u32]>>,
    pub width: usize,
    pub bins: Range<usize>,
    pub of_times: Cow<'a, [u32]>,
    pub factors: Cow<'a, [[f64; 2]]>,
}

impl Pass for RiskFeatures<'_> {
    const NAME: &'static str = "risk features";
    type Total = Vec<f64>;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Vec<f64>> {
        let width = self.width;
        let mut sums = vec![0.0; 2 * width * self.bins.len()];
        let selection = Selection::new(self.columns.as_deref(), self.at.coefficients.len());
        let mut streams = Vec::new();
        self.at.for_each(blocks, |block, _, terms| {
            let selected = selection.of(&block.features);
            let features = selected.as_ref().unwrap_or(&block.features);
            streams.clear();
            if let Some(Located { grid, places }) = features.located {
                grid.lookups.iter().for_each(|lookup| grid.index_streams(lookup, places, lookup.start, &mut streams));
            }
            block.weigh(&mut terms.curvature);
            for (row, &expected) in terms.curvature.iter().enumerate().filter(|row| *row.1 > 0.0) {
                let exit = Exit::of(block.targets[row]);
                let bin = self.of_times[exit.time] as usize;
                if self.bins.contains(&bin) {
                    let sums = sums[2 * width * (bin - self.bins.start)..].chunks_exact_mut(width);
                    for (sums, factor) in sums.zip(self.factors[exit.code()]).filter(|pair| pair.1 != 0.0) {
                        add_row(features, &streams, row, expected * factor, sums);
                    }
                }
            }
            Ok(())
        })?;
        Ok(sums)
    }

    fn effort(&self) -> f64 {
        3.0
    }

    fn bytes(&self) -> usize {
        16 * self.width * self.bins.len()
    }
}

/// `streams` are those of the whole block, if it lies on a grid.
fn add_row(features: &Features<'_>, streams: &[Place], row: usize, factor: f64, sums: &mut [f64]) {
    if features.located.is_some() {
        for place in streams[row..].iter().step_by(features.rows) {
            sums[place.node..].iter_mut().zip(place.weights).for_each(|(sum, weight)| *sum += factor * weight);
        }
        return;
    }
    let width = features.dense_width;
    with_floats!(&features.dense, values => add_scaled(&mut sums[..width], factor, &values[row * width..][..width]));
    features.sparse_row(row).for_each(|(column, value)| sums[column] += factor * value);
    sums[features.width()..].iter_mut().for_each(|sum| *sum += factor);
}

/// The least and the most that a direction changes the score of a row, for each exit.
#[derive(Serialize, Deserialize)]
pub struct RiskRanges<'a> {
    pub direction: Cow<'a, [f64]>,
    pub exits: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Ranges(pub Vec<[f64; 2]>);

impl Merge for Ranges {
    fn merge(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, more)| *own = [own[0].min(more[0]), own[1].max(more[1])]);
    }
}

impl Pass for RiskRanges<'_> {
    const NAME: &'static str = "risk ranges";
    type Total = Ranges;

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Ranges> {
        let mut ranges = vec![[f64::MAX, f64::MIN]; self.exits];
        let mut changes = Vec::new();
        blocks.for_each(1, |block| {
            block.changes(&self.direction, 1, &mut changes);
            for (row, &change) in changes.iter().enumerate().filter(|row| block.weights[row.0] > 0.0) {
                let range = &mut ranges[block.targets[row] as usize];
                *range = [range[0].min(change), range[1].max(change)];
            }
            Ok(())
        })?;
        Ok(Ranges(ranges))
    }

    fn bytes(&self) -> usize {
        16 * self.exits
    }
}

/// `Reach` for risk sets. A row's departure from a mean is at most its own reach plus the mean's, so each may have
/// half of a limit.
#[derive(Serialize, Deserialize)]
pub struct RiskReach<'a>(pub super::Reach<'a>);

impl Pass for RiskReach<'_> {
    const NAME: &'static str = "risk reach";
    /// What `Reach` gives, and for each exit the sum of its rows' reaches times their expected counts.
    type Total = (Vec<f64>, Vec<f64>);

    fn run(&self, blocks: &mut Blocks<'_>) -> Result<Self::Total> {
        let super::Reach { at, limits, .. } = &self.0;
        let mut dropped = vec![0.0; limits.len()];
        let mut sums = vec![0.0; at.exits()];
        self.0.for_each(blocks, |block, squares, terms| {
            block.weigh(&mut terms.curvature);
            for (row, &expected) in terms.curvature.iter().enumerate().filter(|row| *row.1 > 0.0) {
                let reach = squares[row].sqrt();
                sums[block.targets[row] as usize] += expected * reach;
                for (dropped, _) in dropped.iter_mut().zip(limits).filter(|pair| !(2.0 * reach <= *pair.1)) {
                    *dropped += 4.0 * expected * squares[row];
                }
            }
        })?;
        Ok((dropped, sums))
    }

    fn effort(&self) -> f64 {
        self.0.effort()
    }

    fn bytes(&self) -> usize {
        8 * self.0.at.exits()
    }
}
