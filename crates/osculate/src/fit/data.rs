//! Data in memory, on disk or on a cluster, surveyed and encoded wherever it lives.

use std::borrow::Cow;

use osculate_engine::design::{Cluster, Rows, Source, Store, Stored, ask};
use osculate_numerics::work::Work;

use super::cluster::{OVERVIEW, PROSE, SURVEY};
use super::label_edit::LabelEdit;
use super::overview::Overview;
use crate::capabilities::{Feature, Uses};
use crate::encode::{Plan, Prose, RowEncoder, Survey};
use crate::{Dataset, Result, Target, Values};

/// A column of a batch with its name, which in a wide table outweigh its few cells.
const COLUMN_BYTES: usize = 160;
/// What the allocator adds to the text of a level.
const LEVEL_PADDING: usize = 16;
/// A class label with its text.
const LABEL_BYTES: usize = 64;
/// A sample of a spool goes to its store once it outgrows one of so many parts of the memory.
const SAMPLE_PARTS: u64 = 4;
/// Encoded, a text takes several times its bytes, and so it counts this many more times towards a budget.
const PHRASE_GROWTH: usize = 2;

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
    /// Empty if there is one target.
    target_names: Vec<String>,
    budget: u64,
    bytes: u64,
    /// The most columns of any batch.
    widest: usize,
    rows: usize,
    prose: Prose,
    /// If it has no batches of its own: the spool whose batches it shows, and how it changes them.
    origin: Option<(&'a Spool<'a>, &'a LabelEdit)>,
}

impl<'a> Spool<'a> {
    /// A fit needs room for about twice the `budget` of bytes, as it encodes the batches.
    pub fn new(store: &'a dyn Store, budget: u64) -> Self {
        Self {
            held: Vec::new(),
            stored: Stored::new(store),
            target_names: Vec::new(),
            budget,
            bytes: 0,
            widest: 0,
            rows: 0,
            prose: Prose::default(),
            origin: None,
        }
    }

    pub(super) fn edited(&'a self, edit: &'a LabelEdit) -> Self {
        let target_names = if let LabelEdit::Select(_) = edit { Vec::new() } else { self.target_names.clone() };
        Self {
            held: Vec::new(),
            stored: Stored::new(self.stored.store),
            target_names,
            prose: self.prose.clone(),
            origin: Some((self, edit)),
            ..*self
        }
    }

    /// Adds a batch, which has the columns of the others. Sparse ones may differ in width.
    pub fn push(&mut self, batch: Dataset<'static>) -> Result<()> {
        self.prose.absorb(Prose::of(&batch.table));
        self.bytes += (bytes_of(&batch) + PHRASE_GROWTH * self.prose.text_bytes(&batch.table)) as u64;
        self.widest = self.widest.max(batch.table.width());
        self.rows += batch.table.rows();
        self.target_names = batch.target_names().to_vec();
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

    /// What the batches so far show of free text.
    pub fn prose(&self) -> &Prose {
        &self.prose
    }

    /// Whether the batches are in the store.
    pub fn is_spilled(&self) -> bool {
        self.bytes > self.budget
    }

    /// Visits each batch with the number of rows before it, which is added to the row of any error.
    pub fn for_each(&self, visit: &mut dyn FnMut(&Dataset<'_>, usize) -> Result<()>) -> Result<()> {
        if let Some((origin, edit)) = self.origin {
            return origin.for_each(&mut |batch, earlier| visit(&edit.of_batch(batch, earlier)?, earlier));
        }
        let mut earlier = 0;
        let mut each = |batch: &Dataset<'_>| {
            visit(batch, earlier).map_err(|error| error.after_rows(earlier))?;
            earlier += batch.table.rows();
            Ok(())
        };
        let mut buffer = Vec::new();
        (0..self.stored.batches.len()).try_for_each(|index| each(&self.stored.get(index, &mut buffer)?))?;
        self.held.iter().try_for_each(each)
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
    let sides = batch.keys.bytes() + 8 * batch.target_names().len() * batch.table.rows();
    sides + batch.table.bytes() + around.sum::<usize>() + 16 * batch.table.rows() + LABEL_BYTES * labels
}

impl<'a> Data<'a> {
    /// Visits the batches that are on this machine.
    pub(crate) fn for_each(self, mut visit: impl FnMut(&Dataset<'_>) -> Result<()>) -> Result<()> {
        match self {
            Self::Dataset(dataset) => visit(dataset),
            Self::Spool(spool) => spool.for_each(&mut |batch, _| visit(batch)),
            Self::Cluster(_) => Ok(()),
        }
    }

    /// Gives `body` a copy of the rows that `choose` picks from each batch, and what the copy leaves of so many bytes.
    pub(crate) fn with_sample<T>(
        self,
        mut choose: impl FnMut(&Dataset<'_>) -> Result<Vec<usize>>,
        room: u64,
        body: impl FnOnce(Data<'_>, u64) -> Result<T>,
    ) -> Result<T> {
        let mut take = |batch: &Dataset<'_>| Ok::<_, crate::Error>(batch.take(&choose(batch)?));
        match self {
            Self::Dataset(dataset) => {
                let sample = take(dataset)?;
                body(Data::Dataset(&sample), room.saturating_sub(bytes_of(&sample) as u64))
            }
            Self::Spool(spool) => {
                let mut sample = Spool::new(spool.stored.store, room / SAMPLE_PARTS);
                self.for_each(|batch| sample.push(take(batch)?))?;
                let held = if sample.is_spilled() { 0 } else { 2 * sample.bytes };
                body(Data::Spool(&sample), room - held)
            }
            Self::Cluster(_) => Err(crate::Error::System("the rows of a cluster cannot be sampled here".into())),
        }
    }

    /// A light look at all the rows.
    pub(crate) fn overview(self, work: &Work<'_>) -> Result<Overview> {
        if let Self::Cluster(cluster) = self {
            return ask(work, cluster, OVERVIEW, &());
        }
        let mut overview = Overview::default();
        self.for_each(|batch| {
            overview.add(batch);
            Ok(())
        })?;
        Ok(overview)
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

    /// Empty if there is one target, and on a cluster, where only a survey tells.
    pub(crate) fn target_names(self) -> &'a [String] {
        match self {
            Self::Dataset(dataset) => dataset.target_names(),
            Self::Spool(spool) => &spool.target_names,
            Self::Cluster(_) => &[],
        }
    }

    /// Adds what is true of the data.
    pub(crate) fn add_to(self, uses: Uses) -> Uses {
        let is_cluster = matches!(self, Self::Cluster(_));
        let is_on_disk = matches!(self, Self::Spool(spool) if spool.is_spilled());
        uses.with_if(Feature::SeveralTargets, !self.target_names().is_empty())
            .with_if(Feature::RowsElsewhere, is_cluster || is_on_disk)
            .with_if(Feature::Dask, is_cluster)
    }

    pub(super) fn prose(self, work: &Work<'_>) -> Result<Prose> {
        match self {
            Self::Dataset(dataset) => Ok(Prose::of(&dataset.table)),
            Self::Spool(spool) => Ok(spool.prose.clone()),
            Self::Cluster(cluster) => ask(work, cluster, PROSE, &()),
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
            Self::Cluster(cluster) => ask(work, cluster, SURVEY, plan),
            Self::Spool(spool) => {
                // A formula must find the same columns in every batch.
                let mut survey = Survey::default();
                let width = plan.has_formula().then_some(spool.widest);
                spool.for_each(&mut |batch, _| {
                    work.check().and_then(|()| survey.absorb(plan.survey(work, &widened(batch, width))?))
                })?;
                Ok(survey)
            }
        }
    }

    pub(crate) fn encode(self, work: &Work<'_>, encoder: &RowEncoder, is_last: bool) -> Result<Source<'a>> {
        match self {
            Self::Dataset(dataset) => Ok(Source::Memory(encoder.rows(work, dataset, 0, false)?)),
            Self::Cluster(cluster) => {
                cluster.encode(&osculate_engine::wire::pack(encoder)?, is_last).map(|()| Source::of_cluster(cluster))
            }
            Self::Spool(spool) => {
                let mut joined = Rows::default();
                let mut stored = Stored::new(spool.stored.store);
                spool.for_each(&mut |batch, earlier| {
                    work.check()?;
                    match encoder.rows(
                        work,
                        &widened(batch, encoder.encoder.encoding.matrix_width),
                        earlier as u64,
                        true,
                    )? {
                        rows if rows.len() == 0 => {}
                        rows if spool.is_spilled() => stored.push(&rows)?,
                        rows => joined.append(&rows),
                    }
                    Ok(())
                })?;
                Ok(if spool.is_spilled() { Source::Disk { stored, target: None } } else { Source::Memory(joined) })
            }
        }
    }
}
