//! From survival times to the exits that the Cox loss sees.

use std::collections::HashSet;
use std::sync::Arc;

use osculate_engine::design::Rows;
use osculate_engine::risk::Exit;
use serde::{Deserialize, Serialize};

use crate::data::FollowUp;
use crate::{Error, Result};

/// Each stratum's first time, at which those leave who never meet an event.
const BEFORE_ALL: f64 = -1.0;

/// Each is a stratum and the bits of a time.
type Times = HashSet<(u64, u64), foldhash::fast::FixedState>;

/// The distinct times of some rows that have weight. Those of batches add up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TimeTally {
    /// For each status. Those of 0 only mark their strata.
    times: [Times; 3],
    needs_events: bool,
    needs_strata: bool,
}

/// What a model of survival knows of its target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Survival {
    /// The status of an event. That of a censored time is one less.
    event: u8,
    /// Whether these were given beside the table, and so must be again.
    needs_events: bool,
    needs_strata: bool,
    pub timeline: Arc<Timeline>,
}

/// The times of events, in order within each stratum.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Timeline {
    /// Their hashes, rising.
    pub strata: Vec<u64>,
    /// Where each stratum's times begin, and then their end.
    pub starts: Vec<usize>,
    pub times: Vec<f64>,
}

impl TimeTally {
    /// `beside` is what was given beside the table. The `weights` may be empty.
    pub fn new(times: &[f64], weights: &[f64], follow_up: &FollowUp, beside: &FollowUp) -> Self {
        let (needs_events, needs_strata) = (beside.statuses.is_some(), beside.strata.is_some());
        let mut tally = Self { needs_events, needs_strata, ..Self::default() };
        for (row, &time) in times.iter().enumerate().filter(|row| weights.get(row.0) != Some(&0.0)) {
            let status = usize::from(follow_up.status(row));
            let time = if status == 0 { BEFORE_ALL } else { time + 0.0 };
            tally.times[status].insert((follow_up.stratum(row), time.to_bits()));
        }
        tally
    }

    pub fn absorb(&mut self, other: Self) {
        self.times.iter_mut().zip(other.times).for_each(|(own, more)| own.extend(more));
    }

    pub fn survival(&self) -> Result<Survival> {
        let event = match self.times.each_ref().map(|times| !times.is_empty()) {
            [true, _, true] => {
                return Err(Error::data(
                    "the events have both 0 and 2, so it is not clear which are events: say which, as in Surv(time, status == 2)",
                ));
            }
            [_, false, false] => {
                return Err(Error::data("there is no event: every time is censored, so there is nothing to fit"));
            }
            [_, _, has_twos] => 1 + u8::from(has_twos),
        };
        Ok(Survival {
            event,
            needs_events: self.needs_events,
            needs_strata: self.needs_strata,
            timeline: self.timeline(event).into(),
        })
    }

    /// Of the times that have this status.
    pub fn timeline(&self, event: u8) -> Timeline {
        let strata: HashSet<u64> = self.times.iter().flatten().map(|time| time.0).collect();
        let events = self.times[usize::from(event)].iter().map(|&(stratum, bits)| (stratum, f64::from_bits(bits)));
        let mut all: Vec<(u64, f64)> = events.chain(strata.into_iter().map(|stratum| (stratum, BEFORE_ALL))).collect();
        all.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut starts: Vec<usize> = (0..all.len()).filter(|&at| all[at].1 == BEFORE_ALL).collect();
        let strata = starts.iter().map(|&at| all[at].0).collect();
        starts.push(all.len());
        Timeline { strata, starts, times: all.into_iter().map(|time| time.1).collect() }
    }
}

impl Timeline {
    pub fn is_sound(&self) -> bool {
        self.starts.len() == self.strata.len() + 1
            && self.starts.is_sorted_by(|start, end| start < end)
            && self.starts.last() == Some(&self.times.len())
    }

    /// The number of a stratum, if there is such a one.
    pub fn stratum(&self, hash: u64) -> Option<usize> {
        self.strata.binary_search(&hash).ok()
    }

    /// The position of the last time of a stratum that is no later than this one.
    pub fn position(&self, stratum: usize, time: f64) -> usize {
        let (start, end) = (self.starts[stratum], self.starts[stratum + 1]);
        start + self.times[start + 1..end].partition_point(|&known| known <= time)
    }

    /// Turns the targets of some rows from times into exits. Their statuses are 1 for an event, and else 0.
    pub fn encode(&self, rows: &mut Rows<'_>, follow_up: &FollowUp) -> Result<()> {
        let mut exits = Vec::with_capacity(rows.targets.len());
        let mut strata = Vec::new();
        for (row, &time) in rows.targets.iter().enumerate() {
            let is_event = follow_up.status(row) == 1;
            let stratum = self.stratum(follow_up.stratum(row));
            let position = stratum.map(|stratum| self.position(stratum, time));
            let position = position.filter(|&at| !is_event || self.times[at] == time);
            if position.is_none() && rows.weight(row) > 0.0 {
                return Err(
                    Error::data("this needs the data of the fit, which had no such event or stratum").in_row(row)
                );
            }
            exits.push(Exit { time: position.unwrap_or(0), is_event }.code() as f64);
            strata.extend((self.strata.len() > 1).then_some(stratum.unwrap_or(0) as u32));
        }
        rows.targets = exits.into();
        rows.keys.strata = strata.into();
        Ok(())
    }
}

impl Survival {
    /// Refuses rows that lack the strata which the fit had beside its table, or that have some which it lacked.
    pub fn check_strata(&self, beside: &FollowUp) -> Result<()> {
        match (self.needs_strata, beside.strata.is_some()) {
            (true, false) => Err(Error::data("the model was fitted with strata, and needs them here too")),
            (false, true) => {
                Err(Error::setting("strata", "cannot be given here, as the fit was given none beside its table"))
            }
            _ => Ok(()),
        }
    }

    /// With a status of 1 for each event, and else 0.
    pub fn recoded(&self, mut follow_up: FollowUp, beside: &FollowUp) -> Result<FollowUp> {
        self.check_strata(beside)?;
        if self.needs_events && beside.statuses.is_none() {
            return Err(Error::data("the model was fitted with events, and needs them here too"));
        }
        for (row, status) in follow_up.statuses.iter_mut().flatten().enumerate() {
            if !(self.event - 1..=self.event).contains(status) {
                let known = format!("{} for an event and {} for a censored time", self.event, self.event - 1);
                return Err(Error::data(format!("the event is {status}, but the fit had {known}")).in_row(row));
            }
            *status = u8::from(*status == self.event);
        }
        Ok(follow_up)
    }

    pub fn is_sound(&self) -> bool {
        (1..=2).contains(&self.event) && self.timeline.is_sound()
    }
}
