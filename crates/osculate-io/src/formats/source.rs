//! What every format is given, and what it gives back.

use std::collections::HashMap;

use crate::batch::Piece;
use crate::budget::Budget;
use crate::cells::{Conventions, Kind};
use crate::folders::Folders;
use crate::notes::Notes;
use crate::selection::FolderChoice;
use crate::text::{Stream, Workers};
use crate::{CellType, Description, ReadOptions, RememberedEncoding, Result};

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
    /// Of the kept columns, if the format has types.
    pub kept_types: HashMap<String, CellType>,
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
        let budget = Budget::new(options.memory_limit);
        let description = options.description();
        let (conventions, notes, na_is_level) = Default::default();
        Self { options, conventions, notes, budget, folders, description, na_is_level, remembered: None }
    }
}

pub(crate) type Opened = (Box<dyn Source>, Schema);

/// Opens the text again from its start, where the file allows it.
pub(super) type Reopen<'a> = Option<&'a dyn Fn() -> Result<Stream>>;
