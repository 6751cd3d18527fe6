//! Reading a model file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{Error, Result};

/// The bytes of a model file. Of any other file only the start is read, as it may be a huge table given by mistake.
pub fn load_model_bytes(path: &Path) -> Result<Vec<u8>> {
    let read = || -> io::Result<Vec<u8>> {
        let mut file = File::open(path)?;
        let mut bytes = Vec::new();
        Read::by_ref(&mut file).take(9).read_to_end(&mut bytes)?;
        // safetensors starts with the header's length, which is small, and then its JSON.
        if matches!(bytes[..], [.., 0, 0, 0, 0, b'{']) {
            file.read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    };
    read().map_err(|error| Error::at_path(error, path))
}
