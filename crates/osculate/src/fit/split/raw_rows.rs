//! Rows that can be told apart before any encoding has been chosen, so that a final test can keep copies together.

use osculate_engine::design::{Features, Rows, Source};
use osculate_numerics::random::uniform;
use osculate_numerics::work::Work;

use crate::data::{Cells, MISSING, hash_level};
use crate::encode::identify_rows;
use crate::fit::Spool;
use crate::fit::repeats::{COUNTED_ROWS, Repeats};
use crate::{Column, Dataset, Result, Target, Values};

/// The sample of the rows has about so many cells at most.
const MOST_CELLS: f64 = 5e5;

/// Turns each cell into one number.
pub(super) struct RawRows {
    /// For each column, whether it holds identifiers in the first batch. Copies may differ in those.
    are_identifiers: Vec<bool>,
}

fn hashed(codes: &[u32], levels: impl Iterator<Item = String>) -> Vec<f64> {
    let hashes: Vec<f64> = levels.map(|level| (hash_level(&level) >> 11) as f64).collect();
    codes.iter().map(|&code| if code == MISSING { f64::MAX } else { hashes[code as usize] }).collect()
}

fn numbers(column: &Column<'_>) -> Vec<f64> {
    match &column.values {
        Values::Numbers(values) | Values::Dates(values) => values.iter().map(|value| value.min(f64::MAX)).collect(),
        Values::Categories { codes, levels, .. } => hashed(codes, levels.iter().cloned()),
    }
}

fn is_identifier(column: &Column<'_>) -> bool {
    let Values::Categories { codes, levels, .. } = &column.values else { return false };
    let mut counts = vec![0; levels.len()];
    codes.iter().filter(|&&code| code != MISSING).for_each(|&code| counts[code as usize] += 1);
    counts.retain(|&count| count > 0);
    identify_rows(&counts)
}

impl RawRows {
    /// `None` unless some of the spool's so many rows are copies of others.
    pub fn if_copied(spool: &Spool<'_>, rows: usize) -> Result<Option<Self>> {
        let is_text = |column: &Column<'_>| spool.prose().texts().any(|name| *name == column.name);
        let mut raw = None;
        let mut sample = Rows::default();
        let mut share = 1.0;
        spool.for_each(&mut |batch, _| {
            let raw = raw.get_or_insert_with(|| Self {
                are_identifiers: batch
                    .table
                    .columns()
                    .iter()
                    .map(|column| is_identifier(column) && !is_text(column))
                    .collect(),
            });
            let all = raw.of(batch);
            if sample.len() == 0 {
                share = COUNTED_ROWS.min(MOST_CELLS * all.len() as f64 / all.features.entries() as f64) / rows as f64;
            }
            let drawn: Vec<usize> = (0..all.len()).filter(|&row| uniform(1, all.fingerprints(row).0) < share).collect();
            sample.append(&all.take(&drawn));
            Ok(())
        })?;
        let (count, entries) = (sample.len(), sample.features.entries());
        let has_copies = count > 0
            && Repeats::find(&Work::serial(), &Source::Memory(sample), count, entries, count as f64)?.has_copies();
        Ok(raw.filter(|_| has_copies))
    }

    pub fn of<'a>(&self, batch: &'a Dataset<'_>) -> Rows<'a> {
        let rows = batch.table.rows();
        let features = match &batch.table.cells {
            Cells::Dense { values, width } => Features::new(rows, values.view(), *width, None),
            Cells::Sparse(matrix) => Features::new(rows, Default::default(), 0, Some(matrix.slice(0..rows))),
            Cells::Columns(columns) => {
                let columns: Vec<Vec<f64>> = columns
                    .iter()
                    .zip(&self.are_identifiers)
                    .filter(|each| !each.1)
                    .map(|each| numbers(each.0))
                    .collect();
                let cells: Vec<f64> = (0..rows).flat_map(|row| columns.iter().map(move |column| column[row])).collect();
                Features::new(rows, cells.into(), columns.len(), None)
            }
        };
        let targets = match &batch.target {
            Target::Numbers(values) => values.to_vec(),
            Target::Classes { codes, labels } => hashed(codes, labels.iter().map(|label| label.key())),
            several => several.column(0).unwrap_or_default(),
        };
        Rows { features, targets: targets.into(), ..Rows::default() }
    }
}
