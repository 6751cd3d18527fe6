//! A cross of two columns. Its levels are pairs, which are then listed or hashed like those of one column.

use super::{JOINER, MISSING_LEVEL};
use crate::data::{Coded, MISSING, canonical_level, code_cells};
use crate::encode::batch::bad_number;
use crate::{Column, Missing, Result};

/// The codes and levels of a column or a cross.
pub(crate) fn categories<'a>(columns: &[&'a Column<'_>], missing: Missing) -> Result<Coded<'a, String>> {
    let (codes, levels) = with_missing_level(columns[0], missing)?;
    let Some(second) = columns.get(1) else { return Ok((codes, levels)) };
    let (other_codes, other_levels) = with_missing_level(second, missing)?;
    let join = |(&left, &right): (&u32, &u32)| {
        let left = canonical_level(&levels[left as usize]);
        let right = canonical_level(&other_levels[right as usize]);
        format!("{left}{JOINER}{right}")
    };
    Ok(code_cells(codes.iter().zip(other_codes.iter()), |&(&left, &right)| Some((left, right)), join))
}

/// Gives missing cells a level of their own, if they are allowed.
fn with_missing_level<'a>(column: &'a Column<'_>, missing: Missing) -> Result<Coded<'a, String>> {
    let (mut codes, mut levels) = column.as_categories();
    if codes.contains(&MISSING) {
        if missing == Missing::Error {
            let row = codes.iter().position(|&code| code == MISSING).unwrap_or(0);
            return Err(bad_number(f64::NAN, row, &column.name));
        }
        codes.to_mut().iter_mut().for_each(|code| *code = (*code).min(levels.len() as u32));
        levels.to_mut().push(MISSING_LEVEL.into());
    }
    Ok((codes, levels))
}
