//! How data files are read.

use clap::Args;
use osculate_io::ReadOptions;

use super::{ResourceFlags, values};
use crate::Result;

#[derive(Args, Clone)]
#[command(next_help_heading = "Reading files")]
pub struct ReadFlags {
    /// Columns to leave out, separated by commas
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// The field separator: a character, tab or space [default: from the file]
    #[arg(long, value_name = "C", value_parser = values::delimiter, alias = "sep")]
    delimiter: Option<char>,
    /// The decimal mark: . or , [default: from the file]
    #[arg(long, value_name = "C")]
    decimal: Option<char>,
    /// The text encoding, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "E")]
    pub encoding: Option<String>,
    /// The first row holds names, even if it looks like data
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is data, and the columns are 1, 2, ...
    #[arg(long)]
    no_header: bool,
    /// Whether each row starts with a name that has no cell in the header, as R writes it [default: from the file]
    #[arg(long, value_name = "BOOL")]
    row_names: Option<bool>,
    /// Reads the columns in which a Parquet file stores the index of a data frame
    #[arg(long)]
    read_index: bool,
    /// How to read 03/04/2020
    #[arg(long, value_name = "ORDER", value_parser = ["dmy", "mdy"])]
    pub date_order: Option<String>,
    /// The latest year that two digits can mean, such as 2025 for dates of birth
    #[arg(long, value_name = "YEAR")]
    last_year: Option<i32>,
    /// Whether the last row holds totals, and is skipped [default: from the file]
    #[arg(long, value_name = "BOOL")]
    total_row: Option<bool>,
    /// More words or numbers that mark a missing cell, separated by commas
    #[arg(long, value_name = "WORDS", value_delimiter = ',', allow_hyphen_values = true)]
    pub missing_values: Vec<String>,
    /// Words such as NA that are names of categories, and do not mark a missing cell
    #[arg(long, value_name = "WORDS", value_delimiter = ',')]
    not_missing: Vec<String>,
    /// The sheet of an .xlsx file, by name or by position from 1
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The index of the first feature in a LIBSVM file: 0 or 1
    #[arg(long, value_name = "N")]
    index_base: Option<u32>,
}

impl ReadFlags {
    pub fn options(&self, resources: &ResourceFlags) -> Result<ReadOptions> {
        let mut options = ReadOptions::default();
        options.skip = self.ignore.clone();
        options.delimiter = self.delimiter;
        options.decimal = self.decimal;
        options.encoding = self.encoding.clone();
        options.header = self.header;
        options.no_header = self.no_header;
        options.date_order = self.date_order.as_deref().map(str::parse).transpose()?;
        options.missing_values = self.missing_values.clone();
        options.not_missing.clone_from(&self.not_missing);
        (options.row_names, options.read_index) = (self.row_names, self.read_index);
        options.last_year = self.last_year;
        options.total_row = self.total_row;
        options.sheet = self.sheet.clone();
        options.index_base = self.index_base;
        options.threads = Some(resources.memory().parsing_threads(resources.threads()));
        options.memory_limit = Some(resources.memory().left());
        options.temp_dir.clone_from(&resources.temp_dir);
        Ok(options)
    }
}
