//! The file formats, told apart by their first bytes.

mod delimited;
mod libsvm;
mod parquet;
mod xlsx;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use crate::batch::Piece;
use crate::budget::Budget;
use crate::cells::Conventions;
use crate::folders::{self, Folders};
use crate::notes::Notes;
use crate::selection::{FolderChoice, Kind};
use crate::text::{Stream, Workers, as_text};
use crate::{Description, Error, ReadOptions, RememberedEncoding, Result};

/// One open file.
pub(crate) trait Source: Send {
    fn next_piece(&mut self, workers: &Workers) -> Result<Option<Piece>>;
}

/// What a file holds.
#[derive(Default)]
pub(crate) struct Schema {
    pub names: Vec<String>,
    /// Whether the names are positions, for want of a header.
    pub numbered: bool,
    /// The columns that go into the table.
    pub read: Vec<(String, Kind)>,
    /// Present for LIBSVM.
    pub index_base: Option<u32>,
    pub folders: FolderChoice,
}

/// What opening a file needs, and what it leaves for the next part.
pub(crate) struct Context {
    pub options: ReadOptions,
    pub conventions: Conventions,
    pub notes: Notes,
    pub budget: Budget,
    pub folders: Folders,
    pub description: Description,
    /// The columns in which an earlier part showed `NA` to be a category, or the opposite.
    pub na_is_level: HashMap<String, bool>,
    pub remembered: Option<RememberedEncoding>,
}

impl Context {
    pub fn new(options: ReadOptions, folders: Folders) -> Self {
        let (budget, description) = (Budget::new(options.memory_limit), Description::of(&options));
        let (conventions, notes, na_is_level) = Default::default();
        Self { options, conventions, notes, budget, folders, description, na_is_level, remembered: None }
    }
}

pub(crate) type Opened = (Box<dyn Source>, Schema);

/// Opens the text again from its start, where the file allows it.
type Reopen<'a> = Option<&'a dyn Fn() -> Result<Stream>>;

pub(crate) fn open(path: &Path, context: &mut Context) -> Result<Opened> {
    folders::attach(open_file(path, context)?, path, context)
}

fn open_file(path: &Path, context: &mut Context) -> Result<Opened> {
    let mut stream = Stream::open(path)?;
    let unsupported = |what: &str, remedy: &str| Err(Error::input(format!("this is {what}; {remedy}")));
    match stream.peek(6)? {
        [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => return guarded(|| parquet::open(stream.into_file()?, context)),
        [b'P', b'K', 3, 4, ..] => {
            let text = guarded(|| xlsx::sheet_as_text(stream.into_file()?, context))?;
            return delimited::open_sheet(text, context);
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => return unsupported("an old or locked Excel file", "save it as .xlsx or CSV"),
        [0xfd, b'7', b'z', ..] | [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A'] => {
            return unsupported("compressed with xz or bzip2", "unpack it, or use gzip or zstd");
        }
        _ => {}
    }
    if context.options.sheet.is_some() {
        return Err(Error::input("--sheet was given, but this is not an .xlsx file"));
    }
    let (given, earlier) = (&context.options.encoding, &context.options.earlier.encoding);
    let remembered = stream.remembered(given.as_deref(), earlier.as_deref())?;
    let encoding = given.clone().or(earlier.clone());
    let opened = open_text(stream, path, encoding, context);
    let Some(remembered) = remembered else { return opened };
    context.notes.add(remembered.note());
    opened.map_err(|error| remembered.blame(error)).inspect(|_| context.remembered = Some(remembered))
}

fn open_text(stream: Stream, path: &Path, encoding: Option<String>, context: &mut Context) -> Result<Opened> {
    let mut stream = stream.decoded(encoding.as_deref())?;
    let reopen = || Stream::open(path)?.decoded(encoding.as_deref());
    let reopen: Reopen = (path != "-" && path.is_file()).then_some(&reopen);
    if context.options.delimiter.is_none()
        && !context.options.earlier.delimiter_given
        && libsvm::recognises(as_text(stream.sample(context.budget)?.0)?, &context.options)
    {
        libsvm::open(stream, reopen, context)
    } else {
        delimited::open(stream, reopen, context)
    }
}

/// The Parquet and Excel libraries can panic on a damaged file.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::input("the file is damaged")))
}
