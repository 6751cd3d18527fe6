//! The bytes of a file, with room to look ahead.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::budget::Budget;
use crate::output::temporary_file;
use crate::{Error, Result};

const SAMPLE_BYTES: usize = 1 << 20;
const SAMPLE_LINES: usize = 20;

/// The training file's encoding, in which a later file was read for want of a flag or a byte-order mark.
#[derive(Clone, Debug)]
pub struct RememberedEncoding(String);

impl RememberedEncoding {
    /// Says that it was used.
    pub fn note(&self) -> String {
        format!("the file was read as {}, like the training file", self.0)
    }

    /// Adds it to an error that it may have caused.
    pub fn blame(&self, error: Error) -> Error {
        error.followed_by(&format!(
            "; {}, so name its own encoding with --encoding: utf-8, or {} again",
            self.note(),
            self.0
        ))
    }
}

fn encoding_named(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .or_else(|| Encoding::for_label_no_replacement(label.replace(['-', '_'], "").as_bytes()))
        .ok_or_else(|| Error::input(format!("--encoding '{label}' is unknown; try windows-1252 or utf-16le")))
}

pub(crate) struct Stream {
    ahead: Cursor<Vec<u8>>,
    rest: Box<dyn Read + Send>,
    /// The file itself, while the bytes are still its own.
    plain_file: Option<File>,
}

impl Stream {
    pub fn new(source: impl Read + Send + 'static) -> Self {
        Self { ahead: Cursor::default(), rest: Box::new(source), plain_file: None }
    }

    /// Opens a file or standard input, and undoes any compression.
    pub fn open(path: &Path) -> Result<Self> {
        let mut stream = if path == "-" {
            Self::new(io::stdin())
        } else {
            let file = File::open(path).map_err(|error| Error::at_path(error, path))?;
            let plain_file = if path.is_file() { Some(file.try_clone()?) } else { None };
            Self { plain_file, ..Self::new(file) }
        };
        Ok(match stream.peek(4)? {
            [0x1f, 0x8b, ..] => Self::new(flate2::read::MultiGzDecoder::new(stream)),
            // The second form is the skippable frame with which parallel compressors start.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Self::new(zstd::Decoder::new(stream)?),
            _ => stream,
        })
    }

    /// A byte-order mark overrides `label`. UTF-8 is left unchecked, so that whoever knows the line can report bad
    /// bytes.
    pub fn decoded(mut self, label: Option<&str>) -> Result<Self> {
        let encoding = self.unmarked_encoding(label)?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        Ok(Self::new(decoder.encoding(encoding).utf8_passthru(true).strip_bom(true).build(self)))
    }

    /// The `earlier` encoding, if nothing else will decide how this stream is decoded.
    pub fn remembered(&mut self, given: Option<&str>, earlier: Option<&str>) -> Result<Option<RememberedEncoding>> {
        let Some(label) = earlier.filter(|_| given.is_none()) else { return Ok(None) };
        Ok(self.unmarked_encoding(Some(label))?.map(|_| RememberedEncoding(label.into())))
    }

    pub fn has_byte_order_mark(&mut self) -> Result<bool> {
        Ok(Encoding::for_bom(self.peek(3)?).is_some())
    }

    /// The encoding of that name, unless it is UTF-8 or a byte-order mark overrides it.
    fn unmarked_encoding(&mut self, label: Option<&str>) -> Result<Option<&'static Encoding>> {
        let is_marked = self.has_byte_order_mark()?;
        Ok(label.map(encoding_named).transpose()?.filter(|&encoding| encoding != UTF_8 && !is_marked))
    }

    /// The first `count` bytes, or all if there are fewer. Only for use before reading.
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        let ahead = self.ahead.get_mut();
        let wanted = count.saturating_sub(ahead.len());
        self.rest.by_ref().take(wanted as u64).read_to_end(ahead).map_err(Error::reading)?;
        Ok(&ahead[..count.min(ahead.len())])
    }

    /// Whole lines from the start, and whether they are all that there is.
    pub fn sample(&mut self, budget: Budget) -> Result<(&[u8], bool)> {
        let mut count = SAMPLE_BYTES;
        let (end, whole) = loop {
            let bytes = self.peek(count)?;
            if bytes.len() < count {
                break (bytes.len(), true);
            }
            let enough = memchr::memchr2_iter(b'\n', b'\r', bytes).nth(SAMPLE_LINES).is_some();
            if enough || count >= budget.longest_line() {
                break (memchr::memrchr2(b'\n', b'\r', bytes).ok_or_else(|| budget.line_too_long())? + 1, false);
            }
            count *= 2;
        };
        Ok((self.peek(end)?, whole))
    }

    /// For formats that are read out of order. A pipe or a compressed file is first copied.
    pub fn into_file(mut self, temp_dir: Option<&Path>) -> Result<File> {
        let mut file = match self.plain_file.take() {
            Some(file) => file,
            None => {
                let mut copy = temporary_file(temp_dir)?;
                io::copy(&mut self, &mut copy).map_err(Error::reading)?;
                copy
            }
        };
        file.rewind()?;
        Ok(file)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.ahead.read(buffer)? {
            0 if !buffer.is_empty() => {
                self.ahead = Cursor::default();
                self.rest.read(buffer)
            }
            count => Ok(count),
        }
    }
}
