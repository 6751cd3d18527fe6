//! Reads a Parquet file whose columns cannot all be decoded at once.
//!
//! Each band of columns is decoded from top to bottom into a temporary file. A batch is then put together from its
//! piece of every band.

use std::ops::Range;
use std::sync::Arc;

use super::decoder::{Decoded, Decoder, damaged};
use crate::{Error, Result, Spill};

/// Cuts columns that take these `bytes` each into runs that take at most `room`, or hold one column.
pub(super) fn cut(bytes: &[u64], room: u64) -> Vec<Range<usize>> {
    let mut bands = Vec::new();
    let mut start = 0;
    let mut taken = 0u64;
    for (column, &needed) in bytes.iter().enumerate() {
        if column > start && taken.saturating_add(needed) > room {
            bands.push(start..column);
            start = column;
            taken = 0;
        }
        taken = taken.saturating_add(needed);
    }
    bands.push(start..bytes.len());
    bands
}

pub(super) fn batches(
    decoder: Arc<Decoder>,
    bands: &[Range<usize>],
) -> Result<impl Iterator<Item = Result<Decoded>> + Send + use<>> {
    let fault = |error: postcard::Error| Error::System(format!("the temporary file failed: {error}"));
    let spill = Spill::new(decoder.options.temp_dir.as_deref())?;
    let mut count = None;
    for band in bands {
        let before = spill.len();
        for piece in decoder.clone().batches(band.clone()) {
            spill.append(&postcard::to_stdvec(&piece?).map_err(fault)?)?;
        }
        if *count.get_or_insert(spill.len()) != spill.len() - before {
            return Err(damaged("its columns differ in length"));
        }
    }
    let count = count.unwrap_or(0);
    let mut bytes = Vec::new();
    Ok((0..count).map(move |batch| {
        let mut whole = Decoded::default();
        for index in (batch..spill.len()).step_by(count) {
            spill.read(index, &mut bytes)?;
            let (rows, columns): Decoded = postcard::from_bytes(&bytes).map_err(fault)?;
            whole.0 = rows;
            whole.1.extend(columns);
        }
        Ok(whole)
    }))
}
