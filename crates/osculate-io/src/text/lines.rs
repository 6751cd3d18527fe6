//! A text file, line by line.

use std::path::{Path, PathBuf};

use super::{Chunks, RememberedEncoding, Stream, as_text, numbered_lines};
use crate::Result;
use crate::budget::Budget;

/// The lines of a file, decompressed and decoded, each with its number from 1. It stops after an error.
pub struct TextLines {
    path: PathBuf,
    chunks: Option<Chunks>,
    ready: std::vec::IntoIter<String>,
    number: usize,
    pub(crate) remembered: Option<RememberedEncoding>,
}

impl TextLines {
    /// Opens a file, or standard input for `-`. `encoding` is as in [`ReadOptions`](crate::ReadOptions).
    pub fn open(path: impl AsRef<Path>, encoding: Option<&str>) -> Result<Self> {
        Self::open_like(path.as_ref(), encoding, None)
    }

    /// The same, for a file that follows one in an `earlier` encoding.
    pub(crate) fn open_like(path: &Path, given: Option<&str>, earlier: Option<&str>) -> Result<Self> {
        let mut stream = Stream::open(path).map_err(|error| error.in_file(path))?;
        let remembered = stream.remembered(given, earlier).map_err(|error| error.in_file(path))?;
        let stream = stream.decoded(given.or(earlier))?;
        let chunks = Some(Chunks::new(stream, 1 << 16, None, 0, Budget::new(None)));
        Ok(Self { path: path.into(), chunks, ready: Default::default(), number: 0, remembered })
    }

    fn refill(&mut self) -> Result<()> {
        let Some(mut chunks) = self.chunks.take() else { return Ok(()) };
        if let Some(bytes) = chunks.next_bytes()? {
            self.ready = numbered_lines(as_text(&bytes)?).map(|(_, line)| line.into()).collect::<Vec<_>>().into_iter();
            self.chunks = Some(chunks);
        }
        Ok(())
    }
}

impl Iterator for TextLines {
    type Item = Result<(usize, String)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.len() == 0
            && let Err(error) = self.refill()
        {
            return Some(Err(error.after_lines(self.number).in_file(&self.path)));
        }
        let line = self.ready.next()?;
        self.number += 1;
        Some(Ok((self.number, line)))
    }
}
