//! Finding a column by the name that a user typed.

use crate::wording::listing;
use crate::{Error, Result};

/// The position of `wanted` in `names`: an exact match, else the only match that ignores case, outer spaces and how
/// accents are stored.
///
/// The error suggests the nearest name.
pub fn find_column<S: AsRef<str>>(names: &[S], wanted: &str) -> Result<usize> {
    find_wanted(names, wanted, &|_| false)
}

/// The same for one of several columns. The error suggests none that `is_wanted` too.
pub fn find_wanted<S: AsRef<str>>(names: &[S], wanted: &str, is_wanted: &dyn Fn(&str) -> bool) -> Result<usize> {
    let names = || names.iter().map(AsRef::as_ref);
    if let Some(position) = names().position(|name| name == wanted) {
        return Ok(position);
    }
    let fold = |name: &str| super::composed(name.trim()).to_lowercase();
    let folded = fold(wanted);
    let alike: Vec<(usize, &str)> = names().enumerate().filter(|(_, name)| fold(name) == folded).collect();
    match alike[..] {
        [(position, _)] => Ok(position),
        [(_, first), (_, second), ..] => {
            Err(Error::data(format!("column '{wanted}' could mean '{first}' or '{second}': match its letter case")))
        }
        [] => Err(Error::data(format!(
            "there is no column '{wanted}'{}",
            suggestion(names().filter(|name| !is_wanted(name)), wanted)
        ))),
    }
}

/// "; did you mean 'x'?" for the nearest of `names`, else the first few of them.
pub(crate) fn suggestion<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> String {
    let wanted = wanted.to_lowercase();
    let scored = names.clone().map(|name| (strsim::jaro_winkler(&name.to_lowercase(), &wanted), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness > 0.7 => format!("; did you mean '{name}'?"),
        Some(_) => format!("; there are {}", listing(names)),
        None => String::new(),
    }
}

/// Whether [`find_column`] would take one name for the other.
pub fn is_same_column(one: &str, other: &str) -> bool {
    find_column(&[one], other).is_ok()
}
