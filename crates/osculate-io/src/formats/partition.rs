//! Adds to the rows of a part the columns that its folders name.

use std::collections::BTreeMap;
use std::path::Path;

use osculate::Table;

use super::source::{Context, Opened, Source};
use crate::batch::Piece;
use crate::cells::{Builder, Conventions, Reading};
use crate::folders::cells;
use crate::text::Workers;
use crate::{ReadOptions, Result};

/// Adds to an open file the columns that were chosen from its folders.
pub(crate) fn attach((source, mut schema): Opened, file: &Path, context: &mut Context) -> Result<Opened> {
    let choice = std::mem::take(&mut schema.folders);
    if choice.names.is_empty() {
        return Ok((source, schema));
    }
    let values: BTreeMap<String, String> = cells(file).collect();
    let value = |name: &String| values.get(name).cloned().unwrap_or_default();
    let mut read = Vec::new();
    for (name, forced) in choice.read {
        // Programs write these, always with a decimal point.
        let reading = context.folders.0[&name].decide(forced, Conventions::default(), &ReadOptions::default());
        let reading = reading.map_err(|error| error.placed(|place| place.line = None).in_column(&name))?;
        context.notes.add_about(&name, "read from the names of the folders; --ignore leaves it out".into());
        schema.read.push((name.clone(), reading.kind()));
        read.push((value(&name), name, reading));
    }
    schema.names.extend(choice.names);
    let kept = choice.kept.iter().map(|(place, name)| (*place, value(name))).collect();
    Ok((Box::new(Partition { source, read, kept, options: context.options.clone() }), schema))
}

pub(super) struct Partition {
    source: Box<dyn Source>,
    /// The value, name and reading of each column.
    read: Vec<(String, String, Reading)>,
    kept: Vec<(usize, String)>,
    options: ReadOptions,
}

impl Source for Partition {
    fn next_piece(&mut self, workers: &Workers) -> Result<Option<Piece>> {
        let Some(Piece { mut batch, lines }) = self.source.next_piece(workers)? else { return Ok(None) };
        let mut columns = batch.table.columns().to_vec();
        for (value, name, reading) in &self.read {
            let rules = self.options.levels(name, None);
            let mut builder = Builder::new(*reading, &self.options.missing_values, &rules, batch.rows);
            (0..batch.rows).try_for_each(|_| builder.push(value)).map_err(|error| error.in_column(name))?;

            columns.push(builder.finish(name, false));
        }
        batch.table = Table::from_columns(columns)?;
        self.kept.iter().for_each(|(place, value)| batch.kept.insert(*place, vec![value.clone(); batch.rows]));
        Ok(Some(Piece { batch, lines }))
    }
}
