//! The decisions made while reading, and what is worth pointing out in the data.

use foldhash::{HashMap, HashSet};
use osculate::internal::{counted, listed};
use osculate::{Column, Table, Values};

use crate::error::quoted;

/// Levels and identifiers are checked on this many cells of a column, to bound the memory.
const WATCHED_CELLS: usize = 10_000;
/// A watched cell is kept as it is spelt, in lower case, and among the values seen.
const WATCHED_CELL_BYTES: u64 = 250;
/// Fewer rows than this are often all different by chance.
const IDENTIFIER_ROWS: usize = 20;

#[derive(Default)]
pub(crate) struct Notes {
    /// A remark and the columns that it is about, if any.
    decisions: Vec<(String, Vec<String>)>,
    columns: Vec<Watch>,
    pub blank_rows: usize,
    /// Later parts would repeat what was said about columns.
    pub past_first_part: bool,
}

fn about(columns: &[String], remark: &str) -> String {
    match columns.len() {
        0 => remark.into(),
        1 => format!("column {}: {remark}", columns[0]),
        _ => format!("columns {}: {remark}", listed(columns.iter().cloned())),
    }
}

impl Notes {
    pub fn add(&mut self, remark: String) {
        self.columns_of(remark);
    }

    pub fn add_about(&mut self, column: &str, remark: String) {
        if !self.past_first_part {
            self.columns_of(remark).push(quoted(column));
        }
    }

    fn columns_of(&mut self, remark: String) -> &mut Vec<String> {
        let at = self.decisions.iter().position(|(known, _)| *known == remark).unwrap_or_else(|| {
            self.decisions.push((remark, Vec::new()));
            self.decisions.len() - 1
        });
        &mut self.decisions[at].1
    }

    /// Fewer cells of each column are watched if they would take more than `bytes`.
    pub fn watch(&mut self, table: &Table, bytes: u64) {
        let keeps_cells = |column: &&Column| matches!(column.values, Values::Categories { .. }) || is_named_id(column);
        let sharers = table.columns().iter().filter(keeps_cells).count().max(1) as u64;
        let cells = (bytes / WATCHED_CELL_BYTES / sharers).min(WATCHED_CELLS as u64) as usize;
        self.columns.resize_with(table.columns().len(), Watch::default);
        self.columns.iter_mut().zip(table.columns()).for_each(|(watch, column)| watch.add(column, cells));
    }

    /// Frees what only later rows would be compared with.
    pub fn stop_watching(&mut self) {
        self.columns.iter_mut().for_each(|watch| (watch.seen, watch.spellings) = Default::default());
    }

    pub fn sentences(&self) -> Vec<String> {
        let mut notes: Vec<String> = self.decisions.iter().map(|(remark, columns)| about(columns, remark)).collect();
        if self.blank_rows > 0 {
            notes.push(format!("skipped {}", counted(self.blank_rows, "blank row")));
        }
        let mut remark_on = |test: fn(&Watch) -> bool, remark: &str| {
            let names: Vec<String> = self.columns.iter().filter(|watch| test(watch)).map(|w| quoted(&w.name)).collect();
            notes.extend((!names.is_empty()).then(|| about(&names, remark)));
        };
        remark_on(|watch| watch.is_date, "read as dates, which become numbers");
        remark_on(
            Watch::is_identifier,
            "looks like an identifier, with a new value in every row; --ignore leaves it out",
        );

        let gaps = || self.columns.iter().filter(|watch| watch.missing > 0);
        let counts: Vec<String> = gaps().map(|watch| format!("{} in {}", watch.missing, quoted(&watch.name))).collect();
        if !counts.is_empty() {
            let total = counted(gaps().map(|watch| watch.missing).sum(), "missing cell");
            notes.push(format!("{total}: {}", listed(counts.into_iter())));
        }
        for watch in &self.columns {
            if let Some((one, other)) = watch.case_twins.as_ref().filter(|_| !watch.hardly_repeats) {
                let remark = format!("{} and {} differ only in case, and stay separate", quoted(one), quoted(other));
                notes.push(about(&[quoted(&watch.name)], &remark));
            }
        }
        notes
    }
}

fn is_named_id(column: &Column) -> bool {
    ["id", "index", "row", "no", "nr", "#"].iter().any(|name| column.name.eq_ignore_ascii_case(name))
        || ["_id", "Id", "ID"].iter().any(|end| column.name.ends_with(end))
}

/// What has been seen of one column.
#[derive(Default)]
struct Watch {
    name: String,
    is_date: bool,
    rows: usize,
    missing: usize,
    /// Levels by their lower-case spelling.
    spellings: HashMap<String, String>,

    case_twins: Option<(String, String)>,
    /// Such levels may be names of people, and are not shown.
    hardly_repeats: bool,

    not_identifier: bool,
    /// The values seen while the column could still be an identifier.
    seen: HashSet<String>,
}

impl Watch {
    fn add(&mut self, column: &Column, cells: usize) {
        if self.rows == 0 {
            self.name.clone_from(&column.name);
            self.is_date = matches!(column.values, Values::Dates(_));
            // A fit leaves out identifiers that are text. Those that are numbers show only by their names.
            self.not_identifier = !(matches!(column.values, Values::Numbers(_)) && is_named_id(column));
        }
        let unwatched = cells.max(IDENTIFIER_ROWS).saturating_sub(self.rows);
        match &column.values {
            Values::Numbers(values) | Values::Dates(values) => {
                self.missing += values.iter().filter(|value| value.is_nan()).count();
                self.not_identifier = self.not_identifier
                    || !values
                        .iter()
                        .take(unwatched)
                        .all(|&value| value.fract() == 0.0 && self.seen.insert(value.to_string()));
            }
            Values::Categories { codes, levels, .. } => {
                self.missing += codes.iter().filter(|&&code| code == u32::MAX).count();

                for level in levels.iter().take(cells.saturating_sub(self.spellings.len())) {
                    let known = self.spellings.entry(level.to_lowercase()).or_insert_with(|| level.clone());
                    if known != level {
                        self.case_twins.get_or_insert_with(|| (known.clone(), level.clone()));
                    }
                }
            }
            _ => {}
        }
        self.rows += column.len();
        self.hardly_repeats = self.rows >= IDENTIFIER_ROWS && 2 * self.spellings.len() > self.rows.min(WATCHED_CELLS);

        if self.not_identifier {
            self.seen = HashSet::default();
        }
    }

    fn is_identifier(&self) -> bool {
        !self.not_identifier && self.rows >= IDENTIFIER_ROWS
    }
}
