//! `osculate fit --cv`: a fit without each of some parts of the rows, measured on that part.

use osculate::internal::Holdout;
use osculate::{Estimator, Report, Status};

use super::{Fit, measure};
use crate::data::{Rows, TempStore, Testing, is_pipe};
use crate::report::folds::Folds;
use crate::report::targets;
use crate::{Console, Error, Result};

/// The training and the held-out rows of a fold may each take one of so many parts of the solver's memory.
const MEMORY_PARTS: u64 = 8;

impl Fit {
    /// Those of each target.
    pub(super) fn cross_validate(
        &self,
        rows: &Rows<'_>,
        estimator: &Estimator,
        classifies: bool,
        console: &Console,
    ) -> Result<Vec<Folds>> {
        let mut folds: Vec<Folds> = (0..self.model.targets.len().max(1)).map(|_| Folds::default()).collect();
        let count = self.cv.unwrap_or(0);
        let mut estimator = estimator.clone();
        let memory = estimator.options_mut().memory_limit.unwrap_or(u64::MAX);
        // The training rows are encoded too.
        estimator.options_mut().memory_limit = Some(memory - 3 * rows.bytes().min(memory / MEMORY_PARTS));
        for index in 0..count {
            let store = TempStore::new(self.resources.temp_dir.clone())?;
            let holdout = Holdout::in_turn(index, count, self.model.seed).with_strata(self.model.strata()?);
            let [training, held] = rows.split(holdout, classifies, &store, memory / MEMORY_PARTS)?;
            if held.count() == 0 || training.count() == 0 {
                return Err(too_many(count));
            }
            let mut observer = console.observer();
            let run = self.run_of(index, &mut observer);
            let (mut model, report) = estimator.fit_with(training.data(), run).map_err(|error| {
                training.locate(error).followed_by(&format!(" (without fold {} of --cv)", index + 1))
            })?;
            drop(training);
            warn_if_unfinished(index, &report, console);
            model.set_threshold(self.threshold)?;
            model.set_threads(Some(self.resources.threads()));
            if model.target_names().is_empty() {
                folds[0].add(&measure(&model, &held, None, None)?);
            }
            for (target, (_, own)) in targets::each(&model).enumerate() {
                folds[target].add(&measure(&own, &held, Some(target), None)?);
            }
        }
        Ok(folds)
    }

    pub(super) fn cross_validate_crf(&self, console: &Console) -> Result<Folds> {
        let mut folds = Folds::default();
        let count = self.cv.unwrap_or(0);
        if count > 0 && is_pipe(&self.data) {
            return Err(Error::input("--cv reads sequences once for each fold, so it needs a file and not a pipe"));
        }
        for index in 0..count {
            let (model, report, held) =
                self.train_crf(Testing::Turn(index, count), index, &Console::new(true, false))?;
            warn_if_unfinished(index, &report, console);
            folds.add_tagging(&model.evaluate(&held.ok_or_else(|| too_many(count))?)?);
        }
        Ok(folds)
    }
}

fn too_many(count: usize) -> Error {
    Error::input(format!("--cv {count} leaves a fold with nothing in it: there are too few rows, groups or times"))
}

fn warn_if_unfinished(index: usize, report: &Report, console: &Console) {
    if report.status != Status::Converged {
        console.warn(&format!("the fit of fold {} ended with the status {}", index + 1, report.status));
    }
}
