//! Words and numbers, such as -999, by which a user marks missing cells.

use osculate_numerics::matrix::Floats;

use super::{Cells, Column, MISSING, Table, Values, canonical_level};

fn blank(values: &mut [f64], numbers: &[f64]) {
    values.iter_mut().filter(|value| numbers.contains(value)).for_each(|value| *value = f64::NAN);
}

fn is_marked(level: &str, marks: &[String]) -> bool {
    !level.is_empty() && marks.iter().any(|mark| canonical_level(mark) == canonical_level(level.trim()))
}

impl Column<'_> {
    fn has_marks(&self, marks: &[String], numbers: &[f64]) -> bool {
        match &self.values {
            Values::Numbers(values) => values.iter().any(|value| numbers.contains(value)),
            Values::Dates(_) => false,
            Values::Categories { levels, .. } => levels.iter().any(|level| is_marked(level, marks)),
        }
    }

    fn blank(&mut self, marks: &[String], numbers: &[f64]) {
        match &mut self.values {
            Values::Numbers(values) => blank(values.to_mut(), numbers),
            Values::Dates(_) => {}
            Values::Categories { codes, levels, .. } => {
                let marked: Vec<bool> = levels.iter().map(|level| is_marked(level, marks)).collect();
                let gone = codes.to_mut().iter_mut().filter(|code| marked.get(**code as usize) == Some(&true));
                gone.for_each(|code| *code = MISSING);
                levels.iter_mut().zip(marked).filter(|level| level.1).for_each(|level| level.0.clear());
            }
        }
    }
}

impl Table<'_> {
    /// The table with its marked cells missing, if it has any. A sparse matrix can hold none.
    pub(crate) fn without_marks(&self, marks: &[String]) -> Option<Table<'_>> {
        if marks.is_empty() {
            return None;
        }
        let numbers: Vec<f64> = marks.iter().filter_map(|mark| mark.trim().parse().ok()).collect();
        let mut table = self.view();
        match &mut table.cells {
            Cells::Dense { values, .. } if (0..values.len()).any(|at| numbers.contains(&values.get(at))) => {
                let mut cells: Vec<f64> = (0..values.len()).map(|at| values.get(at)).collect();
                blank(&mut cells, &numbers);
                *values = Floats::from(cells);
            }
            Cells::Columns(columns) if columns.iter().any(|column| column.has_marks(marks, &numbers)) => {
                columns.iter_mut().for_each(|column| column.blank(marks, &numbers));
            }
            _ => return None,
        }
        Some(table)
    }
}
