//! How well a model ranks survival times: its concordance, its partial likelihood, and the curves of its risk groups.

use std::sync::Arc;

use osculate_engine::design::{Features, Layout, Rows, Source};
use osculate_engine::loss::Family;
use osculate_engine::objective::{Profile, RowObjective};
use osculate_numerics::work::Work;
use serde::{Deserialize, Serialize};

use super::metrics::Figures;
use crate::data::FollowUp;
use crate::encode::TimeTally;
use crate::{Dataset, Error, Model, Predictions, Result};

const GROUPS: usize = 4;
/// A curve keeps a step only if it is this far below the last that it kept.
const LEAST_STEP: f64 = 0.002;

/// Rows of about equal predicted risk, with the Kaplan-Meier estimate of their survival.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RiskGroup {
    /// The weight of its rows.
    pub weight: f64,
    /// That of their events.
    pub events: f64,
    /// Their mean relative hazard, on a logarithmic scale.
    pub relative_hazard: f64,
    /// The times at which the curve falls, from 0 to the last at which any row was followed. Slight falls are pooled.
    pub times: Vec<f64>,
    /// The share that has had no event, from each of those on.
    pub survival: Vec<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Row {
    stratum: u64,
    time: f64,
    is_event: bool,
    weight: f64,
    score: f64,
    offset: f64,
}

/// Rows that have weight, gathered a batch at a time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct SurvivalRows(Vec<Row>);

impl SurvivalRows {
    pub fn add(
        &mut self,
        model: &Model,
        data: &Dataset<'_>,
        predictions: &Predictions<'_>,
        weights: &[f64],
    ) -> Result<()> {
        let response = &model.encoder().response;
        let (times, _) = response.sides.rates(data, response.family, Default::default())?;
        let follow_up = response.follow_up(data)?;
        let offsets = response.offsets(&data.table, data.offsets.as_deref())?;
        self.0.extend((0..times.len()).filter(|&row| weights[row] > 0.0).map(|row| Row {
            stratum: follow_up.stratum(row),
            time: times[row] + 0.0,
            is_event: follow_up.status(row) == 1,
            weight: weights[row],
            score: predictions.scores()[row] + 0.0,
            offset: offsets.get(row).copied().unwrap_or(0.0),
        }));
        Ok(())
    }

    pub fn absorb(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn figures(&mut self) -> Result<Figures> {
        let concordance = self.concordance();
        if concordance.is_nan() {
            return Err(Error::data("no row outlasts an event of its stratum, so there is no order of times to judge"));
        }
        let (loss, null) = (self.loss(|row| row.score)?, self.loss(|row| row.offset)?);
        Ok(vec![
            ("concordance", concordance, 0.5),
            ("deviance", 2.0 * loss, 2.0 * null),
            ("explained_deviance", 1.0 - loss / null, 0.0),
        ])
    }

    /// That of the rows' own risk sets, less its saturated value.
    fn loss(&self, score: fn(&Row) -> f64) -> Result<f64> {
        let all = &self.0;
        let mut rows = Rows {
            features: Features { rows: all.len(), ..Features::default() },
            targets: all.iter().map(|row| row.time).collect(),
            weights: all.iter().map(|row| row.weight).collect(),
            offsets: all.iter().map(score).collect(),
            ..Rows::default()
        };
        let follow_up = FollowUp {
            statuses: Some(all.iter().map(|row| row.is_event.into()).collect()),
            strata: Some(all.iter().map(|row| row.stratum).collect()),
        };
        TimeTally::new(&rows.targets, &[], &follow_up, &follow_up).timeline(1).encode(&mut rows, &follow_up)?;
        let work = Work::serial();
        let layout = Layout { features: 0, outputs: 1, intercept: false };
        RowObjective::new(&work, Arc::new(Source::Memory(rows)), Family::Cox, layout, Profile::default())?
            .loss(&work, &[])
    }

    /// Harrell's: of the pairs in a stratum of which one has its event while the other goes on, the share in which that
    /// one has the higher score. Equal scores count a half.
    fn concordance(&mut self) -> f64 {
        self.0.sort_unstable_by(|a, b| {
            a.stratum.cmp(&b.stratum).then(b.time.total_cmp(&a.time)).then(a.is_event.cmp(&b.is_event))
        });
        let (mut concordant, mut pairs) = (0.0, 0.0);
        for stratum in self.0.chunk_by(|a, b| a.stratum == b.stratum) {
            let mut later = WeightsByScore::new(stratum.iter().map(|row| row.score).collect());
            for tied in stratum.chunk_by(|a, b| a.time == b.time && a.is_event == b.is_event) {
                for event in tied.iter().filter(|row| row.is_event) {
                    concordant += event.weight * 0.5 * (later.below(event.score) + later.below(event.score.next_up()));
                    pairs += event.weight * later.below(f64::INFINITY);
                }
                tied.iter().for_each(|row| later.add(row.score, row.weight));
            }
        }
        concordant / pairs
    }

    /// Of about equal weight, lowest risk first. Rows of one score stay together.
    pub fn risk_groups(mut self) -> Vec<RiskGroup> {
        self.0.sort_unstable_by(|a, b| a.score.total_cmp(&b.score));
        let total: f64 = self.0.iter().map(|row| row.weight).sum();
        let mut groups = vec![Vec::new(); GROUPS];
        let mut earlier = 0.0;
        for tied in self.0.chunk_by(|a, b| a.score == b.score) {
            let weight: f64 = tied.iter().map(|row| row.weight).sum();
            groups[((GROUPS as f64 * (earlier + weight / 2.0) / total) as usize).min(GROUPS - 1)].extend(tied);
            earlier += weight;
        }
        groups.into_iter().filter(|rows| !rows.is_empty()).map(RiskGroup::of).collect()
    }
}

impl RiskGroup {
    fn of(mut rows: Vec<Row>) -> Self {
        let events_of = |rows: &[Row]| rows.iter().map(|row| row.weight * f64::from(row.is_event)).sum::<f64>();
        rows.sort_unstable_by(|a, b| a.time.total_cmp(&b.time));
        let weight: f64 = rows.iter().map(|row| row.weight).sum();
        let (mut times, mut survival) = (vec![0.0], vec![1.0]);
        let (mut at_risk, mut share) = (weight, 1.0);
        for tied in rows.chunk_by(|a, b| a.time == b.time) {
            share *= (1.0 - events_of(tied) / at_risk).max(0.0);
            at_risk -= tied.iter().map(|row| row.weight).sum::<f64>();
            if share + LEAST_STEP <= survival[survival.len() - 1] || tied[0].time == rows[rows.len() - 1].time {
                times.push(tied[0].time);
                survival.push(share);
            }
        }
        let relative_hazard = (rows.iter().map(|row| row.weight * row.score).sum::<f64>() / weight).exp();
        Self { weight, events: events_of(&rows), relative_hazard, times, survival }
    }
}

/// A Fenwick tree.
struct WeightsByScore {
    /// Rising.
    scores: Vec<f64>,
    sums: Vec<f64>,
}

impl WeightsByScore {
    fn new(mut scores: Vec<f64>) -> Self {
        scores.sort_unstable_by(f64::total_cmp);
        Self { sums: vec![0.0; scores.len() + 1], scores }
    }

    fn add(&mut self, score: f64, weight: f64) {
        let mut at = 1 + self.scores.partition_point(|&known| known < score);
        while let Some(sum) = self.sums.get_mut(at) {
            *sum += weight;
            at += at & at.wrapping_neg();
        }
    }

    fn below(&self, score: f64) -> f64 {
        let count = self.scores.partition_point(|&known| known < score);
        std::iter::successors(Some(count), |&at| (at > 0).then(|| at & (at - 1))).map(|at| self.sums[at]).sum()
    }
}
