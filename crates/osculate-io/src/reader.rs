//! One stream of rows from a file or from the parts of a data set.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use osculate::internal::find_column;
use osculate::{Table, Values};

use crate::batch::Piece;
use crate::budget::Budget;
use crate::cells::{Kind, same_currency};
use crate::error::quoted;
use crate::folders::Folders;
use crate::formats::{self, Context, Schema, Source};
use crate::level_count::LevelCounts;
use crate::text::Workers;
use crate::totals::{LastRows, Totals};
use crate::{
    Batch, CellType, Description, Error, Place, ReadOptions, RememberedEncoding, Result, limits, part_kinds, parts,
};

/// While streaming, older jumps between rows and lines are forgotten.
const REMEMBERED_JUMPS: usize = 1 << 18;

/// Reads a table or a LIBSVM file, whole or a batch at a time.
pub struct Reader {
    path: PathBuf,
    files: Vec<PathBuf>,
    /// The first row of each file that has been opened.
    file_starts: Vec<usize>,
    /// Rows at which lines stop following on, each with its line.
    jumps: VecDeque<(usize, usize)>,
    rows: usize,
    /// Dropped at the end of its file, to free its buffers.
    source: Option<Box<dyn Source>>,
    schema: Schema,
    /// Where the first part's columns are in the current part's table.
    order: Option<Vec<usize>>,
    context: Context,
    workers: Workers,
    levels: LevelCounts,
    named_levels: BTreeSet<(String, String)>,
    totals: Totals,
    /// What came after a row that looked like totals.
    ahead: Option<Piece>,
    /// The columns to skip that no part has had so far, and whether all others are read.
    unmet: Vec<String>,
    reads_all: bool,
    failure: Option<Error>,
}

impl Reader {
    /// Opens a file, a folder or glob of parts, or standard input for `-`, and settles how to read it.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        options.check()?;
        let files = parts::expand(path.as_ref())?;
        let workers = Workers::new(options.threads)?;
        let mut options = ReadOptions { has_parts: files.len() > 1, ..options.clone() };
        part_kinds::settle(&files, &mut options, &workers);
        let folders = Folders::of(path.as_ref(), &files, &options);
        let mut context = Context::new(options, folders);
        if files.len() > 1 {
            context.notes.add(format!("read {} files as the parts of one table", files.len()));
        }
        let (source, schema) = formats::open(&files[0], &mut context).map_err(|error| error.in_file(&files[0]))?;
        let unmet =
            context.options.skip.iter().filter(|name| find_column(&schema.names, name).is_err()).cloned().collect();
        Ok(Self {
            totals: Totals::default(),
            ahead: None,
            unmet,
            reads_all: context.options.only.is_none(),
            path: path.as_ref().into(),
            files,
            file_starts: vec![0],
            jumps: VecDeque::new(),
            rows: 0,
            source: Some(source),
            schema,
            order: None,
            context,
            workers,
            levels: LevelCounts::default(),
            named_levels: BTreeSet::new(),
            failure: None,
        })
    }

    /// Every column of the file, whether or not it is read. A LIBSVM file has none.
    pub fn column_names(&self) -> &[String] {
        &self.schema.names
    }

    /// The type of a kept column's cells, which is text unless the file has types.
    #[doc(hidden)]
    pub fn kept_type(&self, name: &str) -> CellType {
        self.schema.kept_types.get(name).copied().unwrap_or(CellType::Text)
    }

    /// Whether the rows come from several files.
    #[doc(hidden)]
    pub fn has_parts(&self) -> bool {
        self.files.len() > 1
    }

    /// The index of the first feature if this is a LIBSVM file, to be passed on when reading a test file.
    pub fn index_base(&self) -> Option<u32> {
        self.schema.index_base
    }

    /// How the file is read, for a model to keep.
    #[doc(hidden)]
    pub fn description(&self) -> Description {
        let numbered_columns = self.schema.numbered.then_some(self.schema.names.len());
        Description { index_base: self.schema.index_base, numbered_columns, ..self.context.description.clone() }
    }

    /// The encoding, if it is only that of the training file.
    #[doc(hidden)]
    pub fn remembered_encoding(&self) -> Option<&RememberedEncoding> {
        self.context.remembered.as_ref()
    }

    /// Each column so far in which a usual word for missing was a category, with that word.
    #[doc(hidden)]
    pub fn named_levels(&self) -> Vec<(String, String)> {
        self.named_levels.iter().cloned().collect()
    }

    /// The next rows, of which there is at least one. Columns have the same order and kinds in every batch.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.jumps.drain(..self.jumps.len().saturating_sub(REMEMBERED_JUMPS));
        self.advance()
    }

    /// All remaining rows. Having none is an error.
    pub fn read_all(&mut self) -> Result<Batch> {
        self.context.options.category_limit.get_or_insert(limits::CATEGORIES);
        let batches = std::iter::from_fn(|| self.advance().transpose()).collect::<Result<_>>()?;
        Batch::concat(batches).map_err(|error| error.in_file(&self.path))
    }

    /// The decisions made so far, a sentence each. Counts are complete once every row has been read.
    pub fn notes(&self) -> Vec<String> {
        self.context.notes.sentences()
    }

    /// Where a data row that has been read came from. Rows count from 0 across all batches.
    pub fn place(&self, row: usize) -> Place {
        let file = self.file_starts.partition_point(|&start| start <= row) - 1;
        let jump = self.jumps.partition_point(|&(start, _)| start <= row).checked_sub(1).map(|at| self.jumps[at]);
        let line = jump.filter(|&(start, _)| start >= self.file_starts[file]).map(|(start, line)| line + (row - start));
        let row = line.is_none().then(|| row - self.file_starts[file] + 1);
        Place { file: Some(self.files[file].clone()), line, row, column: None }
    }

    /// Gives the file and line to an error about rows that start at `first_row`.
    pub fn locate(&self, error: osculate::Error, first_row: usize) -> Error {
        let is_about_data = matches!(error, osculate::Error::Data { .. });
        Error::from(error).placed(|place| match place.row {
            Some(row) => *place = Place { column: place.column.take(), ..self.place(first_row + row - 1) },
            None => place.file = is_about_data.then(|| self.path.clone()),
        })
    }

    /// Repeats an error once there has been one, so that rows are never skipped unnoticed.
    fn advance(&mut self) -> Result<Option<Batch>> {
        if let Some(error) = &self.failure {
            return Err(error.clone());
        }
        let next = self.next_rows().map_err(|error| error.in_file(&self.files[self.file_starts.len() - 1]));
        next.inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn next_rows(&mut self) -> Result<Option<Batch>> {
        loop {
            let Some(Piece { mut batch, mut lines }) = self.next_piece()? else {
                self.source = None;
                if self.file_starts.len() == self.files.len() {
                    self.context.notes.stop_watching();
                    return self
                        .unmet
                        .iter()
                        .try_for_each(|name| find_column(&self.schema.names, name).map(drop))
                        .map(|()| None)
                        .map_err(Into::into);
                }
                self.open_next_part()?;
                continue;
            };
            self.jumps.extend(lines.jumps.iter().map(|&(row, line)| (self.rows + row, line)));
            self.skip_totals(&mut batch, lines.unreadable.take())?;
            if batch.rows == 0 {
                continue;
            }
            for (name, sign) in &batch.currencies {
                let earlier = *self.context.description.currencies.entry(name.clone()).or_insert(*sign);
                same_currency(earlier, *sign).map_err(|error| error.in_column(name))?;
            }
            if let Some(order) = &self.order {
                let columns = order.iter().zip(&self.schema.read);
                let columns = columns.map(|(&at, (name, _))| {
                    let mut column = batch.table.columns()[at].clone();
                    column.name.clone_from(name);
                    column
                });
                batch.table = Table::from_columns(columns.collect())?;
            }
            if let Some(limit) = self.context.options.category_limit {
                batch.table.columns().iter().for_each(|column| self.levels.add(column));
                self.levels.check(limit)?;
            }
            for column in batch.table.columns() {
                let Values::Categories { levels, .. } = &column.values else { continue };
                let words = levels.iter().filter(|level| osculate::internal::marks_missing(level));
                self.named_levels.extend(words.map(|word| (column.name.clone(), word.clone())));
            }
            self.context.notes.watch(&batch.table, self.context.budget.for_notes());
            batch.first_row = self.rows;
            self.rows += batch.rows;
            return Ok(Some(batch));
        }
    }

    /// The next piece of the present file that has any rows.
    fn next_piece(&mut self) -> Result<Option<Piece>> {
        while let (None, Some(source)) = (&self.ahead, &mut self.source) {
            let Some(piece) = source.next_piece(&self.workers)? else {
                self.source = None;
                break;
            };
            self.context.notes.blank_rows += piece.lines.blank_rows;
            self.ahead = Some(piece).filter(|piece| piece.batch.rows > 0 || piece.lines.unreadable.is_some());
        }
        Ok(self.ahead.take())
    }

    /// Takes a file's last rows off, if they hold totals. An `unreadable` row like that has been taken off already.
    fn skip_totals(&mut self, batch: &mut Batch, unreadable: Option<Error>) -> Result<()> {
        let options = &self.context.options;
        let found = self.totals.add(&batch.table, &options.levels_like_totals);
        let verdict = match (options.total_row, found) {
            (Some(false), _) => LastRows::Data,
            (_, LastRows::Data) if unreadable.is_some() => LastRows::Totals(0),
            (Some(true), LastRows::Doubtful(rows)) => LastRows::Totals(rows),
            (Some(true), LastRows::Data) if !options.total_row_is_inherited => LastRows::Totals(1),
            _ => found,
        };
        if verdict != LastRows::Data {
            self.ahead = self.next_piece()?;
        }
        match verdict {
            LastRows::Doubtful(rows) if self.ahead.is_none() => {
                let problem =
                    "the last row may hold totals; give --total-row true to skip it, or --total-row false to read it";
                Err(Error::input(problem).placed(|place| *place = self.place(self.rows + batch.rows - rows)))
            }
            LastRows::Totals(rows) if self.ahead.is_none() => {
                batch.truncate(batch.rows - rows);
                self.context.notes.add("skipped the totals at the end of the table (--total-row)".into());
                Ok(())
            }
            _ => unreadable.map_or(Ok(()), Err),
        }
    }

    /// A later part must have the first one's columns, and is read with their kinds.
    fn open_next_part(&mut self) -> Result<()> {
        let file = &self.files[self.file_starts.len()];
        self.file_starts.push(self.rows);
        let names_of = |wanted: Option<Kind>| -> Vec<String> {
            let columns = self.schema.read.iter().filter(|(_, kind)| wanted.is_none_or(|wanted| wanted == *kind));
            columns.map(|(name, _)| name.clone()).collect()
        };
        let options = &mut self.context.options;
        options.numeric = names_of(Some(Kind::Numbers));
        options.durations = names_of(Some(Kind::Durations));
        options.dates = names_of(Some(Kind::Dates));
        options.categorical = names_of(Some(Kind::Categories));
        options.only = Some(names_of(None));
        options.index_base = self.schema.index_base;
        self.context.budget = Budget::new(options.memory_limit);
        self.context.notes.past_first_part = true;
        self.totals = Totals::default();
        let (source, schema) = formats::open(file, &mut self.context)?;

        let first = self.files[0].display();
        if schema.index_base != self.schema.index_base {
            return Err(Error::input(format!("this part does not have the format of {first}")));
        }
        self.unmet.retain(|name| find_column(&schema.names, name).is_err());
        // A frame's index has no name, or one that pandas made up.
        let is_new = |name: &&String| {
            let is_index = name.is_empty()
                || ["__index_level_", "Unnamed: ", "__null_dask"].iter().any(|start| name.starts_with(start));
            !is_index
                && [&self.schema.names, &self.context.options.skip]
                    .iter()
                    .all(|known| find_column(known, name).is_err())
        };
        if self.reads_all
            && schema.names != self.schema.names
            && let Some(name) = schema.names.iter().find(is_new)
        {
            return Err(Error::input(format!(
                "this part has column {}, which {first} lacks; add it there, or leave it out with --ignore",
                quoted(name)
            )));
        }
        self.order = None;
        if schema.read != self.schema.read {
            let names: Vec<&String> = schema.read.iter().map(|(name, _)| name).collect();
            let position = |(name, _): &(String, Kind)| {
                let absent = |_| Error::input(format!("this part lacks column {}, which {first} has", quoted(name)));
                find_column(&names, name).map_err(absent)
            };
            self.order = Some(self.schema.read.iter().map(position).collect::<Result<_>>()?);
        }
        self.source = Some(source);
        Ok(())
    }
}
