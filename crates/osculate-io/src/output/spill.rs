//! Blocks of bytes parked on disk.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// A nameless temporary file of blobs, which the system removes however the process ends.
#[derive(Debug)]
pub struct Spill {
    folder: PathBuf,
    store: Mutex<Store>,
}

#[derive(Debug)]
struct Store {
    file: File,
    /// Blob `i` lies between bounds `i` and `i + 1`.
    bounds: Vec<u64>,
}

/// A nameless file in `folder`, or in the system's temporary folder.
pub(crate) fn temporary_file(folder: Option<&Path>) -> Result<File> {
    let folder = folder.map_or_else(std::env::temp_dir, Path::to_path_buf);
    tempfile::tempfile_in(&folder).map_err(|error| {
        Error::at_path(error, &folder).followed_by("; --temp-dir chooses the folder for temporary files")
    })
}

impl Spill {
    /// Makes the file in `folder`, or in the system's temporary folder.
    pub fn new(folder: Option<&Path>) -> Result<Self> {
        let folder = folder.map_or_else(std::env::temp_dir, Path::to_path_buf);
        let file = temporary_file(Some(&folder))?;
        Ok(Self { folder, store: Mutex::new(Store { file, bounds: vec![0] }) })
    }

    /// Stores a blob, and gives its index.
    pub fn append(&self, blob: &[u8]) -> Result<usize> {
        let Store { file, bounds } = &mut *self.store();
        let index = bounds.len() - 1;
        file.seek(SeekFrom::Start(bounds[index]))
            .and_then(|_| file.write_all(blob))
            .map_err(|error| self.fault(error))?;
        bounds.push(bounds[index] + blob.len() as u64);
        Ok(index)
    }

    /// Replaces the contents of `buffer` with a blob.
    pub fn read(&self, index: usize, buffer: &mut Vec<u8>) -> Result<()> {
        let Store { file, bounds } = &mut *self.store();
        let Some(&[start, end, ..]) = bounds.get(index..) else {
            return Err(Error::System(format!("the temporary file has no block {index}")));
        };
        buffer.resize((end - start) as usize, 0);
        file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(buffer)).map_err(|error| self.fault(error))
    }

    /// The number of blobs.
    pub fn len(&self) -> usize {
        self.store().bounds.len() - 1
    }

    /// Whether there are no blobs.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fault(&self, error: io::Error) -> Error {
        let folder = self.folder.display();
        Error::System(format!("the temporary file in {folder} failed: {error}; --temp-dir chooses another folder"))
    }
}
