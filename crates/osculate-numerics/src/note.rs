//! Sentences for the user, in which settings and rows stay values until an interface spells them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most rows that a note names.
const NAMED_ROWS: usize = 10;

/// Something that a fit has to say. It displays with settings as Rust and Python name them, and rows counted from 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Note(Vec<Phrase>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Phrase {
    Text(String),
    Setting(String),
    Advice { setting: String, value: String },
    Rows(Vec<usize>),
}

/// How an interface names the things that a [`Note`] refers to. The defaults are those of Rust and Python.
pub trait Wording {
    /// A setting, such as `max_iter`.
    fn setting(&self, name: &str) -> String {
        name.into()
    }

    /// The advice to give a setting a value.
    fn advice(&self, setting: &str, value: &str) -> String {
        format!("set {setting}='{value}'")
    }

    /// A row of the data, counted from 0.
    fn row(&self, row: usize) -> String {
        format!("row {row}")
    }
}

struct LibraryWording;

impl Wording for LibraryWording {}

impl Note {
    /// The sentence, in the words of an interface.
    pub fn worded(&self, wording: &dyn Wording) -> String {
        let spell = |phrase: &Phrase| match phrase {
            Phrase::Text(text) => text.clone(),
            Phrase::Setting(name) => wording.setting(name),
            Phrase::Advice { setting, value } => wording.advice(setting, value),
            Phrase::Rows(rows) => {
                let named: Vec<String> = rows.iter().take(NAMED_ROWS).map(|&row| wording.row(row)).collect();
                match rows.len() - named.len() {
                    0 => named.join(", "),
                    more => format!("{} and {more} more", named.join(", ")),
                }
            }
        };
        self.0.iter().map(spell).collect()
    }
}

/// Each of these adds to the end of the sentence.
#[doc(hidden)]
impl Note {
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub fn setting(self, name: &str) -> Self {
        self.then(Self(vec![Phrase::Setting(name.into())]))
    }

    pub fn advice(self, setting: &str, value: &str) -> Self {
        self.then(Self(vec![Phrase::Advice { setting: setting.into(), value: value.into() }]))
    }

    pub fn rows(self, rows: &[usize]) -> Self {
        self.then(Self(vec![Phrase::Rows(rows.to_vec())]))
    }

    /// The rows that it names.
    #[doc(hidden)]
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut usize> {
        self.0.iter_mut().flat_map(|phrase| if let Phrase::Rows(rows) = phrase { &mut rows[..] } else { &mut [] })
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self(vec![Phrase::Text(text)])
    }
}

impl From<&str> for Note {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.worded(&LibraryWording))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_settings_and_rows_change_with_the_wording() {
        struct Shouting;
        impl Wording for Shouting {
            fn setting(&self, name: &str) -> String {
                name.to_uppercase()
            }
        }
        let note =
            Note::from("column 'max_iter' in ").rows(&Vec::from_iter(0..12)).then(": raise ").setting("max_iter");
        let text = note.worded(&Shouting);
        assert!(text.starts_with("column 'max_iter' in row 0, row 1,"), "{text}");
        assert!(text.ends_with("row 9 and 2 more: raise MAX_ITER"), "{text}");
    }
}
