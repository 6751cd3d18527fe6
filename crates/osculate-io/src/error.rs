//! The one error type, which says whose fault it is and where.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use osculate::Wording;
use osculate::internal::shortened;

use crate::FlagWording;

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or written.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data, a path or a setting is at fault.
    #[error("{}{problem}", .place.prefix())]
    Input {
        /// Where the fault is.
        place: Place,
        /// What is wrong, and how to settle it.
        problem: String,
    },
    /// The machine is at fault, as with a full disk.
    #[error("{0}")]
    System(String),
    /// Whoever read our output has stopped.
    #[error("the output pipe was closed")]
    ClosedPipe,
    /// The user asked to stop.
    #[error("interrupted")]
    Cancelled,
}

/// A position in the data, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Place {
    /// The file; `-` is standard input.
    pub file: Option<PathBuf>,
    /// The line of a text file or the row of a sheet, counted from 1.
    pub line: Option<usize>,
    /// The data row, counted from 1, where there is no line to name.
    pub row: Option<usize>,
    /// The name of the column.
    pub column: Option<String>,
}

impl Place {
    fn prefix(&self) -> String {
        if *self == Self::default() { String::new() } else { format!("{self}: ") }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = |file: &Path| if file == "-" { "standard input".into() } else { file.display().to_string() };
        let pieces = [
            self.file.as_deref().map(file),
            self.line.map(|line| format!("line {line}")),
            self.row.map(|row| format!("row {row}")),
            self.column.as_deref().map(|column| format!("column {}", quoted(column))),
        ];
        formatter.write_str(&pieces.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

impl Error {
    /// Bad input, with no place yet.
    pub fn input(problem: impl Into<String>) -> Self {
        Self::Input { place: Place::default(), problem: problem.into() }
    }

    /// Names the file of bad input, unless it has one.
    pub fn in_file(self, path: &Path) -> Self {
        self.placed(|place| place.file = place.file.take().or_else(|| Some(path.into())))
    }

    /// Names the line of bad input.
    pub fn on_line(self, line: usize) -> Self {
        self.placed(|place| place.line = Some(line))
    }

    /// The status with which a command should exit.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::ClosedPipe => 0,
            Self::System(_) => 1,
            Self::Input { .. } => 2,
            Self::Cancelled => 130,
        }
    }

    pub(crate) fn in_column(self, name: &str) -> Self {
        self.placed(|place| place.column = Some(name.into()))
    }

    /// What is wrong, without the advice that follows it.
    pub(crate) fn finding(&self) -> String {
        let Self::Input { problem, .. } = self else { return self.to_string() };
        problem.split_once("; ").map_or(&problem[..], |(finding, _)| finding).into()
    }

    /// Adds to what bad input says.
    #[doc(hidden)]
    pub fn followed_by(mut self, more: &str) -> Self {
        if let Self::Input { problem, .. } = &mut self {
            problem.push_str(more);
        }
        self
    }

    /// Turns a line of a chunk into a line of the file.
    pub(crate) fn after_lines(self, earlier: usize) -> Self {
        self.placed(|place| place.line = place.line.map(|line| line + earlier))
    }

    pub(crate) fn placed(mut self, change: impl FnOnce(&mut Place)) -> Self {
        if let Self::Input { place, .. } = &mut self {
            change(place);
        }
        self
    }

    /// Decompressors report damage as I/O errors, but without a code from the operating system.
    pub(crate) fn reading(error: io::Error) -> Self {
        match error.raw_os_error() {
            Some(_) => error.into(),
            None => Self::input(format!("the file is damaged or cut short ({error})")),
        }
    }

    /// Names the file in an error from the operating system.
    pub fn at_path(error: io::Error, path: &Path) -> Self {
        match Self::from(error) {
            Self::System(problem) => Self::System(format!("{}: {problem}", path.display())),
            other => other.in_file(path),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        match error.kind() {
            BrokenPipe => Self::ClosedPipe,
            NotFound => Self::input("there is no such file or folder"),
            PermissionDenied | IsADirectory | NotADirectory | InvalidFilename | ReadOnlyFilesystem => {
                Self::input(error.to_string())
            }
            _ => Self::System(error.to_string()),
        }
    }
}

impl From<osculate::Error> for Error {
    fn from(error: osculate::Error) -> Self {
        match error {
            osculate::Error::Data { problem, row, column, .. } => {
                let problem = problem.worded(&FlagWording);
                Self::Input { place: Place { row: row.map(|row| row + 1), column, ..Place::default() }, problem }
            }
            osculate::Error::Setting { name, problem } => {
                let is_one_word = !name.contains(' ');
                let name = if is_one_word { FlagWording.setting(&name) } else { name };
                Self::input(format!("{name} {problem}"))
            }
            osculate::Error::Memory(problem) => Self::input(problem.worded(&FlagWording) + " (--memory-limit)"),
            osculate::Error::System(problem) => Self::System(problem),
            osculate::Error::Cancelled => Self::Cancelled,
            other => Self::input(other.to_string()),
        }
    }
}

/// Text from a file, made short and safe for a terminal.
pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", shortened(text).replace(char::is_control, " "))
}
