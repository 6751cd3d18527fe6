//! Class labels and category levels, which are matched by value.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The label of a class. It keeps its type through a save.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Label {
    /// True or false.
    Bool(bool),
    /// A whole number.
    Integer(i64),
    /// Any other finite number.
    Float(f64),
    /// Text.
    Text(String),
}

impl Label {
    /// As a plain value of its own type.
    #[doc(hidden)]
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Bool(value) => (*value).into(),
            Self::Integer(value) => (*value).into(),
            Self::Float(value) => (*value).into(),
            Self::Text(text) => text.as_str().into(),
        }
    }

    /// Equal for labels that name the same class: 1, 1.0, "1" and true.
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Bool(value) => u8::from(*value).to_string(),
            Self::Integer(value) => value.to_string(),
            Self::Float(value) => number_level(*value),
            Self::Text(text) => text.clone(),
        }
    }

    /// A whole number where `value` is one.
    pub(crate) fn from_number(value: f64) -> Self {
        if value.fract() == 0.0 && value.abs() < 9e15 { Self::Integer(value as i64) } else { Self::Float(value) }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(formatter),
            other => other.key().fmt(formatter),
        }
    }
}

osculate_numerics::variants_from!(Label: bool => Bool, i64 => Integer, i32 => Integer, &str => Text, String => Text);

/// The spelling under which a level is matched: "7.0" is "7", while "007" stays as it is.
pub fn canonical_level(text: &str) -> &str {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    match text.strip_prefix('-').unwrap_or(text).split_once('.') {
        Some((whole, fraction)) if digits(whole) && digits(fraction) && fraction.bytes().all(|byte| byte == b'0') => {
            let padded = whole.len() > 1 && whole.starts_with('0');
            if padded { text } else { &text[..text.len() - fraction.len() - 1] }
        }
        _ => text,
    }
}

/// Whether text is one of the usual ways to write a missing cell.
pub(crate) fn is_missing_word(text: &str) -> bool {
    ["", "na", "nan", "null", "?"].iter().any(|word| text.trim().eq_ignore_ascii_case(word))
}

/// The number that a level spells: NaN for a missing cell, and 1 and 0 for true and false.
pub(crate) fn level_as_number(level: &str) -> Option<f64> {
    let truth = || level.trim().to_lowercase().parse::<bool>().ok().map(f64::from);
    if is_missing_word(level) { Some(f64::NAN) } else { level.trim().parse().ok().or_else(truth) }
}

/// The level that a number stands for.
pub(crate) fn number_level(value: f64) -> String {
    // Adding zero turns -0 into 0.
    (value + 0.0).to_string()
}

/// Numbers first, by value (2 before 10), then text.
pub(crate) fn compare_levels(left: &str, right: &str) -> Ordering {
    let number = |text: &str| text.parse::<f64>().ok().filter(|value| value.is_finite());
    match (number(left), number(right)) {
        (Some(a), Some(b)) => a.total_cmp(&b).then_with(|| left.cmp(right)),
        (Some(_), None) => Ordering::Less,
        (None, Some(_)) => Ordering::Greater,
        (None, None) => left.cmp(right),
    }
}
