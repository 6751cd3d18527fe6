//! Where rows live, and how a pass is run over them.

use std::borrow::Cow;

use osculate_numerics::matrix::Floats;
use osculate_numerics::simd::sparse::goes_by_columns;
use osculate_numerics::work::{Part, Work};
use send_wrapper::SendWrapper;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::view::Scratch;
use super::{Design, Features, Gather, Merge, Pass, Rows, View};
use crate::wire::{pack, unpack};
use crate::{Error, Result};

/// Numbers in a block: few enough to stay in the second-level cache between Xv and X'u.
const BLOCK_ENTRIES: usize = 8192;

/// Somewhere to keep batches of rows that do not fit in memory.
pub trait Store: Sync {
    /// Keeps `bytes` and returns the index under which `read` finds them.
    fn append(&self, bytes: &[u8]) -> Result<usize>;
    /// Replaces the contents of `bytes` with what was kept under `index`.
    fn read(&self, index: usize, bytes: &mut Vec<u8>) -> Result<()>;
}

/// Workers that each keep some shards of the rows.
pub trait Cluster {
    /// Has every shard `answer` the request, and returns their answers joined by `combine`.
    fn ask(&self, request: &[u8]) -> Result<Vec<u8>>;
    /// Has every shard replaced by `encode_shard` of its raw rows, for all later requests. The raw rows are not needed
    /// again after the one that `is_last`.
    fn encode(&self, encoder: &[u8], is_last: bool) -> Result<()>;
}

/// Sends the workers a request by its name, and returns their joined answer.
pub fn ask<T: DeserializeOwned>(
    work: &Work<'_>,
    cluster: &dyn Cluster,
    name: &str,
    request: &impl Serialize,
) -> Result<T> {
    work.notify(crate::Event::Tick)?;
    unpack::<Result<T>>(&cluster.ask(&pack(&(name, request))?)?)?
}

/// Batches in a store.
#[derive(Clone)]
pub struct Stored<'a> {
    pub store: &'a dyn Store,
    pub batches: Vec<usize>,
    /// Memory that one batch takes while it is being read.
    pub batch_bytes: usize,
}

impl<'a> Stored<'a> {
    pub fn new(store: &'a dyn Store) -> Self {
        Self { store, batches: Vec::new(), batch_bytes: 0 }
    }

    pub fn push(&mut self, batch: &impl Serialize) -> Result<()> {
        let bytes = pack(batch)?;
        self.batch_bytes = self.batch_bytes.max(3 * bytes.len());
        self.batches.push(self.store.append(&bytes)?);
        Ok(())
    }

    pub fn get<T: DeserializeOwned>(&self, index: usize, buffer: &mut Vec<u8>) -> Result<T> {
        self.store.read(self.batches[index], buffer)?;
        unpack(buffer)
    }
}

#[allow(clippy::large_enum_variant, reason = "a fit has few, and shares them")]
pub enum Source<'a> {
    Memory(Rows<'a>),
    /// These two pick out the one of several targets, if any, as they read.
    Disk {
        stored: Stored<'a>,
        target: Option<usize>,
    },
    /// Only the thread that started the fit may ask it.
    Cluster {
        workers: SendWrapper<&'a dyn Cluster>,
        target: Option<usize>,
    },
}

/// What a worker is sent for a pass.
#[derive(Serialize, Deserialize)]
pub struct Question<'q, P> {
    pub target: Option<usize>,
    pub view: Cow<'q, View>,
    pub pass: P,
}

/// One thread's blocks of a pass.
pub struct Blocks<'a> {
    pub part: &'a Part<'a>,
    rows: Local<'a>,
    view: &'a View,
    visited: usize,
}

#[derive(Clone, Copy)]
enum Local<'a> {
    Memory(&'a Rows<'a>),
    Disk(&'a Stored<'a>, Option<usize>),
}

impl<'a> Source<'a> {
    pub fn of_cluster(workers: &'a dyn Cluster) -> Self {
        Self::Cluster { workers: SendWrapper::new(workers), target: None }
    }

    pub fn in_memory(&self) -> Option<&Rows<'_>> {
        if let Self::Memory(rows) = self { Some(rows) } else { None }
    }

    /// The same rows with only one of several targets.
    pub fn for_target(&self, index: usize) -> Source<'_> {
        match self {
            Self::Memory(rows) => Source::Memory(rows.for_target(index)),
            Self::Disk { stored, .. } => Source::Disk { stored: stored.clone(), target: Some(index) },
            Self::Cluster { workers, .. } => Source::Cluster { workers: workers.clone(), target: Some(index) },
        }
    }

    /// A copy of the rows that `view` shows, as the source has them, and how many there are.
    pub fn gather(&self, work: &Work<'_>, view: &View) -> Result<(Rows<'static>, usize)> {
        let view = View { design: Design::Columns, ..view.clone() };
        let Self::Memory(rows) = self else { return self.sweep(work, &view, &Gather) };
        let narrow = Features::new(rows.len(), Floats::default(), 0, rows.features.slice(0..rows.len()).sparse);
        let narrow = Rows { features: narrow, ..rows.slice(0..rows.len()) };
        let parts = work.split(work.parts_for(10.0 * rows.len() as f64), |part| {
            let weighted = part.share(rows.len()).map(|row| (row, view.weight(rows, row)));
            let (chosen, weights): (Vec<usize>, Vec<f64>) = weighted.filter(|row| row.1 > 0.0).unzip();
            Ok((Rows { weights: weights.into(), first: 0, ..narrow.take(&chosen) }, chosen))
        })?;
        let mut parts = parts.into_iter();
        let (mut taken, mut chosen) = parts.next().unwrap_or_default();
        for (more, numbers) in parts {
            taken.merge(more);
            chosen.extend(numbers);
        }
        // Knowing the rows first, their dense part is copied once, to where it stays.
        taken.features.dense = rows.features.take_dense(work, &chosen)?;
        taken.features.dense_width = rows.features.dense_width;
        Ok((taken, chosen.len()))
    }

    /// Runs `pass` over the rows, and returns its total and how many rows it visited.
    pub fn sweep<P: Pass>(&self, work: &Work<'_>, view: &View, pass: &P) -> Result<(P::Total, usize)> {
        let (rows, parts, buffer) = match self {
            &Self::Cluster { ref workers, target } => {
                return ask(work, **workers, P::NAME, &Question { target, view: Cow::Borrowed(view), pass });
            }
            Self::Disk { stored, target } => {
                (Local::Disk(stored, *target), work.threads.min(stored.batches.len()), stored.batch_bytes)
            }
            Self::Memory(rows) => {
                let entries = view.design.entries(rows);
                (Local::Memory(rows), work.parts_for(entries as f64 * pass.effort() + 10.0 * rows.len() as f64), 0)
            }
        };
        // Each part has totals of its own. The caller has reserved those of the first.
        let affordable = (1.0 + (work.memory.free() - buffer as f64) / (pass.bytes() + buffer).max(1) as f64).max(1.0);
        let totals = work.split(parts.min(affordable as usize), |part| {
            let mut blocks = Blocks { part, rows, view, visited: 0 };
            Ok((pass.run(&mut blocks)?, blocks.visited))
        })?;
        let merged = totals.into_iter().reduce(|mut total, more| {
            P::join(work, &mut total.0, more.0);
            (total.0, total.1 + more.1)
        });
        merged.ok_or_else(|| Error::System("a pass ran on no thread".into()))
    }
}

impl Blocks<'_> {
    /// Visits this part's rows in blocks that suit `outputs` scores a row.
    pub fn for_each(&mut self, outputs: usize, mut visit: impl FnMut(&Rows<'_>) -> Result<()>) -> Result<()> {
        match self.rows {
            Local::Memory(rows) => self.visit_batch(&rows.slice(self.part.share(rows.len())), outputs, &mut visit),
            Local::Disk(stored, target) => {
                let mut buffer = Vec::new();
                for index in self.part.share(stored.batches.len()) {
                    let rows: Rows<'_> = stored.get(index, &mut buffer)?;
                    let picked = target.map(|target| rows.for_target(target));
                    self.visit_batch(picked.as_ref().unwrap_or(&rows), outputs, &mut visit)?;
                }
                Ok(())
            }
        }
    }

    fn block_rows(&self, rows: &Rows<'_>, outputs: usize) -> usize {
        let (entries, least) = match &self.view.design {
            Design::Kernel(kernel) => (kernel.len(), 24),
            Design::Intercept => (0, 8),

            // Matrix products need a few dozen rows to repay loading the coefficients.
            Design::Columns | Design::Shifted(_) | Design::Grid(_) => {
                (rows.features.entries() / rows.len().max(1), if outputs > 1 { 48 } else { 8 })
            }
        };
        // Read by columns, a taller block shares more of them, until its scores outgrow the cache.
        let tall = 8 * BLOCK_ENTRIES / outputs;
        let features = &rows.features;
        let is_sparse = self.view.design.kernel().is_none() && features.dense_width == 0;
        // On a grid, each class has a table of curvature, which a block should be worth loading.
        let has_tables = matches!(self.view.design, Design::Grid(_)) && outputs > 2;
        if has_tables || (is_sparse && goes_by_columns(features.width(), tall * entries, outputs)) {
            return tall.max(least);
        }
        let budget = if outputs > 1 { 4 * BLOCK_ENTRIES } else { BLOCK_ENTRIES };
        (budget / (entries + 4 * outputs + 4)).max(1).next_multiple_of(least)
    }

    fn visit_batch(
        &mut self,
        rows: &Rows<'_>,
        outputs: usize,
        visit: &mut dyn FnMut(&Rows<'_>) -> Result<()>,
    ) -> Result<()> {
        let size = self.block_rows(rows, outputs);
        let view = self.view;
        let mut scratch = Scratch::default();
        let mut chosen = Vec::new();
        let mut weights = Vec::new();
        let mut next = 0;
        while next < rows.len() {
            self.part.check()?;
            let selected = if view.is_selective() {
                chosen.clear();
                weights.clear();
                while next < rows.len() && chosen.len() < size {
                    let weight = view.weight(rows, next);
                    if weight > 0.0 {
                        rows.features.prefetch_row(next);
                        chosen.push(next);
                        weights.push(weight);
                    }
                    next += 1;
                }
                Rows { weights: weights[..].into(), ..rows.take(&chosen) }
            } else {
                let start = next;
                next = rows.len().min(start + size);
                rows.slice(start..next)
            };
            if selected.len() > 0 {
                self.visited += selected.len();
                visit(&view.block(&selected, view.is_selective(), &mut scratch))?;
            }
        }
        Ok(())
    }
}
