//! Parquet, which keeps text and labels exactly as they are.

use std::collections::HashSet;
use std::sync::Arc;

use chrono::{NaiveDate, NaiveDateTime};
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DoubleType, FixedLenByteArray, FixedLenByteArrayType, FloatType, Int32Type,
    Int64Type,
};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::{AtomicFile, CellType};
use crate::error::quoted;
use crate::{Error, Result};

/// A group of rows is written once it has this many cells, which bounds the memory.
const GROUP_CELLS: usize = 100_000;

enum Values {
    Texts(Vec<ByteArray>),
    Integers(Vec<i64>),
    Numbers(Vec<f64>),
    Truths(Vec<bool>),
    Singles(Vec<f32>),
    Days(Vec<i32>),
    Decimals(Vec<FixedLenByteArray>),
}

/// The cells of a column in the present group. Missing ones have no value.
struct Cells {
    kind: CellType,
    values: Values,
    are_present: Vec<i16>,
}

pub(super) struct ParquetWriter {
    file: SerializedFileWriter<AtomicFile>,
    columns: Vec<Cells>,
    /// The cells of the present group so far.
    count: usize,
}

fn failure(error: ParquetError) -> Error {
    Error::System(format!("could not write the Parquet file: {error}"))
}

fn storage(kind: CellType) -> (Physical, Option<LogicalType>, Values) {
    let integers = |logical| (Physical::INT64, logical, Values::Integers(Vec::new()));
    match kind {
        CellType::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String), Values::Texts(Vec::new())),
        CellType::Number => (Physical::DOUBLE, None, Values::Numbers(Vec::new())),
        CellType::Single => (Physical::FLOAT, None, Values::Singles(Vec::new())),
        CellType::Truth => (Physical::BOOLEAN, None, Values::Truths(Vec::new())),
        CellType::Date => (Physical::INT32, Some(LogicalType::Date), Values::Days(Vec::new())),
        CellType::Integer => integers(None),
        CellType::Unsigned => integers(Some(LogicalType::integer(64, false))),
        CellType::Moment { in_nanoseconds, is_zoned } => integers(Some(LogicalType::timestamp(
            is_zoned,
            if in_nanoseconds { TimeUnit::NANOS } else { TimeUnit::MICROS },
        ))),
        CellType::Decimal { precision, scale } => {
            let logical = LogicalType::decimal(scale.into(), precision.into());
            (Physical::FIXED_LEN_BYTE_ARRAY, Some(logical), Values::Decimals(Vec::new()))
        }
    }
}

/// The 64 bits that store a cell.
fn integer(text: &str, kind: CellType) -> Option<i64> {
    match kind {
        CellType::Unsigned => text.parse().ok().map(u64::cast_signed),
        CellType::Moment { in_nanoseconds, .. } => {
            let (day, time) = text.split_once(' ').unwrap_or((text, "00:00:00"));
            let moment = NaiveDateTime::new(day.parse().ok()?, time.parse().ok()?).and_utc();
            if in_nanoseconds { moment.timestamp_nanos_opt() } else { Some(moment.timestamp_micros()) }
        }
        _ => text.parse().ok(),
    }
}

/// The digits of a decimal, with its point left out.
fn unscaled(text: &str, kind: CellType) -> Option<i128> {
    let CellType::Decimal { scale, .. } = kind else { return None };
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let scale = usize::from(scale);
    format!("{whole}{fraction:0<scale$}").parse().ok().filter(|_| fraction.len() <= scale)
}

impl ParquetWriter {
    pub fn new(file: AtomicFile, titles: &[(String, CellType)]) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        for (title, kind) in titles {
            if !seen.insert(title) {
                return Err(Error::input(format!("the output would have two columns called {}", quoted(title))));
            }
            let (physical, logical, values) = storage(*kind);
            let mut field = Type::primitive_type_builder(title, physical)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type(logical);
            if let CellType::Decimal { precision, scale } = *kind {
                field = field
                    .with_length(size_of::<i128>() as i32)
                    .with_precision(precision.into())
                    .with_scale(scale.into());
            }
            fields.push(Arc::new(field.build().map_err(failure)?));
            columns.push(Cells { kind: *kind, values, are_present: Vec::new() });
        }
        let schema = Type::group_type_builder("schema").with_fields(fields).build().map_err(failure)?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let file = SerializedFileWriter::new(file, schema.into(), properties.into()).map_err(failure)?;
        Ok(Self { file, columns, count: 0 })
    }

    fn next_cell(&mut self, is_present: bool) -> Option<&mut Values> {
        let at = self.count % self.columns.len();
        self.count += 1;
        self.columns[at].are_present.push(is_present.into());
        is_present.then_some(&mut self.columns[at].values)
    }

    /// Empty text is a missing cell.
    pub fn text(&mut self, text: &str) -> Result<()> {
        let kind = self.columns[self.count % self.columns.len()].kind;
        let pushed = match self.next_cell(!text.is_empty()) {
            None => Some(()),
            Some(Values::Texts(values)) => {
                values.push(text.into());
                Some(())
            }
            Some(Values::Integers(values)) => integer(text, kind).map(|value| values.push(value)),
            Some(Values::Singles(values)) => text.parse().ok().map(|value| values.push(value)),
            Some(Values::Days(values)) => text.parse().ok().map(|day: NaiveDate| values.push(day.to_epoch_days())),
            Some(Values::Decimals(values)) => {
                unscaled(text, kind).map(|value| values.push(value.to_be_bytes().to_vec().into()))
            }
            Some(Values::Numbers(values)) => text.parse().ok().map(|value| values.push(value)),
            Some(Values::Truths(values)) => text.parse().ok().map(|value| values.push(value)),
        };
        pushed
            .ok_or_else(|| Error::input(format!("{} does not have the type of its column's first part", quoted(text))))
    }

    pub fn number(&mut self, value: f64) -> Result<()> {
        match self.next_cell(!value.is_nan()) {
            Some(Values::Numbers(values)) => values.push(value),
            Some(_) => return Err(Error::System("a number was written to a column of another type".into())),
            None => {}
        }
        Ok(())
    }

    pub fn end_row(&mut self) -> Result<()> {
        if self.count >= GROUP_CELLS { self.write_group().map_err(failure) } else { Ok(()) }
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        use std::mem::take;
        let mut group = self.file.next_row_group()?;
        for Cells { values, are_present, .. } in &mut self.columns {
            let Some(mut column) = group.next_column()? else { break };
            let levels = take(are_present);
            match values {
                Values::Texts(values) => {
                    column.typed::<ByteArrayType>().write_batch(&take(values), Some(&levels), None)
                }
                Values::Integers(values) => column.typed::<Int64Type>().write_batch(&take(values), Some(&levels), None),
                Values::Numbers(values) => column.typed::<DoubleType>().write_batch(&take(values), Some(&levels), None),
                Values::Singles(values) => column.typed::<FloatType>().write_batch(&take(values), Some(&levels), None),
                Values::Days(values) => column.typed::<Int32Type>().write_batch(&take(values), Some(&levels), None),
                Values::Decimals(values) => {
                    column.typed::<FixedLenByteArrayType>().write_batch(&take(values), Some(&levels), None)
                }
                Values::Truths(values) => column.typed::<BoolType>().write_batch(&take(values), Some(&levels), None),
            }?;
            column.close()?;
        }
        self.count = 0;
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<AtomicFile> {
        if self.count > 0 {
            self.write_group().map_err(failure)?;
        }
        self.file.into_inner().map_err(failure)
    }
}
