//! The columns of a data frame that hold numbers or dates as text. They are read as those of a file are.

use osculate::{Column, ColumnRole, Values};

use crate::cells::{Builder, Conventions, Evidence, Kind, Reading, Rules};
use crate::{Description, Error, ReadOptions};

/// The first rows show a column's kind, as the start of a file does.
const SAMPLE_ROWS: usize = 5000;
/// With no more levels than this, numbers beside words such as `5+` are all names.
const FEW_LEVELS: usize = 32;

/// A column of text, as a code for each row and the text of each code.
pub struct HeldText<'a> {
    /// Its name.
    pub name: &'a String,
    /// `u32::MAX` is a missing cell.
    pub codes: &'a [u32],
    /// What the codes stand for.
    pub levels: Vec<&'a str>,
    /// What it must be read as, if that is known.
    pub role: Option<ColumnRole>,
}

/// Each column as numbers, dates or durations, or `None` where it stays as it is. `description` says how earlier rows
/// were read, and gains what these show. Errors give no advice, as that of a file names flags.
pub fn read_held_text(
    columns: &[HeldText<'_>],
    description: &mut Description,
) -> osculate::Result<Vec<Option<Column<'static>>>> {
    let evidence: Vec<Evidence> = columns.iter().map(|column| column.evidence(&description.missing_values)).collect();
    let names: Vec<&String> = columns.iter().map(|column| column.name).collect();
    let mut conventions = Conventions::default();
    conventions.learn(&evidence);
    let conventions = conventions.for_each(&names, &evidence, description, true);
    let options = ReadOptions::default();
    let mut readings = Vec::new();
    let mut read = Vec::new();
    for ((column, evidence), conventions) in columns.iter().zip(&evidence).zip(conventions) {
        let reading = evidence
            .decide(column.kind(evidence), conventions, &options)
            .map_err(|error| column.blame(&error, None))?;
        read.push((reading != Reading::Categories).then(|| column.read(reading, description)).transpose()?);
        readings.push((column.name, reading));
    }
    description.add_readings(&readings, true);
    Ok(read)
}

impl HeldText<'_> {
    fn evidence(&self, missing_words: &[String]) -> Evidence {
        let mut evidence = Evidence::default();
        let cells = self.codes.iter().filter_map(|&code| self.levels.get(code as usize));
        cells.take(SAMPLE_ROWS).for_each(|cell| evidence.add(cell.trim(), 0, missing_words));
        if self.codes.len() > SAMPLE_ROWS && (self.role.is_some() || evidence.kind() != Kind::Categories) {
            self.levels.iter().for_each(|level| evidence.add(level.trim(), 0, missing_words));
        }
        evidence
    }

    /// `None` leaves it to the evidence.
    fn kind(&self, evidence: &Evidence) -> Option<Kind> {
        match self.role {
            Some(ColumnRole::Date) => Some(Kind::Dates),
            Some(ColumnRole::Duration) => Some(Kind::Durations),
            Some(_) => Some(Kind::Numbers),
            None => (evidence.are_codes()
                || evidence.are_lettered_codes()
                || (evidence.has_words() && self.levels.len() <= FEW_LEVELS))
                .then_some(Kind::Categories),
        }
    }

    fn read(&self, reading: Reading, description: &Description) -> osculate::Result<Column<'static>> {
        let rules = Rules { last_year: description.last_year, ..Rules::default() };
        let mut builder = Builder::new(reading, &description.missing_values, &rules, self.levels.len());
        for (code, level) in (0..).zip(&self.levels) {
            builder.push(level).map_err(|error| self.blame(&error, self.codes.iter().position(|&own| own == code)))?;
        }
        let mut column = builder.finish(self.name, false);
        if let Values::Numbers(values) | Values::Dates(values) = &mut column.values {
            *values = self.codes.iter().map(|&code| values.get(code as usize).copied().unwrap_or(f64::NAN)).collect();
        }
        Ok(column)
    }

    fn blame(&self, error: &Error, row: Option<usize>) -> osculate::Error {
        let error = osculate::Error::data(error.finding()).in_column(self.name);
        row.into_iter().fold(error, osculate::Error::in_row)
    }
}
