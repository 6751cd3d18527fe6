//! A target of true and false. Readers give it as 1 and 0, so only the text of a cell tells the two apart.

use std::path::Path;

use osculate::{Label, Target};
use osculate_io::{ReadOptions, Reader};

use super::labelled::has_value;
use crate::Result;

/// What is known of how the target is spelt.
pub enum Spelling {
    /// It does not matter, or the target is not true and false.
    AsRead,
    Truths,
    /// Not yet known. The file was opened with these options.
    Unknown(Box<ReadOptions>),
}

impl Spelling {
    /// A pipe cannot be read again, so the text of its target has to come with every batch.
    pub fn watch(path: &Path, target: Option<&String>, options: &mut ReadOptions) -> Self {
        if path == Path::new("-") || path.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir()) {
            options.keep.extend(target.cloned());
        }
        Self::Unknown(Box::new(options.clone()))
    }

    /// Gives a batch's target the labels true and false if the file's first target is one of them.
    pub fn restore(
        &mut self,
        target: Target<'static>,
        kept: &[Vec<String>],
        (path, name): (&Path, &str),
    ) -> Result<Target<'static>> {
        let Target::Numbers(values) = &target else { return Ok(target) };
        let is_binary = || values.iter().all(|&value| value == 0.0 || value == 1.0 || value.is_nan());
        if let (Self::Unknown(options), Some(row)) = (&*self, values.iter().position(|value| !value.is_nan())) {
            let are_truths = is_binary()
                && match kept.first() {
                    Some(cells) => is_truth(&cells[row]),
                    None => starts_with_truth(path, name, options)?,
                };
            *self = if are_truths { Self::Truths } else { Self::AsRead };
        }
        if !(matches!(self, Self::Truths) && is_binary()) {
            return Ok(target);
        }
        let codes = values.iter().map(|&value| if value.is_nan() { u32::MAX } else { value as u32 }).collect();
        Ok(Target::Classes { codes, labels: vec![Label::Bool(false), Label::Bool(true)] })
    }
}

fn is_truth(cell: &str) -> bool {
    cell.trim().to_lowercase().parse::<bool>().is_ok()
}

/// Reads the file again as far as its first target, which costs less than keeping the text of every one.
fn starts_with_truth(path: &Path, name: &str, options: &ReadOptions) -> Result<bool> {
    let mut options = options.clone();
    (options.only, options.keep) = (Some(vec![name.into()]), vec![name.into()]);
    (options.categorical, options.threads) = (vec![name.into()], Some(1));
    let mut reader = Reader::open(path, &options)?;
    while let Some(mut batch) = reader.next_batch()? {
        let target = batch.table.remove(name)?.into();
        if let Some(row) = (0..batch.rows).find(|&row| has_value(&target, row)) {
            return Ok(is_truth(&batch.kept[0][row]));
        }
    }
    Ok(false)
}
