//! The memory that reading a Parquet file takes, judged from its footer and the headers of its pages.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use parquet::basic::{Compression, Type};
use parquet::column::page::PageReader;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use super::decoder::damaged;
use crate::Result;

/// Parsing a footer takes this many times its length.
pub(super) const FOOTER_GROWTH: u64 = 5;
/// The library's buffers for a column, its pages aside.
const DECODER_BYTES: u64 = 24_000;
/// zstd keeps a context for each column.
const ZSTD_BYTES: u64 = 170_000;
/// A page is held as it is stored and as it is unpacked, and a dictionary as a page and as values.
const PAGE_COPIES: u64 = 2;
/// Writers aim for pages of this size, so a smaller run of them is counted whole.
const USUAL_PAGE_BYTES: u64 = 1 << 20;
const NUMBER_BYTES: u64 = 8;
/// A cell of text that is a level of its own, apart from the text.
const LEVEL_BYTES: u64 = 64;

/// A damaged footer counts as nothing, and is left for the library to report.
pub(super) fn footer_length(mut file: &File) -> Result<u64> {
    let mut tail = [0; 8];
    let size =
        file.seek(SeekFrom::End(-8)).and_then(|size| file.read_exact(&mut tail).map(|()| size)).map_err(damaged)?;
    let [a, b, c, d, magic @ ..] = tail;
    let length = u64::from(u32::from_le_bytes([a, b, c, d]));
    Ok(if magic == *b"PAR1" && length <= size { length } else { 0 })
}

pub(super) struct Footprint {
    /// What decoding the column takes, whatever the size of a batch.
    pub decoder: u64,
    /// What each of its cells adds to a batch.
    pub cell: u64,
}

impl Footprint {
    pub fn of(file: &Arc<File>, metadata: &ParquetMetaData, leaf: usize) -> Result<Self> {
        let chunks = || metadata.row_groups().iter().map(|group| group.column(leaf));
        let Some(largest) = chunks().max_by_key(|chunk| chunk.uncompressed_size()) else {
            return Ok(Self { decoder: 0, cell: NUMBER_BYTES });
        };
        let codec = if matches!(largest.compression(), Compression::ZSTD(_)) { ZSTD_BYTES } else { 0 };
        let decoder = page_bytes(file, largest)?.saturating_mul(PAGE_COPIES).saturating_add(DECODER_BYTES + codec);
        let length = |chunk: &ColumnChunkMetaData| {
            let text = chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.uncompressed_size());
            // No cell can be longer than a page.
            (text.max(0) / chunk.num_values().max(1)).min(i32::MAX.into()) as u64
        };
        let cell = match largest.column_type() {
            Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => LEVEL_BYTES + chunks().map(length).max().unwrap_or(0),
            _ => NUMBER_BYTES,
        };
        Ok(Self { decoder, cell })
    }
}

/// The unpacked size of the dictionary and the largest page, which are all of a chunk that is held at once.
fn page_bytes(file: &Arc<File>, chunk: &ColumnChunkMetaData) -> Result<u64> {
    let whole = chunk.uncompressed_size().max(0) as u64;
    if whole <= USUAL_PAGE_BYTES {
        return Ok(whole);
    }
    let values = chunk.num_values().max(1) as usize;
    let mut pages = SerializedPageReader::new(file.clone(), chunk, values, None).map_err(damaged)?;
    let mut most_values = 0;
    while let Some(page) = pages.peek_next_page().map_err(damaged)? {
        most_values = most_values.max(page.num_levels.unwrap_or(0));
        pages.skip_next_page().map_err(damaged)?;
    }
    let dictionary =
        chunk.dictionary_page_offset().map_or(0, |start| chunk.data_page_offset().saturating_sub(start).max(0));
    let share = dictionary as f64 / chunk.compressed_size().max(1) as f64 + most_values as f64 / values as f64;
    Ok((whole as f64 * share.min(1.0)) as u64)
}
