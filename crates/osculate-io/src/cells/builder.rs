//! One column of a batch, filled a cell at a time.

use foldhash::HashMap;
use osculate::internal::{canonical_level, marks_missing, parse_duration};
use osculate::{Column, Notation, Values};

use super::date;
use super::number::{self, Marks};
use crate::error::quoted;
use crate::{DateOrder, Error, Result};

/// How the text of a column is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    Numbers(Option<Marks>),
    Durations,
    Dates(Option<DateOrder>),
    Categories,
}

impl Reading {
    pub fn kind(self) -> Kind {
        match self {
            Self::Numbers(_) => Kind::Numbers,
            Self::Durations => Kind::Durations,
            Self::Dates(_) => Kind::Dates,
            Self::Categories => Kind::Categories,
        }
    }

    /// Why `text` cannot be read in this way, and the flags that settle it.
    pub fn refusal(self, text: &str) -> Error {
        let shown = quoted(text);
        let is_number = [Marks::Point, Marks::Comma].iter().any(|&marks| number::parse(text, Some(marks)).is_some());
        let is_date = date::parse(text, None).or(date::parse(text, Some(DateOrder::DayFirst))).is_some();
        Error::input(match self {
            Self::Numbers(None) if is_number => {
                format!("{shown} could have a decimal mark or a thousands mark; give --decimal ',' or --decimal '.'")
            }
            Self::Numbers(_) if is_number => {
                format!("{shown} does not have the decimal mark in use; correct it, or give --decimal or --categorical")
            }
            Self::Durations if is_number => {
                format!("{shown} has no unit, in a column of times or durations; write it as 08:30 or as 2 days")
            }
            Self::Dates(None) if is_date => {
                format!("{shown} could start with the day or the month; give --date-order dmy or --date-order mdy")
            }
            Self::Dates(_) if is_date => {
                format!("{shown} does not have the day and month in the order in use; correct it, or give --date-order")
            }
            _ => format!(
                "{shown} is not a {}; give --missing-values {shown} if it marks a missing cell, --categorical if \
                 the column holds categories, or --ignore to leave the column out",
                match self {
                    Self::Dates(_) => "date",
                    Self::Durations => "duration",
                    _ => "number",
                }
            ),
        })
    }
}

/// A mark such as -999 also stands for -999.0, as a frame with gaps writes it.
pub(crate) fn is_missing(text: &str, extra: &[String]) -> bool {
    marks_missing(text) || extra.iter().any(|word| canonical_level(word) == canonical_level(text))
}

/// How SAS and Stata write a missing number or date: `.`, or `.a` to `.z` to give its reason.
pub(crate) fn is_dot(text: &str) -> bool {
    matches!(text.as_bytes(), [b'.'] | [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_'])
}

/// What a sheet has in place of a formula whose result was not stored.
pub(crate) const UNCALCULATED: &str = "#UNCALCULATED!";

/// How the text of a column is read, beside its kind.
#[derive(Default)]
pub(crate) struct Rules {
    /// The usual words for missing that are categories here. `None` stands for all.
    pub words: Option<Vec<String>>,
    /// Whether `7.0` stays apart from `7`, as the labels of classes do.
    pub as_written: bool,
    /// See `ReadOptions::last_year`.
    pub last_year: Option<i32>,
}

pub(crate) struct Builder<'a> {
    reading: Reading,
    missing_words: &'a [String],
    rules: &'a Rules,
    numbers: Vec<f64>,
    codes: Vec<u32>,
    levels: HashMap<String, u32>,
    /// That of the first cell that is not missing, and the currency sign of the first that has one.
    notation: Notation,
    currency: Option<char>,
    next_year: i32,
}

impl<'a> Builder<'a> {
    pub fn new(reading: Reading, missing_words: &'a [String], rules: &'a Rules, rows: usize) -> Self {
        let (numbers, codes) = if reading == Reading::Categories { (0, rows) } else { (rows, 0) };
        let (numbers, codes) = (Vec::with_capacity(numbers), Vec::with_capacity(codes));
        Self {
            reading,
            missing_words,
            rules,
            numbers,
            codes,
            levels: HashMap::default(),
            notation: if reading == Reading::Durations { Notation::Duration } else { Notation::Plain },
            currency: None,
            next_year: date::next_year(),
        }
    }

    #[inline]
    pub fn push(&mut self, text: &str) -> Result<()> {
        if let (Reading::Numbers(None | Some(Marks::Point)), []) = (self.reading, self.missing_words)
            && let Ok(value) = fast_float2::parse(text)
        {
            self.numbers.push(value);
            return Ok(());
        }
        self.push_any(text.trim())
    }

    fn push_any(&mut self, text: &str) -> Result<()> {
        if text == UNCALCULATED {
            return Err(Error::input(
                "the cell holds a formula whose result was never stored; open the workbook in a spreadsheet and save it, or give --ignore",
            ));
        }
        let value = match self.reading {
            Reading::Categories => {
                let code = self.code(text);
                self.codes.push(code);
                return Ok(());
            }
            _ if is_missing(text, self.missing_words) || is_dot(text) => Some(f64::NAN),
            Reading::Numbers(marks) => self.number(text, marks)?,
            // Zero is the same in any unit.
            Reading::Durations => parse_duration(text).or((text == "0").then_some(0.0)),
            Reading::Dates(order) => self.date(text, order)?,
        };
        self.numbers.push(value.ok_or_else(|| self.reading.refusal(text))?);
        Ok(())
    }

    fn number(&mut self, text: &str, marks: Option<Marks>) -> Result<Option<f64>> {
        if let Some(value) = number::parse(text, marks) {
            if let Some(sign) = text.chars().find(|letter| number::CURRENCIES.contains(letter)) {
                same_currency(*self.currency.get_or_insert(sign), sign)?;
            }
            return Ok(Some(value));
        }
        let truth = number::boolean(text);
        if truth.is_some() && self.notation == Notation::Plain && self.numbers.iter().rev().all(|value| value.is_nan())
        {
            self.notation = Notation::Truth;
        }
        Ok(truth)
    }

    fn date(&self, text: &str, order: Option<DateOrder>) -> Result<Option<f64>> {
        let Some(days) = date::parse_until(text, order, self.rules.last_year.unwrap_or(self.next_year)) else {
            return Ok(None);
        };
        // Only a date of the last century can be in doubt.
        let is_old = days < 0.0 && self.rules.last_year.is_none();
        if is_old && date::parse(text, order) != Some(days) {
            return Err(Error::input(format!(
                "{} could be in this century or the last; give --last-year, the latest year that two digits can mean",
                quoted(text)
            )));
        }
        Ok(Some(days))
    }

    /// Forgets the cells after the first so many.
    pub fn truncate(&mut self, rows: usize) {
        self.numbers.truncate(rows);
        self.codes.truncate(rows);
    }

    pub fn currency(&self) -> Option<char> {
        self.currency
    }

    /// The code of a level, which is added if it is new.
    pub fn code(&mut self, text: &str) -> u32 {
        if let Some(&code) = self.levels.get(text) {
            return code;
        }
        let is_level = || {
            let is_named = self.rules.words.as_ref().is_none_or(|words| words.iter().any(|word| word == text));
            is_named && !text.is_empty() && !self.missing_words.iter().any(|word| word == text)
        };
        if is_missing(text, self.missing_words) && !is_level() {
            return u32::MAX;
        }
        let level = if self.rules.as_written { text } else { canonical_level(text) };
        self.levels.get(level).copied().unwrap_or_else(|| {
            let code = self.levels.len() as u32;
            self.levels.insert(level.into(), code);
            code
        })
    }

    /// `declared` says that levels were added in the user's own order.
    pub fn finish(self, name: &str, declared: bool) -> Column<'static> {
        let values = match self.reading {
            Reading::Numbers(_) | Reading::Durations => Values::Numbers(self.numbers.into()),
            Reading::Dates(_) => Values::Dates(self.numbers.into()),
            Reading::Categories => {
                let mut levels = vec![String::new(); self.levels.len()];
                self.levels.into_iter().for_each(|(level, code)| levels[code as usize] = level);
                Values::Categories { codes: self.codes.into(), levels, declared }
            }
        };
        Column::new(name, values).in_notation(self.notation)
    }
}

pub(crate) fn same_currency(earlier: char, sign: char) -> Result<()> {
    if earlier == sign {
        return Ok(());
    }
    Err(Error::input(format!(
        "amounts in {sign} stand beside amounts in {earlier}; convert them to one currency, or give --ignore"
    )))
}

/// The kind of a column in a table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Numbers,
    Durations,
    Dates,
    Categories,
}
