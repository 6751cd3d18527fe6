//! Writing models, predictions and temporary data.

mod atomic;
mod csv_writer;
mod spill;

pub use atomic::{AtomicFile, check_output, save_bytes};
pub use csv_writer::CsvWriter;
pub use spill::Spill;
