//! Metrics of a model on batches of rows.

use osculate::internal::{Evaluation, Outcome, counted, listed};
use osculate::{Column, Dataset, Judgement, Model, Predictions};

use crate::data::{Strangers, for_model};
use crate::{Console, Result};

pub struct Scorer<'m> {
    model: &'m Model,
    evaluation: Evaluation,
    strangers: Strangers,
}

impl<'m> Scorer<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self::of(model, Evaluation::new(model))
    }

    pub fn of(model: &'m Model, evaluation: Evaluation) -> Self {
        Self { model, evaluation, strangers: Strangers::default() }
    }

    pub fn add(&mut self, batch: &Dataset<'_>) -> osculate::Result<Predictions<'m>> {
        self.add_with(&*for_model(batch, self.model)?, &[], &[])
    }

    /// Adds rows as the model takes them, with their cells to group by and the outcomes of any other model.
    pub fn add_with(
        &mut self,
        batch: &Dataset<'_>,
        by: &[&Column<'_>],
        others: &[Outcome],
    ) -> osculate::Result<Predictions<'m>> {
        let predictions = self.evaluation.add(self.model, batch, by, others)?;
        self.strangers.add(&predictions);
        Ok(predictions)
    }

    /// Unseen levels and labels are warned of on `console`, if there is one.
    pub fn finish(self, console: Option<&Console>) -> Result<Judgement> {
        let judgement = self.evaluation.finish(self.model)?;
        let Some(console) = console else { return Ok(judgement) };
        self.strangers.warn(console);
        let metrics = &judgement.metrics;
        if metrics.unseen_labels > 0 {
            let rows = counted(metrics.unseen_labels, "row");
            let example =
                metrics.unseen_label.as_ref().map(|label| format!(" (such as '{label}')")).unwrap_or_default();
            let known = listed(self.model.classes().iter().map(|class| format!("'{class}'")));
            console.warn(&format!(
                "{rows} had a label not seen in training{example}, which counts as an error; the classes are {known}"
            ));
        }
        Ok(judgement)
    }
}
