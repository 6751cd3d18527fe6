//! `osculate fit --path`: the coefficients at each of many alphas, as a table.

use std::path::Path;

use osculate::internal::Feature;
use osculate::{CoefficientPath, Estimator};
use osculate_io::{CellType, TableWriter};

use super::Fit;
use crate::data::Rows;
use crate::{Console, Result, interrupt};

impl Fit {
    pub(super) fn check_path(&self) -> Result<()> {
        let uses = self
            .model
            .uses()
            .with_if(Feature::SeveralTargets, self.model.targets.len() > 1)
            .with_if(Feature::TimeLimit, self.time_limit.is_some());
        Ok(self.path.as_ref().map_or(Ok(()), |_| uses.with(Feature::Path).check())?)
    }

    pub(super) fn write_path(&self, rows: &Rows<'_>, estimator: &Estimator, console: &Console) -> Result<()> {
        let (Some(file), Estimator::Linear(settings)) = (&self.path, estimator) else { return Ok(()) };
        let path = settings.path(rows.data(), Some(&mut console.observer())).map_err(|error| rows.locate(error))?;
        path.message.iter().for_each(|message| console.warn(&format!("--path: {message}")));
        write(file, &path)
    }
}

/// A row for each alpha.
fn write(file: &Path, path: &CoefficientPath) -> Result<()> {
    let count = path.alphas.len();
    let (intercepts, coefficients) = (path.intercepts.len() / count, path.coefficients.len() / count);
    let is_softmax = coefficients > path.names.len();
    let prefixes: Vec<String> =
        if is_softmax { path.classes.iter().map(|class| format!("{class}: ")).collect() } else { vec![String::new()] };
    let of_intercepts: Vec<String> = match intercepts == prefixes.len() {
        true => prefixes.iter().map(|prefix| format!("{prefix}intercept")).collect(),
        false => path.classes.windows(2).map(|pair| format!("{}|{}", pair[0], pair[1])).collect(),
    };
    let names = prefixes.iter().flat_map(|prefix| path.names.iter().map(move |name| format!("{prefix}{name}")));
    let titles = ["alpha", "objective", "gap"].map(String::from).into_iter().chain(of_intercepts).chain(names);
    let mut writer = TableWriter::create(file, &Vec::from_iter(titles.map(|title| (title, CellType::Number))))?;
    for at in 0..count {
        let own = [
            &[path.alphas[at], path.objectives[at], path.gaps[at]],
            &path.intercepts[at * intercepts..][..intercepts],
            &path.coefficients[at * coefficients..][..coefficients],
        ];
        own.into_iter().flatten().try_for_each(|&number| writer.number(number))?;
        writer.end_row()?;
    }
    let file = writer.finish()?;
    interrupt::deferred(|| file.commit())
}
