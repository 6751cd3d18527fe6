//! Excel workbooks. A sheet becomes CSV text, so that titles, headers and kinds are found in one way.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use osculate::internal::duration_level;
use zip::ZipArchive;

use super::Context;
use crate::cells::{UNCALCULATED, date};
use crate::error::quoted;
use crate::output::temporary_file;
use crate::{Error, Result};

/// Excel's own limits.
const SHEET_ROWS: u32 = 1 << 20;
const SHEET_COLUMNS: u32 = 1 << 14;

/// A shared string takes about 48 bytes more than its XML, which has four tags.
const BYTES_PER_TAG: u64 = 12;
/// Of the list of sheets, names and settings.
const MOST_WORKBOOK_BYTES: u64 = 1 << 20;

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::input(format!("this is not a readable .xlsx file ({error}); a zip archive must be unpacked first"))
}

/// A temporary file with a line for each row of the sheet.
pub(super) fn sheet_as_text(file: File, context: &mut Context) -> Result<File> {
    context.budget.check(shared_string_bytes(&file)?, "the text of the workbook")?;
    let awaits_results = awaits_results(&file)?;
    let mut book = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
    let (name, Extent { width, has_results }) = choose_sheet(&mut book, context)?;
    let Context { options, description, .. } = context;
    options.decimal = options.decimal.or(options.earlier.decimal.filter(|_| options.earlier.is_sheet));
    description.is_sheet = true;
    let mut text = BufWriter::new(temporary_file(options.temp_dir.as_deref())?);
    let mut cells = book.worksheet_cells_reader(&name).map_err(damaged)?;
    let mut row = 0;
    let mut column = 0;
    let commas = vec![b','; width as usize];
    while let Some(cell) = cells.next_cell_with_formula().map_err(damaged)? {
        let value = if cell.formula.is_some() && ((awaits_results && !has_results) || cell.value == DataRef::Empty) {
            Some(UNCALCULATED.into())
        } else {
            cell_text(&cell.value, context.options.decimal)
        };
        let Some(value) = value else { continue };
        let (cell_row, cell_column) = cell.pos;
        if (cell_row, cell_column) < (row, column) {
            return Err(damaged("its cells are out of order"));
        }
        if cell_row > row {
            text.write_all(&commas[column as usize + 1..])?;
            text.write_all("\n".repeat((cell_row - row) as usize).as_bytes())?;
            row = cell_row;
            column = 0;
        }
        text.write_all(&commas[column as usize..cell_column as usize])?;
        write!(text, "\"{}\"", value.replace('"', "\"\""))?;
        column = cell_column;
    }
    text.write_all(&commas[column as usize + 1..])?;
    Ok(text.into_inner().map_err(|error| error.into_error())?)
}

/// A workbook keeps the text of all its sheets in one table, which the library loads whole.
fn shared_string_bytes(file: &File) -> Result<u64> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let Ok(table) = archive.by_name("xl/sharedStrings.xml") else { return Ok(0) };
    let mut xml = BufReader::new(table);
    let mut bytes = 0;
    while let block @ [_, ..] = xml.fill_buf().map_err(damaged)? {
        let length = block.len();
        bytes += length as u64 + BYTES_PER_TAG * memchr::memchr_iter(b'<', block).count() as u64;
        xml.consume(length);
    }
    Ok(bytes)
}

/// Whether the workbook asks to be calculated when it is opened, as one does that no spreadsheet has saved.
fn awaits_results(file: &File) -> Result<bool> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let Ok(entry) = archive.by_name("xl/workbook.xml") else { return Ok(false) };
    let mut xml = Vec::new();
    entry.take(MOST_WORKBOOK_BYTES).read_to_end(&mut xml).map_err(damaged)?;
    Ok(memchr::memmem::find(&xml, b"fullCalcOnLoad").is_some())
}

/// The sheet asked for, else the first visible one that is more than a cover page.
fn choose_sheet(book: &mut Xlsx<BufReader<File>>, context: &mut Context) -> Result<(String, Extent)> {
    let sheets = book.sheets_metadata().to_vec();
    let listing = sheets.iter().take(10).map(|sheet| quoted(&sheet.name)).collect::<Vec<_>>().join(", ");
    let find = |wanted: &str| {
        let named = sheets.iter().find(|sheet| sheet.name.to_lowercase() == wanted.to_lowercase());
        named.or_else(|| sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?))
    };
    let earlier = context.options.earlier.sheet.as_ref().filter(|wanted| find(wanted).is_some());
    let candidates: Vec<_> = match context.options.sheet.as_ref().or(earlier) {
        Some(wanted) => {
            vec![
                find(wanted)
                    .ok_or_else(|| Error::input(format!("there is no sheet '{wanted}'; there are {listing}")))?,
            ]
        }
        None => sheets
            .iter()
            .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
            .collect(),
    };
    let mut chosen = None;
    for sheet in candidates {
        let extent = extent(book, &sheet.name)?;
        let width = extent.width;
        if width > 1 || (width == 1 && chosen.is_none()) {
            chosen = Some((sheet.name.clone(), extent));
        }
        if width > 1 {
            break;
        }
    }
    let (name, extent) = chosen.ok_or_else(|| Error::input("the sheet is empty"))?;
    if sheets.len() > 1 && context.options.sheet.is_none() {
        context.notes.add(format!("read sheet {} of {listing} (--sheet)", quoted(&name)));
    }
    Ok((name, extent))
}

struct Extent {
    width: u32,
    /// Whether some formula has a result other than 0, which some libraries write for want of a true one.
    has_results: bool,
}

/// Counted from the cells, as the size that a sheet declares is often wrong.
fn extent(book: &mut Xlsx<BufReader<File>>, name: &str) -> Result<Extent> {
    let mut cells = book.worksheet_cells_reader(name).map_err(damaged)?;
    let (mut width, mut formulas, mut zeros) = (0, 0, 0);
    while let Some(cell) = cells.next_cell_with_formula().map_err(damaged)? {
        let (row, column) = cell.pos;
        if row >= SHEET_ROWS || column >= SHEET_COLUMNS {
            return Err(damaged("a cell lies outside the sheet"));
        }
        width = width.max(if cell.value == DataRef::Empty && cell.formula.is_none() { 0 } else { column + 1 });
        formulas += usize::from(cell.formula.is_some());
        zeros += usize::from(cell.formula.is_some() && matches!(cell.value, DataRef::Float(0.0) | DataRef::Int(0)));
    }
    Ok(Extent { width, has_results: zeros < formulas })
}

fn cell_text(value: &DataRef, decimal: Option<char>) -> Option<String> {
    // `--decimal` is meant for numbers stored as text, so true numbers must follow it.
    let number = |value: f64| value.to_string().replace('.', if decimal == Some(',') { "," } else { "." });
    Some(match value {
        DataRef::Empty => return None,
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => number(*value),
        DataRef::Bool(value) => value.to_string(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::DateTime(moment) if moment.is_duration() || moment.as_f64() < 1.0 => duration_level(moment.as_f64()),
        DataRef::DateTime(moment) => {
            let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
            let text = format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}");
            date::parse(&text, None).map_or(text, date::format)
        }
        DataRef::Error(error) => error.to_string(),
    })
}
