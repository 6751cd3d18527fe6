//! Writing models, predictions and temporary data.

mod atomic;
mod csv_writer;
mod parquet_writer;
mod spill;
mod table_writer;

pub use atomic::{AtomicFile, check_output, save_bytes};
pub use csv_writer::CsvWriter;
pub use spill::Spill;
pub(crate) use spill::temporary_file;
pub use table_writer::{CellType, TableWriter};
