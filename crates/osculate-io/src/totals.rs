//! Finds a last row that holds the totals of those above it.

use osculate::{Table, Values};

/// A sum may be of numbers that were rounded afterwards.
const ROUNDING: f64 = 1e-3;
/// A total is at least this many times the largest of its terms, which the next of a series that doubles is not.
const LEAST_MULTIPLE: f64 = 2.5;
const LABELS: [&str; 9] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal", "total général"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastRow {
    Data,
    /// It has one sign of totals: a sum, or a label.
    Doubtful,
    Totals,
}

/// What the rows of a file add up to so far.
#[derive(Default)]
pub(crate) struct Totals(Vec<ColumnTotal>);

#[derive(Clone, Default)]
struct ColumnTotal {
    sum: f64,
    largest: f64,
    /// The rows whose cell is a word for a total.
    labels: usize,
}

fn is_label(text: &str) -> bool {
    text.len() < 20 && LABELS.contains(&text.trim_end_matches(':').to_lowercase().as_str())
}

impl Totals {
    /// Adds some rows, and judges the last of them.
    pub fn add(&mut self, table: &Table<'_>) -> LastRow {
        self.0.resize(table.columns().len(), ColumnTotal::default());
        let mut signs = 0;
        for (total, column) in self.0.iter_mut().zip(table.columns()) {
            match &column.values {
                Values::Numbers(values) => {
                    let Some((last, above)) = values.split_last() else { continue };
                    above.iter().for_each(|&value| total.add(value));
                    let is_sum = (last - total.sum).abs() < ROUNDING * total.sum.abs();
                    signs += usize::from(is_sum && last.abs() > LEAST_MULTIPLE * total.largest);
                    total.add(*last);
                }
                Values::Categories { codes, levels, .. } => {
                    let labels: Vec<u32> =
                        (0..levels.len() as u32).filter(|&code| is_label(&levels[code as usize])).collect();
                    total.labels +=
                        labels.iter().map(|label| codes.iter().filter(|&code| code == label).count()).sum::<usize>();
                    signs += usize::from(total.labels == 1 && codes.last().is_some_and(|code| labels.contains(code)));
                }
                _ => {}
            }
        }
        [LastRow::Data, LastRow::Doubtful, LastRow::Totals][signs.min(2)]
    }
}

impl ColumnTotal {
    fn add(&mut self, value: f64) {
        self.sum += if value.is_nan() { 0.0 } else { value };
        self.largest = self.largest.max(value.abs());
    }
}
