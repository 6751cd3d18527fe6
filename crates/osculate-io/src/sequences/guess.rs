//! Tells CoNLL columns from CRFsuite attributes.

use std::collections::HashSet;

use super::SequenceFormat;
use crate::{Error, Result};

pub(super) fn format<'a>(lines: impl Iterator<Item = &'a str>) -> Result<SequenceFormat> {
    let rows: Vec<Vec<&str>> = lines.map(|line| line.trim_ascii_end().split('\t').collect()).collect();
    let most = |holds: fn(&[&str]) -> bool| 2 * rows.iter().filter(|row| holds(row)).count() > rows.len();
    if !most(|row| row.len() > 1) {
        return Ok(SequenceFormat::Conll);
    }
    // Labels repeat more than words or attributes do.
    let firsts = rows.iter().map(|row| row.first()).collect::<HashSet<_>>().len();
    let lasts = rows.iter().map(|row| row.last()).collect::<HashSet<_>>().len();
    let named = most(|row| 2 * row[1..].iter().filter(|field| field.contains(['=', ':'])).count() >= row.len());
    let is_ragged = rows.iter().any(|row| row.len() != rows[0].len());
    if named || (is_ragged && firsts < lasts) {
        Ok(SequenceFormat::Crfsuite)
    } else if lasts <= firsts {
        Ok(SequenceFormat::Conll)
    } else {
        Err(Error::input("the label could be first or last: give --format crfsuite if first, --format conll if last"))
    }
}
