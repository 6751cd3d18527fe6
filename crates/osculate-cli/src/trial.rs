//! All that `evaluate` finds out about a model, in one pass over a file for each model.

use std::borrow::Cow;
use std::path::Path;

use osculate::internal::{Evaluation, Outcome, find_column};
use osculate::{Column, Dataset, Judgement, Model, Target};

use crate::data::{Expected, LabelledFile, check_levels, check_unseen, for_model, is_pipe};
use crate::flags::{ReadFlags, ResourceFlags};
use crate::report::sample::Sample;
use crate::scoring::Scorer;
use crate::{Console, Error, Result};

/// A file with known targets, and what to ask of it.
pub struct Trial<'a> {
    pub data: &'a Path,
    pub target: Option<String>,
    pub by: &'a [String],
    pub reading: &'a ReadFlags,
    pub resources: &'a ResourceFlags,
    pub console: &'a Console,
}

/// What a model is compared with.
#[derive(Clone, Copy)]
pub enum Rival<'a> {
    /// With its name.
    Model(&'a String, &'a Model),
    Column(&'a String),
}

impl Trial<'_> {
    /// `sample` is shown every row.
    pub fn judge(&self, model: &Model, rival: Option<Rival<'_>>, mut sample: Option<&mut Sample>) -> Result<Judgement> {
        let mut extras = self.by.to_vec();
        if let Some(Rival::Column(name)) = rival
            && !extras.contains(name)
        {
            extras.push(name.clone());
        }
        let expected = Expected::of_model(model, self.target.clone()).with_columns(&extras);
        let mut evaluation = Evaluation::new(model).by(self.by);
        let mut others = None;
        match rival {
            Some(Rival::Model(name, other)) => {
                evaluation = evaluation.against(model, other, name.clone())?;
                others = Some(self.outcomes(other, name, &expected)?);
            }
            Some(Rival::Column(_)) if model.classes().len() > 2 => {
                return Err(Error::input(
                    "--against-column needs one prediction for each row, and more than two classes have several",
                ));
            }
            Some(Rival::Column(name)) => evaluation = evaluation.against(model, model, name.clone())?,
            None => {}
        }
        let row_bytes = evaluation.row_bytes();
        let mut scorer = Scorer::of(model, evaluation);
        let mut file = self.open(&expected)?;
        let mut rows = 0;
        while let Some(batch) = file.next(self.console)? {
            let first = rows;
            rows += batch.positions.len();
            let memory = self.resources.memory().take((2 * rows * row_bytes) as u64, "--by and --against")?;
            memory.check_metrics(rows, model.classes().len())?;
            let others = match &others {
                Some(all) => all.get(first..rows).ok_or_else(|| self.different_rows())?,
                None => &[],
            };
            let mut add = || {
                let by = self.columns_to_group_by(&file, &batch.data)?;
                let data = expected.without_extras(&batch.data)?;
                let data = for_model(&data, model)?;
                let given = match rival {
                    Some(Rival::Column(name)) => {
                        let column = batch.data.table().column(name)?;
                        Cow::Owned(
                            model
                                .outcomes_given(&data, &column.as_numbers()?)
                                .map_err(|error| error.in_column(name))?,
                        )
                    }
                    _ => Cow::Borrowed(others),
                };
                let predictions = scorer.add_with(&data, &by.iter().map(Cow::as_ref).collect::<Vec<_>>(), &given)?;
                sample.as_mut().map_or(Ok(()), |sample| sample.add(model, &data)).map(|()| predictions)
            };
            let predictions = add().map_err(|error| file.locate(error, |row| batch.positions.get(row).copied()))?;
            check_levels(&file.reader, model, batch.data.table(), &predictions)?;
        }
        if others.is_some_and(|others| others.len() != rows) {
            return Err(self.different_rows());
        }
        file.announce("", self.console);
        let judgement = scorer.finish(Some(self.console))?;
        if let Some(label) = &judgement.metrics.unseen_label {
            check_unseen(&file.reader, file.target.as_deref(), &label.to_string())?;
        }
        Ok(judgement)
    }

    fn columns_to_group_by<'b>(
        &self,
        file: &LabelledFile,
        data: &'b Dataset<'static>,
    ) -> osculate::Result<Vec<Cow<'b, Column<'static>>>> {
        let column = |name: &String| match data.table().column(name) {
            Err(_) if find_column(file.target.as_slice(), name).is_ok() => {
                Ok(Cow::Owned(as_column(name, data.target())))
            }
            column => column.map(Cow::Borrowed),
        };
        self.by.iter().map(column).collect()
    }

    fn different_rows(&self) -> Error {
        let problem = "the two models find different numbers of rows with a target: give both the same \
                       --missing-values and header flags";
        Error::input(problem).in_file(self.data)
    }

    fn open(&self, expected: &Expected) -> Result<LabelledFile> {
        expected.open_labelled(self.data, self.reading.options(self.resources)?)
    }

    /// Those of the other model, which may read the same column in another way and so gets a pass of its own.
    fn outcomes(&self, other: &Model, name: &str, first: &Expected) -> Result<Vec<Outcome>> {
        if is_pipe(self.data) {
            return Err(Error::input("--against reads the data twice, so it needs a file and not a pipe"));
        }
        let own_target = Expected::of_model(other, self.target.clone()).target().map(String::from);
        if let Some((own, wanted)) = own_target.as_deref().zip(first.target()).filter(|pair| pair.0 != pair.1) {
            self.console.warn(&format!("{name} was fitted to '{own}', but is judged on '{wanted}'"));
        }
        let expected = Expected::of_model(other, first.target().map(String::from)).with_columns(self.by);
        let mut file = self.open(&expected)?;
        let mut outcomes = Vec::new();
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
