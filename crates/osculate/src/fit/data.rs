//! Gets data, wherever it lives, surveyed, encoded and described.

use std::rc::Rc;

use super::FEW_ROWS;
use crate::cluster::{self, SURVEY};
use crate::design::{Cluster, Layout, Rows, Source, Store, Stored, View};
use crate::encode::{Encoder, Plan, Survey};
use crate::objective::{Profile, RowObjective};
use crate::pass::{Describe, Gather, Moments};
use crate::work::Work;
use crate::{Dataset, Error, Result};

/// Squares of numbers beyond this, or within its reciprocal, do not fit double precision.
const EXTREME: f64 = 1e140;

/// Rows to fit. A `&Dataset` or a `&Spool` converts with `into()`.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Data<'a> {
    /// In memory.
    Dataset(&'a Dataset<'a>),
    /// In batches, perhaps on disk.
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

impl<'a> From<&'a Spool<'a>> for Data<'a> {
    fn from(spool: &'a Spool<'a>) -> Self {
        Self::Spool(spool)
    }
}

/// Collects batches of rows in memory, and moves them to a store once they outgrow a budget.
pub struct Spool<'a> {
    held: Vec<Dataset<'static>>,
    stored: Stored<'a>,
    budget: u64,
    bytes: u64,
}

impl<'a> Spool<'a> {
    /// A fit needs room for about twice the `budget` of bytes, as it encodes the batches.
    pub fn new(store: &'a dyn Store, budget: u64) -> Self {
        Self { held: Vec::new(), stored: Stored::new(store), budget, bytes: 0 }
    }

    /// Adds a batch, which has the columns of the others. Sparse ones may differ in width.
    pub fn push(&mut self, batch: Dataset<'static>) -> Result<()> {
        self.bytes += (batch.table.bytes() + 16 * batch.table.rows()) as u64;
        self.held.push(batch);
        if self.is_spilled() {
            self.held.drain(..).try_for_each(|batch| self.stored.push(&batch))?;
        }
        Ok(())
    }

    /// Whether the batches are in the store.
    pub fn is_spilled(&self) -> bool {
        self.bytes > self.budget
    }

    /// Visits each batch with the number of rows before it, which is added to the row of any error.
    pub fn for_each(&self, mut visit: impl FnMut(&Dataset<'_>, usize) -> Result<()>) -> Result<()> {
        let (mut earlier, mut buffer) = (0, Vec::new());
        let mut each = |batch: &Dataset<'_>| {
            visit(batch, earlier).map_err(|error| error.after_rows(earlier))?;
            earlier += batch.table.rows();
            Ok(())
        };
        (0..self.stored.batches.len()).try_for_each(|index| each(&self.stored.get(index, &mut buffer)?))?;
        self.held.iter().try_for_each(each)
    }
}

impl<'a> Data<'a> {
    fn survey(self, work: &Work<'_>, plan: &Plan) -> Result<Survey> {
        match self {
            Self::Dataset(dataset) => plan.survey(dataset),
            Self::Cluster(cluster) => cluster::ask(work, cluster, SURVEY, plan),
            Self::Spool(spool) => {
                let mut survey = Survey::default();
                spool.for_each(|batch, _| work.check().and_then(|()| survey.absorb(plan.survey(batch)?)))?;
                Ok(survey)
            }
        }
    }

    pub(crate) fn encode(self, work: &Work<'_>, encoder: &Encoder) -> Result<Source<'a>> {
        match self {
            Self::Dataset(dataset) => Ok(Source::Memory(encoder.rows(dataset, 0, false)?)),
            Self::Cluster(cluster) => cluster.encode(&crate::wire::pack(encoder)?).map(|()| Source::Cluster(cluster)),
            Self::Spool(spool) => {
                let (mut joined, mut stored) = (Rows::default(), Stored::new(spool.stored.store));
                spool.for_each(|batch, earlier| {
                    work.check()?;
                    let mut widened = None;
                    if batch.table.is_sparse() && batch.table.width() != encoder.encoding.width() {
                        let table = batch.table.clone().with_sparse_width(encoder.encoding.width());
                        widened = Some(Dataset { table, ..batch.clone() });
                    }
                    match encoder.rows(widened.as_ref().unwrap_or(batch), earlier as u64, true)? {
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

/// Encoded rows, and what is known about them.
pub(crate) struct Prepared<'a> {
    pub encoder: Encoder,
    pub source: Rc<Source<'a>>,
    pub moments: Moments,
    pub dense_width: usize,
    pub rows: usize,
    pub class_rows: Vec<usize>,
    pub notes: Vec<String>,
}

/// `unpenalised` asks for reference levels. With `automatic`, a few rows are reduced to the distinct ones.
pub(crate) fn prepare<'a>(
    work: &Work<'_>,
    data: Data<'a>,
    plan: &Plan,
    unpenalised: bool,
    automatic: bool,
) -> Result<Prepared<'a>> {
    let (survey, mut notes) = (data.survey(work, plan)?, Vec::new());
    let (encoder, class_rows) = survey.encoder(plan, unpenalised, &mut notes)?;
    let mut source = data.encode(work, &encoder)?;
    if automatic && survey.rows <= FEW_ROWS {
        let rows = source.sweep(work, &View::default(), &Gather)?.0;
        encoder.encoding.check_finite(&rows.features)?;
        source = Source::Memory(rows.distinct());
    }
    let mut prepared = Prepared::new(work, encoder, source, survey.sparse)?;
    (prepared.rows, prepared.class_rows, prepared.notes) = (survey.rows, class_rows, notes);
    if let Some(rows) =
        prepared.source.in_memory().filter(|rows| rows.len() <= FEW_ROWS && !prepared.class_rows.is_empty())
    {
        prepared.class_rows.fill(0);
        rows.targets.iter().for_each(|&class| prepared.class_rows[class as usize] += 1);
    }
    Ok(prepared)
}

impl<'a> Prepared<'a> {
    pub fn new(work: &Work<'_>, encoder: Encoder, source: Source<'a>, sparse: bool) -> Result<Self> {
        let (encoding, outputs) = (&encoder.encoding, encoder.response.family.outputs());
        let width = encoding.width();
        work.reserve(100.0 * width as f64 + 16.0 * (width * outputs) as f64, || {
            format!("{} coefficients", width * outputs)
        })?;
        let (moments, rows) = source.sweep(work, &View::default(), &Describe { width })?;
        work.add_passes(1.0);
        let is_wild = |column: &usize| {
            !(moments.mean[*column].is_finite()
                && moments.squares[*column].is_finite()
                && moments.high[*column].max(-moments.low[*column]) < EXTREME)
        };
        if let Some(column) = (0..width).find(is_wild) {
            source.in_memory().map(|rows| encoding.check_finite(&rows.features)).transpose()?;
            let problem = "its values are too large to square in double precision: rescale it";
            return Err(Error::data(problem).in_column(encoding.names_of(&[column]).concat()));
        }
        let dense_width = if sparse { 0 } else { encoding.widths().0 };
        Ok(Self {
            encoder,
            source: Rc::new(source),
            moments,
            dense_width,
            rows,
            class_rows: Vec::new(),
            notes: Vec::new(),
        })
    }

    /// Refuses a column too faint to be measured in its own units.
    pub fn check_faint_columns(&self) -> Result<()> {
        let moments = &self.moments;
        match (0..moments.mean.len())
            .find(|&column| !moments.is_constant(column) && moments.spread(column) < EXTREME.recip())
        {
            None => Ok(()),
            Some(column) => Err(Error::data("its values are too small to square in double precision: rescale it")
                .in_column(self.encoder.encoding.names_of(&[column]).concat())),
        }
    }

    /// What standardising divides each column by, or nothing if it is not asked for.
    pub fn scales(&self, standardize: bool) -> Result<Vec<f64>> {
        if !standardize {
            return Ok(Vec::new());
        }
        self.check_faint_columns()?;
        let numeric = if self.encoder.encoding.inputs.is_empty() { usize::MAX } else { self.dense_width };
        let scales: Vec<f64> = (0..self.moments.mean.len())
            .map(|column| if column < numeric { self.moments.scale(column) } else { 1.0 })
            .collect();
        Ok(if scales.iter().all(|&scale| scale == 1.0) { Vec::new() } else { scales })
    }

    /// The loss on the columns themselves.
    pub fn objective(&self, work: &Work<'_>, intercept: bool) -> Result<RowObjective<'a>> {
        let family = self.encoder.response.family;
        let layout = Layout { features: self.moments.mean.len(), outputs: family.outputs(), intercept };
        // Where the copy costs nothing, centring keeps every digit.
        let far = (self.rows <= 4 * FEW_ROWS).then_some(1.0);
        RowObjective::new(
            work,
            self.source.clone(),
            family,
            layout,
            Profile::new(&self.moments, self.dense_width, intercept, far),
        )
    }
}
