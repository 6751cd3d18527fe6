//! All that `evaluate` finds out about a model, in one pass over a file for each model.

use std::path::Path;

use osculate::internal::{Breakdown, Contest, Outcome, find_column};
use osculate::{Column, Comparison, Dataset, Group, Metrics, Model, Target};

use crate::data::{Expected, LabelledFile, for_model};
use crate::flags::{ReadFlags, ResourceFlags};
use crate::report::json;
use crate::report::sample::Sample;
use crate::scoring::Scorer;
use crate::{Console, Error, Result};

/// A cell that is grouped by, with its row's outcome.
const GROUPED_ROW_BYTES: usize = 32;

/// What a model is found to do on some rows.
pub struct Judgement {
    pub metrics: Metrics,
    /// Each column of `--by`, with its groups.
    pub by: Vec<(String, Vec<Group>)>,
    /// The name of the other model, and how this one fares against it.
    pub against: Option<(String, Comparison)>,
}

impl From<Metrics> for Judgement {
    fn from(metrics: Metrics) -> Self {
        Self { metrics, by: Vec::new(), against: None }
    }
}

impl Judgement {
    /// As `--json` prints it.
    pub fn to_json(&self, model: &Model) -> String {
        json::judgement(model, self).to_string()
    }
}

/// A file with known targets, and what to ask of it.
pub struct Trial<'a> {
    pub data: &'a Path,
    pub target: Option<String>,
    pub by: &'a [String],
    pub reading: &'a ReadFlags,
    pub resources: &'a ResourceFlags,
    pub console: &'a Console,
}

impl Trial<'_> {
    /// `sample` is shown every row.
    pub fn judge(
        &self,
        model: &Model,
        against: Option<(String, &Model)>,
        mut sample: Option<&mut Sample>,
    ) -> Result<Judgement> {
        let mut contest = against.as_ref().map(|(_, other)| Contest::new(model, other)).transpose()?;
        let expected = Expected::of_model(model, self.target.clone()).with_columns(self.by);
        let others = against.as_ref().map(|(name, other)| self.outcomes(other, name, &expected)).transpose()?;
        let mut file = self.open(&expected)?;
        let (mut scorer, mut breakdowns) = (Scorer::new(model), vec![Breakdown::default(); self.by.len()]);
        let row_bytes = GROUPED_ROW_BYTES * self.by.len() + contest.as_ref().map_or(0, |_| Contest::ROW_BYTES);
        let mut rows = 0;
        while let Some(batch) = file.next(self.console)? {
            let first = rows;
            rows += batch.positions.len();
            let memory = self.resources.memory().take((2 * rows * row_bytes) as u64, "--by and --against")?;
            memory.check_metrics(rows, model.classes().len())?;
            let mut add = || {
                let data = expected.without_extras(&batch.data)?;
                let data = for_model(&data, model)?;
                let predictions = scorer.add(&data)?;
                let outcomes = if row_bytes > 0 { model.outcomes_of(&data, &predictions)? } else { Vec::new() };
                for (breakdown, name) in breakdowns.iter_mut().zip(self.by) {
                    let is_target = find_column(file.target.as_slice(), name).is_ok();
                    match batch.data.table().column(name) {
                        Err(_) if is_target => breakdown.add(&as_column(name, batch.data.target()), &outcomes),
                        column => breakdown.add(column?, &outcomes),
                    }
                }
                if let Some((contest, others)) =
                    contest.as_mut().zip(others.as_ref().and_then(|all| all.get(first..rows)))
                {
                    contest.add(&data, &outcomes, others)?;
                }
                sample.as_mut().map_or(Ok(()), |sample| sample.add(model, &data))
            };
            add().map_err(|error| file.locate(error, |row| batch.positions.get(row).copied()))?;
        }
        if others.is_some_and(|others| others.len() != rows) {
            let problem = "the two models find different numbers of rows with a target: give both the same \
                           --missing-values and header flags";
            return Err(Error::input(problem).in_file(self.data));
        }
        file.announce("", self.console);
        let comparison = contest.map(Contest::finish).transpose()?;
        Ok(Judgement {
            metrics: scorer.finish(self.console)?,
            by: self.by.iter().cloned().zip(breakdowns.into_iter().map(Breakdown::finish)).collect(),
            against: against.map(|(name, _)| name).zip(comparison),
        })
    }

    fn open(&self, expected: &Expected) -> Result<LabelledFile> {
        expected.open_labelled(self.data, self.reading.options(self.resources)?)
    }

    /// Those of the other model, which may read the same column in another way and so gets a pass of its own.
    fn outcomes(&self, other: &Model, name: &str, first: &Expected) -> Result<Vec<Outcome>> {
        if self.data == Path::new("-") || self.data.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir()) {
            return Err(Error::input("--against reads the data twice, so it needs a file and not a pipe"));
        }
        let own_target = Expected::of_model(other, self.target.clone()).target().map(String::from);
        if let Some((own, wanted)) = own_target.as_deref().zip(first.target()).filter(|pair| pair.0 != pair.1) {
            self.console.warn(&format!("{name} was fitted to '{own}', but is judged on '{wanted}'"));
        }
        let expected = Expected::of_model(other, first.target().map(String::from)).with_columns(self.by);
        let (mut file, mut outcomes) = (self.open(&expected)?, Vec::new());
        while let Some(batch) = file.next(self.console)? {
            let judge = |data: &Dataset<'_>| other.outcomes(&*for_model(&*expected.without_extras(data)?, other)?);
            let locate = |error| file.locate(error, |row| batch.positions.get(row).copied());
            outcomes.extend(judge(&batch.data).map_err(locate)?);
            self.resources.memory().take((2 * size_of_val(&outcomes[..])) as u64, "--against")?;
        }
        Ok(outcomes)
    }
}

fn as_column(name: &str, target: &Target<'_>) -> Column<'static> {
    match target {
        Target::Numbers(values) => Column::numbers(name, values.to_vec()),
        Target::Classes { codes, labels } => {
            Column::categories(name, codes.iter().map(|&code| labels[code as usize].to_string()))
        }
        _ => Column::numbers(name, Vec::new()),
    }
}
