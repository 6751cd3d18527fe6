//! The memory that a model's columns and vocabulary take. For a fit, it is counted while the rows stream by.

use osculate::internal::{Prose, counted, grouped, is_same_column};
use osculate::{ColumnRole, Dataset, Estimator, Model, Options, Target, Values};
use osculate_io::{LevelCounts, limits};

use crate::Result;
use crate::memory::Memory;

/// A level stays in the model as a name and as a key that finds it. Each is a copy of its text too.
const LEVEL_BYTES: u64 = 130;
const LEVEL_TEXTS: u64 = 2;
/// The survey before the solver has as much again, and so does the copy that is saved after it.
const SURVEYED_LEVEL_BYTES: u64 = 170;
const SURVEYED_LEVEL_TEXTS: u64 = 4;
/// What the reader, the survey and the model each know of a column.
const COLUMN_BYTES: u64 = 700;
/// What the survey and a batch of rows add to that for a while.
const SURVEYED_COLUMN_BYTES: u64 = 900;
/// A row's target, and where its indicators start.
const ENCODED_ROW_BYTES: u64 = 16;

pub fn hashes_levels(model: &Model) -> bool {
    let settings: serde_json::Value = serde_json::from_str(&model.settings_json()).unwrap_or_default();
    !settings["options"]["hash_bits"].is_null()
}

/// What a loaded model takes once it has predicted, beyond what the size of its file tells.
pub fn model_bytes(model: &Model) -> u64 {
    let columns = model.columns();
    let coefficients = model.coefficients().len() as u64;
    let has_levels = !hashes_levels(model)
        && columns.iter().any(|column| matches!(column.1, ColumnRole::Category | ColumnRole::Text));
    let levels = if has_levels { coefficients / model.outputs() as u64 } else { 0 };
    LEVEL_BYTES * levels + COLUMN_BYTES * columns.len() as u64
}

pub struct Footprint {
    /// With hashing there is no vocabulary.
    is_hashed: bool,
    options: Options,
    /// A fit with no penalty reads as text only what is named so.
    finds_text: bool,
    may_classify: bool,
    levels: LevelCounts,
    classes: LevelCounts,
    columns: u64,
    encoded_bytes: u64,
}

impl Footprint {
    /// `may_classify` says that a target of numbers could have many classes.
    pub fn new(mut estimator: Estimator, may_classify: bool) -> Self {
        let finds_text = !matches!(&estimator, Estimator::Linear(linear) if linear.alpha == 0.0.into());
        let options = estimator.options_mut().clone();
        let is_hashed = options.hash_bits.is_some();
        let (levels, classes) = Default::default();
        Self { is_hashed, options, finds_text, may_classify, levels, classes, columns: 0, encoded_bytes: 0 }
    }

    /// Refuses a vocabulary as soon as it is too large, without waiting for the end of the file. The fit itself answers
    /// for that of a text. `prose` is of the rows so far.
    pub fn add(&mut self, batch: &Dataset<'_>, prose: &Prose, memory: Memory) -> Result<()> {
        let table = batch.table();
        self.columns = table.columns().len() as u64;
        self.take_columns(memory)?;
        let cell = |values: &Values| {
            if matches!(values, Values::Categories { .. }) { size_of::<u32>() } else { size_of::<f64>() }
        };
        let row = table.columns().iter().map(|column| cell(&column.values)).sum::<usize>()
            + size_of::<u32>() * self.options.crosses.len();
        let cells = if table.is_sparse() { table.bytes() } else { row * table.rows() };
        self.encoded_bytes += cells as u64 + ENCODED_ROW_BYTES * table.rows() as u64;
        match batch.target() {
            Target::Classes { labels, .. } => {
                labels
                    .iter()
                    .map(ToString::to_string)
                    .for_each(|label| self.classes.add_level("", &label, label.len()));
            }
            Target::Numbers(values) if self.may_classify => {
                values.iter().for_each(|value| self.classes.add_level("", value.to_bits(), 0));
            }
            _ => {}
        }
        if self.is_hashed {
            return Ok(());
        }
        let mut prose = prose.clone();
        prose.absorb(Prose::of(table));
        let is_among = |names: &[String], name: &str| names.iter().any(|own| is_same_column(own, name));
        let is_found = |name: &str| {
            self.finds_text && prose.texts().any(|own| own == name) && !is_among(&self.options.categorical, name)
        };
        let is_text = |name: &str| is_among(&self.options.text, name) || is_found(name);
        table.columns().iter().filter(|column| !is_text(&column.name)).for_each(|column| self.levels.add(column));
        for (left, right) in &self.options.crosses {
            // The fit reports a name that is wrong.
            if let (Ok(left), Ok(right)) = (table.column(left), table.column(right)) {
                self.levels.add_cross(left, right);
            }
        }
        self.levels.check(limits::CATEGORIES)?;
        self.check_survey(memory)
    }

    /// The number of classes, if they were counted.
    pub fn classes(&self) -> usize {
        self.classes.count()
    }

    /// The rows as the solver has them, if they are in memory.
    pub fn encoded_bytes(&self) -> u64 {
        self.encoded_bytes
    }

    /// What is left beside the columns and the vocabulary of the model.
    pub fn take_from(&self, memory: Memory) -> Result<Memory> {
        let memory = self.take_columns(memory)?;
        self.check_survey(memory)?;
        memory.take(self.vocabulary_bytes(LEVEL_BYTES, LEVEL_TEXTS), "the categories")
    }

    fn take_columns(&self, memory: Memory) -> Result<Memory> {
        let columns = counted(self.columns as usize, "column");
        memory.take((COLUMN_BYTES + SURVEYED_COLUMN_BYTES) * self.columns, &columns)?;
        memory.take(COLUMN_BYTES * self.columns, &columns)
    }

    fn vocabulary_bytes(&self, each: u64, texts: u64) -> u64 {
        each * self.levels.count() as u64 + texts * self.levels.text_bytes() as u64
    }

    fn check_survey(&self, memory: Memory) -> Result<()> {
        let bytes = self.vocabulary_bytes(LEVEL_BYTES + SURVEYED_LEVEL_BYTES, LEVEL_TEXTS + SURVEYED_LEVEL_TEXTS);
        if bytes < memory.left() {
            return Ok(());
        }
        let own = grouped(self.levels.largest().1);
        let all = grouped(self.levels.count());
        Err(self.levels.refusal(&format!(
            "there are more categories than --memory-limit holds: about {all} so far, {own} of them in this column"
        )))
    }
}
