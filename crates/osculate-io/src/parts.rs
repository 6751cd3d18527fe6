//! The files that a path stands for: itself, the parts in a folder, or the matches of a glob.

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
    files.sort();
    Ok(files)
}
