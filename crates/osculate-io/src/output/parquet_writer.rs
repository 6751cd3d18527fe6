//! Parquet, which keeps text and labels exactly as they are.

use std::collections::HashSet;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, Int64Type};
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
}

/// The cells of a column in the present group. Missing ones have no value.
struct Cells {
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

impl ParquetWriter {
    pub fn new(file: AtomicFile, titles: &[(String, CellType)]) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        for (title, kind) in titles {
            if !seen.insert(title) {
                return Err(Error::input(format!("the output would have two columns called {}", quoted(title))));
            }
            let (physical, values) = match kind {
                CellType::Text => (Physical::BYTE_ARRAY, Values::Texts(Vec::new())),
                CellType::Integer => (Physical::INT64, Values::Integers(Vec::new())),
                CellType::Number => (Physical::DOUBLE, Values::Numbers(Vec::new())),
                CellType::Truth => (Physical::BOOLEAN, Values::Truths(Vec::new())),
            };
            let field = Type::primitive_type_builder(title, physical)
                .with_repetition(Repetition::OPTIONAL)
                .with_logical_type((*kind == CellType::Text).then_some(LogicalType::String));
            fields.push(Arc::new(field.build().map_err(failure)?));
            columns.push(Cells { values, are_present: Vec::new() });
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
        let pushed = match self.next_cell(!text.is_empty()) {
            None => Some(()),
            Some(Values::Texts(values)) => {
                values.push(text.into());
                Some(())
            }
            Some(Values::Integers(values)) => text.parse().ok().map(|value| values.push(value)),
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
        for Cells { values, are_present } in &mut self.columns {
            let Some(mut column) = group.next_column()? else { break };
            let levels = take(are_present);
            match values {
                Values::Texts(values) => {
                    column.typed::<ByteArrayType>().write_batch(&take(values), Some(&levels), None)
                }
                Values::Integers(values) => column.typed::<Int64Type>().write_batch(&take(values), Some(&levels), None),
                Values::Numbers(values) => column.typed::<DoubleType>().write_batch(&take(values), Some(&levels), None),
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
