//! Finds last rows that hold the totals of those above them.

use osculate::internal::is_same_column;
use osculate::{Column, Table, Values};

/// A sum may be of numbers that were rounded afterwards.
const ROUNDING: f64 = 1e-3;
/// A total is at least this many times the largest of its terms, which the next of a series that doubles is not.
const LEAST_MULTIPLE: f64 = 2.5;
/// Among fewer rows, one is too often the sum of the others by chance.
const FEWEST_TERMS: usize = 6;
const TOTALS: [&str; 9] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal", "total général"];
/// The rows that may stand beside a total.
const OTHER_SUMMARIES: [&str; 10] =
    ["average", "avg", "mean", "median", "count", "min", "max", "mittelwert", "moyenne", "subtotal"];

/// With the number of rows in question.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastRows {
    Data,
    /// They have sums or a label, but not both.
    Doubtful(usize),
    Totals(usize),
}

/// What the rows of a file add up to so far.
#[derive(Default)]
pub(crate) struct Totals {
    columns: Vec<ColumnTotal>,
    rows: usize,
}

#[derive(Clone, Default)]
struct ColumnTotal {
    sum: f64,
    largest: f64,
    /// The rows whose cell is a word for a total.
    labels: usize,
}

fn is_among(words: &[&str], text: &str) -> bool {
    text.len() < 20 && words.contains(&text.trim_end_matches(':').to_lowercase().as_str())
}

/// Whether text is a word for a total.
pub fn is_total(text: &str) -> bool {
    is_among(&TOTALS, text)
}

pub(crate) fn is_summary(text: &str) -> bool {
    is_total(text) || is_among(&OTHER_SUMMARIES, text)
}

impl Totals {
    /// Adds some rows, and judges the last of them. The `known` levels of columns are no sign of totals.
    pub fn add(&mut self, table: &Table<'_>, known: &[(String, String)]) -> LastRows {
        self.columns.resize(table.columns().len(), ColumnTotal::default());
        let columns = self.columns.iter_mut().zip(table.columns());
        let labelled = columns.map(|(total, column)| total.labelled_rows(column, known)).max().unwrap_or(0);
        let last = labelled.max(1).min(table.rows());
        let mut has_sum = false;
        for (total, column) in self.columns.iter_mut().zip(table.columns()) {
            let Values::Numbers(values) = &column.values else { continue };
            let (above, below) = values.split_at(values.len() - last);
            above.iter().for_each(|&value| total.add(value));
            has_sum |= below.iter().any(|&value| total.is_sum(value));
            below.iter().for_each(|&value| total.add(value));
        }
        self.rows += table.rows();
        match (labelled > 0, has_sum) {
            (true, true) => LastRows::Totals(last),
            (true, false) => LastRows::Doubtful(last),
            (false, true) if self.rows > FEWEST_TERMS => LastRows::Doubtful(last),
            _ => LastRows::Data,
        }
    }
}

impl ColumnTotal {
    fn add(&mut self, value: f64) {
        self.sum += if value.is_nan() { 0.0 } else { value };
        self.largest = self.largest.max(value.abs());
    }

    fn is_sum(&self, value: f64) -> bool {
        (value - self.sum).abs() < ROUNDING * self.sum.abs() && value.abs() > LEAST_MULTIPLE * self.largest
    }

    /// How many last rows are labelled as summaries, if one of them is the column's only total.
    fn labelled_rows(&mut self, column: &Column<'_>, known: &[(String, String)]) -> usize {
        let Values::Categories { codes, levels, .. } = &column.values else { return 0 };
        let is_known =
            |level: &String| known.iter().any(|(name, own)| own == level && is_same_column(name, &column.name));
        let totals: Vec<u32> =
            (0..).zip(levels).filter(|(_, level)| is_total(level) && !is_known(level)).map(|(code, _)| code).collect();
        let count = |code: &u32| codes.iter().filter(|&own| own == code).count();
        self.labels += totals.iter().map(count).sum::<usize>();
        if self.labels != 1 {
            return 0;
        }
        let is_label =
            |code: &&u32| levels.get(**code as usize).is_some_and(|level| is_summary(level)) && count(code) == 1;
        let last: Vec<&u32> = codes.iter().rev().take_while(is_label).collect();
        if last.iter().any(|code| totals.contains(code)) { last.len() } else { 0 }
    }
}
