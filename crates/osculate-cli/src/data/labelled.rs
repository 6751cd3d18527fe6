//! A file whose rows have a target.

use std::path::{Path, PathBuf};

use osculate::internal::{Side, counted, find_column, listed};
use osculate::{Dataset, Target};
use osculate_io::{Batch, Reader};

use super::keys::{KeyColumns, numbers};
use super::truths::Spelling;
use crate::{Console, Error, Result};

pub struct LabelledFile {
    pub reader: Reader,
    /// As the file spells it. A LIBSVM file has labels instead.
    pub target: Option<String>,
    /// All of them, if there are several.
    pub targets: Vec<String>,
    pub keys: KeyColumns,
    pub spelling: Spelling,
    path: PathBuf,
    rows_read: usize,
    rows_dropped: usize,
}

/// Rows that have a target, each with its position among the file's rows.
pub struct Labelled {
    pub data: Dataset<'static>,
    pub positions: Vec<usize>,
}

/// The rows of a batch to train on, and those that are held out.
pub fn split(batch: &Dataset<'_>, positions: &[usize], sides: &[Side]) -> (Labelled, Labelled) {
    let part = |wanted: Side| {
        let rows: Vec<usize> = (0..sides.len()).filter(|&row| sides[row] == wanted).collect();
        Labelled { data: batch.take(&rows), positions: rows.iter().map(|&row| positions[row]).collect() }
    };
    (part(Side::Training), part(Side::Held))
}

impl LabelledFile {
    pub fn new(reader: Reader, path: &Path, target: Option<&str>) -> Result<Self> {
        let names = reader.column_names();
        let target = match target {
            _ if reader.index_base().is_some() => None,
            Some(name) => Some(names[find_column(names, name).map_err(|error| reader.locate(error, 0))?].clone()),
            None => {
                let names = listed(names.iter().map(|name| format!("'{name}'")));
                return Err(Error::input(format!("--target must name the column to predict: {names}")).in_file(path));
            }
        };
        let targets = Vec::new();
        let keys = KeyColumns::default();
        let spelling = Spelling::AS_READ;
        Ok(Self { reader, target, targets, keys, spelling, path: path.into(), rows_read: 0, rows_dropped: 0 })
    }

    /// Reads all of `targets`, if there are several. The first is the one that it has.
    pub fn with_targets(mut self, targets: &[String]) -> Result<Self> {
        for name in targets.iter().filter(|_| targets.len() > 1) {
            let names = self.reader.column_names();
            self.targets.push(names[find_column(names, name).map_err(|error| self.reader.locate(error, 0))?].clone());
        }
        Ok(self)
    }

    /// The next rows, of which there is at least one. The end of a file with none is an error.
    pub fn next(&mut self, console: &Console) -> Result<Option<Labelled>> {
        while let Some(batch) = self.reader.next_batch()? {
            let labelled = self.rows_of(batch)?;
            console.progress(format!("reading {}: {}", self.path.display(), counted(self.rows_read, "row")));
            if labelled.is_some() {
                return Ok(labelled);
            }
        }
        match self.rows_read {
            0 => Err(Error::input("there are no rows of data").in_file(&self.path)),
            all if all == self.rows_dropped => Err(Error::input("no rows have a target").in_file(&self.path)),
            _ => Ok(None),
        }
    }

    /// Those of the reader's next batch that have a target, if any has.
    pub fn rows_of(&mut self, mut batch: Batch) -> Result<Option<Labelled>> {
        self.rows_read += batch.rows;
        let target = match &self.target {
            Some(name) => self.spelling.restore(batch.table.remove(name)?),
            None => Target::numbers(batch.labels.unwrap_or_default()),
        };
        let others: Vec<&[f64]> =
            self.targets.iter().skip(1).filter_map(|name| numbers(batch.table.column(name).ok()?)).collect();
        let is_present = |&row: &usize| has_value(&target, row) && others.iter().all(|values| !values[row].is_nan());
        let present: Vec<usize> = (0..batch.rows).filter(is_present).collect();
        self.rows_dropped += batch.rows - present.len();
        if present.is_empty() {
            return Ok(None);
        }
        let (table, target) = match present.len() == batch.rows {
            true => (batch.table, target),
            false => (batch.table.take(&present), target.take(&present)),
        };
        let positions: Vec<usize> = present.iter().map(|row| batch.first_row + row).collect();
        let data = self.keys.dataset(table, target, &self.targets);
        let data = data.map_err(|error| self.locate(error, |row| positions.get(row).copied()))?;
        Ok(Some(Labelled { data, positions }))
    }

    /// Says what was decided about the file, once it has been read.
    pub fn announce(&self, prefix: &str, console: &Console) {
        let dropped = format!("dropped {} with no target", counted(self.rows_dropped, "row"));
        for note in self.reader.notes().into_iter().chain((self.rows_dropped > 0).then_some(dropped)) {
            console.note(&format!("{prefix}{note}"));
        }
    }

    /// The line of a row, after its part if the table has several.
    pub fn name_row(&self, row: usize) -> String {
        let mut place = self.reader.place(row);
        place.file.take_if(|file| *file == self.path);
        place.to_string()
    }

    /// Gives the file, line and column to an error. `position` finds its row among those of the file.
    pub fn locate(&self, mut error: osculate::Error, position: impl FnOnce(usize) -> Option<usize>) -> Error {
        if let osculate::Error::Data { row, column, is_in_target, .. } = &mut error {
            *row = row.and_then(position);
            if *is_in_target {
                column.clone_from(&self.target);
            }
        }
        self.reader.locate(error, 0)
    }
}

fn has_value(target: &Target<'_>, row: usize) -> bool {
    match target {
        Target::Numbers(values) => !values[row].is_nan(),
        Target::Classes { codes, labels } => (codes[row] as usize) < labels.len(),
        _ => true,
    }
}
