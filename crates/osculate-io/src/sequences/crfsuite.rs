//! A line of CRFsuite's attribute format.

use super::Token;
use crate::error::quoted;
use crate::{Error, Result};

/// The weight that a line such as `@weight:2` gives to its sequence.
pub(super) fn weight(line: &str) -> Option<Result<f64>> {
    let text = line.strip_prefix("@weight:")?.trim_ascii();
    let weight = text.parse().ok().filter(|weight: &f64| weight.is_finite() && *weight >= 0.0);
    Some(weight.ok_or_else(|| Error::input(format!("the weight {} is not a number of 0 or more", quoted(text)))))
}

pub(super) fn token(line: &str, optional_labels: Option<&[String]>) -> Result<Token> {
    let (first, rest) = line.split_once('\t').unwrap_or((line, ""));
    let mut token = Token::default();
    let label = unescaped(first, false).0;
    match optional_labels {
        None if label.is_empty() => return Err(Error::input("the label before the first tab is missing")),
        // A label that the model lacks is harmless as an attribute, since it has no weights.
        Some(known) if !known.contains(&label) => token.attributes.extend(attribute(first).ok()),
        _ => token.label = Some(label),
    }
    for field in rest.split('\t') {
        token.attributes.push(attribute(field)?);
    }
    token.attributes.retain(|(name, _)| !name.is_empty());
    Ok(token)
}

fn attribute(field: &str) -> Result<(String, f64)> {
    let (name, value) = unescaped(field, true);
    match value.trim_ascii().parse::<f64>() {
        Ok(value) if value.is_finite() => Ok((name, value)),
        _ if value.is_empty() => Ok((name, 1.0)),
        _ => Err(Error::input(format!(
            "the value in {} is not a finite number; a colon in a name is written \\:",
            quoted(field)
        ))),
    }
}

/// The name, and whatever follows the colon that ends it. A backslash before anything else stands for itself.
fn unescaped(field: &str, ends_at_colon: bool) -> (String, &str) {
    let mut name = String::with_capacity(field.len());
    let mut letters = field.char_indices().peekable();
    while let Some((at, letter)) = letters.next() {
        match letter {
            ':' if ends_at_colon => return (name, &field[at + 1..]),
            '\\' => name.push(letters.next_if(|next| matches!(next.1, ':' | '\\')).map_or(letter, |next| next.1)),
            _ => name.push(letter),
        }
    }
    (name, "")
}
