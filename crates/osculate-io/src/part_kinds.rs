//! The kinds of the columns that are empty at the start of a table in several parts.

use std::path::{Path, PathBuf};

use osculate::{Column, Values};

use crate::cells::Kind;
use crate::formats::{self, Context};
use crate::text::Workers;
use crate::{ReadOptions, Result};

fn is_empty(column: &Column<'_>) -> bool {
    match &column.values {
        Values::Numbers(values) | Values::Dates(values) => values.iter().all(|value| value.is_nan()),
        Values::Categories { codes, .. } => codes.iter().all(|&code| code == u32::MAX),
        _ => false,
    }
}

/// Each column of a part with its kind, or with none if the part does not show it.
fn kinds(file: &Path, mut context: Context, workers: &Workers) -> Result<Vec<(String, Option<Kind>)>> {
    let (mut source, schema) = formats::open(file, &mut context)?;
    let first = source.next_piece(workers)?.map(|piece| piece.batch.table);
    let empty: Vec<bool> = match first {
        Some(table) => table.columns().iter().map(is_empty).collect(),
        None => vec![true; schema.read.len()],
    };
    // Numbers are also what an empty column is stored or read as. Any other kind may rest on rows further down.
    let is_whole = empty.contains(&true) && source.next_piece(workers)?.is_none();
    let shown = |((name, kind), empty): ((String, Kind), bool)| {
        (name, (!empty || !(is_whole || kind == Kind::Numbers)).then_some(kind))
    };
    Ok(schema.read.into_iter().zip(empty).map(shown).collect())
}

/// Forces on each such column the kind that it has in the first part that holds a value. Faults are left for the real
/// pass, which reports them in order.
pub(crate) fn settle(files: &[PathBuf], options: &mut ReadOptions, workers: &Workers) {
    let Some((first, later @ [_, ..])) = files.split_first() else { return };
    // A model has fixed every kind already.
    if options.only.is_some() {
        return;
    }
    let folders = crate::folders::Folders::of(&PathBuf::new(), files, options);
    let columns = kinds(first, Context::new(options.clone(), folders), workers).unwrap_or_default();
    let mut open: Vec<String> =
        columns.into_iter().filter(|column| column.1.is_none()).map(|column| column.0).collect();
    for file in later {
        if open.is_empty() {
            return;
        }
        let narrowed = ReadOptions { only: Some(open.clone()), keep: Vec::new(), skip: Vec::new(), ..options.clone() };
        for (name, kind) in kinds(file, Context::new(narrowed, Default::default()), workers).unwrap_or_default() {
            let (Some(kind), Some(at)) = (kind, open.iter().position(|known| *known == name)) else { continue };
            match kind {
                Kind::Numbers => options.numeric.push(open.remove(at)),
                Kind::Durations => options.durations.push(open.remove(at)),
                Kind::Dates => options.dates.push(open.remove(at)),
                Kind::Categories => options.categorical.push(open.remove(at)),
            }
        }
    }
}
