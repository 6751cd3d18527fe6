//! From files of tokens to the sequences that a CRF is fitted to, or applied to.

use std::path::Path;

use osculate::internal::{Holdout, Side, counted};
use osculate::{CrfModel, Sequences, Template};
use osculate_io::{RememberedEncoding, SequenceOptions, SequenceReader, Token};

use super::Testing;
use crate::memory::Memory;
use crate::{Console, Error, Result};

/// Sequences are read in blocks of about so many bytes, so that their text need not be kept. A holdout is drawn from
/// each block, and a block is enough to tag on several threads.
const BLOCK_BYTES: u64 = 4_000_000;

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
        let mut holdout = match testing {
            Testing::Turn(index, count) => Holdout::in_turn(index, count, seed),
            _ => Holdout::new(fraction, seed),
        };
        let mut train = Sequences::new();
        let mut test = Sequences::new();
        while let Some(block) = next_block(&mut reader)? {
            options.columns = Some(block[0][0].columns.len());
            for (tokens, side) in block.iter().zip(holdout.of_sequences(block.len())) {
                append_labelled(if side == Side::Held { &mut test } else { &mut train }, tokens)?;
            }
            memory.beside_sequences((train.bytes() + test.bytes()) as u64)?;
            console.progress(format!("read {}", counted(train.len() + test.len(), "sequence")));
        }
        if train.is_empty() {
            return Err(no_tokens(path));
        }
        if let Testing::File(path) = testing {
            let mut reader = SequenceReader::open(path, &options)?;
            while let Some(block) = next_block(&mut reader)? {
                block.iter().try_for_each(|tokens| append_labelled(&mut test, tokens))?;
                memory.beside_sequences((train.bytes() + test.bytes()) as u64)?;
            }
            if test.is_empty() {
                return Err(no_tokens(path));
            }
        } else if fraction > 0.0 && test.is_empty() {
            let problem =
                format!("--holdout {fraction} of {} leaves none to test on", counted(train.len(), "sequence"));
            return Err(Error::input(problem));
        }
        let solver_bytes = memory.beside_sequences((train.bytes() + test.bytes()) as u64)?;
        Ok(Self { train, test: (!test.is_empty()).then_some(test), solver_bytes })
    }
}

fn next_block(reader: &mut SequenceReader) -> Result<Option<Vec<Vec<Token>>>> {
    let mut block = Vec::new();
    let mut bytes = 0;
    while bytes < BLOCK_BYTES
        && let Some(tokens) = reader.next_sequence()?
    {
        bytes += tokens.iter().map(Token::bytes).sum::<u64>();
        block.push(tokens);
    }
    Ok((!block.is_empty()).then_some(block))
}

fn append_labelled(data: &mut Sequences, tokens: &[Token]) -> Result<()> {
    append(data, tokens, true)?;
    Ok(tokens[0].sequence_weight.map_or(Ok(()), |weight| data.set_weight(data.len() - 1, weight))?)
}

/// Streams a file in blocks that are worth tagging on several threads, each as its tokens and as a model takes them.
pub fn for_each_block(
    model: &CrfModel,
    path: &Path,
    options: &SequenceOptions,
    mut visit: impl FnMut(&[Vec<Token>], &Sequences) -> Result<()>,
) -> Result<()> {
    let mut reader = SequenceReader::open(path, options)?;
    let mut next = Some(next_block(&mut reader)?.ok_or_else(|| no_tokens(path))?);
    while let Some(block) = next {
        let mut data = Sequences::new();
        block.iter().try_for_each(|tokens| append(&mut data, tokens, false))?;
        check_encoding(model, &data, reader.remembered_encoding()).map_err(|error| error.in_file(path))?;
        visit(&block, &data)?;
        drop((block, data));
        next = next_block(&mut reader)?;
    }
    Ok(())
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

fn no_tokens(path: &Path) -> Error {
    Error::input("there are no tokens").in_file(path)
}
