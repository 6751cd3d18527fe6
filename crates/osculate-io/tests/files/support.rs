use std::path::Path;

use osculate::Values;
use osculate_io::{Batch, ReadOptions, Reader, Result};

pub fn options(change: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    options.threads = Some(2);
    change(&mut options);
    options
}

pub fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

pub fn read_path(path: &Path, options: &ReadOptions) -> Result<(Batch, Reader)> {
    let mut reader = Reader::open(path, options)?;
    Ok((reader.read_all()?, reader))
}

pub fn read_with(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<(Batch, Reader)> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("data"), bytes).unwrap();
    read_path(&folder.path().join("data"), options)
}

pub fn read(bytes: impl AsRef<[u8]>) -> Result<(Batch, Reader)> {
    read_with(bytes, &options(|_| {}))
}

/// Such as `x=[1.0, NaN] day=days[3.0] town=["Bonn", "-"]`, where `-` is a missing category.
pub fn shown(read: Result<(Batch, Reader)>) -> String {
    let (batch, _) = read.unwrap();
    let columns = batch.table.columns().iter().map(|column| match &column.values {
        Values::Numbers(values) => format!("{}={values:?}", column.name),
        Values::Dates(values) => format!("{}=days{values:?}", column.name),
        Values::Categories { codes, levels, .. } => {
            let cells: Vec<&str> =
                codes.iter().map(|&code| levels.get(code as usize).map_or("-", |level| level)).collect();
            format!("{}={cells:?}", column.name)
        }
        other => panic!("unexpected {other:?}"),
    });
    columns.collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_mentions(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in {text:?}");
    }
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, pieces: &[&str]) {
    let error = result.err().expect("it was accepted");
    assert_eq!(error.exit_status(), 2, "{error}");
    assert_mentions(&error.to_string(), pieces);
}
