//! The Hessian of the partial likelihood is that of the Poisson counts, less the outer products of the risk sets' mean
//! features. Those means are found a *bin* of times at a time.
//!
//! A bin of one time is exact. One of several takes their means to be equal, which can only overstate the Hessian.

use std::ops::Range;

use osculate_numerics::simd::vector::{add_scaled, scale};

use super::Hazards;

/// Each has two sums of features, over the rows that leave in it.
pub struct Bins {
    /// The bin of each time.
    pub of_times: Vec<u32>,
    /// For each exit, what a row's features times its expected count are multiplied by in each sum.
    pub factors: Vec<[f64; 2]>,
    bins: Vec<Bin>,
}

struct Bin {
    /// The share of its first risk set that goes on to the next bin.
    carried: f64,
    /// Its vectors, as mixtures of the mean at the next bin and its own two sums. One may be all zeros.
    vectors: [[f64; 3]; 2],
}

impl Bins {
    /// About so many at `most`, though no bin spans two strata.
    pub fn new(hazards: &Hazards, most: usize) -> Self {
        let times = &hazards.sets.times;
        let is_exact = times.len() <= most;
        let share = hazards.sets.event_weight / most as f64;
        let mut all = Self { of_times: Vec::new(), factors: Vec::new(), bins: Vec::new() };
        let (mut first, mut weight) = (0, 0.0);
        for (time, own) in times.iter().enumerate() {
            weight += own.weight;
            if is_exact || weight >= share || !hazards.sets.continues(time) {
                all.push(hazards, first..time + 1, weight);
                (first, weight) = (time + 1, 0.0);
            }
        }
        all
    }

    /// The events of these `times` have this total weight.
    fn push(&mut self, hazards: &Hazards, times: Range<usize>, weight: f64) {
        let last = &hazards.times[times.end - 1];
        let is_tied = times.len() == 1 && hazards.sets.times[times.start].events > 1;
        let (mut carried, mut accrued) = (1.0, 0.0);
        for at in &hazards.times[times] {
            let shares = at.shares_of_risk();
            let seconds = if is_tied { [0.0, 1.0] } else { at.firsts.map(|first| accrued + first) };
            self.factors.extend([0, 1].map(|exit| [carried * shares[exit], seconds[exit] * shares[exit]]));
            self.of_times.push(self.bins.len() as u32);
            carried *= at.carried;
            accrued = (accrued + at.firsts[0]) * at.carried;
        }

        let vectors = if is_tied {
            let [of_others, of_both, of_events] = last.seconds;
            let root = of_others.sqrt();
            let rest = (of_events - of_both * of_both / of_others).max(0.0).sqrt();
            [[root * last.carried, root, of_both / root - root], [0.0, 0.0, rest]]
        } else {
            let unit = if weight > 0.0 { weight.sqrt().recip() } else { 0.0 };
            [[unit * accrued, 0.0, unit], [0.0; 3]]
        };
        self.bins.push(Bin { carried, vectors });
    }

    pub fn len(&self) -> usize {
        self.bins.len()
    }

    /// The vectors of some bins, one after another, from their `sums`. `later` is the mean at the bin after them, and
    /// becomes that at the first of them.
    pub fn vectors(&self, bins: Range<usize>, sums: &[f64], later: &mut [f64]) -> Vec<f64> {
        let width = later.len();
        let mut vectors = Vec::new();
        for (bin, sums) in self.bins[bins].iter().zip(sums.chunks_exact(2 * width)).rev() {
            let (first, second) = sums.split_at(width);
            for [of_later, of_first, of_second] in bin.vectors.into_iter().filter(|&mixture| mixture != [0.0; 3]) {
                let parts = later.iter().zip(first).zip(second);
                vectors.extend(
                    parts.map(|((later, first), second)| of_later * later + of_first * first + of_second * second),
                );
            }
            scale(later, bin.carried);
            add_scaled(later, 1.0, first);
        }
        vectors
    }
}
