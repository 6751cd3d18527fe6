//! The files that a path stands for: itself, the parts in a folder, or the matches of a glob.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The files in name order. There is at least one.
pub(crate) fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    let pattern = match path.to_str() {
        Some("-") => return Ok(vec![path.into()]),
        Some(folder) if path.is_dir() => format!("{}/**/*", glob::Pattern::escape(folder.trim_end_matches('/'))),
        Some(pattern) if !path.exists() && pattern.contains(['*', '?', '[']) => pattern.into(),
        _ => return Ok(vec![path.into()]),
    };
    let matches = glob::glob(&pattern).map_err(|error| Error::input(error.to_string()).in_file(path))?;
    let mut files = Vec::new();
    for file in matches {
        let file = file.map_err(|error| Error::input(error.to_string()))?;
        let inside = file.strip_prefix(path).ok().or(file.file_name().map(Path::new)).unwrap_or(&file);
        // Spark, Dask and Excel leave markers, checksums and locks beside the data.
        let bookkeeping = inside.iter().any(|name| name.to_string_lossy().starts_with(['.', '_', '~']));
        if !bookkeeping && file.metadata().is_ok_and(|about| about.is_file() && about.len() > 0) {
            files.push(file);
        }
    }
    if files.is_empty() {
        return Err(Error::input("no data files were found").in_file(path));
    }
    if let Some(format) = files
        .iter()
        .flat_map(|file| file.ancestors().skip(1))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .find_map(table_format)
    {
        let problem = format!(
            "this is {format} table, whose folder also holds files that have been removed from it; export its present version as Parquet"
        );
        return Err(Error::input(problem).in_file(path));
    }
    files.sort();
    Ok(files)
}

/// The kind of table that keeps its log in a folder, if any does.
fn table_format(folder: &Path) -> Option<&'static str> {
    let is_iceberg = || {
        let mut entries = folder.join("metadata").read_dir().into_iter().flatten().flatten();
        entries.any(|entry| entry.file_name().to_string_lossy().ends_with(".metadata.json"))
    };
    let logged =
        [("_delta_log", "a Delta"), (".hoodie", "a Hudi")].into_iter().find(|(log, _)| folder.join(log).is_dir());
    logged.map(|found| found.1).or_else(|| is_iceberg().then_some("an Iceberg"))
}
