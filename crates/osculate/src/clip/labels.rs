//! Looks at the labels of data that comes in batches: where they lie, which are far out, and copies of their rows.

use std::borrow::Cow;

use osculate_numerics::random::mix;

use super::rule::{LocationScale, level, typical_size};
use crate::data::Keys;
use crate::encode::AuxiliaryColumns;
use crate::fit::within;
use crate::{Data, Dataset, Model, Options, Result, Table, Target};

/// One copy of some rows may take this share of the memory limit. A few are held at once.
const COPY_MEMORY: f64 = 0.05;

/// Copies of some rows.
pub(super) struct Picked {
    pub numbers: Vec<usize>,
    pub labels: Vec<f64>,
    pub weights: Vec<f64>,
    pub table: Table<'static>,
    pub offsets: Option<Vec<f64>>,
    pub keys: Keys,
}

impl Picked {
    /// The rows as `model` reads them, with weights of 1.
    pub fn dataset(&self, model: &Model) -> Result<Dataset<'_>> {
        let table = self.table.view();
        let width = model.matrix_width().unwrap_or(table.width());
        let data = Dataset::new(table.with_sparse_width(width), Target::numbers(&self.labels[..]))?;
        Ok(Dataset { offsets: self.offsets.as_deref().map(Cow::Borrowed), ..data })
    }

    pub fn predicted_by(&self, model: &Model) -> Result<Vec<f64>> {
        let data = self.dataset(model)?;
        let predictions = model.predict_with(&data.table, data.offsets.as_deref(), None)?;
        Ok((0..self.labels.len()).map(|row| predictions.mean(row)).collect())
    }
}

pub(super) struct Labels<'a> {
    pub data: Data<'a>,
    pub options: &'a Options,
    sides: AuxiliaryColumns,
}

impl<'a> Labels<'a> {
    pub fn new(data: Data<'a>, options: &'a Options) -> Self {
        Self {
            data,
            options,
            sides: AuxiliaryColumns { weight: options.weight_column.clone(), ..AuxiliaryColumns::default() },
        }
    }

    /// Visits each batch with the number of rows before it, its labels, and its weights if it has any.
    fn for_each(&self, mut visit: impl FnMut(&Dataset<'_>, usize, &[f64], &[f64])) -> Result<()> {
        let mut earlier = 0;
        self.data.for_each(|batch| {
            visit(batch, earlier, &batch.target.as_numbers()?, &self.sides.weights(batch, true)?);
            earlier += batch.table.rows();
            Ok(())
        })
    }

    /// The most rows to copy at once.
    pub fn room(&self) -> usize {
        let limit = self.options.memory_limit.unwrap_or_else(osculate_numerics::limits::default_memory_limit);
        ((COPY_MEMORY * limit as f64 / self.data.bytes() as f64 * self.data.rows() as f64) as usize).max(1)
    }

    /// The numbers of up to `count` rows: one at random from each stretch, so that no period of the data can hide.
    pub fn drawn(&self, count: usize) -> Vec<usize> {
        let rows = self.data.rows();
        let stride = self.data.rows().div_ceil(count.max(1)).max(1);
        let draw = |first: usize| first + (mix(self.options.seed, first as u64) % stride as u64) as usize;
        (0..rows).step_by(stride).map(draw).filter(|&row| row < rows).collect()
    }

    /// Where the labels lie, by a sample of `count`, and each row whose label is not inlying, with that label.
    pub fn suspects(&self, count: usize) -> Result<(LocationScale, Vec<(usize, f64)>)> {
        let drawn = self.drawn(count);
        let mut sample = Vec::new();
        let mut ends = (f64::MAX, f64::MIN);
        self.for_each(|_, earlier, labels, weights| {
            let within = within(&drawn, earlier, labels.len());
            sample.extend(within.map(|row| (labels[row], *weights.get(row).unwrap_or(&1.0))).filter(|row| row.1 > 0.0));
            ends = labels
                .iter()
                .fold(ends, |(low, high), &y| (if y < low { y } else { low }, if y > high { y } else { high }));
        })?;
        let centre = level(sample.clone(), sample.iter().map(|row| row.1).sum::<f64>() / 2.0);
        let location_scale =
            LocationScale { centre, spread: typical_size(sample.iter().map(|row| ((row.0 - centre).abs(), row.1))) };
        let is_calm =
            location_scale.spread == 0.0 || (location_scale.is_inlier(ends.0) && location_scale.is_inlier(ends.1));
        Ok((location_scale, if is_calm { Vec::new() } else { self.beyond(centre, location_scale.inlier_distance())? }))
    }

    /// Each row with weight whose label is more than `distance` from `centre`, with that label.
    pub fn beyond(&self, centre: f64, distance: f64) -> Result<Vec<(usize, f64)>> {
        let mut found = Vec::new();
        self.for_each(|_, earlier, labels, weights| {
            let far = labels
                .iter()
                .enumerate()
                .filter(|(row, y)| (*y - centre).abs() > distance && weights.get(*row) != Some(&0.0));
            found.extend(far.map(|(row, &label)| (earlier + row, label)));
        })?;
        Ok(found)
    }

    /// Those of some rows, whose numbers rise, that have weight.
    pub fn pick(&self, rows: &[usize]) -> Result<Picked> {
        let mut numbers = Vec::new();
        let mut labels = Vec::new();
        let mut weights = Vec::new();
        let mut tables = Vec::new();
        let mut offsets = None;
        let mut keys = Keys::default();
        self.for_each(|batch, earlier, own_labels, own_weights| {
            let weight = |row: &usize| *own_weights.get(*row).unwrap_or(&1.0);
            let rows: Vec<usize> = within(rows, earlier, own_labels.len()).filter(|row| weight(row) > 0.0).collect();
            numbers.extend(rows.iter().map(|row| earlier + row));
            labels.extend(rows.iter().map(|&row| own_labels[row]));
            weights.extend(rows.iter().map(weight));
            keys.append(&batch.keys.take(&rows));
            if let Some(given) = &batch.offsets {
                offsets.get_or_insert_with(Vec::new).extend(rows.iter().map(|&row| given[row]));
            }
            if !rows.is_empty() || tables.is_empty() {
                tables.push(batch.table.take(&rows));
            }
        })?;
        let table = if tables.len() == 1 { tables.remove(0) } else { Table::concat(tables)? };
        Ok(Picked { numbers, labels, weights, table, offsets, keys })
    }
}
