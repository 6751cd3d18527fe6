//! Parquet files.

mod arrow_cells;
mod bands;
mod decoder;
mod footprint;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields};
use osculate::Table;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::file::metadata::ParquetStatisticsPolicy;

use self::arrow_cells::{cell_type, natural_kind};
use self::decoder::{Decoded, Decoder, Wanted, damaged};
use self::footprint::{FOOTER_GROWTH, Footprint, footer_length};
use super::{Context, Opened, Schema, Source, guarded};
use crate::batch::{Batch, LineMap, Piece};
use crate::budget::Budget;
use crate::selection::Selection;
use crate::text::Workers;
use crate::{Error, Result};

/// With fewer rows, the work for each column of a batch outweighs that for its cells.
const LEAST_BATCH_ROWS: usize = 64;
/// A batch is held as Arrow arrays, as a table, and as the caller splits or stores it.
const BATCH_COPIES: u64 = 3;

struct Parquet {
    decoder: Arc<Decoder>,
    bands: Vec<Range<usize>>,
    /// Started at the first batch, so that a wrong column name is reported without waiting for the bands.
    batches: Option<Box<dyn Iterator<Item = Result<Decoded>> + Send>>,
    /// Positions among the decoded columns.
    kept: Vec<usize>,
}

pub(super) fn open(file: File, Context { options, notes, budget, folders, .. }: &mut Context) -> Result<Opened> {
    let footer = footer_length(&file)?;
    budget.check(FOOTER_GROWTH * footer, "the footer of the file")?;
    let lean = ArrowReaderOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let metadata = ArrowReaderMetadata::load(&file, lean).map_err(damaged)?;
    // The Arrow schema is a second copy of much of the footer.
    budget.take(metadata.metadata().memory_size() as u64 + footer, "the footer of the file")?;
    // The library asserts this, and even a caught panic prints its message.
    for column in metadata.metadata().row_groups().iter().flat_map(|group| group.columns()) {
        if column.dictionary_page_offset().unwrap_or(column.data_page_offset()) < 0 || column.compressed_size() < 0 {
            return Err(damaged("a column has a negative position or size"));
        }
    }
    let fields = metadata.schema().fields().clone();
    budget.take_columns(fields.len())?;
    let names: Vec<String> = fields.iter().map(|field| field.name().clone()).collect();
    let stored_index = index_names(&metadata);
    let is_index = |at: &usize| {
        let name = &names[*at];
        !options.read_index
            && (stored_index.contains(name) || name.starts_with("__index_level_") || name == "__null_dask_index__")
    };
    let unwanted = (0..names.len()).filter(is_index).collect();
    let selection = Selection::new(&names, &unwanted, &folders.names(), options)?;
    for at in (0..names.len()).filter(is_index).filter(|&at| selection.read.iter().all(|column| column.0 != at)) {
        notes.add_about(&names[at], "skipped, as it is a frame's index (--read-index)".into());
    }
    let kind_of = |at: usize| {
        let problem = format!("values of type {} cannot be used; leave them out with --ignore", fields[at].data_type());
        natural_kind(fields[at].data_type()).ok_or_else(|| Error::input(problem).in_column(&names[at]))
    };
    let mut schema = Schema { names: names.clone(), folders: selection.folders, ..Schema::default() };
    let mut wanted = BTreeMap::new();

    for &(position, forced) in &selection.read {
        let kind = forced.unwrap_or(kind_of(position)?);
        schema.read.push((names[position].clone(), kind));
        wanted.insert(position, Wanted { position, kind: Some(kind), is_kept: false });
    }
    for &position in &selection.kept {
        kind_of(position)?;
        schema.kept_types.insert(names[position].clone(), cell_type(fields[position].data_type()));
        wanted.entry(position).or_insert(Wanted { position, kind: None, is_kept: true }).is_kept = true;
    }
    let wanted: Vec<Wanted> = wanted.into_values().collect();
    let kept = selection.kept.iter().map(|&at| wanted.partition_point(|other| other.position < at)).collect();
    let batch_rows = (options.chunk_bytes() / (8 * wanted.len().max(1))).max(LEAST_BATCH_ROWS);
    let metadata = with_readable_types(metadata)?;
    let mut decoder = Decoder { file, metadata, wanted, batch_rows, options: options.clone() };
    let bands = fit_into(*budget, &mut decoder)?;
    Ok((Box::new(Parquet { decoder: Arc::new(decoder), bands, batches: None, kept }), schema))
}

/// The library cannot rebuild a dictionary of some types, such as pandas' categories of truth values. It can give
/// their plain values. And it wraps the far timestamps of Spark, such as 9999-12-31, unless it counts microseconds.
fn with_readable_types(metadata: ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    use DataType::*;
    let leaves = metadata.parquet_schema().columns().iter();
    let wide: Vec<&str> =
        leaves.filter(|leaf| leaf.physical_type() == parquet::basic::Type::INT96).map(|leaf| leaf.name()).collect();
    let plain = |field: &FieldRef| match field.data_type() {
        Timestamp(_, zone) if wide.contains(&field.name().as_str()) => Arc::new(
            field.as_ref().clone().with_data_type(Timestamp(arrow_schema::TimeUnit::Microsecond, zone.clone())),
        ),
        Dictionary(_, values)
            if matches!(
                **values,
                Boolean | Float16 | Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..)
            ) =>
        {
            Arc::new(field.as_ref().clone().with_data_type(values.as_ref().clone()))
        }
        _ => field.clone(),
    };
    let fields: Fields = metadata.schema().fields().iter().map(plain).collect();
    if fields == *metadata.schema().fields() {
        return Ok(metadata);
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(arrow_schema::Schema::new(fields)));
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).map_err(damaged)
}

/// The columns that pandas says hold its index. It describes a plain range by an object, and stores no column for it.
fn index_names(metadata: &ArrowReaderMetadata) -> Vec<String> {
    let pairs = metadata.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let text = pairs.filter(|pair| pair.key == "pandas").find_map(|pair| pair.value.as_deref());
    let about: serde_json::Value = text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    about["index_columns"].as_array().into_iter().flatten().filter_map(|name| name.as_str().map(String::from)).collect()
}

/// Shortens the batches and cuts the columns into bands, if the budget calls for that.
fn fit_into(mut budget: Budget, decoder: &mut Decoder) -> Result<Vec<Range<usize>>> {
    let file = Arc::new(decoder.file.try_clone()?);
    let schema = decoder.metadata.parquet_schema();
    let leaves: HashMap<usize, usize> =
        (0..schema.num_columns()).map(|leaf| (schema.get_column_root_idx(leaf), leaf)).collect();
    let mut decoders = Vec::new();
    let mut row_bytes = 0;
    for wanted in &decoder.wanted {
        let leaf = *leaves.get(&wanted.position).ok_or_else(|| damaged("a column has no values"))?;
        let footprint = Footprint::of(&file, decoder.metadata.metadata(), leaf)?;
        decoders.push(footprint.decoder);
        row_bytes += BATCH_COPIES * footprint.cell;
    }
    let largest = decoders.iter().copied().max().unwrap_or(0);
    budget.check(largest, "the pages of one column")?;
    // The batch and the decoders each get up to half.
    let room = (budget.left() / 2).min(budget.left() - largest);
    let rows = (room / row_bytes.max(1)).clamp(1, decoder.batch_rows as u64);
    decoder.batch_rows = rows as usize;
    budget.take(rows * row_bytes, "one row")?;
    let fit_together = decoders.iter().fold(0, |sum: u64, &bytes| sum.saturating_add(bytes)) <= budget.left();
    Ok(bands::cut(&decoders, if fit_together { u64::MAX } else { budget.for_speed() / 2 }))
}

impl Source for Parquet {
    fn next_piece(&mut self, _: &Workers) -> Result<Option<Piece>> {
        guarded(|| {
            let batches = match (&mut self.batches, &self.bands[..]) {
                (Some(batches), _) => batches,
                (unstarted, [all]) => unstarted.insert(Box::new(self.decoder.clone().batches(all.clone()))),
                (unstarted, several) => unstarted.insert(Box::new(bands::batches(self.decoder.clone(), several)?)),
            };
            let Some((rows, columns)) = batches.next().transpose()? else { return Ok(None) };
            let kept = self.kept.iter().map(|&at| columns[at].1.clone()).collect();
            let table = Table::from_columns(columns.into_iter().filter_map(|(column, _)| column).collect())?;
            let batch = Batch { kept, ..Batch::new(table, rows) };
            Ok(Some(Piece { batch, lines: LineMap::default() }))
        })
    }
}
