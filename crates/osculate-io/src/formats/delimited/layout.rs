//! Finding the table in a text file: its separator, its header and where its rows start.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use osculate::internal::{counted, find_column};

use super::records::{Dialect, Records, used_width};
use super::row::Row;
use super::row_names::has_row_names;
use crate::budget::Budget;
use crate::cells::number::{self, Marks};
use crate::cells::{is_dot, is_missing, is_value};
use crate::notes::Notes;
use crate::{Error, ReadOptions, Result};

const SAMPLE_ROWS: usize = 200;
const SAMPLE_CELLS: u64 = 4_000_000;
/// A title, a header and a row of values, which are looked at however wide they are.
const LEAST_SAMPLE_ROWS: usize = 3;

pub(super) struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    pub numbered: bool,
    /// Nameless columns that hold a frame's index or nothing.
    pub unwanted: HashSet<usize>,
    /// A row may stop here: any later columns are nameless and empty.
    pub least_fields: usize,
    pub bytes_before: usize,
    pub lines_before: usize,
    pub has_row_names: bool,
    /// What to add to the error for a row that does not fit.
    pub advice: &'static str,
    /// Whether all the rows that were looked at fit.
    is_regular: bool,
}

impl Layout {
    pub fn find(
        sample: &str,
        is_sheet: bool,
        options: &ReadOptions,
        notes: &mut Notes,
        budget: Budget,
    ) -> Result<Self> {
        let announced = announced_delimiter(sample);
        let given = if is_sheet { Some(b',') } else { options.delimiter.map(|mark| mark as u8).or(announced) };
        let likely = given.unwrap_or_else(|| likely_delimiter(sample, budget));
        let with = |(delimiter, header): (u8, bool), notes: &mut Notes| {
            let dialect = Dialect { delimiter, is_sheet };
            let rows = first_rows(sample, dialect, usize::from(announced.is_some()), budget)?;
            Self::of_rows(sample, rows, dialect, header, options, notes)
        };
        // For a model, the right way is one that finds its columns.
        let earlier = options.earlier.delimiter.filter(|_| given.is_none()).map_or(likely, |mark| mark as u8);
        let delimiters = if options.earlier.delimiter_given { [earlier, likely] } else { [likely, earlier] };
        let headers = [options.header, !options.no_header];
        let mut ways = headers.into_iter().flat_map(|header| delimiters.map(|delimiter| (delimiter, header)));
        let suits = |&way: &(u8, bool)| with(way, &mut Notes::default()).is_ok_and(|layout| layout.suits(options));
        let found = (options.only.is_some() && !notes.past_first_part).then(|| ways.find(suits)).flatten();
        with(found.unwrap_or((likely, options.header)), notes)
    }

    fn suits(&self, options: &ReadOptions) -> bool {
        let names: HashSet<&String> = self.names.iter().collect();
        let is_there = |name: &String| names.contains(name) || find_column(&self.names, name).is_ok();
        // A column of weights may be absent, and one from a folder's name.
        let mut absent = options.only.iter().flatten().filter(|name| !is_there(name));
        let width_fits = |width: usize| (width - 1..=width).contains(&self.names.len());
        self.is_regular
            && absent.nth(usize::from(options.only.as_ref().is_some_and(|only| only.len() > 2))).is_none()
            && options.earlier.numbered_columns.is_none_or(width_fits)
    }

    fn of_rows<'a>(
        sample: &'a str,
        mut rows: Vec<Row<'a>>,
        dialect: Dialect,
        header: bool,
        options: &ReadOptions,
        notes: &mut Notes,
    ) -> Result<Self> {
        if options.delimiter.is_none() && dialect.delimiter != b',' {
            notes.add(format!("fields are separated by {} (--delimiter)", delimiter_name(dialect.delimiter)));
        }
        let comments = leading_comments(&mut rows, dialect);
        let mut first = comments + first_table_row(&rows[comments..]);
        let mut has_header = header || (!options.no_header && is_header(&rows[first..], options));
        let mut is_named = false;
        let mut advice = "";
        // The search for the table passes over a header that is short, unless the rows end in an empty cell.
        for top in (first.saturating_sub(1).max(comments)..=first).filter(|_| !options.no_header) {
            let is_near = rows.get(top + 1).is_some_and(|next| next.start == rows[top].end);
            if !is_named && is_near && has_row_names(sample, &rows[top], &rows[top + 1..], options)? {
                first = top;
                has_header = true;
                is_named = true;
            }
        }
        if is_named {
            rows[first].fields.insert(0, "".into());
        } else if !has_header && !options.no_header && first > comments && rows[first - 1].end == rows[first].start {
            let is_title = matches!(&rows[first - 1].fields[..], [text] if !text.contains([';', '\t', '|', ',']));
            // A header that does not fit its rows must be reported, not skipped as a title.
            if !is_title || rows[first].fields.len() < 3 {
                first -= 1;
                has_header = true;
                advice = "; give --no-header if the line above the rows is a title, or --row-names true if the header \
                          has no cell for the first column";
            }
        }
        if first > 0 {
            notes.add(format!("skipped {} above the table", counted(first, "title row")));
        }
        if !has_header && !options.no_header {
            notes.add("the first row looks like data, so the columns are named 1, 2, ... (--header)".into());
        }
        let top = &rows[first];
        let body = &rows[first + usize::from(has_header)..];
        let name = |column: usize| Some(top.cell(column)).filter(|name| has_header && !name.is_empty());
        let names: Vec<String> =
            (0..top.fields.len()).map(|at| name(at).map_or_else(|| (at + 1).to_string(), String::from)).collect();
        let is_empty = |at: usize| body.iter().all(|row| row.cell(at).is_empty());
        let may_be_padding = |at: usize| if has_header { name(at).is_none() } else { at + 1 == names.len() };
        let mut unwanted: HashSet<usize> = (0..names.len()).filter(|&at| may_be_padding(at) && is_empty(at)).collect();
        let least_fields = (0..names.len()).rfind(|at| !unwanted.contains(at)).map_or(0, |last| last + 1);
        if !unwanted.is_empty() {
            notes.add(format!("skipped {} with no name", counted(unwanted.len(), "empty column")));
        }
        let distinct = || body.iter().map(|row| row.cell(0)).collect::<HashSet<_>>().len() == body.len();
        if is_named {
            unwanted.insert(0);
            notes.add("skipped the first column, which holds the names of the rows (--row-names)".into());
        } else if has_header && name(0).is_none_or(|name| name == "Unnamed: 0") && distinct() && unwanted.insert(0) {
            notes.add("skipped the first column, which has no name and looks like a row index".into());
        }
        let (bytes_before, lines_before) = if has_header { top.end } else { top.start };
        let is_regular =
            body.iter().all(|row| row.fields.len() >= least_fields && used_width(&row.fields) <= names.len());
        let numbered = !has_header;
        let has_row_names = is_named;
        Ok(Self {
            dialect,
            names,
            numbered,
            unwanted,
            least_fields,
            bytes_before,
            lines_before,
            has_row_names,
            advice,
            is_regular,
        })
    }
}

pub(super) fn delimiter_name(delimiter: u8) -> String {
    match delimiter {
        b'\t' => "tabs".into(),
        b' ' => "spaces".into(),
        other => format!("'{}'", char::from(other)),
    }
}

/// Excel's `sep=;` line.
fn announced_delimiter(sample: &str) -> Option<u8> {
    match sample.lines().next()?.split('\r').next()?.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', mark] if *mark != b'"' => Some(*mark),
        _ => None,
    }
}

/// At least one row. A later fault is left for the real pass, as the sample may end inside quotes.
fn first_rows(sample: &str, dialect: Dialect, skipped_lines: usize, budget: Budget) -> Result<Vec<Row<'_>>> {
    let mut records = Records::new(sample, dialect);
    let mut rows = Vec::new();
    let mut cells = 0;
    let most_cells = SAMPLE_CELLS.min(budget.for_speed() / size_of::<Cow<str>>() as u64);
    while rows.len() < SAMPLE_ROWS && (cells < most_cells || rows.len() < LEAST_SAMPLE_ROWS) {
        let start = (records.position, records.line_ends);
        let mut fields = Vec::new();
        match records.next_into(&mut fields) {
            Ok(Some(line)) if line > skipped_lines && used_width(&fields) > 0 => {
                fields.shrink_to_fit();
                cells += fields.len() as u64;
                rows.push(Row { fields, start, end: (records.position, records.line_ends) });
            }
            Ok(Some(_)) => {}
            Err(error) if rows.is_empty() => return Err(error),
            _ => break,
        }
    }
    if rows.is_empty() { Err(Error::input("the file is empty")) } else { Ok(rows) }
}

/// The commonest number of fields (the larger on a tie), and the rows that have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.fields.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default()
}

/// The separator that gives the most rows the same width. Ties go to the one least often found inside a value.
fn likely_delimiter(sample: &str, budget: Budget) -> u8 {
    let split = |delimiter| first_rows(sample, Dialect { delimiter, is_sheet: false }, 0, budget).unwrap_or_default();
    let regularity = |rows: &[Row]| match usual_width(rows) {
        (2.., count) => count as f64 / rows.len() as f64,
        _ => 0.0,
    };
    let scored = [b',', b'|', b';', b'\t'].map(|delimiter| (regularity(&split(delimiter)), delimiter));
    let (score, best) = scored.into_iter().fold((0.0, b','), |a, b| if b.0 >= a.0 && b.0 > 0.0 { b } else { a });
    let words = split(b' ');
    let cells = || words.iter().skip(words.len() / 2).flat_map(|row| &row.fields);
    let is_number = |cell: &Cow<str>| number::parse(cell, Some(Marks::Comma)).is_some();
    let only_decimal_commas = best == b',' && cells().filter(|cell| cell.contains(',')).all(is_number);
    let is_table = words.first().is_some_and(|top| top.fields.len() > 1) && regularity(&words) > 0.6;
    let is_aligned = || best == b'\t' && regularity(&words) >= score && is_aligned(&split(best), &words);
    let is_rival = score == 0.0 || (only_decimal_commas && regularity(&words) >= score) || is_aligned();
    if is_rival && (is_table || regularity(&words) > 0.6 && cells().any(is_number)) { b' ' } else { best }
}

/// Whether tabs only line the columns up, as the spaces do. Then numbers share a field, or doubled tabs make rows
/// ragged.
fn is_aligned(by_tabs: &[Row], by_words: &[Row]) -> bool {
    let is_number = |text: &str| number::parse(text, None).is_some();
    let is_several = |cell: &Cow<str>| {
        let mut words = cell.split_whitespace();
        words.clone().count() > 1 && words.all(is_number) && number::parse(cell, Some(Marks::Comma)).is_none()
    };
    let shared =
        by_tabs.iter().filter(|row| row.fields.iter().any(|cell| !is_number(cell) && is_several(cell))).count();
    let (width, _) = usual_width(by_words);
    let overflows = |(tabbed, spaced): (&Row, &Row)| spaced.fields.len() == width && used_width(&tabbed.fields) > width;
    let is_ragged = usual_width(by_tabs).1 < usual_width(by_words).1 && by_tabs.iter().zip(by_words).any(overflows);
    2 * shared > by_tabs.len() || is_ragged
}

/// Counts the `#` lines above the table. If values follow at once, the last one is the header, as NumPy writes it.
fn leading_comments(rows: &mut [Row], dialect: Dialect) -> usize {
    let count = rows.iter().position(|row| !row.cell(0).starts_with('#')).unwrap_or(0);
    let [.., last, next] = &mut rows[..=count] else { return 0 };
    if dialect.delimiter == b' ' && last.cell(0) == "#" && last.fields.len() == next.fields.len() + 1 {
        last.fields.remove(0);
    }
    let is_comment = last.fields.len() != next.fields.len() || (!next.has_values() && last.cell(0) != "#");
    // A first column can hold values such as #ff0000, so a comment is also told by its space or its width.
    let mut above = rows[..count].iter();
    let is_marked = |row: &Row| row.cell(0) == "#" || row.cell(0).starts_with("# ") || row.fields.len() == 1;
    above.position(|row| !is_marked(row)).unwrap_or(count).min(count - usize::from(!is_comment))
}

/// Passes the titles: rows of another width, or nearly empty ones that a spreadsheet padded.
fn first_table_row(rows: &[Row]) -> usize {
    let (width, _) = usual_width(rows);
    let usual = || rows.iter().filter(|row| row.fields.len() == width);
    let used = usual().map(|row| used_width(&row.fields)).max().unwrap_or(width);
    let fits = |row: &Row| {
        let own = used_width(&row.fields);
        let is_padded_title = own < used && own <= (used / 2).clamp(1, 2) && !is_value(row.cell(0));
        (used..=width).contains(&own) || (row.fields.len() == width && !is_padded_title)
    };
    let first = rows.iter().position(fits).unwrap_or(0);
    // A title can have the table's width by chance. A gap and then a row of names over values gives it away.
    match &rows[first..] {
        [title, names, values, ..] if title.end != names.start && names.end == values.start => {
            first + usize::from(fits(names) && !names.has_values() && values.has_values())
        }
        _ => first,
    }
}

/// Whether the first row stands out from the rest.
fn is_header(rows: &[Row], options: &ReadOptions) -> bool {
    let top = &rows[0];
    let body = &rows[1..];
    let columns = || 0..used_width(&top.fields);
    let is_word = |cell: &str| !is_missing(cell, &options.missing_values) && !is_dot(cell) && !is_value(cell);
    let is_data = |cell: &str| !is_missing(cell, &[]) && is_value(cell);
    let holds_values = |at: usize| {
        let count = |test: &dyn Fn(&str) -> bool| body.iter().filter(|row| test(row.cell(at))).count();
        count(&is_data) > count(&is_word)
    };
    if columns().any(|at| is_word(top.cell(at)) && holds_values(at)) {
        return true;
    }
    let values: Vec<&str> = columns().map(|at| top.cell(at)).filter(|cell| is_data(cell)).collect();
    let Some(start) = values.first() else {
        // In a table of words, a name does not come back among the cells below it.
        return !columns().all(|at| body.iter().any(|row| row.cell(at) == top.cell(at)));
    };
    // A frame's default names 0, 1, 2, ..., or years.
    let start = start.parse::<usize>().ok().filter(|start| *start == 0 || (1900..2100).contains(start));
    let counts_up = |start: usize| values.iter().zip(start..).all(|(cell, next)| *cell == next.to_string());
    values.len() > 1 + usize::from(start == Some(0)) && start.is_some_and(counts_up)
}
