//! How a file was read. A model keeps this, to settle what a later file cannot show by itself.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::DateOrder;
use crate::cells::Reading;

/// How a training file was read. Flags override it, and so does a file that plainly differs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    /// Present for LIBSVM.
    pub index_base: Option<u32>,
    /// The number of columns, if they have no names.
    pub numbered_columns: Option<usize>,
    /// The marks of missing cells that were given.
    pub missing_values: Vec<String>,
    /// As it was given, unless a byte-order mark overrode it.
    pub encoding: Option<String>,
    pub(crate) sheet: Option<String>,
    pub(crate) is_sheet: bool,
    /// Present for delimited text.
    pub(crate) delimiter: Option<char>,
    /// Whether the delimiter was given, as the guess would have been wrong.
    pub(crate) delimiter_given: bool,
    pub(crate) row_names: Option<bool>,
    /// The mark of most columns, and the columns that have the other.
    pub(crate) decimal: Option<char>,
    pub(crate) other_decimal: BTreeSet<String>,
    pub(crate) date_order: Option<DateOrder>,
    pub(crate) other_date_order: BTreeSet<String>,
    pub(crate) last_year: Option<i32>,
    /// The sign of each column of money.
    pub(crate) currencies: BTreeMap<String, char>,
}

impl Description {
    /// Takes the order of dates from how some columns were read, and if it `takes_marks` the decimal mark too, unless
    /// it has them already.
    pub(crate) fn add_readings(&mut self, readings: &[(&String, Reading)], takes_marks: bool) {
        let mut marks = Vec::new();
        let mut orders = Vec::new();
        for &(name, reading) in readings {
            match reading {
                Reading::Numbers(Some(found)) => marks.push((name, found.decimal())),
                Reading::Dates(Some(found)) => orders.push((name, found)),
                _ => {}
            }
        }
        if self.date_order.is_none() {
            (self.date_order, self.other_date_order) = usual(&orders);
        }
        if takes_marks && self.decimal.is_none() {
            (self.decimal, self.other_decimal) = usual(&marks);
        }
    }

    pub(crate) fn decimal_of(&self, column: &str) -> Option<char> {
        self.decimal.map(|mark| if (mark == ',') != self.other_decimal.contains(column) { ',' } else { '.' })
    }

    pub(crate) fn date_order_of(&self, column: &str) -> Option<DateOrder> {
        let is_day_first = (self.date_order? == DateOrder::DayFirst) != self.other_date_order.contains(column);
        Some(if is_day_first { DateOrder::DayFirst } else { DateOrder::MonthFirst })
    }
}

/// The commoner of two choices that columns made, and the columns that made the other.
fn usual<T: Copy + PartialEq>(choices: &[(&String, T)]) -> (Option<T>, BTreeSet<String>) {
    let (alike, others): (Vec<_>, Vec<_>) = choices.iter().copied().partition(|choice| choice.1 == choices[0].1);
    let (most, rest) = if alike.len() >= others.len() { (alike, others) } else { (others, alike) };
    (most.first().map(|choice| choice.1), rest.into_iter().map(|choice| choice.0.clone()).collect())
}
