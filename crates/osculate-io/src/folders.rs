//! Columns that a partitioned table keeps in the names of its folders, such as `year=2020`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use osculate::internal::find_column;
use percent_encoding::percent_decode_str;

use crate::ReadOptions;
use crate::cells::Evidence;

/// What Hive, Spark and Arrow call the folder of the rows whose cell is missing.
const MISSING_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// The columns that the folders of some files name, each with what its cells look like.
#[derive(Default)]
pub(crate) struct Folders(pub BTreeMap<String, Evidence>);

/// The name and value in each folder of a file.
pub(crate) fn cells(file: &Path) -> impl Iterator<Item = (String, String)> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().trim().to_owned();
    let pairs = file.parent().into_iter().flatten().filter_map(|folder| folder.to_str()?.split_once('='));
    pairs
        .filter(|(name, _)| !name.is_empty())
        .map(move |(name, value)| (decoded(name), if value == MISSING_FOLDER { String::new() } else { decoded(value) }))
}

impl Folders {
    /// Folders that `path` itself spells out are the same for all rows, and count only if a model needs them.
    pub fn of(path: &Path, files: &[PathBuf], options: &ReadOptions) -> Self {
        let mut columns = BTreeMap::<String, Evidence>::new();
        // A model of a matrix takes columns by position, and would be given one too many.
        for file in files.iter().filter(|_| options.only.is_some() || options.matrix_width.is_none()) {
            let shared = file.iter().zip(path).take_while(|(own, given)| own == given).count();
            let skipped = if options.only.is_some() { 0 } else { shared };
            for (name, value) in cells(&file.iter().skip(skipped).collect::<PathBuf>()) {
                let is_needed = options.only.iter().flatten().chain(&options.keep);
                if options.only.is_none() || is_needed.into_iter().any(|known| find_column(&[&name], known).is_ok()) {
                    columns.entry(name).or_default().add(&value, 0, &options.missing_values);
                }
            }
        }
        Self(columns)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }
}
