//! The bytes in which rows and totals travel to disk or to workers. They are never kept between releases.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::System(format!("could not pack rows: {error}")))
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| {
        Error::System(format!("a temporary file is damaged, or a worker runs another release of Osculate ({error})"))
    })
}
