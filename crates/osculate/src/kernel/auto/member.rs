//! An embedding that was learned without some rows, by which it can be judged.

use osculate_engine::design::Rows;
use osculate_numerics::work::Work;

use super::coordinate::Coordinate;
use super::learn::Learner;
use super::mean::Mean;
use super::metric::Metric;
use crate::Result;
use crate::additive::Pilot;

pub(super) struct Member {
    /// It has the training rows.
    pub pilot: Pilot,
    pub held: Rows<'static>,
    pub metric: Metric,
    pub mean: Mean,
    /// See `Function::smoothness`.
    pub smoothness: [f64; 2],
    /// See `Learner::implied_penalty`.
    pub penalty: Option<f64>,
}

impl Member {
    /// It is one of so many `members`, which share the `effort` of one.
    pub fn learn(
        work: &Work<'_>,
        candidates: Vec<Coordinate>,
        pilot: Pilot,
        held: Rows<'static>,
        (members, effort): (usize, f64),
        seed: u64,
    ) -> Result<Self> {
        let mut learner = Learner::new(&pilot, candidates, members, effort);
        if learner.metric.len() > 0 {
            learner.learn(work, seed)?;
        }
        let process = learner.process();
        let penalty = learner.implied_penalty();
        let Learner { metric, mean, .. } = learner;
        Ok(Self { pilot, held, metric, mean, smoothness: [process.linear, process.quadratic], penalty })
    }
}
