//! How large the noise is at each row, for intervals whose width follows it.

use osculate_engine::design::Features;

use super::Model;
use super::file::{Reader, Writer, damaged};
use crate::{Result, Table};

#[derive(Clone, Debug)]
pub(crate) struct NoiseModel {
    /// Encoded features, or `None` for the score.
    inputs: Vec<Option<usize>>,
    /// It predicts the square root of a residual's size from those.
    model: Model,
}

impl NoiseModel {
    pub fn new(inputs: Vec<Option<usize>>, mut model: Model) -> Self {
        model.forget_errors();
        Self { inputs, model }
    }

    /// A column for each input.
    pub fn table(inputs: &[Option<usize>], features: &Features<'_>, scores: &[f64]) -> Result<Table<'static>> {
        let cell = |row: usize, input: Option<usize>| match input {
            None => scores[row],
            Some(wanted) => features.row(row).find(|entry| entry.0 == wanted).map_or(0.0, |entry| entry.1),
        };
        let cells = (0..scores.len()).flat_map(|row| inputs.iter().map(move |&input| cell(row, input)));
        Table::dense(Vec::from_iter(cells), inputs.len())
    }

    pub fn scales(&self, features: &Features<'_>, scores: &[f64]) -> Result<Vec<f64>> {
        let predictions = self.model.predict(&Self::table(&self.inputs, features, scores)?)?;
        Ok((0..scores.len()).map(|row| predictions.mean(row).powi(2)).collect())
    }

    pub(super) fn write(&self, file: &mut Writer) -> Result<()> {
        file.json("intervals.scale.inputs", &self.inputs);
        file.numbers("intervals.scale.model", self.model.to_bytes()?, None);
        Ok(())
    }

    /// For a model of so many features.
    pub(super) fn read(file: &Reader<'_>, width: usize) -> Result<Option<Self>> {
        let Some(inputs) = file.optional::<Vec<Option<usize>>>("intervals.scale.inputs")? else { return Ok(None) };
        let bytes = file.numbers::<u8>("intervals.scale.model")?;
        if Reader::new(&bytes)?.has("intervals.scale.inputs") || inputs.iter().flatten().any(|&input| input >= width) {
            return Err(damaged("its model of the noise does not match its columns"));
        }
        Ok(Some(Self { inputs, model: Model::from_bytes(&bytes)? }))
    }
}
