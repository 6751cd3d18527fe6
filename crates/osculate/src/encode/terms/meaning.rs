//! Finds a level by what it means, when it is not spelt as training spelt it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::{JOINER, MISSING_LEVEL};
use crate::data::{is_missing_word, level_key, marks_missing, parse_duration};

/// Joins the keys of the parts of a level, of which a cross has two. An empty key stands for a missing cell.
fn by_parts<'l>(level: &'l str, key: impl Fn(usize, &'l str) -> Cow<'l, str>) -> Cow<'l, str> {
    let keys = level.split(JOINER).enumerate().map(|(side, part)| key(side, part));
    let keys = keys.map(|key| if key.is_empty() { MISSING_LEVEL.into() } else { key });
    keys.reduce(|joined, part| format!("{joined}{JOINER}{part}").into()).unwrap_or_default()
}

/// Equal for the spellings that training takes as one level. Its reader has taken away the words for missing.
pub(crate) fn training_key(level: &str) -> Cow<'_, str> {
    by_parts(level, |_, part| level_key(part))
}

/// Equal for those too, and for some that only a later table brings. `is_level` says whether a word for missing, such
/// as `NA`, is a level on that side of a cross.
fn key(level: &str, is_level: impl Fn(usize, &str) -> bool) -> Cow<'_, str> {
    by_parts(level, |side, part| match level_key(part) {
        key if is_word_for_missing(&key) && !is_level(side, &key) => "".into(),
        key if has_decimal_comma(&key) => level_key(&key.replace(',', ".")).into_owned().into(),
        key => key,
    })
}

/// With each duration as its days, if the level has any. Format 2 named the times of a frame so.
fn in_days(level: &str) -> Option<String> {
    let days = |part: &str| parse_duration(part.trim()).map(|days| days.to_string());
    let has_one = level.split(JOINER).any(|part| days(part).is_some());
    has_one.then(|| by_parts(level, |_, part| days(part).map_or_else(|| level_key(part), Cow::Owned)).into_owned())
}

fn is_word_for_missing(text: &str) -> bool {
    marks_missing(text) || is_missing_word(text)
}

/// Three digits after the comma may be thousands.
fn has_decimal_comma(text: &str) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = text.strip_prefix('-').unwrap_or(text).split_once(',');
    parts.is_some_and(|(whole, fraction)| digits(whole) && digits(fraction) && fraction.len() != 3)
}

/// Hashing keeps no list that could tell a level `NA` from a missing cell, so it takes them as one everywhere.
pub(super) fn hashed_key(level: &str) -> Cow<'_, str> {
    key(level, |_, _| false)
}

/// The levels of a category by their keys.
#[derive(Clone, Debug)]
pub(super) struct Meanings {
    /// All by the key of training, and those with a comma or a duration by a looser one too.
    codes: [HashMap<String, u32>; 2],
    /// The words for missing that training had as levels, each with its side.
    words: HashSet<(usize, String)>,
}

impl Meanings {
    pub fn of(levels: &[String]) -> Self {
        let parts = levels.iter().flat_map(|level| level.split(JOINER).map(str::trim).enumerate());
        let strict = levels.iter().map(|level| training_key(level).into_owned()).zip(0..).collect();
        let loosely = |level: &String| {
            in_days(level).or_else(|| level.contains(',').then(|| key(level, |_, _| true).into_owned()))
        };
        let loose = levels.iter().zip(0..).filter_map(|(level, code)| Some((loosely(level)?, code)));
        Self {
            codes: [strict, loose.collect()],
            words: parts.filter(|part| is_word_for_missing(part.1)).map(|(side, word)| (side, word.into())).collect(),
        }
    }

    pub fn code(&self, level: &str) -> Option<u32> {
        let [strict, loose] = &self.codes;
        let key = in_days(level)
            .map_or_else(|| key(level, |side, word| self.words.contains(&(side, word.into()))), Cow::Owned);
        strict.get(&*training_key(level)).or(strict.get(&*key)).or(loose.get(&*key)).copied()
    }
}
