//! Rows kept for later: in memory while they fit, else in a temporary file.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::OnceLock;

use osculate::internal::{Holdout, Prose, Spool, Store};
use osculate::{Data, Dataset, Report, Wording};
use osculate_io::{FlagWording, Spill};

use super::labelled::{Labelled, LabelledFile, split};
use crate::wording::reword;
use crate::{Console, Error, Result};

/// A temporary file, made only if it is needed.
pub struct TempStore {
    folder: Option<PathBuf>,
    spill: OnceLock<Result<Spill>>,
}

impl TempStore {
    /// A folder that the user named is tried at once, so that a typo does not wait for a large file.
    pub fn new(folder: Option<PathBuf>) -> Result<Self> {
        let store = Self { folder, spill: OnceLock::new() };
        if store.folder.is_some() {
            store.spill()?;
        }
        Ok(store)
    }

    fn spill(&self) -> Result<&Spill> {
        self.spill.get_or_init(|| Spill::new(self.folder.as_deref())).as_ref().map_err(Clone::clone)
    }
}

fn fault(error: Error) -> osculate::Error {
    osculate::Error::System(error.to_string())
}

impl Store for TempStore {
    fn append(&self, bytes: &[u8]) -> osculate::Result<usize> {
        self.spill().and_then(|spill| spill.append(bytes)).map_err(fault)
    }

    fn read(&self, index: usize, bytes: &mut Vec<u8>) -> osculate::Result<()> {
        self.spill().and_then(|spill| spill.read(index, bytes)).map_err(fault)
    }
}

/// Some of the rows of a file, while it is being read.
pub struct Pile<'a> {
    spool: Spool<'a>,
    /// A bit for each row of the file, set if the row is here.
    members: Vec<u64>,
    count: usize,
}

impl<'a> Pile<'a> {
    pub fn new(store: &'a TempStore, budget: u64) -> Self {
        Self { spool: Spool::new(store, budget), members: Vec::new(), count: 0 }
    }

    pub fn push(&mut self, Labelled { data, positions }: Labelled) -> Result<()> {
        let Some(last) = positions.last() else { return Ok(()) };
        self.members.resize(last / 64 + 1, 0);
        positions.iter().for_each(|position| self.members[position / 64] |= 1 << (position % 64));
        self.count += positions.len();
        Ok(self.spool.push(data)?)
    }

    /// Visits each batch in two parts: the rows to train on, and those that are held out.
    pub fn split(
        &self,
        holdout: Holdout,
        by_class: bool,
        mut visit: impl FnMut(Labelled, Labelled) -> Result<()>,
    ) -> Result<()> {
        let mut holdout = holdout.for_rows_of(&self.spool, self.count)?;
        let mut positions = self.positions();
        let mut fault = None;
        let visited = self.spool.for_each(&mut |batch, _| {
            let positions: Vec<usize> = positions.by_ref().take(batch.table().rows()).collect();
            let (trained, held) = split(batch, &positions, &holdout.of_rows(batch, by_class)?);
            fault = visit(trained, held).err();
            if fault.is_some() { Err(osculate::Error::Cancelled) } else { Ok(()) }
        });
        fault.map_or(visited.map_err(Into::into), Err)
    }

    pub fn prose(&self) -> &Prose {
        self.spool.prose()
    }

    /// Where each row stands among those of the file.
    fn positions(&self) -> impl Iterator<Item = usize> + '_ {
        (0..64 * self.members.len()).filter(|position| self.members[position / 64] >> (position % 64) & 1 == 1)
    }

    /// Adds all the rows of a file.
    pub fn read(mut self, mut file: LabelledFile, console: &Console) -> Result<Rows<'a>> {
        while let Some(batch) = file.next(console)? {
            self.push(batch)?;
        }
        Ok(self.read_from(Rc::new(file)))
    }

    pub fn read_from(self, file: Rc<LabelledFile>) -> Rows<'a> {
        Rows { pile: self, file, batch_rows: usize::MAX }
    }
}

/// Rows that can still name their lines in the file that they came from.
pub struct Rows<'a> {
    pile: Pile<'a>,
    file: Rc<LabelledFile>,
    batch_rows: usize,
}

impl Rows<'_> {
    /// Makes `for_each` cut longer batches.
    pub fn in_batches_of(self, batch_rows: usize) -> Self {
        Self { batch_rows, ..self }
    }

    /// The rows to train on and those that are held out. Each may take so many bytes of memory.
    pub fn split<'s>(
        &self,
        holdout: Holdout,
        by_class: bool,
        store: &'s TempStore,
        budget: u64,
    ) -> Result<[Rows<'s>; 2]> {
        let [mut training, mut held] = [(); 2].map(|()| Pile::new(store, budget));
        self.pile.split(holdout, by_class, |trained, own| training.push(trained).and_then(|()| held.push(own)))?;
        Ok([training, held].map(|pile| pile.read_from(self.file.clone()).in_batches_of(self.batch_rows)))
    }

    /// Says what was decided about their file.
    pub fn announce(&self, prefix: &str, console: &Console) {
        self.file.announce(prefix, console);
    }

    pub fn count(&self) -> usize {
        self.pile.count
    }

    /// What they would take in memory.
    pub fn bytes(&self) -> u64 {
        self.pile.spool.bytes()
    }

    pub fn is_on_disk(&self) -> bool {
        self.pile.spool.is_spilled()
    }

    pub fn data(&self) -> Data<'_> {
        (&self.pile.spool).into()
    }

    pub fn for_each(&self, mut visit: impl FnMut(&Dataset<'_>) -> osculate::Result<()>) -> Result<()> {
        let mut in_pieces = |batch: &Dataset<'_>, _| {
            let rows = batch.table().rows();
            if rows <= self.batch_rows {
                return visit(batch);
            }
            (0..rows).step_by(self.batch_rows).try_for_each(|first| {
                let piece: Vec<usize> = (first..rows.min(first + self.batch_rows)).collect();
                visit(&batch.take(&piece)).map_err(|error| error.after_rows(first))
            })
        };
        self.pile.spool.for_each(&mut in_pieces).map_err(|error| self.locate(error))
    }

    /// Puts a report in the words of the command: its notes name flags and lines, and its lists count the rows of the
    /// file, from 1.
    pub fn restate(&self, report: &mut Report) {
        reword(report, self);
        for rows in [report.clipped_rows.as_mut(), Some(&mut report.dominant_rows)].into_iter().flatten() {
            let mut order: Vec<&mut usize> = rows.iter_mut().collect();
            order.sort_unstable();
            let mut positions = self.pile.positions().enumerate();
            for row in order {
                *row = 1 + positions.find(|(fitted, _)| fitted == row).map_or(*row, |(_, in_file)| in_file);
            }
        }
    }

    /// Gives the file, line and column to an error about these rows.
    pub fn locate(&self, error: osculate::Error) -> Error {
        self.file.locate(error, |row| self.pile.positions().nth(row))
    }
}

impl Wording for Rows<'_> {
    fn setting(&self, name: &str) -> String {
        FlagWording.setting(name)
    }

    fn advice(&self, setting: &str, value: &str) -> String {
        FlagWording.advice(setting, value)
    }

    fn row(&self, row: usize) -> String {
        self.file.name_row(self.pile.positions().nth(row).unwrap_or(row))
    }
}
