//! Splitting text into rows and fields. Unlike the `csv` crate, it allows spaces around quotes and counts CR lines.

use std::borrow::Cow;

use crate::selection::too_many_columns;
use crate::text::{numbered_lines, quoted_length};
use crate::{Error, Result, limits};

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    /// A space stands for any run of spaces and tabs.
    pub delimiter: u8,
    /// In a sheet, a break inside a cell does not start a new row number.
    pub is_sheet: bool,
}

pub(super) struct Records<'a> {
    text: &'a str,
    dialect: Dialect,
    ends_field: [bool; 256],
    /// The bytes passed so far.
    pub position: usize,
    /// The line ends passed so far.
    pub line_ends: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        let mut ends_field = [false; 256];
        ends_field[usize::from(b'\t')] = dialect.delimiter == b' ';
        for byte in [dialect.delimiter, b'\n', b'\r'] {
            ends_field[usize::from(byte)] = true;
        }
        Self { text, dialect, ends_field, position: 0, line_ends: 0 }
    }

    /// Fills `fields` with the next row, and gives the line on which it starts.
    pub fn next_into(&mut self, fields: &mut Vec<Cow<'a, str>>) -> Result<Option<usize>> {
        fields.clear();
        let bytes = self.text.as_bytes();
        let line = self.line_ends + 1;
        if self.position == bytes.len() {
            return Ok(None);
        }
        loop {
            self.skip_padding();
            if bytes.get(self.position) == Some(&b'"') {
                fields.push(self.quoted_field()?);
            } else {
                fields.push(self.plain_field().into());
            }
            if fields.len() > limits::COLUMNS {
                return Err(too_many_columns().on_line(line));
            }
            let between_words = self.dialect.delimiter == b' ';
            if between_words {
                self.skip_padding();
            }
            match &bytes[self.position..] {
                [] => return Ok(Some(line)),
                rest @ [b'\n' | b'\r', ..] => {
                    self.position += if rest.starts_with(b"\r\n") { 2 } else { 1 };
                    self.line_ends += 1;
                    return Ok(Some(line));
                }
                _ => self.position += usize::from(!between_words),
            }
        }
    }

    #[inline]
    fn skip_padding(&mut self) {
        let is_padding = |byte: &u8| *byte == b' ' || (*byte == b'\t' && self.dialect.delimiter != b'\t');
        while self.text.as_bytes().get(self.position).is_some_and(is_padding) {
            self.position += 1;
        }
    }

    #[inline]
    fn plain_field(&mut self) -> &'a str {
        let rest = &self.text[self.position..];
        let length = rest.bytes().position(|byte| self.ends_field[usize::from(byte)]).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    fn quoted_field(&mut self) -> Result<Cow<'a, str>> {
        let rest = &self.text[self.position + 1..];
        let unclosed = || Error::input("a quote is never closed").on_line(self.line_ends + 1);
        let length = quoted_length(rest.as_bytes()).ok_or_else(unclosed)?;
        self.position += length + 2;
        let mut field = Cow::Borrowed(&rest[..length]);
        if memchr::memchr3(b'"', b'\n', b'\r', field.as_bytes()).is_some() {
            let breaks = numbered_lines(&rest[..=length]).count() - 1;
            field = field.replace("\"\"", "\"").into();
            if breaks > 0 {
                self.line_ends += if self.dialect.is_sheet { 0 } else { breaks };
                field = field.replace("\r\n", "\n").replace('\r', "\n").into();
            }
        }
        let after = self.plain_field().trim_end();
        if !after.is_empty() {
            field.to_mut().push_str(after);
        }
        Ok(field)
    }
}

/// The number of fields up to the last one that holds something.
pub(super) fn used_width(fields: &[Cow<'_, str>]) -> usize {
    fields.iter().rposition(|field| !field.trim().is_empty()).map_or(0, |last| last + 1)
}
