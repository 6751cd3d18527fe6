//! The file formats, told apart by their first bytes.

mod delimited;
mod libsvm;
mod parquet;
mod partition;
mod source;
mod xlsx;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use source::Reopen;
pub(crate) use source::{Context, Opened, Schema, Source};

use crate::text::{Stream, as_text};
use crate::{Error, Result};

pub(crate) fn open(path: &Path, context: &mut Context) -> Result<Opened> {
    partition::attach(open_file(path, context)?, path, context)
}

fn open_file(path: &Path, context: &mut Context) -> Result<Opened> {
    let mut stream = Stream::open(path)?;
    let unsupported = |what: &str, remedy: &str| Err(Error::input(format!("this is {what}; {remedy}")));
    match stream.peek(6)? {
        [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => {
            return guarded(|| parquet::open(stream.into_file(context.options.temp_dir.as_deref())?, context));
        }
        [b'P', b'K', 3, 4, ..] => {
            let text =
                guarded(|| xlsx::sheet_as_text(stream.into_file(context.options.temp_dir.as_deref())?, context))?;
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
    if stream.has_byte_order_mark()? {
        context.description.encoding = None;
    }
    let given = &context.options.encoding;
    let earlier = &context.options.earlier.encoding;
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
