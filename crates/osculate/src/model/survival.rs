//! The baseline hazard of a Cox model, and the survival curves that it gives.

use std::sync::Arc;

use osculate_engine::design::{Layout, View};
use osculate_engine::objective::{Profile, RowObjective};
use osculate_engine::risk::Exit;
use osculate_numerics::work::Work;

use super::file::{Reader, Writer, damaged};
use super::{Model, Predictor};
use crate::data::FollowUp;
use crate::encode::{Response, Survival, Timeline};
use crate::fit::Prepared;
use crate::{Column, Data, Error, Predictions, Result, Table};

impl Model {
    /// For the Cox loss: finds the cumulative hazard at a score of 0, from the rows of the fit.
    pub(crate) fn measure_baseline<'d>(
        &mut self,
        work: &Work<'_>,
        data: Data<'d>,
        mut prepared: Prepared<'d>,
    ) -> Result<Prepared<'d>> {
        let (family, Some(survival)) = (*self.plan.family(), &self.encoder().response.survival) else {
            return Ok(prepared);
        };
        if let Predictor::LearnedKernel { embedding, .. } = &self.plan.predictor {
            prepared =
                prepared.encoded_again(work, data, true, |encoder| encoder.embedding = Some(embedding.clone()))?;
        }
        let layout = Layout { features: self.plan.width(), outputs: 1, intercept: true };
        let objective = RowObjective::new(work, prepared.source.clone(), family, layout, Profile::default())?;
        let objective = RowObjective { view: View::of(self.plan.predictor.design()), ..objective };
        let hazards = objective.hazards(work, &self.plan.coefficients)?;
        let logs = hazards.iter().flat_map(|hazards| hazards.baseline.log_hazards.iter().copied());
        self.log_hazards = Some(logs.take(2 * survival.timeline.times.len()).collect());
        Ok(prepared)
    }

    /// For the Cox loss: the chance that each row has had no event by each of some times, for each row in turn.
    pub fn predict_survival(&self, table: &Table<'_>, times: &[f64]) -> Result<Vec<f64>> {
        self.survival_of(table, &self.predict(table)?, &[], times)
    }

    /// The same for rows that have been predicted already, with the strata that the fit had beside its table, if any.
    pub fn survival_of(
        &self,
        table: &Table<'_>,
        predictions: &Predictions<'_>,
        strata: &[Column<'_>],
        times: &[f64],
    ) -> Result<Vec<f64>> {
        let (survival, _) = self.baseline_hazard()?;
        if let Some(time) = times.iter().find(|time| !(**time >= 0.0)) {
            return Err(Error::setting("times", format!("cannot be negative or missing, and one is {time}")));
        }
        let mut given = FollowUp::default();
        strata.iter().try_for_each(|column| given.stratify(table, column))?;
        survival.check_strata(&given)?;
        let follow_up = self.encoder().response.sides.outcome.stratified(table, given)?;
        let cells = (0..predictions.rows()).flat_map(|row| times.iter().map(move |&time| (row, time)));
        cells
            .map(|(row, time)| Ok((-self.expected_events(predictions, &follow_up, row, (time, false))?).exp()))
            .collect()
    }

    /// A row's cumulative hazard at a time. Of tied events, each has borne only part of their time's.
    pub(super) fn expected_events(
        &self,
        predictions: &Predictions<'_>,
        follow_up: &FollowUp,
        row: usize,
        (time, is_event): (f64, bool),
    ) -> Result<f64> {
        let (Survival { timeline, .. }, log_hazards) = self.baseline_hazard()?;
        let unseen =
            || Error::data("its stratum was not in the training rows, and so has no baseline hazard").in_row(row);
        let stratum = timeline.stratum(follow_up.stratum(row)).ok_or_else(unseen)?;
        let position = timeline.position(stratum, time);
        let exit = Exit { time: position, is_event: is_event && timeline.times[position] == time };
        Ok((predictions.scores()[row] + log_hazards[exit.code()]).exp())
    }

    fn baseline_hazard(&self) -> Result<(&Survival, &[f64])> {
        let Some(survival) = &self.encoder().response.survival else {
            return Err(Error::setting("a survival curve", format!("needs the cox loss, not {}", self.loss())));
        };
        let lost =
            || Error::Model("the model has no baseline hazard, as its coefficients were changed after the fit".into());
        Ok((survival, self.log_hazards.as_deref().ok_or_else(lost)?))
    }

    /// Returns the response without its timeline, which it has written as tensors.
    pub(super) fn write_survival(&self, file: &mut Writer) -> Response {
        let mut response = self.encoder().response.clone();
        if let Some(survival) = &mut response.survival {
            let Timeline { strata, starts, times } = &*std::mem::take(&mut survival.timeline);
            file.numbers("survival.strata", strata.iter().copied(), None);
            file.numbers("survival.starts", starts.iter().map(|&start| start as u64), None);
            file.numbers("survival.times", times.iter().copied(), None);
        }
        self.log_hazards.iter().for_each(|logs| file.numbers("survival.log_hazards", logs.iter().copied(), None));
        response
    }
}

/// Gives a response its timeline, and returns any baseline hazard.
pub(super) fn read(file: &Reader<'_>, response: &mut Response) -> Result<Option<Arc<[f64]>>> {
    let Some(survival) = &mut response.survival else { return Ok(None) };
    let starts = file.numbers::<u64>("survival.starts")?.into_iter().map(|start| start as usize).collect();
    survival.timeline =
        Timeline { strata: file.numbers("survival.strata")?, starts, times: file.floats("survival.times")? }.into();
    let logs = file.has("survival.log_hazards").then(|| file.floats("survival.log_hazards")).transpose()?;
    if !survival.is_sound() || logs.as_ref().is_some_and(|logs| logs.len() != 2 * survival.timeline.times.len()) {
        return Err(damaged("its baseline hazard does not match its times"));
    }
    Ok(logs.map(Into::into))
}
