//! What a loss with risk sets adds to an objective on rows.
//!
//! The partial likelihood cannot tell the intercept. So the objective has one more term, the square of the mean score,
//! which the intercept takes to zero whatever the other coefficients are. That *anchor* leaves the optimum alone, keeps
//! the Hessian definite, and makes e^score the hazard relative to a typical row.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use osculate_numerics::budget::Reserved;
use osculate_numerics::simd::vector::{add_scaled, dot, scale};
use osculate_numerics::work::Work;

use super::{Point, ROUNDING, RowObjective};
use crate::Result;
use crate::design::View;
use crate::loss::Family;
use crate::pass::{self, DualSums, Scored};
use crate::risk::{Centres, Hazards, RiskSets};

pub struct Risks {
    pub sets: Arc<RiskSets>,
    memory: Arc<Reserved>,
    /// The design's coefficients at which the hazards were last measured, as each question about a point needs them.
    latest: Mutex<Option<(Vec<f64>, Arc<Hazards>)>>,
    /// The mean of each of the solver's features, and a 1 for the intercept.
    means: OnceLock<Vec<f64>>,
}

/// A copy may be given another design, so it has measured nothing yet.
impl Clone for Risks {
    fn clone(&self) -> Self {
        Self::new(self.sets.clone(), self.memory.clone())
    }
}

impl Risks {
    fn new(sets: Arc<RiskSets>, memory: Arc<Reserved>) -> Self {
        Self { sets, memory, latest: Mutex::default(), means: OnceLock::new() }
    }
}

impl RowObjective<'_> {
    /// Finds the risk sets of the rows in `view`, whose other sums are known.
    pub(super) fn count_risks(&mut self, work: &Work<'_>, view: &View) -> Result<()> {
        if self.family.has_risk_sets() {
            let sets = RiskSets::new(&self.source.sweep(work, view, &pass::CountTimes)?.0.0);
            let bytes = (RiskSets::TIME_BYTES * sets.len()) as f64;
            let memory = work.memory.reserve(bytes, || format!("the risk sets of {} times", sets.len()))?;
            self.sums.saturated = sets.saturated();
            self.sums.targets = vec![sets.event_weight];
            self.risks = Some(Risks::new(sets.into(), memory.into()));
        }
        Ok(())
    }

    pub fn risks(&self) -> Option<&Risks> {
        self.risks.as_ref().filter(|_| self.family.has_risk_sets())
    }

    /// At some of the design's own coefficients, for a loss that has risk sets.
    pub fn hazards(&self, work: &Work<'_>, raw: &[f64]) -> Result<Option<Arc<Hazards>>> {
        let Some(Risks { sets, latest, .. }) = self.risks() else { return Ok(None) };
        let latest = || latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, hazards)) = latest().as_ref().filter(|known| known.0 == raw) {
            return Ok(Some(hazards.clone()));
        }
        let pass = pass::RiskTotals { coefficients: raw.into(), exits: 2 * sets.len() };
        let hazards = Arc::new(Hazards::new(sets.clone(), &self.sweep(work, &self.view, &pass)?));
        *latest() = Some((raw.to_vec(), hazards.clone()));
        Ok(Some(hazards))
    }

    /// Those of the directions of a pass, for a loss that has risk sets.
    pub fn centres(&self, work: &Work<'_>, pass: &pass::RiskChanges<'_>) -> Result<Option<Centres>> {
        let Some(hazards) = self.hazards(work, &pass.at.coefficients)? else { return Ok(None) };
        let bytes = (32 * pass.count * hazards.baseline.log_hazards.len()) as f64;
        let _tables = work.memory.reserve(bytes, || "the means of the risk sets".into())?;
        Ok(Some(hazards.centres(self.sweep(work, &self.view, pass)?, pass.count)))
    }

    /// The pass for a product with `direction`, whose changes of score are cut to `limit`.
    pub(super) fn product_pass<'c>(
        &self,
        work: &Work<'_>,
        at: Scored<'c>,
        direction: &'c [f64],
        limit: f64,
    ) -> Result<pass::HessianProduct<'c>> {
        let changes = pass::RiskChanges {
            at,
            columns: None,
            center: Cow::default(),
            directions: self.raw(direction),
            count: 1,
            limit,
        };
        let centres = self.centres(work, &changes)?;
        Ok(pass::HessianProduct { at: changes.at, direction: changes.directions, centres })
    }

    /// The anchor is half the square of the product of the coefficients with this vector. Its curvature in the
    /// intercept is the mean of the rows'.
    pub fn anchor(&self, work: &Work<'_>) -> Result<Option<Vec<f64>>> {
        let Some(risks) = self.risks().filter(|_| self.layout.intercept) else { return Ok(None) };
        let means = match risks.means.get() {
            Some(known) => known,
            None => {
                let mut intercept = vec![0.0; self.layout.len()];
                intercept[self.layout.features] = 1.0;
                let direction = self.raw(&intercept);
                let at = Scored::new(Family::Squared, &direction[..]);
                let pass = pass::HessianProduct { at, direction: direction[..].into(), centres: None };
                let means = self.mean(work, self.sweep(work, &self.view, &pass)?);
                risks.means.get_or_init(|| means)
            }
        };
        let mut anchor = means.clone();
        scale(&mut anchor, (risks.sets.event_weight / self.sums.weight).sqrt());
        Ok(Some(anchor))
    }

    /// Adds the anchor's Hessian times `direction` to `sums`, and returns the anchor's value at `direction`.
    pub(super) fn add_anchor(&self, work: &Work<'_>, direction: &[f64], sums: &mut [f64]) -> Result<f64> {
        let Some(anchor) = self.anchor(work)? else { return Ok(0.0) };
        let level = dot(&anchor, direction);
        add_scaled(sums, level, &anchor);
        Ok(0.5 * level * level)
    }

    /// Completes a point whose scores have terms of about this `size`.
    pub(super) fn anchored(&self, work: &Work<'_>, mut point: Point, size: f64) -> Result<Point> {
        if let Some(risks) = self.risks() {
            point.loss += self.add_anchor(work, &point.coefficients, &mut point.gradient)?;
            point.value = point.loss;
            // Each event's term is a difference of two logarithms, whose errors do not shrink with it.
            let logarithms = size + self.sums.weight.ln().abs() + 1.0;
            point.noise += ROUNDING * logarithms * risks.sets.event_weight / self.sums.weight;
        }
        Ok(point)
    }

    /// A `DualStep` leaves out the anchor, and the stretch, which is not a row's own.
    pub(super) fn complete_dual_step(&self, work: &Work<'_>, step: &[f64], sums: &mut DualSums) -> Result<()> {
        if self.risks().is_some() {
            sums.gaps =
                sums.gaps.abs() * (1.0 + sums.largest_move.0) + self.add_anchor(work, step, &mut sums.product)?;
        }
        Ok(())
    }

    /// See `pass::RiskReach`.
    pub(super) fn reach_in_risk_sets(&self, work: &Work<'_>, pass: pass::Reach<'_>) -> Result<Vec<f64>> {
        let hazards = self.hazards(work, &pass.at.coefficients)?;
        let pass = pass::RiskReach(pass);
        let (mut dropped, sums) = self.sweep(work, &self.view, &pass)?;
        let of_means = hazards.map_or(0.0, |hazards| hazards.largest_mean(sums));
        for (dropped, _) in dropped.iter_mut().zip(&pass.0.limits).filter(|pair| !(2.0 * of_means <= *pair.1)) {
            *dropped = f64::INFINITY;
        }
        Ok(dropped)
    }
}
