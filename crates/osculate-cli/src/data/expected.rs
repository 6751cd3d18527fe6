//! Reads a later file in the way that the training file was read.

use std::borrow::Cow;
use std::path::Path;

use osculate::internal::{find_wanted, marks_missing};
use osculate::{ColumnRole, Dataset, Label, Model, Notation, Table, Values};
use osculate_io::{Description, ReadOptions, Reader, is_total};

use super::LabelledFile;
use super::footprint::model_bytes;
use crate::flags::ModelFlags;
use crate::memory::Memory;
use crate::{Error, Result};

const ATTRIBUTE: &str = "training_file";
/// About the least that a row takes in a file: a digit, a separator, a label and a line end.
const SHORTEST_ROW_BYTES: usize = 4;

/// What a model needs of a file.
pub struct Expected {
    /// Features, then any offset, exposure and weight. A model of a matrix has no named features.
    columns: Vec<(String, ColumnRole)>,
    matrix_width: Option<usize>,
    target: Option<String>,
    /// All the targets, if there are several.
    targets: Vec<String>,
    /// `Category` or `Number`, unless the cells should decide.
    target_role: Option<ColumnRole>,
    description: Description,
    /// Columns, each with a word for missing that is a category in it.
    named_levels: Vec<(String, String)>,
    /// The same for words for a total.
    levels_like_totals: Vec<(String, String)>,
    /// The memory that the model takes and its scores for each row, once there is a model.
    model_size: Option<(u64, usize)>,
    /// Columns that a command reads beside the model's.
    extras: Vec<String>,
}

impl Expected {
    /// From a batch of training rows, before there is a model.
    pub fn of_training(
        table: &Table<'_>,
        flags: &ModelFlags,
        target: (Option<String>, bool),
        description: Description,
        named_levels: Vec<(String, String)>,
    ) -> Self {
        let weight = flags.weight.as_ref().or(flags.statistics.trials.as_ref());
        let weight = weight.and_then(|name| table.column(name).ok()).map(|column| &column.name);
        let columns = table.columns().iter().map(|column| {
            let role = match column.values {
                _ if Some(&column.name) == weight => ColumnRole::Weight,
                Values::Categories { .. } => ColumnRole::Category,
                Values::Dates(_) => ColumnRole::Date,
                _ if column.notation == Notation::Duration => ColumnRole::Duration,
                _ => ColumnRole::Number,
            };
            (column.name.clone(), role)
        });
        let (target, is_text) = target;
        let target_role = is_text.then_some(ColumnRole::Category);
        let columns = columns.collect();
        let extras = Vec::new();
        let targets = if flags.targets.len() > 1 { flags.targets.clone() } else { Vec::new() };
        Self {
            columns,
            matrix_width: None,
            target,
            targets,
            target_role,
            description,
            named_levels,
            levels_like_totals: Vec::new(),
            model_size: None,
            extras,
        }
    }

    /// `target` overrides the name that the model recorded.
    pub fn of_model(model: &Model, target: Option<String>) -> Self {
        let named = model.columns().into_iter().map(|(name, role)| (name.to_owned(), role));
        let (mut recorded, columns): (Vec<_>, Vec<_>) = named.partition(|column| column.1 == ColumnRole::Target);
        let target_role = match model.classes().last() {
            _ if model.derived_target().is_some() => None,
            None => Some(ColumnRole::Number),
            Some(Label::Text(_)) => Some(ColumnRole::Category),
            Some(_) => None,
        };
        let target = target.or(recorded.pop().map(|column| column.0));
        let mut description: Description =
            model.attribute(ATTRIBUTE).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        description.missing_values = model.missing_values().to_vec();
        let classes = model.classes().iter().map(Label::to_string).filter(|label| marks_missing(label));
        let classes = classes.filter_map(|label| Some((target.clone()?, label)));
        Self {
            columns,
            matrix_width: model.matrix_width(),
            named_levels: classes.chain(model.levels_that(marks_missing)).collect(),
            levels_like_totals: model.levels_that(is_total).into_iter().collect(),
            target,
            targets: Vec::new(),
            target_role,
            model_size: Some((model_bytes(model), model.outputs())),
            extras: Vec::new(),
            description,
        }
    }

    /// Has labelled rows hold these columns too, read as their cells suggest.
    pub fn with_columns(self, extras: &[String]) -> Self {
        Self { extras: extras.to_vec(), ..self }
    }

    pub fn target(&self) -> Option<&str> {
        self.target.as_deref()
    }

    /// The rows as the model takes them.
    pub fn without_extras<'a>(&self, data: &'a Dataset<'_>) -> osculate::Result<Cow<'a, Dataset<'a>>> {
        if self.extras.is_empty() || self.matrix_width.is_none() {
            return Ok(Cow::Borrowed(data));
        }
        Dataset::new(self.features_only(data.table().clone(), &self.extras), data.target().clone()).map(Cow::Owned)
    }

    pub fn record_in(&self, model: &mut Model) {
        model.set_attribute(ATTRIBUTE, serde_json::json!(self.description).to_string());
    }

    /// Opens a file to predict.
    pub fn open(&self, path: &Path, options: ReadOptions) -> Result<Reader> {
        self.open_columns(path, options, self.columns.iter().filter(|column| column.1.is_needed()))
    }

    /// The same for survival curves, which need the strata too.
    pub fn open_stratified(&self, path: &Path, options: ReadOptions) -> Result<Reader> {
        self.open_columns(path, options, self.columns.iter().filter(|column| column.1 != ColumnRole::Weight))
    }

    /// Opens a file to evaluate on.
    pub fn open_labelled(&self, path: &Path, mut options: ReadOptions) -> Result<LabelledFile> {
        options.skip.retain(|name| Some(name) != self.target.as_ref());
        options.needed.extend(self.target.clone());
        let target = self.target.clone().map(|name| (name, self.target_role.unwrap_or(ColumnRole::Target)));
        // A target is the one role that leaves the cells to decide.
        let extras: Vec<_> = self.extras.iter().map(|name| (name.clone(), ColumnRole::Target)).collect();
        options.skip.retain(|name| !self.extras.contains(name));
        let others: Vec<_> = self.targets.iter().map(|name| (name.clone(), ColumnRole::Number)).collect();
        let reader =
            self.open_columns(path, options, self.columns.iter().chain(&target).chain(&others).chain(&extras))?;
        LabelledFile::new(reader, path, self.target.as_deref())?.with_targets(&self.targets)
    }

    /// A model of a matrix takes columns by position, so those that have another job must make way.
    pub fn features_only<'a>(&self, mut table: Table<'a>, kept: &[String]) -> Table<'a> {
        for name in self.target.iter().chain(kept) {
            if self.matrix_width.is_some_and(|width| table.width() > width) {
                _ = table.remove(name);
            }
        }
        table
    }

    fn open_columns<'a>(
        &self,
        path: &Path,
        mut options: ReadOptions,
        columns: impl Iterator<Item = &'a (String, ColumnRole)> + Clone,
    ) -> Result<Reader> {
        if let Some((bytes, outputs)) = self.model_size {
            let memory = Memory::offered_in(&options).take(bytes, "the model")?;
            options.memory_limit = Some(memory.reader());
            options.batch_bytes =
                Some(options.chunk_bytes().min(SHORTEST_ROW_BYTES.saturating_mul(memory.rows_to_score(outputs))));
        }
        options.follow(&self.description);
        options.levels_like_totals.clone_from(&self.levels_like_totals);
        options.named_levels = Some(self.named_levels.clone());
        let numbers = self.columns.iter().filter(|column| column.1 == ColumnRole::Number).count();
        options.matrix_width = Some(self.matrix_width.unwrap_or(numbers));
        if self.matrix_width.is_none() {
            options.only = Some(columns.clone().map(|column| column.0.clone()).collect());
            for (name, role) in columns.clone() {
                match role {
                    ColumnRole::Target | ColumnRole::Outcome => {}
                    ColumnRole::Category | ColumnRole::Text | ColumnRole::Stratum => {
                        options.categorical.push(name.clone())
                    }
                    ColumnRole::Date => options.dates.push(name.clone()),
                    ColumnRole::Duration => options.durations.push(name.clone()),
                    _ => options.numeric.push(name.clone()),
                }
            }
        }
        let reader = Reader::open(path, &options)?;
        if reader.index_base().is_none() {
            self.check_numbering(reader.column_names().len()).map_err(|error| error.in_file(path))?;
            for (name, _) in columns.clone().filter(|column| column.1.is_needed() || column.1 == ColumnRole::Target) {
                // A column to group by may well be one of the model's.
                let is_wanted =
                    |other: &str| !self.extras.contains(name) && columns.clone().any(|column| column.0 == other);
                let absent = |error| match reader.remembered_encoding() {
                    Some(encoding) => encoding.blame(reader.locate(error, 0)),
                    None => reader.locate(error, 0),
                };
                find_wanted(reader.column_names(), name, &is_wanted).map_err(absent)?;
            }
        }
        Ok(reader)
    }

    /// With no names to go by, one column more or less would shift the others unnoticed.
    fn check_numbering(&self, count: usize) -> Result<()> {
        let Some(expected) = self.description.numbered_columns else { return Ok(()) };
        if count == expected || (count + 1 == expected && self.target == Some(expected.to_string())) {
            return Ok(());
        }
        Err(Error::input(format!(
            "there are {count} columns, but the training file had {expected} and no header, so they go by position"
        )))
    }
}

/// Sparse rows are as wide as their last entry, and features past the model's have no coefficient.
pub fn fit_width<'a>(table: Table<'a>, model: &Model) -> Table<'a> {
    let numbers = || model.columns().iter().filter(|column| column.1 == ColumnRole::Number).count();
    if table.is_sparse() { table.with_sparse_width(model.matrix_width().unwrap_or_else(numbers)) } else { table }
}

/// The same for labelled rows.
pub fn for_model<'a>(data: &'a Dataset<'_>, model: &Model) -> osculate::Result<Cow<'a, Dataset<'a>>> {
    if !data.table().is_sparse() {
        return Ok(Cow::Borrowed(data));
    }
    Dataset::new(fit_width(data.table().clone(), model), data.target().clone()).map(Cow::Owned)
}
