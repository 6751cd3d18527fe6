//! Cox's partial likelihood, whose terms are sums over *risk sets*: the rows of a stratum that are still followed at
//! the time of an event. Ties are Efron's, and weights count as they do in R's `coxph`.
//!
//! No rows are sorted. One pass adds up the rows that leave at each time, and a scan of those totals gives the
//! cumulative hazard. Given that, each row has the slope and curvature of a Poisson count, which the usual passes use.

mod bins;
mod centres;
mod hazards;

pub use bins::Bins;
pub use centres::Centres;
pub use hazards::{Baseline, Hazards};

use crate::pass::TimeCount;

/// How a row leaves. As a number, it is the row's target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exit {
    /// The last time at which it is at risk. Times are numbered in order, one stratum after another.
    pub time: usize,
    pub is_event: bool,
}

impl Exit {
    #[inline]
    pub fn of(target: f64) -> Self {
        let code = target as usize;
        Self { time: code / 2, is_event: code % 2 == 1 }
    }

    /// Its place in a table of all exits.
    #[inline]
    pub fn code(self) -> usize {
        2 * self.time + usize::from(self.is_event)
    }
}

/// All that is known of the risk sets before any score is.
pub struct RiskSets {
    times: Vec<Time>,
    pub strata: usize,
    pub event_weight: f64,
    /// The rank of the part of the Hessian that ties rows together: one for each time of events, and two if they tie.
    pub rank: usize,
}

#[derive(Clone, Copy)]
struct Time {
    events: usize,
    weight: f64,
    starts_stratum: bool,
    /// The least that its term can be, for each unit of weight.
    saturated: f64,
}

impl RiskSets {
    /// The memory that each time takes, with the tables of a pass.
    pub const TIME_BYTES: usize = 300;

    pub fn new(counts: &[TimeCount]) -> Self {
        let mut last = None;
        let time = |&TimeCount { events, weight, stratum }: &TimeCount| {
            let starts_stratum = stratum.is_some() && std::mem::replace(&mut last, stratum) != stratum;
            let count = events as f64;
            let of_ties = if events > 1 { libm::lgamma(count + 1.0) / count - count.ln() } else { 0.0 };
            Time { events, weight, starts_stratum, saturated: if events > 0 { weight.ln() + of_ties } else { 0.0 } }
        };
        let times: Vec<Time> = counts.iter().map(time).collect();
        Self {
            strata: times.iter().filter(|time| time.starts_stratum).count(),
            event_weight: times.iter().map(|time| time.weight).sum(),
            rank: times.iter().map(|time| time.events.min(2)).sum(),
            times,
        }
    }

    /// The number of times.
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// The least that the weighted sum of the terms can be.
    pub fn saturated(&self) -> f64 {
        self.times.iter().map(|time| time.weight * time.saturated).sum()
    }

    /// Whether the rows of the next time are at risk at this one.
    fn continues(&self, time: usize) -> bool {
        self.times.get(time + 1).is_some_and(|next| !next.starts_stratum)
    }

    /// How far a direction is from one along which no term ever rises: the most that it moves a row above an event of
    /// its risk set, and the most that it moves one below. `ranges` has the least and the most change of each exit.
    pub fn recession(&self, ranges: &[[f64; 2]]) -> (f64, f64) {
        let (mut against, mut along) = (0f64, 0f64);
        let (mut least, mut most) = (f64::MAX, f64::MIN);
        for (time, [censored, events]) in ranges.as_chunks().0.iter().enumerate().rev() {
            if !self.continues(time) {
                (least, most) = (f64::MAX, f64::MIN);
            }
            least = least.min(censored[0]).min(events[0]);
            most = most.max(censored[1]).max(events[1]);
            if self.times[time].events > 0 {
                against = against.max(most - events[0]);
                along = along.max(events[1] - least);
            }
        }
        (against, along)
    }
}
