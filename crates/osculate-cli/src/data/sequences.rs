//! From files of tokens to the sequences that a CRF is fitted to, or applied to.

use std::path::Path;

use osculate::internal::{Holdout, counted};
use osculate::{CrfModel, Sequences, Template};
use osculate_io::{RememberedEncoding, SequenceOptions, SequenceReader, Token};

use super::Testing;
use crate::memory::Memory;
use crate::{Console, Error, Result};

/// A holdout is drawn from this many sequences at a time, so that their text need not be kept.
const BLOCK: usize = 256;
/// The tokens that are tagged at once. They take a few megabytes.
const TAGGED_TOKENS: usize = 16_000;
/// About how many attributes the template makes of a word, and of each further column.
const WORD_ATTRIBUTES: usize = 22;
const COLUMN_ATTRIBUTES: usize = 12;

pub struct TrainingSequences {
    pub train: Sequences,
    pub test: Option<Sequences>,
    /// What the sequences leave of the memory limit.
    pub solver_bytes: u64,
}

impl TrainingSequences {
    pub fn load(
        path: &Path,
        testing: Testing<'_>,
        seed: u64,
        mut options: SequenceOptions,
        memory: Memory,
        console: &Console,
    ) -> Result<Self> {
        let mut reader = SequenceReader::open(path, &options)?;
        if options.format.replace(reader.format()).is_none() {
            console.note(&format!("reading the file as --format {}", reader.format().name()));
        }
        let fraction = if let Testing::Holdout(fraction) = testing { fraction } else { 0.0 };
        let mut holdout = Holdout::new(fraction, seed);
        let mut train = Sequences::new();
        let mut test = Sequences::new();
        let mut attributes = 0;
        let mut store = |data: &mut Sequences, tokens: &[Token]| {
            attributes += tokens.iter().map(attribute_count).sum::<usize>();
            memory.beside_sequences(attributes)?;
            append(data, tokens, true)?;
            Ok(tokens[0].sequence_weight.map_or(Ok(()), |weight| data.set_weight(data.len() - 1, weight))?)
        };
        loop {
            let block = std::iter::from_fn(|| reader.next_sequence().transpose()).take(BLOCK);
            let block: Vec<Vec<Token>> = block.collect::<Result<_>>()?;
            let Some(first) = block.first() else { break };
            options.columns = Some(first[0].columns.len());
            for (tokens, is_held) in block.iter().zip(holdout.of_sequences(block.len())) {
                store(if is_held { &mut test } else { &mut train }, tokens)?;
            }
            console.progress(format!("read {}", counted(train.len() + test.len(), "sequence")));
        }
        if train.is_empty() {
            return Err(no_tokens(path));
        }
        if let Testing::File(path) = testing {
            for_each_sequence(SequenceReader::open(path, &options)?, path, |tokens| store(&mut test, &tokens))?;
        } else if fraction > 0.0 && test.is_empty() {
            let problem =
                format!("--holdout {fraction} of {} leaves none to test on", counted(train.len(), "sequence"));
            return Err(Error::input(problem));
        }
        Ok(Self { train, test: (!test.is_empty()).then_some(test), solver_bytes: memory.beside_sequences(attributes)? })
    }
}

/// Streams a file, which must not be empty.
fn for_each_sequence(
    mut reader: SequenceReader,
    path: &Path,
    mut visit: impl FnMut(Vec<Token>) -> Result<()>,
) -> Result<()> {
    visit(reader.next_sequence()?.ok_or_else(|| no_tokens(path))?)?;
    while let Some(tokens) = reader.next_sequence()? {
        visit(tokens)?;
    }
    Ok(())
}

/// Streams a file in blocks that are worth tagging on several threads, each as its tokens and as a model takes them.
pub fn for_each_block(
    model: &CrfModel,
    path: &Path,
    options: &SequenceOptions,
    mut visit: impl FnMut(&[Vec<Token>], &Sequences) -> Result<()>,
) -> Result<()> {
    let reader = SequenceReader::open(path, options)?;
    let remembered = reader.remembered_encoding().cloned();
    let mut visit = |block: &[Vec<Token>], data: &Sequences| {
        check_encoding(model, data, remembered.as_ref()).map_err(|error| error.in_file(path))?;
        visit(block, data)
    };
    let mut block = Vec::new();
    let mut data = Sequences::new();
    for_each_sequence(reader, path, |tokens| {
        if data.tokens() >= TAGGED_TOKENS {
            visit(&std::mem::take(&mut block), &std::mem::take(&mut data))?;
        }
        append(&mut data, &tokens, false)?;
        block.push(tokens);
        Ok(())
    })?;
    visit(&block, &data)
}

/// New words are usual in text, but a wrong encoding makes every word outside ASCII new.
fn check_encoding(model: &CrfModel, data: &Sequences, remembered: Option<&RememberedEncoding>) -> Result<()> {
    let Some(encoding) = remembered else { return Ok(()) };
    let foreign = || data.attribute_names().filter(|name| !name.is_ascii());
    match foreign().next() {
        Some(name) if !foreign().any(|name| model.has_state_features(name)) => Err(encoding
            .blame(Error::input(format!("the model knows none of the attributes outside ASCII, such as '{name}'")))),
        _ => Ok(()),
    }
}

fn append(data: &mut Sequences, tokens: &[Token], labelled: bool) -> Result<()> {
    let labels: Vec<&str> = tokens.iter().filter_map(|token| token.label.as_deref().filter(|_| labelled)).collect();
    if let Some(first) = tokens.first().filter(|token| !token.columns.is_empty()) {
        let rows: Vec<&[String]> = tokens.iter().map(|token| &token.columns[..]).collect();
        return Ok(Template::new(first.columns.len()).append(data, &rows, &labels)?);
    }
    for token in tokens {
        token.attributes.iter().try_for_each(|(name, value)| data.add_attribute(name, *value))?;
        data.end_token();
    }
    labels.iter().for_each(|label| data.add_label(label));
    Ok(data.end_sequence()?)
}

fn attribute_count(token: &Token) -> usize {
    match token.columns.len() {
        0 => token.attributes.len(),
        columns => WORD_ATTRIBUTES + COLUMN_ATTRIBUTES * (columns - 1),
    }
}

fn no_tokens(path: &Path) -> Error {
    Error::input("there are no tokens").in_file(path)
}
