//! Attributes for tokens that come as a word and perhaps more columns, as in a CoNLL file.

use serde::{Deserialize, Serialize};

use super::Sequences;
use crate::{Error, Result};

/// Saved models name their attributes, so any change to what is made here needs a new version.
const VERSION: u32 = 1;
/// The offsets of the first and last token of each run that makes an attribute.
const WORD_RUNS: [(isize, isize); 7] = [(-2, -2), (-1, -1), (0, 0), (1, 1), (2, 2), (-1, 0), (0, 1)];
const SHAPE_RUNS: [(isize, isize); 6] = [(-1, -1), (0, 0), (1, 1), (-1, 0), (0, 1), (-1, 1)];
const COLUMN_RUNS: [(isize, isize); 12] =
    [(-2, -2), (-1, -1), (0, 0), (1, 1), (2, 2), (-2, -1), (-1, 0), (0, 1), (1, 2), (-2, 0), (-1, 1), (0, 2)];
const LONGEST_AFFIX: usize = 4;

/// Makes attributes from columns of text: neighbouring words and columns, affixes and word shape.
///
/// ```
/// use osculate::{CrfSettings, Sequences, Template};
///
/// let mut data = Sequences::new();
/// Template::new(2).append(&mut data, &[["in", "IN"], ["Oslo", "NNP"]], &["O", "B-LOC"])?;
/// let (model, _) = CrfSettings::default().fit(&data)?;
/// assert!(model.state_features().any(|(attribute, label, _)| (attribute, label) == ("word[-1]=in", "B-LOC")));
/// assert_eq!(model.template(), Some(Template::new(2)));
/// # Ok::<(), osculate::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    version: u32,
    columns: usize,
}

impl Template {
    /// For tokens of this many columns, at least 1, of which the first is the word. The label is not counted.
    pub fn new(columns: usize) -> Self {
        Self { version: VERSION, columns: columns.max(1) }
    }

    /// The columns that a token has, not counting its label.
    pub fn columns(self) -> usize {
        self.columns
    }

    pub(super) fn checked(self) -> Result<Self> {
        if self.version == VERSION && (1..1 << 20).contains(&self.columns) {
            return Ok(self);
        }
        Err(Error::Model(format!("the model's feature template is unknown to release {}: upgrade it", crate::VERSION)))
    }

    /// Adds a sequence to `data`. `labels` is empty for a sequence to be tagged.
    pub fn append<T: AsRef<[C]>, C: AsRef<str>>(
        self,
        data: &mut Sequences,
        tokens: &[T],
        labels: &[&str],
    ) -> Result<()> {
        if let Some((token, cells)) = tokens.iter().map(T::as_ref).enumerate().find(|row| row.1.len() != self.columns) {
            return Err(data.refusal(format!("token {token} has {} columns, not {}", cells.len(), self.columns)));
        }
        if data.template != Some(self) && data.tokens() > 0 {
            return Err(data.refusal("earlier sequences were not made by this template".into()));
        }
        data.template = Some(self);
        let column = |index: usize| tokens.iter().map(|token| token.as_ref()[index].as_ref()).collect();
        let columns: Vec<Vec<&str>> = (0..if tokens.is_empty() { 0 } else { self.columns }).map(column).collect();
        if let Some((words, others)) = columns.split_first() {
            add_tokens(data, words, others)?;
        }
        labels.iter().for_each(|label| data.add_label(label));
        data.end_sequence()
    }
}

fn add_tokens(data: &mut Sequences, words: &[&str], others: &[Vec<&str>]) -> Result<()> {
    let lowered: Vec<String> = words.iter().map(|word| word.to_lowercase()).collect();
    let shapes: Vec<String> = words.iter().map(|word| shape(word)).collect();
    let mut runs = runs_of("word", &lowered, &WORD_RUNS);
    runs.extend(runs_of("shape", &shapes, &SHAPE_RUNS));
    for (cells, number) in others.iter().zip(2..) {
        runs.extend(runs_of(&format!("column{number}"), cells, &COLUMN_RUNS));
    }
    let mut name = String::new();
    for (token, word) in lowered.iter().enumerate() {
        let mut add = |prefix: &str, cells: &[&str]| {
            name.clear();
            name.push_str(prefix);
            for (place, cell) in cells.iter().enumerate() {
                name.push(if place == 0 { '=' } else { '|' });
                name.push_str(cell);
            }
            data.add_attribute(&name, 1.0)
        };
        add("bias", &[])?;
        add("exact", &[words[token]])?;
        for (edge, at) in [("first", 0), ("last", words.len() - 1)] {
            if token == at {
                add(edge, &[])?;
            }
        }
        let cuts = || word.char_indices().map(|(cut, _)| cut).filter(|&cut| cut > 0);
        cuts().take(LONGEST_AFFIX).try_for_each(|cut| add("prefix", &[&word[..cut]]))?;
        cuts().rev().take(LONGEST_AFFIX).try_for_each(|cut| add("suffix", &[&word[cut..]]))?;
        for Run { name, cells, first, last } in &runs {
            let ends = token.checked_add_signed(*first).zip(token.checked_add_signed(*last));
            if let Some(cells) = ends.and_then(|(first, last)| cells.get(first..=last)) {
                add(name, cells)?;
            }
        }
        data.end_token();
    }
    Ok(())
}

/// Neighbouring cells of one column, which together make an attribute.
struct Run<'a> {
    name: String,
    cells: Vec<&'a str>,
    first: isize,
    last: isize,
}

fn runs_of<'a>(column: &str, cells: &'a [impl AsRef<str>], offsets: &[(isize, isize)]) -> Vec<Run<'a>> {
    let run = |&(first, last): &(isize, isize)| {
        let name = if first == last { format!("{column}[{first}]") } else { format!("{column}[{first}..{last}]") };
        Run { name, cells: cells.iter().map(AsRef::as_ref).collect(), first, last }
    };
    offsets.iter().map(run).collect()
}

/// Each run of capitals becomes X, of other letters x and of digits d: "McCoy-2" is "XxXx-d".
fn shape(word: &str) -> String {
    let class = |letter: char| match letter {
        _ if letter.is_uppercase() => 'X',
        _ if letter.is_alphabetic() => 'x',
        _ if letter.is_numeric() => 'd',
        _ => letter,
    };
    let mut classes: Vec<char> = word.chars().map(class).collect();
    classes.dedup();
    classes.into_iter().collect()
}
