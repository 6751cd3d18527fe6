//! The columns of `predict --residuals` and `--leverage`, which need each row's target.

use osculate::internal::Feature;
use osculate::{Model, ResidualKind};
use osculate_io::{Batch, CellType};

use crate::Result;
use crate::data::{LabelledFile, for_model};

pub struct Diagnosis<'m> {
    model: &'m Model,
    kinds: Vec<ResidualKind>,
    /// Those of the rows that have a target and are yet to come.
    leverages: Option<std::vec::IntoIter<f64>>,
}

impl<'m> Diagnosis<'m> {
    pub fn new(model: &'m Model, has_residuals: bool, leverages: Option<Vec<f64>>) -> Result<Self> {
        let kinds = if has_residuals {
            vec![ResidualKind::Response, ResidualKind::Pearson, ResidualKind::Deviance]
        } else {
            Vec::new()
        };
        if has_residuals {
            model.require(Feature::Residuals)?;
        }
        Ok(Self { model, kinds, leverages: leverages.map(Vec::into_iter) })
    }

    pub fn titles(&self) -> impl Iterator<Item = (String, CellType)> {
        let residuals = self.kinds.iter().map(|kind| format!("residual_{kind}"));
        residuals.chain(self.leverages.as_ref().map(|_| "leverage".into())).map(|title| (title, CellType::Number))
    }

    /// A column for each title. A row with no target has empty cells.
    pub fn columns(&mut self, file: &mut LabelledFile, batch: &Batch) -> Result<Vec<Vec<f64>>> {
        let mut columns = vec![vec![f64::NAN; batch.rows]; self.titles().count()];
        let Some(labelled) = file.rows_of(batch.clone())? else { return Ok(columns) };
        let residuals = match self.kinds.is_empty() {
            true => Ok(Vec::new()),
            false => {
                for_model(&labelled.data, self.model).and_then(|data| self.model.residuals_of_kinds(&data, &self.kinds))
            }
        };
        let residuals = residuals.map_err(|error| file.locate(error, |row| labelled.positions.get(row).copied()))?;
        let leverages = self.leverages.as_mut().map(|all| all.take(labelled.positions.len()).collect());
        for (column, values) in columns.iter_mut().zip(residuals.into_iter().chain(leverages)) {
            labelled
                .positions
                .iter()
                .zip(values)
                .for_each(|(position, value)| column[position - batch.first_row] = value);
        }
        Ok(columns)
    }
}
