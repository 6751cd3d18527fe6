//! R's `write.table` starts each row with its name, and gives that column no cell in the header.

use std::collections::HashSet;

use super::row::Row;
use crate::cells::is_value;
use crate::{Error, ReadOptions, Result};

/// Whether the rows under a `header` that is one cell short start with names. They could also end in a separator, or
/// have one inside a value.
pub(super) fn has_row_names(sample: &str, header: &Row, body: &[Row], options: &ReadOptions) -> Result<bool> {
    let width = header.fields.len();
    if body.is_empty() || body.iter().any(|row| row.fields.len() != width + 1) || header.cell(width - 1).is_empty() {
        return Ok(false);
    }
    if let Some(given) = options.row_names {
        return Ok(given);
    }
    let quotes = |row: &Row| sample[row.start.0..row.end.0].matches('"').count();
    let starts_quoted = |row: &Row| sample[row.start.0..].starts_with('"');
    let is_quoted = quotes(header) >= 2 * width && body.iter().all(starts_quoted);
    let is_distinct = body.iter().map(|row| row.cell(0)).collect::<HashSet<_>>().len() == body.len();
    let counts_up = body.iter().zip(1..).all(|(row, number): (_, usize)| row.cell(0) == number.to_string());
    let first_name = header.cell(0).to_lowercase();
    let is_named = first_name.ends_with("id") || ["", "#", "no", "nr", "row", "index"].contains(&&first_name[..]);
    let is_likely = if is_quoted { is_distinct } else { counts_up && body.len() > 1 && !is_named };
    if body.iter().any(|row| !row.cell(width).is_empty()) {
        return Ok(is_likely || options.earlier.row_names == Some(true));
    }
    // R quotes the names even if they are numbers, but no other numbers.
    let is_by_r = is_quoted && body.iter().all(|row| is_value(row.cell(0)) && quotes(row) < 2 * width);
    match options.earlier.row_names {
        _ if !is_likely => Ok(false),
        _ if is_by_r => Ok(true),
        Some(earlier) => Ok(earlier),
        None if is_named => Ok(false),
        None => Err(Error::input(
            "the header is one cell short and the last cell of every row is empty; give --row-names true if each row \
             starts with its name, as R writes it, or --row-names false if it ends in a separator",
        )
        .on_line(header.start.1 + 1)),
    }
}
