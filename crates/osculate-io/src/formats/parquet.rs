//! Parquet files.

use std::collections::BTreeSet;
use std::fs::File;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::Field;
use osculate::{Column, Table, Values};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

use super::arrow_cells::{natural_kind, numbers, texts};
use super::{Context, Opened, Schema, Source, guarded};
use crate::batch::{Batch, LineMap, Piece};
use crate::cells::number::Marks;
use crate::cells::{Builder, Reading};
use crate::selection::{Kind, Selection};
use crate::text::Workers;
use crate::{Error, ReadOptions, Result};

struct Parquet {
    batches: ParquetRecordBatchReader,
    /// Positions among the decoded columns.
    read: Vec<(usize, Kind)>,
    kept: Vec<usize>,
    options: ReadOptions,
    rows_before: usize,
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::input(format!("the Parquet file is damaged or cut short ({error})"))
}

pub(super) fn open(file: File, Context { options, notes, .. }: &mut Context) -> Result<Opened> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(damaged)?;
    // The library asserts this, and even a caught panic prints its message.
    for column in builder.metadata().row_groups().iter().flat_map(|group| group.columns()) {
        if column.dictionary_page_offset().unwrap_or(column.data_page_offset()) < 0 || column.compressed_size() < 0 {
            return Err(damaged("a column has a negative position or size"));
        }
    }
    let fields = builder.schema().fields().clone();
    let names: Vec<String> = fields.iter().map(|field| field.name().clone()).collect();
    let is_index = |at: &usize| names[*at].starts_with("__index_level_") || names[*at] == "__null_dask_index__";
    let unwanted = (0..names.len()).filter(is_index).collect();
    let selection = Selection::new(&names, &unwanted, options)?;
    for at in (0..names.len()).filter(is_index) {
        notes.add_about(&names[at], "skipped, as it is a frame's index".into());
    }
    let decoded: BTreeSet<usize> = selection.read.iter().map(|&(at, _)| at).chain(selection.kept.clone()).collect();
    let decoded = Vec::from_iter(decoded);
    let kind_of = |at: usize| {
        let problem = format!("values of type {} cannot be used; leave them out with --ignore", fields[at].data_type());
        natural_kind(fields[at].data_type()).ok_or_else(|| Error::input(problem).in_column(&names[at]))
    };
    let position = |at: usize| decoded.partition_point(|&other| other < at);
    let (mut schema, mut read) = (Schema { names: names.clone(), ..Schema::default() }, Vec::new());
    for &(at, forced) in &selection.read {
        let kind = forced.unwrap_or(kind_of(at)?);
        schema.read.push((names[at].clone(), kind));
        read.push((position(at), kind));
    }
    let kept = selection.kept.iter().map(|&at| kind_of(at).map(|_| position(at))).collect::<Result<_>>()?;
    let rows = (options.chunk_bytes() / (8 * decoded.len().max(1))).max(64);
    let mask = ProjectionMask::roots(builder.parquet_schema(), decoded);
    let batches = builder.with_projection(mask).with_batch_size(rows).build().map_err(damaged)?;
    Ok((Box::new(Parquet { batches, read, kept, options: options.clone(), rows_before: 0 }), schema))
}

impl Parquet {
    fn column(&self, field: &Field, array: &dyn Array, kind: Kind) -> Result<Column<'static>> {
        let missing_words = &self.options.missing_values;
        let natural = natural_kind(array.data_type());
        if kind != Kind::Categories
            && (natural == Some(kind) || array.logical_null_count() == array.len())
            && let Some(mut values) = numbers(array)
        {
            for marker in missing_words.iter().filter_map(|word| word.parse::<f64>().ok()) {
                values.iter_mut().filter(|value| **value == marker).for_each(|value| *value = f64::NAN);
            }
            let wrap = if kind == Kind::Dates { Values::Dates } else { Values::Numbers };
            return Ok(Column::new(field.name(), wrap(values.into())));
        }
        let marks = self.options.decimal.map(|mark| if mark == ',' { Marks::Comma } else { Marks::Point });
        let reading = match kind {
            Kind::Numbers => Reading::Numbers(marks),
            Kind::Dates => Reading::Dates(self.options.date_order),
            Kind::Categories => Reading::Categories,
        };
        let mut builder = Builder::new(reading, missing_words, array.len());
        let ordered = array.as_any_dictionary_opt().filter(|_| field.dict_is_ordered() == Some(true));
        for level in ordered.iter().flat_map(|dictionary| texts(dictionary.values())) {
            builder.code(level.trim());
        }
        for (row, text) in (self.rows_before + 1..).zip(texts(array)) {
            builder.push(&text).map_err(|error| error.placed(|place| place.row = Some(row)).in_column(field.name()))?;
        }
        Ok(builder.finish(field.name(), ordered.is_some()))
    }
}

impl Source for Parquet {
    fn next_piece(&mut self, _: &Workers) -> Result<Option<Piece>> {
        guarded(|| {
            let Some(arrays) = self.batches.next().transpose().map_err(damaged)? else { return Ok(None) };
            let column =
                |&(at, kind): &(usize, Kind)| self.column(arrays.schema_ref().field(at), arrays.column(at), kind);
            let table = Table::from_columns(self.read.iter().map(column).collect::<Result<_>>()?)?;
            let kept = self.kept.iter().map(|&at| texts(arrays.column(at)).into_iter().map(String::from).collect());
            let batch = Batch { kept: kept.collect(), ..Batch::new(table, arrays.num_rows()) };
            self.rows_before += batch.rows;
            Ok(Some(Piece { batch, lines: LineMap::default() }))
        })
    }
}
