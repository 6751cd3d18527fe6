//! Text cut into runs of whole rows, which threads parse independently.

use std::collections::VecDeque;
use std::io::Read;

use memchr::{memchr, memchr_iter, memchr2, memrchr2};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Stream;
use crate::batch::Piece;
use crate::budget::Budget;
use crate::{Error, Result};

/// Bounds the memory in flight on machines with many cores.
const MOST_CHUNKS_AT_ONCE: usize = 16;

/// The most that a byte of text takes with what is parsed from it, as in a column of short, distinct levels.
const PARSED_BYTES: usize = 10;
/// A column of a chunk, while it is built and once it is.
const PARSED_COLUMN_BYTES: usize = 300;

/// A pool of our own: the global one hangs in a forked child.
pub(crate) struct Workers(ThreadPool);

impl Workers {
    pub fn new(threads: Option<usize>) -> Result<Self> {
        let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let pool = ThreadPoolBuilder::new().num_threads(threads.clamp(1, MOST_CHUNKS_AT_ONCE)).build();
        pool.map(Self).map_err(|error| Error::System(format!("could not start threads: {error}")))
    }
}

pub(crate) struct Chunks {
    stream: Stream,
    chunk_bytes: usize,
    /// The field separator, in a format where quotes can hold line breaks.
    delimiter: Option<u8>,
    unfinished: Vec<u8>,
    parsed: VecDeque<Result<Piece>>,
    lines_before: usize,
    budget: Budget,
}

impl Chunks {
    pub fn new(stream: Stream, chunk_bytes: usize, delimiter: Option<u8>, lines_before: usize, budget: Budget) -> Self {
        Self { stream, chunk_bytes, delimiter, unfinished: Vec::new(), parsed: VecDeque::new(), lines_before, budget }
    }

    /// The next whole rows. An error's line counts from their start.
    pub fn next_bytes(&mut self) -> Result<Option<Vec<u8>>> {
        let mut bytes = std::mem::take(&mut self.unfinished);
        loop {
            let wanted = self.chunk_bytes.max(bytes.len().min(self.budget.longest_line() / 8));
            bytes.reserve_exact(wanted);
            if self.stream.by_ref().take(wanted as u64).read_to_end(&mut bytes).map_err(Error::reading)? < wanted {
                return Ok((!bytes.is_empty()).then_some(bytes));
            }
            // A final CR may be half of a CRLF.
            if let Some(end) = last_row_end(bytes.strip_suffix(b"\r").unwrap_or(&bytes), self.delimiter) {
                self.unfinished = bytes.split_off(end);
                return Ok(Some(bytes));
            }
            if bytes.len() > self.budget.longest_line() {
                return Err(self.budget.line_too_long());
            }
        }
    }

    /// The next chunk as `parse` reads it, with lines counted from the start of the file.
    pub fn next_piece(
        &mut self,
        workers: &Workers,
        columns: usize,
        parse: impl Fn(&str) -> Result<Piece> + Sync,
    ) -> Result<Option<Piece>> {
        if self.parsed.is_empty() {
            self.parse_ahead(workers, columns, &parse);
        }
        let next = self.parsed.pop_front().transpose().map_err(|error| error.after_lines(self.lines_before))?;
        Ok(next.map(|mut piece| {
            piece.lines.jumps.iter_mut().for_each(|(_, line)| *line += self.lines_before);
            piece.lines.unreadable = piece.lines.unreadable.map(|fault| fault.after_lines(self.lines_before));
            self.lines_before += piece.lines.line_ends;
            piece
        }))
    }

    /// This thread reads and decompresses while the workers parse what it has read.
    fn parse_ahead(
        &mut self,
        Workers(pool): &Workers,
        columns: usize,
        parse: &(impl Fn(&str) -> Result<Piece> + Sync),
    ) {
        let count = (4 * pool.current_num_threads()).min(MOST_CHUNKS_AT_ONCE);
        let mut slots: Vec<Option<Result<Piece>>> = (0..count).map(|_| None).collect();
        let mut room = self.budget.for_speed();
        pool.in_place_scope(|scope| {
            for slot in &mut slots {
                match self.next_bytes() {
                    Ok(Some(bytes)) => {
                        let needed = (PARSED_BYTES * bytes.len() + PARSED_COLUMN_BYTES * columns) as u64;
                        scope.spawn(move |_| *slot = Some(as_text(&bytes).and_then(parse)));
                        room = room.saturating_sub(needed);
                        if room < needed {
                            break;
                        }
                    }
                    Ok(None) => break,
                    Err(error) => {
                        *slot = Some(Err(error));
                        break;
                    }
                }
            }
        });
        self.parsed.extend(slots.into_iter().flatten());
    }
}

/// The position after the last line end that is outside quotes. A quote opens only at the start of a field.
fn last_row_end(bytes: &[u8], delimiter: Option<u8>) -> Option<usize> {
    let line_end = |from: usize, to: usize| memrchr2(b'\n', b'\r', &bytes[from..to]).map(|at| from + at + 1);
    let Some(delimiter) = delimiter else { return line_end(0, bytes.len()) };
    let quote = |from: usize| memchr(b'"', &bytes[from..]).map(|at| from + at);
    let mut end = None;
    let mut at = 0;
    while let Some(open) = quote(at) {
        end = line_end(at, open).or(end);
        at = open + 1;
        let separates = |byte: u8| byte == delimiter || (delimiter == b' ' && byte == b'\t');
        let before = bytes[..open].iter().rev().find(|&&byte| separates(byte) || !matches!(byte, b' ' | b'\t'));
        if before.is_some_and(|&byte| !separates(byte) && !matches!(byte, b'\n' | b'\r')) {
            continue;
        }
        let Some(length) = quoted_length(&bytes[at..]) else { return end };
        at += length + 1;
    }
    line_end(at, bytes.len()).or(end)
}

/// The bytes from just after an opening quote to the one that closes it. Two quotes in a row stand for one.
#[inline]
pub(crate) fn quoted_length(rest: &[u8]) -> Option<usize> {
    // Stepping by two passes the second quote of each pair, for as long as the quotes come in pairs.
    memchr_iter(b'"', rest).step_by(2).find(|&at| rest.get(at + 1) != Some(&b'"'))
}

/// The bytes as UTF-8. A NUL means UTF-16 without its mark, or no text at all.
pub(crate) fn as_text(bytes: &[u8]) -> Result<&str> {
    let valid = match (std::str::from_utf8(bytes), memchr(0, bytes)) {
        (Ok(text), None) => return Ok(text),
        (checked, nul) => checked.map_or_else(|error| error.valid_up_to(), str::len).min(nul.unwrap_or(usize::MAX)),
    };
    let line = numbered_lines(&(String::from_utf8_lossy(&bytes[..valid]) + "?")).count();
    let problem = match bytes[valid] {
        0 => "there is a NUL byte, which text never holds; if the file is UTF-16, give --encoding utf-16le",
        _ => "this is not UTF-8 text; name its encoding with --encoding (such as windows-1252)",
    };
    Err(Error::input(problem).on_line(line))
}

/// Lines that end in LF, CRLF or CR, numbered from 1.
pub(crate) fn numbered_lines(mut text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let (line, rest) = text.split_at(memchr2(b'\n', b'\r', text.as_bytes()).unwrap_or(text.len()));
        text = rest.strip_prefix("\r\n").or(rest.get(1..)).unwrap_or_default();
        Some(line)
    }))
}
