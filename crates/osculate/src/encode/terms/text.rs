//! Free text, which has a feature for each of its words and pairs of words.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{Basis, Batch, ColumnRole, TermLayout};
use crate::encode::Plan;
use crate::encode::text::{PhraseCounts, TextCells, TfIdf};
use crate::wording::grouped;
use crate::{Column, Result};

/// What a phrase takes as a name and a key, and then in the solvers for each score of a row.
const PHRASE_BYTES: f64 = 200.0;
const SOLVED_BYTES: f64 = 150.0;
/// An entry has a column and a value, and its row a start.
const ENTRY_BYTES: usize = 9;

/// There are no phrases if they are hashed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Text {
    pub phrases: Vec<String>,
    /// How many of the training `rows` had each phrase.
    counts: Vec<u32>,
    rows: usize,
    #[serde(skip)]
    weighting: OnceLock<Arc<TfIdf>>,
}

impl Text {
    pub(super) fn choose(
        found: &PhraseCounts,
        plan: &Plan,
        outputs: usize,
        name: &str,
        notes: &mut Vec<String>,
    ) -> Self {
        if plan.options.hash_bits.is_some() {
            notes.push(format!("column '{name}': read as text, whose words and pairs of words are hashed"));
            return Self::default();
        }
        let (vocabulary, is_cut) =
            found.vocabulary((plan.text_room / (PHRASE_BYTES + SOLVED_BYTES * outputs as f64)) as usize);
        let count = grouped(vocabulary.len());
        let reason = if is_cut { ", as the memory limit has no room for rarer ones" } else { "" };
        notes.push(format!("column '{name}': read as text, with {count} words and pairs of words{reason}"));
        let (phrases, counts) = vocabulary.into_iter().unzip();
        Self { phrases, counts, rows: found.rows, weighting: OnceLock::new() }
    }

    pub fn weighting(&self) -> &Arc<TfIdf> {
        self.weighting.get_or_init(|| TfIdf::listed(&self.phrases, &self.counts, self.rows).into())
    }
}

impl Basis for Text {
    fn shape(&self) -> TermLayout {
        let entries: usize = self.counts.iter().map(|&count| count as usize).sum();
        let row_bytes = (ENTRY_BYTES * entries).div_ceil(self.rows.max(1));
        TermLayout { role: ColumnRole::Text, widths: (0, self.phrases.len()), row_bytes, is_identity: false }
    }

    fn labels(&self) -> Box<dyn Iterator<Item = (Option<String>, bool)> + '_> {
        Box::new(self.phrases.iter().map(|phrase| (Some(phrase.clone()), true)))
    }

    fn is_sound(&self, columns: usize, hashed: bool) -> bool {
        let are_counted = self.counts.iter().all(|&count| count as usize <= self.rows);
        columns == 1 && self.counts.len() == self.phrases.len() && are_counted && (!hashed || self.phrases.is_empty())
    }

    fn encode<'a>(&self, names: &[String], columns: &[&'a Column<'_>], batch: &mut Batch<'a>) -> Result<()> {
        let (codes, levels) = columns[0].as_categories();
        let weighting = match batch.hash_bits {
            Some(bits) => TfIdf::Hashed { column: names[0].clone(), bits }.into(),
            None => self.weighting().clone(),
        };
        batch.texts.push(TextCells { codes, levels, weighting, first: batch.sparse_width as u32 });
        batch.sparse_width += self.phrases.len();
        Ok(())
    }
}
