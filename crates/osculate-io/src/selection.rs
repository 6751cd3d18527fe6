//! Which columns of a file the options ask for, and as what.

use std::collections::{HashMap, HashSet};

use osculate::internal::find_column;

use crate::cells::Kind;
use crate::{Error, ReadOptions, Result, limits};

/// Positions among the columns of a file.
pub(crate) struct Selection {
    /// The columns of the table, each with its kind if that is forced.
    pub read: Vec<(usize, Option<Kind>)>,
    pub kept: Vec<usize>,
    pub folders: FolderChoice,
}

/// The columns that come from the names of folders, and not from the file.
#[derive(Default)]
pub(crate) struct FolderChoice {
    pub names: Vec<String>,
    pub read: Vec<(String, Option<Kind>)>,
    /// Each with its place among all the kept columns.
    pub kept: Vec<(usize, String)>,
}

impl Selection {
    /// `unwanted` columns, such as a frame's index, are read only if the options name them.
    pub fn new(names: &[String], unwanted: &HashSet<usize>, folders: &[String], options: &ReadOptions) -> Result<Self> {
        let extra: Vec<String> = folders.iter().filter(|name| find_column(names, name).is_err()).cloned().collect();
        let all = [names, &extra].concat();
        let Self { mut read, mut kept, .. } = Self::among(&all, unwanted, options)?;
        let outside = read.split_off(read.partition_point(|column| column.0 < names.len()));
        let kept_outside = kept.iter().enumerate().filter(|(_, at)| **at >= names.len());
        let folders = FolderChoice {
            names: extra,
            read: outside.into_iter().map(|(at, kind)| (all[at].clone(), kind)).collect(),
            kept: kept_outside.map(|(place, &at)| (place, all[at].clone())).collect(),
        };
        kept.retain(|&at| at < names.len());
        Ok(Self { read, kept, folders })
    }

    fn among(names: &[String], unwanted: &HashSet<usize>, options: &ReadOptions) -> Result<Self> {
        if names.len() > limits::COLUMNS {
            return Err(too_many_columns());
        }
        let exact: HashMap<&String, usize> = names.iter().enumerate().map(|(at, name)| (name, at)).collect();
        let find = |wanted: &[String], lenient: bool| -> Result<Vec<usize>> {
            let found =
                wanted.iter().map(|name| exact.get(name).map_or_else(|| find_column(names, name), |&at| Ok(at)));
            Ok(found.filter(|found| found.is_ok() || !lenient).collect::<osculate::Result<_>>()?)
        };
        let mut kinds = vec![None; names.len()];
        let forced = [
            (&options.numeric, Kind::Numbers),
            (&options.durations, Kind::Durations),
            (&options.dates, Kind::Dates),
            (&options.categorical, Kind::Categories),
        ];
        for (wanted, kind) in forced {
            find(wanted, options.only.is_some())?.into_iter().for_each(|at| kinds[at] = Some(kind));
        }
        let mut chosen: Vec<bool> = (0..names.len())
            .map(|at| options.only.is_none() && (kinds[at].is_some() || !unwanted.contains(&at)))
            .collect();
        find(options.only.as_deref().unwrap_or_default(), true)?.into_iter().for_each(|at| chosen[at] = true);
        find(&options.needed, true)?.into_iter().for_each(|at| chosen[at] = true);
        find(&options.skip, options.has_parts)?.into_iter().for_each(|at| chosen[at] = false);
        let read = (0..names.len()).filter(|&at| chosen[at]).map(|at| (at, kinds[at])).collect();
        let selection = Self { read, kept: find(&options.keep, false)?, folders: FolderChoice::default() };
        // `exact` holds the last column of each name, so any other is a repeat.
        let repeated = |at: &usize| exact[&names[*at]] != *at && (chosen[*at] || chosen[exact[&names[*at]]]);
        let skipped = |at: &usize| options.skip.contains(&names[*at]);
        if let Some(at) = (0..names.len()).filter(repeated).find(|at| !skipped(at)) {
            let problem = "two columns have this name; rename one, or give --no-header if the first row is data";
            return Err(Error::input(problem).in_column(&names[at]));
        }
        let read = selection.read.into_iter().filter(|(at, _)| !skipped(at)).collect();
        Ok(Self { read, ..selection })
    }
}

pub(crate) fn too_many_columns() -> Error {
    Error::input(format!("there are more than {} columns, which is the limit", limits::COLUMNS))
}
