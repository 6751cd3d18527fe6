//! Data in memory, on disk or on a cluster, surveyed and encoded wherever it lives.

use std::borrow::Cow;

use osculate_engine::design::{Cluster, Rows, Source, Store, Stored};
use osculate_numerics::work::Work;

use super::Amendment;
use crate::cluster::SURVEY;
use crate::data::{Keys, Targets};
use crate::encode::{Encoder, Plan, Survey};
use crate::{Dataset, Error, Result, Target, Values};

/// A column of a batch with its name, which in a wide table outweigh its few cells.
const COLUMN_BYTES: usize = 160;
/// What the allocator adds to the text of a level.
const LEVEL_PADDING: usize = 16;
/// A class label with its text.
const LABEL_BYTES: usize = 64;

/// Rows to fit. A `&Dataset` converts with `into()`.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Data<'a> {
    /// In memory.
    Dataset(&'a Dataset<'a>),
    /// In batches, perhaps on disk.
    #[doc(hidden)]
    Spool(&'a Spool<'a>),
    /// On other machines.
    #[doc(hidden)]
    Cluster(&'a dyn Cluster),
}

impl<'a> From<&'a Dataset<'a>> for Data<'a> {
    fn from(dataset: &'a Dataset<'a>) -> Self {
        Self::Dataset(dataset)
    }
}

#[doc(hidden)]
impl<'a> From<&'a Spool<'a>> for Data<'a> {
    fn from(spool: &'a Spool<'a>) -> Self {
        Self::Spool(spool)
    }
}

/// Collects batches of rows in memory, and moves them to a store once they outgrow a budget.
pub struct Spool<'a> {
    held: Vec<Dataset<'static>>,
    stored: Stored<'a>,
    has_keys: bool,
    has_many_targets: bool,
    budget: u64,
    bytes: u64,
    /// The most columns of any batch.
    widest: usize,
    rows: usize,
    /// If it has no batches of its own: the spool whose batches it shows, and how it changes them.
    origin: Option<(&'a Spool<'a>, &'a Amendment)>,
}

impl<'a> Spool<'a> {
    /// A fit needs room for about twice the `budget` of bytes, as it encodes the batches.
    pub fn new(store: &'a dyn Store, budget: u64) -> Self {
        Self {
            held: Vec::new(),
            stored: Stored::new(store),
            has_keys: false,
            has_many_targets: false,
            budget,
            bytes: 0,
            widest: 0,
            rows: 0,
            origin: None,
        }
    }

    pub(super) fn amended(&'a self, amendment: &'a Amendment) -> Self {
        Self { held: Vec::new(), stored: Stored::new(self.stored.store), origin: Some((self, amendment)), ..*self }
    }

    /// Adds a batch, which has the columns of the others. Sparse ones may differ in width.
    pub fn push(&mut self, batch: Dataset<'static>) -> Result<()> {
        self.bytes += bytes_of(&batch) as u64;
        (self.widest, self.rows) = (self.widest.max(batch.table.width()), self.rows + batch.table.rows());
        (self.has_keys, self.has_many_targets) =
            (self.has_keys || batch.keys.bytes() > 0, !batch.targets.names.is_empty());
        self.held.push(batch);
        if self.is_spilled() {
            self.held.drain(..).try_for_each(|batch| self.stored.push(&batch))?;
        }
        Ok(())
    }

    /// The memory that the batches take, or would take if they were not in the store.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Whether the batches are in the store.
    pub fn is_spilled(&self) -> bool {
        self.bytes > self.budget
    }

    /// For each row, if they have groups or times: a number from 0 to 1. Those below any share can be held out.
    pub fn positions(&self, seed: u64) -> Result<Option<std::sync::Arc<[f32]>>> {
        Ok(Data::Spool(self).keys()?.positions(seed)?.map(|positions| positions.values))
    }

    /// Visits each batch with the number of rows before it, which is added to the row of any error.
    pub fn for_each(&self, mut visit: impl FnMut(&Dataset<'_>, usize) -> Result<()>) -> Result<()> {
        let (mut earlier, mut buffer) = (0, Vec::new());
        let mut each = |batch: &Dataset<'_>| {
            let visited = match self.origin {
                Some((_, amendment)) => amendment.of_batch(batch, earlier).and_then(|batch| visit(&batch, earlier)),
                None => visit(batch, earlier),
            };
            visited.map_err(|error| error.after_rows(earlier))?;
            earlier += batch.table.rows();
            Ok(())
        };
        let Self { held, stored, .. } = self.origin.map_or(self, |origin| origin.0);
        (0..stored.batches.len()).try_for_each(|index| each(&stored.get(index, &mut buffer)?))?;
        held.iter().try_for_each(each)
    }
}

/// A sparse batch is only as wide as the last column that it happens to use.
fn widened<'b, 'd>(batch: &'b Dataset<'d>, width: Option<usize>) -> Cow<'b, Dataset<'d>> {
    match width.filter(|&width| batch.table.is_sparse() && batch.table.width() != width) {
        Some(width) => Cow::Owned(Dataset { table: batch.table.clone().with_sparse_width(width), ..batch.clone() }),
        None => Cow::Borrowed(batch),
    }
}

fn bytes_of(batch: &Dataset<'_>) -> usize {
    let around = batch.table.columns().iter().map(|column| match &column.values {
        Values::Categories { levels, .. } => COLUMN_BYTES + LEVEL_PADDING * levels.len(),
        Values::Numbers(_) | Values::Dates(_) => COLUMN_BYTES,
    });
    let labels = if let Target::Classes { labels, .. } = &batch.target { labels.len() } else { 0 };
    let sides = batch.keys.bytes() + 8 * batch.targets.values.len();
    sides + batch.table.bytes() + around.sum::<usize>() + 16 * batch.table.rows() + LABEL_BYTES * labels
}

impl<'a> Data<'a> {
    /// Visits the batches that are on this machine.
    pub(crate) fn for_each(self, mut visit: impl FnMut(&Dataset<'_>) -> Result<()>) -> Result<()> {
        match self {
            Self::Dataset(dataset) => visit(dataset),
            Self::Spool(spool) => spool.for_each(|batch, _| visit(batch)),
            Self::Cluster(_) => Ok(()),
        }
    }

    /// Those of all the rows.
    pub(crate) fn keys(self) -> Result<Keys> {
        let mut keys = Keys::default();
        if !matches!(self, Self::Spool(Spool { has_keys: false, .. })) {
            self.for_each(|batch| {
                keys.append(&batch.keys);
                Ok(())
            })?;
        }
        Ok(keys)
    }

    /// The rows that are on this machine.
    pub(crate) fn rows(self) -> usize {
        match self {
            Self::Dataset(dataset) => dataset.table.rows(),
            Self::Spool(spool) => spool.rows,
            Self::Cluster(_) => 0,
        }
    }

    /// Roughly the memory that those take, or would.
    pub(crate) fn bytes(self) -> u64 {
        match self {
            Self::Dataset(dataset) => bytes_of(dataset) as u64,
            Self::Spool(spool) => spool.bytes,
            Self::Cluster(_) => 0,
        }
    }

    pub(crate) fn has_many_targets(self) -> bool {
        match self {
            Self::Dataset(dataset) => !dataset.targets.names.is_empty(),
            Self::Spool(spool) => spool.has_many_targets,
            Self::Cluster(_) => false,
        }
    }

    /// Those of all the rows, if there are several.
    pub(crate) fn targets(self) -> Result<Option<Targets<'a>>> {
        if !self.has_many_targets() {
            return Ok(None);
        }
        let mut all = Targets::default();
        match self {
            Self::Dataset(Dataset { targets, .. }) => {
                all = Targets { names: targets.names.clone(), values: targets.values[..].into() }
            }
            _ => self.for_each(|batch| {
                all.names.clone_from(&batch.targets.names);
                all.values.to_mut().extend_from_slice(&batch.targets.values);
                Ok(())
            })?,
        }
        Ok(Some(all))
    }

    /// Refuses several targets on behalf of `what`.
    pub(crate) fn require_one_target(self, what: &str) -> Result<()> {
        if self.has_many_targets() {
            Err(Error::data(format!("there are several targets, and {what} takes one")))
        } else {
            Ok(())
        }
    }

    pub(super) fn survey(self, work: &Work<'_>, plan: &Plan) -> Result<Survey> {
        match self {
            Self::Dataset(dataset) => {
                drop(
                    work.memory
                        .reserve(plan.vocabulary_bytes(dataset) as f64, || "the categories of all columns".into())?,
                );
                plan.survey(work, dataset)
            }
            Self::Cluster(cluster) => osculate_engine::design::ask(work, cluster, SURVEY, plan),
            Self::Spool(spool) => {
                // A formula must find the same columns in every batch.
                let (mut survey, width) = (Survey::default(), plan.has_formula().then_some(spool.widest));
                spool.for_each(|batch, _| {
                    work.check().and_then(|()| survey.absorb(plan.survey(work, &widened(batch, width))?))
                })?;
                Ok(survey)
            }
        }
    }

    pub(crate) fn encode(self, work: &Work<'_>, encoder: &Encoder) -> Result<Source<'a>> {
        match self {
            Self::Dataset(dataset) => Ok(Source::Memory(encoder.rows(work, dataset, 0, false)?)),
            Self::Cluster(cluster) => {
                cluster.encode(&osculate_engine::wire::pack(encoder)?).map(|()| Source::Cluster(cluster))
            }
            Self::Spool(spool) => {
                let (mut joined, mut stored) = (Rows::default(), Stored::new(spool.stored.store));
                spool.for_each(|batch, earlier| {
                    work.check()?;
                    match encoder.rows(work, &widened(batch, encoder.encoding.matrix_width), earlier as u64, true)? {
                        rows if rows.len() == 0 => {}
                        rows if spool.is_spilled() => stored.push(&rows)?,
                        rows => joined.append(&rows),
                    }
                    Ok(())
                })?;
                Ok(if spool.is_spilled() { Source::Disk(stored) } else { Source::Memory(joined) })
            }
        }
    }
}
