//! Prediction of one row at a time, for a server.

use super::{Model, Predictions};
use crate::graph::{Id, Input, Runner};
use crate::{Cell, ColumnRole, Error, Result};

/// Predicts one row at a time. It allocates nothing for a row of a linear, additive or neuron model, unless the model
/// has text or hashed columns, or the row has an unseen level, a far cell or a fault. Give each thread its own.
///
/// ```
/// use osculate::{Column, Dataset, LinearSettings, Table, Target};
///
/// let columns = vec![Column::numbers("size", vec![1.0, 2.0, 3.0, 5.0]), Column::categories("kind", ["a", "b", "a", "b"])];
/// let data = Dataset::new(Table::from_columns(columns)?, Target::numbers(vec![2.0, 5.0, 6.0, 11.0]))?;
/// let mut settings = LinearSettings::default();
/// settings.alpha = osculate::Alpha::Value(0.0);
/// let (model, _) = settings.fit(&data)?;
///
/// let mut scorer = model.row_scorer();
/// assert!(scorer.columns().map(|column| column.0).eq(["size", "kind"]));
/// assert!((scorer.predict(&[4.0.into(), "b".into()])?.mean(0) - 9.0).abs() < 1e-9);
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RowScorer<'m> {
    model: &'m Model,
    inputs: Vec<Input>,
    /// The position of each input that has limits, with those.
    limits: Vec<(usize, [f64; 2])>,
    /// With the nodes of the scores and of any exposure.
    runner: Option<(Runner, Vec<Id>, Option<Id>)>,
    latest: Predictions<'m>,
}

impl Model {
    /// Prepares to predict rows one at a time.
    pub fn row_scorer(&self) -> RowScorer<'_> {
        let scoring = self.plan.predictor.kernel().is_none().then(|| self.scoring(&[]).ok()).flatten();
        let runner = scoring.map(|scoring| {
            let roots: Vec<Id> = scoring.scores.iter().copied().chain(scoring.exposure).collect();
            (Runner::new(scoring.graph, &roots), scoring.scores, scoring.exposure)
        });
        let inputs = self.inputs();
        let by_name: std::collections::HashMap<_, _> = self.encoder().encoding.limits_by_name().collect();
        let limits =
            inputs.iter().enumerate().filter_map(|(at, input)| Some((at, *by_name.get(&input.name)?))).collect();
        RowScorer { model: self, inputs, limits, runner, latest: Predictions::of_one_row(&self.plan) }
    }
}

impl<'m> RowScorer<'m> {
    /// The cells that a row needs, in order. Offsets that the fit was given beside its table come last.
    pub fn columns(&self) -> impl Iterator<Item = (&str, ColumnRole)> {
        self.inputs.iter().map(|input| (input.name.as_str(), input.role))
    }

    /// The predictions for one row, which is row 0 of them.
    pub fn predict(&mut self, cells: &[Cell<'_>]) -> Result<&Predictions<'m>> {
        if cells.len() != self.inputs.len() {
            return Err(Error::data(format!(
                "the row has {} cells, but the model reads {}",
                cells.len(),
                self.inputs.len()
            )));
        }
        let is_far = |&(at, [low, high]): &(usize, [f64; 2])| matches!(cells[at], Cell::Number(cell) if cell < low || cell > high);
        if self.limits.iter().any(is_far) || self.run(cells).is_none() {
            self.latest = self.in_full(cells)?;
        }
        Ok(&self.latest)
    }

    fn run(&mut self, cells: &[Cell<'_>]) -> Option<()> {
        let (runner, scores, exposure) = self.runner.as_mut()?;
        let values = runner.run(cells)?;
        let is_sound = scores.iter().chain(exposure.as_ref()).all(|&id| values[id].is_finite());
        is_sound.then(|| self.latest.set_row(scores.iter().map(|&id| values[id]), exposure.map(|id| values[id])))
    }

    /// The way that any table takes, which notes unseen levels and names faults.
    fn in_full(&self, cells: &[Cell<'_>]) -> Result<Predictions<'m>> {
        let mut named: Vec<_> = self.columns().map(|column| column.0).zip(cells.iter().copied()).collect();
        let offset = self.model.encoder().response.needs_offsets.then(|| named.pop()).flatten();
        let offset = offset.map(|(name, cell)| cell.column(name).as_numbers().map(|offset| offset.into_owned()));
        self.model.predict_cells(&named, offset.transpose()?.as_deref())
    }
}
