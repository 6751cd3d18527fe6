//! Output that replaces an earlier file only once it is complete.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::{Error, Result, parts};

/// Refuses, before any long work, an output that cannot be written or that is one of `inputs`.
///
/// Inputs are as for [`Reader::open`](crate::Reader::open), so the parts of a folder count.
pub fn check_output<P: AsRef<Path>>(path: impl AsRef<Path>, inputs: impl IntoIterator<Item = P>) -> Result<()> {
    let path = path.as_ref();
    let refuse = |problem: &str| Err(Error::input(problem).in_file(path));
    if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) || path.file_name().is_none() {
        return refuse("the output must be a file, not a folder");
    }
    if overwrites(path, inputs) {
        if path == "-" {
            return Err(Error::input("standard output would overwrite an input; send it to another file"));
        }
        return refuse("the output would overwrite an input; choose another name");
    }
    if is_stream(path) {
        return Ok(());
    }
    let target = link_target(path);
    if !folder_of(&target).is_dir() {
        return refuse("the folder for the output does not exist");
    }
    if target.metadata().is_ok_and(|about| about.permissions().readonly()) {
        return refuse("the output is a read-only file");
    }
    tempfile::tempfile_in(folder_of(&target)).map(drop).map_err(|error| Error::at_path(error, path))
}

/// `-` stands for whatever the shell has put behind standard input or output.
fn overwrites<P: AsRef<Path>>(path: &Path, inputs: impl IntoIterator<Item = P>) -> bool {
    // Only plain files are opened, as opening would disturb a pipe.
    let handle = |path: &Path, standard: fn() -> io::Result<Handle>| {
        let handle =
            if path == "-" { standard().ok()? } else { path.is_file().then(|| Handle::from_path(path).ok())?? };
        handle.as_file().metadata().ok()?.is_file().then_some(handle)
    };
    let Some(output) = handle(path, Handle::stdout) else { return false };
    let mut files = inputs.into_iter().flat_map(|input| parts::expand(input.as_ref()).unwrap_or_default());
    files.any(|file| handle(&file, Handle::stdin).as_ref() == Some(&output))
}

/// Writes a whole file, or leaves the earlier one as it was.
pub fn save_bytes(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let path = path.as_ref();
    let saved = if is_stream(path) {
        open_stream(path).and_then(|mut stream| stream.write_all(bytes).and_then(|()| stream.flush()))
    } else {
        replace(path, |file| file.write_all(bytes))
    };
    saved.map_err(|error| Error::at_path(error, path))
}

/// A buffered file that appears under its name at [`commit`](Self::commit), and otherwise leaves no trace.
///
/// Standard output (`-`), a device or a pipe is written directly.
pub struct AtomicFile {
    path: PathBuf,
    writer: BufWriter<Box<dyn Write + Send>>,
    /// Nameless, so that even a kill leaves nothing behind.
    draft: Option<File>,
}

impl AtomicFile {
    /// Starts a file. Any earlier one is untouched for now.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let open = || -> io::Result<(Box<dyn Write + Send>, Option<File>)> {
            if is_stream(path) {
                return Ok((open_stream(path)?, None));
            }
            let draft = tempfile::tempfile_in(folder_of(&link_target(path)))?;
            Ok((Box::new(draft.try_clone()?), Some(draft)))
        };
        let (writer, draft) = open().map_err(|error| Error::at_path(error, path))?;
        Ok(Self { path: path.into(), writer: BufWriter::with_capacity(1 << 16, writer), draft })
    }

    /// Puts the file in place.
    pub fn commit(mut self) -> Result<()> {
        let placed = self.writer.flush().and_then(|()| match &mut self.draft {
            Some(draft) => replace(&self.path, |file| move_contents(draft, file)),
            None => Ok(()),
        });
        placed.map_err(|error| Error::at_path(error, &self.path))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Copies from the end and shortens the draft on the way, so that the disk never holds the output twice.
fn move_contents(draft: &mut File, file: &mut File) -> io::Result<()> {
    const BLOCK_BYTES: u64 = 1 << 20;
    for block in (0..draft.metadata()?.len().div_ceil(BLOCK_BYTES)).rev() {
        let start = block * BLOCK_BYTES;
        draft.seek(SeekFrom::Start(start))?;
        file.seek(SeekFrom::Start(start))?;
        io::copy(&mut Read::by_ref(draft).take(BLOCK_BYTES), file)?;
        draft.set_len(start)?;
    }
    Ok(())
}

fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let target = link_target(path);
    // Creating the file ourselves gives it the user's usual permissions, not those of a private temporary file.
    let mut file =
        tempfile::Builder::new().prefix(".osculate-").make_in(folder_of(&target), |name| File::create_new(name))?;
    if let Ok(earlier) = target.metadata() {
        // Some network file systems have no permissions to set.
        _ = file.as_file().set_permissions(earlier.permissions());
    }
    fill(file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(&target).map(drop).map_err(|failure| failure.error)
}

/// /dev/stdout can lead to a plain file, which the shell has open and a rename would take away.
fn is_stream(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/stderr"].iter().any(|name| path == *name)
        || ["/dev/fd", "/proc/self/fd"].iter().any(|folder| path.starts_with(folder))
        || path.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir())
}

fn open_stream(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    if path == "-" || path == "/dev/stdout" {
        return Ok(Box::new(io::stdout()));
    }
    Ok(Box::new(File::options().append(true).open(path)?))
}

/// A link stays a link, even if what it points to does not exist yet.
fn link_target(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| fs::read_link(link).ok().map(|target| folder_of(link).join(target));
    std::iter::successors(Some(path.to_path_buf()), follow).take(40).last().unwrap_or_default()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
