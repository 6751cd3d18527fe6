//! The columns of `predict --reasons`: the terms that move each row's score the most.

use osculate::internal::Feature;
use osculate::{Adverse, Model, Reason, Table};
use osculate_io::{CellType, TableWriter};

use crate::{Console, Result};

pub struct Reasons<'m> {
    model: &'m Model,
    count: usize,
    adverse: Option<Adverse>,
    /// For each row of the latest batch.
    found: Vec<Vec<Reason>>,
}

impl<'m> Reasons<'m> {
    /// No more than the model has terms.
    pub fn new(model: &'m Model, count: usize, adverse: Option<Adverse>, console: &Console) -> Result<Self> {
        model.require(Feature::Reasons)?;
        if !model.has_term_means() {
            console.note("the model keeps no means of its terms, so contributions are measured from zero");
        }
        Ok(Self { model, adverse, count: count.min(model.term_names().len()), found: Vec::new() })
    }

    pub fn titles(&self) -> impl Iterator<Item = (String, CellType)> {
        (1..=self.count).flat_map(|rank| {
            [(format!("reason_{rank}"), CellType::Text), (format!("contribution_{rank}"), CellType::Number)]
        })
    }

    pub fn find(&mut self, table: &Table<'_>) -> osculate::Result<()> {
        self.found = match self.adverse {
            Some(adverse) => self.model.adverse_reasons(table, self.count, adverse)?,
            None => self.model.reasons(table, self.count)?,
        };
        Ok(())
    }

    /// A row with too few ends in empty cells.
    pub fn write(&self, writer: &mut TableWriter, row: usize) -> Result<()> {
        (0..self.count).map(|rank| self.found[row].get(rank)).try_for_each(|reason| {
            writer.text(reason.map_or("", |reason| &reason.name))?;
            writer.number(reason.map_or(f64::NAN, |reason| reason.contribution))
        })
    }
}
