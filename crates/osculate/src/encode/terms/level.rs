//! The marks that levels carry inside a model.

/// The level of a missing cell, and what joins the levels of a cross. Neither is text that users have.
pub(crate) const MISSING_LEVEL: &str = "\u{1e}";

pub(super) const JOINER: char = '\u{1f}';

pub(super) fn display_level(level: &str) -> String {
    level.replace(MISSING_LEVEL, "missing").replace(JOINER, ":")
}
