//! The columns that tie rows together, and those of further targets. They leave the table as each batch is read.

use std::collections::BTreeSet;

use osculate::internal::find_column;
use osculate::{Column, Dataset, Table, Target, Values};

use crate::flags::ModelFlags;

/// Each name is as the file spells it.
#[derive(Default)]
pub struct KeyColumns {
    pub groups: Option<String>,
    pub times: Option<String>,
    pub clusters: Vec<String>,
    /// Those of them that have another job too, and so stay in the table.
    pub kept: Vec<String>,
}

impl KeyColumns {
    /// Those that the flags name, among the `columns` of a file.
    pub fn new(flags: &ModelFlags, columns: &[String]) -> osculate::Result<Self> {
        let spelt = |name: &String| find_column(columns, name).map(|at| columns[at].clone());
        let given = &flags.statistics;
        let mut keys = Self {
            groups: given.groups.as_ref().map(spelt).transpose()?,
            times: given.holdout_last.as_ref().map(spelt).transpose()?,
            clusters: given.cluster.iter().map(spelt).collect::<osculate::Result<_>>()?,
            kept: Vec::new(),
        };
        keys.kept = keys.names().filter(|name| flags.reads(name)).cloned().collect();
        Ok(keys)
    }

    /// Says which of them are not features.
    pub fn notes(&self) -> BTreeSet<String> {
        let note =
            |name| format!("column '{name}' only ties rows together, and is not a feature (--formula can name it)");
        self.names().filter(|name| !self.kept.contains(name)).map(note).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.groups.iter().chain(&self.times).chain(&self.clusters)
    }

    /// The rows of a batch that have a target. `targets` names all of them, if there are several.
    pub fn dataset(
        &self,
        mut table: Table<'static>,
        first: Target<'static>,
        targets: &[String],
    ) -> osculate::Result<Dataset<'static>> {
        let copy = |name: &Option<String>| name.as_ref().map(|name| table.column(name).cloned()).transpose();
        let groups = copy(&self.groups)?;
        let times = copy(&self.times)?;
        let clusters: Vec<_> =
            self.clusters.iter().map(|name| table.column(name).cloned()).collect::<osculate::Result<_>>()?;
        for name in self.names().filter(|name| !self.kept.contains(name)) {
            // One column may have two of these jobs, and be gone already.
            _ = table.remove(name);
        }
        let mut data = match (targets, first) {
            ([_, others @ ..], Target::Numbers(first)) => {
                let others = others.iter().map(|name| table.remove(name)).collect::<osculate::Result<Vec<_>>>()?;
                let columns: Vec<&[f64]> = [&first[..]].into_iter().chain(others.iter().filter_map(numbers)).collect();
                let values = (0..first.len()).flat_map(|row| columns.iter().map(move |column| column[row]));
                Dataset::with_targets(table, targets.to_vec(), values.collect::<Vec<_>>())?
            }
            (_, first) => Dataset::new(table, first)?,
        };
        if let Some(column) = groups {
            data = data.with_groups(&column)?;
        }
        if let Some(column) = times {
            data = data.with_times(&column)?;
        }
        for column in clusters {
            data = data.with_clusters(&column)?;
        }
        Ok(data)
    }
}

pub fn numbers<'c>(column: &'c Column<'_>) -> Option<&'c [f64]> {
    if let Values::Numbers(values) = &column.values { Some(values) } else { None }
}
