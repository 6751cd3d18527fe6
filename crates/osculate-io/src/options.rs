//! What the caller knows about a file. Whatever is left unset is worked out from the file.

use std::path::PathBuf;

use crate::cells::Rules;
use crate::{DateOrder, Description, Error, Result};

/// How to read a file. Columns are named as for [`osculate::Table::column`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// `--delimiter`: an ASCII separator. A space stands for any run of spaces and tabs.
    pub delimiter: Option<char>,
    /// `--decimal`: a point or a comma.
    pub decimal: Option<char>,
    /// `--encoding`: a name such as `windows-1252`. A byte-order mark overrides it.
    pub encoding: Option<String>,
    /// `--no-header`: the first row is data, and the columns are `1`, `2`, ...
    pub no_header: bool,
    /// `--header`: the first row holds names, even if it looks like data.
    pub header: bool,
    /// `--row-names`: whether each row starts with a name for which the header has no cell, as R writes it.
    pub row_names: Option<bool>,
    /// `--read-index`: reads the columns in which a Parquet file stores the index of a frame.
    pub read_index: bool,
    /// `--categorical`: columns to read as categories.
    pub categorical: Vec<String>,
    /// `--numeric`: columns to read as numbers.
    pub numeric: Vec<String>,
    /// Columns to read as dates.
    pub dates: Vec<String>,
    /// Columns to read as durations or times of day.
    pub durations: Vec<String>,
    /// `--keep`: columns whose text goes to [`Batch::kept`](crate::Batch::kept), whether or not they are in the table.
    pub keep: Vec<String>,
    /// `--ignore`: columns to leave out of the table.
    #[doc(hidden)]
    pub skip: Vec<String>,
    /// Whether a column in `skip` may be in some parts of the table alone.
    #[doc(hidden)]
    pub has_parts: bool,
    /// The only columns to put in the table. With it, a name that the file lacks is an error only in `keep`.
    pub only: Option<Vec<String>>,
    /// `--date-order`: how to read 03/04/2020.
    pub date_order: Option<DateOrder>,
    /// `--last-year`: the latest year that two digits can mean. Without it, those that could mean a year to come are
    /// refused.
    pub last_year: Option<i32>,
    /// `--total-row`: whether the last row of a file holds totals, and so is skipped.
    pub total_row: Option<bool>,
    /// Whether `total_row` was meant for another file, and so only settles a doubt.
    #[doc(hidden)]
    pub total_row_is_inherited: bool,
    /// Columns, each with a word for a total that a model knows as one of its levels.
    #[doc(hidden)]
    pub levels_like_totals: Vec<(String, String)>,
    /// A target of classes, whose leading zeros are part of its labels.
    #[doc(hidden)]
    pub classes: Option<String>,
    /// `--missing-values`: more words that mark a missing cell.
    pub missing_values: Vec<String>,
    /// `--not-missing`: words such as `NA` that are the names of categories, though they usually mark a missing cell.
    pub not_missing: Vec<String>,
    /// Columns, each with such a word that is a category in it. With this list, the reader decides on no others.
    #[doc(hidden)]
    pub named_levels: Option<Vec<(String, String)>>,
    /// Columns that are read even if they hold a frame's index, and whose levels stay as they are written.
    #[doc(hidden)]
    pub needed: Vec<String>,
    /// The features of a model that takes them by position.
    #[doc(hidden)]
    pub matrix_width: Option<usize>,
    /// How the training file was read.
    #[doc(hidden)]
    pub earlier: Description,
    /// `--sheet`: the name of a sheet, or its position from 1.
    pub sheet: Option<String>,
    /// `--index-base`: the index of the first feature in a LIBSVM file, 0 or 1.
    pub index_base: Option<u32>,
    /// `--threads`: the threads that parse. The default is all cores.
    pub threads: Option<usize>,
    /// The most categories in a column. By default batches have no limit, and a whole file has
    /// [`limits::CATEGORIES`](crate::limits::CATEGORIES).
    #[doc(hidden)]
    pub category_limit: Option<usize>,
    /// Roughly the bytes of input in a batch. The default is 1 MiB.
    #[doc(hidden)]
    pub batch_bytes: Option<usize>,
    /// The bytes that the reader may take while it streams, with the batch that it has just given out.
    #[doc(hidden)]
    pub memory_limit: Option<u64>,
    /// `--temp-dir`: where a sheet, or a Parquet file that cannot be read as it is, is copied to.
    #[doc(hidden)]
    pub temp_dir: Option<PathBuf>,
}

impl ReadOptions {
    /// What they say, before a format adds what it found.
    pub(crate) fn description(&self) -> Description {
        Description {
            missing_values: self.missing_values.clone(),
            encoding: self.encoding.clone(),
            sheet: self.sheet.clone(),
            delimiter_given: self.delimiter.is_some(),
            row_names: self.row_names,
            decimal: self.decimal,
            date_order: self.date_order,
            last_year: self.last_year,
            currencies: self.earlier.currencies.clone(),
            ..Description::default()
        }
    }

    /// Makes them read a file as an `earlier` one was read.
    #[doc(hidden)]
    pub fn follow(&mut self, earlier: &Description) {
        self.index_base = self.index_base.or(earlier.index_base);
        self.no_header |= earlier.numbered_columns.is_some() && !self.header;
        self.missing_values.extend(earlier.missing_values.iter().cloned());
        self.last_year = self.last_year.or(earlier.last_year);
        self.earlier.clone_from(earlier);
    }

    pub(crate) fn check(&self) -> Result<()> {
        let problem = if self.delimiter.is_some_and(|mark| !mark.is_ascii() || "\"\r\n\0".contains(mark)) {
            "--delimiter must be one ASCII character, and neither a quote nor a line end"
        } else if self.decimal.is_some_and(|mark| mark != '.' && mark != ',') {
            "--decimal must be '.' or ','"
        } else if self.index_base.is_some_and(|base| base > 1) {
            "--index-base must be 0 or 1"
        } else if self.not_missing.iter().any(|word| self.missing_values.contains(word)) {
            "--not-missing names a word that --missing-values marks as missing"
        } else if self.last_year.is_some_and(|year| !(1000..=9999).contains(&year)) {
            "--last-year must have four digits"
        } else if self.header && self.no_header {
            "--header contradicts --no-header"
        } else {
            return Ok(());
        };
        Err(Error::input(problem))
    }

    /// How to read the levels of a column. `found` are the words for missing that the file suggests are categories.
    pub(crate) fn levels(&self, column: &str, found: Option<&[&str]>) -> Rules {
        let is_own = |name: &String| osculate::internal::is_same_column(column, name);
        let words: Option<Vec<String>> = match &self.named_levels {
            None => found.map(|found| found.iter().map(|&word| word.into()).collect()),
            Some(known) => Some(known.iter().filter(|(name, _)| is_own(name)).map(|(_, word)| word.clone()).collect()),
        };
        let words = words.map(|words| [words, self.not_missing.clone()].concat());
        Rules { words, as_written: self.needed.iter().any(is_own), last_year: self.last_year }
    }

    /// `batch_bytes`, or its default.
    #[doc(hidden)]
    pub fn chunk_bytes(&self) -> usize {
        self.batch_bytes.unwrap_or(1 << 20).clamp(1, 1 << 30)
    }
}
