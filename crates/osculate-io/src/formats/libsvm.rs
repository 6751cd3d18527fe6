//! LIBSVM text: a label, then `index:value` pairs.

use osculate::Table;

use super::{Context, Opened, Reopen, Schema, Source};
use crate::batch::{Batch, LineMap, Piece};
use crate::error::quoted;
use crate::text::{Chunks, Stream, Workers, numbered_lines};
use crate::{Error, ReadOptions, Result, limits};

struct Libsvm {
    chunks: Chunks,
    index_base: u32,
}

fn tokens(line: &str) -> impl Iterator<Item = &str> {
    line.split('#').next().unwrap_or_default().split_ascii_whitespace().filter(|token| !token.starts_with("qid:"))
}

fn pair(token: &str) -> Option<(u64, f64)> {
    let (index, value) = token.split_once(':')?;
    let is_whole = !index.is_empty() && index.bytes().all(|byte| byte.is_ascii_digit());
    Some((is_whole.then(|| index.parse().unwrap_or(u64::MAX))?, fast_float2::parse(value).ok()?))
}

/// Judges by the first line that is more than a label. Labels alone count only where LIBSVM is expected.
pub(super) fn recognises(sample: &str, options: &ReadOptions) -> bool {
    let is_label = |token: &str| token.split(',').all(|label| label.parse::<f64>().is_ok());
    for (_, line) in numbered_lines(sample) {
        match tokens(line).take(2).collect::<Vec<_>>()[..] {
            [] => {}
            [label] if label.parse::<f64>().is_ok() => {}
            [first, second] => return (is_label(first) || pair(first).is_some()) && pair(second).is_some(),
            _ => return options.index_base.is_some() && tokens(line).all(|token| pair(token).is_some()),
        }
    }
    options.index_base.is_some()
}

pub(super) fn open(mut stream: Stream, reopen: Reopen, context: &mut Context) -> Result<Opened> {
    let options = &context.options;
    if let Some(name) = [&options.keep, &options.skip, &options.categorical].into_iter().flatten().next() {
        return Err(Error::input(format!("there is no column {}: a LIBSVM file has no column names", quoted(name))));
    }
    let index_base = match options.index_base {
        Some(base) => base,
        None => {
            let (sample, is_whole) = stream.sample(context.budget)?;
            // The model's last feature has this index only if they count from 1.
            let width = options.matrix_width;
            let reaches_width = |bytes: &[u8]| width.is_some_and(|width| has_index(bytes, width));
            let mut from_zero = has_index(sample, 0);
            let mut from_one = reaches_width(sample);
            if let Some(reopen) = reopen.filter(|_| !from_zero && !is_whole) {
                let mut ahead = Chunks::new(reopen()?, 1 << 20, None, 0, context.budget);
                // Faults are left for the real pass, which knows their lines.
                while !from_zero && let Ok(Some(bytes)) = ahead.next_bytes() {
                    from_zero = has_index(&bytes, 0);
                    from_one = from_one || reaches_width(&bytes);
                }
            }
            if let Some(width) = width.filter(|_| !from_zero && !from_one) {
                return Err(Error::input(format!(
                    "the indices could count from 0 or from 1, as neither 0 nor {width} occurs and the model has \
                     {width} features; give --index-base 0 (as scikit-learn writes them) or --index-base 1"
                )));
            }
            let base = u32::from(!from_zero);
            context.notes.add(format!("read as LIBSVM, with indices that count from {base} (--index-base)"));
            base
        }
    };
    let source = Libsvm { chunks: Chunks::new(stream, options.chunk_bytes(), None, 0, context.budget), index_base };
    Ok((Box::new(source), Schema { index_base: Some(index_base), ..Schema::default() }))
}

fn has_index(bytes: &[u8], index: usize) -> bool {
    let in_comment = |at: usize| memchr::memrchr3(b'#', b'\n', b'\r', &bytes[..at]).is_some_and(|at| bytes[at] == b'#');
    memchr::memmem::find_iter(bytes, &format!("{index}:"))
        .any(|at| (at == 0 || bytes[at - 1].is_ascii_whitespace()) && !in_comment(at))
}

fn entry(token: &str, index_base: u32) -> Result<(u32, f64)> {
    let problem = match pair(token) {
        None => "is not of the form index:value".into(),
        Some((index, _)) if index > limits::LIBSVM_INDEX.into() => {
            format!("has an index above the limit of {}", limits::LIBSVM_INDEX)
        }
        Some((index, _)) if index < index_base.into() => {
            "has index 0, but indices were taken to count from 1; train with --index-base 0".into()
        }
        Some((_, value)) if !value.is_finite() => "has a value that is NaN or infinite".into(),
        Some((index, value)) => return Ok((index as u32 - index_base, value)),
    };
    Err(Error::input(format!("{} {problem}", quoted(token))))
}

fn parse(text: &str, index_base: u32) -> Result<Piece> {
    let mut starts = vec![0];
    let mut columns = Vec::new();
    let mut values = Vec::<f64>::new();
    let mut labels = Vec::new();
    let mut lines = LineMap::default();
    for (line, content) in numbered_lines(text) {
        lines.line_ends = line;
        let mut tokens = tokens(content).peekable();
        if tokens.peek().is_none() {
            lines.blank_rows += usize::from(content.trim().is_empty());
            continue;
        }
        let label = tokens.next_if(|token| !token.contains(':')).unwrap_or("nan");
        let refusal = |_| Error::input(format!("the label {} is not one number", quoted(label))).on_line(line);
        labels.push(fast_float2::parse(label).map_err(refusal)?);
        for token in tokens {
            let (column, value) = entry(token, index_base).map_err(|error| error.on_line(line))?;
            columns.push(column);
            values.push(value);
        }
        starts.push(columns.len());
        lines.push_row(line);
    }
    let width = columns.iter().max().map_or(0, |&last| last as usize + 1);
    let table = Table::sparse(starts, columns, values, width)?;
    Ok(Piece { batch: Batch { labels: Some(labels), ..Batch::new(table, lines.rows) }, lines })
}

impl Source for Libsvm {
    fn next_piece(&mut self, workers: &Workers) -> Result<Option<Piece>> {
        self.chunks.next_piece(workers, 0, |text| parse(text, self.index_base))
    }
}
