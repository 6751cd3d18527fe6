//! Decodes some columns of a Parquet file, a batch of rows at a time.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::Field;
use osculate::{Column, Values};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

use super::arrow_cells::{natural_kind, notation, numbers, texts};
use crate::cells::number::Marks;
use crate::cells::{Builder, Kind, Reading};
use crate::{Error, ReadOptions, Result};

/// A column of the file that is decoded.
pub(super) struct Wanted {
    pub position: usize,
    /// Its kind, if it goes into the table.
    pub kind: Option<Kind>,
    pub is_kept: bool,
}

/// The number of rows in a batch, and for each wanted column its values and its text, as far as they are wanted.
pub(super) type Decoded = (usize, Vec<(Option<Column<'static>>, Vec<String>)>);

pub(super) struct Decoder {
    pub file: File,
    pub metadata: ArrowReaderMetadata,
    /// In the order of the file.
    pub wanted: Vec<Wanted>,
    pub batch_rows: usize,
    pub options: ReadOptions,
}

pub(super) fn damaged(error: impl std::fmt::Display) -> Error {
    Error::input(format!("the Parquet file is damaged or cut short ({error})"))
}

impl Decoder {
    /// The batches of a `band` of the wanted columns.
    pub fn batches(self: Arc<Self>, band: Range<usize>) -> impl Iterator<Item = Result<Decoded>> + Send {
        let groups: Vec<usize> = (0..self.metadata.metadata().num_row_groups()).collect();
        // A batch that spans two row groups gets a new dictionary, in which the order of the levels is lost.
        let has_order = |wanted: &Wanted| self.metadata.schema().field(wanted.position).dict_is_ordered() == Some(true);
        let run = if self.wanted.iter().any(has_order) { 1 } else { groups.len().max(1) };
        let runs: Vec<Vec<usize>> = groups.chunks(run).map(Vec::from).collect();
        let (decoder, columns) = (self.clone(), band.clone());
        let batches = runs.into_iter().flat_map(move |groups| {
            let (reader, failure) = match decoder.reader(columns.clone(), groups) {
                Ok(reader) => (Some(reader), None),
                Err(error) => (None, Some(Err(error))),
            };
            reader.into_iter().flatten().map(|arrays| arrays.map_err(damaged)).chain(failure)
        });
        let mut rows_before = 0;
        batches.map(move |arrays| {
            let arrays = arrays?;
            let cells = |(at, wanted): (usize, &Wanted)| {
                let field = arrays.schema_ref().field(at);
                let array = arrays.column(at);
                let column = wanted.kind.map(|kind| self.column(field, array, kind, rows_before)).transpose()?;
                let kept =
                    if wanted.is_kept { texts(array).into_iter().map(String::from).collect() } else { Vec::new() };
                Ok((column, kept))
            };
            let columns = self.wanted[band.clone()].iter().enumerate().map(cells).collect::<Result<_>>()?;
            rows_before += arrays.num_rows();
            Ok((arrays.num_rows(), columns))
        })
    }

    fn reader(&self, band: Range<usize>, row_groups: Vec<usize>) -> Result<ParquetRecordBatchReader> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.try_clone()?, self.metadata.clone());
        let mask =
            ProjectionMask::roots(builder.parquet_schema(), self.wanted[band].iter().map(|wanted| wanted.position));
        builder
            .with_projection(mask)
            .with_row_groups(row_groups)
            .with_batch_size(self.batch_rows)
            .build()
            .map_err(damaged)
    }

    fn column(&self, field: &Field, array: &dyn Array, kind: Kind, rows_before: usize) -> Result<Column<'static>> {
        let missing_words = &self.options.missing_values;
        let natural = natural_kind(array.data_type());
        // A model of format 2 has a duration as a number.
        let is_stored_so = natural == Some(kind) || (natural, kind) == (Some(Kind::Durations), Kind::Numbers);
        if kind != Kind::Categories
            && (is_stored_so || array.logical_null_count() == array.len())
            && let Some(mut values) = numbers(array)
        {
            for marker in missing_words.iter().filter_map(|word| word.parse::<f64>().ok()) {
                values.iter_mut().filter(|value| **value == marker).for_each(|value| *value = f64::NAN);
            }
            let wrap = if kind == Kind::Dates { Values::Dates } else { Values::Numbers };
            return Ok(Column::new(field.name(), wrap(values.into())).in_notation(notation(array.data_type())));
        }
        let marks = self.options.decimal.map(Marks::with_decimal);
        let reading = match kind {
            Kind::Numbers => Reading::Numbers(marks),
            Kind::Durations => Reading::Durations,
            Kind::Dates => Reading::Dates(self.options.date_order.or(self.options.earlier.date_order_of(field.name()))),
            Kind::Categories => Reading::Categories,
        };
        // Parquet has nulls for missing cells, so its text means what it says unless a model knows better.
        let rules = self.options.levels(field.name(), None);
        let mut builder = Builder::new(reading, missing_words, &rules, array.len());
        // Only text is stored in the order of its dictionary. Other values come back in the order of the rows.
        let ordered = array.as_any_dictionary_opt().filter(|dictionary| {
            field.dict_is_ordered() == Some(true)
                && natural_kind(dictionary.values().data_type()) == Some(Kind::Categories)
        });
        for level in ordered.iter().flat_map(|dictionary| texts(dictionary.values())) {
            builder.code(level.trim());
        }
        for (row, text) in (rows_before + 1..).zip(texts(array)) {
            builder.push(&text).map_err(|error| error.placed(|place| place.row = Some(row)).in_column(field.name()))?;
        }
        Ok(builder.finish(field.name(), ordered.is_some()))
    }
}
