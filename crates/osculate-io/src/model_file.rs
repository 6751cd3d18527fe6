//! Reading a model file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{Error, Result};

/// The file with its first bytes, and whether those are a model's.
fn open(path: &Path) -> io::Result<(File, Vec<u8>, bool)> {
    let mut file = File::open(path)?;
    let mut start = Vec::new();
    Read::by_ref(&mut file).take(9).read_to_end(&mut start)?;
    // safetensors starts with the header's length, which is small, and then its JSON.
    let is_model = matches!(start[..], [.., 0, 0, 0, 0, b'{']);
    Ok((file, start, is_model))
}

/// The bytes of a model file. Of any other file only the start is read, as it may be a huge table given by mistake.
pub fn load_model_bytes(path: &Path) -> Result<Vec<u8>> {
    let read = || -> io::Result<Vec<u8>> {
        let (mut file, mut bytes, is_model) = open(path)?;
        if is_model {
            file.read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    };
    read().map_err(|error| Error::at_path(error, path))
}

/// How many bytes [`load_model_bytes`] would give. It is 0 for a pipe, which can be read only once.
#[doc(hidden)]
pub fn model_file_bytes(path: &Path) -> Result<u64> {
    let measure = || -> io::Result<u64> {
        let about = path.metadata()?;
        Ok(if about.is_file() && open(path)?.2 { about.len() } else { 0 })
    };
    measure().map_err(|error| Error::at_path(error, path))
}
