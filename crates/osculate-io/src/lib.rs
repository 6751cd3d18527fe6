//! Files in and out of Osculate: tables as users save them, and output that a failed run cannot harm.
//!
//! ```
//! use osculate_io::{ReadOptions, Reader};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("prices.csv");
//! std::fs::write(&path, "town;price\nBonn;1.200,50\nKiel;980,00\n")?;
//!
//! let mut reader = Reader::open(&path, &ReadOptions::default())?;
//! assert_eq!(reader.column_names(), ["town", "price"]);
//! assert_eq!(reader.read_all()?.table.rows(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![warn(missing_docs)]

mod batch;
mod budget;
mod cells;
mod date_order;
mod description;
mod error;
mod flag_wording;
mod folders;
mod formats;
mod held_text;
mod level_count;
#[doc(hidden)]
pub mod limits;
mod model_file;
mod notes;
mod options;
mod output;
mod part_kinds;
mod parts;
mod reader;
mod selection;
mod sequences;
mod text;
mod totals;

pub use batch::Batch;
pub use date_order::DateOrder;
pub use error::{Error, Place, Result};
pub use options::ReadOptions;
pub use output::save_bytes;
pub use reader::Reader;
// Shared with the other Osculate crates. Not part of the interface: they may change in any release.
#[doc(hidden)]
pub use {
    description::Description,
    flag_wording::FlagWording,
    held_text::{HeldText, read_held_text},
    level_count::LevelCounts,
    model_file::{load_model_bytes, model_file_bytes},
    output::{AtomicFile, CellType, CsvWriter, Spill, TableWriter, check_output},
    sequences::{SequenceFormat, SequenceOptions, SequenceReader, Token},
    text::{RememberedEncoding, TextLines},
    totals::is_total,
};
