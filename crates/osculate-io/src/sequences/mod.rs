//! Files of sequences to tag: a line for each token, and a blank line after each sequence.

mod conll;
mod conllu;
mod crfsuite;
mod guess;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::{Error, RememberedEncoding, Result, TextLines};

/// The lines that the format is guessed from.
const SAMPLE_LINES: usize = 1000;
/// What a string in a list takes beside its text.
const TEXT_BYTES: usize = 64;
/// A template makes about this many attributes of a cell that each hold its text.
const CELL_COPIES: usize = 8;

/// How a token is written on its line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequenceFormat {
    /// The word, any further columns, and the label.
    Conll,
    /// The label, and then `attribute[:value]` after each tab.
    Crfsuite,
    /// The ten columns of Universal Dependencies.
    Conllu,
}

impl SequenceFormat {
    /// The names that `parse` takes.
    pub const NAMES: &[&str] = &["conll", "crfsuite", "conllu"];

    /// One of [`NAMES`](Self::NAMES).
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

impl FromStr for SequenceFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = [Self::Conll, Self::Crfsuite, Self::Conllu].into_iter().find(|format| format.name() == name);
        found.ok_or_else(|| Error::input("--format must be conll, conllu or crfsuite"))
    }
}

/// How to read a file of sequences.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SequenceOptions {
    /// By default it is guessed.
    pub format: Option<SequenceFormat>,
    /// As in [`ReadOptions`](crate::ReadOptions).
    pub encoding: Option<String>,
    /// That of the training file.
    pub earlier_encoding: Option<String>,
    /// The CoNLL columns before the label. By default all but the last.
    pub columns: Option<usize>,
    /// Lets the file lack labels. A CRFsuite line then starts with an attribute, unless it starts with one of these.
    pub optional_labels: Option<Vec<String>>,
    /// The most bytes that the tokens of one sequence may take.
    pub memory_limit: Option<u64>,
}

/// One line of a sequence.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Token {
    /// The cells of a CoNLL line before its label, the word first.
    pub columns: Vec<String>,
    /// The names and values on a CRFsuite line.
    pub attributes: Vec<(String, f64)>,
    /// Always there, unless labels are optional.
    pub label: Option<String>,
    /// On the first token, the weight that the file gives to the sequence.
    pub sequence_weight: Option<f64>,
}

impl Token {
    /// About the memory that it takes, and that its attributes will.
    #[doc(hidden)]
    pub fn bytes(&self) -> u64 {
        let attributes = self.attributes.iter().map(|(name, _)| name.len() + TEXT_BYTES);
        let cells = self.columns.iter().map(|cell| CELL_COPIES * (cell.len() + TEXT_BYTES));
        (size_of::<Self>() + TEXT_BYTES + attributes.chain(cells).sum::<usize>()) as u64
    }
}

/// Reads CoNLL columns or CRFsuite attributes, a sequence at a time.
pub struct SequenceReader {
    path: PathBuf,
    sample: VecDeque<(usize, String)>,
    rest: TextLines,
    format: SequenceFormat,
    options: SequenceOptions,
    /// The cells on the first CoNLL line, which every other line must match.
    width: Option<usize>,
}

impl SequenceReader {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: impl AsRef<Path>, options: &SequenceOptions) -> Result<Self> {
        let path = path.as_ref();
        let mut rest = TextLines::open_like(path, options.encoding.as_deref(), options.earlier_encoding.as_deref())?;
        let sample: VecDeque<_> = rest.by_ref().take(SAMPLE_LINES).collect::<Result<_>>()?;
        let lines = sample.iter().map(|(_, line)| line.as_str()).filter(|line| !is_break(line));
        let lines = lines.filter(|line| !conll::is_comment(line) && crfsuite::weight(line).is_none());
        let is_conllu = lines.clone().find(|line| !line.starts_with('#')).is_some_and(conllu::is_token);
        let format = match options.format {
            None if is_conllu => SequenceFormat::Conllu,
            // A model of plain words tags either.
            Some(SequenceFormat::Conll) if is_conllu && options.columns == Some(1) => SequenceFormat::Conllu,
            Some(format) => format,
            None => guess::format(lines).map_err(|error| error.in_file(path))?,
        };
        Ok(Self { path: path.into(), sample, rest, format, options: options.clone(), width: None })
    }

    /// The encoding, if it is only that of the training file.
    pub fn remembered_encoding(&self) -> Option<&RememberedEncoding> {
        self.rest.remembered.as_ref()
    }

    /// The format, as given or guessed.
    pub fn format(&self) -> SequenceFormat {
        self.format
    }

    /// The next sequence, which is never empty.
    pub fn next_sequence(&mut self) -> Result<Option<Vec<Token>>> {
        let mut tokens = Vec::new();
        let mut weight = None;
        let mut bytes = 0;
        while let Some((number, line)) = self.sample.pop_front().map(Ok).or_else(|| self.rest.next()).transpose()? {
            if !is_break(&line) {
                let labels = self.options.optional_labels.as_deref();
                let token = match self.format {
                    SequenceFormat::Conll if tokens.is_empty() && conll::is_comment(&line) => Ok(None),
                    SequenceFormat::Conll => conll::token(&line, &mut self.width, &self.options).map(Some),
                    SequenceFormat::Conllu => conllu::token(&line, labels.is_some()),
                    SequenceFormat::Crfsuite => match crfsuite::weight(&line) {
                        Some(found) => found.map(|found| weight = Some(found)).map(|()| None),
                        None => crfsuite::token(&line, labels).map(Some),
                    },
                };
                let place = |error: Error| error.on_line(number).in_file(&self.path);
                let token = token.map_err(place)?;
                bytes += token.as_ref().map_or(0, Token::bytes);
                if self.options.memory_limit.is_some_and(|limit| bytes > limit) {
                    let problem = "this sequence is too long for --memory-limit; a blank line ends a sequence";
                    return Err(place(Error::input(problem)));
                }
                tokens.extend(token);
            } else if !tokens.is_empty() {
                break;
            }
        }
        if let Some(first) = tokens.first_mut() {
            first.sequence_weight = weight;
        }
        Ok((!tokens.is_empty()).then_some(tokens))
    }
}

fn is_break(line: &str) -> bool {
    line.split_ascii_whitespace().next().is_none_or(|first| first == "-DOCSTART-")
}
