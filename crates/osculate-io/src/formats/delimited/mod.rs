//! CSV and its relatives.

mod layout;
mod records;
mod row;
mod row_names;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek};

use osculate::Table;
use osculate::internal::{counted, is_same_column};

use self::layout::{Layout, delimiter_name};
use self::records::{Records, used_width};
use super::{Context, Opened, Reopen, Schema, Source};
use crate::batch::{Batch, LineMap, Piece};
use crate::budget::Budget;
use crate::cells::{Builder, Evidence, Kind, Reading, Rules};
use crate::selection::Selection;
use crate::text::{Chunks, Stream, Workers, as_text};
use crate::totals::{is_summary, is_total};
use crate::{Description, Error, Result};

/// How many chunks of 1 MiB are searched for the cell that settles a column.
const SEARCH_CHUNKS: usize = 256;

struct Delimited {
    chunks: Chunks,
    plan: Plan,
}

/// All that a thread needs to parse a chunk.
struct Plan {
    layout: Layout,
    read: Vec<(usize, Reading)>,
    kept: Vec<usize>,
    missing_words: Vec<String>,
    /// For each column that is read.
    levels: Vec<Rules>,
    /// Whether the last row is known to hold totals, whatever it calls them.
    ends_in_totals: bool,
}

pub(super) fn open(stream: Stream, reopen: Reopen, context: &mut Context) -> Result<Opened> {
    open_text(stream, reopen, false, context)
}

/// Reads the text to which a sheet was converted.
pub(super) fn open_sheet(text: File, context: &mut Context) -> Result<Opened> {
    let from_start = || {
        (&text).rewind()?;
        Ok(Stream::new(text.try_clone()?))
    };
    open_text(from_start()?, Some(&from_start), true, context)
}

fn open_text(mut stream: Stream, reopen: Reopen, is_sheet: bool, context: &mut Context) -> Result<Opened> {
    let Context { options, conventions, notes, budget, folders, description, na_is_level, .. } = context;
    let (sample, is_whole) = stream.sample(*budget)?;
    let sample = as_text(sample)?;
    let layout = Layout::find(sample, is_sheet, options, notes, *budget)?;
    budget.take_columns(layout.names.len())?;
    let folders = if layout.numbered { Vec::new() } else { folders.names() };
    let selection = Selection::new(&layout.names, &layout.unwanted, &folders, options)?;
    conventions.doubt_points = layout.dialect.delimiter == b';';
    conventions.has_true_numbers = is_sheet;
    let delimiter = (!is_sheet).then_some(char::from(layout.dialect.delimiter));

    let mut evidence = vec![Evidence::default(); selection.read.len()];
    let gather = |text: &str, lines_before: usize, columns: &[usize], evidence: &mut [Evidence]| {
        let mut records = Records::new(text, layout.dialect);
        let mut fields = Vec::new();
        // Faults are left for the real pass, which reports them in order.
        while let Ok(Some(line)) = records.next_into(&mut fields) {
            for &column in columns.iter().filter(|_| layout.fits(&fields)) {
                let cell = fields.get(selection.read[column].0).map_or("", |cell| cell.trim());
                evidence[column].add(cell, lines_before + line, &options.missing_values);
            }
        }
        lines_before + records.line_ends
    };
    let mut unsettled: Vec<usize> = (0..evidence.len()).collect();
    gather(&sample[layout.bytes_before..], layout.lines_before, &unsettled, &mut evidence);
    // A sheet's true numbers say nothing about those typed as text, nor the other way round.
    let marks_before = conventions.marks;
    conventions.learn(&evidence);
    conventions.marks = if is_sheet { marks_before } else { conventions.marks };
    let names: Vec<&String> = selection.read.iter().map(|&(at, _)| &layout.names[at]).collect();
    let same_kind = delimiter.is_some() && delimiter == options.earlier.delimiter;
    let conventions = conventions.for_each(&names, &evidence, &options.earlier, same_kind);
    let wants_more =
        |evidence: &[Evidence], at: usize| evidence[at].wants_more(selection.read[at].1, conventions[at], options);
    unsettled.retain(|&at| wants_more(&evidence, at));
    if let Some(reopen) = reopen.filter(|_| !is_whole && !unsettled.is_empty()) {
        let mut ahead = layout.rows_of(reopen()?, 1 << 20, *budget)?;
        let mut lines_before = layout.lines_before;
        for _ in 0..SEARCH_CHUNKS {
            let Ok(Some(bytes)) = ahead.next_bytes() else { break };
            let Ok(text) = as_text(&bytes) else { break };
            lines_before = gather(text, lines_before, &unsettled, &mut evidence);
            unsettled.retain(|&at| wants_more(&evidence, at));
            if unsettled.is_empty() {
                break;
            }
        }
        // Two handles to a sheet's text share one position, so the first cannot go on.
        stream = reopen()?;
    }

    let mut schema = Schema { names: layout.names.clone(), numbered: layout.numbered, ..Schema::default() };
    let (mut read, mut levels) = (Vec::new(), Vec::new());
    let na_is_usual = evidence.iter().any(Evidence::has_na_among_values);
    for ((&(at, forced), evidence), conventions) in selection.read.iter().zip(&evidence).zip(conventions) {
        let name = &layout.names[at];
        let is_needed = options.needed.iter().any(|needed| is_same_column(needed, name));
        let is_class = options.classes.as_ref().is_some_and(|target| is_same_column(target, name));
        let are_codes =
            evidence.are_codes() && (!is_needed || is_class || evidence.is_ragged()) && options.matrix_width.is_none();
        let kind = forced.or(are_codes.then_some(Kind::Categories));
        let reading = evidence.decide(kind, conventions, options).map_err(|error| error.in_column(name))?;
        let is_open = options.named_levels.is_none() && !options.not_missing.iter().any(|word| word == "NA");
        if is_open && reading == Reading::Categories && evidence.has_na_among_codes() && !na_is_usual {
            let remark = match na_is_level.entry(name.clone()).or_insert(evidence.has_empty_cells()) {
                true => "'NA' is a category, as empty cells are the missing ones; give --missing-values NA if not",
                false => "'NA' marks a missing cell; give --not-missing NA if it is a category",
            };
            notes.add_about(name, remark.into());
        }
        if is_open
            && is_needed
            && reading == Reading::Categories
            && evidence.has_na_among_capitals()
            && na_is_level.get(name) != Some(&true)
        {
            let problem = "'NA' could be a class or mark a missing cell; give --not-missing NA or --missing-values NA";
            return Err(Error::input(problem).in_column(name));
        }
        let found: &[&str] = if na_is_level.get(name) == Some(&true) { &["NA"] } else { &[] };
        levels.push(options.levels(name, Some(found)));
        if let Some(remark) = evidence.remark(reading).filter(|_| forced.is_none()) {
            notes.add_about(name, remark);
        }
        schema.read.push((name.clone(), reading.kind()));
        read.push((at, reading));
    }
    schema.folders = selection.folders;
    let chunks = layout.rows_of(stream, options.chunk_bytes(), *budget)?;
    let ends_in_totals = options.total_row == Some(true) && !options.total_row_is_inherited;
    let plan = Plan {
        ends_in_totals,
        layout,
        read,
        kept: selection.kept,
        missing_words: options.missing_values.clone(),
        levels,
    };
    plan.describe(description);
    Ok((Box::new(Delimited { chunks, plan }), schema))
}

impl Layout {
    fn rows_of(&self, mut stream: Stream, chunk_bytes: usize, budget: Budget) -> Result<Chunks> {
        io::copy(&mut stream.by_ref().take(self.bytes_before as u64), &mut io::sink()).map_err(Error::reading)?;
        Ok(Chunks::new(stream, chunk_bytes, Some(self.dialect.delimiter), self.lines_before, budget))
    }

    fn fits(&self, fields: &[Cow<str>]) -> bool {
        fields.len() >= self.least_fields && used_width(fields) <= self.names.len()
    }

    fn misfit(&self, fields: usize) -> Error {
        Error::input(format!(
            "this row has {}, but the table has {}; fields are separated by {} (--delimiter), and a value that \
             holds the separator needs quotes{}",
            counted(fields, "field"),
            counted(self.least_fields, "column"),
            delimiter_name(self.dialect.delimiter),
            self.advice
        ))
    }
}

impl Plan {
    /// Adds what the description lacks, which a later part may be the first to show.
    fn describe(&self, description: &mut Description) {
        let readings: Vec<_> = self.read.iter().map(|&(at, reading)| (&self.layout.names[at], reading)).collect();
        // The marks of a sheet are mostly our own.
        description.add_readings(&readings, !self.layout.dialect.is_sheet);
        if !self.layout.dialect.is_sheet {
            description.delimiter.get_or_insert(self.layout.dialect.delimiter.into());
        }
        description.row_names = description.row_names.or(self.layout.has_row_names.then_some(true));
    }

    fn parse(&self, text: &str) -> Result<Piece> {
        let names = &self.layout.names;
        let likely_rows = memchr::memchr_iter(b'\n', text.as_bytes()).count().min(text.len() / names.len()) + 1;
        let builder = |(&(_, reading), rules)| Builder::new(reading, &self.missing_words, rules, likely_rows);
        let mut builders: Vec<Builder> = self.read.iter().zip(&self.levels).map(builder).collect();
        let mut kept = vec![Vec::new(); self.kept.len()];
        let mut records = Records::new(text, self.layout.dialect);
        let mut fields = Vec::new();
        let mut lines = LineMap::default();
        while let Some(line) = records.next_into(&mut fields)? {
            if used_width(&fields) == 0 {
                lines.blank_rows += 1;
                continue;
            }
            if let Some(fault) = &lines.unreadable {
                if fields.iter().any(|cell| is_summary(cell.trim())) {
                    continue;
                }
                return Err(fault.clone());
            }
            if !self.layout.fits(&fields) {
                return Err(self.layout.misfit(fields.len()).on_line(line));
            }
            fields.resize(names.len(), Cow::Borrowed(""));
            let pushed = builders.iter_mut().zip(&self.read).try_for_each(|(builder, &(at, _))| {
                builder.push(&fields[at]).map_err(|error| error.on_line(line).in_column(&names[at]))
            });
            if let Err(fault) = pushed {
                if !self.ends_in_totals && !fields.iter().any(|cell| is_total(cell.trim())) {
                    return Err(fault);
                }
                builders.iter_mut().for_each(|builder| builder.truncate(lines.rows));
                lines.unreadable = Some(fault);
                continue;
            }
            kept.iter_mut().zip(&self.kept).for_each(|(cells, &at)| cells.push(fields[at].trim().to_owned()));
            lines.push_row(line);
        }
        lines.line_ends = records.line_ends;
        let currencies = builders
            .iter()
            .zip(&self.read)
            .filter_map(|(builder, &(at, _))| Some((names[at].clone(), builder.currency()?)))
            .collect();
        let columns = builders.into_iter().zip(&self.read).map(|(builder, &(at, _))| builder.finish(&names[at], false));
        Ok(Piece {
            batch: Batch { kept, currencies, ..Batch::new(Table::from_columns(columns.collect())?, lines.rows) },
            lines,
        })
    }
}

impl Source for Delimited {
    fn next_piece(&mut self, workers: &Workers) -> Result<Option<Piece>> {
        self.chunks.next_piece(workers, self.plan.read.len(), |text| self.plan.parse(text))
    }
}
